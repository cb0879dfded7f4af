"""Which cations a run's site moments show to be reduced, for any cation and host.

A site moment is the spin within a sphere, and codes choose their spheres differently: one electron gives about
1 μB on Ce, 0.6 to 1 μB on Ti, and takes only 0.5 μB from Fe³⁺. So a moment is judged beside the largest change in
the same run, and that must in turn be more than an electron shared by two cations would give.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from catsieve.systems.polarons.cations import Cation
from catsieve.systems.polarons.thresholds import Thresholds
from catsieve.systems.verdicts import Verdict


@dataclass(frozen=True)
class _Scale:
    """The thresholds of one kind of cation."""

    least_muB: float
    """The least change that a whole electron makes."""
    reduced_share: float
    """Of the largest change in the run, which counts as 1 μB at most."""
    oxidised_muB: float
    anion_muB: float


# With 1 μB on a Ce³⁺, the share gives the threshold of Geiger et al., npj Comput. Mater. 8, 171 (2022).
# Three electrons on four cations give each up to 0.75 μB. Whole ones gave 0.82 to 0.91 μB in GPAW.
_EMPTY_F = _Scale(least_muB=0.76, reduced_share=0.8, oxidised_muB=0.2, anion_muB=0.3)
_EMPTY_D = replace(_EMPTY_F, least_muB=0.55)
# Covalency falls as such a cation takes the electron, which hides part of the change. Those of a surface differ from
# those below, and polarise the oxygen between them.
_MAGNETIC = _Scale(least_muB=0.3, reduced_share=0.65, oxidised_muB=0.25, anion_muB=0.5)
_NOISE_MUB = 0.05
_TAIL_MUB = 0.1
"""What one polaron may leave on the cations around it."""


@dataclass(frozen=True)
class Reduction:
    """The atoms that are reduced. With a verdict they are no placement, and `detail` says why."""

    reduced: tuple[int, ...] = ()
    verdict: str = ""
    detail: str = ""


def read_moments(
    moments_muB: np.ndarray | None,
    cations: Sequence[int] | np.ndarray,
    anions: Sequence[int] | np.ndarray,
    cation: Cation,
    thresholds: Thresholds,
    electrons: int | None = None,
) -> Reduction:
    """Find the polarons, of either spin. The details number atoms from 1, as the codes' outputs do.

    Args:
        moments_muB: The final moment of every atom, collinear or as vectors.
        cations: All atoms of the reducible element.
        anions: The oxygen atoms that should carry no moment, and so not the ligands of a magnetic atom.
        cation: Its ion in the perfect oxide.
        thresholds: The user's.
        electrons: How many polarons there must be, where no other atom can give or take an electron.
    """
    if moments_muB is None or not np.isfinite(moments_muB).all():
        return Reduction((), Verdict.UNKNOWN, "the run has no site moments; it needs spin, and in VASP LORBIT = 11")
    cations, anions = np.asarray(cations, int), np.asarray(anions, int)
    sizes = sizes_muB(moments_muB[cations])
    if cation.unpaired and sizes.min(initial=np.inf) < min(cation.unpaired, cation.reduced_unpaired) / 2:
        detail = _moment_of(cation.symbol, cations[sizes.argmin()], moments_muB)
        return Reduction((), Verdict.AMBIGUOUS, f"{detail}, and so is not high-spin")
    changes_muB = _changes_muB(sizes, cation, electrons)
    scale = _scale_of(cation)
    whole_muB = min(changes_muB.max(initial=0), 1)
    reduced_muB = thresholds.reduced_muB or max(scale.reduced_share * whole_muB, scale.least_muB)
    oxidised_muB = thresholds.oxidised_muB or scale.oxidised_muB

    is_reduced = changes_muB >= reduced_muB
    reduced, others = tuple(cations[is_reduced].tolist()), cations[~is_reduced]
    rest_muB = np.abs(changes_muB[~is_reduced])
    partial = others[rest_muB > oxidised_muB]
    spread_muB = 0.0 if cation.unpaired else _spread_muB(moments_muB[others])
    missing = 0 if electrons is None else electrons - len(reduced)
    # Where every electron is accounted for, what lies on the other cations is the polarons' own.
    tails_muB = _TAIL_MUB * len(reduced) if electrons is not None and not missing else 0
    hole_muB = thresholds.anion_muB or scale.anion_muB

    if len(partial) > 2 and not cation.unpaired:
        detail = f"{len(partial)} {cation.symbol} share electrons, with up to {rest_muB.max():.2f} μB each"
        return Reduction(reduced, Verdict.DELOCALISED, detail)
    if len(partial):
        return Reduction(reduced, Verdict.AMBIGUOUS, _moment_of(cation.symbol, others[rest_muB.argmax()], moments_muB))
    if spread_muB > min(scale.least_muB, reduced_muB) + tails_muB:
        return Reduction(reduced, Verdict.DELOCALISED, f"{spread_muB:.2f} μB is spread over many {cation.symbol}")
    if (on_anions_muB := sizes_muB(moments_muB)[anions]).max(initial=0) > hole_muB:
        return Reduction(reduced, Verdict.AMBIGUOUS, _moment_of("O", anions[on_anions_muB.argmax()], moments_muB))
    if missing:
        verdict = Verdict.DELOCALISED if missing > 0 else Verdict.AMBIGUOUS
        return Reduction(reduced, verdict, f"{len(reduced)} {cation.symbol} are reduced, by {electrons} electrons")
    return Reduction(reduced)


def threshold_in_words(cation: Cation, thresholds: Thresholds) -> str:
    """The least change of its moment by which a cation counts as reduced."""
    if thresholds.reduced_muB:
        return f"{thresholds.reduced_muB:g} μB"
    scale = _scale_of(cation)
    share = f"{100 * scale.reduced_share:g}% of the run's largest change (taken as 1 μB at most)"
    return f"{scale.least_muB:g} μB and {share}"


def sizes_muB(moments_muB: np.ndarray) -> np.ndarray:
    """Magnitudes of collinear or non-collinear site moments."""
    return np.abs(moments_muB) if moments_muB.ndim == 1 else np.linalg.norm(moments_muB, axis=1)


def _changes_muB(sizes: np.ndarray, cation: Cation, electrons: int | None) -> np.ndarray:
    """How far each moment has gone from an unreduced cation's towards a reduced one's."""
    if not cation.unpaired or not len(sizes):
        return sizes
    towards_muB = np.sign(cation.reduced_unpaired - cation.unpaired) * sizes
    unreduced_muB = np.sort(towards_muB)[: max(len(sizes) - (electrons or 0), 1)]
    return towards_muB - np.quantile(unreduced_muB, 0.5, method="lower")


def _scale_of(cation: Cation) -> _Scale:
    if cation.unpaired:
        return _MAGNETIC
    return _EMPTY_F if 57 <= cation.number <= 71 or cation.number >= 89 else _EMPTY_D


def _spread_muB(moments_muB: np.ndarray) -> float:
    """Moments above the noise add up whatever their signs. Smaller ones add up only where they are parallel."""
    sizes = sizes_muB(moments_muB)
    return float(max(sizes[sizes > _NOISE_MUB].sum(), np.linalg.norm(moments_muB.sum(0))))


def _moment_of(symbol: str, atom: int, moments_muB: np.ndarray) -> str:
    return f"{symbol} (atom {atom + 1}) has {sizes_muB(moments_muB)[atom]:.2f} μB"
