"""The LaunchPad: FireWorks' own commands, other people, kills, outages and passwords."""

import json
import subprocess

import pytest
from fireworks import Firework, FWorker, LaunchPad, fw_config
from stub_cluster import Mongod
from toy import CATSIEVE

from catsieve.commands.run import run
from catsieve.errors import CatsieveError
from catsieve.execution.jobs import attempts, job
from catsieve.execution.jobs.firetasks import Calculate
from catsieve.execution.jobs.job import run_here
from catsieve.execution.launchers import launchpad, pad, queue, scheduler


def stock(site, *words):
    ran = subprocess.run([words[0], "-c", site.folder, *words[1:]], capture_output=True, text=True, timeout=200)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def stock_pad(site):
    return LaunchPad("127.0.0.1", site.server.port, site.name, strm_lvl="CRITICAL")


def test_stock_lpad_and_rlaunch_work_with_the_files_that_fw_config_names(site, monkeypatch):
    (site.folder / "my_qadapter.yaml").unlink()
    usual = site.folder.with_name("usual")
    usual.mkdir()
    (site.folder / "my_launchpad.yaml").rename(usual / "my_launchpad.yaml")
    (usual / "my_fworker.yaml").write_text("name: me\ncategory: [dft, md]\nquery: '{}'")
    (usual / "FW_config.yaml").write_text(f"CONFIG_FILE_DIR: {usual}\nECHO_TEST: hello")
    monkeypatch.setenv("FW_CONFIG_FILE", str(usual / "FW_config.yaml"))
    ran = subprocess.run([*CATSIEVE, "run", site.folder, "--once", "--json"], capture_output=True, text=True)
    assert json.loads(ran.stdout)["running"] == 2, ran.stderr
    assert not stock_pad(site).run_exists(FWorker("a colleague's"))
    assert stock(site, "lpad", "get_fws", "-s", "READY", "-d", "count").split()[-1] == "2"
    stock(site, "rlaunch", "rapidfire")
    assert [result.status for result in site.stored] == ["done", "done"]
    assert site.db.workflows.distinct("state") == ["COMPLETED"]


@pytest.mark.parametrize("offline", [False, True])
def test_stock_qlaunch_submits_with_the_budgets_resources(site, offline):
    site.configure(submit=False, jobs=1, offline=offline)
    site.adapter(walltime="48:00:00")
    assert (site.once().running, site.queue.jobs) == (1, [])
    stock(site, "qlaunch", "-r", "singleshot")
    (queued,) = site.queue.jobs
    assert queued.time_limit == "1:30:00"
    assert site.once().failed == 0
    site.queue.start(queued)
    site.queue.drain()
    assert site.once(cap=1).results == 1


def test_lpad_sees_an_offline_job_begin_though_a_kill_left_its_workflow_locked(site):
    site.configure(offline=True)
    site.once()
    folder = site.flight[0]
    site.begin_elsewhere(folder)
    (folder / "FW_offline.json").write_text('{"launch_id": 1, "started_on": "2030-01-01T00:00:00+00:00"}')
    site.db.workflows.update_many({}, {"$set": {"locked": True}})
    site.once()
    assert [one["state"] for one in site.db.fireworks.find(sort=[("fw_id", 1)])] == ["RUNNING", "RESERVED"]


def test_other_peoples_workflows_are_left_alone(site):
    theirs = stock_pad(site)
    theirs.reset("", require_password=False)
    for _ in range(3):
        theirs.add_wf(Firework(Calculate(folder="theirs")))
    theirs.reserve_fw(FWorker(), "/nowhere")
    theirs.checkout_fw(FWorker(), "/nowhere")
    before = [list(site.db[name].find()) for name in ("workflows", "fireworks", "launches")]
    site.configure(offline=True)
    site.once()
    site.queue.cancel(site.queue.jobs[0])
    site.once()
    for folder in site.flight:
        run_here(folder)
    assert site.once(cap=3).results == 2
    assert [list(site.db[name].find()) for name in ("workflows", "fireworks", "launches")] == before


def test_a_database_that_holds_other_data_is_not_reset(site):
    site.db.launches.insert_one({"rocket": "theirs"})
    with pytest.raises(CatsieveError, match="no whole LaunchPad"):
        site.once()
    assert (site.db.launches.count_documents({}), site.flight) == (1, [])


@pytest.mark.parametrize("state", ["RESERVED", "RUNNING", "FIZZLED", "DEFUSED"])
def test_a_firework_stranded_in_a_locked_workflow_is_replaced(site, state):
    site.configure(submit=False, jobs=1)
    site.once()
    site.db.fireworks.update_many({}, {"$set": {"state": state}})
    site.db.workflows.update_many({}, {"$set": {"locked": True}})
    summary = site.once()
    assert (summary.failed, summary.spent.core_hours) == (1, 6)
    assert [(one["state"], one["spec"]["_launch_dir"]) for one in site.db.fireworks.find()] == [
        ("READY", str(site.flight[0]))
    ]


@pytest.mark.parametrize("submit", [True, False])
def test_a_workflow_waits_for_its_workers_last_words_only_while_there_may_be_a_worker(site, monkeypatch, submit):
    """The worker is on another node, and dies between storing its result and telling the LaunchPad."""
    monkeypatch.setattr(launchpad, "LAST_BOOKKEEPING_S", 0)
    site.configure(jobs=1, submit=submit)
    site.once(cap=1)
    (folder,) = site.flight
    run_here(folder)
    site.move_elsewhere(folder)
    site.db.fireworks.update_many({}, {"$set": {"state": "RUNNING"}})
    for queued in site.queue.jobs:
        site.queue.cancel(queued)
    assert site.once(cap=1).results == 1
    assert site.db.workflows.count_documents({}) == (0 if submit else 1)


def test_a_second_worker_cannot_run_a_job_that_has_begun(site):
    site.once()
    site.begin_elsewhere(site.flight[0])
    with pytest.raises(CatsieveError, match="node7, and is not run twice"):
        run_here(site.flight[0])


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (attempts, "claim"),
        (queue, "write_submission"),
        (pad.Pad, "add"),
        (LaunchPad, "_upsert_fws"),
        (LaunchPad, "get_new_launch_id"),
        (pad.Pad, "reserve"),
        (scheduler.Scheduler, "submit"),
    ],
)
def test_a_planner_killed_after_any_step_of_a_submission_neither_loses_nor_doubles_it(site, monkeypatch, owner, step):
    real = getattr(owner, step)

    def and_die(*arguments, **options):
        real(*arguments, **options)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, step, and_die)
        site.once()
    summary = site.once()
    assert (summary.running, summary.failed, summary.spent.calculations) == (2, 0, 2)
    assert sorted(queued.folder for queued in site.queue.jobs) == sorted(site.flight)
    assert site.db.fireworks.count_documents({}) == site.db.workflows.count_documents({}) == 2


def test_waiting_workflows_are_put_back_when_the_database_loses_them(site):
    site.configure(submit=False)
    site.once()
    site.server.client.drop_database(site.name)
    assert (site.once().running, site.stored, site.db.fireworks.count_documents({"state": "READY"})) == (2, [], 2)
    site.db.fireworks.delete_many({})
    site.once()
    assert site.db.fireworks.count_documents({}) == site.db.workflows.count_documents({}) == 2


def test_a_queued_job_runs_its_own_work_after_its_number_has_gone_to_another(site):
    site.configure(jobs=1)
    site.once()
    theirs = stock_pad(site)
    theirs.reset("", require_password=False)
    assert list(theirs.add_wf(Firework(Calculate(folder="theirs"))).values()) == [1]
    assert (site.once().running, len(site.queue.jobs)) == (1, 1)
    site.queue.start(site.queue.jobs[0])
    site.queue.drain()
    assert (site.once(cap=1).results, theirs.get_fw_by_id(1).state) == (1, "READY")


def test_the_run_and_its_jobs_outlive_mongod(site, tmp_path):
    site.server = Mongod(tmp_path / "mongod")
    try:
        site.launchpad(mongoclient_kwargs={"serverSelectionTimeoutMS": 1500})
        site.configure(jobs=1, patience_seconds=60)
        events = []

        def operator(task, done, total):
            if not events:
                events.append("killed")
                site.server.kill()
                site.queue.start(site.queue.jobs[0])
            elif events == ["killed"] and "does not answer" in task and site.stored and site.flight:
                events.append("back")
                site.server.start()
                site.queue.hold(False)

        summary = run(site.folder, max_calculations=2, progress=operator)
        assert (events, summary.results, summary.failed, len(site.queue.jobs)) == (["killed", "back"], 2, 0, 2)
    finally:
        site.server.kill()
    with pytest.raises(CatsieveError, match="does not answer"):
        site.once()
    assert site.flight == []


def test_no_database_is_reached_for_unless_the_user_has_named_it(site, cli, monkeypatch):
    monkeypatch.setattr(LaunchPad, "__init__", lambda *_, **__: pytest.fail("it tried to connect"))
    (site.folder / "my_launchpad.yaml").unlink()
    assert "There is no my_launchpad.yaml" in cli("run", site.folder).err
    assert len(cli("site", site.folder, "--json").json["written"]) == 2
    assert (site.folder / "my_launchpad.yaml").stat().st_mode & 0o777 == 0o600
    assert "Fill in host and name" in cli("run", site.folder).err
    assert "Fill in host and name" in cli("doctor", site.folder).out
    (site.folder / "my_launchpad.yaml").write_text(f"host: 127.0.0.1\nPort: {site.server.port}\nname: db")
    assert "Did you mean 'port'" in cli("run", site.folder).err
    site.launchpad()
    monkeypatch.setattr(fw_config, "MONGOMOCK_SERVERSTORE_FILE", "store.json")
    assert "serverless" in cli("run", site.folder).err


@pytest.mark.parametrize(
    ("lines", "remedy"),
    [
        ("host: 127.0.0.1\nport: PORT\nusername: me\npassword: s3cretX", "refuses access"),
        ("host: 127.0.0.1\nport: PORT\nusername: me\npassword: *s3cretX", "line 5: this is not valid YAML"),
        ("host: 127.0.0.1\nport: PORT\npassword: s3cretX\npassword: s3cretY", "not valid YAML"),
        ("host: 127.0.0.1\nport: s3cretX", "cannot use these settings"),
        ("uri_mode: true\nhost: mongodb://me:s3cretX@127.0.0.1:PORT/db", "refuses access"),
        (
            "host: mongodb://me:s3cretX@127.0.0.1:PORT\nmongoclient_kwargs: {tls: true, serverSelectionTimeoutMS: 900}",
            "TLS handshake",
        ),
        ("host: 127.0.0.1\nport: PORT\npassword: s3cretX\nssl: true", "mongoclient_kwargs: {tls: true"),
        ("uri_mode: true\nhost: mongodb://me:s3cret@X@127.0.0.1:PORT/db", "percent-encode"),
    ],
)
def test_no_error_quotes_a_password(site, cli, lines, remedy):
    (site.folder / "my_launchpad.yaml").write_text("name: db\n" + lines.replace("PORT", str(site.server.port)))
    for command in ("run", "doctor"):
        ran = cli(command, site.folder)
        assert ran.code and remedy in ran.out + ran.err
        assert "s3cret" not in ran.out + ran.err


@pytest.mark.parametrize("keys", ["port: PORT", "port: PORT\nuri_mode: true"])
@pytest.mark.parametrize("address", ["127.0.0.1:PORT", "127.0.0.1"])
def test_a_login_in_a_uri_is_used_with_or_without_uri_mode(site, address, keys):
    site.server.client[f"users{site.name}"].command("createUser", "me", pwd="madeup", roles=[])
    lines = f"host: mongodb://me:madeup@{address}/{site.name}?authSource=users{site.name}\nname: {site.name}\n{keys}"
    (site.folder / "my_launchpad.yaml").write_text(lines.replace("PORT", str(site.server.port)))
    assert (site.once(cap=1).running, site.db.fireworks.count_documents({})) == (1, 1)


def test_no_worker_takes_a_firework_that_catsieve_is_about_to_submit(site, monkeypatch):
    reserve, on_offer = pad.Pad.reserve, []

    def watched(*arguments):
        on_offer.append(stock_pad(site).run_exists(FWorker()))
        return reserve(*arguments)

    monkeypatch.setattr(pad.Pad, "reserve", watched)
    assert (site.once().running, on_offer) == (2, [False, False])


def test_a_password_that_works_is_written_nowhere(site, cli):
    site.db.command("createUser", "me", pwd="20250131", roles=["readWrite"])
    site.launchpad(username="me", password=20250131)
    site.configure(jobs=1, patience_seconds=60)
    site.queue.hold(False)
    ran = cli("run", site.folder, "--max-calculations", 1)
    site.queue.drain()
    assert job.read_result(site.folder / site.stored[0].source).status == "done"
    assert "20250131" not in ran.out + ran.err
    holders = [path for path in site.folder.parent.rglob("*") if path.is_file() and b"20250131" in path.read_bytes()]
    assert holders == [site.folder / "my_launchpad.yaml"]
