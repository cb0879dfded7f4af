"""Reading files of many structures."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ase import Atoms

from catsieve.errors import InputError


def frames_in(path: Path, max_unpacked_bytes: int, file_format: str | None = None) -> Iterator[Atoms]:
    """Every structure of a file that ASE reads, packed or not."""
    from ase.io import iread
    from ase.io.formats import get_compression, open_with_compression

    name, compression = get_compression(path.name)
    if not compression:
        yield from iread(path.absolute(), ":", file_format, do_not_split_by_at_sign=True)
        return
    # ASE seeks back for every frame, and a packed file is then unpacked from its start each time.
    with TemporaryDirectory() as folder, open_with_compression(str(path), "rb") as packed:
        plain = Path(folder, name)
        if plain.write_bytes(packed.read(max_unpacked_bytes + 1)) > max_unpacked_bytes:
            raise InputError(f"{path} unpacks to more than {max_unpacked_bytes // 10**6} MB. Split it.")
        yield from iread(plain, ":", file_format, do_not_split_by_at_sign=True)


def rows_in(path: Path) -> Iterator[Any]:
    """Every row of an ASE database, as an `ase.db.row.AtomsRow`."""
    from ase.db import connect
    from ase.io.formats import filetype

    # SQLite wants locks and may write, and a user's file is only ever read.
    with TemporaryDirectory() as folder:
        kind = "json" if filetype(str(path.absolute())) == "json" else "db"
        yield from connect(shutil.copyfile(path, Path(folder, f"copy.{kind}"))).select()
