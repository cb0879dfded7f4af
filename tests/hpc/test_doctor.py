import json

import mock_vasp
import pytest


def states(ran):
    return {check["name"]: (check["state"], check["detail"]) for check in json.loads(ran.out)["checks"]}


@pytest.fixture
def healthy(site, tmp_path, monkeypatch):
    config = json.loads((site.folder / "campaign.yaml").read_text())
    config |= {"engine": {"kind": "vasp", "command": "srun vasp_std"}, "budget": {"core_hours": 100}}
    (site.folder / "campaign.yaml").write_text(json.dumps(config))
    site.queue.install_vasp(mock_vasp.COMMAND)
    monkeypatch.setenv("PMG_VASP_PSP_DIR", mock_vasp.make_library(tmp_path / "potentials"))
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
        ("VASP command", lambda site: (site.queue.bin / "vasp_std").unlink(), "vasp_std"),
        ("POTCARs", lambda site: next(site.folder.parent.rglob("POTCAR.H")).unlink(), "POTCAR.H"),
        ("LaunchPad", lambda site: (site.folder / "my_launchpad.yaml").unlink(), "catsieve site"),
        ("queue", lambda site: (site.queue.bin / "scancel").unlink(), "PATH has no scancel"),
        ("queue", lambda site: site.queue.switch("down"), "when the queue is up"),
        ("queue", lambda site: site.queue.switch("refuse", "Invalid account"), "Invalid account. Check"),
        ("queue", lambda site: site.adapter("SLRUM"), "Did you mean 'SLURM'"),
        ("queue", lambda site: site.adapter(partition="long"), "Did you mean 'queue'"),
        ("queue", lambda site: site.adapter(pre_rocket=["module load vasp"]), "must be text"),
        ("budget", lambda site: edit(site.folder / "campaign.yaml", ": 100", ": 5"), "Raise budget.core_hours"),
    ],
)
def test_each_failure_has_its_remedy(healthy, cli, check, harm, remedy):
    harm(healthy)
    ran = cli("doctor", healthy.folder, "--json")
    assert (ran.code, [name for name, (state, _) in states(ran).items() if state == "failed"]) == (1, [check])
    assert remedy in states(ran)[check][1]


def test_without_a_campaign_what_is_missing_is_only_noted(queue, cli):
    ran = cli("doctor", "--json")
    assert ran.json["ok"]
    assert [states(ran)[name][0] for name in ("calculator", "LaunchPad", "queue")] == ["ok", "note", "ok"]
