"""Jobs in SLURM or PBS. The queue knows each by its name, and its folder says the rest: no database is needed.

Jobs that the script sends to one other cluster or server are followed there. Waiting jobs are taken for lost if the
campaign is moved, or run from another cluster. A colleague may carry a campaign on, but sees only their own jobs in the
queue. Time spent suspended counts against a job's wall time.
"""

import getpass
import re
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from catsieve.campaign.folder import Campaign
from catsieve.campaign.launchers import LaunchPadConfig, QueueConfig
from catsieve.errors import CatsieveError, InputError
from catsieve.execution.jobs import heartbeat
from catsieve.execution.jobs.resources import Layout
from catsieve.execution.launchers import lost, site
from catsieve.execution.launchers.base import Gone
from catsieve.execution.launchers.scheduler import Queued, QueueError, Scheduler
from catsieve.execution.launchers.submission import Submission, campaign_id, job_name, read_submission, write_submission
from catsieve.execution.lease import file_server_time_s
from catsieve.files import write_whole
from catsieve.progress import Progress, silent
from catsieve.records import Attempt

SCRIPT = "FW_submit.script"
# Refusals in a row, with none of the campaign's jobs in a queue that has taken one before.
MAX_REFUSALS = 10
_SHELL_SYNTAX = re.compile(r"""[$`'"\\;&|<>()\n]""")


def open_scheduler(campaign: Campaign) -> Scheduler | None:
    """A campaign's queue. Where the user submits, it is only watched, and only if that can be done."""
    config, path, scheduler = campaign.config.launcher, site.find("qadapter", campaign), None
    submits = _submits(campaign)
    try:
        if path or submits:
            scheduler = Scheduler(path)
            scheduler.check_commands()
            scheduler.template.request(config.cores, config.walltime_hours)
    except InputError:
        if submits:
            raise
        scheduler = None
    # qlaunch quotes nothing, and a user's template may put quotes around catsieve's own.
    quoted = submits and scheduler and not scheduler.template.is_users_own
    if not quoted and (found := _SHELL_SYNTAX.search(str(campaign.folder))):
        raise InputError(
            f"The path {campaign.folder} holds {found[0]!r}, which would act as shell syntax in a job script from "
            "qlaunch or from your own template. Rename the folder."
        )
    return scheduler


def cancel(campaign: Campaign, given_up: Iterable[Attempt], progress: Progress) -> None:
    """Clear the queue of attempts. If it is down, their folders still keep them from running."""
    own_id = campaign_id(campaign.folder)
    with tolerating(progress):
        if (path := site.find("qadapter", campaign)) or campaign.config.launcher.kind != "launchpad":
            scheduler = Scheduler(path)
            jobs = scheduler.jobs()
            for name in jobs.keys() & {job_name(own_id, attempt.id) for attempt in given_up}:
                scheduler.cancel(jobs[name])


@contextmanager
def tolerating(progress: Progress) -> Iterator[None]:
    """Tell of a failure that a later look will make up for."""
    try:
        yield
    except CatsieveError as error:
        progress(str(error), 0, None)


def _submits(campaign: Campaign) -> bool:
    config = campaign.config.launcher
    return not isinstance(config, LaunchPadConfig) or (config.submit and bool(site.find("qadapter", campaign)))


class QueueLauncher:
    """It acts on what is there each time it looks, so that it can be killed at any moment."""

    outlives_run = True

    def __init__(self, campaign: Campaign, progress: Progress = silent) -> None:
        assert isinstance(campaign.config.launcher, QueueConfig | LaunchPadConfig)
        self._root, self._config, self._progress = campaign.folder, campaign.config.launcher, progress
        self._campaign_id, self._store = campaign_id(campaign.folder), campaign.store
        self._scheduler, self._submits = open_scheduler(campaign), _submits(campaign)
        self.layout = self._scheduler.template.layout if self._scheduler else Layout()
        self._refused, self._refusals, self._queue_works = "", 0, False
        self._flight: set[str] | None = None  # until the first look
        self._to_cancel: set[str] = set()
        self._jobs: Mapping[str, Queued] | None = None  # also while the queue does not answer

    def submit(self, attempt: Attempt) -> str | None:
        folder, again = self._root / attempt.source, self._refused == attempt.id
        self._refused = attempt.id
        self._flight = {*(self._flight or ()), attempt.id}
        write_submission(folder, Submission(self._campaign_id))
        try:
            # sbatch can time out after the queue has taken the job.
            if not (again and self._submits and self._is_taken(attempt)):
                self._hand_over(attempt, folder)
        except QueueError as error:
            return self._after_refusal(attempt, error)
        except CatsieveError as error:
            return str(error)
        self._refused, self._refusals, self._queue_works = "", 0, True
        return None

    def tend(self, flight: Sequence[Attempt]) -> Sequence[Gone]:
        self._jobs = None
        with tolerating(self._progress):
            self._jobs = self._scheduler.jobs() if self._scheduler else None
        self._flight, now_s = {attempt.id for attempt in flight}, file_server_time_s(self._root)
        gone = [end for one in flight if one.id != self._refused and (end := self._look_at(one, now_s))]
        self._to_cancel |= {end.attempt.id for end in gone} | self._ended_but_waiting(flight)
        self._to_cancel = {attempt_id for attempt_id in self._to_cancel if not self._cancel(attempt_id)}
        return gone

    def wait(self) -> None:
        time.sleep(self._config.poll_seconds)

    def close(self) -> None:
        """Nothing is held."""

    def _hand_over(self, attempt: Attempt, folder: Path) -> None:
        self._enqueue(attempt, folder, ["catsieve.execution.jobs", str(folder)])

    def _signs(self, attempt: Attempt, signs: lost.Signs) -> lost.Signs:
        """The queue's signs of an attempt, with those of whatever else knows of it."""
        return signs

    def _drop(self, attempt: Attempt) -> None:
        """Undo what was done for an attempt that the queue has not taken."""

    def _enqueue(self, attempt: Attempt, folder: Path, module_and_arguments: Sequence[str]) -> str:
        """Give the queue's id of the job."""
        assert self._scheduler
        template, command = self._scheduler.template, python_command(module_and_arguments)
        keys = template.request(attempt.cores, attempt.walltime_hours) | {"job_name": self._name(attempt.id)}
        write_whole(folder / SCRIPT, template.script(keys, shlex.quote(str(folder)), command, keep_path=True))
        queue_id = self._scheduler.submit(folder / SCRIPT)
        write_submission(folder, Submission(self._campaign_id, queue_id))
        return queue_id

    def _look_at(self, attempt: Attempt, now_s: float) -> Gone | None:
        folder = self._root / attempt.source
        if not folder.exists():
            return Gone(attempt, "lost", "its folder was removed")
        submission = read_submission(folder) or Submission(self._campaign_id)
        if submission.campaign_id != self._campaign_id:
            return Gone(attempt, "released", "it was in flight when the campaign was copied, and is the original's")
        if verdict := heartbeat.given_up(folder):
            return Gone(attempt, *verdict)
        jobs = self._jobs if submission.user == getpass.getuser() else None
        queued = (jobs or {}).get(self._name(attempt.id))
        signs = self._signs(attempt, lost.Signs(queued, bool(submission.queue_id), jobs is not None))
        if self._submits and signs.queue_answers and not (queued or signs.submitted or heartbeat.has_begun(folder)):
            self._drop(attempt)
            return Gone(attempt, "released", "catsieve run was stopped before the queue had taken it")
        if queued and queued.obstacle:
            self._progress(queued.obstacle, 0, None)

        absence = lost.absence_of(folder, attempt, signs, now_s, self._config.patience_seconds)
        known = replace(
            submission,
            queue_id=queued.id if queued else submission.queue_id,
            missing_because=absence.reason if absence else "",
        )
        if known != submission:
            write_submission(folder, submission := replace(known, missing_since_s=now_s))
        if absence and now_s - submission.missing_since_s >= absence.lasting_s:
            return Gone(attempt, "lost", absence.reason)
        return None

    def _ended_but_waiting(self, flight: Sequence[Attempt]) -> set[str]:
        """A job that is requeued as it ends would wait for cores, only to find that it may not run twice."""
        waiting = {name for name, queued in (self._jobs or {}).items() if queued.phase == "waiting"}
        waiting -= {self._name(attempt.id) for attempt in flight}
        return {stored for stored in self._store.load() if self._name(stored) in waiting} if waiting else set()

    def _cancel(self, attempt_id: str) -> bool:
        """Say whether the queue is rid of it."""
        if self._scheduler is None or self._jobs is None:
            return self._scheduler is None
        with tolerating(self._progress):
            if queued := self._jobs.get(self._name(attempt_id)):
                self._scheduler.cancel(queued)
            return True
        return False

    def _is_taken(self, attempt: Attempt) -> bool:
        assert self._scheduler
        self._jobs = self._scheduler.jobs()
        return self._name(attempt.id) in self._jobs or heartbeat.has_begun(self._root / attempt.source)

    def _after_refusal(self, attempt: Attempt, error: QueueError) -> str | None:
        """A queue that is down, or full of our jobs, is waited for. One that just refuses is the user's to mend."""
        assert self._scheduler
        try:
            if self._is_taken(attempt):
                self._refused = ""
                return None
        except CatsieveError as outage:
            return str(outage)
        self._drop(attempt)
        busy = any(self._name(other) in (self._jobs or {}) for other in self._flight or ())
        self._queue_works |= busy
        self._refusals = 0 if busy else self._refusals + 1
        message = f"{error}. {self._scheduler.remedy}"
        if not self._queue_works or self._refusals > MAX_REFUSALS:
            raise CatsieveError(message)
        return message

    def _name(self, attempt_id: str) -> str:
        return job_name(self._campaign_id, attempt_id)


def python_command(module_and_arguments: Sequence[str]) -> str:
    """Shell text that runs a module with this Python."""
    return shlex.join([sys.executable, "-P", "-m", *module_and_arguments])
