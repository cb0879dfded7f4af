"""Whether the SCF loop met EDIFF, and a relaxation EDIFFG.

Neither follows from what is easiest to see. Before version 6, VASP says "EDIFF is reached" even when NELM ran out,
and a STOPCAR ends a relaxation before NSW as success does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from catsieve.parse.reading import KBAR_A3_IN_EV, Reading

_ROUNDING_EV = 1e-7
_RELAXING = (1, 2, 3, 44)
# A soft bond, so that the energy left to gain from the forces is not underestimated.
_STIFFNESS_EV_PER_A2 = 2.0


def electronic_converged(readings: Sequence[Reading], tags: dict[str, Any]) -> bool | None:
    """`readings` are those that reach the last step."""
    loops = [reading.last_loop for reading in readings if reading.last_loop]
    if not loops or "NELM" not in tags:
        return None
    if any(loop.given_up for loop in loops):
        return False
    loop = max(loops, key=lambda loop: len(loop.changes_eV))
    threshold = tags.get("EDIFF", 0.0)
    if not 0 < loop.iterations < tags["NELM"]:
        return len(loop.changes_eV) == 2 and all(abs(change) < threshold for change in loop.changes_eV)
    # A hard stop also ends a loop early. Where no OUTCAR rules that out, the energy must have settled.
    vouched_for = any(loop.given_up is False for loop in loops)
    return vouched_for or not any(abs(change) > 10 * threshold + _ROUNDING_EV for change in loop.changes_eV[:1])


def ionic_converged(readings: Sequence[Reading], tags: dict[str, Any], movable: np.ndarray | None) -> bool | None:
    """`readings` are those that reach the last step. None if the run is no relaxation."""
    if tags.get("IBRION") not in _RELAXING or tags.get("NSW", 0) < 1:
        return None
    if any(reading.reached_accuracy for reading in readings):
        return True
    if any(reading.finished and reading.reached_accuracy is not None for reading in readings):
        return False
    numeric = [reading for reading in readings if reading.reached_accuracy is None and reading.counts]
    return any(_meets_threshold(reading, tags, movable) for reading in numeric)


def _meets_threshold(reading: Reading, tags: dict[str, Any], movable: np.ndarray | None) -> bool:
    """VASP's own test, for the outputs that do not record its verdict."""
    threshold = tags.get("EDIFFG", 0.0)
    if not reading.n_steps or "forces_eV_per_A" not in reading.tables:
        return False
    if not np.isfinite(reading.tables["cells_A"][-1]).all():
        return False
    residuals = _residuals(reading, tags, movable)
    if threshold < 0:
        return bool(np.max(residuals) <= -threshold)
    # A short trial step also changes the energy little, so VASP must have stopped there.
    if not reading.finished:
        return False
    # VASP stops when the last change of energy is small, or the next as it predicts it from the forces.
    changes = np.abs(np.diff(reading.series.get("enthalpy_eV", reading.series["free_energy_eV"])[-2:]))
    predicted = np.sum(residuals**2) / (2 * _STIFFNESS_EV_PER_A2)
    return bool((changes < threshold).any() or (predicted < threshold and reading.n_steps < tags["NSW"]))


def _residuals(reading: Reading, tags: dict[str, Any], movable: np.ndarray | None) -> np.ndarray:
    """The force on each atom and the stress for each atom, in the directions that are being relaxed."""
    isif = tags.get("ISIF", 2)
    cell = reading.tables["cells_A"][-1]
    forces = reading.tables["forces_eV_per_A"][-1] * (isif not in (5, 6, 7))
    if movable is not None and not movable.all():
        # The flags refer to the lattice vectors.
        forces = (forces @ np.linalg.pinv(cell) * movable) @ cell
    norms = np.linalg.norm(forces, axis=1)
    if isif < 3 or reading.last_stress_kbar is None:
        return norms
    stress = reading.last_stress_kbar - tags.get("PSTRESS", 0.0) * np.eye(3)
    pressure = np.trace(stress) / 3 * np.eye(3)
    stress = stress - pressure if isif in (4, 5) else pressure if isif in (7, 8) else stress
    return np.append(norms, np.abs(stress) * abs(np.linalg.det(cell)) * KBAR_A3_IN_EV / len(forces))
