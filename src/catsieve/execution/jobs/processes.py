"""A job's own process: running it cheaply, and naming it so that a reused pid is never taken for it."""

import gc
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self

import psutil

from catsieve.engines.processes import is_running
from catsieve.errors import CatsieveError


@dataclass(frozen=True)
class Process:
    host: str
    pid: int
    age_of_host_s: float
    """When it began, counted from the boot, because the clock may be set while it runs."""

    @classmethod
    def current(cls) -> Self:
        me = psutil.Process()
        return cls(socket.gethostname(), me.pid, me.create_time() - psutil.boot_time())

    @property
    def alive(self) -> bool | None:
        """None for a process on another host."""
        if self.host != socket.gethostname():
            return None
        with suppress(psutil.NoSuchProcess):
            found = psutil.Process(self.pid)
            same = abs(found.create_time() - psutil.boot_time() - self.age_of_host_s) < 2
            return same and is_running(found)
        return False


@contextmanager
def job_process() -> Iterator[None]:
    """Around all that a queued job does.

    Loading pymatgen and custodian makes many objects that live to the end. The collector would walk them again and
    again, and once more at the exit, while all the job's cores wait.
    """
    gc.set_threshold(200_000)
    try:
        yield
    except CatsieveError as failure:
        sys.exit(str(failure))
    finally:
        gc.freeze()
