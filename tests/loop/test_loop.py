import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import psutil
import pytest
from toy import CATSIEVE, until, write_campaign

from catsieve.campaign.ledger import open_ledger
from catsieve.commands.run import run
from catsieve.commands.status import status
from catsieve.errors import CatsieveError


def stored(folder):
    return [entry.result for entry in open_ledger(folder).entries]


def start(folder, *options):
    return subprocess.Popen([*CATSIEVE, "run", str(folder), *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_small_space_is_searched_whole_with_no_job_twice(tmp_path, cli):
    write_campaign(tmp_path, system={"compositions": ["Cu12Ni"]})
    summary = cli("run", tmp_path, "--json").json
    listed = cli("space", tmp_path, "--list", "--json").json["listed"]
    # The one site on Ni lies 1.8 eV below the others, a surprise that is calculated again and holds.
    results = [result for result in stored(tmp_path) if not result.variant]
    assert [result.key for result in stored(tmp_path) if result.variant] == [summary["groups"][0]["key"]]
    assert sorted(result.key for result in results) == sorted(candidate["key"] for candidate in listed)
    assert (summary["results"], summary["failed"], summary["running"]) == (len(listed) + 1, 0, 0)
    energies = {result.key: result.energy_eV for result in results}
    for group in summary["groups"]:
        lowest_eV = min(energies[one["key"]] for one in listed if one["group"] == group["group"])
        assert energies[group["key"]] == pytest.approx(lowest_eV, abs=0.05)
        # A recalculation starts from a random disturbance, so either of the two may count.
        assert group["energy_eV"] in [result.energy_eV for result in stored(tmp_path) if result.key == group["key"]]
        assert group["state"] == "settled"
        assert cli("why", tmp_path, group["key"], "--json").json["above_best_eV"] == 0
    assert "not DFT" in cli("status", tmp_path).out
    assert run(tmp_path).spent.calculations == len(listed) + 1


def test_edits_keep_results_and_new_settings_start_another_method(tmp_path, cli):
    first = run(write_campaign(tmp_path, budget={"calculations": 4}))
    assert first.results == 4
    assert "budget" in first.stop
    wider = {"compositions": ["Cu10Ni3", "Cu9Ni4", "Cu8Ni5"], "modes": ["CO2", "HCOO"]}
    second = status(write_campaign(tmp_path, system=wider, budget={"calculations": 6}))
    assert (second.method, sum(group.labels for group in second.groups)) == (first.method, 4)
    assert [note for note in second.notes if not note.startswith("References are missing")] == []

    write_campaign(tmp_path, scale=2.0, budget={"calculations": 6})
    ran = cli("run", tmp_path, "--json")
    assert "starts another Method" in ran.err
    assert sum(group["labels"] for group in ran.json["groups"]) == 2
    assert [(method["own"], method["results"]) for method in ran.json["methods"]] == [(True, 2), (False, 4)]
    assert "scale 1.0, not 2.0" in ran.json["methods"][1]["differences"]
    assert [group.energy_eV for group in status(tmp_path, first.method).groups] == [
        one.energy_eV for one in first.groups
    ]


def test_failures_are_results_and_the_loop_goes_on(tmp_path):
    (write_campaign(tmp_path) / "fail-hydrogen").touch()
    summary = run(tmp_path, max_calculations=8)
    assert summary.results + summary.failed == 8
    assert summary.failures == {"failed: RuntimeError: the SCF <b>diverged</b>": summary.failed}
    assert {group.state for group in summary.groups if "HCOO" in group.group} == {"unresolved failures"}

    (tmp_path / "fail-hydrogen").unlink()
    again = run(tmp_path, max_calculations=8 + summary.failed, retry_failed=True)
    assert again.results == 8
    assert "unresolved failures" not in {group.state for group in again.groups}


def test_it_stops_and_says_why_if_the_first_all_fail(tmp_path, cli):
    (write_campaign(tmp_path) / "fail").touch()
    ran = cli("run", tmp_path)
    assert ran.code == 2
    assert "the SCF <b>diverged</b>" in ran.err
    assert 5 <= len(before := stored(tmp_path)) <= 7
    with pytest.raises(CatsieveError, match="in a row"):
        run(tmp_path, once=True)
    assert len(stored(tmp_path)) == len(before)


def test_a_job_that_kills_its_worker_is_tried_three_times_and_charged_in_full(tmp_path):
    (write_campaign(tmp_path, launcher={"jobs": 1, "cores": 2, "walltime_hours": 3}) / "die").touch()
    summary = run(tmp_path, max_calculations=4)
    assert list(Counter(result.key for result in stored(tmp_path)).values()) == [3, 1]
    assert (summary.failed, summary.spent.core_hours) == (4, 4 * 2 * 3)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_computing_and_its_jobs_are_run_again(tmp_path, cli, stop):
    (write_campaign(tmp_path) / "hang").touch()
    with start(tmp_path) as planner:
        try:
            until(lambda: len(list(tmp_path.glob("hung-*"))) == 2)
            assert status(tmp_path).running == 2
            second = cli("run", tmp_path)
            assert (second.code, f"process {planner.pid} on" in second.err) == (2, True)
        finally:
            planner.send_signal(stop)
        assert b"Traceback" not in planner.communicate()[1]
    pids = [pid for path in tmp_path.glob("hung-*") for pid in path.name.split("-")[1:]]
    until(lambda: not any(map(alive, pids)), seconds=30)
    assert status(tmp_path).running == 0

    (tmp_path / "hang").unlink()
    summary = run(tmp_path, max_calculations=2)
    assert (summary.results, summary.failed, summary.spent.calculations) == (2, 0, 2)
    assert len({result.key for result in stored(tmp_path)}) == 2


def test_kills_at_any_moment_lose_nothing_and_count_nothing_twice(tmp_path):
    write_campaign(tmp_path)
    rng, known = random.Random(1), set()
    for _ in range(4):
        with start(tmp_path, "--max-calculations", "60") as planner:
            try:
                before = len(list(tmp_path.glob("runs/*/*/state.json")))
                until(lambda: len(list(tmp_path.glob("runs/*/*/state.json"))) > before + 1)  # noqa: B023
                time.sleep(rng.uniform(0, 0.15))
            finally:
                planner.kill()
        assert known <= (known := {result.id for result in stored(tmp_path) if result.status == "done"})
    summary = run(tmp_path, max_calculations=60)
    done = [result for result in stored(tmp_path) if result.status == "done"]
    assert known <= {result.id for result in done}
    assert len({result.job for result in done}) == len(done) == summary.spent.calculations == 60
    assert len(list(tmp_path.glob("runs/*/*/calculation.json"))) == 60


def test_results_are_read_again_from_their_folders_and_folders_may_be_cleared(tmp_path):
    first = run(write_campaign(tmp_path), max_calculations=3)
    shutil.rmtree(tmp_path / "results")
    assert run(tmp_path, max_calculations=3).groups == first.groups
    shutil.rmtree(tmp_path / "runs")
    assert run(tmp_path, once=True).results == 5


def test_proposing_changes_nothing_and_foretells_the_run(tmp_path, cli):
    picks = cli("propose", write_campaign(tmp_path), "-n", 2, "--json").json["picks"]
    assert not (tmp_path / "runs").exists()
    run(tmp_path, once=True)
    assert {(result.key, result.picked_because) for result in stored(tmp_path)} == {
        (one["key"], one["reason"]) for one in picks
    }
