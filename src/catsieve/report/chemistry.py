"""What a report says of adsorption energies, reaction paths and mixing energies."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from catsieve.campaign.ledger import Ledger
from catsieve.commands.adsorption import adsorptions
from catsieve.commands.mixing import Mixing, mixing_of
from catsieve.commands.paths import Paths, paths_of
from catsieve.errors import InputError
from catsieve.report import chemistry_plots as plots
from catsieve.report.blocks import Block, Grid, PageSection, Text
from catsieve.report.page import write_page
from catsieve.report.style import formula
from catsieve.search.answers import answers
from catsieve.search.distribution import asks_distribution

MOST_DIAGRAMS = 30  # the table holds every composition
MOST_NAMED = 20


def sections(ledger: Ledger) -> list[PageSection]:
    """Paths where the campaign has any, and mixing energies where it asks for them or has them to show."""
    if (chemistry := ledger.campaign.system.chemistry) is None:
        return []
    found = [path_section(paths_of(ledger))] if chemistry.reactions else []
    found.append(_adsorption_section(ledger))
    mixing = mixing_of(ledger)
    if chemistry.config.mixing or any(plots.elements_of(point)[1:] for point in mixing.points):
        found.append(mixing_section(mixing))
    return found


def write_figures(path: Path, found: Paths | Mixing) -> None:
    """Paths or mixing energies as a page of its own, with its figures in a folder of the same name."""
    if path.suffix.lower() != ".html" or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}. Give a name that ends in .html, in a folder that exists.")
    section = path_section(found) if isinstance(found, Paths) else mixing_section(found)
    figures = path.with_name(f"{path.stem}-figures")
    write_page(path, section.title, [section], f"Method {found.method}.", figures, caveat=found.caveat)


def _adsorption_section(ledger: Ledger) -> PageSection:
    system, energies = ledger.campaign.system, adsorptions(ledger)
    points, missing = [], list[str]()
    for group, answer in answers(ledger).items():
        if not (answer.key and (one := energies.of(answer.key)) and (makeup := system.makeup(answer.key))):
            continue
        missing += one.missing
        if one.energy_eV is not None:
            point = {
                "group": group,
                "adsorption_eV": one.energy_eV,
                "host_sigma_eV": one.sigma_eV,
                "search_sigma_eV": energies.search_sigma_eV(answer.key),
                "free_energy_eV": one.free_energy_eV,
                "reaction": one.reaction,
                "references": ", ".join(f"{key} = {result}" for key, result in one.references.items()),
                "adsorbate": makeup.adsorbate,
                "final": answer.settled and one.sigma_eV is None,
                "description": system.description(answer.key),
                "key": answer.key,
                "result": ledger.findings().labels[answer.key].result.id,
            }
            points.append(point)
    blocks = _remarks(list(dict.fromkeys(missing)), ())
    if points and not asks_distribution(system):
        blocks.append(plots.adsorption(points))
    if points:
        columns = ["Group", "ΔE, eV", "± if the host is predicted", "± until settled", "ΔG, eV", "Reaction"]
        rows = [list(point.values())[: len(columns) + 1] for point in points]
        caption = "Of each group's best structure, against its own bare host. A negative energy binds."
        blocks.append(Grid([*columns, "References"], rows, caption))
    return PageSection("Adsorption energies", blocks)


def path_section(found: Paths) -> PageSection:
    blocks = _remarks(found.missing, found.notes)
    for volcano in found.volcanoes:
        blocks += [plots.volcano(found, volcano), *([plots.scaling(found, volcano)] if volcano.scaling else [])]
    pairs = [(one, profile) for one in found.compositions for profile in one.profiles]
    if any(profile.limiting_step for _, profile in pairs):
        blocks.append(plots.limiting_potentials(found))
    rows = [
        (
            formula(one.composition),
            profile.path,
            profile.limiting_potential_V,
            profile.limiting_sigma_V,
            profile.limiting_step,
            profile.chemical_step.change_eV if profile.chemical_step else None,
            ", ".join(profile.marks),
            "envelope" if found.envelope else one.arrangement,
        )
        for one, profile in pairs
    ]
    columns = ["Composition", "Path", "Limiting potential, V", "±", "Limiting step", "Largest step without e⁻, eV"]
    caption = f"Against RHE, from {found.quantity}. Barriers are left out. Only paths with the same feed are rivals."
    blocks.append(
        Grid([*columns, "Remarks", "Arrangement"], rows, caption) if rows else Text("Nothing is calculated yet.")
    )
    if totals := found.totals():
        gases = ", ".join(f"{key} = {result}" for key, result in found.gases.items())
        columns = ["Path", "Overall", f"{found.quantity} at 0 V, eV", "Experimental ΔG, eV"]
        blocks.append(Grid(columns, totals, f"Gases used: {gases or 'none yet'}."))
    drawn = [one for one in found.compositions if any(level.energy_eV for p in one.profiles for level in p.levels)]
    if len(drawn) > MOST_DIAGRAMS:
        blocks.append(
            Text(f"{MOST_DIAGRAMS} of {len(drawn)} diagrams are drawn; `catsieve paths --json` has them all.")
        )
        drawn = [drawn[i] for i in np.linspace(0, len(drawn) - 1, MOST_DIAGRAMS).astype(int)]
    blocks += [plots.diagram(found, one) for one in drawn]
    return PageSection("Reaction paths: envelope" if found.envelope else "Reaction paths", blocks)


def mixing_section(found: Mixing) -> PageSection:
    rows = [
        (
            formula(point.composition),
            formula(point.adsorbate) or "bare",
            point.mixing_eV_per_atom,
            point.sigma_eV_per_atom,
            point.above_hull_eV_per_atom,
            point.key,
            ", ".join(point.references),
        )
        for point in found.points
    ]
    columns = ["Composition", "Adsorbate", "Mixing, eV/atom", "±", "Above the hull, eV/atom", "Lowest known structure"]
    caption = "Per mixing atom, against the pure ends with the same adsorbate."
    table = Grid([*columns, "Pure ends"], rows, caption, digits=4) if rows else Text("No mixing energy is known yet.")
    hulls = plots.hulls(found.points)[:MOST_DIAGRAMS]
    return PageSection("Mixing energies", [*_remarks(found.missing, found.notes), *hulls, table])


def _remarks(missing: Sequence[str], notes: Sequence[str]) -> list[Block]:
    blocks: list[Block] = [Text(note) for note in notes[:MOST_NAMED]]
    if missing:
        more = f"; and {len(missing) - MOST_NAMED} more" if len(missing) > MOST_NAMED else ""
        blocks.insert(0, Text(f"Missing: {'; '.join(missing[:MOST_NAMED])}{more}.", warning=True))
    return blocks
