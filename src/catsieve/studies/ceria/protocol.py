"""The analysis of Geiger et al., npj Comput. Mater. 8, 171 (2022), on any adsorption energies of metals on ceria."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy
from joblib import Parallel, delayed

from catsieve.errors import InputError
from catsieve.formulas.interpretable.protocol import FEWEST_ROWS, Analysis, analyse, group_splits
from catsieve.formulas.symbolic.printing import spell
from catsieve.formulas.symbolic.regressor import MachineScientist, TwoStage
from catsieve.formulas.symbolic.summary import Formula, fit_warnings
from catsieve.learn.validation import Scores, fitted, grouped_folds, random_splits, replicate_groups
from catsieve.progress import Progress, silent
from catsieve.studies.ceria import published_formula
from catsieve.systems.polarons.ceria.keys import known_state
from catsieve.systems.polarons.config import Diatomic
from catsieve.systems.polarons.descriptors import descriptors

PUBLISHED_ALPHA = 1e-3
FEWEST_METALS_TO_LEAVE_OUT = 3
_METAL, _OXIDE = [0, 1, 2, 3, 4], [5, 6, 7]  # of published_formula.COLUMNS


@dataclass(frozen=True, eq=False)
class TwoStageFormula:
    """E_ads ≈ E_M + E_Ox in eV, found on four fifths of the states. E_Ox is 0 without a polaron."""

    metal: Formula
    oxide: Formula
    held_out: Scores
    held_out_rows: np.ndarray
    predicted: np.ndarray
    """At the held-out rows."""
    warnings: list[str]


@dataclass(frozen=True)
class LeftOut:
    metal: str
    scores: Scores
    constants: dict[str, float]


@dataclass(frozen=True, eq=False)
class Refit:
    """The published formula with its constants fitted to these energies."""

    constants: dict[str, float]
    metal: str
    oxide: str
    """Both in SymPy's syntax."""
    terms_eV: dict[str, np.ndarray]
    """What each term adds to each state's energy."""
    training: Scores
    five_fold: Scores
    predicted: np.ndarray
    """In five folds."""
    metal_out: Scores | None
    left_out: list[LeftOut]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class CeriaStudy:
    keys: list[str]
    analysis: Analysis
    two_stage: TwoStageFormula | None
    published: Refit | None
    notes: list[str]


def paper_protocol(
    keys: Sequence[str],
    adsorption_eV: Sequence[float] | np.ndarray,
    diatomics: Mapping[str, Diatomic] | None = None,
    seconds: float = 30.0,
    seed: int = 0,
    workers: int = -1,
    progress: Progress = silent,
) -> CeriaStudy:
    """Validate the study's models in five folds and with each metal left out, and fit its two kinds of formula.

    Give each state once, with its energy under one Method. `seconds` is for the formula search; 0 leaves that out.
    """
    if len(keys) < FEWEST_ROWS:
        raise InputError(
            f"The paper's protocol needs adsorption energies of at least {FEWEST_ROWS} states, and there are "
            f"{len(keys)}. Calculate or import more."
        )
    y, rows = np.asarray(adsorption_eV, dtype=float), [descriptors(key, diatomics) for key in keys]
    if not np.isfinite(y).all():
        raise InputError(f"{keys[np.isfinite(y).argmin()]} has no adsorption energy. Leave it out.")
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    unknown = [name for name, column in columns.items() if np.isnan(column).any()]
    constant = [name for name, column in columns.items() if np.ptp(column) == 0]
    notes = [
        f"Left out, because {reason}: {', '.join(names)}."
        for names, reason in ((unknown, "a metal has no tabulated value"), (constant, "all states share one value"))
        if names
    ]
    names = [name for name in columns if name not in unknown + constant]
    if not names:
        raise InputError("All these states have the same descriptors. Calculate other metals, sites or polarons.")
    metals = [known_state(key).metal for key in keys]
    groups = metals if len(set(metals)) > 1 else None
    if not groups:
        notes.append("There is one metal, so none can be left out.")
    x = np.column_stack([columns[name] for name in names])
    analysis = analyse(x, y, names, groups, PUBLISHED_ALPHA, seed, workers, progress)
    eight = np.column_stack([columns[name] for name in published_formula.COLUMNS])
    if np.isnan(eight).any() or len(np.unique(eight, axis=0)) < FEWEST_ROWS or np.mean(eight[:, _OXIDE[1]] > 0) < 0.3:
        notes.append("No formulas: they need the study's eight descriptors, varied, and enough states with polarons.")
        return CeriaStudy(list(keys), analysis, None, None, notes)
    enough = len(set(metals)) >= FEWEST_METALS_TO_LEAVE_OUT
    if groups and not enough:
        notes.append("The published formula is not scored with a metal left out: one metal cannot fix its constants.")
    refit = refit_published(eight, y, metals if enough else None, seed, workers, progress)
    two_stage = _two_stage(eight, y, seconds, seed, workers, progress) if seconds else None
    notes += (two_stage.warnings if two_stage else []) + refit.warnings
    return CeriaStudy(list(keys), analysis, two_stage, refit, notes)


def refit_published(
    x: np.ndarray,
    y: np.ndarray,
    metals: Sequence[str] | None,
    seed: int = 0,
    workers: int = -1,
    progress: Progress = silent,
) -> Refit:
    """Fit the constants to all rows of `published_formula.COLUMNS`, and afresh for each fold and metal left out."""
    copies, model = replicate_groups(x), published_formula.PublishedFormula(seed)
    folds, by_metal = grouped_folds(copies, seed=seed), group_splits(metals, copies, seed) if metals else []
    trains = [np.arange(len(y)), *(train for train, _ in folds + by_metal)]
    fits = []
    for fit in Parallel(workers, return_as="generator")(delayed(fitted)(model, x[t], y[t], copies[t]) for t in trains):
        fits.append(fit)
        progress("Refitting the published formula", len(fits), len(trains))
    predicted, unseen, left_out = np.empty(len(y)), np.empty(len(y)), []
    for fit, (_, test) in zip(fits[1:], folds, strict=False):
        predicted[test] = fit.predict(x[test])
    for fit, (_, test) in zip(fits[1 + len(folds) :], by_metal, strict=True):
        unseen[test] = fit.predict(x[test])
        name = ", ".join(sorted(set(np.array(metals)[test])))
        left_out.append(LeftOut(name, Scores.of(y[test], unseen[test]), _named(fit.constants_)))
    left_out.sort(key=lambda entry: entry.metal)
    training, five_fold = Scores.of(y, fits[0].predict(x)), Scores.of(y, predicted)
    warnings = [f"Published formula: {text}" for text in fit_warnings(five_fold, training.rmse, float(y.std()))]
    values = list(map(sympy.Float, fits[0].constants_))
    Z, IP, r_cov, G, N_O, epsilon, m, d = sympy.symbols(published_formula.COLUMNS)
    return Refit(
        constants=_named(fits[0].constants_),
        metal=spell(sum(published_formula.metal_terms(values[:6], Z, IP, r_cov, G, N_O, sympy.cos))),
        oxide=spell(published_formula.oxide_term(values[6:], epsilon, m, d, sympy.cos)),
        terms_eV=published_formula.terms_eV(fits[0].constants_, x),
        training=training,
        five_fold=five_fold,
        predicted=predicted,
        metal_out=Scores.of(y, unseen) if by_metal else None,
        left_out=left_out,
        warnings=warnings + _runaways(left_out, float(np.ptp(y))),
    )


def _runaways(left_out: Sequence[LeftOut], range_eV: float) -> list[str]:
    lost = [entry.metal for entry in left_out if not entry.scores.rmse <= range_eV]
    if not lost:
        return []
    median_eV = np.median([np.nan_to_num(entry.scores.rmse, nan=np.inf) for entry in left_out])
    return [
        f"Published formula: fitted to the other metals, it misses {', '.join(lost)} by more than the whole range of "
        f"these energies ({range_eV:.2g} eV). Its terms have poles and steep powers, which a fit tames only at the "
        f"metals it sees. This sets the RMSE with each metal left out; that of the median metal is {median_eV:.3g} eV. "
        "Use the constants for no other metal."
    ]


def _named(constants: np.ndarray) -> dict[str, float]:
    return dict(zip(published_formula.CONSTANTS, constants.tolist(), strict=True))


def _two_stage(
    x: np.ndarray, y: np.ndarray, seconds: float, seed: int, workers: int, progress: Progress
) -> TwoStageFormula:
    [(train, test)] = random_splits(replicate_groups(x), 1, seed=seed)
    scientist = MachineScientist(seconds / 2, n_jobs=workers, random_state=seed)
    model = TwoStage(_METAL, _OXIDE, scientist=scientist).fit(x[train], y[train], progress)
    predicted = model.predict(x[test])
    active = train[x[train][:, _OXIDE].any(axis=1)]
    residual = y[active] - model.first_.predict(x[active][:, _METAL])
    held_out, training = Scores.of(y[test], predicted), Scores.of(y[train], model.predict(x[train]))
    faults = fit_warnings(held_out, training.rmse, Scores.of(y[test], y[train].mean()).rmse)
    return TwoStageFormula(
        metal=Formula.of(model.first_.formula_, published_formula.COLUMNS[:5], x[train][:, _METAL], y[train]),
        oxide=Formula.of(model.second_.formula_, published_formula.COLUMNS[5:], x[active][:, _OXIDE], residual),
        held_out=held_out,
        held_out_rows=test,
        predicted=predicted,
        warnings=[f"Formula in two stages: {fault}" for fault in faults],
    )
