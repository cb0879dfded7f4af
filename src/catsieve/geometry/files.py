"""Reading users' structure files with ASE, after tidying what its readers would misread in silence."""

import re
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ase import Atoms
from ase.data import chemical_symbols

from catsieve.errors import InputError

_BLANK_LINES_AND_COUNT = re.compile(rb"\n[ \t\r]*+\n\s*+(\d++[ \t\r]*+\n)?")
# Fortran reads a logical by its first letter, after an optional period.
_POSITION_AND_FLAGS = re.compile(rb"(?im)^([ \t]*+(?:[-+.\d]\S*+[ \t]++){3})" + 3 * rb"\.?([tf])\S*+[ \t]*+")


def frames_in(path: Path, max_unpacked_bytes: int, file_format: str | None = None) -> Iterator[Atoms]:
    """Every structure of a file that ASE reads, packed or not."""
    from ase.io import iread
    from ase.io.formats import filetype, get_compression, open_with_compression

    name, compression = get_compression(path.name)
    file_format = file_format or filetype(str(path.absolute()))
    if not compression and file_format not in ("extxyz", "vasp"):
        yield from iread(path.absolute(), ":", file_format, do_not_split_by_at_sign=True)
        return
    with open_with_compression(str(path), "rb") as file:
        content = file.read(max_unpacked_bytes + 1)
    if len(content) > max_unpacked_bytes:
        raise InputError(f"{path} unpacks to more than {max_unpacked_bytes // 10**6} MB. Split it.")
    if file_format == "extxyz":
        content = _without_gaps(content)
    elif file_format == "vasp":
        _require_elements(path, content)
        content = _with_plain_flags(content)
    # ASE seeks back for every frame, and a packed file would be unpacked from its start each time.
    with TemporaryDirectory() as folder:
        plain = Path(folder, name)
        plain.write_bytes(content)
        del content
        yield from iread(plain, ":", file_format, do_not_split_by_at_sign=True)


def rows_in(path: Path) -> Iterator[Any]:
    """Every row of an ASE database, as an `ase.db.row.AtomsRow`."""
    from ase.db import connect
    from ase.io.formats import filetype

    # SQLite wants locks and may write, and a user's file is only ever read.
    with TemporaryDirectory() as folder:
        kind = "json" if filetype(str(path.absolute())) == "json" else "db"
        yield from connect(shutil.copyfile(path, Path(folder, f"copy.{kind}"))).select()


def _without_gaps(xyz: bytes) -> bytes:
    """ASE takes a blank line before a frame for the end of the file. A blank comment line has no count after it."""
    xyz = xyz.removeprefix(BOM_UTF8).lstrip()
    return _BLANK_LINES_AND_COUNT.sub(lambda found: b"\n" + found[1] if found[1] else found[0], xyz)


def _with_plain_flags(poscar: bytes) -> bytes:
    """VASP fixes an atom for `f` or `.FALSE.` too, and ASE only for `F`."""
    return _POSITION_AND_FLAGS.sub(lambda found: found[1] + b" ".join([*found.groups()[1:], b""]).upper(), poscar)


def _require_elements(path: Path, poscar: bytes) -> None:
    """VASP 4 has no line of elements, and ASE would pick them from a title such as `Cu on Pt`, in that order."""
    lines = [line.decode("latin-1").split() for line in poscar.split(b"\n", 6)[:6]]
    if len(lines) == 6 and len(lines[5]) > 1 and lines[5][1].isdigit() and not set(lines[0]) <= set(chemical_symbols):
        raise InputError(f"{path} does not name its elements. Add a line of them above the counts in line 6.")
