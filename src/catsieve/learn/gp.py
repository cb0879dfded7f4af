"""A Gaussian process whose covariance is a sum of `features.Term`s, in NumPy and SciPy alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.special import erfcx

from catsieve.features import Term
from catsieve.learn.kernel import Kernel

NOISE_EV = 0.02
# Widths of the log-normal prior: of one factor that all sizes share, and of each size by itself.
SHARED_SPREAD = 0.7
OWN_SPREAD = 0.7
# A few dozen sizes are well determined by this many rows, and the cost grows with the cube.
MAX_ROWS_FOR_SIZES = 500
CHUNK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Sizes:
    """How large each term is, and the noise."""

    terms: np.ndarray
    noise: float


def fit_sizes(kernel: Kernel, rows: np.ndarray, y: np.ndarray, noise: float = NOISE_EV) -> Sizes:
    """The most probable sizes, by marginal likelihood under log-normal priors around the declared ones."""
    if len(rows) > MAX_ROWS_FOR_SIZES:
        some = np.random.default_rng(0).permutation(len(rows))[:MAX_ROWS_FOR_SIZES]
        rows, y = rows[some], y[some]
    y = y - kernel.guess[rows]
    declared = np.array([*(term.size_eV for term in kernel.terms), noise])
    free = np.array([*(term.fitted for term in kernel.terms), True])
    n = len(rows)
    if n > 1:
        stack = np.concatenate([kernel.each_term(rows, rows), np.eye(n)[None]]).reshape(-1, n * n)
        fixed = (declared[~free] ** 2 @ stack[~free]).reshape(n, n) + _level_variance(y)
        stack = stack[free]
        mixing = np.column_stack([OWN_SPREAD * np.eye(len(stack)), np.full(len(stack), SHARED_SPREAD)])

        def cost(z: np.ndarray) -> tuple[float, np.ndarray]:
            variances = (declared[free] * np.exp(mixing @ z)) ** 2
            value, slopes = evidence(fixed, stack, variances, y - y.mean())
            return z @ z / 2 - value, z - mixing.T @ (2 * variances * slopes)

        start = np.zeros(mixing.shape[1])
        best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=[(-5, 5)] * len(start), tol=1e-4)
        declared[free] *= np.exp(mixing @ best.x)
    return Sizes(declared[:-1], float(declared[-1]))


def evidence(fixed: np.ndarray, stack: np.ndarray, variances: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The log marginal likelihood, less its constant, and its slope in each variance."""
    factor = _cholesky(fixed + (variances @ stack).reshape(fixed.shape))
    root = lapack.dtrtri(factor, lower=True)[0]
    inverse = root.T @ root
    alpha = root.T @ (root @ y)
    value = -y @ alpha / 2 - np.log(factor.diagonal()).sum()
    return value, stack @ (np.outer(alpha, alpha) - inverse).ravel() / 2


def _level_variance(y: np.ndarray) -> float:
    """The mean of the targets is only an estimate of their level."""
    return float(y.var()) if len(y) else 0.0


def _cholesky(covariance: np.ndarray) -> np.ndarray:
    # Wide terms dwarf the noise, and their rounding errors must not.
    covariance[np.diag_indices_from(covariance)] *= 1 + 1e-12
    return cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)


class Posterior:
    """What the targets `y` of some rows of a kernel say about its other rows.

    `doubt` is the variance of each target beyond the noise.
    """

    def __init__(self, kernel: Kernel, sizes: Sizes, rows: np.ndarray, y: np.ndarray, doubt: np.ndarray) -> None:
        self.kernel, self.sizes, self.rows = kernel, sizes, rows
        y = y - kernel.guess[rows]
        self._level = float(y.mean()) if len(y) else 0.0
        self._level_variance = _level_variance(y)
        self._factor = _cholesky(self.prior(rows, rows) + np.diag(sizes.noise**2 + doubt))
        self._whitened = self._solve(y - self._level)

    def prior(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The covariance before any target is known, without the noise."""
        return self.kernel.matrix(self.sizes.terms, rows, columns) + self._level_variance

    def explained(self, rows: np.ndarray) -> np.ndarray:
        """A vector for each row. The dot product of two is the covariance that the targets have removed."""
        return self._solve(self.prior(rows, self.rows).T).T

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of a new observation of each row, noise included."""
        mean = self._level + self.kernel.guess[rows]
        variance = self.kernel.diagonal(self.sizes.terms, rows) + self._level_variance
        for part in self._chunks(rows):
            explained = self.explained(rows[part])
            mean[part] += explained @ self._whitened
            variance[part] -= np.einsum("ij,ij->i", explained, explained)
        return mean, np.sqrt(np.maximum(variance, 0) + self.sizes.noise**2)

    def mean(self, rows: np.ndarray, only: np.ndarray | bool = True) -> np.ndarray:
        """The mean alone. `only` marks the terms to add up, beside the common level."""
        alpha = solve_triangular(self._factor, self._whitened, lower=True, trans="T")
        weights = np.array([term.weight for term in self.kernel.terms]) * only
        mean = self._level + self._level_variance * alpha.sum() + self.kernel.guessed(weights)[rows]
        for part in self._chunks(rows):
            mean[part] += self.kernel.matrix(self.sizes.terms * only, rows[part], self.rows) @ alpha
        return mean

    def joint(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each of several equally large sets of rows: the mean, the covariance with noise, and `explained`."""
        explained = self.explained(sets.ravel()).reshape(*sets.shape, len(self.rows))
        covariance = self.kernel.within(self.sizes.terms, sets) + self._level_variance
        covariance += self.sizes.noise**2 * np.eye(sets.shape[1]) - explained @ explained.swapaxes(1, 2)
        return self._level + self.kernel.guess[sets] + explained @ self._whitened, covariance, explained

    def _chunks(self, rows: np.ndarray) -> list[slice]:
        step = CHUNK_CELLS // max(len(self.rows), 1)
        return [slice(start, start + step) for start in range(0, len(rows), step)]

    def _solve(self, right: np.ndarray) -> np.ndarray:
        return solve_triangular(self._factor, right, lower=True, check_finite=False) if right.size else right


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A fitted process that predicts any rows with the same columns."""

    values: np.ndarray
    y: np.ndarray
    doubt: np.ndarray
    terms: tuple[Term, ...]
    sizes: Sizes

    def predict(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of a new observation of each row, noise included."""
        posterior, rows = self.beside(values)
        return posterior.predict(rows)

    def joint(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of new observations of the rows, noise included."""
        posterior, rows = self.beside(values)
        mean, covariance, _ = posterior.joint(rows[None])
        return mean[0], covariance[0]

    def beside(self, values: np.ndarray) -> tuple[Posterior, np.ndarray]:
        """The posterior over a kernel that holds `values` too, and their rows in it."""
        kernel = Kernel(np.vstack([self.values, values]), self.terms)
        known = np.arange(len(self.y))
        return Posterior(kernel, self.sizes, known, self.y, self.doubt), len(known) + np.arange(len(values))

    def bounded(self, values: np.ndarray, at_least: np.ndarray) -> "GaussianProcess":
        """This process, also knowing that the targets of further rows lie above `at_least`."""
        y, doubt = _as_observations(*self.joint(values), at_least)
        telling = np.isfinite(doubt)
        return replace(
            self,
            values=np.vstack([self.values, values[telling]]),
            y=np.concatenate([self.y, y[telling]]),
            doubt=np.concatenate([self.doubt, doubt[telling]]),
        )


def _as_observations(mean: np.ndarray, covariance: np.ndarray, at_least: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian observations that, one after another, give the moments that each lower bound gives."""
    y, doubt = at_least.astype(float), np.full(len(mean), np.inf)
    sigma = np.sqrt(covariance.diagonal())
    for row in np.argsort((mean - at_least) / sigma, kind="stable"):
        variance = covariance[row, row]
        margin = (mean[row] - at_least[row]) / np.sqrt(variance)
        if margin > 2.5:
            continue
        push = np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))
        removed = min(push * (push + margin), 0.999)
        y[row], doubt[row] = mean[row] + np.sqrt(variance) * push / removed, variance * (1 / removed - 1)
        gain = covariance[row] * removed / variance
        mean = mean + gain * (y[row] - mean[row])
        covariance = covariance - np.outer(gain, covariance[row])
    return y, doubt


def fit(values: np.ndarray, y: np.ndarray, terms: Sequence[Term], noise: float = NOISE_EV) -> GaussianProcess:
    """Learn the sizes of the terms and the noise. Both are declared in the unit of `y`."""
    y = np.asarray(y, dtype=float)
    sizes = fit_sizes(Kernel(values, terms), np.arange(len(y)), y, noise)
    return GaussianProcess(values, y, np.zeros(len(y)), tuple(terms), sizes)
