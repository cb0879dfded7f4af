"""One relaxation on an engine's ASE calculator. Every force call is journalled, so that none is paid for twice."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from pydantic import TypeAdapter, ValidationError

from catsieve.errors import CalculationError
from catsieve.files import write_whole
from catsieve.records import Array, Frames, Status

if TYPE_CHECKING:
    from ase import Atoms
    from ase.optimize import BFGS


@dataclass(frozen=True, eq=False)
class ForceCall:
    """What the engine gave for one geometry."""

    positions_A: Array
    cell_A: Array
    energy_eV: float
    """E(σ→0)."""
    free_energy_eV: float
    """The energy whose gradient the forces are."""
    forces_eV_per_A: Array
    """On fixed atoms too."""
    stress_eV_per_A3: Array | None = None
    moments_muB: Array | None = None
    total_moment_muB: float | None = None
    guided: bool = False
    """Whether a guide chose this geometry."""


class Guide(Protocol):
    def step(self, start: Atoms, calls: Sequence[ForceCall], fmax_eV_per_A: float) -> np.ndarray | None:
        """The positions to calculate next, the first too, or None to hand over to the plain optimiser for good."""


@dataclass(frozen=True, eq=False)
class Relaxation:
    """How a relaxation ended: `done`, `unconverged` at its step limit, or `continued` at a wall time."""

    status: Status
    calls: tuple[ForceCall, ...]
    """All of them in order, those of earlier attempts included."""
    force_calls: int
    """Those that this attempt paid for."""

    @property
    def final(self) -> ForceCall:
        return self.calls[-1]

    @property
    def frames(self) -> Frames:
        """The calls that have the final cell."""
        return frames_of([call for call in self.calls if np.array_equal(call.cell_A, self.final.cell_A)])


def frames_of(calls: Sequence[ForceCall]) -> Frames:
    return Frames(
        positions_A=np.array([call.positions_A for call in calls]),
        energies_eV=np.array([call.free_energy_eV for call in calls]),
        forces_eV_per_A=np.array([call.forces_eV_per_A for call in calls]),
    )


_CALL = TypeAdapter(ForceCall)
# Over a short step, the noise of an SCF loop can pass for a negative curvature. BFGS then leaps by its longest step,
# which on ceria raised the energy by 2 eV. So after such a step, the next may be only so many times as long.
_STEP_GROWTH = 3.0
_SHORT_STEP_A, _LONGEST_STEP_A = 0.03, 0.2


def relax(
    atoms: Atoms,
    journal: Path,
    *,
    fmax_eV_per_A: float,
    max_steps: int,
    earlier_journal: Path | None = None,
    relax_cell: bool = False,
    guide: Guide | None = None,
) -> Relaxation:
    """Relax until the engine's own forces meet the criterion, and leave `atoms` at the last geometry calculated.

    Take the results from `Relaxation.final`: where the journal held them all, the calculator has not run. An
    error of the calculator's, such as for want of time, passes through and loses no call before it.

    Args:
        atoms: The start, with the engine's calculator and any constraints.
        journal: The file that gets one line for each force call. If it has any, the relaxation goes on from them.
        fmax_eV_per_A: The largest force that may be left on a free atom.
        max_steps: The most steps that this attempt may take.
        earlier_journal: The same stage's journal in the attempt that this one goes on from. It need not exist.
        relax_cell: Whether the cell relaxes too. No guide is used then.
        guide: What chooses the geometries in place of BFGS, for as long as it helps.
    """
    inherited = read_journal(earlier_journal) if earlier_journal else []
    calls = read_journal(journal) or list(inherited)
    # Rewritten, so that a line that a kill cut short does not run into the next.
    write_whole(journal, b"".join(_CALL.dump_json(call) + b"\n" for call in calls))
    start, plain = atoms.copy(), _Bfgs(atoms, relax_cell)
    first_step = max(len(inherited), 1)

    status: Status = "done"
    while not calls or plain.max_force_eV_per_A(calls[-1]) >= fmax_eV_per_A:
        if len(calls) - first_step >= max_steps:
            status = "unconverged"
            break
        guiding = not relax_cell and (not calls or calls[-1].guided)
        positions_A = guide.step(start, calls, fmax_eV_per_A) if guide and guiding else None
        if positions_A is not None:
            atoms.positions = positions_A
        elif calls:
            atoms.cell, atoms.positions = plain.step(calls)
        calls.append(_journalled(calculate(atoms, stress=relax_cell, guided=positions_A is not None), journal))
    atoms.cell, atoms.positions = calls[-1].cell_A, calls[-1].positions_A
    return Relaxation(status, tuple(calls), len(calls) - len(inherited))


def calculate(atoms: Atoms, stress: bool = False, guided: bool = False) -> ForceCall:
    """One force call of the calculator that `atoms` carry. Raises CalculationError unless its numbers are finite."""
    # Forces first: a calculator that is asked for the energy alone may have to run again for them.
    forces_eV_per_A = np.array(atoms.get_forces(apply_constraint=False), dtype=float)
    energy_eV = float(atoms.get_potential_energy())
    if not np.isfinite(energy_eV) or not np.isfinite(forces_eV_per_A).all():
        raise CalculationError(f"the calculator gave the energy {energy_eV}, or forces that are not finite")
    results = atoms.calc.results
    return ForceCall(
        positions_A=atoms.positions.copy(),
        cell_A=atoms.cell.array.copy(),
        energy_eV=energy_eV,
        free_energy_eV=float(results.get("free_energy", energy_eV)),
        forces_eV_per_A=forces_eV_per_A,
        stress_eV_per_A3=np.array(atoms.get_stress(), dtype=float) if stress else None,
        moments_muB=None if results.get("magmoms") is None else np.array(results["magmoms"], dtype=float),
        total_moment_muB=None if results.get("magmom") is None else float(results["magmom"]),
        guided=guided,
    )


def read_journal(journal: Path) -> list[ForceCall]:
    """The calls in a journal, up to the first line that a kill cut short. A missing journal has none."""
    calls = []
    for line in journal.read_bytes().splitlines() if journal.exists() else []:
        try:
            calls.append(_CALL.validate_json(line))
        except ValidationError:
            break
    return calls


def _journalled(call: ForceCall, journal: Path) -> ForceCall:
    with journal.open("ab") as file:
        file.write(_CALL.dump_json(call) + b"\n")
        file.flush()
        os.fsync(file.fileno())
    return call


class _Bfgs:
    """ASE's BFGS, fed from the journal, so that it has the same Hessian after a restart as before."""

    def __init__(self, start: Atoms, relax_cell: bool) -> None:
        from ase.filters import FrechetCellFilter

        self._atoms = start.copy()
        self._target = FrechetCellFilter(self._atoms) if relax_cell else self._atoms
        self._optimiser: BFGS | None = None
        self._seen = 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def max_force_eV_per_A(self, call: ForceCall) -> float:
        """With the constraints applied, and with the stress if the cell relaxes."""
        self._move_to(call)
        return float(np.linalg.norm(self._target.get_forces(), axis=1).max())

    def step(self, calls: Sequence[ForceCall]) -> tuple[np.ndarray, np.ndarray]:
        """The next cell and positions. After a guide, it starts from the lowest geometry that the guide found."""
        from ase.optimize import BFGS

        unseen = list(calls[self._seen :])
        if self._optimiser is None:
            self._optimiser = BFGS(self._target, logfile=None)
            guided = sorted((call for call in calls if call.guided), key=lambda call: call.free_energy_eV)
            unseen = [*guided[:1], *(call for call in calls if not call.guided)]
        for call in unseen:
            self._move_to(call)
            self._optimiser.maxstep = self._longest_step_A()
            self._optimiser.step()
        self._seen = len(calls)
        return self._atoms.cell.array.copy(), self._atoms.positions.copy()

    def _longest_step_A(self) -> float:
        positions_A, forces_eV_per_A = self._target.get_positions(), self._target.get_forces()
        last_A, last_eV_per_A = self._last or (positions_A, forces_eV_per_A)
        self._last = positions_A, forces_eV_per_A
        step_A = positions_A - last_A
        if np.vdot(step_A, last_eV_per_A - forces_eV_per_A) >= 0:
            return _LONGEST_STEP_A
        return float(np.clip(_STEP_GROWTH * np.linalg.norm(step_A, axis=1).max(), _SHORT_STEP_A, _LONGEST_STEP_A))

    def _move_to(self, call: ForceCall) -> None:
        from ase.calculators.singlepoint import SinglePointCalculator

        atoms = self._atoms
        atoms.cell, atoms.positions = call.cell_A, call.positions_A
        atoms.calc = SinglePointCalculator(
            atoms,
            energy=call.energy_eV,
            free_energy=call.free_energy_eV,
            forces=call.forces_eV_per_A,
            stress=call.stress_eV_per_A3,
        )
