"""Polarons in an oxide, as the loop sees them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

import numpy as np

from catsieve.errors import InputError
from catsieve.features import Features
from catsieve.method import Method
from catsieve.records import Candidate, Findings, Job, Outcome, Pick, Recipe, Structure
from catsieve.systems.base import Pool, Score, System
from catsieve.systems.polarons import seeding
from catsieve.systems.polarons.config import Dynamics, PolaronsSection
from catsieve.systems.polarons.follow_ups import follow_ups
from catsieve.systems.polarons.identify import identify
from catsieve.systems.polarons.pool import pool
from catsieve.systems.polarons.references import ReferenceStates
from catsieve.systems.polarons.space import MAX_LISTED, PolaronSpace
from catsieve.systems.polarons.state import PolaronState
from catsieve.systems.polarons.surrogate import describe


class Polarons(System):
    """A candidate is a site of a defect, a placement of reduced cations, and a spin of the metal."""

    config: PolaronsSection
    space: PolaronSpace
    references: ReferenceStates
    preset: str

    def groups(self) -> Sequence[str]:
        return self.space.groups

    def count(self) -> int:
        return self.space.count

    def candidates(self) -> Iterable[Candidate]:
        if not self.space.can_list(MAX_LISTED):
            raise InputError(
                f"The space has {self.count():,} candidates, too many to list. The search needs no list; "
                "for one, ask for fewer polarons or fewer cations."
            )
        return (self._candidate(state) for state, _ in self.space.starts())

    def candidate(self, key: str) -> Candidate | None:
        if state := self.space.state(key):
            return self._candidate(state)
        return Candidate(key, None) if self.space.bare(key) or self.references.description(key) else None

    def examples(self) -> Sequence[str]:
        space, keys = self.space, dict[object, str]()
        for (metal, site), scope in space.scopes.items():
            if (elements := (metal, site.added, site.adsorbate, *site.replaced.values())) not in keys:
                n = scope.start_counts[0]
                polarons = tuple(scope.start_points[:n].tolist())
                keys[elements] = PolaronState(metal, site, polarons, space.spins(metal, site, n)[0]).key
        return list(keys.values())

    def recipe(self, job: Job, start: Structure | None = None) -> Recipe:
        if self.candidate(job.key) is None:
            raise InputError(f"'{job.key}' is not a key of this oxide. One is {self.examples()[0]}.")
        if (state := self.space.state(job.key) or self.space.bare(job.key)) is None:
            return self.references.recipe(job, start)
        structure = start or self.space.structure(state)
        seed = seeding.Seed(
            state.targets, state.moments_muB, state.ligand_atoms if state.metal else (), state.metal_atom
        )
        if mesh := seeding.mesh_of(job.variant):
            return Recipe(self.preset, structure, seeding.dense_check(seed, structure, mesh))
        if state.is_bare:
            return Recipe(self.preset, structure, seeding.bare_relaxation(job, structure, seed.moments_muB))
        if job.role == "md":
            return Recipe("ceria-md", structure, seeding.dynamics(seed, structure, self.space.md or Dynamics()))
        return Recipe(self.preset, structure, seeding.relaxation(job, structure, seed))

    def identify(self, structure: Structure, moments_muB: np.ndarray | None, asked: str = "") -> Outcome | None:
        return identify(self.space, structure, moments_muB, asked) or self.references.identify(structure, asked)

    def describe(self, keys: Sequence[str]) -> Features:
        return describe(self.space, keys)

    def description(self, key: str) -> str:
        state = self.space.state(key) or self.space.bare(key)
        return self._in_words(state) if state else self.references.description(key)

    def adsorption_references(self, key: str, findings: Findings) -> Mapping[str, float] | str:
        state = self.space.state(key)
        return self.references.amounts(state, findings) if state else {}

    def quantity(self, key: str) -> str:
        state = self.space.state(key)
        return "formation" if state and not state.site.is_adsorption else "adsorption"

    def pool(self, findings: Findings, score: Score | None, rng: np.random.Generator) -> Pool:
        return pool(self.space, findings, score, rng)

    def precondition(self, findings: Findings, method: Method) -> Pick | str | None:
        cation = self.space.oxide.cation
        if method.traits.get("spin") == "none":
            remedy = "Remove ISPIN from engine.tags" if method.traits["engine"] == "vasp" else "Turn it on under engine"
            setting = "With ISPIN = 1" if method.traits["engine"] == "vasp" else "Without spin"
            return f"{setting} no {cation.symbol} can become {cation.reduced_ion}. {remedy}."
        if (frozen := f"{cation.symbol}_{cation.charge - 1}") in method.potentials.get(cation.symbol, ""):
            return (
                f"The potential {frozen} makes every {cation.symbol} a {cation.reduced_ion}, with no moment to read. "
                "Remove it from engine.potentials."
            )
        return None

    def follow_ups(self, findings: Findings, closed: Set[str], score: Score | None = None) -> Sequence[Pick]:
        best = [self.space.known(keys[0]) for keys in findings.ranked().values()]
        references = self._reference_picks([state for state in best if self.space.holds(state)], findings)
        return [*{pick.job: pick for pick in references}.values(), *follow_ups(self.space, findings, closed, score)]

    def _reference_picks(self, best: Sequence[PolaronState], findings: Findings) -> Iterator[Pick]:
        """References come with the first result that needs them."""
        return self.references.picks(best, findings)

    @abstractmethod
    def _in_words(self, state: PolaronState) -> str: ...

    def _candidate(self, state: PolaronState) -> Candidate:
        return Candidate(self.space.key_of(state), self.space.group(state.metal, state.site), state.degeneracy)
