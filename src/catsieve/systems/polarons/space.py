"""The states that a campaign searches: its starts, the moves from any state, and the state of a structure."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from catsieve.errors import InputError
from catsieve.geometry.crystals import Overlay
from catsieve.records import Structure
from catsieve.systems.polarons.config import Dynamics, PolaronsSection
from catsieve.systems.polarons.matching import SiteMatch
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.oxide import Oxide, Placement, Site
from catsieve.systems.polarons.state import PolaronState, parse

# Twice the nine metals with up to four polarons on the 18 upper Ce of 3×3, with every spin.
MAX_LISTED = 250_000
MAX_PLACEMENTS = 2_000_000  # before symmetry: each is looked at to list the distinct ones


@dataclass(frozen=True, eq=False)
class Scope:
    """What is searched of one metal on one site: how many polarons, and on which points."""

    start_counts: Sequence[int]
    start_points: np.ndarray
    move_counts: Sequence[int]
    move_points: np.ndarray


class PolaronSpace(ABC):
    """A subclass names the sites and their groups. Raises InputError for a request that cannot be met."""

    config: PolaronsSection
    oxide: Oxide
    scopes: Mapping[tuple[str, Site], Scope]
    clean: PolaronState
    """The perfect oxide, which is the reference of every site."""
    md: Dynamics | None = None
    most_pooled = MAX_LISTED
    """A larger space is searched by sampling."""

    def __init__(self) -> None:
        self._states: dict[str, PolaronState | None] = {}
        self._placements: dict[tuple[Site, int], list[Placement]] = {}

    @abstractmethod
    def group(self, metal: str, site: Site) -> str: ...

    @abstractmethod
    def site_name(self, site: Site) -> str:
        """What the user calls a site."""

    @abstractmethod
    def _site_of(self, metal: str, site: str, oxide: str) -> Site | None:
        """From these parts of a key."""

    @abstractmethod
    def _has_the_atoms(self, numbers: np.ndarray) -> bool:
        """Whether a structure of these atomic numbers could be of this space."""

    @abstractmethod
    def _match(self, structure: Structure, overlay: Overlay) -> SiteMatch: ...

    @cached_property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(self.group(metal, site) for metal, site in self.scopes))

    @cached_property
    def metals(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(metal for metal, _ in self.scopes if metal))

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        return tuple(dict.fromkeys(site for _, site in self.scopes))

    @cached_property
    def count(self) -> int:
        """Of the distinct starts."""
        placements = {(site, n): site.count(n, points) for (site, n), points in self._start_points.items()}
        return sum(
            placements[site, n] * len(self._start_spins(metal, site, n))
            for (metal, site), scope in self.scopes.items()
            for n in scope.start_counts
        )

    def can_list(self, most: int) -> bool:
        """Whether the starts are at most so many, and can be told from their symmetry copies in seconds."""
        placements = sum(comb(len(points), n) for (_, n), points in self._start_points.items())
        return placements <= MAX_PLACEMENTS and self.count <= most

    @property
    def clean_key(self) -> str:
        return self.clean.key

    def state(self, key: str) -> PolaronState | None:
        """The state that a key names; None for a reference and for anything that is no key of this oxide."""
        if key not in self._states:
            self._states[key] = parse(key, self._site_of)
        return self._states[key]

    def known(self, key: str) -> PolaronState:
        """The state of a key that is known to name one."""
        state = self.state(key)
        assert state is not None, key
        return state

    def key_of(self, state: PolaronState) -> str:
        """A state's key, which then need not be parsed again."""
        key, site = state.key, state.site
        if key not in self._states:
            self._states[key] = PolaronState(state.metal, site, site.lowest(state.polarons)[0], state.spin)
        return key

    def bare(self, key: str) -> PolaronState | None:
        """The oxide without a defect that a reference's key names."""
        return self.clean if key == self.clean_key else None

    def holds(self, state: PolaronState) -> bool:
        """Whether the state's group is one of those searched."""
        return (state.metal, state.site) in self.scopes

    def structure(self, state: PolaronState) -> Structure:
        """The unrelaxed atoms that its job starts from."""
        return state.structure()

    def spins(self, metal: str, site: Site, polarons: int) -> tuple[int, ...]:
        """The plausible unpaired electrons of the metal, the likeliest first."""
        if not metal:
            return (0,)
        state = site.oxidation_state(polarons)
        given = self.config.moments.get(metal, {}).get(state)
        return tuple(dict.fromkeys(given or METALS[metal].usual_spins(state, len(site.ligands))))

    def searched_spins(self, metal: str, site: Site, polarons: int) -> tuple[int, ...]:
        return self.spins(metal, site, polarons)[: 1 if self.config.spins == "first" else None]

    def starts(self, every_spin: bool = False) -> Iterator[tuple[PolaronState, int]]:
        """Each distinct start with its degeneracy; with `every_spin`, also in the other spins that are searched."""
        for (metal, site), scope in self.scopes.items():
            for n in scope.start_counts:
                if (site, n) not in self._placements:
                    self._placements[site, n] = list(site.placements(n, scope.start_points))
                spins = self.searched_spins(metal, site, n) if every_spin else self._start_spins(metal, site, n)
                for polarons in self._placements[site, n]:
                    for spin in spins:
                        yield (state := PolaronState(metal, site, polarons, spin)), state.degeneracy

    def random_start(self, metal: str, site: Site, rng: np.random.Generator) -> PolaronState:
        """Its polarons lie nearer to the defect than chance would have them, as those of low states mostly do."""
        scope = self.scopes[metal, site]
        n, points = int(rng.choice(scope.start_counts)), scope.start_points
        reach_A = rng.uniform(1, 8)
        priority = np.nan_to_num(site.distances_A[points], posinf=0) / reach_A - rng.gumbel(size=len(points))
        spins = self.searched_spins(metal, site, n)
        polarons = tuple(np.sort(points[np.argsort(priority)[:n]]).tolist())
        return PolaronState(metal, site, polarons, spins[rng.integers(len(spins))])

    def moves(self, state: PolaronState) -> Iterator[PolaronState]:
        """The states with one polaron more, one less or one elsewhere, and those with another spin."""
        metal, site, taken = state.metal, state.site, set(state.polarons)
        scope = self.scopes[metal, site]
        free = [point for point in scope.move_points.tolist() if point not in taken]
        fewer = [taken - {point} for point in state.polarons]
        spins = {n: self.searched_spins(metal, site, n) for n in scope.move_counts}
        for polarons in (taken, *fewer, *(kept | {point} for kept in (taken, *fewer) for point in free)):
            for spin in spins.get(len(polarons), ()):
                if (polarons, spin) != (taken, state.spin):
                    yield PolaronState(metal, site, tuple(sorted(polarons)), spin)

    def match(self, structure: Structure, moments_muB: np.ndarray | None = None) -> SiteMatch | None:
        """A structure on its site; None if it is not of this oxide. The moments tell magnetic sublattices apart."""
        if not self._has_the_atoms(structure.numbers):
            return None
        first = None
        for overlay in self.oxide.crystal.overlays(structure, self.oxide.cation.number):
            found = self._match(structure, overlay)
            if not found.fault and found.keeps_the_order(moments_muB):
                return found
            if first is None or (first.site is None and found.site):
                first = found
        return first

    def _check_moments(self) -> None:
        for symbol, given in self.config.moments.items():
            if symbol not in METALS:
                raise InputError(f"moments: {symbol} is not a transition metal. Choose from {', '.join(METALS)}.")
            metal = METALS[symbol]
            for state, spins in given.items():
                if state > metal.highest_state:
                    raise InputError(f"moments.{symbol}: it can give {metal.highest_state} electrons, not {state}.")
                if not set(spins) <= set(possible := metal.possible_spins(state)):
                    raise InputError(
                        f"moments.{symbol}.{state}: with {metal.group - state} valence electrons left, "
                        f"the unpaired ones are among {list(possible)}, not {list(spins)}."
                    )

    def _start_spins(self, metal: str, site: Site, polarons: int) -> tuple[int, ...]:
        return self.spins(metal, site, polarons)[: None if self.config.spins == "all" else 1]

    @cached_property
    def _start_points(self) -> dict[tuple[Site, int], np.ndarray]:
        return {(site, n): scope.start_points for (_, site), scope in self.scopes.items() for n in scope.start_counts}
