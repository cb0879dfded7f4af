"""What clusters and surfaces share, and the free cluster."""

from abc import abstractmethod
from collections.abc import Sequence, Set
from functools import cached_property

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from catsieve.chemistry.species import Chemistry, Makeup, chosen_hosts
from catsieve.elements import starting_moment_muB
from catsieve.errors import InputError, nearest
from catsieve.features import Features
from catsieve.geometry.clusters import Shape
from catsieve.geometry.colourings import Counts
from catsieve.geometry.hosts import Host
from catsieve.geometry.molecules import Mode, known_modes
from catsieve.records import Candidate, Findings, Job, Outcome, Pick, Recipe, Structure
from catsieve.systems.alloys import construction, geometry, identify, jobs, space, words
from catsieve.systems.alloys.compositions import check_groups, chosen_compositions
from catsieve.systems.alloys.config import AlloyConfig, ClustersConfig
from catsieve.systems.alloys.keys import BARE, Codec, Decoded, bare_key
from catsieve.systems.alloys.moves import pool_by_moves, random_keys
from catsieve.systems.alloys.shape import make_shape
from catsieve.systems.alloys.space import group_name
from catsieve.systems.base import Pool, Score, System

MAX_LISTED = 200_000
MAX_LISTED_ARRANGEMENTS = 20_000


class AlloySystem(System):
    """Metals on the positions of a `shape`, with one adsorbate or none.

    `metals` are sorted. Each of the `compositions` counts them, and lies on the host metal that `hosts` numbers.
    `modes` are all that it can build and recognise; `searched` indexes those of the space.
    """

    PRESET: str
    DEFAULT_MODES: Sequence[str]
    chemistry: Chemistry
    box_A: float

    def __init__(self, config: AlloyConfig, shape: Host, host_metals: Sequence[str] = ()) -> None:
        self.config, self.shape = config, shape
        self.metals = tuple(sorted({*config.metals, *host_metals}))
        self.modes = tuple(self.sites_apart(known_modes(config.adsorbates, self.metals)))
        self.codec = Codec(shape, self.metals, self.modes, host_metals if 0 in shape.spectators else ("",))
        chosen = chosen_compositions(config, self.codec)
        self.hosts, self.compositions = np.array([host for host, _ in chosen]), [counts for _, counts in chosen]
        atoms = {
            self.codec.composition(self.codec.formula(counts), host): dict(zip(self.metals, counts, strict=True))
            for host, counts in chosen
        }
        self.chemistry = Chemistry(config, {mode.adsorbate: mode.molecule.numbers for mode in self.modes}, atoms)
        self.gases = self.chemistry.gases
        self.searched = self._searched()
        check_groups(len(chosen) * len(self.adsorbates))
        if self.asks_distribution and not any(self.adsorbates):
            raise InputError("question: a distribution needs an adsorbate. Name its sites, as in modes: [OH-atop].")
        chosen_hosts(self)  # refuses a wrong key now

    @abstractmethod
    def build(self, one: Decoded) -> Structure:
        """The starting geometry of one structure."""

    @abstractmethod
    def identify_alloy(self, structure: Structure, asked: str) -> Outcome | None:
        """What a structure with metal in it is."""

    def sites_apart(self, modes: Sequence[Mode]) -> Sequence[Mode]:
        """The modes, with one for each kind of site that the shape tells apart."""
        return modes

    def roles(self, structure: Structure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which atoms of a start belong to the host, which are fixed, and their starting moments in μB."""
        symbols = [chemical_symbols[number] for number in structure.numbers]
        metal = np.isin(symbols, self.metals)
        return metal, np.zeros_like(metal), metal * np.array([starting_moment_muB(symbol) for symbol in symbols])

    @cached_property
    def adsorbates(self) -> dict[str, list[int]]:
        """The searched modes of each adsorbate of the space. The bare host's name is empty."""
        adsorbates: dict[str, list[int]] = {}
        for mode in self.searched:
            adsorbates.setdefault(self.adsorbate(mode), []).append(mode)
        return adsorbates

    def adsorbate(self, mode: int) -> str:
        return "" if mode == BARE else self.modes[mode].adsorbate

    def makeup(self, key: str) -> Makeup | None:
        prefix, *parts = key.split("_")
        if prefix not in self.codec.prefixes or len(parts) < 2:
            return None
        composition = self.codec.composition(parts[0], self.codec.prefixes.index(prefix))
        return Makeup(bare_key(key), parts[2].partition("-")[0] if parts[2:] else "", composition)

    def modes_named(self, name: str) -> list[int]:
        """The mode of this name, or all of an adsorbate or of its hollows. The user's own replace shipped ones."""
        own = {mode.name: index for index, mode in enumerate(self.modes)}
        known = {"bare": [BARE]}
        for index in own.values():
            mode = self.modes[index]
            for text in dict.fromkeys([mode.name, f"{mode.adsorbate}-{mode.family}", mode.adsorbate]):
                known.setdefault(text, []).append(index)
        for text, indices in known.items():
            if text.casefold() == name.casefold():
                return indices
        raise InputError(f"modes: there is no mode or adsorbate '{name}'. {nearest(name, known)}")

    def decode(self, keys: Sequence[str]) -> Decoded:
        """The metal at each position, the mode and the site of each key."""
        return self.codec.decode(keys)

    def complexes_on(self, bare: str, adsorbate: str) -> list[str]:
        """The keys of one adsorbate on one bare host, in the modes of the space if it has any."""
        modes = self.adsorbates.get(adsorbate) or self.modes_named(adsorbate)
        host = self.decode([bare])
        return [one.key for one in space.complexes(self.codec, host.metals, modes, host.hosts[0])]

    def groups(self) -> list[str]:
        return [group_name(name, adsorbate) for name in self.chemistry.compositions for adsorbate in self.adsorbates]

    def count(self) -> int:
        return sum(space.count(self.codec, compositions, self.searched) for compositions in self._by_host.values())

    def count_arrangements(self) -> int:
        """How many distinct bare clusters or slabs the space is built on."""
        return sum(space.count(self.codec, compositions, [BARE]) for compositions in self._by_host.values())

    @cached_property
    def listable(self) -> bool:
        return self.count_arrangements() <= MAX_LISTED_ARRANGEMENTS and self.count() <= MAX_LISTED

    def candidates(self) -> list[Candidate]:
        if not self.listable:
            raise InputError(
                f"The space holds {self.count():,} candidates on {self.count_arrangements():,} arrangements; at most "
                f"{MAX_LISTED:,} on {MAX_LISTED_ARRANGEMENTS:,} are listed. `catsieve run` searches it without a list."
            )
        return self._listed

    def candidate(self, key: str) -> Candidate | None:
        if self.chemistry.gas(key):
            return Candidate(key, None)
        if (one := self.codec.parse(key)) is None:
            return None
        mode, keeps = int(one.modes[0]), self.codec.colourings.lowest(one.metals)[1][0]
        if mode != BARE:
            site = self.codec.site_index(mode, one.sites[0].tolist())
            keeps &= self.codec.sites(mode).moved[:, site] == site
        composition = self.codec.composition(key.split("_")[1], one.hosts[0])
        return Candidate(key, group_name(composition, self.adsorbate(mode)), len(keeps) // int(keeps.sum()))

    def examples(self) -> list[str]:
        richest = [*np.argmax(self.compositions, axis=0), *np.unique(self.hosts, return_index=True)[1][1:]]
        first, *others = dict.fromkeys(richest)
        modes = [modes[0] for modes in self.adsorbates.values()]
        keys = []
        for row, mode in [*((first, mode) for mode in modes), *((row, modes[-1]) for row in others)]:
            site = () if mode == BARE else self.codec.sites(mode).atoms[0].tolist()
            metals = np.repeat(range(len(self.metals)), self.compositions[row])
            keys.append(self.codec.key(metals, mode, site, self.hosts[row]))
        return keys

    def recipe(self, job: Job, start: Structure | None = None) -> Recipe:
        return jobs.recipe(self, job, start)

    def identify(self, structure: Structure, moments_muB: np.ndarray | None, asked: str = "") -> Outcome | None:
        if not len(structure.numbers) or not np.isfinite(structure.positions_A).all():
            return None
        if asked and self.candidate(asked) is None:
            return None  # made from another shape or adsorbate file, however like this one it looks
        if not {atomic_numbers[metal] for metal in self.metals} & set(structure.numbers.tolist()):
            return self.chemistry.identify_gas(structure, asked)
        return self.identify_alloy(structure, "" if self.chemistry.gas(asked) else asked)

    def description(self, key: str) -> str:
        one = self.codec.parse(key)
        return words.in_words(self.codec, one) if one else words.of_reference(key) if self.candidate(key) else ""

    @property
    def asks_distribution(self) -> bool:
        return self.config.question == "distribution"

    def random_sites(self, group: str, arrangements: int, rng: np.random.Generator) -> list[list[str]]:
        """For each of some random arrangements of a group, the keys of all its sites, equivalent ones repeated."""
        return random_keys(self, self.groups().index(group), arrangements, rng)

    def describe_sites(self, keys: Sequence[str]) -> Features:
        """What the adsorption energies of one group depend on."""
        from catsieve.systems.alloys.zones import describe_sites

        return describe_sites(self, keys)

    def pool(self, findings: Findings, score: Score | None, rng: np.random.Generator) -> Pool:
        return self._whole_pool if self.listable else pool_by_moves(self, findings, score, rng)

    def follow_ups(self, findings: Findings, closed: Set[str], score: Score | None = None) -> list[Pick]:
        return [*super().follow_ups(findings, closed, score), *jobs.follow_ups(self, findings, closed)]

    @cached_property
    def _listed(self) -> list[Candidate]:
        listed: list[Candidate] = []
        for host, compositions in self._by_host.items():
            metals = np.vstack([self.codec.colourings.distinct(counts) for counts in compositions])
            listed += space.complexes(self.codec, metals, self.searched, host)
        return listed

    @cached_property
    def _by_host(self) -> dict[int, list[Counts]]:
        by_host: dict[int, list[Counts]] = {}
        for host, counts in zip(self.hosts.tolist(), self.compositions, strict=True):
            by_host.setdefault(host, []).append(counts)
        return by_host

    @cached_property
    def _whole_pool(self) -> Pool:
        return Pool([one.key for one in self._listed], [str(one.group) for one in self._listed])

    def _searched(self) -> tuple[int, ...]:
        names: Sequence[str] = self.config.modes or [mode.name for mode in self.modes if mode.digest]
        names = names or (() if self.chemistry.reactions else self.DEFAULT_MODES)
        searched = {mode for name in names for mode in self.modes_named(name)}
        lacking = set(self.chemistry.needed_adsorbates) - set(map(self.adsorbate, searched))
        searched |= {mode for name in lacking for mode in self.modes_named(name)}
        if self.chemistry.needs_bare:
            searched.add(BARE)
        usable = {mode for mode in searched if mode == BARE or len(self.codec.sites(mode).atoms)}
        for mode in sorted(searched - usable):
            if self.adsorbate(mode) not in map(self.adsorbate, usable):
                raise InputError(f"modes: this shape has no site for {self.modes[mode].name}. Choose another mode.")
        return tuple(sorted(usable))


class ClusterSystem(AlloySystem):
    """A free cluster."""

    PRESET = "cluster"
    DEFAULT_MODES = ("CO2", "HCOO", "COOH")
    config: ClustersConfig
    shape: Shape

    def __init__(self, config: ClustersConfig) -> None:
        super().__init__(config, make_shape(config.shape))
        self.box_A = geometry.box_A(self.codec, self.searched, config.box_A)

    def build(self, one: Decoded) -> Structure:
        return geometry.free_cluster(self.codec, one, self.box_A)

    def identify_alloy(self, structure: Structure, asked: str) -> Outcome | None:
        return identify.free_cluster(self, structure, asked)

    def construction(self, findings: Findings) -> str:
        return construction.of_cluster(self)

    def describe(self, keys: Sequence[str]) -> Features:
        from catsieve.systems.alloys.descriptors import describe

        return describe(self, keys)
