"""One segment: results as columns. This is the one place that knows the HDF5 layout.

The root attribute `format_version` is 2, and a higher one is refused. Text is UTF-8, and a missing number is NaN.
These datasets have one row for each result, and `catsieve.records.Result` says what each field means:

    id, status, reason, key, role, variant, picked_because, source, supersedes         text
    energy_eV, total_moment_muB, core_hours, force_calls, finished_at_s (Unix time)    float64
    cell_A                            float64, 3×3, with the lattice vectors as rows
    n_atoms, n_moments, n_forces      int32: how many rows under atoms/ are this result's; 0 if unknown
    n_frames, n_frame_atoms           int32: the same for frames/energies_eV and frames/positions_and_forces
    frames/crc32                      uint32: the checksum of its rows of frames/positions_and_forces
    settings, campaign_settings, versions, corrections, extras
                                      int32: an index into the JSON texts of the same name under json/

atoms/numbers, positions_A, fixed, moments_muB and forces_eV_per_A hold the final structures one after another.
Non-collinear moments take three values an atom. frames/positions_and_forces has the shape (frames × atoms, 2, 3), in Å
and eV/Å. `replaces` names every segment that was merged into this one or written off.

The id of an import is a hash of its content. Three kinds of row have the status `released` and are no calculations: one
with `supersedes` withdraws a row that a table no longer has, one with `decision` in its extras is a user's decision,
and one whose id begins with `note-` lists what an imported file held.

The file begins with a user block of 512 bytes: `catsieve`, a CRC-32 (uint32), and the start and end of the bytes of
frames/positions_and_forces (uint64), all little-endian. The CRC covers the file from byte 12 on, except that range,
so a segment that was edited with h5py counts as damaged.

Format 1, which version 0.1 wrote, has no user block, forces, frames, `force_calls` or `replaces`. It is read as it is.
"""

import io
import json
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO, get_args

import h5py
import numpy as np
from isal.isal_zlib import crc32

from catsieve.errors import CatsieveError
from catsieve.records import Frames, Result, Role, Status, Structure
from catsieve.store import format_1
from catsieve.store.checksum import HDF5_SIGNATURE, HEADER_BYTES, read_sealed, seal

FORMAT_VERSION = 2

_TEXT = ("id", "status", "key", "role", "variant", "reason", "picked_because", "source", "supersedes")
_NUMBERS = ("energy_eV", "total_moment_muB", "core_hours", "finished_at_s")
# Thousands of rows share a few of these documents, so each is stored once and rows point to it.
_JSON = ("settings", "campaign_settings", "versions", "corrections", "extras")
_PER_ATOM = {"numbers": ("u1", ()), "positions_A": ("f8", (3,)), "fixed": ("?", ())}
_FORMAT_1 = {
    **dict.fromkeys((*_TEXT, *(f"json/{name}" for name in _JSON)), h5py.string_dtype()),
    **dict.fromkeys((*_NUMBERS, "cell_A", "atoms/moments_muB"), np.dtype("f8")),
    **dict.fromkeys((*_JSON, "n_atoms", "n_moments"), np.dtype("i4")),
    **{f"atoms/{name}": np.dtype(dtype) for name, (dtype, _) in _PER_ATOM.items()},
}
_COUNTS = ("n_forces", "n_frames", "n_frame_atoms")
_FORMAT_2 = [
    *_FORMAT_1,
    *_COUNTS,
    *("force_calls", "atoms/forces_eV_per_A", "frames/energies_eV", "frames/crc32", "replaces"),
]
_FRAMES = "frames/positions_and_forces"
_FRAME_ROW_BYTES = 2 * 3 * 8
_HEAVIEST_ELEMENT, _FARTHEST_A = 118, 1e30


def encode(results: Sequence[Result], replaces: Collection[str] = ()) -> bytes:
    """A segment's bytes. They are made in memory, so that HDF5 itself never meets a full disk.

    `replaces` names the segments that need not be there once this one is.
    """
    columns = {"replaces": np.array(sorted(name.encode() for name in replaces), dtype="S")}
    for name in _TEXT:
        columns[name] = _texts([getattr(result, name) for result in results])
    for name in (*_NUMBERS, "force_calls"):
        columns[name] = np.array([getattr(result, name) for result in results], dtype="f8")
    for name in _JSON:
        rows, documents = _distinct([getattr(result, name) for result in results])
        columns[name], columns[f"json/{name}"] = np.array(rows, dtype="i4"), _texts(documents)
    columns |= _atom_columns(results) | _frame_columns([result.frames for result in results])

    buffer = io.BytesIO()
    with h5py.File(buffer, "w", userblock_size=HEADER_BYTES) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name, column in columns.items():
            file.create_dataset(name, data=column)
        frames_at = _offset(file[_FRAMES].id)
    with buffer.getbuffer() as content:
        seal(content, range(frames_at, frames_at + columns[_FRAMES].nbytes))
    return buffer.getvalue()


def _atom_columns(results: Sequence[Result]) -> dict[str, np.ndarray]:
    structures = [result.structure for result in results]
    cells = [np.zeros((3, 3)) if one is None else one.cell_A for one in structures]
    moments = [None if result.moments_muB is None else np.ravel(result.moments_muB) for result in results]
    forces = [result.forces_eV_per_A for result in results]
    columns = {
        "cell_A": np.array(cells, dtype="f8"),
        "n_atoms": _lengths([one.numbers if one else None for one in structures]),
        "n_moments": _lengths(moments),
        "n_forces": _lengths(forces),
        "atoms/moments_muB": _joined(moments, "f8", ()),
        "atoms/forces_eV_per_A": _joined(forces, "f8", (3,)),
    }
    for name, (dtype, shape) in _PER_ATOM.items():
        columns[f"atoms/{name}"] = _joined([getattr(one, name, None) for one in structures], dtype, shape)
    return columns


def _frame_columns(frames: Sequence[Frames | None]) -> dict[str, np.ndarray]:
    energies = [one.energies_eV if one else None for one in frames]
    blocks = [
        np.stack([one.positions_A, one.forces_eV_per_A], axis=-2, dtype="<f8").reshape(-1, 2, 3) if one else None
        for one in frames
    ]
    return {
        "n_frames": _lengths(energies),
        "n_frame_atoms": _lengths(blocks),
        "frames/energies_eV": _joined(energies, "f8", ()),
        "frames/crc32": np.array([0 if block is None else crc32(block.tobytes()) for block in blocks], dtype="u4"),
        _FRAMES: _joined(blocks, "<f8", (2, 3)),
    }


def _lengths(parts: Sequence[np.ndarray | None]) -> np.ndarray:
    return np.array([0 if part is None else len(part) for part in parts], dtype="i4")


def _joined(parts: Sequence[np.ndarray | None], dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    return np.concatenate([np.empty((0, *shape)), *(part for part in parts if part is not None)]).astype(dtype)


def _texts(texts: Sequence[str]) -> np.ndarray:
    # HDF5 strings hold neither NUL nor the stand-ins for a file name's undecodable bytes.
    encoded = [text.replace("\0", "\\x00").encode(errors="backslashreplace") for text in texts]
    return np.array(encoded, dtype=h5py.string_dtype())


def _distinct(documents: Sequence[Any]) -> tuple[list[int], list[str]]:
    shared = {id(document): document for document in documents}
    text_of = {address: json.dumps(one, default=lambda array: array.tolist()) for address, one in shared.items()}
    places: dict[str, int] = {}
    return [places.setdefault(text_of[id(document)], len(places)) for document in documents], list(places)


def _offset(dataset: h5py.h5d.DatasetID) -> int:
    """Where a dataset's values begin in the file. An empty one has no place of its own."""
    return dataset.get_offset() if all(dataset.shape) else HEADER_BYTES


class _ResultWithFrames(Result):
    """Frames are most of a store's bytes and only a guide wants them, so they stay on the disk until then."""

    @cached_property
    def frames(self) -> Frames | None:
        return vars(self)["_read_frames"]()

    def __reduce__(self) -> tuple[type[Result], tuple[Any, ...]]:
        return Result, tuple(getattr(self, field.name) for field in fields(Result))


class Segment:
    """A segment in memory. A row becomes a Result when it is first asked for. Damage is a ValueError.

    `find_frames` gives a row's frames, which by then a merge may have moved to another file.
    `known_crc32` is what an index says of a segment of format 1.
    """

    def __init__(
        self, path: Path, find_frames: Callable[["Segment", int], Frames | None], known_crc32: int | None
    ) -> None:
        self.path, self._find_frames = path, find_frames
        self._results: dict[int, Result] = {}
        self.crc32: int | None = None
        # Python opens the file, because HDF5's own driver would want a lock.
        with path.open("rb") as raw:
            is_format_1 = raw.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE
            file_bytes = raw.seek(0, io.SEEK_END)
            raw.seek(0)
            self._columns = self._read_format_1(raw.read(), known_crc32) if is_format_1 else self._read(raw)
        if is_format_1 and known_crc32 is None:
            self._check_consistency()
        self.bytes_without_frames = file_bytes - _FRAME_ROW_BYTES * int(self._columns["n_frame_atoms"].sum())
        self.ids: list[str] = [text.decode() for text in self._columns["id"].tolist()]

    def __iter__(self) -> Iterator[Result]:
        return map(self.result, range(len(self.ids)))

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each id."""
        return {id_: row for row, id_ in enumerate(self.ids)}

    @cached_property
    def replaces(self) -> set[str]:
        """The segments that were merged into this one, at any remove, or written off in its favour."""
        return {name.decode() for name in self._columns["replaces"].tolist()}

    def _read(self, raw: BinaryIO) -> dict[str, np.ndarray]:
        content, columns = read_sealed(raw), {}
        with h5py.File(raw, "r") as file:
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise CatsieveError(f"{self.path} has store format {version}. Upgrade catsieve to read it.")
            for name in _FORMAT_2:
                dataset = h5py.h5d.open(file.id, name.encode())  # h5py's wrapper costs more than a small column
                if name.startswith("atoms/"):  # the large ones, which were read for the check already
                    columns[name] = np.ndarray(dataset.shape, dataset.dtype, content, _offset(dataset))
                else:
                    columns[name] = np.empty(dataset.shape, dataset.dtype)
                    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, columns[name])
            self._frames_at = _offset(file[_FRAMES].id)
        return columns

    def _read_format_1(self, content: bytes, known_crc32: int | None) -> dict[str, np.ndarray]:
        self.crc32 = crc32(content)
        if known_crc32 not in (None, self.crc32):
            raise ValueError("its checksum is wrong")
        columns = format_1.read_columns(content, _FORMAT_1, verified=known_crc32 is not None)
        n_rows = len(columns["id"])
        columns |= {name: np.zeros(n_rows, dtype="i4") for name in _COUNTS}
        return columns | {"force_calls": np.full(n_rows, np.nan), "replaces": np.array([], dtype="S")}

    def _check_consistency(self) -> None:
        """Most damage to a file without a checksum shows as columns that do not fit together."""
        columns, n_rows = self._columns, len(self._columns["id"])
        shapes: dict[str, tuple[int, ...]] = {name: (n_rows,) for name in _FORMAT_1 if "/" not in name}
        shapes |= {"cell_A": (n_rows, 3, 3), "atoms/moments_muB": (columns["n_moments"].sum(),)}
        shapes |= {f"atoms/{name}": (columns["n_atoms"].sum(), *shape) for name, (_, shape) in _PER_ATOM.items()}
        if not (
            all(columns[name].shape == shape for name, shape in shapes.items())
            and all(set(columns[name].tolist()) == set(range(len(columns[f"json/{name}"]))) for name in _JSON)
            and all(self._facts["id"])
            and set(self._facts["status"]) <= set(get_args(Status))
            and set(self._facts["role"]) <= set(get_args(Role))
            and columns["atoms/numbers"].max(initial=0) <= _HEAVIEST_ELEMENT
            and all(not (np.abs(columns[name]) > _FARTHEST_A).any() for name in ("cell_A", "atoms/positions_A"))
        ):
            raise ValueError("its columns do not fit together")

    @cached_property
    def _facts(self) -> dict[str, list[Any]]:
        columns = self._columns
        rows: dict[str, list[Any]] = {name: [text.decode() for text in columns[name].tolist()] for name in _TEXT}
        for name in _NUMBERS:
            rows[name] = [None if math.isnan(value) else value for value in columns[name].tolist()]
        rows["force_calls"] = [None if math.isnan(value) else int(value) for value in columns["force_calls"].tolist()]
        for name in _JSON:
            documents = [json.loads(text) for text in columns[f"json/{name}"]]
            documents = [tuple(one) if isinstance(one, list) else one for one in documents]
            rows[name] = [documents[place] for place in columns[name].tolist()]
        return rows

    @cached_property
    def _offsets(self) -> dict[str, list[int]]:
        return {name: [0, *np.cumsum(self._columns[name]).tolist()] for name in ("n_atoms", "n_moments", *_COUNTS)}

    def _part(self, count: str, row: int) -> slice | None:
        """Where one result's values lie in the datasets that `count` divides up; None if it has none."""
        start, stop = self._offsets[count][row : row + 2]
        return slice(start, stop) if stop > start else None

    def result(self, row: int) -> Result:
        if row not in self._results:
            self._results[row] = self._build(row)
        return self._results[row]

    def _build(self, row: int) -> Result:
        columns = self._columns
        facts = {name: values[row] for name, values in self._facts.items()}
        if atoms := self._part("n_atoms", row):
            arrays = {name: columns[f"atoms/{name}"][atoms] for name in _PER_ATOM}
            facts["structure"] = Structure(cell_A=columns["cell_A"][row], **arrays)
        if part := self._part("n_moments", row):
            moments = columns["atoms/moments_muB"][part]
            noncollinear = atoms and len(moments) == 3 * (atoms.stop - atoms.start)
            facts["moments_muB"] = moments.reshape(-1, 3) if noncollinear else moments
        if part := self._part("n_forces", row):
            facts["forces_eV_per_A"] = columns["atoms/forces_eV_per_A"][part]
        if not self._part("n_frames", row):
            return Result(**facts)
        result = _ResultWithFrames(**facts)
        del vars(result)["frames"]
        vars(result)["_read_frames"] = partial(self._find_frames, self, row)
        return result

    def frames(self, row: int) -> Frames | None:
        """Read and check one result's frames. FileNotFoundError if the segment has been merged away."""
        frames, atoms = self._part("n_frames", row), self._part("n_frame_atoms", row)
        if not (frames and atoms):
            return None
        with self.path.open("rb") as raw:
            raw.seek(self._frames_at + _FRAME_ROW_BYTES * atoms.start)
            content = bytearray(raw.read(_FRAME_ROW_BYTES * (atoms.stop - atoms.start)))
        if crc32(content) != self._columns["frames/crc32"][row]:
            raise ValueError("the checksum of some frames is wrong")
        block = np.frombuffer(content, dtype="<f8").reshape(frames.stop - frames.start, -1, 2, 3)
        return Frames(block[:, :, 0], self._columns["frames/energies_eV"][frames], block[:, :, 1])

    def rows_with_damaged_frames(self) -> set[int]:
        damaged = set()
        for row in np.flatnonzero(self._columns["n_frames"]).tolist():
            try:
                self.frames(row)
            except ValueError:
                damaged.add(row)
        return damaged
