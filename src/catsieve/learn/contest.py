"""Which candidate is each group's minimum: probabilities, and the picks that most likely settle a group.

A group is settled in a joint sample of its candidates' energies if its best so far, or a job in flight,
lies within the tolerance of the sampled minimum. A pick is worth the share of samples that it would settle.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from catsieve.learn.gp import Posterior

SHORTLIST = 48
SAMPLES = 512
# The sizes of the terms are themselves uncertain, so errors are drawn from Student's t.
FREEDOM = 8
GROUPS_AT_ONCE = 64
# Beyond so many jobs in flight, what one more will teach about other groups no longer changes the order.
FORESEEN = 32
# Below this summed chance that a candidate beats the best, sampling has nothing to add.
NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class Field:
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


class Contest:
    """`best` is each group's lowest known energy, infinite where it has none."""

    def __init__(
        self, posterior: Posterior, field: Field, best: np.ndarray, tolerance: float, rng: np.random.Generator
    ) -> None:
        self._posterior, self._field, self._best, self._tolerance = posterior, field, best, tolerance
        self._promise = promise(field.group, field.mean, field.sigma, best, tolerance)
        self._risk = stdtr(FREEDOM, (best[field.group] - tolerance - field.mean) / field.sigma)
        self._lists = self._shortlists(rng)
        scale = np.sqrt(FREEDOM / rng.chisquare(FREEDOM, SAMPLES // 2))
        normals = (rng.standard_normal((self._lists.shape[1], SAMPLES // 2)) * scale).astype(np.float32)
        self._draws = np.hstack([normals, -normals])

        listed = np.zeros(len(field.rows) + 1, dtype=bool)
        listed[self._lists] = True
        listed = listed[:-1]
        on_list, beyond = self._summed_risk(listed), self._summed_risk(~listed & ~field.failed)
        beaten = np.minimum(on_list, 1)
        self._unsettled, self._worth = beaten.copy(), np.zeros(len(best))
        contested = np.flatnonzero(on_list > NEGLIGIBLE)
        self._kept: _Round | None = None
        for start in range(0, len(contested), GROUPS_AT_ONCE):
            self._kept = self._round(some := contested[start : start + GROUPS_AT_ONCE])
            beaten[some], self._unsettled[some], chances = self._kept.judge()
            self._worth[some] = chances.max(axis=1)
        # Candidates beyond the shortlist are taken to share their risk as much as those on it do.
        overlap = np.clip(-np.log1p(-np.minimum(beaten, 0.999)) / np.maximum(on_list, 1e-12), 0.05, 1)
        self._safe_beyond = np.where(np.isfinite(best), np.exp(-overlap * beyond), 1.0)
        self.reachable = np.where(np.isfinite(best), (1 - beaten) * self._safe_beyond, 0.0)
        """For each group, that no candidate which can still be run lies more than the tolerance below its best."""
        self.probability = self.reachable * np.exp(-self._summed_risk(field.failed, hazard=True))
        """The same over all candidates, the failed ones too."""

    def choose(self, n: int, room: np.ndarray, confidence: float | None) -> list[Choice]:
        """Up to `n` picks, at most `room` in each group, and none where a group will have reached `confidence`."""
        field, room = self._field, room.copy()
        free = (self._lists >= 0) & ~np.append(field.pending, True)[self._lists]
        enough = np.inf if confidence is None else confidence
        groups = np.flatnonzero((room > 0) & free.any(axis=1) & ((1 - self._unsettled) * self._safe_beyond < enough))
        if not n or not len(groups):
            return []
        hope = np.where(free, np.append(self._promise, 0)[self._lists], -np.inf).max(axis=1)
        groups = groups[np.lexsort((-hope[groups], -self._worth[groups]))][: max(min(n, GROUPS_AT_ONCE), 24, n)]
        kept = self._kept
        round_ = kept.among(groups) if kept and np.isin(groups, kept.groups).all() else self._round(groups)
        unsettled, chances = round_.judge()[1:]
        for index in np.flatnonzero(field.pending)[:FORESEEN]:
            round_.foresee(field.rows[index], field.group[index])
        # Where no sample speaks for any candidate, the most promising one goes first.
        tie_break = stdtr(FREEDOM, np.append(self._promise, 0)[round_.lists]) / SAMPLES
        chosen: list[Choice] = []
        while len(chosen) < n:
            if round_.changed:
                chances = round_.judge()[2]
            wanted = (room[groups] > 0) & ((1 - unsettled) * self._safe_beyond[groups] < enough)
            allowed = wanted[:, None] & (round_.lists >= 0) & ~round_.taken
            if not allowed.any():
                break
            at, place = np.unravel_index(np.where(allowed, chances + tie_break, -1).argmax(), chances.shape)
            index, before = int(round_.lists[at, place]), unsettled[at]
            round_.taken[at, place] = True
            room[groups[at]] -= 1
            unsettled[at], chances[at] = (part[0] for part in round_.among(groups[[at]]).judge()[1:])
            chosen.append(Choice(index, max(float(before - unsettled[at]), 0.0)))
            if len(chosen) < min(n, FORESEEN):
                round_.foresee(field.rows[index], field.group[index])
        return chosen

    def _summed_risk(self, counted: np.ndarray, hazard: bool = False) -> np.ndarray:
        risk = self._risk[counted]
        weights = -np.log1p(-np.minimum(risk, 1 - 1e-12)) if hazard else risk
        return np.bincount(self._field.group[counted], weights, len(self._best)).astype(float)

    def _shortlists(self, rng: np.random.Generator) -> np.ndarray:
        """Each group's jobs in flight and most promising candidates, padded with -1."""
        field = self._field
        usable = np.flatnonzero(~field.failed)
        jitter = 1e-6 * rng.random(len(field.rows))
        order = usable[np.lexsort((-(self._promise + jitter)[usable], ~field.pending[usable], field.group[usable]))]
        # Jobs in flight leave half of a list to the candidates that can be picked.
        order = order[~field.pending[order] | (ranks(field.group[order]) < SHORTLIST // 2)]
        places = ranks(field.group[order])
        lists = np.full((len(self._best), min(places.max(initial=0) + 1, SHORTLIST)), -1)
        short = places < SHORTLIST
        lists[field.group[order[short]], places[short]] = order[short]
        return lists

    def _round(self, groups: np.ndarray) -> "_Round":
        lists = self._lists[groups]
        rows = self._field.rows[lists]
        mean, covariance, explained = self._posterior.joint(rows)
        mean[lists < 0] = np.inf
        # Energies are taken from each group's lowest, so that single precision is enough for the samples.
        origin = np.minimum(mean.min(axis=1), self._best[groups])
        taken = self._field.pending[lists] & (lists >= 0)
        return _Round(
            self, groups, lists, mean - origin[:, None], covariance, explained, self._best[groups] - origin, taken
        )


class _Round:
    """The joint beliefs about some groups' shortlists, while a batch is being put together."""

    def __init__(
        self,
        contest: Contest,
        groups: np.ndarray,
        lists: np.ndarray,
        mean: np.ndarray,
        covariance: np.ndarray,
        explained: np.ndarray,
        best: np.ndarray,
        taken: np.ndarray,
    ) -> None:
        self.contest, self.groups, self.lists, self.taken = contest, groups, lists, taken
        self.mean, self.covariance, self.explained, self.best = mean, covariance, explained, best
        self.foreseen_covariance = covariance
        self.changed = False
        self._rows: list[int] = []
        self._groups: list[int] = []
        self._cross = np.empty((*lists.shape, 0))

    def among(self, groups: np.ndarray) -> "_Round":
        order = np.argsort(self.groups)
        at = order[np.searchsorted(self.groups, groups, sorter=order)]
        parts = self.groups, self.lists, self.mean, self.covariance, self.explained, self.best, self.taken
        return _Round(self.contest, *(part[at] for part in parts))

    def judge(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The shares of samples that the best leaves unsettled, that those taken do too, and that each would settle."""
        self.changed = False
        roots = np.linalg.cholesky(self.foreseen_covariance).astype(np.float32)
        samples = roots @ self.contest._draws + self.mean.astype(np.float32)[:, :, None]
        bar = samples.min(axis=1) + np.float32(self.contest._tolerance)
        beaten = self.best[:, None] > bar
        hits = samples <= bar[:, None, :]
        unsettled = beaten & ~(hits & self.taken[:, :, None]).any(axis=1)
        chances = np.bitwise_count(np.packbits(hits & unsettled[:, None, :], axis=2).view(np.uint64)).sum(axis=2)
        return beaten.mean(axis=1), unsettled.mean(axis=1), chances / SAMPLES

    def foresee(self, row: int, group: int) -> None:
        """Remove from other groups the uncertainty that this job's result will remove."""
        posterior = self.contest._posterior
        self._rows.append(row)
        self._groups.append(group)
        rows = np.array(self._rows)
        explained = posterior.explained(rows)
        listed = self.contest._field.rows[self.lists]
        column = posterior.prior(listed.ravel(), rows[-1:]).reshape(listed.shape) - self.explained @ explained[-1]
        self._cross = np.dstack([self._cross, column])
        among = posterior.prior(rows, rows) - explained @ explained.T + posterior.sizes.noise**2 * np.eye(len(rows))
        shares = self._cross @ np.linalg.inv(np.linalg.cholesky(among)).T
        shares *= (self.groups[:, None] != np.array(self._groups))[:, None, :]
        self.foreseen_covariance = self.covariance - shares @ shares.swapaxes(1, 2)
        self.changed = True


def promise(group: np.ndarray, mean: np.ndarray, sigma: np.ndarray, best: np.ndarray, tolerance: float) -> np.ndarray:
    """By how many standard deviations each candidate is expected to beat the others of its group."""
    lowest, shared = best - tolerance, np.full(len(best), np.inf)
    np.minimum.at(lowest, group, mean)
    np.minimum.at(shared, group, sigma)
    # What is uncertain about all of a group alike does not tell its candidates apart.
    own = np.where(np.isfinite(best[group]), sigma, np.sqrt(sigma**2 - shared[group] ** 2 + tolerance**2))
    return (lowest[group] - mean) / own


def ranks(sorted_groups: np.ndarray) -> np.ndarray:
    """The place of each entry within its run of equal groups."""
    return np.arange(len(sorted_groups)) - np.searchsorted(sorted_groups, sorted_groups)
