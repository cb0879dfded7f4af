"""The manual's examples run, its links lead somewhere, and its reference pages are complete."""

import re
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


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


@pytest.mark.parametrize(("name", "command"), list(commands(get_command(app))), ids=lambda value: str(value)[:14])
def test_every_command_is_in_the_manual_and_takes_json(name, command):
    assert re.search(rf"`{name}[ `]", (ROOT / "docs/commands.md").read_text())
    assert any("--json" in option.opts for option in command.params)


def test_every_public_name_exists_and_is_in_the_manual():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in catsieve.__all__ if not (getattr(catsieve, name).__doc__ and f"`{name}" in page)] == []


def test_every_key_of_campaign_yaml_is_in_the_manual():
    sections = CampaignConfig.model_json_schema()["$defs"].values()
    keys = {key for section in sections for key in section.get("properties", ())}
    manual = "".join(page.read_text() for page in PAGES)
    assert [key for key in sorted(keys) if not re.search(rf"[` .{{]{key}[`:]", manual)] == []
