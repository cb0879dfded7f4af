"""What every command shares: results on standard output, everything else on standard error."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table

from catsieve.files import plain
from catsieve.progress import Progress

AsJson = Annotated[bool, typer.Option("--json", help="Print the result alone, as JSON.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The campaign folder.")]
MethodName = Annotated[str | None, typer.Option(help="A Method that `status` lists, in place of the campaign's own.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Seed of every random choice.")]

_QUIET_S = 10.0
# Markup is off because users' names may hold square brackets.
_out = Console(markup=False, highlight=False, emoji=False)
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str) -> None:
    """Print part of the result."""
    _out.print(text, soft_wrap=True)


def note(text: str) -> None:
    """Print a remark that is not part of the result."""
    _err.print(text, soft_wrap=True)


def number(value: float | None, digits: int = 3) -> str:
    """A table cell, empty where there is no value."""
    return "" if value is None else f"{value:.{digits}f}"


def print_json(value: Any) -> None:
    """Print dataclasses, arrays and paths as strict JSON, with null for NaN."""
    typer.echo(json.dumps(plain(value), indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print rows under a header. Long cells wrap, so that no key is cut short."""
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    if _out.is_terminal:
        _out.print(table)
    else:
        # In a file or a pipe there is no edge to wrap at.
        lines = _out.render_lines(table, _out.options.update_width(400), pad=False)
        typer.echo("\n".join("".join(part.text for part in line).rstrip() for line in lines))


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line for each new task, and another now and then."""
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.MofNCompleteColumn()
    with bars.Progress(
        *columns, bars.TimeElapsedColumn(), console=_err, transient=True, disable=not _err.is_terminal
    ) as display:
        bar = display.add_task("", total=None, visible=False)
        logged: set[str] = set()
        logged_at_s, logged_done = 0.0, 0.0

        def update(task: str, done: float, total: float | None) -> None:
            nonlocal logged_at_s, logged_done
            display.update(bar, description=task, completed=done, total=total, visible=True)
            due = done != logged_done and time.monotonic() - logged_at_s > _QUIET_S
            if not _err.is_terminal and (task not in logged or due):
                count = f": {done:,.0f}" + (f" of {total:,.0f}" if total else "")
                note(task + (count if task in logged else ""))
                logged.add(task)
                logged_at_s, logged_done = time.monotonic(), done

        yield update
