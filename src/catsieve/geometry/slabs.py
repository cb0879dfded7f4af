"""A host that repeats in a plane: its distances, its symmetry, and how a calculated structure lies over it.

A place is (x, y, z): fractions of the two edges, and a height in Å.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import spglib

from catsieve.errors import InputError
from catsieve.geometry.atoms import unwrapped
from catsieve.records import Structure

SYMMETRY_TOLERANCE_A = 0.1
SHAPE_TOLERANCE = 0.03  # of the squared length of the longer edge
_BASIS_CHANGES = np.array(
    [((a, b), (c, d)) for a, b, c, d in product(range(-2, 3), repeat=4) if abs(a * d - b * c) == 1]
)
_IMAGES = np.array(list(product((-1, 0, 1), repeat=2)))


@dataclass(frozen=True, eq=False)
class Symmetry:
    """Operation k takes the fractions p to `p @ turns[k] + shifts[k]`, and point i to `images[k, i]`."""

    turns: np.ndarray
    shifts: np.ndarray
    images: np.ndarray

    def move(self, places: np.ndarray, operation: int | slice = slice(None)) -> np.ndarray:
        """Several places under one operation, or one place under all."""
        across = places[..., :2] @ self.turns[operation] + self.shifts[operation]
        return np.column_stack([across, np.broadcast_to(places[..., 2], len(across))])


@dataclass(eq=False)
class SlabHost:
    """Points with their `places` in the cell `plane_A`. Only points of one kind, such as an element, are alike."""

    plane_A: np.ndarray
    places: np.ndarray
    kinds: np.ndarray
    roles: np.ndarray | None = None
    """Finer kinds for the symmetry alone, such as fixed and free atoms."""

    def offsets_A(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Vectors between places, for the nearest image where that is under half a cell away."""
        step = end - start
        across = step[..., :2] - np.rint(step[..., :2])
        return np.concatenate([across @ self.plane_A, step[..., 2:]], axis=-1)

    def distances_A(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Minimum-image distances between places, also in a hexagonal cell."""
        offsets = self.offsets_A(start, end)
        across = ((offsets[..., None, :2] + _IMAGES @ self.plane_A) ** 2).sum(-1).min(-1)
        return np.sqrt(across + offsets[..., 2] ** 2)

    def nearest(self, places: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each place, the nearest point of its kind and the distance to it in Å; infinite if there is none."""
        points, squares = np.zeros(len(places), dtype=int), np.full(len(places), np.inf)
        for kind in set(kinds.tolist()).intersection(self.kinds.tolist()):
            rows, own = kinds == kind, np.flatnonzero(self.kinds == kind)
            offsets = self.offsets_A(places[rows, None], self.places[own])
            apart = np.einsum("ijk,ijk->ij", offsets, offsets)
            points[rows], squares[rows] = own[apart.argmin(1)], apart.min(1)
        return points, np.sqrt(squares)

    @cached_property
    def symmetry(self) -> Symmetry:
        """The operations that keep the upper side up, in an order that does not depend on spglib's."""
        cell_A = np.diag([0, 0, 3 * np.ptp(self.places[:, 2]) + 20])
        cell_A[:2, :2] = self.plane_A
        roles = self.kinds if self.roles is None else self.roles
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            found = spglib.get_symmetry((cell_A, self.places / [1, 1, cell_A[2, 2]], roles), SYMMETRY_TOLERANCE_A)
        if found is None:
            raise InputError("the symmetry of the slab cannot be found. Check that no two atoms overlap.")
        upright = (found["rotations"][:, 2] == (0, 0, 1)).all(1)
        turns, shifts = found["rotations"][upright, :2, :2].swapaxes(1, 2), found["translations"][upright, :2]
        unsorted = Symmetry(turns, shifts, np.empty(0))
        images = np.array([self.nearest(unsorted.move(self.places, k), self.kinds)[0] for k in range(len(turns))])
        order = np.lexsort((images[:, 0], *turns.reshape(-1, 4).T[::-1]))
        return Symmetry(turns[order], shifts[order], images[order])

    def overlays(
        self, structure: Structure, kinds: np.ndarray, landmarks: np.ndarray, area_tolerance: float
    ) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
        """Every way to give a structure this host's edges, whatever its atom order, origin and axes.

        `kinds` are those of its atoms, and `landmarks` the points that tell the ways apart, the lowest among them.
        Atoms of other kinds than the host's lie on its upper side.
        Yields how far in Å the worst landmark is from an atom, each atom's place, and the vectors in the structure
        that a step of 1 in each coordinate of a place stands for.
        """
        if abs(np.linalg.det(structure.cell_A)) < 1 or not np.isfinite(structure.positions_A).all():
            return
        # The lowest atom of the heaviest kind is laid on each distinct point that it could be.
        heaviest = landmarks[self.kinds[landmarks] == self.kinds[landmarks].max()]
        lowest = heaviest[self.places[heaviest, 2] < self.places[heaviest, 2].min() + 0.5]
        anchors = self.places[np.unique(self.symmetry.images[:, lowest].max(0))]
        heavy = np.flatnonzero(kinds == self.kinds[heaviest[0]])
        substrate = np.isin(kinds, self.kinds)
        for positions_A, axes_A in plane_axes(self.plane_A, structure, substrate, area_tolerance):
            places = positions_A @ np.linalg.inv(axes_A)
            if (places[~substrate, 2] - places[substrate, 2].mean()).sum() < 0:
                continue
            places -= places[heavy[places[heavy, 2].argmin()]]
            for anchor in anchors:
                atoms = SlabHost(self.plane_A, places + anchor, kinds)
                yield atoms.nearest(self.places[landmarks], self.kinds[landmarks])[1].max(), atoms.places, axes_A


def plane_axes(
    plane_A: np.ndarray, structure: Structure, substrate: np.ndarray, area_tolerance: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A slab's positions in one piece, with each choice of the upper side and of edges shaped like `plane_A`."""
    metric = plane_A @ plane_A.T
    for axis in range(3):
        plane = np.delete(structure.cell_A, axis, axis=0)
        normal = np.cross(*plane)
        area = np.linalg.norm(normal) / abs(np.linalg.det(plane_A))
        if abs(area - 1) > area_tolerance:
            continue
        bases = _BASIS_CHANGES @ plane
        misshapen = np.abs(bases @ bases.transpose(0, 2, 1) / area - metric).max((1, 2))
        positions_A = unwrapped(structure, axis, substrate)
        for up, basis in product((normal, -normal), bases[misshapen < SHAPE_TOLERANCE * metric.max()]):
            yield positions_A, np.vstack([basis, up / np.linalg.norm(up) * area**0.5])


def space_group(crystal: Structure) -> tuple[int, np.ndarray, int]:
    """The number of a crystal's space group, and the edges in Å and the atoms of its conventional cell; 0 for none."""
    if abs(np.linalg.det(crystal.cell_A)) < 1:
        return 0, np.zeros(3), 0
    cell = crystal.cell_A, crystal.positions_A @ np.linalg.inv(crystal.cell_A), crystal.numbers
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        found = spglib.get_symmetry_dataset(cell, SYMMETRY_TOLERANCE_A / 2)
    if found is None:
        return 0, np.zeros(3), 0
    return found.number, np.linalg.norm(found.std_lattice, axis=1), len(found.std_types)
