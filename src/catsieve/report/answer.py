"""The head of a report: each group's best structure in words, with the energy that a chemist quotes, and in 3D."""

from collections.abc import Sequence

from catsieve.campaign.ledger import Ledger
from catsieve.commands.listing import Row
from catsieve.commands.status import CampaignStatus, GroupStatus
from catsieve.records import Findings, Job
from catsieve.report.blocks import Block, Facts, Grid, Text, Viewer
from catsieve.report.structures import Highlights, coloured, model
from catsieve.report.style import formula
from catsieve.search.answers import State
from catsieve.systems.registry import KINDS

_MOST_NOTES = 8
_MOST_MODELS = 300
_VIEWER_HELP = (
    "Drag or use the arrow keys to turn; pinch, Ctrl and the wheel, or + and − to zoom. Atoms count from 0, in the "
    "order of the exported structure, which need not be the key's. Pale atoms belong to the neighbouring cells."
)


def answer_blocks(ledger: Ledger, summary: CampaignStatus) -> list[Block]:
    """How sure the answer is, what speaks against it, the answer itself, and then what it cost."""
    begun, settled = summary.begun(), sum(group.state is State.SETTLED for group in summary.groups)
    sentences = [
        f"Groups settled: {settled:,} of {len(summary.groups):,}.",
        f"{waiting:,} have no result yet." if (waiting := len(summary.groups) - len(begun)) else "",
        str(summary.outlook or ""),
        summary.stop,
    ]
    notes = list(summary.notes[:_MOST_NOTES])
    if more := len(summary.notes) - len(notes):
        notes.append(f"`catsieve status` lists {more} more remarks.")
    tolerance_eV = ledger.campaign.config.search.tolerance_eV
    return [
        Text(" ".join(filter(None, sentences))),
        *(Text(note, warning=True) for note in notes),
        *([_best_of_each(begun, ledger.findings(), tolerance_eV)] if begun else []),
        _spend(summary),
    ]


def refinement_blocks(listed: Sequence[Row]) -> list[Block]:
    table = [
        (row.asked, row.variant, row.energy_eV, row.key or row.verdict or row.status, row.method, row.source)
        for row in listed
        if row.role == "refine" and row.status not in ("continued", "interrupted", "released")
    ]
    caption = "Further calculations on the winners. Those under another Method do not change the ranking."
    return [Grid(["Structure", "Check", "Energy, eV", "Ended as", "Method", "Source"], table, caption)] if table else []


def structure_blocks(ledger: Ledger, summary: CampaignStatus) -> list[Block]:
    system, labels = ledger.campaign.system, ledger.findings().labels
    highlights = getattr(KINDS[ledger.campaign.config.system.kind].part("figures"), "highlights", None)
    winners = [(group, group.key) for group in summary.groups if group.key]
    models = []
    for group, key in winners[:_MOST_MODELS]:
        seen, title = labels[key], _title(group)
        if (structure := seen.result.structure) is None:
            structure = system.recipe(Job(key)).structure
            title += " Shown as built: its energy came from a table."
        shown = highlights(system, key, structure) if highlights else Highlights()
        marked = seen.outcome.marked if seen.outcome and seen.result.structure else shown.marked_as_built
        models.append(model(formula(group.group), title, structure, marked, shown))
    more = f" The first {_MOST_MODELS} of {len(winners):,} groups are shown." if len(winners) > _MOST_MODELS else ""
    return [Viewer(coloured(models), _VIEWER_HELP + more)] if models else []


def _title(group: GroupStatus) -> str:
    parts = [f"{formula(group.group)}: {formula(group.description) or group.key}."]
    if answer := group.answer_text():
        name, unit = _heading(group).split(", ")
        parts.append(f"{name} ({unit}): {answer.replace('-', '−')}.")
    else:
        parts.append(f"Total energy (eV): {group.energy_eV:.3f}.".replace("-", "−"))
    if group.state is not State.SETTLED:
        parts.append(f"Not settled: {group.state}.")
    return " ".join(parts)


def _heading(group: GroupStatus) -> str:
    """Such as `Adsorption energy, eV`."""
    return f"{group.quantity.capitalize()} energy{group.answer_heading().removeprefix(group.quantity)}"


def _best_of_each(groups: Sequence[GroupStatus], findings: Findings, tolerance_eV: float) -> Grid:
    gaps_eV = {
        group: findings.energy_eV(keys[1]) - findings.energy_eV(keys[0])
        for group, keys in findings.ranked().items()
        if len(keys) > 1
    }
    answers = {(_heading(one), one.group): one.answer_text() for one in groups if one.answer_text()}
    headings = dict.fromkeys(heading for heading, _ in answers)
    columns: dict[str, Sequence[object]] = {
        "Group": [formula(one.group) for one in groups],
        "Best structure": [formula(one.description) or None for one in groups],
        **{heading: [answers.get((heading, one.group)) for one in groups] for heading in headings},
        "State": [str(one.state) for one in groups],
        "P": [one.probability_text() or None for one in groups],
        "Next, eV higher": [gaps_eV.get(one.group) for one in groups],
        "Known": [one.labels for one in groups],
        "Total energy, eV": [one.energy_eV for one in groups],
        "Key": [one.key for one in groups],
    }
    if not any(columns["Best structure"]):
        del columns["Best structure"]
    caption = (
        f"P is the surrogate's probability that no structure of the group lies more than {tolerance_eV:g} eV lower. "
        "Known counts the group's structures that have an energy, and Next is the second lowest of them."
    )
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), caption, cards=True)


def _spend(summary: CampaignStatus) -> Facts:
    def of(spent: str, limit: float | None) -> str:
        return spent if limit is None else f"{spent} of {limit:,g}"

    return Facts(
        {
            "Calculations": of(f"{summary.spent.calculations:,}", summary.budget["calculations"]),
            "Core-hours": of(f"{summary.spent.core_hours:,.2f}", summary.budget["core_hours"]),
            **({} if summary.spent.force_calls is None else {"Force calls": f"{summary.spent.force_calls:,}"}),
            "In flight": f"{summary.running:,}",
            "Failed": f"{summary.failed:,}",
        }
    )
