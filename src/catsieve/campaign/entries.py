"""A result as the ledger holds it, and how one that recalculates another is tied to it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from catsieve.records import Job, Seen

AGREE_EV = 0.1
"""Two calculations that differ by no more have found the same state."""


class Recalculation(StrEnum):
    CONFIRM = "confirm"
    REFINE = "refine"

    def variant(self, result_id: str) -> str:
        """Of the job that recalculates a result."""
        return f"{self}-{result_id}"


def recalculates(job: Job) -> tuple[Recalculation, str] | None:
    """Why a job recalculates a result, and that result's id; None for any other job."""
    kind, _, result_id = job.variant.partition("-")
    return (Recalculation(kind), result_id) if result_id and kind in tuple(Recalculation) else None


class Aside(StrEnum):
    """Why a converged energy no longer counts."""

    EXCLUDED = "excluded"
    OVERRULED = "overruled"
    REFINED = "refined"


@dataclass(frozen=True)
class Entry(Seen):
    method: str = ""
    asked_under: str = ""
    """The Method that the campaign had when it paid for this result; empty for an import."""
    superseded: bool = False
    aside: Aside | None = None
    aside_because: str = ""

    @property
    def set_aside(self) -> str:
        """In words, why the user or a recalculation has set it aside; empty if neither has."""
        return f"{self.aside}: {self.aside_because}" if self.aside else ""

    @property
    def is_auxiliary(self) -> bool:
        """Whether the campaign asked for it, and not to rank it: vibrations, MD, a check or a follow-up."""
        if self.result.role == "follow-up":
            return self.result.status == "done"
        return bool(self.asked_under and self.found) and self.result.role != "search"

    @property
    def counts(self) -> bool:
        """Whether it is the converged energy of a structure at rest, and nothing has replaced it."""
        moving = self.result.role == "md" or self.result.settings.get("task") in ("md", "vibrations")
        return self.result.status == "done" and not (self._is_set_apart or moving)

    @property
    def _is_set_apart(self) -> bool:
        return bool(self.superseded or self.aside or self.result.role == "follow-up")

    @property
    def found(self) -> str | None:
        """The key that this energy belongs to, if it may be compared at all."""
        return self.outcome.key if self.outcome and not self._is_set_apart else None

    @property
    def group(self) -> str | None:
        return self.outcome.group if self.outcome else None

    @property
    def fate(self) -> str:
        """What became of it, to follow its source in a sentence."""
        result, outcome = self.result, self.outcome
        if result.status != "done" or outcome is None:
            return f"is {result.status} ({result.reason.rstrip('.') or 'no reason recorded'})"
        if outcome.key:
            return f"ended as {outcome.key}"
        return f"is {outcome.verdict} ({outcome.detail})" if outcome.detail else f"is {outcome.verdict}"

    def judge(self, original: "Entry") -> "Entry":
        """The result that this recalculation was made for, set aside if this one takes its place."""
        link = recalculates(self.result.job)
        # A table's row has the campaign's settings, which need not be those of its group.
        comparable = self.method == original.method or original.result.structure is None
        if not (link and self.counts and original.counts and comparable):
            return original
        higher_eV = self.energy_eV - original.energy_eV
        if link[0] is Recalculation.REFINE and higher_eV <= AGREE_EV:
            return replace(original, aside=Aside.REFINED, aside_because=f"{self.result.source} takes its place")
        if link[0] is Recalculation.CONFIRM and self.found == original.found and higher_eV > AGREE_EV:
            because = f"its recalculation, {self.result.source}, is {higher_eV:.2f} eV higher"
            return replace(original, aside=Aside.OVERRULED, aside_because=because)
        return original

    def confirms(self, other: "Entry") -> bool:
        """Whether this is an independent calculation with the other's energy. An import may be a mere copy."""
        if self is other or not self.counts or not self.found or self.group != other.group:
            return False
        linked = any(
            recalculates(one.result.job) == (Recalculation.CONFIRM, its.result.id)
            for one, its in ((self, other), (other, self))
        )
        repeated = bool(self.asked_under and other.asked_under) and self.found == other.found
        return (
            (linked or repeated) and self.method == other.method and abs(self.energy_eV - other.energy_eV) <= AGREE_EV
        )


def first_of_each(entries: Iterable[Entry]) -> dict[str, Entry]:
    """By the key found."""
    first: dict[str, Entry] = {}
    for entry in entries:
        first.setdefault(entry.found or "", entry)
    return first


def named(entries: Iterable[Entry], name: str) -> list[Entry]:
    """The results that a user may mean: by id, by source, or by the last parts of that source's path."""
    standing = [entry for entry in entries if not entry.superseded]
    exact = [entry for entry in standing if name in (entry.result.id, entry.result.source)]
    return exact or [entry for entry in standing if f"/{entry.result.source}".endswith(f"/{name.strip('/')}")]
