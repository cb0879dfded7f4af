"""What a page is made of. Every string here is plain text; the page escapes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from catsieve.report.style import COLUMN_IN


@dataclass(frozen=True)
class Text:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Grid:
    """A sortable table. Floats are shown with `digits` decimals, None as an empty cell."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    digits: int = 3
    cards: bool = False
    """In a narrow window each row becomes a card, so that none of its numbers is out of view."""


@dataclass(frozen=True)
class Plot:
    """A figure and the numbers behind it, as columns of equal length.

    `name` is its file name without the ending. Where points come from calculations, `data` has a
    column `result` of their ids, so that each point can be traced to its run. `report.style` has the widths,
    colours and legend to draw with.
    """

    name: str
    caption: str
    data: Mapping[str, Any]
    draw: Callable[[Figure], None]
    size_in: tuple[float, float] = (COLUMN_IN, 2.6)


def columns_of(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """A plot's `data`, from one mapping for each point."""
    return {column: [row[column] for row in rows] for column in rows[0]}


@dataclass(frozen=True)
class Facts:
    """A few figures to be seen at a glance."""

    values: Mapping[str, str]


@dataclass(frozen=True)
class Viewer:
    """Structures to turn in three dimensions, as `report.structures.model` gives them."""

    models: Sequence[Mapping[str, Any]]
    caption: str


Block = Text | Grid | Plot | Facts | Viewer


@dataclass(frozen=True)
class PageSection:
    title: str
    blocks: Sequence[Block]
    leads: bool = False
    """It holds the answer, and so stands before the others."""
