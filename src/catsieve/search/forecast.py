"""What the search expects of the candidates that it has not calculated, for the error bars of derived numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from copy import copy
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Self

import numpy as np

from catsieve.campaign.search import SearchConfig
from catsieve.chemistry.energies import DRAWS
from catsieve.records import Findings, Job
from catsieve.systems.base import System

if TYPE_CHECKING:
    from catsieve.search.surrogate import Prior, Surrogate

OPTIMISM = 2.0  # standard deviations


class SurrogateForecast:
    """`chemistry.energies.Forecast` from the surrogate. Nothing is fitted or listed before it is needed.

    Args:
        system: The campaign's System.
        findings: Its results under one Method.
        search: Gives the tolerance, the confidence and the seed.
        settled: Gives the groups whose minimum counts as found.
        prior: Gives the cheaper energies that guide the search, if any.
    """

    def __init__(
        self,
        system: System,
        findings: Findings,
        search: SearchConfig,
        settled: Callable[[], Set[str]] = frozenset,
        prior: Callable[[], Prior | None] = lambda: None,
    ) -> None:
        self._system, self._findings, self._get_prior, self._seed = system, findings, prior, search.seed
        self._settled, self._surrogate, self._rivals = cache(settled), cache(self._fit), cache(self._list_rivals)
        self._predicted_eV: dict[str, tuple[float, float]] = {}
        self.tolerance_eV, self.confidence = search.tolerance_eV, search.confidence
        self.rng = np.random.default_rng(search.seed)

    def afresh(self) -> Self:
        """Its draws start over, so that no number depends on what was asked before. All that is fitted is shared."""
        forecast = copy(self)
        forecast.rng = np.random.default_rng(self._seed)
        return forecast

    def settled(self, group: str | None) -> bool:
        return group in self._settled()

    def rivals(self, composition: str, adsorbate: str) -> Sequence[str]:
        return self._rivals().get((composition, adsorbate), ())

    def predict(self, keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        if new := [key for key in keys if key not in self._predicted_eV]:
            self._predicted_eV.update(zip(new, zip(*self._surrogate().predict(new), strict=True), strict=True))
        mean_eV, sigma_eV = np.reshape([self._predicted_eV[key] for key in keys], (-1, 2)).T
        return mean_eV, sigma_eV

    def optimistic_eV(self, keys: Sequence[str]) -> np.ndarray:
        mean_eV, sigma_eV = self.predict(keys)
        return mean_eV - OPTIMISM * sigma_eV

    def most_promising(self, lists: Sequence[Sequence[str]], n: int) -> list[list[str]]:
        every = [key for keys in lists if len(keys) > n for key in keys]
        hope_eV = dict(zip(every, self.optimistic_eV(every).tolist(), strict=True))
        return [sorted(keys, key=hope_eV.__getitem__)[:n] if len(keys) > n else list(keys) for keys in lists]

    def sample(self, keys: Sequence[str]) -> dict[str, np.ndarray]:
        return dict(zip(keys, self._surrogate().sample(keys, DRAWS, self.rng).T, strict=True)) if keys else {}

    def _fit(self) -> Surrogate:
        from catsieve.search.surrogate import Surrogate

        findings = self._findings
        trusted = {key: seen for key, seen in findings.labels.items() if key not in findings.unconfirmed}
        return Surrogate(self._system, replace(findings, labels=trusted), self._get_prior())

    def _list_rivals(self) -> dict[tuple[str, str], list[str]]:
        system, findings, settled = self._system, self._findings, self._settled()
        if settled >= set(system.groups()):
            return {}
        pool = system.pool(findings, self.optimistic_eV if findings.labels else None, np.random.default_rng(self._seed))
        by_group: dict[str, list[str]] = {}
        for key, group in zip(pool.keys, pool.groups, strict=True):
            if group not in settled and key not in findings.labels and Job(key) not in findings.tried:
                by_group.setdefault(group, []).append(key)
        rivals: dict[tuple[str, str], list[str]] = {}
        for keys in by_group.values():
            if makeup := system.makeup(keys[0]):
                rivals.setdefault((makeup.composition, makeup.adsorbate), []).extend(keys)
        return rivals
