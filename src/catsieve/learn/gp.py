"""A Gaussian process whose covariance is a sum of `features.Term`s, in NumPy and SciPy alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular
from scipy.special import erfcx

from catsieve.features import Term
from catsieve.learn.kernel import Kernel

NOISE_EV = 0.02
# Widths of the log-normal prior: of a factor that the regular terms share, one that the rough ones share, and each one's own.
SHARED_SPREAD = 0.4
ROUGH_SPREAD = 0.8
OWN_SPREAD = 0.6
WIDENING = 0.5
MEASURED_NARROWING = 0.7
FLOOR = 1.0
OUTLIER_SIGMAS = 4.5
OUTLIER_ROUNDS = 4
MAX_SHIFT = 6.0
MAX_STEPS = 25
# A few dozen sizes are well determined by this many rows, and the cost grows with the cube.
MAX_ROWS_FOR_SIZES = 500
CHUNK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Sizes:
    """How large each term is, and the noise."""

    terms: np.ndarray
    noise: float


def fit_sizes(kernel: Kernel, rows: np.ndarray, y: np.ndarray, noise: float = NOISE_EV) -> Sizes:
    """Sizes by marginal likelihood, under log-normal priors around the declared ones.

    A size that the data leave open is widened by part of its uncertainty, since the most probable value
    would make predictions too sure of what has not been tried.
    """
    if len(rows) > MAX_ROWS_FOR_SIZES:
        some = np.random.default_rng(0).permutation(len(rows))[:MAX_ROWS_FOR_SIZES]
        rows, y = rows[some], y[some]
    sizes = np.array([*(term.size_eV for term in kernel.terms), noise])
    free = np.array([*(term.fitted for term in kernel.terms), True])
    rough = np.array([*(term.rough for term in kernel.terms), True])[free]
    measured = np.array([*(term.measured for term in kernel.terms), False])[free]
    prior = OWN_SPREAD**2 * np.eye(len(rough)) + SHARED_SPREAD**2 * np.outer(~rough, ~rough)
    narrowing = np.where(measured, MEASURED_NARROWING, 1.0)
    prior = prior * np.outer(narrowing, narrowing) + ROUGH_SPREAD**2 * np.outer(rough, rough)
    shift, spread = np.zeros(len(rough)), prior
    if (n := len(rows)) > 1:
        y = y - kernel.guess[rows]
        stack = np.concatenate([kernel.each_term(rows, rows), np.eye(n)[None]]) * sizes[:, None, None] ** 2
        fixed = stack[~free].sum(axis=0) + _level_variance(y)
        shift, spread = _most_probable(partial(evidence, fixed, stack[free], y - y.mean()), np.linalg.inv(prior))
    sizes[free] *= np.maximum(np.exp(shift + WIDENING * spread.diagonal()), FLOOR * measured)
    return Sizes(sizes[:-1], float(sizes[-1]))


def evidence(
    fixed: np.ndarray, stack: np.ndarray, y: np.ndarray, shift: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log marginal likelihood less its constant, its slopes in the log sizes, and its average information."""
    variances = np.exp(2 * shift)
    factor = _cholesky(fixed + np.tensordot(variances, stack, 1))
    root = lapack.dtrtri(factor, lower=True)[0]
    alpha = root.T @ (root @ y)
    pulls = variances[:, None] * (stack @ alpha)
    slopes = pulls @ alpha - variances * np.tensordot(stack, root.T @ root, 2)
    whitened = pulls @ root.T
    return -y @ alpha / 2 - np.log(factor.diagonal()).sum(), slopes, 2 * whitened @ whitened.T


def _most_probable(
    likelihood: Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]], precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mode and covariance of the log sizes, by Newton steps on the average information, as in REML."""
    shift = np.zeros(len(precision))
    value, slopes, information = likelihood(shift)
    reach = 1.5
    for _ in range(MAX_STEPS):
        ascent = slopes - precision @ shift
        step = np.linalg.solve(information + precision, ascent)
        if step @ ascent < 0.02:
            break
        moved = np.clip(shift + step * min(1, reach / np.abs(step).max()), -MAX_SHIFT, MAX_SHIFT)
        there = likelihood(moved)
        if (gained := there[0] - moved @ precision @ moved / 2) > value:
            shift, value, slopes, information = moved, gained, there[1], there[2]
        else:
            reach = np.abs(moved - shift).max() / 3
    return shift, np.linalg.inv(information + precision)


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

    def joint(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance, noise included, of each of several equally large sets of rows."""
        explained = self.explained(sets.ravel()).reshape(*sets.shape, len(self.rows))
        covariance = self.kernel.within(self.sizes.terms, sets) + self._level_variance
        covariance += self.sizes.noise**2 * np.eye(sets.shape[1]) - explained @ explained.swapaxes(1, 2)
        return self._level + self.kernel.guess[sets] + explained @ self._whitened, covariance

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each target less its prediction from all the others, and the variance of that difference."""
        root = lapack.dtrtri(self._factor, lower=True)[0]
        variance = 1 / np.einsum("ij,ij->j", root, root)
        return self._whitened @ root * variance, variance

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
        mean, covariance = posterior.joint(rows[None])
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


def fit_robustly(values: np.ndarray, y: np.ndarray, terms: Sequence[Term]) -> GaussianProcess:
    """Like `fit`, but a target that nothing explains, such as a mislabelled one, counts only as far as it is off."""
    kernel, rows, doubt = Kernel(values, terms), np.arange(len(y)), np.zeros(len(y))
    sizes = fit_sizes(kernel, rows, y)
    for _ in range(OUTLIER_ROUNDS if len(y) else 0):
        errors, variance = Posterior(kernel, sizes, rows, y, doubt).left_out()
        surprise = np.abs(errors) / np.sqrt(variance)
        # One bad target makes its neighbours look bad too, so only the worst go in each round.
        outliers = surprise > max(OUTLIER_SIGMAS, 0.85 * surprise.max())
        if not outliers.any():
            break
        doubt[outliers] += errors[outliers] ** 2
        sizes = fit_sizes(kernel, rows[doubt == 0], y[doubt == 0])
    return GaussianProcess(values, y, doubt, tuple(terms), sizes)
