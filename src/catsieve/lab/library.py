"""Where to measure next in a library: a study that tunes the amounts of a few elements."""

import numpy as np

from catsieve.lab.batch import alike, best_left
from catsieve.lab.elements import SYMBOLS
from catsieve.lab.process import MAX_PROCESS_ROWS, ScaledProcess, weights_for
from catsieve.lab.represent import Embedding, Featuriser, Waves

LIBRARY_SHARE = 1 / 3
"""A study whose catalysts hold this share of its elements tunes amounts; any other chooses among elements."""
OPTIMISM = 2.0
_BELIEVED = 400
# Of the squared distance: amounts of like elements, each element's own amount, and the descriptors' summaries.
_SHARES = (0.45, 0.35, 0.2)


def is_library(X: np.ndarray) -> bool:
    present = X[:, : len(SYMBOLS)] > 0
    return bool(present[:, present.any(axis=0)].mean() >= LIBRARY_SHARE)


class Library:
    """The upper confidence bound of a process that is made for searching, not for predicting.

    It sees square roots of the amounts, as the first tenth of an element changes more than the fifth. It learns the
    logarithm of each result's distance from the best, so that how bad the bad catalysts are does not set its scales.
    """

    def __init__(self, chemistry: Featuriser, X: np.ndarray, better: np.ndarray, seed: int) -> None:
        """`better` holds the results of the rows `X`, with the sign that makes more better."""
        self._chemistry, self._embedding = chemistry, Embedding(chemistry, X)
        self._summaries = Waves(chemistry.summaries(chemistry.moles(X)), 2)
        self._conditions = [Waves(column[:, None], 3) for column in X[:, len(SYMBOLS) :].T]
        # Of a long sheet, half the rows are its best.
        rng, ranked = np.random.default_rng(seed), np.argsort(-better, kind="stable")
        rng.shuffle(ranked[MAX_PROCESS_ROWS // 2 :])
        some = rng.permutation(ranked[:MAX_PROCESS_ROWS])
        closeness = -np.log1p((better.max() - better[some]) / (better.std() or 1.0))
        shares = [*_SHARES, *[1 / max(len(self._conditions), 1)] * len(self._conditions)]
        blocks = self._blocks(X[some])
        self._process = ScaledProcess(blocks, weights_for(blocks, shares), closeness)

    def _blocks(self, X: np.ndarray) -> list[np.ndarray]:
        summaries = self._summaries(self._chemistry.summaries(self._chemistry.moles(X)))
        amounts, conditions = np.split(X, [len(SYMBOLS)], axis=1)
        ranks = [waves(column[:, None]) for waves, column in zip(self._conditions, conditions.T, strict=True)]
        return [self._embedding(X), np.sqrt(amounts), summaries, *ranks]

    def promise(self, X: np.ndarray) -> np.ndarray:
        mean, sigma = self._process.predict(self._blocks(X))
        return mean + OPTIMISM * sigma

    def choose(self, X: np.ndarray, promise: np.ndarray, pending: np.ndarray, number: int) -> list[int]:
        """Each pick takes away the uncertainty that its result will remove (GP-BUCB; Desautels et al. 2014)."""
        top = np.argsort(-promise, kind="stable")[: _BELIEVED + number]
        rows = np.vstack([X[top], pending[-_BELIEVED:]])
        covariance = self._process.covariance(self._blocks(rows))
        crowded, picks = np.zeros(len(top), dtype=bool), list[int]()

        def optimism() -> np.ndarray:
            return OPTIMISM * np.sqrt(np.diag(covariance)[: len(top)].clip(0))

        def believe(at: int) -> None:
            covariance[:] -= np.outer(covariance[at], covariance[at]) / (covariance[at, at] + self._process.noise**2)
            crowded[:] |= alike(rows[: len(top)], rows[at])

        mean = promise[top] - optimism()
        for at in range(len(top), len(rows)):
            believe(at)
        for _ in range(min(number, len(top))):
            picks.append(best_left(mean + optimism(), crowded, picks))
            believe(picks[-1])
        return top[picks].tolist()
