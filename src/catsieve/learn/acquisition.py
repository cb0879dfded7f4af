"""Which candidate is each group's minimum: probabilities, and the picks that most likely settle a group.

A group is settled in a joint sample of its candidates' energies if its best so far, or a job in flight,
lies within the tolerance of the sampled minimum. A pick is worth the share of samples that it would settle,
and part of the variance that it would remove from other groups' open comparisons.
"""

from dataclasses import dataclass

import numpy as np

from catsieve.learn.predictive import Predictive
from catsieve.learn.variance_reduction import Comparisons, VarianceReduction

SHORTLIST = 48
SAMPLES = 2048
ROWS_AT_ONCE = 384
RIVALS = 6
MAX_COMPARISONS = 400
REDUCTION_WEIGHT = 0.5
# Below this summed chance that a candidate beats the best, sampling has nothing to add.
NEGLIGIBLE = 1e-3
NO_CHANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The candidates whose energies are unknown: their rows in the kernel, groups and predictions."""

    rows: np.ndarray
    group: np.ndarray
    mean: np.ndarray
    sigma: np.ndarray
    pending: np.ndarray
    failed: np.ndarray
    """These cannot be picked, and stay unknown."""


@dataclass(frozen=True)
class Choice:
    index: int
    chance: float
    """That this pick settles its group, where the best so far and the jobs in flight do not."""
    variance_reduction: float
    """How many other groups' open comparisons its result is expected to decide."""


class Acquisition:
    """`best` is each group's lowest known energy, infinite where it has none. Sets of samples are kept as bits."""

    def __init__(
        self, predictive: Predictive, unknowns: Unknowns, best: np.ndarray, tolerance: float, rng: np.random.Generator
    ) -> None:
        self._unknowns, self._predictive = unknowns, predictive
        self._unlabelled = ~np.isfinite(best)
        gap = unknowns.mean - best[unknowns.group] + tolerance
        risk = predictive.cdf(-gap / unknowns.sigma)
        rare_risk = np.where(np.isfinite(gap), predictive.rare_risk(unknowns.rows, gap, unknowns.sigma), 0)

        z = z_scores(unknowns.group, unknowns.mean, unknowns.sigma, best, tolerance)
        may_gain = rare_risk > NO_CHANCE
        z[may_gain] = np.maximum(z[may_gain], predictive.quantile(rare_risk[may_gain]))
        self._lists = lists = _shortlists(unknowns, z + 1e-6 * rng.random(len(z)), len(best))
        self._taken = self._listed(unknowns.pending, True)
        self._rare = self._listed(rare_risk)
        # Where no sample speaks for any candidate, the most promising one goes first.
        self._tie_break = predictive.cdf(self._listed(z)) / SAMPLES

        # Each list is sampled as far as its last candidate that has a chance.
        has_chance = self._listed(risk) > NO_CHANCE
        reach = np.logical_or.accumulate(has_chance[:, ::-1], axis=1)[:, ::-1]
        in_reach = np.isin(np.arange(len(risk)), lists[reach])
        on_list = self._by_group(risk, in_reach)
        beyond = self._by_group(risk, ~in_reach & ~unknowns.failed)
        sampled = on_list > NEGLIGIBLE
        self._hits = np.zeros((*lists.shape, SAMPLES // 64), dtype=np.uint64)
        self._beaten = np.zeros((len(best), SAMPLES // 64), dtype=np.uint64)
        self._sample(np.where(sampled, reach.sum(axis=1), 0), best, tolerance, rng)

        # Independent risks would leave exp(-Σ risk). Candidates beyond the list are taken to share theirs as much as
        # those on it do, whose hazard -log(1 - beaten) the samples have measured.
        beaten = _share(self._beaten)
        measured = -np.log1p(-np.minimum(beaten, 0.999))
        overlap = np.minimum((1 / SAMPLES + measured) / (1 / SAMPLES + on_list), 1)
        hazard = np.where(sampled, overlap * beyond, on_list + beyond)
        hazard = hazard + self._by_group(rare_risk, ~unknowns.failed)
        self._safe_beyond = np.where(self._unlabelled, 1, np.exp(-hazard))
        self.reachable = np.where(self._unlabelled, 0, (1 - beaten) * self._safe_beyond)
        """For each group, that no candidate which can still be run lies more than the tolerance below its best."""
        self.probability = self.reachable * np.maximum(1 - self._by_group(risk, unknowns.failed), 0)
        """The same over all candidates, the failed ones too."""

    def _listed(self, values: np.ndarray, padding: float = 0) -> np.ndarray:
        """The candidates' values in the shape of the shortlists."""
        return np.append(values, padding)[self._lists]

    def _by_group(self, values: np.ndarray, some: np.ndarray) -> np.ndarray:
        return np.bincount(self._unknowns.group[some], values[some], len(self._lists))

    def _sample(self, lengths: np.ndarray, best: np.ndarray, tolerance: float, rng: np.random.Generator) -> None:
        """Mark the samples in which each group's best is beaten, and those in which each candidate is a hit."""
        unknowns = self._unknowns
        innovations = self._predictive.innovations(self._lists.shape[1], SAMPLES, rng)
        waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        while len(waiting):
            width = lengths[waiting[0]]
            some, waiting = np.split(waiting, [ROWS_AT_ONCE // width])
            lists = self._lists[some, :width]
            origin = np.minimum(unknowns.mean[lists[:, 0]], best[some])
            samples = self._predictive.draw_sets(unknowns.rows[lists], innovations, origin)
            samples[np.arange(width) >= lengths[some, None]] = np.inf
            bar = samples.min(axis=1) + np.float32(tolerance)
            self._beaten[some] = _bits((best[some] - origin)[:, None] > bar)
            self._hits[some, :width] = _bits(samples <= bar[:, None])

    def choose(self, n: int, room: np.ndarray, confidence: float | None, cost: np.ndarray) -> list[Choice]:
        """Up to `n` picks, at most `room` in each group, and none where a group is set to reach `confidence`.

        Each is the one that is worth most for its `cost`.
        """
        room, taken, hits = room.copy(), self._taken.copy(), self._hits
        unsettled = self._beaten & ~np.bitwise_or.reduce(np.where(taken[:, :, None], hits, np.uint64(0)), axis=1)
        chances = _share(hits & unsettled[:, None])
        reduction = self._variance_reduction(unsettled, chances) if n else None
        safe = self._safe_beyond * np.exp((self._rare * taken).sum(axis=1))
        chosen: list[Choice] = []
        while len(chosen) < n:
            wanted = (room > 0) & ((1 - _share(unsettled)) * safe < (confidence or np.inf))
            reduced = reduction.of(self._lists) if reduction else np.zeros(chances.shape)
            gains = chances + self._rare
            worth = np.where(wanted[:, None] & ~taken, gains + self._tie_break + REDUCTION_WEIGHT * reduced, -1)
            worth /= self._listed(cost, 1)
            group, place = np.unravel_index(worth.argmax(), worth.shape)
            if worth[group, place] < 0:
                break
            index = int(self._lists[group, place])
            chosen.append(Choice(index, float(gains[group, place]), float(reduced[group, place])))
            taken[group, place] = True
            room[group] -= 1
            safe[group] *= np.exp(self._rare[group, place])
            unsettled[group] &= ~hits[group, place]
            chances[group] = _share(hits[group] & unsettled[group])
            if reduction:
                reduction.condition_on(index)
        return chosen

    def _variance_reduction(self, unsettled: np.ndarray, chances: np.ndarray) -> VarianceReduction | None:
        """The open comparisons: does one of a group's chief rivals beat its best, or else its favourite?"""
        unknowns, lists, every = self._unknowns, self._lists, np.arange(len(self._lists))
        if not len(self._predictive.posterior.rows) or not chances.any():
            return None
        favourite = chances.argmax(axis=1)
        left = unsettled & ~np.where(self._unlabelled[:, None], self._hits[every, favourite], np.uint64(0))
        rivals, stakes = np.empty((2, len(lists), RIVALS))
        for turn in range(RIVALS):
            shares = _share(self._hits & left[:, None])
            place = shares.argmax(axis=1)
            rivals[:, turn], stakes[:, turn] = lists[every, place], shares[every, place]
            left &= ~self._hits[every, place]
        group, rank = _largest(stakes)
        against = np.where(self._unlabelled[group], lists[group, favourite[group]], -1)
        eligible = lists[_largest(chances)]
        pending = np.flatnonzero(unknowns.pending)[:MAX_COMPARISONS]
        comparisons = Comparisons(rivals[group, rank].astype(int), against, stakes[group, rank])
        reduction = VarianceReduction(
            self._predictive.posterior, unknowns.rows, unknowns.group, np.union1d(eligible, pending), comparisons
        )
        for index in pending:
            reduction.condition_on(index)
        return reduction


def _largest(shares: np.ndarray) -> tuple[np.ndarray, ...]:
    order = np.argsort(-shares, axis=None, kind="stable")[: min(MAX_COMPARISONS, np.count_nonzero(shares))]
    return np.unravel_index(order, shares.shape)


def _shortlists(unknowns: Unknowns, z: np.ndarray, groups: int) -> np.ndarray:
    """Each group's jobs in flight and most promising candidates, padded with -1."""
    usable = np.flatnonzero(~unknowns.failed)
    order = usable[np.lexsort((-z[usable], ~unknowns.pending[usable], unknowns.group[usable]))]
    # Jobs in flight leave half of a list to the candidates that can be picked.
    order = order[~unknowns.pending[order] | (_ranks(unknowns.group[order]) < SHORTLIST // 2)]
    places = _ranks(unknowns.group[order])
    lists = np.full((groups, min(places.max(initial=0) + 1, SHORTLIST)), -1)
    short = places < SHORTLIST
    lists[unknowns.group[order[short]], places[short]] = order[short]
    return lists


def _bits(marks: np.ndarray) -> np.ndarray:
    return np.packbits(marks, axis=-1).view(np.uint64)


def _share(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=-1) / SAMPLES


def z_scores(group: np.ndarray, mean: np.ndarray, sigma: np.ndarray, best: np.ndarray, tolerance: float) -> np.ndarray:
    """By how many standard deviations each candidate is expected to beat the others of its group."""
    lowest, shared = best - tolerance, np.full(len(best), np.inf)
    np.minimum.at(lowest, group, mean)
    np.minimum.at(shared, group, sigma)
    # What is uncertain about all of a group alike does not tell its candidates apart.
    own = np.where(np.isfinite(best[group]), sigma, np.sqrt(sigma**2 - shared[group] ** 2 + tolerance**2))
    return (lowest[group] - mean) / own


def contenders(group: np.ndarray, z: np.ndarray) -> np.ndarray:
    """By falling z-score: each group's first few, and all but those whose chances add up to a negligible one."""
    order = np.lexsort((-z, group))
    groups, chances = group[order], Predictive.cdf(z[order])
    before = np.cumsum(chances) - chances
    from_here_on = np.cumsum(np.bincount(groups, chances))[groups] - before
    kept = order[(from_here_on > NEGLIGIBLE) | (_ranks(groups) < RIVALS)]
    return kept[np.argsort(-z[kept], kind="stable")]


def _ranks(sorted_groups: np.ndarray) -> np.ndarray:
    """The place of each entry within its run of equal groups."""
    return np.arange(len(sorted_groups)) - np.searchsorted(sorted_groups, sorted_groups)
