"""The page of `lab explain`, with the figures of Wang et al., Nat. Commun. 14, 5861 (2023)."""

import re
from dataclasses import astuple, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from scipy.stats import rankdata

from catsieve.lab.effects import FEWEST_CATALYSTS
from catsieve.lab.elements import SYMBOLS, built_in
from catsieve.lab.explain import Explanation, Shap
from catsieve.lab.goals import on_front
from catsieve.lab.models import PaperForest
from catsieve.lab.sheet import Sheet
from catsieve.lab.suggest import Batch, paired_results
from catsieve.report import model_plots
from catsieve.report.blocks import Block, Facts, Grid, PageSection, Plot, Text
from catsieve.report.page import write_page
from catsieve.report.point_names import error_bars, name_points
from catsieve.report.style import BLUE, COLUMN_IN, GREY, PAGE_IN, SMALL_PT, VERMILION, bars_size_in, legend, letter

_MOST_FEATURES = 12
_MOST_PROBLEMS = 100
_MOST_EFFECTS = 25
_MOST_NOTE_LENGTH = 200


def write_explanation(path: Path | str, found: Explanation) -> None:
    """Write one page that needs no network, and in a folder beside it each figure with its numbers."""
    dependence = {_in_words(name): curve for name, curve in found.dependence.items()}
    found = replace(found, names=[_in_words(name) for name in found.names], dependence=dependence)
    sheet, held = found.sheet, found.held_out
    reading: list[Block] = [Text(line) for line in sheet.describe()]
    reading += [Text(f"Left out: {problem.message}", warning=True) for problem in sheet.problems[:_MOST_PROBLEMS]]
    leaders = [sheet.measured[row] for row in found.ranking[:10]]
    best = Grid(
        ["Row", "Catalyst", *(kind.name for kind in sheet.conditions), sheet.target],
        [[sheet.table.row_numbers[e.row], sheet.label(e), *e.conditions, e.result] for e in leaders],
        "The best measured catalysts",
    )
    name = "Extra-Trees" if isinstance(found.model, PaperForest) else "The default ensemble"
    accuracy: list[Block] = [
        Text(f"{name}, in five folds that keep all rows of a composition together."),
        model_plots.parity(held.y, held.mean, sheet.target, held.sigma, observed="Measured"),
        model_plots.calibration(held.y, held.mean, held.sigma),
    ]
    causes: list[Block] = [
        Text(
            "These figures describe an Extra-Trees model, in which a descriptor stands for its sum over the elements, "
            "weighted by molar amount. They show what the model relies on, which need not be a cause."
        ),
        model_plots.importance(found.names, found.importance, "Share of the variance explained", "Feature importance."),
        _dependence(found),
    ]
    if found.shap is None:
        causes.append(
            Text("The SHAP figures need the optional package: pip install '.[shap]' in the clone.", warning=True)
        )
    else:
        causes.append(_shap_summary(found, found.shap))
        causes += [_waterfall(found, found.shap, place) for place in (0, 1, 2, len(found.rows) - 1)]
    sections = [
        PageSection("Which elements help", _effects(found)),
        PageSection("How the sheet was read", reading),
        PageSection("What was measured", [_history(found), best, _periodic_table(found), _radar(found)]),
        PageSection("How well it can be predicted", accuracy),
        PageSection("What matters", causes),
        PageSection("Groups of promising candidates", _groups(found)),
    ]
    _write(Path(path), sheet, sections)


def write_trade_off(path: Path | str, batch: Batch) -> None:
    """Write a page that shows the suggestions among the measured catalysts, for each pair of targets."""
    results, names = paired_results(batch.objectives), [one.sheet.target for one in batch.objectives]
    front = on_front(results * [-1 if one.minimise else 1 for one in batch.objectives])
    suggested = np.array([[(one.predicted, one.sigma), *one.others.values()] for one in batch.suggestions])

    def plot(x: int, y: int) -> Plot:
        def draw(figure: Figure) -> None:
            axes = figure.subplots()
            axes.scatter(results[~front, x], results[~front, y], s=9, color=GREY, linewidths=0, label="Measured")
            axes.scatter(results[front, x], results[front, y], s=18, marker="s", color=BLUE, label="On the front")
            (across, across_sigma), (up, up_sigma) = suggested[:, x].T, suggested[:, y].T
            axes.errorbar(
                across, up, up_sigma, across_sigma, "^", color=VERMILION, elinewidth=0.4, label="Suggested, ± σ"
            )
            ways = ["lower" if batch.objectives[at].minimise else "higher" for at in (x, y)]
            axes.set(xlabel=f"{names[x]} ({ways[0]} is better)", ylabel=f"{names[y]} ({ways[1]} is better)")
            legend(figure)
            points = [(*point, str(number)) for number, point in enumerate(zip(across, up, strict=True), 1)]
            name_points(axes, points, error_bars(across, up, across_sigma, up_sigma), fontweight="bold")

        data: dict[str, Any] = {"kind": [*np.where(front, "front", "measured"), *["suggested"] * len(suggested)]}
        for at in (x, y):
            data[names[at]] = np.append(results[:, at], suggested[:, at, 0])
            data[f"sigma of {names[at]}"] = np.append(np.full(len(results), np.nan), suggested[:, at, 1])
        caption = "No measured catalyst beats one on the front in every target."
        return Plot(f"trade-off-{x + 1}-{y + 1}", caption, data, draw, (COLUMN_IN, 3.2))

    rows = [[at + 1, one.label, *suggested[at, :, 0]] for at, one in enumerate(batch.suggestions)]
    plots = [plot(*pair) for pair in combinations(range(len(names)), 2)]
    _write(Path(path), batch.sheet, [PageSection("The trade-off", [*plots, Grid(["", "Suggested", *names], rows)])])


def figures_beside(page: Path) -> Path:
    return page.with_name(f"{page.stem}-figures")


def _write(path: Path, sheet: Sheet, sections: list[PageSection]) -> None:
    # What stands above the header, such as a warning that the numbers are made up, goes with every figure.
    title, notes = f"{sheet.table.path.name}: {sheet.target}", " ".join(sheet.table.notes)[:_MOST_NOTE_LENGTH]
    write_page(path, title, sections, figures=figures_beside(path), caveat=notes)


def _in_words(feature: str) -> str:
    """A built-in descriptor loses its unit, which its weighted sum does not have. Users' names stay as they are."""
    if feature not in built_in().columns:
        return feature
    return re.sub(r"_(K|kJ_mol|g_cm3|A|eV|muB)$", "", feature).replace("_", " ")


def _effects(found: Explanation) -> list[Block]:
    effects, target = found.effects, found.sheet.target
    shown = [effect for effect in effects if effect.catalysts >= FEWEST_CATALYSTS]
    shown = [effect for effect in shown if effect in sorted(shown, key=lambda one: -abs(one.change))[:_MOST_EFFECTS]]
    colour_of = {"helps": BLUE, "harms": VERMILION}
    colours = [colour_of.get(effect.verdict, GREY) for effect in shown]
    named = {verdict: ", ".join(one.element for one in effects if one.verdict == verdict) for verdict in colour_of}

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        changes, errors = [effect.change for effect in shown], [effect.sigma for effect in shown]
        axes.barh(
            [effect.element for effect in shown], changes, xerr=errors, color=colours, error_kw={"linewidth": 0.7}
        )
        axes.axvline(0, color="0.3", linewidth=0.8)
        axes.invert_yaxis()
        axes.set(xlabel=f"Change of {target}")
        legend(figure, [Patch(color=colour, label=name) for name, colour in (colour_of | {"unclear": GREY}).items()])

    columns = ["Element", "Compared", "Catalysts", f"Change of {target}", "±", "P(helps)", "Verdict"]
    rows = [list(astuple(effect)) for effect in effects]
    data = {name: [getattr(effect, name) for effect in effects] for name in vars(effects[0])}
    caption = "The predicted change, with its standard error."
    return [
        Facts({verdict.capitalize(): elements or "none clearly" for verdict, elements in named.items()}),
        Text(
            "Each element is judged in the measured catalysts that hold it, by what the model predicts when it is "
            "taken out. Elements that were only ever used together cannot be told apart."
        ),
        Plot("effects", caption, data, draw, bars_size_in([effect.element for effect in shown], target)),
        Grid(columns, rows, cards=True),
    ]


def _history(found: Explanation) -> Plot:
    sheet = found.sheet
    rounds, axis = found.rounds, "Iteration"
    if rounds is None:
        rounds, axis = np.array([sheet.table.row_numbers[entry.row] for entry in sheet.measured], float), "Row"
        first = np.arange(len(rounds)) < max(len(rounds) // 5, 1)
    else:
        first = rounds == np.nanmin(rounds)
    novel = (sheet.amounts[:, ~sheet.amounts[first].any(axis=0)] > 0).any(axis=1)
    order = np.lexsort((sheet.y if found.minimise else -sheet.y, rounds))
    record = (np.minimum if found.minimise else np.maximum).accumulate(sheet.y[order])
    start = "the first iteration" if axis == "Iteration" else "the first fifth of the sheet"

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        style: dict[str, Any] = {"s": 10, "linewidths": 0, "rasterized": len(rounds) > model_plots.MANY_POINTS}
        axes.scatter(rounds[~novel], sheet.y[~novel], color="0.6", label=f"Only elements of {start}", **style)
        axes.scatter(
            rounds[novel], sheet.y[novel], color=VERMILION, marker="^", label="With an element unseen then", **style
        )
        axes.step(rounds[order], record, where="post", color=BLUE, label="Best so far", zorder=0)
        axes.set(xlabel=axis, ylabel=sheet.target)
        axes.locator_params("x", integer=True)
        legend(figure)

    data = {axis.lower(): rounds, "measured": sheet.y, "unseen_element": novel}
    return Plot("history", f"Every result, and the best so far, by {axis.lower()}.", data, draw, (COLUMN_IN, 3.0))


def _periodic_table(found: Explanation) -> Plot:
    sheet = found.sheet
    counts = np.count_nonzero(sheet.amounts[np.unique(sheet.groups, return_index=True)[1]], axis=0)
    columns, rows = built_in().numbers("group"), built_in().numbers("period")
    for first, last in (("La", "Lu"), ("Ac", SYMBOLS[-1])):
        series = slice(SYMBOLS.index(first), SYMBOLS.index(last) + 1)
        columns[series], rows[series] = 3 + np.arange(len(columns[series])), rows[series] + 2.4
    shade = LogNorm(0.5, max(counts.max(), 2))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for symbol, count, x, y in zip(SYMBOLS, counts, columns, rows, strict=True):
            level = float(shade(count)) if count else 0.0
            colour = colormaps["Blues"](level) if count else "0.96"
            axes.add_patch(Rectangle((x - 0.47, y - 0.47), 0.94, 0.94, color=colour, linewidth=0))
            ink = "white" if level > 0.6 else "black" if count else "0.6"
            axes.text(x, y, f"{symbol}\n{count or ''}", ha="center", va="center", fontsize=SMALL_PT, color=ink)
        axes.set(xlim=(0.4, 18.6), ylim=(10, 0.4), aspect="equal")
        axes.axis("off")

    caption = "How many measured compositions hold each element."
    return Plot("elements", caption, {"element": SYMBOLS, "compositions": counts}, draw, (PAGE_IN, 3.8))


def _radar(found: Explanation) -> Plot:
    """The record holders from the start to today, or else the three best."""
    sheet, chemistry = found.sheet, found.model.chemistry
    sums = chemistry.moles(sheet.X) @ chemistry.descriptors.values
    shares = (rankdata(sums, axis=0) / len(sums))[:, :_MOST_FEATURES]
    names = [_in_words(name) for name in chemistry.descriptors.names[:_MOST_FEATURES]]
    shown = {int(row): f"Rank {rank}" for rank, row in enumerate(found.ranking[:3], 1)}
    if found.rounds is not None:
        stages = np.nanquantile(found.rounds, [0, 0.25, 0.5, 0.75, 1], method="nearest")
        records = [int(found.ranking[np.argmax(found.rounds[found.ranking] <= stage)]) for stage in stages]
        shown = {row: f"Iteration {found.rounds[row]:g}" for row in records}
    angles = np.linspace(0, 2 * np.pi, len(names) + 1)
    lines = (len(shown) + 1) // 2

    def draw(figure: Figure) -> None:
        for place, (row, title) in enumerate(shown.items(), 1):
            axes = figure.add_subplot(lines, min(len(shown), 2), place, projection="polar")
            axes.fill(angles, np.append(shares[row], shares[row, 0]), alpha=0.4, facecolor=BLUE, edgecolor=BLUE)
            axes.set_xticks(angles[:-1], names, fontsize=SMALL_PT)
            axes.tick_params(axis="x", pad=-1)
            for label, side in zip(axes.get_xticklabels(), np.sign(np.cos(angles).round(3)).astype(int), strict=False):
                label.set_horizontalalignment(("center", "left", "right")[side])
            axes.set(ylim=(0, 1), yticks=[0.5], yticklabels=[])
            axes.spines["polar"].set_color("0.8")
            axes.set_title(f"{title}: {sheet.y[row]:g}\n{sheet.label(sheet.measured[row])}", fontweight="bold")

    data = {"descriptor": names, **{title: shares[row] for row, title in shown.items()}}
    caption = "Descriptor sums of the best catalysts, as ranks among all measured rows; the inner ring is the median."
    return Plot("radar", caption, data, draw, (PAGE_IN, 2.6 * lines))


def _dependence(found: Explanation) -> Plot:
    curves = found.dependence

    def draw(figure: Figure) -> None:
        panels = figure.subplots(2, 3, sharey=True).ravel()
        for axes, (name, curve) in zip(panels, curves.items(), strict=False):
            axes.plot(*curve, marker=".")
            axes.set(xlabel=name)
        for axes in panels[len(curves) :]:
            axes.remove()
        figure.supylabel(found.sheet.target)

    data = {
        "feature": [name for name, (values, _) in curves.items() for _ in values],
        "value": np.concatenate([values for values, _ in curves.values()]),
        "predicted": np.concatenate([means for _, means in curves.values()]),
    }
    return Plot(
        "dependence",
        "Partial dependence: the mean prediction as one feature, or its sum, is swept.",
        data,
        draw,
        (PAGE_IN, 3.6),
    )


def _shap_summary(found: Explanation, shap: Shap) -> Plot:
    order = np.argsort(np.abs(shap.values).mean(axis=0), kind="stable")[-_MOST_FEATURES:]
    ranks = rankdata(found.features, axis=0) / len(found.rows)
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(found.rows))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        heights = np.arange(len(order)) + jitter[:, None]
        points = axes.scatter(shap.values[:, order], heights, 10, ranks[:, order], cmap="viridis", linewidths=0)
        axes.axvline(0, color="0.5", linewidth=0.8)
        axes.set_yticks(range(len(order)), [found.names[i] for i in order])
        axes.set(xlabel=f"SHAP value: change of {found.sheet.target}")
        figure.colorbar(points, label="Feature value, from low to high", ticks=[])

    caption = f"SHAP summary of {len(found.rows)} measured rows; the base value is {shap.base:.3g}."
    data = {found.names[i]: shap.values[:, i] for i in order[::-1]}
    return Plot("shap-summary", caption, data, draw, (PAGE_IN, 0.7 + 0.24 * len(order)))


def _waterfall(found: Explanation, shap: Shap, place: int) -> Plot:
    entry, values = found.sheet.measured[found.rows[place]], shap.values[place]
    order = np.argsort(np.abs(values), kind="stable")
    shown, rest = order[-_MOST_FEATURES:], order[:-_MOST_FEATURES]
    names = [f"{found.names[i]} = {found.features[place, i]:.3g}" for i in shown]
    steps = values[shown]
    if len(rest):
        names, steps = [f"{len(rest)} other features", *names], np.append(values[rest].sum(), steps)
    ends = shap.base + np.cumsum(steps)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        colours = [VERMILION if step > 0 else BLUE for step in steps]
        bars = axes.barh(range(len(steps)), steps, left=ends - steps, color=colours, tick_label=names)
        axes.bar_label(bars, [f"{step:+.2g}".replace("-", "−") for step in steps], padding=2, fontsize=SMALL_PT)
        axes.axvline(shap.base, color="0.5", linewidth=0.8)
        axes.use_sticky_edges = False
        axes.set(xlabel=found.sheet.target, xmargin=0.12)

    caption = (
        f"SHAP waterfall of {found.sheet.label(entry)}, measured at {entry.result:g}: "
        f"from the base value {shap.base:.3g} to the fitted {ends[-1]:.3g}."
    )
    data = {"feature": names, "shap": steps}
    return Plot(f"shap-waterfall-{place + 1}", caption, data, draw, bars_size_in(names, found.sheet.target))


def _groups(found: Explanation) -> list[Block]:
    batch = found.batch
    if not batch.suggestions:
        return [Text("Every candidate of the space is measured or pending. Give a wider one with --space.")]
    rows = [[s.label, s.predicted, s.sigma, s.score, " ".join(s.unmeasured)] for s in batch.suggestions]
    columns = ["Catalyst", "Predicted", "Sigma", "Expected improvement", "Never measured"]
    data = {name: [getattr(g, name) for g in batch.groupings] for name in ("groups", "inertia", "silhouette")}

    def draw(figure: Figure) -> None:
        panels = figure.subplots(2, sharex=True)
        for axes, name in zip(panels, ("inertia", "silhouette"), strict=True):
            axes.plot(data["groups"], data[name], marker="o")
            axes.set(ylabel=name.capitalize())
        panels[-1].set(xlabel="k-means groups")
        letter(panels)
        figure.align_ylabels()

    return [
        Text(
            f"The paper's way to a batch: Extra-Trees ranks the space ({batch.grid.describe(found.sheet.measure)}), "
            "k-means groups the top, and each group offers its best. For the batch to make, run `lab suggest`."
        ),
        Plot("groups", "The elbow and the silhouette, to check the number of groups.", data, draw, (COLUMN_IN, 3.0)),
        Grid(columns, rows, "The best of the leading groups"),
    ]
