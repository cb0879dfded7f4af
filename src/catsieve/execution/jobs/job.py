"""The three steps of a job, in its own folder. They need neither the campaign nor a database."""

import errno
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from catsieve.campaign.folder import EngineConfig
from catsieve.campaign.runs import read_attempt
from catsieve.engines.base import Engine
from catsieve.engines.processes import ATTEMPT_VARIABLE, end_programs
from catsieve.errors import CatsieveError, InputError, ProgramKilled
from catsieve.execution.jobs import heartbeat
from catsieve.execution.jobs.processes import Process
from catsieve.files import write_whole
from catsieve.records import Attempt, Result, Status
from catsieve.store import Store

STATE = "state.json"


@dataclass(frozen=True)
class JobState:
    """How far a job has come. A job that has not begun has no state."""

    process: Process
    began_at_s: float
    inode: int
    """Of the folder in which it began. A copy of that folder has another."""
    ended_at_s: float | None = None
    failure: str = ""
    halted_at_s: float | None = None
    """When it was stopped from outside, if it lived to note that. Another attempt has to go on."""
    halted_because: str = ""

    def began_in(self, folder: Path) -> bool:
        return self.inode == folder.stat().st_ino


_STATE = TypeAdapter(JobState)
_ENGINE: TypeAdapter[EngineConfig] = TypeAdapter(EngineConfig)


def read_state(folder: Path) -> JobState | None:
    path = folder / STATE
    try:
        return _STATE.validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise InputError(f"{path} is damaged. Restore it, or move its folder away.") from None


def engine_of(attempt: Attempt) -> Engine:
    return _ENGINE.validate_python(attempt.engine).build()


def run_here(folder: Path) -> None:
    """All three steps, in this process."""
    for step in (write_inputs, calculate, store_result):
        step(folder.resolve())


def write_inputs(folder: Path) -> None:
    """Begin the job. A folder is used once: beginning again would overwrite what was paid for."""
    state, verdict = read_state(folder), heartbeat.given_up(folder)
    if state and state.ended_at_s:
        return
    if verdict:
        raise CatsieveError(f"{folder} is not run: its campaign has given it up ({verdict[0]}: {verdict[1]}).")
    read_attempt(folder)
    if state or not heartbeat.begin(folder):
        who = f" by process {state.process.pid} on {state.process.host}" if state else ""
        raise CatsieveError(
            f"{folder} was begun{who}, and is not run twice. "
            "If that job has died, its campaign goes on from it in a new folder."
        )
    write_whole(folder / STATE, _STATE.dump_json(JobState(Process.current(), time.time(), folder.stat().st_ino)))
    _step(folder, lambda engine: engine.write, last=False)


def calculate(folder: Path) -> None:
    _step(folder, lambda engine: engine.run, last=True)


def store_result(folder: Path) -> Result:
    result = read_result(folder)
    assert result is not None, "the step before this one always ends the job"
    Store(folder / read_attempt(folder).store).add([result])
    return result


def read_result(folder: Path) -> Result | None:
    """What came of the job; None if it has not reached an end."""
    attempt, state = read_attempt(folder), read_state(folder)
    result = engine_of(attempt).read(folder, attempt)
    if result is None and not (state and state.ended_at_s):
        return None
    if result is None:
        result = attempt.result("failed", reason="the calculation left no output")
    if state and state.failure:
        status = "unconverged" if result.status == "unconverged" else "failed"
        result = replace(result, status=status, reason=state.failure)  # type: ignore[arg-type]
    if state is None and result.core_hours is None:  # plain VASP, which did not say how long it ran
        result = replace(result, core_hours=attempt.reserved_core_hours)
    return replace(
        result,
        # The queue bills the whole time that the cores were held, which is more than the engine sees.
        core_hours=max(result.core_hours or 0.0, core_hours_held(folder, attempt)),
        versions={**result.versions, "catsieve": metadata.version("catsieve")},
        finished_at_s=(state and state.ended_at_s) or time.time(),
    )


def cut_short(folder: Path, attempt: Attempt, status: Status, reason: str) -> Result:
    """The result of a job that is gone and has left none."""
    state, calls = read_state(folder), engine_of(attempt).force_calls(folder)
    core_hours = core_hours_held(folder, attempt)
    if status == "lost" and not (state and state.halted_at_s):  # nobody saw how long it held its cores
        core_hours = attempt.reserved_core_hours
    elif status == "lost" and calls:  # a loss is retried only twice, but a preempted job that gets on must go on
        status = "continued"
    return attempt.result(status, reason=reason, core_hours=core_hours, force_calls=calls, finished_at_s=time.time())


def core_hours_held(folder: Path, attempt: Attempt) -> float:
    """From the job's beginning to its end or, if it was killed, to its last write."""
    state = read_state(folder)
    if state is None:
        return 0.0
    end_s = state.ended_at_s
    if end_s is None:
        written_s = (path.lstat().st_mtime for path in folder.rglob("*") if path.name != heartbeat.GIVEN_UP)
        # Copying a folder can renew its times.
        end_s = min(state.halted_at_s or max(written_s), state.began_at_s + 3600 * attempt.walltime_hours)
    return attempt.cores * max(end_s - state.began_at_s, 0.0) / 3600


@contextmanager
def _owning_programs(attempt: Attempt) -> Iterator[None]:
    """Mark the job's programs, and have them ended if this process is killed: VASP would go on computing."""
    sweep = [sys.executable, "-P", "-m", "catsieve.engines.processes", attempt.id]
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r line || exec "$@"', "watchdog", *sweep],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.environ[ATTEMPT_VARIABLE] = attempt.id
    try:
        yield
    finally:
        del os.environ[ATTEMPT_VARIABLE]
        watchdog.communicate(b"\n")


def _step(folder: Path, choose: Callable[[Engine], Callable[[Path, Attempt], None]], last: bool) -> None:
    """Run one of the engine's methods, unless the job has ended. Its failure is a result, not an error."""
    attempt, state, failure = read_attempt(folder), read_state(folder), ""
    if state is None or state.ended_at_s:
        return
    try:
        with _owning_programs(attempt), heartbeat.beating(folder, state.began_at_s + 3600 * attempt.walltime_hours):
            choose(engine_of(attempt))(folder, attempt)
    except (heartbeat.Halt, ProgramKilled) as halt:
        end_programs(attempt.id)
        write_whole(folder / STATE, _STATE.dump_json(replace(state, halted_at_s=time.time(), halted_because=str(halt))))
        raise CatsieveError(f"{folder} was stopped: {halt}.") from None
    except Exception as error:
        # A full disk says nothing about the structure, so the job must stay open for another try.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        traceback.print_exc()
        failure = str(error) if isinstance(error, CatsieveError) else f"{type(error).__name__}: {error}"
    if last or failure:
        write_whole(folder / STATE, _STATE.dump_json(replace(state, ended_at_s=time.time(), failure=failure)))
