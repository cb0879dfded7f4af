"""The sites under many binding atoms, as blocks of numbers with one row for each."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from catsieve.geometry.environments import ZONES, Contacts
from catsieve.systems.structures import trends

Blocks = dict[str, np.ndarray]
FAVOUR_EV = 1.0
"""A site's atom that binds this much more strongly than another counts e times as much."""
BY_SITE = ("beside", "below", "opposite")
"""The zones whose effect depends on the element that they surround."""


class BindingSites:
    """A site's atoms count by how strongly each is expected to bind the atom above them.

    Args:
        parts: The contacts of each binding atom.
        ligands: The atomic number of each.
        free_bonds: How many bonds its molecule leaves it.
        symbols: The elements of all hosts, in the order of the contacts' zones.
        shares: How common each of those is.
    """

    def __init__(
        self,
        parts: Sequence[Contacts],
        ligands: np.ndarray,
        free_bonds: np.ndarray,
        symbols: tuple[str, ...],
        shares: np.ndarray,
    ) -> None:
        self.ligands, self.free_bonds, self.symbols = ligands, free_bonds, symbols
        self.sizes = np.array([len(part.element) for part in parts])
        self.valence = free_bonds / [trends.valence(ligand) for ligand in ligands]
        self.strength = self.valence * trends.strength(ligands)
        self._contacts = Contacts.joined(parts)
        self._first, self._site = np.cumsum(self.sizes) - self.sizes, np.repeat(np.arange(len(parts)), self.sizes)

        affinities_eV = {ligand: trends.affinity_eV(symbols, ligand) for ligand in set(ligands.tolist())}
        by_element_eV = np.array([affinities_eV[ligand] for ligand in ligands]) * self.valence[:, None]
        self._by_element_eV = (by_element_eV - by_element_eV @ shares[:, None])[self._site]
        self._own_eV = self._by_element_eV[np.arange(len(self._site)), self._contacts.element]
        weights = np.exp(-self._own_eV / FAVOUR_EV)
        self._weights = weights / self.total(weights)[self._site]

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over each site of values that have a row for each contact."""
        return np.add.reduceat(values, self._first)

    def even_mean(self, of_elements: np.ndarray) -> np.ndarray:
        """The plain mean over each site's atoms of values that have a row for each element."""
        return (self.total(of_elements[self._contacts.element]).T / self.sizes).T

    def surroundings(self, vectors: np.ndarray) -> Blocks:
        """The elements of the site and of its zones, where each element is a row of `vectors`."""
        own = vectors[self._contacts.element]
        zones = dict(zip(ZONES, (self._contacts.zones @ vectors).swapaxes(0, 1), strict=True))
        return {
            "site": self.even_mean(vectors),
            **{name: self._mean(zone) for name, zone in zones.items()},
            **{f"{name} by site": self._mean(own[:, :, None] * zones[name][:, None]) for name in BY_SITE},
        }

    @cached_property
    def affinities_eV(self) -> Blocks:
        """How strongly the site's atoms bind, how much they differ, and what the atoms beside them offer."""
        average_eV = self.total(self._own_eV) / self.sizes
        lowest_eV, highest_eV = self._least(self._own_eV), -self._least(-self._own_eV)
        beside, shared = self._contacts.zones[:, 0], self._contacts.zones[:, 2]
        # A hollow's neighbour keeps two of its atoms, and trades the third for one that those two share.
        across = self.total(shared)[self._site] / 2 - shared
        reached = np.where(self.sizes[self._site, None] > 2, across, beside)
        escapes_eV = [self._least(self._best_eV(zone)) - highest_eV for zone in (beside, shared)]
        return {
            "affinity": average_eV,
            "contrast": np.column_stack([average_eV - lowest_eV, highest_eV - lowest_eV]),
            "escape": np.column_stack(escapes_eV).clip(max=0),
            "hop": self._least(self._best_eV(reached) - self._own_eV).clip(max=0) / self.sizes,
        }

    @cached_property
    def shape(self) -> Blocks:
        """The site's coordination, strain and buckling."""
        contacts = self._contacts
        # A few per cent matter in a metal. Beyond that, as at an edge or in an oxide, the structure is of another kind.
        stretch, buckling = (2 * np.tanh(self._mean(values) / 0.06) for values in (contacts.stretch, contacts.buckling))
        return {
            "coordination": self._mean(contacts.coordination) - [9, 7.5],
            "stretch": stretch,
            "rise": buckling[:, 0],
            "disorder": buckling[:, 1],
        }

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return self.total((values.T * self._weights).T)

    def _least(self, values: np.ndarray) -> np.ndarray:
        return np.minimum.reduceat(values, self._first)

    def _best_eV(self, zone: np.ndarray) -> np.ndarray:
        """For each contact, the affinity of the element in its zone that binds most strongly."""
        return np.where(zone > 0.25, self._by_element_eV, np.inf).min(1)
