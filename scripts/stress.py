"""Run a campaign through a real SLURM while killing, cancelling, requeueing and preempting its jobs.

    python scripts/stress.py --route queue --jobs 500 --kills 60

The planner is killed too and, on the route `launchpad`, a real MongoDB. Each job runs the mock VASP of tests/ under
custodian and srun, so no number here is DFT. It needs root, SLURM's programs and `mongod`, and starts a SLURM of its
own with no network. It prints its findings as JSON, and exits with 1 if a promise was broken.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import mock_vasp
from stub_cluster import LoginNode, Mongod
from stub_cluster.slurm import Slurm

from catsieve.campaign.ledger import open_ledger
from catsieve.campaign.runs import in_flight
from catsieve.execution.jobs.heartbeat import has_begun
from catsieve.search.budget import spend

VICTIMS = ("planner", "preemption", "scancel", "requeue", "mock", "worker")
WALLTIME_HOURS = 0.25
STUCK_S = 600


class Cluster:
    """The processes under test. The planner is started again whenever it is killed, as cron would."""

    def __init__(self, root: Path, route: str, jobs: int, cores: int, poll_s: float, stack: ExitStack) -> None:
        self.root, self.campaign, self.starts, self.cores = root, root / "campaign", root / "starts", cores
        self.campaign.mkdir()
        self.starts.touch()
        launcher = {"kind": route, "jobs": 4 * cores, "walltime_hours": WALLTIME_HOURS}
        config = {
            "system": {"kind": "clusters", "modes": ["CO2-atop", "CO2-bridge", "HCOO-bridge"], "relax": False},
            "engine": {"kind": "vasp", "command": "srun vasp_std", "potcar_library": mock_vasp.make_library(root)},
            "launcher": launcher | {"poll_seconds": poll_s, "patience_seconds": 2 * poll_s},
            "budget": {"calculations": jobs, "core_hours": jobs * WALLTIME_HOURS},
            "search": {"stop": False},
        }
        (self.campaign / "campaign.yaml").write_text(json.dumps(config))
        self.login = LoginNode(root / "login")
        self.login.install_vasp(mock_vasp.COMMAND)
        (self.campaign / "my_qadapter.yaml").write_text("_fw_q_type: SLURM")
        self.slurm = stack.enter_context(closing(Slurm(self.login, cores, remember_s=10)))
        self.mongod = Mongod(root / "mongod") if route == "launchpad" else None
        if self.mongod:
            stack.callback(self.mongod.kill)
            self.mongod.write_launchpad(self.campaign, "stress")
        self.planner = self.start_planner()
        stack.callback(lambda: (self.planner.kill(), self.planner.wait()))

    @property
    def begun(self) -> int:
        return sum(1 for _ in self.campaign.glob("runs/*/*/heartbeat"))

    def start_planner(self, *options: str) -> subprocess.Popen[bytes]:
        settings = {"HOME": self.root, "PATH": self.login.path, "OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}
        settings |= {"MOCK_VASP_LOG": self.starts, "MOCK_VASP_STEP_SECONDS": 1}
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        with (self.root / "planner.log").open("ab") as log:
            command = [sys.executable, "-m", "catsieve", "run", str(self.campaign), *options]
            return subprocess.Popen(command, cwd=self.root, env=environment, stdout=log, stderr=log)

    def tend(self) -> bool:
        """Say whether the campaign is still going."""
        if (code := self.planner.poll()) is None or code == 0:
            return code is None
        last = (self.root / "planner.log").read_text().splitlines()[-1:]
        # It refuses to start while the database is down. Any other end is a fault.
        if code > 0 and "does not answer" not in last[0]:
            raise SystemExit(f"The planner failed: {last[0]}")
        self.planner = self.start_planner()
        return True

    def kill(self, victim: str, rng: random.Random) -> bool:
        """False if there is no such victim just now."""
        if victim == "planner":
            self.planner.kill()
        elif victim == "mongod" and self.mongod:
            self.mongod.kill()
            self.mongod.start()
        elif victim in ("mock", "worker"):
            with suppress(psutil.NoSuchProcess, IndexError):
                rng.choice(self._processes(victim)).kill()
                return True
            return False
        elif not (running := [job for job in self.slurm.jobs if job.state == "RUNNING" and job.name != "wrap"]):
            return False
        elif victim == "preemption":
            self.slurm.preempt(self.cores)
        else:  # the job may have ended meanwhile
            command = ["scancel"] if victim == "scancel" else ["scontrol", "requeue"]
            self.slurm.run(*command, rng.choice(running).id, check=False)
        return True

    def _processes(self, victim: str) -> list[psutil.Process]:
        ours = psutil.Process(self.slurm.process.pid).children(recursive=True)
        if victim == "mock":
            return [process for process in ours if process.cmdline() == mock_vasp.COMMAND]
        return [process for process in ours if "".join(process.cmdline()[3:4]).startswith("catsieve.execution")]


def ended_jobs(slurm: Slurm) -> list[dict[str, str]]:
    """SLURM's own record of the campaign's jobs. One that was requeued has several."""
    lines = (slurm.folder / "ended.log").read_text().splitlines()
    return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines if " Name=wrap " not in line]


def broken_promises(cluster: Cluster, jobs: int) -> dict[str, int]:
    """Each count should be 0. The folders and the logs of SLURM and the mock are the evidence against the store."""
    ledger = open_ledger(cluster.campaign)
    results = [entry.result for entry in ledger.entries]
    done = {cluster.campaign / result.source for result in results if result.status == "done"}
    folders = list(cluster.campaign.glob("runs/*/*"))
    finished = {path.parent for path in cluster.campaign.glob("runs/*/*/OUTCAR") if b"Elapsed" in path.read_bytes()}
    ran_in = {json.loads(line)["folder"] for line in cluster.starts.read_text().splitlines()}
    submitted = {job["JobId"]: job["WorkDir"] for job in ended_jobs(cluster.slurm)}
    spent, collections = spend(ledger, []), ("workflows", "fireworks", "launches") if cluster.mongod else ()
    return {
        "finished but not in the store": len(finished - done),
        "in the store but not finished": len(done - finished),
        "keys finished twice": len(finished) - len({folder.parent.name for folder in finished}),
        "attempts counted twice": len(results) - len({result.source for result in results}),
        "attempts submitted twice": len(submitted) - len(set(submitted.values())),
        "kills taken for failures": sum(result.status == "failed" for result in results),
        "still in flight": len(in_flight(ledger)),
        "left in the queue": len(cluster.slurm.live),
        "left on the LaunchPad": sum(cluster.mongod.client.stress[name].count_documents({}) for name in collections),
        "calculations over the budget": max(len(ran_in), sum(map(has_begun, folders)), spent.calculations, jobs) - jobs,
        "calculations short of the budget": max(jobs - spent.calculations, 0),
        "over the core-hours": int(spent.core_hours > jobs * WALLTIME_HOURS),
    }


def stress(root: Path, route: str, jobs: int, cores: int, kills: int, seed: int, poll_s: float) -> dict[str, Any]:
    rng, kinds = random.Random(seed), ("mongod", *VICTIMS) if route == "launchpad" else VICTIMS
    # Each is due when a number of jobs has begun, a random moment later.
    due = sorted((rng.randrange(1, int(0.9 * jobs)), kinds[number % len(kinds)]) for number in range(kills))
    killed, seen, seen_at_s = Counter[str](), 0, time.monotonic()
    with ExitStack() as stack:
        cluster = Cluster(root.resolve(), route, jobs, cores, poll_s, stack)
        while cluster.tend():
            if (begun := cluster.begun) > seen:
                seen, seen_at_s = begun, time.monotonic()
            if time.monotonic() - seen_at_s > STUCK_S:
                raise SystemExit(f"Stuck after {seen} jobs; see the logs in {root}")
            time.sleep(rng.uniform(0, 1 if due and due[0][0] <= seen else 2 * poll_s))
            if ready := next((one for one in due if one[0] <= seen and cluster.kill(one[1], rng)), None):
                due.remove(ready)
                killed[ready[1]] += 1
                print(f"{seen} jobs begun, {killed.total()} kills: {ready[1]}", file=sys.stderr)
        with suppress(AssertionError):  # what stays is counted below
            cluster.slurm.until(lambda: all(job.state == "PENDING" for job in cluster.slurm.live), 60)
        cluster.start_planner("--once").wait()  # clears what a kill in a job's last moments has left
        broken, ended = broken_promises(cluster, jobs), ended_jobs(cluster.slurm)
    ledger = open_ledger(cluster.campaign)
    held = [datetime.fromisoformat(job["EndTime"]) - datetime.fromisoformat(job["StartTime"]) for job in ended]
    return {
        "route": route,
        "kills": killed,
        "SLURM's ends": Counter(job["JobState"] for job in ended),
        "attempts": Counter(entry.result.status for entry in ledger.entries),
        "core_hours": {
            "budget": jobs * WALLTIME_HOURS,
            "charged": round(spend(ledger, []).core_hours, 2),
            "held in SLURM": round(sum(one.total_seconds() for one in held) / 3600, 2),
        },
        "broken": broken,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--route", choices=("queue", "launchpad"), default="queue")
    for name, default in (("jobs", 500), ("cores", 3), ("kills", 60), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--poll", type=float, default=10.0, help="the campaign's launcher.poll_seconds")
    parser.add_argument("--keep", type=Path, help="an empty folder to work in, which is left for inspection")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = given.keep or Path(scratch)
        found = stress(root, given.route, given.jobs, given.cores, given.kills, given.seed, given.poll)
    print(json.dumps(found, indent=2))
    sys.exit(any(found["broken"].values()))


if __name__ == "__main__":
    main()
