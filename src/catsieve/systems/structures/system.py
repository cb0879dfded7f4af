"""The user's own starting structures, as the loop sees them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from catsieve.chemistry.species import VIBRATIONS, Chemistry, Makeup
from catsieve.display import listed
from catsieve.errors import InputError
from catsieve.features import Features
from catsieve.geometry.adsorbed import formula_of
from catsieve.records import Candidate, Findings, Job, Outcome, Recipe, Stage, Structure, Task
from catsieve.systems.base import System
from catsieve.systems.structures.config import StructuresConfig
from catsieve.systems.structures.descriptors import Describer
from catsieve.systems.structures.frames import read_frames
from catsieve.systems.structures.identify import REBUILT_A, nearest_start, outcome_of, site_in_words
from catsieve.systems.structures.starts import Start, formula_in, starts_of

GAS_BOX_A = 15.0


class StructureSystem(System):
    """A candidate is one frame of the file. The bare host of each is a reference, unless the file holds it too."""

    def __init__(self, config: StructuresConfig, starts: Sequence[Start]) -> None:
        self.config = config
        first_frames = {start.key: start for start in reversed(starts)}
        self.starts = dict(sorted(first_frames.items()))
        self._on_host = {start.host: start for start in self.starts.values()}
        adsorbates = {start.adsorbate: start for start in self.starts.values() if start.adsorbate}
        numbers = {name: start.structure.numbers[start.adsorbed_atoms] for name, start in adsorbates.items()}
        if numbers:
            self.chemistry = Chemistry(config, numbers, {formula_in(host): {} for host in sorted(self._on_host)})
        elif config.paths or config.goal:
            raise InputError(f"{config.file} holds no adsorbate. Remove paths and goal.")

    def start_of(self, key: str) -> Start | None:
        """A frame, or a frame's bare host."""
        return self.starts.get(key) or (self._on_host[key].bare() if key in self._on_host else None)

    def groups(self) -> list[str]:
        return self._groups

    def count(self) -> int:
        return len(self.starts)

    def candidates(self) -> list[Candidate]:
        return [Candidate(key, start.group) for key, start in self.starts.items()]

    def candidate(self, key: str) -> Candidate | None:
        if key in self.starts:
            return Candidate(key, self.starts[key].group)
        return Candidate(key, None) if key in self._on_host or self._is_gas(key) else None

    def examples(self) -> list[str]:
        keys, elements = [], set[int]()
        for key, start in self.starts.items():
            if not elements.issuperset(numbers := start.structure.numbers.tolist()):
                keys.append(key)
                elements.update(numbers)
        return keys

    def recipe(self, job: Job, start: Structure | None = None) -> Recipe:
        if self.chemistry and self._is_gas(job.key):
            return self.chemistry.gas_recipe(job, start, self.config.box_A or GAS_BOX_A)
        if (own := self.start_of(job.key)) is None:
            raise InputError(f"'{job.key}' is not a key of {self.config.file}. `catsieve space` lists its keys.")
        task: Task = "vibrations" if job.variant == VIBRATIONS else "relax" if self.config.relax else "static"
        structure = replace(start or own.structure, fixed=own.of_host if task == "vibrations" else own.structure.fixed)
        return Recipe(own.preset, structure, (Stage(task, task, moments_muB=own.starting_moments_muB()),))

    def identify(self, structure: Structure, moments_muB: np.ndarray | None, asked: str = "") -> Outcome | None:
        if not len(structure.numbers) or not np.isfinite(structure.positions_A).all():
            return None
        start = self.start_of(asked)
        if start and np.array_equal(start.structure.numbers, structure.numbers):
            outcome = outcome_of(start, structure, self._siblings(start))
            # The file may have been written again, with like atoms in another order.
            renumbered = nearest_start(structure, [start]) if outcome.verdict == "reconstructed" else None
            return outcome_of(*renumbered, self._siblings(start)) if renumbered else outcome
        like = self._of_formula.get(formula_of(structure.numbers.tolist()))
        if self.chemistry and (self._is_gas(asked) or not (asked or like)):
            return self.chemistry.identify_gas(structure, asked)
        found = nearest_start(structure, [one for key in like or () if (one := self.start_of(key))])
        if found is None:
            return None
        outcome = outcome_of(*found, self._siblings(found[0]))
        return replace(outcome, verdict="identified") if outcome.key and outcome.key != asked else outcome

    def describe(self, keys: Sequence[str]) -> Features:
        return self._describer.describe(keys)

    def description(self, key: str) -> str:
        if (start := self.start_of(key)) is None:
            return ""
        if start.frame is None:
            return f"the bare {formula_in(key)} of frame {self._on_host[key].frame}"
        site = site_in_words(start.structure, start.adsorbed)
        what = f"{start.adsorbate} on {formula_in(start.host)}, started with {site}" if site else formula_in(key)
        return f"{what} (frame {start.frame})"

    def construction(self, findings: Findings) -> str:
        grouped = f", grouped by {listed(self.config.group)}" if self.config.group else ""
        return (
            f"The starting structures, their cells and their fixed atoms were those of {self.config.file.name}"
            f"{grouped}. A result was left out if an atom of the host had moved by over {REBUILT_A:g} Å, or if the "
            "adsorbate had desorbed or lost a bond."
        )

    def makeup(self, key: str) -> Makeup | None:
        if start := self.starts.get(key):
            return Makeup(start.host, start.adsorbate, formula_in(start.host))
        return Makeup(key, "", formula_in(key)) if key in self._on_host else None

    def mixed_group(self) -> str:
        """A sentence on the first group whose total energies would not compare; empty if there is none."""
        for other, start in self._pairs_in_groups():
            if formula_in(other.key) != formula_in(start.key):
                return (
                    f"{self.config.file}: the group '{start.group}' holds {formula_in(other.key)} "
                    f"(frame {other.frame}) and {formula_in(start.key)} (frame {start.frame}), "
                    "whose total energies do not compare."
                )
        return ""

    def uneven_group(self) -> str:
        """A sentence on the first group whose members would be calculated differently; empty if there is none."""
        for first, start in self._pairs_in_groups():
            ours, theirs = start.structure, first.structure
            for what, differ in (
                (
                    "cell",
                    not np.allclose(ours.cell_A @ ours.cell_A.T, theirs.cell_A @ theirs.cell_A.T, rtol=0, atol=0.05),
                ),
                ("number of fixed atoms", ours.fixed.sum() != theirs.fixed.sum()),
                ("vacuum", start.preset != first.preset),
            ):
                if differ:
                    frames = f"frames {first.frame} and {start.frame} of the group '{start.group}'"
                    return f"{self.config.file}: {frames} differ in their {what}."
        return ""

    def _pairs_in_groups(self) -> Iterator[tuple[Start, Start]]:
        """Each start, after the first of its group."""
        first: dict[str | None, Start] = {}
        for start in sorted(self.starts.values(), key=lambda start: start.frame or 0):
            yield first.setdefault(start.group, start), start

    def _is_gas(self, key: str) -> bool:
        return bool(self.chemistry and self.chemistry.gas(key))

    def _siblings(self, start: Start) -> list[Start]:
        return [self.starts[key] for key in self.complexes_on(start.host, start.adsorbate)]

    @cached_property
    def _groups(self) -> list[str]:
        return sorted({str(start.group) for start in self.starts.values()})

    @cached_property
    def _of_formula(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for key in dict.fromkeys([*self.starts, *self._on_host]):
            keys[formula_in(key)].append(key)
        return keys

    @cached_property
    def _describer(self) -> Describer:
        return Describer(self.starts)


def load_structures(config: StructuresConfig) -> StructureSystem:
    """The System of a campaign, which ranks total energies."""
    system = StructureSystem(config, starts_of(read_frames(config.file), config))
    if mixed := system.mixed_group():
        raise InputError(
            f"{mixed} Add `host` or `formula` to group: each group then gets an adsorption energy, and those do."
        )
    if uneven := system.uneven_group():
        raise InputError(f"{uneven} Energies that compete must share that: make it the same, or add `host` to group.")
    return system
