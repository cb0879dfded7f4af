"""`catsieve run` feeding a real SLURM: what it submits, and what it does about each way of losing a job."""

import json
import shlex
import shutil
import subprocess
import sys
import time

import mock_vasp
import psutil
import pytest
from toy import until

from catsieve.commands.run import run
from catsieve.commands.status import status
from catsieve.errors import CatsieveError
from catsieve.execution.jobs import heartbeat, job
from catsieve.execution.jobs.job import run_here
from catsieve.execution.launchers import lost
from catsieve.execution.launchers.scheduler import Queued

BOTH_ROUTES = pytest.mark.parametrize("route", ["queue", "launchpad"])
NO_DATABASE = pytest.mark.parametrize("route", ["queue"])


@pytest.mark.parametrize("route", ["queue", "launchpad", "offline"])
def test_a_run_ends_with_results_in_the_store_and_nothing_on_the_launchpad(site, cli, route):
    site.folder = site.folder.rename(site.folder.with_name("""my 'best' "try" $$(touch x); `touch x`\ntouch x"""))
    site.configure(patience_seconds=60, poll_seconds=0.3, **({"offline": True} if route == "offline" else {}))
    site.queue.hold(False)
    summary = cli("run", site.folder, "--max-calculations", 2, "--json").json
    assert (summary["results"], summary["failed"], summary["running"]) == (2, 0, 0)
    site.queue.drain()
    assert [queued.state for queued in site.queue.jobs] == ["COMPLETED"] * 2
    assert not list(site.folder.parent.rglob("x"))
    for folder in (site.folder / result.source for result in site.stored):
        assert "Traceback" not in next(folder.glob("cs*.error")).read_text()
        assert ("Rocket finished" in next(folder.glob("cs*.out")).read_text()) == (route != "queue")
        assert ("my_launchpad" in (folder / "FW_submit.script").read_text()) == (route == "launchpad")
        if route == "offline":
            assert json.loads((folder / "FW_offline.json").read_text())["state"] == "COMPLETED"
    if site.server:
        site.once(cap=2)  # a worker that is slow to finish its bookkeeping leaves its workflow to the next run
        assert not any(site.db[name].find_one() for name in ("workflows", "fireworks", "launches", "offline_runs"))


@NO_DATABASE
def test_the_queue_grants_just_what_the_budget_reserves(site):
    site.configure(cores=64, walltime_hours=30.5, jobs=1)
    site.adapter(walltime="99:00:00", time_min="0:10:00", nodes=8, ntasks_per_node=32, account="chem")
    assert site.once().spent.reserved_core_hours == 64 * 30.5
    (queued,) = site.queue.jobs
    assert (queued.nodes, queued.cores, queued.time_limit, queued.account) == (2, 64, "1-06:30:00", "chem")
    site.configure(cores=48, jobs=3)
    with pytest.raises(CatsieveError, match="does not fill whole nodes"):
        site.once()


@NO_DATABASE
@pytest.mark.parametrize("keys", [{"cpus_per_task": 4}, {"pre_rocket": "#SBATCH -c 4\necho $$ > shell"}])
def test_with_threads_the_command_gets_the_ranks(site, monkeypatch, keys):
    site.configure(cores=8, jobs=1)
    site.use_vasp(monkeypatch, engine={"kind": "vasp", "command": "mpirun -np {cores} vasp_std"})
    site.queue.login.install("mpirun", 'echo "$2 $OMP_NUM_THREADS $SLURM_NTASKS" > ranks; exit 1')
    site.adapter(**keys)
    site.queue.hold(False)
    site.once()
    site.queue.drain()
    (queued,) = site.queue.jobs
    assert (queued.cores, (queued.folder / "ranks").read_text()) == (8, "2 4 2\n")
    assert (queued.folder / "shell").exists() == ("pre_rocket" in keys)


def test_a_script_template_that_fixes_its_own_time_is_refused(site):
    (site.folder / "mine.txt").write_text("#SBATCH -J $${job_name} -n $${ntasks} -t 48:00:00\n$${rocket_launch}\n")
    site.adapter(_fw_template_file="mine.txt")
    with pytest.raises(CatsieveError, match=r"mine\.txt must take a job's name, time and cores"):
        site.once()


@BOTH_ROUTES
def test_cron_submits_each_job_once_whatever_else_the_user_has_queued(site):
    for _ in range(3):
        site.queue.run("sbatch", "--job-name=my|thesis", "--wrap=true")
    for _ in range(3):
        assert site.once().running == 2
    assert len(site.queue.live) == 5
    run_here(site.flight[0])
    assert (site.once().results, len(site.queue.jobs)) == (1, 6)


@BOTH_ROUTES
def test_a_failed_sbatch_is_an_error_that_costs_nothing_and_can_be_mended(site, cli):
    site.configure(cores=65)
    ran = cli("run", site.folder)
    assert (ran.code, ran.out) == (2, "")
    assert "Batch job submission failed" in ran.err
    assert (status(site.folder).spent.calculations, site.flight) == (0, [])
    assert not (site.server and site.db.fireworks.find_one())
    site.configure(cores=64)
    site.once()
    assert [queued.cores for queued in site.queue.live] == [64, 64]


@BOTH_ROUTES
def test_a_job_that_sbatch_took_though_it_timed_out_is_not_submitted_again(site):
    site.queue.wrap("sbatch", "REAL >/dev/null; echo Socket timed out on send/recv operation >&2; exit 1")
    assert [site.once().running, site.once().running, len(site.queue.jobs)] == [2, 2, 2]


@NO_DATABASE
def test_a_silent_queue_is_not_an_empty_one(site):
    site.once()
    site.begin_elsewhere(site.flight[0], silent_s=300)
    site.queue.wrap("squeue", "exit 1")
    assert (site.once().running, site.stored) == (2, [])


@BOTH_ROUTES
def test_a_job_cancelled_while_waiting_is_replaced_after_some_patience_and_can_never_begin(site):
    site.configure(patience_seconds=3600)
    site.once()
    folder = site.flight[0]
    site.queue.cancel(site.queue.jobs[0])
    assert (site.once().failed, site.once().failed) == (0, 0)
    site.configure(patience_seconds=0.05)
    time.sleep(0.05)
    summary = site.once()
    assert (summary.failed, summary.running, summary.spent.core_hours) == (1, 2, 6)
    assert site.flight[-1] == folder.with_name("2")
    with pytest.raises(CatsieveError, match="has given it up"):
        run_here(folder)
    assert not (folder / job.STATE).exists()


@BOTH_ROUTES
def test_a_job_that_slurm_ends_goes_on_from_its_last_step_and_pays_for_the_time_that_it_held(site, monkeypatch):
    """Together, since SLURM looks at its time limits only twice a minute."""
    site.configure(jobs=4, cores=1, patience_seconds=600)
    site.use_vasp(monkeypatch)
    slurm = site.queue
    # As a VASP that Intel's compiler has built ends at SIGTERM.
    at_sigterm = 'kill $!; echo "forrtl: error (78): process killed (SIGTERM)" >&2; exit 1'
    slurm.login.install("vasp_std", f"trap '{at_sigterm}' TERM; {shlex.join(mock_vasp.COMMAND)} & wait")
    monkeypatch.setenv("MOCK_VASP_STEPS", "9")
    monkeypatch.setenv("MOCK_VASP_FAULTS", '[{"do": "hang", "after": 3}]')
    site.once()
    first = cancelled, requeued, timed_out, preempted = slurm.jobs
    for queued in first[:3]:
        slurm.start(queued)
    slurm.hold(False)
    for oszicar in (queued.folder / "OSZICAR" for queued in first):
        slurm.until(lambda: oszicar.exists() and oszicar.read_text().count(" F=") == 3)  # noqa: B023
    slurm.run("scontrol", "update", f"JobId={timed_out.id}", "EndTime=now+1")
    slurm.preempt(cores=61)
    slurm.until(lambda: preempted.id not in [queued.id for queued in slurm.live])
    slurm.hold()
    slurm.cancel(cancelled)
    slurm.run("scontrol", "requeue", requeued.id)
    slurm.until(lambda: [queued.state for queued in slurm.jobs[:3]] == ["CANCELLED", "PENDING", "TIMEOUT"])

    site.once()  # SLURM may show a job's end before its worker has noted it
    summary = site.once()
    assert [result.status for result in site.stored] == ["continued"] * 4
    assert (summary.failed, summary.running, slurm.jobs[1].state) == (0, 4, "CANCELLED")
    assert summary.spent.core_hours < 1.5  # of the 6 that they reserved
    assert not [one for one in psutil.process_iter(["cwd"]) if one.info["cwd"] in [str(old.folder) for old in first]]
    for queued in first:
        job.write_inputs(second := queued.folder.with_name("2"))
        assert (second / "POSCAR").read_text() != (queued.folder / "POSCAR").read_text()


@NO_DATABASE
def test_a_job_killed_outright_is_lost_and_a_suspended_one_is_not(site, monkeypatch):
    (site.folder / "hang").touch()
    site.queue.hold(False)
    site.once()
    site.queue.until(lambda: len(list(site.folder.glob("hung-*"))) == 2)
    site.queue.hold()
    killed, suspended = site.queue.jobs
    site.queue.run("scontrol", "suspend", suspended.id)
    for process in psutil.process_iter(["cwd", "name"]):
        if process.info["cwd"] == str(killed.folder) and process.info["name"].startswith("python"):
            process.kill()
    site.queue.until(lambda: [queued.state for queued in site.queue.jobs] == ["FAILED", "SUSPENDED"])
    monkeypatch.setattr(lost, "QUIET_S", 0)
    monkeypatch.setattr(heartbeat, "SILENCE_S", 0)
    site.once()
    (result,) = site.stored
    assert (result.status, result.core_hours, site.folder / result.source) == ("lost", 6, killed.folder)


@NO_DATABASE
def test_a_job_that_holds_cores_without_beginning_is_cancelled_and_charged(site, monkeypatch):
    site.configure(jobs=1)
    site.adapter(pre_rocket="sleep 600")
    site.once()
    site.queue.start(site.queue.jobs[0])
    site.queue.until(lambda: site.queue.jobs[0].state == "RUNNING")
    assert site.once().failed == 0
    monkeypatch.setattr(heartbeat, "SILENCE_S", 0)
    assert site.once().spent.core_hours == 6
    assert site.queue.jobs[0].state in ("COMPLETING", "CANCELLED")


@NO_DATABASE
def test_a_job_that_the_queue_will_never_start_is_pointed_out(site, cli):
    slurm = site.queue
    slurm.hold(False)
    site.configure(walltime_hours=49)
    site.once()
    slurm.run("scontrol", "hold", slurm.jobs[1].id)
    slurm.until(lambda: slurm.jobs[0].reason == "PartitionTimeLimit")
    said = cli("run", site.folder, "--once").err
    assert all(f"will not start some jobs: {why}" in said for why in ("PartitionTimeLimit", "JobHeld"))


def test_every_reason_for_waiting_but_the_ordinary_ones_is_told():
    """The names are those in SLURM 22.05's library."""
    lasting = """PartitionConfig PartitionInactive PartitionNodeLimit BadConstraints QOSMinCpuNotSatisfied QOSMinGRES
        QOSMaxCpuPerNode AssocMaxMemPerNode MaxMemPerLimit AssocGrpCPUMinutesLimit QOSGrpBillingMinutes InvalidQOS
        AssocGrpWallLimit QOSMaxWallDurationPerJobLimit JobHoldMaxRequeue DependencyNeverSatisfied QOSNotAllowed"""
    passing = "AssocGrpCPURunMinutesLimit QOSMaxJobsPerUserLimit AssocGrpCpuLimit PartitionDown Dependency OfOurSite"
    for reasons, told in (
        (lasting, "The queue will not start some jobs: "),
        (passing, "Some jobs wait in the queue: "),
    ):
        for reason in reasons.split():
            assert Queued("1", "waiting", reason).obstacle.startswith(told + reason)
    assert [Queued("1", "waiting", reason).obstacle for reason in ("None", "Priority", "Resources")] == [""] * 3


@pytest.mark.parametrize("reason", ["launch failed requeued held", "launch_failed_requeued_held"])
def test_a_job_that_slurm_failed_to_launch_is_replaced(site, reason):
    site.once()
    site.queue.run("scontrol", "hold", site.queue.jobs[0].id)
    site.queue.wrap("squeue", f"REAL | sed 's/JobHeld[A-Za-z]*/{reason}/'")
    assert "failed to launch" in next(iter(site.once().failures))
    assert site.queue.jobs[0].state == "CANCELLED"


@BOTH_ROUTES
def test_a_job_that_finished_without_storing_its_result_is_read_and_not_repeated(site):
    site.once(cap=2)
    folder = site.flight[0]
    job.write_inputs(folder)
    job.calculate(folder)
    site.queue.cancel(site.queue.jobs[0])
    assert (site.once(cap=2).results, len(site.queue.jobs)) == (1, 2)
    job.store_result(folder)
    assert (status(site.folder).results, status(site.folder).spent.calculations) == (1, 2)


@BOTH_ROUTES
def test_a_job_that_is_requeued_as_it_ends_does_not_wait_for_cores_again(site):
    site.once(cap=2)
    ended, other = site.flight
    run_here(ended)
    assert site.once(cap=2).results == 1
    assert [queued.folder for queued in site.queue.live] == [other]


@NO_DATABASE
def test_one_outage_does_not_stop_the_run_but_a_script_that_always_fails_does(site):
    site.configure(jobs=6)
    site.once()
    site.queue.run("scancel", "--partition=standard")
    assert (site.once().failed, len(site.queue.live)) == (6, 6)
    site.queue.run("scancel", "--partition=standard")
    with pytest.raises(CatsieveError, match="left the queue without beginning"):
        site.once()
    assert site.queue.live == []


@NO_DATABASE
@pytest.mark.parametrize("why", ["has given it up", "past its wall time"])
def test_a_running_job_stops_itself_and_its_programs_where_no_queue_does(site, why):
    site.configure(jobs=1, walltime_hours=1 if "given" in why else 1 / 3600)
    site.once()
    folder = site.flight[0]
    (site.folder / "hang").touch()
    program = "import toy, pathlib, sys; from catsieve.execution.jobs import job, heartbeat; heartbeat.BEAT_S = 0.05; "
    program += "import ase.optimize, ase.filters, ase.io.extxyz; job.run_here(pathlib.Path(sys.argv[1]))"
    with subprocess.Popen([sys.executable, "-c", program, folder], stderr=subprocess.PIPE, text=True) as worker:
        if "given" in why:
            until(lambda: list(site.folder.glob("hung-*")))
            heartbeat.give_up(folder, "lost", "a test")
        # The pipe stays open for as long as the job's child lives.
        assert why in worker.communicate(timeout=50)[1]
    assert 0 < site.once().spent.core_hours <= (0.5 if "given" in why else 4.001 / 3600)
    assert site.stored[0].status == "lost"


@BOTH_ROUTES
def test_a_copy_of_the_folder_leaves_the_originals_jobs_alone_and_a_renamed_one_keeps_them(site):
    site.once()
    site.begin_elsewhere(site.flight[0])
    original = [queued.id for queued in site.queue.live]
    copy = shutil.copytree(site.folder, site.folder.with_name("copy"))
    assert run(copy, once=True).running == 2
    assert [queued.id for queued in site.queue.live[:2]] == original
    if site.server:
        assert (site.db.workflows.count_documents({}), len(site.db.workflows.distinct("name"))) == (4, 2)
    site.folder = site.folder.rename(site.folder.with_name("renamed"))
    assert (site.once().running, site.stored, len(site.queue.jobs)) == (2, [], 4)
