"""Colourings of a host's positions (which metal; reduced or not), up to its symmetry: counted, listed and changed.

A colouring is a row of small integers, one for each position. Operation g takes position i to permutations[g, i].
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, islice, product
from math import comb, log2, prod

import numpy as np

Counts = tuple[int, ...]
"""How many positions have each colour."""

_BLOCK = 4096


class Colourings:
    """Of all equivalent rows, the one that is lowest in dictionary order stands for the others."""

    def __init__(self, permutations: np.ndarray, colours: int) -> None:
        self.permutations = permutations
        # A row times the weights is, for every operation, the moved row read as numbers that a float holds exactly.
        base = max(colours, 2)
        digits = int(53 / log2(base))
        word, digit = np.divmod(permutations.T, digits)
        self._weights = [(word == i) * float(base) ** (digits - 1 - digit) for i in range(word.max() + 1)]
        self._sources = np.argsort(permutations, axis=1)

    def lowest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's lowest equivalent, and which operations take it there."""
        best = np.ones((len(rows), len(self.permutations)), dtype=bool)
        for start in range(0, len(rows), _BLOCK):
            block = best[start : start + _BLOCK]
            for weights in self._weights:
                words = np.where(block, rows[start : start + _BLOCK] @ weights, np.inf)
                block &= words == words.min(1, keepdims=True)
        return np.take_along_axis(rows, self._sources[best.argmax(1)], axis=1), best

    def distinct(self, counts: Counts) -> np.ndarray:
        """Every distinct row of one composition, in rising order."""
        kept, fillings = [], _fillings(counts)
        while block := list(islice(fillings, 50_000)):
            rows = np.frombuffer(b"".join(block), dtype=np.int8).reshape(len(block), -1)
            kept.append(rows[(self.lowest(rows)[0] == rows).all(1)])
        return np.unique(np.vstack(kept), axis=0)

    def count(self, compositions: Sequence[Counts], fixed_sites: np.ndarray | int = 1) -> int:
        """Burnside's lemma: the number of distinct structures is the mean number that an operation leaves unchanged.

        With an adsorbate, `fixed_sites` is the number of its sites that each operation leaves in place.
        """
        sites_by_cycles = Counter[tuple[tuple[int, int], ...]]()
        each = np.broadcast_to(fixed_sites, len(self.permutations))
        for permutation, sites in zip(self.permutations.tolist(), each.tolist(), strict=True):
            sites_by_cycles[_cycles(permutation)] += sites
        colours = int(np.any(compositions, axis=0).sum())
        every_composition = len(compositions) == comb(self.permutations.shape[1] + colours - 1, colours - 1)
        unchanged = 0
        for cycles, sites in sites_by_cycles.items():
            lengths, numbers = zip(*cycles, strict=True)
            if every_composition:
                unchanged += sites * colours ** sum(numbers)
            else:
                unchanged += sites * sum(_ways(lengths, numbers, tuple(sorted(counts))) for counts in compositions)
        return unchanged // len(self.permutations)


def _cycles(permutation: list[int]) -> tuple[tuple[int, int], ...]:
    """Each length of cycle in a permutation, with the number of such cycles."""
    lengths, left = Counter[int](), set(permutation)
    while left:
        position, before = left.pop(), len(left)
        while (position := permutation[position]) in left:
            left.remove(position)
        lengths[before - len(left) + 1] += 1
    return tuple(sorted(lengths.items()))


@cache
def _ways(lengths: tuple[int, ...], numbers: tuple[int, ...], counts: Counts) -> int:
    """The ways to give each cycle one colour: the first colour takes some cycles of each length, and so on."""
    if len(counts) == 1:
        return 1
    ways = 0
    most = np.minimum(numbers, counts[0] // np.array(lengths)).tolist()
    for longer in product(*(range(number + 1) for number in most[1:])):
        shortest, remainder = divmod(counts[0] - int(np.dot(longer, lengths[1:])), lengths[0])
        if 0 <= shortest <= numbers[0] and not remainder:
            taken = (shortest, *longer)
            left = tuple(number - gone for number, gone in zip(numbers, taken, strict=True))
            ways += prod(map(comb, numbers, taken)) * _ways(lengths, left, counts[1:])
    return ways


def all_compositions(positions: int, colours: int) -> list[Counts]:
    if colours == 1:
        return [(positions,)]
    return [(n, *rest) for n in range(positions, -1, -1) for rest in all_compositions(positions - n, colours - 1)]


def _fillings(counts: Counts) -> Iterator[bytes]:
    if len(counts) == 1:
        yield bytes(counts[0])
        return
    last = len(counts) - 1
    for rest in _fillings(counts[:-1]):
        for places in combinations(range(sum(counts)), counts[-1]):
            row = bytearray(rest)
            for place in places:
                row.insert(place, last)
            yield bytes(row)


def filled(counts: np.ndarray, priority: np.ndarray, order: Sequence[int] | None = None) -> np.ndarray:
    """A row for each row of `counts`: its positions, by rising priority, take one colour after the other."""
    colours = np.array(order or range(counts.shape[1]), dtype=np.int8)
    ends = counts[:, colours].cumsum(1)
    return colours[(priority.argsort(1).argsort(1)[:, :, None] >= ends[:, None]).sum(-1)]


def recounted(rows: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change as few positions as will give each row its composition."""
    rows = rows.copy()
    for row, wanted in zip(rows, counts, strict=True):
        surplus = np.bincount(row, minlength=len(wanted)) - wanted
        spare = [rng.permutation(np.flatnonzero(row == colour))[: max(n, 0)] for colour, n in enumerate(surplus)]
        row[np.concatenate(spare)] = np.repeat(range(len(surplus)), np.maximum(-surplus, 0))
    return rows


def swapped(rows: np.ndarray, first: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In each row, the position `first` changes colours with a random one of another colour."""
    rows, at = rows.copy(), np.arange(len(rows))
    second = (rng.random(rows.shape) * (rows != rows[at, first][:, None])).argmax(1)
    rows[at, first], rows[at, second] = rows[at, second], rows[at, first]
    return rows
