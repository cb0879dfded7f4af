"""`propose --write`, `job`, `release` and the import of job folders, with the mock VASP."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import replace

import mock_vasp
import pytest
from toy import write_campaign

from catsieve.campaign.ledger import open_ledger
from catsieve.commands.status import status
from catsieve.execution.by_hand import run_job, write_jobs
from catsieve.execution.jobs import heartbeat, job
from catsieve.execution.jobs.processes import Process
from catsieve.execution.lease import lease
from catsieve.execution.returned import release, take_back


def vasp_campaign(folder, budget=None, **launcher):
    folder.mkdir(exist_ok=True)
    config = {
        "system": {"kind": "clusters", "compositions": ["Cu10Ni3"], "modes": ["CO2-atop"]},
        "engine": {"kind": "vasp", "command": "mpirun -np {cores} vasp_std"},
        "launcher": {"kind": "hand", "cores": 4, "walltime_hours": 2, **launcher},
        "budget": budget or {},
    }
    (folder / "campaign.yaml").write_text(json.dumps(config))
    return folder


@pytest.fixture
def campaign(tmp_path, login, monkeypatch):
    login.install_vasp(mock_vasp.COMMAND)
    monkeypatch.setenv("PMG_VASP_PSP_DIR", mock_vasp.make_library(tmp_path / "potentials"))
    return vasp_campaign(tmp_path / "campaign")


def write(campaign, n=1, to="jobs"):
    return [pick.folder for pick in write_jobs(campaign, campaign.parent / to, n).picks]


def back(campaign, folder, **options):
    return take_back(open_ledger(campaign), folder, **options)


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def begin(folder, process, ago_s=0):
    job.write_inputs(folder)
    state = replace(job.read_state(folder), process=process, began_at_s=time.time() - ago_s)
    (folder / job.STATE).write_bytes(job._STATE.dump_json(state))
    os.utime(folder / heartbeat.HEARTBEAT, (time.time() - ago_s,) * 2)


@pytest.mark.parametrize("kind", ["hand", "local", "queue", "launchpad"])
def test_jobs_are_written_with_no_vasp_and_stay_pending_until_released(tmp_path, login, cli, monkeypatch, kind):
    monkeypatch.delenv("PMG_VASP_PSP_DIR", raising=False)
    campaign, jobs = vasp_campaign(tmp_path / "campaign", kind=kind), tmp_path / "jobs"
    first = cli("propose", campaign, "-n", 2, "--write", jobs, "--json").json["picks"]
    assert sorted(jobs.iterdir()) == sorted(jobs / pick["key"] for pick in first)
    for folder in jobs.iterdir():
        assert all((folder / name).is_file() for name in ("INCAR", "POSCAR", "KPOINTS", "POTCAR.spec", "job.json"))
        assert {"#SBATCH --ntasks=4", "#SBATCH --time=02:00:00"} <= set((folder / "job.sh").read_text().splitlines())
    assert (status(campaign).running, status(campaign).spent.reserved_core_hours) == (2, 16)
    next_keys = {pick["key"] for pick in cli("propose", campaign, "--json").json["picks"]}
    assert not next_keys & {pick["key"] for pick in first}

    refused = cli("job", first[0]["folder"])
    assert (refused.code, "is not on PATH" in refused.err, heartbeat.has_begun(jobs / first[0]["key"])) == (
        2,
        True,
        False,
    )
    assert cli("import", campaign, jobs, "--json").json["skipped"] == 2
    assert "Did you mean" in cli("release", campaign, first[0]["key"][:-1]).err
    assert "--all" in cli("release", campaign).err
    assert [one["status"] for one in cli("release", campaign, first[0]["key"], "--json").json["jobs"]] == ["released"]
    assert len(cli("release", campaign, jobs, "--json").json["jobs"]) == 1
    assert (status(campaign).running, status(campaign).spent.calculations) == (0, 0)
    assert cli("propose", campaign, "-n", 2, "--json").json["picks"][0]["key"] == first[0]["key"]


def test_run_says_what_to_do_instead_and_writing_needs_the_lease(campaign, cli):
    assert "--write FOLDER" in cli("run", campaign).err
    assert "own records" in cli("propose", campaign, "--write", campaign / "runs").err
    with lease(campaign):
        assert "is held by" in cli("propose", campaign, "--write", campaign / "jobs").err


def test_a_job_that_cannot_be_written_is_not_left_pending(campaign, cli):
    next((campaign.parent / "potentials").rglob("POTCAR.Ni")).unlink()
    assert "POTCAR.Ni" in cli("propose", campaign, "--write", campaign / "jobs").err
    assert (status(campaign).running, list((campaign / "jobs").iterdir())) == (0, [])


def test_a_folder_runs_on_another_machine_and_its_names_stay_text(campaign, slurm, cli, tmp_path, monkeypatch):
    adapter = {"_fw_q_type": "SLURM", "pre_rocket": f"PATH={slurm.login.path}"}
    (campaign / "my_qadapter.yaml").write_text(json.dumps(adapter))
    (folder,) = write(campaign, to="""it's "new" $$(touch x); `touch x`\ntouch x""")
    away = shutil.move(folder, tmp_path / "- $(touch x) *")
    hidden = campaign.rename(tmp_path / "hidden")
    monkeypatch.delenv("PMG_VASP_PSP_DIR")  # the folder has brought its POTCAR
    subprocess.run(["sbatch", "job.sh"], cwd=away, check=True, capture_output=True)
    slurm.drain()
    hidden.rename(campaign)
    assert not list(tmp_path.rglob("x"))

    before = snapshot(away)
    assert (back(campaign, away, dry_run=True).verdict, status(campaign).results) == ("imported", 0)
    counts = [cli("import", campaign, away, "--json").json for _ in range(2)]
    assert [(one["imported"], one["skipped"]) for one in counts] == [(1, 0), (0, 1)]
    summary = status(campaign)
    assert (summary.results, summary.running, summary.spent.calculations, summary.groups[0].labels) == (1, 0, 1, 1)
    assert (campaign / summary.groups[0].source / "OUTCAR").is_file()
    assert snapshot(away) == before
    assert cli("job", away, "--json").json["energy_eV"] == summary.groups[0].energy_eV

    other = vasp_campaign(tmp_path / "other")
    assert back(other, away).verdict == "imported"
    assert (status(other).groups[0].labels, status(other).spent.calculations) == (1, 0)


def test_the_script_finds_its_folder_when_submitted_from_outside(campaign, slurm):
    slurm.login.install("catsieve", "pwd > ran-in")
    (slurm.login.folder / ".bash_profile").write_text(f"PATH={slurm.login.path}")
    (folder,) = write(campaign)
    subprocess.run(["sbatch", folder / "job.sh"], check=True, capture_output=True)
    slurm.drain()
    assert (folder / "ran-in").read_text().strip() == str(folder)


def test_a_continuation_carries_its_geometry_and_wavecar(campaign, tmp_path, monkeypatch):
    monkeypatch.setenv("MOCK_VASP_STEPS", "6")
    monkeypatch.setenv("MOCK_VASP_LOG", str(log := tmp_path / "starts"))
    (first,) = write(campaign)
    with monkeypatch.context() as patch:
        patch.setenv("MOCK_VASP_FAULTS", '[{"do": "stopcar", "after": 2}]')
        assert run_job(first).status == "continued"
    assert back(campaign, first).result.status == "continued"
    start = (first / "POSCAR").read_text()
    (second,) = write(campaign)
    assert second.name == f"{first.name}+2"
    assert (second / "POSCAR").read_text() != start
    shutil.rmtree(first)
    hidden = campaign.rename(tmp_path / "hidden")
    assert run_job(second).status == "done"
    hidden.rename(campaign)
    assert json.loads(log.read_text().splitlines()[-1])["wavecar"]
    assert back(campaign, second).verdict == "imported"
    assert (status(campaign).results, status(campaign).spent.calculations) == (1, 2)
    assert not list(campaign.rglob("WAVECAR"))


def test_an_ase_continuation_carries_the_attempt_before_it(tmp_path, login):
    campaign = write_campaign(tmp_path / "campaign", launcher={"kind": "hand"})
    (first,) = write(campaign)
    run_job(first)
    # As version 0.1 left it: with no journal, and the stage as a number.
    next(first.glob("*.calls.jsonl")).unlink()
    output = json.loads((first / "calculation.json").read_text())
    output["structure"]["positions_A"][0][0] += 0.01
    (first / "calculation.json").write_text(json.dumps(output | {"status": "continued", "extras": {"stage": 0}}))
    back(campaign, first)
    (second,) = write(campaign)
    shutil.rmtree(campaign)
    run_job(second)
    assert job.read_result(second).structure.positions_A[0, 0] == output["structure"]["positions_A"][0][0]


def test_plain_vasp_run_in_a_job_folder_is_that_jobs_result(campaign, cli, monkeypatch):
    finished, killed = write(campaign, 2)
    subprocess.run(["vasp_std"], cwd=finished, check=True, capture_output=True)
    monkeypatch.setenv("MOCK_VASP_FAULTS", '[{"do": "kill", "after": 2}]')
    subprocess.run(["vasp_std"], cwd=killed, capture_output=True)
    counts = cli("import", campaign, finished.parent, "--json").json
    summary = status(campaign)
    assert (counts["imported"], counts["skipped"], summary.results, summary.running) == (1, 1, 1, 1)
    assert summary.groups[0].key == finished.name
    assert not list(campaign.rglob("POTCAR"))
    assert [(one.status, one.core_hours) for one in release(campaign, [killed])] == [("lost", 8)]
    (again,) = write(campaign)
    assert again.name == f"{killed.name}+2"
    assert (again / "POSCAR").read_text() != (killed / "POSCAR").read_text()


@pytest.mark.parametrize(
    ("process", "ago_s", "copied", "verdict"),
    [
        (Process.current(), 0, False, "skipped"),
        (replace(Process.current(), age_of_host_s=-10), 0, False, "imported"),
        (Process("node7", 1, 1), 60, False, "skipped"),
        (Process("node7", 1, 1), 3000, False, "imported"),
        (Process("node7", 1, 1), 3000, True, "skipped"),
        (Process("node7", 1, 1), 9000, True, "imported"),
    ],
)
def test_a_folder_that_has_begun_is_lost_only_where_that_is_sure(campaign, process, ago_s, copied, verdict):
    (folder,) = write(campaign)
    begin(folder, process, ago_s)
    folder = shutil.copytree(folder, folder.with_name("copy")) if copied else folder
    assert back(campaign, folder).verdict == verdict
    assert (status(campaign).running, status(campaign).failed) == ((1, 0) if verdict == "skipped" else (0, 1))
    release(campaign, everything=True)
    assert (status(campaign).spent.core_hours, back(campaign, folder).verdict) == (8, "skipped")


def test_a_released_job_does_not_start_but_a_copy_that_ran_is_counted(tmp_path, login, cli):
    campaign = write_campaign(tmp_path / "campaign", launcher={"kind": "hand"})
    waiting, finished = write(campaign, 2)
    copy = shutil.copytree(waiting, tmp_path / "copy")
    run_job(finished)
    assert [one.status for one in release(campaign, everything=True)] == ["released", "done"]
    assert "has given it up" in cli("job", waiting).err
    run_job(copy)
    assert back(campaign, copy).verdict == "imported"
    assert (status(campaign).results, status(campaign).spent.calculations) == (2, 2)


def test_failures_and_damage_are_told(tmp_path, login, cli):
    campaign = write_campaign(tmp_path / "campaign", launcher={"kind": "hand"})
    failing, damaged = write(campaign, 2)
    (campaign / "fail").touch()
    ran = cli("job", failing)
    assert (ran.code, "diverged" in ran.out) == (1, True)
    assert back(campaign, failing).result.status == "failed"
    (damaged / "job.json").write_bytes((damaged / "job.json").read_bytes()[:100])
    assert "is damaged" in back(campaign, damaged).reason
    assert "has no job.json" in cli("job", campaign).err
    assert [one.status for one in release(campaign, everything=True)] == ["released"]
