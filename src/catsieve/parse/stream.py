"""A plain or compressed file as bounded pieces, up to wherever it was cut off."""

import bz2
import lzma
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from isal import igzip_lib

from catsieve.errors import InputError
from catsieve.progress import Progress, silent

PIECE_BYTES = 16 << 20
# What one step says about its atoms must fit here: about 250 bytes for each.
OVERLAP_BYTES = 4 << 20
MAX_BYTES = 32 << 30
# Real outputs shrink 5 to 20 times; a file of one repeated byte shrinks 1,000 times or more.
MAX_EXPANSION = 500
ALWAYS_ALLOWED_BYTES = 256 << 20

DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".gz": partial(igzip_lib.IgzipDecompressor, flag=igzip_lib.DECOMP_GZIP),
    ".bz2": bz2.BZ2Decompressor,
    ".xz": lzma.LZMADecompressor,
}


def pieces(path: Path, size: int, progress: Progress = silent) -> Iterator[bytes]:
    """The content of `path`, at most `size` bytes at a time."""
    stored = path.stat().st_size
    limit = min(MAX_BYTES, max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * stored))
    too_large = InputError(f"expands beyond {limit >> 20:,} MiB, the limit for a file of its size")
    if stored > limit:
        raise too_large
    decompressor = DECOMPRESSORS.get(path.suffix.lower())
    with path.open("rb", buffering=0) as file:
        # Asking for no more than there is keeps a small file from costing a large buffer.
        read = partial(file.read, min(size, stored + 1))
        total = 0
        for piece in _expand(read, decompressor, size) if decompressor else iter(read, b""):
            total += len(piece)
            if total > limit:
                raise too_large
            if total > PIECE_BYTES:
                progress(f"Reading {path.name} (MB)", file.tell() // 10**6, stored // 10**6)
            yield piece


def _expand(read: Callable[[], bytes], new: Callable[[], Any], size: int) -> Iterator[bytes]:
    """Unlike `gzip.open` and its kin, this keeps all that precedes the cut in a half-copied archive."""
    decompressor, data = new(), read()
    while data or not decompressor.needs_input:
        try:
            piece = decompressor.decompress(data, size)
        except (OSError, lzma.LZMAError, igzip_lib.IsalError) as error:
            raise InputError(f"cannot be decompressed ({error})") from error
        if piece:
            yield piece
        if decompressor.eof:
            data = (decompressor.unused_data or read()).lstrip(b"\0")
            decompressor = new()
            if not data:
                return
        else:
            data = read() if decompressor.needs_input else b""


def windows(path: Path, progress: Progress = silent) -> Iterator[tuple[bytes, int]]:
    """Overlapping stretches of text, each with the offset of the line at which the next one begins.

    A reader handles what starts before that offset, and may look past it to the record's end.
    The last stretch ends with the last whole line.
    """
    text = b""
    for piece in pieces(path, PIECE_BYTES, progress):
        text += piece
        if len(text) >= PIECE_BYTES + OVERLAP_BYTES:
            limit = text.rfind(b"\n", 0, -OVERLAP_BYTES) + 1
            if not limit:
                raise InputError("has megabytes without a line break, so it is no text that VASP wrote")
            yield text, limit
            text = text[limit:]
    # The closing tag of a vasprun.xml is whole without its line break.
    end = len(text) if text.endswith(b"</modeling>") else text.rfind(b"\n") + 1
    yield text[:end], end
