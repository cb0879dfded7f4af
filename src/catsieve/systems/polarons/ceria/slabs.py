"""The ideal ceria slabs and their symmetry. Keys count their points, so the order here must never change."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from math import sqrt

import numpy as np

from catsieve.geometry.crystals import Crystal
from catsieve.records import Structure
from catsieve.systems.polarons.cations import cation_of
from catsieve.systems.polarons.config import LATTICE_A
from catsieve.systems.polarons.oxide import O, Oxide

CE = 58
VACUUM_A = 15.0
GRID = 144  # every lattice point of every cell is a whole number of these steps along the cell's edges
SPACING_A = LATTICE_A / sqrt(2)
"""The distance between neighbouring Ce."""

Twelfths = tuple[int, int]


@dataclass(frozen=True)
class FluoriteFacet:
    """Layers run from the top down, as (element, level, points of one surface cell)."""

    unit_A: tuple[tuple[float, float], tuple[float, float]]
    level_A: float
    layers: tuple[tuple[int, int, tuple[Twelfths, ...]], ...]
    highest_fixed_level: int
    metal: dict[str, tuple[Twelfths, float]]
    """Where a metal atom may sit, and its usual height above the top layer, which distances are measured from."""
    vacant: tuple[Twelfths, ...] = ()
    """Empty places of the top layer that its oxygen may move to."""


_BOTH = ((6, 0), (0, 6))
FACETS = {
    # Half of the top oxygen lies at the bottom, which cancels the dipole.
    "100": FluoriteFacet(
        ((SPACING_A, 0), (0, SPACING_A)),
        LATTICE_A / 4,
        (
            *((CE, level, ((0, 0) if level % 4 == 3 else (6, 6),)) for level in (7, 5, 3, 1)),
            *((O, 8, ((6, 0),)), (O, 6, _BOTH), (O, 4, _BOTH), (O, 2, _BOTH), (O, 0, ((0, 6),))),
        ),
        3,
        {"hollow": ((6, 6), 0.3)},
        ((0, 6),),
    ),
    "111": FluoriteFacet(
        ((SPACING_A, 0), (SPACING_A / 2, SPACING_A * sqrt(3) / 2)),
        LATTICE_A / sqrt(48),
        (
            *((CE, level, ((x, x),)) for level, x in ((9, 8), (5, 4), (1, 0))),
            *((O, level, ((x, x),)) for level, x in ((10, 0), (8, 4), (6, 8), (4, 0), (2, 4), (0, 8))),
        ),
        2,
        {"top": ((0, 0), 2.0), "bridge": ((6, 0), 1.47), "hollow": ((4, 4), 0.9)},
    ),
    "110": FluoriteFacet(
        ((LATTICE_A, 0), (0, SPACING_A)),
        SPACING_A / 2,
        (
            *((CE, level, ((6, 6) if level % 2 else (0, 0),)) for level in range(5, -1, -1)),
            *((O, level, ((3, 0), (9, 0)) if level % 2 else ((3, 6), (9, 6))) for level in range(5, -1, -1)),
        ),
        2,
        {"top": ((3, 0), 2.0), "bridge": ((0, 0), 1.45), "hollow": ((0, 6), 0.5)},
    ),
}


class Slab(Oxide):
    """Lattice points: the Ce from the top down, the O from the top down, then the vacant places.

    Its symmetry holds whichever places the top oxygen takes.
    """

    def __init__(self, facet: str, repeats: tuple[int, int]) -> None:
        self.facet, self.repeats = facet, repeats
        self.layout = layout = FACETS[facet]
        top_level = max(level for _, level, _ in layout.layers)
        rows = [
            (number, level, *self.on_grid((x + 12 * i, y + 12 * j)))
            for number, level, points in (*layout.layers, (O, top_level, layout.vacant))
            for x, y in points
            for j in range(repeats[1])
            for i in range(repeats[0])
        ]
        table = np.array(rows)
        self.numbers, self.levels, self.grid = table[:, 0], table[:, 1], table[:, 2:]
        self.plane_A = np.array(layout.unit_A) * np.array(repeats)[:, None]
        self.thickness_A = top_level * layout.level_A
        cell_A = np.diag([0, 0, self.thickness_A + VACUUM_A])
        cell_A[:2, :2] = self.plane_A
        positions_A = np.column_stack([self.grid / GRID @ self.plane_A, self.levels * layout.level_A + VACUUM_A / 2])
        crystal = Crystal(Structure(self.numbers, positions_A, cell_A, self.levels <= layout.highest_fixed_level), True)
        name, title = f"{facet}-{repeats[0]}x{repeats[1]}", f"CeO₂({facet}) {repeats[0]}×{repeats[1]}"
        super().__init__(name, title, crystal, cation_of("Ce"))
        self.surface_ce = repeats[0] * repeats[1]
        self.upper_ce = 2 * self.surface_ce
        """The Ce that may hold a polaron: the surface layer and the one below."""
        self.atoms = len(rows) - len(layout.vacant) * self.surface_ce
        self.top = np.flatnonzero((self.numbers == O) & (self.levels == top_level))
        self.clean = tuple(int(point) for point in self.top if point < self.atoms)
        """The top oxygen of the unreconstructed surface."""

    def on_grid(self, twelfths: tuple[int, int]) -> tuple[int, int]:
        x, y = (value * GRID // (12 * repeat) % GRID for value, repeat in zip(twelfths, self.repeats, strict=True))
        return x, y

    @cached_property
    def ce_distances_A(self) -> np.ndarray:
        return self.distances_A[: self.upper_ce, : self.upper_ce]


@cache
def slab_of(facet: str, repeats: tuple[int, int]) -> Slab:
    return Slab(facet, repeats)
