"""A Gaussian process whose covariance is a sum of `features.Term`s, in NumPy and SciPy alone."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.special import erfcx

from catsieve.features import Term
from catsieve.learn.amplitudes import NOISE_EV, AmplitudePosterior, Amplitudes, factorise, level_variance
from catsieve.learn.kernel import Kernel

OUTLIER_SIGMAS = 4.5
MAX_OUTLIERS = 50
MAX_REFITS = 4
# No adsorption energy is this large.
TOTALS_EV = 20.0
ROWS_FOR_EVIDENCE = 100
CHUNK_CELLS = 2_000_000


class Posterior:
    """What the targets `y` of some rows of a kernel say about its other rows.

    `extra_variance` is the variance of each target beyond the noise.
    """

    def __init__(
        self, kernel: Kernel, amplitudes: Amplitudes, rows: np.ndarray, y: np.ndarray, extra_variance: np.ndarray
    ) -> None:
        self.kernel, self.amplitudes, self.rows = kernel, amplitudes, rows
        self.y, self.extra_variance = y, extra_variance
        y = y - kernel.guess[rows]
        sound = y[extra_variance == 0]
        self.level = float(sound.mean()) if len(sound) else 0.0
        self.level_variance = level_variance(sound)
        self.factor = factorise(self.prior(rows, rows) + np.diag(amplitudes.noise**2 + extra_variance))
        self.centred = y - self.level
        self._whitened = whiten(self.factor, self.centred)

    def over(self, kernel: Kernel) -> Self:
        """The same on another kernel that has the targets in the same rows."""
        moved = copy(self)
        moved.kernel = kernel
        return moved

    def prior(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The covariance before any target is known, without the noise."""
        return self.kernel.matrix(self.amplitudes.terms, rows, columns) + self.level_variance

    def _explained(self, rows: np.ndarray) -> np.ndarray:
        """A vector for each row. The dot product of two is the covariance that the targets have removed."""
        return whiten(self.factor, self.prior(rows, self.rows).T).T

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of a new observation of each row, noise included."""
        mean = self.level + self.kernel.guess[rows]
        variance = self.kernel.diagonal(self.amplitudes.terms, rows) + self.level_variance
        for part in self._chunks(rows):
            explained = self._explained(rows[part])
            mean[part] += explained @ self._whitened
            variance[part] -= np.einsum("ij,ij->i", explained, explained)
        return mean, np.sqrt(np.maximum(variance, 0) + self.amplitudes.noise**2)

    def mean(self, rows: np.ndarray, only: np.ndarray | bool = True) -> np.ndarray:
        """The mean alone. `only` marks the terms to add up, beside the common level."""
        alpha = solve_triangular(self.factor, self._whitened, lower=True, trans="T")
        weights = np.array([term.weight for term in self.kernel.terms]) * only
        mean = self.level + self.level_variance * alpha.sum() + self.kernel.guessed(weights)[rows]
        for part in self._chunks(rows):
            mean[part] += self.kernel.matrix(self.amplitudes.terms * only, rows[part], self.rows) @ alpha
        return mean

    def joint(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of new observations of the rows, noise included."""
        explained = self._explained(rows)
        covariance = self.prior(rows, rows) - explained @ explained.T + self.amplitudes.noise**2 * np.eye(len(rows))
        return self.level + self.kernel.guess[rows] + explained @ self._whitened, covariance

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each target less its prediction from all the others, and the variance of that difference."""
        precision = self.precision()
        return precision @ self.centred / precision.diagonal(), 1 / precision.diagonal()

    def precision(self) -> np.ndarray:
        """The inverse of the targets' covariance."""
        root = lapack.dtrtri(self.factor, lower=True)[0]
        return root.T @ root

    def log_evidence(self) -> float:
        """The log marginal likelihood of the targets, less its constant."""
        return float(-self._whitened @ self._whitened / 2 - np.log(self.factor.diagonal()).sum())

    def _chunks(self, rows: np.ndarray) -> list[slice]:
        step = CHUNK_CELLS // max(len(self.rows), 1)
        return [slice(start, start + step) for start in range(0, len(rows), step)]


def whiten(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    """L⁻¹ times `right`, for a lower Cholesky factor L."""
    return solve_triangular(factor, right, lower=True, check_finite=False) if right.size else right


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A fitted process that predicts any rows with the same columns."""

    values: np.ndarray
    y: np.ndarray
    extra_variance: np.ndarray
    terms: tuple[Term, ...]
    amplitude_posterior: AmplitudePosterior

    @property
    def amplitudes(self) -> Amplitudes:
        return self.amplitude_posterior.mean

    def predict(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of a new observation of each row, noise included."""
        posterior, rows = self.beside(values)
        return posterior.predict(rows)

    def joint(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of new observations of the rows, noise included."""
        posterior, rows = self.beside(values)
        return posterior.joint(rows)

    @cached_property
    def posterior(self) -> Posterior:
        """Over the targets' own rows."""
        known = np.arange(len(self.y))
        return Posterior(Kernel(self.values, self.terms), self.amplitudes, known, self.y, self.extra_variance)

    def beside(self, values: np.ndarray) -> tuple[Posterior, np.ndarray]:
        """The posterior over a kernel that holds `values` too, and their rows in it."""
        kernel = Kernel(np.vstack([self.values, values]), self.terms)
        return self.posterior.over(kernel), len(self.y) + np.arange(len(values))

    def widened(self) -> "GaussianProcess":
        """This process as a search must see it: less sure of what lies far from its targets."""
        return replace(self, amplitude_posterior=self.amplitude_posterior.widened())

    def bounded(self, values: np.ndarray, at_least: np.ndarray) -> "GaussianProcess":
        """This process, also knowing that the targets of further rows lie above `at_least`."""
        y, extra_variance = _as_observations(*self.joint(values), at_least)
        telling = np.isfinite(extra_variance)
        return replace(
            self,
            values=np.vstack([self.values, values[telling]]),
            y=np.concatenate([self.y, y[telling]]),
            extra_variance=np.concatenate([self.extra_variance, extra_variance[telling]]),
        )


def _as_observations(mean: np.ndarray, covariance: np.ndarray, at_least: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian observations that, one after another, give the moments that each lower bound gives."""
    y, extra_variance = at_least.astype(float), np.full(len(mean), np.inf)
    sigma = np.sqrt(covariance.diagonal())
    for row in np.argsort((mean - at_least) / sigma, kind="stable"):
        variance = covariance[row, row]
        margin = (mean[row] - at_least[row]) / np.sqrt(variance)
        if margin > 2.5:
            continue
        push = np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))
        removed = min(push * (push + margin), 0.999)
        y[row], extra_variance[row] = mean[row] + np.sqrt(variance) * push / removed, variance * (1 / removed - 1)
        gain = covariance[row] * removed / variance
        mean = mean + gain * (y[row] - mean[row])
        covariance = covariance - np.outer(gain, covariance[row])
    return y, extra_variance


def fit(values: np.ndarray, y: np.ndarray, terms: Sequence[Term], noise: float = NOISE_EV) -> GaussianProcess:
    """Learn the amplitudes of the terms and the noise. Both are declared in the unit of `y`."""
    y = np.asarray(y, dtype=float)
    kernel = Kernel(values, terms_of(values, y, terms))
    amplitudes = AmplitudePosterior(kernel, np.arange(len(y)), y, noise)
    return GaussianProcess(values, y, np.zeros(len(y)), kernel.terms, amplitudes)


def fit_robustly(values: np.ndarray, y: np.ndarray, terms: Sequence[Term]) -> GaussianProcess:
    """Like `fit`, but a target that nothing explains, such as a mislabelled one, counts only as far as it is off."""
    process = fit(values, y, terms)
    kernel, rows = Kernel(values, process.terms), np.arange(len(y))
    amplitudes, extra_variance = process.amplitude_posterior, process.extra_variance
    for _ in range(MAX_REFITS if len(y) else 0):
        added, share = _outliers(Posterior(kernel, amplitudes.mean, rows, y, extra_variance))
        extra_variance = extra_variance + added
        # Outliers that hold little of the scatter have not distorted the amplitudes.
        if share < 0.25:
            break
        sound = extra_variance == 0
        amplitudes = AmplitudePosterior(kernel, rows[sound], y[sound])
    return replace(process, extra_variance=extra_variance, amplitude_posterior=amplitudes)


def _outliers(posterior: Posterior) -> tuple[np.ndarray, float]:
    """The variance to add to each target, and the outliers' squared z-scores over the number of targets.

    With the precision matrix P, a target's leave-one-out error is (Py)ᵢ / Pᵢᵢ and its variance 1 / Pᵢᵢ (Rasmussen and
    Williams, section 5.4.2). One bad target makes its neighbours look bad too, so the worst is taken out first.
    """
    precision = posterior.precision()
    added, squares = np.zeros(len(precision)), 0.0
    for _ in range(min(MAX_OUTLIERS, len(added) // 4)):
        errors = precision @ posterior.centred / precision.diagonal()
        squared_z = errors**2 * precision.diagonal()
        worst = squared_z.argmax()
        if squared_z[worst] < OUTLIER_SIGMAS**2:
            break
        added[worst] += errors[worst] ** 2
        squares += squared_z[worst]
        column = precision[worst].copy()
        precision -= np.outer(column, column / (column[worst] + 1 / errors[worst] ** 2))
    return added, squares / len(added)


def terms_of(values: np.ndarray, y: np.ndarray, terms: Sequence[Term]) -> Sequence[Term]:
    """The terms, with those of total energies emptied if the targets are differences, such as adsorption energies.

    Small targets may yet be the totals of a potential that counts from the bulk, so the evidence decides.
    """
    if not any(term.of_totals for term in terms) or np.abs(y).max(initial=0) > TOTALS_EV:
        return terms
    emptied = [Term(term.name, 0.0, (), fitted=False) if term.of_totals else term for term in terms]
    if len(y) < 2:
        return emptied
    rows = np.random.default_rng(0).permutation(len(y))[:ROWS_FOR_EVIDENCE]

    def log_evidence(tried: Sequence[Term]) -> float:
        kernel = Kernel(values[rows], tried)
        declared = Amplitudes(np.array([term.typical_eV for term in tried]), NOISE_EV)
        return Posterior(kernel, declared, np.arange(len(rows)), y[rows], np.zeros(len(rows))).log_evidence()

    return max(emptied, terms, key=log_evidence)
