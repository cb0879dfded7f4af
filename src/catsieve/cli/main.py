"""The `catsieve` program."""

import sys

import typer

from catsieve.cli import campaign, ceria, clusters, data, equation, jobs, lab, parse, publish, replay, train
from catsieve.cli.output import note
from catsieve.errors import CatsieveError

app = typer.Typer(
    help="Find the most stable catalyst structures with as few DFT calculations as possible.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (campaign, jobs, data, parse, train, replay, clusters, ceria, publish, equation):
    app.add_typer(commands.app)
app.add_typer(lab.app, name="lab")


def main() -> None:
    """Run a command. A foreseeable failure is one message and exit status 2."""
    try:
        app()
    except (CatsieveError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(2)
