"""One segment: results as columns. This is the one place that knows the HDF5 layout."""

import io
import json
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from catsieve.errors import CatsieveError
from catsieve.records import Result, Structure

FORMAT_VERSION = 1

_TEXT = ("id", "status", "key", "role", "variant", "reason", "picked_because", "source", "supersedes")
_NUMBERS = ("energy_eV", "total_moment_muB", "core_hours", "finished_at_s")
# Thousands of rows share a few of these documents, so each is stored once and rows point to it.
_JSON = ("settings", "campaign_settings", "versions", "corrections", "extras")
_PER_ATOM = {"numbers": ("u1", ()), "positions_A": ("f8", (3,)), "fixed": ("?", ())}


def encode(results: Sequence[Result]) -> bytes:
    """A segment's bytes. They are made in memory, so that HDF5 itself never meets a full disk."""
    columns: dict[str, np.ndarray] = {}
    for name in _TEXT:
        columns[name] = _texts([getattr(result, name) for result in results])
    for name in _NUMBERS:
        columns[name] = np.array([getattr(result, name) for result in results], dtype="f8")
    for name in _JSON:
        rows, documents = _distinct([getattr(result, name) for result in results])
        columns[name], columns[f"json/{name}"] = np.array(rows, dtype="i4"), _texts(documents)

    structures = [result.structure for result in results]
    columns["n_atoms"] = np.array([0 if one is None else len(one.numbers) for one in structures], dtype="i4")
    columns["cell_A"] = np.array([np.zeros((3, 3)) if one is None else one.cell_A for one in structures], dtype="f8")
    for name, (dtype, shape) in _PER_ATOM.items():
        parts = [getattr(one, name) for one in structures if one is not None]
        columns[f"atoms/{name}"] = np.concatenate([np.empty((0, *shape)), *parts]).astype(dtype)
    moments = [np.ravel([] if result.moments_muB is None else result.moments_muB) for result in results]
    columns["n_moments"] = np.array([len(one) for one in moments], dtype="i4")
    columns["atoms/moments_muB"] = np.concatenate(moments).astype("f8")

    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name, column in columns.items():
            # A flipped bit in an energy would pass for a result, so that column has a checksum.
            file.create_dataset(name, data=column, fletcher32=name == "energy_eV")
    return buffer.getvalue()


def _texts(texts: Sequence[str]) -> np.ndarray:
    # HDF5 strings hold neither NUL nor the stand-ins for a file name's undecodable bytes.
    encoded = [text.replace("\0", "\\x00").encode(errors="backslashreplace") for text in texts]
    return np.array(encoded, dtype=h5py.string_dtype())


def _distinct(documents: Sequence[Any]) -> tuple[list[int], list[str]]:
    shared = {id(document): document for document in documents}
    text_of = {address: json.dumps(one, default=lambda array: array.tolist()) for address, one in shared.items()}
    places: dict[str, int] = {}
    return [places.setdefault(text_of[id(document)], len(places)) for document in documents], list(places)


class Segment:
    """A segment in memory. A row becomes a Result when it is first asked for."""

    def __init__(self, path: Path) -> None:
        names = [*_TEXT, *_NUMBERS, *_JSON, "n_atoms", "cell_A", "n_moments", "atoms/moments_muB"]
        names += [f"json/{name}" for name in _JSON] + [f"atoms/{name}" for name in _PER_ATOM]
        # Python opens the file, because HDF5's own driver would want a lock.
        with path.open("rb") as raw:
            try:
                with h5py.File(raw, "r") as file:
                    if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                        raise CatsieveError(f"{path} has store format {version}. Upgrade catsieve to read it.")
                    self._columns = {name: file[name][()] for name in names}
            except (OSError, KeyError) as error:
                path.stat()  # on NFS a file that was merged away reads as an error; this tells the two apart
                raise CatsieveError(
                    f"{path} is damaged or is no segment ({error}). Restore it, or move it out of the folder: "
                    "`catsieve run` then reads its results again from runs/."
                ) from None
        self.ids: list[str] = [text.decode() for text in self._columns["id"].tolist()]
        self._results: dict[int, Result] = {}

    @cached_property
    def _rows(self) -> dict[str, list[Any]]:
        columns = self._columns
        rows: dict[str, list[Any]] = {name: [text.decode() for text in columns[name].tolist()] for name in _TEXT}
        for name in _NUMBERS:
            rows[name] = [None if math.isnan(value) else value for value in columns[name].tolist()]
        for name in _JSON:
            documents = [json.loads(text) for text in columns[f"json/{name}"]]
            documents = [tuple(one) if isinstance(one, list) else one for one in documents]
            rows[name] = [documents[place] for place in columns[name].tolist()]
        return rows

    @cached_property
    def _offsets(self) -> dict[str, list[int]]:
        return {name: [0, *np.cumsum(self._columns[name]).tolist()] for name in ("n_atoms", "n_moments")}

    def result(self, row: int) -> Result:
        if row not in self._results:
            columns = self._columns
            atoms = slice(*self._offsets["n_atoms"][row : row + 2])
            arrays = {name: columns[f"atoms/{name}"][atoms] for name in _PER_ATOM}
            n_atoms = atoms.stop - atoms.start
            moments = columns["atoms/moments_muB"][slice(*self._offsets["n_moments"][row : row + 2])]
            self._results[row] = Result(
                **{name: values[row] for name, values in self._rows.items()},
                structure=Structure(cell_A=columns["cell_A"][row], **arrays) if n_atoms else None,
                moments_muB=moments.reshape((-1, 3) if len(moments) == 3 * n_atoms else -1) if len(moments) else None,
            )
        return self._results[row]
