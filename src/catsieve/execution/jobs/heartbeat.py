"""How a job and its campaign agree, through the job's folder alone, on whether it may run and still does.

A job begins by creating the file `heartbeat`; a campaign that gives it up makes a folder of that name. Only one
of the two can succeed, also on NFS, so a job never begins twice and never after it was given up.
"""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from catsieve.files import write_whole
from catsieve.records import Status

HEARTBEAT = "heartbeat"
GIVEN_UP = "given_up"
BEAT_S = 15.0
# Longer than a parallel file system usually takes to fail over, during which healthy jobs cannot write.
SILENCE_S = 1200.0
_VERDICT = TypeAdapter(tuple[Status, str])


class Halt(BaseException):
    """Raised inside a job that must stop. No `Exception`, so that no engine takes it for a failed calculation."""


def begin(folder: Path) -> bool:
    """Take the folder's one right to run."""
    with suppress(FileExistsError):
        (folder / HEARTBEAT).touch(exist_ok=False)
        return True
    return False


def has_begun(folder: Path) -> bool:
    return (folder / HEARTBEAT).is_file()


def silence_s(folder: Path, now_s: float) -> float:
    """How long a job that has begun has given no sign of life."""
    return now_s - (folder / HEARTBEAT).stat().st_mtime


def give_up(folder: Path, status: Status, reason: str) -> None:
    """Keep the job from beginning or, if it has begun, make it stop at its next beat."""
    write_whole(folder / GIVEN_UP, _VERDICT.dump_json((status, reason)))
    with suppress(FileExistsError):
        (folder / HEARTBEAT).mkdir()


def given_up(folder: Path) -> tuple[Status, str] | None:
    path = folder / GIVEN_UP
    try:
        return _VERDICT.validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        return "lost", "it was given up, and the record of why is damaged"


@contextmanager
def beating(folder: Path, deadline_s: float) -> Iterator[None]:
    """Show signs of life, and raise Halt once the job is given up, is told to end, or its reserved time is over."""
    over, reasons = threading.Event(), list[str]()

    def beat() -> None:
        while not over.wait(BEAT_S):
            with suppress(OSError):
                os.utime(folder / HEARTBEAT)
                if (folder / GIVEN_UP).exists():
                    reasons.append("its campaign has given it up")
            if time.time() > deadline_s:
                reasons.append("it ran past its wall time")
            if reasons:  # only a signal ends the main thread's wait for VASP
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGALRM)

    def halt(*_: object) -> None:
        if reasons and not over.is_set():
            raise Halt(reasons[0])

    def terminate(*_: object) -> None:
        reasons.append("it got SIGTERM: it was cancelled, preempted or requeued, or met the queue's time limit")
        if len(reasons) == 1:  # a second must not break into the ending of its programs
            halt()

    before = {sent: signal.signal(sent, act) for sent, act in ((signal.SIGALRM, halt), (signal.SIGTERM, terminate))}
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        over.set()
        heart.join()
        for sent, handler in before.items():
            signal.signal(sent, handler)
