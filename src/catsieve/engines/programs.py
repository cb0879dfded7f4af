"""Finding and starting the programs of a DFT code."""

import os
import re
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from catsieve.errors import CalculationError, CatsieveError, InputError, ProgramKilled

_CONTAINERS = frozenset({"apptainer", "singularity", "shifter", "podman", "podman-hpc", "docker"})
_CODES = ("vasp", "gpaw", "pw.x")
_LAST_LINES = 3
# What Intel's runtime, which catches SIGTERM and exits with 1, SLURM, MPICH and Open MPI print of a signal.
# srun that comes too late for a preempted or requeued job, such as between two stages, is refused its step.
_SIGNAL_IN_WORDS = {
    signal.SIGTERM: (
        r"forrtl: error \(78\)|CANCELLED AT|task.*: Terminated|(?i:signal:? 15\b)"
        r"|already completing or completed|job \d+ has expired|Job is pending execution|Expired or invalid job \d"
    ),
    signal.SIGKILL: r"oom[-_]kill|task.*: Killed|(?i:signal:? 9\b)",
}
# One rank's own error makes MPI send those signals to all the others.
_OWN_ERROR = re.compile(
    r"I REFUSE TO CONTINUE|Error in routine|Traceback|^rank=\d+ L\d+:|forrtl: severe|(?i:mpi_abort|segmentation fault)",
    re.MULTILINE,
)


def found_command(key: str, command: Sequence[str], code: str, ranks: int = 1) -> list[str]:
    """The command for so many ranks, if its program is there, and so is the code that a launcher is to start."""
    words = [str(Path(word).expanduser()) if word.startswith("~/") else word for word in command]
    # In a container, the code is where only the container sees it.
    inside = [] if _CONTAINERS & {Path(word).name for word in words} else words[1:]
    for program in [*words[:1], *[word for word in inside if Path(word).name.startswith(_CODES)][-1:]]:
        if not shutil.which(program):
            raise InputError(f"engine.{key}: '{program}' is not on PATH. Load {code}'s module, or give its full path.")
    return [word.replace("{cores}", str(ranks)) for word in words]


def find_program(name: str) -> str | None:
    """In catsieve's own environment, which need not be activated, or else on PATH."""
    return shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)


def on_cores(command: Sequence[str], cores: int) -> list[str]:
    """Under the mpirun that was installed with the program, if there is one: another MPI would start copies of it."""
    if cores == 1:
        return list(command)
    mpirun = shutil.which("mpirun", path=Path(command[0]).parent) or shutil.which("mpirun")
    if mpirun is None:
        raise InputError(f"{cores} cores need mpirun, which is not on PATH. Load its module, or set engine.command.")
    # Jobs side by side would otherwise all be bound to the first cores.
    return [mpirun, "--bind-to", "none", "-np", str(cores), *command]


def rank_environment() -> dict[str, str]:
    """Each rank has one core, unless the user says otherwise."""
    return {"OMP_NUM_THREADS": "1", **os.environ}


def ending_signal(returncode: int, output: str) -> signal.Signals | None:
    """SIGTERM or SIGKILL if one of them ended a program from outside, as at a preemption or for want of memory.

    Args:
        returncode: The program's own is minus the signal, a shell or srun adds 128, and MPICH gives it bare.
        output: What this run of the program wrote to standard error, and the end of its standard output.
    """
    if returncode == 0 or _OWN_ERROR.search(output):
        return None
    for sent, words in _SIGNAL_IN_WORDS.items():
        if returncode in (-sent, sent, 128 + sent) or re.search(words, output):
            return sent
    return None


def exit_error(program: str, returncode: int, output: str, last_words: str) -> CatsieveError:
    """What to raise for a program that ended before it had answered. `output` is as for `ending_signal`."""
    if sent := ending_signal(returncode, output):
        return ProgramKilled(f"{program} got {sent.name}, from the queue or for want of memory")
    return CalculationError(f"{program} ended with exit code {returncode}: {last_lines(last_words)}")


def last_lines(text: str) -> str:
    """The end of a program's output on one line, without the frames that it draws."""
    lines = [line for line in text[-4000:].splitlines() if any(map(str.islower, line)) or ":" in line]
    said = [" ".join(line.strip("|- ").split()) for line in lines]
    return " / ".join(said[-_LAST_LINES:])[-300:]
