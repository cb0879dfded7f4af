"""The energy window of each oxidation state, and where two overlap, as running every start would give them.

A search calculates few of a group's states. For the others, energies are drawn from the surrogate, and in each draw
the starts relax by the rule in `stability`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
from ase.units import kB

from catsieve.chemistry.energies import spread
from catsieve.records import Findings
from catsieve.systems.polarons.analysis.stability import Descents, StateEnergies, learn_threshold
from catsieve.systems.polarons.pool import starts_of
from catsieve.systems.polarons.system import Polarons

DRAWS = 400
MOST_STARTS = 48
"""Of each oxidation state in a group, spread evenly from the lowest predicted to the highest."""
MOST_STEPS = 4
LIKELY, UNLIKELY = 0.5, 0.2


@dataclass(frozen=True)
class Window:
    """The states of one oxidation state that survive a relaxation. Energies are above the group's best."""

    oxidation_state: int
    states: int
    """How many are calculated."""
    lowest_eV: float | None
    highest_eV: float | None
    """Both are None where no state is expected to survive."""
    population: float
    lowest_sigma_eV: float | None
    highest_sigma_eV: float | None
    """Each is None where that edge is calculated."""
    probability: float
    """That any state survives."""


@dataclass(frozen=True)
class Overlap:
    oxidation_states: tuple[int, int]
    width_eV: float
    probability: float
    calculated: bool
    """Whether the calculated states show it by themselves."""

    def __str__(self) -> str:
        pair = "{} with {}".format(*self.oxidation_states)
        return pair if self.calculated else f"{pair} ({_chance(self.probability)})"


@dataclass(frozen=True)
class Competition:
    """Among the oxidation states of one group."""

    windows: Sequence[Window]
    overlaps: Sequence[Overlap]
    """Those more likely than not; or the likeliest, where some overlap is."""
    overlap_probability: float
    """That any two windows overlap."""
    overlap: str
    """The same in words, which are never empty."""


def _chance(probability: float) -> str:
    return "P < 0.01" if probability < 0.01 else "P > 0.99" if probability > 0.99 else f"P = {probability:.2f}"


def competitions(
    system: Polarons, findings: Findings, temperature_K: float, rng: np.random.Generator
) -> dict[str, Competition]:
    """For each group that has a result."""
    if not findings.labels:
        return {}
    energies, starts = StateEnergies(system, findings), defaultdict(list)
    for key, group in starts_of(system.space, rng).items():
        starts[group].append(key)
    descents = {name: Descents(system.space, energies, keys) for name, keys in findings.ranked().items()}
    thresholds_eV = learn_threshold(energies, list(descents.values()), DRAWS, rng)
    return {
        name: _Group(one, starts[name], rng).competition(thresholds_eV, temperature_K) for name, one in descents.items()
    }


class _Group:
    """The starts and calculated states of one group, what lies downhill of them, and draws of all their energies."""

    def __init__(self, descents: Descents, starts: Sequence[str], rng: np.random.Generator) -> None:
        self.space, energies, calculated = descents.space, descents.energies, descents.calculated
        self.untried = _some(descents, starts)
        downhill = descents.downhill(self.untried, MOST_STEPS)
        self.keys = list(dict.fromkeys(chain(calculated, downhill, *downhill.values())))
        self.index = {key: index for index, key in enumerate(self.keys)}
        self.calculated = np.arange(len(self.keys)) < len(calculated)
        self.gone = np.array([key in energies.escaped_eV for key in self.keys])
        draws_eV = np.tile(energies.mean_eV(self.keys), (DRAWS, 1))
        if unknown := self.keys[len(calculated) :]:
            root = np.linalg.cholesky(energies.joint(unknown)[1])
            draws_eV[:, ~self.calculated] += rng.normal(size=(DRAWS, len(unknown))) @ root.T
        self.above_eV = draws_eV - draws_eV[0, 0]
        self.next, self.gain_eV = self._best_steps(downhill)

    def competition(self, thresholds_eV: np.ndarray, temperature_K: float) -> Competition:
        survives = self._survivors(thresholds_eV)
        states = [self.space.known(key) for key in self.keys]
        charges = np.array([state.oxidation_state for state in states])
        surviving_eV = np.where(survives, self.above_eV, np.inf)
        weights = np.exp((surviving_eV.min(axis=1, keepdims=True) - surviving_eV) / (kB * temperature_K))
        weights *= [state.degeneracy for state in states]
        shares = (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
        windows, edges, calculated_edges = [], {}, {}
        for charge in np.unique(charges).tolist():
            own = charges == charge
            edges[charge] = lowest_eV, highest_eV = _edges(self.above_eV, survives & own)
            calculated_edges[charge] = _edges(self.above_eV[:1], self.calculated & own)
            exists = np.isfinite(lowest_eV)
            expected = exists.mean() >= UNLIKELY
            (low, low_sigma), (high, high_sigma) = (
                _estimate(edge_eV[exists]) if expected else (None, None) for edge_eV in (lowest_eV, highest_eV)
            )
            count, share = int((self.calculated & own).sum()), float(shares[own].sum())
            windows.append(Window(charge, count, low, high, share, low_sigma, high_sigma, float(exists.mean())))
        return _with_overlaps(windows, edges, calculated_edges)

    def _best_steps(self, downhill: Mapping[str, Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
        """In each draw, the lowest neighbour of each state, and how far below it that lies."""
        own = np.arange(len(self.keys))
        steps = np.tile(own[:, None], 4)
        for key, keys in downhill.items():
            steps[self.index[key], 1 : 1 + len(keys)] = [self.index[step] for step in keys]
        reached_eV = self.above_eV[:, steps]
        return steps[own, reached_eV.argmin(axis=2)], self.above_eV - reached_eV.min(axis=2)

    def _survivors(self, thresholds_eV: np.ndarray) -> np.ndarray:
        """In each draw, the states that are calculated or that an untried start ends in."""
        moves = ~self.calculated & (self.gone | (self.gain_eV > thresholds_eV[:, None]))
        goes_to = np.where(moves, self.next, np.arange(len(self.keys)))
        ends = np.tile(np.array([self.index[key] for key in self.untried], dtype=int), (DRAWS, 1))
        for _ in range(2 * MOST_STEPS):
            ends = np.take_along_axis(goes_to, ends, axis=1)
        survives = np.tile(self.calculated, (DRAWS, 1))
        np.put_along_axis(survives, ends, True, axis=1)
        return survives & ~self.gone


def _some(descents: Descents, starts: Sequence[str]) -> list[str]:
    """The starts that have not been run, each in its oxidation state's lowest spin."""
    energies, by_charge = descents.energies, defaultdict(list)
    keys = [key for key in dict.fromkeys(map(descents.in_its_spin, starts)) if not energies.is_known(key)]
    for _, key in sorted(zip(energies.mean_eV(keys), keys, strict=True)):
        by_charge[len(descents.space.known(key).polarons)].append(key)
    return [
        alike[at]
        for alike in by_charge.values()
        for at in np.unique(np.linspace(0, len(alike) - 1, MOST_STARTS).round().astype(int))
    ]


Edges = tuple[np.ndarray, np.ndarray]
"""In each draw, a window's lowest and highest energy; infinite where it has no state."""


def _edges(above_eV: np.ndarray, members: np.ndarray) -> Edges:
    return np.where(members, above_eV, np.inf).min(axis=1), np.where(members, above_eV, -np.inf).max(axis=1)


def _estimate(draws_eV: np.ndarray) -> tuple[float, float | None]:
    """The median, which is a calculated energy wherever most draws agree with that, and the RMS distance from it."""
    median_eV = float(np.median(draws_eV))
    return median_eV, spread(draws_eV, median_eV)


def _width_eV(one: Edges, other: Edges) -> np.ndarray:
    return np.minimum(one[1], other[1]) - np.maximum(one[0], other[0])


def _with_overlaps(windows: list[Window], edges: Mapping[int, Edges], calculated: Mapping[int, Edges]) -> Competition:
    found, any_pair = [], np.zeros(DRAWS, dtype=bool)
    for one, other in combinations(edges, 2):
        widths_eV = _width_eV(edges[one], edges[other])
        if (met := widths_eV >= 0).any():
            shown = bool(_width_eV(calculated[one], calculated[other])[0] >= 0)
            found.append(Overlap((one, other), float(np.median(widths_eV[met])), float(met.mean()), shown))
        any_pair |= met
    probability = float(any_pair.mean())
    if probability >= LIKELY:
        bar = min(LIKELY, max(overlap.probability for overlap in found))
        likely = [overlap for overlap in found if overlap.probability >= bar]
        return Competition(windows, likely, probability, ", ".join(map(str, likely)))
    if len(windows) == 1:
        words = "one oxidation state"
    elif all(
        window.probability in (0, 1) and not (window.lowest_sigma_eV or window.highest_sigma_eV) for window in windows
    ):
        words = "none"
    else:
        words = f"{'unlikely' if probability < UNLIKELY else 'undecided'} ({_chance(probability)})"
    return Competition(windows, [], probability, words)
