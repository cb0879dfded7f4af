"""A laboratory's spreadsheet, read into compositions, conditions and results. The file is never changed.

Words such as `n.a.` or `pending` are no result. A row is left out if it has an element without an amount, an unknown
symbol, a compound such as K2CO3, over 100 wt% or a result such as `<0.1`, or if it starts with `Total` or the like;
if most rows are, the reading stops. An element named twice in a row adds up. An amount that every measured row
shares is no feature, and is part of every suggestion. Mixed units are refused.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from catsieve.errors import InputError, nearest
from catsieve.lab.components import Component, Parts, component_of, composition_of
from catsieve.lab.detect import constant_total, find_layout, holds_elements, named_layout, usual_total
from catsieve.lab.elements import SYMBOLS, as_amounts, column_names, is_blank, mostly_numbers, split_names
from catsieve.lab.labels import write_label
from catsieve.lab.layouts import Labels, Layout, Shares
from catsieve.learn.validation import replicate_groups
from catsieve.tables import Table, fold, read_table

MAX_ROWS = 50_000
MAX_LEVELS = 200
MIN_CATALYSTS = 5
_SHORT = 0.96  # of the usual total; rounded amounts stay above it
_MOST_PERCENT = 101.5  # with room for rounding
_PENDING = {"pending", "tbd", "todo", "planned", "running", "?"}
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|sd|std(ev)?", re.I)
_SIGNED = re.compile(r"(?<![a-z])(change|delta|difference|shift|log|ln|energy)(?![a-z])|Δ", re.I)
_PERCENTAGE = re.compile(r"%|percent|conv|selectiv|yield|efficiency|(?<![a-z])FE(?![a-z])", re.I)
_PER_UNIT = re.compile(r"/|-1|⁻|mol(?!\s*%)|time|rate|STY", re.I)
_ROUNDS = {"iteration", "round", "loop", "cycle", "generation"}

Unit = Literal["wt%", "mol%"]


@dataclass(frozen=True)
class Condition:
    """A named process condition: a number, or one of `levels`. Without a column it is the labels' support."""

    name: str
    column: int | None
    levels: tuple[str, ...] | None

    @property
    def features(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}: {level or 'none'}" for level in self.levels]

    def encode(self, value: str | float) -> list[float]:
        if self.levels is None:
            return [float(value)]
        marks = [float(fold(level) == fold(str(value))) for level in self.levels]
        if not any(marks):
            raise InputError(f"no measured row has the {self.name} '{value}'. {nearest(str(value), self.levels)}")
        return marks


@dataclass(frozen=True)
class SheetRow:
    """A row that could be read. `result` is NaN while it is pending."""

    row: int
    composition: dict[str, float]
    conditions: tuple[str | float, ...]
    support: str
    result: float
    parts: Parts
    """The composition as the sheet writes it."""

    @property
    def total(self) -> float:
        return sum(amount for _, amount in self.parts)


@dataclass(frozen=True)
class Problem:
    """Why a row was left out."""

    row: int
    message: str


@dataclass(frozen=True, eq=False)
class Sheet:
    layout: Layout
    target: str
    unit: Unit
    unit_stated: bool
    conditions: tuple[Condition, ...]
    fixed: dict[str, float]
    """Elements with one amount in every measured row. They tell a model nothing, and are part of every suggestion."""
    measured: tuple[SheetRow, ...]
    pending: tuple[SheetRow, ...]
    problems: tuple[Problem, ...]
    ignored: tuple[str, ...]
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """What the target can be at least and at most."""
    named: tuple[str, ...] = ()
    """The composition's columns, if the user has named them."""

    @property
    def table(self) -> Table:
        return self.layout.table

    @property
    def measure(self) -> str:
        """The unit as it is shown: amounts that add up to 1 are no percentages."""
        if isinstance(self.layout, Shares):
            return "shares"
        if usual_total(self.amounts.sum(axis=1) + sum(self.fixed.values())) == 1 and not self.unit_stated:
            return "mole fractions"
        return self.unit

    def additives(self, entry: SheetRow) -> dict[str, float]:
        return {symbol: amount for symbol, amount in entry.composition.items() if symbol not in self.fixed}

    @cached_property
    def forms(self) -> dict[str, Component]:
        """The oxide of each element that the sheet always writes as that one."""
        written = {component for entry in self.measured for component, amount in entry.parts if amount}
        ways = Counter(component.symbol for component in written)
        return {one.symbol: one for one in written if one.oxygens and ways[one.symbol] == 1}

    def as_written(self, composition: Mapping[str, float]) -> Parts:
        forms = {symbol: self.forms.get(symbol, Component(symbol)) for symbol in composition}
        return [(form, round(composition[symbol] / form.share(self.unit), 6)) for symbol, form in forms.items()]

    def label(self, entry: SheetRow) -> str:
        return write_label(self.additives(entry), self.fixed, entry.support) or "no additive"

    def encode(self, conditions: Sequence[str | float]) -> list[float]:
        return [x for kind, value in zip(self.conditions, conditions, strict=True) for x in kind.encode(value)]

    def matrix(self, entries: Sequence[SheetRow]) -> np.ndarray:
        """What the models take: the amount of each of `SYMBOLS`, then the conditions."""
        width = sum(len(condition.features) for condition in self.conditions)
        conditions = np.reshape([self.encode(entry.conditions) for entry in entries], (len(entries), width))
        return np.hstack([as_amounts([self.additives(entry) for entry in entries]), conditions])

    @cached_property
    def X(self) -> np.ndarray:
        return self.matrix(self.measured)

    @property
    def amounts(self) -> np.ndarray:
        return self.X[:, : len(SYMBOLS)]

    @cached_property
    def y(self) -> np.ndarray:
        return np.array([entry.result for entry in self.measured])

    @cached_property
    def groups(self) -> np.ndarray:
        """Rows of one composition are held out together, whatever their conditions."""
        return replicate_groups(self.amounts)

    @property
    def elements(self) -> list[str]:
        return [SYMBOLS[index] for index in np.flatnonzero(self.amounts.any(axis=0))]

    def best(self, minimise: bool) -> SheetRow:
        return self.measured[int(self.y.argmin() if minimise else self.y.argmax())]

    def rounds(self, name: str | None = None) -> np.ndarray | None:
        """Each measured row's iteration, NaN if it has none: from `name`, or from a column called `Iteration`."""
        usual = (i for i, text in enumerate(self.table.columns) if fold(text) in _ROUNDS)
        column = self.table.index(name) if name else next((i for i in usual if mostly_numbers(self.table, i)), None)
        if column is None:
            return None
        rounds = np.array([self.table.number(entry.row, column, empty_ok=True) for entry in self.measured])
        return None if np.isnan(rounds).all() else rounds

    def describe(self) -> list[str]:
        """How the sheet was read, a sentence a line."""
        table = self.table
        used = {*self.layout.used, table.index(self.target), *(condition.column for condition in self.conditions)}
        unused = [column for column, name in enumerate(table.columns) if name and column not in used]
        separator = {",": "commas", ";": "semicolons", "\t": "tabs", None: f"sheet '{table.sheet}'"}[table.separator]
        kinds = [
            f"'{c.name}' ({'a number' if c.levels is None else f'{len(c.levels)} kinds'})" for c in self.conditions
        ]
        catalysts = self.groups.max() + 1
        lines = [
            f"Read {table.path} ({separator}), header in row {table.header_row}.",
            f"Composition: {self.layout.describe()}.",
            f"Amounts: {self.measure}" + ("." if self.unit_stated else ", assumed, as no unit is stated (see --unit)."),
            f"Target: '{self.target}'. Conditions: {', '.join(kinds) or 'none'}.",
            f"Rows: {len(self.measured)} measured ({catalysts} compositions of {len(self.elements)} elements), "
            f"{len(self.pending)} pending, {len(self.problems)} left out.",
        ]
        lines += [f"Above the header: {note}" for note in table.notes]
        if table.other_sheets:
            lines.append(f"Other worksheets, not read: {', '.join(map(repr, table.other_sheets))}. See --worksheet.")
        limits = zip(("below", "above"), self.bounds, strict=True)
        if stated := [f"{side} {bound:g}" for side, bound in limits if np.isfinite(bound)]:
            lines.append(f"The target is taken never to lie {' or '.join(stated)} (see --bounds).")
        oxides = {part for entry in self.measured for part, _ in entry.parts if part.oxygens}
        if shares := sorted(f"{part} as {part.share(self.unit):.3g} {part.symbol}" for part in oxides):
            lines.append(f"Oxides count as their metals: {', '.join(shares)}.")
        if self.fixed:
            lines.append(f"In every catalyst: {write_label({}, self.fixed)}.")
        if unused:
            lines.append(f"Not used: {', '.join(repr(table.columns[column]) for column in unused)}.")
        lines += [
            f"'{table.columns[column]}' holds elements without amounts. The model does not see them: name it with "
            "--composition or --condition."
            for column in unused
            if table.columns[column] not in self.ignored and holds_elements(table, column)
        ]
        repeats = len(self.measured) - len(np.unique(self.X, axis=0))
        if unused and repeats > len(self.measured) / 5:
            lines.append(
                f"{repeats} rows repeat an earlier composition and count as replicates. If they differ in support, "
                "temperature or the like, name those columns with --condition (a run of columns as FIRST..LAST)."
            )
        supports = {entry.support for entry in self.measured}
        if len(supports) > 1 and all(condition.column is not None for condition in self.conditions):
            lines.append(f"The labels name {len(supports)} supports. Add --condition support to tell them apart.")
        return lines


def read_sheet(
    path: Path | str,
    target: str,
    conditions: Sequence[str] = (),
    unit: Unit | None = None,
    ignore: Sequence[str] = (),
    worksheet: str | None = None,
    composition: Sequence[str] = (),
    bounds: tuple[float, float] | None = None,
) -> Sheet:
    """Read measured and pending catalysts. Only the composition and the named `conditions` become features.

    A row that cannot be read is left out and listed in `problems`.

    Args:
        path: An xlsx or CSV file.
        target: The column of results.
        conditions: Further columns to learn from, each a name or a run `FIRST..LAST`.
        unit: What amounts mean, where the sheet does not say.
        ignore: Columns that must not be taken for a part of the composition.
        worksheet: By default the first that has the target.
        composition: The composition's columns, so that none is guessed. `Loading=Ni` says what one is the amount of.
        bounds: What the target can be at least and at most. By default they follow from its name and values.
    """
    table = read_table(path, [target], worksheet)
    result = table.index(target)
    ignored = column_names(table, ignore)
    # Labels carry their own support, which can be named like a column.
    asked = split_names(table, conditions)
    inside = [] if table.has("support") else [name for name in asked if fold(name) == "support"]
    columns = [table.index(name) for name in column_names(table, [name for name in asked if name not in inside])]
    if result in columns:
        raise InputError(f"'{target}' is the target, so it cannot be a condition. Take it out of --condition.")
    layout = _layout(table, {result, *columns, *map(table.index, ignored)}, composition)
    kinds = [Condition(table.columns[i], i, None if mostly_numbers(table, i) else ()) for i in columns]
    if inside:
        if not isinstance(layout, Labels):
            table.index("support")
        kinds.append(Condition("support", None, ()))

    stated = _stated_unit(layout, unit)
    entries, problems, unit_read = _read_rows(layout, kinds, result, stated)
    measured = tuple(entry for entry in entries if not np.isnan(entry.result))
    if len(problems) > len(entries):
        raise InputError(f"{len(problems)} rows cannot be read, and only {len(entries)} can. {problems[0].message}")
    if (distinct := len({frozenset(entry.composition.items()) for entry in measured})) < MIN_CATALYSTS:
        raise InputError(
            f"{table.path} has results in '{target}' for {distinct} distinct compositions; a model needs "
            f"{MIN_CATALYSTS}. {problems[0].message if problems else 'Measure more, or check the target.'}"
        )
    shared = set.intersection(*(set(entry.composition.items()) for entry in measured))
    sheet = Sheet(
        layout=layout,
        target=table.columns[result],
        unit=unit_read,
        unit_stated=bool(stated) or isinstance(layout, Shares),
        conditions=tuple(
            _with_levels(table, kind, [e.conditions[i] for e in measured]) for i, kind in enumerate(kinds)
        ),
        fixed={symbol: amount for symbol, amount in measured[0].composition.items() if (symbol, amount) in shared},
        measured=measured,
        pending=tuple(entry for entry in entries if np.isnan(entry.result)),
        problems=tuple(problems),
        ignored=tuple(ignored),
        bounds=bounds or _natural_bounds(table.columns[result], [entry.result for entry in measured]),
        named=tuple(composition),
    )
    _check_target(sheet)
    return sheet


def read_candidates(path: Path | str, sheet: Sheet) -> tuple[Table, list[SheetRow], list[Problem]]:
    """Read catalysts to be predicted by a model of `sheet`. They may be in any layout, and need no results."""
    named = [condition.name for condition in sheet.conditions if condition.column is not None]
    same = Path(path).exists() and Path(path).samefile(sheet.table.path)
    table = sheet.table if same else read_table(path, named)
    taken = {table.index(name) for name in (sheet.target, *sheet.ignored, *named) if table.has(name)}
    alike = all(table.has(sheet.table.columns[column]) for column in sheet.layout.used)
    layout = _layout(table, taken, sheet.named if alike else ())
    if (_stated_unit(layout, None) or sheet.unit) != sheet.unit:
        raise InputError(f"{table.path} is not in {sheet.unit}, as {sheet.table.path} is. Give both in one unit.")
    kinds = [kind if kind.column is None else replace(kind, column=table.index(kind.name)) for kind in sheet.conditions]
    read, problems, _ = _read_rows(layout, kinds, None, sheet.unit)
    # A sheet that leaves the shared elements out altogether takes them for granted.
    fixed = {s: amount for s, amount in sheet.fixed.items() if any(s in entry.composition for entry in read)}
    supports = {entry.support for entry in sheet.measured} - {""}
    entries = []
    for entry in read:
        try:
            sheet.encode(entry.conditions)
            if not fixed.items() <= entry.composition.items():
                raise InputError(f"all measured rows have {write_label({}, fixed)}. Measure another amount first.")
            if entry.support and supports and entry.support not in supports:
                raise InputError(f"no measured row is on {entry.support}, only on {', '.join(sorted(supports))}.")
            entries.append(entry)
        except InputError as error:
            problems.append(Problem(entry.row, f"{table.place(entry.row)}: {error}"))
    if not entries:
        raise InputError(problems[0].message if problems else f"{table.path} lists no catalysts. Add a row for each.")
    return table, entries, sorted(problems, key=lambda problem: problem.row)


def _layout(table: Table, taken: set[int], named: Sequence[str]) -> Layout:
    if not 0 < len(table) <= MAX_ROWS:
        raise InputError(f"{table.path} has {len(table):,} rows under its header. Give 1 to {MAX_ROWS:,}.")
    if not named:
        return find_layout(table, taken)
    columns: dict[int, str] = {}
    for text in split_names(table, named):
        name, _, component = text.rpartition("=") if "=" in text and not table.has(text) else (text, "", "")
        if component and not component_of(component):
            raise InputError(f"--composition: '{component}' is no element or oxide. Write it like '{name}=Ni'.")
        columns |= {table.index(one): component for one in column_names(table, [name])}
    if both := sorted(columns.keys() & taken):
        raise InputError(f"--composition: '{table.columns[both[0]]}' has another use already. Name it once.")
    return named_layout(table, columns)


def _natural_bounds(name: str, results: Sequence[float]) -> tuple[float, float]:
    """A rate is not negative, and a percentage is at most 100. A column that breaks a rule is not of that kind."""
    if min(results) < 0 or _SIGNED.search(name):
        return -np.inf, np.inf
    percentage = not _PER_UNIT.search(name) and _PERCENTAGE.search(name) and max(results) <= 100
    return 0.0, 100.0 if percentage else np.inf


def _stated_unit(layout: Layout, given: Unit | None) -> Unit | None:
    if len(layout.units) > 1:
        raise InputError(
            f"{layout.table.path} mixes wt% and mol% ({layout.describe()}). "
            "Use one unit, or name the odd columns with --condition or --ignore."
        )
    if given and layout.units - {given}:
        raise InputError(f"{layout.table.path} states {next(iter(layout.units))}, not {given}. Leave --unit out.")
    return given or ("wt%" if "wt%" in layout.units else "mol%" if layout.units else None)


def _read_rows(
    layout: Layout, kinds: Sequence[Condition], result: int | None, unit: Unit | None
) -> tuple[list[SheetRow], list[Problem], Unit]:
    table, used = layout.table, layout.used
    entries, problems = [], []
    for row, cells in enumerate(table.rows):
        waiting = result is None or is_blank(cells[result]) or cells[result].casefold() in _PENDING
        try:
            if not any(cells[column] for column in used):
                if waiting and result is not None:
                    continue
                raise InputError(f"{table.place(row, used[0])}: no composition. Fill it in, or write 0 for none.")
            if _SUMMARY.fullmatch(first := next(filter(None, cells), "").rstrip(":.")):
                raise InputError(f"{table.place(row)}: '{first}' sums up other rows. If it is a catalyst, rename it.")
            parts = layout.read(row)
            support = layout.support(row) if isinstance(layout, Labels) else ""
            values = tuple(_condition(table, row, kind, support) for kind in kinds)
            measured = np.nan if waiting or result is None else table.number(row, result, percent_ok=True)
            entries.append(SheetRow(row, {}, values, support, measured, parts))
        except InputError as error:
            problems.append(Problem(row, str(error)))
    total = constant_total(np.array([entry.total for entry in entries] or [0.0]))
    if gaps := _gaps(layout, entries, total):
        entries, problems = [entry for entry in entries if entry.row not in gaps], [*problems, *gaps.values()]
    unit = unit or _assumed_unit(layout, total)
    possible = []
    for entry in entries:
        component, amount = max(entry.parts, key=lambda part: part[1], default=(None, 0.0))
        if amount > _MOST_PERCENT and (unit == "wt%" or layout.units):
            remedy = "Correct it" if layout.units else "If the amounts are relative and molar, add --unit mol%"
            message = f"{table.place(entry.row)}: no catalyst holds {amount:g} {unit} of {component}. {remedy}."
            problems.append(Problem(entry.row, message))
        else:
            possible.append(replace(entry, composition=composition_of(entry.parts, unit)))
    # One such row is a slip. Several show that the whole column means something else.
    if len(entries) - len(possible) > 1 + len(entries) / 50:
        raise InputError(f"{problems[-1].message} If the column is no amount, name the right ones with --composition.")
    return possible, sorted(problems, key=lambda problem: problem.row), unit


def _gaps(layout: Layout, entries: Sequence[SheetRow], total: float | None) -> dict[int, Problem]:
    """An empty amount is 0, except where its row then falls far short of what the others add up to."""
    table, gaps = layout.table, {}
    for entry in entries:
        if total and 0 < entry.total < _SHORT * total and any(is_blank(table.rows[entry.row][i]) for i in layout.used):
            message = f"the amounts add up to {entry.total:g}, and in other rows to {total:g}. Fill in its empty cells."
            gaps[entry.row] = Problem(entry.row, f"{table.place(entry.row)}: {message}")
    return gaps


def _assumed_unit(layout: Layout, total: float | None) -> Unit:
    """Amounts that make up most of a whole are molar by custom, and loadings on a support are by weight."""
    return "mol%" if isinstance(layout, Shares) or (total and not 1 < total < 50) else "wt%"


def _condition(table: Table, row: int, kind: Condition, support: str) -> str | float:
    if kind.column is None:
        return support
    if kind.levels is None:
        return table.number(row, kind.column, percent_ok=True)
    text = table.rows[row][kind.column]
    return "" if is_blank(text) and text != "Na" else re.sub(r"\s+", " ", text)


def _with_levels(table: Table, kind: Condition, values: list[str | float]) -> Condition:
    if kind.levels is None:
        return kind
    # The commonest spelling of each kind comes last, and stays.
    spellings = {fold(text): text for text, _ in reversed(Counter(map(str, values)).most_common())}
    if len(spellings) > MAX_LEVELS:
        raise InputError(
            f"{table.path}: '{kind.name}' has over {MAX_LEVELS} different texts. Leave that condition out."
        )
    return replace(kind, levels=tuple(spellings[key] for key in sorted(spellings)))


def _check_target(sheet: Sheet) -> None:
    path = sheet.table.path
    if np.ptp(sheet.y) == 0:
        raise InputError(f"{path}: every result in '{sheet.target}' is {sheet.y[0]:g}. Choose another target.")
    if not sheet.bounds[0] <= sheet.y.min() <= sheet.y.max() <= sheet.bounds[1]:
        raise InputError(f"{path}: '{sheet.target}' runs from {sheet.y.min():g} to {sheet.y.max():g}. Widen --bounds.")
    for at, kind in enumerate(sheet.conditions):
        values = np.array([entry.conditions[at] for entry in sheet.measured])
        if kind.levels is None and len(set(values)) > 9 and abs(np.corrcoef(values, sheet.y)[0, 1]) > 0.999:
            raise InputError(f"{path}: '{kind.name}' is '{sheet.target}' in other units. Take it out of --condition.")
