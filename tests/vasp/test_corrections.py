"""Errors of VASP's, custodian's real handlers, and what their corrections do to a job."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from mock_vasp import recipes

from catsieve.engines.vasp.corrections import corrected
from catsieve.engines.vasp.progress import first_progress
from catsieve.engines.vasp.supervise import Ending
from catsieve.errors import CalculationError
from catsieve.method import method_of
from catsieve.parse import parse_run
from catsieve.records import Recipe, Stage

EDDRMM = "WARNING in EDDRMM: call to ZHEGV failed"
OPTLAY = "REAL_OPTLAY: internal error"
RELEASE = {"EDIFFG": -1e-4}
SLAB = Recipe("ceria", recipes.slab(), (Stage("relax"),))


def changed(bench, result):
    return method_of(bench.attempts[-1].settings).differences(method_of(result.settings))


@pytest.mark.parametrize(
    ("log", "error", "tags"),
    [
        ("zbrent", "zbrent", {"EDIFF": 1e-6, "NELMIN": 8}),
        ("edddav-zhegv", "edddav", {"ALGO": "All"}),
        ("edddav-zhegv-vasp5", "edddav", {"ALGO": "All"}),
        ("eddiag-zheev", "eddiag", {"ALGO": "All"}),
        ("zpotrf", "zpotrf", {"POTIM": 0.25}),
        ("too-few-bands", "too_few_bands", {"NBANDS": 23}),
        ("symmetry-rhosyg", "rhosyg", {"SYMPREC": 1e-4}),
        ("symmetry-posmap", "posmap", {"SYMPREC": 1e-6}),
        ("symmetry-bravais", "bravais", {"SYMPREC": 1e-6}),
        ("brmix-message-only", "brmix", {}),
        ("eddrmm-message-only", "eddrmm", {"POTIM": 0.25}),
    ],
)
def test_real_failure_logs_are_corrected(bench, shared, log, error, tags):
    bench.mock({"do": "replay", "log": shared / "vasp-errors" / log / "vasp.out", "after": 1, "times": 1})
    result = bench.run(recipes.cluster())
    (correction,) = result.corrections
    assert (result.status, changed(bench, result)) == ("done", {})
    assert error in correction["errors"] and tags.items() <= correction["tags"].items()
    assert {tag: bench.starts[1]["incar"][tag] for tag in tags} == tags
    assert (bench.folder / "earlier/01_1-relax/INCAR").read_text() != (bench.folder / "INCAR").read_text()


def test_a_correction_that_changed_the_method_is_followed_by_a_restoring_run(bench, shared):
    clean = bench.run(SLAB)
    bench.mock({"do": "replay", "log": shared / "vasp-errors/real-optlay/vasp.out", "times": 1})
    result = bench.run(SLAB)
    assert [start["incar"]["LREAL"] for start in bench.starts[1:]] == ["Auto", False, "Auto"]
    assert [correction["handler"] for correction in result.corrections] == ["VaspErrorHandler", "restore"]
    assert (result.status, changed(bench, result)) == ("done", {})
    assert result.energy_eV == pytest.approx(clean.energy_eV, abs=1e-4)


def test_where_the_method_cannot_be_restored_the_settings_say_so(bench):
    bench.mock({"do": "replay", "text": OPTLAY, "when": {"LREAL": "Auto"}})
    result = bench.run(SLAB)
    assert (result.status, changed(bench, result)) == ("done", {"projection": ("real", "reciprocal")})
    assert len(bench.starts) == 4


def test_corrected_kpoints_are_restored(bench):
    bench.config["kpoints"] = [2, 2, 1]
    bench.mock({"do": "replay", "text": "BRMIX: very serious problems", "times": 3})
    result = bench.run(SLAB)
    assert parse_run(bench.folder / "earlier/04_1-relax").kpoints.gamma_centred is False
    assert result.corrections[-1]["errors"] == ["k-points changed"]
    assert (result.status, changed(bench, result)) == ("done", {})


def test_a_lost_wavefunction_is_seeded_again(bench):
    bench.mock({"do": "replay", "text": EDDRMM, "when": RELEASE, "times": 1})
    result = bench.run(recipes.polaron())
    assert [start["incar"].get("NUPDOWN") for start in bench.starts] == [1, 2, None, 2, None]
    assert [start["wavecar"] for start in bench.starts] == [False, False, True, False, True]
    assert [start["incar"]["POTIM"] for start in bench.starts[2:]] == [0.2, 0.2, 0.1]
    assert [correction["handler"] for correction in result.corrections] == ["VaspErrorHandler", "reseed"]
    assert result.status == "done" and result.moments_muB[2] == 0.97


def test_seeding_again_has_an_end(bench):
    bench.mock({"do": "replay", "text": EDDRMM, "when": RELEASE})
    with pytest.raises(CalculationError, match="lost its WAVECAR again"):
        bench.run(recipes.polaron())
    assert (bench.read().status, bench.read().energy_eV) == ("failed", None)


def test_a_warning_in_a_run_that_converges_is_still_corrected(bench):
    bench.mock({"do": "warn", "text": "TOO FEW BANDS", "when": {"NBANDS": None}})
    result = bench.run(recipes.cluster("static"))
    assert result.status == "done" and result.settings["tags"]["NBANDS"] == 23


def test_an_unknown_error_fails_with_vasps_last_words(bench):
    bench.mock({"do": "replay", "text": "| internal error in: mpi.F at line: 898 |", "after": 1})
    with pytest.raises(CalculationError, match=r"stage 1-relax: .*exit code 1.* mpi\.F at line: 898$"):
        bench.run(recipes.cluster())
    result = bench.read()
    assert (result.status, result.energy_eV) == ("failed", None) and result.core_hours > 0


def test_corrections_are_limited_and_stored_with_the_failure(bench):
    bench.config["max_corrections"] = 2
    bench.mock({"do": "replay", "text": "TOO FEW BANDS"})
    with pytest.raises(CalculationError, match="too_few_bands after 2 corrections"):
        bench.run(recipes.cluster())
    assert [correction["tags"] for correction in bench.read().corrections] == [{"NBANDS": 23}, {"NBANDS": 25}]


def test_a_relaxation_out_of_steps_gets_one_more_run_and_more_when_retried(bench):
    bench.config["tags"] = {"NSW": 4}
    bench.mock({"do": "ionic"})
    result = bench.run(recipes.cluster())
    assert result.status == "unconverged" and "EDIFFG" in result.reason
    assert [(start["incar"]["IBRION"], start["incar"]["NSW"]) for start in bench.starts] == [(2, 4), (1, 4)]
    bench.mock()
    result = bench.run(recipes.cluster(), go_on=True)
    assert (result.status, result.extras["ionic_steps"], bench.starts[-1]["incar"]["NSW"]) == ("done", 1, 4)


def test_converging_in_the_last_allowed_step_is_no_error(bench):
    bench.config["tags"] = {"NSW": bench.run(recipes.cluster()).extras["ionic_steps"]}
    result = bench.run(recipes.cluster())
    assert (result.status, result.corrections) == ("done", ())


def test_electrons_that_do_not_converge(bench):
    bench.config["tags"] = {"NELM": 5}
    bench.mock({"do": "scf", "when": {"ALGO": None}})
    result = bench.run(recipes.cluster("static"))
    assert (result.status, result.corrections[0]["tags"]["ALGO"]) == ("done", "All")
    bench.mock({"do": "scf"})
    result = bench.run(recipes.cluster("static"))
    assert result.status == "unconverged" and "NELM = 5" in result.reason


@pytest.mark.parametrize(("fault", "handler"), [("hang", "FrozenJobErrorHandler"), ("kill", "restart")])
def test_a_run_that_hangs_or_is_killed_goes_on_from_its_contcar(bench, fault, handler):
    steps = bench.run(recipes.cluster()).extras["ionic_steps"]
    bench.config["frozen_minutes"] = 1.5 / 60
    bench.mock({"do": fault, "after": 2, "times": 1})
    result = bench.run(recipes.cluster())
    assert [correction["handler"] for correction in result.corrections] == [handler]
    assert (result.status, parse_run(bench.folder).n_ionic_steps) == ("done", steps - 2)


def test_md_keeps_its_time_step_and_its_steps_through_errors(bench):
    bench.mock(
        {"do": "replay", "text": "Error EDDDAV: Call to ZHEGV failed", "after": 3, "times": 1},
        {"do": "warn", "text": EDDRMM},
    )
    result = bench.run(recipes.dynamics(8))
    assert [(start["incar"]["NSW"], start["incar"]["POTIM"]) for start in bench.starts] == [(8, 1), (5, 1)]
    assert (result.status, result.extras["ionic_steps"]) == ("done", 8)
    assert result.extras["runs"] == ["earlier/01_1-md", "."]
    assert (bench.folder / "POSCAR").read_bytes() == (bench.folder / "earlier/01_1-md/CONTCAR").read_bytes()


@pytest.mark.parametrize(
    ("text", "tag"), [("Error EDDDAV: Call to ZHEGV failed", "ALGO"), ("number of bands is not sufficient", "NBANDS")]
)
def test_an_error_before_the_first_electronic_step_is_corrected(bench, text, tag):
    bench.config["tags"] = {"NBANDS": 10}
    bench.mock({"do": "replay", "text": text, "times": 1})
    result = bench.run(recipes.cluster())
    assert result.status == "done" and tag in result.corrections[0]["tags"]
    assert "magnetization" not in (bench.folder / "earlier/01_1-relax/OUTCAR").read_text()


def test_three_steps_out_of_nelm_change_the_algorithm(bench):
    bench.config["tags"] = {"NELM": 5, "NSW": 4}
    bench.mock({"do": "scf", "when": {"ALGO": None}})
    result = bench.run(recipes.cluster())
    first = result.corrections[0]
    assert (first["handler"], first["tags"]["ALGO"]) == ("NonConvergingErrorHandler", "All")
    assert (result.status, changed(bench, result)) == ("done", {})


def test_a_step_that_blows_up_is_taken_back_and_halved(bench):
    bench.config["tags"] = {"NSW": 2}
    bench.mock({"do": "blow up", "after": 1, "when": {"POTIM": None}})
    result = bench.run(recipes.cluster())
    assert (result.corrections[0]["handler"], result.corrections[0]["tags"]) == ("PotimErrorHandler", {"POTIM": 0.25})
    first, second = ((bench.folder / run / "POSCAR").read_text() for run in result.extras["runs"][:2])
    assert first == second
    assert result.status == "done" and result.energy_eV < 0


def test_an_error_on_standard_error_is_corrected(bench):
    bench.config |= {"tags": {"KPAR": 4}, "kpoints": [3, 3, 1]}
    bench.mock({"do": "replay", "text": "Allocation would exceed memory limit", "stream": "stderr", "times": 1})
    result = bench.run(recipes.cluster("static"))
    assert [(one["handler"], one["tags"]) for one in result.corrections] == [("StdErrHandler", {"KPAR": 2})]


def test_a_warning_that_custodian_cannot_correct_gets_one_last_resort(bench):
    warning = {"do": "warn", "text": "WARNING: Sub-Space-Matrix is not hermitian in DAV"}
    bench.mock({**warning, "when": {"ALGO": None}})
    result = bench.run(recipes.cluster("static"))
    assert (result.status, result.corrections[0]["tags"]["ALGO"], changed(bench, result)) == ("done", "All", {})
    bench.mock(warning)
    with pytest.raises(CalculationError, match="no correction is left for subspacematrix"):
        bench.run(recipes.cluster("static"))
    assert len(bench.starts) == 4


def test_a_static_run_that_hangs_starts_again(bench):
    bench.config["frozen_minutes"] = 1.5 / 60
    bench.mock({"do": "hang", "times": 1})
    result = bench.run(recipes.cluster("static"))
    assert (result.status, result.corrections[0]["errors"]) == ("done", ["Frozen job"])


def test_a_remark_beside_unconverged_still_allows_more_steps(tmp_path):
    before = first_progress(recipes.cluster())
    ending = Ending(0, "", "UnconvergedErrorHandler", ["Unconverged", "psmaxn"])
    ending.actions = [{"dict": "INCAR", "action": {"_set": {"IBRION": 1}}}]
    run = SimpleNamespace(finished=True, electronic_converged=True)
    assert corrected(tmp_path, before, replace(before, steps_done=300), ending, run, 5).steps_done == 0


def test_a_wavefunction_is_read_with_the_bands_that_wrote_it(bench):
    bench.run(recipes.polaron())
    bands = parse_run(bench.folder / "earlier/02_2-hold").tags["NBANDS"]
    assert [start["incar"].get("NBANDS") for start in bench.starts] == [None, None, bands]


def test_a_result_keeps_the_further_tags_that_it_ran_with(bench):
    bench.config["tags"] = {"IVDW": 12, "VDW_S8": 0.7}
    result = bench.run(recipes.cluster("static"))
    assert changed(bench, result) == {}
    bench.config["tags"] = {"IVDW": 12, "VDW_S8": 1.2}
    edited = method_of(bench.engine.settings(recipes.cluster("static")))
    assert edited.describe(method_of(result.settings)) == "further tags VDW_S8 = 0.7, not VDW_S8 = 1.2"
