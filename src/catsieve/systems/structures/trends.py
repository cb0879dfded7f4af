"""First guesses of the energy, from element data and geometry alone. The surrogate learns how far to trust each.

The coefficients are rounded fits to public DFT adsorption energies (scripts/fit_site_trends.py, which credits them).
"""

from functools import cache

import numpy as np

from catsieve.elements import NON_METALS, figures, metal_radius_A
from catsieve.geometry.environments import HostBonds

BINDING, SURROUNDINGS, COHESION = "binding_eV", "surroundings_eV", "cohesion_eV"
# Per group of the periodic table, for a full d shell, per Å of radius, and per unit of electronegativity.
AFFINITY_EV = {
    1: (0.05, 0.39, 1.5, -0.2),
    6: (0.11, 2.4, 5.7, -1.7),
    7: (0.34, 1.1, 5.9, -0.5),  # halfway between carbon and oxygen
    8: (0.57, -0.11, 6.0, 0.64),
}
_LIKE = {5: 6, 14: 6, 15: 7, 9: 8, 16: 8, 17: 8, 34: 8, 35: 8, 53: 8}
_VALENCE = {1: 1, 5: 3, 6: 4, 7: 3, 8: 2, 14: 4, 15: 3, 16: 2, 34: 2}
COHESION_EV_PER_K = 0.0024


@cache
def properties(symbols: tuple[str, ...]) -> np.ndarray:
    """For each element, the columns of `AFFINITY_EV`, its melting point and its period."""
    rows = []
    for symbol in symbols:
        own = figures(symbol)
        rows.append(
            [
                np.clip(own["group"], 4, 11),
                own["group"] >= 11,
                min(metal_radius_A(symbol), 1.45),
                own["electronegativity"],
                own["melting_point_K"],
                own["period"],
            ]
        )
    table = np.array(rows, dtype=float)
    return np.where(np.isnan(table), [4, 0, 1.45, 1.3, 1200, 7], table)


def character(symbols: tuple[str, ...]) -> np.ndarray:
    """The properties, each in a unit that makes a difference of one matter."""
    return properties(symbols) / [2, 1.2, 0.15, 0.6, 2000, 1.5]


def like(ligand: int) -> int:
    """The atomic number of H, C, N or O, where an element binds to metals as one of them does."""
    return _LIKE.get(ligand, ligand)


def affinity_eV(symbols: tuple[str, ...], ligand: int) -> np.ndarray:
    """How weakly a lone atom of this atomic number binds to each metal, from an arbitrary zero."""
    coefficients = AFFINITY_EV.get(like(ligand), (0, 0, 0, 0))
    affinities_eV = properties(symbols)[:, :4] @ coefficients
    metal = np.isin(symbols, NON_METALS, invert=True)
    return np.where(metal, affinities_eV, affinities_eV[metal].mean() if metal.any() else 0)


def strength(ligands: np.ndarray) -> np.ndarray:
    """How much a lone atom's binding varies among surfaces, beside oxygen's."""
    return np.where(ligands == 1, 0.3, 1.0)


def valence(ligand: int) -> int:
    return _VALENCE.get(int(ligand), 1)


def free_bonds(numbers: np.ndarray, bonded: np.ndarray, atom: int) -> float:
    """How many bonds an atom's molecule leaves it for the surface.

    Binding energies scale with their share of its valence (Abild-Pedersen et al., Phys. Rev. Lett. 99, 016105 (2007)).
    An atom that has none left still binds by a lone pair.
    """
    partners, most = np.flatnonzero(bonded[atom]), valence(numbers[atom])
    # A partner with no other bond spends its whole valence on this one, as the O of CO does.
    orders = [valence(numbers[one]) if bonded[one].sum() == 1 else 1 for one in partners]
    triple = 1 if numbers[atom] == 6 and orders == [2] else 0  # CO
    return max(most - sum(orders) - triple, most / 4)


def cohesion_eV(symbols: tuple[str, ...], bonds: HostBonds, counts: np.ndarray) -> float:
    """The energy that missing bonds cost, which grows as 1 − √(z/12) in a metal; the melting point gives the scale."""
    if np.isin(symbols, NON_METALS)[counts > 0].any():
        return 0.0
    return float(COHESION_EV_PER_K * properties(symbols)[:, 4] @ (counts - bonds.exposure[0]))
