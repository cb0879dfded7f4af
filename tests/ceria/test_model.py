"""The lattice model, against the figures that define it."""

import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from ase import Atom
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from ase.optimize import BFGS
from ase.spacegroup import crystal
from lattice import end_of, energy_eV, landscape

from catsieve.errors import CalculationError
from catsieve.records import Job, Stage, Structure
from catsieve.systems.polarons.config import CeriaConfig
from catsieve.systems.polarons.model import LatticeModel, Model
from catsieve.systems.registry import build_system

SYSTEM = build_system(CeriaConfig())
PT = "Pt_4O_100-3x3_Ce0.2_m0"
LOWEST = {
    "Co": [(-0.90, 2), (-0.60, 2), (-1.70, 3)],
    "Rh": [(0.45, 1), (0.75, 2), (-0.60, 3)],
    "Ir": [(0.70, 1), (0.90, 3), (-0.90, 4)],
    "Ni": [(-0.60, 1), (-0.35, 2), (-1.30, 2)],
    "Pd": [(0.50, 0), (0.95, 1), (-0.55, 2)],
    "Pt": [(0.60, 0), (1.10, 2), (-0.90, 2)],
    "Cu": [(-1.00, 1), (-0.45, 1), (-0.25, 2)],
    "Ag": [(-0.20, 1), (0.35, 1), (0.80, 1)],
    "Au": [(-0.15, 1), (0.60, 1), (0.70, 3)],
}


def started(key, system=SYSTEM, push=1.0, model=None):
    """A job's start with its moments and a share of its push, but with nothing to hold the electrons."""
    recipe = system.recipe(Job(key))
    atoms, first = recipe.structure.to_atoms(), recipe.stages[0]
    if first.displacement_A is not None:
        atoms.positions += push * first.displacement_A
    atoms.set_initial_magnetic_moments(first.moments_muB)
    atoms.calc = LatticeModel(model=model)
    return atoms


def relaxed_eV(atoms):
    assert BFGS(atoms, logfile=None).run(fmax=0.002, steps=50)
    return atoms.get_potential_energy()


def adsorption_eV(atoms):
    bulk = started(f"bulk_{({*atoms.symbols} - {'Ce', 'O'}).pop()}")
    return relaxed_eV(atoms) - relaxed_eV(started("bare_2O_100-3x3")) - bulk.get_potential_energy() / len(bulk)


def test_it_imports_nothing_of_the_system_that_it_tests():
    listing = "import sys, catsieve.systems.polarons.model; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True, check=True).stdout.split()
    tested = [name for name in loaded if name.startswith(("catsieve.systems.polarons.", "catsieve.geometry"))]
    assert tested and all(name.startswith("catsieve.systems.polarons.model") for name in tested)


def test_the_ground_states_and_that_the_published_starts_reach_them():
    reached, unchanged = {}, 0
    assert energy_eV(PT) == pytest.approx(-0.531, abs=1e-3)
    for start in SYSTEM.candidates():
        end = end_of(start.key)
        unchanged += start.degeneracy * (end == start.key)
        reached.setdefault(start.group, []).append(energy_eV(end))
    assert unchanged == 587
    everything = [np.array(list(combinations(range(18), n)), dtype=int) for n in range(5)]
    for metal, row in LOWEST.items():
        for site, (lowest_eV, n) in zip(SYSTEM.space.sites, row, strict=True):
            lowest = [landscape(metal, site).energies_eV(placements).min() for placements in everything]
            assert (min(lowest), np.argmin(lowest)) == pytest.approx((lowest_eV, n), abs=0.02)
            assert min(reached[SYSTEM.space.group(metal, site)]) == pytest.approx(min(lowest))


def test_the_push_seeds_a_polaron_and_a_moment_alone_does_not():
    key = "Pt_4O_100-3x3_Ce0.1_m0"
    pushed, unpushed = started(key), started(key, push=0)
    assert relaxed_eV(pushed) < relaxed_eV(unpushed) - 0.4
    outcomes = [
        SYSTEM.identify(Structure.from_atoms(one), one.get_magnetic_moments(), key) for one in (pushed, unpushed)
    ]
    assert [(one.verdict, one.key) for one in outcomes] == [("as asked", key), ("delocalised", None)]


def test_a_held_electron_cannot_hop_and_digs_its_own_trap():
    key = "Pt_4O_100-3x3_Ce0.1_m0"
    atoms = started(key, push=0)
    atoms.info["stage"] = Stage("core", holds_electron=(0, 1))
    relaxed_eV(atoms)
    atoms.info["stage"], atoms.calc = Stage("release"), LatticeModel()
    assert np.flatnonzero(atoms.get_magnetic_moments() > 0.8).tolist() == [0, 1]
    atoms = started("Pt_4O_100-3x3_none_m0")
    atoms.info["stage"] = Stage("core", potentials={0: "Ce_3", 8: "Ce_3"})
    assert adsorption_eV(atoms) == pytest.approx(landscape("Pt", SYSTEM.space.sites[2]).energy_eV((0, 8)), abs=1e-5)


def test_the_calculator_gives_the_adsorption_energy_in_any_atom_order_and_origin():
    key = "Pt_4O_100-3x3_none_m0"
    shuffled = started(key)[np.random.default_rng(0).permutation(109)]
    shuffled.translate([2.2, -1.0, 9.0])
    shuffled.wrap()
    shuffled.calc = LatticeModel()
    for atoms in (started(key), shuffled):
        assert adsorption_eV(atoms) == pytest.approx(energy_eV(end_of(key)), abs=1e-5)
        assert SYSTEM.identify(Structure.from_atoms(atoms), atoms.get_magnetic_moments()).key == end_of(key) != key


def test_another_spin_holds_only_where_the_model_has_it():
    key, model = "Co_4O_100-3x3_Ce0.1_m1", Model(other_spins_eV={("Co", 4, 2, 1): -1.0})
    assert adsorption_eV(started(key, model=model)) == pytest.approx(energy_eV(key[:-1] + "3") - 1, abs=1e-5)
    assert (end_of(key, model), end_of(key)) == (key, end_of(key[:-1] + "3"))


def test_forces_and_stress_are_derivatives_of_the_energy():
    atoms, moved = started("Pt_4O_100-3x3_Ce0.1_m0"), [0, 3, 36, 45, 108]
    atoms.get_forces()
    atoms.positions = started("Pt_4O_100-3x3_Ce0.1_m0", push=0).positions
    atoms.positions[[3, 108]] += [0.3, -0.2, 0.25]
    forces = atoms.get_forces()[moved]
    assert np.linalg.norm(forces, axis=1).min() > 0.5
    assert forces == pytest.approx(calculate_numerical_forces(atoms, 1e-5, moved), abs=1e-4)
    ceria = started("bulk_CeO2", build_system(CeriaConfig(lattice_A=5.4)))
    assert ceria.get_stress()[0] < -0.01
    assert ceria.get_stress() == pytest.approx(calculate_numerical_stress(ceria), abs=1e-5)


def test_dynamics_sample_the_boltzmann_distribution():
    copper = landscape("Cu", build_system(CeriaConfig(cell="2x2")).space.sites[2])
    placements = [np.array(list(combinations(range(8), n)), dtype=int) for n in range(5)]
    weights = [np.exp(-copper.energies_eV(rows) / 0.1724).sum() for rows in placements]
    rng, sites = np.random.default_rng(0), (0, 1)
    visits = np.bincount([len(sites := copper.jump(sites, 2000, rng)) for _ in range(20_000)], minlength=5)
    assert visits / 20_000 == pytest.approx(weights / np.sum(weights), abs=0.04)


def test_any_oxide_from_a_file(tmp_path):
    """An uneven host, as a relaxed slab is: a push counts from its own bonds."""
    rutile = crystal(
        ["Ti", "O"],
        [(0, 0, 0), (0.305, 0.305, 0)],
        spacegroup=136,
        cellpar=[4.6, 4.6, 2.96, 90, 90, 90],
        size=(2, 2, 3),
    )
    rutile.rattle(0.04, seed=1)
    rutile.write(tmp_path / "POSCAR")

    def moments_muB(atoms, targets, push_A):
        atoms = atoms.copy()
        for target in targets:
            bonds_A = atoms.get_distances(target, range(len(atoms)), mic=True, vector=True)
            bound = (atoms.symbols == "O") & (np.linalg.norm(bonds_A, axis=1) < 2.3)
            atoms.positions[bound] += push_A * bonds_A[bound] / 2
        atoms.set_initial_magnetic_moments(np.isin(range(len(atoms)), targets))
        atoms.calc = LatticeModel(str(tmp_path / "POSCAR"), "Ti", replace(Model(), barrier_eV=9))
        relaxed_eV(atoms)
        return atoms.get_magnetic_moments()

    vacancy, hydroxyl = rutile[:-1], rutile + Atom("H", rutile.positions[-1] + [0.7, -0.7, 0])
    for atoms, targets in ((vacancy, [0, 19]), (hydroxyl, [7])):
        assert np.flatnonzero(moments_muB(atoms, targets, 0.1) > 0.8).tolist() == targets
        for seeded in (targets, []):
            spread = moments_muB(atoms, seeded, 0)
            assert spread.max() < 0.1 and spread.sum() == pytest.approx(0.97 * len(targets))


def test_it_refuses_what_it_does_not_model():
    with pytest.raises(CalculationError, match=r"knows ceria \(100\)"):
        started("Pt_top_111-3x3_none_m0", build_system(CeriaConfig(facet=111))).get_potential_energy()
