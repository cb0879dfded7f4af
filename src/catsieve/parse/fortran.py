"""Numbers as Fortran prints them: in fixed columns, run together, as stars, or without the E of the exponent."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

_NUMBER = re.compile(rb"([-+]?\d*\.\d+)(?:[EeDd]([-+]?\d+)|([-+]\d{3}))?(?![\d.])|\*+|NaN|Inf")
_FIELD = re.compile(rb"\.(\d+)(?=[\s<-])")
_EACH_BYTE = np.uint64(0x0101010101010101)
_WORD = 8
_DIGITS_ALIKE = bytes.maketrans(b"123456789-", b"000000000 ")
# Below this, NumPy's cost for each call outweighs its speed.
_FEW_ROWS = 6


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
    while skip:
        at, skip = text.find(b"\n", at) + 1, skip - 1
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
    if len(set(map(len, blocks))) > 1:
        # The steps of a force field are indented less than those of DFT.
        lengths = np.array([len(block) for block in blocks])
        mixed = np.empty((len(blocks), rows, columns))
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            mixed[alike] = tables([blocks[index] for index in alike.tolist()], rows, columns)
        return mixed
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
    layout = _layout(first.translate(_DIGITS_ALIKE), columns) if len(blocks[0]) == rows * len(first) else None
    if layout is None:
        return None
    points, masks, ninth_decimal = layout
    text, count = b"".join([bytes(_WORD), *blocks, bytes(_WORD)]), rows * len(blocks)

    def column(offset: int, dtype: str) -> np.ndarray:
        return np.ndarray(count, dtype, text, _WORD + offset, (len(first),))

    # Two words for each number: 7 characters with the point, and 8 decimals.
    words = np.empty((2, columns, count), np.uint64)
    for index, point in enumerate(points):
        words[0, index], words[1, index] = column(point + 1 - _WORD, "<u8"), column(point + 1, "<u8")
    whole = words[0]
    if (whole.view(np.uint8)[:, _WORD - 1 :: _WORD] != ord(".")).any():
        return None
    words &= masks
    # Bit 4 is set in the digits alone, and bit 0 in a minus sign but not in a space or a point.
    is_digit = whole >> np.uint64(4)
    is_digit &= _EACH_BYTE
    negative = (whole & (is_digit ^ _EACH_BYTE)) != 0
    is_digit *= np.uint64(15)
    whole &= is_digit
    _add_up_digits(words)
    tenths, decimals = words.view(np.int64)
    if tenths.max() >= 10**7:  # its sign or further digits may lie outside the word
        return None
    tenths *= 10**7
    tenths += decimals
    if ninth_decimal:
        tenths = 10 * tenths + [column(point + 9, "u1") & 15 for point in points]
    return (tenths * (1 - 2 * negative.view(np.int8)) / (1e9 if ninth_decimal else 1e8)).T


@lru_cache(maxsize=64)
def _layout(line: bytes, columns: int) -> tuple[list[int], np.ndarray, bool] | None:
    """The decimal points, masks that clear each number's words of its neighbours, and if there are 9 decimals."""
    fields = [field.span() for field in _FIELD.finditer(line)]
    decimals = [end - point - 1 for point, end in fields]
    if len(fields) != columns or (max(decimals) > _WORD and set(decimals) != {_WORD + 1}):
        return None
    # An XML tag or an atom's number may precede the first field.
    label = re.match(rb".*>|\s*\d+\s|", line[: fields[0][0]])
    starts = [label.end() if label else 0, *(end for _, end in fields[:-1])]
    masks = b"".join(
        (b"\xff" * (point + 1 - start)).rjust(_WORD, b"\0")[-_WORD:]
        for start, (point, _) in zip(starts, fields, strict=True)
    ) + b"".join((b"\x0f" * count).ljust(_WORD, b"\0")[:_WORD] for count in decimals)
    return [point for point, _ in fields], np.frombuffer(masks, "<u8").reshape(2, columns, 1), max(decimals) > _WORD


def _add_up_digits(words: np.ndarray) -> None:
    """Turn eight digits, one in each byte, into their number: join neighbours into pairs, fours and eights."""
    for bits, scale, keep in ((8, 10, 0x00FF00FF00FF00FF), (16, 100, 0x0000FFFF0000FFFF), (32, 10_000, 0)):
        words *= np.uint64((scale << bits) + 1)
        words >>= np.uint64(bits)
        if keep:
            words &= np.uint64(keep)
