"""Figures as they print."""

from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import same_color
from matplotlib.text import Annotation, Text

import catsieve
from catsieve.campaign.ledger import open_ledger
from catsieve.commands.paths import paths_of
from catsieve.report import chemistry, chemistry_plots, model_plots, style
from catsieve.report.blocks import Plot
from catsieve.report.figure_files import drawn, render
from catsieve.report.point_names import name_points
from catsieve.systems.polarons import figures as polaron_figures

CAVEAT = "These energies come from a toy potential that breaks its adsorbates, and are not DFT."


@pytest.fixture(autouse=True)
def settings():
    with matplotlib.rc_context(style.SETTINGS):
        yield


def check_fit_to_print(plot, monkeypatch):
    """A journal's width, and all text large enough, inside the figure and apart; legends off the panels."""
    figure, boxes = drawn(plot, CAVEAT), []
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, _: text.get_visible() and text.get_text() and boxes.append(text))
        figure.draw_without_rendering()
    assert figure.get_figwidth() in (style.COLUMN_IN, style.PAGE_IN)
    assert len(boxes) > 3 and min(text.get_fontsize() for text in boxes) >= style.SMALL_PT
    assert not [text for text in boxes if "$" in text.get_text()]
    extents = [(text.get_text(), Text.get_window_extent(text), text.get_rotation() % 90) for text in boxes]
    for name, box, _ in extents:
        assert figure.bbox.padded(1).count_contains(box.corners()) == 4, (plot.name, name)
    for (one, box, slant), (other, other_box, _) in combinations(extents, 2):
        assert slant or not box.padded(-1).overlaps(other_box), (plot.name, one, other)
    assert not any(axes.get_legend() for axes in figure.axes)
    assert not any(key.get_window_extent().overlaps(axes.bbox) for key in figure.legends for axes in figure.axes)


def test_each_figure_of_a_reaction_is_fit_to_print(surfaces, monkeypatch):
    blocks = [block for section in chemistry.sections(open_ledger(surfaces)) for block in section.blocks]
    plots = {block.name.split("-")[0]: block for block in blocks if isinstance(block, Plot)}
    assert {"volcano", "limiting", "path", "adsorption"} <= set(plots)
    for plot in plots.values():
        check_fit_to_print(plot, monkeypatch)


def test_each_figure_of_an_oxide_is_fit_to_print_and_has_the_answers_energy(rutile, monkeypatch):
    blocks = [block for section in polaron_figures.sections(open_ledger(rutile)) for block in section.blocks]
    plots = {block.name: block for block in blocks if isinstance(block, Plot)}
    for plot in plots.values():
        check_fit_to_print(plot, monkeypatch)
    vacancy, doped = catsieve.status(rutile).groups
    assert min(plots["formation"].data["formation_eV"]) == pytest.approx(doped.adsorption_eV)
    assert min(plots["placements-vacancy"].data["energy_eV"]) == pytest.approx(vacancy.adsorption_eV)
    assert plots["ground-states"].data["key"] == [vacancy.key, doped.key]


def test_long_names_and_many_series_still_fit(monkeypatch):
    y, quantity = np.linspace(-1900, -1899, 30), "rate of the reverse water-gas shift at 250 °C (mmol per min and g)"
    points = [
        {"group": f"Cu{n}Ni{60 - n} {name}", "adsorbate": name, "adsorption_eV": -0.01 * n, "free_energy_eV": None}
        | {"host_sigma_eV": None, "search_sigma_eV": 0.1, "final": False, "reaction": ""}
        for n in range(60)
        for name in ("CO2", "HCOO", "COOH", "CH3O", "CH2OH", "OOH", "H2O")[: 7 if n == 1 else 1]
    ]
    for plot in (
        model_plots.parity(y, y + 0.1, quantity),
        model_plots.importance(["a" * 28, "b" * 60], np.array([1, 2]), quantity, ""),
        chemistry_plots.adsorption(points),
    ):
        check_fit_to_print(plot, monkeypatch)


def test_a_diagram_names_its_levels_from_the_top_in_their_colours(surfaces):
    found = paths_of(open_ledger(surfaces))
    one = found.compositions[0]
    (axes,) = drawn(chemistry_plots.diagram(found, one)).axes
    names = [text for text in axes.texts if isinstance(text, Annotation) and text.xy[0] == 1]
    levels = sorted((-path.levels[1].energy_eV, path.levels[1].state, f"C{i}") for i, path in enumerate(one.profiles))
    for name, (_, state, colour) in zip(sorted(names, key=lambda text: -text.xyann[1]), levels, strict=True):
        assert name.get_text() == state and same_color(name.get_color(), colour)


def test_crowded_points_get_names_that_do_not_meet(monkeypatch):
    points = [(x, y, f"Cu{at}Ni") for at, (x, y) in enumerate(np.random.default_rng(0).normal(size=(14, 2)) ** 3)]

    def draw(figure):
        figure.gca().scatter(*np.array([point[:2] for point in points]).T)
        name_points(figure.gca(), points)
        assert len(figure.gca().texts) >= 10

    check_fit_to_print(Plot("crowd", "", {}, draw), monkeypatch)


def test_a_logarithmic_axis_has_plain_numbers():
    def draw(figure):
        figure.gca().semilogx([1, 300], [0, 1])
        style.plain_log(figure.gca().xaxis)

    svg = render(Plot("log", "", {}, draw))
    assert b">100</text>" in svg and b"mathdefault" not in svg


def test_only_formulas_get_subscripts():
    assert style.formula("2H2O(l) on Ag3Pd6/Pd, CeO2(111)") == "2H₂O(l) on Ag₃Pd₆/Pd, CeO₂(111)"
    untouched = "slab2 Pt-4O Ce3+ Ce0.5 ico13_Cu10Ni3 Q2 fcc111"
    assert style.formula(untouched) == untouched
