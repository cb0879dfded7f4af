import json

import pytest


def states(ran):
    return {check["name"]: (check["state"], check["detail"]) for check in json.loads(ran.out)["checks"]}


@pytest.fixture
def healthy(site, monkeypatch):
    site.use_vasp(monkeypatch, budget={"core_hours": 100})
    site.queue.hold(False)
    return site


def test_a_healthy_site_passes_and_nothing_is_submitted_or_stored(healthy, cli):
    ran = cli("doctor", healthy.folder, "--json")
    assert ran.json["ok"]
    assert {states(ran)[name][0] for name in ("VASP command", "POTCARs", "LaunchPad", "queue", "budget")} == {"ok"}
    assert (healthy.queue.jobs, healthy.db.list_collection_names(), healthy.flight) == ([], [], [])


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("check", "harm", "remedy"),
    [
        ("VASP command", lambda site: (site.queue.login.bin / "vasp_std").unlink(), "vasp_std"),
        ("POTCARs", lambda site: next(site.folder.parent.rglob("POTCAR.H")).unlink(), "POTCAR.H"),
        ("LaunchPad", lambda site: (site.folder / "my_launchpad.yaml").unlink(), "catsieve site"),
        ("queue", lambda site: site.adapter("PBS"), "PATH has no qdel"),
        ("queue", lambda site: site.queue.wrap("squeue", "exit 1"), "when the queue is up"),
        ("queue", lambda site: site.adapter(queue="nowhere"), "invalid partition specified: nowhere"),
        ("queue", lambda site: site.adapter("SLRUM"), "Did you mean 'SLURM'"),
        ("queue", lambda site: site.adapter(partition="long"), "Did you mean 'queue'"),
        ("queue", lambda site: site.adapter(pre_rocket=["module load vasp"]), "must be text"),
        ("queue", lambda site: site.adapter(account="chem\ntouch x"), "Write one line"),
        ("budget", lambda site: edit(site.folder / "campaign.yaml", ": 100", ": 5"), "Raise budget.core_hours"),
    ],
)
def test_each_failure_has_its_remedy(healthy, cli, check, harm, remedy):
    harm(healthy)
    ran = cli("doctor", healthy.folder, "--json")
    assert (ran.code, [name for name, (state, _) in states(ran).items() if state == "failed"]) == (1, [check])
    assert remedy in states(ran)[check][1]


def test_without_a_campaign_what_is_missing_is_only_noted(slurm, cli):
    ran = cli("doctor", "--json")
    assert ran.json["ok"]
    assert [states(ran)[name][0] for name in ("calculator", "LaunchPad", "queue")] == ["ok", "note", "ok"]
