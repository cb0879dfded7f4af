"""Seeding and the reading of moments, for cations and hosts of several kinds."""

import numpy as np
import pytest
from ase.build import bulk
from ase.spacegroup import crystal
from hypothesis import given
from hypothesis import strategies as st

from catsieve.records import Job, Structure
from catsieve.systems.polarons import seeding
from catsieve.systems.polarons.cations import cation_of
from catsieve.systems.polarons.moments import read_moments
from catsieve.systems.polarons.seeding import Seed
from catsieve.systems.polarons.thresholds import Thresholds

CE, TI, FE, MN, PR = map(cation_of, ("Ce", "Ti", "Fe", "Mn", "Pr"))
CATIONS, ANIONS = np.arange(36), np.arange(36, 108)
RUTILE = crystal("TiO", [(0, 0, 0), (0.305, 0.305, 0)], spacegroup=136, cellpar=[4.59, 4.59, 2.96, 90, 90, 90])
HEMATITE = crystal("FeO", [(0, 0, 0.355), (0.306, 0, 0.25)], spacegroup=167, cellpar=[5.04, 5.04, 13.75, 90, 90, 120])
# Each with the number of oxygen atoms around a cation.
HOSTS = {
    "fluorite": (bulk("CeO2", "fluorite", a=5.491).repeat(3), 8),
    "rutile": (RUTILE.repeat(3), 6),
    "hematite": (HEMATITE.repeat((2, 2, 1)), 6),
}


def read(cation, given_muB, electrons=None, background_muB=0.0, **thresholds):
    moments = np.zeros(108)
    moments[CATIONS] = background_muB * (-1) ** CATIONS
    moments[list(given_muB)] = list(given_muB.values())
    return read_moments(moments, CATIONS, ANIONS, cation, Thresholds(**thresholds), electrons)


@pytest.mark.parametrize(
    ("cation", "moments", "electrons", "reduced", "verdict"),
    [
        (CE, {0: 0.97, 5: -0.97}, None, (0, 5), ""),
        (CE, {0: 0.79, 5: 0.77}, 2, (0, 5), ""),
        (CE, dict.fromkeys(range(4), 0.73), None, (), "delocalised"),
        (CE, {0: 1.0, 5: 0.72}, None, (0,), "ambiguous"),
        (CE, {0: 0.6}, None, (), "ambiguous"),
        (CE, {0: 0.97, 1: 0.5, 2: 0.5}, None, (0,), "ambiguous"),
        (CE, dict.fromkeys(range(4), 0.45), 2, (), "delocalised"),
        (CE, {atom: 0.17 * (-1) ** atom for atom in range(12)}, None, (), "delocalised"),
        (CE, dict.fromkeys(range(36), 0.027), None, (), "delocalised"),
        (CE, {}, 2, (), "delocalised"),
        (CE, {0: 0.97, 1: 0.97}, 1, (0, 1), "ambiguous"),
        (CE, {0: 0.97, 40: -0.6}, None, (0,), "ambiguous"),
        (TI, {3: 0.65, 4: 0.08, 5: 0.08}, 1, (3,), ""),
        (TI, {3: 0.45, 4: 0.45}, None, (), "ambiguous"),
        (TI, dict.fromkeys(range(8), 0.85) | dict.fromkeys(range(8, 20), 0.06), 8, tuple(range(8)), ""),
        (TI, {0: np.nan}, 1, (), "unknown"),
    ],
)
def test_cations_without_a_moment_of_their_own(cation, moments, electrons, reduced, verdict):
    reading = read(cation, moments, electrons)
    assert (reading.reduced, reading.verdict) == (reduced, verdict)
    assert bool(reading.detail) == bool(verdict)


@pytest.mark.parametrize(
    ("cation", "background", "moments", "electrons", "reduced", "verdict"),
    [
        (FE, 4.15, {}, 0, (), ""),
        (FE, 4.15, {0: 3.65, 1: -3.65, 2: 4.0, 3: -4.0, 40: 0.35}, 2, (0, 1), ""),
        (FE, 3.7, {1: -3.25}, None, (1,), ""),
        (FE, 4.15, dict.fromkeys(range(20), 3.65), 20, tuple(range(20)), ""),
        (FE, 4.15, {0: 3.88, 2: 3.88}, 1, (), "ambiguous"),
        (FE, 4.15, dict.fromkeys(range(0, 12, 2), 4.07), 1, (), "delocalised"),
        (FE, 4.15, {0: 1.0}, 1, (), "ambiguous"),
        (FE, 0.0, {}, None, (), "ambiguous"),
        (FE, 4.15, {0: 3.55, 1: -3.72}, 2, (0, 1), ""),
        (PR, 1.35, {2: 2.0}, 1, (2,), ""),
        (MN, 3.05, {4: 3.85}, 1, (4,), ""),
        (MN, 3.05, {4: 2.3}, None, (), "ambiguous"),
    ],
)
def test_cations_of_an_antiferromagnet(cation, background, moments, electrons, reduced, verdict):
    reading = read(cation, moments, electrons, background)
    assert (reading.reduced, reading.verdict) == (reduced, verdict)


def test_the_users_thresholds_win():
    assert read(CE, {0: 0.55, 1: 0.22}, 1).verdict == "ambiguous"
    assert read(CE, {0: 0.55, 1: 0.22}, 1, reduced_muB=0.5, oxidised_muB=0.25).verdict == ""
    assert read(CE, {0: 0.85}, reduced_muB=0.9).verdict == "ambiguous"
    assert read(CE, {0: 0.97, 40: 0.4}, anion_muB=0.45).verdict == ""
    with pytest.raises(ValueError, match="Lower it"):
        Thresholds(reduced_muB=0.5, oxidised_muB=0.6)


@given(seed=st.integers(0, 10**6))
def test_a_reading_depends_on_neither_the_spheres_nor_the_axis_of_the_spins(seed):
    rng = np.random.default_rng(seed)
    cation, background, whole = [(CE, 0, 0.97), (TI, 0, 0.8), (FE, 4.15, 3.6)][rng.integers(3)]
    reduced = np.sort(rng.choice(CATIONS, rng.integers(5), replace=False))
    moments = np.zeros(108)
    moments[CATIONS], moments[reduced] = background, whole
    moments = (moments * rng.choice([-1, 1], 108) + rng.uniform(-0.02, 0.02, 108)) * rng.uniform(0.8, 1.1)
    for seen in (moments, np.outer(moments, [0.6, 0, -0.8])):
        reading = read_moments(seen, CATIONS, ANIONS, cation, Thresholds(), len(reduced))
        assert (reading.reduced, reading.verdict) == (tuple(reduced), "")


@pytest.mark.parametrize("host", HOSTS)
def test_the_push_lengthens_every_bond_of_the_target_and_moves_nothing_else(host):
    atoms, bonds = HOSTS[host]
    moments = np.eye(len(atoms))[0]
    core, *_ = seeding.relaxation(Job("key"), Structure.from_atoms(atoms), Seed((0,), moments))
    pushed = atoms.copy()
    pushed.positions += core.displacement_A
    before, after = (one.get_distances(0, range(len(atoms)), mic=True) for one in (atoms, pushed))
    bound = np.argsort(before)[1 : bonds + 1]
    assert (after - before)[bound] == pytest.approx([0.1] * bonds, abs=0.04)
    assert set(np.flatnonzero(np.linalg.norm(core.displacement_A, axis=1) > 0.06)) == set(bound)


def test_an_antiferromagnets_total_moment_is_never_negative():
    atoms = HOSTS["hematite"][0]
    moments = np.where(atoms.numbers == 26, 5.0 * (-1) ** np.arange(len(atoms)), 0)
    moments[0] = 4
    core, hold, _ = seeding.relaxation(Job("key"), Structure.from_atoms(atoms), Seed((0,), moments))
    assert (core.holds_electron, core.total_moment_muB, hold.total_moment_muB) == ((0,), 1, 1)
    assert core.moments_muB == pytest.approx(-moments)


def test_no_start_has_both_spins_alike():
    atoms = HOSTS["fluorite"][0].copy()
    atoms.symbols[0] = "Pt"
    structure, seed = Structure.from_atoms(atoms), Seed((), np.zeros(len(atoms)), metal=0)
    jobs = (
        seeding.relaxation(Job("key"), structure, seed),
        seeding.bare_relaxation(Job("key"), structure),
        seeding.dense_check(seed, structure, (2, 2, 1)),
    )
    for (stage,) in jobs:
        assert stage.total_moment_muB == "free" and stage.counts
        assert 0 < stage.moments_muB[atoms.numbers > 8].min() <= stage.moments_muB.max() < 0.5
