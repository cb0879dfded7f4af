"""The next catalysts to make."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from catsieve.errors import InputError, nearest
from catsieve.lab.batch import Grouping, best_of_groups, compare_groupings
from catsieve.lab.elements import SYMBOLS, as_composition
from catsieve.lab.export import write_beside
from catsieve.lab.finder import Finder, Setting
from catsieve.lab.goals import Goal, TradeOff
from catsieve.lab.grid import CompositionGrid
from catsieve.lab.labels import write_label
from catsieve.lab.models import Model, PaperForest
from catsieve.lab.sheet import Condition, Sheet
from catsieve.lab.space import Space
from catsieve.progress import Progress, silent
from catsieve.tables import fold

MAX_SUGGESTIONS = 1000
MAX_TARGETS = 5


@dataclass(frozen=True, eq=False)
class Objective:
    """A target: the sheet as read for it, its model, and which way is better."""

    sheet: Sheet
    model: Model
    minimise: bool = False


@dataclass(frozen=True)
class Suggestion:
    label: str
    composition: dict[str, float]
    predicted: float
    sigma: float
    score: float
    """The expected improvement on the best result so far, in the unit of the target; with several targets, the
    expected growth of the measured front's hypervolume, as a share of it."""
    unmeasured: list[str]
    """Its elements that no measured catalyst holds."""
    conditions: Setting = field(default_factory=dict)
    beyond: bool = False
    """Whether it lies one step outside the study's family."""
    others: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The prediction and sigma of each further target."""


@dataclass(frozen=True, eq=False)
class Batch:
    sheet: Sheet
    model: Model
    """Fitted to all measured rows."""
    suggestions: list[Suggestion]
    conditions: Setting
    """Those that all suggestions share."""
    support: str
    best: float
    grid: CompositionGrid
    scored: int
    groupings: list[Grouping]
    """Elbow and silhouette, if the batch was chosen by k-means."""
    objectives: Sequence[Objective] = ()

    def write(self, path: Path | str) -> None:
        """Write the batch in the sheet's own layout with the results left empty, to be pasted in as pending rows."""
        sheet, table = self.sheet, self.sheet.table
        filled, added = [], []
        for one in self.suggestions:
            support = _support(sheet, one.conditions, self.support)
            cells = sheet.layout.write(sheet.as_written(one.composition), len(sheet.fixed), support)
            filled.append(cells | {c.column: one.conditions[c.name] for c in sheet.conditions if c.column is not None})
            numbers = {"predicted": one.predicted, "sigma": one.sigma}
            for target, (mean, sigma) in one.others.items():
                numbers |= {f"predicted {target}": mean, f"sigma {target}": sigma}
            rounded = {name: float(f"{number:.4g}") for name, number in (numbers | {"score": one.score}).items()}
            remarks = {"never measured": " ".join(one.unmeasured), "outside the family": "yes" if one.beyond else ""}
            added.append(rounded | remarks)
        new = list(dict.fromkeys(key for cells in filled for key in cells if isinstance(key, str)))
        keys = [*range(len(table.columns)), *new]
        rows = [[*map(cells.get, keys), *more.values()] for cells, more in zip(filled, added, strict=True)]
        write_beside(Path(path), table, [*new, *(added[0] if added else ())], rows)


def suggest(
    sheet: Sheet,
    model: Model,
    number: int = 8,
    space: Space | None = None,
    minimise: bool = False,
    at: Mapping[str, str | float] | None = None,
    groups: int = 100,
    evaluations: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    vary: Sequence[str] = (),
    others: Sequence[Objective] = (),
) -> Batch:
    """Promising catalysts that are unlike each other and unlike the pending ones.

    Args:
        sheet: From `read_sheet`.
        model: From `model_for`; it is fitted here.
        number: How many catalysts at most.
        space: What may be suggested; by default the study's own family.
        minimise: Whether low results are better.
        at: Values of conditions. Those neither given nor varied are the best measured row's.
        groups: The paper's model chooses as the paper does, from so many k-means groups.
        evaluations: How many candidates are scored at most.
        seed: Of the search.
        progress: Called with the task, the amount done and the total.
        vary: Conditions to optimise with the composition, among their measured combinations.
        others: Further targets, read from the same file with the same conditions.
    """
    if not 0 < number <= MAX_SUGGESTIONS:
        raise InputError(f"Ask for 1 to {MAX_SUGGESTIONS} catalysts, not {number}.")
    space, objectives = space or Space(), [Objective(sheet, model, minimise), *others]
    grid, wider = space.grids(sheet)
    model.chemistry.descriptors.check(grid.elements)
    shared, settings = _settings(sheet, at or {}, vary, minimise)
    progress("Training", 0, None)
    goals = _goals(objectives, shared)
    goal = TradeOff(goals, paired_results(objectives)) if others else goals[0]
    finder = Finder(sheet, goal, settings, minimise, seed, progress)
    evaluations = evaluations or model.evaluations(len(sheet.y))
    trained, paper = goals[0].model, isinstance(model, PaperForest) and not others
    pool = finder.pool(grid, evaluations, spread=not paper)
    support = _support(sheet, settings[0], sheet.best(minimise).support)
    batch = Batch(sheet, trained, [], shared, support, goals[0].best, grid, pool.scored, [], objectives)
    if not len(pool.X):
        return batch

    progress("Choosing the batch", 0, None)
    if paper:
        features, waiting = np.split(trained.transform(np.vstack([pool.X, finder.pending])), [len(pool.X)])
        chosen = pool.rows(best_of_groups(features, waiting, groups, number, seed))
        batch = replace(batch, groupings=compare_groupings(features, seed))
    else:
        if (places := int(space.beyond * number)) and wider.size > grid.size:
            outside = finder.pool(wider, evaluations // 4, excluded=grid)
            # Leaving the family must promise more than anything within it.
            outside = outside.rows(np.flatnonzero(outside.promise > pool.promise.max()))
            if len(outside.X):
                pool = pool.joined(outside.rows(goal.choose(outside.X, outside.promise, finder.pending, places)))
        chosen = pool.rows(goal.choose(pool.X, pool.promise, finder.pending, number))

    predictions = np.array([one.model.predict(chosen.X, return_std=True) for one in goals]).T
    facts = zip(chosen.X, chosen.settings, predictions, goal.gain(chosen.X), strict=True)
    for (row, setting, (means, sigmas), gain), inside in zip(facts, grid.contains(chosen.amounts), strict=True):
        additives, conditions = as_composition(row[: len(SYMBOLS)]), finder.settings[setting]
        first, *rest = zip(means.tolist(), sigmas.tolist(), strict=True)
        batch.suggestions.append(
            Suggestion(
                write_label(additives, sheet.fixed, _support(sheet, conditions, support)),
                sheet.fixed | additives,
                *first,
                float(gain),
                [symbol for symbol in additives if symbol not in sheet.elements],
                conditions,
                not inside,
                {other.sheet.target: numbers for other, numbers in zip(others, rest, strict=True)},
            )
        )
    return batch


def paired_results(objectives: Sequence[Objective]) -> np.ndarray:
    """A column for each target, of the rows that have them all."""
    results = [{entry.row: entry.result for entry in one.sheet.measured} for one in objectives]
    rows = [row for row in results[0] if all(row in other for other in results)]
    if len(rows) < 2:
        raise InputError(f"{objectives[0].sheet.table.path}: under two rows have all the targets. Leave one out.")
    return np.array([[one[row] for one in results] for row in rows])


def _goals(objectives: Sequence[Objective], shared: Setting) -> list[Goal]:
    first, goals = objectives[0].sheet, []
    if len({one.sheet.target for one in objectives}) < len(objectives) or len(objectives) > MAX_TARGETS:
        raise InputError(f"Give at most {MAX_TARGETS} targets, and each of them once.")
    for one in objectives:
        sheet = one.sheet
        # The result to beat is the best at these conditions, if any was measured there.
        here = [entry.result for entry in sheet.measured if shared.items() <= _setting(sheet, entry.conditions).items()]
        best = float((min if one.minimise else max)(here or sheet.y))
        # Every model takes its rows as the first sheet makes them.
        known = {entry.conditions for entry in first.measured}
        entries = [entry for entry in sheet.measured if entry.conditions in known]
        X, y = first.matrix(entries), np.array([entry.result for entry in entries])
        goals.append(Goal(one.model, X, y, best, one.minimise, sheet.bounds))
    return goals


def _setting(sheet: Sheet, values: Sequence[str | float]) -> Setting:
    return {kind.name: _value(kind, value) for kind, value in zip(sheet.conditions, values, strict=True)}


def _value(kind: Condition, value: str | float) -> str | float:
    """A number, or a kind in the sheet's usual spelling."""
    return kind.levels[kind.encode(value).index(1)] if kind.levels else float(value)


def _support(sheet: Sheet, setting: Setting, otherwise: str) -> str:
    return str(next((setting[kind.name] for kind in sheet.conditions if kind.column is None), otherwise))


def _settings(
    sheet: Sheet, at: Mapping[str, str | float], vary: Sequence[str], minimise: bool
) -> tuple[Setting, list[Setting]]:
    """The conditions that are held, and each setting that may be suggested, those of the best results first."""
    kinds = {fold(kind.name): kind for kind in sheet.conditions}

    def named(option: str, name: str) -> Condition:
        if fold(name) not in kinds:
            hint = nearest(name, [kind.name for kind in sheet.conditions]) if kinds else f"Add --condition '{name}'."
            raise InputError(f"{option}: '{name}' is not one of the named conditions. {hint}")
        return kinds[fold(name)]

    held, varied = _setting(sheet, sheet.best(minimise).conditions), {named("--vary", name).name for name in vary}
    for name, value in at.items():
        kind = named("--at", name)
        if kind.name in varied:
            raise InputError(f"'{kind.name}' is given with --at and with --vary. Keep one.")
        if kind.levels is None and not re.fullmatch(r"[+-]?\d*\.?\d+(e[+-]?\d\d?)?", str(value).strip(), re.I):
            raise InputError(f"--at: '{kind.name}' takes a number such as 250.5, not '{value}'.")
        held[kind.name] = _value(kind, value)
    shared = {name: value for name, value in held.items() if name not in varied}
    ranked = sorted(sheet.measured, key=lambda entry: entry.result, reverse=not minimise)
    measured = dict.fromkeys(entry.conditions for entry in ranked[: None if varied else 1])
    distinct = dict.fromkeys(tuple((_setting(sheet, values) | shared).items()) for values in measured)
    return shared, [dict(items) for items in distinct]
