"""The ceria study's figures."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from catsieve.report import model_plots, style
from catsieve.report.blocks import Grid, PageSection, Plot, Text
from catsieve.report.interpretable import analysis_sections, titled
from catsieve.studies.ceria.protocol import CeriaStudy, Refit, TwoStageFormula
from catsieve.systems.polarons.ceria.keys import known_state

_ADSORPTION = "adsorption energy (eV)"


def study_sections(study: CeriaStudy, results: Sequence[str] | None = None) -> list[PageSection]:
    """The ceria study's analysis. `results` holds the id of the calculation behind each key."""
    beside_formulas = [text for formula in (study.two_stage, study.published) if formula for text in formula.warnings]
    notes = [note for note in study.notes if note not in beside_formulas]
    sections = analysis_sections(study.analysis, _ADSORPTION, "metal", results, notes, "Calculated")
    if study.two_stage:
        sections.append(_two_stage_section(study.two_stage, study.analysis.y, results))
    if study.published:
        sections.append(_published_section(study.published, study.keys, study.analysis.y, results))
    return sections


def _two_stage_section(found: TwoStageFormula, y: np.ndarray, results: Sequence[str] | None) -> PageSection:
    rows = found.held_out_rows
    ids = results and [results[row] for row in rows]
    terms = [(name, f.text, f.expression, f.latex) for name, f in (("E_M", found.metal), ("E_Ox", found.oxide))]
    return PageSection(
        "A formula in two stages",
        [
            *(Text(warning, warning=True) for warning in found.warnings),
            Text(
                "E_ads ≈ E_M + E_Ox, in eV. E_Ox is fitted to what E_M leaves, and is 0 without a polaron. The "
                "held-out states belong to metals that the search saw, so their error says nothing about another metal."
            ),
            Grid(("Term", "Formula", "SymPy", "LaTeX"), terms),
            model_plots.parity(y[rows], found.predicted, _ADSORPTION, None, ids, "parity-two-stage"),
        ],
    )


def _published_section(refit: Refit, keys: Sequence[str], y: np.ndarray, results: Sequence[str] | None) -> PageSection:
    fits = [("none", refit.training, refit.constants), *((f.metal, f.scores, f.constants) for f in refit.left_out)]
    summary = f"RMSE {refit.training.rmse:.3g} eV on the fitted states and {refit.five_fold.rmse:.3g} eV in five folds"
    summary += f"; {refit.metal_out.rmse:.3g} eV with each metal left out." if refit.metal_out else "."
    parity = model_plots.parity(y, refit.predicted, _ADSORPTION, None, results, "parity-published-formula")
    return PageSection(
        "The published formula, refitted",
        [
            *(Text(warning, warning=True) for warning in refit.warnings),
            Text(f"The form is that of Geiger et al. (2022); the constants are fitted to these energies. {summary}"),
            Grid(("Term", "SymPy"), [("E_M", refit.metal), ("E_Ox", refit.oxide)]),
            Grid(
                ("Metal left out", "RMSE (eV)", *refit.constants),
                [(name, scores.rmse, *(f"{c:.4g}" for c in constants.values())) for name, scores, constants in fits],
                "Errors are on the metal left out; with none, on the fitted states. Many sets of constants fit about "
                "equally well: read no physics into one that changes from row to row. These are rounded, and the "
                "cosines need every digit: calculate with the SymPy forms above.",
            ),
            titled(parity, "Five folds"),
            _terms_plot(refit, keys, y, results),
        ],
    )


def _terms_plot(refit: Refit, keys: Sequence[str], y: np.ndarray, results: Sequence[str] | None) -> Plot:
    states = [known_state(key) for key in keys]
    metals, sites = np.array([state.metal for state in states]), np.array([state.site.name for state in states])
    data = {"key": keys, "metal": metals, "site": sites, "adsorption_eV": y}
    data |= {f"{name}_eV": values for name, values in refit.terms_eV.items()} | ({"result": results} if results else {})
    along, series = list(dict.fromkeys(metals)), sorted(set(sites))

    def draw(figure: Figure) -> None:
        panels = figure.subplots(2, 2, sharex=True).ravel()
        for axes, (name, term_eV) in zip(panels, refit.terms_eV.items(), strict=True):
            axes.axhline(0, color=style.GREY, linewidth=0.6)
            for number, site in enumerate(series):
                groups = [np.flatnonzero((metals == metal) & (sites == site)) for metal in along]
                at = np.flatnonzero([len(rows) for rows in groups])
                groups = [groups[metal] for metal in at]
                x, look = at + 0.7 * ((number + 0.5) / len(series) - 0.5), style.series(number)
                ranges = ([pick(term_eV[rows]) for rows in groups] for pick in (min, max))
                axes.vlines(x, *ranges, color=look["color"], linewidth=0.8)
                axes.plot(x, [term_eV[rows[y[rows].argmin()]] for rows in groups], linestyle="", label=site, **look)
            axes.set_xticks(range(len(along)), along)
            axes.set_ylabel(f"{name.capitalize()} term (eV)")
        style.letter(panels)
        style.legend(figure)

    caption = (
        "Each term of the refitted formula, by metal and site; (a) to (c) sum to E_M, and (d) is E_Ox. A marker is the "
        "lowest state, and its line spans the others. The fit fixes the sum far better than each term."
    )
    return Plot("formula-terms", caption, data, draw, (style.PAGE_IN, 4.2))
