"""What a report says of an alloy's distributions, and of the refinement of its winners."""

import re

import numpy as np
from matplotlib.figure import Figure

from catsieve.campaign.ledger import Ledger
from catsieve.commands.distribution import Distributions, SiteDistribution, distributions_of
from catsieve.records import Findings
from catsieve.report.blocks import Block, Grid, PageSection, Plot, Text
from catsieve.report.style import BLUE, SKY, formula, legend
from catsieve.search.distribution import asks_distribution

MOST_PLOTS = 24


def sections(ledger: Ledger) -> list[PageSection]:
    if not asks_distribution(ledger.campaign.system):
        return [_refinements(ledger.findings())]
    found = distributions_of(ledger)
    plots = [_histogram(one, found.confidence) for one in found.groups if one.shares][:MOST_PLOTS]
    notes = [Text(note, warning=True) for note in found.notes]
    blocks: list[Block] = [*notes, distribution_table(found), *plots]
    return [PageSection("Adsorption energies of the random alloy", blocks, leads=True)]


def distribution_table(found: Distributions) -> Grid:
    rows = [
        (
            one.group,
            f"{one.sites} on {one.arrangements}",
            *(str(value or "") for value in (one.mean_eV, one.width_eV, *map(one.percentiles_eV.get, (5, 50, 95)))),
            "" if one.error_eV is None else f"{one.error_eV:.3f}{'' if one.known else ', above the tolerance'}",
        )
        for one in found.groups
    ]
    columns = ["Group", "Sites on hosts", "Mean", "Standard deviation", "5%", "Median", "95%", "Known to"]
    reactions = "; ".join(dict.fromkeys(one.reaction for one in found.groups if one.reaction))
    caption = f"ΔE in eV over all sites, with {found.confidence:.0%} intervals. Method {found.method}. {reactions}"
    return Grid(columns, rows, caption.strip(), cards=True)


def _histogram(one: SiteDistribution, confidence: float) -> Plot:
    edges_eV = np.array(one.edges_eV)
    shares, lows, highs = 100 * np.array([(share.value, share.low, share.high) for share in one.shares]).T

    def draw(figure: Figure) -> None:
        axes, middles_eV = figure.subplots(), (edges_eV[1:] + edges_eV[:-1]) / 2
        axes.bar(middles_eV, shares, np.diff(edges_eV), color=SKY, edgecolor="white", label="Estimated")
        bars = shares - lows, highs - shares
        axes.errorbar(
            middles_eV, shares, bars, fmt="none", ecolor=BLUE, elinewidth=0.8, label=f"{confidence:.0%} interval"
        )
        energies_eV = [site.adsorption_eV for site in one.calculated]
        axes.plot(energies_eV, np.full(len(energies_eV), -0.04 * highs.max()), "k|", label="Calculated")
        axes.set(xlabel="Adsorption energy ΔE (eV)", ylabel="Share of sites (%)")
        legend(figure, title=formula(one.group))

    caption = f"{one.group}: {one.reaction}. `catsieve distribution --json` lists the {one.sites} calculated sites."
    data = {"from_eV": edges_eV[:-1], "to_eV": edges_eV[1:], "percent": shares, "low": lows, "high": highs}
    return Plot(f"distribution-{re.sub(r'[^A-Za-z0-9]+', '-', one.group)}", caption, data, draw)


def _refinements(findings: Findings) -> PageSection:
    rows = []
    for job, seen in sorted(findings.tried.items(), key=lambda item: (item[0].key, item[0].variant)):
        if job.role == "refine":
            result, done = seen.result, seen.result.status == "done"
            energy_eV = result.energy_eV if done else None
            above_eV = energy_eV - findings.energy_eV(job.key) if energy_eV and job.key in findings.labels else None
            outcome = seen.outcome.verdict if seen.outcome else result.status
            rows.append((job.key, job.variant, energy_eV, above_eV, result.total_moment_muB, outcome, result.source))
    columns = ["Winner", "Job", "Energy, eV", "Above its ranked energy, eV", "Moment, μB", "Outcome", "Source"]
    caption = (
        "A lower spin state replaces the winner's energy. The relaxation of a single point is another Method, "
        "and is ranked only among its like."
    )
    return PageSection("Winners refined", [Grid(columns, rows, caption)] if rows else [])
