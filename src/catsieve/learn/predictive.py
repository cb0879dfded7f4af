"""What further calculations may give: draws over the uncertain amplitudes, with heavy tails.

A draw is m(a) + s · L(a) z. The amplitudes a come from their posterior, and m and LLᵀ are the process's
mean and covariance under them. The scale s is shared by the whole draw and makes z, which is normal, Student's t.
A rare gain, which a System may declare, is half-normal and independent of all else.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Self

import numpy as np
from scipy.special import chdtri, ndtr, stdtr, stdtrit

from catsieve.learn.amplitudes import AmplitudePosterior, factorise
from catsieve.learn.gp import Posterior, whiten

AMPLITUDE_DRAWS = 8
DEGREES_OF_FREEDOM = 8
# Of a covariance that is held for each term at once.
MAX_CELLS = 300_000


class Predictive:
    """The terms are evaluated once for all draws of the amplitudes."""

    def __init__(self, posterior: Posterior, amplitudes: AmplitudePosterior, rng: np.random.Generator) -> None:
        self.posterior = posterior
        self._draws = amplitudes.draw(AMPLITUDE_DRAWS, rng)
        self._variances = np.array([draw.terms for draw in self._draws]) ** 2
        self._factors = [posterior.factor]
        if len(self._draws) > 1:
            self._factors = [
                factorise(prior + np.diag(draw.noise**2 + posterior.extra_variance))
                for draw, prior in zip(self._draws, self._priors(posterior.rows, posterior.rows), strict=True)
            ]
        self._whitened = [whiten(factor, posterior.centred) for factor in self._factors]

    def over(self, posterior: Posterior) -> Self:
        """The same draws of the amplitudes, for these targets on another kernel."""
        moved = copy(self)
        moved.posterior = posterior
        return moved

    @staticmethod
    def cdf(z: np.ndarray) -> np.ndarray:
        """That one result lies less than `z` of the posterior's standard deviations above its mean."""
        return stdtr(DEGREES_OF_FREEDOM, z)

    @staticmethod
    def quantile(probability: np.ndarray) -> np.ndarray:
        """The inverse of `cdf`."""
        return stdtrit(DEGREES_OF_FREEDOM, probability)

    def rare_risk(self, rows: np.ndarray, gap: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """That a rare gain takes each row more than `gap` below its mean, of which `sigma` is the usual error."""
        risk = np.zeros(len(rows))
        for share, size in self._rare_gains(rows):
            risk += share * (size > 0) * np.minimum(2 * ndtr(-gap / np.hypot(size, sigma)), 1)
        return risk

    def _rare_gains(self, rows: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        """The share of each rare term, and its amplitude in each row."""
        kernel = self.posterior.kernel
        for term, alone in zip(kernel.terms, np.eye(len(kernel.terms)), strict=True):
            if term.share < 1:
                yield term.share, np.sqrt(kernel.diagonal(term.size_eV * alone, rows))

    def innovations(self, width: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` columns of s · z, in pairs of opposite sign and with evenly spread s, for less scatter."""
        pairs = (count + 1) // 2
        scales = np.sqrt(DEGREES_OF_FREEDOM / chdtri(DEGREES_OF_FREEDOM, (np.arange(pairs) + 0.5) / pairs))
        half = scales * rng.standard_normal((width, pairs))
        return np.hstack([half, -half])[:, :count].astype(np.float32)

    def draw(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` joint draws of any number of rows, one draw a row."""
        known, innovations = self.posterior, self.innovations(len(rows), count, rng)
        samples = np.empty((count, len(rows)))
        priors = zip(self._priors(known.rows, rows), self._priors(rows, rows), strict=True)
        for turn, (across, within) in enumerate(priors):
            explained = whiten(self._factors[turn], across).T
            mean = known.level + known.kernel.guess[rows] + explained @ self._whitened[turn]
            covariance = within - explained @ explained.T + self._draws[turn].noise ** 2 * np.eye(len(rows))
            some = slice(turn, None, len(self._draws))
            samples[some] = mean + (np.linalg.cholesky(covariance) @ innovations[:, some]).T
        for share, size in self._rare_gains(rows):
            samples -= (rng.random(samples.shape) < share) * np.abs(rng.normal(0, size, samples.shape))
        return rng.permutation(samples)

    def draw_sets(self, sets: np.ndarray, innovations: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Joint draws, without rare gains, within each of many small sets of rows: sets × rows × draws.

        They count from the `origin` of each set, so that single precision is enough.
        """
        known, width = self.posterior, sets.shape[1]
        across = list(self._priors(sets.ravel(), known.rows))
        within = self._summed(known.kernel.each_term_within(sets))
        prior_mean = known.level + known.kernel.guess[sets] - origin[:, None]
        parts = []
        for turn, amplitudes in enumerate(self._draws):
            explained = whiten(self._factors[turn], across[turn].T).T.reshape(*sets.shape, len(known.rows))
            mean = prior_mean + explained @ self._whitened[turn]
            covariance = within[turn] - explained @ explained.swapaxes(1, 2) + amplitudes.noise**2 * np.eye(width)
            own = innovations[:width, turn :: len(self._draws)].copy()
            part = np.linalg.cholesky(covariance).astype(np.float32) @ own
            part += mean.astype(np.float32)[:, :, None]
            parts.append(part)
        return np.concatenate(parts, axis=-1)

    def _priors(self, rows: np.ndarray, columns: np.ndarray) -> Iterable[np.ndarray]:
        """The prior covariance of `rows` with `columns`, under each draw."""
        known = self.posterior
        if len(self._draws) > 1 and len(rows) * len(columns) <= MAX_CELLS:
            return self._summed(known.kernel.each_term(rows, columns))
        return (known.kernel.matrix(draw.terms, rows, columns) + known.level_variance for draw in self._draws)

    def _summed(self, each_term: np.ndarray) -> np.ndarray:
        return np.tensordot(self._variances, each_term, 1) + self.posterior.level_variance
