"""Element symbols as people write them, and the numbers that describe each element."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from ase.data import atomic_names, chemical_symbols

from catsieve.elements import TABLE
from catsieve.errors import InputError
from catsieve.tables import Table, read_table

SYMBOLS = tuple(chemical_symbols[1:95])  # as far as the built-in table goes; `No` is a row number
INDEX = {symbol: index for index, symbol in enumerate(SYMBOLS)}
MAX_DESCRIPTORS = 64
DEFAULT_DESCRIPTORS = "group..ionization_energy_eV"
_SPELLINGS = {text.casefold(): SYMBOLS[i] for i in range(len(SYMBOLS)) for text in (SYMBOLS[i], atomic_names[i + 1])}
_SPELLINGS |= {"aluminum": "Al", "cesium": "Cs", "sulphur": "S"}
_BLANKS = {"", "-", "--", "–", "—", "−", "na", "n.a.", "n.a", "n/a", "#n/a", "nan", "none", "null"}

Composition = Mapping[str, float]
"""The amount of each element that is present, in the unit of the sheet."""


def symbol_of(text: str) -> str | None:
    """The symbol for a symbol or an English name in any letter case."""
    return _SPELLINGS.get(text.strip().casefold())


def is_blank(text: str) -> bool:
    """Whether a cell says 'nothing here'."""
    return text.casefold() in _BLANKS


def as_amounts(compositions: Sequence[Composition]) -> np.ndarray:
    """A row for each composition and a column for each of `SYMBOLS`."""
    amounts = np.zeros((len(compositions), len(SYMBOLS)))
    for row, composition in zip(amounts, compositions, strict=True):
        row[[INDEX[symbol] for symbol in composition]] = list(composition.values())
    return amounts


def as_composition(amounts: np.ndarray) -> dict[str, float]:
    """One such row as a composition, the largest amount first."""
    present = sorted(np.flatnonzero(amounts), key=lambda index: -amounts[index])
    return {SYMBOLS[index]: float(amounts[index]) for index in present}


@cache
def built_in() -> Table:
    """The table of data/elements.csv, in the order of `SYMBOLS`."""
    return read_table(TABLE)


@dataclass(frozen=True, eq=False)
class ElementDescriptors:
    """A row of numbers for each of `SYMBOLS`. A value that the table lacks is its column's mean."""

    path: Path
    names: tuple[str, ...]
    values: np.ndarray
    lacking: np.ndarray

    def check(self, symbols: Iterable[str]) -> list[str]:
        """Refuse elements that the table does not describe, and return a remark on those with gaps."""
        gaps = {symbol: self.lacking[INDEX[symbol]] for symbol in symbols}
        if absent := [symbol for symbol, gap in gaps.items() if gap.all()]:
            raise InputError(f"{self.path} has no descriptors for {', '.join(absent)}. Add a row for each.")
        listed = [f"{symbol} ({', '.join(np.array(self.names)[gap])})" for symbol, gap in gaps.items() if gap.any()]
        return [f"{self.path.name} lacks values for {'; '.join(listed)}. Its column means stand in."] if listed else []


def split_names(table: Table, given: Sequence[str]) -> list[str]:
    """Commas part names, except in a name that the table has."""
    return [name for text in given for name in ([text] if table.has(text) else text.split(",")) if name.strip()]


def column_names(table: Table, given: Sequence[str]) -> list[str]:
    """The table's own spelling of names given one by one, with commas between them, or as a range `first..last`."""
    found: list[str] = []
    for name in split_names(table, given):
        ends = [table.index(end) for end in ([name] if table.has(name) else re.split(r"\.\.(?!\.)", name, maxsplit=1))]
        found += filter(None, table.columns[min(ends) : max(ends) + 1])
    return list(dict.fromkeys(found))


def read_descriptors(path: Path | str | None = None, columns: Sequence[str] = ()) -> ElementDescriptors:
    """The chosen columns of a table with a row per element: by default all numeric ones, or the built-in eight."""
    table = built_in() if path is None else read_table(path)
    everything = range(len(table.columns))
    key = max(everything, key=lambda i: len({symbol_of(text) for text in table.texts(i)} - {None}))
    rows: dict[str, int] = {}
    for row, text in enumerate(table.texts(key)):
        if (symbol := symbol_of(text)) and rows.setdefault(symbol, row) != row:
            raise InputError(f"{table.place(row, key)}: {symbol} is listed twice. Keep one row for it.")
    if len(rows) < 2:
        raise InputError(f"{table.path} has no column of element symbols. Give a table with a row for each element.")
    if columns or path is None:
        chosen = [table.index(name) for name in column_names(table, columns or [DEFAULT_DESCRIPTORS])]
    else:
        chosen = [i for i in everything if table.columns[i] and mostly_numbers(table, i)]
    if not 0 < len(chosen) <= MAX_DESCRIPTORS:
        raise InputError(f"{table.path} gives {len(chosen)} descriptors. Choose 1 to {MAX_DESCRIPTORS} with --columns.")
    values = np.full((len(SYMBOLS), len(chosen)), np.nan)
    for symbol, row in rows.items():
        values[INDEX[symbol]] = [np.nan if is_blank(table.rows[row][i]) else table.number(row, i) for i in chosen]
    lacking = np.isnan(values)
    names = tuple(table.columns[i] for i in chosen)
    if lacking.all(axis=0).any():
        raise InputError(f"{table.path}: column '{names[lacking.all(axis=0).argmax()]}' is empty. Leave it out.")
    return ElementDescriptors(table.path, names, np.where(lacking, np.nanmean(values, axis=0), values), lacking)


def mostly_numbers(table: Table, column: int) -> bool:
    """Whether more than half of a column's filled cells are numbers. Among names, 0 stands for none."""
    texts = table.texts(column)
    filled = [row for row, text in enumerate(texts) if not is_blank(text) and text != "0"]
    numbers = 0
    for row in filled:
        try:
            table.number(row, column, percent_ok=True)
        except InputError:
            continue
        numbers += 1
    return 2 * numbers > len(filled) if filled else "0" in texts
