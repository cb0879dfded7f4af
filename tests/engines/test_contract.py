"""What every engine owes a campaign. GPAW and Quantum ESPRESSO are the real programs, and VASP is the mock."""

from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.constraints import FixAtoms

from catsieve.engines.gpaw.parameters import parameters_of
from catsieve.engines.presets import conditions
from catsieve.errors import InputError
from catsieve.files import TEMPLATES
from catsieve.method import force_criterion_eV_per_A, method_of
from catsieve.records import Recipe, Stage, Structure

EVERY = pytest.mark.parametrize("kind", ["ase", "vasp", "gpaw", "espresso"])
DFT = pytest.mark.parametrize("kind", ["vasp", "gpaw", "espresso"])
STAGED = pytest.mark.parametrize("kind", ["ase", "gpaw", "espresso"])
PRESETS = [path.stem for path in (TEMPLATES / "vasp").glob("*.yaml") if path.stem != "tasks"]


def hydrogen(*stages, preset="molecule", bond_A=0.93):
    atoms = Atoms("H2", [[2.01, 2.01, 1.61], [2.01, 2.01, 1.61 + bond_A]], cell=[4, 4, 4], constraint=FixAtoms([0]))
    return Recipe(preset, Structure.from_atoms(atoms), stages)


@EVERY
def test_a_relaxation_ends_below_its_criterion_with_forces_frames_and_the_planned_method(site_of, kind):
    site, recipe = site_of(kind), hydrogen(Stage("relax", fmax_eV_per_A=0.04))
    if kind == "gpaw":
        site.change(basis="szp(dzp)", h=0.17)
    result = site.run(recipe)
    assert result.status == "done"
    assert result.max_force_eV_per_A < force_criterion_eV_per_A(result.settings) == 0.04
    assert not method_of(site.attempts[0].settings).differences(method_of(result.settings))
    assert result.structure.positions_A[0] == pytest.approx(recipe.structure.positions_A[0], abs=1e-5)
    frames = result.frames
    assert 2 <= len(frames.energies_eV) <= result.force_calls
    assert frames.positions_A[0] == pytest.approx(recipe.structure.positions_A, abs=1e-5)
    assert frames.positions_A[-1] == pytest.approx(result.structure.positions_A)
    assert frames.forces_eV_per_A[-1] == pytest.approx(result.forces_eV_per_A)
    assert frames.energies_eV[0] > frames.energies_eV[-1]
    if kind != "vasp":  # the mock's springs hold each atom by itself
        assert frames.forces_eV_per_A[0, 0, 2] * frames.forces_eV_per_A[0, 1, 2] < 0
        # The work of the force along the first step is the change in energy.
        work_eV = frames.forces_eV_per_A[:2, 1, 2].mean() * np.diff(frames.positions_A[:2, 1, 2]).item()
        assert frames.energies_eV[0] - frames.energies_eV[1] == pytest.approx(work_eV, rel=0.1)


@DFT
def test_k_points_and_a_fixed_moment_are_applied_and_then_let_go(site_of, kind):
    site = site_of(kind)
    chain = Structure.from_atoms(Atoms("H4", [[2.01, 2.01, 0.01 + 1.2 * at] for at in range(4)], cell=[4, 4, 6]))
    triplet = Stage("hold", "static", moments_muB=np.full(4, 0.2), total_moment_muB=2, kpoints=(2, 1, 1))
    held = site.run(Recipe("cluster", chain, (triplet,)))
    traits = method_of(held.settings).traits
    assert (traits["k-points"], traits["fixed moment"]) == ("2x1x1", 2)
    free = Stage("release", "static", total_moment_muB="free", reuse_wavefunction=True, kpoints=(2, 1, 1))
    released = site.run(Recipe("cluster", chain, (replace(triplet, counts=False), free)))
    assert (method_of(released.settings).traits["fixed moment"], released.force_calls) == (None, 2)
    if kind != "vasp":
        assert (held.total_moment_muB, released.total_moment_muB) == pytest.approx((2, 0), abs=0.05)
        assert held.moments_muB[0] == pytest.approx(held.moments_muB[3], rel=0.2) and held.moments_muB[0] > 0.01
        assert released.energy_eV < held.energy_eV - 0.3
    if kind == "gpaw":
        assert (site.folder / "gpaw.txt").read_text().count("initialized from atomic densities") == 1
    if kind == "espresso":
        assert "Starting wfcs from file" in (site.folder / "pw.out").read_text()


@pytest.mark.parametrize(
    ("kinds", "stage", "words"),
    [
        ("ase gpaw espresso", Stage("md", "md"), "MD needs the VASP engine"),
        ("ase", Stage("hold", total_moment_muB=2), "a fixed total moment"),
        ("ase", Stage("seed", holds_electron=(0,)), "electrons held"),
        ("gpaw espresso", Stage("seed", holds_electron=(0,)), "lets them go"),
        ("gpaw espresso", Stage("relax", tags={"NUPDOWN": 2}), "VASP's tags"),
        ("gpaw espresso", Stage("relax", reuse_wavefunction=True), "must come before it"),
        ("gpaw", Stage("cell", "cell"), "no stress in lcao mode"),
    ],
)
def test_what_an_engine_cannot_honour_is_refused_before_anything_is_calculated(site_of, kinds, stage, words):
    for kind in kinds.split():
        site = site_of(kind)
        with pytest.raises(InputError, match=words):
            site.engine.check([hydrogen(stage)])
        with pytest.raises(InputError, match=words):
            site.run(hydrogen(stage))
        assert site.read() is None


@DFT
@pytest.mark.parametrize(
    ("preset", "references"),
    [
        ("cluster", ["molecule"]),
        ("slab", ["molecule", "slab-bulk"]),
        ("oxide", ["oxide-molecule", "bulk-oxide", "bulk-metal", "bulk-ceria"]),
    ],
)
def test_references_may_be_subtracted_whatever_the_campaigns_k_points_and_smearing(site_of, kind, preset, references):
    site = site_of(kind)
    own = {"vasp": {"tags": {"SIGMA": 0.3}}, "gpaw": {"occupations": {"width": 0.3}}, "espresso": {"degauss": 0.02}}
    site.section = site.section | {"kpoints": [3, 3, 1]} | (own[kind] if kind == "vasp" else {})
    if kind != "vasp":
        site.change(**own[kind])
    search = method_of(site.engine.settings(hydrogen(Stage("relax"), preset=preset)))
    assert search.traits["k-points"] == "3x3x1"
    for name in references:
        reference = method_of(site.engine.settings(hydrogen(Stage("relax"), preset=name)))
        assert search.accepts_reference(reference)
        assert {"k-points", "smearing"} <= search.differences(reference).keys()


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_exists_for_every_code(site_of, preset):
    recipe = hydrogen(Stage("relax"), preset=preset)
    asked = conditions(site_of("gpaw").engine.config, recipe, recipe.stages[0])
    assert asked.dipole == bool(site_of("vasp").engine.settings(recipe)["tags"].get("LDIPOL"))


@pytest.mark.parametrize("kind", ["gpaw", "espresso"])
def test_a_stage_that_only_seeds_is_cut_short_and_one_that_must_converge_is_not(site_of, kind):
    engine, seed = site_of(kind).engine, Stage("seed", holds_electron=(0,), must_converge=False)
    stages = seed, replace(seed, must_converge=True), replace(seed, max_steps=50)
    steps = [engine.limits(hydrogen(stage, Stage("relax")), stage)[1] for stage in stages]
    assert steps == [20, engine.config.max_steps, 50]


def test_gpaw_converges_the_forces_of_a_seeding_stage_well_below_their_criterion(site_of):
    site, seed = site_of("gpaw"), Stage("seed", holds_electron=(0,))
    site.change(convergence={"density": 1e-4})
    recipe = hydrogen(seed, Stage("relax"))
    noise_eV_per_A = parameters_of(site.engine.config, recipe, seed)["convergence"]["forces"]
    assert 3 * noise_eV_per_A <= site.engine.limits(recipe, seed)[0]


@DFT
def test_a_u_is_part_of_the_methods_name(site_of, kind):
    site, names = site_of(kind), []
    for u_eV in ({}, {"H": 3.0}, {"H": 6.0}, {"Ni": 6.0}):
        site.section = site.section | {"hubbard_eV": u_eV}
        names.append(method_of(site.engine.settings(hydrogen(Stage("relax")))).name)
    assert len(set(names[:3])) == 3 and names[3] == names[0]


def u_of(site, element, preset):
    atom = Structure.from_atoms(Atoms(element, cell=[4, 4, 4]))
    hubbard = method_of(site.engine.settings(Recipe(preset, atom, (Stage("relax"),)))).hubbard
    return hubbard[element][1] if hubbard else 0


@pytest.mark.parametrize(
    ("kind", "functional", "u_eV"),
    [
        *(("gpaw", {"xc": name}, 0) for name in ("HSE06", "PBE0", "B3LYP", "HYB_GGA_XC_PBEH")),
        ("gpaw", {"xc": {"name": "PBE", "fraction": 0.2}}, 0),
        *(("gpaw", {"xc": name}, 4.5) for name in ("PBE", "RPBE", "BEEF-vdW", "GGA_X_PBE_SOL+GGA_C_PBE_SOL")),
        *(("espresso", {"input_dft": name}, 0) for name in ("hse", "pbe0", "b3lyp", "gaupbe", "vdw-df-cx0")),
        *(("espresso", {"input_dft": name}, 4.5) for name in ("pbesol", "blyp", "vdw-df-cx")),
    ],
)
def test_a_hybrid_has_only_a_u_that_the_user_gives(site_of, kind, functional, u_eV):
    site = site_of(kind)
    site.change(**functional)
    assert [u_of(site, "Ce", preset) for preset in ("oxide", "bulk-oxide")] == [u_eV] * 2
    site.section = site.section | {"hubbard_eV": {"Ce": 1.5}}
    assert u_of(site, "Ce", "oxide") == 1.5


@pytest.mark.parametrize(
    ("kind", "section"),
    [
        ("gpaw", {"hubbard_eV": {"Co": 3.3}}),
        ("gpaw", {"parameters": {"setups": {"Co": ":d,3.3"}}}),
        ("espresso", {"hubbard_eV": {"Co": 3.3}}),
    ],
)
def test_the_metal_that_an_oxides_ions_are_measured_against_has_no_u(site_of, kind, section):
    site = site_of(kind)
    site.section = site.section | section
    assert [u_of(site, "Co", preset) for preset in ("oxide", "bulk-oxide", "bulk-metal")] == [3.3, 3.3, 0]
    assert u_of(site, "Ce", "bulk-metal") == 0


@STAGED
def test_wall_times_and_a_kill_lose_no_force_call(site_of, kind):
    site, recipe = site_of(kind), hydrogen(Stage("relax", max_steps=3, fmax_eV_per_A=1e-9, must_converge=False))
    first = site.run(recipe, walltime_hours=1e-12)
    second = site.run(recipe, go_on=True, walltime_hours=1e-12)
    assert [(one.status, one.force_calls) for one in (first, second)] == [("continued", 1)] * 2
    # A kill leaves no output and half a line; the attempt after it is lost before it begins.
    (site.folder / "calculation.json").unlink()
    with (site.folder / "1-relax.calls.jsonl").open("a") as journal:
        journal.write('{"positions_A": [[2.0')
    assert site.engine.force_calls(site.folder) == 1
    site.attempts.append(None)
    site.folder.mkdir()
    (site.folder / "job.json").write_text('{"previous": "../2"}')
    last = site.run(recipe, go_on=True)
    assert (last.status, last.force_calls) == ("done", 2)
    assert last.frames.positions_A[1] == pytest.approx(second.structure.positions_A)


def test_vasp_holds_an_electron_by_a_raised_u_where_it_has_no_frozen_core(site_of):
    site = site_of("vasp")
    site.section = site.section | {"hubbard_eV": {"Ni": 3.0}}
    atoms = Atoms("NiONi", [[1.01, 1.01, 1.01], [2.81, 1.01, 1.01], [4.61, 1.01, 1.01]], cell=[9, 9, 9])
    seed = Stage("seed", "static", moments_muB=np.array([0, 0, 1.0]), total_moment_muB=1, holds_electron=(2,))
    stages = replace(seed, counts=False), Stage("free", "static")
    result = site.run(Recipe("oxide", Structure.from_atoms(atoms), stages))
    incar = (site.folder / "earlier/01_1-seed/INCAR").read_text()
    assert "LDAUU = 3.0 0.0 7.0" in incar and "NUPDOWN = 1" in incar
    assert not method_of(site.attempts[0].settings).differences(method_of(result.settings))
