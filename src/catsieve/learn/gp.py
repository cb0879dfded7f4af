"""A Gaussian process whose covariance is a sum of `features.Term`s, in NumPy and SciPy alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize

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
    """What the targets `y` of some rows of a kernel say about its other rows."""

    def __init__(self, kernel: Kernel, sizes: Sizes, rows: np.ndarray, y: np.ndarray) -> None:
        self.kernel, self.sizes, self.rows = kernel, sizes, rows
        self._level = float(y.mean()) if len(y) else 0.0
        self._level_variance = _level_variance(y)
        self._factor = _cholesky(self._prior(rows, rows) + sizes.noise**2 * np.eye(len(rows)))
        self._alpha = cho_solve((self._factor, True), y - self._level) if len(y) else y

    def _prior(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.kernel.matrix(self.sizes.terms, rows, columns) + self._level_variance

    def _explained(self, cross: np.ndarray) -> np.ndarray:
        return solve_triangular(self._factor, cross.T, lower=True, check_finite=False) if cross.size else cross.T

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of a new observation of each row, noise included."""
        mean = np.empty(len(rows))
        variance = self.kernel.diagonal(self.sizes.terms, rows) + self._level_variance
        step = CHUNK_CELLS // max(len(self.rows), 1)
        for part in (slice(start, start + step) for start in range(0, len(rows), step)):
            cross = self._prior(rows[part], self.rows)
            mean[part] = self._level + cross @ self._alpha
            variance[part] -= np.square(self._explained(cross)).sum(axis=0)
        return mean, np.sqrt(np.maximum(variance, 0) + self.sizes.noise**2)

    def joint(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of new observations of the rows, noise included."""
        cross = self._prior(rows, self.rows)
        explained = self._explained(cross)
        covariance = self._prior(rows, rows) - explained.T @ explained + self.sizes.noise**2 * np.eye(len(rows))
        return self._level + cross @ self._alpha, covariance


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A fitted process that predicts any rows with the same columns."""

    values: np.ndarray
    y: np.ndarray
    terms: tuple[Term, ...]
    sizes: Sizes

    def predict(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of a new observation of each row, noise included."""
        posterior, rows = self._beside(values)
        return posterior.predict(rows)

    def joint(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of new observations of the rows, noise included."""
        posterior, rows = self._beside(values)
        return posterior.joint(rows)

    def _beside(self, values: np.ndarray) -> tuple[Posterior, np.ndarray]:
        kernel = Kernel(np.vstack([self.values, values]), self.terms)
        known = np.arange(len(self.y))
        return Posterior(kernel, self.sizes, known, self.y), len(known) + np.arange(len(values))


def fit(values: np.ndarray, y: np.ndarray, terms: Sequence[Term], noise: float = NOISE_EV) -> GaussianProcess:
    """Learn the sizes of the terms and the noise. Both are declared in the unit of `y`."""
    y = np.asarray(y, dtype=float)
    return GaussianProcess(values, y, tuple(terms), fit_sizes(Kernel(values, terms), np.arange(len(y)), y, noise))
