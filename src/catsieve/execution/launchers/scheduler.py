"""The commands of SLURM and PBS.

FireWorks' adapter can neither name nor cancel a job, and it submits with no time limit and without the queue's answer.
"""

import getpass
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from catsieve.errors import CatsieveError, InputError
from catsieve.execution.launchers.template import Template

TIMEOUT_S = 120
_CANCEL = {"SLURM": "scancel", "PBS": "qdel"}
# These would hide jobs, which are then taken for lost; override the script; or pass the limits of the job in which
# catsieve itself runs, as under scrontab, on to srun.
_MEDDLING = re.compile(
    r"SQUEUE_|SCANCEL_|SBATCH_(TIMELIMIT|JOB_NAME|ARRAY_INX|WAIT)$"
    r"|SLURM_(MEM_PER_|CPU_BIND|TRES_PER_TASK)|(SLURM|SRUN)_CPUS_PER_TASK"
)
# How a script names another cluster or server, and the variable that sends the queue's other commands there too.
_ELSEWHERE = {
    "SLURM": (r"^#SBATCH\s(?:.*\s)?(?:-M\s*|--clusters?[=\s]+)[\"']?([^\s\"']+)", "SLURM_CLUSTERS"),
    "PBS": (r"^#PBS\s(?:.*\s)?-q\s*\S*@([^\s\"']+)", "PBS_DEFAULT"),
}
# The options of the command that lists jobs, and its lines. PBS gives the id, user, queue, name, five more columns,
# the state and the time, and then its comment on a line of its own.
_LISTING = {
    "SLURM": (
        ["-h", "--all", "--states=all", "-o", "%i|%T|%r|%j"],
        r"^(?P<id>\d+)\|(?P<state>\w+)\|(?P<why>[^|]*)\|(?P<name>.*)$",
    ),
    "PBS": (["-s"], r"^(?P<id>\d+)\S* +\S+ +\S+ +(?P<name>\S+) .* (?P<state>[A-Z]) +\S+ *$(?:\n +(?P<why>.*))?"),
}
Phase = Literal["waiting", "running", "suspended", "ending"]
# SLURM's names, then PBS's letters. Any other state is a kind of waiting.
_PHASES: dict[str, Phase] = {
    **dict.fromkeys(("RUNNING", "R"), "running"),
    **dict.fromkeys(("SUSPENDED", "STOPPED", "S", "U"), "suspended"),
    "COMPLETING": "ending",  # a job that is being requeued looks the same, and has to be cancelled
}
_ENDED = {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "OUT_OF_MEMORY", "BOOT_FAIL"}
_ENDED |= {"DEADLINE", "C", "E", "F"}
# Reasons for waiting that last until someone acts. Grp…Minutes is a spent allocation; Grp…RunMinutes passes.
_LASTING = re.compile(
    r"JobH[eo]ld|Partition(?!Down)|Invalid|NotAllowed|PerJob|PerNode|QOSMin|MaxMemPerLimit|BadConstraints|GrpWall"
    r"|Grp(?!\w*RunMinutes)\w*Minutes|NeverSatisfied|ReservationDeleted|Can Never Run"
)
_ORDINARY = re.compile(r"(None|Priority|Resources|BeginTime|Prolog|Cleaning|--|)$|Not Running: (Insuff|Not enough)")


class QueueError(CatsieveError):
    """A queue command failed. It may work later."""


@dataclass(frozen=True)
class Queued:
    id: str
    phase: Phase
    why_waiting: str = ""

    @property
    def obstacle(self) -> str:
        """What to tell the user. A reason that is not known to be ordinary is always named: sites add their own."""
        if self.phase != "waiting" or _ORDINARY.match(self.why_waiting):
            return ""
        if _LASTING.search(self.why_waiting):
            remedy = "Mend that, or give the jobs up with `catsieve release`."
            return f"The queue will not start some jobs: {self.why_waiting}. {remedy}"
        return f"Some jobs wait in the queue: {self.why_waiting}"


class Scheduler:
    """The queue that a my_qadapter.yaml describes; without a file, the one whose commands are on PATH."""

    def __init__(self, path: Path | None) -> None:
        self.template = Template(path, "PBS" if shutil.which("qsub") and not shutil.which("sbatch") else "SLURM")
        self.kind, self._file = self.template.kind, path or "my_qadapter.yaml, which `catsieve site` writes"
        self._commands = {"cancel_cmd": _CANCEL[self.kind], **self.template.commands}
        self.remedy = f"Check launcher.cores, launcher.walltime_hours, and the queue and account in {self._file}."
        pattern, variable = _ELSEWHERE[self.kind]
        places = re.findall(pattern, self.template.example, re.MULTILINE)
        if self.kind == "SLURM":  # whose variables win over the script
            places += filter(None, map(os.environ.get, ("SBATCH_CLUSTERS", variable)))
        self._place = {variable: places[-1]} if places else {}

    def check_commands(self) -> None:
        if missing := [command for command in self._commands.values() if not shutil.which(command)]:
            raise InputError(
                f"PATH has no {', '.join(missing)}. Run catsieve on a login node of {self.kind}, or name another "
                f"queue in {self._file}. In a crontab, set PATH. To calculate on this machine, set launcher.kind to "
                "local."
            )
        if any("," in place or place == "all" for place in self._place.values()):
            raise InputError(
                "The jobs may go to several clusters, whose job numbers can be the same. Name one cluster in the "
                "script's --clusters, or in SLURM_CLUSTERS or SBATCH_CLUSTERS."
            )

    def submit(self, script: Path) -> str:
        """Give the job's id."""
        said = self._run("submit_cmd", script.name, folder=script.parent)
        if found := re.search(r"Submitted batch job (\d+)", said) or re.search(r"^(\d+)", said, re.MULTILINE):
            return found[1]
        raise QueueError(f"{self._commands['submit_cmd']} gave no job id for {script}")

    def try_out(self, script: Path) -> None:
        """Ask whether the queue would take a script. Only SLURM can say so without taking it."""
        self._run("submit_cmd", "--test-only", script.name, folder=script.parent)

    def jobs(self) -> dict[str, Queued]:
        """The user's jobs that have not ended, by name."""
        (options, pattern), jobs = _LISTING[self.kind], {}
        for line in re.finditer(pattern, self._run("status_cmd", "-u", getpass.getuser(), *options), re.MULTILINE):
            if line["state"] not in _ENDED:
                why = "JobHeld" if line["state"] == "H" else (line["why"] or "").strip()
                jobs[line["name"]] = Queued(line["id"], _PHASES.get(line["state"], "waiting"), why)
        return jobs

    def cancel(self, job: Queued) -> None:
        self._run("cancel_cmd", job.id)

    def _run(self, key: str, *arguments: str, folder: Path | None = None) -> str:
        environment = {name: value for name, value in os.environ.items() if not _MEDDLING.match(name)}
        command, submits = self._commands[key], key == "submit_cmd"
        try:
            ran = subprocess.run(
                [command, *arguments],
                cwd=folder,
                env=environment if submits else environment | self._place,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TIMEOUT_S,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise QueueError(f"{shlex.quote(command)} failed: {error}") from None
        if ran.returncode:
            # A refusal's cause often stands before its last line.
            said = ran.stderr if submits else ran.stderr.strip().rpartition("\n")[2]
            raise QueueError(f"{shlex.quote(command)} failed: {' '.join(said.split()).rstrip('.')}")
        return ran.stdout
