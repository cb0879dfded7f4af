"""What differs between sites and between users: clusters, variables, templates, names and colleagues."""

import os
import shutil
import subprocess

import pytest

from catsieve.campaign.ledger import open_ledger
from catsieve.campaign.runs import in_flight
from catsieve.commands.doctor import doctor
from catsieve.commands.run import run
from catsieve.engines.processes import ATTEMPT_VARIABLE
from catsieve.errors import CatsieveError
from catsieve.execution.launchers.scheduler import Scheduler
from catsieve.execution.returned import release

TEMPLATE = "#!/bin/bash\n#SBATCH --job-name=$${job_name} -n $${ntasks} -t $${walltime}\n$${rocket_launch}\n"


@pytest.mark.parametrize(
    ("directive", "variables", "cluster"),
    [
        ("#SBATCH --clusters=serial", {}, "serial"),
        ("#SBATCH -M serial", {}, "serial"),
        ("#SBATCH -M serial", {"SBATCH_CLUSTERS": "mpp"}, "mpp"),
    ],
)
def test_squeue_is_sent_to_the_cluster_that_the_jobs_go_to(login, monkeypatch, directive, variables, cluster):
    """A second cluster would need SLURM's accounting database."""
    login.install("squeue", 'echo "$SLURM_CLUSTERS" > asked')
    (path := login.folder / "my_qadapter.yaml").write_text(f"_fw_q_type: SLURM\npre_rocket: '{directive}'")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    Scheduler(path).jobs()
    assert (login.folder / "asked").read_text().strip() == cluster


def test_a_users_variables_neither_rename_nor_hide_the_jobs(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SBATCH_JOB_NAME", "mine")
        patch.setenv("SQUEUE_PARTITION", "urgent")
        assert [site.once().failed, site.once().failed] == [0, 0]
        release(site.folder, everything=True)
    assert [job.state for job in site.queue.jobs] == ["CANCELLED"] * 2


def test_several_clusters_at_once_are_refused(site):
    site.adapter(pre_rocket="#SBATCH --clusters=serial,mpp")
    with pytest.raises(CatsieveError, match="Name one cluster"):
        site.once()


def test_the_limits_of_the_job_that_runs_catsieve_are_not_passed_on(site, monkeypatch):
    for name in ("SLURM_MEM_PER_CPU", "SLURM_CPUS_PER_TASK", "SLURM_CPU_BIND_LIST"):
        monkeypatch.setenv(name, "1")
    site.queue.wrap("sbatch", "env > variables; REAL")
    site.once(cap=1)
    passed = [line for line in (site.flight[0] / "variables").read_text().splitlines() if line.startswith("SLURM")]
    assert (passed, os.environ["SLURM_MEM_PER_CPU"]) == ([f"SLURM_CONF={os.devnull}"], "1")


@pytest.mark.parametrize("own_template", [False, True])
def test_a_name_that_would_act_in_a_script_of_qlaunch_or_of_the_user_is_refused(site, own_template):
    site.configure(submit=own_template)
    if own_template:
        (site.folder / "mine.txt").write_text(TEMPLATE + 'echo "done in $${launch_dir}."\n')
        site.adapter(_fw_template_file="mine.txt")
    site.folder = site.folder.rename(site.folder.with_name("try $(touch x)"))
    with pytest.raises(CatsieveError, match="Rename the folder"):
        site.once()
    assert [check.name for check in doctor(site.folder).checks if check.state == "failed"] == ["queue"]
    site.folder = site.folder.rename(site.folder.with_name("Müller 2"))
    assert site.once().running == 2


@pytest.mark.parametrize(
    ("key", "ending", "remedy"),
    [
        ("template_file", b"", "calls this key _fw_template_file"),
        ("_fw_template_file", b"echo }\n", "cannot fill it in"),
        ("_fw_template_file", b"# M\xfcller\n", "cannot fill it in"),
    ],
)
def test_a_template_that_fireworks_cannot_use_is_named_before_a_job_is_claimed(site, cli, key, ending, remedy):
    (site.folder / "mine.txt").write_bytes(TEMPLATE.encode() + ending)
    site.adapter(**{key: "mine.txt"})
    assert remedy in cli("run", site.folder, "--once").err
    assert not list(site.folder.glob("runs/*"))


def test_a_copy_made_while_a_job_waited_leaves_its_programs_alone(site):
    site.once(cap=1)
    copy = shutil.copytree(site.folder, site.folder.with_name("copy"))
    (attempt,) = in_flight(open_ledger(site.folder))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={**os.environ, ATTEMPT_VARIABLE: attempt.id}) as program:
        run(copy, once=True, max_calculations=1)
    assert program.returncode == 0


def test_doctor_notes_a_password_in_a_uri_that_others_can_read(site):
    site.db.command("createUser", "me", pwd="s3cretX", roles=["readWrite"])
    uri = f"mongodb://me:s3cretX@127.0.0.1:{site.server.port}/{site.name}"
    path = site.launchpad(uri_mode=True, host=uri)
    for mode, state in ((0o640, "note"), (0o600, "ok")):
        path.chmod(mode)
        (check,) = [check for check in doctor(site.folder).checks if check.name == "LaunchPad"]
        assert (check.state, "s3cret" in check.detail) == (state, False)
