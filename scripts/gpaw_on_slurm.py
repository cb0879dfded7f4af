"""Run a small GPAW campaign through a real SLURM and a real LaunchPad, with a wall time that its jobs outlast.

    python scripts/gpaw_on_slurm.py --walltime-seconds 180

The campaign is one composition of the template demo-dft. A job that was continued is then run again in one go, and the
two energies are compared. It needs root, SLURM's programs, `mongod` and `gpaw`, and prints its findings as JSON.
"""

import argparse
import json
import os
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from stub_cluster import LoginNode, Mongod
from stub_cluster.slurm import Slurm

from catsieve.campaign.ledger import open_ledger
from catsieve.campaign.runs import read_attempt, write_attempt
from catsieve.commands.run import run
from catsieve.execution.by_hand import run_job


def measure(root: Path, walltime_s: float) -> dict[str, Any]:
    (campaign := root / "campaign").mkdir()
    config = YAML(typ="safe").load(Path(__file__).parents[1] / "workflows/demo-dft.yaml")
    config["system"] |= {"compositions": ["Cu1Pd5"], "reference_jobs": "none"}
    config["launcher"] = {"kind": "launchpad", "jobs": 2, "walltime_hours": walltime_s / 3600, "poll_seconds": 3}
    (campaign / "campaign.yaml").write_text(json.dumps(config))
    (campaign / "my_qadapter.yaml").write_text("_fw_q_type: SLURM")
    login = LoginNode(root / "login")
    os.environ |= {"PATH": login.path, "HOME": str(login.folder)}
    with ExitStack() as stack:
        slurm, mongod = stack.enter_context(closing(Slurm(login, cores=2))), Mongod(root / "mongod")
        stack.callback(mongod.kill)
        mongod.write_launchpad(campaign, "gpaw")
        summary = run(campaign)
        slurm.drain()
        ends = {job.folder: job.state for job in slurm.jobs}
        launches = mongod.client.gpaw.fw_id_assigner.find_one()["next_launch_id"] - 1
    results = [entry.result for entry in open_ledger(campaign).entries]
    facts = ("source", "status", "reason", "force_calls", "energy_eV")
    found = {
        "gpaw": next(result.versions["gpaw"] for result in results if "gpaw" in result.versions),
        "walltime_s": walltime_s,
        "launches on the LaunchPad": launches,
        "attempts": [
            {name: getattr(result, name) for name in facts} | {"SLURM": ends[campaign / result.source]}
            for result in results
        ],
        "stop": summary.stop,
    }
    first = next((result for result in results if result.status == "continued"), None)
    if first is None:
        raise SystemExit("No job met its wall time. Lower --walltime-seconds.")
    (alone := root / "in_one_go").mkdir()
    write_attempt(alone, replace(read_attempt(campaign / first.source), walltime_hours=1, store="results"))
    return found | {"in one go": {"key": first.key, "energy_eV": run_job(alone).energy_eV}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--walltime-seconds", type=float, default=180.0)
    parser.add_argument("--keep", type=Path, help="an empty folder to work in, which is left for inspection")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure((given.keep or Path(scratch)).resolve(), given.walltime_seconds), indent=2))


if __name__ == "__main__":
    main()
