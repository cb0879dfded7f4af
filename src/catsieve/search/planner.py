"""What to calculate next, as a pure function of what is known."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from catsieve.campaign.search import SearchConfig
from catsieve.learn.acquisition import Acquisition, Choice, Unknowns, contenders, z_scores
from catsieve.learn.gp import Posterior
from catsieve.learn.predictive import Predictive
from catsieve.records import Findings, Job, Pick
from catsieve.search.costs import Costs, expected_costs
from catsieve.search.surrogate import MAX_LABELS, Prior, Surrogate, escaped
from catsieve.systems.base import System

# A plan's model holds so many labels, or three for each group if that is more, and then its cost stops growing.
PLANNING_LABELS = 1000
# With twice as many labels, a model of these first sets the hopeless candidates aside.
SCREENING_LABELS = 300
MAX_PAIRS = 30_000_000
"""Of the candidates that the screening keeps, and the labels."""
OPTIMISM = 2.0


@dataclass(frozen=True)
class Plan:
    picks: Sequence[Pick]
    probability: Mapping[str, float | None]
    """For each group, that its best so far is within the tolerance of its minimum; None where none is claimed."""
    closed: frozenset[str]
    """Groups whose search has ended."""
    stop: str = ""
    """Why nothing more is worth running, if so."""
    gains: Mapping[str, float] = field(default_factory=dict)
    """For the key of each pick of the search, the chance that it finds a minimum which the picks before it do not."""
    core_hours: Mapping[str, float] = field(default_factory=dict)
    """What each of those is expected to cost; empty until enough jobs have recorded theirs."""


def plan(
    system: System,
    findings: Findings,
    pending: Sequence[Job],
    n: int,
    search: SearchConfig,
    prior: Prior | None = None,
) -> Plan:
    """At most `n` jobs to start beside the `pending` ones, and how sure each group's minimum is."""
    state = _Search(system, findings, pending, search, prior)
    closed = frozenset(group for group, ended in zip(state.groups, state.ended, strict=True) if ended)
    paid = {*findings.tried, *pending}
    due = {
        pick.job: pick
        for pick in system.follow_ups(findings, closed, state.score)
        if pick.job not in paid and not (pick.job == Job(pick.job.key) and pick.job.key in findings.labels)
    }
    picks = list(due.values())[:n]
    chosen = {state.keys[choice.index]: choice for choice in state.choose(n - len(picks))}
    chosen = {key: choice for key, choice in chosen.items() if Job(key) not in due}
    picks += map(state.pick, chosen.values())
    gains = {key: choice.chance for key, choice in chosen.items()}
    costs = state.costs.core_hours if chosen else None
    core_hours = {} if costs is None else {key: float(costs[choice.index]) for key, choice in chosen.items()}
    probability = {
        group: float(chance) if state.complete else None
        for group, chance in zip(state.groups, state.acquisition.probability, strict=True)
    }
    finished = not (pending or due) and state.ended.all()
    return Plan(picks, probability, closed, state.why_finished() if finished else "", gains, core_hours)


class _Search:
    """The state of the search in every group. Groups are numbered in the System's order."""

    def __init__(
        self, system: System, findings: Findings, pending: Sequence[Job], search: SearchConfig, prior: Prior | None
    ) -> None:
        self.system, self.findings, self.search, self.prior = system, findings, search, prior
        self.groups = list(system.groups())
        self.ranked = findings.ranked()
        self.best_eV = np.array(
            [findings.energy_eV(self.ranked[group][0]) if group in self.ranked else np.inf for group in self.groups]
        )
        self.surrogate = Surrogate(system, findings, prior, min(max(PLANNING_LABELS, 3 * len(self.groups)), MAX_LABELS))
        self.process = self.surrogate.process.widened()
        self._scored: set[str] = set()
        self.score = self._optimistic_eV if findings.labels else None
        seeds = np.random.SeedSequence([search.seed, len(findings.labels), len(findings.tried)]).spawn(2)
        pool = system.pool(findings, self.score, np.random.default_rng(seeds[0]))
        self.complete = pool.complete

        known = {*findings.labels, *escaped(findings)}
        flying = {job.key: self._group_of(job.key) for job in pending if job.role == "search"}
        failed = {job.key for job in findings.tried if job.role == "search"} - known - flying.keys()
        number = {group: index for index, group in enumerate(self.groups)}
        offered = dict(zip(pool.keys, pool.groups, strict=True)) | dict(sorted(flying.items()))
        self.keys = [key for key, group in offered.items() if group in number and key not in known]
        group = np.array([number[offered[key]] for key in self.keys], dtype=int)
        self.posterior, rows, mean_eV, sigma_eV = self._predict(group)
        marks = (np.array([key in keys for key in self.keys], dtype=bool) for keys in (flying, failed))
        self.unknowns = Unknowns(rows, group, mean_eV, sigma_eV, *marks)
        rng = np.random.default_rng(seeds[1])
        predictive = Predictive(self.posterior, self.process.amplitude_posterior, rng)
        self.acquisition = Acquisition(predictive, self.unknowns, self.best_eV, search.tolerance_eV, rng)

        in_flight = Counter(flying.values())
        busy = np.array([in_flight[name] for name in self.groups], dtype=int)
        free = ~self.unknowns.pending & ~self.unknowns.failed
        self.room = np.bincount(group[free], minlength=len(self.groups))
        # Extras have no end, so even without `stop` they wait for a doubt. The other candidates then fill the batch.
        self.confidence = search.confidence if self.complete and (search.stop or pool.extras) else None
        self.fillers = np.empty(0, dtype=int)
        if self.confidence:
            self.room[self.acquisition.reachable >= self.confidence] = 0
            if not search.stop:
                self.fillers = np.flatnonzero(free & ~np.isin(self.keys, list(pool.extras)))
        elif search.stop:
            self.room = np.clip(search.patience - self._fruitless() - busy, 0, self.room)
        self.ended = (self.room == 0) & (busy == 0)
        self.ended[group[self.fillers]] = False

    @cached_property
    def costs(self) -> Costs:
        kernel = self.posterior.kernel
        return expected_costs(self.system, self.findings, kernel.values[self.unknowns.rows], kernel.terms)

    def choose(self, n: int) -> list[Choice]:
        if n <= 0:
            return []
        room = self.room
        if not self.complete:
            # Groups whose sample the System has refined on the surrogate go before those that it drew blindly.
            refined = self.unknowns.group[[key in self._scored for key in self.keys]]
            focused = room * np.isin(np.arange(len(room)), refined)
            room = focused if focused.sum() >= n else room
        chosen = self.acquisition.choose(n, room, self.confidence, self.costs.relative)
        left = np.setdiff1d(self.fillers, [choice.index for choice in chosen])
        above_best_eV = self.unknowns.mean[left] - np.nan_to_num(self.best_eV[self.unknowns.group[left]], posinf=0)
        return chosen + [Choice(int(index), 0.0, 0.0) for index in left[np.argsort(above_best_eV)[: n - len(chosen)]]]

    def why_finished(self) -> str:
        search = self.search
        if not self.complete and search.stop:
            return (
                f"No group has gained {search.tolerance_eV:g} eV in its last {search.patience} calculations, or has "
                "a candidate left. The space is too large to list, so lower structures may exist."
            )
        if not search.stop:
            beyond = "of the space has been tried, and nothing beyond it is likely to lie lower"
            return f"Every candidate {beyond if self.confidence else 'that the search can reach has been tried'}."
        sure = f"within {search.tolerance_eV:g} eV of its minimum with a probability of at least {search.confidence:g}"
        if unsure := int((self.acquisition.probability < search.confidence).sum()):
            return (
                f"Nothing more is worth running, but {unsure} of {len(self.groups)} groups are not settled: their "
                "calculations failed or gave no valid structure."
            )
        return f"Each group's best is {sure}."

    def _group_of(self, key: str) -> str:
        candidate = self.system.candidate(key)
        return (candidate.group if candidate else None) or ""

    def _optimistic_eV(self, keys: Sequence[str]) -> np.ndarray:
        self._scored.update(keys)
        mean_eV, sigma_eV = self.surrogate.predict(keys)
        return mean_eV - OPTIMISM * sigma_eV

    def _predict(self, group: np.ndarray) -> tuple[Posterior, np.ndarray, np.ndarray, np.ndarray]:
        process = self.process
        values = self.surrogate.describe(self.keys).values if self.keys else process.values[:0]
        posterior, rows = process.beside(values)
        labels = len(process.y)
        if labels <= 2 * SCREENING_LABELS or len(rows) <= 2 * labels:
            return posterior, rows, *posterior.predict(rows)
        some = np.arange(SCREENING_LABELS)
        rough = Posterior(posterior.kernel, process.amplitudes, some, process.y[some], process.extra_variance[some])
        mean_eV, sigma_eV = rough.predict(rows)
        z = z_scores(group, mean_eV, sigma_eV, self.best_eV, self.search.tolerance_eV)
        close = contenders(group, z)[: MAX_PAIRS // labels]
        mean_eV[close], sigma_eV[close] = posterior.predict(rows[close])
        return posterior, rows, mean_eV, sigma_eV

    def _fruitless(self) -> np.ndarray:
        """How many jobs each group has finished since it came within the tolerance of its present best."""
        since_s = {}
        for group, keys in self.ranked.items():
            bar_eV = self.findings.energy_eV(keys[0]) + self.search.tolerance_eV
            close = [key for key in keys if self.findings.energy_eV(key) <= bar_eV]
            since_s[group] = min(self.findings.labels[key].result.finished_at_s for key in close)
        counts = Counter[str]()
        for job, seen in self.findings.tried.items():
            if job.role == "search":
                found = seen.outcome.group if seen.outcome and seen.outcome.key == job.key else None
                group = found or self._group_of(job.key)
                counts[group] += seen.result.finished_at_s > since_s.get(group, -np.inf)
        return np.array([counts[group] for group in self.groups], dtype=int)

    def pick(self, choice: Choice) -> Pick:
        at = self.unknowns.group[choice.index]
        job, group = Job(self.keys[choice.index]), self.groups[at]
        mean_eV, sigma_eV = float(self.unknowns.mean[choice.index]), float(self.unknowns.sigma[choice.index])
        if group in self.ranked:
            gap_eV = mean_eV - self.best_eV[at]
            side = "below" if gap_eV < 0 else "above"
            reason = f"predicted {abs(gap_eV):.2f} ± {sigma_eV:.2f} eV {side} the best of {group}"
            if self.complete:
                reason += (
                    f"; that best is the minimum with {_percent(self.acquisition.probability[at])} probability, "
                    f"and this job would add {_percent(choice.chance)}"
                )
        else:
            reason = f"{group} has no result yet, and this is its most promising candidate not yet started"
        if choice.variance_reduction >= 0.1:
            reason += "; it also narrows what other groups leave open"
        if not self.findings.labels:
            return Pick(job, reason)
        return Pick(job, reason, predicted_eV=mean_eV, sigma_eV=sigma_eV)


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"
