"""Where the model takes the atoms to belong: on ceria (100), or on the sites of an oxide from a file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ase import Atoms
from ase.geometry import get_distances

from catsieve.elements import NON_METALS
from catsieve.errors import CalculationError

CERIA_A = 5.491
CE_CE_A = CERIA_A / 2**0.5
CERIA_LAYER_A = CERIA_A / 4
METAL_HEIGHT_A = 0.3
LIGAND_A = 2.4
BOND_OVER_SHORTEST = 1.2
ON_SITE_A = 0.7


@dataclass(frozen=True, eq=False)
class Lattice:
    """The ideal place of each atom, and what the energy needs to know of each cation that can hold an electron."""

    homes: Atoms
    cations: np.ndarray
    """Their indices among the atoms. The arrays below follow this order."""
    extra_oxygen: np.ndarray
    """How many more oxygen each binds than is usual."""
    buried: np.ndarray
    lost_oxygen: np.ndarray
    """How many vacancies each borders."""
    defects_A: np.ndarray
    """The places that attract the electrons."""
    metal: int | None = None
    """An adsorbed metal atom, which gives as many electrons as pays."""
    electrons: int = 0
    """Those that vacancies and hydrogen leave in the oxide."""
    moved_oxygen: int = 0
    scale: float = 1.0
    """The lattice constant over the one that the energies are defined at."""
    studied: bool = False
    """Whether it is ceria (100), for which each metal and site has coefficients of its own."""

    @cached_property
    def apart_A(self) -> np.ndarray:
        return self._from_cations_A(self.homes.positions[self.cations])

    @cached_property
    def to_defects_A(self) -> np.ndarray:
        return self._from_cations_A(self.defects_A)

    @cached_property
    def ligands(self) -> int:
        oxygen = np.flatnonzero(self.homes.symbols == "O")
        return int((self.homes.get_distances(self.metal, oxygen, mic=True) < LIGAND_A).sum())

    @cached_property
    def bonds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each bond, its cation's place in `cations`, its oxygen atom, and the unit vector from the first."""
        return _bonds(self.homes, self.cations)

    def _from_cations_A(self, places_A: np.ndarray) -> np.ndarray:
        if not len(places_A):
            return np.empty((len(self.cations), 0))
        return get_distances(self.homes.positions[self.cations], places_A, self.homes.cell, True)[1] / self.scale


def ceria_100(atoms: Atoms) -> Lattice:
    """A slab of nine layers, bare or with one metal atom, in any atom order and with any origin.

    Every place lies on one grid, with half the Ce-Ce distance in the plane and one layer in height. The Ce that can
    hold an electron count along x first, the surface before the layer below, with the metal at (½, ½).
    """
    ce, oxygen = np.flatnonzero(atoms.symbols == "Ce"), np.flatnonzero(atoms.symbols == "O")
    others = np.setdiff1d(range(len(atoms)), [*ce, *oxygen])
    lengths_A = atoms.cell.lengths()
    repeats = np.rint(lengths_A[:2] / CE_CE_A).astype(int)
    refusal = CalculationError("the lattice model knows ceria (100) as catsieve builds it, or an oxide given as `slab`")
    if not 2 * len(ce) == len(oxygen) == 8 * repeats.prod() > 0 or len(others) > 1:
        raise refusal
    scale = lengths_A[0] / repeats[0] / CE_CE_A
    steps = np.append(2 * repeats, lengths_A[2] / (scale * CERIA_LAYER_A))
    fractions = atoms.get_scaled_positions()
    heights = np.sort(fractions[ce, 2])
    above_vacuum = heights[np.diff(heights, prepend=heights[-1] - 1).argmax()]
    origin = fractions[ce[fractions[ce, 2] == above_vacuum][0]] - np.array([0, 0, 1]) / steps
    exact = ((fractions - origin + 0.5 / steps) % 1) * steps - 0.5
    grid = np.rint(exact)
    layers = grid[:, 2].astype(int)
    if np.bincount(layers[ce]).tolist() != [0, repeats.prod()] * 4 or (layers[oxygen] % 2).any():
        raise refusal
    grid[others, 2] = 8 + METAL_HEIGHT_A / CERIA_LAYER_A
    homes = atoms.copy()
    homes.positions += (grid - exact) / steps @ atoms.cell.array

    corner = grid[others[0], :2] - 1 if len(others) else 0
    x, y = ((grid[:, :2] - corner) % (2 * repeats)).T
    upper = ce[np.lexsort((x[ce], y[ce], -layers[ce]))][: 2 * repeats.prod()]
    buried = layers[upper] < 7
    top = oxygen[layers[oxygen] == 8]
    on_one_grid = int((x[top] % 2).sum())
    bound = np.bincount(_bonds(homes, upper)[0])
    return Lattice(
        homes,
        upper,
        extra_oxygen=np.where(buried, 0, bound - 6),
        buried=buried,
        lost_oxygen=np.zeros(len(upper)),
        defects_A=homes.positions[others],
        metal=int(others[0]) if len(others) else None,
        moved_oxygen=0 if len(others) else min(on_one_grid, len(top) - on_one_grid),
        scale=scale,
        studied=True,
    )


def on_host(atoms: Atoms, host: Atoms, cation: str) -> Lattice:
    """The oxide `host`, in the same cell and with the same origin, with atoms removed, replaced or added."""
    towards_A, lengths_A = get_distances(atoms.positions, host.positions, atoms.cell, True)
    every, site = np.arange(len(atoms)), lengths_A.argmin(axis=1)
    on_site = lengths_A[every, site] < ON_SITE_A
    cations = np.flatnonzero(on_site & (atoms.symbols == cation))
    if on_site.mean() < 0.75 or not len(cations):
        raise CalculationError(f"these atoms are not the lattice model's `slab`, or have no {cation}")
    homes = atoms.copy()
    homes.positions[on_site] += towards_A[every, site][on_site]
    vacant = np.setdiff1d(range(len(host)), site[on_site])
    foreign = ~on_site | (atoms.numbers != host.numbers[site])
    metals = np.flatnonzero(~on_site & ~np.isin(list(atoms.symbols), NON_METALS))
    owners, partners, _ = _bonds(host, site[cations])
    bound = np.bincount(owners, minlength=len(cations))
    return Lattice(
        homes,
        cations,
        extra_oxygen=bound - bound.max(),
        buried=np.zeros(len(cations), dtype=bool),
        lost_oxygen=np.bincount(owners, np.isin(partners, vacant), len(cations)),
        defects_A=np.vstack([host.positions[vacant], homes.positions[metals if len(metals) else foreign]]),
        metal=int(metals[0]) if len(metals) else None,
        electrons=int(2 * (host.symbols[vacant] == "O").sum() + (atoms.symbols[~on_site] == "H").sum()),
    )


def _bonds(atoms: Atoms, cations: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    oxygen = np.flatnonzero(atoms.symbols == "O")
    vectors_A, lengths_A = get_distances(atoms.positions[cations], atoms.positions[oxygen], atoms.cell, True)
    owners, partners = np.nonzero(lengths_A < BOND_OVER_SHORTEST * np.median(lengths_A.min(axis=1)))
    return owners, oxygen[partners], vectors_A[owners, partners] / lengths_A[owners, partners, None]
