"""The commands for jobs of the user's choice, and for what follows the search."""

from typing import TYPE_CHECKING, Annotated

import typer

from catsieve.cli.output import AsJson, Folder, number, print_json, print_table, say

if TYPE_CHECKING:
    from catsieve.commands.winners import Winners

app = typer.Typer()


@app.command()
def request(
    folder: Folder,
    keys: Annotated[list[str], typer.Argument(metavar="KEY...")],
    follow_up: Annotated[str, typer.Option(metavar="NAME", help="One of engine.follow_ups, on the key's result.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Withdraw the request.")] = False,
    as_json: AsJson = False,
) -> None:
    """Ask for a job on a structure of your choice. `run` and `propose` take it first."""
    from catsieve.commands.winners import request

    asked = request(folder, keys, follow_up, undo)
    if as_json:
        return print_json(asked)
    _print(asked)
    if undo:
        say("The request is withdrawn.")
    elif any(one.status == "waiting" for one in asked.jobs):
        say(f"It comes first in `catsieve run {folder}` and `catsieve propose {folder}`, within the budget.")


@app.command()
def winners(folder: Folder, as_json: AsJson = False) -> None:
    """Show each group's best so far and each requested key, with their files and follow-ups."""
    from catsieve.commands.winners import winners

    found = winners(folder)
    if as_json:
        return print_json(found)
    _print(found) if found.jobs else say("No group has a result yet.")


def _print(found: "Winners") -> None:
    rows = [
        (one.key, one.follow_up, one.status, number(one.energy_eV, 4), one.source, " ".join(one.files), one.remark)
        for one in found.jobs
    ]
    if rows:
        print_table(["structure", "follow-up", "status", "energy, eV", "folder", "files", "remark"], rows)
    for caveat in dict.fromkeys(one.caveat for one in found.jobs if one.caveat):
        say(caveat)
