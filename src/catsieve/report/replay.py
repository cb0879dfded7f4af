"""Pages for `replay` and `train`."""

import numpy as np
from matplotlib.figure import Figure

from catsieve.commands.train import Validation
from catsieve.report.blocks import Block, Grid, PageSection, Plot, Text
from catsieve.report.model_plots import calibration, parity
from catsieve.report.style import GREY, legend, plain_log
from catsieve.search.replay import Replay


def against_random(replayed: Replay) -> Plot:
    """Groups solved against calculations spent, by the planner and by random picks."""
    ours = sorted(group.found_after for group in replayed.groups if group.found_after)
    random = list(replayed.random_found_after)
    data = {
        "groups": list(range(1, len(random) + 1)),
        "calculations_planner": [*ours, *[None] * (len(random) - len(ours))],
        "calculations_random": random,
    }

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        solved = np.arange(1, len(random) + 1)
        axes.step([*ours, len(replayed.order)], [*solved[: len(ours)], len(ours)], where="post", label="Planner")
        axes.step(random, solved, where="post", color=GREY, linestyle="--", label="Random picks (median)")
        axes.axvline(max(len(replayed.order), 1), color="0.3", linestyle=":", label="Planner stopped")
        axes.set(xscale="log", xlabel="Calculations", ylabel="Minima found", ylim=(0, None))
        axes.locator_params("y", integer=True)
        plain_log(axes.xaxis)
        legend(figure)

    return Plot("replay", " ".join(replayed.sentences()), data, draw)


def replay_section(replayed: Replay) -> PageSection:
    """The plot, and what happened in each group."""
    columns = "Group", "Candidates", "Calculations", "Found after", "Above minimum (eV)", "Stated probability"
    rows = [tuple(vars(group).values()) for group in replayed.groups]
    return PageSection("The planner against random picks", [against_random(replayed), Grid(columns, rows)])


def validation_section(validation: Validation) -> PageSection:
    """Held-out errors beside the baseline, parity and calibration."""
    held = validation.held_out
    blocks: list[Block] = [Text(validation.caveat, warning=True)] if validation.caveat else []
    blocks += [
        Text(" ".join(validation.sentences())),
        parity(held.true_eV, held.predicted_eV, "energy (eV)", held.sigma_eV),
        calibration(held.true_eV, held.predicted_eV, held.sigma_eV),
    ]
    return PageSection("Held-out predictions", blocks)
