"""Defects in the oxide of a file: their counts, their structures, their energies and their refusals."""

import csv
import json
from dataclasses import replace
from itertools import combinations, product
from math import comb

import numpy as np
import pytest
import spglib
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixScaled
from ase.io import read, write
from hypothesis import given, settings
from hypothesis import strategies as st
from oxides import ceria_111, disguised, fluorite, hematite, rutile, rutile_110, system_of

from catsieve.campaign.folder import open_campaign
from catsieve.campaign.ledger import open_ledger
from catsieve.campaign.search import SearchConfig
from catsieve.chemistry.adsorption import Adsorptions
from catsieve.errors import InputError
from catsieve.records import Findings, Job, Outcome, Result, Seen, Structure
from catsieve.search.planner import plan
from catsieve.systems.polarons.identify import in_order_of_its_key

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
RUTILE = rutile_110((3, 2))
BRIDGING = 36


def permutations(atoms, kinds=None):
    """Straight from spglib, for these atoms as they are."""
    fractions = atoms.get_scaled_positions()
    kinds = atoms.numbers if kinds is None else kinds
    found = spglib.get_symmetry((atoms.cell[:], fractions, kinds), 1e-2)
    moved = fractions @ found["rotations"].swapaxes(1, 2) + found["translations"][:, None]
    apart = moved[:, :, None] - fractions
    return np.abs(apart - apart.round()).sum(-1).argmin(-1)


def orbits(images, choices):
    """Brute force: each choice is a tuple of sets of atoms."""
    return {min(tuple(tuple(sorted(image[list(part)])) for part in choice) for image in images) for choice in choices}


def burnside(images, atoms, n):
    """A placement that an operation keeps is a union of its cycles."""
    total = 0
    for image in images:
        kept, left = np.ones(1, dtype=object), set(atoms)
        while left:
            cycle = [left.pop()]
            while image[cycle[-1]] != cycle[0]:
                cycle.append(image[cycle[-1]])
            left -= set(cycle)
            kept = np.convolve(kept, np.array([1, *[0] * (len(cycle) - 1), 1], dtype=object))
        total += kept[n]
    return total // len(images)


def upper(atoms, symbol, depth_A):
    heights = atoms.positions[:, 2]
    return np.flatnonzero((atoms.symbols == symbol) & (heights > heights.max() - depth_A)).tolist()


@pytest.mark.parametrize(
    ("atoms", "cation", "vacancy", "depth_A", "electrons"),
    [
        (RUTILE, "Ti", BRIDGING, 6, 2),
        (RUTILE, "Ti", BRIDGING, 2, 3),
        (RUTILE, "Ti", 42, 6, 2),
        (ceria_111(), "Ce", 27, 5, 2),
        (fluorite(), "Ce", 8, None, 2),
        (rutile().repeat((2, 2, 2)), "Ti", 2, None, 2),
    ],
)
def test_counts_agree_with_brute_force_and_burnside(tmp_path, atoms, cation, vacancy, depth_A, electrons):
    defects = {"vacancy": {"remove": [vacancy], "electrons": electrons}}
    system = system_of(tmp_path, atoms, cation, defects, "POSCAR", depth_A=depth_A)
    left = atoms.copy()
    del left[vacancy]
    images, cations = permutations(left), upper(left, cation, depth_A or 99)
    distinct = orbits(images, ((chosen,) for chosen in combinations(cations, electrons)))
    listed = list(system.candidates())
    assert system.count() == len(listed) == len(distinct) == burnside(images, cations, electrons)
    assert orbits(images, ((system.recipe(Job(one.key)).stages[0].holds_electron,) for one in listed)) == distinct
    assert sum(one.degeneracy for one in listed) == comb(len(cations), electrons)


def test_an_element_stands_for_every_distinct_atom(tmp_path):
    atoms = fluorite()
    images, (cerium, oxygen) = permutations(atoms), (upper(atoms, symbol, 99) for symbol in ("Ce", "O"))
    defects = {"one": {"remove": "O"}, "two": {"remove": ["O", "O"], "electrons": 0}}
    system = system_of(tmp_path, atoms, "Ce", defects | {"Zr": {"substitute": {"Ce": "Zr"}, "remove": "O"}})
    choices = {
        "one": [((o,), ce) for o in oxygen for ce in combinations(cerium, 2)],
        "two": [(pair,) for pair in combinations(oxygen, 2)],
        "Zr": [((0,), (o,), ce) for o in oxygen for ce in combinations(cerium[1:], 2)],
    }
    for group, every in choices.items():
        listed = [one for one in system.candidates() if one.group == group]
        assert len(listed) == len(orbits(images[images[:, 0] == 0] if group == "Zr" else images, every))
        assert sum(one.degeneracy for one in listed) == len(every) * (8 if group == "Zr" else 1)


def test_a_magnetic_order_lowers_the_symmetry_and_signs_the_polarons(tmp_path):
    atoms = hematite()
    down = np.flatnonzero(atoms.get_initial_magnetic_moments() < 0).tolist()
    system = system_of(tmp_path, atoms, "Fe", {"Ti": {"substitute": {0: "Ti"}, "electrons": 1}})
    listed = list(system.candidates())
    assert len(listed) == len(
        orbits(permutations(atoms, atoms.numbers + (np.arange(30) == 0)), product(combinations(range(1, 12), 1)))
    )
    for one in listed:
        core = system.recipe(Job(one.key)).stages[0]
        assert sorted(np.abs(core.moments_muB[:12])) == [0, 4, *[5] * 10]
        assert abs(np.sign(core.moments_muB[1:12]) @ np.sign(atoms.get_initial_magnetic_moments()[1:12])) == 11
        assert core.total_moment_muB in (4, 6)
    given_by_hand = system_of(tmp_path, atoms, "Fe", system.config.defects, "POSCAR", spin_down=down)
    assert given_by_hand.count() == len(listed)
    # Half of a bilayer turned over keeps fewer operations.
    other = system_of(tmp_path, atoms, "Fe", {"v": {"remove": "O"}}, "POSCAR", spin_down=[0, 1, 2])
    assert len(other.space.sites) > len(system_of(tmp_path, atoms, "Fe", other.config.defects).space.sites) == 1
    key = listed[0].key
    moments = system.space.known(key).moments_muB
    assert system.identify(system.recipe(Job(key)).structure, np.abs(moments), key).verdict == "ambiguous"


def test_the_ground_state_of_a_vacancy_in_ceria_is_a_default_candidate(tmp_path):
    system = system_of(tmp_path, ceria_111("4x4"), "Ce", {"vacancy": {"remove": "O"}})
    words = [system.description(one.key) for one in system.candidates()]
    both = "both Ce³⁺ as second neighbours (4.6 Å) in the surface layer, 7.8 Å apart"
    assert f"O vacancy in the surface layer (atom 48); {both}" in words
    assert f"O vacancy in the second O layer (atom 64); {both}" in words


def test_every_published_vacancy_is_a_default_candidate(tmp_path, shared):
    folder = shared / "datasets/ceria111-vacancy-polarons"
    pristine, *frames = read(folder / "structures.extxyz.gz", ":")
    system = system_of(tmp_path, pristine, "Ce", {"vacancy": {"remove": "O"}})
    found = [system.identify(Structure.from_atoms(one), one.get_initial_magnetic_moments()).key for one in frames]
    assert len(set(found)) == 24 and set(found) <= {one.key for one in system.candidates()}
    energies = [float(row["e_vac"]) for row in csv.DictReader((folder / "configurations.csv").read_text().splitlines())]
    assert "both Ce³⁺ as second neighbours" in system.description(found[np.argmin(energies)])


@pytest.fixture(scope="module")
def systems(tmp_path_factory):
    on_rutile = {"v": {"remove": "O"}, "H": {"add": "H"}, "Nb": {"substitute": {"Ti": "Nb"}}, "Au": {"add": "Au"}}
    on_ceria = {
        "CO": {"add": "Pt", "adsorbate": "CO"},
        "OH": {"add": "Cu", "binds": [27, 28], "adsorbate": "OH"},
        "in": {"substitute": {0: "Rh"}, "remove": "O", "adsorbate": "CO"},
    }
    in_ceria = {"v": {"remove": ["O", "O"]}, "H": {"add": "H"}, "Li": {"add": "Li", "at": [2.745] * 3}}
    cases = [
        (RUTILE, "Ti", on_rutile),
        (ceria_111(), "Ce", on_ceria),
        (fluorite(), "Ce", in_ceria),
        (hematite(), "Fe", {"v": {"remove": "O"}, "Ti": {"substitute": {"Fe": "Ti"}}}),
    ]
    return [system_of(tmp_path_factory.mktemp("oxide"), *case) for case in cases]


@pytest.mark.parametrize("which", range(4))
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_a_state_is_found_in_any_disguise(systems, which, seed):
    system, rng = systems[which], np.random.default_rng(seed)
    space = system.space
    key = space.random_start(*list(space.scopes)[rng.integers(len(space.scopes))], rng).key
    state, built = space.known(key), system.recipe(Job(key)).structure
    shaken_A = rng.uniform(-0.05, 0.05, built.positions_A.shape) * ~built.fixed[:, None]
    moments = 0.9 * state.moments_muB * rng.choice([-1, 1]) + rng.normal(0, 0.01, len(shaken_A))
    structure, seen, order = disguised(replace(built, positions_A=built.positions_A + shaken_A), moments, rng)
    outcome = system.identify(structure, seen, key)
    assert (outcome.verdict, outcome.key, outcome.group) == ("as asked", key, system.candidate(key).group)
    assert sorted(order[list(outcome.marked)]) == sorted(state.targets)
    again = in_order_of_its_key(space, structure, seen)
    lattice = len(state.site.points)
    assert np.abs(again.positions_A - built.positions_A)[:lattice].max() < 0.15
    assert system.identify(again, state.moments_muB).key == key


def test_no_start_has_atoms_too_near_or_unbound(systems):
    for system in systems:
        for (metal, site), scope in system.space.scopes.items():
            state = system.space.random_start(metal, site, np.random.default_rng(0))
            atoms = system.recipe(Job(state.key)).structure.to_atoms()
            assert (atoms.numbers.sum() - round(state.moments_muB.sum())) % 2 == 0, (state.key, scope)
            if site.place_A is not None:
                apart_A = atoms.get_distances(len(site.points), range(len(site.points)), mic=True)
                oxygen, is_metal = atoms.numbers[: len(site.points)] == 8, site.added != "H"
                assert (1.85 if is_metal else 0.95) < apart_A[oxygen].min() < (2.45 if is_metal else 1.0)
                assert apart_A[~oxygen].min() > (2.45 if is_metal else 1.55)


@pytest.mark.parametrize(
    ("atoms", "step_A", "verdict"),
    [
        ([-1], (0, 0, 1.5), "dissociated"),
        ([-1, -2], (0, 0, 2), "desorbed"),
        ([-1, -2, -3], (0, 0, 3), "desorbed"),
        ([30], (0, 0, 3), "reconstructed"),
        ([-1, -2, -3], (1.9, 0, 0), "site changed"),
    ],
)
def test_the_geometry_decides(systems, atoms, step_A, verdict):
    system = systems[1]
    key = system.examples()[0]
    structure = system.recipe(Job(key)).structure
    structure.positions_A[atoms] += step_A
    outcome = system.identify(structure, system.space.known(key).moments_muB, key)
    assert (outcome.verdict, outcome.group, outcome.key is None) == (verdict, "CO", verdict != "site changed")


def test_a_vacancy_that_moves_keeps_its_energy_only_where_it_is_searched(tmp_path, systems):
    alone = system_of(tmp_path, RUTILE, "Ti", {"v": {"remove": [BRIDGING]}})
    ends = {}
    for vacancy in (BRIDGING + 4, 42):
        atoms, moments = RUTILE.copy(), np.isin(np.arange(107), (0, 1)) * 0.9
        del atoms[vacancy]
        ends[vacancy] = [
            one.identify(Structure.from_atoms(atoms), moments, one.examples()[0]) for one in (alone, systems[0])
        ]
    assert [one.key.split("_")[0] for one in (*ends[BRIDGING + 4], ends[42][1])] == ["vac-O36", "vac-O36", "vac-O42"]
    assert (ends[42][0].verdict, ends[42][0].key) == ("site changed", None)


def saved_otherwise(atoms):
    """The same slab as other programs leave it."""
    wrapped, sideways, flipped, tilted, noisy = (atoms.copy() for _ in range(5))
    wrapped.translate((0.3, 0.1, -9))
    wrapped.wrap()
    sideways.set_cell(atoms.cell[[2, 0, 1]][:, [2, 0, 1]])
    sideways.positions = atoms.positions[:, [2, 0, 1]]
    flipped.positions[:, 2] = atoms.cell[2, 2] - atoms.positions[:, 2]
    tilted.cell[2] += (2.5, -1.5, 0)
    noisy.positions += np.random.default_rng(0).normal(0, 0.008, (len(atoms), 3))
    return wrapped, sideways, flipped, tilted, noisy


@pytest.mark.parametrize("atoms", saved_otherwise(RUTILE))
def test_a_slab_as_users_save_it_gives_the_same_space(tmp_path, atoms):
    hollow = atoms.positions[BRIDGING] + (atoms.get_distance(24, BRIDGING, mic=True, vector=True) * 0.01)
    defects = {"v": {"remove": [BRIDGING]}, "F": {"remove": [BRIDGING], "add": "F", "at": hollow.tolist()}}
    system = system_of(tmp_path, atoms, "Ti", defects, "CONTCAR", depth_A=6)
    usual = system_of(tmp_path, RUTILE, "Ti", {"v": defects["v"]}, depth_A=6)
    assert sum(one.group == "v" for one in system.candidates()) == usual.count()
    recipe = system.recipe(Job(system.examples()[1]))
    built, heights_A = recipe.structure, recipe.structure.positions_A[:, 2]
    assert (recipe.preset, built.fixed.sum()) == ("oxide", 36)
    assert built.cell_A[2] == pytest.approx(RUTILE.cell[2], abs=1e-3)
    assert heights_A[built.fixed].max() < heights_A[~built.fixed].min() + 0.1
    assert np.linalg.norm(built.positions_A[-1] - system.space.oxide.crystal.positions_A[BRIDGING]) < 0.15


def test_keys_follow_the_files_content_and_not_its_format_or_a_groups_name(tmp_path):
    moved = RUTILE.copy()
    moved.positions[:BRIDGING, 2] += 0.02
    cases = [(RUTILE, "a", "POSCAR"), (RUTILE, "b", "slab.extxyz"), (moved, "a", "POSCAR")]
    keys = [
        system_of(tmp_path, atoms, "Ti", {name: {"remove": [BRIDGING]}}, file).examples() for atoms, name, file in cases
    ]
    assert keys[0] == keys[1] == ["vac-O36_TiO2-4ca800_Ti0.1"] != keys[2]


def test_a_dopants_charge_and_spin_are_candidates(tmp_path):
    defects = {metal: {"substitute": {0: metal}, "remove": [27]} for metal in ("Co", "Zr", "Pt")}
    system = system_of(tmp_path, ceria_111(), "Ce", defects, depth_A=2)
    found = {(one.metal, one.oxidation_state, len(one.polarons), one.spin) for one, _ in system.space.starts()}
    assert {one[1:] for one in found if one[0] == "Zr"} == {(4, 2, 0)}
    assert {one[1:] for one in found if one[0] == "Co"} == {
        (2, 0, 3), (2, 0, 1), (3, 1, 2), (3, 1, 4), (3, 1, 0), (4, 2, 3), (4, 2, 1)
    }  # fmt: skip


def findings_of(system, key, energies_eV, hubbard=()):
    """Made-up results, each with the atoms of its recipe."""
    settings = {
        "engine": "toy",
        "task": "relax",
        "hubbard": dict(hubbard),
        "potentials": dict.fromkeys(dict(hubbard), ""),
    }
    seen = {
        name: Seen(
            Result(name, "done", settings, energy_eV=eV, structure=system.recipe(Job(name)).structure),
            Outcome("", name, "x"),
        )
        for name, eV in energies_eV.items()
    }
    return Findings({key: seen.pop(key)}, seen)


@pytest.mark.parametrize(
    ("atoms", "defect", "keys", "expected_eV", "quantity"),
    [
        (RUTILE, {"remove": [BRIDGING]}, {}, -1000 + 990 - 10 / 2, "formation"),
        (RUTILE, {"add": "H"}, {}, -1000 + 990 + 7 / 2, "adsorption"),
        (RUTILE, {"add": "Co"}, {}, -1000 + 990 + 14 / 2, "adsorption"),
        (RUTILE, {"add": "Co", "adsorbate": "CO"}, {"metal_reference": "atom"}, -1000 + 990 + 2 + 15, "adsorption"),
        (RUTILE, {"substitute": {0: "Nb"}}, {}, -1000 + 990 + 11 - 16 / 2, "formation"),
        (RUTILE, {"substitute": {0: "Nb"}}, {"bulk": True}, -1000 + 990 + 11 + (-50 / 2 + 10), "formation"),
        (rutile().repeat(2), {"substitute": {0: "Nb"}}, {}, -1000 + 990 + 11 + (-990 / 16 + 10), "formation"),
    ],
)
def test_formation_and_adsorption_energies(tmp_path, atoms, defect, keys, expected_eV, quantity):
    write(tmp_path / "bulk.cif", rutile())
    keys = keys | ({"bulk": tmp_path / "bulk.cif"} if "bulk" in keys else {})
    system = system_of(tmp_path, atoms, "Ti", {"x": defect}, **keys)
    key = system.examples()[0]
    table_eV = {"bare_clean_TiO2": -990, "gas_O2": -10, "gas_H2": -7, "gas_CO": -15, "atom_Co": -2}
    table_eV |= {"bulk_Co": -14, "bulk_Nb": -11, "bulk_Ti": -16, "bulk_TiO2": -50}
    due = [
        pick.job
        for pick in system.follow_ups(findings_of(system, key, {key: -1000}), set())
        if pick.job.role == "reference"
    ]
    for job in due:
        structure = system.recipe(job).structure
        assert system.identify(structure, np.zeros(len(structure.numbers)), job.key) == Outcome("as asked", job.key)
        assert system.description(job.key)
    findings = findings_of(system, key, {key: -1000} | {job.key: table_eV[job.key.split("-")[0]] for job in due})
    found = Adsorptions(system, findings, None).of(key)
    assert (found.energy_eV, found.quantity) == (pytest.approx(expected_eV), quantity)


def test_a_cation_with_a_u_is_not_measured_against_its_metal_unasked(tmp_path):
    for keys, expected in (({}, "under `bulk`"), ({"metal_reference": "bulk"}, "bulk_Ti")):
        system = system_of(tmp_path, RUTILE, "Ti", {"x": {"substitute": {0: "Nb"}}}, **keys)
        key = system.examples()[0]
        findings = findings_of(system, key, {key: -1000}, {"Ti": [2, 4.2, 0]})
        assert expected in " ".join(Adsorptions(system, findings, None).of(key).missing)


def test_a_huge_space_is_counted_and_planned_but_not_listed(tmp_path):
    atoms = rutile_110((6, 2), 4)
    system = system_of(tmp_path, atoms, "Ti", {"x": {"remove": [96, 98, 100, 103]}})
    left = atoms.copy()
    del left[[96, 98, 100, 103]]
    assert system.count() == burnside(permutations(left), range(72), 8) > 10**9
    with pytest.raises(InputError, match="too many to list"):
        system.candidates()
    planned = plan(system, Findings(), [], 4, SearchConfig())
    assert [len(system.space.known(pick.job.key).polarons) for pick in planned.picks] == [8] * 4
    assert planned.probability == {"x": None}


def campaign_in(folder, atoms=RUTILE, engine=None, **system):
    write(folder / "POSCAR", atoms)
    system = {"kind": "polarons", "slab": "POSCAR", "cation": "Ti", "defects": {"x": {"remove": [BRIDGING]}}, **system}
    (folder / "campaign.yaml").write_text(json.dumps({"system": system, "engine": engine or {"kind": "vasp"}}))


def constrained(constraint):
    atoms = RUTILE.copy()
    atoms.set_constraint(constraint)
    return atoms


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"x": {"remove": [108]}}, r"defects\.x.*no atom 108.*0 to 107"),
        ({"x": {"remove": [-1]}}, "no atom. Give its index"),
        ({"x": {"remove": [40, 40]}}, "changed twice"),
        ({"x": {"remove": "Zr"}}, "no free Zr"),
        ({"x": {"remove": "Ti"}}, "takes electrons.*4 by.*holes"),
        ({"x": {"remove": ["O", "O", "O"]}}, "more than 500 distinct"),
        ({"x": {"remove": [40], "electrons": 17}}, "16"),
        ({"x": {"substitute": {0: "Ti"}}}, "is Ti already"),
        ({"x": {"substitute": {0: "Co", 1: "Ni"}}}, "one metal atom"),
        ({"x": {"add": "CO"}}, "CO is a molecule"),
        ({"x": {"add": "H", "adsorbate": "CO"}}, "goes on a transition metal"),
        ({"x": {"add": "Pt", "adsorbate": "C0"}}, "not one of.*CO"),
        ({"x": {"add": "Pt", "electrons": 9}}, r"oxidation state \+9"),
        ({"x": {"add": "Pt", "at": RUTILE.positions[0].tolist()}}, "0.00 Å from atom 0"),
        ({"x": {"add": "Pt", "binds": [36, 100]}}, "cannot reach"),
        ({"x": {"binds": [36]}}, "under `add`"),
        ({"x": {"remove": [36]}, "y": {"remove": [37]}}, r"defects\.y.*vac-O36 of defects\.x"),
        ({"depth_A": 1}, "2 electrons need as many Ti, and 0"),
        ({"cation": "Ce"}, "holds no Ce"),
        ({"cation": "O"}, "not listed as reducible"),
        ({"spin_down": [0]}, "has no spin"),
        ({"atoms": hematite(), "cation": "Fe"}, "spin_down"),
        ({"atoms": rutile().repeat(2), "depth_A": 3}, "no vacuum"),
        ({"atoms": rutile().repeat(6)}, "1 to 1000"),
        ({"atoms": constrained(FixScaled([0], (True, True, False)))}, "Only whole atoms"),
        ({"atoms": constrained(FixAtoms(range(36)))}, "0 are free"),
        ({"bulk": "POSCAR"}, "not a bulk oxide"),
    ],
)
def test_impossible_requests_are_refused(tmp_path, given, message):
    campaign_in(tmp_path, **({"defects": given} if "x" in given else given))
    with pytest.raises(InputError, match=f"campaign.yaml.*{message}"):
        open_campaign(tmp_path).system.count()


@pytest.mark.parametrize(
    ("engine", "electrons", "obstacle"),
    [
        ({}, 2, "hubbard_eV: {Ti: 4.2}"),
        ({"kind": "gpaw"}, 2, "hubbard_eV: {Ti: 4.2}"),
        ({"hubbard_eV": {"Ti": 4}}, 1, "2 electrons to place, not 1"),
        ({"hubbard_eV": {"Ti": 4}}, [0, 2], None),
        ({"tags": {"LHFCALC": True}}, 2, None),
    ],
)
def test_settings_that_cannot_give_polarons_hold_up_the_search(tmp_path, engine, electrons, obstacle):
    campaign_in(tmp_path, engine={"kind": "vasp"} | engine, defects={"x": {"remove": [36], "electrons": electrons}})
    ledger = open_ledger(tmp_path)
    found = ledger.campaign.system.precondition(Findings(), ledger.methods[ledger.own])
    assert obstacle in found if obstacle else found is None


@pytest.mark.parametrize(("potentials", "is_held_up"), [({}, True), ({"Gd": "Gd_3"}, False)])
def test_a_rare_earth_dopant_needs_its_f_electrons_in_the_core(tmp_path, potentials, is_held_up):
    defects = {"x": {"substitute": {0: "Gd"}, "remove": "O"}}
    campaign_in(tmp_path, fluorite(), {"kind": "vasp", "potentials": potentials}, cation="Ce", defects=defects)
    ledger = open_ledger(tmp_path)
    assert ("Gd_3" in str(ledger.campaign.system.precondition(Findings(), ledger.methods[ledger.own]))) == is_held_up


def test_finished_runs_are_imported_under_their_keys(tmp_path, cli):
    campaign_in(tmp_path, defects={"v": {"remove": "O"}, "H": {"add": "H"}})
    system, rng, frames = open_campaign(tmp_path).system, np.random.default_rng(0), []
    keys = [one.key for one in system.candidates()][5::150]
    for key in keys:
        structure, moments, _ = disguised(system.recipe(Job(key)).structure, system.space.known(key).moments_muB, rng)
        frames.append(structure.to_atoms())
        frames[-1].calc = SinglePointCalculator(frames[-1], energy=-900.0, magmoms=0.8 * moments)
    write(tmp_path / "old.extxyz", frames)
    assert cli("import", tmp_path, tmp_path / "old.extxyz", "--method", "mine").code == 0
    assert sorted(entry.found for entry in open_ledger(tmp_path).entries) == sorted(keys)


def test_a_vacancy_runs_to_its_formation_energy(tmp_path, cli):
    engine = {"kind": "ase", "calculator": "polaron-model", "parameters": {"slab": "POSCAR", "cation": "Ti"}}
    campaign_in(tmp_path, rutile_110(), engine, defects={"x": {"remove": [18]}}, depth_A=2, check_kpoints=False)
    assert cli("run", tmp_path).code == cli("export", tmp_path, "-o", tmp_path / "all.csv").code == 0
    rows = {row["key"]: row for row in csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines())}
    (group,) = json.loads(cli("status", tmp_path, "--json").out)["groups"]
    best, bare, oxygen = (float(rows[key]["energy_eV"]) for key in (group["key"], *group["adsorption_references"]))
    assert group["adsorption_eV"] == pytest.approx(best - bare + oxygen / 2)
    assert float(rows[group["key"]]["adsorption_eV"]) == pytest.approx(group["adsorption_eV"])
    assert group["description"].startswith("O vacancy in the surface layer (atom 18); ")
