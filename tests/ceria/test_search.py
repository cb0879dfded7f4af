"""The search, the jobs that follow from it, and the analysis. All energies are synthetic."""

import json
from dataclasses import replace

import numpy as np
import pytest
from lattice import benchmark
from scipy.stats import spearmanr

from catsieve.campaign.ledger import open_ledger
from catsieve.errors import InputError
from catsieve.learn import gp
from catsieve.records import Job, Result
from catsieve.search.proposal import propose
from catsieve.systems.polarons.analysis.states import states
from catsieve.systems.polarons.ceria.keys import known_state
from catsieve.systems.polarons.model import Model
from catsieve.tables import read_table

BARE = "bare_2O_100-3x3"


def co(rest):
    return f"Co_4O_100-3x3_{rest}"


class Bench:
    """A VASP campaign whose results are made up, one at a time."""

    def __init__(self, folder, engine=(), **system):
        system = {"kind": "ceria", "metals": ["Co"], "sites": ["4O"], **system}
        (folder / "campaign.yaml").write_text(
            json.dumps({"system": system, "engine": {"kind": "vasp", **dict(engine)}})
        )
        self.ledger = open_ledger(folder)
        self.campaign, self.system = self.ledger.campaign, self.ledger.campaign.system

    def add(self, job, energy_eV, end=None, moments=(), scale=1.0, moved_A=0, **settings):
        job = Job(job, "search" if job.startswith("Co") else "reference") if isinstance(job, str) else job
        recipe = self.system.recipe(replace(job, key=end or job.key))
        seeds = [stage.moments_muB for stage in recipe.stages if stage.moments_muB is not None][-1].round()
        seeds[list(dict(moments))] = list(dict(moments).values())
        built = recipe.structure
        number = len(self.ledger.entries)
        facts = {
            "energy_eV": energy_eV,
            "structure": replace(built, positions_A=built.positions_A * scale + moved_A, cell_A=built.cell_A * scale),
            "moments_muB": seeds,
            "campaign_settings": self.campaign.settings,
            "source": f"runs/{number}",
            "finished_at_s": number,
        }
        planned = {**self.campaign.engine.settings(recipe), **settings}
        self.campaign.store.add([Result(f"r{number}", "done", planned, "", job.key, job.role, job.variant, **facts)])
        self.ledger.refresh()

    def due(self, closed=()):
        findings = self.ledger.findings()
        picks = self.system.follow_ups(findings, set(closed))
        return {(pick.job.key, pick.job.variant) for pick in picks if pick.job not in findings.tried}


def test_the_planner_finds_every_ground_state_in_a_tenth_of_the_published_starts():
    campaign, truth_eV = benchmark.Campaign(Model(), seed=1), benchmark.ground_states_eV(Model())
    assert next(spent for spent in campaign.batches() if not benchmark.missed(campaign, truth_eV)) <= 120


def test_the_surrogate_ranks_placements_of_a_metal_with_one_result():
    keys = np.array([one.key for one in benchmark.SYSTEM.candidates()])
    energies_eV = np.array([benchmark.energy_eV(key) for key in keys])
    features = benchmark.SYSTEM.describe(keys.tolist())
    known = np.random.default_rng(0).choice(np.flatnonzero(features.families != "Pt"), 60, replace=False)
    asked = np.flatnonzero([key.startswith("Pt_3O") and len(known_state(key).polarons) == 2 for key in keys])
    known = np.append(known, asked[0])
    predicted_eV = gp.fit(features.values[known], energies_eV[known], features.terms).predict(features.values[asked])[0]
    assert spearmanr(predicted_eV, energies_eV[asked]).statistic > 0.9


def test_the_pool_leaves_the_published_space_from_the_best_state(tmp_path):
    bench = Bench(tmp_path)
    bench.add(co("Ce0.1_m3"), -10)
    bench.add(co("Ce2.5_m3"), -9)
    pool = set(bench.system.pool(bench.ledger.findings(), None, np.random.default_rng(0)).keys)
    assert {co("Ce0.1.3_m2"), co("Ce0.9_m3"), co("none_m1")} <= pool
    assert not {co("Ce2.5.8_m2"), co("Ce0.1.3.4_m3")} & pool


def test_follow_ups_come_in_their_order(tmp_path):
    bench = Bench(tmp_path, md={})
    assert bench.due() == set()
    bench.add(co("Ce0.1_m3"), -10)
    assert bench.due() == {(BARE, ""), ("bare_4O_100-3x3", ""), ("bulk_Co", "")}
    for key in (BARE, "bare_4O_100-3x3", "bulk_Co"):
        bench.add(key, -4)
    bench.add(co("Ce0.2_m3"), -10, end=co("Ce0.1_m3"))
    bench.add(co("Ce2_m0"), -9, end=co("Ce0_m0"))
    bench.add(co("Ce0.4_m3"), -9.5, moments={4: 0.5})
    assert bench.due() == {(co("Ce0.4_m3"), "stronger-push")}
    bench.add(Job(co("Ce0.4_m3"), variant="stronger-push"), -9.5, moments={4: 0.5})
    assert bench.due() == set()
    # Neither the start that ended 1 eV up nor the spins of that state can matter.
    assert bench.due(["Co-4O"]) == {(co("Ce0.2_m3"), "stronger-push"), (co("Ce0.1_m1"), "")}
    bench.add(Job(co("Ce0.2_m3"), variant="stronger-push"), -10, end=co("Ce0.1_m3"))
    bench.add(co("Ce0.1_m1"), -10.2)
    dense = "kpoints-3x3x1"
    assert bench.due(["Co-4O"]) == {(BARE, dense), (co("Ce0.1_m1"), dense), (co("Ce0.1_m1"), "600K-10ps-1fs")}

    bench.add(Job(BARE, "refine", dense), -5)
    bench.add(Job(co("Ce0.1_m1"), "refine", dense), -11.1)
    (group,) = states(bench.ledger).groups
    assert (group.states[0].adsorption_eV, group.dense_adsorption_eV) == pytest.approx((-10.2 + 4 + 2, -11.1 + 5 + 2))


def test_a_check_in_flight_holds_up_no_other_group(tmp_path):
    bench = Bench(tmp_path, sites=["3O", "4O"], reconstructions=False)
    for key in (co("Ce0.1_m3"), "Co_3O_100-3x3_Ce0.1_m3", BARE, "bulk_Co"):
        bench.add(key, -10)
    assert bench.due(["Co-3O"]) == set()
    bench.add(co("Ce0.1_m1"), -9)
    assert bench.due(["Co-3O"]) == {("Co_3O_100-3x3_Ce0.1_m1", "")}


@pytest.mark.parametrize("engine", [{"hubbard_eV": {"Ce": 5}}, {"tags": {"GGA": "PS"}}, {"tags": {"IVDW": 12}}])
def test_another_functional_or_u_asks_for_its_lattice_constant(tmp_path, engine):
    bench = Bench(tmp_path, engine)
    bench.add(co("Ce0.1_m3"), -10)
    assert ("bulk_CeO2", "") in bench.due()
    assert "No bulk CeO₂ has yet confirmed" in states(bench.ledger).warnings[0]
    bench.add("bulk_CeO2", -24, scale=5.44 / 5.491)
    assert "Set `lattice_A: 5.440`" in states(bench.ledger).warnings[0]


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        ({"tags": {"ISPIN": 1}}, "Remove ISPIN"),
        ({"potentials": {"Ce": "Ce_3"}}, "The potential Ce_3"),
        ({"kind": "ase", "calculator": "ceria-model"}, "MD needs VASP"),
    ],
)
def test_settings_that_cannot_give_an_answer_get_no_job(tmp_path, engine, words):
    Bench(tmp_path, engine, md={})
    proposal = propose(tmp_path)
    assert proposal.picks == [] and words in proposal.stop


def test_a_users_nupdown_forces_no_polaron_on_the_bare_slab(tmp_path):
    bench = Bench(tmp_path, {"tags": {"NUPDOWN": 2}})
    for job in (Job(BARE, "reference"), Job(BARE, "refine", "kpoints-3x3x1")):
        assert "NUPDOWN" not in bench.campaign.engine.settings(bench.system.recipe(job))["tags"]


def test_windows_overlaps_and_populations(tmp_path, cli):
    bench = Bench(tmp_path)
    for rest, energy_eV in {
        "Ce0.1.3_m2": -10,
        "Ce0.1.2_m2": -9.7,
        "Ce0.4_m3": -9.9,
        "Ce0.1_m3": -9.6,
        "none_m1": -8,
    }.items():
        bench.add(co(rest), energy_eV)
    (group,) = cli("states", tmp_path, "--temperature", 1160.45, "--json").json["groups"]  # kT = 0.1 eV
    weights = np.array([np.exp(-20), np.exp(-1) + 2 * np.exp(-4), 2 + 2 * np.exp(-3)])
    assert [list(window.values()) for window in group["windows"]] == [
        pytest.approx([*window, share], abs=1e-5)
        for window, share in zip([(0, 1, 2, 2), (2, 2, 0.1, 0.4), (3, 2, 0, 0.3)], weights / weights.sum(), strict=True)
    ]
    assert group["overlaps"] == [{"oxidation_states": [2, 3], "width_eV": pytest.approx(0.2)}]
    assert group["gap_eV"] == pytest.approx(0.1)


def test_a_missing_or_unfit_reference_is_named_and_never_zero(tmp_path, cli):
    bench = Bench(tmp_path, reconstructions=False)
    bench.add(co("Ce0.1_m3"), -10)
    bench.add(co("Ce0.4_m3"), -11, moments={4: 0.5})
    bench.add(Job(BARE), -5, kpoints="2x2x1")
    bench.add("bulk_Co", -8)
    found = states(tmp_path)
    assert (found.groups[0].states[0].adsorption_eV, found.groups[0].missing) == (None, [BARE])
    assert found.warnings == [
        f"The reference {BARE} is missing: the one at hand has k-points 2x2x1, not 1x1x1.",
        "runs/1 lies 1.000 eV below the best of Co-4O, but it is ambiguous (Ce (atom 5) has 0.50 μB).",
    ]
    assert (BARE, "") in bench.due()
    assert BARE in cli("states", tmp_path).out
    bench.add(BARE, -4.5)
    assert cli("states", tmp_path, "--table", tmp_path / "states.csv").code == 0
    table = read_table(tmp_path / "states.csv")
    assert [table.numbers(table.index(name))[0] for name in ("E_ads_eV", "N_O")] == pytest.approx([-1.5, 4])


def test_a_winner_with_fewer_ligands_than_its_site_is_pointed_out(tmp_path):
    bench, moved_A = Bench(tmp_path), np.zeros((109, 3))
    moved_A[36, 1] = -0.7
    bench.add(co("Ce0.1_m3"), -10, moved_A=moved_A)
    assert "best state of Co-4O, the metal binds only 3 of the site's 4" in " ".join(states(tmp_path).warnings)


def test_states_refuses_other_campaigns(tmp_path):
    (tmp_path / "campaign.yaml").write_text("system: {kind: clusters}")
    with pytest.raises(InputError, match="not a ceria campaign"):
        states(tmp_path)
