"""The report's account of the search: how it got there, and how far its surrogate can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from catsieve.campaign.ledger import Ledger
from catsieve.commands.listing import Row
from catsieve.learn.validation import Scores
from catsieve.records import Findings
from catsieve.report.blocks import Block, Grid, Plot, Text
from catsieve.report.model_plots import calibration, parity
from catsieve.report.style import COLUMN_IN, GREY, letter
from catsieve.search.budget import is_calculation
from catsieve.search.prior import load_prior
from catsieve.search.surrogate import held_out


def progress_blocks(ledger: Ledger, listed: Sequence[Row]) -> list[Block]:
    spent = np.cumsum([is_calculation(entry.result) for entry in ledger.entries])
    labels = [(int(count), row) for count, row in zip(spent, listed, strict=True) if not row.not_a_label]
    if not labels:
        return [Text("There is no result under the campaign's Method yet.")]
    tolerance_eV, groups = ledger.campaign.config.search.tolerance_eV, set(ledger.campaign.system.groups())
    calculations, above_eV = [count for count, _ in labels], [row.above_best_eV or 0.0 for _, row in labels]
    reached: set[str | None] = set()
    counts = []
    for (_, row), gap_eV in zip(labels, above_eV, strict=True):
        if gap_eV <= tolerance_eV and row.group in groups:
            reached.add(row.group)
        counts.append(len(reached))

    def draw(figure: Figure) -> None:
        upper, lower = figure.subplots(2, sharex=True)
        upper.step([0, *calculations, spent[-1]], [0, *counts, counts[-1]], where="post")
        upper.axhline(len(groups), color=GREY, linewidth=0.8, linestyle="--")
        upper.set(ylabel=f"Groups within\n{tolerance_eV:g} eV of their best", ylim=(0, None))
        upper.locator_params(integer=True)
        lower.scatter(calculations, above_eV, s=9, alpha=0.7, linewidths=0)
        lower.set(xlabel="Calculations spent", ylabel="Energy above the\ngroup's best (eV)")
        lower.set_ylim(np.array([-0.05, 1.05]) * max(tolerance_eV, *above_eV))
        letter([upper, lower])
        figure.align_ylabels()

    data = {
        "result": [row.result for _, row in labels],
        "key": [row.key for _, row in labels],
        "calculations": calculations,
        "above_best_eV": above_eV,
        "groups_at_best": counts,
    }
    caption = "Progress, measured against the best known today, which need not be the minimum. Imports cost nothing."
    return [Plot("progress", caption, data, draw, (COLUMN_IN, 3.4))]


def quality_blocks(ledger: Ledger, findings: Findings) -> list[Block]:
    tested = held_out(ledger.campaign.system, findings, load_prior(ledger, calculate=False))
    if tested is None:
        return [Text("There are too few results to test the surrogate on any that it has not seen.")]
    ours = Scores.of(tested.true_eV, tested.predicted_eV, tested.sigma_eV)
    baseline = Scores.of(tested.true_eV, tested.baseline_eV)
    within_eV = tested.within_groups_eV(tested.predicted_eV)
    # Without learning, all structures of a group are alike.
    unlearned_eV = tested.within_groups_eV(np.zeros(len(tested.keys)))
    grid = Grid(
        ["Model", "MAE within groups, eV", "MAE, eV", "RMSE, eV", "Within its 90% interval"],
        [
            ("The surrogate", within_eV, ours.mae, ours.rmse, f"{ours.coverage90:.0%}"),
            ("No learning", unlearned_eV, baseline.mae, baseline.rmse, None),
        ],
        f"{len(tested.keys):,} results, each predicted with its whole family (one cluster, or one metal) held out. "
        "A ranking feels only the error within groups, not an offset such as an unseen metal's.",
    )
    intervals = calibration(tested.true_eV, tested.predicted_eV, tested.sigma_eV)
    if within_eV is None:
        return [grid, intervals]
    results = [findings.labels[key].result.id for key in np.array(tested.keys)[tested.ranked]]
    true_eV, predicted_eV = tested.centred_eV(tested.true_eV), tested.centred_eV(tested.predicted_eV)
    plot = parity(true_eV, predicted_eV, "relative energy (eV)", results=results)
    caption = f"{len(true_eV):,} held-out results, each relative to the mean of its group."
    verdict = f"Within a group the surrogate errs by {within_eV:.3f} eV, and no learning by {unlearned_eV:.3f} eV."
    if unlearned_eV is not None and within_eV >= unlearned_eV:
        verdict += (
            " It cannot yet rank a family that it has not seen, so each P rests on that group's own results and on "
            "the width of the intervals."
        )
    return [Text(verdict), grid, replace(plot, caption=caption), intervals]
