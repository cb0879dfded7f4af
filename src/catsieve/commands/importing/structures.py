"""Structures with energies, from extxyz files, trajectories and ASE databases."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from catsieve.campaign.folder import Campaign
from catsieve.campaign.ledger import Ledger
from catsieve.commands.importing.tally import Rejection, Tally, readable
from catsieve.engines.presets import cell_shape
from catsieve.engines.secrets import without_secrets
from catsieve.errors import InputError
from catsieve.files import plain
from catsieve.geometry.files import frames_in, rows_in
from catsieve.method import force_criterion_eV_per_A
from catsieve.records import Job, Result, Settings, Structure

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_FRAMES = 200_000
NEEDS_METHOD = (
    "{} does not say how its energies were calculated. Name its Method with --method NAME, "
    "or use --method campaign if they were calculated exactly as this campaign's are."
)
_FORMATS = {".extxyz": "extxyz", ".xyz": "extxyz", ".traj": "traj", ".db": "db"}
_CAVEAT = "These energies come from a file that records only the name and the parameters of their calculator."
# Files round their forces.
_FORCE_MARGIN = 1.001


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One frame or row of a file."""

    place: str
    structure: Structure
    info: Mapping[str, Any]
    calculated: Mapping[str, Any]
    """Under ASE's names, such as `energy` and `forces`."""
    calculator: tuple[str, str] | None
    """Its name, and its parameters as JSON, where the file records them."""

    def facts(self) -> dict[str, Any]:
        """The fields of a Result that go with the structure."""
        forces, moments = self.calculated.get("forces"), self.calculated.get("magmoms")
        total_moment = self.calculated.get("magmom")
        return {
            "structure": self.structure,
            "forces_eV_per_A": forces if forces is not None and np.isfinite(forces).all() else None,
            "moments_muB": np.linalg.norm(moments, axis=1) if moments is not None and moments.ndim == 2 else moments,
            "total_moment_muB": float(total_moment) if isinstance(total_moment, float) else None,
        }


def is_structure_file(path: Path) -> bool:
    return _format(path) is not None


def _format(path: Path) -> str | None:
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def read_frames(path: Path) -> list[Snapshot]:
    frames: list[Snapshot] = []
    try:
        for frame in _rows_of_database(path) if _format(path) == "db" else _frames_of_file(path):
            frames.append(frame)
            if len(frames) > MAX_FRAMES:
                break
    except (PermissionError, InputError):
        raise
    except Exception as error:  # ASE's readers raise errors of many classes
        raise InputError(
            f"{path} cannot be read after {len(frames):,} structures ({type(error).__name__}: {str(error)[:200]}). "
            "Write it again with ASE."
        ) from None
    if not 0 < len(frames) <= MAX_FRAMES:
        raise InputError(f"{path} must hold between 1 and {MAX_FRAMES:,} structures. Give another file, or split it.")
    return frames


def _frames_of_file(path: Path) -> Iterator[Snapshot]:
    for index, atoms in enumerate(frames_in(path, MAX_UNPACKED_BYTES, _format(path))):
        calculator = atoms.calc and _calculator(atoms.calc.name, atoms.calc.parameters)
        calculated = atoms.calc.results if atoms.calc else {}
        yield Snapshot(
            readable(f"{path}, frame {index}"), Structure.from_atoms(atoms), atoms.info, calculated, calculator
        )


def _rows_of_database(path: Path) -> Iterator[Snapshot]:
    for row in rows_in(path):
        yield Snapshot(
            readable(f"{path}, id {row.id}"),
            Structure.from_atoms(row.toatoms()),
            {**row.data, **row.key_value_pairs},
            {name: row[name] for name in ("energy", "forces", "magmom", "magmoms") if row.get(name) is not None},
            _calculator(row.get("calculator"), row.get("calculator_parameters") or {}),
        )


def _calculator(name: str | None, parameters: Mapping[str, Any]) -> tuple[str, str] | None:
    if not name or name.lower() == "unknown" or name.lower().startswith("singlepoint"):
        return None
    return name.lower(), json.dumps(without_secrets(plain(dict(parameters))), sort_keys=True)


def results_of_frames(
    path: Path, frames: Sequence[Snapshot], campaign: Campaign, settings: Settings | None, tally: Tally
) -> list[Result]:
    """`settings` are those of the Method that the user has named, if any."""
    energies_eV = {frame: energy_eV for frame in frames if (energy_eV := _energy_eV(frame)) is not None}
    if not energies_eV:
        raise InputError(f"{path} holds no energies. Each structure needs a calculator's `energy`, or `energy_eV`.")
    if lacking := [frame.place for frame in frames if frame not in energies_eV]:
        tally.rejections.append(Rejection(lacking[0], f"no energy, in {len(lacking):,} of {len(frames):,} structures"))
    names = {frame.calculator[0] for frame in energies_eV if frame.calculator}
    if settings and len(names) > 1:
        raise InputError(
            f"{path} holds energies of {' and '.join(sorted(names))}, which are not one Method. "
            "Leave --method out, or split the file."
        )
    results = []
    for frame, energy_eV in energies_eV.items():
        known = settings or (frame.calculator and _recorded_settings(*frame.calculator))
        if not known:
            raise InputError(NEEDS_METHOD.format(frame.place if names else path))
        key = frame.info.get("key")
        asked = key if isinstance(key, str) and campaign.system.candidate(key) else ""
        results.append(Result("", "done", known, key=asked, energy_eV=energy_eV, source=frame.place, **frame.facts()))
    if settings is campaign.settings:
        ledger = Ledger(campaign)
        return [_as_the_campaigns(result, ledger) for result in results]
    return results


def _energy_eV(frame: Snapshot) -> float | None:
    energy_eV = frame.calculated.get("energy", frame.info.get("energy_eV"))
    is_number = isinstance(energy_eV, int | float | np.number) and not isinstance(energy_eV, bool)
    if energy_eV is not None and not (is_number and math.isfinite(energy_eV)):
        raise InputError(f"{frame.place}: '{str(energy_eV)[:60]}' is no energy. Correct it, or remove the structure.")
    return None if energy_eV is None else float(energy_eV)


@cache
def _recorded_settings(name: str, parameters: str) -> Settings:
    """Defaults, potentials and versions are unknown, so this is never taken for the Method of an engine."""
    label = f"{name}-{hashlib.sha256(parameters.encode()).hexdigest()[:6]}"
    return {"engine": "table", "tags": {"name": label}, "parameters": json.loads(parameters), "caveat": _CAVEAT}


def _as_the_campaigns(result: Result, ledger: Ledger) -> Result:
    """The user vouches for the settings, but the file's own cell and forces are facts."""
    structure = result.structure
    assert structure is not None
    outcome = ledger.campaign.system.identify(structure, result.moments_muB, result.key)
    planned = None
    if outcome and outcome.key and outcome.group:
        planned = ledger.planned.of_group(outcome.group, outcome.key)
    elif outcome and outcome.key:
        planned = ledger.planned.of(Job(outcome.key, "reference"))
    settings = planned.settings if planned else result.settings
    if structure.cell_A.any() and settings.get("cell_A"):
        settings = {**settings, "cell_A": cell_shape(structure.cell_A)}
    result = replace(result, settings=settings)

    limit_eV_per_A = force_criterion_eV_per_A(settings) if settings.get("task") == "relax" else None
    if limit_eV_per_A is None or result.forces_eV_per_A is None:
        return result
    forces_eV_per_A = np.sort(np.linalg.norm(result.forces_eV_per_A[~structure.fixed], axis=1))
    # A file may have lost its constraints. Then the largest forces may be those on the atoms that were fixed.
    unmarked = 0 if structure.fixed.any() else settings.get("fixed_atoms") or 0
    largest_eV_per_A = forces_eV_per_A[: max(len(forces_eV_per_A) - unmarked, 0)].max(initial=0.0)
    if largest_eV_per_A > _FORCE_MARGIN * limit_eV_per_A:
        reason = f"a force of {largest_eV_per_A:.3g} eV/Å is left, and the campaign relaxes to {limit_eV_per_A:g} eV/Å"
        return replace(result, status="unconverged", reason=reason)
    return result
