"""What the 3D view is given."""

import numpy as np
import pytest
from ase.build import add_adsorbate, bulk, fcc111
from ase.cluster import Icosahedron

from catsieve.records import Job, Structure
from catsieve.report.structures import coloured, model
from catsieve.systems.alloys.config import ClustersConfig
from catsieve.systems.polarons.config import CeriaConfig
from catsieve.systems.polarons.figures import highlights
from catsieve.systems.registry import build_system


def neighbours(shown, atom):
    pairs = np.vstack([shown["bonds"], shown["bonds_to_repeats"][:, :2]])
    return int((pairs == atom).sum())


@pytest.mark.parametrize("seed", range(6))
def test_a_slab_is_centred_on_its_site_whatever_its_order_origin_and_direction(seed):
    rng, slab = np.random.default_rng(seed), fcc111("Pd", (3, 3, 3), vacuum=7, periodic=True)
    add_adsorbate(slab, "O", 1.2, "fcc")
    slab.translate(rng.normal(0, 10, 3))
    slab.wrap()
    slab.rotate(rng.uniform(0, 360), rng.normal(size=3), rotate_cell=True)
    slab = slab[rng.permutation(len(slab))]
    shown, oxygen = model("", "", Structure.from_atoms(slab)), slab.symbols.index("O")
    heights_A = np.delete(shown["positions_A"][:, 2], oxygen)
    assert shown["positions_A"][oxygen] == pytest.approx(0)
    assert heights_A.max() == pytest.approx(-1.2, abs=0.01) and np.ptp(heights_A) < 4.6
    assert shown["repeats"].tolist() == [True, True, False]
    assert (shown["bonds"] == oxygen).sum() == 3
    assert sorted(neighbours(shown, atom) for atom in range(len(slab))) == [3] + [9] * 15 + [10] * 3 + [12] * 9


def test_a_cluster_has_its_adsorbate_on_top_and_is_not_mirrored():
    cluster = Icosahedron("Cu", 2)
    cluster.append("H")
    cluster.positions[-1] = cluster.positions[0] + 1.6 * (cluster.positions[5] - cluster.positions[0])
    shown = model("", "", Structure.from_atoms(cluster))
    assert not shown["repeats"].any() and shown["positions_A"][5] == pytest.approx(0)
    assert shown["positions_A"][:-1, 2].max() == 0 and shown["positions_A"][-1, 2] > 1
    volumes = [np.linalg.det(points[[1, 3, 7]] - points[0]) for points in (cluster.positions, shown["positions_A"])]
    assert abs(volumes[0]) > 1 and volumes[1] == pytest.approx(volumes[0], rel=0.03)


def test_a_bridging_molecule_stands_upright_and_faces_the_viewer():
    system = build_system(ClustersConfig(compositions=["Cu10Ni3"], modes=["HCOO-bridge"]))
    positions_A = model("", "", system.recipe(Job(system.examples()[0])).structure)["positions_A"]
    assert positions_A[13:, 2].min() > 1.5 and positions_A[13:, 1] == pytest.approx(0, abs=0.1)


def test_a_solid_repeats_in_three_directions_around_its_dopant():
    solid = bulk("Ag", cubic=True).repeat(2)
    solid.symbols[0] = "Pt"
    (shown,) = coloured([model("", "", Structure.from_atoms(solid))])
    assert shown["repeats"].all() and shown["positions_A"][0] == pytest.approx(0) and neighbours(shown, 0) == 12
    assert len({kind["colour"] for kind in shown["kinds"]}) == 2


@pytest.mark.parametrize(("facet", "sites"), [("100", ["2O", "3O", "4O"]), ("111", ["top", "hollow"])])
def test_a_metal_on_ceria_has_its_oxygen_and_its_nearest_polarons_beside_it(facet, sites):
    system, rng = build_system(CeriaConfig(metals=["Rh"], facet=facet, sites=sites)), np.random.default_rng(0)
    for candidate in rng.choice(list(system.candidates()), 8):
        state = system.space.known(candidate.key)
        atoms = state.structure().to_atoms()
        atoms.translate([*rng.normal(0, 10, 2), 0])
        atoms.wrap()
        structure, metal = Structure.from_atoms(atoms), state.metal_atom
        shown = model("", "", structure, state.targets, highlights(system, state.key, structure))
        assert shown["positions_A"][metal] == pytest.approx(0)
        bound = shown["bonds"][(shown["bonds"] == metal).any(axis=1)]
        assert set(bound.ravel()) == {metal, *state.ligand_atoms}
        for atom in state.targets:
            nearest_A = atoms.get_distance(metal, atom, mic=True)
            assert np.linalg.norm(shown["positions_A"][atom]) == pytest.approx(nearest_A, abs=0.02)
