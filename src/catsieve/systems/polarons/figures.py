"""What a report says of single atoms on ceria: adsorption energies, the ground states' Ce³⁺, and MD."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from catsieve.campaign.ledger import Ledger
from catsieve.errors import InputError
from catsieve.report.blocks import Block, Grid, PageSection, Plot, Text
from catsieve.systems.polarons.analysis.md import LASTING_FS, ChargeDynamics, analyse_md
from catsieve.systems.polarons.analysis.states import Group, OxidationStates, states
from catsieve.systems.polarons.ceria.keys import ceria_site, known_state
from catsieve.systems.polarons.ceria.system import Ceria

# Okabe and Ito's colours, with a marker each, for oxidation states 0 to 4.
_COLOURS = ("#000000", "#56B4E9", "#009E73", "#E69F00", "#CC79A7")
_MARKERS = "osD^v"
_CE3, _CE4, _OXYGEN, _METAL = "#0072B2", "#E8E4CF", "#D55E00", "#333333"
_MOST_VIEWS = 90


def sections(ledger: Ledger) -> list[PageSection]:
    if not isinstance(ledger.campaign.system, Ceria):
        return []
    found = states(ledger)
    # Patterns that a relaxation stumbled on can be many, and are in the tables.
    drawn = [group for group in found.groups if group.searched] or list(found.groups)
    if not drawn:
        return []
    return [
        PageSection("Adsorption and oxidation states", _adsorption(found, drawn)),
        PageSection("Ce³⁺ of each ground state", [_top_views(drawn[:_MOST_VIEWS])]),
        *_trajectories(ledger),
    ]


def md_section(md: ChargeDynamics, name: str = "md", result: str = "") -> PageSection:
    """`name` starts the names of its figures; `result` is the id of the run in a campaign."""
    at = "" if md.temperature_K is None else f" at {md.temperature_K:g} K"
    summary = (
        f"{md.steps:,} steps of {md.step_fs:g} fs{at}, in {len(md.segments)} segment(s). Without the first "
        f"{md.equilibration_fs:g} fs, the mean oxidation state is {md.mean_oxidation_state:.2f}."
    )
    lifetimes = Grid(
        ["State", "Share", "Episodes", f"Over {LASTING_FS:g} fs", "Mean, fs", "Longest, fs", "The longest is cut"],
        [(*list(asdict(one).values())[:-1], "yes" if one.longest_is_cut else "no") for one in md.lifetimes],
        "An episode is a stretch of one rounded oxidation state. The mean leaves out those cut by an end of the data.",
        digits=2,
    )
    warnings = [Text(note, warning=True) for note in md.notes]
    plots = [_trace(md, name, result), _holders(md, name, result)] if md.holders else [_trace(md, name, result)]
    return PageSection(f"Molecular dynamics of {md.metal}", [Text(summary), *warnings, *plots, lifetimes])


def _trajectories(ledger: Ledger) -> list[PageSection]:
    found = []
    for job, tries in ledger.tries().items():
        if job.role == "md":
            last, title = tries[-1].result, f"Molecular dynamics from {job.key}, {job.variant}"
            try:
                md = analyse_md(ledger.campaign.folder / last.source)
                blocks = list(md_section(md, f"md-{job.key}-{job.variant}", last.id).blocks)
            except InputError as error:
                blocks = [Text(str(error), warning=True)]
            if last.status != "done":
                blocks.insert(0, Text(f"This run is not complete: {last.reason}", warning=True))
            found.append(PageSection(title, blocks))
    return found


def _adsorption(found: OxidationStates, drawn: Sequence[Group]) -> list[Block]:
    best = Grid(
        [
            "Group",
            "Search",
            "Oxidation state",
            "Adsorption, eV",
            "May be lower by, eV",
            "At 3×3×1, eV",
            "Next oxidation state, eV higher",
            "Overlap",
        ],
        [
            (
                group.group,
                str(group.state or "not searched"),
                group.states[0].oxidation_state,
                group.states[0].adsorption_eV,
                group.search_sigma_eV,
                group.dense_adsorption_eV,
                group.gap_eV,
                ", ".join(map(str, group.overlaps)),
            )
            for group in found.groups
        ],
        "The lowest state of each metal and site. Overlapping oxidation states point to dynamic charge transfer. "
        "Where the search is unfinished, the root mean square of what it may yet gain is given.",
    )
    windows = Grid(
        ["Group", "Oxidation state", "States", "From, eV", "To, eV", f"Population at {found.temperature_K:g} K"],
        [(group.group, *asdict(window).values()) for group in found.groups for window in group.windows],
        "Energies are above the group's best. The search calculates few high states, so true windows are wider.",
    )
    blocks: list[Block] = [Text(warning, warning=True) for warning in found.warnings]
    blocks += [_energies(drawn), best, windows]
    if costs := [f"{site} costs {cost:.2f} eV" for site, cost in found.reconstructions_eV.items() if cost is not None]:
        blocks.append(Text(f"Without the metal, {', '.join(costs)} more than the unreconstructed surface."))
    if found.references:
        table = [
            (one.key, one.energy_eV, "imported" if one.imported else "the campaign's own", one.source, one.result)
            for one in found.references
        ]
        blocks.append(Grid(["Reference", "Energy, eV", "Origin", "Source", "Result"], table, "A bulk's is per atom."))
    if found.lattice_A:
        blocks.append(Text(f"Bulk CeO₂ has a = {found.lattice_A:.3f} Å with these settings."))
    return blocks


def _energies(groups: Sequence[Group]) -> Block:
    points = [(group, state) for group in groups for state in group.states if state.adsorption_eV is not None]
    if not points:
        return Text("There is no adsorption energy until the references are calculated.")
    metals = list(dict.fromkeys(group.metal for group, _ in points))
    sites = list(dict.fromkeys(group.site for group, _ in points))
    data = {
        "metal": [group.metal for group, _ in points],
        "site": [group.site for group, _ in points],
        **{
            name: [getattr(state, name) for _, state in points]
            for name in ("oxidation_state", "adsorption_eV", "key", "result")
        },
    }
    place = np.array([metals.index(metal) for metal in data["metal"]])
    site_of, charge, energy_eV = (np.array(data[name]) for name in ("site", "oxidation_state", "adsorption_eV"))

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(sites), sharex=True, sharey=True, squeeze=False)[:, 0]
        for axes, site in zip(panels, sites, strict=True):
            axes.axhline(0, color="0.5", linewidth=0.7)
            for n in np.unique(charge):
                own = (site_of == site) & (charge == n)
                style = {"color": _COLOURS[n], "marker": _MARKERS[n], "label": f"{n}+" if n else "0"}
                axes.scatter(place[own] + 0.15 * (n - 2), energy_eV[own], s=16, linewidths=0, alpha=0.85, **style)
            axes.set_title(site, loc="left")
            axes.set_xticks(range(len(metals)), metals)
            axes.set_xticks(np.arange(len(metals) + 1) - 0.5, minor=True)
            axes.tick_params(axis="x", which="both", length=0, labelbottom=True)
            axes.grid(axis="x", which="minor", color="0.9")
        figure.supylabel("adsorption energy (eV)", fontsize=9)
        figure.legend(
            *panels[0].get_legend_handles_labels(), title="oxidation state", loc="outside upper right", ncols=5
        )

    caption = "Each calculated state, against the bare slab and the bulk metal. Below zero, single atoms are favoured."
    return Plot("adsorption", caption, data, draw, (7.0, 0.8 + 1.8 * len(sites)))


def _top_views(groups: Sequence[Group]) -> Plot:
    columns = min(len(groups), 6)
    rows = ceil(len(groups) / columns)

    def draw(figure: Figure) -> None:
        for index, group in enumerate(groups):
            _top_view(figure.add_subplot(rows, columns, index + 1), group)
        kinds = (
            ("Ce³⁺", _CE3, "o"),
            ("Ce⁴⁺", _CE4, "o"),
            ("subsurface Ce³⁺", _CE3, "s"),
            ("O", _OXYGEN, "."),
            ("metal", _METAL, "*"),
        )
        marks = [Line2D([], [], linestyle="", label=label, color=colour, marker=mark) for label, colour, mark in kinds]
        figure.legend(handles=marks, loc="outside lower center", ncols=5, columnspacing=0.8, handletextpad=0.1)

    data = {
        "group": [group.group for group in groups],
        **{name: [getattr(group.states[0], name) for group in groups] for name in ("key", "result")},
        "ce3": [" ".join(map(str, group.states[0].polarons)) for group in groups],
    }
    caption = "One cell from above, on the ideal lattice. Each Ce³⁺ has its number in the key."
    return Plot("ground-states", caption, data, draw, (max(1.3 * columns, 4.5), 0.4 + 1.5 * rows))


def _top_view(axes: Axes, group: Group) -> None:
    state = known_state(group.states[0].key)
    site = ceria_site(state.site)
    slab = site.slab
    # From a little beside the metal, no row of atoms lies on the edge of the picture.
    centre = site.changed_A[0] + np.array([*np.divide(0.2, slab.repeats) @ slab.plane_A, 0])
    x_A, y_A, _ = slab.crystal.offsets_A(centre, np.vstack([slab.crystal.positions_A, site.changed_A])).T
    size = 900 / slab.surface_ce
    corners = np.array(list(product((-0.5, 0.5), repeat=2)))[[0, 1, 3, 2]] @ slab.plane_A
    axes.add_patch(Polygon(corners, fill=False, edgecolor="0.85", zorder=0))
    below = [ce for ce in state.polarons if ce >= slab.surface_ce]
    colours = [_CE3 if ce in state.polarons else _CE4 for ce in range(slab.surface_ce)]
    axes.scatter(x_A[: slab.surface_ce], y_A[: slab.surface_ce], s=size, c=colours, clip_on=False)
    axes.scatter(x_A[below], y_A[below], s=size, color=_CE3, marker="s", clip_on=False)
    axes.scatter(x_A[list(site.oxygen)], y_A[list(site.oxygen)], s=size / 6, color=_OXYGEN, clip_on=False)
    axes.scatter(x_A[-1], y_A[-1], s=size * 0.7, color=_METAL, marker="*", linewidths=0)
    for ce in state.polarons:
        axes.text(x_A[ce], y_A[ce], str(ce), color="white", fontsize=6, ha="center", va="center")
    axes.set_title(f"{group.group}, {len(state.polarons)}{'+' if state.polarons else ''}", fontsize=8)
    axes.set_aspect("equal")
    axes.margins(0.1)
    axes.set_axis_off()


def _trace(md: ChargeDynamics, name: str, result: str) -> Plot:
    def draw(figure: Figure) -> None:
        trace, histogram = figure.subplots(1, 2, sharey=True, width_ratios=(4, 1))
        trace.axvspan(0, md.equilibration_fs / 1000, color="0.92")
        trace.plot(md.time_fs / 1000, md.oxidation_state, color=_CE3, linewidth=0.7)
        trace.set(xlabel="time (ps)", ylabel="oxidation state", xlim=(0, md.steps * md.step_fs / 1000))
        histogram.barh(*zip(*md.histogram, strict=True), height=0.09, color=_CE3)
        histogram.set_xlabel("share of steps")

    data = {"time_fs": md.time_fs, "oxidation_state": md.oxidation_state}
    caption = "The sum of |moment| over surface and subsurface Ce. The histogram leaves the grey equilibration out."
    return Plot(f"{name}-trace", caption, data | ({"result": [result] * md.steps} if result else {}), draw, (7.0, 2.6))


def _holders(md: ChargeDynamics, name: str, result: str) -> Plot:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for row, holder in enumerate(md.holders):
            bars = [(start / 1000, (end - start) / 1000) for start, end in holder.spans_fs]
            axes.broken_barh(bars, (row - 0.35, 0.7), color=_CE3, linewidth=0.2)
        axes.set_yticks(range(len(md.holders)), [f"atom {holder.atom + 1}, {holder.layer}" for holder in md.holders])
        axes.set(xlabel="time (ps)", xlim=(0, md.steps * md.step_fs / 1000))
        axes.invert_yaxis()

    spans = [(holder.atom + 1, *span) for holder in md.holders for span in holder.spans_fs]
    data = dict(zip(("atom", "start_fs", "end_fs"), zip(*spans, strict=True), strict=True))
    data |= {"result": (result,) * len(spans)} if result else {}
    caption = "When each Ce is Ce³⁺. Atoms count from 1, as in OUTCAR."
    return Plot(f"{name}-polarons", caption, data, draw, (7.0, 0.9 + 0.22 * len(md.holders)))
