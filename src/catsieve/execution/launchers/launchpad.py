"""The queue's route with a FireWorks LaunchPad beside it, from which the user's own workers may take the jobs too."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catsieve.campaign.folder import Campaign
from catsieve.campaign.launchers import LaunchPadConfig
from catsieve.errors import CatsieveError, InputError
from catsieve.execution.jobs import heartbeat
from catsieve.execution.jobs.resources import Layout
from catsieve.execution.launchers import lost, site
from catsieve.execution.launchers.base import Gone
from catsieve.execution.launchers.queue import QueueLauncher, python_command, tolerating
from catsieve.execution.launchers.submission import campaign_id
from catsieve.execution.launchers.template import request
from catsieve.execution.lease import file_server_time_s
from catsieve.progress import Progress, silent
from catsieve.records import Attempt

if TYPE_CHECKING:
    from catsieve.execution.launchers.pad import FireworkStatus, Pad

LAST_BOOKKEEPING_S = 10


def open_pad(campaign: Campaign | None) -> "Pad":
    """The campaign's part of the LaunchPad that the user has named."""
    path = site.find("launchpad", campaign)
    if path is None:
        raise InputError(
            "There is no my_launchpad.yaml beside campaign.yaml or where FireWorks looks. Write one with "
            f"`catsieve site {campaign.folder if campaign else 'DIR'}`, or name yours in launcher.launchpad_file. "
            "With launcher.kind queue, no database is needed."
        )
    from catsieve.execution.launchers.pad import Pad

    return Pad(path, campaign_id(campaign.folder) if campaign else "")


def remove(campaign: Campaign, given_up: Iterable[Attempt], progress: Progress) -> None:
    """Clear the LaunchPad of attempts. If it is down, their folders still keep them from running."""
    with tolerating(progress), closing(open_pad(campaign)) as pad:
        for attempt in given_up:
            pad.remove(attempt.id)


class LaunchPadLauncher(QueueLauncher):
    def __init__(self, campaign: Campaign, progress: Progress = silent) -> None:
        super().__init__(campaign, progress)
        assert isinstance(self._config, LaunchPadConfig)
        self._offline = self._config.offline or bool(self._scheduler and self._scheduler.template.offline)
        self._fworker_file = site.find("fworker", campaign)
        self._pad = open_pad(campaign)
        try:
            # None while the LaunchPad does not answer.
            self._entries: Mapping[str, FireworkStatus] | None = self._pad.entries()
        except CatsieveError:
            self._pad.close()
            raise
        if not self._submits:
            progress(f"The jobs wait on the LaunchPad, as {self._pad.workflow_name}, for rlaunch or qlaunch", 0, None)

    def tend(self, flight: Sequence[Attempt]) -> Sequence[Gone]:
        self._entries = None
        with tolerating(self._progress):
            self._entries = self._pad.entries()
        gone, now_s = super().tend(flight), file_server_time_s(self._root)
        for attempt_id, entry in (self._entries or {}).items():
            if attempt_id not in (self._flight or ()):
                with tolerating(self._progress):
                    self._forget(attempt_id, entry, now_s)
        return gone

    def close(self) -> None:
        deadline_s = time.monotonic() + LAST_BOOKKEEPING_S
        with suppress(CatsieveError):
            while self._flight == set() and self._pad.entries() and time.monotonic() < deadline_s:
                time.sleep(min(self._config.poll_seconds, 2))
                self.tend([])
        self._pad.close()

    def _hand_over(self, attempt: Attempt, folder: Path) -> None:
        from catsieve.execution.launchers.pad import worker_of

        fw_id = self._pad.add(attempt, folder, self._spec(attempt, folder))
        if self._submits:
            launch_id = self._pad.reserve(fw_id, worker_of(self._fworker_file), folder, self._offline)
            queue_id = self._enqueue(attempt, folder, self._rocket(folder))
            with tolerating(self._progress):
                self._pad.set_queue_id(launch_id, queue_id)

    def _signs(self, attempt: Attempt, signs: lost.Signs) -> lost.Signs:
        """Also puts back a workflow that the LaunchPad has lost, and shows it that an offline job has begun."""
        folder, entry = self._root / attempt.source, (self._entries or {}).get(attempt.id)
        state, submitted = (entry.state, signs.submitted or entry.in_queue) if entry else ("", signs.submitted)
        begun = heartbeat.has_begun(folder)
        with tolerating(self._progress):
            if not (self._submits or self._entries is None or state or begun or submitted or signs.queued):
                self._hand_over(attempt, folder)
            if self._offline and begun and entry and state == "RESERVED":
                self._pad.recover_offline(entry.fw_id)
        return replace(signs, submitted=submitted, pad_state=state)

    def _drop(self, attempt: Attempt) -> None:
        with tolerating(self._progress):
            self._pad.remove(attempt.id)

    def _forget(self, attempt_id: str, entry: "FireworkStatus", now_s: float) -> None:
        """The workflow stays while it is needed: to cancel its job again, or for its worker's last words."""
        folder = self._root / entry.source
        if (heartbeat.given_up(folder) or not folder.exists()) and not self._cancel(attempt_id):
            return
        left_queue = self._submits and self._jobs is not None and self._name(attempt_id) not in self._jobs
        if entry.settled or not entry.state or self._offline or left_queue or not lost.at_work(folder, now_s):
            self._pad.remove(attempt_id)

    def _spec(self, attempt: Attempt, folder: Path) -> dict[str, Any]:
        """`qlaunch -r` applies `_queueadapter`, so the user's own submissions keep to the budget too."""
        from catsieve.execution.launchers.pad import worker_of

        resources = attempt.cores, attempt.walltime_hours
        keys = self._scheduler.template.request(*resources) if self._scheduler else request(*resources, Layout())
        keys |= {"job_name": self._name(attempt.id), "rocket_launch": python_command(self._rocket(folder))}
        spec: dict[str, Any] = {"_queueadapter": keys}
        if self._submits:  # no worker has this name, so none takes the Firework before it is reserved by its number
            spec["_fworker"] = self._pad.workflow_name
        elif self._fworker_file:  # named, so that a colleague's worker on a shared LaunchPad does not take it
            worker = worker_of(self._fworker_file)
            spec["_fworker"] = worker.name
            if worker.category and worker.category != "__none__":
                spec["_category"] = worker.category if isinstance(worker.category, str) else worker.category[0]
        return spec

    def _rocket(self, folder: Path) -> list[str]:
        words = ["catsieve.execution.launchers.rocket", str(folder), self._pad.workflow_name]
        words += ["--offline"] if self._offline else ["-l", str(self._pad.path)]
        return [*words, "-w", str(self._fworker_file)] if self._fworker_file else words
