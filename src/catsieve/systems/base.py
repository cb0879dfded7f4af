"""What the loop asks of a family of structures."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from catsieve.chemistry import jobs
from catsieve.chemistry.jobs import Score as Score
from catsieve.chemistry.species import Chemistry, Makeup
from catsieve.features import Features
from catsieve.method import Method
from catsieve.records import Candidate, Findings, Job, Outcome, Pick, Recipe, Structure


@dataclass(frozen=True, eq=False)
class Pool:
    """The candidates that a planner chooses among, with the group of each."""

    keys: Sequence[str]
    groups: Sequence[str]
    complete: bool = True
    """False for a sample of a space too large to list: no probability is then claimed."""
    extras: Set[str] = frozenset()
    """Keys beyond the space's candidates, such as moves from a best. They are run only while their group is unsure."""


class System(Protocol):
    """Subclass it to inherit the methods that have defaults.

    A key is a folder name, and results are filed under it for ever: keep it under 200 bytes, and distinct whatever the
    letter case. `status` builds the System too, so keep the constructor quick.
    """

    chemistry: Chemistry | None = None
    """With this and `makeup`, a System gets adsorption energies, reaction paths, mixing energies and their jobs.

    `candidate`, `recipe` and `identify` then pass gases on to its `gas`, `gas_recipe` and `identify_gas`, and the
    variant `vibrations` fixes the host's atoms.
    """

    def groups(self) -> Sequence[str]:
        """The sets whose minimum the user wants, in the order to show them."""

    def count(self) -> int:
        """How many candidates the space holds, without listing them."""

    def candidates(self) -> Iterable[Candidate]:
        """Every candidate of the space. Raises InputError where there are too many to list."""

    def candidate(self, key: str) -> Candidate | None:
        """Any key that this System can build, also a reference or one outside the space; else None."""

    def examples(self) -> Sequence[str]:
        """A few keys of the space that together hold every element. They define the campaign's Method."""

    def recipe(self, job: Job, start: Structure | None = None) -> Recipe:
        """The starting structure and the stages of a job.

        Its preset is one of cluster, molecule, slab, slab-bulk, solid, oxide, oxide-cell, oxide-molecule, bulk-metal
        and bulk-oxide; ASE calculators ignore it. `start` is a calculated geometry, if a follow-up gave one.
        """

    def start(self, job: Job, findings: Findings) -> Structure | None:
        """A starting structure that rests on earlier results, such as a slab at its bulk's lattice constant."""
        return None

    def identify(self, structure: Structure, moments_muB: np.ndarray | None, asked: str = "") -> Outcome | None:
        """What a final structure is, whatever its atom order; None if it is not of this family.

        Go by the structure, not by `asked`. An Outcome with key=None is listed and never ranked.
        """

    def describe(self, keys: Sequence[str]) -> Features:
        """Descriptors of keys that have a group. Give the large differences between groups a wide, unfitted term."""

    def description(self, key: str) -> str:
        """The structure of a key in a chemist's words; empty where the key says all."""
        return ""

    def construction(self, findings: Findings) -> str:
        """For a paper's methods: whole sentences on how the candidates were built and their outcomes told apart."""
        return ""

    def pool(self, findings: Findings, score: Score | None, rng: np.random.Generator) -> Pool:
        """What may be picked next; tried keys may stay in. `score` is None before the first result."""
        listed = list(self.candidates())
        return Pool([candidate.key for candidate in listed], [str(candidate.group) for candidate in listed])

    def precondition(self, findings: Findings, method: Method) -> Pick | Sequence[Pick] | str | None:
        """What holds up the whole search: jobs whose results it needs, or a sentence on what the user must change."""
        return None

    def follow_ups(self, findings: Findings, closed: Set[str], score: Score | None = None) -> Sequence[Pick]:
        """References, retries and refinements that are due; the planner drops those tried or pending.

        `closed` holds the groups whose search has ended. An override includes those of `super()`.
        """
        return jobs.follow_ups(self, findings, closed, score) if self.chemistry else ()

    def makeup(self, key: str) -> Makeup | None:
        """The bare host, adsorbate and composition of a key; None for a gas or a bulk."""
        return None

    def complexes_on(self, host: str, adsorbate: str) -> Sequence[str]:
        """The keys of one adsorbate on one bare host. A space too large to list needs its own."""
        return self._complexes.get((host, adsorbate), ())

    def adsorption_references(self, key: str, findings: Findings) -> Mapping[str, float] | str:
        """Without `chemistry`: how much of each reference an adsorption energy subtracts, the bare host first.

        Text names a reference that only the user can supply.
        """
        return {}

    def quantity(self, key: str) -> str:
        """What the energy against those references is called: that of `adsorption` or of `formation`."""
        return "adsorption"

    @cached_property
    def _complexes(self) -> Mapping[tuple[str, str], Sequence[str]]:
        complexes: dict[tuple[str, str], list[str]] = {}
        for candidate in self.candidates():
            if makeup := self.makeup(candidate.key):
                complexes.setdefault((makeup.host, makeup.adsorbate), []).append(candidate.key)
        return complexes
