"""What a System tells the chemistry about its structures, and the gases, paths and corrections that go with them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from catsieve.chemistry.config import ChemistryConfig
from catsieve.chemistry.free_energies import Terms, read_corrections
from catsieve.chemistry.reactions import HYDROGEN, ReactionPath, Step, adsorbates_of, equation, read_paths, species_of
from catsieve.errors import InputError, nearest
from catsieve.geometry.atoms import image_distances, unwrapped
from catsieve.geometry.molecules import Gas, Molecule, known_gases
from catsieve.records import Candidate, Findings, Job, Outcome, Recipe, Stage, Structure, Task

VIBRATIONS = "vibrations"
"""The variant of the job that finds a species' vibrations, with the atoms of its host fixed."""
WATER, LIQUID_WATER, OXYGEN = "H2O", "H2O(l)", "O2"
LIQUID_K = (273.15, 373.15)
MAX_GOAL_COMPOSITIONS = 300  # each is drawn anew for every batch of picks
VACUUM_A = 3.5  # a molecule that comes nearer than this to its own image is no gas


@dataclass(frozen=True, slots=True)
class Makeup:
    """What the structure of a key consists of."""

    host: str
    """The key of the same structure without its adsorbate; empty where the System can build none."""
    adsorbate: str
    """Empty for a bare host."""
    composition: str
    """The name under which hosts compete, such as Cu7Ni6. Only those that agree after a slash mix: Ag3Pd6/Pd."""


class Catalysts(Protocol):
    """The part of a System that this package uses. `catsieve.systems.base.System` documents it."""

    @property
    def chemistry(self) -> Chemistry | None: ...
    def groups(self) -> Sequence[str]: ...
    def candidate(self, key: str) -> Candidate | None: ...
    def makeup(self, key: str) -> Makeup | None: ...
    def complexes_on(self, host: str, adsorbate: str) -> Sequence[str]: ...
    def adsorption_references(self, key: str, findings: Findings) -> Mapping[str, float] | str: ...
    def quantity(self, key: str) -> str: ...


class Chemistry:
    """The species of a campaign, and the reactions that it asks about.

    Args:
        config: The System's section of campaign.yaml.
        adsorbates: The atomic numbers of every adsorbate that the System can build, by its name without a star.
        compositions: For each composition of the space, how many atoms of each element mix in it.
    """

    def __init__(
        self,
        config: ChemistryConfig,
        adsorbates: Mapping[str, Iterable[int]],
        compositions: Mapping[str, Mapping[str, int]],
    ) -> None:
        self.config, self.compositions = config, compositions
        self.gases = known_gases(config.gases)
        self._gas_by_key = {gas.key: gas for gas in self.gases.values()}
        self.species: dict[str, list[int]] = {name: gas.molecule.numbers.tolist() for name, gas in self.gases.items()}
        self.species[LIQUID_WATER] = self.species[WATER]
        self.species |= {f"{name}*": [int(number) for number in numbers] for name, numbers in adsorbates.items()}
        self.paths = read_paths(config.paths, self.species)
        shipped = [path for path, given in zip(self.paths, config.paths, strict=True) if not given.steps]
        usual = "water" if OXYGEN in species_of(shipped) else "calculated"
        self.oxygen_from_water = (config.corrections.oxygen or usual) == "water"
        self._water = LIQUID_WATER if self.oxygen_from_water or LIQUID_WATER in species_of(self.paths) else WATER
        self._adsorptions: dict[str, ReactionPath | None] = {}
        self._check()
        self.goal_path = self._goal_path()
        table = config.corrections.table
        self.corrections: Mapping[str, Terms] = read_corrections(table, self.species) if table else {}

    @property
    def reactions(self) -> list[ReactionPath]:
        """The paths, and the adsorption that the goal is about."""
        return [*self.paths, *([self.goal_path] if self.goal_path and self.goal_path not in self.paths else [])]

    @property
    def needed_adsorbates(self) -> list[str]:
        """Those that the space must hold for the paths and the goal."""
        return adsorbates_of(self.reactions)

    @property
    def needs_bare(self) -> bool:
        """Whether the space must hold the bare hosts."""
        return bool(self.reactions or self.config.mixing)

    def atoms(self, composition: str) -> Mapping[str, int]:
        """The atoms that mix. A composition outside the space, such as a pure end, is read from its formula."""
        if composition in self.compositions:
            return self.compositions[composition]
        elements = next(iter(self.compositions.values()), {})
        counts = re.findall(r"([A-Z][a-z]?)(\d+)", composition.partition("/")[0]) if elements else []
        return dict.fromkeys(elements, 0) | {element: int(count) for element, count in counts}

    def adsorption(self, adsorbate: str) -> ReactionPath | None:
        """The one step that makes an adsorbate from its reference gases; None where no gases add up to it."""
        if adsorbate not in self._adsorptions:
            self._adsorptions[adsorbate] = self._adsorption(adsorbate)
        return self._adsorptions[adsorbate]

    def calculated_gases(self, names: Iterable[str]) -> list[str]:
        """The gases whose calculations give the energies of the gases and liquids among these species."""
        derived = {LIQUID_WATER: [WATER]} | ({OXYGEN: [WATER, HYDROGEN]} if self.oxygen_from_water else {})
        sources = (source for name in names if not name.endswith("*") for source in derived.get(name, [name]))
        return list(dict.fromkeys(sources))

    def gas(self, key: str) -> Gas | None:
        return self._gas_by_key.get(key)

    def gas_recipe(self, job: Job, start: Structure | None, box_A: float) -> Recipe:
        """The relaxation or the vibrations of a gas, in the middle of a cube of side `box_A`."""
        gas = self._gas_by_key[job.key]
        order = np.argsort(-gas.molecule.numbers, kind="stable")
        numbers, positions_A = gas.molecule.numbers[order], gas.molecule.positions_A[order]
        positions_A = positions_A - (positions_A.min(0) + positions_A.max(0)) / 2 + box_A / 2
        structure = start or Structure(numbers, positions_A, np.eye(3) * box_A, np.zeros(len(numbers), dtype=bool))
        moments_muB = np.full(len(numbers), gas.unpaired_electrons / len(numbers))
        task: Task = "vibrations" if job.variant == VIBRATIONS else "relax"
        return Recipe("molecule", structure, (Stage(task, task, moments_muB=moments_muB),))

    def identify_gas(self, structure: Structure, asked: str) -> Outcome | None:
        """What a structure without any atom of a host is."""
        molecule = Molecule(structure.numbers, unwrapped(structure))
        for gas in sorted(self.gases.values(), key=lambda gas: gas.key != asked):
            if (
                gas.molecule.same_as(molecule)
                and image_distances(molecule.positions_A, structure.cell_A).min() > VACUUM_A
            ):
                return Outcome("as asked" if gas.key == asked else "rearranged" if asked else "identified", gas.key)
        return Outcome("dissociated", detail="the molecule's bonds changed") if asked else None

    def _adsorption(self, adsorbate: str) -> ReactionPath | None:
        if (state := f"{adsorbate}*") not in self.species:
            return None
        gases = self.config.reference_gases.get(adsorbate) or self._usual_gases(adsorbate)
        elements = {number for name in (state, *gases) for number in self.species[name]}
        counts = np.array([[self.species[name].count(number) for name in (*gases, state)] for number in elements])
        amounts, _, rank, _ = np.linalg.lstsq(counts[:, :-1], counts[:, -1])
        if rank < len(gases) or not np.allclose(counts[:, :-1] @ amounts, counts[:, -1]):
            return None
        used = {name: -amount for name, amount in zip(gases, amounts.round(12).tolist(), strict=True) if amount}
        change = {"*": -1.0, state: 1.0, **used}
        return ReactionPath(state, (Step(equation(change), "*", state, change, 0.0),))

    def _usual_gases(self, adsorbate: str) -> list[str]:
        """The molecule itself if it is a gas. Else O from water, H from H2, N from N2, and C from CO2, CO or CH4."""
        atoms = Counter(self.species[f"{adsorbate}*"])
        if Counter(self.species.get(adsorbate, ())) == atoms:
            return [adsorbate]
        carbon = "CO2" if atoms[8] >= 2 * atoms[6] else "CO" if atoms[8] >= atoms[6] else "CH4"
        sources = {6: carbon, 7: "N2", 8: self._water, 1: HYDROGEN}
        for name in self.gases:
            sources = dict.fromkeys(self.species[name], name) | sources
        gases = [sources[number] for number in sorted(atoms) if number in sources]
        return list(dict.fromkeys([*gases, self._water, HYDROGEN]))

    def _check(self) -> None:
        corrections, adsorbates = self.config.corrections, [name[:-1] for name in self.species if name.endswith("*")]
        for name in corrections.pressures_Pa:
            if name not in self.gases:
                raise InputError(f"corrections.pressures_Pa: there is no gas '{name}'. {nearest(name, self.gases)}")
        if self._water == LIQUID_WATER and not LIQUID_K[0] <= corrections.temperature_K <= LIQUID_K[1]:
            raise InputError(
                f"corrections.temperature_K: water is not liquid at {corrections.temperature_K:g} K. Give "
                f"{LIQUID_K[0]} to {LIQUID_K[1]}, or write the path's steps yourself with H2O, the gas."
            )
        for adsorbate, gases in self.config.reference_gases.items():
            for name, known in [(adsorbate, adsorbates), *((gas, [*self.gases, LIQUID_WATER]) for gas in gases)]:
                if name not in known:
                    raise InputError(f"reference_gases: '{name}' is unknown here. {nearest(name, known)}")
            if not self.adsorption(adsorbate):
                raise InputError(
                    f"reference_gases: {', '.join(gases)} do not add up to {adsorbate} in exactly one way. "
                    "Give one gas for each element, as in OH: [H2O, H2]."
                )
        goal = self.config.goal
        if goal and goal.adsorbate is not None and goal.adsorbate not in adsorbates:
            raise InputError(f"goal: there is no adsorbate '{goal.adsorbate}'. {nearest(goal.adsorbate, adsorbates)}")

    def _goal_path(self) -> ReactionPath | None:
        if (goal := self.config.goal) is None:
            return None
        if len(self.compositions) > MAX_GOAL_COMPOSITIONS:
            raise InputError(
                f"goal: the space has {len(self.compositions):,} compositions, and a goal compares at most "
                f"{MAX_GOAL_COMPOSITIONS}. List those that you want under compositions."
            )
        if goal.adsorbate is not None:
            if path := self.adsorption(goal.adsorbate):
                return path
            raise InputError(f"goal: no gases add up to {goal.adsorbate}. Name them under gases and reference_gases.")
        paths = {path.name: path for path in self.paths if path.electrons}
        if goal.path not in paths:
            hint = nearest(str(goal.path), paths)
            raise InputError(f"goal: no path '{goal.path}' that moves electrons stands under paths. {hint}")
        return paths[goal.path]


def chemistry_of(system: Catalysts) -> Chemistry:
    if system.chemistry is None:
        raise InputError(
            "This campaign's System has no adsorbates. Give a campaign of clusters, surfaces or structures."
        )
    return system.chemistry


def chosen_hosts(system: Catalysts) -> dict[str, str]:
    """The bare host that the user wants the paths of a composition to stay on."""
    chemistry, chosen = chemistry_of(system), dict[str, str]()
    for key in chemistry.config.path_arrangements:
        makeup = system.makeup(key) if system.candidate(key) else None
        if makeup is None or makeup.adsorbate:
            raise InputError(
                f"path_arrangements: '{key}' is not a bare cluster's key, or slab's. Copy one from `list`."
            )
        if makeup.composition in chosen or makeup.composition not in chemistry.compositions:
            raise InputError(f"path_arrangements: '{key}': name at most one for each composition of the space.")
        chosen[makeup.composition] = key
    return chosen
