"""Attempts that meet their wall time or die, and the ones that go on from them."""

import os
import subprocess
from dataclasses import replace

import ase.io
import numpy as np
import psutil
import pytest
from ase.geometry import find_mic
from hypothesis import given
from hypothesis import strategies as st
from mock_vasp import COMMAND, recipes

from catsieve.engines.vasp import job, supervise
from catsieve.engines.vasp.config import VaspConfig
from catsieve.engines.vasp.presets import plan
from catsieve.engines.vasp.progress import first_progress, load_progress
from catsieve.engines.vasp.resume import reached
from catsieve.errors import CalculationError
from catsieve.parse import parse_run
from catsieve.records import Recipe, Stage, Structure

RELEASE = {"EDIFFG": -1e-4}


def die(bench, recipe, *faults):
    """Leave a folder as a node does that vanishes during the first stage."""
    bench.mock(*faults)
    folder = bench.write(recipe)
    subprocess.run(COMMAND, cwd=folder, capture_output=True, check=False)
    replace(load_progress(folder), phase="launched").save(folder)
    bench.mock()
    return folder


def test_a_relaxation_stops_before_its_wall_time_and_goes_on(bench):
    bench.mock(steps=60)
    whole = bench.run(recipes.cluster())
    bench.mock(step_seconds=0.1)
    first = bench.run(recipes.cluster(), seconds=3)
    stopped = bench.folder
    assert first.status == "continued" and "wall time" in first.reason
    assert parse_run(stopped).stopped and first.core_hours < bench.attempts[-1].reserved_core_hours
    bench.mock(step_seconds=0)
    second = bench.run(recipes.cluster(), go_on=True)
    assert (second.status, second.extras["ionic_steps"]) == ("done", whole.extras["ionic_steps"])
    assert second.energy_eV == pytest.approx(whole.energy_eV, abs=1e-7)
    assert bench.starts[-1]["wavecar"] and bench.starts[-1]["incar"]["NSW"] == 300 - first.extras["ionic_steps"]
    assert not (stopped / "WAVECAR").exists()


@pytest.mark.parametrize("task", ["static", "relax", "vibrations"])
def test_a_wall_time_too_short_for_any_progress_is_a_failure(bench, task):
    bench.mock(step_seconds=0.2 if task == "vibrations" else 60)
    with pytest.raises(CalculationError, match="longer wall time"):
        bench.run(recipes.cluster(task), seconds=1)
    assert (bench.read().status, bench.read().energy_eV) == ("failed", None)


def test_a_vasp_that_ignores_stopcar_is_ended_in_time(bench):
    bench.mock({"do": "hang", "after": 2})
    before = set(psutil.Process().children())
    result = bench.run(recipes.cluster(), seconds=2.5)
    assert (result.status, result.extras["ionic_steps"]) == ("continued", 2)
    assert set(psutil.Process().children()) == before


def test_an_interrupted_worker_ends_its_vasp(bench, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(supervise._Watch, "_keep_time", interrupt)
    bench.mock({"do": "hang"})
    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt):
        bench.run(recipes.cluster(), seconds=10)
    assert set(psutil.Process().children()) == before and bench.read() is None


def test_each_stage_survives_a_stop_and_is_displaced_once(bench):
    whole = bench.run(recipes.polaron())
    bench.mock({"do": "stopcar"})
    results = [bench.run(recipes.polaron())]
    for _ in range(4):
        results.append(bench.run(recipes.polaron(), go_on=True))
    bench.mock()
    last = bench.run(recipes.polaron(), go_on=True)
    assert {result.status for result in results} == {"continued"} and results[0].energy_eV is None
    assert last.status == "done" and last.structure.positions_A == pytest.approx(whole.structure.positions_A, abs=1e-4)


def test_a_stage_that_may_run_out_of_steps_is_not_cut_short_by_a_stop(bench):
    bench.mock({"do": "stopcar", "when": {"NUPDOWN": 2, "NSW": 2}})
    assert bench.run(recipes.polaron()).status == "continued"
    assert bench.run(recipes.polaron(), go_on=True).status == "done"
    assert [start["incar"]["NSW"] for start in bench.starts] == [500, 2, 1, 500]


@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_stage_under_way_that_loses_its_wavefunction_goes_on_from_its_moments(bench, damage):
    bench.mock({"do": "stopcar", "when": RELEASE})
    assert bench.run(recipes.polaron()).status == "continued"
    (bench.folder / "WAVECAR").write_text("" if damage == "missing" else "{")
    bench.mock()
    result = bench.run(recipes.polaron(), go_on=True)
    last = bench.starts[-1]
    assert (result.status, result.moments_muB[2]) == ("done", 0.97)
    assert (last["incar"].get("NUPDOWN"), last["wavecar"], last["moments"][1]) == (None, False, 0.97)


def test_a_run_that_silently_did_not_read_its_wavefunction_does_not_count(bench):
    bench.mock({"do": "stopcar", "after": 1, "when": {"NUPDOWN": 2}})
    bench.run(recipes.polaron())
    bench.mock()
    folder = bench.write(recipes.polaron(), go_on=True)
    (folder / "WAVECAR").write_text("")
    bench.engine.run(folder, bench.attempts[-1])
    assert [start["wavecar"] for start in bench.starts[2:]] == [False, False, True]
    assert bench.read().status == "done"


DAMAGES = {
    "sound": lambda lines: lines,
    "empty": lambda lines: [],
    "cut": lambda lines: lines[:10],
    "cut in a number": lambda lines: [*lines[:11], lines[11][:-15]],
    "overflow": lambda lines: [*lines[:9], " ****** NaN 0.1\n", *lines[10:]],
    "not a number": lambda lines: [*lines[:9], " NaN NaN NaN\n", *lines[10:]],
    "overlap": lambda lines: [*lines[:9], lines[8], *lines[10:]],
    "other atoms": lambda lines: [line.replace("Cu", "Pt") for line in lines],
    "other cell": lambda lines: [lines[0], "1.1\n", *lines[2:]],
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_lost_attempt_gives_its_contcar_or_else_its_last_step(bench, damage):
    folder = die(bench, recipes.cluster(), {"do": "kill", "after": 2})
    assert bench.read() is None
    (folder / "CONTCAR").write_text("".join(DAMAGES[damage]((folder / "CONTCAR").read_text().splitlines(True))))
    progress = load_progress(bench.write(recipes.cluster(), go_on=True))
    # The mock shrinks the first atom's 0.013 Å by the same factor in each step.
    left_A = -0.013 * 0.03 ** ((2 if damage == "sound" else 1) / 3)
    assert (progress.steps_done, progress.structure.positions_A[0, 0]) == (2, pytest.approx(left_A, abs=1e-6))


def test_an_attempt_that_never_began_is_passed_over(bench):
    die(bench, recipes.cluster(), {"do": "kill", "after": 2})
    bench.claim(recipes.cluster(), go_on=True)
    assert load_progress(bench.write(recipes.cluster(), go_on=True)).steps_done == 2


def test_nothing_is_taken_from_an_attempt_at_another_recipe(bench):
    die(bench, recipes.polaron(), {"do": "kill", "after": 2})
    assert load_progress(bench.write(recipes.cluster(), go_on=True)).steps_done == 0


@pytest.mark.parametrize(
    ("recipe", "faults", "status"),
    [
        (recipes.cluster(), [], "done"),
        (recipes.cluster(), [{"do": "warn", "text": "TOO FEW BANDS"}], None),
        (recipes.cluster(), [{"do": "stopcar"}], None),
        (recipes.polaron(), [], None),
    ],
)
def test_a_run_that_finished_before_its_worker_died_counts_only_if_nothing_was_left(
    bench, monkeypatch, recipe, faults, status
):
    def killed(*_):
        raise SystemExit

    monkeypatch.setattr(job.VaspJob, "_end", killed)
    bench.mock(*faults)
    folder = bench.write(recipe)
    monkeypatch.setattr(job.VaspJob, "_prepare", killed)
    with pytest.raises(SystemExit):
        bench.engine.run(folder, bench.attempts[-1])
    assert parse_run(folder).finished and getattr(bench.read(), "status", None) == status


def test_md_goes_on_with_its_velocities_until_all_steps_are_done(bench):
    recipe = recipes.dynamics(10, TEBEG=300, TEEND=800)
    bench.mock({"do": "stopcar", "after": 3})
    results = [bench.run(recipe), bench.run(recipe, go_on=True), bench.run(recipe, go_on=True)]
    assert [(r.status, r.extras["ionic_steps"]) for r in results] == [("continued", 4), ("continued", 8), ("done", 10)]
    assert [(start["incar"]["NSW"], start["incar"]["TEBEG"]) for start in bench.starts] == [
        (10, 300),
        (6, 500),
        (2, 700),
    ]
    assert (bench.folder / "POSCAR").read_bytes() == (bench.root / "2/CONTCAR").read_bytes()
    assert parse_run(bench.folder, steps=True).steps.site_moments.shape == (2, 6)


def test_md_whose_contcar_was_cut_takes_its_velocities_from_the_last_steps(bench):
    folder = die(bench, recipes.dynamics(10), {"do": "kill", "after": 4})
    os.truncate(folder / "CONTCAR", (folder / "CONTCAR").read_text().index("\n \n") + 1)
    result = bench.run(recipes.dynamics(10), go_on=True)
    last_move_A = np.diff(parse_run(folder, steps=True).steps.positions_A[-2:, -1], axis=0)
    assert (
        np.array(bench.starts[-1]["velocity"]) == pytest.approx(last_move_A, abs=1e-6) and abs(last_move_A).max() > 1e-4
    )
    assert (result.status, result.extras["ionic_steps"]) == ("done", 10)


def test_stops_cannot_stretch_a_relaxation_beyond_its_steps(bench):
    bench.config["tags"] = {"NSW": 2}
    bench.mock({"do": "stopcar"}, steps=60)
    assert [bench.run(recipes.cluster(), go_on=again).status for again in (False, True)] == ["continued"] * 2
    with pytest.raises(CalculationError, match="not converged in 3 ionic steps"):
        bench.run(recipes.cluster(), go_on=True)


@given(kept=st.floats(0, 1) | st.just(1.0))
def test_a_real_killed_run_goes_on_wherever_its_contcar_is_cut(shared, tmp_path_factory, kept):
    source, folder = shared / "vasp-runs/ir-ceo2-killed-in-step-7", tmp_path_factory.mktemp("killed")
    content = (source / "CONTCAR").read_bytes()
    (folder / "CONTCAR").write_bytes(content[: round(kept * len(content))])
    start = Structure.from_atoms(ase.io.read(source / "POSCAR"))
    recipe, run = Recipe("ceria", start, (Stage("relax"),)), parse_run(source)
    after = reached(
        folder, first_progress(recipe), recipe, plan(VaspConfig(kind="vasp"), recipe, recipe.stages[0]), run
    )

    def matches(positions_A):
        return find_mic(after.structure.positions_A - positions_A, start.cell_A)[1].max() < 1e-5

    assert after.steps_done == 6 and not matches(start.positions_A)
    assert matches(ase.io.read(source / "CONTCAR").positions) or (kept < 1 and matches(run.positions_A))
