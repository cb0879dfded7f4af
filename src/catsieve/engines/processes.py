"""The one way to stop a job's programs. Run as a module, it stops those of the attempt that is named."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

ATTEMPT_VARIABLE = "CATSIEVE_ATTEMPT"
"""Every program that a job starts inherits its attempt's id in this variable."""
# For mpirun and srun to end their ranks on other nodes, which they cannot do once they are killed.
GRACE_S = 5.0


def end_programs(attempt_id: str | None = None, started: subprocess.Popen[Any] | None = None) -> None:
    """Ask programs on this host to end, and kill those that do not. None is ever chosen by its name.

    Args:
        attempt_id: Ends all that this attempt started, which may have sessions of their own and have outlived their
            worker. By default the attempt that this process is running, if any.
        started: Ends this process and its descendants too.
    """
    attempt_id, programs = attempt_id or os.environ.get(ATTEMPT_VARIABLE), set[psutil.Process]()
    if started and started.poll() is None:
        with suppress(psutil.Error):
            leader = psutil.Process(started.pid)
            programs |= {leader, *leader.children(recursive=True)}
    for process in psutil.process_iter() if attempt_id else ():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get(ATTEMPT_VARIABLE) == attempt_id:
                programs.add(process)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in programs:
            with suppress(psutil.Error):
                end(process)
        deadline_s = time.monotonic() + GRACE_S
        # Not psutil's wait, which would take a child's exit status from its Popen.
        while (programs := set(filter(is_running, programs))) and time.monotonic() < deadline_s:
            time.sleep(0.02)
    if started:
        started.poll()


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


if __name__ == "__main__":
    end_programs(sys.argv[1])
