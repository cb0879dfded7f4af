"""The commands that start, run and inspect a campaign."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Annotated

import typer

from catsieve.cli.output import AsJson, Folder, MethodName, note, number, print_json, print_table, progress, say
from catsieve.display import counted

if TYPE_CHECKING:
    from catsieve.commands.decide import Decided
    from catsieve.commands.status import CampaignStatus, GroupStatus
    from catsieve.commands.why import StructureStatus

_WORDS_WIDTH = 72

app = typer.Typer()
ResultName = Annotated[str, typer.Argument(metavar="RESULT", help="Its id or source, as `catsieve list` shows them.")]
Because = Annotated[str, typer.Option(metavar="TEXT", help="The reason, which is kept with the result.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take the decision back.")]


@app.command()
def demo(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="DIR", help="Where it runs.", show_default="catsieve-demo, or catsieve-demo-dft"),
    ] = None,
    dft: Annotated[bool, typer.Option("--dft", help="Search with real DFT (GPAW) instead of xTB.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a small real search, with xTB (not DFT) or GPAW, and write its report."""
    from catsieve.commands.demo import demo
    from catsieve.report.campaign import write_report

    folder = folder or Path("catsieve-demo-dft" if dft else "catsieve-demo")
    with progress() as show:
        summary = demo(folder, show, dft)
        page = write_report(folder, progress=show)
    _print_status(summary, as_json)
    note(f"The report is {page}")


@app.command()
def init(
    folder: Folder,
    template: Annotated[str, typer.Option(help="A name from `catsieve templates`.")] = "cuni13-xtb",
    as_json: AsJson = False,
) -> None:
    """Start a campaign from a template."""
    from catsieve.campaign.folder import FILE_NAME, folder_of
    from catsieve.commands.init import init

    folder = folder_of(folder)
    init(folder, template)
    if as_json:
        print_json({"file": folder / FILE_NAME, "template": template})
    else:
        say(f"Wrote {folder / FILE_NAME} from the template {template}. Edit it, then: catsieve run {folder}")


@app.command()
def templates(as_json: AsJson = False) -> None:
    """List the ready campaigns."""
    from catsieve.commands.init import list_templates

    known = list_templates()
    print_json(known) if as_json else print_table(["template", "what it searches"], known.items())


@app.command()
def space(
    folder: Folder,
    listed: Annotated[bool, typer.Option("--list", help="Also list every candidate.")] = False,
    as_json: AsJson = False,
) -> None:
    """Count the candidates and groups."""
    from catsieve.commands.space import space

    found = space(folder, listed)
    if as_json:
        return print_json(found)
    if found.listed is not None:
        typer.echo("\n".join(f"{one.key}\t{one.group}\t{one.degeneracy}" for one in found.listed))
    (say if found.listed is None else note)(
        f"{counted(found.candidates, 'candidate')} in {counted(found.groups, 'group')}"
    )


@app.command()
def run(
    folder: Folder,
    once: Annotated[bool, typer.Option("--once", help="Fill the free places once, as from cron.")] = False,
    max_calculations: Annotated[
        int | None, typer.Option(min=0, help="Stop when the campaign has made this many in all.")
    ] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try each failed job once more.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a campaign, or go on with it."""
    from catsieve.commands.run import run

    with progress() as show:
        summary = run(folder, once, max_calculations, retry_failed, show)
    _print_status(summary, as_json)


@app.command()
def status(folder: Folder, method: MethodName = None, as_json: AsJson = False) -> None:
    """Show each group's best structure, how sure it is, the spend and the failures."""
    from catsieve.commands.status import status

    with progress() as show:
        summary = status(folder, method, show)
    _print_status(summary, as_json)


@app.command()
def why(folder: Folder, key: Annotated[str, typer.Argument(metavar="KEY")], as_json: AsJson = False) -> None:
    """Show what is known of one structure: why it was picked, what became of it, and where it stands."""
    from catsieve.commands.why import why

    found = why(folder, key)
    print_json(found) if as_json else _print_structure(found)


@app.command()
def exclude(
    folder: Folder, result: ResultName, because: Because = "", undo: Undo = False, as_json: AsJson = False
) -> None:
    """Set a result aside, so that it is no label, answer or reference."""
    from catsieve.commands.decide import exclude

    _print_decision(exclude(folder, result, because, undo), as_json)


@app.command()
def confirm(
    folder: Folder, result: ResultName, because: Because = "", undo: Undo = False, as_json: AsJson = False
) -> None:
    """Vouch for a surprising or loosely relaxed result that you have checked yourself."""
    from catsieve.commands.decide import confirm

    _print_decision(confirm(folder, result, because, undo), as_json)


def _print_decision(decided: "Decided", as_json: bool) -> None:
    if as_json:
        return print_json(decided)
    verdicts = {
        "exclude": "is excluded; --undo takes that back",
        "confirm": "is confirmed; --undo takes that back",
        "undo": "is judged like any other result again",
    }
    say(f"{decided.result} ({decided.source}) {verdicts[decided.decision]}.")
    if decided.group:
        say(f"The best of {decided.group} is {decided.best}." if decided.best else f"{decided.group} has no label.")


def _print_structure(found: "StructureStatus") -> None:
    say(f"{found.key}: " + (f"group {found.group}, degeneracy {found.degeneracy}" if found.group else "a reference"))
    if found.description:
        say(found.description)
    if found.best_of_group == found.key:
        say(f"{found.energy_eV:.4f} eV, the best of its group so far")
    elif found.above_best_eV is not None:
        say(f"{found.energy_eV:.4f} eV, {found.above_best_eV:.4f} eV above {found.best_of_group}")
    elif found.predicted_eV is not None:
        best = f"; the group's best is {found.best_of_group} at {found.best_eV:.3f} eV" if found.best_of_group else ""
        lead = "No energy that counts" if found.results else "Not calculated"
        say(f"{lead}. Predicted {found.predicted_eV:.3f} ± {found.sigma_eV:.3f} eV{best}")
    elif not found.results:
        say("Not calculated.")
    if (adsorption := found.adsorption) and adsorption.energy_eV is not None:
        error = f" ± {adsorption.sigma_eV:.3f}" if adsorption.sigma_eV else ""
        references = ", ".join(f"{key} (result {result})" for key, result in adsorption.references.items())
        say(f"{adsorption.quantity.capitalize()} energy {adsorption.energy_eV:.3f}{error} eV, from {references}")
    elif adsorption:
        say(f"Its {adsorption.quantity} energy needs {'; '.join(adsorption.missing)}")
    if found.state:
        say(f"Its group: {found.state}")
    for reason in found.reasons:
        say(reason)
    for source, reason in found.running.items():
        say(f"\n{source}: in flight\n  picked because: {reason}")
    for one in found.results:
        facts = {
            "result": one.result,
            "asked for": one.asked and " ".join(filter(None, (one.asked, one.role, one.variant))),
            "picked because": one.picked_because,
            "outcome": one.verdict and " ".join(filter(None, (one.verdict, one.key and f"({one.key})"))),
            "energy": one.energy_eV is not None and f"{one.energy_eV:.4f} eV",
            "Method": f"{one.method} {one.caveat}",
            "core-hours": one.core_hours and f"{one.core_hours:.3g}",
            "corrections": "; ".join(map(str, one.corrections)),
            "not ranked": one.not_a_label,
        }
        lines = [f"{name}: {text}" for name, text in facts.items() if text]
        say("\n  ".join([f"\n{one.source}: {one.status}", *lines]))
    if found.caveat:
        say(f"\n{found.caveat}")


def _print_groups(groups: Sequence["GroupStatus"]) -> None:
    """The answer in chemistry, and then the keys and totals. Where a System has only those, they are the answer."""
    names = {"group": [one.group for one in groups]}
    words = {"best structure": ["\n".join(wrap(one.description, _WORDS_WIDTH)) for one in groups]}
    for heading in dict.fromkeys(filter(None, (one.answer_heading() for one in groups))):
        words[heading] = [one.answer_text() if one.answer_heading() == heading else "" for one in groups]
    state = {"P(minimum)": [one.probability_text() for one in groups], "state": [str(one.state) for one in groups]}
    totals = {
        "key": [one.key or "" for one in groups],
        "total, eV": [number(one.energy_eV, 4) for one in groups],
        "known": [str(one.labels) for one in groups],
    }
    tables = [names | words | state, names | totals] if any(map(any, words.values())) else [names | totals | state]
    for columns in tables:
        print_table(list(columns), zip(*columns.values(), strict=True))


def _print_status(summary: "CampaignStatus", as_json: bool) -> None:
    if as_json:
        return print_json(summary)
    if begun := summary.begun():
        _print_groups(begun)
    if waiting := len(summary.groups) - len(begun):
        say(f"{waiting:,} of {len(summary.groups):,} groups have no result yet.")
    if any(not (one.own or one.references) for one in summary.methods):
        methods = [
            (one.name, one.results, "the campaign's own" if one.own else one.differences)
            for one in summary.methods
            if not one.references
        ]
        print_table(["Method", "results", "how it differs"], methods)
        say("`catsieve status --method NAME` ranks another Method's results by themselves.")
    if summary.failures:
        print_table(["times", "failure"], [(count, reason) for reason, count in summary.failures.items()])
    for line in [f"Method {summary.method}. {summary.caveat}", *summary.sentences(), *summary.notes]:
        say(line)
