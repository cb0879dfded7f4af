"""The models that make up the default ensemble."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor

from catsieve.lab.elements import SYMBOLS
from catsieve.lab.process import MAX_PROCESS_ROWS, ScaledProcess, weights_for
from catsieve.lab.represent import Embedding, Featuriser, Waves

CHUNK_ROWS = 4096
# Of the descriptor process's squared distance: molar sums, other summaries and the element profile.
_SHARES = (0.55, 0.15, 0.3)
_CONDITIONS_SHARE = 1.0


def extra_trees(
    rows: int, seed: int, max_features: float = 1.0, leaf: int = 1, trees: int = 100
) -> ExtraTreesRegressor:
    # Larger leaves keep the trees of a very long sheet in memory.
    return ExtraTreesRegressor(
        trees, max_features=max_features, min_samples_leaf=leaf + rows // 8000, random_state=seed
    )


def each_tree(forest: Any, features: np.ndarray) -> np.ndarray:
    """A row of predictions for each tree. For a few hundred rows, the forest's own call is mostly overhead."""
    features = np.ascontiguousarray(features, dtype=np.float32)
    return np.array([tree.tree_.predict(features).ravel() for tree in forest.estimators_])


@dataclass(frozen=True, eq=False)
class _Views:
    """Some catalysts, in each of the ways that a member sees them."""

    amounts: np.ndarray
    """Of each measured element, and of all others together."""
    sums: np.ndarray
    summaries: np.ndarray
    profile: np.ndarray
    conditions: np.ndarray
    wide: np.ndarray


class Members:
    """Two processes and four kinds of trees, each fitted to the same rows. `effort` scales the number of trees."""

    def __init__(self, chemistry: Featuriser, X: np.ndarray, y: np.ndarray, seed: int, effort: float = 1.0) -> None:
        self._chemistry = chemistry
        self._known = X[:, : len(SYMBOLS)].any(axis=0)
        self._standard = chemistry.standard(np.flatnonzero(self._known))
        self._embedding = Embedding(chemistry, X)
        seen, trees = self._view(X), round(100 * effort)
        self._on_sums = extra_trees(len(y), seed, trees=trees).fit(np.hstack([seen.sums, seen.conditions]), y)
        plain, leaf = np.hstack([seen.amounts, seen.conditions]), self._on_sums.min_samples_leaf
        self._on_amounts = [
            extra_trees(len(y), seed, 0.5, trees=trees // 2).fit(plain, y),
            RandomForestRegressor(trees, min_samples_leaf=leaf, random_state=seed).fit(plain, y),
        ]

        # Rates scatter more as they grow, which the square root evens out.
        self._floor = min(float(y.min()), 0.0)
        self._boosted = GradientBoostingRegressor(
            n_estimators=3 * trees,
            learning_rate=0.04 / effort,
            max_depth=4 if len(y) < 1000 else 6,
            subsample=0.6,
            max_features=0.3 if seen.conditions.size else 0.15,
            min_samples_leaf=3 if len(y) > 30 else 1,
            random_state=seed,
        ).fit(seen.wide, np.sqrt(y - self._floor))

        self._waves = Waves(seen.sums, max(256 // seen.sums.shape[1], 8)), Waves(seen.summaries, 4)
        self._ranks = [Waves(column[:, None], 3) for column in seen.conditions.T]
        some = np.random.default_rng(seed).permutation(len(y))[:MAX_PROCESS_ROWS]
        shares = [_CONDITIONS_SHARE / max(len(self._ranks), 1)] * len(self._ranks)
        on_amounts, described = self._blocks(self._view(X[some]))
        elements = seen.amounts.shape[1]
        # Amounts keep their proportions.
        of_amounts, *of_conditions = weights_for([seen.amounts[some], *on_amounts[elements:]], [1, *shares])
        self._processes = [
            ScaledProcess(on_amounts, [*[of_amounts] * elements, *of_conditions], y[some]),
            ScaledProcess(described, weights_for(described, [*_SHARES, *shares]), y[some]),
        ]

    def _view(self, X: np.ndarray) -> _Views:
        moles, amounts, conditions = self._chemistry.moles(X), X[:, : len(SYMBOLS)], X[:, len(SYMBOLS) :]
        sums, summaries = moles @ self._chemistry.descriptors.values, self._chemistry.summaries(moles)
        totals = np.column_stack([moles.sum(axis=1), amounts.sum(axis=1), np.count_nonzero(amounts, axis=1)])
        known = amounts[:, self._known]
        wide = np.hstack([sums, summaries, totals, known, moles @ self._standard, conditions], dtype=np.float32)
        own = np.column_stack([known, amounts @ ~self._known])
        return _Views(own, sums, summaries, self._embedding(X), conditions, wide)

    def _blocks(self, seen: _Views) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """What the process over amounts takes, and what that over descriptors takes."""
        conditions = [ranks(column[:, None]) for ranks, column in zip(self._ranks, seen.conditions.T, strict=True)]
        described = [self._waves[0](seen.sums), self._waves[1](seen.summaries), seen.profile]
        return [*seen.amounts.T[:, :, None], *conditions], [*described, *conditions]

    @property
    def noise(self) -> float:
        """The scatter of a measurement."""
        return self._processes[-1].noise

    def predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each member's mean, and the standard deviation of the mean of the process over descriptors."""
        parts = []
        for start in range(0, len(X), CHUNK_ROWS):
            seen = self._view(X[start : start + CHUNK_ROWS])
            fits = zip(self._processes, self._blocks(seen), strict=True)
            means, sigmas = zip(*(process.predict(blocks) for process, blocks in fits), strict=True)
            plain = np.hstack([seen.amounts, seen.conditions])
            on_amounts = [each_tree(forest, plain).mean(axis=0) for forest in self._on_amounts]
            on_sums = each_tree(self._on_sums, np.hstack([seen.sums, seen.conditions])).mean(axis=0)
            boosted = self._boosted.predict(seen.wide).clip(0) ** 2 + self._floor
            parts.append([*means, *on_amounts, on_sums, boosted, sigmas[-1]])
        joined = np.hstack(parts)
        return joined[:-1], joined[-1]
