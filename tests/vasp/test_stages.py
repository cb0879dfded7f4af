"""Jobs that go well, through custodian and the mock."""

import hashlib
import logging
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.lj import LennardJones
from ase.constraints import FixAtoms
from mock_vasp import COMMAND, recipes
from mock_vasp.models import GRID_A, SPRING_EV_A2

from catsieve.errors import CalculationError, InputError
from catsieve.method import method_of
from catsieve.parse import parse_run
from catsieve.records import Recipe, Stage, Structure


@pytest.mark.parametrize(
    "recipe",
    [*map(recipes.cluster, ("static", "relax", "vibrations")), recipes.polaron(), recipes.dynamics(5), recipes.bulk()],
    ids=["static", "relax", "vibrations", "polaron", "md", "bulk"],
)
def test_an_uncorrected_run_has_the_planned_method(bench, recipe):
    result = bench.run(recipe)
    planned, effective = method_of(bench.engine.settings(recipe)), method_of(result.settings)
    assert (result.status, result.corrections) == ("done", ())
    assert planned.differences(effective) == {} and planned.name == effective.name
    assert "not DFT" in effective.caveat and not planned.caveat
    assert not any(isinstance(value, list) for value in result.settings["tags"].values())


def test_results_come_back_in_the_recipes_order_and_unwrapped(bench):
    recipe = recipes.cluster()
    result = bench.run(recipe)
    assert result.structure.numbers.tolist() == recipe.structure.numbers.tolist()
    minimum_A = np.round(recipe.structure.positions_A / GRID_A) * GRID_A
    assert result.structure.positions_A == pytest.approx(minimum_A, abs=1e-3)
    assert result.moments_muB.tolist() == [1.0, 0.1, 0.9, 0.0]
    assert result.core_hours > 0 and {"vasp", "custodian"} <= result.versions.keys()


def test_pymatgen_and_ase_read_the_mock_as_we_do(bench):
    from pymatgen.io.vasp import Oszicar, Outcar, Vasprun

    result = bench.run(recipes.polaron())
    folder = bench.folder
    vasprun = Vasprun(folder / "vasprun.xml", parse_potcar_file=False)
    assert vasprun.converged
    energies = [vasprun.final_energy, Outcar(folder / "OUTCAR").final_energy, Oszicar(folder / "OSZICAR").final_energy]
    energies += [ase.io.read(folder / name).get_potential_energy() for name in ("OUTCAR", "vasprun.xml")]
    assert energies == pytest.approx([result.energy_eV] * 5, abs=1e-6)
    assert [site["tot"] for site in Outcar(folder / "OUTCAR").magnetization] == [0, 0.97, 0, 0, 0, 1]


def test_a_polarons_stages(bench):
    recipe = recipes.polaron()
    result = bench.run(recipe)
    seed, hold, _ = bench.starts
    assert seed["potentials"] == ["Ce", "O", "Ce_3", "Pt"] and seed["incar"]["LDAUU"] == [4.5, 0, 0, 0]
    assert hold["potentials"] == ["Ce", "O", "Pt"] and hold["incar"]["MAGMOM"] == [0, 1, 0, 0, 0, 1]
    assert [start["wavecar"] for start in bench.starts] == [False, False, True]
    assert [start["incar"].get("NUPDOWN") for start in bench.starts] == [1, 2, None]
    assert parse_run(bench.folder / "earlier/02_2-hold").ionic_converged is False
    assert result.moments_muB.tolist() == [0, 0, 0.97, 0, 0, 1]
    moved_A = result.structure.positions_A - recipe.structure.positions_A
    assert moved_A[4, 0] == pytest.approx(0.12, abs=GRID_A / 2) and abs(moved_A[:2]).max() < 1e-6


def test_vibrations_are_those_of_the_springs(bench):
    recipe = recipes.cluster("vibrations")
    at_rest = replace(recipe.structure, positions_A=np.round(recipe.structure.positions_A / GRID_A) * GRID_A)
    result = bench.run(replace(recipe, structure=at_rest))
    hbar = units._hbar * units.J * units.s
    expected_eV = np.repeat(hbar * np.sqrt(SPRING_EV_A2 / np.sort(at_rest.to_atoms().get_masses())), 3)
    assert result.extras["vibrations_eV"] == pytest.approx(expected_eV, rel=1e-4)
    assert result.energy_eV == bench.run(replace(recipes.cluster("static"), structure=at_rest)).energy_eV


def test_the_toy_energy_depends_on_the_arrangement_but_not_on_the_order_of_atoms(bench):
    recipe = recipes.cluster()
    atoms = recipe.structure.to_atoms()
    atoms.positions[3] = [-1.0, 0.0, 2.0]  # O on the first Ni alone
    swapped = atoms.copy()
    swapped.numbers[:2] = atoms.numbers[1::-1]
    one, same, other = (
        bench.run(replace(recipe, structure=recipe.structure.from_atoms(each))).energy_eV
        for each in (atoms, atoms[::-1], swapped)
    )
    assert one == pytest.approx(same, abs=1e-6) and abs(one - other) > 1e-3


def test_the_mock_takes_any_ase_calculator(bench):
    bench.mock(calculator="ase.calculators.lj:LennardJones")
    pair = Atoms("Cu2", [[1, 1, 1], [2.3, 1, 1]], cell=[9, 9, 9], pbc=True, constraint=FixAtoms([0]))
    result = bench.run(Recipe("molecule", Structure.from_atoms(pair), (Stage("relax"),)))
    atoms = result.structure.to_atoms()
    atoms.calc = LennardJones()
    assert result.energy_eV == pytest.approx(atoms.get_potential_energy(), abs=1e-7)
    assert atoms.positions[:, 0] == pytest.approx([1, 1 + 2 ** (1 / 6)], abs=1e-3)


def test_a_finished_folder_keeps_no_wavefunction_and_no_potential(bench, library, monkeypatch):
    monkeypatch.setattr("catsieve.engines.vasp.storage.PACK_ABOVE_BYTES", 5000)
    result = bench.run(recipes.polaron())
    names = {path.name for path in bench.folder.rglob("*")}
    assert not names & {"WAVECAR", "CHGCAR", "POTCAR", "OUTCAR"} and {"OUTCAR.gz", "POTCAR.spec"} <= names
    assert parse_run(bench.folder).energy_sigma0_eV == result.energy_eV
    oxygen = Path(library, "POT_GGA_PAW_PBE_54/POTCAR.O").read_bytes()
    assert result.extras["potcar_sha256"]["PAW_PBE O 01Jan2000"] == hashlib.sha256(oxygen).hexdigest()


def test_a_run_leaves_the_worker_as_it_was(bench, monkeypatch, capfd):
    monkeypatch.setattr(logging.root, "handlers", [])
    bench.mock({"do": "replay", "text": "TOO FEW BANDS", "times": 1})
    before = dict(os.environ), Path.cwd()
    assert bench.run(recipes.cluster()).status == "done"
    assert (dict(os.environ), Path.cwd()) == before and logging.root.handlers == []
    assert capfd.readouterr() == ("", "")


def test_commands_get_the_cores_and_no_shell(bench):
    bench.config |= {"command": [*COMMAND, "-n", "{cores}", "$HOME;x"], "gamma_command": [*COMMAND, "gamma"]}
    bench.run(recipes.cluster("static"))
    bench.run(recipes.cluster("static", kpoints=(3, 3, 1)))
    assert [start["arguments"] for start in bench.starts] == [["gamma"], ["-n", "4", "$HOME;x"]]


def test_the_potcar_is_built_on_the_node_from_its_spec(bench, library, monkeypatch):
    del bench.config["potcar_library"]
    monkeypatch.setenv("PMG_VASP_PSP_DIR", str(bench.root / "absent"))
    folder = bench.write(recipes.polaron())
    assert (folder / "POTCAR.spec").read_text().split() == ["Ce", "O", "Ce_3", "Pt"]
    assert not (folder / "POTCAR").exists()
    with pytest.raises(InputError, match="PMG_VASP_PSP_DIR"):
        bench.engine.check()
    monkeypatch.setenv("PMG_VASP_PSP_DIR", library)
    bench.engine.check()
    bench.engine.run(folder, bench.attempts[-1])
    assert bench.read().status == "done"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"command": "no-such-vasp"}, "not on PATH"),
        ({"command": "env vasp_absent"}, "'vasp_absent' is not on"),
        ({"potcar_library": "absent"}, "no POTCAR"),
    ],
)
def test_a_node_that_cannot_run_vasp_says_why(bench, change, words):
    bench.config |= change
    with pytest.raises(CalculationError, match=words):
        bench.run(recipes.cluster())
    assert bench.read().status == "failed"


def by_hand(folder):
    subprocess.run(COMMAND, cwd=folder, check=True, capture_output=True)


def test_plain_vasp_by_hand_finishes_a_job_of_one_stage(bench):
    folder = bench.write(recipes.cluster())
    assert bench.read() is None
    by_hand(folder)
    assert bench.read().status == "done"
    bench.engine.run(folder, bench.attempts[-1])
    assert len(bench.starts) == 1
    assert bench.read().energy_eV == bench.run(recipes.cluster()).energy_eV


def test_plain_vasp_by_hand_on_a_first_stage_gives_no_energy_and_is_not_repeated(bench):
    by_hand(bench.write(recipes.polaron()))
    assert (bench.read().status, bench.read().energy_eV) == ("continued", None)
    assert bench.run(recipes.polaron(), go_on=True).status == "done"
    assert len(bench.starts) == 3


def test_an_edit_by_hand_shows_in_the_method(bench):
    folder = bench.write(recipes.cluster())
    (folder / "INCAR").write_text((folder / "INCAR").read_text().replace("450", "400"))
    bench.engine.write(folder, bench.attempts[-1])
    bench.engine.run(folder, bench.attempts[-1])
    assert (
        method_of(bench.attempts[-1].settings).describe(method_of(bench.read().settings)) == "cutoff 400.0, not 450.0"
    )


def test_a_potcar_in_the_wrong_order_gives_no_energy(bench, library):
    folder = bench.write(recipes.cluster())
    potentials = (Path(library, f"POT_GGA_PAW_PBE_54/POTCAR.{name}").read_text() for name in ("Cu", "Ni", "O"))
    (folder / "POTCAR").write_text("".join(potentials))
    by_hand(folder)
    assert (bench.read().status, bench.read().energy_eV) == ("failed", None)
