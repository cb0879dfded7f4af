"""What a report says of polarons: the energies of oxidation states, where the electrons sit, and MD."""

from collections.abc import Sequence
from dataclasses import asdict
from operator import attrgetter

import numpy as np
from matplotlib.figure import Figure

from catsieve.campaign.ledger import Ledger
from catsieve.commands.adsorption import adsorptions
from catsieve.errors import InputError
from catsieve.records import Structure
from catsieve.report.blocks import Block, Grid, PageSection, Plot, Text
from catsieve.report.structures import Highlights
from catsieve.report.style import PAGE_IN, REDUCED
from catsieve.systems.polarons.analysis import state_figures
from catsieve.systems.polarons.analysis.md import LASTING_FS, ChargeDynamics, analyse_md
from catsieve.systems.polarons.analysis.placement_figures import against_distance, top_views
from catsieve.systems.polarons.analysis.states import Group, OxidationStates, states
from catsieve.systems.polarons.system import Polarons

_MOST_VIEWS = 90
_MOST_DISTANCE_PLOTS = 12


def sections(ledger: Ledger) -> list[PageSection]:
    system, ranked = ledger.campaign.system, ledger.findings().ranked()
    assert isinstance(system, Polarons)
    # Patterns that a relaxation stumbled on can be many, and are in the tables.
    drawn = [group for group in system.groups() if group in ranked] or list(ranked)
    if not drawn:
        return []
    found = states(ledger)
    return [
        PageSection("To check", [Text(warning, warning=True) for warning in found.warnings]),
        PageSection("Oxidation states", _oxidation_states(found, drawn)),
        PageSection(f"Where the {system.space.oxide.cation.reduced_ion} sit", _placements(ledger, system, drawn)),
        PageSection("References", _references(found)),
        *_trajectories(ledger),
    ]


def highlights(system: Polarons, key: str, structure: Structure) -> Highlights:
    """The view centres on the metal or the added atom, or else on a vacancy."""
    state, match = system.space.known(key), system.space.match(structure)
    places_A, vacancies_A = [], []
    if match:
        new_atoms = [match.metal_atom, *match.extra_atoms, *np.flatnonzero(match.points < 0)]
        vacancies_A = list(match.vacancies_A)
        places_A = [*(structure.positions_A[atom] for atom in new_atoms if atom is not None), *vacancies_A]
    return Highlights(next(iter(places_A), None), state.site.oxide.cation.reduced_ion, state.targets, vacancies_A)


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


def _placements(ledger: Ledger, system: Polarons, groups: Sequence[str]) -> list[Block]:
    findings, energies, known = ledger.findings(), adsorptions(ledger), system.space.known
    ranked = findings.ranked()
    best = {group: ranked[group][0] for group in groups[:_MOST_VIEWS]}
    results = {group: findings.labels[key].result.id for group, key in best.items()}
    blocks: list[Block] = [*top_views({group: known(key) for group, key in best.items()}, results)]
    # Where the number of electrons varies, that says more than their distance does.
    placed = [group for group in groups if len({len(known(key).polarons) for key in ranked[group]}) == 1]
    # A metal's few states are already among its oxidation states.
    placed = [group for group in placed if len(ranked[group]) > (4 if known(ranked[group][0]).metal else 1)]
    for group in placed[:_MOST_DISTANCE_PLOTS]:
        keys, label = ranked[group], "Energy above the best (eV)"
        zero_eV = findings.energy_eV(keys[0])
        if (found := energies.of(keys[0])) and found.energy_eV is not None:
            zero_eV, label = zero_eV - found.energy_eV, f"{system.quantity(keys[0]).capitalize()} energy (eV)"
        rows = [
            {"energy_eV": findings.energy_eV(key) - zero_eV, "result": findings.labels[key].result.id} for key in keys
        ]
        blocks.append(against_distance(group, [known(key) for key in keys], rows, label))
    return blocks


def _oxidation_states(found: OxidationStates, drawn: Sequence[str]) -> list[Block]:
    groups = [group for group in found.groups if group.metal]
    if not groups:
        return []
    charged = [group for group in groups if group.group in drawn]
    plots = [plot for quantity in ("adsorption", "formation") for plot in state_figures.energies(charged, quantity)]
    return [*plots, *state_figures.windows(charged), _lowest_states(found, groups), _windows(found, groups)]


def _lowest_states(found: OxidationStates, groups: Sequence[Group]) -> Grid:
    quantity = " or ".join(sorted({group.quantity for group in groups})).capitalize()
    dense = {f"At {found.dense_kpoints}, eV": [group.dense_adsorption_eV for group in groups]}
    columns: dict[str, Sequence[object]] = {
        "Group": [group.group for group in groups],
        "Search": [str(group.state or "not searched") for group in groups],
        "Oxidation state": [group.states[0].oxidation_state for group in groups],
        f"{quantity} energy, eV": [group.states[0].adsorption_eV for group in groups],
        "May be lower by, eV": [group.search_sigma_eV for group in groups],
        **(dense if found.dense_kpoints else {}),
        "Next oxidation state, eV higher": [group.gap_eV for group in groups],
        "± if predicted": [group.gap_sigma_eV for group in groups],
        "Overlap": [group.overlap for group in groups],
    }
    caption = (
        "The lowest state of each group. Overlapping oxidation states point to dynamic charge transfer. "
        "Where the search is unfinished, the root mean square of what it may yet gain is given."
    )
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), caption)


def _windows(found: OxidationStates, groups: Sequence[Group]) -> Grid:
    fields = {
        "Oxidation state": "oxidation_state",
        "Calculated": "states",
        "From, eV": "lowest_eV",
        "± from": "lowest_sigma_eV",
        "To, eV": "highest_eV",
        "± to": "highest_sigma_eV",
        "P(survives)": "probability",
        f"Population at {found.temperature_K:g} K": "population",
    }
    rows = [(group.group, *attrgetter(*fields.values())(window)) for group in groups for window in group.windows]
    caption = (
        "Above each group's best. An edge with an error is the surrogate's, and an empty window is not expected to "
        "survive a relaxation."
    )
    return Grid(["Group", *fields], rows, caption)


def _references(found: OxidationStates) -> list[Block]:
    blocks: list[Block] = []
    if found.references:
        table = [
            (one.key, one.energy_eV, "imported" if one.imported else "the campaign's own", one.source, one.result)
            for one in found.references
        ]
        blocks.append(Grid(["Reference", "Energy, eV", "Origin", "Source", "Result"], table, "A metal's is per atom."))
    if costs := [f"{site} costs {cost:.2f} eV" for site, cost in found.reconstructions_eV.items() if cost is not None]:
        blocks.append(Text(f"Without the metal, {', '.join(costs)} more than the unreconstructed surface."))
    if found.lattice_A:
        blocks.append(Text(f"Bulk CeO₂ has a = {found.lattice_A:.3f} Å with these settings."))
    return blocks


def _trace(md: ChargeDynamics, name: str, result: str) -> Plot:
    def draw(figure: Figure) -> None:
        trace, histogram = figure.subplots(1, 2, sharey=True, width_ratios=(4, 1))
        trace.axvspan(0, md.equilibration_fs / 1000, color="0.92")
        trace.plot(md.time_fs / 1000, md.oxidation_state, color=REDUCED, linewidth=0.7)
        trace.set(xlabel="Time (ps)", ylabel="Oxidation state", xlim=(0, md.steps * md.step_fs / 1000))
        histogram.barh(*zip(*md.histogram, strict=True), height=0.09, color=REDUCED)
        histogram.set_xlabel("Share of steps")

    data = {"time_fs": md.time_fs, "oxidation_state": md.oxidation_state}
    caption = "The sum of |moment| over surface and subsurface Ce. The histogram leaves the grey equilibration out."
    return Plot(
        f"{name}-trace", caption, data | ({"result": [result] * md.steps} if result else {}), draw, (PAGE_IN, 2.2)
    )


def _holders(md: ChargeDynamics, name: str, result: str) -> Plot:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for row, holder in enumerate(md.holders):
            bars = [(start / 1000, (end - start) / 1000) for start, end in holder.spans_fs]
            axes.broken_barh(bars, (row - 0.35, 0.7), color=REDUCED, linewidth=0.2)
        axes.set_yticks(range(len(md.holders)), [f"atom {holder.atom + 1}, {holder.layer}" for holder in md.holders])
        axes.set(xlabel="Time (ps)", xlim=(0, md.steps * md.step_fs / 1000))
        axes.invert_yaxis()

    spans = [(holder.atom + 1, *span) for holder in md.holders for span in holder.spans_fs]
    data = dict(zip(("atom", "start_fs", "end_fs"), zip(*spans, strict=True), strict=True))
    data |= {"result": (result,) * len(spans)} if result else {}
    caption = "When each Ce is Ce³⁺. Atoms count from 1, as in OUTCAR."
    return Plot(f"{name}-polarons", caption, data, draw, (PAGE_IN, 0.7 + 0.18 * len(md.holders)))
