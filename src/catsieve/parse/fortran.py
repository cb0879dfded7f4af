"""Numbers as Fortran prints them: in fixed columns, run together, as stars, or without the E of the exponent."""

import math
import re
from collections.abc import Sequence

import numpy as np

_NUMBER = re.compile(rb"([-+]?\d*\.\d+)(?:[EeDd]([-+]?\d+)|([-+]\d{3}))?(?![\d.])|\*+|NaN|Inf")
_FIELD = re.compile(rb"\.(\d+)(?=[\s<-])")
_EACH_BYTE = np.uint64(0x0101010101010101)
_WORD = 8
# Below this, NumPy's cost for each call outweighs its speed.
_FEW_ROWS = 12


def number(text: bytes) -> float:
    """One number; NaN for an overflow, and for "N/A"."""
    try:
        value = float(text)
    except ValueError:
        return next(iter(numbers(text)), math.nan)
    return value if math.isfinite(value) else math.nan


def numbers(text: bytes) -> list[float]:
    """Every number that has a decimal point, and NaN for each overflow."""
    return [
        float(digits + b"e" + (exponent or bare or b"0")) if digits else math.nan
        for digits, exponent, bare in _NUMBER.findall(text)
    ]


def row(line: bytes, columns: int) -> list[float]:
    """The `columns` numbers of one line; all NaN if they cannot be told apart."""
    if line.count(b".") == columns and (fields := _FIELD.findall(line + b" ")) and re.search(rb"\.\d+\.", line):
        # Fields that touch are told apart by the number of decimals, which the last one shows.
        line = re.sub(rb"\.\d{%d}(?=\d*\.)" % len(fields[-1]), rb"\g<0> ", line)
    found = numbers(line)
    return found if len(found) == columns else [math.nan] * columns


def search(pattern: re.Pattern[bytes], lead: bytes, text: bytes, start: int, end: int) -> re.Match[bytes] | None:
    """Match `pattern` at the first `lead` between the two offsets, which is several times faster than searching."""
    at = text.find(lead, start, end)
    return pattern.match(text, at) if at >= 0 else None


def lines_after(text: bytes, at: int, skip: int, count: int) -> bytes | None:
    """`count` lines, starting `skip` lines below the one that holds offset `at`; None if the text ends first."""
    for _ in range(skip):
        at = text.find(b"\n", at) + 1
        if not at:
            return None
    width = text.find(b"\n", at) + 1 - at
    end = at + count * width
    if width > 0 and end <= len(text) and text[end - 1] == text[end - width - 1] == 10:
        return text[at:end]
    uneven = re.compile(rb"(?:.*\n){%d}" % count).match(text, at)
    return uneven[0] if uneven else None


def tables(blocks: Sequence[bytes], rows: int, columns: int) -> np.ndarray:
    """Blocks of `rows` lines as one array of shape (blocks, rows, columns)."""
    if rows * len(blocks) > _FEW_ROWS:
        values = _aligned(blocks, rows, columns)
        if values is not None:
            return values.reshape(len(blocks), rows, columns)
    if len(blocks) > 1:
        half = len(blocks) // 2
        return np.concatenate([tables(blocks[:half], rows, columns), tables(blocks[half:], rows, columns)])
    lines = blocks[0].splitlines()
    if len(lines) != rows:
        return np.full((1, rows, columns), np.nan)
    return np.array([[row(line, columns) for line in lines]])


def _aligned(blocks: Sequence[bytes], rows: int, columns: int) -> np.ndarray | None:
    """Read whole columns at once if every line has its decimal points where the first has them."""
    first = blocks[0][: blocks[0].find(b"\n") + 1]
    width, count = len(first), rows * len(blocks)
    fields = [field.span(1) for field in _FIELD.finditer(first)]
    if len(fields) != columns or any(len(block) != rows * width for block in blocks):
        return None
    text = b"".join([bytes(_WORD), *blocks, bytes(_WORD)])

    def column(offset: int, dtype: str) -> np.ndarray:
        return np.ndarray(count, dtype, text, _WORD + offset, (width,))

    # For each field: the 8 bytes before its point, and the 8 after it, cleared of what belongs to its neighbours.
    words = np.empty((2, columns, count), np.uint64)
    previous = 0
    for index, (start, end) in enumerate(fields):
        decimals = min(end - start, _WORD)
        lead = first[previous : start - 1]
        # An atom's number or an XML tag may precede the first field.
        label = re.match(rb".*>|\s*\d+\s|", lead) if index == 0 else None
        room = min(len(lead) - (label.end() if label else 0), _WORD)
        ends_with_digit = (column(end - 1, "u1") - 48 < 10).all()
        if not room or end - start > _WORD + 1 or not ends_with_digit or (column(start - 1, "u1") != 46).any():
            return None
        np.bitwise_and(column(start - 1 - _WORD, "<u8"), _last_bytes(room), out=words[0, index])
        np.bitwise_and(column(start, "<u8"), ~_last_bytes(_WORD - decimals), out=words[1, index])
        previous = end
    # Bit 4 is set in the digits alone, and of a space and a minus sign only the latter has bit 0.
    is_digit = words >> np.uint64(4)
    is_digit &= _EACH_BYTE
    negative = (words[0] & _EACH_BYTE & ~is_digit[0]) != 0
    is_digit *= np.uint64(15)
    words &= is_digit
    _add_up_digits(words)
    values = (words[0] * np.uint64(10**9) + words[1] * np.uint64(10)).view(np.int64)
    for index, (start, end) in enumerate(fields):
        if end - start > _WORD:
            values[index] += column(end - 1, "u1") & 15
    return (values * (1 - 2 * negative.view(np.int8)) / 1e9).T


def _last_bytes(count: int) -> np.uint64:
    return np.uint64((1 << 64) - (1 << 8 * (_WORD - count)))


def _add_up_digits(words: np.ndarray) -> None:
    """Turn eight digits, one in each byte, into their number: join neighbours into pairs, fours and eights."""
    for bits, scale, keep in ((8, 10, 0x00FF00FF00FF00FF), (16, 100, 0x0000FFFF0000FFFF), (32, 10_000, 0xFFFFFFFF)):
        words *= np.uint64((scale << bits) + 1)
        words >>= np.uint64(bits)
        words &= np.uint64(keep)
