"""Compositions as features: the four representations of Wang et al., Nat. Commun. 14, 5861 (2023), and our own."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from catsieve.lab.elements import SYMBOLS, ElementDescriptors, built_in

Representation = Literal["naive", "explorative", "exploitative", "swed"]


@dataclass(frozen=True, eq=False)
class Featuriser:
    """What turns the rows of `Sheet.matrix` into features."""

    descriptors: ElementDescriptors
    moles_per_amount: np.ndarray
    conditions: tuple[str, ...]

    @classmethod
    def of(cls, descriptors: ElementDescriptors, unit: str, conditions: tuple[str, ...] = ()) -> "Featuriser":
        # By weight, the molar amount is mmol a gram. Only molar sums reproduce the paper's accuracy.
        per_amount = 10 / built_in().numbers("atomic_weight") if unit == "wt%" else np.ones(len(SYMBOLS))
        return cls(descriptors, per_amount, conditions)

    def moles(self, X: np.ndarray) -> np.ndarray:
        return X[:, : len(SYMBOLS)] * self.moles_per_amount

    def features(self, X: np.ndarray, kind: Representation, known: np.ndarray, slots: int) -> np.ndarray:
        """`known` are the measured elements' indices, and `slots` is the most that one measured catalyst holds."""
        parts = [X[:, known]] if kind in ("naive", "exploitative") else []
        if kind in ("explorative", "exploitative"):
            parts.append(self.moles(X) @ self.descriptors.values)
        if kind == "swed":
            moles = self.moles(X)
            order = np.argsort(-moles, axis=1, kind="stable")[:, :slots]
            weighted = np.take_along_axis(moles, order, axis=1)[:, :, None] * self.descriptors.values[order]
            parts.append(weighted.reshape(len(X), -1))
        return np.hstack([*parts, X[:, len(SYMBOLS) :]])

    def names(self, kind: Representation, known: np.ndarray, slots: int) -> list[str]:
        """The names of the columns of `features`."""
        elements, sums = [SYMBOLS[index] for index in known], list(self.descriptors.names)
        ranked = [f"{name} ({rank})" for rank in range(1, slots + 1) for name in sums]
        own = {"naive": elements, "explorative": sums, "exploitative": elements + sums, "swed": ranked}
        return [*own[kind], *self.conditions]

    def summaries(self, moles: np.ndarray) -> np.ndarray:
        """Each descriptor's molar mean, least and greatest value among a catalyst's elements; zeros without any."""
        values = self.descriptors.values
        rows, elements = np.nonzero(moles)
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        extremes = np.zeros((len(moles), 2 * values.shape[1]))
        if len(rows):
            each = values[elements]
            extremes[rows[starts]] = np.hstack([np.minimum.reduceat(each, starts), np.maximum.reduceat(each, starts)])
        # Rounding keeps a lone element's mean equal to its own value at every amount.
        means = np.float32(moles @ values / np.maximum(moles.sum(axis=1, keepdims=True), 1e-300))
        return np.hstack([means, extremes])

    def standard(self, known: np.ndarray) -> np.ndarray:
        """Descriptors in standard deviations of the known elements."""
        values = self.descriptors.values
        among = values[known] if len(known) > 2 else values
        return (values - among.mean(axis=0)) / np.where(np.ptp(among, axis=0) > 0, among.std(axis=0), np.inf)


class Embedding:
    """Compositions as vectors that are close when they hold like amounts of like elements."""

    LIKENESS_WIDTH = 0.7  # in standard deviations of a descriptor

    def __init__(self, chemistry: Featuriser, X: np.ndarray) -> None:
        moles = chemistry.moles(X)
        standard = chemistry.standard(np.flatnonzero(moles.any(axis=0)))
        apart = np.mean((standard[:, None] - standard) ** 2, axis=2)
        # A quarter of each element is its own, so that one never measured stays uncertain.
        likeness = 0.75 * np.exp(-apart / (2 * self.LIKENESS_WIDTH**2)) + 0.25 * np.eye(len(standard))
        self._root = np.linalg.cholesky(likeness)
        self._usual = float(np.median(moles[moles > 0])) if moles.any() else 1.0
        self._chemistry = chemistry

    def __call__(self, X: np.ndarray) -> np.ndarray:
        # Promoters saturate: the first bit of an element matters most.
        moles = self._chemistry.moles(X)
        return moles / (moles + self._usual) @ self._root


class Waves:
    """Columns as cosines of their rank among the training rows.

    The squared distance of two rows then approaches the sum of their differences in rank, so a smooth
    kernel can follow steps and ignores outlying amounts, as trees do.
    """

    def __init__(self, columns: np.ndarray, count: int) -> None:
        steps = (np.unique(column, return_counts=True) for column in columns.T)
        self._ranks = [(values, (times.cumsum() - times / 2) / len(columns)) for values, times in steps]
        self._orders = np.arange(1, count + 1, dtype=np.float32)

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        ranks = np.array([np.interp(column, *rank) for column, rank in zip(columns.T, self._ranks, strict=True)])
        angles = np.pi * ranks.T.astype(np.float32)[:, :, None] * self._orders
        return (np.cos(angles) / self._orders).reshape(len(columns), -1)
