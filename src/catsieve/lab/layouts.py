"""The three ways in which sheets hold compositions. Each reads a row, and writes a new one in the same way."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from catsieve.errors import InputError
from catsieve.lab.elements import Composition, is_blank, symbol_of
from catsieve.lab.labels import parse_label, write_label
from catsieve.tables import Table

Cells = dict[int | str, str | float]
"""New cells by the position of their column, or by the name of a column to be added."""


def _amount(table: Table, row: int, column: int) -> float | None:
    if is_blank(table.rows[row][column]):
        return None
    amount = table.number(row, column, percent_ok=True)
    if amount < 0:
        raise InputError(f"{table.place(row, column)}: the amount {amount:g} is negative. Correct it.")
    return amount


def _summed(parts: Iterable[tuple[str, float]]) -> dict[str, float]:
    """An element may be named twice, as a promoter and in the support."""
    composition: dict[str, float] = {}
    for symbol, amount in parts:
        if amount:
            composition[symbol] = round(composition.get(symbol, 0.0) + amount, 12)
    return composition


def role(header: str) -> str:
    """`Cation 1` and `Cation 2` have one role, and `Support 1` another."""
    return re.sub(r"[\W\d_]+", "", header).casefold()


@dataclass(frozen=True)
class Columns:
    """Pairs of an element column and an amount column, columns named after an element, or both."""

    table: Table
    pairs: tuple[tuple[int, int], ...]
    own: dict[int, str]
    units: frozenset[str]

    @property
    def used(self) -> list[int]:
        return [*(column for pair in self.pairs for column in pair), *self.own]

    def describe(self) -> str:
        names = self.table.columns
        pairs = ", ".join(f"'{names[element]}' + '{names[amount]}'" for element, amount in self.pairs)
        own = ", ".join(f"'{names[column]}'" for column in self.own)
        parts = pairs and f"element and amount pairs {pairs}", own and f"one column per element: {own}"
        return "; ".join(filter(None, parts))

    def read(self, row: int) -> dict[str, float]:
        parts = [(symbol, _amount(self.table, row, column) or 0.0) for column, symbol in self.own.items()]
        for element_column, amount_column in self.pairs:
            text, amount = self.table.rows[row][element_column], _amount(self.table, row, amount_column)
            symbol = symbol_of(text)
            # `NA` is sodium only beside an amount.
            if not amount and text != "Na" and names_nothing(text):
                continue
            if symbol is None:
                fault = f"the amount {amount:g} has no element" if names_nothing(text) else f"'{text}' is unknown"
                place = self.table.place(row, element_column)
                raise InputError(f"{place}: {fault}. Write one element's symbol; for a compound, its metal's amount.")
            if amount is None:
                raise InputError(f"{self.table.place(row, amount_column)}: {symbol} has no amount. Fill it in.")
            parts.append((symbol, amount))
        return _summed(parts)

    def write(self, additives: Composition, fixed: Composition, support: str) -> Cells:
        names = self.table.columns
        cells: Cells = {column: 0 for column in self.own if all(self.table.texts(column))}
        free, added = list(self.pairs), 0
        for symbol, amount in sorted({**fixed, **additives}.items(), key=lambda part: self._places.get(part[0], 0)):
            if columns := [column for column in self.own if self.own[column] == symbol]:
                if len(columns) > 1:
                    columns.sort(key=lambda column: self._unlikeness(column, amount))
                cells[columns[0]] = amount
                continue
            if not self.pairs:
                column, model = next(iter(self.own.items()))
                name = re.sub(rf"(?i)(?<![a-z]){model}(?![a-z])", symbol, names[column], count=1)
                cells[symbol if name == names[column] else name] = amount
                continue
            # A metal must not land among the anions: with its own places taken, it gets new columns.
            fitting = [pair for usual in self._roles(symbol) for pair in free if role(names[pair[0]]) == usual]
            if fitting:
                free.remove(fitting[0])
                cells |= {fitting[0][0]: symbol, fitting[0][1]: amount}
            else:
                added += 1
                name = f"Extra element {added}"
                cells |= {name: symbol, f"{name} {next(iter(self.units), 'amount')}": amount}
        return cells

    def _unlikeness(self, column: int, amount: float) -> float:
        """How far an amount is from those in a column: 90% of Al belongs under `Support_Al`, and 2% under `Al`."""
        gaps = [math.inf]
        for row in range(len(self.table)):
            with suppress(InputError):
                gaps.append(abs((_amount(self.table, row, column) or math.inf) - amount))
        return min(gaps)

    @cached_property
    def _places(self) -> dict[str | None, float]:
        """Each element's mean column, so that Mn, Na and W keep their order under `M1`, `M2` and `M3`."""
        places = defaultdict(list)
        for column, _ in self.pairs:
            for text in self.table.texts(column):
                places[symbol_of(text)].append(column)
        return {symbol: fmean(columns) for symbol, columns in places.items()}

    @cached_property
    def _held(self) -> dict[str, Counter[str | None]]:
        held: dict[str, Counter[str | None]] = defaultdict(Counter)
        for column, _ in self.pairs:
            held[role(self.table.columns[column])].update(map(symbol_of, self.table.texts(column)))
        return held

    def _roles(self, symbol: str) -> list[str]:
        """The roles that an element has had, the commonest first; for a new one, the role with the most elements."""
        had = sorted(
            (name for name in self._held if self._held[name][symbol]), key=lambda name: -self._held[name][symbol]
        )
        return had or [max(self._held, key=lambda name: len(self._held[name]))]


def names_nothing(text: str) -> bool:
    return is_blank(text) or text in ("0", "0.0")


@dataclass(frozen=True)
class Labels:
    """One column of labels such as `Pt(3)/Rb(1)-Ba(1)/TiO2`."""

    table: Table
    column: int
    units: frozenset[str]
    supports: frozenset[str]
    """Those that carry additives somewhere. Alone in a cell, only these are a bare support."""

    @property
    def used(self) -> list[int]:
        return [self.column]

    def describe(self) -> str:
        name = self.table.columns[self.column]
        return f"labels in '{name}'" if name else f"labels in column {self.column + 1}, which has no name"

    def read(self, row: int) -> dict[str, float]:
        text = self.table.rows[row][self.column]
        try:
            label = parse_label(text)
        except ValueError as error:
            raise InputError(f"{self.table.place(row, self.column)}: {error}") from None
        if not label.parts and label.support not in self.supports:
            place = self.table.place(row, self.column)
            raise InputError(f"{place}: '{text}' names no amounts. Write it like Pt(3)/Rb(1)-Ba(1)/TiO2.")
        return _summed(label.parts)

    def support(self, row: int) -> str:
        return parse_label(self.table.rows[row][self.column]).support

    def write(self, additives: Composition, fixed: Composition, support: str) -> Cells:
        return {self.column: write_label(additives, fixed, support)}


Layout = Columns | Labels
