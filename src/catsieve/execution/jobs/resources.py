"""The cores and the wall time of one job. The launcher's are the most that any job gets."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from catsieve.campaign.ledger import Entry, Ledger
from catsieve.engines.config import EngineSection
from catsieve.records import Job, Recipe

SMALL_JOB_HOURS = 2.0
# A wall time is learned from the latest jobs of a like size, as a multiple of the longest among them.
FEWEST_JOBS, LATEST_JOBS, LIKE_SIZE, HEADROOM = 5, 50, 1.5, 2.0
_TAKE_ALL_TASKS = ("srun", "mpirun", "mpiexec", "ibrun")
# In a command's options, such as `-ppn 64`, but not `--mpi=pmi2`.
_COUNT = re.compile(r"(?<![\w.])\d|-[nN]\d")


@dataclass(frozen=True)
class Layout:
    """How a launcher hands out cores."""

    queued: bool = False
    """Whether each job has an allocation of its own."""
    threads: int = 1
    ranks_per_node: int | None = None

    def fills(self, ranks: int) -> bool:
        """Whether so many ranks lie on one node, or on whole ones."""
        return ranks % min(ranks, self.ranks_per_node or ranks) == 0


@dataclass(frozen=True)
class Allotment:
    cores: int
    walltime_hours: float


def allot(ledger: Ledger, job: Job, recipe: Recipe, layout: Layout) -> Allotment:
    """Less than the launcher's for a small job, and less time where like jobs have needed less.

    A job is small if it has at most half the atoms of the search's smallest example, as a gas or a bulk cell has. A
    guess is made once: a job's later attempts get the whole time and, after a failure or a loss, all the cores.
    """
    campaign, tries = ledger.campaign, ledger.tries()
    config, atoms = campaign.config.launcher, len(recipe.structure.numbers)
    cores, hours = config.cores, config.walltime_hours
    if job.role not in ("search", "reference"):
        return Allotment(cores, hours)
    share = atoms / min(len(example.structure.numbers) for example in campaign.examples)
    earlier = [entry.result.status for entry in tries.get(job, ())]
    if share <= 0.5:
        hours = max(share * hours, SMALL_JOB_HOURS)
        if set(earlier) <= {"continued", "interrupted"} and _ranks_follow(campaign.config.engine, layout):
            cores = _fewer_cores(cores, max(share * cores, config.min_cores), layout)
    elif layout.queued and (core_hours := _longest_core_hours(tries, job, atoms)):
        hours = HEADROOM * core_hours / cores
    if earlier or not layout.queued:
        return Allotment(cores, config.walltime_hours)
    return Allotment(cores, min(max(math.ceil(4 * hours) / 4, config.min_walltime_hours), config.walltime_hours))


def commands_of(engine: EngineSection) -> list[Sequence[str]]:
    """Those that the user has given for starting the code."""
    return [command for key in ("command", "gamma_command") if (command := getattr(engine, key, None))]


def _ranks_follow(engine: EngineSection, layout: Layout) -> bool:
    """Whether the code starts with the job's ranks. A wrapper script or `-np 128` would overfill a small allocation."""
    return not engine.THREADED and all(
        ("{cores}" in " ".join(command) or (layout.queued and Path(command[0]).name in _TAKE_ALL_TASKS))
        and not any(_COUNT.search(word) for word in command[1:-1] if "/" not in word)
        for command in commands_of(engine)
    )


def _fewer_cores(cores: int, at_least: float, layout: Layout) -> int:
    """A divisor of the launcher's ranks, which divides a node as evenly as they do."""
    most = cores // layout.threads
    enough = range(math.ceil(at_least / layout.threads), most)
    return layout.threads * next((ranks for ranks in enough if most % ranks == 0 and layout.fills(ranks)), most)


def _longest_core_hours(tries: Mapping[Job, Sequence[Entry]], job: Job, atoms: int) -> float | None:
    """Of like jobs, each summed over its continuations. One that still goes on counts, or the quickest would decide."""
    costs, finished = list[float](), 0
    for other, entries in reversed(list(tries.items())):
        results = [entry.result for entry in entries if entry.result.status in ("done", "continued")]
        sizes = [len(result.structure.numbers) for result in results if result.structure]
        alike = all(1 / LIKE_SIZE <= size / atoms <= LIKE_SIZE for size in sizes)
        if results and alike and (other.role, other.variant) == (job.role, job.variant):
            costs.append(sum(result.core_hours or 0.0 for result in results))
            finished += results[-1].status == "done"
        if finished == LATEST_JOBS:
            break
    return max(costs) if finished >= FEWEST_JOBS else None
