"""What a vasprun.xml says before its first step."""

import re
from typing import Any

import numpy as np

from catsieve.errors import InputError
from catsieve.parse import fortran
from catsieve.parse.reading import Reading, label_of
from catsieve.parse.result import KPoints
from catsieve.parse.tags import normalised, typed

HEADER_END = (b'name="initialpos"', b"</structure>", b"\n")
_VERSION = re.compile(rb'name="version"[^>]*> *(\d+\.\d+(?:\.\d+(?![A-Za-z\d]))?)')
_SETTING = re.compile(r'<([iv]) (?:type="(.)[a-z]*" +)?name="(\w+) *"[^>]*>([^<]*)')
_SPECIES = re.compile(rb"<rc>\s*<c> *(\d+) *</c>\s*<c>([^<]*)</c>\s*<c>[^<]*</c>\s*<c>([^<]*)</c>\s*<c>([^<]*)</c>")
_DIVISIONS = re.compile(rb'name="divisions" *> *(\d+) +(\d+) +(\d+)')
_GAMMA_POINT = re.compile(rb"<v>(?: +-?0\.0+){3} *<")
# For these, <parameters> holds the first species' value alone, or a mere logical.
_TRUER_IN_INCAR = ("LDAUL", "LDAUU", "LDAUJ", "METAGGA")


def read_header(text: bytes) -> tuple[Reading, int]:
    """The settings, species and starting geometry, and the offset at which they end."""
    root = text.find(b"<modeling", 0, 2000)
    if b"<!" in text[: root if root >= 0 else 2000].replace(b"<!--", b""):
        raise InputError("declares XML entities or a document type, which VASP never does and which are not expanded")
    if root < 0:
        raise InputError("does not begin as a vasprun.xml does, and has no complete step")
    start = text.find(HEADER_END[0])
    end = text.find(HEADER_END[1], start) if start >= 0 else -1
    if end < 0:
        raise InputError("ends within its header, so it has no complete step")
    reading = Reading()
    if version := _VERSION.search(text, 0, 2000):
        reading.version = version[1].decode()
    species = _SPECIES.findall(text, max(text.rfind(b'name="atomtypes"', 0, start), 0), start)
    reading.potentials = tuple(" ".join(title.decode("latin-1").split()) for *_, title in species)
    reading.valences = tuple(fortran.number(valence) for _, _, valence, _ in species)
    # The column of elements is the second choice, because it can lose a letter: "r" for Zr, "X" for Xe.
    labels = [
        label_of(title) if " " in title else row[1].decode("latin-1").strip()
        for title, row in zip(reading.potentials, species, strict=True)
    ]
    reading.set_species(labels, [int(row[0]) for row in species])

    given = _settings(_element(text, b"incar", start))
    effective = _settings(_element(text, b"parameters", start))
    if "ENMAX" in effective:
        effective["ENCUT"] = effective.pop("ENMAX")
    if isinstance(effective.get("METAGGA"), bool):
        del effective["METAGGA"]
    if "Zab_VDW" in effective:
        effective["ZAB_VDW"] = effective.pop("Zab_VDW")
    tags = given | effective | {name: given[name] for name in _TRUER_IN_INCAR if name in given}
    reading.tags = normalised(tags, reading.potentials, len(species))
    reading.kpoints = _kpoints(_element(text, b"kpoints", start))

    cell = varray(text, b'"basis"', start, end, 3)
    positions = varray(text, b'"positions"', start, end, reading.n_atoms)
    if cell and positions:
        reading.start_cell_A = fortran.tables([cell], 3, 3)[0]
        reading.start_positions_A = fortran.tables([positions], reading.n_atoms, 3)[0] @ reading.start_cell_A
    # Only these flags can be trusted: VASP 4.6 scrambles those of the final structure.
    block = varray(text, b'"selective"', start, end, reading.n_atoms) or b"TTT" * reading.n_atoms
    flags = np.frombuffer(block, "S1")
    flags = flags[(flags == b"T") | (flags == b"F")]
    if len(flags) == 3 * reading.n_atoms:
        reading.movable = flags.reshape(-1, 3) == b"T"
    return reading, end


def varray(text: bytes, name: bytes, start: int, end: int, rows: int) -> bytes | None:
    """The lines of the first array of that name between the two offsets."""
    at = text.find(name, start, end)
    return fortran.lines_after(text, at, 1, rows) if at >= 0 else None


def _element(text: bytes, name: bytes, end: int) -> bytes:
    start = text.find(b"<%b>" % name, 0, end)
    return text[start : text.find(b"</%b>" % name, start, end)] if start >= 0 else b""


def _settings(text: bytes) -> dict[str, Any]:
    """Of a repeated name the first counts: NELM appears again among the settings of response functions."""
    tags: dict[str, Any] = {}
    for shape, kind, name, value in reversed(_SETTING.findall(text.decode("latin-1"))):
        convert = _CONVERTERS.get(kind, float)
        try:
            tags[name] = convert(value) if shape == "i" else list(map(convert, value.split()))
        except ValueError:
            found = fortran.numbers(value.encode("latin-1")) or [typed(b"*")]
            tags[name] = found[0] if shape == "i" else found
    return tags


_CONVERTERS: dict[str, Any] = {"s": str.strip, "l": lambda word: "T" in word, "i": int}


def _kpoints(text: bytes) -> KPoints:
    start = text.find(b'"kpointlist"')
    points = text[start : text.find(b"</varray>", start)] if start >= 0 else b""
    count = points.count(b"\n") - 1
    if count < 1:
        return KPoints()
    gamma = bool(_GAMMA_POINT.search(points))
    if mesh := _DIVISIONS.search(text, 0, start):
        return KPoints(tuple(map(int, mesh.groups())), gamma, count)
    return KPoints((1, 1, 1) if gamma and count == 1 else None, gamma, count)
