"""Where the engine calculates next: the minimum of the corrected potential, within a trust region."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from ase import Atoms
from scipy.linalg import orth

from catsieve.engines.guide.correction import PAIR_CUTOFF_A, Correction, Evidence, Experience
from catsieve.engines.guide.experience import learn_from
from catsieve.engines.guide.minimiser import Minimiser, Surface, largest
from catsieve.engines.guide.pairs import Pairs
from catsieve.engines.guide.potential import Potential
from catsieve.engines.relaxation import ForceCall
from catsieve.records import Result

# How far an atom may move from the lowest geometry before a soft wall holds it back.
FIRST_RADIUS_A = 0.5
MIN_RADIUS_A = 0.03
MAX_RADIUS_A = 1.0
BOND_EV_PER_A2 = 20.0
"""Of a stiff oxide. A wary guide's first radius is how far the largest force would move an atom against it."""
WALL_EV_PER_A = 1.5
"""The wall's force one radius beyond it."""
# Nothing else resists the drift or turn of a whole cluster, so an egg-box force would push it to the box's wall.
RIGID_EV_PER_A2 = 0.5
CAUTION = 0.4
"""Standard deviations added to the predicted energy. Its mean alone leads far along little-known soft modes."""
MAX_INNER_STEPS = 30
# The corrected potential is relaxed to a share of the criterion, or of the engine's last force while that is large.
SHARE_OF_CRITERION = 0.4
SHARE_OF_FORCE = 0.05
# Energies closer than this count as equal, and the later geometry then as the better.
SAME_ENERGY_EV = 0.003
PATIENCE = 5
"""After so many calls in a row without a lower energy or force, the guide hands over."""
# A start on which the potential finds less may be relaxed already, and better than the potential would.
UNRELAXED_EV_PER_A = 0.5
# The correction's cost is cubic in its rows, one for each free coordinate of each call that it is fitted to.
MAX_CALLS_FITTED = 12
MAX_ROWS = 1500
MAX_FREE_ATOMS = 500


class GuidedOptimiser:
    """The guide of one relaxation. All that it must know after a restart is in the calls.

    Args:
        calculator: The cheap potential, as an ASE calculator.
        earlier: Gives results of the same Method, whose forces correct the potential from the start.
        keep_start: Whether the engine must see the start itself, because it holds something that the potential
            knows nothing of, such as the distortion that seeds a polaron.
        wary: Whether to begin with short steps, because the potential is known to describe other electrons. A long
            one would cost a call, and could shake a polaron off its atom.
    """

    def __init__(
        self,
        calculator: Any,
        earlier: Callable[[], Sequence[Result]] = tuple,
        keep_start: bool = False,
        wary: bool = False,
    ) -> None:
        self._calculator, self._earlier, self._keep_start, self._wary = calculator, earlier, keep_start, wary

    def step(self, start: Atoms, calls: Sequence[ForceCall], fmax_eV_per_A: float) -> np.ndarray | None:
        self._start = start
        free = self.potential.free
        if not 0 < free.sum() <= MAX_FREE_ATOMS:
            return _hand_over(f"it takes 1 to {MAX_FREE_ATOMS} free atoms")
        try:
            return self._next(calls, fmax_eV_per_A) if calls else self._first(fmax_eV_per_A)
        except Exception as error:  # each potential has errors of its own, and none is worth a job
            return _hand_over(f"{type(error).__name__}: {error}")

    @cached_property
    def potential(self) -> Potential:
        return Potential(self._calculator, self._start)

    @cached_property
    def _experience(self) -> Experience:
        try:
            return learn_from(self._earlier(), self._calculator, self._start)
        except Exception as error:  # such as damaged frames, or an element in them that the potential lacks
            print(f"The guide cannot learn from earlier jobs: {type(error).__name__}: {error}.", file=sys.stderr)
            return learn_from((), self._calculator, self._start)

    @cached_property
    def _minimiser(self) -> Minimiser:
        return Minimiser(self.potential.free)

    def _first(self, fmax_eV_per_A: float) -> np.ndarray:
        start, potential, experience = self._start, self.potential, self._experience
        pairs = Pairs.within(potential.at(start.positions), PAIR_CUTOFF_A)

        def learned(positions_A: np.ndarray) -> np.ndarray:
            rows = experience.descriptors.rows(start.numbers, pairs, positions_A, potential.free)
            return potential(positions_A) + rows @ experience.mean

        if self._keep_start or largest(learned(start.positions)[1:]) < UNRELAXED_EV_PER_A:
            return start.positions
        return self._minimise(learned, start.positions, FIRST_RADIUS_A, fmax_eV_per_A)

    def _next(self, calls: Sequence[ForceCall], fmax_eV_per_A: float) -> np.ndarray | None:
        potential, free = self.potential, self.potential.free
        best, radius_A, stalled = _progress(calls, free, self._wary)
        if stalled >= PATIENCE:
            return _hand_over(f"{PATIENCE} calls in a row brought no progress")
        nearest = sorted(calls, key=lambda call: np.linalg.norm(call.positions_A - best.positions_A))
        fitted = [*dict.fromkeys([best, calls[-1], *nearest])][
            : np.clip(MAX_ROWS // (3 * free.sum()), 2, MAX_CALLS_FITTED)
        ]
        seen = [potential.observe(call.positions_A, call.free_energy_eV, call.forces_eV_per_A) for call in fitted]
        evidence = Evidence(potential.at(best.positions_A), free, seen, self._experience.descriptors)
        correction = Correction(evidence, self._experience)

        def corrected(positions_A: np.ndarray) -> np.ndarray:
            return correction.apply(positions_A, potential(positions_A), CAUTION)

        # If the move before the first call seems to have led uphill, it may have led into another valley too.
        if len(calls) == 1 and corrected(self._start.positions)[0] < corrected(best.positions_A)[0] - SAME_ENERGY_EV:
            return self._start.positions
        tolerance = max(SHARE_OF_CRITERION * fmax_eV_per_A, SHARE_OF_FORCE * largest(best.forces_eV_per_A[free]))
        positions_A = self._minimise(corrected, best.positions_A, radius_A, tolerance)
        return _hand_over("it finds no way down") if np.array_equal(positions_A, best.positions_A) else positions_A

    def _minimise(self, model: Surface, centre_A: np.ndarray, radius_A: float, fmax_eV_per_A: float) -> np.ndarray:
        rigid = _rigid_motions(self.potential.at(centre_A), self.potential.free)

        def walled(positions_A: np.ndarray) -> np.ndarray:
            moves_A = (positions_A - centre_A)[self.potential.free]
            lengths_A = np.maximum(np.linalg.norm(moves_A, axis=1, keepdims=True), radius_A)
            push = WALL_EV_PER_A * (lengths_A / radius_A - 1)
            wall = np.append((push * (lengths_A - radius_A)).sum() / 2, push * moves_A / lengths_A)
            drift_A = moves_A.ravel() @ rigid
            return model(positions_A) + wall + RIGID_EV_PER_A2 * np.append(drift_A @ drift_A / 2, rigid @ drift_A)

        return self._minimiser.run(walled, self.potential.at(centre_A), fmax_eV_per_A, MAX_INNER_STEPS)


def _rigid_motions(atoms: Atoms, free: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the moves of the whole which change no distance."""
    if not free.all():
        return np.zeros((3 * free.sum(), 0))
    shifts = [np.tile(axis, len(atoms)) for axis in np.eye(3)]
    turns = [] if atoms.pbc.any() else [np.cross(axis, atoms.positions).ravel() for axis in np.eye(3)]
    return orth(np.column_stack(shifts + turns))


def _progress(calls: Sequence[ForceCall], free: np.ndarray, wary: bool) -> tuple[ForceCall, float, int]:
    """The lowest call, the trust radius around it, and how many calls in a row have brought no progress."""
    best, radius_A, stalled = calls[0], FIRST_RADIUS_A, 0
    lowest_eV, least_force = best.free_energy_eV, largest(best.forces_eV_per_A[free])
    if wary:
        radius_A = min(max(least_force / BOND_EV_PER_A2, MIN_RADIUS_A), radius_A)
    for call in calls[1:]:
        step_A, force = largest(call.positions_A - best.positions_A), largest(call.forces_eV_per_A[free])
        if call.free_energy_eV < lowest_eV + SAME_ENERGY_EV:
            best, radius_A = call, min(max(radius_A, 1.5 * step_A), MAX_RADIUS_A)
        else:
            radius_A = max(step_A / 2, MIN_RADIUS_A)
        gained = call.free_energy_eV < lowest_eV - SAME_ENERGY_EV / 3 or force < 0.9 * least_force
        stalled = 0 if gained else stalled + 1
        lowest_eV, least_force = min(lowest_eV, call.free_energy_eV), min(least_force, force)
    return best, radius_A, stalled


def _hand_over(reason: str) -> np.ndarray | None:
    print(f"The guide hands over to the plain optimiser: {reason}.", file=sys.stderr)
    return None
