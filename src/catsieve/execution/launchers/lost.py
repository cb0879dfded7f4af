"""Whether a job is gone, for every launcher. Its folder is believed first, then the queue, then the LaunchPad."""

from dataclasses import dataclass
from pathlib import Path

from catsieve.execution.jobs import heartbeat, job
from catsieve.execution.launchers.scheduler import Queued
from catsieve.records import Attempt

# A few beats, and the minute for which NFS may show an old time.
QUIET_S = 2 * heartbeat.BEAT_S + 60
_STRANDED = {
    "RESERVED": "a worker reserved it and died",
    "RUNNING": "a worker took it and did not begin",
    "FIZZLED": "a worker took it and failed before it began; `lpad get_fws` has the error",
    "COMPLETED": "the LaunchPad marked it as completed, but it never began",
    "DEFUSED": "it was defused on the LaunchPad",
    "ARCHIVED": "it was archived on the LaunchPad",
}


@dataclass(frozen=True)
class Signs:
    """What a launcher knows of a job besides its folder."""

    queued: Queued | None = None
    submitted: bool = False
    """Whether a queue is known to have taken it."""
    queue_answers: bool = False
    pad_state: str = ""
    exit_status: int | None = None
    """Of a local worker that has ended."""
    may_be_copy: bool = False
    """Whether the job may be running in another folder, of which this is a copy."""

    @property
    def left_queue(self) -> bool:
        return self.submitted and self.queue_answers and (self.queued is None or self.queued.phase == "ending")


@dataclass(frozen=True)
class Absence:
    reason: str
    lasting_s: float
    """How long it must last before the job is given up."""


def absence_of(folder: Path, attempt: Attempt, signs: Signs, now_s: float, patience_s: float) -> Absence | None:
    """`now_s` is the file server's time."""
    begun = heartbeat.has_begun(folder)
    state = job.read_state(folder) if begun else None
    if state and state.halted_at_s:
        return Absence(state.halted_because, 0)
    if signs.exit_status is not None:
        return Absence(f"its worker died with status {signs.exit_status}; see job.log", 0)
    if begun:
        return _absence_once_begun(folder, attempt, state, signs, now_s, patience_s)
    if signs.pad_state in ("DEFUSED", "ARCHIVED"):
        return Absence(_STRANDED[signs.pad_state], 0)
    if signs.queued and signs.queued.phase == "running":
        return Absence("it held its cores without beginning; check pre_rocket", max(heartbeat.SILENCE_S, patience_s))
    if signs.queued and "requeued held" in signs.queued.why_waiting.replace("_", " "):
        return Absence("the queue failed to launch it", patience_s)
    if signs.left_queue:
        why = "it left the queue without beginning: it was cancelled, or the queue's error file in its folder says why"
        return Absence(why, patience_s)
    if not (signs.queued or signs.submitted) and signs.pad_state in _STRANDED:
        return Absence(_STRANDED[signs.pad_state], patience_s)
    return None


def at_work(folder: Path, now_s: float) -> bool:
    """Whether the job's worker may still be doing its bookkeeping."""
    state = job.read_state(folder) if heartbeat.has_begun(folder) else None
    return bool(state and state.process.alive is not False and heartbeat.silence_s(folder, now_s) < QUIET_S)


def _absence_once_begun(
    folder: Path, attempt: Attempt, state: job.JobState | None, signs: Signs, now_s: float, patience_s: float
) -> Absence | None:
    alive = state.process.alive if state else None
    if alive is False:
        return Absence("its worker died", 0)
    if state and state.ended_at_s:
        return Absence("it ended without storing its result", patience_s)
    if signs.queued and signs.queued.phase == "suspended":
        return None
    # Another host's clock may differ, and its last writes may take a while to show.
    if state and now_s > state.began_at_s + 3600 * attempt.walltime_hours + (0 if alive else heartbeat.SILENCE_S):
        return Absence("it ran past its wall time", 0)
    if signs.may_be_copy and not (state and state.began_in(folder)):
        return None
    silence_s = heartbeat.silence_s(folder, now_s)
    if silence_s > QUIET_S and signs.left_queue:
        return Absence("it left the queue without a result: it was cancelled or killed, or its node failed", patience_s)
    if silence_s > QUIET_S and signs.pad_state == "FIZZLED":
        return Absence("its worker dropped it", patience_s)
    if silence_s > QUIET_S and signs.queued and signs.queued.phase == "waiting":
        return Absence("it was killed and requeued", patience_s)
    if silence_s > heartbeat.SILENCE_S and not alive:
        return Absence(f"it gave no sign of life for {heartbeat.SILENCE_S / 60:g} minutes", patience_s)
    return None
