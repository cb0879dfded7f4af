"""Sections for the interpretable models and for formulas."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from catsieve.formulas.interpretable.protocol import FOREST, NET, Analysis, Selection
from catsieve.formulas.symbolic.summary import Equation
from catsieve.report import model_plots
from catsieve.report.blocks import Block, Grid, PageSection, Plot, Text
from catsieve.report.style import GREY, legend, plain_log, series


def score_grid(analysis: Analysis, group: str | None) -> Grid:
    columns = ["Model", "RMSE, 5-fold", "MAE, 5-fold", "R², 5-fold"]
    columns += [f"{error}, {group} left out" for error in ("RMSE", "MAE") if analysis.groups]
    rows = [
        [m.name, *_figures(m.five_fold.rmse, m.five_fold.mae), m.five_fold.r2]
        + (_figures(m.group_out.rmse, m.group_out.mae) if m.group_out else [])
        for m in analysis.models
    ]
    caption = f"Held-out errors on {len(analysis.y):,} rows, {analysis.distinct_rows:,} of them distinct."
    return Grid(columns, rows, caption)


def analysis_sections(
    analysis: Analysis,
    quantity: str,
    group: str | None,
    results: Sequence[str] | None = None,
    notes: Sequence[str] = (),
    observed: str = "Observed",
) -> list[PageSection]:
    """Errors, parity and learning curves; then selection and importance. `quantity` names the target and its unit."""
    method = "Rows with equal features stay on one side of every split, and each model makes its choices inside the "
    method += f"folds. The lowest five-fold error is that of: {analysis.best}."
    errors: list[Block] = [*map(Text, notes), Text(method), score_grid(analysis, group)]
    for model in map(analysis.model, dict.fromkeys((NET, FOREST, analysis.best))):
        name = model.name.lower().replace(" ", "-")
        for predicted, how, suffix in (
            (model.predicted, "five folds", ""),
            (model.group_out_predicted, f"each {group} left out", "-group-out"),
        ):
            if predicted is not None:
                plot = model_plots.parity(
                    analysis.y, predicted, quantity, None, results, f"parity-{name}{suffix}", observed
                )
                errors.append(titled(plot, f"{model.name}, {how}"))
        if model.learning_curve:
            curve = model_plots.learning_curve(model.learning_curve, quantity, f"learning-curve-{name}")
            errors.append(titled(curve, model.name))
    return [
        PageSection("Interpretable models", errors),
        PageSection("Which features matter", _feature_blocks(analysis, quantity, group)),
    ]


def equation_section(found: Equation, target: str, notes: Sequence[str] = ()) -> PageSection:
    sizes = [member.complexity for member in found.front]
    errors = {"rmse": [m.rmse for m in found.front], "held_out_rmse": [m.held_out_rmse for m in found.front]}

    scale = "linear" if any(0 in values for values in errors.values()) else "log"

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for index, (values, label) in enumerate(zip(errors.values(), ("All rows", "Held-out rows"), strict=True)):
            axes.plot(sizes, values, label=label, **series(index))
        axes.axvline(found.complexity, color=GREY, linewidth=0.8)
        axes.set(xlabel="Nodes in the formula", ylabel=f"RMSE of {target}", yscale=scale)
        axes.locator_params("x", integer=True)
        if scale == "log":
            plain_log(axes.yaxis)
        legend(figure)

    caption = "Error against complexity. The line marks the shortest description."
    return PageSection(
        "Formula",
        [
            *(Text(warning, warning=True) for warning in found.warnings),
            *map(Text, notes),
            Text(f"{target} = {found.text}"),
            Grid(("Syntax", "Formula"), [("SymPy", found.expression), ("LaTeX", found.latex)]),
            Text(
                f"RMSE {found.rmse:.3g} on all rows and {found.held_out.rmse:.3g} on the {found.held_out.count} that "
                f"the search did not see, where the sampled formulas differ by {found.spread:.2g}."
            ),
            Plot("equation-front", caption, {"nodes": sizes, **errors}, draw),
            Grid(
                ("Nodes", "RMSE", "Held-out RMSE", "Description length", "Formula"),
                [(m.complexity, *_figures(m.rmse, m.held_out_rmse), m.description_length, m.text) for m in found.front],
                digits=1,
            ),
            Grid(("Share", "Formula"), [(s.share, s.text) for s in found.samples], "The formulas sampled most.", 2),
        ],
    )


def _figures(*errors: float) -> list[str]:
    """In significant figures, since a target may be in any unit."""
    return [f"{error:#.3g}".rstrip(".") for error in errors]


def titled(plot: Plot, title: str) -> Plot:
    return replace(plot, caption=f"{title}. {plot.caption}")


def _feature_blocks(analysis: Analysis, quantity: str, group: str | None) -> list[Block]:
    selection = analysis.selection
    steps = [
        (step, name, "yes" if name in selection.kept else "no", selection.share_of_folds.get(name, 0.0))
        for step, name in enumerate(selection.order, 1)
    ]
    rankings = (
        (
            analysis.importance,
            f"Rise in RMSE of {quantity}",
            "What the random forest loses on held-out rows when a feature is shuffled. Features that move together "
            "stand in for each other, so each may look unimportant.",
            "importance-random-forest",
        ),
        (
            analysis.net_terms,
            f"Change in {quantity} per standard deviation",
            f"The Elastic Net (α = {analysis.net_alpha:.2g}) keeps {len(analysis.net_terms)} of "
            f"{analysis.secondary_features} secondary features.",
            "importance-elastic-net",
        ),
    )
    return [
        _selection_plot(selection, quantity, group),
        Grid(("Step", "Feature", "Kept", "Share of folds that kept it"), steps, "The selection on all rows.", 1),
        *(
            model_plots.importance(list(values), np.array(list(values.values())), measure, caption, name)
            for values, measure, caption, name in rankings
            if values
        ),
    ]


def _selection_plot(selection: Selection, quantity: str, group: str | None) -> Plot:
    counts = list(range(1, len(selection.rmse) + 1))
    curves = {"five_fold_rmse": selection.rmse}
    if selection.group_out_rmse:
        curves["group_out_rmse"] = selection.group_out_rmse

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for index, values in enumerate(curves.values()):
            axes.plot(counts, values, label=("Five folds", f"Each {group} left out")[index], **series(index))
        axes.set(xlabel="Features selected", ylabel=f"Held-out RMSE of {quantity}", ylim=(0, None))
        axes.locator_params("x", integer=True)
        legend(figure)

    caption = "Sequential selection for the random forest. Each fold chose its features from its own training rows."
    return Plot("feature-selection", caption, {"features": counts, **curves}, draw)
