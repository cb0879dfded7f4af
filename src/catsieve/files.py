"""Files that ship with the package, and writes that a kill or a full disk cannot leave half done."""

import json
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from catsieve.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel holds these folders inside the package; a checkout holds them beside src/.
_ROOT = _PACKAGE if (_PACKAGE / "workflows").is_dir() else _PACKAGE.parents[1]
WORKFLOWS = _ROOT / "workflows"
TEMPLATES = _ROOT / "templates"
DATA = _ROOT / "data"

PAGE_ENDINGS = (".html", ".htm")
TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")


def plain(value: Any) -> Any:
    """Dataclasses, arrays and paths as what strict JSON can hold, with None for NaN."""
    return json.loads(to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()))


def check_output(path: Path, endings: Sequence[str], *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace an input."""
    if any(source and path.exists() and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is one of the inputs, and is never changed. Give the output another name.")
    if path.suffix.lower() not in endings or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}. Give a name ending in {' or '.join(endings)}, in a folder that exists.")


def write_whole(path: Path, content: bytes | str) -> None:
    """Give `path` all of `content` or leave it as it was: write beside it, sync, rename."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)  # a full disk names no file, and any other error the hidden one
        raise
    finally:
        with suppress(OSError):  # it is gone after the rename, and a failure here must not hide the write's
            partial.unlink()
    # The rename must reach the disk before a caller deletes what this file replaces.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
