"""A new user's week, from an installed wheel and outside the checkout. VASP is a stand-in."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from archive import disguised, old_run
from mock_vasp import COMMAND, make_library
from stub_cluster.fixtures import login, mongod, slurm  # noqa: F401
from toy import until

from catsieve.campaign.folder import open_campaign
from catsieve.records import Job

ROOT = Path(__file__).parents[1]
CAMPAIGN = """\
system: {{kind: clusters, metals: [{metals}], compositions: [{compositions}], modes: [HCOO]}}
engine: {{kind: vasp, command: srun vasp_std}}
launcher: {{kind: launchpad, jobs: 2, cores: 8, walltime_hours: 1, poll_seconds: 0.2}}
budget: {{calculations: 6, core_hours: 40}}
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel's files. Dependencies come from the running environment."""
    scratch = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", scratch], cwd=ROOT, check=True)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--target", scratch / "site"]
    subprocess.run([*pip, *scratch.glob("*.whl")], check=True)
    return scratch / "site"


@pytest.fixture
def catsieve(installed, tmp_path, monkeypatch, login):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)
    monkeypatch.setenv("PATH", str(installed / "bin"), prepend=os.pathsep)
    asked = [sys.executable, "-c", "import catsieve.files; print(catsieve.files.DATA)"]
    assert Path(subprocess.check_output(asked, text=True).strip()).is_relative_to(installed)

    def command(*words, code=0):
        ran = subprocess.run(["catsieve", *words, "--json"], capture_output=True, text=True, check=False)
        assert ran.returncode == code, ran.stderr + ran.stdout
        return json.loads(ran.stdout)

    return command


def test_monday_the_demo(catsieve):
    summary = catsieve("demo")
    assert (summary["failed"], summary["running"], len(summary["groups"])) == (0, 0, 9)
    page = Path("catsieve-demo/report.html").read_text()
    assert "not DFT" in page
    assert all(group["key"] in page for group in summary["groups"])


def test_the_rest_of_the_week(catsieve, tmp_path, monkeypatch, mongod, slurm):  # noqa: F811
    catsieve("init", "mine", "--template", "cuni13")
    settings = Path("mine/campaign.yaml")
    settings.write_text(CAMPAIGN.format(metals="Cu, Ni", compositions="Cu10Ni3"))

    # An archive of mixed old runs, and why some are of no use.
    system = open_campaign("mine").system
    recipes = [system.recipe(Job(candidate.key)) for candidate in list(system.candidates())[:40:10]]
    old_run(tmp_path / "old/good", disguised(recipes[0], 1))
    old_run(tmp_path / "old/soft", recipes[1], ENCUT=350)
    old_run(tmp_path / "old/killed", recipes[2], {"do": "kill", "after": 1})
    old_run(tmp_path / "old/stillborn", recipes[3], {"do": "kill"})
    imported = catsieve("import", "mine", "old")
    assert (imported["imported"], imported["rejected"]) == (3, 1)
    unused = catsieve("list", "mine", "--unused")
    reasons = {Path(row["source"]).name: row["not_a_label"] for row in unused["results"]}
    assert ("cutoff 350" in reasons.pop("soft"), "killed" in reasons.pop("killed"), reasons) == (True, True, {})
    assert [row["reason"] for row in unused["rejected"]] == ["no complete step"]

    # Another metal keeps what is known.
    settings.write_text(CAMPAIGN.format(metals="Cu, Ni, Pd", compositions="Cu10Ni3, Cu10Ni2Pd"))
    assert [group["labels"] for group in catsieve("status", "mine")["groups"]] in ([1, 0], [0, 1])

    # The site is found wanting, and then mended.
    catsieve("site", "mine", "--queue", "slurm")
    catsieve("doctor", "mine", code=1)
    slurm.login.install_vasp(COMMAND)
    monkeypatch.setenv("PMG_VASP_PSP_DIR", make_library(tmp_path / "library"))
    mongod.write_launchpad("mine", "week")
    catsieve("doctor", "mine")

    # A run on a budget, killed once.
    with subprocess.Popen(["catsieve", "run", "mine"], stdout=subprocess.DEVNULL) as planner:
        try:
            until(lambda: len(slurm.jobs) >= 3, seconds=300)
        finally:
            planner.kill()
    summary = catsieve("run", "mine")
    assert (summary["spent"]["calculations"], summary["failed"], summary["running"], len(slurm.jobs)) == (6, 0, 0, 6)
    assert "not DFT" in summary["caveat"]

    picked = next(group for group in summary["groups"] if "Pd" in group["group"])
    (story,) = catsieve("why", "mine", picked["key"])["results"]
    assert picked["group"] in story["picked_because"]

    catsieve("lab", "example", "lab")
    (sheet,) = Path("lab").glob("*.csv")
    assert len(catsieve("lab", "suggest", sheet, "--target", "rate", "-o", "next.xlsx")["suggestions"]) == 8

    catsieve("report", "mine", "--figures", "pdf")
    assert Path("mine/figures/progress.pdf").read_bytes().startswith(b"%PDF")
    assert picked["result"] in Path("mine/figures/progress.csv").read_text()
    catsieve("export", "mine", "-o", "supplement.zip")
    with zipfile.ZipFile("supplement.zip") as archive:
        assert f"{picked['source']}/INCAR" in archive.namelist()
        assert "cutoff of 450 eV" in archive.read("methods.txt").decode()
        assert b"PAW_PBE Pd" in archive.read("settings.jsonl")
        assert not any(b"PSCTR" in archive.read(name) for name in archive.namelist())
