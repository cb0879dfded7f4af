"""Evaluate a tree, fit its constants by least squares, and give its description length.

That is half the BIC plus the prior cost of each operator, with errors of one size in all rows.

Most random trees overflow somewhere: call these under `np.errstate(all="ignore")`, which is too slow to enter here.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from catsieve.formulas.symbolic.trees import CONSTANTS, OPERATORS, VARIABLES, Tokens, fill_constants, prior_cost

# Errors below this share of the target are rounding. Such fits tie, so that the simplest of them wins.
EXACT = 1e-11


class Data:
    """The distinct rows, each weighted by the root of its count: the same squared error for less work."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x, which, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
        self.y = np.bincount(which.ravel(), y) / counts
        self.columns = columns_of(self.x)
        self.weighted = len(self.y) < len(y)
        self.weight = np.sqrt(counts)
        self.n = len(y)
        self.within = float(np.sum((y - self.y[which.ravel()]) ** 2))
        self.floor = EXACT**2 * float(y @ y) + 1e-300
        self.work = 0
        """Nodes evaluated so far: a clock that runs alike on every machine."""

    def bic(self, sse: float, constants: int) -> float:
        return self.n * (math.log(2 * math.pi * sse / self.n) + 1) + (constants + 1) * math.log(self.n)

    def sse_at(self, bic: float, constants: int) -> float:
        """The inverse of `bic`."""
        return math.exp(min((bic - self.bic(1.0, constants)) / self.n, 700))


class Fit(NamedTuple):
    """A tree whose constants are named in order of first use, with their values and its scores."""

    tree: str
    values: Sequence[float]
    sse: float
    bic: float
    length: float

    @property
    def tokens(self) -> Tokens:
        return fill_constants(self.tree, self.values)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """NaN where the formula is undefined."""
        with np.errstate(all="ignore"):
            return Program(self.tree, columns_of(x)).run(self.values) + np.zeros(len(x))


NO_FIT = Fit("", (), math.inf, math.inf, math.inf)


def columns_of(x: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(VARIABLES, np.ascontiguousarray(x.T, dtype=float), strict=False))


class Program:
    """A tree made ready for many runs. The parts without constants are computed once."""

    def __init__(self, tree: str, columns: dict[str, np.ndarray], every_slope: bool = False) -> None:
        self.nodes: list[Any] = [None] * len(tree)
        self.slots: list[tuple[int, int]] = []
        self.steps: list[tuple[int, Any, int]] = []
        self.varies = varies = [every_slope] * len(tree)
        stack: list[int] = []
        nodes, first = self.nodes, ord(CONSTANTS[0])
        for i in range(len(tree) - 1, -1, -1):
            symbol = tree[i]
            if operator := OPERATORS.get(symbol):
                stack.pop()
                right = stack.pop() if len(operator.slopes) == 2 else 0
                if varies[i + 1] or (right and varies[right]):
                    varies[i] = True
                    self.steps.append((i, operator, right))
                else:
                    nodes[i] = operator.apply(nodes[i + 1], nodes[right]) if right else operator.apply(nodes[i + 1])
            elif symbol in columns:
                nodes[i] = columns[symbol]
            else:
                varies[i] = True
                self.slots.append((i, ord(symbol) - first))
            stack.append(i)

    def run(self, values: Sequence[float] | np.ndarray) -> Any:
        nodes, values = self.nodes, np.asarray(values)
        for i, constant in self.slots:
            nodes[i] = values[constant]
        for i, operator, right in self.steps:
            nodes[i] = operator.apply(nodes[i + 1], nodes[right]) if right else operator.apply(nodes[i + 1])
        return nodes[0]

    def slopes(self, weight: np.ndarray) -> list[Any]:
        """The weighted derivative of the last run's result by each node that varies."""
        nodes, varies = self.nodes, self.varies
        slopes: list[Any] = [weight] * len(nodes)
        for i, operator, right in reversed(self.steps):
            if not right:
                slopes[i + 1] = operator.slopes[0](slopes[i], nodes[i], nodes[i + 1])
                continue
            if varies[i + 1]:
                slopes[i + 1] = operator.slopes[0](slopes[i], nodes[i], nodes[i + 1], nodes[right])
            if varies[right]:
                slopes[right] = operator.slopes[1](slopes[i], nodes[i], nodes[i + 1], nodes[right])
        return slopes

    def jacobian(self, weight: np.ndarray, constants: int) -> np.ndarray:
        """The same by each constant, one a row."""
        slopes, rows = self.slopes(weight), np.zeros((constants, len(weight)))
        for i, constant in self.slots:
            rows[constant] += slopes[i]
        return rows


def fit(data: Data, tree: str, start: Sequence[float], useless_sse: float = math.inf, iterations: int = 30) -> Fit:
    """Levenberg-Marquardt from `start`. It stops early once it cannot hope to get below `useless_sse`."""
    program, values, k = Program(tree, data.columns), np.array(start), len(start)

    def misfit(values: np.ndarray) -> tuple[np.ndarray, float]:
        data.work += len(tree) + 8
        residual = data.y - program.run(values)
        if data.weighted:
            residual *= data.weight
        return residual, float(residual.dot(residual)) + data.within + data.floor

    residual, sse = misfit(values)
    if not sse < 1e300:
        return Fit(tree, start, math.inf, math.inf, math.inf)
    damping = 1e-10
    for iteration in range(iterations if k else 0):
        data.work += len(tree) + 8
        jacobian = program.jacobian(data.weight, k)
        gram, pull = jacobian.dot(jacobian.T), jacobian.dot(residual)
        diagonal = gram.diagonal() + 1e-300
        before = sse
        while damping < 1e5:
            gram.flat[:: k + 1] = diagonal * (1 + damping)
            step = dposv(gram, pull)[1]
            gain = float(step.dot(pull))
            # Far from the optimum the linear forecast is lost in rounding, so it is trusted only to 1 part in 1e6.
            if not gain > 0.02 * sse / data.n or (damping < 1e-6 and sse - gain > 1.5 * useless_sse + 1e-6 * sse):
                break
            trial_residual, trial_sse = misfit(trial := values + step)
            if trial_sse < sse:
                values, residual, sse, damping = trial, trial_residual, trial_sse, max(damping / 30, 1e-13)
                break
            damping = max(damping * 30, 1e-4)
        if sse == before or (iteration and sse * (sse / before) ** 6 > useless_sse):
            break
    bic = data.bic(sse, k)
    return Fit(tree, values.tolist(), sse, bic, bic / 2 + prior_cost(tree))
