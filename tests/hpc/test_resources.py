"""The cores and the wall time that each job gets, and how a program's end is judged."""

import json
import os
import signal

import pytest
from toy import write_campaign

from catsieve.campaign.ledger import open_ledger
from catsieve.commands.doctor import doctor
from catsieve.engines.programs import ending_signal
from catsieve.execution.jobs import attempts
from catsieve.execution.jobs.resources import Layout
from catsieve.records import Job, Pick

QUEUE = Layout(queued=True)
GAS = Job("gas_CO2", "reference")  # of 3 atoms, where the cluster with it has 16


def campaign(folder, command="srun vasp_std", **launcher):
    config = {
        "system": {"kind": "clusters", "compositions": ["Cu7Ni6"], "modes": ["CO2-atop"]},
        "engine": {"kind": "vasp", "command": command},
        "launcher": {"kind": "queue", "cores": 128, "walltime_hours": 24, **launcher},
    }
    (folder / "campaign.yaml").write_text(json.dumps(config))
    return open_ledger(folder)


def claim(ledger, job, layout=QUEUE, ends_as=None, hours=0.0):
    attempt = attempts.claim(ledger, Pick(job, ""), "queue", layout)
    if ends_as:
        facts = {"energy_eV": -1.0, "structure": attempt.recipe.structure} if ends_as == "done" else {}
        cost = {"core_hours": attempt.cores * hours, "finished_at_s": attempt.claimed_at_s}
        ledger.campaign.store.add([attempt.result(ends_as, **facts, **cost)])
        ledger.refresh()
    return attempt


def search_jobs(ledger):
    return (Job(candidate.key) for candidate in ledger.campaign.system.candidates())


@pytest.mark.parametrize(
    ("command", "launcher", "layout", "expected"),
    [
        ("srun --mpi=pmi2 vasp_std", {}, QUEUE, (32, 4.5)),
        ("mpirun -np {cores} vasp_std", {"cores": 16, "walltime_hours": 4}, QUEUE, (8, 2)),
        ("mpirun -np {cores} vasp_std", {}, Layout(), (32, 24)),
        ("srun vasp_std", {"min_cores": 64, "min_walltime_hours": 12}, QUEUE, (64, 12)),
        ("srun vasp_std", {"cores": 96, "min_cores": 40}, Layout(True, 1, 32), (96, 4.5)),  # 48 are 1.5 nodes
        ("srun vasp_std", {"cores": 96}, Layout(True, 16), (32, 4.5)),
        ("mpirun -np 128 vasp_std", {}, QUEUE, (128, 4.5)),
        ("/home/me/run_vasp.sh", {}, QUEUE, (128, 4.5)),
        ("srun vasp_std", {}, Layout(), (128, 24)),  # inside the user's own allocation, srun takes all of it
    ],
)
def test_a_gas_gets_a_share_where_its_command_follows(tmp_path, command, launcher, layout, expected):
    ledger = campaign(tmp_path, command, **launcher)
    attempt = claim(ledger, GAS, layout)
    assert (attempt.cores, attempt.walltime_hours) == expected
    whole, most = claim(ledger, next(search_jobs(ledger))), ledger.campaign.config.launcher
    assert (whole.cores, whole.walltime_hours, whole.shortened) == (most.cores, most.walltime_hours, False)


def test_a_guess_is_made_once(tmp_path):
    ledger = campaign(tmp_path)
    tries = [claim(ledger, GAS, ends_as=status) for status in ("continued", "lost", None)]
    given = [(one.cores, one.walltime_hours, one.shortened) for one in tries]
    assert given == [(32, 4.5, True), (32, 24, False), (128, 24, False)]


def test_wall_times_are_learned_from_like_jobs_with_their_continuations(tmp_path):
    ledger = campaign(tmp_path)
    jobs = search_jobs(ledger)
    claim(ledger, GAS, ends_as="done", hours=20)
    claim(ledger, next(jobs), ends_as="lost", hours=24)
    for hours in (1, 1.6, 1, 1, 1):
        assert claim(ledger, next(jobs), ends_as="done", hours=hours).walltime_hours == 24
    assert claim(ledger, slow := next(jobs), ends_as="continued", hours=3).walltime_hours == 3.25
    assert claim(ledger, next(jobs)).walltime_hours == 6
    assert claim(ledger, slow, ends_as="done", hours=2).walltime_hours == 24
    assert claim(ledger, next(jobs)).walltime_hours == 10
    assert claim(ledger, next(jobs), Layout()).walltime_hours == 24


@pytest.mark.parametrize(
    ("command", "launcher", "variables", "refusal"),
    [
        ("mpirun -np {cores} vasp_std", {"jobs": 8, "cores": 32}, {}, "8 × 32 ranks on this machine, which has 4"),
        ("vasp_std", {"jobs": 5, "cores": 1}, {}, "5 × 1 ranks"),
        ("mpirun -np 16 vasp_std", {"jobs": 1, "cores": 1}, {}, "the ranks in engine.command"),
        ("mpirun -np {cores} vasp_std", {"jobs": 2, "cores": 2}, {}, None),
        ("mpirun -np {cores} vasp_std", {"jobs": 1, "cores": 96}, {"SLURM_JOB_CPUS_PER_NODE": "32(x2),32"}, None),
        ("srun -n {cores} vasp_std", {"jobs": 8, "cores": 32}, {}, None),
    ],
)
def test_more_local_ranks_than_cores_are_refused(tmp_path, cli, monkeypatch, command, launcher, variables, refusal):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    campaign(tmp_path, command, kind="local", **launcher)
    (check,) = [check for check in doctor(tmp_path).checks if check.name == "cores"]
    assert check.state == ("failed" if refusal else "ok")
    if refusal:
        ran = cli("run", tmp_path)
        assert (ran.code, refusal in ran.err, (tmp_path / "runs").exists()) == (2, True, False)


def test_serial_calculators_may_outnumber_the_cores(tmp_path):
    assert doctor(write_campaign(tmp_path, launcher={"jobs": 5000})).ok
    assert not doctor(write_campaign(tmp_path, launcher={"jobs": 5000, "cores": 2})).ok


@pytest.mark.parametrize(
    ("code", "output", "sent"),
    [
        *[(code, "", signal.SIGTERM) for code in (-15, 15, 143)],
        *[(code, "", signal.SIGKILL) for code in (-9, 9, 137)],
        (1, "forrtl: error (78): process killed (SIGTERM)", signal.SIGTERM),
        (1, "srun: error: Unable to create step for job 3: Job/step already completing or completed", signal.SIGTERM),
        (1, "srun: error: Unable to confirm allocation for job 127: Job is pending execution", signal.SIGTERM),
        (1, "srun: Check SLURM_JOB_ID environment variable. Expired or invalid job 127", signal.SIGTERM),
        (1, "srun: error: Unable to create step for job 3: More processors requested than permitted", None),
        (1, "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0", signal.SIGKILL),
        (255, "=   KILLED BY SIGNAL: 9 (Killed)", signal.SIGKILL),
        (1, "application called MPI_Abort(MPI_COMM_WORLD, 1)\nforrtl: error (78): process killed (SIGTERM)", None),
        (143, "forrtl: severe (174): SIGSEGV, segmentation fault occurred", None),
        (1, "srun: error: node1: task 0: Exited with exit code 1", None),
    ],
)
def test_a_signal_from_outside_is_told_from_a_programs_own_error(code, output, sent):
    assert ending_signal(code, output) == sent


def test_a_free_code_that_is_killed_is_tried_again_and_charged_for_its_time(tmp_path, cli):
    (script := tmp_path / "gpaw").write_text("#!/bin/sh\necho 'forrtl: error (78)' >&2\nexit 1\n")
    script.chmod(0o755)
    config = json.loads((write_campaign(tmp_path, launcher={"jobs": 1}) / "campaign.yaml").read_text())
    (tmp_path / "campaign.yaml").write_text(json.dumps(config | {"engine": {"kind": "gpaw", "command": str(script)}}))
    cli("run", tmp_path, "--max-calculations", 2)
    first, second = (entry.result for entry in open_ledger(tmp_path).entries)
    assert (first.status, second.key, "GPAW got SIGTERM" in first.reason) == ("lost", first.key, True)
    assert first.core_hours < 1
