"""A host of several elements, as a bulk cell or as a slab: its distances, its symmetry, and structures laid over it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import numpy as np
import spglib

from catsieve.errors import InputError
from catsieve.geometry.neighbours import nearest_images
from catsieve.geometry.slabs import SHAPE_TOLERANCE, SYMMETRY_TOLERANCE_A, plane_axes
from catsieve.records import Structure

STRAIN_TOLERANCE = 0.06  # in length; lattice constants from LDA to GGA+U differ by 3%
FIT_A = 0.5  # in a structure of this host, at least half of the atoms lie this near to their points
TIE_A2 = 0.01  # of mean squared distance: overlays that fit this nearly as well as the best are offered too
_SAMPLE = 24  # atoms that suffice to reject most overlays
_NEVER_A = 1000.0  # a period that no vector across a slab reaches
_NEIGHBOURING_CELLS = np.array(list(product((0, -1, 1), repeat=3)))


@dataclass(frozen=True, eq=False)
class Operations:
    """Operation k takes the position r to `r @ turns[k] + shifts_A[k]`, and point i to `images[k, i]`."""

    turns: np.ndarray
    shifts_A: np.ndarray
    images: np.ndarray

    def move(self, positions_A: np.ndarray, operations: int | np.ndarray | slice = slice(None)) -> np.ndarray:
        """Several positions under one operation, or one position under several."""
        return positions_A @ self.turns[operations] + self.shifts_A[operations]


@dataclass(frozen=True, eq=False)
class Overlay:
    """A structure in a crystal's frame."""

    positions_A: np.ndarray
    axes: np.ndarray
    """A vector of the crystal's frame times this matrix is the same vector in the structure's."""
    points: np.ndarray
    """For each atom, the nearest point of its element."""
    away_A: np.ndarray
    """How far that point is; infinite for an element that the crystal lacks."""

    @property
    def scale(self) -> float:
        """The structure's lattice constant over the crystal's."""
        return float(abs(np.linalg.det(self.axes)) ** (1 / 3))


class Crystal:
    """Its *points* are the places of its atoms, and any empty places that they may move to.

    Args:
        points: Their elements, positions, cell and fixed flags. A slab lies in one piece, with z as its normal.
        is_slab: Whether vacuum lies along the third axis. Only operations that keep the upper side up then count.
        moments_muB: Of a magnetic order, which an operation must keep or turn over as a whole.
        tolerance_A: Of the symmetry.
    """

    def __init__(
        self,
        points: Structure,
        is_slab: bool,
        moments_muB: np.ndarray | None = None,
        tolerance_A: float = SYMMETRY_TOLERANCE_A,
    ) -> None:
        self.numbers, self.positions_A = points.numbers, points.positions_A
        self.cell_A, self.fixed, self.is_slab = points.cell_A, points.fixed, is_slab
        self.moments_muB = np.zeros(len(self.numbers)) if moments_muB is None else moments_muB
        self.tolerance_A = tolerance_A
        self._periods_A = _reduced(np.vstack([self.cell_A[:2], (0, 0, _NEVER_A)]) if is_slab else self.cell_A)

    def offsets_A(self, start_A: np.ndarray, end_A: np.ndarray) -> np.ndarray:
        """The shortest vectors between positions."""
        vectors_A, shifts_A = nearest_images(end_A - start_A, self._periods_A), _NEIGHBOURING_CELLS @ self._periods_A
        longer_A2 = 2 * vectors_A @ shifts_A.T + (shifts_A**2).sum(1)
        return vectors_A + shifts_A[longer_A2.round(6).argmin(-1)]

    def distances_A(self, start_A: np.ndarray, end_A: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.offsets_A(start_A, end_A), axis=-1)

    def nearest(self, positions_A: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each position, the nearest point of its element and the distance to it in Å; infinite if it has none."""
        points, squares = np.zeros(len(numbers), dtype=int), np.full(len(numbers), np.inf)
        for number in set(numbers.tolist()).intersection(self.numbers.tolist()):
            rows, own = numbers == number, np.flatnonzero(self.numbers == number)
            offsets_A = nearest_images(self.positions_A[own] - positions_A[rows, None], self._periods_A)
            apart = np.einsum("ijk,ijk->ij", offsets_A, offsets_A)
            points[rows], squares[rows] = own[apart.argmin(1)], apart.min(1)
        return points, np.sqrt(squares)

    @cached_property
    def symmetry(self) -> Operations:
        """The identity comes first."""
        inverse = np.linalg.inv(self.cell_A)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            cell = self.cell_A, self.positions_A @ inverse, 2 * self.numbers + self.fixed
            found = spglib.get_symmetry(cell, self.tolerance_A)
        if found is None:
            raise InputError("the symmetry of the structure cannot be found. Check that no two atoms overlap.")
        rotations, translations = found["rotations"], found["translations"]
        translations[:, 2] *= not self.is_slab
        upright = (rotations[:, 2] == (0, 0, 1)).all(1) | (not self.is_slab)
        turns, shifts_A = inverse @ rotations.swapaxes(1, 2) @ self.cell_A, translations @ self.cell_A
        # A supercell has thousands of operations: each is a turn of its own followed by a pure shift.
        firsts = np.sort(np.unique(rotations, axis=0, return_index=True)[1])
        firsts, slides_A = firsts[upright[firsts]], shifts_A[(rotations == np.eye(3)).all((1, 2))]
        turned = [self.nearest(self.positions_A @ turns[k] + shifts_A[k], self.numbers)[0] for k in firsts]
        images = self._slid(slides_A)[:, turned].reshape(-1, len(self.numbers))
        turns = np.tile(turns[firsts], (len(slides_A), 1, 1))
        shifts_A = (slides_A[:, None] + shifts_A[firsts]).reshape(-1, 3)
        signs = np.sign(self.moments_muB).astype(np.int8)
        kept = (signs[images] == signs).all(1) | (signs[images] == -signs).all(1)
        return Operations(turns[kept], shifts_A[kept], images[kept])

    def _slid(self, slides_A: np.ndarray) -> np.ndarray:
        """Where each pure shift takes the points. Its image of point 0 names it, and most are products of others."""
        names = self.nearest(self.positions_A[0] + slides_A, np.full(len(slides_A), self.numbers[0]))[0].tolist()
        known = {0: np.arange(len(self.numbers), dtype=np.int16)}
        for name, slide_A in zip(names, slides_A, strict=True):
            if name not in known:
                step = self.nearest(self.positions_A + slide_A, self.numbers)[0].astype(np.int16)
                products = list(known.values())
                while products := [step[one] for one in products if step[one[0]] not in known]:
                    known |= {int(one[0]): one for one in products}
        return np.array([known[name] for name in names])

    def overlays(self, structure: Structure, anchor: int) -> Iterator[Overlay]:
        """The ways in which a structure fits this crystal, whatever its atom order, origin and axes; the best first.

        It may have defects. `anchor` is the atomic number of an element that it is sure to have on the lattice.
        """
        if abs(np.linalg.det(structure.cell_A)) < 1 or not np.isfinite(structure.positions_A).all():
            return
        if np.allclose(structure.cell_A, self.cell_A, atol=1e-4):
            periodic_A = nearest_images(structure.positions_A - self.positions_A.mean(0), self.cell_A)
            as_it_is = self._overlay(structure, periodic_A + self.positions_A.mean(0), np.eye(3))
            if as_it_is and self._misfit_A2(structure, as_it_is) < (FIT_A / 2) ** 2:
                yield as_it_is
        fits = [(self._misfit_A2(structure, overlay), overlay) for overlay in self._anchored(structure, anchor)]
        fits.sort(key=lambda fit: round(fit[0], 6))
        yield from (overlay for misfit_A2, overlay in fits if misfit_A2 < fits[0][0] + TIE_A2)

    def resized(self, structure: Structure, scale: float, vacuum_A: float | None = None) -> Structure:
        """A structure of this frame at another lattice constant; a slab may get another vacuum too."""
        positions_A, cell_A = structure.positions_A * scale, structure.cell_A * scale
        if vacuum_A is not None:
            heights_A = self.positions_A[:, 2] * scale
            positions_A[:, 2] += vacuum_A / 2 - heights_A.min()
            cell_A[2, 2] = np.ptp(heights_A) + vacuum_A
        return replace(structure, positions_A=positions_A, cell_A=cell_A)

    def _anchored(self, structure: Structure, anchor: int) -> Iterator[Overlay]:
        """With each choice of axes, one atom is laid on each distinct point that it could be; in a slab, the lowest."""
        atoms, points = np.flatnonzero(structure.numbers == anchor), np.flatnonzero(self.numbers == anchor)
        if self.is_slab:
            points = points[self.positions_A[points, 2] < self.positions_A[points, 2].min() + 2 * FIT_A]
        homes_A = self.positions_A[np.unique(self.symmetry.images[:, points].min(0))]
        sample = np.linspace(0, len(structure.numbers) - 1, _SAMPLE).astype(int)
        for positions_A, axes in self._axes(structure) if len(atoms) else ():
            positions_A = positions_A @ np.linalg.inv(axes)
            atom = atoms[positions_A[atoms, 2].argmin() if self.is_slab else len(atoms) // 2]
            for home_A in homes_A:
                laid_A = positions_A + home_A - positions_A[atom]
                promising = np.median(self.nearest(laid_A[sample], structure.numbers[sample])[1]) < 2 * FIT_A
                if promising and (overlay := self._overlay(structure, laid_A, axes)):
                    yield overlay

    def _axes(self, structure: Structure) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The structure's positions, with each matrix that takes this crystal's periods to its own."""
        if self.is_slab:
            frame = np.vstack([self.cell_A[:2], (0, 0, 1)])
            substrate = np.isin(structure.numbers, self.numbers)
            for positions_A, axes_A in plane_axes(frame[:2, :2], structure, substrate, 2 * STRAIN_TOLERANCE):
                yield positions_A, np.linalg.solve(frame, axes_A)
            return
        scale = abs(np.linalg.det(structure.cell_A) / np.linalg.det(self.cell_A)) ** (1 / 3)
        if abs(scale - 1) < STRAIN_TOLERANCE:
            bases_A, metric = _basis_changes() @ _reduced(structure.cell_A), self._periods_A @ self._periods_A.T
            misshapen = np.abs(bases_A @ bases_A.swapaxes(1, 2) / scale**2 - metric).max((1, 2))
            for basis_A in bases_A[misshapen < SHAPE_TOLERANCE * metric.max()]:
                yield structure.positions_A, np.linalg.solve(self._periods_A, basis_A)

    def _overlay(self, structure: Structure, positions_A: np.ndarray, axes: np.ndarray) -> Overlay | None:
        """Less the drift of the atoms, judged by the fixed ones if there are any. None where they do not fit."""
        points, away_A = self.nearest(positions_A, structure.numbers)
        near = away_A < 2 * FIT_A
        if not near.any():
            return None
        steady = near & self.fixed[points] if (near & self.fixed[points]).any() else near
        drift_A = np.median(self.offsets_A(self.positions_A[points[steady]], positions_A[steady]), axis=0)
        positions_A = positions_A - drift_A
        points, away_A = self.nearest(positions_A, structure.numbers)
        below = self.is_slab and (positions_A[np.isinf(away_A), 2] < self.positions_A[:, 2].min()).any()
        return None if below or np.median(away_A) > FIT_A else Overlay(positions_A, axes, points, away_A)

    def _misfit_A2(self, structure: Structure, overlay: Overlay) -> float:
        """The mean squared distance, up to 1 Å an atom. A fixed atom on a free point counts as far from it."""
        own = np.isfinite(overlay.away_A)
        misplaced = structure.fixed & ~self.fixed[overlay.points] & self.fixed.any()
        return float(np.mean(np.where(misplaced, 1, np.minimum(overlay.away_A, 1))[own] ** 2))


def _reduced(cell_A: np.ndarray) -> np.ndarray:
    """The same lattice with its shortest edges."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        reduced_A = spglib.delaunay_reduce(cell_A)
    return cell_A if reduced_A is None else np.array(reduced_A)


@cache
def _basis_changes() -> np.ndarray:
    """All that take one reduced cell of a lattice to another."""
    matrices = np.indices((3,) * 9).reshape(9, -1).T.reshape(-1, 3, 3) - 1
    return matrices[np.abs(np.linalg.det(matrices)).round() == 1]
