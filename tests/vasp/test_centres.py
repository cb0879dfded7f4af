"""VASP as it is built and started at computing centres: its signals, its stops, its errors and its ranks."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mock_vasp import COMMAND, recipes

from catsieve.engines.vasp.messages import last_words
from catsieve.engines.vasp.parallel import parallel_tags, ranks_of
from catsieve.engines.vasp.supervise import Clock
from catsieve.errors import CalculationError, ProgramKilled
from catsieve.parse import parse_run

RELEASE = {"EDIFFG": -1e-4}
# In POSCAR's order. The seed puts the electron on the second Ce, which is atom 2 of the recipe.
ON_THIRD_CE = [0, 0, 1, 0, 0, 1]
EDDRMM = "WARNING in EDDRMM: call to ZHEGV failed"


@pytest.mark.parametrize("fault", [{"do": "kill"}, {"do": "preempt"}, {"do": "replay", "text": EDDRMM}])
def test_a_polaron_that_has_hopped_restarts_where_it_is(bench, fault):
    bench.mock({**fault, "moments": ON_THIRD_CE, "after": 1, "when": RELEASE, "times": 1, "folder": "/1"})
    result = bench.run(recipes.polaron())
    if fault["do"] == "preempt":
        result = bench.run(recipes.polaron(), go_on=True)
    assert (result.status, len(bench.starts), bench.starts[-1]["wavecar"]) == ("done", 4, False)
    assert result.moments_muB[[2, 3]].tolist() == [0, 0.97]


def test_a_wavefunction_that_is_made_again_has_the_polaron_where_it_had_hopped_to(bench):
    hop = {"do": "warn", "moments": ON_THIRD_CE, "when": {"NUPDOWN": 2}, "times": 1}
    bench.mock(hop, {"do": "replay", "text": EDDRMM, "when": RELEASE, "times": 1})
    result = bench.run(recipes.polaron())
    assert (result.corrections[-1]["handler"], result.moments_muB[[2, 3]].tolist()) == ("reseed", [0, 0.97])


def test_site_moments_are_printed_for_that_whatever_the_user_asks(bench):
    bench.config["tags"] = {"NWRITE": 0}
    assert bench.engine.settings(recipes.polaron())["tags"]["NWRITE"] == 2
    assert bench.engine.settings(recipes.cluster("static"))["tags"]["NWRITE"] == 0


@pytest.mark.parametrize("build", ["intel", "mpich"])
def test_a_preempted_run_is_continued_without_a_correction(bench, build):
    bench.config["max_corrections"] = 0
    bench.mock({"do": "preempt", "after": 2}, build=build)
    first = bench.run(recipes.cluster())
    assert (first.status, first.corrections, len(bench.starts)) == ("continued", (), 1) and "SIGTERM" in first.reason
    bench.mock({"do": "preempt"})
    with pytest.raises(ProgramKilled):
        bench.run(recipes.cluster(), go_on=True)
    assert (bench.read(), bench.engine.force_calls(bench.folder)) == (None, 0)
    bench.mock()
    assert bench.run(recipes.cluster(), go_on=True).status == "done" and bench.starts[-1]["incar"]["NSW"] == 298


def test_the_exit_code_of_a_kill_under_mpich_starts_the_run_again(bench):
    bench.mock({"do": "kill", "after": 2, "times": 1}, build="mpich")
    result = bench.run(recipes.cluster())
    assert (result.status, result.corrections[0]["handler"]) == ("done", "restart")


def test_where_labort_is_compiled_out_the_step_that_runs_is_still_the_last(bench, monkeypatch):
    # Always past the moment for LABORT, and never at the one for ending VASP.
    monkeypatch.setattr(Clock, "left_s", property(lambda clock: clock.margin_s / 4))
    bench.mock(build="no-labort", step_seconds=0.5, steps=60)
    result = bench.run(recipes.cluster(), seconds=2)
    assert result.status == "continued" and parse_run(bench.folder).stopped
    assert (bench.folder / "WAVECAR").stat().st_size


def test_a_wall_time_that_was_shortened_is_no_failure(bench):
    bench.mock(step_seconds=60)
    attempt = replace(bench.claim(recipes.cluster("static"), seconds=1), shortened=True)
    bench.engine.run(bench.folder, attempt)
    assert bench.read().status == "continued"


def test_the_reason_is_vasps_box_and_not_the_launchers_line(bench):
    text = "The distance between some ions is very small. Please check the nearest-neighbor list in the OUTCAR file."
    bench.mock({"do": "refuse", "text": text}, build="srun intel")
    with pytest.raises(CalculationError) as raised:
        bench.run(recipes.cluster())
    assert str(raised.value) == f"stage 1-relax: VASP ended with exit code 1; VASP says: {text}"


def test_without_a_box_both_streams_are_told_without_their_aftermath(tmp_path):
    (tmp_path / "vasp.out").write_text(" POSCAR found\n Error reading item 'IMAGES' from file INCAR.\n")
    (tmp_path / "std_err.txt").write_text(
        "3: forrtl: severe (174): SIGSEGV, segmentation fault occurred\n"
        "3: vasp_std           0000000000414469  Unknown               Unknown  Unknown\n"
        "srun: error: node01: task 3: Exited with exit code 174\n"
    )
    assert last_words(tmp_path) == (
        "; std_err.txt ends: forrtl: severe (174): SIGSEGV, segmentation fault occurred"
        "; vasp.out ends: POSCAR found / Error reading item 'IMAGES' from file INCAR."
    )


def test_hdf5_output_cannot_take_the_place_of_a_wavefunction_that_a_stage_needs(bench):
    bench.config["tags"] = {"LH5": True}
    result = bench.run(recipes.polaron())
    assert (result.status, result.corrections, bench.starts[-1]["wavecar"]) == ("done", (), True)


def test_langevin_dynamics_has_a_friction_for_each_species_or_is_refused(bench):
    bench.config["tags"] = {"MDALGO": 3, "LANGEVIN_GAMMA": 10}
    assert bench.run(recipes.dynamics(2)).status == "done"
    assert bench.starts[0]["incar"]["LANGEVIN_GAMMA"] == [10, 10, 10]
    bench.config["tags"] = {"MDALGO": 3}
    with pytest.raises(ValueError, match="no thermostat without LANGEVIN_GAMMA"):
        bench.run(recipes.dynamics(2))


@pytest.mark.parametrize(
    ("tags", "ranks", "mesh", "atoms", "expected"),
    [
        ({"ISYM": 0}, 128, (1, 1, 1), 109, {"NCORE": 8}),
        ({"ISYM": 0}, 128, (4, 4, 1), 37, {"KPAR": 4, "NCORE": 4}),
        ({"ISYM": 0}, 128, (3, 3, 1), 109, {"KPAR": 2, "NCORE": 8}),
        ({}, 8, (15, 15, 15), 2, {"KPAR": 8}),
        ({"ISYM": 0}, 1, (4, 4, 1), 37, {}),
        ({"ISYM": 0, "NCORE": 16, "KPAR": 4}, 6, (1, 1, 1), 3, {"KPAR": 1, "NCORE": 6}),
        ({"ISYM": 0, "NCORE": None, "KPAR": None}, 128, (4, 4, 1), 37, {}),
        ({"ISYM": 0, "NPAR": 4}, 128, (1, 1, 1), 109, {"NPAR": 4}),
        ({"IBRION": 5}, 16, (1, 1, 1), 3, {}),
        ({"LELF": True, "NCORE": 4}, 16, (3, 3, 1), 3, {"KPAR": 1, "NPAR": 1}),
    ],
)
def test_the_layout_of_the_ranks(tags, ranks, mesh, atoms, expected):
    assert {tag: value for tag, value in parallel_tags(tags, ranks, mesh, atoms).items() if value} == expected


@given(st.integers(1, 600), st.tuples(*[st.integers(1, 6)] * 3), st.integers(1, 300), st.integers(1, 500))
def test_every_layout_divides_its_ranks_and_bands_and_has_work_for_each_group(ranks, mesh, atoms, bands):
    chosen = parallel_tags({"ISYM": 0, "NBANDS": bands}, ranks, mesh, atoms)
    groups, per_band = chosen["KPAR"] or 1, chosen["NCORE"] or 1
    pairs = {frozenset({k, tuple(-np.array(k) % mesh)}) for k in np.ndindex(*mesh)}
    assert ranks % (groups * per_band) == 0 and bands % (ranks // groups // per_band) == 0
    assert len(pairs) / (groups * math.ceil(len(pairs) / groups)) >= 0.8 - 1e-9


@pytest.mark.parametrize(
    ("command", "allotted", "ranks"),
    [
        ("srun -n {cores} vasp_std", 32, 32),
        ("srun vasp_std", 32, 32),
        ("mpirun -np 16 vasp_std", 32, 16),
        ("srun --ntasks=16 --ntasks-per-node=8 vasp_std", 1, 16),
        ("/opt/vasp_std", 32, 1),
        ("run-vasp.sh", 1, None),
    ],
)
def test_the_ranks_that_a_command_starts(command, allotted, ranks):
    assert ranks_of(command.split(), allotted) == ranks


def test_a_job_runs_on_its_ranks_and_a_script_that_starts_others_loses_only_the_layout(bench, tmp_path):
    bench.config |= {"command": [*COMMAND, "-n", "{cores}"], "kpoints": [4, 4, 1], "tags": {"KPAR": 3}}
    assert bench.run(recipes.polaron()).corrections == ()
    assert {start["incar"]["KPAR"] for start in bench.starts} == {2} and bench.starts[-1]["wavecar"]
    (tmp_path / "site.sh").write_text('exec "$@" -n 3\n')
    bench.config["command"] = ["sh", str(tmp_path / "site.sh"), *COMMAND]
    result = bench.run(recipes.cluster("static"))
    assert result.status == "done" and not {"KPAR", "NCORE"} & bench.starts[-1]["incar"].keys()
