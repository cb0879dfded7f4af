"""Descriptors of any structure, and the terms of the energy that they make up.

Each element is a vector, whose dot products say how alike two elements are. A zone around a site is the sum of its
atoms' vectors, so what is learned about one metal there carries over to its neighbours in the periodic table.
"""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from ase.data import chemical_symbols

from catsieve.elements import NON_METALS
from catsieve.errors import InputError
from catsieve.features import Features, NamedColumns, Term
from catsieve.geometry.environments import ZONES, HostBonds, closeness, contacts, host_bonds
from catsieve.systems.structures import site_model, trends
from catsieve.systems.structures.sites import BindingSites, Blocks
from catsieve.systems.structures.starts import Start, formula_in, part_of

MAX_DIMENSIONS = 7
OWN_CHARACTER = 0.5
"""How far elements differ beyond what their place in the periodic table says."""
LEAST_SCALE = 0.4
"""How much the energy of the weakest binder varies among sites, beside that of O."""
OWN_SCATTER = 4
"""So many adsorbates have a scatter of their own to be learned."""
CHUNK = 2000


class Describer:
    """Describes the starts of one file, each once."""

    def __init__(self, starts: Mapping[str, Start]) -> None:
        self._starts = starts
        hosts = {start.host: start.structure.numbers[start.of_host] for start in starts.values()}
        self._elements, counts = np.unique(np.concatenate(list(hosts.values())), return_counts=True)
        self._symbols = tuple(chemical_symbols[number] for number in self._elements)
        self._vectors = _element_vectors(self._symbols, counts / counts.sum())
        self._shares = counts / counts.sum()
        self._atoms = float(np.median([len(numbers) for numbers in hosts.values()]))
        self._all_adsorbed = all(start.adsorbate for start in starts.values())
        self._any_adsorbed = any(start.adsorbate for start in starts.values())
        adsorbates = Counter(sorted(start.adsorbate for start in starts.values() if start.adsorbate))
        self._common_adsorbates = [name for name, _ in adsorbates.most_common(OWN_SCATTER)]
        self._family = {host: number for number, host in enumerate(sorted(hosts))}
        self._hosts: dict[str, Blocks] = {}
        self._rows: dict[str, np.ndarray] = {}
        columns = _columns(self._blocks([next(iter(starts.values()))]))
        self._names = tuple(
            name if len(own) == 1 else f"{name} {i + 1}" for name, own in columns.items() for i in range(len(own))
        )
        self._terms = self._terms_of(columns)

    def describe(self, keys: Sequence[str]) -> Features:
        """A family is one host."""
        new = [key for key in dict.fromkeys(keys) if key not in self._rows]
        if strange := [key for key in new if key not in self._starts]:
            raise InputError(f"'{strange[0]}' is none of the file's structures. `catsieve space` lists their keys.")
        for some in (new[at : at + CHUNK] for at in range(0, len(new), CHUNK)):
            blocks = self._blocks([self._starts[key] for key in some])
            self._rows.update(
                zip(some, np.column_stack([block.reshape(len(some), -1) for block in blocks.values()]), strict=True)
            )
        values = np.array([self._rows[key] for key in keys]).reshape(len(keys), len(self._names))
        families = np.array([self._family[self._starts[key].host] for key in keys], dtype=int)
        return Features(values, self._names, self._terms, families)

    def _blocks(self, starts: Sequence[Start]) -> Blocks:
        of_hosts = [self._host_blocks(start) for start in starts]
        blocks = {name: np.array([one[name] for one in of_hosts]) for name in of_hosts[0]}
        blocks["adsorbate"] = np.array([_code(start.adsorbate) for start in starts])
        blocks["start"] = np.array([_code(start.key) for start in starts])
        return blocks | (self._site_blocks(starts) if self._any_adsorbed else {})

    def _host_blocks(self, start: Start) -> Blocks:
        if start.host not in self._hosts:
            host = part_of(start.structure, start.of_host)
            counts = np.bincount(np.searchsorted(self._elements, host.numbers), minlength=len(self._elements))
            self._hosts[start.host] = {
                "host": np.array(_code(start.host)),
                "host formula": np.array(_code(formula_in(start.host))),
                "atoms": counts - self._atoms * self._shares,
                "fractions": counts / counts.sum() @ self._vectors,
                **self._order(host_bonds(host, self._elements), counts),
            }
        return self._hosts[start.host]

    def _order(self, bonds: HostBonds, counts: np.ndarray) -> Blocks:
        """How a host differs from a random alloy of its own composition and shape, as in a cluster expansion."""
        excess = self._vectors - counts / counts.sum() @ self._vectors
        pairs = excess.T @ bonds.pairs @ excess
        upper = np.triu_indices(excess.shape[1])
        shape = np.array([*bonds.exposure.sum(1), *bonds.pairs.sum((1, 2)) / 6, *(10 * bonds.strain[-1:])])
        return {
            "bonds": pairs[0][upper],
            "far pairs": pairs[1:, *upper],
            "layers": bonds.exposure @ excess,
            "strain": bonds.strain[:-1] @ excess,
            "shape": shape - self._atoms * np.array([0.9, 0.8, 0.8, 0.4, 1.2, 0]),
            trends.COHESION: np.array(trends.cohesion_eV(self._symbols, bonds, counts)),
        }

    def _site_blocks(self, starts: Sequence[Start]) -> Blocks:
        """Sums over each start's binding atoms."""
        if not any(start.adsorbate for start in starts):
            like = self._site_blocks([next(start for start in self._starts.values() if start.adsorbate)])
            return {name: np.zeros((len(starts), *block.shape[1:])) for name, block in like.items()}
        sites, owners = self.sites_of(starts)
        of_sites = {
            # Each ligand has a digit of its own, so that the sum over an adsorbate's binding atoms tells them apart.
            "site size": 100.0 ** -(sites.ligands % 3) * np.minimum(sites.sizes, 4),
            "ensemble": (sites.even_mean(np.log(self._elements + np.pi)) * sites.sizes).round(9) * sites.ligands,
            "strength": sites.strength,
            **sites.surroundings(self._vectors),
            **sites.affinities_eV,
            **sites.shape,
            "move": _move_eV(sites),
            trends.BINDING: sites.affinities_eV["affinity"],
            trends.SURROUNDINGS: site_model.correction_eV(sites),
        }
        blocks = {name: np.zeros((len(starts), *block.shape[1:])) for name, block in of_sites.items()}
        for name, block in of_sites.items():
            np.add.at(blocks[name], owners, block)
        poses = np.zeros((len(starts), 6))
        for at in set(owners):
            poses[at] = closeness(starts[at].structure, starts[at].adsorbed, starts[at].adsorbed.anchors())
        blocks["scale"] = np.where(blocks["strength"] > 0, LEAST_SCALE + (1 - LEAST_SCALE) * blocks["strength"], 0)
        for name in self._common_adsorbates:
            blocks[f"scale of {name}"] = blocks["scale"] * [start.adsorbate == name for start in starts]
        return blocks | {"crowding": poses[:, :3], "pose": poses[:, 3:]}

    def sites_of(self, starts: Sequence[Start]) -> tuple[BindingSites, list[int]]:
        """The site under each binding atom of the starts, and the place of its start among them."""
        parts, owners, ligands, free_bonds = [], [], [], []
        for at, start in enumerate(starts):
            numbers = start.structure.numbers[start.adsorbed_atoms]
            for row in start.adsorbed.anchors() if start.adsorbate else ():
                parts.append(contacts(start.structure, start.adsorbed, row, self._elements))
                owners.append(at)
                ligands.append(numbers[row])
                free_bonds.append(trends.free_bonds(numbers, start.adsorbed.bonded, row))
        return BindingSites(parts, np.array(ligands), np.array(free_bonds), self._symbols, self._shares), owners

    def _terms_of(self, columns: Mapping[str, tuple[int, ...]]) -> tuple[Term, ...]:
        named = NamedColumns(columns)
        same, linear, smooth = named.same, named.linear, named.smooth
        adsorbate, kind = same("adsorbate"), same("adsorbate", *["site size"] * self._any_adsorbed)
        big = (self._atoms / 13) ** 0.5
        references = (
            Term("adsorbate", 300.0, (adsorbate,), fitted=False, of_totals=True),
            Term("atoms", 30.0, (linear("atoms"),), fitted=False, of_totals=True),
            Term("adsorption", 3.0, (adsorbate,), fitted=False),
        )
        host: tuple[Term, ...] = (
            Term("host formula", 3.0, (same("host formula"),), fitted=False),
            Term(trends.COHESION, 0.4, (linear(trends.COHESION),), fitted=False, weight=0.8),
            Term("bonds", 0.04, (linear("bonds"),), measured=True),
            Term("far pairs", 0.008, (linear("far pairs"),), measured=True),
            Term("layers", 0.5, (linear("layers"),), measured=True),
            Term("strain", 0.3, (linear("strain"),), measured=True),
            Term("shape", 0.3, (linear("shape"),), measured=True),
            Term("order", 0.05 * big, (smooth(3 * big, "bonds", "layers", "shape"),), rough=True),
            Term("host", 0.04 * big, (same("host"),), rough=True),
        )
        # An adsorption energy has none of its host's.
        host = tuple(replace(term, of_totals=self._all_adsorbed) for term in host)
        if not self._any_adsorbed:
            return (*references, *host)
        near, far, shape = ("beside", "below"), ZONES[4:-1], ("stretch", "rise", "disorder")
        strength, scale, start = linear("strength"), linear("scale"), same("start")
        guesses = (
            Term(trends.BINDING, 0.3, (linear(trends.BINDING),), fitted=False, weight=1.0),
            Term(trends.SURROUNDINGS, 0.4, (linear(trends.SURROUNDINGS),), fitted=False, weight=1.0),
        )
        regular = (
            Term("kind of site", 0.3, (kind,)),
            Term("affinity", 0.15, (kind, linear("affinity"))),
            Term("site", 0.15, (strength, linear("site"))),
            Term("site by adsorbate", 0.09, (scale, kind, linear("site"))),
            Term("contrast", 0.13, (kind, linear("contrast"))),
            Term("ensemble", 0.08, (scale, same("adsorbate", "ensemble"))),
            Term("near", 0.025, (strength, linear(*near))),
            Term("near by adsorbate", 0.015, (scale, kind, linear(*near))),
            Term("near by site", 0.02, (strength, linear("beside by site", "below by site"))),
            Term("near by site and adsorbate", 0.012, (scale, kind, linear("beside by site", "below by site"))),
            Term("shared", 0.06, (scale, kind, linear("shared beside", "shared below"))),
            Term("opposite", 0.1, (strength, linear("opposite"))),
            Term("opposite by adsorbate", 0.035, (scale, kind, linear("opposite"))),
            Term("opposite by site", 0.1, (scale, kind, linear("opposite by site"))),
            Term("far", 0.012, (strength, linear(*far))),
            Term("far by site", 0.009, (scale, kind, linear("site"), linear(*far))),
            Term("in line", 0.007, (scale, kind, linear("in line"))),
            Term("escape", 0.03, (kind, linear("escape"))),
            Term("coordination", 0.1, (strength, linear("coordination"))),
            Term("coordination by adsorbate", 0.05, (scale, kind, linear("coordination"))),
            Term("stretch", 0.05, (scale, kind, linear(*shape))),
            Term("stretch by site", 0.035, (scale, kind, linear("site"), linear(*shape))),
            Term("composition", 0.04, (scale, kind, linear("fractions"))),
            Term("crowding", 0.1, (linear("crowding"),)),
            Term("pose", 0.25, (kind, linear("pose"))),
            Term(
                "surroundings", 0.1, (scale, kind, smooth(1.5, "site"), smooth(5.0, *near), smooth(2.0, "coordination"))
            ),
        )
        # Adsorbates that move and surfaces that give way make the tails, and both can be seen coming.
        rough = (
            Term(
                "close surroundings",
                0.035,
                (scale, same("adsorbate", "ensemble"), smooth(2.0, *near, "shared beside", "coordination")),
            ),
            Term("host by adsorbate", 0.01, (scale, same("host", "adsorbate"))),
            Term("disordered host", 0.02, (scale, same("host"), linear("disorder"))),
            Term("disordered site", 0.06, (scale, start, linear("disorder"))),
            Term("unstable site", 0.025, (start, linear("escape"))),
            Term("uneven site", 0.045, (start, linear("contrast"))),
            *(
                Term(f"scatter of {name}", 0.02, (start, linear(f"scale of {name}")))
                for name in self._common_adsorbates
            ),
        )
        # Now and then an adsorbate reaches a better atom beside its site, and gains far more than the scatter.
        move = Term("move", 2.0, (start, linear("move")), fitted=False, share=0.01)
        sites = (
            *guesses,
            *(replace(term, measured=True) for term in regular),
            *(replace(term, rough=True) for term in rough),
        )
        return (*references, *host, *sites, move)


def _move_eV(sites: BindingSites) -> np.ndarray:
    """The gain in affinity on the best site next door, as far as the surface is uneven enough to let it get there."""
    disorder = sites.shape["disorder"]
    # A slab that was never relaxed does not show how uneven it will be.
    return sites.affinities_eV["hop"] * np.where(disorder < 0.02, 0.7, disorder.clip(max=1)) ** 2


def _element_vectors(symbols: Sequence[str], shares: np.ndarray) -> np.ndarray:
    """The principal components of the elements' character, measured from the average atom."""
    non_metal = np.isin(symbols, NON_METALS)
    vectors = np.column_stack([trends.character(tuple(symbols)), non_metal, OWN_CHARACTER * np.eye(len(symbols))])
    left, sizes, _ = np.linalg.svd(vectors - shares @ vectors, full_matrices=False)
    return (left * sizes)[:, : np.clip(len(symbols) - 1, 1, MAX_DIMENSIONS)]


def _code(name: str) -> float:
    return zlib.crc32(name.encode()) / 2**32


def _columns(blocks: Blocks) -> dict[str, tuple[int, ...]]:
    ends = np.cumsum([block[0].size for block in blocks.values()]).tolist()
    return {
        name: tuple(range(end - block[0].size, end)) for (name, block), end in zip(blocks.items(), ends, strict=True)
    }
