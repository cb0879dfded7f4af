"""Files that ship with the package, and writes that a kill or a full disk cannot leave half done."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from pydantic_core import to_json

_PACKAGE = Path(__file__).parent
# A wheel holds these folders inside the package; a checkout holds them beside src/.
_ROOT = _PACKAGE if (_PACKAGE / "workflows").is_dir() else _PACKAGE.parents[1]
WORKFLOWS = _ROOT / "workflows"
TEMPLATES = _ROOT / "templates"
DATA = _ROOT / "data"


def plain(value: Any) -> Any:
    """Dataclasses, arrays and paths as what strict JSON can hold, with None for NaN."""
    return json.loads(to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()))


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
        partial.unlink(missing_ok=True)
    # The rename must reach the disk before a caller deletes what this file replaces.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
