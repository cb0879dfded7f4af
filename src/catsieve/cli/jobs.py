"""The commands that hand jobs to people and queues."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from catsieve.cli.output import AsJson, Folder, number, print_json, print_table, progress, say

app = typer.Typer()


class Queue(StrEnum):
    slurm = "slurm"
    pbs = "pbs"


@app.command()
def propose(
    folder: Folder,
    n: Annotated[int, typer.Option("-n", min=1, max=10_000, help="How many.")] = 8,
    write: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a job folder for each here, to submit by hand.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the next picks, and why."""
    with progress() as show:
        if write:
            from catsieve.execution.by_hand import write_jobs

            proposal = write_jobs(folder, write, n, show)
        else:
            from catsieve.search.proposal import propose

            proposal = propose(folder, n, show)
    if as_json:
        return print_json(proposal)
    rows = [(one.key, number(one.predicted_eV), number(one.sigma_eV), one.reason) for one in proposal.picks]
    if rows:
        print_table(["structure", "predicted, eV", "σ, eV", "why"], rows)
    if rows and write:
        say(f"Wrote {len(rows)} jobs to {write}. Submit the job.sh of each, then: catsieve import {folder} {write}")
    for line in filter(None, (proposal.stop, proposal.caveat)):
        say(line)


@app.command()
def job(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder that `propose --write` made.")],
    as_json: AsJson = False,
) -> None:
    """Run all stages of one job folder here, with no database. Exits with 1 if the calculation fails."""
    from catsieve.execution.by_hand import run_job

    with progress() as show:
        show(f"Running {folder}", 0, None)
        end = run_job(folder)
    if as_json:
        print_json(end)
    else:
        outcome = f"{number(end.energy_eV, 4)} eV" if end.status == "done" else end.reason
        say(f"{end.key}: {end.status}, {outcome}. {end.caveat}".rstrip())
    raise typer.Exit(0 if end.status in ("done", "continued") else 1)


@app.command()
def release(
    folder: Folder,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY_OR_FOLDER]...", help="Keys, job folders, or folders of jobs.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every job in flight.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give up jobs in flight, and cancel them in the queue."""
    from catsieve.execution.returned import release

    with progress() as show:
        ends = release(folder, names or (), everything, show)
    if as_json:
        return print_json({"jobs": ends})
    if ends:
        print_table(["job", "ends as", "core-hours"], [(one.source, one.status, f"{one.core_hours:g}") for one in ends])
    say(f"{len(ends)} jobs are no longer in flight.")


@app.command()
def site(
    folder: Folder,
    queue: Annotated[Queue, typer.Option(case_sensitive=False, help="The cluster's scheduler.")] = Queue.slurm,
    as_json: AsJson = False,
) -> None:
    """Write the files that describe the queue, and a LaunchPad if the campaign has one, to be filled in."""
    from catsieve.execution.launchers.site import write_site_files

    files = write_site_files(folder, queue.value)
    if as_json:
        return print_json(files)
    for line in [*(f"Wrote {path}" for path in files.written), *(f"Kept {path}" for path in files.kept)]:
        say(line)
    say(f"Fill them in, see that launcher.kind is queue, launchpad or hand, then: catsieve doctor {folder}")


@app.command()
def doctor(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="The campaign folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check the engine, the cores or the queue, the LaunchPad and the folder. Exits with 1 if a check fails."""
    from catsieve.commands.doctor import doctor

    with progress() as show:
        diagnosis = doctor(folder, show)
    if as_json:
        print_json(diagnosis)
    else:
        for check in diagnosis.checks:
            say(f"{check.state:7}{check.name}: {check.detail}")
    raise typer.Exit(0 if diagnosis.ok else 1)
