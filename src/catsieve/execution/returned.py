"""Job folders that come back from being submitted by hand, and jobs that never will."""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from catsieve.campaign.folder import Campaign
from catsieve.campaign.ledger import Ledger, open_ledger
from catsieve.campaign.runs import RECORD, read_attempt
from catsieve.engines.base import KEPT
from catsieve.engines.vasp import storage
from catsieve.errors import InputError, nearest
from catsieve.execution.jobs import attempts, heartbeat, job
from catsieve.execution.launchers import launchpad, lost, queue
from catsieve.execution.lease import lease
from catsieve.execution.loop import recover
from catsieve.files import write_whole
from catsieve.progress import Progress, silent
from catsieve.records import Attempt, Result

OWN_STORE, PREVIOUS = "results", "previous"
"""Subfolders of a job that travels without its campaign."""
WHEREABOUTS = "whereabouts"
_RECORDS = (RECORD, WHEREABOUTS, heartbeat.HEARTBEAT, heartbeat.GIVEN_UP)


@dataclass(frozen=True)
class Returned:
    verdict: Literal["imported", "skipped", "rejected"]
    reason: str = ""
    result: Result | None = None


@dataclass(frozen=True)
class Released:
    source: str
    status: str
    """`released` if it never began, `lost` if it had, or how it ended if it had finished."""
    core_hours: float


def note_whereabouts(home: Path, folder: Path) -> None:
    """Remember in runs/ where a job's folder was last seen."""
    write_whole(home / WHEREABOUTS, os.fsencode(folder.resolve()))


def take_back(ledger: Ledger, folder: Path, dry_run: bool = False) -> Returned:
    """Store what came of a folder with a job.json, and keep its files under runs/. The folder itself is only read."""
    campaign = ledger.campaign
    try:
        attempt = read_attempt(folder)
        known = campaign.store.load().get(attempt.id)
        if known and known.status == "done":
            return Returned("skipped", "it is in the store already")
        result = job.read_result(folder)
    except (InputError, ValueError) as error:  # pydantic's, for a record of the engine's that was cut short
        return Returned("rejected", str(error) if isinstance(error, InputError) else "its records are damaged")
    home = _home(campaign, attempt)
    ours = bool(home or (known and known.campaign_settings))
    if result is None:
        if not _has_begun(folder):
            return Returned("skipped", "it has not been run")
        # Plain VASP has no state, and keeps to no wall time of ours.
        watched = ours and attempt.launcher == "hand" and job.read_state(folder)
        absence = lost.absence_of(folder, attempt, lost.Signs(may_be_copy=True), time.time(), 0) if watched else None
        if absence is None:
            if home and attempt.launcher == "hand" and not dry_run:
                note_whereabouts(home, folder)
                heartbeat.begin(home)
            return Returned("skipped", "it is still running, or was killed; if it was killed, release it")
        result = replace(job.cut_short(folder, attempt, "lost", absence.reason), finished_at_s=attempt.claimed_at_s)
    if (
        known
        and result.status != "done"
        and (known.status not in ("lost", "released") or known.status == result.status)
    ):
        return Returned("skipped", "it is in the store already")
    if not ours:  # this campaign neither asked nor paid for it
        result = replace(result, campaign_settings={}, picked_because="", source=str(folder))
    if not dry_run:
        if home:
            _bring_home(folder, home, finished=result.status == "done", kept=result.extras.get(KEPT, ()))
        campaign.store.add([result])
    return Returned("imported", result.reason, result)


def release(
    folder: Path | str, names: Sequence[Path | str] = (), everything: bool = False, progress: Progress = silent
) -> list[Released]:
    """Give up jobs in flight.

    Queued jobs are cancelled. A job that has finished gives its result, and one that has begun is charged in full.

    Args:
        folder: The campaign's folder.
        names: Keys, job folders, or the folder that `propose --write` filled.
        everything: Takes every job in flight.
        progress: Called with the task, the amount done and the total.
    """
    ledger = open_ledger(folder)
    campaign, ends = ledger.campaign, []
    with lease(campaign.folder):
        flight = recover(ledger)
        chosen = flight if everything else _choose(campaign, flight, names)
        for attempt in chosen:
            away = _whereabouts(campaign, attempt)
            result = take_back(ledger, away).result if away else None
            if away and result is None:
                heartbeat.give_up(away, "released", "by `catsieve release`")
                if _has_begun(away):
                    _bring_home(away, campaign.folder / attempt.source, finished=False)
            result = result or attempts.close(campaign, attempt, "released", "given up by `catsieve release`")
            ends.append(Released(attempt.source, result.status, result.core_hours or 0.0))
        if queued := [attempt for attempt in chosen if attempt.launcher in ("queue", "launchpad")]:
            queue.cancel(campaign, queued, progress)
        if on_pad := [attempt for attempt in chosen if attempt.launcher == "launchpad"]:
            launchpad.remove(campaign, on_pad, progress)
    return ends


def _choose(campaign: Campaign, flight: Sequence[Attempt], names: Sequence[Path | str]) -> list[Attempt]:
    if not names:
        raise InputError(f"Name keys or job folders, or use --all. {campaign.folder} has {len(flight)} jobs in flight.")
    chosen: dict[str, Attempt] = {}
    for name in names:
        records = [*Path(name).glob(RECORD), *Path(name).glob(f"*/{RECORD}")]
        ids = {read_attempt(record.parent).id for record in records}
        found = [one for one in flight if one.id in ids or str(name) in (one.job.key, one.source)]
        if not found:
            hint = nearest(str(name), [attempt.job.key for attempt in flight])
            raise InputError(f"{campaign.folder} has no job in flight for '{name}'. {hint}")
        chosen |= {attempt.id: attempt for attempt in found}
    return list(chosen.values())


def _holds(folder: Path, attempt: Attempt) -> bool:
    with suppress(InputError):
        return read_attempt(folder).id == attempt.id
    return False


def _home(campaign: Campaign, attempt: Attempt) -> Path | None:
    """The attempt's folder under runs/, if this campaign claimed it."""
    home = Path(os.path.normpath(campaign.folder / attempt.source))
    return home if home.is_relative_to(campaign.folder / "runs") and _holds(home, attempt) else None


def _whereabouts(campaign: Campaign, attempt: Attempt) -> Path | None:
    note = campaign.folder / attempt.source / WHEREABOUTS
    folder = Path(os.fsdecode(note.read_bytes())) if note.exists() else None
    return folder if folder and _holds(folder, attempt) else None


def _has_begun(folder: Path) -> bool:
    return heartbeat.has_begun(folder) or storage.has_outputs(folder)


def _bring_home(folder: Path, home: Path, finished: bool, kept: Sequence[str] = ()) -> None:
    """Make runs/ hold what the job's folder holds, so that the next attempt can go on from it."""
    if folder.samefile(home):
        return
    for path in home.iterdir():
        if path.name not in _RECORDS:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    unwanted = shutil.ignore_patterns(*_RECORDS, OWN_STORE, PREVIOUS, "POTCAR", "vaspout.h5", "CHG")
    needless = set(storage.RESTART_FILES) - set(kept) if finished else set()
    shutil.copytree(
        folder,
        home,
        ignore=lambda at, names: unwanted(at, names) | needless,
        ignore_dangling_symlinks=True,
        dirs_exist_ok=True,
    )
    home.chmod(home.stat().st_mode | 0o700)  # the folder that came back may be read-only
    heartbeat.begin(home)
    if finished and (previous := read_attempt(home).previous) and (home / previous).is_dir():
        storage.drop(home / previous)
