"""The `engine` section, the presets, and the files written from them."""

import gzip
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from hypothesis import given
from hypothesis import strategies as st
from mock_vasp import recipes

from catsieve.config import load_yaml
from catsieve.engines.vasp.config import VaspConfig
from catsieve.engines.vasp.inputs import atom_order, species_of, write_inputs
from catsieve.engines.vasp.potcars import find_library, read_potential
from catsieve.engines.vasp.presets import plan
from catsieve.engines.vasp.progress import first_progress
from catsieve.errors import InputError
from catsieve.method import method_of
from catsieve.records import Recipe, Stage, Structure


def load(tmp_path, text):
    (tmp_path / "engine.yaml").write_text(f"kind: vasp\n{text}\n")
    return load_yaml(tmp_path / "engine.yaml", VaspConfig)


def test_tags_in_any_case_and_in_an_incars_spelling(tmp_path):
    config = load(
        tmp_path,
        "command: srun\xa0-n {cores} 'my vasp'\nkpoints: 3x3x1\nhubbard_eV: {ce: 5}\ntags:\n  encut: 520.0\n"
        "  Lasph: .TRUE.\n  LREAL: Auto\n  EDIFF: 1E-6\n  DIPOL: 0.5 0.5 0.4\n  GGA: 91\n  IDIPOL:\n  LSOL: T",
    )
    assert config.tags == {
        **{"ENCUT": 520, "LASPH": True, "LREAL": "Auto", "EDIFF": 1e-6},
        **{"DIPOL": [0.5, 0.5, 0.4], "GGA": "91", "IDIPOL": None, "LSOL": True},
    }
    assert (config.command, config.kpoints) == (("srun", "-n", "{cores}", "my vasp"), (3, 3, 1))
    assert config.hubbard_eV == {"Ce": 5} and VaspConfig.model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tags:\n  NELM: 90\n  encutt: 500", "line 4, tags.encutt: .* Did you mean 'ENCUT'"),
        ("tags: {magmom: 13*1}", "starting moments"),
        ("tags: {LDAUU: [4, 0]}", "hubbard_eV"),
        ("tags: {KSPACING: 0.2}", "kpoints"),
        ("tags: {ENCUT: 500, encut: 400}", "twice"),
        ("tags: {ENCUT: 500 eV}", "no unit"),
        ("tags: {SIGMA: '0,05'}", "decimal point"),
        ("tags: {ENCUT: }", "cutoff"),
        ("tags: {NELM: 2.5}", "whole number"),
        ("tags: {LASPH: maybe}", "true or false"),
        ("tags: {NSW: 0}", "system chooses"),
        ("tags: {ISIF: 3}", "one cell"),
        ("tags: {ALGO: 'Fast; NELECT = 3'}", "one plain value"),
        ("command: mpirun -np $SLURM_NTASKS vasp_std", "{cores}"),
        ("command: vasp_std > out", "not run by a shell"),
        ("command: ' '", "command"),
        ("potentials: {Cu: Ni_pv}", "no potential of Cu"),
        ("potentials: {Cu: ../Cu}", "no potential of Cu"),
        ("kpoints: [3, 0, 1]", "kpoints"),
        ("tags: {MDALGO: 3}", "line 2, tags: MDALGO = 3 has no thermostat without LANGEVIN_GAMMA"),
        ("stage_tags: {md: {MDALGO: 1}}", "stage_tags: .* ANDERSEN_PROB"),
        ("tags: {MDALGO: 21}", "ICONST"),
        ("tags: {LWAVE: true}", r"keep: \[WAVECAR\]"),
        ("keep: [WAVCAR]", "Did you mean 'WAVECAR'"),
        ("stage_tags: {hold: {NUPDOWN: 2}}", "stage_tags.hold.NUPDOWN: .* each stage fixes"),
        ("follow_ups: {dos: {tags: {NSW: 5}}}", "follow_ups.dos.tags.NSW: .* single point"),
        ("follow_ups: {hse: {tags: {LHFCALC: true, ICHARG: 11}}}", "does not suit LHFCALC"),
        ("follow_ups: {../dos: {}}", "cannot name a folder"),
    ],
)
def test_bad_input_is_refused_with_the_remedy(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, text)


def test_settings_and_imports_need_neither_pymatgen_nor_custodian():
    code = (
        "import sys, catsieve.engines.vasp.job, catsieve.engines.vasp.facts; from mock_vasp import recipes\n"
        "from catsieve.engines.vasp.config import VaspConfig\n"
        "VaspConfig(kind='vasp', tags={'encut': 400}).build().settings(recipes.polaron())\n"
        "assert not {'pymatgen', 'custodian'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)


def test_the_presets_are_the_published_methods():
    engine = VaspConfig(kind="vasp").build()
    cluster, ceria = engine.settings(recipes.cluster()), engine.settings(recipes.polaron())
    assert (cluster["tags"]["ENCUT"], cluster["hubbard"], cluster["kpoints"]) == (450, {}, "1x1x1")
    assert (ceria["tags"]["ENCUT"], ceria["hubbard"], ceria["tags"]["LMAXMIX"]) == (500, {"Ce": [3, 4.5, 0]}, 6)
    metal = engine.settings(recipes.bulk())
    assert (metal["kpoints"], metal["hubbard"]) == ("15x15x15", {}) and not metal["tags"].keys() & {"LDAU", "IDIPOL"}


@pytest.mark.parametrize(
    ("search", "reference"),
    [
        (recipes.cluster(), replace(recipes.cluster(), preset="molecule")),
        (recipes.polaron(), recipes.bulk()),
        (recipes.polaron(), recipes.bulk("bulk-ceria")),
        (recipes.dynamics(5), recipes.bulk()),
    ],
)
def test_overrides_reach_the_references(search, reference):
    tags = {"ENCUT": 600, "GGA": "PS", "IVDW": 12, "PREC": "Normal", "LASPH": False, "IDIPOL": 3, "EFIELD": 0.1}
    changes = {"kpoints": [2, 2, 1], "potentials": {"O": "O_s", "Pt": "Pt_pv"}, "hubbard_eV": {"Ce": 5}}
    engine, plain = VaspConfig(kind="vasp", tags=tags, **changes).build(), VaspConfig(kind="vasp").build()
    method = method_of(engine.settings(search))
    assert method.accepts_reference(method_of(engine.settings(reference)))
    assert not method.accepts_reference(method_of(plain.settings(reference)))
    assert engine.settings(reference)["kpoints"] == plain.settings(reference)["kpoints"]
    assert "EFIELD" not in engine.settings(reference)["tags"]


def test_a_hybrid_has_only_a_u_that_was_given_for_it_and_a_bulk_metal_has_none():
    def hubbard(recipe, **section):
        return VaspConfig(kind="vasp", **section).build().settings(recipe)["hubbard"]

    assert hubbard(recipes.polaron(), tags={"LHFCALC": True}) == {}
    assert hubbard(recipes.polaron(), tags={"LHFCALC": True}, hubbard_eV={"Ce": 2}) == {"Ce": [3, 2, 0]}
    assert hubbard(recipes.bulk(), hubbard_eV={"Pt": 3.3}) == {}
    assert hubbard(recipes.bulk("bulk-ceria"), hubbard_eV={"Pt": 3.3}) == {"Ce": [3, 4.5, 0]}


@pytest.mark.parametrize(
    ("cation", "seeds_muB", "total_muB", "potentials", "u_eV", "magmom", "nupdown"),
    [
        ("Ti", [0, 1, 0], 1, ["Ti_pv", "O", "Ti_pv"], [4, 0, 8], [0, 0, 0, 0, 1], 1),
        # Fe³⁺ has five unpaired electrons and Fe²⁺ four, so the polaron leaves an antiferromagnet with −1.
        ("Fe", [-5, 4, 0], -1, ["Fe", "O", "Fe"], [4, 0, 8], [5, 0, 0, 0, -4], 1),
        ("Pr", [1, 2, 1], 4, ["Pr", "O", "Pr_3"], [4, 0, 0], [1, 1, 0, 0, 0], 2),
    ],
)
def test_any_cation_can_be_made_to_hold_an_electron(
    bench, cation, seeds_muB, total_muB, potentials, u_eV, magmom, nupdown
):
    structure = Structure.from_atoms(
        Atoms(f"{cation}3O2", np.arange(15).reshape(5, 3) * 0.48, cell=[9, 9, 9], pbc=True)
    )
    hold = Stage("hold", moments_muB=np.array([*seeds_muB, 0, 0.0]), total_moment_muB=total_muB, counts=False)
    stages = (replace(hold, name="core", holds_electron=(1,)), hold, Stage("release", reuse_wavefunction=True))
    recipe = Recipe("oxide-cell", structure, stages)
    bench.config |= {"hubbard_eV": {cation: 4}, "potentials": {"Ti": "Ti_pv"}}
    result = bench.run(recipe)
    seeding, holding, _ = bench.starts
    assert (seeding["potentials"], seeding["incar"]["LDAUU"]) == (potentials, u_eV)
    assert (seeding["incar"]["MAGMOM"], seeding["incar"]["NUPDOWN"]) == (magmom, nupdown)
    assert (holding["incar"]["LDAUU"], holding["wavecar"]) == ([4, 0], False)
    assert np.abs(result.moments_muB[:3]).tolist() == np.abs(seeds_muB).tolist()
    assert not method_of(result.settings).differences(method_of(bench.engine.settings(recipe)))


def test_tags_for_one_stage_win_there_and_reach_no_other():
    config = VaspConfig(kind="vasp", tags={"NELM": 90}, stage_tags={"hold": {"nelm": 40, "nsw": 30, "ibrion": 1}})
    stages = (Stage("hold", max_steps=20), Stage("release"), Stage("hold", "static"))
    planned = [plan(config, Recipe("ceria", recipes.slab(), stages), stage).tags for stage in stages]
    assert [(tags["NELM"], tags["NSW"], tags["IBRION"]) for tags in planned] == [(40, 30, 1), (90, 500, 2), (40, 0, -1)]


def test_a_users_ionic_tags_leave_each_task_what_it_is():
    engine = VaspConfig(kind="vasp", tags={"NSW": 77, "IBRION": 1, "POTIM": 0.3, "ISIF": 0}).build()
    for task in ("static", "relax", "cell", "md", "vibrations"):
        settings = engine.settings(recipes.cluster(task))
        assert settings["task"] == task and (settings["tags"]["NSW"] == 77) == (task in ("relax", "cell"))
    assert engine.settings(replace(recipes.cluster("md"), preset="ceria-md"))["tags"]["NSW"] == 77


@given(st.permutations(["Ce", "Ce", "Ce_3", "Ce_3", "O", "O", "Co"]), st.lists(st.booleans(), min_size=7, max_size=7))
def test_every_list_follows_its_atom(tmp_path_factory, names, fixed):
    from pymatgen.io.vasp import Incar, Poscar

    # Each atom is marked by its height and by its moment.
    atoms = Atoms([name[:2] for name in names], [[0, 0, 2 + index] for index in range(7)], cell=[5, 5, 20])
    special = {index: name for index, name in enumerate(names) if name == "Ce_3"}
    stage = Stage("seed", moments_muB=np.arange(7), potentials=special)
    recipe = Recipe("ceria", replace(Structure.from_atoms(atoms), fixed=np.array(fixed)), (stage,))
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(
        folder, recipe, plan(VaspConfig(kind="vasp", hubbard_eV={"Co": 3}), recipe, stage), first_progress(recipe)
    )

    poscar, incar = Poscar.from_file(folder / "POSCAR"), Incar.from_file(folder / "INCAR")
    index = [round(site.z) - 2 for site in poscar.structure]
    assert incar["MAGMOM"] == index == atom_order(names).tolist()
    assert np.repeat(species_of(names), poscar.natoms).tolist() == [names[i] for i in index]
    assert np.repeat(incar["LDAUU"], poscar.natoms).tolist() == [{"Ce": 4.5, "Co": 3}.get(names[i], 0) for i in index]
    assert np.repeat(incar["LDAUL"], poscar.natoms).tolist() == [{"Ce": 3, "Co": 2}.get(names[i], -1) for i in index]
    assert [not any(flags) for flags in poscar.selective_dynamics or [[True]] * 7] == [fixed[i] for i in index]
    assert incar["DIPOL"] == [0.5, 0.5, 0.25]


def test_a_library_as_vasp_ships_it(tmp_path, library):
    source = Path(library, "POT_GGA_PAW_PBE_54")
    for name in ("Cu", "Ni", "O"):
        (tmp_path / "potpaw_PBE" / name).mkdir(parents=True)
    (tmp_path / "potpaw_PBE/Cu/POTCAR.gz").write_bytes(gzip.compress((source / "POTCAR.Cu").read_bytes()))
    shutil.copy(source / "POTCAR.Ni_pv", tmp_path / "potpaw_PBE/Ni/POTCAR")
    (tmp_path / "potpaw_PBE/O/POTCAR").write_text((source / "POTCAR.O").read_text().replace("= PE", "= CA"))
    found = find_library(VaspConfig(kind="vasp", potcar_library=tmp_path))
    assert read_potential(found, "Cu") == (source / "POTCAR.Cu").read_bytes()
    for name, words in (("Ni", "not the whole PBE"), ("O", "not the whole PBE"), ("Pt", "neither POTCAR.Pt")):
        with pytest.raises(InputError, match=words):
            read_potential(found, name)


def test_the_library_of_pymatgens_settings(monkeypatch, library):
    from pymatgen.core import SETTINGS

    monkeypatch.delenv("PMG_VASP_PSP_DIR", raising=False)
    monkeypatch.setitem(SETTINGS, "PMG_VASP_PSP_DIR", library)
    assert find_library(VaspConfig(kind="vasp")).parent == Path(library)
