"""What a queued job runs in place of `rlaunch singleshot`.

It finds its Firework by the attempt and not by number, because a LaunchPad that has lost its data gives the
numbers out again. And it needs the database for nothing, so that a place in the queue is never wasted.
"""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fireworks import LaunchPad
from fireworks.core import rocket
from fireworks.core.rocket_launcher import launch_rocket
from monty.io import zopen

from catsieve.campaign.runs import read_attempt
from catsieve.errors import CatsieveError
from catsieve.execution.jobs import heartbeat
from catsieve.execution.jobs.job import run_here
from catsieve.execution.jobs.processes import job_process
from catsieve.execution.launchers.pad import PadError, connect, explained, worker_of


class _Forgiving(LaunchPad):
    """Bookkeeping that fails, or whose launch now has another owner, must not end a calculation."""

    path: Path
    folder: Path

    def ping_launch(self, launch_id: int, *arguments: Any, **options: Any) -> None:
        self._if_ours(launch_id, partial(super().ping_launch, launch_id, *arguments, **options))

    def complete_launch(self, launch_id: int, *arguments: Any, **options: Any) -> None:
        self._if_ours(launch_id, partial(super().complete_launch, launch_id, *arguments, **options))

    def _if_ours(self, launch_id: int, write: Callable[[], object]) -> None:
        try:
            with explained(self.path):
                if self.launches.find_one({"launch_id": launch_id, "launch_dir": str(self.folder)}):
                    write()
        except PadError as error:
            print(error, file=sys.stderr)


def launch(folder: Path, workflow_name: str, launchpad_file: Path | None, fworker_file: Path | None) -> None:
    """Run the job in a folder; without a LaunchPad's file, in FireWorks' offline mode."""
    os.chdir(folder)
    if launchpad_file is None:
        # Offline mode calls zopen without the mode that monty now demands.
        rocket.zopen = lambda path, mode="rt", **options: zopen(path, mode, encoding="utf-8", **options)
        launch_rocket(None, worker_of(fworker_file))
        return
    attempt = read_attempt(folder)
    try:
        pad = connect(launchpad_file, _Forgiving)
        pad.path, pad.folder = launchpad_file, folder
        with explained(launchpad_file):
            if workflow := pad.workflows.find_one({"name": workflow_name, "metadata.attempt": attempt.id}):
                launch_rocket(pad, worker_of(fworker_file), workflow["nodes"][0])
                return
    except (CatsieveError, OSError) as error:
        print(error, file=sys.stderr)
    if not heartbeat.has_begun(folder):
        print("The job runs without the LaunchPad.", file=sys.stderr)
        run_here(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("workflow_name")
    parser.add_argument("-l", dest="launchpad_file", type=Path)
    parser.add_argument("-w", dest="fworker_file", type=Path)
    parser.add_argument("--offline", action="store_true", help="tells qlaunch to write FW.json")
    parser.add_argument("--fw_id", help="added by qlaunch, and not used")
    given = parser.parse_args()
    with job_process():
        launch(given.folder, given.workflow_name, given.launchpad_file, given.fworker_file)
