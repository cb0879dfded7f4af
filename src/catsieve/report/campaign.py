"""`catsieve report`: the answer first, then what it rests on."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from catsieve.campaign.folder import FILE_NAME
from catsieve.campaign.ledger import REFERENCE, Ledger, open_ledger
from catsieve.commands.listing import Row, rows
from catsieve.commands.status import CampaignStatus, GroupStatus, summarise
from catsieve.errors import InputError
from catsieve.progress import Progress, silent
from catsieve.records import Findings, Job
from catsieve.report import chemistry
from catsieve.report.blocks import Block, Facts, Grid, PageSection, Text, Viewer
from catsieve.report.methods import methods_paragraph
from catsieve.report.page import write_page
from catsieve.report.search import progress_blocks, quality_blocks
from catsieve.report.structures import model
from catsieve.search.answers import State
from catsieve.systems.registry import KINDS

_MOST_NOTES = 8


def write_report(
    folder: Path | str, to: Path | str | None = None, figures: str = "svg", progress: Progress = silent
) -> Path:
    """Write the report, and in its `figures_folder` each figure with its numbers.

    Args:
        folder: The campaign's folder.
        to: The page; by default report.html in that folder.
        figures: The format of the figures' own files: "svg" or "pdf".
        progress: Called with the task, the amount done and the total.
    """
    if figures not in ("svg", "pdf"):
        raise InputError(f"Figures are written as svg or pdf, not as '{figures}'.")
    progress("Reading the results", 0, None)
    ledger = open_ledger(folder, progress)
    path = ledger.campaign.folder / "report.html" if to is None else Path(to)
    write_ledger_report(ledger, path, figures_folder(path), figures, progress)
    return path


def figures_folder(page: Path) -> Path:
    """Outside a campaign, a folder named figures/ is likely to hold the user's own."""
    own = page.name == "report.html" and page.with_name(FILE_NAME).exists()
    return page.with_name("figures" if own else f"{page.stem}-figures")


def write_ledger_report(
    ledger: Ledger, path: Path, figures: Path, ending: str = "svg", progress: Progress = silent
) -> None:
    summary, findings, listed = summarise(ledger), ledger.findings(), rows(ledger, ledger.entries)
    progress("Validating the surrogate", 0, None)
    sections = [
        PageSection(
            "The answer",
            [*_answer(summary, findings, ledger.campaign.config.search.tolerance_eV), *_refinements(listed)],
        ),
        PageSection("Best structures", _structures(ledger, summary, findings)),
        *chemistry.sections(ledger),
        *_science(ledger),
        PageSection("Progress", progress_blocks(ledger, listed)),
        PageSection("Model quality", quality_blocks(ledger, findings)),
        PageSection("Failures and results left out", _left_out(ledger)),
        PageSection("All results", _all_results(ledger, listed, summary.caveat)),
        PageSection("Methods", _methods(ledger, summary)),
    ]
    progress("Drawing the figures", 0, None)
    subtitle = f"catsieve report, {time.strftime('%Y-%m-%d %H:%M %Z')}. Method {summary.method}."
    path.parent.mkdir(parents=True, exist_ok=True)
    write_page(path, ledger.campaign.folder.name, sections, subtitle, figures, ending, summary.caveat)


def _science(ledger: Ledger) -> Sequence[PageSection]:
    figures = KINDS[ledger.campaign.config.system.kind].part("figures")
    return figures.sections(ledger) if figures else []


def _answer(summary: CampaignStatus, findings: Findings, tolerance_eV: float) -> list[Block]:
    def of(spent: str, limit: float | None) -> str:
        return spent if limit is None else f"{spent} of {limit:,g}"

    settled = sum(group.state is State.SETTLED for group in summary.groups)
    facts = {
        "Groups settled": of(str(settled), len(summary.groups)),
        "Calculations": of(f"{summary.spent.calculations:,}", summary.budget["calculations"]),
        "Core-hours": of(f"{summary.spent.core_hours:,.2f}", summary.budget["core_hours"]),
        **({} if summary.spent.force_calls is None else {"Force calls": f"{summary.spent.force_calls:,}"}),
        "In flight": f"{summary.running:,}",
        "Failed": f"{summary.failed:,}",
    }
    left, begun = len(summary.groups) - settled, summary.begun()
    sentences = [
        f"Groups not settled: {left:,}." if left else "",
        f"{waiting:,} have no result yet." if (waiting := len(summary.groups) - len(begun)) else "",
        str(summary.outlook or ""),
        summary.stop,
    ]
    notes = list(summary.notes[:_MOST_NOTES])
    if more := len(summary.notes) - len(notes):
        notes.append(f"`catsieve status` lists {more} more remarks.")
    return [
        Facts(facts),
        Text(" ".join(filter(None, sentences))),
        *(Text(note, warning=True) for note in notes),
        *([_best_of_each(begun, findings, tolerance_eV)] if begun else []),
    ]


def _best_of_each(groups: Sequence[GroupStatus], findings: Findings, tolerance_eV: float) -> Grid:
    gaps_eV = {
        group: findings.energy_eV(keys[1]) - findings.energy_eV(keys[0])
        for group, keys in findings.ranked().items()
        if len(keys) > 1
    }
    columns: dict[str, Sequence[object]] = {
        "Group": [one.group for one in groups],
        "State": [str(one.state) for one in groups],
        "Energy, eV": [one.energy_eV for one in groups],
        "Adsorption, eV": [one.answer_text() if one.adsorption_sigma_eV else one.adsorption_eV for one in groups],
        "P(minimum)": [one.probability for one in groups],
        "Best structure": [one.key for one in groups],
        "In words": [one.description or None for one in groups],
        "Known": [one.labels for one in groups],
        "Next known, eV higher": [gaps_eV.get(one.group) for one in groups],
    }
    for optional in ("Adsorption, eV", "In words"):
        if all(cell is None for cell in columns[optional]):
            del columns[optional]
    caption = (
        f"P is the surrogate's probability that no structure of the group lies more than {tolerance_eV:g} eV lower. "
        "Known is how many of its structures have an energy."
    )
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), caption)


def _refinements(listed: Sequence[Row]) -> list[Block]:
    table = [
        (row.asked, row.variant, row.energy_eV, row.key or row.verdict or row.status, row.method, row.source)
        for row in listed
        if row.role == "refine" and row.status not in ("continued", "interrupted", "released")
    ]
    caption = "Further calculations on the winners. Those under another Method do not change the ranking above."
    return [Grid(["Structure", "Check", "Energy, eV", "Ended as", "Method", "Source"], table, caption)] if table else []


def _structures(ledger: Ledger, summary: CampaignStatus, findings: Findings) -> list[Block]:
    models = []
    for group in summary.groups:
        if group.key:
            seen, title = findings.labels[group.key], f"{group.key}, {group.energy_eV:.3f} eV"
            title += f": {group.description}" if group.description else ""
            title += "" if group.state is State.SETTLED else f" ({group.state})"
            if (structure := seen.result.structure) is None:
                structure = ledger.campaign.system.recipe(Job(group.key)).structure
                title += " (as built: its energy came from a table)"
            models.append(model(group.group, title, structure, seen.outcome.marked if seen.outcome else ()))
    return [Viewer(models, "Drag to turn; Ctrl and the wheel, or a pinch, to zoom.")] if models else []


def _left_out(ledger: Ledger) -> list[Block]:
    causes = defaultdict(list)
    for entry in ledger.entries:
        if (cause := ledger.cause(entry)) not in ("", REFERENCE) and not entry.is_auxiliary:
            causes[cause].append(entry.result)
    if not causes:
        return [Text("None.")]
    table = [
        (cause, len(cases), sum(result.core_hours or 0.0 for result in cases), cases[-1].source)
        for cause, cases in sorted(causes.items(), key=lambda item: -len(item[1]))
    ]
    return [Grid(["Cause", "Results", "Core-hours", "The latest"], table, digits=2)]


def _all_results(ledger: Ledger, listed: Sequence[Row], caveat: str) -> list[Block]:
    objections = {one.entry.result.id: one.reason for one in ledger.objections()}
    columns = ["Structure", "Group", "Energy, eV", "Above best, eV", "Outcome", "Method", "Source", "Result"]
    table = [
        (
            row.key or row.asked or row.formula,
            row.group,
            row.energy_eV,
            row.above_best_eV,
            objections.get(row.result) or row.not_a_label or row.verdict,
            row.method if row.caveat in ("", caveat) else f"{row.method} ({row.caveat})",
            row.source,
            row.result,
        )
        for row in listed
    ]
    return [Grid(columns, table, "Click a heading to sort. Energies compare within one Method only.")] if table else []


def _methods(ledger: Ledger, summary: CampaignStatus) -> list[Block]:
    table = [
        (
            one.name,
            one.results,
            "the campaign's own"
            if one.own
            else f"{'not ranked, by design: ' if one.references else ''}{one.differences}",
            one.caveat,
        )
        for one in summary.methods
    ]
    return [Text(methods_paragraph(ledger)), Grid(["Method", "Results", "How it differs", "Caveat"], table)]
