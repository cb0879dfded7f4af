"""A pool of worker processes on this machine."""

import math
import os
import re
import select
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from catsieve.campaign.folder import FILE_NAME, Campaign
from catsieve.engines.processes import end_programs
from catsieve.errors import CatsieveError, InputError
from catsieve.execution.jobs.resources import Layout, commands_of
from catsieve.execution.launchers import lost
from catsieve.execution.launchers.base import Gone
from catsieve.records import Attempt

Worker = subprocess.Popen[bytes]
# A command that waits for the queue's cores, or names other machines.
_ELSEWHERE = re.compile(r"^(\S*/)?(srun|salloc|ssh)\s|\s--?(hosts?|hostfile|machinefile|H)[\s=]")
_OWN_RANKS = re.compile(r"^\S*mpi\S*\s(?:.*\s)?--?np?\s*(\d+)")


def check_cores(campaign: Campaign) -> str:
    """Refuse more ranks than there are cores: MPI's ranks wait busily, and would crawl and block the machine."""
    config, commands = campaign.config.launcher, list(map(" ".join, commands_of(campaign.config.engine)))
    if any(map(_ELSEWHERE.search, commands)):
        return "engine.command finds the jobs their cores"
    own = [int(found[1]) for found in map(_OWN_RANKS.search, commands) if found]
    each, cores = max([config.cores, *own]), _cores_at_hand()
    # Serial calculators that outnumber the cores merely take turns.
    if config.jobs * each > cores and not (campaign.config.engine.THREADED and each == 1):
        keys = "launcher.jobs or the ranks in engine.command" if each in own else "launcher.jobs or launcher.cores"
        raise InputError(
            f"{campaign.folder / FILE_NAME} would start {config.jobs} × {each} ranks on this machine, which has "
            f"{cores} cores. Lower {keys}; on a cluster, set launcher.kind to queue."
        )
    return f"{config.jobs} × {each} on this machine's {cores}"


def _cores_at_hand() -> int:
    """Those that this process may use or, inside a queue's job, those of all its nodes."""
    here = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    nodes = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_JOB_CPUS_PER_NODE", ""))
    node_file = Path(os.environ.get("PBS_NODEFILE", ""))
    of_pbs = len(node_file.read_text().split()) if node_file.is_file() else 0
    return max(here, sum(int(cores) * int(times or 1) for cores, times in nodes), of_pbs)


class LocalPool:
    """Workers are kept between jobs, because importing an engine can take longer than an xTB job."""

    outlives_run = False
    layout = Layout()

    def __init__(self, campaign: Campaign) -> None:
        check_cores(campaign)
        campaign.engine.check(campaign.examples)
        self._campaign = campaign
        self._idle: list[Worker] = []
        self._busy: dict[Worker, Attempt] = {}

    def submit(self, attempt: Attempt) -> None:
        worker = self._free_worker()
        assert worker.stdin
        self._busy[worker] = attempt
        with suppress(BrokenPipeError):  # `tend` finds it dead
            worker.stdin.write(attempt.source.encode() + b"\n")

    def tend(self, flight: Sequence[Attempt]) -> Sequence[Gone]:
        gone, waiting = [], {attempt.id for attempt in flight}
        for worker, attempt in list(self._busy.items()):
            assert worker.stdout
            signs = lost.Signs()
            # A worker whose result is in the store is about to answer.
            if select.select([worker.stdout], [], [], 0 if attempt.id in waiting else 5)[0]:
                answer = worker.stdout.readline().decode()
                if answer.strip():
                    raise CatsieveError(f"{attempt.source}: {answer.strip()}. Mend that and run again.")
                if answer:
                    self._idle.append(worker)
                    del self._busy[worker]
                    continue
                signs = lost.Signs(exit_status=worker.wait())
            absence = lost.absence_of(self._campaign.folder / attempt.source, attempt, signs, time.time(), math.inf)
            if absence and not absence.lasting_s:
                self._end(worker)
                gone.append(Gone(attempt, "lost", absence.reason))
        return gone

    def wait(self) -> None:
        select.select([worker.stdout for worker in self._busy if worker.stdout], [], [], 1.0)

    def close(self) -> None:
        for worker in [*self._busy, *self._idle]:
            self._end(worker)

    def _free_worker(self) -> Worker:
        while self._idle:
            if (worker := self._idle.pop()).poll() is None:
                return worker
            self._end(worker)
        config = self._campaign.config
        cores = config.launcher.cores if config.engine.THREADED else 1
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(cores))
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "catsieve.execution.launchers.worker", str(self._campaign.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, **threads},
            # Out of reach of the terminal's Ctrl-C, which would otherwise be recorded as a failed calculation.
            start_new_session=True,
        )

    def _end(self, worker: Worker) -> None:
        with worker:
            worker.kill()
        if attempt := self._busy.pop(worker, None):
            end_programs(attempt.id)
