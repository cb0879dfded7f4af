"""Recipes, and what is made of the structures that come back."""

from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111
from hypothesis import given
from hypothesis import strategies as st
from oxides import disguised

from catsieve.records import Job, Structure
from catsieve.systems.polarons.ceria.keys import known_state
from catsieve.systems.polarons.config import CeriaConfig
from catsieve.systems.polarons.identify import in_order_of_its_key
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.seeding import STRONGER
from catsieve.systems.polarons.state import PolaronState
from catsieve.systems.registry import build_system

SYSTEM = build_system(CeriaConfig())
SYSTEMS = [
    SYSTEM,
    *(build_system(CeriaConfig(**more)) for more in ({"cell": "2x2"}, {"cell": "2x3"}, {"facet": 111}, {"facet": 110})),
    build_system(CeriaConfig(facet=111, cell="2x3", lattice_A=5.4, vacuum_A=10)),
    build_system(CeriaConfig(patterns={"mine": {"remove": [[1.5, 2]], "add": [[1, 0.5]]}}, sites=["mine"])),
]
KEY = "Pt_4O_100-3x3_Ce0.2_m0"


def ended(key, moments=None, system=SYSTEM):
    """The start of a key, with the moments asked for or those given by atom."""
    recipe = system.recipe(Job(key))
    found = np.zeros(len(recipe.structure.numbers))
    if moments is None:
        found = 0.97 * (system.space.state(key) or system.space.bare(key)).moments_muB
    else:
        found[list(moments)] = list(moments.values())
    return replace(recipe.structure, positions_A=recipe.structure.positions_A + recipe.stages[0].displacement_A), found


@pytest.mark.parametrize("system", SYSTEMS)
@given(seed=st.integers(0, 10**6))
def test_a_state_is_found_in_any_disguise(system, seed):
    rng, space = np.random.default_rng(seed), system.space
    metal, site, n = rng.choice(space.metals), rng.choice(space.sites), int(rng.integers(5))
    polarons = tuple(rng.choice(space.slab.upper_ce, n, replace=False).tolist())
    spin = int(rng.choice(space.spins(metal, site, n)))
    key = PolaronState(metal, site, polarons, spin).key
    built = system.recipe(Job(key)).structure
    moments = rng.normal(0, 0.01, len(built.numbers))
    moments[list(polarons)], moments[-1] = rng.choice([-0.95, 0.95], n), 0.8 * spin
    shaken = replace(
        built, positions_A=built.positions_A + rng.uniform(-0.1, 0.1, (len(moments), 3)) * ~built.fixed[:, None]
    )
    structure, seen, order = disguised(shaken, moments, rng)
    outcome = system.identify(structure, seen, key)
    assert (outcome.verdict, outcome.key, outcome.group) == ("as asked", key, system.candidate(key).group)
    assert sorted(order[list(outcome.marked)]) == sorted(polarons)

    # Put back in order, the key's own Ce are those that were reduced, with the surroundings that they had.
    again = in_order_of_its_key(space, structure, seen)
    assert again.cell_A == pytest.approx(built.cell_A)
    assert again.positions_A[built.fixed] == pytest.approx(built.positions_A[built.fixed], abs=1e-6)
    to_metal = [
        np.sort(one.to_atoms().get_distances(-1, [*ce, -1], mic=True))
        for one, ce in ((again, known_state(key).polarons), (shaken, polarons))
    ]
    assert to_metal[0] == pytest.approx(to_metal[1])


@pytest.mark.parametrize(
    ("moments", "verdict", "key"),
    [
        ({4: 0.97, 5: -0.97}, "as asked", KEY),
        ({0: 0.97, 1: 0.97}, "hopped", "Pt_4O_100-3x3_Ce0.1_m0"),
        ({0: 0.97, 108: 0.5}, "oxidation state changed", "Pt_4O_100-3x3_Ce0_m1"),
        ({0: 0.97, 2: 0.97, 108: 1.2}, "spin changed", "Pt_4O_100-3x3_Ce0.2_m2"),
        ({0: 0.97, 1: 0.5, 2: 0.5}, "ambiguous", None),
        ({0: 0.97, 2: 0.97, 40: -0.4}, "ambiguous", None),
        ({0: 0.97, 20: 0.97}, "ambiguous", None),
        ({0: 0.97} | dict.fromkeys(range(1, 9), 0.12), "delocalised", None),
        (dict.fromkeys(range(5), 0.97), "oxidation state changed", None),
        ({0: np.nan}, "unknown", None),
    ],
)
def test_the_moments_decide(moments, verdict, key):
    outcome = SYSTEM.identify(*ended(KEY, moments), KEY)
    assert (outcome.verdict, outcome.key, outcome.group) == (verdict, key, "Pt-4O")


def test_no_moments_is_unknown_and_vectors_count_by_length():
    structure, moments = ended(KEY)
    for one in (structure, ended("bare_2O_100-3x3")[0]):
        assert (SYSTEM.identify(one, None).verdict, SYSTEM.identify(one, None).key) == ("unknown", None)
    assert SYSTEM.identify(structure, moments[:, None] * [0.6, 0, -0.8]).key == KEY


@pytest.mark.parametrize(
    ("atom", "step_A", "verdict", "group"),
    [
        (108, (0, 0, 4), "desorbed", None),
        (108, (0, 0, 1.5), "site changed", None),
        (108, (0, 0, -2.2), "site changed", None),
        (108, (1.9, 1.9, 0.5), "site changed", None),
        (50, (0, 0, 8), "reconstructed", None),
        (41, (-1.94, 1.94, 0), "site changed", "Pt-3O"),
        (43, (1.94, -1.94, 0), "site changed", "Pt-4O."),
    ],
)
def test_the_geometry_decides(atom, step_A, verdict, group):
    structure, moments = ended(KEY)
    structure.positions_A[atom] += step_A
    outcome = SYSTEM.identify(structure, moments, KEY)
    assert outcome.verdict == verdict
    if group:
        assert outcome.group.startswith(group) and SYSTEM.candidate(outcome.key).group == outcome.group
        assert SYSTEM.identify(*ended(outcome.key), outcome.key).verdict == "as asked"
    else:
        assert outcome.key is None


def ligands(structure):
    """The atoms next to the metal, and the vectors to them."""
    oxygen = np.flatnonzero(structure.numbers == 8)
    bonds = structure.to_atoms().get_distances(-1, oxygen, mic=True, vector=True)
    near = np.linalg.norm(bonds, axis=1) < 2.2
    return oxygen[near], bonds[near]


@given(seed=st.integers(0, 10**6))
def test_a_surface_as_rough_and_noisy_as_dft_keeps_its_label(seed):
    rng = np.random.default_rng(seed)
    site = rng.choice(SYSTEM.space.sites)
    key = PolaronState("Cu", site, tuple(rng.choice(18, 2, replace=False).tolist()), 1).key
    structure, moments = ended(key)
    bound, _ = ligands(structure)
    for atom in np.setdiff1d(np.flatnonzero(np.isin(site.points, site.oxygen)), bound):
        sideways = rng.uniform(0.3, 0.8) * np.exp(2j * np.pi * rng.random())
        structure.positions_A[atom] += (sideways.real, sideways.imag, rng.uniform(-0.5, 0.2))
    structure.positions_A[-1, 2] += rng.uniform(-0.9, 0.7)
    moments *= rng.uniform(0.96, 1.08, len(moments)) * rng.choice([-1, 1], len(moments))
    moments += rng.uniform(-0.03, 0.03, len(moments))
    moments[-1], moments[bound] = -0.5, -0.4 / len(bound)
    outcome = SYSTEM.identify(*disguised(structure, moments, rng)[:2], key)
    assert (outcome.verdict, outcome.key) == ("as asked", key)


@pytest.mark.parametrize("axis", [1, -1, np.array([0.6, 0, 0.8])])
@pytest.mark.parametrize(
    ("key", "metal_muB", "ligand_muB", "verdict"),
    [
        ("Pt_2O_100-3x3_Ce0.1_m2", 1.0, 0.38, "as asked"),
        ("Pd_3O_100-3x3_Ce0.1_m2", 0.68, 0.29, "as asked"),
        ("Ir_4O_100-3x3_Ce0.1.3.4_m3", 1.45, 0.28, "as asked"),
        ("Ir_4O_100-3x3_Ce0.1.3.4_m1", 0.6, 0.1, "as asked"),
        ("Co_3O_100-3x3_Ce0.1.3_m4", 2.65, 0.29, "as asked"),
        ("Co_4O_100-3x3_Ce0.1.3_m2", 2.1, 0.04, "as asked"),
        ("Ag_2O_100-3x3_Ce0.1_m1", 0.3, 0.31, "as asked"),
        ("Ag_2O_100-3x3_Ce0.1_m1", 0.02, 0.45, "ambiguous"),
        ("Pt_2O_100-3x3_Ce0.1_m2", 1.0, -0.38, "ambiguous"),
        ("Co_2O_100-3x3_Ce0.1.3_m4", 2.5, 0.7, "ambiguous"),
    ],
)
def test_ligands_share_the_metals_spin_but_hold_no_hole(key, metal_muB, ligand_muB, verdict, axis):
    structure, moments = ended(key)
    moments[-1], moments[ligands(structure)[0]] = metal_muB, ligand_muB
    outcome = SYSTEM.identify(structure, np.multiply.outer(moments, axis), key)
    assert (outcome.verdict, outcome.key) == (verdict, key if verdict == "as asked" else None)


def test_a_metal_that_lets_go_of_two_ligands_keeps_its_pattern_and_says_so():
    key = "Ag_4O_100-3x3_Ce0_m0"
    structure, moments = ended(key)
    bound, bonds = ligands(structure)
    across = np.abs(bonds[:, 0]) > 1
    structure.positions_A[bound[across]] += 0.3 * bonds[across]
    outcome = SYSTEM.identify(structure, moments, key)
    assert (outcome.verdict, outcome.key) == ("site changed", key)
    assert "only 2 of the site's 4 oxygen" in outcome.detail


def test_a_bent_pair_of_bonds_may_lean():
    key = "Pt_2O_100-3x3_none_m0"
    structure, moments = ended(key)
    bound, bonds = ligands(structure)
    structure.positions_A[bound] -= 0.2 * bonds
    structure.positions_A[-1] += (1.1, 0, 0.5)
    assert SYSTEM.identify(structure, moments, key).verdict == "as asked"


def test_a_metal_over_a_ce_of_111_is_not_on_the_bridge():
    structure, moments = ended("Pt_hollow_111-3x3_none_m0", system=SYSTEMS[3])
    structure.positions_A[-1] = structure.positions_A[0] + (0, 0.3, 2.5)
    outcome = SYSTEMS[3].identify(structure, moments)
    assert (outcome.key, outcome.detail) == (None, "the metal lies over a Ce")


@pytest.mark.parametrize("system", SYSTEMS)
def test_bare_slabs(system):
    for key in {site.bare_key() for site in system.space.sites}:
        structure, moments, _ = disguised(*ended(key, system=system), np.random.default_rng(1))
        outcome = system.identify(structure, moments, key)
        assert (outcome.verdict, outcome.key, outcome.group) == ("as asked", key, None)
        assert system.identify(*ended(key, {0: 0.97}, system)).key is None


def test_bulks_agree_with_ase_and_strangers_are_refused():
    for metal in METALS.keys() - {"Mn"}:
        ours, theirs = SYSTEM.recipe(Job(f"bulk_{metal}")).structure.to_atoms(), bulk(metal)
        shells = [
            np.sort(one.repeat(3).get_distances(0, range(27 * len(one)), mic=True))[1:7] for one in (ours, theirs)
        ]
        assert shells[0] == pytest.approx(shells[1])
        assert SYSTEM.identify(Structure.from_atoms(theirs.repeat(2)), None).key == f"bulk_{metal}"
    assert SYSTEM.identify(Structure.from_atoms(bulk("CeO2", "fluorite", 5.4, cubic=True)), None).key == "bulk_CeO2"
    assert SYSTEM.identify(Structure.from_atoms(bulk("Co", "fcc", 3.52)), None).key == "bulk_Co"
    whole = ended(KEY)[0].to_atoms()
    strangers = (
        fcc111("Pt", (2, 2, 4), vacuum=6),
        Atoms("Pt"),
        bulk("Pt", cubic=True).repeat(2)[1:],
        bulk("Pt", "bcc", 3.15),
        whole[:40] + whole[41:],
        whole + Atoms("H"),
        whole[:-1] + Atoms("H"),
    )
    for atoms in (*strangers, ended("Pt_4O_100-2x2_none_m0", system=SYSTEMS[1])[0].to_atoms()):
        assert SYSTEM.identify(Structure.from_atoms(atoms), np.zeros(len(atoms))) is None


def test_the_stages_of_a_polaron_job():
    recipe = SYSTEM.recipe(Job("Co_3O_100-3x3_Ce0.9_m3"))
    core, hold, release = recipe.stages
    assert (core.holds_electron, core.total_moment_muB) == ((0, 9), 5)
    assert np.flatnonzero(core.moments_muB).tolist() == [0, 9, 108]
    assert (hold.max_steps, hold.total_moment_muB, hold.must_converge, hold.holds_electron) == (20, 5, False, ())
    assert hold.moments_muB[[0, 9, 108]].tolist() == [1, 1, 3] and hold.moments_muB.sum() == 5
    assert (release.total_moment_muB, release.reuse_wavefunction, release.moments_muB) == ("free", True, None)
    assert [stage.counts for stage in recipe.stages] == [False, False, True]
    assert not core.displacement_A[recipe.structure.fixed].any()


def test_a_state_in_words():
    assert SYSTEM.description("Pt_4O_100-3x3_Ce0_m1") == (
        "Pt⁺ on four O; 1 unpaired electron on Pt; one Ce³⁺ as a first neighbour (3.2 Å) in the surface layer"
    )
    others = [SYSTEM.description(key) for key in ("bare_2O_100-3x3", "bulk_Pt", "nonsense")]
    assert others == ["bare CeO₂(100) 3×3", "bulk Pt", ""]


def test_the_fixed_moment_has_the_parity_of_the_electrons():
    for candidate in build_system(CeriaConfig(polarons=4, cell="2x2", sites=["4O"], spins="all")).candidates():
        recipe = SYSTEMS[1].recipe(Job(candidate.key))
        for stage in recipe.stages[:-1]:
            electrons = 16 * 12 + 32 * 6 + METALS[candidate.key[:2]].group
            assert (electrons - stage.total_moment_muB) % 2 == 0


@pytest.mark.parametrize(("variant", "push_A"), [("", 0.10), (STRONGER, 0.15)])
def test_the_push_lengthens_the_bonds_of_the_target_but_spares_the_ligands(variant, push_A):
    recipe = SYSTEM.recipe(Job("Pt_4O_100-3x3_Ce0_m1", variant=variant))
    before, after = recipe.structure.to_atoms(), recipe.structure.to_atoms()
    after.positions += recipe.stages[0].displacement_A
    oxygen = np.arange(36, 108)
    bound = oxygen[before.get_distances(0, oxygen, mic=True) < 2.7]
    ligand = before.get_distances(108, bound, mic=True) < 2.4
    longer = after.get_distances(0, bound, mic=True) - before.get_distances(0, bound, mic=True)
    assert (len(bound), ligand.sum()) == (7, 2)
    assert longer == pytest.approx(np.where(ligand, 0, push_A), abs=0.04)
    assert longer[~ligand].mean() == pytest.approx(push_A, abs=0.02)
