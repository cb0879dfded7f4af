"""The slabs that an alloy may have. Keys count their atoms, so the order here must never change."""

from dataclasses import dataclass
from itertools import product
from math import sqrt
from pathlib import Path

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from catsieve.elements import NON_METAL_NUMBERS, metal_radius_A
from catsieve.errors import InputError
from catsieve.geometry.atoms import digest, read_atoms, refuse_overlaps, with_fixed_atoms
from catsieve.geometry.slabs import SlabHost
from catsieve.geometry.surfaces import Surface, layers_of, upright
from catsieve.records import Structure
from catsieve.systems.alloys.config import ClustersConfig, SurfacesConfig
from catsieve.systems.alloys.shape import MAX_ATOMS

MAX_SLAB_ATOMS = 600
BOND_A = 2.7  # of the ideal slabs, which are scaled to each alloy
MAX_VACUUM_A = 100.0


@dataclass(frozen=True)
class Facet:
    """In bond lengths: the surface cell, and the step from an atom to one in the plane below."""

    crystal: str
    edges: tuple[tuple[float, float], tuple[float, float]]
    step: tuple[float, float, float]
    planes: int = 1
    """How many planes of atoms make one layer, as the rows of a stepped terrace do."""


_HEXAGONAL, _CLOSE_PACKED = ((1, 0), (0.5, sqrt(3) / 2)), (0.5, sqrt(3) / 6, -sqrt(2 / 3))
FACETS = {
    "fcc111": Facet("fcc", _HEXAGONAL, _CLOSE_PACKED),
    "fcc100": Facet("fcc", ((1, 0), (0, 1)), (0.5, 0.5, -sqrt(0.5))),
    "fcc110": Facet("fcc", ((sqrt(2), 0), (0, 1)), (sqrt(0.5), 0.5, -0.5)),
    "fcc211": Facet("fcc", ((sqrt(6), 0), (0, 1)), (sqrt(2 / 3), 0.5, -sqrt(1 / 12)), planes=3),
    "bcc110": Facet("bcc", ((sqrt(4 / 3), 0), (sqrt(1 / 3), sqrt(2 / 3))), (sqrt(1 / 3), 0, -sqrt(2 / 3))),
    "hcp0001": Facet("hcp", _HEXAGONAL, _CLOSE_PACKED),
}


def ideal_slab(config: SurfacesConfig) -> Surface:
    """Atoms count plane by plane from the top, row by row. `size` means what it does in ASE's builders."""
    name, (wide, deep, layers) = config.facet or "fcc111", config.size
    facet = FACETS[name]
    if wide % facet.planes:
        raise InputError(f"size: a terrace of {name} is {facet.planes} atoms wide. Give a multiple of that first.")
    repeats = np.array([wide // facet.planes, deep])
    planes, rows, columns = np.array(list(product(range(layers * facet.planes), *map(range, repeats[::-1])))).T
    positions = planes[:, None] * np.array(facet.step)
    if facet.crystal == "hcp":
        positions[:, :2] = planes[:, None] % 2 * np.array(facet.step[:2])
    positions[:, :2] += np.column_stack([columns, rows]) @ np.array(facet.edges)
    alloyed, fixed = _alloyed_and_fixed(config, planes // facet.planes, bool(config.host))
    _check_size("size", len(positions), alloyed.sum())
    plane_A = np.array(facet.edges) * repeats[:, None] * BOND_A
    spectators = np.zeros((~alloyed).sum(), dtype=int)
    return Surface(f"{name}-{wide}x{deep}x{layers}", plane_A, positions * BOND_A, BOND_A, spectators, fixed)


def users_slab(config: SurfacesConfig, path: Path) -> tuple[Surface, float]:
    """The slab of a file, and its vacuum in Å. Its metal atoms make the layers, and non-metals stay as they are."""
    structure, plane_A, vacuum_A = _read(path)
    metal = ~np.isin(structure.numbers, NON_METAL_NUMBERS)
    if not metal.any():
        raise InputError(f"{path} holds no metal atom. Give the slab of a metal or an alloy.")
    heights_A = structure.positions_A[:, 2]
    nearest_metal = np.abs(heights_A[:, None] - heights_A[metal]).argmin(1)
    alloyed, fixed = _alloyed_and_fixed(config, layers_of(heights_A[metal])[nearest_metal], True)
    if config.fixed_layers is None and structure.fixed.any():
        fixed = structure.fixed
    numbers = np.where(metal & bool(config.host), 0, structure.numbers)
    return _from_file(path, "slab", structure, plane_A, alloyed & metal, numbers, fixed), vacuum_A


def supported_cluster(config: ClustersConfig, path: Path) -> tuple[Surface, float]:
    """The cluster and the support of a file, and its vacuum in Å."""
    structure, plane_A, vacuum_A = _read(path)
    cluster = np.isin(structure.numbers, [atomic_numbers[metal] for metal in config.metals])
    if chosen := config.shape.cluster_atoms:
        if max(chosen) >= len(cluster):
            raise InputError(f"cluster_atoms: {path} has no atom {max(chosen)}. Count its {len(cluster)} atoms from 0.")
        cluster = np.isin(np.arange(len(cluster)), chosen)
    if cluster.all() or not cluster.any():
        raise InputError(
            f"{path}: {'all' if cluster.any() else 'none'} of its atoms are {', '.join(config.metals)}, so cluster and "
            "support cannot be told apart. List the cluster's atoms, counted from 0, under shape.cluster_atoms."
        )
    if non_metals := np.flatnonzero(cluster & np.isin(structure.numbers, NON_METAL_NUMBERS)).tolist():
        raise InputError(f"cluster_atoms: atom {non_metals[0]} of {path} is not a metal. Count the atoms from 0.")
    positions_A = structure.positions_A
    if positions_A[cluster, 2].mean() < positions_A[~cluster, 2].mean():
        positions_A[:, 2] *= -1
    return _from_file(path, "supported", structure, plane_A, cluster, structure.numbers, ~cluster), vacuum_A


def _alloyed_and_fixed(config: SurfacesConfig, layer: np.ndarray, filled: bool) -> tuple[np.ndarray, np.ndarray]:
    """Of atoms in these layers, counted from the top. `filled` says that the lower layers have a metal."""
    layers = int(layer.max()) + 1
    alloyed = config.alloyed_layers or (1 if filled else layers)
    fixed = layers // 2 if config.fixed_layers is None else config.fixed_layers
    for key, number in (("alloyed_layers", alloyed), ("fixed_layers", fixed)):
        if number > layers:
            raise InputError(f"{key}: the slab has {layers} layers, not {number}. Lower it, or take a thicker slab.")
    if alloyed < layers and not filled:
        raise InputError(
            f"alloyed_layers: nothing fills the other {layers - alloyed} layers. "
            f"Name their metal, as in host: {config.metals[0]}, or remove the key to alloy them all."
        )
    return layer < alloyed, layer >= layers - fixed


def _check_size(place: object, atoms: int, alloyed: int) -> None:
    if atoms > MAX_SLAB_ATOMS or alloyed > MAX_ATOMS:
        raise InputError(
            f"{place}: the slab has {atoms} atoms, {alloyed} of them alloyed. "
            f"Choose one of at most {MAX_SLAB_ATOMS}, with at most {MAX_ATOMS} alloyed."
        )


def _read(path: Path) -> tuple[Structure, np.ndarray, float]:
    given = with_fixed_atoms(read_atoms(path, MAX_SLAB_ATOMS), str(path))
    plane_A, positions_A, vacuum_A = upright(given, str(path))
    return Structure(given.numbers, positions_A, given.cell_A, given.fixed), plane_A, min(vacuum_A, MAX_VACUUM_A)


def _from_file(
    path: Path,
    kind: str,
    structure: Structure,
    plane_A: np.ndarray,
    alloyed: np.ndarray,
    numbers: np.ndarray,
    fixed: np.ndarray,
) -> Surface:
    """`numbers` are the elements that the atoms keep where they are not `alloyed`."""
    _check_size(path, len(numbers), alloyed.sum())
    positions_A = structure.positions_A
    places = np.column_stack([positions_A[:, :2] @ np.linalg.inv(plane_A), positions_A[:, 2]])
    apart_A = SlabHost(plane_A, places, numbers).distances_A(places[:, None], places)
    refuse_overlaps(path, structure.numbers, apart_A)
    # The atom's own image may be its nearest neighbour, and a single atom on a support has none.
    metal = alloyed if kind == "supported" else ~np.isin(structure.numbers, NON_METAL_NUMBERS)
    nearest_A = np.where(apart_A > 0, apart_A, np.linalg.norm(plane_A, axis=1).min())[np.ix_(alloyed, metal)].min(1)
    usual_A = np.mean([2 * metal_radius_A(chemical_symbols[number]) for number in structure.numbers[alloyed]])
    bond_A = min(float(np.median(nearest_A)), 1.25 * float(usual_A))
    order = np.argsort(~alloyed, kind="stable")
    mark = digest(np.where(alloyed, -1, numbers), positions_A - positions_A[0], plane_A)
    name = f"{kind}{len(numbers)}-{mark}"
    return Surface(name, plane_A, positions_A[order], bond_A, numbers[~alloyed], fixed[order], kind == "supported")
