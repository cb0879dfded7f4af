"""The pages, in a real browser."""

import csv
import io
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import catsieve
from catsieve.report.blocks import Grid, PageSection, Plot
from catsieve.report.page import write_page
from catsieve.report.style import SMALL_PT, formula

PHONE = {"width": 390, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def report(searched):
    return catsieve.write_report(searched, figures="pdf")


@pytest.fixture(scope="module")
def finished(surfaces):
    return catsieve.write_report(surfaces)


def column(grid, which):
    index = which if isinstance(which, int) else grid.locator("thead th").all_text_contents().index(which)
    return grid.locator(f"tbody td:nth-child({index + 1})").all_inner_texts()


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def saved(page, link):
    with page.expect_download() as started:
        link.click()
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def numbers(page):
    """Where the 3D view writes each atom's number, in pixels from its centre."""
    script = "spans => spans.map(span => [span.textContent, span.style.translate])"
    places = page.locator(".numbers span").evaluate_all(script)
    return {int(atom): np.array([*map(float, place.replace("px", "").split()), 0][:2]) for atom, place in places}


def spread(page):
    return np.ptp(list(numbers(page).values()), axis=0)[0]


def test_the_page_leads_with_words_and_adsorption_energies(show, finished, surfaces):
    page, groups = show(finished), catsieve.status(surfaces).groups
    answer = page.locator(".grid").first
    headings = answer.locator("thead th").all_inner_texts()
    assert headings[:3] == ["Group", "Best structure", "Adsorption energy, eV"]
    assert headings[-2:] == ["Total energy, eV", "Key"]
    assert column(answer, "Best structure") == [formula(group.description) for group in groups]
    assert column(answer, "Key") == [group.key for group in groups]
    adsorbed = [f"{group.adsorption_eV:.3f}" for group in groups if group.adsorption_eV is not None]
    assert list(filter(None, column(answer, 2))) == adsorbed and len(adsorbed) == 12
    assert answer.bounding_box()["y"] < 500
    assert "not DFT" in page.locator("header").inner_text()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    answer.get_by_role("button", name="Adsorption energy").click()
    assert column(answer, 2)[:12] == sorted(adsorbed, key=float)


def test_a_finished_campaign_shows_no_failure_and_a_model_beside_its_baseline(show, finished, report, surfaces):
    page = show(finished)
    assert any(row.variant == "vibrations" for row in catsieve.results(surfaces))
    assert section(page, "Failures and results left out").locator("p").all_inner_texts() == ["None."]
    methods = section(page, "Methods")
    assert all(re.match("the campaign's own|not ranked, by design", text) for text in column(methods, "How it differs"))
    assert all(fact in methods.inner_text() for fact in ("hydrogen electrode", "298.15 K", "50 cm"))
    quality = section(show(report), "Model quality")
    assert column(quality, "Model") == ["The surrogate", "No learning"]
    assert all(float(error) > 0 for error in column(quality, "MAE within groups, eV"))
    assert "R²" not in quality.inner_text()


def test_names_stay_text(show, report, nasty):
    page = show(report)
    assert page.locator("h1").inner_text() == "<i>mine"
    assert nasty in page.locator("section", has_text="The latest").locator("tbody").text_content()
    assert page.evaluate("window.hacked") is None


def test_the_viewer_numbers_the_atoms_that_it_draws_and_follows_keys_and_mouse(show, finished, surfaces):
    page = show(finished, width=720, webgl=True)
    page.get_by_label("Structure").select_option(label="Cu₁Pt₃ O")
    page.get_by_label("Structure").focus()
    page.keyboard.press("Tab")
    stage = page.locator(".stage")
    expect(stage).to_be_focused()
    first = numbers(page)
    assert first[8] == pytest.approx([0, 0], abs=0.5)  # the oxygen
    for key in ("ArrowLeft", "ArrowDown", "+"):
        before = numbers(page)
        page.keyboard.press(key)
        assert str(numbers(page)) != str(before)
    # Each number lies on a pixel of its atom's colour: green for the one Cu, red for O, and pale brown for Pt.
    symbols = next(row for row in catsieve.results(surfaces) if row.best and row.group == "Cu1Pt3 O").to_atoms().symbols
    name, content = saved(page, page.locator(".viewer .png"))
    picture = Image.open(io.BytesIO(content)).convert("RGB")
    scale, seen = picture.width / stage.bounding_box()["width"], set()
    for atom, place in numbers(page).items():
        red, green, _ = picture.getpixel(tuple(np.array(picture.size) / 2 + scale * place))
        assert ("O" if red > 2 * green else "Cu" if green > 2 * red else "Pt") == symbols[atom]
        seen.add(symbols[atom])
    assert (seen, name) == ({"Cu", "O", "Pt"}, "Cu₁Pt₃ O.png")
    page.get_by_label("Repeats of the cell").uncheck()
    alone = Image.open(io.BytesIO(saved(page, page.locator(".viewer .png"))[1])).convert("L")
    assert (np.array(alone) < 250).mean() < 0.5 * (np.array(picture.convert("L")) < 250).mean()
    stage.press("Home")
    assert all(numbers(page)[atom] == pytest.approx(place) for atom, place in first.items())
    wide = spread(page)
    stage.drag_to(stage, source_position={"x": 50, "y": 50}, target_position={"x": 150, "y": 90})
    assert spread(page) != wide
    page.get_by_label("Atom numbers").uncheck()
    assert numbers(page) == {}


def test_an_oxide_shows_its_vacancy_in_the_centre_and_reduced_cations_in_one_colour(show, rutile):
    page = show(catsieve.write_report(rutile), width=720, webgl=True)
    answer = page.locator(".grid").first
    assert all(column(answer, "Formation energy, eV")) and "O vacancy" in column(answer, "Best structure")[0]
    assert page.locator(".viewer .legend").inner_text() == "Ti³⁺TiOvacancy"
    expect(page.locator(".viewer .legend i").first).to_have_css("background-color", "rgb(0, 114, 178)")
    assert b"fill: #0072b2" in saved(page, page.locator("#ground-states .svg"))[1]
    page.get_by_role("button", name="Top", exact=True).click()
    picture = Image.open(io.BytesIO(saved(page, page.locator(".viewer .png"))[1])).convert("RGB")
    red, green, blue = picture.getpixel((picture.width // 2, picture.height // 2))
    assert min(red, green) > 2 * blue


def test_after_back_and_forward_the_caption_and_the_rows_are_those_chosen(show, finished, report):
    page = show(finished)
    choice, title, answer = page.get_by_label("Structure"), page.locator(".viewer .title"), page.locator(".grid").first
    answer.locator("input").fill("ooh")
    choice.select_option(label="Cu₂Pt₂ OH")
    caption, rows = title.inner_text(), column(answer, "Group")
    assert caption.startswith("Cu₂Pt₂ OH: ") and len(rows) == 3
    page.goto(report.as_uri())
    for _ in range(2):
        page.go_back()
        expect(choice).to_have_value("Cu₂Pt₂ OH")
        expect(title).to_have_text(caption)
        assert (answer.locator("input").input_value(), column(answer, "Group")) == ("ooh", rows)
        page.go_forward()
        expect(title).to_contain_text(choice.input_value() + ": ")


def test_a_phone_shows_the_answer_and_readable_figures_and_a_pinch_zooms(show, finished):
    page = show(finished, webgl=True, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    answer = page.locator(".grid").first
    rights = answer.locator("td").evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().right)")
    assert max(rights) <= 390 and answer.locator("td").nth(1).bounding_box()["y"] < 700
    scales = page.locator(".plot img").evaluate_all("images => images.map(one => one.width / one.naturalWidth)")
    assert len(scales) > 5 and min(scales) * SMALL_PT * 96 / 72 >= 9
    page.locator(".stage").tap()
    before, box = spread(page), page.locator(".stage").bounding_box()
    x, y, touch = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 20), ("touchMove", 45), ("touchMove", 70), ("touchEnd", 0)):
        fingers = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert spread(page) > 1.2 * before and page.evaluate("visualViewport.scale") == 1


def test_without_webgl_the_page_says_so_and_still_describes_each_structure(show, finished):
    page = show(finished)
    page.get_by_label("Structure").focus()
    expect(page.get_by_text("needs WebGL")).to_be_visible()
    page.get_by_label("Structure").select_option(label="Cu₁Pt₃ O")
    expect(page.locator(".viewer .title")).to_contain_text("Adsorption energy")
    expect(page.locator(".stage")).to_be_hidden()


def test_a_figure_and_its_numbers_are_saved_from_a_page_that_is_alone(show, tmp_path, nasty):
    plot = Plot("a/b", nasty, {nasty: [nasty, "Cu₂"], "eV": [-1.5, None]}, lambda figure: figure.gca().set_title(nasty))
    write_page(tmp_path / "page.html", "", [PageSection("", [plot, plot])], ending="pdf", caveat="Not DFT")
    page = show(tmp_path / "page.html")
    links = page.locator(".plot .save").last.locator("a, button").all()
    files = dict(saved(page, link) for link in links)
    assert list(files) == [f"a_b-2.{ending}" for ending in ("svg", "pdf", "png", "csv")]
    svg, pdf, png, table = files.values()
    texts = [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]
    assert "Not DFT" in texts and "second line" in texts
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    assert Image.open(io.BytesIO(png)).width == pytest.approx(600 * plot.size_in[0], abs=4)
    assert list(csv.reader(io.StringIO(table.decode("utf-8-sig")))) == [
        [f"'{nasty}", "eV", "caveat"],
        [f"'{nasty}", "-1.5", "Not DFT"],
        ["Cu₂", "", "Not DFT"],
    ]
    assert page.evaluate("window.hacked") is None


def test_a_small_table_is_filtered_by_what_it_shows(show, tmp_path):
    rows = [("Pt-4O", "Pt_4O_n2", -1.41996), ("Pt-2O", "4O nearby", 0.5), ("Co-2O", "CO₂ atop", 2.0), ("Rh", "", None)]
    write_page(tmp_path / "page.html", "", [PageSection("", [Grid(["Group", "Words", "eV"], rows)])])
    grid = show(tmp_path / "page.html").locator(".grid")
    wanted = {"-1.420": "Pt-4O", "−1.42": "Pt-4O", "Pt 4O": "Pt-4O", "2.000": "Co-2O", "atop co2": "Co-2O"}
    for text, group in wanted.items():
        grid.locator("input").fill(text)
        assert column(grid, 0) == [group], text
    expect(grid.locator(".count")).to_have_text("1 of 4 rows match")


def test_the_laboratory_page_warns_of_made_up_numbers_and_says_what_helps(show, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("lab", "example")
    assert cli("lab", "explain", "example.csv", "--target", "Rate").code == 0
    page = show(tmp_path / "example.html", **PHONE)
    assert "SYNTHETIC" in page.locator("header .warning").inner_text()
    helps, harms = page.locator(".facts dd").all_inner_texts()
    assert "Mo" in helps and "Sn" in harms and page.locator(".facts").bounding_box()["y"] < 400
    assert b"SYNTHETIC" in saved(page, page.locator("#effects").get_by_text("CSV"))[1]
    assert page.locator("a[download$=csv]").count() == page.locator("img").count() > 8
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert min(page.locator("img").evaluate_all("images => images.map(one => one.width / one.naturalWidth)")) > 0.99


def test_nothing_runs_off_a_printed_page(show, report):
    page = show(report)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") <= 700


def test_a_large_table_sorts_and_filters_all_its_rows_but_shows_one_page(show, tmp_path):
    rows = [(f"row {index}", None if index == 3 else (index * 7919 % 20_000 - 10_000) / 8) for index in range(20_000)]
    write_page(tmp_path / "page.html", "Large", [PageSection("Rows", [Grid(["Name", "Energy"], rows)])])
    grid = show(tmp_path / "page.html").locator(".grid")
    energies = sorted(energy for _, energy in rows if energy is not None)
    for expected in (energies, energies[::-1]):
        grid.get_by_role("button", name="Energy").click()
        assert column(grid, 1) == [f"{energy:.3f}" for energy in expected[:50]]
    grid.get_by_role("button", name="Next").click()
    assert column(grid, 1)[0] == f"{energies[-51]:.3f}"
    grid.locator("input").fill("ROW 19999")
    assert column(grid, 0) == ["row 19999"]


def test_the_answer_of_a_usual_campaign_is_shown_whole(tmp_path):
    write_page(tmp_path / "page.html", "Usual", [PageSection("Rows", [Grid(["Group"], [[n] for n in range(56)])])])
    assert (tmp_path / "page.html").read_text().count("<td>") == 56


def test_each_figure_is_also_a_file_with_its_numbers(report):
    figures = report.parent / "figures"
    for name in ("progress", "parity", "calibration"):
        assert (figures / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "not DFT" in (figures / f"{name}.csv").read_text()


@pytest.mark.parametrize("template", catsieve.list_templates())
def test_a_campaign_with_no_results_has_a_report_and_a_supplement(tmp_path, template):
    catsieve.init(tmp_path, template)
    assert "no result" in catsieve.write_report(tmp_path).read_text()
    assert catsieve.export(tmp_path, tmp_path / "si.zip").results == 0
