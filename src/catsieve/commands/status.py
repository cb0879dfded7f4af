"""`catsieve status`: each group's best, how sure it is, what was spent and what went wrong."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from catsieve.campaign.entries import Aside
from catsieve.campaign.folder import FILE_NAME
from catsieve.campaign.ledger import FAILURES, Ledger, open_ledger
from catsieve.campaign.objections import looseness
from catsieve.campaign.runs import in_flight
from catsieve.chemistry.adsorption import Adsorption
from catsieve.chemistry.known import Known
from catsieve.chemistry.mixing import MixingPoint, mixing_points
from catsieve.commands.adsorption import adsorptions, forecast_of
from catsieve.display import Tabular, amount, with_error
from catsieve.execution.lease import holder
from catsieve.method import force_criterion_eV_per_A
from catsieve.progress import Progress, silent
from catsieve.records import Attempt, Findings
from catsieve.search.answers import State, answers
from catsieve.search.budget import Spend, spend
from catsieve.search.distribution import asks_distribution
from catsieve.search.outlook import Outlook, outlook
from catsieve.search.proposal import standing

MOST_REASONS = 2
_WHEN_CALCULATED = {
    "last": " They follow when a group's search ends, or at once with `reference_jobs: early` in the system section.",
    "none": " `reference_jobs: early` in the system section calculates them.",
}


@dataclass(frozen=True)
class GroupStatus:
    group: str
    state: State
    labels: int
    key: str | None = None
    energy_eV: float | None = None
    probability: float | None = None
    result: str | None = None
    source: str | None = None
    description: str = ""
    """The best structure in words."""
    reasons: Sequence[str] = ()
    """Why the group is not settled."""
    checked: bool = True
    """False where the best rests on one calculation, which no other result could contradict."""
    adsorption_eV: float | None = None
    """Of the best structure; None without an adsorbate, or while a reference is missing."""
    adsorption_sigma_eV: float | None = None
    """Set where its bare host is only predicted."""
    adsorption_references: Mapping[str, str] = field(default_factory=dict)
    """The id of each result that is subtracted, by its key."""
    adsorption_needs: Sequence[str] = ()
    """What is still missing for it."""
    quantity: str = ""
    """What the answer is: an `adsorption` or `formation` energy (in `adsorption_eV`), a `mixing` energy, or none."""
    mixing_eV_per_atom: float | None = None
    """Of a bare alloy, against its pure metals."""
    mixing_sigma_eV_per_atom: float | None = None

    def answer_heading(self) -> str:
        """The answer's name and unit; empty where only the total energy is known."""
        return self.quantity and f"{self.quantity}, {'eV/atom' if self.quantity == 'mixing' else 'eV'}"

    def answer_text(self) -> str:
        """The answer, with its error where it rests on a prediction."""
        if (mixing := self.mixing_eV_per_atom) is not None:
            sigma = self.mixing_sigma_eV_per_atom
            return with_error(mixing, sigma) if sigma else f"{mixing:.4f}"
        if self.adsorption_eV is None:
            return ""
        if self.adsorption_sigma_eV is None:
            return f"{self.adsorption_eV:.3f}"
        return f"{self.adsorption_eV:.2f} ± {self.adsorption_sigma_eV:.2f}, predicted"

    def probability_text(self) -> str:
        """Rounded down, so that a group under its confidence never shows it."""
        return "" if self.probability is None else f"{math.floor(100 * self.probability + 1e-6) / 100:.2f}"


@dataclass(frozen=True)
class MethodStatus:
    name: str
    own: bool
    results: int
    differences: str
    caveat: str
    references: bool
    """It holds nothing but references that the campaign's Method accepts, and checks that the campaign asked for."""


@dataclass(frozen=True)
class CampaignStatus(Tabular):
    ROWS = "groups"

    results: int
    """Converged results in the store, imported ones and other Methods included."""
    failed: int
    """Attempts that failed, did not converge or were lost."""
    running: int
    method: str
    caveat: str
    groups: Sequence[GroupStatus]
    methods: Sequence[MethodStatus]
    spent: Spend
    budget: dict[str, float | None]
    failures: dict[str, int]
    """How often each reason occurred."""
    notes: Sequence[str]
    stop: str
    outlook: Outlook | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    """The source of each gas, bulk or bare slab that the adsorption energies rest on, by its key."""

    def begun(self) -> list[GroupStatus]:
        """The groups of which there is something to say."""
        return [group for group in self.groups if group.state is not State.NOT_STARTED]

    def sentences(self) -> list[str]:
        """The counts, the spend, what more would buy and the reason to stop, for people."""
        spent = self.spent
        calculations, core_hours = (
            "" if (limit := self.budget[name]) is None else f" of {limit:,g}" for name in ("calculations", "core_hours")
        )
        reserved = f", and {spent.reserved_core_hours:,.1f} reserved" if self.running else ""
        sentences = [
            f"{self.results:,} results, {self.failed:,} failed, {self.running:,} running.",
            f"Spent {spent.calculations:,}{calculations} calculations and "
            f"{amount(spent.core_hours)}{core_hours} core-hours{reserved}.",
        ]
        if spent.force_calls is not None:
            counted = spent.calculations_with_force_calls
            each = spent.force_calls / counted
            sentences.append(f"{counted:,} calculations made {spent.force_calls:,} force calls, {each:.1f} each.")
        if alone := [group.group for group in self.groups if group.state is State.SETTLED and not group.checked]:
            listed = ", ".join(alone[:5]) + (f" and {len(alone) - 5:,} more" if len(alone) > 5 else "")
            sentences.append(f"No other result could reveal a wrong energy in the best of {listed}.")
        if self.references:
            listed = ", ".join(f"{key} ({source})" for key, source in self.references.items())
            names = dict.fromkeys(one.quantity for one in self.groups if one.adsorption_eV is not None)
            sentences.append(f"The {' and '.join(names)} energies rest on {listed}.")
        return [*sentences, *(str(one) for one in (self.outlook, self.stop) if one)]


def status(folder: Path | str, method: str | None = None, progress: Progress = silent) -> CampaignStatus:
    """Where a campaign stands.

    Args:
        folder: The campaign's folder.
        method: Another Method than the campaign's own, whose results are then ranked by themselves.
        progress: Called with the task, the amount done and the total.
    """
    return summarise(open_ledger(folder, progress), method)


def summarise(ledger: Ledger, method: str | None = None, stop: str = "") -> CampaignStatus:
    name, flight = ledger.method_name(method), in_flight(ledger)
    findings = ledger.findings(name)
    plan = standing(ledger, flight) if name == ledger.own else None
    stranded = [] if holder(ledger.campaign.folder) else [one for one in flight if one.launcher == "local"]
    groups, methods = _groups(ledger, name), _methods(ledger)
    failed = [
        entry.result for entry in ledger.entries if entry.asked_under and entry.result.status in (*FAILURES, "lost")
    ]
    return CampaignStatus(
        results=sum(one.results for one in methods),
        failed=len(failed),
        running=len(flight) - len(stranded),
        method=name,
        caveat=ledger.methods[name].caveat,
        groups=groups,
        methods=methods,
        spent=spend(ledger, flight),
        budget=ledger.campaign.config.budget.model_dump(),
        failures=dict(Counter(f"{result.status}: {result.reason}" for result in failed).most_common()),
        notes=[
            *changed_settings(ledger),
            *_notes_on_objections(ledger, name, findings),
            *_notes_on_jobs(ledger, name, findings, flight, stranded),
            *_notes_on_results(ledger, name, findings),
            *_notes_on_references(ledger, groups),
        ],
        stop=stop or (plan.stop if plan else ""),
        outlook=outlook(ledger, plan) if plan else None,
        references=_shared_references(groups, findings),
    )


def changed_settings(ledger: Ledger) -> list[str]:
    """A sentence for each Method that the campaign has paid for and has since been edited away from."""
    # A reference may go on serving the new Method.
    asked = [entry.asked_under for entry in ledger.entries if entry.result.role != "reference"]
    earlier = Counter(name for name in asked if name not in ("", ledger.own))
    return [
        f"The settings have changed, which starts another Method, {ledger.own}. {count} earlier results are kept "
        f"under {name} ({ledger.differences(name)}) and are not ranked with it."
        for name, count in earlier.items()
    ]


def _groups(ledger: Ledger, name: str) -> list[GroupStatus]:
    system, findings = ledger.campaign.system, ledger.findings(name)
    ranked, adsorbed, groups = findings.ranked(), adsorptions(ledger, name), []
    mixed = _mixing_of_bare(ledger, name, [keys[0] for keys in ranked.values()])
    for group, answer in answers(ledger, name).items():
        if answer.key is None:
            groups.append(GroupStatus(group, answer.state, 0, reasons=answer.reasons))
            continue
        best, adsorption = findings.labels[answer.key].result, adsorbed.of(answer.key) or Adsorption()
        point, quantity = mixed.get(answer.key), "" if adsorption.energy_eV is None else adsorption.quantity
        groups.append(
            GroupStatus(
                group=group,
                state=answer.state,
                labels=len(ranked[group]),
                key=answer.key,
                energy_eV=best.energy_eV,
                probability=answer.probability,
                result=best.id,
                source=best.source,
                description=system.description(answer.key),
                reasons=answer.reasons,
                checked=group not in ledger.unchecked(name),
                adsorption_eV=adsorption.energy_eV,
                adsorption_sigma_eV=adsorption.sigma_eV,
                adsorption_references=adsorption.references,
                adsorption_needs=adsorption.missing,
                quantity="mixing" if point else quantity,
                mixing_eV_per_atom=point.mixing_eV_per_atom if point else None,
                mixing_sigma_eV_per_atom=point.sigma_eV_per_atom if point else None,
            )
        )
    return groups


def _mixing_of_bare(ledger: Ledger, name: str, best: Sequence[str]) -> dict[str, MixingPoint]:
    """By key. Without a pure metal among the bare hosts there is none, and nothing is fitted."""
    system = ledger.campaign.system
    if (chemistry := system.chemistry) is None:
        return {}
    bare = [chemistry.atoms(one.composition) for one in map(system.makeup, best) if one and not one.adsorbate]
    if sum(sum(map(bool, atoms.values())) == 1 for atoms in bare) < 2:
        return {}
    points, _ = mixing_points(Known(system, ledger.findings(name)), forecast_of(ledger, name), only_bare=True)
    return {point.key: point for point in points}


def _methods(ledger: Ledger) -> list[MethodStatus]:
    done = [entry for entry in ledger.entries if entry.result.status == "done" and not entry.superseded]
    counts = Counter(entry.method for entry in done)
    own = ledger.methods[ledger.own]
    rivals = {ledger.own} | {
        entry.method
        for entry in done
        if not entry.is_auxiliary
        if entry.group or not entry.found or not own.accepts_reference(ledger.methods[entry.method])
    }
    return [
        MethodStatus(name, name == ledger.own, counts[name], ledger.differences(name), one.caveat, name not in rivals)
        for name, one in ledger.methods.items()
        if counts[name] or name == ledger.own
    ]


def _notes_on_objections(ledger: Ledger, name: str, findings: Findings) -> list[str]:
    by_group = defaultdict(list)
    for objection in ledger.objections(name):
        by_group[objection.entry.group].append(objection.reason)
    notes, ranked = [*by_group.pop(None, ())], findings.ranked()
    for group, reasons in by_group.items():
        notes += reasons[:MOST_REASONS]
        if more := len(reasons[MOST_REASONS:]):
            notes.append(
                f"{group} has {more} more such results. `catsieve why DIR {ranked[group or ''][0]}` lists them."
            )
    return notes


def _notes_on_jobs(
    ledger: Ledger, name: str, findings: Findings, flight: Sequence[Attempt], stranded: Sequence[Attempt]
) -> list[str]:
    notes = []
    if name != ledger.own:
        notes.append(f"This ranks {name}, which is not the campaign's Method: it is not the campaign's answer.")
    if asks_distribution(ledger.campaign.system):
        notes.append("Each best is only the lowest of a random sample. The answer is: catsieve distribution DIR")
    if stranded:
        notes.append(f"{len(stranded)} local jobs ended with their `catsieve run`. Run it again to go on.")
    if by_hand := sum(attempt.launcher == "hand" for attempt in flight):
        notes.append(f"{by_hand} jobs were proposed for submission by hand. Import their folders, or release them.")
    if unresolved := ledger.unresolved(findings):
        notes.append(f"{len(unresolved)} jobs ended without an energy. `catsieve run --retry-failed` tries them again.")
    return notes


def _notes_on_results(ledger: Ledger, name: str, findings: Findings) -> list[str]:
    disputed = (entry for entry in ledger.entries if entry.aside in (Aside.EXCLUDED, Aside.OVERRULED))
    notes = [f"{entry.result.source} is {entry.set_aside.rstrip('.')}." for entry in disputed]
    for entry in ledger.entries:
        if (decision := ledger.decisions.get(entry.result.id)) and decision.kind == "confirm":
            notes.append(f"{entry.result.source} is confirmed by the user: {decision.because.rstrip('.')}.")
    criterion_eV_per_A = force_criterion_eV_per_A(ledger.campaign.settings) if name == ledger.own else None
    others = (findings.labels[key].result for keys in findings.ranked().values() for key in keys[1:])
    if loose := [result for result in others if looseness(result, criterion_eV_per_A)]:
        notes.append(
            f"{len(loose)} labels above their group's best met a looser force criterion than the campaign's, such as "
            f"{loose[0].source}. Their energies may lie too high."
        )
    if fault := ledger.references.fault_in_list():
        notes.append(fault)
    if unused := ledger.references.unnamed(name):
        sources = ", ".join(f"{key} ({entry.result.source})" for key, entry in unused.items())
        ids = ", ".join(entry.result.id for entry in unused.values())
        notes.append(
            f"Imported references are not used: {sources}. The campaign calculates its own where it needs them. "
            f"To use these instead, add `references: [{ids}]` to {FILE_NAME}."
        )
    return notes


def _notes_on_references(ledger: Ledger, groups: Sequence[GroupStatus]) -> list[str]:
    if not (lacking := [one for one in groups if one.adsorption_needs]):
        return []
    chemistry = ledger.campaign.system.chemistry
    remedy = _WHEN_CALCULATED.get(chemistry.config.reference_jobs, "") if chemistry else ""
    needs = f"{lacking[0].group} needs {'; '.join(lacking[0].adsorption_needs)}"
    return [f"References are missing for {len(lacking):,} of the groups: {needs}.{remedy}"]


def _shared_references(groups: Sequence[GroupStatus], findings: Findings) -> dict[str, str]:
    """Each group has a bare host of its own, and those are left to `why`."""
    keys = dict.fromkeys(key for one in groups if one.adsorption_eV is not None for key in one.adsorption_references)
    shared = {key: findings.references[key].result for key in keys if key not in findings.labels}
    return {key: one.source if one.campaign_settings else f"imported: {one.source}" for key, one in shared.items()}
