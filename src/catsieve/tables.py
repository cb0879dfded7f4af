"""The one place that reads and writes users' tables: CSV, TSV and xlsx."""

import csv
import io
import math
import re
import statistics
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from catsieve.errors import InputError, nearest
from catsieve.files import TABLE_ENDINGS, write_whole

MAX_BYTES = 200_000_000  # of a text file, or of a workbook once unpacked
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000
HEADER_WITHIN_ROWS = 100

_WORKBOOKS = (".xlsx", ".xlsm")
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
_LOOKALIKES = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u200b": None, "\ufeff": None})
_LOOKALIKES |= {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width letters and digits
_Row = tuple[int, tuple[str, ...]]  # the spreadsheet's row number, and its cells


def fold(name: str) -> str:
    """A column name without its letter case and stray spaces."""
    return " ".join(name.split()).casefold()


@dataclass(frozen=True)
class Table:
    """The rows under a header, as text. Rows count from 0 and leave out the empty ones."""

    path: Path
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    row_numbers: tuple[int, ...]  # as the spreadsheet shows them
    header_row: int
    separator: str | None  # None for a workbook
    sheet: str | None
    notes: tuple[str, ...] = ()  # the rows above the header, each as one line
    other_sheets: tuple[str, ...] = ()  # the visible ones that were passed over, though they have the expected columns

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, name: str) -> bool:
        return any(fold(column) == fold(name) for column in self.columns)

    def index(self, name: str | int) -> int:
        """The position of a column. Every method takes that in place of a name, for repeated headers."""
        if isinstance(name, int):
            return name
        found = [i for i, column in enumerate(self.columns) if column == name]
        found = found or [i for i, column in enumerate(self.columns) if fold(column) == fold(name)]
        if not found:
            raise InputError(f"{self.path} has no column '{name}'. {nearest(name, filter(None, self.columns))}")
        if len(found) > 1:
            letters = " and ".join(map(_letters, found))
            raise InputError(f"{self.path}: columns {letters} are all called '{name}'. Rename all but one.")
        return found[0]

    def texts(self, name: str | int) -> list[str]:
        column = self.index(name)
        return [row[column] for row in self.rows]

    def numbers(self, name: str | int, empty_ok: bool = False) -> np.ndarray:
        """A column of finite numbers, with NaN for an empty cell if `empty_ok`."""
        column = self.index(name)
        return np.array([self.number(row, column, empty_ok) for row in range(len(self))], dtype=float)

    def number(self, row: int, name: str | int, empty_ok: bool = False, percent_ok: bool = False) -> float:
        """One cell as a finite number, or NaN if it is empty and `empty_ok`. With `percent_ok`, `12%` is 12."""
        text = self.rows[row][self.index(name)]
        if not text and empty_ok:
            return math.nan
        try:
            return self._parse(text.removesuffix("%").rstrip() if percent_ok else text)
        except ValueError as error:
            raise InputError(f"{self.place(row, name)}: {error}") from None

    def values(self, row: int) -> list[str | float]:
        """A row to be written again: numbers as numbers, anything else (`007` too) as text."""
        cells: list[str | float] = []
        for text in self.rows[row]:
            try:
                cells.append(text if re.match(r"0\d|\d{16}", text) else self._parse(text))
            except ValueError:
                cells.append(text)
        return cells

    def place(self, row: int, column: str | int | None = None) -> str:
        """Where a data row or one of its cells is, as the spreadsheet shows it."""
        where = f"{self.path}{f', sheet {self.sheet}' if self.sheet else ''}, row {self.row_numbers[row]}"
        if column is None:
            return where
        index = self.index(column)
        return f"{where}, cell {_letters(index)}{self.row_numbers[row]} ('{self.columns[index]}')"

    @cached_property
    def decimal_marks(self) -> frozenset[str]:
        """The marks that some cell proves to be decimal: `0,5` does, `1,234` does not."""
        cells = {cell.rstrip("% ") for row in self.rows for cell in row}
        proof = {cell for cell in cells if _PLAIN.fullmatch(cell) and not _GROUPED.fullmatch(cell)}
        return frozenset(mark for mark in ".," if any(mark in cell for cell in proof))

    def _is_decimal(self, mark: str) -> bool:
        if mark == "." and self.separator is None:
            return True
        if self.separator is None:
            return mark in self.decimal_marks
        return self.decimal_marks == {mark} or (mark == "." and self.separator != ";" and not self.decimal_marks)

    def _parse(self, text: str) -> float:
        digits = text.replace("−", "-")
        plain, grouped = _PLAIN.fullmatch(digits), _GROUPED.fullmatch(digits)
        if plain and grouped and not self._is_decimal(grouped[1]):
            raise ValueError(
                f"'{text}' could be {digits.replace(',', '.')} or {digits.replace(grouped[1], '')}. "
                "Save the file with one decimal mark and no thousands separator, or as xlsx."
            )
        if grouped and not plain:
            digits = digits.replace(grouped[1], "")
        if (plain or grouped) and math.isfinite(value := float(digits.replace(",", "."))):
            return value
        if not text:
            raise ValueError("the cell is empty. Fill in a number, or delete the row.")
        raise ValueError(f"'{text[:60]}' is not a finite number. Write the number alone, without a unit or a remark.")


def read_table(path: Path | str, expect: Sequence[str] = (), sheet: str | None = None) -> Table:
    """Read a table whose header holds the columns `expect`, below any title or notes.

    Of a workbook it reads `sheet`, or else the first visible sheet with that header.
    """
    table = _read(Path(path), expect, sheet, None)
    for name in expect:
        table.index(name)
    return table


def has_header(path: Path | str, expect: Sequence[str]) -> bool:
    """Whether a table has all these columns. Only its first rows are read."""
    return all(map(_read(Path(path), expect, None, 2 * HEADER_WITHIN_ROWS).has, expect))


def _read(path: Path, expect: Sequence[str], sheet: str | None, most_rows: int | None) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the path of a CSV or xlsx table.")
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: {path.suffix} files cannot be read. Save it as xlsx or CSV.")
    separator, other_sheets = None, tuple[str, ...]()
    if path.suffix.lower() in _WORKBOOKS:
        sheet, other_sheets, rows = _read_workbook(path, expect, sheet, most_rows)
    elif sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet '{sheet}'. Leave the sheet's name out.")
    else:
        separator, rows = _read_text(path, expect, most_rows)
    if not rows:
        raise InputError(f"{path} is empty. It needs a header and a row for each entry.")
    at = _header_at(rows, expect)
    header_row, header = rows[at]
    body = rows[at + 1 :]
    width = max(i + 1 for i, name in enumerate(header) if name)
    _check_shape(path, len(body), width)
    cells = tuple(row[:width] + ("",) * (width - len(row)) for _, row in body)
    notes = tuple(" ".join(" ".join(row).split()) for _, row in rows[:at])
    numbers = tuple(number for number, _ in body)
    table = Table(path, header[:width], cells, numbers, header_row, separator, sheet, notes, other_sheets)
    for number, row in body if separator and not most_rows and all(map(table.has, expect)) else ():
        if any(row[len(header) :]):
            raise InputError(
                f"{path}, row {number} has {len(row)} cells under a header of {len(header)} (row {header_row}). "
                f"Name every column or delete the extra cells, and put quotes around a cell that holds {separator!r}."
            )
    return table


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds {size / 1e6:,.0f} MB; the limit is {MAX_BYTES / 1e6:.0f} MB. Split it.")


def _check_shape(path: Path, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{path} is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. Split it."
        )


def _check_row(path: Path, count: int, cells: Sequence[str]) -> None:
    """Empty cells past the last column that may be used do not count."""
    _check_shape(path, count, len(cells) if any(cells[MAX_COLUMNS:]) else min(len(cells), MAX_COLUMNS))


def _filled_rows(path: Path, rows: Iterable[Sequence[object]], most_rows: int | None = None) -> list[_Row]:
    filled: list[_Row] = []
    for number, row in enumerate(rows, 1):
        cells = ["" if cell is None else str(cell) for cell in row]
        cells = [(cell if cell.isascii() else cell.translate(_LOOKALIKES)).strip() for cell in cells]
        if any(cells):
            filled.append((number, tuple(cells)))
            _check_row(path, len(filled), cells)
        if len(filled) == most_rows:
            break
    return filled


def _matches(cells: Sequence[str], expect: Sequence[str]) -> int:
    return len({fold(cell) for cell in cells} & {fold(name) for name in expect})


def _header_at(rows: list[_Row], expect: Sequence[str]) -> int:
    """The first row with the expected names that is as full as a usual row, which a title or a note is not."""
    top = [[cell for cell in cells if cell] for _, cells in rows[:HEADER_WITHIN_ROWS]]
    usual = statistics.median_high(map(len, top[len(top) // 2 :]))
    return max(range(len(top)), key=lambda i: (_matches(top[i], expect), min(len(top[i]), usual), -i))


def _read_text(path: Path, expect: Sequence[str], most_rows: int | None) -> tuple[str, list[_Row]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return _split_text(path, file, expect, most_rows)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.") from None


def _split_text(path: Path, file: TextIO, expect: Sequence[str], most_rows: int | None) -> tuple[str, list[_Row]]:
    head = file.read(130_000)

    def split(part: TextIO, separator: str, strict: bool) -> Iterable[list[str]]:
        part.seek(0)
        reader = csv.reader(part, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            yield from reader
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}. Check the quotes up to there.") from None

    def fit(separator: str) -> tuple[int, bool, float, int, int]:
        rows = _filled_rows(path, split(io.StringIO(head, newline=""), separator, False), 2 * HEADER_WITHIN_ROWS)
        if not rows:
            return 0, False, 0, 0, 0
        (number, header), *body = rows[_header_at(rows, expect) :]
        even = sum(len(row) == len(header) for _, row in body) / max(len(body), 1)
        # Decimal commas split the rows of a semicolon file too, but leave no header of words.
        named = sum(bool(cell) and not _PLAIN.match(cell) for cell in header)
        return _matches(header, expect), named > 1, round(even, 1), -number, named

    separator = max((mark for mark in ";\t," if mark in head), key=fit, default=",")
    # Cells take some thirty times their bytes, so a file that could be past a limit is counted before any is kept.
    if not most_rows and path.stat().st_size > 2 * MAX_ROWS:
        filled = (cells for cells in split(file, separator, True) if "".join(cells).strip())
        for count, cells in enumerate(filled, 1):
            _check_row(path, count, cells)
    return separator, _filled_rows(path, split(file, separator, True), most_rows)


def _read_workbook(
    path: Path, expect: Sequence[str], sheet: str | None, most_rows: int | None
) -> tuple[str, tuple[str, ...], list[_Row]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        # Its warnings concern styles and extensions, which are not read.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            pages = [page for page in book.worksheets if page.sheet_state == "visible"]
            if sheet is not None:
                pages = [page for page in book.worksheets if fold(page.title) == fold(sheet)]
            if not pages:
                raise InputError(f"{path} has no sheet '{sheet}'. {nearest(sheet or '', book.sheetnames)}")

            def fit(title: str) -> int:
                book[title].reset_dimensions()  # some programs record a size that cuts the sheet short
                top = _filled_rows(path, islice(book[title].values, 2 * HEADER_WITHIN_ROWS))
                return max((_matches(cells, expect) for _, cells in top), default=-1)

            fits = {page.title: fit(page.title) for page in pages}
            title, *others = (title for title, matches in fits.items() if matches == max(fits.values()))
            rows = ([_as_shown(cell) for cell in row] for row in book[title].rows)
            return title, tuple(others), _filled_rows(path, rows, most_rows)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError, TypeError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Open it and save it again as xlsx.") from None


def _as_shown(cell: Any) -> object:
    """A workbook stores 2% as 0.02, which under a header `wt%` would be a hundred times too small."""
    if isinstance(cell.value, int | float) and re.search(r"[0#] ?%", cell.number_format):
        return f"{100 * cell.value:.12g}%"
    return cell.value


def write_table(
    path: Path | str, columns: Sequence[str], rows: Iterable[Sequence[object]], like: Table | None = None
) -> None:
    """Write xlsx, TSV or CSV by the file's ending. None and NaN are empty cells; text never becomes a formula.

    A CSV file takes the separator and the decimal mark of `like`.
    """
    path = Path(path)
    if path.suffix.lower() not in TABLE_ENDINGS:
        raise InputError(f"Cannot write {path}. Give a name that ends in .csv, .tsv or .xlsx.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    if path.suffix.lower() == ".xlsx":
        write_whole(path, _workbook_bytes([_plain(cell) for cell in row] for row in (columns, *rows)))
        return
    separator = "\t" if path.suffix.lower() == ".tsv" else (like and like.separator) or ","
    mark = "," if like and like.separator and like.decimal_marks == {","} else "."
    write_whole(path, csv_bytes(columns, rows, separator, mark))


def csv_bytes(columns: Sequence[str], rows: Iterable[Sequence[object]], separator: str = ",", mark: str = ".") -> bytes:
    """A table as a CSV file with that decimal `mark`, in which no text becomes a spreadsheet's formula."""
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerows([_csv_cell(_plain(cell), mark) for cell in row] for row in (columns, *rows))
    text = file.getvalue()
    # Excel reads UTF-8 only after a byte order mark.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _plain(cell: object) -> str | float | None:
    if cell is None or isinstance(cell, bool) or not isinstance(cell, Real):
        return None if cell is None else str(cell)
    number = float(cell)
    if not math.isfinite(number):
        return None if math.isnan(number) else str(number)
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _csv_cell(cell: str | float | None, mark: str) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else repr(cell).replace(".", mark)
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) and len(cell) > 1 and not _PLAIN.fullmatch(cell)
    return ("'" + cell if formula else cell).replace("\r", "\n")


def _workbook_bytes(rows: Iterable[list[str | float | None]]) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet()

    def as_text(text: str) -> object:
        cell = WriteOnlyCell(page, ILLEGAL_CHARACTERS_RE.sub(" ", text))
        cell.data_type = "s"
        return cell

    for row in rows:
        page.append([as_text(cell) if cell and isinstance(cell, str) else cell for cell in row])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
