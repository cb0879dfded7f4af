"""What speaks against a best or a reference, however sure the search is, and which job would answer it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from catsieve.campaign.cache import Cache
from catsieve.campaign.contradictions import SMALLEST_EV, CrossCheck, cross_check
from catsieve.campaign.entries import Entry, Recalculation, recalculates
from catsieve.campaign.folder import Campaign
from catsieve.campaign.methods import PlannedJobs
from catsieve.method import force_criterion_eV_per_A
from catsieve.records import Job, Result

# A recalculation that is a surprise of its own is confirmed in turn, but a noisy engine must not be paid for ever.
MOST_CONFIRMATIONS = 2
# With fewer labels, a surprise is mostly the first of a kind, such as the first site on the other metal.
FEW_LABELS = 24
# Fewer labels are checked more quickly than a file is written.
WORTH_KEEPING = 100


class Ground(Enum):
    CONTRADICTS = auto()
    LOWER_UNLABELLED = auto()
    LOOSE = auto()


@dataclass(frozen=True)
class Objection:
    ground: Ground
    entry: Entry
    """The result at fault. Its group is the one that is not settled; a reference has none."""
    fault: str
    remedy: str
    job: Job | None = None
    """The recalculation that answers it, which may have been tried already."""
    too_high: bool = False
    may_pass: bool = False
    """Further results may well explain it, so its job should wait for them."""

    @property
    def reason(self) -> str:
        return f"{self.fault} {self.remedy}"


def looseness(result: Result, criterion_eV_per_A: float | None) -> str:
    """How a relaxation falls short of a force criterion; empty if it meets it."""
    if criterion_eV_per_A is None or result.settings.get("task") != "relax":
        return ""
    its_eV_per_A, force_eV_per_A = force_criterion_eV_per_A(result.settings), result.max_force_eV_per_A
    if any(value is not None and value <= criterion_eV_per_A for value in (its_eV_per_A, force_eV_per_A)):
        return ""
    if force_eV_per_A is not None:
        how = f"has a force of {force_eV_per_A:.3g} eV/Å"
    else:
        how = f"was relaxed to {its_eV_per_A:g} eV/Å" if its_eV_per_A else "was relaxed with no limit on its forces"
    return f"{how}, and the campaign asks for {criterion_eV_per_A:g} eV/Å"


@dataclass(frozen=True, eq=False)
class Review:
    """The objections to the findings of one Method."""

    campaign: Campaign
    entries: Sequence[Entry]
    """Those that count, under any Method."""
    method: str
    labels: Mapping[str, Entry]
    """The lowest first."""
    references: Mapping[str, Entry]
    tried: Mapping[Job, Entry]
    vouched_for: Set[str]
    """The ids of the results that the user has confirmed."""
    planned: PlannedJobs | None
    """None for another Method than the campaign's own, which no job can recalculate."""
    rules: str
    """What the cached contradictions depend on besides the energies; empty if they are not to be kept."""

    @cached_property
    def objections(self) -> list[Objection]:
        return [*self._contradicting, *self._lower_unlabelled(), *self._loose()]

    @property
    def unconfirmed(self) -> dict[str, str]:
        return {one.entry.found or "": one.fault for one in self._contradicting}

    @cached_property
    def remarks(self) -> dict[str, str]:
        """The first objection to each result, by its id."""
        return {one.entry.result.id: one.reason for one in reversed(self.objections)}

    @cached_property
    def unchecked(self) -> set[str]:
        return {group or "" for group, best in self._best.items() if best.found in self._cross_check.unchecked}

    @cached_property
    def _best(self) -> dict[str | None, Entry]:
        return {entry.group: entry for entry in reversed(list(self.labels.values()))}

    @cached_property
    def _by_key(self) -> dict[str, list[Entry]]:
        """Under both the key asked for and the key found."""
        by_key = defaultdict(list)
        for entry in self.entries:
            for key in {entry.found or "", entry.result.key}:
                by_key[key].append(entry)
        return by_key

    def _is_confirmed(self, entry: Entry) -> bool:
        others = (other for key in {entry.found or "", entry.result.key} - {""} for other in self._by_key[key])
        return entry.result.id in self.vouched_for or any(other.confirms(entry) for other in others)

    @cached_property
    def _contradicting(self) -> list[Objection]:
        objections = [
            self._unconfirmed(self.labels[key], str(one), one.off_eV, len(self.labels) < FEW_LABELS or not one.is_clear)
            for key, one in self._cross_check.contradictions.items()
        ]
        for key, entry in self.references.items():
            # No model predicts a reference, but another calculation of it may disagree.
            repeats = [one for one in self._by_key[key] if _is_repeat(one, entry)]
            other = min(repeats, key=lambda one: abs(one.energy_eV - entry.energy_eV), default=entry)
            if abs(off_eV := entry.energy_eV - other.energy_eV) > SMALLEST_EV and not self._is_confirmed(entry):
                how = f"differs by {abs(off_eV):.2f} eV from {other.result.source}"
                objections.append(self._unconfirmed(entry, how, off_eV, may_pass=False))
        return objections

    def _unconfirmed(self, entry: Entry, how: str, off_eV: float, may_pass: bool) -> Objection:
        job = self._job(Recalculation.CONFIRM, entry)
        fault = f"{entry.found} ({entry.result.source}) {how}, and is not confirmed."
        return Objection(Ground.CONTRADICTS, entry, fault, self._remedy(entry, job), job, off_eV > 0, may_pass)

    @cached_property
    def _cross_check(self) -> CrossCheck:
        energies_eV = {key: entry.energy_eV for key, entry in self.labels.items()}
        confirmed = {key for key, entry in self.labels.items() if self._is_confirmed(entry)}
        groups = {key: entry.group or "" for key, entry in self.labels.items()}
        cache = Cache(self.campaign.folder, "contradictions", dict[str, CrossCheck])
        kept = cache.get(self.rules) or {}
        blocks = dict(kept)
        check = cross_check(self.campaign.system, energies_eV, groups, confirmed, blocks)
        if self.rules and len(energies_eV) >= WORTH_KEEPING and blocks.keys() != kept.keys():
            cache.put(self.rules, blocks)
        return check

    def _lower_unlabelled(self) -> Iterator[Objection]:
        unlabelled = (entry for entry in self.entries if entry.method == self.method and not entry.found)
        for entry in sorted(unlabelled, key=lambda entry: entry.energy_eV):
            best = self._best.get(entry.group)
            if best and (below_eV := best.energy_eV - entry.energy_eV) > 0:
                where = f"{entry.result.source} lies {below_eV:.3f} eV below the best of {entry.group}"
                remedy = f"If it is no answer to your question: {_exclude(entry)}"
                yield Objection(Ground.LOWER_UNLABELLED, entry, f"{where}, but it {entry.fate}.", remedy)

    def _loose(self) -> Iterator[Objection]:
        if self.planned is None:
            return
        criteria = [(entry, force_criterion_eV_per_A(self.campaign.settings)) for entry in self._best.values()]
        for key, entry in self.references.items():
            if planned := self.planned.of(Job(key, "reference")):
                criteria.append((entry, force_criterion_eV_per_A(planned.settings)))
        for entry, criterion_eV_per_A in criteria:
            if (how := looseness(entry.result, criterion_eV_per_A)) and entry.result.id not in self.vouched_for:
                job = self._job(Recalculation.REFINE, entry)
                fault = f"{entry.found} ({entry.result.source}) {how}."
                yield Objection(Ground.LOOSE, entry, fault, self._remedy(entry, job), job)

    @cached_property
    def _confirmations(self) -> Counter[str]:
        links = ((job.key, recalculates(job)) for job in self.tried)
        return Counter(key for key, link in links if link and link[0] is Recalculation.CONFIRM)

    def _job(self, kind: Recalculation, entry: Entry) -> Job | None:
        """The campaign's own job is repeated under the key that it asked for, whose atom order its result has."""
        result = entry.result
        # The campaign would not use its own in place of an imported reference that the user has named.
        named_import = not entry.group and not entry.asked_under and result.structure is not None
        if self.planned is None or named_import:
            return None
        key = result.key if entry.asked_under and self.campaign.system.candidate(result.key) else entry.found or ""
        job = Job(key, "search" if entry.group else "reference", kind.variant(result.id))
        spent = kind is Recalculation.CONFIRM and self._confirmations[key] >= MOST_CONFIRMATIONS
        return job if job in self.tried or not spent else None

    def _remedy(self, entry: Entry, job: Job | None) -> str:
        decide = f"Check it, then: {_exclude(entry)} (or `confirm` in place of `exclude`)"
        if job is None:
            return decide
        if (end := self.tried.get(job)) is None:
            return f"The campaign will recalculate it. To set it aside instead: {_exclude(entry)}"
        if end.result.status != "done":
            return f"Its recalculation, {end.result.source}, {end.fate}; `run --retry-failed` repeats that. {decide}"
        off_eV = end.energy_eV - entry.energy_eV
        return f"Its recalculation, {end.result.source}, {end.fate} at {off_eV:+.2f} eV. {decide}"


def _is_repeat(one: Entry, reference: Entry) -> bool:
    sizes = {len(entry.result.structure.numbers) for entry in (one, reference) if entry.result.structure}
    return one is not reference and (one.found, one.method) == (reference.found, reference.method) and len(sizes) < 2


def _exclude(entry: Entry) -> str:
    return f"`catsieve exclude DIR {entry.result.id} --because TEXT`"
