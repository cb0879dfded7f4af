"""What is particular to PBS, and the states that only its stand-in can be put into at will."""

import psutil
import pytest
from toy import until

from catsieve.commands.run import run
from catsieve.engines.processes import is_running
from catsieve.errors import CatsieveError
from catsieve.execution.jobs.job import run_here
from catsieve.execution.returned import release

BOTH_ROUTES = pytest.mark.parametrize("route", ["queue", "launchpad"])
OWN_TEMPLATE = "#!/bin/bash\n#PBS -N $${job_name}\n#PBS -l walltime=$${walltime},nodes=$${nnodes}:ppn=$${ppnode}\n"


@pytest.fixture
def route():
    return "queue"


@pytest.fixture
def site(pbs_site):
    pbs_site.adapter()
    return pbs_site


@BOTH_ROUTES
def test_the_job_has_the_environment_that_doctor_saw(site, monkeypatch):
    site.configure(jobs=1, patience_seconds=60, poll_seconds=0.3)
    site.use_vasp(monkeypatch, engine={"kind": "vasp", "command": "mpirun -np {cores} vasp_std"})
    if site.server:
        (site.folder / "mine.txt").write_text(OWN_TEMPLATE + "$${rocket_launch}\n")
        site.adapter(_fw_template_file="mine.txt")
    site.queue.hold(False)
    assert run(site.folder, max_calculations=1).results == 1


def test_the_request_and_a_users_own_list_of_variables(site):
    site.configure(cores=12, walltime_hours=0.1, jobs=1)
    site.adapter(nnodes=4, ppnode=32, pre_rocket="#PBS -v PMG_VASP_PSP_DIR")
    site.once()
    (queued,) = site.queue.jobs
    assert {"#PBS -l nodes=1:ppn=12", "#PBS -l walltime=00:06:00"} <= set(queued.script.splitlines())
    assert queued.variables == {}


@BOTH_ROUTES
def test_waiting_jobs_are_found_and_cancelled_on_another_server(site):
    site.adapter(queue="long@other.example")
    assert [site.once().failed, site.once().failed, len(site.queue.jobs)] == [0, 0, 2]
    release(site.folder, everything=True)
    assert site.queue.live == []


def test_a_job_that_is_held_or_can_never_run_is_pointed_out(site, cli):
    site.once()
    held, impossible = site.queue.jobs
    site.queue.set(held, state="H")
    site.queue.set(impossible, comment="Can Never Run: Insufficient amount of resource: ncpus (R: 30 A: 2 T: 2)")
    said = cli("run", site.folder, "--once").err
    assert all(f"will not start some jobs: {why}" in said for why in ("JobHeld", "Can Never Run: Insufficient"))


@BOTH_ROUTES
def test_a_queue_that_is_full_or_down_is_waited_for(site):
    site.configure(jobs=1)
    site.once()
    site.configure(jobs=2)
    site.queue.switch("refuse", "qsub: would exceed queue generic's per-user limit")
    with pytest.raises(CatsieveError, match="per-user limit"):
        site.once()
    said = []

    def operator(task, done, total):
        said.append(task)
        if sum("per-user" in one for one in said) == 12 and "per-user" in task:
            site.queue.switch("down")
        elif sum("cannot connect" in one for one in said) == 12 and "cannot connect" in task:
            for name in ("down", "refuse", "hold"):
                site.queue.switch(name, None)
            run_here(site.flight[0])

    site.configure(jobs=2, patience_seconds=60, poll_seconds=0.01)
    summary = run(site.folder, max_calculations=2, progress=operator)
    assert (summary.results, summary.failed, len(site.queue.jobs)) == (2, 0, 2)


@pytest.mark.parametrize(
    ("in_queue", "silent_s", "reason"),
    [
        ("C", 300, "left the queue without a result"),
        ("R", 1300, "no sign of life"),
        ("Q", 300, "requeued"),
        ("R", 300, None),
        ("S", 1300, None),
        ("C", 5, None),  # the listing is wrong, or NFS is behind
    ],
)
def test_a_lost_or_stuck_job_is_cancelled_charged_in_full_and_replaced(site, in_queue, silent_s, reason):
    site.configure(jobs=1)
    site.once()
    site.begin_elsewhere(site.flight[0], silent_s)
    site.queue.set(site.queue.jobs[0], state=in_queue)
    summary = site.once()
    if reason is None:
        assert (summary.failed, len(site.queue.jobs)) == (0, 1)
    else:
        assert reason in next(iter(summary.failures))
        assert (summary.spent.core_hours, summary.spent.calculations) == (6, 2)
        assert site.queue.live == site.queue.jobs[1:] != []


def test_the_programs_of_a_killed_job_end_with_it_though_no_planner_is_near(site):
    (site.folder / "hang").touch()
    site.queue.hold(False)
    site.once(cap=1)
    (hung,) = until(lambda: list(site.folder.glob("hung-*")))
    program = psutil.Process(int(hung.name.split("-")[2]))
    site.queue.cancel(site.queue.jobs[0])
    until(lambda: not is_running(program), seconds=30)
    assert "its worker died" in next(iter(site.once(cap=1).failures))


def test_a_colleague_who_carries_on_does_not_take_waiting_jobs_for_lost(site, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ada")
    site.once()
    monkeypatch.setenv("LOGNAME", "ben")
    assert (site.once().failed, len(site.queue.jobs)) == (0, 2)
    site.queue.cancel(site.queue.jobs[0])
    monkeypatch.setenv("LOGNAME", "ada")
    assert site.once().failed == 1
