"""Derived values kept under cache/. Deleting that folder costs only time."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from catsieve.files import write_whole

Value = TypeVar("Value")
_adapter_for = cache(TypeAdapter)  # building one takes longer than reading most caches


class Cache(Generic[Value]):
    """One value, valid for one fingerprint of what it was derived from."""

    def __init__(self, campaign_folder: Path, name: str, kind: type[Value]) -> None:
        self._path = campaign_folder / "cache" / f"{name}.json"
        self._adapter: TypeAdapter[dict[str, Value]] = _adapter_for(dict[str, kind])  # type: ignore[valid-type]

    def get(self, fingerprint: str) -> Value | None:
        with suppress(OSError, ValidationError):
            return self._adapter.validate_json(self._path.read_bytes()).get(fingerprint)
        return None

    def put(self, fingerprint: str, value: Value) -> None:
        # A colleague's campaign can be read without the right to write to it.
        with suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            write_whole(self._path, self._adapter.dump_json({fingerprint: value}))
