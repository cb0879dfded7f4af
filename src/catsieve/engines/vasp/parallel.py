"""KPAR and NCORE for the ranks that a job has. The rules are those of the VASP wiki's pages on these tags."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

TAGS = ("KPAR", "NCORE", "NPAR")
# Each group of ranks holds a whole copy of the data, so many groups of a large cell would run out of memory.
ATOMS_PER_RANK = 2
LEAST_BUSY = 0.8
"""The share of the time for which the groups have a k-point to work on."""
_FEWEST_ATOMS_TO_SHARE_A_BAND = 5  # custodian's limit: with fewer, ZPOTRF is known to fail
_MOST_OPERATIONS = 48
_STATED_RANKS = re.compile(r"(?:^| )(?:-np?|--np?|--ntasks)[ =]?(\d+)(?: |$)")


def ranks_of(command: Sequence[str], allotted: int) -> int | None:
    """How many ranks a command starts. None for a script or launcher in a job whose cores were left at one."""
    if any("{cores}" in word for word in command):
        return allotted
    if stated := _STATED_RANKS.search(" ".join(command)):
        return int(stated[1]) or None
    if len(command) == 1 and Path(command[0]).name in ("vasp_std", "vasp_gam"):
        return 1
    return allotted if allotted > 1 else None


def parallel_tags(tags: Mapping[str, Any], ranks: int, mesh: Sequence[int], atoms: int) -> dict[str, Any]:
    """Those of KPAR, NCORE and NPAR that a run should have.

    A value in `tags` is lowered until it divides the ranks, since VASP stops otherwise. None stays VASP's default.
    """
    fewest, most = _irreducible(mesh, tags.get("ISYM", 2))
    if tags.get("LELF"):  # VASP calculates it in no other layout
        return {"KPAR": 1, "NCORE": None, "NPAR": 1}
    if "KPAR" in tags:
        groups = _divisors(ranks, min(tags["KPAR"] or 1, most))[-1]
    else:
        possible = _divisors(ranks, min(fewest, ranks * ATOMS_PER_RANK / atoms))
        groups = max(count for count in possible if fewest >= LEAST_BUSY * count * math.ceil(fewest / count))
    chosen = {"KPAR": groups if groups > 1 or tags.get("KPAR") else None}
    in_group = ranks // groups
    if stated := tags.keys() & {"NCORE", "NPAR"}:
        return chosen | {tag: tags[tag] and _divisors(in_group, tags[tag])[-1] for tag in stated}
    if _changes_its_kpoints(tags):
        return chosen
    # VASP rounds the bands up to fill every rank, and may then discard a WAVECAR as one of another number.
    fitting = [count for count in _divisors(in_group, in_group) if (tags.get("NBANDS") or 0) % (in_group // count) == 0]
    ideal = math.sqrt(in_group) if atoms >= _FEWEST_ATOMS_TO_SHARE_A_BAND else 1
    per_band = min(fitting, key=lambda count: abs(count - ideal))
    return chosen | {"NCORE": per_band if per_band > 1 else None}


def _divisors(number: int, largest: float) -> list[int]:
    """In rising order, and 1 always."""
    return [count for count in range(1, max(int(min(number, largest)), 1) + 1) if number % count == 0]


def _irreducible(mesh: Sequence[int], isym: int | None) -> tuple[int, int]:
    """Bounds on the k-points that VASP calculates of a Γ-centred mesh. Time reversal pairs k with −k."""
    points = math.prod(mesh)
    if isym == -1:
        return points, points
    own_opposites = math.prod(2 - count % 2 for count in mesh)
    paired = (points + own_opposites) // 2
    return paired if isym == 0 else math.ceil(points / _MOST_OPERATIONS), paired


def _changes_its_kpoints(tags: Mapping[str, Any]) -> bool:
    """Linear response, and displacements that lower the symmetry, need each band on one rank."""
    displaces = tags.get("IBRION") in (5, 6) and tags.get("ISYM", 2) not in (0, -1)
    return displaces or any(tags.get(tag) for tag in ("LEPSILON", "LCALCEPS", "LCALCPOL", "LPEAD", "LCHIMAG"))
