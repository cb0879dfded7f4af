"""Slabs, symmetry, keys, and requests that cannot be met."""

import subprocess
import sys
from collections import Counter
from itertools import combinations
from math import comb

import numpy as np
import pytest
import spglib
from ase.io import read

from catsieve.campaign.folder import open_campaign
from catsieve.errors import InputError
from catsieve.records import Job, Structure
from catsieve.systems.polarons.ceria.keys import known_state, state_of
from catsieve.systems.polarons.ceria.sites import standard_sites
from catsieve.systems.polarons.ceria.slabs import slab_of
from catsieve.systems.polarons.config import CeriaConfig
from catsieve.systems.polarons.descriptors import FINAL_EIGHT, descriptors
from catsieve.systems.registry import build_system

SITES = standard_sites(slab_of("100", (3, 3)))
FOUR_MOVES = {"remove": [[1.5, 0], [2.5, 0], [1.5, 1], [2.5, 1]], "add": [[1, 0.5], [0, 0.5], [2, 0.5], [2, 1.5]]}


@pytest.mark.parametrize(
    ("file", "facet", "repeats", "site", "metal"),
    [
        ("100_bare_2O", "100", (3, 3), "2O", None),
        ("100_Pt_2O", "100", (3, 3), "2O", 78),
        ("100_Pt_3O", "100", (3, 3), "3O", 78),
        ("100_Pt_4O", "100", (3, 3), "4O", 78),
        ("100_2x2_Pt_4O", "100", (2, 2), "4O", 78),
        ("111_bare", "111", (3, 3), "top", None),
        ("110_bare", "110", (2, 2), "top", None),
    ],
)
def test_slabs_match_the_reference_files(shared, file, facet, repeats, site, metal):
    reference = Structure.from_atoms(read(shared / "science/ceria-structures" / f"POSCAR_{file}"))
    built = standard_sites(slab_of(facet, repeats))[site].structure(metal)
    assert built.cell_A == pytest.approx(reference.cell_A, abs=1e-9)
    apart = (built.positions_A[:, None] - reference.positions_A) @ np.linalg.inv(built.cell_A)
    ours, theirs = np.nonzero(np.abs(apart - np.rint(apart)).max(-1) < 1e-9)
    assert ours.tolist() == sorted(theirs) == list(range(len(reference.numbers)))
    assert (built.numbers == reference.numbers[theirs]).all()
    assert (built.fixed == reference.fixed[theirs]).all()
    assert facet != "100" or (ours == theirs).all()


@pytest.mark.parametrize(
    ("site", "among", "counts"),
    [
        ("3O", 9, [1, 9, 36, 84, 126]),
        ("2O", 9, [1, 4, 13, 27, 39]),
        ("4O", 9, [1, 5, 20, 44, 66]),
        ("3O", 18, [1, 18, 153, 816, 3060]),
        ("2O", 18, [1, 8, 51, 236, 834]),
        ("4O", 18, [1, 10, 81, 416, 1548]),
    ],
)
def test_counts_by_listing_and_by_burnside(site, among, counts):
    for n, count in enumerate(counts):
        listed = list(SITES[site].placements(n, np.arange(among)))
        assert len(listed) == SITES[site].count(n, np.arange(among)) == count
        assert (
            sum(SITES[site].lowest(one)[1] for one in listed)
            == sum(len(SITES[site].orbit(one)) for one in listed)
            == comb(among, n)
        )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("facet", ["100", "111", "110"])
@pytest.mark.parametrize("repeats", [(2, 2), (3, 3), (2, 3), (4, 4)])
def test_symmetry_agrees_with_spglib(facet, repeats):
    for site in standard_sites(slab_of(facet, repeats)).values():
        atoms = site.structure(78).to_atoms()
        found = spglib.get_symmetry((atoms.cell[:], atoms.get_scaled_positions(), atoms.numbers), 1e-4)
        assert len(site.permutations) == len(found["rotations"])


def test_sites_have_their_ligands_and_oxygen_counts():
    counts = {name: "".join(map(str, site.oxygen_counts[:9])) for name, site in SITES.items()}
    assert counts == {"2O": "222222222", "3O": "221232222", "4O": "321231222"}
    for ligands, site in enumerate(SITES.values(), 2):
        bonds = np.sort(site.structure(78).to_atoms().get_distances(108, range(36, 108), mic=True))
        assert bonds[bonds < 2.4] == pytest.approx([1.964] * ligands, abs=1e-3)


@pytest.mark.parametrize("facet", ["111", "110"])
def test_starts_follow_the_metals_size_and_keep_clear_of_ce(facet):
    sites = standard_sites(slab_of(facet, (3, 3)))
    assert [len(site.ligands) for site in sites.values()] == [1, 2, 3 if facet == "111" else 4]
    for site in sites.values():
        bonds = []
        for metal in (28, 78, 47):
            atoms = site.structure(metal).to_atoms()
            distances = atoms.get_distances(-1, range(len(atoms) - 1), mic=True)
            bonds.append(distances[atoms.numbers[:-1] == 8].min())
            assert distances[atoms.numbers[:-1] == 58].min() > 2.75
        assert 1.8 < bonds[0] < bonds[1] < bonds[2] < 2.4


def test_the_published_space():
    system = build_system(CeriaConfig())
    listed = list(system.candidates())
    assert len({one.key.casefold() for one in listed}) == system.count() == 810
    assert sum(one.degeneracy for one in listed) == 1242
    assert Counter(one.group for one in listed) == {
        group: {"2O": 18, "3O": 46, "4O": 26}[group[-2:]] for group in system.groups()
    }
    assert len(system.groups()) == 27
    assert all(system.candidate(one.key) == one for one in listed)


def test_other_spins_can_be_starts():
    system = build_system(CeriaConfig(metals=["Co"], sites=["2O"], polarons=3, spins="all"))
    assert system.count() == len(list(system.candidates())) == 2 * 1 + 1 * 4 + 2 * 13 + 3 * 27


def test_keys_never_change():
    system = build_system(CeriaConfig(metals=["Pt"], patterns={"far": FOUR_MOVES}, polarons=1))
    keys = [one.key for one in system.candidates()]
    assert keys[:3] == ["Pt_2O_100-3x3_none_m0", "Pt_2O_100-3x3_Ce0_m1", "Pt_2O_100-3x3_Ce2_m1"]
    assert keys[-1].split("_")[1] == "4O.4fc9"
    # A campaign that has never heard of the pattern builds the same atoms from the key.
    stranger = build_system(CeriaConfig())
    assert (
        stranger.recipe(Job(keys[-1])).structure.positions_A == system.recipe(Job(keys[-1])).structure.positions_A
    ).all()
    assert (system.candidate(keys[-1]).group, stranger.candidate(keys[-1]).group) == ("Pt-far", "Pt-4O.4fc9")


@pytest.mark.parametrize(
    "text",
    ["", "Pt_2O_100-3x3_Ce1_m1", "Pt_2O_100-3x3_Ce0_m0", "Pt_2O_100-3x3_Ce18_m1", "Pt_3O_100-3x3_Ce2.0_m0",
     "Pt_3O_100-3x3_Ce0.0_m0", "Na_2O_100-3x3_none_m1", "Pt_top_100-3x3_none_m0", "Pt_4O.1_100-3x3_none_m0",
     "Pt_2O_100-2x2_none_m0", "bare_clean_100-3x3", "bare_top_111-3x3", "bulk_Na", "Pt_3O_100-3x3_Ce0.1.2.3.4_m1"],
)  # fmt: skip
def test_each_state_has_one_spelling(text):
    assert build_system(CeriaConfig()).candidate(text) is None


def test_moves_are_the_placements_one_change_away():
    space = build_system(CeriaConfig()).space
    for key in ("Ir_3O_100-3x3_none_m1", "Ir_3O_100-3x3_Ce0.11_m1", "Ir_3O_100-3x3_Ce0.1.2.3_m1"):
        here = set(known_state(key).polarons)
        everything = [set(chosen) for n in range(5) for chosen in combinations(range(18), n)]
        near = [one for one in everything if one != here and len(one - here) <= 1 and len(here - one) <= 1]
        moves = list(space.moves(known_state(key)))
        assert {move.polarons for move in moves} - {tuple(sorted(here))} == {tuple(sorted(one)) for one in near}
        assert all(state_of(move.key) == move for move in moves)


def test_descriptors():
    found = descriptors("Pt_4O_100-3x3_Ce0.2_m0")
    assert [found[name] for name in FINAL_EIGHT] == pytest.approx([78, 27.52, 1.36, -0.14, 4, 2, 0.791, 1], abs=2e-3)
    assert [found[f"M_Ce_{name}"] for name in ("sum", "mean", "max", "std")] == pytest.approx(
        [2.411, 1.205, 1.620, 0.415], abs=1e-3
    )
    assert len(found) == 23
    assert descriptors("Ir_4O_100-3x3_Ce0.1.2_m2")["Ce_Ce_std"] == 0
    examples = build_system(CeriaConfig()).examples()
    bonds = [-0.577, -0.296, -0.473, -0.424, -0.221, -0.140, -0.408, -0.081, 0.025]
    assert [descriptors(key)["G"] for key in examples] == pytest.approx(bonds, abs=1e-3)
    assert not any(value for name, value in descriptors(examples[0]).items() if "Ce" in name or name == "IP")
    assert descriptors("Pt_4O_100-3x3_Ce9_m1")["epsilon"] == 0
    given = CeriaConfig(diatomics={"Pt": {"metal_eV": 3.1, "oxygen_eV": 4.3}}).diatomics
    assert descriptors("Pt_4O_100-3x3_Ce9_m1", given)["D_MO"] == 4.3


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("polarons: 5", "line 3.*0 to 4 electrons"),
        ("metals: [Zn]\n  polarons: 3", "Zn can give 2 electrons, not 3"),
        ("metals: [Sc]\n  max_polarons: 4", "Sc can give 3 electrons, not 4"),
        ("max_polarons: 1", "below the 2 of `polarons`"),
        ("metals: [Na]", "not a transition metal"),
        ("moments: {Pt: {2: [1]}}", r"moments\.Pt\.2.*among \[0, 2, 4\]"),
        ("sites: [40]", "line 3"),
        ("sites: [5O]", "has 2O, 3O, 4O, not '5O'"),
        ("cell: 1x1", "too small"),
        ("patterns: {a: {remove: [[1.5, 0]]}}", r"patterns\.a.*stoichiometry"),
        ("patterns: {a: {remove: [[1, 0.5]], add: [[0, 0.5]]}}", "no oxygen left to remove"),
        ("patterns: {a: {remove: [[1.5, 0]], add: [[0.5, 0]]}}", "is taken"),
        ("patterns: {a: {remove: [[1.5, 0]], add: [[1, 1]]}}", "no place for oxygen"),
        ("patterns: {a: {remove: [[1.5, 1]], add: [[1, 0.5]]}}", "it is the site 3O"),
        ("patterns: {a: {remove: [[0.5, 0], [0.5, 1]], add: [[2, 0.5], [2, 1.5]]}}", "no oxygen next to the metal"),
        ("patterns: {4o: {remove: [[1.5, 2]], add: [[1, 0.5]]}}", "a name of its own"),
        ("facet: 111\n  patterns: {a: {}}", r"only \(100\)"),
        (f"cell: 2x2\n  patterns: {{a: {FOUR_MOVES}}}", "2x2 cell, which is too small"),
    ],
)
def test_impossible_requests_are_refused(tmp_path, lines, message):
    (tmp_path / "campaign.yaml").write_text(f"system:\n  kind: ceria\n  {lines}\n")
    with pytest.raises(InputError, match=f"campaign.yaml.*{message}"):
        open_campaign(tmp_path).system.count()


def test_another_metal_takes_the_moments_given():
    system = build_system(CeriaConfig(metals=["fe"], max_polarons=3, moments={"Fe": {0: 4, 1: 3, 2: [4, 2], 3: 5}}))
    assert system.candidate("Fe_4O_100-3x3_Ce0.1_m4") in list(system.candidates())
    assert np.isfinite(system.describe([one.key for one in system.candidates()]).values).all()


def test_the_system_loads_no_heavy_library():
    code = (
        "import sys; from catsieve.records import Job; from catsieve.systems.polarons.config import CeriaConfig\n"
        "from catsieve.systems.registry import build_system\n"
        "s = build_system(CeriaConfig()); keys = s.examples(); s.describe(keys)\n"
        "[s.identify(s.recipe(Job(key)).structure, None) for key in (*keys, 'bulk_Co')]\n"
        "print({'pymatgen', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
