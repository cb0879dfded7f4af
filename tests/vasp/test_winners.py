"""What follows a search: kept files, follow-ups on the winners, and jobs that the user asks for."""

import json
import shutil
from dataclasses import replace

import pytest
from ase import Atoms
from mock_vasp import COMMAND, recipes

import catsieve
from catsieve.campaign.ledger import open_ledger
from catsieve.campaign.requests import drop_losers_files
from catsieve.engines.vasp.config import VaspConfig
from catsieve.errors import InputError
from catsieve.execution.jobs import attempts, job
from catsieve.records import Job
from catsieve.search.proposal import next_plan

CENTRE, VERTEX = "ico13_Cu12Ni1_1000000000000", "ico13_Cu12Ni1_0000000000001"
HSE = {"LHFCALC": True, "HFSCREEN": 0.2}


@pytest.fixture
def write(tmp_path, bench):
    def write(budget=None, launcher=None, **engine):
        system = {"kind": "clusters", "compositions": ["Cu12Ni1"], "modes": ["bare"], "reference_jobs": "none"}
        config = {"system": system, "engine": bench.config | engine, "search": {"stop": False}}
        (tmp_path / "campaign.yaml").write_text(json.dumps(config | {"budget": budget, "launcher": launcher}))
        return tmp_path

    return write


def work(folder):
    """Run the campaign's jobs one by one in this process, and return them."""
    ledger, done = open_ledger(folder), []
    while (picks := next_plan(ledger, [], 1).picks) and len(done) < 10:
        done.append(attempts.claim(ledger, picks[0], "local"))
        for step in (job.write_inputs, job.calculate, job.store_result):
            step(folder / done[-1].source)
        ledger.refresh()
        drop_losers_files(ledger)
    return [attempt.job for attempt in done]


def follow_up(bench, name, **section):
    """A polaron's job that hops to atom 3, and then one follow-up on it."""
    bench.config |= section
    bench.mock({"do": "warn", "moments": [0, 0, 1, 0, 0, 1], "when": {"EDIFFG": -1e-4}})
    result, first_start = bench.run(recipes.polaron()), len(bench.starts)
    config = VaspConfig.model_validate(bench.config)
    stage = replace(recipes.polaron().stages[-1], task="static", tags={}, carry=(), moments_muB=result.moments_muB)
    single_point = replace(recipes.polaron(), structure=result.structure, stages=(stage,))
    recipe = config.follow_up_recipe(name, single_point, result, bench.folder)
    later = bench.run(recipe)
    assert (later.status, later.corrections, later.moments_muB[3]) == ("done", (), 0.97)
    return bench.starts[first_start:]


def test_a_hybrid_on_a_denser_mesh_goes_by_the_density_and_then_the_orbitals_and_has_no_u(bench):
    follow_ups = {"hse": {"kpoints": [2, 2, 1], "tags": HSE}}
    starts = follow_up(bench, "hse", keep=["WAVECAR"], follow_ups=follow_ups, hubbard_eV={"Ce": 5})
    assert [(one["mesh"][0], one["wavecar"], one["incar"].get("ICHARG")) for one in starts] == [
        (1, True, None),
        (2, False, 1),
        (2, True, None),
    ]
    assert [(one["incar"].get("LHFCALC"), one["incar"].get("LDAUU"), one["incar"]["NSW"]) for one in starts] == [
        (None, [5, 0, 0], 0),
        (None, [5, 0, 0], 0),
        (True, None, 0),
    ]


@pytest.mark.parametrize(("keep", "icharg", "nupdown"), [([], None, 2), (["WAVECAR", "CHGCAR"], 1, None)])
def test_without_a_wavefunction_that_it_can_read_a_follow_up_finds_the_state_again(bench, keep, icharg, nupdown):
    follow_ups = {"dos": {"kpoints": [3, 3, 1], "tags": {"ICHARG": 11, "NEDOS": 2001}}}
    ground, dos = follow_up(bench, "dos", keep=keep, follow_ups=follow_ups, gamma_command=[*COMMAND, "gamma"])
    assert (ground["wavecar"], ground["incar"].get("ICHARG"), ground["incar"].get("NUPDOWN")) == (
        False,
        icharg,
        nupdown,
    )
    assert [dos["incar"].get(tag) for tag in ("ICHARG", "NEDOS", "LMAXMIX", "NUPDOWN")] == [11, 2001, 6, None]


def test_winners_alone_keep_their_files_and_get_follow_ups_that_are_never_ranked(write, cli):
    # In the mock a hybrid lies far lower, and Bader's run has the campaign's own Method.
    follow_ups = {"hse": {"tags": HSE}, "bader": {"tags": {"LAECHG": True}}, "dense": {"when": "requested"}}
    folder = write(keep="wavecar chgcar", follow_ups=follow_ups)
    jobs = work(folder)
    status = catsieve.status(folder)
    (group,) = status.groups
    assert [(one.key == group.key, one.follow_up) for one in jobs[2:]] == [(True, "hse"), (True, "bader")]
    assert (group.labels, group.state, status.failed, status.spent.calculations) == (2, "settled", 0, 4)
    assert [one.name for one in status.methods if not one.references] == [status.method]
    own, hse, bader = cli("winners", folder, "--json").json["jobs"]
    assert hse["energy_eV"] < own["energy_eV"] == group.energy_eV
    assert [one["files"] for one in (own, hse, bader)] == [["WAVECAR", "CHGCAR"], [], ["CHGCAR", "AECCAR0", "AECCAR2"]]
    assert list(folder.glob("runs/*/*/WAVECAR")) == [folder / group.source / "WAVECAR"]
    assert [row.not_a_label for row in catsieve.results(folder)[2:]] == ["a follow-up, hse", "a follow-up, bader"]

    follow_ups["hse"]["tags"] = HSE | {"AEXX": 0.15}
    write(keep="wavecar chgcar", follow_ups=follow_ups)
    loser = CENTRE if group.key == VERTEX else VERTEX
    assert "waiting" in cli("request", folder, loser, "--follow-up", "dense").out
    assert {(one.key, one.follow_up) for one in work(folder)} == {(loser, "dense"), (group.key, "hse")}
    assert work(folder) == []


def test_a_follow_up_that_fails_or_changes_its_spin_says_so_and_unsettles_nothing(write, bench):
    folder = write(follow_ups={"hse": {"tags": HSE}})
    bench.mock({"do": "refuse", "text": "out of luck", "when": {"LHFCALC": True}})
    assert len(work(folder)) == 3
    best, failed = catsieve.winners(folder).jobs
    assert (failed.status, "out of luck" in failed.remark) == ("failed", True)
    assert catsieve.status(folder).groups[0].state == "settled"
    bench.mock({"do": "warn", "moments": [1] * 13, "when": {"LHFCALC": True}})
    catsieve.request(folder, best.key, "hse")
    assert len(work(folder)) == 1 and "another spin state" in catsieve.winners(folder).jobs[1].remark


def test_a_requested_key_comes_first_within_the_budget_and_can_be_withdrawn(write):
    folder = write(budget={"calculations": 1})
    usual = catsieve.propose(folder, 1).picks[0].key
    chosen = CENTRE if usual == VERTEX else VERTEX
    catsieve.request(folder, chosen)
    assert [pick.key for pick in catsieve.propose(folder, 2).picks] == [chosen]
    catsieve.request(folder, chosen, undo=True)
    assert [pick.key for pick in catsieve.propose(folder, 2).picks] == [usual]
    outside = "ico13_Cu11Ni2_1000000000001"
    catsieve.request(folder, [outside, chosen])
    assert catsieve.run(folder).spent.calculations == 1 and "budget" in catsieve.propose(folder).stop
    assert [row.status for row in catsieve.request(folder, [outside, chosen]).jobs].count("done") == 1


def test_jobs_that_are_submitted_by_hand_bring_their_kept_files_home(write, tmp_path_factory):
    folder = write(launcher={"kind": "hand"}, keep=["WAVECAR"], follow_ups={"dense": {"kpoints": [2, 2, 2]}})
    (folder / "my_qadapter.yaml").write_text("{_fw_name: CommonAdapter, _fw_q_type: SLURM, rocket_launch: rlaunch}")
    for expected in (2, 1):
        away = tmp_path_factory.mktemp("jobs")
        picks = catsieve.write_jobs(folder, away).picks
        assert [(pick.folder / "WAVECAR").exists() for pick in picks] == [expected == 1] * expected
        for pick in picks:
            catsieve.run_job(pick.folder)
        catsieve.import_paths(folder, [away])
        shutil.rmtree(away)
    assert [(row.status, row.files) for row in catsieve.winners(folder).jobs] == [("done", ["WAVECAR"]), ("done", [])]
    assert len(list(folder.glob("runs/*/*/WAVECAR"))) == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["ico13_Cu12Ni_bare"], "no key of this campaign"),
        ([CENTRE, "--follow-up", "dense"], "no result with a geometry"),
        ([CENTRE, "--follow-up", "dens"], "Did you mean 'dense'"),
        ([CENTRE, "--undo"], "nothing to undo"),
    ],
)
def test_a_request_that_no_job_could_meet_is_refused(write, cli, arguments, said):
    ran = cli("request", write(follow_ups={"dense": {}}), *arguments)
    assert (ran.code, said in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("engine", "said"),
    [
        ({"kind": "vasp", "stage_tags": {"relase": {"NELM": 90}}}, "no job has a stage 'relase'. .*'release'"),
        ({"kind": "vasp", "stage_tags": {"core": {"NELM": 9}, "release": {"ENCUT": 600}}}, "cutoff 600.* engine.tags"),
        ({"kind": "ase", "follow_ups": {"dense": {}}}, "follow_ups: this key needs VASP, GPAW or Quantum"),
        ({"kind": "gpaw", "keep": ["WAVECAR"]}, "keep: this key needs VASP"),
        ({"kind": "gpaw", "follow_ups": {"dos": {"tags": {"NEDOS": 9}}}}, "dos.tags: .* under `parameters`"),
        ({"kind": "espresso", "follow_ups": {"a": {"parameters": {"ecutwf": 9}}}}, "follow_ups.a: .*'ecutwfc'"),
    ],
)
def test_what_an_engine_or_a_system_cannot_do_is_refused(tmp_path, engine, said):
    system = {"kind": "ceria", "metals": ["Pt"], "sites": ["4O"]}
    (tmp_path / "campaign.yaml").write_text(json.dumps({"system": system, "engine": engine}))
    with pytest.raises(InputError, match=said):
        open_ledger(tmp_path)


def test_a_hybrid_follow_up_of_a_free_code_leaves_the_campaigns_u_behind():
    from catsieve.engines.gpaw.config import GpawConfig

    follow_ups = {"hse": {"parameters": {"XC": "HSE06"}}, "rpbe": {"parameters": {"xc": "RPBE"}}}
    config = GpawConfig(kind="gpaw", hubbard_eV={"Ti": 4}, parameters={"nbands": 9}, follow_ups=follow_ups)
    hse, rpbe = (config.for_job(Job("key", "follow-up", f"{name}@0")) for name in follow_ups)
    assert (hse.parameters, hse.hubbard_eV, rpbe.hubbard_eV) == ({"nbands": 9, "xc": "HSE06"}, {}, {"Ti": 4})


def test_real_gpaw_follows_up_with_another_functional_and_mesh(tmp_path, need):
    need(shutil.which("gpaw"), "GPAW")
    Atoms("H2", [[2, 2, 2], [2, 2, 2.75]], cell=[4, 4, 4.8], pbc=True).write(tmp_path / "starts.extxyz")
    follow_ups = {"same": {}, "other": {"kpoints": [2, 1, 1], "parameters": {"xc": "LDA"}}}
    parameters = {"mode": "lcao", "basis": "sz(dzp)", "h": 0.25, "spinpol": False, "mixer": {"beta": 0.4}}
    engine = {"kind": "gpaw", "parameters": parameters, "fmax_eV_per_A": 2, "follow_ups": follow_ups}
    system = {"kind": "structures", "file": "starts.extxyz"}
    (tmp_path / "campaign.yaml").write_text(json.dumps({"system": system, "engine": engine}))
    work(tmp_path)
    own, same, other = catsieve.winners(tmp_path).jobs
    assert same.energy_eV == pytest.approx(own.energy_eV, abs=1e-3) and abs(other.energy_eV - own.energy_eV) > 0.05
    settings = open_ledger(tmp_path).entries[-1].result.settings
    assert (settings["kpoints"], settings["tags"]["xc"], settings["task"]) == ("2x1x1", "LDA", "static")
