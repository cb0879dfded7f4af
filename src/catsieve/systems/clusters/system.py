"""The cluster System."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from ase.data import atomic_numbers, chemical_symbols, covalent_radii

from catsieve.errors import InputError, nearest
from catsieve.features import Features
from catsieve.records import Candidate, Findings, Job, Outcome, Recipe, Stage, Structure
from catsieve.systems.base import Pool, Score, System
from catsieve.systems.clusters import geometry, space
from catsieve.systems.clusters.atoms import shipped
from catsieve.systems.clusters.config import ClustersConfig
from catsieve.systems.clusters.identify import identify_cluster, identify_gas
from catsieve.systems.clusters.keys import BARE, Codec, Decoded
from catsieve.systems.clusters.molecules import Gas, Mode, shipped_gases, shipped_modes, users_gas, users_modes
from catsieve.systems.clusters.shape import make_shape
from catsieve.systems.clusters.space import Counts, group_name

MAX_LISTED = 200_000
MAX_LISTED_ARRANGEMENTS = 20_000
DEFAULT_ADSORBATES = ("CO2", "HCOO", "COOH")


class ClusterSystem(System):
    """`metals` are sorted. `modes` are all that it can build and recognise; `searched` indexes those of the space."""

    def __init__(self, config: ClustersConfig) -> None:
        self.config = config
        self.metals = tuple(sorted(config.metals))
        self.shape = make_shape(config.shape)
        self.modes = _known_modes(config)
        self.codec = Codec(self.shape, self.metals, self.modes)
        self.box_A = config.box_A or geometry.default_box_A(self.shape)
        self.compositions = self._compositions()
        self.searched = self._searched()

    def _compositions(self) -> list[Counts]:
        if self.config.compositions is None:
            return space.all_compositions(self.shape.size, len(self.metals))
        return sorted({self.parse_formula(formula) for formula in self.config.compositions}, reverse=True)

    def parse_formula(self, formula: str) -> Counts:
        counts = dict.fromkeys(self.metals, 0)
        pattern = rf"\s*({'|'.join(sorted(self.metals, key=len, reverse=True))})(\d{{0,4}})\s*"
        for metal, number in re.findall(pattern, formula, re.IGNORECASE):
            counts[metal.capitalize()] += int(number or 1)
        if re.sub(pattern, "", formula, flags=re.IGNORECASE) or sum(counts.values()) != self.shape.size:
            example = self.codec.formula(np.bincount(np.arange(self.shape.size) % len(self.metals)).tolist())
            raise InputError(
                f"compositions: '{formula}' is not {self.shape.size} atoms of {', '.join(self.metals)}. "
                f"Write a formula such as {example}."
            )
        return tuple(counts.values())

    def modes_named(self, name: str) -> list[int]:
        """The mode of this name, or all of an adsorbate; the user's own go before the shipped ones."""
        known: dict[str, list[int]] = {"bare": [BARE]}
        for index, mode in enumerate(self.modes):
            known[mode.name] = [index]
        for indices in list(known.values())[1:]:
            known.setdefault(self.modes[indices[0]].adsorbate, []).extend(indices)
        found = known.get(name) or {text.casefold(): indices for text, indices in known.items()}.get(name.casefold())
        if not found:
            raise InputError(f"there is no mode or adsorbate '{name}'. {nearest(name, known)}")
        return found

    def _searched(self) -> tuple[int, ...]:
        names = self.config.modes or [mode.name for mode in self.modes if mode.digest] or DEFAULT_ADSORBATES
        try:
            searched = [index for name in names for index in self.modes_named(name)]
        except InputError as error:
            raise InputError(f"modes: {error}") from None
        return tuple(sorted({*searched, *[BARE] * self.config.mixing}))

    @cached_property
    def gases(self) -> dict[str, Gas]:
        return {gas.name: gas for gas in (*shipped_gases(), *map(users_gas, self.config.gases))}

    def gas(self, key: str) -> Gas | None:
        return next((gas for gas in self.gases.values() if gas.key == key), None) if key.startswith("gas_") else None

    def adsorbate(self, mode: int) -> str:
        """Empty for a bare cluster."""
        return "" if mode == BARE else self.modes[mode].adsorbate

    def decode(self, keys: Sequence[str]) -> Decoded:
        """The metal at each position, the mode and the site of each key."""
        return self.codec.decode(keys)

    def groups(self) -> list[str]:
        adsorbates = dict.fromkeys(map(self.adsorbate, self.searched))
        return [
            group_name(formula, one) for formula in map(self.codec.formula, self.compositions) for one in adsorbates
        ]

    def count(self) -> int:
        return space.count(self.codec, self.compositions, self.searched)

    def count_arrangements(self) -> int:
        """How many distinct bare clusters the space is built on."""
        return space.count(self.codec, self.compositions, [BARE])

    @cached_property
    def listable(self) -> bool:
        return self.count() <= MAX_LISTED and self.count_arrangements() <= MAX_LISTED_ARRANGEMENTS

    @cached_property
    def _listed(self) -> list[Candidate]:
        metals = np.vstack([space.arrangements(self.codec, counts) for counts in self.compositions])
        return list(space.complexes(self.codec, metals, self.searched))

    def candidates(self) -> list[Candidate]:
        if not self.listable:
            raise InputError(
                f"The space holds {self.count():,} candidates on {self.count_arrangements():,} arrangements; at most "
                f"{MAX_LISTED:,} on {MAX_LISTED_ARRANGEMENTS:,} are listed. `run` searches it without a list."
            )
        return self._listed

    def candidate(self, key: str) -> Candidate | None:
        if self.gas(key):
            return Candidate(key, None)
        if (one := self.codec.parse(key)) is None:
            return None
        mode, keeps = int(one.modes[0]), self.codec.lowest(one.metals)[0]
        if mode != BARE:
            site = self.codec.site_index(mode, one.sites[0].tolist())
            keeps &= self.codec.sites(mode).moved[:, site] == site
        return Candidate(key, group_name(key.split("_")[1], self.adsorbate(mode)), len(keeps) // int(keeps.sum()))

    def examples(self) -> list[str]:
        richest = dict.fromkeys(max(self.compositions, key=lambda counts: counts[i]) for i in range(len(self.metals)))
        first, *others = (np.repeat(range(len(self.metals)), counts) for counts in richest)
        modes = list({self.adsorbate(mode): mode for mode in self.searched}.values())
        pairs = [*((first, mode) for mode in modes), *((metals, modes[-1]) for metals in others)]
        return [
            self.codec.key(metals, mode, () if mode == BARE else self.codec.sites(mode).atoms[0].tolist())
            for metals, mode in pairs
        ]

    def recipe(self, job: Job, start: Structure | None = None) -> Recipe:
        if gas := self.gas(job.key):
            numbers, positions = gas.molecule.numbers, gas.molecule.positions_A
            order = np.argsort(-numbers, kind="stable")
            structure = start or geometry.in_box(numbers[order], positions[order] - positions.mean(0), self.box_A)
            moments = np.full(len(numbers), gas.unpaired_electrons / len(numbers))
            return Recipe("molecule", structure, (Stage("relax", "relax", moments_muB=moments),))
        if (one := self.codec.parse(job.key)) is None:
            raise InputError(f"'{job.key}' is not a key of this system. `catsieve space` lists its keys.")
        structure = start or geometry.build(self.codec, one, self.box_A)
        table = shipped()["moment_muB"]
        symbols = [chemical_symbols[number] for number in structure.numbers]
        moments = np.array([table.get(symbol, table["other"]) * (symbol in self.metals) for symbol in symbols])
        stage = (
            Stage("relax", "relax", moments_muB=moments)
            if self.config.relax
            else Stage("static", "static", moments_muB=moments)
        )
        return Recipe("cluster", structure, (stage,))

    def identify(self, structure: Structure, moments_muB: np.ndarray | None, asked: str = "") -> Outcome | None:
        if not len(structure.numbers) or not np.isfinite(structure.positions_A).all():
            return None
        if asked and not self.gas(asked) and self.codec.parse(asked) is None:
            return None  # made for another shape or adsorbate file, however like this one it looks
        if not {atomic_numbers[metal] for metal in self.metals} & set(structure.numbers.tolist()):
            return identify_gas(structure, list(self.gases.values()), asked)
        return identify_cluster(self.codec, self.searched, structure, "" if self.gas(asked) else asked)

    def describe(self, keys: Sequence[str]) -> Features:
        from catsieve.systems.clusters.descriptors import describe

        return describe(self, keys)

    @cached_property
    def _whole_pool(self) -> Pool:
        listed = self.candidates()
        return Pool([candidate.key for candidate in listed], [str(candidate.group) for candidate in listed])

    def pool(self, findings: Findings, score: Score | None, rng: np.random.Generator) -> Pool:
        return self._whole_pool


def _known_modes(config: ClustersConfig) -> tuple[Mode, ...]:
    for metal in config.metals:
        if covalent_radii[atomic_numbers[metal]] < 0.9:
            raise InputError(f"metals: {metal} is not a metal. Put it under modes or adsorbates.")
    modes = list(shipped_modes())
    for mode in (mode for entry in config.adsorbates for mode in users_modes(entry)):
        place = f"adsorbate {mode.adsorbate}"
        if shared := {chemical_symbols[number] for number in mode.molecule.numbers} & set(config.metals):
            raise InputError(f"{place}: its file holds {min(shared)}, a metal of the cluster. Give the molecule alone.")
        for other in modes:
            if other.adsorbate == mode.adsorbate and not other.molecule.same_as(mode.molecule):
                raise InputError(f"{place}: another molecule has this name already. Choose a new name.")
            if other.digest and other.name.casefold() == mode.name.casefold():
                raise InputError(f"{place}: {mode.name} is defined twice. Give each entry its own sites or name.")
        modes.append(mode)
    return tuple(modes)
