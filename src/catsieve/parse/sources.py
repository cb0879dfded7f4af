"""Choose the outputs of a folder's latest run, and keep those of any other run out of it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from catsieve.errors import InputError
from catsieve.parse.folder import GEOMETRIES, OUTPUTS, Name, name_of, run_files
from catsieve.parse.oszicar import read_oszicar
from catsieve.parse.outcar import read_outcar
from catsieve.parse.reading import KBAR_A3_IN_EV, Reading
from catsieve.parse.stream import AppendedRunsError, ByteStream, pieces
from catsieve.parse.vasprun import read_vasprun
from catsieve.progress import Progress

_STARTED = re.compile(rb'date(?:"[^>]*>| )(\d{4})[. ](\d\d)[. ](\d\d)[^:]{1,80}(\d\d):(\d\d):(\d\d)')
# The files of one run are opened moments apart, even on a slow file system.
_SAME_START = timedelta(seconds=60)
_SIGNATURES = {b"\x89HDF": "vaspout", b"<modeling": "vasprun", b"vasp.": "outcar"}
_FIRST_LINE = re.compile(rb"vasp\.\d.{,200}\s+executed on|<\?xml")
_DECISIVE_TAGS = {"ENCUT", "ISPIN", "ISMEAR", "NSW", "LDAU", "LHFCALC", "PREC"}


@dataclass
class Output:
    path: Path
    name: Name
    started: datetime | None = None


@dataclass
class Sources:
    """The readings of one run, the most trusted first, and the POSCAR and CONTCAR that lie beside them."""

    readings: dict[Path, Reading] = field(default_factory=dict)
    geometries: list[Path] = field(default_factory=list)
    suffix: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def left_out(self) -> tuple[str, ...]:
        notes = list(self.notes)
        for path, reading in self.readings.items():
            if reading.follows_other_runs:
                notes.append(f"{path.name} begins with earlier runs")
            if reading.repeats_a_step:
                notes.append(f"{path.name} repeats a stretch with the energy of a step, which was read once")
        return tuple(notes)


def read_sources(path: Path, every_step: bool, progress: Progress, suffix: str | None) -> Sources:
    try:
        if path.is_dir():
            return _read_folder(path, every_step, progress, suffix)
        _must_hold_bytes(path)
        name = output_name(path)
        return Sources({path: _read(Output(path, name), every_step, progress)}, suffix=name.suffix)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {_reason(error)}. Give a VASP run's folder or one of its outputs.") from error


def output_name(path: Path) -> Name:
    """Which kind of output a file is, by its name or else by its first bytes."""
    if (name := name_of(path.name)) and name.kind in OUTPUTS:
        return name
    head = _head(path)
    return Name(next((kind for sign, kind in _SIGNATURES.items() if sign in head), "oszicar"), "")


def _read_folder(folder: Path, every_step: bool, progress: Progress, suffix: str | None) -> Sources:
    files = run_files((path.name for path in folder.iterdir()), suffix)
    names = {folder / file: name for file in files if (name := name_of(file))}
    if not names:
        raise InputError("holds no OUTCAR, vasprun.xml, OSZICAR or vaspout.h5")
    if _is_band(folder, names.values()):
        raise InputError("is a nudged elastic band, whose images are the runs in its folders 01, 02 and so on")
    sources = Sources()
    outputs = []
    for path, name in names.items():
        if name.kind in OUTPUTS:
            try:
                _must_hold_bytes(path)
                outputs.append(Output(path, name, _started(path) if name.kind in ("outcar", "vasprun") else None))
            except (InputError, OSError) as error:
                sources.notes.append(f"{path.name} {_reason(error)}")
    outputs = _latest_stage(outputs, sources.notes)
    readings: list[tuple[Output, Reading]] = []
    for output in outputs:
        if output.name.kind == "vaspout" and _text_says_all(readings):
            continue
        try:
            reading = _read(output, every_step, progress)
        except (InputError, OSError) as error:
            sources.notes.append(f"{output.path.name} {_reason(error)}")
            continue
        if _same_run(readings[0], (output, reading)) if readings else _may_lead(output, outputs[0]):
            readings.append((output, reading))
        else:
            sources.notes.append(f"{output.path.name} is not of the same run as {outputs[0].path.name}")
    if not readings:
        raise InputError("; ".join(sources.notes))
    sources.suffix = readings[0][0].name.suffix
    readings.sort(key=lambda pair: OUTPUTS.index(pair[0].name.kind))
    sources.readings = {output.path: reading for output, reading in readings}
    beside = (path for kind in GEOMETRIES for path, name in names.items() if name == (kind, sources.suffix))
    sources.geometries = [path for path in beside if path.is_file()]
    return sources


def _is_band(folder: Path, names: Iterable[Name]) -> bool:
    """The vasprun.xml above the images belongs to one or all of them, and says nothing of the band."""
    if any(name.kind == "outcar" for name in names):
        return False
    try:
        return any(path.is_file() and b"each image running" in _head(path) for path in (folder / "01").glob("OUTCAR*"))
    except (InputError, OSError):
        return False


def _latest_stage(outputs: list[Output], notes: list[str]) -> list[Output]:
    """The outputs that may belong to the latest run, that which is surest to do so first.

    The start time in the files decides, since OUTCAR may be the successor of OUTCAR.relax1 or a copy of it.
    """
    if not outputs:
        return []

    def lateness(output: Output) -> tuple[datetime, bool, list[int], int]:
        suffix, kind = output.name.suffix, output.name.kind
        number = [int(digits) for digits in re.findall(r"\d+", suffix)]
        return output.started or datetime.min, not suffix, number, -OUTPUTS.index(kind)

    outputs = sorted(outputs, key=lateness, reverse=True)
    latest = outputs[0]
    suffixes = {latest.name.suffix} | {
        out.name.suffix for out in outputs if out.started and out.started == latest.started
    }
    notes += [f"{out.path.name} belongs to another stage" for out in outputs if out.name.suffix not in suffixes]
    # Among files without a time, one that knows the atoms must lead.
    return sorted((out for out in outputs if out.name.suffix in suffixes), key=lambda out: out.name.kind == "oszicar")


def _text_says_all(readings: list[tuple[Output, Reading]]) -> bool:
    return {"outcar", "vasprun"} <= {output.name.kind for output, reading in readings if reading.finished}


def _may_lead(output: Output, latest: Output) -> bool:
    """If the latest output is cut within its header, only a start time can show that another is no older."""
    return not latest.started or bool(output.started and not _earlier(output, latest))


def _earlier(output: Output, latest: Output) -> bool:
    return bool(output.started and latest.started and latest.started - output.started > _SAME_START)


def _same_run(leader: tuple[Output, Reading], other: tuple[Output, Reading]) -> bool:
    """Outputs of one run agree on the atoms, the start and the energy of every step that both have."""
    (first, ours), (second, theirs) = leader, other
    atoms_agree = (ours.elements, ours.counts) == (theirs.elements, theirs.counts) and _same_start(ours, theirs)
    if ours.counts and theirs.counts and not atoms_agree:
        return False
    shared = min(ours.n_steps, theirs.n_steps)
    if not shared:
        if any(ours.tags[tag] != theirs.tags[tag] for tag in ours.tags.keys() & theirs.tags.keys() & _DECISIVE_TAGS):
            return False
        timed = first.started and second.started
        return not _earlier(second, first) if timed else bool(theirs.counts) or not theirs.n_steps
    energies = ours.series["free_energy_eV"][:shared]
    gap = np.abs(energies - theirs.series["free_energy_eV"][:shared])
    # An OSZICAR has eight digits, and its energy includes the work against a set pressure.
    allowed = 2e-6 + 1e-7 * np.abs(energies)
    if not theirs.counts and ours.start_cell_A is not None:
        allowed += 2 * abs(ours.tags.get("PSTRESS", 0.0) * np.linalg.det(ours.start_cell_A)) * KBAR_A3_IN_EV
    elif ours.tags.get("PSTRESS"):
        allowed += 1e-5
    # An earlier run that went further is no part of a repeat that is still under way.
    return not (gap > allowed).any() and not (_earlier(second, first) and theirs.n_steps > ours.n_steps)


def _same_start(ours: Reading, theirs: Reading) -> bool:
    if ours.start_positions_A is None or theirs.start_positions_A is None or ours.start_cell_A is None:
        return True
    shift = (ours.start_positions_A - theirs.start_positions_A) @ np.linalg.pinv(np.nan_to_num(ours.start_cell_A))
    return not (np.abs(shift - shift.round()) > 1e-4).any()


def _read(output: Output, every_step: bool, progress: Progress) -> Reading:
    if output.name.kind == "vaspout":
        # h5py takes longer to import than most runs take to read.
        from catsieve.parse.vaspout import read_vaspout

        return read_vaspout(output.path, every_step, progress)
    if output.name.kind == "oszicar":
        return read_oszicar(ByteStream(output.path, progress))
    read = read_outcar if output.name.kind == "outcar" else read_vasprun
    try:
        return read(ByteStream(output.path, progress), every_step)
    except AppendedRunsError:
        start = ByteStream(output.path, progress).offset_of_last(_FIRST_LINE)
        return replace(read(ByteStream(output.path, progress, start), every_step), follows_other_runs=True)


def _must_hold_bytes(path: Path) -> None:
    """Opening a named pipe would wait for ever."""
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("is not a regular file")
    if not size:
        raise InputError("is empty, so it has no complete step")


def _head(path: Path) -> bytes:
    head = b""
    for piece in pieces(path, 2048):
        head += piece
        if len(head) >= 2048:
            break
    return head


def _started(path: Path) -> datetime | None:
    stamp = _STARTED.search(_head(path))
    try:
        return datetime.strptime(b"".join(stamp.groups()).decode(), "%Y%m%d%H%M%S") if stamp else None
    except ValueError:
        return None


def _reason(error: Exception) -> str:
    return f"cannot be read ({error.strerror or error})" if isinstance(error, OSError) else str(error)
