"""GPAW and Quantum ESPRESSO themselves, on the smallest inputs that say something."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.units import Ry

from catsieve.engines.espresso import facts as espresso_facts
from catsieve.engines.espresso.potentials import find_potential
from catsieve.engines.gpaw import facts as gpaw_facts
from catsieve.engines.programs import on_cores
from catsieve.errors import CalculationError, InputError
from catsieve.method import method_of
from catsieve.records import Recipe, Stage, Structure

BOTH = pytest.mark.parametrize("kind", ["gpaw", "espresso"])
# A metallic chain with an odd electron, so that k-points, smearing and spin all show in its energy.
CHAIN = Atoms("H", [[0.5, 2, 2]], cell=[1.0, 4, 4], pbc=True)
CHAIN_JOB = Recipe(
    "cluster", Structure.from_atoms(CHAIN), (Stage("static", "static", moments_muB=np.array([0.5]), kpoints=(3, 1, 1)),)
)
GPAW_SCRIPT = """
from ase import Atoms
from gpaw import GPAW, FermiDirac
atoms = Atoms("H", [[0.5, 2, 2]], cell=[1.0, 4, 4], pbc=True, magmoms=[0.5])
atoms.calc = GPAW(mode="lcao", basis="sz(dzp)", h=0.25, xc="PBE", kpts={"size": (3, 1, 1), "gamma": True},
                  occupations=FermiDirac(0.1), txt="own.txt")
print(atoms.get_potential_energy())
atoms.get_forces()
"""
PW_INPUT = """&control pseudo_dir='{folder}' /
&system ibrav=0, nat=1, ntyp=1, ecutwfc=16, ecutrho=80, nspin=2, starting_magnetization(1)=0.5,
  occupations='smearing', smearing='gauss', degauss=0.0073 /
&electrons conv_thr=1e-9 /
ATOMIC_SPECIES
H 1.008 {name}
ATOMIC_POSITIONS angstrom
H 0.5 2 2
K_POINTS automatic
3 1 1 0 0 0
CELL_PARAMETERS angstrom
1.0 0 0
0 4 0
0 0 4
"""


def directly(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=300).stdout


def assert_imports_as(facts, result):
    assert facts["status"] == "done"
    assert facts["energy_eV"] == pytest.approx(result.energy_eV, abs=2e-4)
    assert facts["total_moment_muB"] == pytest.approx(result.total_moment_muB, abs=0.02)
    assert not method_of(result.settings).differences(method_of(facts["settings"]))
    assert facts["settings"]["potentials"] == result.settings["potentials"]


def test_gpaws_energy_is_that_of_the_same_input_run_directly(site_of, tmp_path):
    result = site_of("gpaw").run(CHAIN_JOB)
    (tmp_path / "own.py").write_text(GPAW_SCRIPT)
    assert result.energy_eV == pytest.approx(float(directly(tmp_path, "gpaw", "python", "own.py")), abs=2e-4)
    assert_imports_as(gpaw_facts.facts_of(tmp_path / "own.txt"), result)
    assert result.versions["gpaw"] == gpaw_facts.facts_of(tmp_path / "own.txt")["versions"]["gpaw"]


def test_espressos_energy_is_that_of_the_same_input_run_directly(site_of, tmp_path):
    site = site_of("espresso")
    result, potential = site.run(CHAIN_JOB), find_potential(site.engine.config, "H").path
    (tmp_path / "own.in").write_text(PW_INPUT.format(folder=potential.parent, name=potential.name))
    (tmp_path / "own.out").write_text(text := directly(tmp_path, "pw.x", "-in", "own.in"))
    free_Ry = float(re.search(r"! +total energy += +(\S+)", text)[1])
    internal_Ry = float(re.search(r"internal energy E=F\+TS += +(\S+)", text)[1])
    assert internal_Ry - free_Ry > 1e-4
    assert result.energy_eV == pytest.approx(Ry * (free_Ry + internal_Ry) / 2, abs=2e-4)
    assert_imports_as(espresso_facts.facts_of(tmp_path / "own.out"), result)
    assert not (site.folder / "pw.scratch").exists()


@BOTH
def test_electrons_that_do_not_converge_are_helped_and_the_method_stays(site_of, kind):
    site = site_of(kind)
    site.change(**{"maxiter" if kind == "gpaw" else "electron_maxstep": 2})
    result = site.run(CHAIN_JOB)
    assert (result.status, [one["actions"] for one in result.corrections]) == ("done", [["mix more slowly"]])
    assert not method_of(site.attempts[0].settings).differences(method_of(result.settings))


@BOTH
def test_a_code_that_stops_gives_its_own_words_as_the_reason(site_of, kind):
    site = site_of(kind)
    site.change(**{"basis": "no-such-basis"} if kind == "gpaw" else {"input_dft": "no-such-functional"})
    with pytest.raises(CalculationError, match=r"no-such-basis|unrecognized dft"):
        site.run(CHAIN_JOB)
    assert (site.read().status, site.read().energy_eV) == ("failed", None)
    if kind == "gpaw":
        with pytest.raises(InputError, match="no-such-basis"):
            site.engine.check([CHAIN_JOB])


@BOTH
def test_a_raised_u_reaches_the_chosen_atom_alone_and_the_last_stage_has_the_plain_one(site_of, kind):
    site = site_of(kind)
    site.section = site.section | {"hubbard_eV": {"O": 2.0}}
    site.change(**{"h": 0.3, "mixer": {"beta": 0.25}} if kind == "gpaw" else {"conv_thr": 1e-5})
    # Across the cell's border, so that the dipole layer has to be put into the vacuum.
    oxygen = Atoms("O2", [[2, 2, -0.6], [2, 2, 0.62]], cell=[4, 4, 6])
    seed = Stage("seed", "static", moments_muB=np.ones(2), total_moment_muB=2, holds_electron=(1,), counts=False)
    result = site.run(Recipe("oxide", Structure.from_atoms(oxygen), (seed, Stage("free", "static"))))
    if kind == "gpaw":
        log = site.folder / "gpaw.txt"
        assert [float(u) for u in re.findall(r"Hubbard: \{U: ([\d.]+)", log.read_text())] == pytest.approx([2, 6, 2])
        assert log.read_text().count("Density initialized from atomic densities") == 1
        facts = gpaw_facts.facts_of(log)
    else:
        seeded = re.findall(r"U\((\S+)\) = +(\S+)", (site.folder / "earlier.out").read_text())
        assert seeded == [("O-2p", "2.0000"), ("O1-2p", "6.0000")]
        facts = espresso_facts.facts_of(site.folder / "pw.out")
    assert result.total_moment_muB == pytest.approx(2, abs=0.05)
    assert method_of(result.settings).traits["dipole correction"]
    assert_imports_as(facts, result)
    # The last stage goes on from the held electrons, and must end where a start without them does.
    plain = site.run(Recipe("oxide", Structure.from_atoms(oxygen), (Stage("free", "static", moments_muB=np.ones(2)),)))
    assert result.energy_eV == pytest.approx(plain.energy_eV, abs=2e-3)
    assert result.moments_muB == pytest.approx(plain.moments_muB, abs=0.01)


def cerium_job(site):
    site.section = site.section | {"hubbard_eV": {"Ce": 4.5}}
    cerium = Structure.from_atoms(bulk("Ce"))
    return Recipe("oxide", cerium, (Stage("static", "static", kpoints=(1, 1, 1)),))


def test_espresso_takes_a_u_on_a_lanthanide_whose_file_names_no_orbitals(site_of):
    site = site_of("espresso")
    site.change(nspin=1, conv_thr=1.0)
    recipe, potential = cerium_job(site), find_potential(site.engine.config, "Ce")
    result = site.run(recipe)
    assert (result.status, result.settings["potentials"]) == ("done", {"Ce": f"UPF Ce {potential.md5}"})
    assert re.search(r"U\(Ce-4f\) = +4.5000", (site.folder / "pw.out").read_text())
    named = (site.folder / "pw.potentials" / potential.path.name).read_text()
    labels = re.findall(r'<PP_CHI[^>]* label="(\w+)"', named)
    assert labels == ["5S", "6S", "5P", "6P", "5D", "6D", "4F", "5F"]
    assert re.sub(r'(<PP_CHI[^>]*) label="\w+"', r"\1", named) == potential.path.read_text()


def test_a_potential_without_the_orbital_of_its_u_is_refused_before_any_job(site_of, tmp_path):
    site = site_of("espresso")
    whole = find_potential(site.engine.config, "Ce").path.read_text()
    (tmp_path / "Ce.upf").write_text(re.sub(r"<PP_CHI\.([78]) .*?</PP_CHI\.\1>", "", whole, flags=re.DOTALL))
    site.section = site.section | {"pseudo_dir": str(tmp_path)}
    recipe = cerium_job(site)
    with pytest.raises(InputError, match="no atomic orbital named 4f"):
        site.engine.check([recipe])


@BOTH
def test_a_cell_relaxes_towards_the_lattice_constant(site_of, kind):
    site = site_of(kind)
    site.change(**{"mode": {"ecut": 150}, "h": None, "spinpol": False} if kind == "gpaw" else {"nspin": 1})
    cell = Stage("cell", "cell", kpoints=(4, 4, 4), fmax_eV_per_A=0.15, counts=False)
    stages = cell, Stage("static", "static", kpoints=(4, 4, 4))
    result = site.run(Recipe("slab-bulk", Structure.from_atoms(bulk("Al", a=4.25)), stages))
    assert (4 * np.linalg.det(result.structure.cell_A)) ** (1 / 3) == pytest.approx(4.04, abs=0.1)


def test_a_box_that_is_cut_down_gives_the_energy_of_the_whole_one(site_of):
    site = site_of("gpaw")
    molecule = Atoms("H2", [[0, 4, 7.625], [0, 4, 0.375]], cell=[8, 8, 8])
    recipe = Recipe("molecule", Structure.from_atoms(molecule), (Stage("static", "static"),))
    whole = site.run(recipe)
    site.section = site.section | {"vacuum_A": 3}
    cut = site.run(recipe)
    assert "Coarse grid: 24*24*28" in (site.folder / "gpaw.txt").read_text()
    assert cut.energy_eV == pytest.approx(whole.energy_eV, abs=0.01)
    assert cut.forces_eV_per_A == pytest.approx(whole.forces_eV_per_A, abs=0.05)
    assert cut.structure.positions_A == pytest.approx(molecule.positions)


@BOTH
def test_two_ranks_give_the_energy_of_one(site_of, kind, need):
    site = site_of(kind)
    alone = site.run(CHAIN_JOB)
    program = [shutil.which("gpaw"), "python"] if kind == "gpaw" else [shutil.which("pw.x")]
    need(len(os.sched_getaffinity(0)) > 1 and Path(program[0]).with_name("mpirun").exists(), "MPI and two cores")
    with tempfile.TemporaryDirectory() as scratch:
        site.root = Path(scratch)
        if os.geteuid() == 0:  # mpirun does not serve root
            (site.root / "2").mkdir()
            for folder in (site.root, site.root / "2"):
                shutil.chown(folder, "nobody")
            as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", f"HOME={scratch}"]
            site.section = site.section | {"command": [*as_nobody, *on_cores(program, 2)]}
        shared = site.run(CHAIN_JOB, cores=2)
        log = (site.folder / ("gpaw.txt" if kind == "gpaw" else "pw.out")).read_text()
    assert re.search(r"cores: 2|MPI processes: +2", log)
    assert shared.energy_eV == pytest.approx(alone.energy_eV, abs=1e-4)
