"""Slabs, their sites and their keys, against ASE's builders and a brute-force enumeration."""

from collections import Counter
from dataclasses import replace
from itertools import product
from math import factorial

import numpy as np
import pytest
from ase import Atoms, build
from ase.constraints import FixAtoms
from scipy.spatial.transform import Rotation

from catsieve.errors import InputError
from catsieve.records import Findings, Job, Structure
from catsieve.report.structures import model
from catsieve.systems.alloys.config import ClustersConfig, SurfacesConfig
from catsieve.systems.energy_tables import read_energy_table
from catsieve.systems.registry import build_system

FACETS = {"fcc111": "Pd", "fcc100": "Pd", "fcc110": "Pd", "fcc211": "Pd", "bcc110": "Fe", "hcp0001": "Ru"}
PURE = "fcc111-3x3x4-Pd_Pd9_000000000"


def system(**config):
    return build_system(SurfacesConfig(**{"metals": ["Ag", "Pd"], "host": "Pd", **config}))


def atoms_of(built, key):
    return built.recipe(Job(key)).structure.to_atoms()


def seen(built, atoms, asked=""):
    return built.identify(Structure.from_atoms(atoms), None, asked)


def scrambled(atoms, rng):
    """The same structure with other axes, origin, orientation and atom order, and a little distortion."""
    atoms = atoms[rng.permutation(len(atoms))]
    atoms.positions += rng.normal(0, 0.02, (len(atoms), 3)) + rng.uniform(0, 20, 3)
    a, b, c = atoms.cell
    turn = Rotation.random(random_state=rng).as_matrix() * rng.choice([1, -1])
    atoms.cell, atoms.positions = np.array([c, a + b, a]) @ turn, atoms.positions @ turn
    atoms.wrap()
    return atoms


def brute_force(slab, alloyed, metals, site_names):
    """Distinct structures by their number of each metal: every colouring and site under every rigid motion."""
    cell, info = slab.cell[:2, :2], slab.info["adsorbate_info"]
    repeats = np.rint(np.diag(cell @ np.linalg.inv(info["cell"]))).astype(int)
    sites = [(np.add(info["sites"][name], at)) @ info["cell"] for name in site_names for at in np.ndindex(*repeats)]
    if site_names == ["bridge"]:  # ASE names only one of the directions
        halves = [(0.5, 0), (0, 0.5), *([(0.5, 0.5)] if info["cell"][1, 0] else [])]
        sites = [np.add(half, at) @ info["cell"] for half in halves for at in np.ndindex(*repeats)]
    points = np.vstack([slab.positions, *([*site, 99] for site in sites)])
    motions = []
    for degrees, mirror in product(range(0, 360, 30), (1, -1)):
        turn = Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:2, :2] * [mirror, 1]
        if not np.allclose(steps := cell @ turn @ np.linalg.inv(cell), np.rint(steps)):
            continue
        for target in slab.positions[slab.get_tags() == slab.get_tags()[0], :2]:
            away = ((points[:, :2] - points[0, :2]) @ turn + target)[:, None] - points[:, :2]
            away = away @ np.linalg.inv(cell)
            same = (np.abs(away - np.rint(away)).max(-1) < 1e-6) & np.isclose(points[:, None, 2], points[:, 2])
            if same.any(1).all():
                motions.append(same.argmax(1))
    atoms, found = np.flatnonzero(slab.get_tags() <= alloyed), set()
    for colours, site in product(product(range(metals), repeat=len(atoms)), range(len(slab), len(points)) or [None]):
        images = [(sorted(zip(to[atoms].tolist(), colours, strict=True)), site and to[site]) for to in motions]
        lowest, at = min(images)
        found.add((tuple(colour for _, colour in lowest), at))
    return Counter(tuple(colours.count(metal) for metal in range(metals)) for colours, _ in found)


@pytest.mark.parametrize(
    ("facet", "size", "alloyed", "metals", "modes", "sites"),
    [
        ("fcc111", (3, 3, 4), 1, 2, ["bare"], []),
        ("fcc111", (2, 4, 3), 1, 2, ["H-atop"], ["ontop"]),
        ("fcc111", (2, 2, 3), 2, 2, ["H-hollow"], ["fcc", "hcp"]),
        ("fcc111", (2, 2, 3), 1, 4, ["O-bridge"], ["bridge"]),
        ("fcc111", (3, 2, 3), 1, 2, ["O-fcc"], ["fcc"]),
        ("fcc111", (1, 1, 3), 3, 2, ["O-hollow"], ["fcc", "hcp"]),
        ("fcc100", (2, 2, 3), 2, 2, ["H-atop", "H-hollow"], ["ontop", "hollow"]),
        ("fcc100", (2, 3, 2), 1, 2, ["H-bridge"], ["bridge"]),
        ("fcc110", (2, 2, 4), 2, 2, ["H-atop", "H-longbridge"], ["ontop", "hollow", "longbridge"]),
        ("bcc110", (2, 2, 3), 1, 3, ["H-atop", "H-longbridge"], ["ontop", "longbridge"]),
        ("hcp0001", (2, 2, 4), 2, 2, ["H-hollow"], ["fcc", "hcp"]),
    ],
)
def test_counts_agree_with_brute_force(facet, size, alloyed, metals, modes, sites):
    host = FACETS[facet]
    names = sorted([host, "Ag", "Cu", "Ni"][:metals])
    built = system(facet=facet, size=size, alloyed_layers=alloyed, metals=names, host=host, modes=modes)
    expected = brute_force(getattr(build, facet)(host, size), alloyed, metals, sites)
    listed = built.candidates()
    assert built.count() == len({one.key.casefold() for one in listed}) == expected.total()
    assert Counter(one.group.split()[0] for one in listed) == {built.codec.formula(n): k for n, k in expected.items()}
    assert all(built.candidate(one.key) == one for one in listed[::17])
    some = built.compositions[1]
    alone = built.config.model_copy(update={"compositions": [built.codec.formula(some)]})
    assert build_system(alone).count() == expected[some]


@pytest.mark.parametrize(
    ("facet", "each_cell"),
    [
        ("fcc111", {"atop": 1, "bridge": 3, "fcc": 1, "hcp": 1}),
        ("hcp0001", {"atop": 1, "bridge": 3, "fcc": 1, "hcp": 1}),
        ("fcc100", {"atop": 1, "bridge": 2, "hollow": 1}),
        ("bcc110", {"atop": 1, "bridge": 2, "longbridge": 1, "hollow": 2}),
        ("fcc110", {"atop": 2, "bridge": 5, "longbridge": 1, "fcc": 2}),
        ("fcc211", {"atop": 3, "bridge": 8, "fcc": 2, "hcp": 2, "hollow": 1}),
    ],
)
def test_the_sites_of_each_facet(facet, each_cell):
    shape, cells = system(facet=facet, size=(3, 2, 4)).shape, 2 if facet == "fcc211" else 6
    found = {
        kind: len(shape.sites(kind).atoms) / cells for kind in ("atop", "bridge", "longbridge", "fcc", "hcp", "hollow")
    }
    assert {kind: number for kind, number in found.items() if number} == each_cell


@pytest.mark.parametrize(("facet", "host"), FACETS.items())
def test_ases_slabs_are_ours(facet, host):
    built = system(facet=facet, size=(3, 2, 4), metals=[host], host=host, modes=["bare", "H"])
    theirs = getattr(build, facet)(host, (3, 2, 4), vacuum=7)
    key = built.candidates()[0].key
    assert seen(built, theirs).key == key
    theirs.pbc = True
    ours = atoms_of(built, key)
    assert np.allclose(*(np.sort(one.get_all_distances(mic=True), axis=None) for one in (ours, theirs)), atol=1e-3)
    for name, mode in {"ontop": "atop", "fcc": "fcc", "hcp": "hcp", "longbridge": "longbridge"}.items():
        if name in theirs.info.get("adsorbate_info", {}).get("sites", ()):
            build.add_adsorbate(covered := theirs.copy(), "H", {"ontop": 1.55, "longbridge": 0.6}.get(name, 0.9), name)
            assert seen(built, covered).key.split("_")[3] == f"H-{mode}"


@pytest.mark.parametrize(("facet", "host"), FACETS.items())
def test_every_start_is_what_it_says_however_it_is_saved(facet, host):
    built = system(facet=facet, size=(3, 2, 3), metals=[host, "Cu", "Pt"], host=host, alloyed_layers=2)
    rng = np.random.default_rng(0)
    # In the trough of (110) a larger molecule cannot keep clear of the rows, and starts on or above them too.
    for name in ("H", "OH") if facet == "fcc110" else ("H", "OH", "OOH", "CHO", "HCOO"):
        for mode in built.modes_named(name):
            sites = built.codec.sites(mode)
            for site in sites.atoms[np.unique(sites.moved.min(0))].tolist():
                key = built.codec.key(rng.integers(3, size=12), mode, site)
                atoms = atoms_of(built, key)
                assert seen(built, atoms, key).verdict == "as asked", key
                assert min(atoms.get_distances(at, range(18), mic=True).min() for at in range(18, len(atoms))) > 1.4
    assert seen(built, scrambled(atoms, rng)).key == key


def test_a_slab_alloyed_throughout_is_told_from_its_mirror_image():
    built, rng = system(host=(), size=(2, 2, 3), metals=["Ag", "Cu", "Pd"]), np.random.default_rng(1)
    for _ in range(5):
        key = built.codec.key(rng.integers(3, size=12))
        atoms = atoms_of(built, key)
        assert seen(built, scrambled(atoms, rng)).key == key
        atoms.constraints = []
        assert seen(built, atoms).key == key


def test_the_recipe_and_its_words():
    built = system(modes=["H"], fixed_layers=1)
    key = "fcc111-3x3x4-Pd_Ag3Pd6_000111111_H-hcp_0-1-3"
    recipe = built.recipe(Job(key))
    atoms = recipe.structure.to_atoms()
    assert (recipe.preset, str(atoms.symbols), built.candidate(key).group) == ("slab", "Ag3Pd33H", "Ag3Pd6 H")
    heights = atoms.positions[:36, 2]
    assert (recipe.structure.fixed[:36] == np.isclose(heights, heights.min())).all()
    assert np.allclose(heights[:3], heights.max()) and atoms.cell[2, 2] - np.ptp(heights) == pytest.approx(15)
    assert built.description(key) == "3 surface Ag together; H in an hcp hollow of Ag2Pd"
    assert [built.description(one) for one in ("bulk_Pd-fcc", "gas_H2", "x")] == ["bulk fcc Pd", "H2 gas", ""]
    shuffled = Structure.from_atoms(atoms[::-1])
    again = built.recipe(Job(key, "search", "again"), replace(shuffled, fixed=np.zeros(37, dtype=bool))).structure
    assert (again.fixed == recipe.structure.fixed[::-1]).all()
    assert built.recipe(Job(key, "reference", "vibrations"), shuffled).structure.fixed.tolist() == [False] + [True] * 36


def test_what_a_relaxation_became():
    built, key = system(modes=["OH", "H"]), f"{PURE}_OH-hcp_0-1-3"
    start = atoms_of(built, key)
    top = np.flatnonzero(start.positions[:36, 2] > start.positions[:36, 2].max() - 0.1)
    moved, far, split, lifted, slipped = (start.copy() for _ in range(5))
    moved.positions[36:] += (start.cell[0] + start.cell[1]) / 9
    far.positions[36:, 2] += 8.2  # its two atoms lie on either side of the cell's face
    split.positions[37] = start.positions[36] + start.cell[0] / 3
    lifted.positions[top[-1], 2] += 1.1
    slipped.positions[[*top, 36, 37]] += (start.cell[0] + start.cell[1]) / 9
    outcomes = [seen(built, atoms, key) for atoms in (moved, far, split, lifted, slipped)]
    assert outcomes[0].verdict == "moved to another mode" and "_OH-fcc_" in outcomes[0].key
    assert [one.verdict for one in outcomes[1:]] == ["desorbed", "dissociated", "reconstructed", "reconstructed"]
    assert {(one.key, one.group) for one in outcomes[1:]} == {(None, "Pd9 OH")}

    sunk = atoms_of(built, key := f"{PURE}_H-hcp_0-1-3")
    sunk.positions[36, 2] = sunk.positions[:36, 2].max() - 0.55
    assert (seen(built, sunk, key).verdict, seen(built, sunk, key).key) == ("absorbed", None)
    swapped = atoms_of(built, key := "fcc111-3x3x4-Pd_Ag1Pd8_011111111")
    swapped.symbols[[0, 12]] = ["Pd", "Ag"]
    assert (seen(built, swapped, key).verdict, seen(built, swapped)) == ("reconstructed", None)


def test_a_picture_shows_every_bond_of_a_site_at_the_cells_edge():
    built = system(modes=["O-fcc"])
    (mode,) = built.searched
    for site in built.codec.sites(mode).atoms.tolist():
        structure = built.recipe(Job(built.codec.key(np.array([0, 0, 1, 1, 0, 1, 1, 1, 1]), mode, site))).structure
        assert (model("", "", structure)["bonds"] == 36).sum() == 3


def test_a_cluster_in_words():
    words = build_system(ClustersConfig()).description("ico13_Cu12Ni1_1000000000000_CO2-bridge_1-2")
    assert words == "Ni in the centre; CO2 bridging two Cu"


def test_foreign_structures_are_none():
    built = system()
    others = [build.fcc100("Pd", (3, 3, 4), vacuum=7), build.fcc111("Pd", (3, 3, 3), vacuum=7)]
    others += [build.fcc111("Ag", (3, 3, 4), vacuum=7), build.bulk("Pd", "bcc", 3.1), Atoms("Pd", cell=[9, 9, 9])]
    assert [seen(built, atoms) for atoms in others] == [None] * 5
    assert seen(built, build.bulk("Pd", cubic=True)).key == "bulk_Pd-fcc"
    assert built.candidate(f"{PURE}_H-fcc_0-1-3") is built.candidate(PURE.replace("-Pd", "-Ag")) is None


def test_hosts_pairs_and_single_atoms():
    single = system(metals=["Pd", "Pt"], host=["Cu", "Ag"], single_atom=True, modes=["H-atop"])
    assert single.groups()[:3] == ["Cu9/Cu H", "Cu8Pd1/Cu H", "Cu8Pt1/Cu H"] and len(single.groups()) == 6
    for one in single.candidates():
        outcome = seen(single, atoms_of(single, one.key))
        assert (outcome.key, outcome.group) == (one.key, one.group)
    # Atop the dopant, its neighbours, or one of two second neighbours, which the layer below tells apart.
    assert single.count() == 2 * (1 + 4 + 4)
    pairs = system(metals=["Ag", "Cu", "Pd", "Pt"], size=(2, 2, 3), most_metals=2)
    assert len(pairs.groups()) == pairs.count() == 4 + 6 * 3
    named = system(metals=["Ag", "Ni"], host=["Pd", "Pt"], compositions=["ag1pd8/pd", "Ni2Pt34", "Ag9"])
    assert named.groups() == ["Ag9/Pd", "Ag1Pd8/Pd", "Ag9/Pt", "Ni2Pt7/Pt"]


def test_a_table_of_keys_names_its_own_slabs(tmp_path):
    listed = system(size=(2, 2, 3), host=["Cu", "Pd"], modes=["bare", "O-fcc"]).candidates()
    (tmp_path / "slabs.csv").write_text("key,energy_eV\n" + "".join(f"{one.key},-1\n" for one in listed))
    read = read_energy_table(tmp_path / "slabs.csv")
    assert list(zip(read.keys, read.groups, strict=True)) == [(one.key, one.group) for one in listed]


def test_five_metals_on_64_atoms_are_counted_and_sampled():
    built = system(metals=["Ag", "Ir", "Pd", "Pt", "Ru"], host=(), size=(4, 4, 4), modes=["OH-atop"])
    assert built.groups() == ["Ag13Ir13Pd13Pt13Ru12 OH"]
    fillings = factorial(64) // factorial(13) ** 4 // factorial(12)
    assert built.count() == pytest.approx(fillings * 16 / 96, rel=1e-9)
    (keys,) = built.random_sites(built.groups()[0], 1, np.random.default_rng(0))
    assert len(set(keys)) == 16 and seen(built, atoms_of(built, keys[5])).key == keys[5]


def test_eight_metals_in_a_large_cluster():
    metals = ["Ag", "Au", "Cu", "Ir", "Ni", "Pd", "Pt", "Rh"]
    built = build_system(ClustersConfig(metals=metals, shape={"icosahedron": 4}, modes=["CO-atop"]))
    rng = np.random.default_rng(0)
    for colours in (8, 3):
        key = built.codec.key(rng.integers(colours, size=147), built.searched[0], [146])
        assert len(key) < 230 and seen(built, atoms_of(built, key)).key == key
    with pytest.raises(InputError, match="at most 150 atoms"):
        system(metals=metals, host=(), size=(5, 5, 7))


def test_the_users_own_slab(tmp_path):
    slab = build.fcc111("Pd", (3, 3, 4), a=3.95, vacuum=7, periodic=True)
    slab.set_constraint(FixAtoms(mask=slab.get_tags() == 4))
    scrambled(slab, np.random.default_rng(0)).write(tmp_path / "POSCAR")
    own, ideal = system(slab=tmp_path / "POSCAR", host=(), modes=["H"]), system(modes=["H"])
    slab.write(tmp_path / "slab.cif")
    assert own.groups() == ideal.groups()
    assert system(slab=tmp_path / "slab.cif", modes=["H"]).count() == ideal.count()
    key = own.candidates()[200].key
    start = own.recipe(Job(key)).structure
    assert start.fixed.sum() == 9 and abs(np.linalg.det(start.cell_A)) == pytest.approx(slab.get_volume())
    assert own.identify(start, None, key).verdict == "as asked" and seen(ideal, start.to_atoms()).key
    build.bulk("Pd", cubic=True).write(tmp_path / "bulk.cif")
    with pytest.raises(InputError, match="no vacuum"):
        system(slab=tmp_path / "bulk.cif")


def test_a_cluster_on_a_support(tmp_path):
    oxide = build.bulk("MgO", "rocksalt", 4.2, cubic=True) * (3, 3, 1)
    square = [(6.3 + 1.85 * x, 6.3 + 1.85 * y, 4.3) for x, y in [(1, 0), (0, 1), (-1, 0), (0, -1)]]
    atoms = oxide + Atoms("Pd5", [*square, (6.3, 6.3, 6.15)])
    atoms.center(vacuum=7, axis=2)
    atoms.write(tmp_path / "POSCAR")
    built = build_system(ClustersConfig(metals=["Au", "Pd"], shape={"supported": tmp_path / "POSCAR"}, modes=["O"]))
    # The base of the pyramid has six colourings, and its apex two.
    assert built.count_arrangements() == 12
    assert [len(built.shape.sites(kind).atoms) for kind in ("atop", "bridge", "hollow")] == [5, 8, 4]
    rng = np.random.default_rng(0)
    for one in built.candidates()[::23]:
        start = atoms_of(built, one.key)
        assert sorted(start.symbols[start.constraints[0].index]) == sorted(oxide.symbols)
        assert seen(built, scrambled(start, rng), one.key).verdict == "as asked"
    assert "its fixed support came from" in built.construction(Findings())


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"host": (), "alloyed_layers": 1}, "nothing fills the other 3 layers"),
        ({"alloyed_layers": 5}, "has 4 layers"),
        ({"facet": "fcc(211)", "size": (2, 2, 4)}, "3 atoms wide"),
        ({"lattice_A": 2.75}, "about 3.89"),
        ({"compositions": ["Ag2Pd2"]}, "such as Ag5Pd4"),
        ({"compositions": ["Ag9/Pt"]}, "not a host"),
        ({"size": (1, 1, 4), "modes": ["HCOO"]}, "its own image"),
        ({"facet": "fcc100", "modes": ["O-fcc"]}, "no site for O-fcc"),
        ({"size": (12, 12, 8)}, "at most 600"),
    ],
)
def test_what_cannot_be_built_is_refused(config, words):
    with pytest.raises(InputError, match=words):
        system(**config)
