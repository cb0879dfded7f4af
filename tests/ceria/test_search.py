"""The search, the jobs that follow from it, and the analysis. All energies are synthetic."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from lattice import benchmark
from oxides import rutile_110
from scipy.stats import spearmanr

from catsieve.campaign.ledger import open_ledger
from catsieve.campaign.search import SearchConfig
from catsieve.commands.run import run
from catsieve.errors import InputError
from catsieve.learn import gp
from catsieve.records import Findings, Job, Result, Seen, Structure
from catsieve.search.planner import plan
from catsieve.search.proposal import propose
from catsieve.systems.polarons.analysis.states import states
from catsieve.systems.polarons.analysis.windows import competitions
from catsieve.systems.polarons.ceria.keys import known_state
from catsieve.systems.polarons.config import CeriaConfig
from catsieve.systems.polarons.follow_ups import dense_mesh
from catsieve.systems.polarons.model import Landscape, Model
from catsieve.systems.polarons.model.calculator import NON_METAL_EV, OXIDE_ATOM_EV
from catsieve.systems.polarons.model.lattices import on_host
from catsieve.systems.registry import build_system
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

    def pool(self):
        return self.system.pool(self.ledger.findings(), lambda keys: np.arange(len(keys)), np.random.default_rng(0))

    def due(self, closed=(), hope_eV=0.0):
        findings = self.ledger.findings()
        picks = self.system.follow_ups(findings, set(closed), lambda keys: np.full(len(keys), hope_eV))
        return {(pick.job.key, pick.job.variant) for pick in picks if pick.job not in findings.tried}


def test_a_default_campaign_finds_every_ground_state_and_the_overlaps():
    found = benchmark.measure(seed=1, scaled=False)
    assert found["missed"] == [] and found["jobs"] <= 157
    assert found["overlaps"] == 17
    assert len(found["overlaps_missed"]) <= 2 and len(found["overlaps_wrongly_claimed"]) <= 2
    assert found["retries"] <= 5 and found["neutral_of_first_30"] <= 5


@pytest.mark.parametrize("seed", range(3))
def test_a_lower_spin_is_found_before_its_group_settles(seed):
    system = build_system(CeriaConfig(metals=["Co"], sites=["4O"], check_kpoints=False))
    findings = benchmark.Campaign(benchmark.PLANTED, seed, system).run().findings
    assert findings.ranked()["Co-4O"][0] == co("Ce1.3_m1")


def test_first_picks_have_the_likeliest_charge(tmp_path):
    Bench(tmp_path, metals=["Pt", "Ag"], sites=["2O", "4O"])
    asked = {(pick.group, known_state(pick.key).oxidation_state) for pick in propose(tmp_path).picks}
    assert asked == {("Pt-2O", 1), ("Pt-4O", 2), ("Ag-2O", 1), ("Ag-4O", 1)}


def test_without_stop_every_start_is_run_and_the_windows_are_whole():
    system = build_system(CeriaConfig(metals=["Pt"], sites=["4O"], check_kpoints=False))
    findings = benchmark.Campaign(Model(), 0, system, stop=False).run().findings
    starts = {start.key for start in system.candidates()}
    assert starts <= {*findings.labels, *(job.key for job in findings.tried)} and len(findings.tried) < 2 * len(starts)
    assert "Every candidate of the space" in plan(system, findings, [], 4, SearchConfig(stop=False)).stop
    found = competitions(system, findings, 600, np.random.default_rng(0))["Pt-4O"]
    assert found.overlap.startswith("1 with 2") and all(overlap.calculated for overlap in found.overlaps)
    best_eV = min(map(benchmark.energy_eV, findings.labels))
    for window in found.windows:
        own = [key for key in findings.labels if known_state(key).oxidation_state == window.oxidation_state]
        above_eV = [benchmark.energy_eV(key) - best_eV for key in own]
        assert (window.lowest_eV, window.highest_eV) == pytest.approx((min(above_eV), max(above_eV)))
        assert (window.lowest_sigma_eV, window.highest_sigma_eV) == (None, None)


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
    pool = set(bench.pool().keys)
    assert {co("Ce0.1.3_m2"), co("Ce0.9_m3"), co("none_m1")} <= pool
    assert not {co("Ce2.5.8_m2"), co("Ce0.1.3.4_m3")} & pool


def test_another_spin_is_offered_once_until_it_holds_or_falls(tmp_path):
    def offered(n, spin):
        return sum((len(state.polarons), state.spin) == (n, spin) for state in map(known_state, bench.pool().keys))

    bench = Bench(tmp_path)
    bench.add(co("Ce0.1_m3"), -10)
    assert [offered(2, 1), offered(3, 4), offered(3, 0)] == [1, 1, 1]
    bench.add(co("Ce0.1.3_m4"), -9, end=co("Ce0.1.3_m2"))
    bench.add(co("Ce0.1.3_m0"), -9, moments={3: 0.5})
    bench.add(co("Ce0.1_m1"), -9.9)
    assert [offered(2, 1) >= 20, offered(3, 4), offered(3, 0)] == [True, 0, 1]


def test_a_start_is_tried_again_only_if_it_could_be_the_best(tmp_path):
    def retries(closed=("Co-4O",), hope_eV=-10.0):
        return {key for key, variant in bench.due(closed, hope_eV) if variant == "stronger-push"}

    bench = Bench(tmp_path)
    bench.add(co("Ce0.1_m3"), -10)
    bench.add(co("Ce0.2_m3"), -10, end=co("Ce0.1_m3"))
    bench.add(co("Ce0_m0"), -10, end=co("Ce0.1_m3"))
    bench.add(co("Ce0.4_m3"), -9.5, moments={4: 0.5})
    bench.add(co("Ce0.5_m3"), -8.5, moments={5: 0.5})
    assert retries(closed=()) == set()
    assert retries() == {co("Ce0.4_m3")}
    # The start that kept its polaron, and only gained another, needs no push.
    assert retries(hope_eV=-10.2) == {co("Ce0.4_m3"), co("Ce0.2_m3")}
    bench.add(co("Ce0.6_m3"), -10.1, moments={6: 0.5})
    assert retries(closed=()) == {co("Ce0.6_m3")}


def test_the_denser_kpoints_cover_close_runners_up_and_show_a_swap(tmp_path, cli):
    bench, dense = Bench(tmp_path, md={}), "kpoints-3x3x1"
    assert bench.due() == set()
    for rest, energy_eV in {"Ce0.1_m3": -10, "Ce0.2_m3": -9.96, "Ce0.4_m3": -9.8}.items():
        bench.add(co(rest), energy_eV)
    assert bench.due() == {(BARE, ""), ("bare_4O_100-3x3", ""), ("bulk_Co", "")}
    for key in (BARE, "bare_4O_100-3x3", "bulk_Co"):
        bench.add(key, -4)
    assert bench.due() == set()
    checked = {BARE: -5, co("Ce0.1_m3"): -10.9, co("Ce0.2_m3"): -10.93}
    assert bench.due(["Co-4O"]) == {(co("Ce0.1_m3"), "600K-10ps-1fs"), *((key, dense) for key in checked)}
    for key, energy_eV in checked.items():
        bench.add(Job(key, "refine", dense), energy_eV)
    (group,) = states(bench.ledger).groups
    assert (group.states[0].adsorption_eV, group.dense_adsorption_eV) == pytest.approx((-10 + 4 + 2, -10.9 + 5 + 2))
    assert [state.dense_above_best_eV for state in group.states] == [0, pytest.approx(-0.03), None]
    assert f"order in Co-4O changes: {co('Ce0.2_m3')} lies 0.030 eV below" in cli("states", tmp_path).out


@pytest.mark.parametrize(
    ("system", "searched", "earlier", "mesh"),
    [
        ({}, "1x1x1", "", (3, 3, 1)),
        ({"cell": "2x2"}, "1x1x1", "", (5, 5, 1)),
        ({"facet": 110}, "1x1x1", "", (3, 5, 1)),
        ({}, "3x3x1", "", (4, 4, 1)),
        ({"cell": "2x2"}, "1x1x1", "kpoints-3x3x1", (3, 3, 1)),
    ],
)
def test_the_denser_mesh_follows_from_the_cell(system, searched, earlier, mesh):
    seen = Seen(Result("r", "done", {"kpoints": searched}), None)
    findings = Findings({"key": seen}, {}, {Job("key", "refine", earlier): seen})
    assert dense_mesh(build_system(CeriaConfig(**system)).space, findings) == mesh


def test_checks_wait_for_the_whole_search_and_then_for_no_other_group(tmp_path):
    bench, key = Bench(tmp_path, sites=["3O", "4O"], reconstructions=False), "Co_3O_100-3x3_Ce0.1_m3"
    for one in (co("Ce0.1_m3"), key, BARE, "bulk_Co"):
        bench.add(one, -10)
    assert bench.due(["Co-3O"]) == set()
    bench.add(Job(BARE, "refine", "kpoints-3x3x1"), -9)
    assert bench.due(["Co-3O"]) == {(key, "kpoints-3x3x1")}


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
    bench = Bench(tmp_path, polarons=0)
    energies_eV = {"Ce0.1.3_m2": -10, "Ce0.1.2_m2": -9.7, "Ce0.4_m3": -9.9, "Ce0.1_m3": -9.6, "none_m1": -8}
    for rest, energy_eV in energies_eV.items():
        bench.add(co(rest), energy_eV)
    (group,) = cli("states", tmp_path, "--temperature", 1160.45, "--json").json["groups"]  # kT = 0.1 eV
    weights = np.array([np.exp(-20), np.exp(-1) + 2 * np.exp(-4), 2 + 2 * np.exp(-3)])
    assert [list(window.values())[:5] for window in group["windows"]] == [
        pytest.approx([*window, share], abs=1e-5)
        for window, share in zip([(0, 1, 2, 2), (2, 2, 0.1, 0.4), (3, 2, 0, 0.3)], weights / weights.sum(), strict=True)
    ]
    assert [list(overlap.values()) for overlap in group["overlaps"]] == [[[2, 3], pytest.approx(0.2), 1, True]]
    assert (group["overlap"], group["gap_eV"], group["gap_sigma_eV"]) == ("2 with 3", pytest.approx(0.1), None)


def test_what_is_not_calculated_has_an_error_and_is_never_a_no(tmp_path, cli):
    Bench(tmp_path).add(co("Ce0.1_m3"), -10)
    (group,) = states(tmp_path).groups
    assert 0.1 < group.overlap_probability < 0.95 and "(P = 0." in group.overlap
    predicted = [window for window in group.windows if not window.states and window.lowest_eV is not None]
    assert predicted and all(window.lowest_sigma_eV > 0.1 for window in predicted)
    assert group.overlap in cli("states", tmp_path).out


def test_a_vacancy_in_a_users_oxide_is_searched_and_analysed(tmp_path, cli):
    slab = rutile_110((3, 1))
    slab.write(tmp_path / "POSCAR")
    vacancy = {"remove": [int(slab.positions[:, 2].argmax())], "electrons": 2}
    system = {"kind": "polarons", "slab": "POSCAR", "cation": "Ti", "defects": {"vacancy": vacancy}}
    engine = {"kind": "ase", "calculator": "polaron-model", "parameters": {"slab": "POSCAR", "cation": "Ti"}}
    (tmp_path / "campaign.yaml").write_text(json.dumps({"system": system, "engine": engine}))
    assert run(tmp_path).failed == 0
    (group,) = states(tmp_path).groups
    lattice = on_host(slab[np.arange(len(slab)) != vacancy["remove"][0]], slab, "Ti")
    free = np.flatnonzero(~Structure.from_atoms(lattice.homes).fixed[lattice.cations])
    lowest_eV = Landscape(Model(), lattice).energies_eV(np.array(list(combinations(free, 2)))).min()
    assert group.states[0].adsorption_eV == pytest.approx(lowest_eV + NON_METAL_EV - OXIDE_ATOM_EV, abs=0.05)
    assert (group.quantity, group.state, group.overlap) == ("formation", "settled", "one oxidation state")
    assert group.dense_adsorption_eV == pytest.approx(group.states[0].adsorption_eV, abs=0.01)
    shown = cli("states", tmp_path, "--table", tmp_path / "states.csv").out
    assert "synthetic" in shown and "E_form" in shown
    assert {"pair_min", "defect_mean", "E_form_eV"} <= set(read_table(tmp_path / "states.csv").columns)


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
    with pytest.raises(InputError, match="searches no polarons"):
        states(tmp_path)
