"""The folders under runs/: claiming one, and closing one whose job is gone."""

import itertools
import os
import time
import uuid
from pathlib import Path

from catsieve.campaign.folder import Campaign
from catsieve.campaign.ledger import Ledger
from catsieve.campaign.runs import RECORD, read_attempt, write_attempt
from catsieve.engines.processes import end_programs
from catsieve.errors import InputError
from catsieve.execution.jobs import heartbeat, job
from catsieve.execution.jobs.resources import Layout, allot
from catsieve.records import Attempt, Pick, Result, Status

_THIS_MACHINE = Layout()


def claim(ledger: Ledger, pick: Pick, launcher: str, layout: Layout = _THIS_MACHINE) -> Attempt:
    """Make the next attempt's folder and record. From then on it is in flight, and its cost is reserved."""
    campaign = ledger.campaign
    earlier = [entry.result for entry in ledger.entries if entry.result.key == pick.job.key]
    previous = _previous(ledger, pick)
    # Stages must line up with the attempt that this one goes on from, whatever has been edited since.
    recipe = read_attempt(previous).recipe if previous else pick.recipe or campaign.system.recipe(pick.job, pick.start)
    section = campaign.config.engine.for_job(pick.job)
    settings = (section.build() if pick.job.follow_up else campaign.engine).settings(recipe)
    if settings.get("files") != campaign.settings.get("files"):
        raise InputError("A file that engine.parameters names has changed, and with it the Method. Run again.")
    resources = allot(ledger, pick.job, recipe, layout)
    folder = _new_folder(campaign, pick.job.key, {result.source for result in earlier})
    attempt = Attempt(
        id=f"a{uuid.uuid4().hex[-15:]}",  # with a letter first, no spreadsheet takes it for a number
        job=pick.job,
        recipe=recipe,
        engine=section.model_dump(mode="json"),
        settings=settings,
        campaign_settings=campaign.settings,
        picked_because=pick.reason,
        launcher=launcher,
        cores=resources.cores,
        walltime_hours=resources.walltime_hours,
        threads=layout.threads,
        shortened=resources.walltime_hours < campaign.config.launcher.walltime_hours,
        source=folder.relative_to(campaign.folder).as_posix(),
        store=os.path.relpath(campaign.store.folder.resolve(), folder.resolve()),
        previous=os.path.relpath(previous, folder) if previous else "",
        claimed_at_s=time.time(),
    )
    write_attempt(folder, attempt)
    return attempt


def close(campaign: Campaign, attempt: Attempt, status: Status, reason: str) -> Result:
    """Store the end of an attempt whose job is gone. Its folder is read first, in case it finished."""
    folder, result = campaign.folder / attempt.source, None
    state, exists = job.read_state(folder), (folder / RECORD).exists()
    if not exists or (state and state.began_in(folder)):  # the programs of a copied campaign are the original's
        end_programs(attempt.id)
    if exists and (result := job.read_result(folder)) is None:
        heartbeat.give_up(folder, status, reason)
    if result is None:
        status = "lost" if status == "released" and heartbeat.has_begun(folder) else status
        result = job.cut_short(folder, attempt, status, reason)
    campaign.store.add([result])
    return result


def _previous(ledger: Ledger, pick: Pick) -> Path | None:
    """The folder of this job's last try, unless that failed or was finished."""
    for entry in reversed(ledger.entries):
        result = entry.result
        if result.key == pick.job.key and result.job == pick.job and entry.asked_under == ledger.own:
            folder = ledger.campaign.folder / result.source
            if result.status != "released" and (folder / RECORD).exists():
                return None if result.status in ("failed", "done") else folder
    return None


def _new_folder(campaign: Campaign, key: str, used: set[str]) -> Path:
    """`used` keeps the numbers of folders that the user has cleared away from being given out again."""
    for number in itertools.count(1):
        source = f"runs/{key}/{number}"
        try:
            if source not in used:
                (campaign.folder / source).mkdir(parents=True)
                break
        except FileExistsError:
            continue
    return campaign.folder / source
