"""What makes a candidate worth an experiment, and which candidates make a good batch together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from catsieve.lab.batch import alike, best_left, spread_out
from catsieve.lab.elements import SYMBOLS
from catsieve.lab.library import Library, is_library
from catsieve.lab.models import Bounds, Ensemble, Model
from catsieve.lab.represent import Embedding
from catsieve.learn.improvement import expected_improvement
from catsieve.learn.validation import fitted, replicate_groups

_DIRECTIONS, _DRAWS = 32, 16


@dataclass(frozen=True, eq=False)
class Goal:
    """One target. `regressor` learns from the rows `measured` and their `results`; `best` is the result to beat."""

    regressor: Model
    measured: np.ndarray
    results: np.ndarray
    best: float
    minimise: bool
    bounds: Bounds

    @property
    def sign(self) -> int:
        return -1 if self.minimise else 1

    @cached_property
    def model(self) -> Model:
        """The fitted regressor, which a library's search does without."""
        return fitted(self.regressor, self.measured, self.results, replicate_groups(self.measured[:, : len(SYMBOLS)]))

    @cached_property
    def library(self) -> Library | None:
        if not (isinstance(self.regressor, Ensemble) and is_library(self.measured)):
            return None
        return Library(self.regressor.chemistry, self.measured, self.sign * self.results, self.regressor.seed)

    def gain(self, X: np.ndarray) -> np.ndarray:
        """The expected improvement. What the bell curve holds beyond the target's bound counts as lying at it."""
        mean, sigma = self.model.predict(X, return_std=True)
        gain, bound = expected_improvement(mean, sigma, self.best, self.minimise), self.bounds[not self.minimise]
        return gain - expected_improvement(mean, sigma, bound, self.minimise) if np.isfinite(bound) else gain

    def promise(self, X: np.ndarray) -> np.ndarray:
        """What a search maximises: in a library the upper confidence bound, and else the gain."""
        return self.library.promise(X) if self.library else self.gain(X)

    def choose(self, X: np.ndarray, promise: np.ndarray, pending: np.ndarray, number: int) -> list[int]:
        """The rows of `X` to measure together, beside the `pending` ones."""
        if self.library:
            return self.library.choose(X, promise, pending, number)
        embed = Embedding(self.model.chemistry, self.measured)
        return spread_out(promise, embed(X), embed(pending), number)


class TradeOff:
    """Several targets. A candidate is worth the hypervolume that it is expected to add to the measured front.

    The hypervolume is the mean over directions w of (max over catalysts of minᵢ yᵢ/wᵢ)ᵏ, for k targets that each run
    from 0 at the worst result to 1 at the best (Golovin and Zhang, ICML 2020). Scores are in shares of today's.
    """

    def __init__(self, goals: Sequence[Goal], results: np.ndarray) -> None:
        """`results` has a row for each catalyst that has all targets."""
        self.goals, count = goals, len(goals)
        self._signs = np.array([goal.sign for goal in goals])
        better = results * self._signs
        self._worst, self._span = better.min(axis=0), np.ptp(better, axis=0).clip(1e-300)
        normal = ndtri(qmc.Sobol(count, seed=0).random(_DIRECTIONS))
        self._directions = np.abs(normal) / np.linalg.norm(normal, axis=1, keepdims=True)
        self._draws = ndtri(qmc.Sobol(count, seed=1).random(_DRAWS))
        self._front = self._reach(results).max(axis=0)

    def _reach(self, results: np.ndarray) -> np.ndarray:
        scaled = ((results * self._signs - self._worst) / self._span).clip(0)
        return (scaled[..., None, :] / self._directions).min(axis=-1) ** len(self.goals)

    def _outcomes(self, X: np.ndarray) -> np.ndarray:
        """Candidates × draws × directions."""
        outcomes = []
        for goal, draws in zip(self.goals, self._draws.T, strict=True):
            mean, sigma = goal.model.predict(X, return_std=True)
            outcomes.append((mean[:, None] + sigma[:, None] * draws).clip(*goal.bounds))
        return self._reach(np.stack(outcomes, axis=-1))

    def _added(self, outcomes: np.ndarray, front: np.ndarray) -> np.ndarray:
        return (outcomes - front).clip(0).mean(axis=(1, 2)) / (self._front.mean() or 1.0)

    def gain(self, X: np.ndarray) -> np.ndarray:
        return self._added(self._outcomes(X), self._front)

    promise = gain

    def choose(self, X: np.ndarray, promise: np.ndarray, pending: np.ndarray, number: int) -> list[int]:
        """Each pick joins the front as predicted, so that the next goes for another part of it."""
        outcomes = self._outcomes(np.vstack([X, pending]))
        front = np.max([np.broadcast_to(self._front, outcomes.shape[1:]), *outcomes[len(X) :]], axis=0)
        crowded, picks = np.zeros(len(X), dtype=bool), list[int]()
        for _ in range(min(number, len(X))):
            picks.append(best_left(self._added(outcomes[: len(X)], front) + 1e-6 * promise, crowded, picks))
            front = np.maximum(front, outcomes[picks[-1]])
            crowded |= alike(X, X[picks[-1]])
        return picks


def on_front(better: np.ndarray) -> np.ndarray:
    """The rows that no other matches in every column and beats in one, where more is better."""
    front, left = np.zeros(len(better), dtype=bool), np.argsort(-better.sum(axis=1), kind="stable")
    while len(left):
        equal = (better[left] == better[left[0]]).all(axis=1)
        front[left[equal]] = True
        left = left[(better[left] > better[left[0]]).any(axis=1)]
    return front
