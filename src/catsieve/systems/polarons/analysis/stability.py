"""Which states survive a relaxation, as far as a campaign's results tell.

An electron hops to a neighbouring cation, or passes to or from the metal, once that gains more than a threshold λ. In
Marcus's theory λ is the reorganisation energy, at which the barrier vanishes (Rev. Mod. Phys. 65, 599 (1993)). It is
taken to be about the same for all steps in one oxide. So a start that left lies at least λ above where it ended, and
no neighbour of a calculated state lies more than λ below that. These bounds give λ, and sharpen the surrogate.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import erfcx, ndtr

from catsieve.records import Findings, Job
from catsieve.search.surrogate import MAX_BOUNDS, Surrogate, escaped
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.polarons.spins import is_other_spin
from catsieve.systems.polarons.system import Polarons

HOP_OVER_NEAREST = 1.25
# From a polaron that hardly binds to one that nothing moves, each as likely as the next.
THRESHOLDS_EV = np.geomspace(0.03, 2.0, 32)
THRESHOLD_SPREAD = 0.15
"""How much λ differs from step to step, as a share of it."""
STRAY_SHARE = 0.02
"""Of the results that follow no such rule."""
SAFE_QUANTILE = 0.2


class StateEnergies:
    """Those of the calculated states, and the surrogate's for all others."""

    def __init__(self, system: Polarons, findings: Findings) -> None:
        self.findings, self.escaped_eV, self._describe = findings, escaped(findings), system.describe
        trusted = {key: seen for key, seen in findings.labels.items() if key not in findings.unconfirmed}
        self._process = Surrogate(system, Findings(trusted)).process.widened()
        self._means_eV: dict[str, float] = {}

    def is_known(self, key: str) -> bool:
        """Whether it is calculated, or known not to survive."""
        return key in self.findings.labels or key in self.escaped_eV

    def mean_eV(self, keys: Sequence[str]) -> list[float]:
        labels, means_eV = self.findings.labels, self._means_eV
        if new := [key for key in dict.fromkeys(keys) if key not in labels and key not in means_eV]:
            means_eV |= zip(new, self._process.predict(self._describe(new).values)[0].tolist(), strict=True)
        return [labels[key].energy_eV if key in labels else means_eV[key] for key in keys]

    def joint(self, keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        return self._process.joint(self._describe(keys).values)

    def bound(self, keys: Sequence[str], at_least_eV: np.ndarray) -> None:
        self._process, self._means_eV = self._process.bounded(self._describe(keys).values, at_least_eV), {}


class Descents:
    """The steps between the states of one group, whose `calculated` keys come lowest first."""

    def __init__(self, space: PolaronSpace, energies: StateEnergies, calculated: Sequence[str]) -> None:
        self.space, self.energies, self.calculated = space, energies, calculated
        states = [space.known(key) for key in calculated]
        self._best = states[0]
        self._spins = {len(state.polarons): state.spin for state in reversed(states)}

    def in_its_spin(self, key: str) -> str:
        """The same placement, in the spin of the lowest calculated state of its charge, or else the likeliest."""
        state = self.space.known(key)
        return self.space.key_of(replace(state, spin=self._spin(len(state.polarons))))

    def downhill(self, keys: Sequence[str], steps: int) -> dict[str, list[str]]:
        """For each state on the way down from these, its lowest neighbour with each number of polarons."""
        found: dict[str, list[str]] = {}
        for _ in range(steps):
            around = {key: self._neighbours(key) for key in keys}
            every = [*keys, *(step for kinds in around.values() for alike in kinds for step in alike)]
            mean_eV = dict(zip(every, self.energies.mean_eV(every), strict=True))
            found |= {key: [min(alike, key=mean_eV.__getitem__) for alike in around[key]] for key in keys}
            lower = (step for key in keys for step in found[key] if mean_eV[step] < mean_eV[key])
            keys = [key for key in dict.fromkeys(lower) if key not in found]
        return found

    def bounds(self) -> Iterator[tuple[str, float, int]]:
        """A key, an energy and a sign: the key lies above that energy plus the sign times λ."""
        space, findings, best = self.space, self.energies.findings, self._best
        for key, end_eV in self.energies.escaped_eV.items():
            start, seen = space.state(key), findings.tried.get(Job(key))
            end = space.state(seen.outcome.key or "") if seen and seen.outcome else None
            if start and end and start.metal == best.metal and start.site is end.site is best.site:
                yield key, end_eV, int(start.polarons != end.polarons and not is_other_spin(space, start))
        held = [key for key in self.calculated[:MAX_BOUNDS] if key == self.in_its_spin(key)]
        for key, steps in self.downhill(held if space.holds(best) else [], 1).items():
            yield from ((step, findings.energy_eV(key), -1) for step in steps)

    def _spin(self, polarons: int) -> int:
        if polarons not in self._spins:
            self._spins[polarons] = self.space.spins(self._best.metal, self._best.site, polarons)[0]
        return self._spins[polarons]

    def _neighbours(self, key: str) -> list[list[str]]:
        """The keys one step away, by their number of polarons."""
        state, apart_A, by_count = self.space.known(key), self.space.oxide.distances_A, defaultdict(list)
        here = set(state.polarons)
        for move in self.space.moves(state):
            n, changed = len(move.polarons), tuple(here.symmetric_difference(move.polarons))
            if move.spin == self._spin(n) and (len(changed) == 1 or (changed and apart_A[changed] < self._hop_A)):
                by_count[n].append(self.space.key_of(move))
        return list(by_count.values())

    @cached_property
    def _hop_A(self) -> float:
        cations = self._best.site.cations
        apart_A = self.space.oxide.distances_A[np.ix_(cations, cations)]
        return HOP_OVER_NEAREST * float(apart_A[apart_A > 0].min(initial=np.inf))


def learn_threshold(
    energies: StateEnergies, groups: Sequence[Descents], count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` draws of λ in eV. From here on, `energies` keeps to the bounds that most of the draws agree on."""
    bounds = [bound for descents in groups for bound in descents.bounds()]
    if not bounds:
        return rng.choice(THRESHOLDS_EV, count)
    keys, bases, signs = zip(*(bounds[at] for at in rng.permutation(len(bounds))[:MAX_BOUNDS]), strict=True)
    base_eV, sign = np.array(bases), np.array(signs)
    mean_eV, covariance = energies.joint(keys)
    evidence = np.array(
        [
            _log_chance_above(mean_eV, covariance + np.diag((THRESHOLD_SPREAD * one * sign) ** 2), base_eV + one * sign)
            for one in THRESHOLDS_EV
        ]
    )
    weights = np.exp(evidence - evidence.max())
    draws_eV = rng.choice(THRESHOLDS_EV, count, p=weights / weights.sum())
    low_eV, high_eV = np.quantile(draws_eV, [SAFE_QUANTILE, 1 - SAFE_QUANTILE])
    unknown = np.array([key not in energies.findings.labels for key in keys])
    if unknown.any():
        at_least_eV = base_eV + sign * np.where(sign > 0, low_eV, high_eV)
        energies.bound(list(compress(keys, unknown)), at_least_eV[unknown])
    return draws_eV


def _log_chance_above(mean: np.ndarray, covariance: np.ndarray, at_least: np.ndarray) -> float:
    """That a normal vector meets all its bounds: the chance of each, given those before it by their moments."""
    total, sigma = 0.0, np.sqrt(covariance.diagonal())
    for row in np.argsort((mean - at_least) / sigma):
        variance = covariance[row, row]
        margin = (mean[row] - at_least[row]) / np.sqrt(variance)
        total += np.log(STRAY_SHARE + (chance := ndtr(margin)))
        if STRAY_SHARE < chance < 0.99:
            push = np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))
            mean = mean + covariance[row] * push / np.sqrt(variance)
            covariance = covariance - np.outer(covariance[row], covariance[row]) * push * (push + margin) / variance
    return total
