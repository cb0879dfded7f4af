"""The manual's examples run, its links lead somewhere, and its reference pages are complete."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import catsieve
from catsieve.campaign.folder import CampaignConfig
from catsieve.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
OPTIONS = runpy.run_path(str(ROOT / "scripts/write_options.py"))


def examples(page):
    return [block for block in BLOCK.findall(page.read_text()) if block[1] or block[0] in ("bash", "python")]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, title, text in examples(page):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    assert words[0] == "catsieve", line
                    ran = cli(*words[1:])
                    assert ran.code == 0, f"{line}\n{ran.err}"


@pytest.mark.parametrize("page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_page_of_options_is_that_of_the_commands():
    written = (ROOT / "docs/options.md").read_text("utf-8")
    assert written == OPTIONS["page"](), "Run: python scripts/write_options.py"


def test_every_command_takes_json():
    commands = OPTIONS["commands"](get_command(app))
    assert [name for _, name, command in commands if not any("--json" in one.opts for one in command.params)] == []


def test_the_notebook_runs_and_shows_its_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for cell in json.loads((ROOT / "examples/screening.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec(compile("".join(cell["source"]), "screening.ipynb", "exec"), names)
    assert {group.state for group in names["summary"].groups} == {"settled"}
    assert len(names["axes"].patches) == len(names["summary"].groups)


def test_every_public_name_exists_and_is_in_the_manual():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in catsieve.__all__ if not (getattr(catsieve, name).__doc__ and f"`{name}" in page)] == []


def test_every_key_of_campaign_yaml_is_in_the_manual():
    sections = CampaignConfig.model_json_schema()["$defs"].values()
    keys = {key for section in sections for key in section.get("properties", ())}
    manual = "".join(page.read_text() for page in PAGES)
    assert [key for key in sorted(keys) if not re.search(rf"[` .{{]{key}[`:]", manual)] == []
