"""Finding the folders of a tree that hold a run."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from catsieve.campaign.runs import RECORD
from catsieve.commands.importing.tally import Rejection
from catsieve.errors import InputError
from catsieve.parse import run_files
from catsieve.parse.folder import OUTPUTS, is_stage, name_of
from catsieve.parse.stream import pieces

MAX_DEPTH = 100
_INPUTS = {"INCAR", "INCAR.gz"}
# These programs write to a file of the user's naming, so it is known by its banner.
_BANNERS = {b"___ ___ ___ _ _ _": "gpaw", b"Program PWSCF": "espresso"}
_LOG_ENDINGS = (".txt", ".out", ".log", ".gpo", ".pwo")
_BANNER_WITHIN_BYTES = 4096
# Such as Cu12Ni.OUTCAR or "vasprun (2).xml", which say nothing of the files that belong with them.
_RENAMED = re.compile(r"outcar|vasprun", re.IGNORECASE)
_VASP_BANNER = re.compile(rb"\A\s*vasp\.\d|<modeling")
# Not those in which custodian keeps the runs that it has corrected.
_ARCHIVE = re.compile(r"(?!error\.\d).*\.(zip|tgz|tar(\.\w+)?)", re.IGNORECASE)


@dataclass(frozen=True)
class Run:
    path: str
    stamp: str
    """Changes when any file that would be read does."""
    program: str = "vasp"
    suffix: str | None = None
    """Of a run that shares its folder with others. `path` is then one of its outputs."""
    passed_over: tuple[str, ...] = ()
    """Copies beside it, such as OUTCAR.bak."""

    @property
    def notes(self) -> list[str]:
        return [f"{name} was passed over; to import it, give it by its name" for name in self.passed_over]


@dataclass(frozen=True)
class JobFolder:
    """A folder that catsieve wrote; what lies below it are its stages."""

    path: str


def walk(roots: Sequence[Path]) -> Iterator[Run | JobFolder | Rejection]:
    """Links are followed, and each folder is entered once."""
    seen: set[str] = set()
    stack = [(os.path.realpath(root), 0) for root in reversed(roots)]
    while stack:
        path, depth = stack.pop()
        if path in seen:
            continue
        seen.add(path)
        try:
            if depth > MAX_DEPTH:
                yield Rejection(path, f"more than {MAX_DEPTH} folders deep; give a folder nearer to it")
            elif depth == 0 and not Path(path).is_dir():
                yield Run(path, _stamp([(path, Path(path).stat())]), program_of(path) or "vasp")
            else:
                below: list[str] = []
                yield from _folder(path, below)
                stack += [(folder, depth + 1) for folder in reversed(below)]
        except OSError as error:
            yield Rejection(path, f"cannot be read: {error}")


def _folder(path: str, below: list[str]) -> Iterator[Run | JobFolder | Rejection]:
    with os.scandir(path) as listing:
        entries = {entry.name: entry for entry in sorted(listing, key=lambda entry: entry.name)}
    if RECORD in entries and _is_ours(entries[RECORD].path):
        yield JobFolder(path)
        return
    suffixes = {name: kind.suffix for name in entries if (kind := name_of(name)) and kind.kind in OUTPUTS}
    outputs = run_files(entries)
    for name, entry in entries.items():
        if entry.is_dir(follow_symlinks=False):
            below.append(entry.path)
        elif entry.is_symlink() and name not in outputs:
            target = Path(os.path.realpath(entry.path))
            if target.is_symlink() or Path(path).is_relative_to(target):
                yield Rejection(entry.path, "a link that loops back on itself")
            elif os.path.isdir(target):  # noqa: PTH112 (unlike Path's, it is false where there is no permission)
                below.append(str(target))
    distinct = sorted(set(suffixes.values()))
    renamed = [name for name, entry in entries.items() if not name_of(name) and _is_renamed_output(entry)]
    if len(distinct) > 1 and not any(map(is_stage, distinct)):
        by_suffix = defaultdict(list)
        for name in outputs:
            by_suffix[kind.suffix if (kind := name_of(name)) else ""].append(name)
        for suffix, names in by_suffix.items():
            first = next(name for name in names if name in suffixes)
            yield Run(entries[first].path, _stamp([(name, _stat(entries[name])) for name in names]), suffix=suffix)
    elif outputs:
        copies = tuple(name for name in suffixes if name not in outputs and entries[name].is_file())
        if any(map(is_stage, distinct)):
            copies, renamed = (*copies, *renamed), []
        yield Run(path, _stamp([(name, _stat(entries[name])) for name in (*outputs, *copies)]), passed_over=copies)
    elif _INPUTS & entries.keys() and not renamed:
        yield Rejection(path, "VASP inputs, but no output")
    for name, entry in entries.items():
        if name in renamed:
            yield Run(entry.path, _stamp([(name, entry.stat())]))
        elif _ARCHIVE.fullmatch(name) and entry.is_file():
            yield Rejection(entry.path, "an archive; unpack it to import any runs in it")
        elif (
            name.lower().removesuffix(".gz").endswith(_LOG_ENDINGS)
            and entry.is_file()
            and (program := program_of(entry.path))
        ):
            yield Run(entry.path, _stamp([(name, entry.stat())]), program)


def program_of(path: str) -> str | None:
    """The engine that reads this file, if it is the log of GPAW or of Espresso's pw.x."""
    head = _head(path)
    return next((program for banner, program in _BANNERS.items() if banner in head), None)


def _is_renamed_output(entry: os.DirEntry[str]) -> bool:
    return bool(_RENAMED.search(entry.name) and _VASP_BANNER.search(_head(entry.path)))


def _head(path: str) -> bytes:
    with suppress(InputError, OSError):
        return next(pieces(Path(path), _BANNER_WITHIN_BYTES), b"") if Path(path).is_file() else b""
    return b""


def _is_ours(record: str) -> bool:
    """Other programs write files named job.json too."""
    with Path(record).open("rb") as file:
        return b'"recipe"' in file.read(4096)


def _stat(entry: os.DirEntry[str]) -> os.stat_result:
    """A broken link among the outputs is the parser's to judge: the others may be enough."""
    return entry.stat(follow_symlinks=not entry.is_symlink() or os.path.exists(entry.path))  # noqa: PTH110


def _stamp(files: Sequence[tuple[str, os.stat_result]]) -> str:
    facts = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in files]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
