"""A Gaussian process with a length scale for each block of columns, such as each element and each condition."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize

# A process costs the cube of its rows, and its scales do so at each step of their fit.
MAX_PROCESS_ROWS = 800
MAX_SCALE_ROWS = 300
_USUAL_NOISE = 0.25
# Standard deviations of the logarithms of all weights together, each weight, the amplitude and the noise.
_SPREADS = (1.0, 1.0, 0.5, 0.6)


def _squares(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (np.sum(first**2, axis=1)[:, None] + np.sum(second**2, axis=1) - 2 * first @ second.T).clip(0)


def _matern(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """k = (1 + r + r²/3)·exp(−r) with r² = 5·d², and its derivative by d²."""
    r = np.sqrt(5 * squares)
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, -5 / 6 * (1 + r) * decay


def weights_for(blocks: Sequence[np.ndarray], shares: Sequence[float]) -> list[float]:
    """With these, each block adds its share to the mean squared distance of two rows."""
    spreads = [2 * block.var(axis=0, dtype=float).sum() for block in blocks]
    return [share / spread if spread > 1e-12 else 0.0 for share, spread in zip(shares, spreads, strict=True)]


class ScaledProcess:
    """Matérn 5/2 over d² = Σ wⱼ·(xⱼ − x′ⱼ)², plus a constant (Rasmussen and Williams 2006, sections 4.2 and 5.4).

    The weights are the most probable under priors that keep them alike until the rows say otherwise, which matters
    with the few dozen rows of a young study. The columns of one block share a weight, and `weights` are the
    priors' centres, with which two rows should be about 1 apart.
    """

    def __init__(self, blocks: Sequence[np.ndarray], weights: Sequence[float], y: np.ndarray) -> None:
        self._blocks = np.repeat(range(len(blocks)), [block.shape[1] for block in blocks])
        usual = np.sqrt(weights)[self._blocks]
        columns = np.hstack(blocks) * usual
        self._centre, self._unit = float(y.mean()), float(y.std()) or 1e-9
        z = (y - self._centre) / self._unit
        start = np.zeros(len(blocks) + 3)
        some = columns[:MAX_SCALE_ROWS], z[:MAX_SCALE_ROWS]
        fit = minimize(self._loss, start, some, "L-BFGS-B", jac=True, options={"maxiter": 25, "ftol": 1e-4})
        scales, self._variance, self._noise = self._unpack(fit.x)
        self._scales, self._points = usual * scales, columns * scales
        covariance = self._between(self._points, self._points) + self._noise * np.eye(len(y))
        self._root = np.linalg.cholesky(covariance)
        self._weights = cho_solve((self._root, True), z)

    def _unpack(self, logs: np.ndarray) -> tuple[np.ndarray, float, float]:
        logs = logs.clip(-6, 6)
        scales = np.exp((logs[0] + logs[1:-2]) / 2)[self._blocks]
        return scales, np.exp(2 * logs[-2]), _USUAL_NOISE**2 * np.exp(2 * logs[-1])

    def _loss(self, logs: np.ndarray, columns: np.ndarray, z: np.ndarray) -> tuple[float, np.ndarray]:
        """−log posterior and its gradient, from ∂/∂θ = ½·tr((K⁻¹ − ααᵀ)·∂K/∂θ) with α = K⁻¹z."""
        scales, variance, noise = self._unpack(logs)
        points = columns * scales
        likeness, slope = _matern(_squares(points, points))
        factor = cho_factor(variance * likeness + 1 + (noise + 1e-8 * variance) * np.eye(len(z)), lower=True)
        inverse = cho_solve(factor, np.eye(len(z)))
        alpha = inverse @ z
        pull = (inverse - np.outer(alpha, alpha)) / 2
        pairs = variance * pull * slope
        by_column = 2 * (pairs.sum(axis=1) @ points**2 - np.sum(points * (pairs @ points), axis=0))
        by_weight = np.bincount(self._blocks, by_column)
        gradient = [by_weight.sum(), *by_weight, 2 * variance * np.sum(pull * likeness), 2 * noise * np.trace(pull)]
        spreads = np.repeat(_SPREADS, [1, len(by_weight), 1, 1])
        loss = z @ alpha / 2 + np.log(np.diag(factor[0])).sum() + np.sum((logs / spreads) ** 2) / 2
        return loss, gradient + logs / spreads**2

    def _between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self._variance * _matern(_squares(first, second))[0] + 1

    @property
    def noise(self) -> float:
        """The scatter of a measurement."""
        return self._unit * self._noise**0.5

    def predict(self, blocks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and its standard deviation without the scatter of a measurement."""
        across = self._between(self._points, np.hstack(blocks) * self._scales)
        known = np.sum(solve_triangular(self._root, across, lower=True, check_finite=False) ** 2, axis=0)
        unknown = (self._variance + 1 - known).clip(0)
        return self._centre + self._unit * self._weights @ across, self._unit * unknown**0.5

    def covariance(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """Of the means at some rows, given the measured ones."""
        points = np.hstack(blocks) * self._scales
        known = solve_triangular(self._root, self._between(self._points, points), lower=True)
        return self._unit**2 * (self._between(points, points) - known.T @ known)
