"""Predicted energies, with their uncertainty, from what a campaign has found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Protocol

import numpy as np

from catsieve.features import Features
from catsieve.learn import gp
from catsieve.learn.predictive import Predictive
from catsieve.progress import Progress, silent
from catsieve.records import Findings
from catsieve.systems.base import System

# These bound the cost of a fit, which grows with the cube of its rows.
MAX_LABELS = 2000
MAX_BOUNDS = 300
FEW_LABELS = 600


class Prior(Protocol):
    def extend(self, keys: Sequence[str], features: Features) -> Features:
        """The features, with what cheaper energies say about the keys as further columns and terms."""


class Surrogate:
    """The Gaussian process of a System, fitted to findings. A prediction is never a label."""

    def __init__(
        self, system: System, findings: Findings, prior: Prior | None = None, max_labels: int = MAX_LABELS
    ) -> None:
        self._system, self._prior = system, prior
        keys, bounds_eV = _telling_labels(findings, max_labels), dict(list(escaped(findings).items())[:MAX_BOUNDS])
        # A System need not describe an empty list, so one key always goes along.
        features = self.describe([*keys, *bounds_eV] or system.examples()[:1])
        energies_eV = np.array([findings.energy_eV(key) for key in keys])
        self.process = gp.fit_robustly(features.values[: len(keys)], energies_eV, features.terms)
        if keys and bounds_eV:
            self.process = self.process.bounded(features.values[len(keys) :], np.array(list(bounds_eV.values())))

    def describe(self, keys: Sequence[str]) -> Features:
        """The System's descriptors, and the prior's."""
        return describe(self._system, keys, self._prior)

    def predict(self, keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The energy that a calculation of each key is expected to give, and its standard deviation, in eV."""
        return self.process.predict(self.describe(keys).values) if len(keys) else (np.empty(0), np.empty(0))

    def sample(self, keys: Sequence[str], n: int, rng: np.random.Generator) -> np.ndarray:
        """`n` joint draws, one a row, of the energies that calculating the keys would give, in eV."""
        if not len(keys):
            return np.empty((n, 0))
        posterior, rows = self._widened.beside(self.describe(keys).values)
        return self._predictive.over(posterior).draw(rows, n, rng)

    @cached_property
    def _widened(self) -> gp.GaussianProcess:
        return self.process.widened()

    @cached_property
    def _predictive(self) -> Predictive:
        return Predictive(self._widened.posterior, self._widened.amplitude_posterior, np.random.default_rng(0))


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Each label, predicted by a model that saw no label of its family."""

    keys: Sequence[str]
    true_eV: np.ndarray
    predicted_eV: np.ndarray
    sigma_eV: np.ndarray
    baseline_eV: np.ndarray
    """Without learning: the mean of the group's other labels, or the trend of the wide terms where there are none."""
    families: int
    groups: np.ndarray
    """The number of each key's group."""

    @property
    def ranked(self) -> np.ndarray:
        """Which keys are in a group that has something to rank."""
        return np.bincount(self.groups)[self.groups] > 1

    def centred_eV(self, energies_eV: np.ndarray) -> np.ndarray:
        """The energies of those keys, less their groups' means."""
        means_eV = np.bincount(self.groups, energies_eV) / np.bincount(self.groups)
        return (energies_eV - means_eV[self.groups])[self.ranked]

    def within_groups_eV(self, predicted_eV: np.ndarray) -> float | None:
        """The MAE of those keys, once each group's mean error is taken off."""
        return float(np.abs(self.centred_eV(predicted_eV - self.true_eV)).mean()) if self.ranked.any() else None


def held_out(
    system: System,
    findings: Findings,
    prior: Prior | None = None,
    folds: int = 5,
    seed: int = 0,
    progress: Progress = silent,
) -> CrossValidation | None:
    """Cross-validation with whole families held out; None with fewer than two families."""
    from catsieve.learn.validation import grouped_folds, out_of_fold

    keys = sorted(findings.labels)
    if not keys:
        return None
    features = describe(system, keys, prior)
    families = len(np.unique(features.families))
    if families < 2:
        return None
    group_of = {key: group for group, ranked in enumerate(findings.ranked().values()) for key in ranked}
    groups = np.array([group_of[key] for key in keys])
    true_eV = np.array([findings.energy_eV(key) for key in keys])
    wide = [term for term in features.terms if term.wide]
    rng = np.random.default_rng(seed)

    def predict(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, ...]:
        train = np.sort(rng.permutation(train)[:MAX_LABELS])
        values, energies_eV, new = features.values[train], true_eV[train], features.values[test]
        mean_eV, sigma_eV = gp.fit_robustly(values, energies_eV, features.terms).predict(new)
        trend_eV, _ = gp.fit(values, energies_eV, wide, noise=0.2).predict(new)
        counts = np.bincount(groups[train], minlength=len(keys))[groups[test]]
        sums_eV = np.bincount(groups[train], energies_eV, len(keys))[groups[test]]
        return mean_eV, sigma_eV, np.divide(sums_eV, counts, out=trend_eV, where=counts > 0)

    rows, predicted = out_of_fold(predict, grouped_folds(features.families, folds, seed), progress)
    mean_eV, sigma_eV, baseline_eV = predicted[:, rows.argsort()]
    return CrossValidation(keys, true_eV, mean_eV, sigma_eV, baseline_eV, families, groups)


def describe(system: System, keys: Sequence[str], prior: Prior | None) -> Features:
    """The System's descriptors, and the prior's."""
    features = system.describe(keys)
    return prior.extend(keys, features) if prior else features


def _telling_labels(findings: Findings, limit: int) -> list[str]:
    """At most `limit` labels. Of many, every third is from the top of a group, so any first part is a fair sample."""
    if len(findings.labels) <= min(limit, FEW_LABELS):
        return sorted(findings.labels)
    from_the_top = [key for keys in zip_longest(*findings.ranked().values()) for key in keys if key]
    at_random = [from_the_top[at] for at in np.random.default_rng(0).permutation(len(from_the_top))[:limit]]
    turns = zip_longest(from_the_top[:limit], at_random[::2], at_random[1::2])
    return list(dict.fromkeys(key for turn in turns for key in turn if key))[:limit]


def escaped(findings: Findings) -> dict[str, float]:
    """Starts that relaxed into something else, the latest first, with the energy at which each ended.

    Such a start is no stable structure, and lies at least that high.
    """
    ends_eV: dict[str, float] = {}
    for job, seen in sorted(findings.tried.items(), key=lambda item: (-item[1].result.finished_at_s, item[0].key)):
        energy_eV, elsewhere = seen.result.energy_eV, seen.outcome is not None and seen.outcome.key != job.key
        if job.role == "search" and seen.result.status == "done" and elsewhere and energy_eV is not None:
            ends_eV[job.key] = max(energy_eV, ends_eV.get(job.key, energy_eV))
    return {key: energy_eV for key, energy_eV in ends_eV.items() if key not in findings.labels}
