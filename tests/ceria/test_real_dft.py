"""The geometries and moments that real DFT+U ended in (scripts/check_polarons.py), read again by today's rules."""

from pathlib import Path

import numpy as np
import pytest
from ase.geometry import find_mic
from ase.io import read

from catsieve.campaign.folder import open_campaign
from catsieve.records import Job, Structure

RESULTS = Path(__file__).parents[2] / "scripts/results"
CERIA, RUTILE = "ceria-vacancy-gpaw", "rutile-fluorine-gpaw"


def runs(name):
    """The System, the seeded relaxations and any unseeded one."""
    return open_campaign(RESULTS / name).system, *read(RESULTS / name / "relaxed.extxyz", ":")


def outcome_of(system, atoms, asked=""):
    return system.identify(Structure.from_atoms(atoms), atoms.arrays["moments_muB"], asked)


@pytest.mark.parametrize("name", [CERIA, RUTILE])
def test_the_placements_end_on_the_cations_asked_for(name):
    system, *seeded, _ = runs(name)
    assert len({atoms.info["asked"] for atoms in seeded}) == {CERIA: 2, RUTILE: 3}[name]
    for atoms in seeded:
        asked = atoms.info["asked"]
        outcome, targets = outcome_of(system, atoms, asked), system.recipe(Job(asked)).stages[0].holds_electron
        assert (outcome.verdict, outcome.key, outcome.marked) == ("as asked", asked, targets)


@pytest.mark.parametrize("name", [CERIA, RUTILE])
def test_the_cations_called_reduced_are_those_with_the_longest_bonds(name):
    """A reduced cation is larger, which shows it without its moment."""
    system, *seeded, _ = runs(name)
    for atoms in seeded:
        bonds_A = np.sort(atoms.get_all_distances(mic=True)[:8, 8:], axis=1)
        coordination = (bonds_A < 1.25 * bonds_A.min()).sum(axis=1)
        mean_A = np.array([row[:count].mean() for row, count in zip(bonds_A, coordination, strict=True)])
        marked = list(outcome_of(system, atoms).marked)
        alike = np.setdiff1d(np.flatnonzero(coordination == coordination[marked[0]]), marked)
        assert mean_A[marked].min() > mean_A[alike].max() + 0.02


@pytest.mark.parametrize("name", [CERIA, RUTILE])
def test_they_keep_their_keys_in_another_order_origin_and_orientation(name):
    system, *seeded, _ = runs(name)
    rng = np.random.default_rng(0)
    for atoms in seeded:
        moved = atoms[rng.permutation(len(atoms))]
        moved.translate(rng.uniform(0, 5, 3))
        moved.rotate(40, (1, 2, 3), rotate_cell=True)
        assert outcome_of(system, moved).key == atoms.info["asked"]


def test_seeding_reaches_the_energy_that_the_electron_finds_by_itself():
    system, *seeded, unseeded = runs(RUTILE)
    (same,) = (atoms for atoms in seeded if atoms.info["asked"] == outcome_of(system, unseeded).key)
    assert same.info["energy_eV"] == pytest.approx(unseeded.info["energy_eV"], abs=0.002)


def test_espresso_and_gpaw_relax_one_placement_to_the_same_polaron():
    system, by_espresso = runs("rutile-fluorine-espresso")
    asked = by_espresso.info["asked"]
    (by_gpaw,) = (atoms for atoms in runs(RUTILE)[1:] if atoms.info["asked"] == asked)
    assert outcome_of(system, by_espresso, asked).verdict == "as asked"
    apart_A = find_mic(by_espresso.positions - by_gpaw.positions, by_gpaw.cell)[0]
    assert np.linalg.norm(apart_A - apart_A.mean(axis=0), axis=1).max() < 0.07
    assert by_espresso.arrays["moments_muB"] == pytest.approx(by_gpaw.arrays["moments_muB"], abs=0.1)


def test_unseeded_ceria_shares_two_electrons_among_three_cations_and_gets_no_label():
    system, *_, unseeded = runs(CERIA)
    outcome = outcome_of(system, unseeded)
    assert (outcome.verdict, outcome.key) == ("delocalised", None)
    assert outcome.detail.startswith("3 Ce share")


def test_unseeded_rutile_traps_its_electron_and_gets_the_key_of_that_place():
    system, *_, unseeded = runs(RUTILE)
    outcome = outcome_of(system, unseeded)
    assert (outcome.verdict, outcome.marked) == ("found", (7,))
    assert unseeded.symbols[8] == "F" and unseeded.get_distance(7, 8, mic=True) < 2.2
    assert "one Ti³⁺ as a first neighbour" in system.description(outcome.key)
