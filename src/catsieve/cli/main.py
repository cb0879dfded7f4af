"""The `catsieve` program."""

import errno
import io
import sys

import typer

from catsieve.cli import campaign, chemistry, data, equation, jobs, lab, parse, publish, replay, train, winners
from catsieve.cli.output import note
from catsieve.errors import CatsieveError
from catsieve.systems.registry import parts

_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Nothing stored is damaged. Make room and repeat the command."),
    **dict.fromkeys((errno.EACCES, errno.EROFS), "Check its permissions, or work on a copy."),
    **dict.fromkeys((errno.EEXIST, errno.ENOTDIR), "A file stands where a folder is needed."),
    errno.EISDIR: "Give the name of a file.",
}

app = typer.Typer(
    help="Find the most stable catalyst structures with as few DFT calculations as possible.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_HEADINGS = {
    "Searching": [campaign],
    "Jobs and queues": [jobs, winners],
    "Existing results": [data, parse],
    "Chemistry": [chemistry, *parts("commands")],
    "Publishing": [publish],
    "Models": [train, replay, equation],
}
for heading, modules in _HEADINGS.items():
    for module in modules:
        for command in module.app.registered_commands:
            command.rich_help_panel = heading
        app.add_typer(module.app)
app.add_typer(lab.app, name="lab", rich_help_panel="The laboratory")


def main() -> None:
    """Run a command. A foreseeable failure is one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every locale has Å and σ
    try:
        app()
    except (CatsieveError, OSError) as error:
        note(f"Error: {_in_words(error) if isinstance(error, OSError) and error.strerror else error}")
        sys.exit(2)


def _in_words(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror}. {_REMEDIES.get(error.errno or 0, '')}".strip()
