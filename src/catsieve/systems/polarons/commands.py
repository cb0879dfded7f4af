"""`states` and `md`: the analysis of polarons."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from catsieve.cli.output import AsJson, Folder, MethodName, note, number, print_json, print_table, progress, say
from catsieve.errors import InputError

if TYPE_CHECKING:
    from catsieve.systems.polarons.analysis.states import OxidationStates

app = typer.Typer()


@app.command()
def states(
    folder: Folder,
    temperature: Annotated[float, typer.Option(help="Of the Boltzmann populations, in K.")] = 600.0,
    table: Annotated[Path | None, typer.Option(help="Also write each state's descriptors and energy here.")] = None,
    method: MethodName = None,
    as_json: AsJson = False,
) -> None:
    """Adsorption or formation energies of a polaron campaign, and its oxidation states."""
    from catsieve.campaign.ledger import open_ledger
    from catsieve.systems.polarons.analysis import states as analysis

    ledger = open_ledger(folder)
    found = analysis.states(ledger, temperature, method)
    if table:
        note(f"Wrote {analysis.write_states(table, ledger, found)} states to {table}")
    if as_json:
        return print_json(found)
    if found.caveat:
        say(found.caveat)
    if not found.groups:
        say("No state has been calculated yet. Start with: catsieve run")
    else:
        _print_groups(found)
        _print_windows(found)
    for site, cost_eV in found.reconstructions_eV.items():
        say(f"Bare {site} reconstruction: {'not known' if cost_eV is None else f'{cost_eV:.3f} eV'}")
    for reference in found.references:
        say(f"Reference {reference}")
    if found.lattice_A:
        say(f"Bulk CeO2: a = {found.lattice_A:.3f} Å")
    for warning in found.warnings:
        say(warning)


def _print_groups(found: "OxidationStates") -> None:
    """A column that no group has anything for is left out."""
    rows = [
        {
            "Group": group.group,
            "Lowest state": group.states[0].key,
            "Ox.": str(group.states[0].oxidation_state) if group.metal else "",
            f"{found.energy_name}, eV": number(group.states[0].adsorption_eV),
            "Lower by (RMS)": number(group.search_sigma_eV),
            f"at {found.dense_kpoints}": number(group.dense_adsorption_eV),
            "Next ox., eV": _estimate(group.gap_eV, group.gap_sigma_eV),
            "Overlap": group.overlap,
            "Missing": " ".join(group.missing),
            "P(minimum)": number(group.probability, 2),
            "Search": group.state or "not searched",
        }
        for group in found.groups
    ]
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    print_table(columns, ([row[column] for column in columns] for row in rows))


def _print_windows(found: "OxidationStates") -> None:
    print_table(
        ["Group", "Ox.", "Calculated", "From, eV", "To, eV", "P(survives)", f"Population, {found.temperature_K:g} K"],
        (
            (
                group.group,
                one.oxidation_state if group.metal else "",
                one.states,
                _estimate(one.lowest_eV, one.lowest_sigma_eV) or "relaxes away",
                _estimate(one.highest_eV, one.highest_sigma_eV),
                number(one.probability, 2),
                number(one.population),
            )
            for group in found.groups
            for one in group.windows
        ),
        "Above each group's best; with ±, from the surrogate",
    )


def _estimate(value_eV: float | None, sigma_eV: float | None) -> str:
    return number(value_eV) if value_eV is None or sigma_eV is None else f"{value_eV:.2f} ± {max(sigma_eV, 0.01):.2f}"


@app.command()
def md(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The segments of one run, or its job's folder.")],
    equilibration: Annotated[
        float | None, typer.Option(help="Picoseconds left out of the statistics.", show_default="a tenth, up to 1 ps")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Also write the figures as this HTML page.")] = None,
    as_json: AsJson = False,
) -> None:
    """A metal's oxidation state and the Ce3+ through an MD run on ceria."""
    from catsieve.systems.polarons.analysis.md import LASTING_FS, analyse_md

    if report and (report.suffix.lower() != ".html" or not report.parent.is_dir()):
        raise InputError(f"Cannot write {report}. Give a name that ends in .html, in a folder that exists.")
    with progress() as update:
        found = analyse_md(runs, equilibration, update)
    if report:
        from catsieve.report.page import write_page
        from catsieve.systems.polarons.figures import md_section

        write_page(report, str(runs[0]), [md_section(found)], figures=report.with_suffix(""), caveat=found.caveat)
        note(f"Wrote {report}")
    if as_json:
        return print_json(found)
    if found.caveat:
        say(found.caveat)
    say(
        f"{found.metal}: {found.steps:,} steps of {found.step_fs:g} fs in {len(found.segments)} segment(s). Without "
        f"the first {found.equilibration_fs:g} fs, the mean oxidation state is {found.mean_oxidation_state:.2f}."
    )
    print_table(
        ["Ox.", "Share", "Episodes", f"Over {LASTING_FS:g} fs", "Mean, fs", "Longest, fs"],
        (
            (
                one.oxidation_state,
                number(one.share),
                one.episodes,
                one.lasting,
                number(one.mean_fs, 1),
                f"{'at least ' * one.longest_is_cut}{one.longest_fs:g}",
            )
            for one in found.lifetimes
        ),
    )
    bars = ((centre, number(share), "#" * round(40 * share)) for centre, share in found.histogram if share)
    print_table(["Sum of Ce moments", "Share", ""], bars)
    print_table(
        ["Ce (atom, from 1)", "Layer", "Share as Ce3+", "Times"],
        ((one.atom + 1, one.layer, number(one.share), len(one.spans_fs)) for one in found.holders),
    )
    for remark in found.notes:
        say(remark)
