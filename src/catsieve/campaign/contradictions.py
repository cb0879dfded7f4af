"""Energies that the other energies rule out.

Each is compared with its leave-one-out prediction by a Gaussian process. With P = K⁻¹, that residual is
(P y)ᵢ / Pᵢᵢ and its variance 1 / Pᵢᵢ (Rasmussen and Williams, Gaussian Processes for Machine Learning, eq. 5.12).
K has the System's declared amplitudes and one common scale. Fitted amplitudes would grow to explain a wrong energy.
"""

import hashlib
import zlib
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np

from catsieve.features import Term
from catsieve.learn.kernel import Kernel
from catsieve.systems.base import System

SMALLEST_EV = 0.5
"""Spin states and the rotations of an adsorbate cause smaller surprises all the time."""
# A false alarm costs one calculation and a missed one the answer, so a group's best is held to a stricter limit.
BEST_SIGMAS = 2.5
OTHER_SIGMAS = 5.0
VAGUE_EV = 0.25
"""With this standard deviation, one error of 1 eV in fifteen stays within `BEST_SIGMAS`."""
NOISE_EV = 0.05
# The declared amplitudes weigh as much as this many residuals when the common scale is estimated.
PRIOR_WEIGHT = 4
# Where two energies contradict each other, these odds (as 2 ln) say which of them to question.
ODDS_OF_LOW = 2.0
ODDS_OF_CONFIRMED = -15.0
# The cost grows with the cube of the energies that are compared at once.
BLOCK = 700


@dataclass(frozen=True)
class Contradiction:
    off_eV: float
    """The energy less its prediction from the others."""
    sigma_eV: float

    @property
    def is_clear(self) -> bool:
        return abs(self.off_eV) > OTHER_SIGMAS * self.sigma_eV

    def __str__(self) -> str:
        side = "above" if self.off_eV > 0 else "below"
        return f"lies {abs(self.off_eV):.2f} eV {side} what the other results predict (± {self.sigma_eV:.2f} eV)"


@dataclass(frozen=True)
class CrossCheck:
    contradictions: Mapping[str, Contradiction]
    unchecked: frozenset[str]
    """The keys that the others predict so vaguely that an error of 1 eV could pass."""


def cross_check(
    system: System,
    energies_eV: Mapping[str, float],
    groups: Mapping[str, str],
    confirmed: Set[str] = frozenset(),
    done: dict[str, CrossCheck] | None = None,
) -> CrossCheck:
    """Compare each energy with the rest. `groups` has each key's group; `confirmed` keys are not returned.

    `done` holds the checks of the blocks of an earlier call for this System, and is brought up to date.
    """
    if len(energies_eV) < 2:
        return CrossCheck({}, frozenset(energies_eV.keys() - confirmed))
    place = {group: index for index, group in enumerate(system.groups())}
    keys = sorted(energies_eV, key=lambda key: (place.get(groups[key], len(place)), groups[key], key))
    checks = {}
    for block in _blocks(keys, np.array([zlib.crc32(key.encode()) for key in keys])):
        names = " ".join([*block, *sorted(confirmed & set(block))]).encode()
        digest = hashlib.sha256(names + np.array([energies_eV[key] for key in block]).tobytes()).hexdigest()
        checks[digest] = (done or {}).get(digest) or _in_block(system, block, energies_eV, groups, confirmed)
    if done is not None:
        done.clear()
        done.update(checks)
    found = {key: one for check in checks.values() for key, one in check.contradictions.items() if key not in confirmed}
    return CrossCheck(found, frozenset(key for check in checks.values() for key in check.unchecked) - confirmed)


def _blocks(keys: list[str], marks: np.ndarray) -> list[list[str]]:
    """Cut at the lowest mark of the middle third, so that one more key seldom changes any block but its own."""
    if len(keys) <= BLOCK:
        return [keys]
    third = len(keys) // 3
    cut = third + int(marks[third:-third].argmin())
    return _blocks(keys[:cut], marks[:cut]) + _blocks(keys[cut:], marks[cut:])


def contradictions(
    system: System, energies_eV: Mapping[str, float], groups: Mapping[str, str], confirmed: Set[str] = frozenset()
) -> Mapping[str, Contradiction]:
    """The keys whose energy contradicts the rest."""
    return cross_check(system, energies_eV, groups, confirmed).contradictions


class _LeaveOneOut:
    """The residuals of some energies, each predicted from the others that are still kept."""

    def __init__(self, precision: np.ndarray, y_eV: np.ndarray, kept: np.ndarray) -> None:
        self._precision, self._y_eV, self.kept = precision, y_eV, kept
        diagonal = np.where(kept, precision.diagonal(), 1.0)
        self.off_eV = np.where(kept, precision @ y_eV / diagonal, 0.0)
        self.sigma_eV = diagonal**-0.5
        self.z = np.abs(self.off_eV) / self.sigma_eV

    def without(self, row: int) -> "_LeaveOneOut":
        """The Schur complement is the inverse of the covariance that lacks this row."""
        column = self._precision[row]
        kept = self.kept & (np.arange(len(column)) != row)
        return _LeaveOneOut(self._precision - np.outer(column, column / column[row]), self._y_eV, kept)

    def scale(self) -> float:
        """How much wider the residuals are than declared, from their median."""
        # An energy that nothing else predicts says nothing about the scale.
        z = self.z[self.kept & (self.sigma_eV < 2 * SMALLEST_EV)]
        measured = np.median(z) / 0.6745 if len(z) else 0.0
        return float(np.sqrt((PRIOR_WEIGHT + len(z) * measured**2) / (PRIOR_WEIGHT + len(z))))


def _in_block(
    system: System,
    keys: Sequence[str],
    energies_eV: Mapping[str, float],
    groups: Mapping[str, str],
    confirmed: Set[str],
) -> CrossCheck:
    """One wrong energy spoils the predictions of its neighbours, so the worst is taken out first."""
    y_eV = np.array([energies_eV[key] for key in keys])
    group = np.unique([groups[key] for key in keys], return_inverse=True)[1]
    odds = np.where([key in confirmed for key in keys], ODDS_OF_CONFIRMED, 0.0)
    residuals = _residuals(system, keys, y_eV)
    cleared = np.zeros(len(keys), dtype=bool)
    found: dict[str, Contradiction] = {}
    while len(found) < len(keys) / 2:
        large = np.flatnonzero((np.abs(residuals.off_eV) > SMALLEST_EV) & (residuals.z > 1) & ~cleared)
        if not len(large):
            break
        evidence = (residuals.z / residuals.scale()) ** 2 + odds + ODDS_OF_LOW * (residuals.off_eV < 0)
        row = large[evidence[large].argmax()]
        is_best = y_eV[row] <= y_eV[residuals.kept & (group == group[row])].min()
        rest = residuals.without(row)
        off_eV, sigma_eV = float(residuals.off_eV[row]), float(residuals.sigma_eV[row] * rest.scale())
        if abs(off_eV) > (BEST_SIGMAS if is_best else OTHER_SIGMAS) * sigma_eV:
            found[keys[row]] = Contradiction(off_eV, sigma_eV)
            residuals = rest
        else:
            cleared[row] = True
    vague = residuals.kept & (residuals.sigma_eV * residuals.scale() > VAGUE_EV)
    return CrossCheck(found, frozenset(keys[row] for row in np.flatnonzero(vague).tolist()))


def _residuals(system: System, keys: Sequence[str], y_eV: np.ndarray) -> _LeaveOneOut:
    from catsieve.learn.gp import TOTALS_EV

    features = system.describe(keys)
    models = [features.terms]
    # Small energies may be adsorption energies, which lack the wide terms of totals and can be checked without them.
    if any(term.of_totals for term in features.terms) and np.abs(y_eV).max() < TOTALS_EV:
        models.append(tuple(term for term in features.terms if not term.of_totals))
    tried = [_leave_one_out(features.values, terms, y_eV) for terms in models]
    # By the median of the negative log predictive density. One wrong energy would turn the evidence to the wide terms.
    return min(tried, key=lambda one: np.median(one.z**2 / 2 + np.log(one.sigma_eV)))


def _leave_one_out(values: np.ndarray, terms: Sequence[Term], y_eV: np.ndarray) -> _LeaveOneOut:
    kernel, rows = Kernel(values, terms), np.arange(len(y_eV))
    covariance = kernel.matrix(np.array([term.size_eV for term in terms]), rows, rows)
    y_eV = y_eV - kernel.guess
    # The common level is unknown, which a wide constant term expresses.
    covariance += 100 + y_eV.var() + NOISE_EV**2 * np.eye(len(rows))
    return _LeaveOneOut(np.linalg.inv(covariance), y_eV - y_eV.mean(), np.ones(len(rows), dtype=bool))
