"""Choosing a batch of unlike catalysts from the best candidates."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from catsieve.lab.elements import SYMBOLS

GROUP_COUNTS = (5, 10, 20, 35, 50, 75, 100, 150, 200)


def spread_out(scores: np.ndarray, profiles: np.ndarray, pending: np.ndarray, number: int) -> list[int]:
    """Pick by score, discounted for likeness to the closest catalyst that is picked or pending."""
    directions, taken = (p / np.linalg.norm(p, axis=1, keepdims=True).clip(1e-300) for p in (profiles, pending))
    likeness = np.zeros(len(scores))
    for direction in taken:
        likeness = np.maximum(likeness, directions @ direction)
    picks: list[int] = []
    for _ in range(min(number, len(scores))):
        # The fourth power spares catalysts that only share a promoter or two.
        worth = scores * (1 - likeness.clip(0, 1) ** 4)
        worth[picks] = -1
        picks.append(int(worth.argmax()))
        likeness = np.maximum(likeness, directions @ directions[picks[-1]])
    return picks


@dataclass(frozen=True)
class Grouping:
    """How well k-means does with this many groups. The elbow is where `inertia` stops falling fast."""

    groups: int
    inertia: float
    silhouette: float


def _standard(features: np.ndarray, among: np.ndarray) -> np.ndarray:
    return (features - among.mean(axis=0)) / np.where(np.ptp(among, axis=0) > 0, among.std(axis=0), np.inf)


def best_of_groups(features: np.ndarray, pending: np.ndarray, groups: int, number: int, seed: int) -> list[int]:
    """The paper's choice among candidates sorted by score: the best of each k-means group.

    A group that holds a pending catalyst waits until the others have had their turn.
    """
    points = _standard(features, features)
    means = KMeans(min(max(groups, number), len(np.unique(points, axis=0))), random_state=seed).fit(points)
    bests = np.unique(means.labels_, return_index=True)[1]
    busy = set()
    if len(pending):
        distances = means.transform(_standard(pending, features))
        reach = means.transform(points).min(axis=1).max()
        busy = set(distances.argmin(axis=1)[distances.min(axis=1) <= reach])
    picks = sorted(bests.tolist(), key=lambda best: (means.labels_[best] in busy, best))
    return [*picks, *sorted(set(range(len(points))) - set(picks))][:number]


def compare_groupings(features: np.ndarray, seed: int) -> list[Grouping]:
    """The numbers behind the elbow and silhouette plots."""
    points = _standard(features, features)
    distinct = len(np.unique(points, axis=0))
    fits = (KMeans(count, random_state=seed).fit(points) for count in GROUP_COUNTS if count < distinct)
    return [Grouping(f.n_clusters, float(f.inertia_), float(silhouette_score(points, f.labels_))) for f in fits]


def alike(X: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Catalysts that differ by under a tenth of their amounts are one experiment."""
    amounts = row[: len(SYMBOLS)]
    return np.abs(X[:, : len(SYMBOLS)] - amounts).sum(axis=1) < 0.099 * amounts.sum()


def best_left(worth: np.ndarray, crowded: np.ndarray, picks: list[int]) -> int:
    worth = worth - crowded * (np.ptp(worth) + 1)
    worth[picks] = -np.inf
    return int(worth.argmax())
