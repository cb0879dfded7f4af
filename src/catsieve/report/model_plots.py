"""Figures that judge any model: parity, calibration, importance and the learning curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from catsieve.learn.validation import Z90, Scores
from catsieve.report.blocks import Plot
from catsieve.report.style import COLUMN_IN, GREY, bars_size_in, legend, series

# Past this, points are drawn as an image and without bars, which keeps a page small.
MANY_POINTS = 1000


def parity(
    y: np.ndarray,
    mean: np.ndarray,
    quantity: str,
    sigma: np.ndarray | None = None,
    results: Sequence[str] | None = None,
    name: str = "parity",
    observed: str = "Calculated",
) -> Plot:
    """Held-out predictions against the truth. `quantity` carries its unit, as in 'energy (eV)'."""
    scores = Scores.of(y, mean, sigma)
    data: dict[str, Any] = {"observed": y, "predicted": mean}
    data |= {key: value for key, value in (("sigma", sigma), ("result", results)) if value is not None}
    many = len(y) > MANY_POINTS
    bars = None if sigma is None or many else Z90 * sigma

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        ends = [min(y.min(), mean.min()), max(y.max(), mean.max())]
        axes.plot(ends, ends, color=GREY, linewidth=0.8)
        if bars is not None:
            axes.vlines(y, mean - bars, mean + bars, color="0.85", linewidth=0.6, zorder=1)
        axes.scatter(y, mean, s=3 if many else 9, linewidths=0, rasterized=many, zorder=3)
        axes.set(xlabel=f"{observed} {quantity}", ylabel=f"Predicted {quantity}")
        limits = min(axes.get_xlim() + axes.get_ylim()), max(axes.get_xlim() + axes.get_ylim())
        axes.set(xlim=limits, ylim=limits)
        axes.locator_params(nbins=6 if np.abs(limits).max() < 100 else 3)  # total energies are long numbers

    caption = f"Each of {len(y):,} points predicted by a model that had not seen it: "
    caption += f"MAE {scores.mae:.3g}, RMSE {scores.rmse:.3g}, R² {scores.r2:.3f}."
    return Plot(name, caption + ("" if bars is None else " Bars are 90% intervals."), data, draw, (COLUMN_IN, 3.15))


def calibration(y: np.ndarray, mean: np.ndarray, sigma: np.ndarray, name: str = "calibration") -> Plot:
    """How often intervals of each width hold the truth."""
    stated = np.linspace(0.05, 0.95, 19)
    found = np.array([np.mean(np.abs(y - mean) <= z * sigma) for z in ndtri(0.5 + stated / 2)])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        axes.plot(stated, found, marker="o", markersize=3)
        axes.set(xlabel="Stated probability of the interval", ylabel="Share of held-out points inside")

    caption = f"90% intervals hold {Scores.of(y, mean, sigma).coverage90:.0%} of held-out points. "
    caption += "Below the diagonal the model is too sure of itself."
    return Plot(name, caption, {"stated": stated, "found": found}, draw, (COLUMN_IN, 3.15))


def importance(
    names: Sequence[str], values: np.ndarray, measure: str, caption: str, name: str = "importance", most: int = 20
) -> Plot:
    """Bars for the `most` features of the largest size. `measure` labels the axis."""
    order = np.argsort(-np.abs(values), kind="stable")
    shown = order[:most][::-1]
    labels = [names[i] for i in shown]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.barh(range(len(shown)), values[shown], tick_label=labels)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set(xlabel=measure, ymargin=0.01)

    data = {"feature": [names[i] for i in order], "importance": values[order]}
    return Plot(name, caption, data, draw, bars_size_in(labels, measure))


def learning_curve(curve: Sequence[tuple[int, Scores]], quantity: str, name: str = "learning-curve") -> Plot:
    """Errors against the number of training rows, from `learn.validation.learning_curve`."""
    rows = [count for count, _ in curve]
    errors = {"mae": [scores.mae for _, scores in curve], "rmse": [scores.rmse for _, scores in curve]}

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for index, (kind, values) in enumerate(errors.items()):
            axes.plot(rows, values, label=kind.upper(), **series(index))
        axes.set(xlabel="Training rows", ylabel=f"Held-out error of {quantity}", ylim=(0, None))
        legend(figure)

    caption = "Held-out error as the training set grows. While it still falls, more data will help."
    return Plot(name, caption, {"training_rows": rows, **errors}, draw)
