"""`catsieve report`: the answer first, then what it rests on."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from catsieve.campaign.folder import FILE_NAME
from catsieve.campaign.ledger import REFERENCE, Ledger, open_ledger
from catsieve.commands.listing import Row, rows
from catsieve.commands.status import CampaignStatus, summarise
from catsieve.errors import InputError
from catsieve.progress import Progress, silent
from catsieve.report import chemistry
from catsieve.report.answer import answer_blocks, refinement_blocks, structure_blocks
from catsieve.report.blocks import Block, Grid, PageSection, Text
from catsieve.report.methods import methods_paragraph
from catsieve.report.page import write_page
from catsieve.report.search import progress_blocks, quality_blocks
from catsieve.report.style import formula
from catsieve.systems.registry import KINDS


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
    science = _science(ledger)
    # Where a System asks another question, such as a distribution, the lowest structures do not answer it.
    title = "The lowest found" if any(section.leads for section in science) else "The answer"
    sections = [
        PageSection(title, answer_blocks(ledger, summary)),
        PageSection("Best structures", structure_blocks(ledger, summary)),
        *chemistry.sections(ledger),
        *science,
        PageSection("Checks of the winners", refinement_blocks(listed)),
        PageSection("Progress", progress_blocks(ledger, listed)),
        PageSection("Model quality", quality_blocks(ledger, findings)),
        PageSection("Failures and results left out", _left_out(ledger)),
        PageSection("All results", _all_results(ledger, listed, summary)),
        PageSection("Methods", _methods(ledger, summary)),
    ]
    progress("Drawing the figures", 0, None)
    subtitle = f"catsieve report, {time.strftime('%Y-%m-%d %H:%M %Z')}. Method {summary.method}."
    path.parent.mkdir(parents=True, exist_ok=True)
    write_page(path, ledger.campaign.folder.name, sections, subtitle, figures, ending, summary.caveat)


def _science(ledger: Ledger) -> Sequence[PageSection]:
    figures = KINDS[ledger.campaign.config.system.kind].part("figures")
    return figures.sections(ledger) if figures else []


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


def _all_results(ledger: Ledger, listed: Sequence[Row], summary: CampaignStatus) -> list[Block]:
    objections = {one.entry.result.id: one.reason for one in ledger.objections()}
    quantities = {group.quantity for group in summary.groups} & {"adsorption", "formation"}
    quantity = " or ".join(sorted(quantities)) or "adsorption"
    columns = [
        "Group",
        "Structure",
        f"{quantity.capitalize()} energy, eV",
        "Above best, eV",
        "Total energy, eV",
        "Outcome",
    ]
    columns += ["Key", "Method", "Source", "Result"]
    table = [
        (
            formula(row.group or ""),
            formula(row.description or row.formula or ""),
            row.adsorption_eV,
            row.above_best_eV,
            row.energy_eV,
            objections.get(row.result) or row.not_a_label or row.verdict,
            row.key or row.asked,
            row.method if row.caveat in ("", summary.caveat) else f"{row.method} ({row.caveat})",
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
