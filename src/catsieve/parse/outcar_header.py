"""What an OUTCAR says before its first step."""

import math
import re
from typing import Any

import numpy as np

from catsieve.errors import InputError
from catsieve.parse import fortran
from catsieve.parse.reading import Reading, label_of
from catsieve.parse.result import KPoints
from catsieve.parse.tags import normalised, typed, typed_line, uncommented

CELL = b"direct lattice vectors"
_POSITIONS = b"position of ions in cartesian coordinates"
HEADER_END = (_POSITIONS, b"-" * 40, b"\n")
_VERSION = re.compile(rb"vasp\.(\d+\.\d+(?:\.\d+(?![A-Za-z\d]))?)")
_CORES = re.compile(rb"running +(?:on +)?(\d+) +(?:total cores|nodes|mpi-ranks(?:, with +(\d+) threads)?)")
_CORES_OF_IMAGE = re.compile(rb"each image running on +(\d+)")
_CHAIN = re.compile(rb"CHAIN: Read ICHAIN +(\d+)")
_TITLE = re.compile(rb" POTCAR:(.*)")
_ECHO = re.compile(rb"^ +(\w+) *=(.*)", re.MULTILINE)
_SETTING = re.compile(rb"[ ;]([A-Z][A-Z\d_]+|Zab_VDW) *= *([^\s;]+)")
_PER_BLOCK = re.compile(rb" (ZVAL|LDAUL|LDAUU|LDAUJ) *=([-\d.* ]+)")
_META_GGA = re.compile(rb"METAGGA = *(\w{2,})")
_FUNCTIONAL_OF_POTCAR = re.compile(rb"LEXCH  = (\w\w)")
# Not INCAR settings, or lists of which the pattern would keep one item.
_NOT_TAGS = ("POSCAR", "SYSTEM", "ZVAL", "POMASS", "RWIGS", "VCA", "ROPT", "DFIELD", "LEXCH", "METAGGA", "XC", "XC_C")
# The only value in use that overflows its field.
_ZAB_OF_VDW_DF2 = -1.8867


def read_header(text: bytes) -> tuple[Reading, int]:
    """The settings, species and starting geometry, and the offset at which they end."""
    sizes = text.find(b"Dimension of arrays:")
    listed = text.find(_POSITIONS, max(sizes, 0))
    end = listed if listed >= 0 else text.find(b"-- Iteration")
    end = end if end >= 0 else text.find(b"ML FORCE on cell")
    if sizes < 0 or end < 0:
        if not _VERSION.search(text, 0, 1000):
            raise InputError("does not begin as an OUTCAR does, and has no complete step")
        raise InputError("ends within its header, so it has no complete step")
    reading = Reading()
    if version := _VERSION.search(text, 0, 1000):
        reading.version = version[1].decode()
    counts = _counts(text, sizes, end)
    reading.potentials, echo_end, potentials_end = _titles(text, len(counts), sizes)
    reading.set_species([label_of(title) for title in reading.potentials], counts)

    start = max(text.find(b"Startparameter", sizes, end), sizes)
    rule = text.find(b"-" * 60, start, end)
    settings = text[start : rule if rule > 0 else end]
    tags = _settings(settings)
    if cores := _CORES.search(text, 0, 2000):
        ranks = int(cores[1])
        if (image := _CORES_OF_IMAGE.search(text, 0, 2000)) and int(image[1]):
            tags["IMAGES"], ranks = ranks // int(image[1]), int(image[1])
        reading.cores = ranks * int(cores[2] or 1)
    elif text.find(b"serial version", 0, 2000) >= 0:
        reading.cores = 1
    if chain := fortran.search(_CHAIN, b"CHAIN: Read", text, 0, end):
        tags["ICHAIN"] = int(chain[1])
    lists: dict[str, list[Any]] = {}
    # A long list goes on in further lines of the same form.
    for name, values in _PER_BLOCK.findall(settings):
        found = (
            [typed(word) for word in values.split()] if name == b"LDAUL" else fortran.row(values, values.count(b"."))
        )
        lists.setdefault(name.decode(), []).extend(found)
    tags |= lists
    reading.valences = tuple(tags.pop("ZVAL", ()))
    tags["LDAU"] = "LDAUU" in tags
    # VASP 5 names its meta-GGA ahead of the other settings, among which METAGGA is a logical.
    if meta := _META_GGA.search(settings) or fortran.search(_META_GGA, b"METAGGA = ", text, echo_end, sizes):
        tags["METAGGA"] = meta[1].decode()
    if tags.get("GGA", "--") == "--" and (own := _FUNCTIONAL_OF_POTCAR.search(text, echo_end, potentials_end + 500)):
        tags["GGA"] = own[1].decode()
    _add_echo(tags, text[max(text.find(b" INCAR:", 0, echo_end), 0) : echo_end])
    reading.tags = normalised(tags, reading.potentials, len(counts))
    if text.find(b"using selective dynamics", start, end) < 0:
        reading.movable = np.ones((reading.n_atoms, 3), bool)

    cell = text.find(CELL, start, end)
    vectors = fortran.lines_after(text, cell, 1, 3) if cell > 0 else None
    positions = fortran.lines_after(text, listed, 1, reading.n_atoms) if listed >= 0 else None
    if vectors and positions:
        reading.start_cell_A = fortran.tables([vectors], 3, 6)[0, :, :3]
        reading.start_positions_A = fortran.tables([positions], reading.n_atoms, 3)[0]
    reading.kpoints = _kpoints(text, sizes, end, reading.start_cell_A)
    return reading, end


def _counts(text: bytes, start: int, end: int) -> list[int]:
    listed = re.compile(rb"ions per type =([\d\s]+)").search(text, start, end)
    total = re.compile(rb"NIONS = *(\d+)").search(text, start, end)
    if not listed:
        return []
    counts = [int(word) for word in listed[1].split()]
    if total and sum(counts) != int(total[1]):
        # From 1,000 atoms of one kind, the fields of four characters touch.
        line = listed[1].rstrip()
        counts = [int(word) for at in range(len(line), 3, -4) for word in line[at - 4 : at].split()][::-1]
        # Most versions print an eleventh and further kinds under the labels of the block's first lines.
        if rest := re.compile(rb"Dimension of arrays:(.*?)NGX,Y,Z", re.DOTALL).search(text, listed.end(), end):
            counts += map(int, re.findall(rb"= *(\d+)", rest[1]))
        if sum(counts) != int(total[1]):
            raise InputError(f"lists {sum(counts)} atoms by kind, but {int(total[1])} in all")
    return counts


def _titles(text: bytes, count: int, end: int) -> tuple[tuple[str, ...], int, int]:
    """The list of potentials, where it begins, and where the description of the first one begins."""
    found: list[re.Match[bytes]] = []
    while len(found) <= count and (
        title := fortran.search(_TITLE, b" POTCAR:", text, found[-1].end() if found else 0, end)
    ):
        found.append(title)
    if not found:
        return (), 0, 0
    titles = tuple(" ".join(title[1].decode("latin-1").split()) for title in found[:count])
    return titles, found[0].start(), found[-1].start()


def _settings(text: bytes) -> dict[str, Any]:
    tags = {name.decode().upper(): typed(value) for name, value in reversed(_SETTING.findall(text))}
    if isinstance(zab := tags.get("ZAB_VDW"), float) and math.isnan(zab):
        tags["ZAB_VDW"] = _ZAB_OF_VDW_DF2
    for name in _NOT_TAGS:
        tags.pop(name, None)
    return tags


def _add_echo(tags: dict[str, Any], echo: bytes) -> None:
    """VASP 6 repeats the INCAR that it read: the source of further tags, and of digits that it later rounds away."""
    given = {name.decode().upper(): line for name, line in reversed(_ECHO.findall(echo))}
    for name, line in given.items():
        value = uncommented(line).decode("latin-1").strip() if name == "XC" else typed_line(line)
        if name not in tags or _rounds_to(name, value, tags[name]):
            tags[name] = value


def _rounds_to(name: str, given: Any, printed: Any) -> bool:
    step = {"SIGMA": 0.01, "POTIM": 1e-4, "LDAUU": 0.1, "LDAUJ": 0.1, "EDIFF": 0.0, "EDIFFG": 0.0}.get(name)
    if step is None:
        return False
    given, printed = (value if isinstance(value, list) else [value] for value in (given, printed))
    return len(given) >= len(printed) and all(
        # The two thresholds are printed to one significant digit.
        isinstance(a, int | float) and isinstance(b, int | float) and abs(a - b) <= (step or abs(b)) * 0.501
        for a, b in zip(given, printed, strict=False)
    )


def _kpoints(text: bytes, sizes: int, end: int, cell_A: np.ndarray | None) -> KPoints:
    told = re.compile(rb"NKPTS = *(\d+)").search(text, sizes, end)
    count = int(told[1]) if told else None
    at = text.find(b"Following reciprocal coordinates:", 0, sizes)
    block = fortran.lines_after(text, at, 2, count) if count and at >= 0 else None
    if not count or block is None:
        at = text.find(b"k-points in reciprocal lattice and weights", sizes, end)
        only = fortran.lines_after(text, at, 1, 1) if count == 1 and at >= 0 else None
        return (
            KPoints((1, 1, 1), True, 1) if only and not any(fortran.numbers(only)[:3]) else KPoints(None, None, count)
        )
    points = np.abs(fortran.tables([block], count, 4)[0])
    if np.isnan(points).any():
        return KPoints(None, None, count)
    mesh = fortran.search(re.compile(rb"\D+(\d+) +(\d+) +(\d+)"), b"generate k-points for:", text, 0, at)
    gamma = bool((points[:, :3].sum(axis=1) < 1e-6).any())
    return KPoints(tuple(map(int, mesh.groups())) if mesh else _mesh_from(points, cell_A), gamma, count)


def _mesh_from(points: np.ndarray, cell_A: np.ndarray | None) -> tuple[int, ...] | None:
    """VASP 4 and 5 list only the irreducible points; their spacing gives the mesh, which their weights confirm."""
    divisions = []
    for axis in points[:, :3].T:
        nearest = axis[axis > 1e-5].min(initial=1.0)
        divisions.append(round(1 / nearest if axis.min() <= 1e-5 else 0.5 / nearest))
    total = round(points[:, 3].sum())
    # Symmetry can map every point with a step along one axis onto another axis of the same length.
    lengths = np.ones(3) if cell_A is None else np.linalg.norm(cell_A, axis=1)
    alike = np.abs(lengths[:, None] - lengths) < 1e-3
    meshes = (divisions, np.where(np.equal(divisions, 1), (alike * divisions).max(axis=1), divisions).tolist())
    return next((tuple(mesh) for mesh in meshes if math.prod(mesh) == total), None) or _shifted_mesh(points, divisions)


def _shifted_mesh(points: np.ndarray, divisions: list[int]) -> tuple[int, ...] | None:
    """An even Monkhorst-Pack mesh can lack the lattice's symmetry, as on a hexagonal slab.

    VASP then adds its image under each of the lattice's rotations. The first point is still half a step from Γ.
    """
    first = points[0, :3]
    mesh = tuple(round(0.5 / k) if k > 1e-5 else n for k, n in zip(first, divisions, strict=True))
    shifts = np.array([0.0 if n % 2 else 0.5 for n in mesh])
    rotations = points[:, 3].sum() / max(math.prod(mesh), 1)
    fits = shifts.any() and np.allclose(first * mesh, shifts, atol=1e-4) and rotations in (2, 4, 8, 12, 16, 24, 48)
    return mesh if fits else None
