"""The budget holds in every route, whatever becomes of the jobs."""

import random

import pytest
from toy import write_campaign

from catsieve.commands.run import run
from catsieve.commands.status import status
from catsieve.execution.by_hand import write_jobs
from catsieve.execution.jobs import heartbeat, job
from catsieve.execution.jobs.job import run_here
from catsieve.execution.launchers import launchpad
from catsieve.execution.returned import release

EACH = 4 * 1.5


@pytest.mark.parametrize("budget", [{"calculations": 7}, {"core_hours": 3.5 * EACH}])
@pytest.mark.parametrize("route", ["queue", "launchpad", "offline", "workers", "hand"])
def test_finished_failed_and_lost_jobs_never_exceed_it(site, monkeypatch, route, budget):
    monkeypatch.setattr(launchpad, "LAST_BOOKKEEPING_S", 0)  # these jobs have no worker that would do any
    options = {"offline": {"offline": True}, "workers": {"submit": False}}.get(route, {})
    site.configure(budget, jobs=3, min_walltime_hours=1.5, **options)
    rng, begun, lost = random.Random(route), 0, 0
    for _ in range(12):
        if route == "hand":
            folders = [pick.folder for pick in write_jobs(site.folder, site.folder / "jobs", 3).picks]
        else:
            site.once()
            folders = site.flight
        # Counted here, from what the test has done, and not by the budget's own sums.
        assert begun + len(folders) <= budget.get("calculations", 1e9)
        assert (lost + len(folders)) * EACH <= budget.get("core_hours", 1e9)
        if not folders:
            break
        for folder, fate in zip(folders, rng.sample(["lost", "done", "failed"], 3), strict=False):
            begun += 1
            if fate == "lost" or len(folders) == 1:
                site.begin_elsewhere(folder, silent_s=2 * heartbeat.SILENCE_S)
                lost += 1
                continue
            if fate == "failed":
                (site.folder / "fail").touch()
            run_here(folder)
            (site.folder / "fail").unlink(missing_ok=True)
        if route == "hand":
            release(site.folder, everything=True)
    summary = status(site.folder)
    assert (summary.spent.calculations, summary.running) == (begun, 0)
    assert summary.spent.core_hours == pytest.approx(lost * EACH, abs=0.1)
    assert begun == 7 if "calculations" in budget else lost == 3
    assert "budget" in summary.stop


def test_jobs_proposed_by_hand_hold_their_share_against_the_other_routes(site):
    site.configure({"core_hours": 3 * EACH}, jobs=5)
    write_jobs(site.folder, site.folder / "jobs", 2)
    assert (site.once().running, len(site.queue.jobs)) == (3, 1)
    assert write_jobs(site.folder, site.folder / "jobs", 2).picks == []
    write_campaign(site.folder, budget={"calculations": 4})
    assert (run(site.folder).results, len(list(site.folder.glob(f"runs/*/*/{job.STATE}")))) == (1, 1)


@pytest.mark.parametrize("route", ["queue", "launchpad"])
def test_releasing_cancels_queued_jobs_and_frees_what_never_began(site):
    site.once()
    site.begin_elsewhere(site.flight[0])
    ends = release(site.folder, everything=True)
    assert [(one.status, one.core_hours) for one in ends] == [("lost", EACH), ("released", 0)]
    assert site.queue.live == []
    assert not (site.server and site.db.workflows.count_documents({}))
