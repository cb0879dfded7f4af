"""Keys, and the arrays that they stand for.

    ico13_Cu7Ni6_0000000111111_HCOO-bridge_1-2
    fcc111-3x3x4-Pd_Ag3Pd6_000111111_H-fcc_0-1-3

A key is the shape with its host metal, the formula, the arrangement, and for a complex its mode and site. Each digit
of the arrangement counts into the formula's metals, which are in alphabetical order. Of all equivalent spellings, the
key is the one with the lowest arrangement and then the lowest site. A bare host's key ends after the arrangement.

Positions in a shape from a file keep the file's order. The neighbours on the surface of the 13-atom icosahedron are:

    1: 2 3 4 5 6     2: 1 3 6 7 8      3: 1 2 4 8 9      4: 1 3 5 9 10
    5: 1 4 6 10 11   6: 1 2 5 7 11     7: 2 6 8 11 12    8: 2 3 7 9 12
    9: 3 4 8 10 12   10: 4 5 9 11 12   11: 5 6 7 10 12   12: 7 8 9 10 11
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from ase.data import chemical_symbols

from catsieve.geometry.colourings import Colourings
from catsieve.geometry.hosts import SITE_WIDTH, Host, Sites
from catsieve.geometry.molecules import Mode

BARE = -1
# To stay within a folder name's length, three positions share a character in a large shape of up to three metals.
PACKED_ABOVE, PACKED_METALS = 100, 3
MAX_UNPACKED = 150
_ALPHABET = "0123456789abcdefghijklmnopq"
_UNPACK = str.maketrans({letter: f"{i // 9}{i // 3 % 3}{i % 3}" for i, letter in enumerate(_ALPHABET)})


@dataclass(frozen=True, eq=False)
class Decoded:
    """One row for each structure."""

    metals: np.ndarray
    """At each position, an index into the sorted metals."""
    modes: np.ndarray
    """An index into the known modes, or BARE."""
    sites: np.ndarray
    """The points A, B, … that the adsorbate binds to, filled up with -1."""
    hosts: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    """An index into the host metals; by default the first."""

    def __post_init__(self) -> None:
        if not len(self.hosts):
            object.__setattr__(self, "hosts", np.zeros(len(self), dtype=int))

    def __len__(self) -> int:
        return len(self.modes)

    def take(self, rows: np.ndarray) -> "Decoded":
        return Decoded(self.metals[rows], self.modes[rows], self.sites[rows], self.hosts[rows])


class Codec:
    """Turns structures of one shape into keys and back. A shape that needs no host metal has one, the empty text."""

    def __init__(self, shape: Host, metals: Sequence[str], modes: Sequence[Mode], hosts: Sequence[str] = ("",)) -> None:
        self.shape, self.metals, self.modes, self.hosts = shape, tuple(metals), tuple(modes), tuple(hosts)
        self.colourings = Colourings(shape.permutations, len(metals))
        self.prefixes = [f"{shape.name}-{host}" if host else shape.name for host in hosts]
        self._mode_by_tag = {mode.tag: i for i, mode in enumerate(modes)}
        self._point_by_label = {label: point for point, label in enumerate(shape.labels)}

    def sites(self, mode: int) -> Sites:
        return self.shape.sites(self.modes[mode].site, self.modes[mode].directed)

    def counts(self, metals: np.ndarray) -> np.ndarray:
        """How many atoms of each metal every arrangement has."""
        return np.stack([(metals == i).sum(-1) for i in range(len(self.metals))], axis=-1)

    def formula(self, counts: Sequence[int]) -> str:
        return "".join(f"{metal}{count}" for metal, count in zip(self.metals, counts, strict=True) if count)

    def composition(self, formula: str, host: int) -> str:
        """The name of a bare group. It has the host only where there are several: Ag3Pd6/Pd."""
        return f"{formula}/{self.hosts[host]}" if len(self.hosts) > 1 else formula

    def symbols(self, one: Decoded) -> list[str]:
        """The element of each atom of the shape, in one structure."""
        host = self.hosts[one.hosts[0]]
        spectators = [chemical_symbols[number] if number else host for number in self.shape.spectators]
        return [*(self.metals[i] for i in one.metals[0]), *spectators]

    def keys(self, structures: Decoded) -> list[str]:
        """The key of each structure, however it is turned. Its site must be one of its mode's."""
        metals, best = self.colourings.lowest(structures.metals)
        atoms = structures.sites.copy()
        for mode in set(structures.modes.tolist()) - {BARE}:
            rows, sites = np.flatnonzero(structures.modes == mode), self.sites(mode)
            given = [self.site_index(mode, site) for site in atoms[rows].tolist()]
            atoms[rows] = sites.atoms[np.where(best[rows], sites.moved.T[given], len(sites.atoms)).min(1)]
        tails = map(self.tail, structures.modes.tolist(), atoms.tolist())
        return [head + tail for head, tail in zip(self.heads(metals, structures.hosts), tails, strict=True)]

    def key(self, metals: np.ndarray, mode: int = BARE, site: Sequence[int] = (), host: int = 0) -> str:
        atoms = [*site, *[-1] * (SITE_WIDTH - len(site))]
        return self.keys(Decoded(np.array([metals]), np.array([mode]), np.array([atoms]), np.array([host])))[0]

    def site_index(self, mode: int, site: Sequence[int]) -> int:
        """Raises KeyError where these atoms are no site of the mode."""
        points, index = tuple(point for point in site if point >= 0), self.sites(mode).index
        return index[points if points in index else self.shape.spelling(points, self.modes[mode].directed)]

    def heads(self, metals: np.ndarray, hosts: np.ndarray) -> list[str]:
        """The keys of bare arrangements that are in their lowest spelling."""
        counts, size = self.counts(metals), self.shape.size
        digits = np.take_along_axis(np.cumsum(counts > 0, axis=1) - 1, metals, axis=1)
        letters = [row.tobytes().decode() for row in (digits + ord("0")).astype(np.uint8)]
        rows = np.flatnonzero(self._packed((counts > 0).sum(1)))
        triples = np.pad(digits[rows], ((0, 0), (0, -size % 3))).reshape(len(rows), -(-size // 3), 3) @ (9, 3, 1)
        for row, packed in zip(
            rows, np.frombuffer(_ALPHABET.encode(), dtype=np.uint8)[triples.astype(int)], strict=True
        ):
            letters[row] = packed.tobytes().decode()
        return [
            f"{self.prefixes[host]}_{self.formula(count)}_{text}"
            for host, count, text in zip(hosts.tolist(), counts.tolist(), letters, strict=True)
        ]

    def tail(self, mode: int, site: Sequence[int]) -> str:
        """What a complex's key adds to its bare host's."""
        points = "-".join(self.shape.labels[point] for point in site if point >= 0)
        return "" if mode == BARE else f"_{self.modes[mode].tag}_{points}"

    def decode(self, keys: Sequence[str]) -> Decoded:
        """The arrays of keys that are known to be good."""
        heads: dict[tuple[str, ...], int] = {}
        tails: dict[tuple[str, ...], int] = {}
        head_of, tail_of, size = [], [], self.shape.size
        for key in keys:
            prefix, formula, letters, *tail = key.split("_")
            head_of.append(heads.setdefault((prefix, formula, letters), len(heads)))
            tail_of.append(tails.setdefault(tuple(tail), len(tails)))
        present = {formula: self._present(formula) for formula in {formula for _, formula, _ in heads}}
        text = "".join(
            letters.translate(_UNPACK)[:size] if self._packed(len(present[formula])) else letters
            for _, formula, letters in heads
        )
        digits = np.frombuffer(text.encode(), dtype=np.uint8).reshape(len(heads), size) - ord("0")
        lookup = np.zeros((len(heads), len(self.metals)), dtype=np.int8)
        for row, (_, formula, _) in zip(lookup, heads, strict=True):
            row[: len(present[formula])] = present[formula]
        hosts = np.array([self.prefixes.index(prefix) for prefix, _, _ in heads], dtype=int)
        modes, sites = np.full(len(tails), BARE), np.full((len(tails), SITE_WIDTH), -1)
        for at, parts in enumerate(tails):
            if parts:
                points = [self._point_by_label[label] for label in parts[1].split("-")]
                modes[at], sites[at, : len(points)] = self._mode_by_tag[parts[0]], points
        metals = np.take_along_axis(lookup, digits, axis=1)
        return Decoded(metals[head_of], modes[tail_of], sites[tail_of], hosts[head_of])

    def parse(self, key: str) -> Decoded | None:
        """Any text as one row, or None unless it is exactly a key of this shape, these metals and these modes."""
        try:
            decoded = self.decode([key])
            return decoded if self.keys(decoded) == [key] else None
        except (ValueError, KeyError, IndexError, OverflowError):
            return None

    def _present(self, formula: str) -> list[int]:
        return [self.metals.index(metal) for metal in re.findall(r"[A-Za-z]+", formula)]

    def _packed(self, metals: np.ndarray | int) -> np.ndarray | bool:
        return (metals <= PACKED_METALS) & (self.shape.size > PACKED_ABOVE)


def bare_key(key: str) -> str:
    """The key of a complex's cluster or slab without its adsorbate."""
    return "_".join(key.split("_")[:3])


def formula_of(key: str) -> str:
    return key.split("_")[1]
