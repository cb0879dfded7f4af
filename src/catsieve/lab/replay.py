"""`lab replay`: the loop on a fully measured sheet, as if its results were unknown."""

from dataclasses import dataclass

import numpy as np

from catsieve.display import Tabular
from catsieve.errors import InputError
from catsieve.lab.batch import best_of_groups
from catsieve.lab.goals import Goal
from catsieve.lab.models import Model, PaperForest
from catsieve.lab.sheet import MIN_CATALYSTS, Sheet
from catsieve.progress import Progress, silent

_PAPER_POOL, _PAPER_GROUPS = 3000, 100


@dataclass(frozen=True)
class Round:
    """Means over the repeats, after so many experiments."""

    experiments: int
    found: float
    """How many of the sheet's top rows are among them."""
    random_found: float
    best: float
    random_best: float


@dataclass(frozen=True, eq=False)
class LabReplay(Tabular):
    ROWS = "rounds"

    top: int
    """How many rows count as the best."""
    rounds: list[Round]
    found: list[int]
    """At the end of each repeat."""
    orders: list[list[int]]
    """The rows that each repeat asked for, counted from 0 among those under the header."""


def replay(
    sheet: Sheet,
    model: Model,
    minimise: bool = False,
    start: int = 8,
    number: int = 8,
    batches: int = 7,
    repeats: int = 5,
    top_share: float = 0.01,
    seed: int = 0,
    progress: Progress = silent,
) -> LabReplay:
    """Choose batches among the sheet's rows as `suggest` does, seeing a result only once its row is chosen.

    Args:
        sheet: From `read_sheet`. Its measured rows are the space.
        model: From `model_for`; it is fitted afresh for each batch.
        minimise: Whether low results are better.
        start: How many random rows each repeat starts from.
        number: The size of a batch.
        batches: How many follow the start.
        repeats: How many random starts are tried.
        top_share: The share of the rows that counts as the best.
        seed: Of the first repeat; the others count up from it.
        progress: Called with the task, the amount done and the total.
    """
    sizes = start + number * np.arange(batches + 1)
    if start < MIN_CATALYSTS or sizes[-1] > len(sheet.y):
        raise InputError(
            f"{sheet.table.path} has {len(sheet.y)} results, and this replay needs {sizes[-1]}, of which at least "
            f"{MIN_CATALYSTS} at the start. Change --start, --number or --batches."
        )
    better = -sheet.y if minimise else sheet.y
    is_top = better >= np.sort(better)[-max(round(top_share * len(better)), 1)]
    orders, shuffles = [], []
    for repeat in range(repeats):
        shuffles.append(np.random.default_rng(seed + repeat).permutation(len(better)))
        known = shuffles[-1][:start]
        if len(np.unique(sheet.groups[known])) < 2:
            raise InputError(f"The {start} rows at the start are all one composition. Raise --start.")
        for batch in range(batches):
            progress("Replaying", repeat * batches + batch, repeats * batches)
            known = np.append(known, _next_rows(sheet, model, known, minimise, number, seed + repeat))
        orders.append(known)

    def best(tries: list[np.ndarray], size: int) -> float:
        return float(np.mean([sheet.y[rows[better[rows[:size]].argmax()]] for rows in tries]))

    found = is_top[np.array(orders)].cumsum(axis=1)
    rounds = [
        Round(size, float(found[:, size - 1].mean()), size * is_top.mean(), best(orders, size), best(shuffles, size))
        for size in sizes.tolist()
    ]
    asked = [[sheet.measured[row].row for row in order] for order in orders]
    return LabReplay(int(is_top.sum()), rounds, found[:, -1].tolist(), asked)


def _next_rows(sheet: Sheet, model: Model, known: np.ndarray, minimise: bool, number: int, seed: int) -> np.ndarray:
    X, y = sheet.X[known], sheet.y[known]
    goal = Goal(model, X, y, y.min() if minimise else y.max(), minimise, sheet.bounds)
    rest = np.setdiff1d(np.arange(len(sheet.y)), known)
    promise = goal.promise(sheet.X[rest])
    if isinstance(model, PaperForest):
        top = rest[np.argsort(-promise, kind="stable")[:_PAPER_POOL]]
        features = goal.model.transform(sheet.X[top])
        return top[best_of_groups(features, features[:0], _PAPER_GROUPS, number, seed)]
    return rest[goal.choose(sheet.X[rest], promise, X[:0], number)]
