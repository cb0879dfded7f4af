"""The route by hand: `propose --write` makes job folders, and `catsieve job` runs one."""

import itertools
import shlex
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path

from catsieve.campaign.folder import Campaign
from catsieve.campaign.ledger import open_ledger
from catsieve.campaign.runs import read_attempt, write_attempt
from catsieve.errors import InputError
from catsieve.execution.jobs import attempts, job
from catsieve.execution.launchers import site
from catsieve.execution.launchers.template import Template
from catsieve.execution.lease import lease
from catsieve.execution.loop import recover
from catsieve.execution.returned import OWN_STORE, note_whereabouts
from catsieve.files import TEMPLATES, write_whole
from catsieve.progress import Progress, silent
from catsieve.records import Attempt
from catsieve.search.proposal import Proposal, next_plan, proposal_of

SCRIPT = "job.sh"


@dataclass(frozen=True)
class JobEnd:
    key: str
    status: str
    reason: str
    energy_eV: float | None
    core_hours: float | None
    caveat: str


def write_jobs(folder: Path | str, to: Path | str, n: int = 8, progress: Progress = silent) -> Proposal:
    """Write the next picks as job folders. They are in flight until they are imported or released.

    Args:
        folder: The campaign's folder.
        to: Where the jobs' folders go.
        n: How many picks at most.
        progress: Called with the task, the amount done and the total.
    """
    ledger, to = open_ledger(folder), Path(to)
    campaign = ledger.campaign
    if any(to.resolve().is_relative_to(campaign.folder / name) for name in ("runs", "results", "lease", "cache")):
        raise InputError(f"{to} lies among the campaign's own records. Choose another folder for the jobs.")
    if to.exists() and not to.is_dir():
        raise InputError(f"{to} is a file. Give a folder for the jobs.")
    template = Template(site.find("qadapter", campaign))
    template.request(campaign.config.launcher.cores, campaign.config.launcher.walltime_hours)
    folders: list[Path] = []
    with lease(campaign.folder) as confirm_lease:
        plan = next_plan(ledger, recover(ledger), n, progress=progress)
        for pick in plan.picks:
            progress("Writing jobs", len(folders), len(plan.picks))
            confirm_lease()
            names = itertools.chain([pick.job.key], (f"{pick.job.key}+{number}" for number in itertools.count(2)))
            folders.append(next(to / name for name in names if not (to / name).exists()))
            folders[-1].mkdir(parents=True)
            attempt = attempts.claim(ledger, pick, "hand", template.layout)
            try:
                _write_job(campaign, attempt, folders[-1], template)
            except BaseException:
                shutil.rmtree(folders[-1])
                attempts.close(campaign, attempt, "released", "its folder could not be written")
                raise
    proposal = proposal_of(ledger, plan)
    return replace(proposal, picks=[replace(one, folder=at) for one, at in zip(proposal.picks, folders, strict=True)])


def run_job(folder: Path | str) -> JobEnd:
    """Run every stage of a job folder here, with no campaign and no database.

    Args:
        folder: One that `write_jobs` made.
    """
    folder = Path(folder).resolve()
    attempt = read_attempt(folder)
    if job.read_state(folder) is None:
        # A folder is begun once, so it must not be spent on a machine that cannot run it.
        job.engine_of(attempt).check([attempt.recipe], folder)
    with redirect_stdout(sys.stderr):
        job.run_here(folder)
    result = job.read_result(folder)
    assert result is not None
    caveat = result.settings.get("caveat") or ""
    return JobEnd(result.key, result.status, result.reason, result.energy_eV, result.core_hours, caveat)


def _write_job(campaign: Campaign, attempt: Attempt, folder: Path, template: Template) -> None:
    home = campaign.folder / attempt.source
    note_whereabouts(home, folder)
    previous = (home / attempt.previous).resolve() if attempt.previous else None
    job.engine_of(attempt).write(folder, replace(attempt, previous=str(previous or "")))
    write_attempt(folder, replace(attempt, store=OWN_STORE, previous=""))

    values = {"ID": attempt.id, "FOLDER": str(folder.resolve()), "PYTHON": sys.executable}
    body = "".join(f"CATSIEVE_{name}={shlex.quote(value)}\n" for name, value in values.items())
    body += (TEMPLATES / "fireworks" / SCRIPT).read_text("utf-8").rstrip()
    keys = template.request(attempt.cores, attempt.walltime_hours) | {"job_name": f"cs{attempt.id[-8:]}"}
    write_whole(folder / SCRIPT, template.script(keys, ".", body))
    (folder / SCRIPT).chmod(0o755)
