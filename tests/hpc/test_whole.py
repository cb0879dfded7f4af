"""docs/hpc.md word for word, and the short version of the stress run."""

import json
import re
import subprocess
import sys
from pathlib import Path

import mock_vasp
from stub_cluster.slurm import NEEDED, is_possible

from catsieve.campaign.ledger import open_ledger
from catsieve.commands.status import status

ROOT = Path(__file__).parents[2]


def test_the_three_routes_as_the_page_gives_them(tmp_path, mongod, slurm, pbs, monkeypatch):
    password = "two words: $and #more"
    mongod.client.catsieve.command("createUser", "reader", pwd=password, roles=["readWrite"])
    for name, value in {"HOST": mongod.socket_uri, "USER": "reader", "PASSWORD": password}.items():
        monkeypatch.setenv(f"MONGO_{name}", str(value))
    monkeypatch.setenv("PMG_VASP_PSP_DIR", mock_vasp.make_library(tmp_path / "potentials"))
    slurm.login.install_vasp(mock_vasp.COMMAND)
    slurm.login.install("module", 'echo "$@" >> ~/modules')
    # Debian's login shell resets PATH, and a real site's profile gives it `module`.
    (slurm.login.folder / ".bash_profile").write_text(f"PATH={slurm.login.path}")
    (home := tmp_path / "home").mkdir()

    for block in re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/hpc.md").read_text("utf-8"), re.MULTILINE | re.DOTALL):
        ran = subprocess.run(["bash", "-euc", block], cwd=home, capture_output=True, text=True, timeout=600)
        assert ran.returncode == 0, f"{block}\n{ran.stdout}\n{ran.stderr}"
        assert password not in ran.stdout + ran.stderr
        slurm.drain()
        pbs.drain()

    for name, results in {"cuni": 2, "pad": 1}.items():
        summary = status(home / name)
        assert (summary.results, summary.failed, summary.running) == (results, 0, 0)
        labels = open_ledger(home / name).findings().labels
        assert [("custodian" in seen.result.versions) for seen in labels.values()] == [True] * results
    assert [(job.cores, job.time_limit, job.account) for job in slurm.jobs] == [(16, "12:00:00", "chem")] * 2
    assert (len(pbs.jobs), (slurm.login.folder / "modules").read_text()) == (1, "load vasp\n" * 3)
    assert mongod.client.catsieve.fireworks.count_documents({}) == 0
    holders = {path.name for path in home.rglob("*") if path.is_file() and password.encode() in path.read_bytes()}
    assert holders == {"my_launchpad.yaml"}


def test_a_short_stress_run_keeps_every_promise(mongod, need):
    """Without the kill of a worker, whose job has to be silent for a minute and a half."""
    need(is_possible(), NEEDED)
    options = ["--route", "launchpad", "--jobs", "10", "--cores", "2", "--kills", "5", "--seed", "1", "--poll", "1"]
    ran = subprocess.run([sys.executable, ROOT / "scripts/stress.py", *options], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    found = json.loads(ran.stdout)
    assert {"mongod", "planner", "preemption"} <= found["kills"].keys()
    assert found["attempts"]["done"] >= 4
