"""The commands that hand jobs to people and queues."""

from typing import Annotated

import typer

from catsieve.cli.output import AsJson, Folder, number, print_json, print_table, say

app = typer.Typer()


@app.command()
def propose(
    folder: Folder,
    n: Annotated[int, typer.Option("-n", min=1, max=10_000, help="How many.")] = 8,
    as_json: AsJson = False,
) -> None:
    """Show the next picks, and why."""
    from catsieve.flow.proposal import propose

    proposal = propose(folder, n)
    if as_json:
        return print_json(proposal)
    rows = [(one.key, number(one.predicted_eV), number(one.sigma_eV), one.reason) for one in proposal.picks]
    if rows:
        print_table(["structure", "predicted, eV", "σ, eV", "why"], rows)
    for line in filter(None, (proposal.stop, proposal.caveat)):
        say(line)
