"""The commands that bring in existing results and check them."""

import re
from pathlib import Path
from typing import Annotated

import typer

from catsieve.cli.output import AsJson, Folder, note, number, print_json, print_table, progress, say
from catsieve.cli.replay import OfCampaign

app = typer.Typer()
_MOST_SHOWN = 20


@app.command("import")
def import_(
    folder: Folder,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Runs or trees of them, tables, structure files or exports.")
    ],
    method: Annotated[
        str | None,
        typer.Option(help="A name for the Method of tables and structure files, or 'campaign' for the campaign's own."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and store nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Bring existing results into a campaign. The sources are only read."""
    from catsieve.commands.importing import import_paths

    with progress() as show:
        done = import_paths(folder, paths, method, dry_run, show)
    if as_json:
        return print_json(done)
    lead = "Would import" if dry_run else "Imported"
    say(f"{lead} {done.imported:,}; {done.skipped:,} skipped; {done.rejected:,} rejected.")
    if done.withdrawn:
        say(f"{done.withdrawn:,} rows of an earlier import have since been changed or removed, and count no longer.")
    elif not (done.imported or done.skipped or done.rejected):
        say("No output of VASP, GPAW or Espresso is there. A table or a structure file must be given by its own name.")
    for cause, count in sorted(done.unused.items(), key=lambda item: -item[1])[: None if dry_run else _MOST_SHOWN]:
        say(f"Kept, but not ranked or trained on ({count}): {cause}")
    lines = [f"Rejected {one.source}: {one.reason}" for one in done.rejections]
    lines += [f"Skipped {one.source}: {one.reason}" for one in done.waiting]
    lines += [f"Note on {one.source}: {one.reason}" for one in done.notices]
    for line in lines[: None if dry_run else _MOST_SHOWN]:
        say(line)
    if len(lines) > _MOST_SHOWN and not dry_run:
        say(f"And {len(lines) - _MOST_SHOWN:,} more.")
    if any("another Method" in cause for cause in done.unused):
        say("Two Methods are never ranked together. `catsieve status --method NAME` ranks another by itself.")
    if (done.rejections or done.unused) and not dry_run:
        say(f"Each with its reason: catsieve list {folder} --unused")


@app.command("list")
def list_(
    folder: Folder,
    unused: Annotated[bool, typer.Option("--unused", help="Only what is not used for training, with why.")] = False,
    as_json: AsJson = False,
) -> None:
    """List every result, and every folder that an import rejected."""
    from catsieve.commands.listing import rejections, results

    rows, rejected = [row for row in results(folder) if row.not_a_label or not unused], rejections(folder)
    if as_json:
        return print_json({"results": rows, "rejected": rejected})
    # Lines with tabs, because a table of thousands of rows is for grep and less.
    lines = [("source", "structure", "energy_eV", "method", "use")]
    for row in rows:
        use = row.not_a_label or ("best" if row.best else "label")
        if row.best and row.group_state and not row.settled:
            use += f" so far ({row.group_state})"
        use += "".join(f" ({text})" for text in (row.remark, row.caveat) if text)
        lines.append((row.source, row.key or row.asked or row.formula or "", number(row.energy_eV, 4), row.method, use))
    lines += [(one.source, "", "", "", f"rejected: {one.reason}") for one in rejected]
    typer.echo("\n".join("\t".join(re.sub(r"\s", " ", cell) for cell in line) for line in lines))


@app.command()
def audit(
    path: Annotated[
        Path, typer.Argument(metavar="DIR_OR_TABLE", help="A campaign, an energy table or a folder of them.")
    ],
    campaign: OfCampaign = None,
    as_json: AsJson = False,
) -> None:
    """Look for duplicates, outliers, steps and mixed Methods."""
    from catsieve.commands.audit import audit

    with progress() as show:
        checked = audit(path, show, campaign)
    if as_json:
        return print_json(checked)
    for reason in checked.unread:
        note(f"Left out: {reason}")
    rows = []
    for one in checked.findings:
        more = f" and {len(one.places) - 4} more" if len(one.places) > 4 else ""
        rows.append((one.source, one.kind, ", ".join(one.places[:4]) + more, one.message))
    if rows:
        print_table(["in", "finding", "where", "what"], rows)
    say(f"{len(rows)} findings in {checked.checked:,} energies.")
    for name in sorted({one.source for one in checked.findings} & checked.caveats.keys()):
        say(f"Method {name}. {checked.caveats[name]}")


@app.command()
def repair(
    folder: Folder,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go on without the results that cannot be read again.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the whole store, and recover from a damaged or missing segment."""
    from catsieve.commands.repair import repair

    done = repair(folder, accept_loss)
    if as_json:
        return print_json(done)
    if not done.files:
        return say("The store is whole.")
    say(f"Replaced {len(done.files):,} damaged or missing files; {done.recovered:,} jobs were read again from runs/.")
    for line in done.lost:
        say(f"Lost: {line}")
