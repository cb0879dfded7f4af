"""`catsieve doctor`: try everything that a job will need, before one is spent."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from catsieve.campaign.folder import FILE_NAME, Campaign, open_campaign
from catsieve.display import Tabular
from catsieve.engines.ase.config import AseConfig
from catsieve.engines.espresso.config import EspressoConfig
from catsieve.engines.gpaw.config import GpawConfig
from catsieve.engines.vasp.config import VaspConfig
from catsieve.errors import CatsieveError, InputError
from catsieve.execution.launchers import site
from catsieve.execution.launchers.launchpad import open_pad
from catsieve.execution.launchers.local import check_cores
from catsieve.execution.launchers.queue import open_scheduler
from catsieve.execution.launchers.scheduler import QueueError, Scheduler
from catsieve.files import write_whole
from catsieve.progress import Progress, silent

MIN_FREE_GB = 1.0
_SHARED_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "panfs", "ceph", "weka", "fuse", "cifs", "dvs", "daos")


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "note", "failed"]
    """A `note` is something that cannot be tried from here, or that need not work here."""
    detail: str
    """What was found or, for a failure, its remedy."""


@dataclass(frozen=True)
class Diagnosis(Tabular):
    ROWS = "checks"

    ok: bool
    checks: list[Check]


class _Unsure(CatsieveError):
    """Neither a pass nor a failure."""


Trial = tuple[str, Callable[[], str], bool]
"""A name, what to try, and whether it has to work on this machine."""


def doctor(folder: Path | str | None = None, progress: Progress = silent) -> Diagnosis:
    """Check a campaign's site; with no campaign here, what this machine offers. Nothing is submitted.

    Args:
        folder: The campaign's folder. By default the working directory, if it holds a campaign.
        progress: Is told of each check as it begins.
    """
    campaign = open_campaign(folder or ".") if folder or Path(FILE_NAME).exists() else None
    checks: list[Check] = []
    trials = list(_campaign_trials(campaign) if campaign else _machine_trials())
    for name, trial, needed in trials:
        progress("Checking", len(checks), len(trials))
        try:
            checks.append(Check(name, "ok", trial()))
        except (CatsieveError, OSError) as error:
            checks.append(Check(name, "failed" if needed and not isinstance(error, _Unsure) else "note", str(error)))
    return Diagnosis(all(check.state != "failed" for check in checks), checks)


def _campaign_trials(campaign: Campaign) -> Iterator[Trial]:
    config = campaign.config
    here = config.launcher.kind != "hand"  # jobs submitted by hand may go to another machine
    for name, trial in campaign.engine.checks(campaign.examples).items():
        yield name, trial, here
    if config.engine.kind != "ase" and not config.engine.guide:
        yield "guide", _no_guide, False
    if config.launcher.kind == "launchpad":
        yield "LaunchPad", lambda: _launchpad(campaign), True
    if config.launcher.kind == "local":
        yield "cores", lambda: check_cores(campaign), True
    else:
        yield "queue", lambda: _campaign_queue(campaign), here
    yield "folder", lambda: _folder(campaign), True
    yield "store", lambda: _store(campaign), True
    yield "budget", lambda: _budget(campaign), True


def _machine_trials() -> Iterator[Trial]:
    for section in (AseConfig(), VaspConfig(kind="vasp"), GpawConfig(kind="gpaw"), EspressoConfig(kind="espresso")):
        for name, trial in section.build().checks().items():
            yield name, trial, section.kind == "ase"
    yield "LaunchPad", lambda: _launchpad(None), False
    yield "queue", lambda: _queue(Scheduler(site.find("qadapter", None))), False


def _no_guide() -> str:
    raise _Unsure(
        "There is none. A learned potential saves most of a relaxation's DFT steps and leaves the Method as it is: "
        "run pip install '.[sevennet]' in the clone, and put `guide: sevennet` in the engine section."
    )


def _store(campaign: Campaign) -> str:
    campaign.store.check()
    return "every file is as it was written"


def _launchpad(campaign: Campaign | None) -> str:
    with closing(open_pad(campaign)) as pad:
        pad.check_writable()
        found = f"the database of {pad.path} takes writes"
        found += f"; this campaign has {len(pad.entries())} workflows, named {pad.workflow_name}" if campaign else ""
    given = site.read(pad.path)
    has_password = "password" in given or "@" in str(given["host"])
    if has_password and pad.path.stat().st_mode & 0o044:
        raise _Unsure(f"{found}, but others can read its password. Use: chmod 600 {pad.path}")
    return found


def _campaign_queue(campaign: Campaign) -> str:
    config = campaign.config.launcher
    scheduler = Scheduler(site.find("qadapter", campaign)) if config.kind == "hand" else open_scheduler(campaign)
    if scheduler is None:
        raise _Unsure(
            "There is no my_qadapter.yaml that catsieve can use, so the jobs wait for your own rlaunch or qlaunch. "
            f"`catsieve site {campaign.folder}` writes one."
        )
    found = _queue(scheduler)
    text = scheduler.template.script(scheduler.template.request(config.cores, config.walltime_hours), ".", "true")
    if scheduler.kind != "SLURM":
        return found
    with tempfile.TemporaryDirectory() as scratch:
        write_whole(script := Path(scratch, "trial.sh"), text)
        try:
            scheduler.try_out(script)
        except QueueError as error:
            raise InputError(f"{error}. {scheduler.remedy}") from None
    return f"{found}, and would take a job of {config.cores} cores and {config.walltime_hours:g} hours"


def _queue(scheduler: Scheduler) -> str:
    scheduler.check_commands()
    try:
        scheduler.jobs()
    except QueueError as error:
        raise InputError(f"{error}. Try again when the queue is up.") from None
    return f"{scheduler.kind} answers"


def _folder(campaign: Campaign) -> str:
    folder = campaign.folder
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".doctor") as scratch:
            write_whole(Path(scratch, "trial"), "trial")
    except OSError as error:
        raise InputError(f"{folder} cannot be written ({error.strerror}). Check its owner and your quota.") from None
    if (free_gb := shutil.disk_usage(folder).free / 1e9) < MIN_FREE_GB:
        raise InputError(f"{folder} has {free_gb:.2f} GB free. Make room, or move the campaign.")
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    kind = max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype if mounts else os.name
    if campaign.config.launcher.kind in ("queue", "launchpad") and not kind.startswith(_SHARED_FILE_SYSTEMS):
        raise _Unsure(
            f"{folder} is on a disk of this machine ({kind}). The compute nodes must see it under the same path; "
            "if they do not, move the campaign to the shared file system."
        )
    return f"writable, with {free_gb:,.0f} GB free ({kind})"


def _budget(campaign: Campaign) -> str:
    budget, launcher = campaign.config.budget, campaign.config.launcher
    each = launcher.cores * launcher.walltime_hours
    if budget.core_hours is not None and each > budget.core_hours:
        raise InputError(
            f"A job reserves {each:g} core-hours, more than the budget's {budget.core_hours:g}. "
            "Raise budget.core_hours or lower launcher.walltime_hours."
        )
    if budget.core_hours is None and budget.calculations is None:
        raise _Unsure(f"There is no limit, and a job reserves {each:g} core-hours. Set budget.core_hours to have one.")
    return f"a job reserves at most {each:g} core-hours"
