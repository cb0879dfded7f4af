"""What else keeps a group from being settled, and which energies are ranked or subtracted together."""

import json
from dataclasses import replace

import numpy as np
import pytest

from catsieve.campaign import outcomes
from catsieve.campaign.entries import named
from catsieve.campaign.ledger import open_ledger
from catsieve.commands.decide import exclude
from catsieve.commands.status import status
from catsieve.errors import InputError
from catsieve.records import Job, Result
from catsieve.search.answers import State
from catsieve.search.proposal import propose
from catsieve.systems.polarons.analysis.states import states

ONE_NI = {"compositions": ["Cu12Ni1"]}
CO = "Co_4O_100-3x3_Ce0.1_m3"
BARE = "bare_2O_100-3x3"


def add(folder, name, job, energy_eV, own=True, tags=(), scale=1.0, **settings):
    """A made-up result at the job's start, in which trial moments have vanished."""
    campaign = open_ledger(folder).campaign
    recipe = campaign.system.recipe(job)
    planned = {**campaign.engine.settings(recipe), **settings}
    planned["tags"] = {**planned["tags"], **dict(tags)}
    built = recipe.structure
    result = Result(
        name,
        "done",
        planned,
        energy_eV=energy_eV,
        structure=replace(built, positions_A=built.positions_A * scale, cell_A=built.cell_A * scale),
        moments_muB=[stage.moments_muB for stage in recipe.stages if stage.moments_muB is not None][-1].round(),
        source=f"old/{name}",
        finished_at_s=len(campaign.store.load()),
    )
    asked = {"key": job.key, "role": job.role, "variant": job.variant, "campaign_settings": campaign.settings}
    campaign.store.add([replace(result, **asked) if own else result])


def ceria(folder, engine=(), **sections):
    system = {"kind": "ceria", "metals": ["Co"], "sites": ["4O"], "reconstructions": False}
    config = {"system": system, "engine": {"kind": "vasp", **dict(engine)}, **sections}
    (folder / "campaign.yaml").write_text(json.dumps(config))
    return folder


def test_a_lower_result_without_a_label_unsettles_its_group_until_it_is_excluded(desk):
    def flatten(attempt, facts):
        flat = replace(facts["structure"], positions_A=facts["structure"].positions_A * [1.3, 1.3, 0.6])
        return {"structure": flat, "energy_eV": facts["energy_eV"] - 2} if attempt.job.key.endswith("01") else {}

    desk.write(ONE_NI).run(flatten)
    (group,) = status(desk.folder).groups
    assert (group.state, group.probability) == (State.LOWER_UNLABELLED, None)
    assert "below the best of Cu12Ni1, but it is reconstructed" in group.reasons[0]
    assert "no job can settle Cu12Ni1" in status(desk.folder).stop
    exclude(desk.folder, group.reasons[0].split()[0], "only icosahedra are wanted")
    assert (status(desk.folder).groups[0].state, desk.run()) == (State.SETTLED, [])


def test_a_tighter_criterion_refines_the_best_alone_from_where_it_ended(desk):
    def vasp(limit):
        return desk.write(ONE_NI, engine={"kind": "vasp", "tags": {"EDIFFG": limit}}, search={"stop": False})

    vasp(-0.5).run()
    (loose,) = status(desk.folder).groups
    before = open_ledger(desk.folder).findings().labels[loose.key].result
    vasp(-0.001)
    (group,) = status(desk.folder).groups
    assert (loose.state, group.state) == (State.SETTLED, State.LOOSE)
    assert "the campaign asks for 0.001 eV/Å" in group.reasons[0]
    (refinement,) = desk.run()
    assert np.array_equal(refinement.recipe.structure.positions_A, before.structure.positions_A)
    (group,) = status(desk.folder).groups
    assert (group.state, group.result) == (State.SETTLED, refinement.id) and group.energy_eV < loose.energy_eV


def test_a_loose_import_is_refined_from_its_geometry_in_any_atom_order(desk):
    desk.write(ONE_NI, engine={"kind": "vasp"})
    key = "ico13_Cu12Ni1_1000000000000"
    add(desk.folder, "loose", Job(key), -50, own=False, tags={"EDIFFG": -0.5})
    ledger = open_ledger(desk.folder)
    built = ledger.entries[0].result.structure
    shuffled = replace(built, numbers=built.numbers[::-1], positions_A=built.positions_A[::-1] + 0.2)
    ledger.campaign.store.add([replace(ledger.entries[0].result, id="other", structure=shuffled, supersedes="loose")])
    first = desk.run(rounds=1)[0]
    assert (first.job, first.recipe.structure.numbers.tolist()) == (
        Job(key, variant="refine-other"),
        built.numbers.tolist(),
    )
    nickel = built.numbers == 28
    assert first.recipe.structure.positions_A[nickel] == pytest.approx(built.positions_A[nickel] + 0.2)


def test_an_import_is_a_reference_only_by_name(tmp_path, cli):
    add(ceria(tmp_path), "co", Job(CO), -10)
    add(tmp_path, "slab", Job(BARE, "reference"), -4)
    add(tmp_path, "stretched", Job("bulk_Co", "reference"), -6, own=False, scale=1.05, kpoints="1x1x1")
    add(tmp_path, "lowest", Job("bulk_Co", "reference"), -20, own=False)
    (group,) = states(tmp_path).groups
    assert (group.states[0].adsorption_eV, group.missing, group.references) == (None, ["bulk_Co"], {BARE: "slab"})
    assert "bulk_Co" in [pick.key for pick in propose(tmp_path).picks]
    assert any("`references: [lowest]`" in note for note in status(tmp_path).notes)

    add(tmp_path, "own", Job("bulk_Co", "reference"), -8, kpoints="9x9x9")
    assert states(tmp_path).groups[0].states[0].adsorption_eV == pytest.approx(-10 + 4 + 4)
    (group,) = states(ceria(tmp_path, references=["old/stretched"])).groups
    assert (group.states[0].adsorption_eV, group.references["bulk_Co"]) == (pytest.approx(-10 + 4 + 3), "stretched")
    assert "bulk_Co: -3.0000 eV, imported from old/stretched" in cli("states", tmp_path).out

    for name, words in (("nowhere", "is no result"), ("co", "is not a converged molecule")):
        proposal = propose(ceria(tmp_path, references=[name]))
        assert proposal.picks == [] and words in proposal.stop


def test_a_reference_that_another_calculation_contradicts_is_not_used_until_confirmed(tmp_path):
    add(ceria(tmp_path), "co", Job(CO), -10)
    add(tmp_path, "bulk", Job("bulk_Co", "reference"), -8)
    add(tmp_path, "slab", Job(BARE, "reference"), -6)
    add(tmp_path, "archived", Job(BARE, "reference"), -4, own=False)
    found = states(tmp_path)
    assert found.groups[0].states[0].adsorption_eV is None and "differs by 2.00 eV" in found.warnings[0]
    first = propose(tmp_path).picks[0]
    assert (first.key, first.variant) == (BARE, "confirm-slab")
    add(tmp_path, "again", Job(BARE, "reference", first.variant), -4.01)
    assert states(tmp_path).groups[0].states[0].adsorption_eV == pytest.approx(-10 + 4.01 + 4)


SLABS = """
import numpy as np
from ase.build import fcc111
from catsieve.features import Factor, Features, Term
from catsieve.records import Candidate, Outcome, Recipe, Stage, Structure
from catsieve.systems.base import System

class Slabs(System):
    def __init__(self, lattices_A):
        self.lattices_A = lattices_A
    def groups(self):
        return list(self.lattices_A)
    def count(self):
        return 2 * len(self.lattices_A)
    def candidates(self):
        return [Candidate(f"{metal}_{layer}", metal) for metal in self.lattices_A for layer in (0, 1)]
    def candidate(self, key):
        return next((one for one in self.candidates() if one.key == key), None)
    def examples(self):
        return [f"{metal}_0" for metal in self.lattices_A]
    def recipe(self, job, start=None):
        slab = fcc111("Cu", (1, 1, 3), a=self.lattices_A[job.key[:2]], vacuum=6.0, periodic=True)
        slab.symbols[int(job.key[-1])] = job.key[:2]
        return Recipe("cluster", start or Structure.from_atoms(slab), (Stage("static", "static"),))
    def identify(self, structure, moments_muB, asked=""):
        return Outcome("as asked", asked, asked[:2])
    def describe(self, keys):
        values = np.array([[ord(key[0]), int(key[-1])] for key in keys], dtype=float)
        terms = Term("metal", 9.0, (Factor("same", (0,)),), fitted=False), Term("layer", 1.0, (Factor("same", (0, 1)),))
        return Features(values, ("metal", "layer"), terms, np.array(keys))
"""


def test_each_group_has_a_cell_of_its_own(desk):
    def slabs(**lattices_A):
        system = {"kind": "python", "file": "slabs.py", "class": "Slabs", "options": {"lattices_A": lattices_A}}
        paid = desk.write(system, search={"stop": False}).run()
        summary = status(desk.folder)
        assert {(group.state, group.labels) for group in summary.groups} == {(State.SETTLED, 2)}
        return sorted(one.job.key for one in paid)

    (desk.folder / "slabs.py").write_text(SLABS)
    assert slabs(Ni=3.60, Pd=3.62) == ["Ni_0", "Ni_1", "Pd_0", "Pd_1"]
    assert [method.own for method in status(desk.folder).methods] == [True]
    assert slabs(Ag=3.70, Ni=3.60, Pd=3.62) == ["Ag_0", "Ag_1"]
    assert slabs(Ag=3.70, Ni=3.60, Pd=3.70) == ["Pd_0", "Pd_1"]

    ledger = open_ledger(desk.folder)
    in_ag_cell = replace(
        ledger.findings().labels["Ag_0"].result, id="x", key="Ni_0", energy_eV=-9, campaign_settings={}
    )
    ledger.campaign.store.add([in_ag_cell])
    ledger.refresh()
    assert ledger.findings().energy_eV("Ni_0") != -9 and "cell" in ledger.why_no_label(named(ledger.entries, "x")[0])


def test_a_name_stays_with_its_method(tmp_path):
    add(ceria(tmp_path), "plain", Job(CO), -10)
    before = status(tmp_path).method
    add(ceria(tmp_path, {"hubbard_eV": {"Co": 6}}), "with-u", Job(CO), -7)
    assert status(tmp_path).method != before
    assert [status(tmp_path, name).groups[0].energy_eV for name in (before, status(tmp_path).method)] == [-10, -7]
    with pytest.raises(InputError, match="has no Method"):
        status(tmp_path, before.rpartition("-")[0])


def test_two_methods_that_would_share_a_name_both_lose_it(desk):
    desk.write(ONE_NI, engine={"kind": "vasp"})
    plain = status(desk.folder).method
    for date in ("06Sep2000", "22Jun2005"):
        potentials = {"Cu": f"PAW_PBE Cu {date}", "Ni": "PAW_PBE Ni"}
        add(desk.folder, date, Job("ico13_Cu12Ni1_1000000000000"), -50, own=False, potentials=potentials)
    names = [method.name for method in status(desk.folder).methods]
    assert len({plain, *names}) == 3
    assert [status(desk.folder, name).groups[0].result for name in names] == ["06Sep2000", "22Jun2005"]


def test_cached_outcomes_go_stale_with_the_code_that_systems_share(desk, monkeypatch):
    read = []
    monkeypatch.setattr(outcomes, "_digest", lambda paths, text="": read.extend(paths) or "")
    outcomes._package_digest.__wrapped__()
    assert {"geometry", "chemistry", "data"} <= {path.parent.name for path in read}


def test_an_unfinished_ceria_search_says_how_much_lower_it_may_go(tmp_path, cli):
    add(ceria(tmp_path), "co", Job(CO), -10)
    add(tmp_path, "slab", Job(BARE, "reference"), -4)
    add(tmp_path, "bulk", Job("bulk_Co", "reference"), -8)
    (group,) = states(tmp_path).groups
    assert (group.state, group.references) == (State.SEARCHING, {BARE: "slab", "bulk_Co": "bulk"})
    assert group.probability < 0.5 and group.search_sigma_eV > 0.05
    assert f"{group.search_sigma_eV:.3f}" in cli("states", tmp_path).out


def test_a_best_that_nothing_else_predicts_is_pointed_out(desk):
    desk.write({"compositions": ["Cu13"]}).run()
    summary = status(desk.folder)
    assert (summary.groups[0].state, summary.groups[0].checked) == (State.SETTLED, False)
    assert "No other result could reveal a wrong energy in the best of Cu13." in summary.sentences()


def test_status_gives_the_adsorption_energy_with_its_references(desk, cli):
    desk.write({"compositions": ["Cu13"], "modes": ["H-atop"], "relax": False}).run()
    ledger = open_ledger(desk.folder)
    energies_eV = {entry.found: entry.energy_eV for entry in ledger.entries}
    group = next(one for one in status(desk.folder).groups if one.group == "Cu13 H")
    expected_eV = group.energy_eV - energies_eV["ico13_Cu13_0000000000000"] - energies_eV["gas_H2"] / 2
    assert group.adsorption_eV == pytest.approx(expected_eV) and len(group.adsorption_references) == 2
    said = cli("status", desk.folder).out
    assert f"{expected_eV:.3f}" in said and "rest on gas_H2 (runs/gas_H2/1)" in said


def test_no_job_is_paid_for_that_its_group_could_not_rank(desk):
    (desk.folder / "slabs.py").write_text(SLABS.replace("vacuum=6.0", "vacuum=6.0 + int(job.key[-1])"))
    system = {"kind": "python", "file": "slabs.py", "class": "Slabs", "options": {"lattices_A": {"Ni": 3.6}}}
    assert len(desk.write(system, search={"stop": False}).run()) == 1
    assert "could not be ranked with" in propose(desk.folder).stop
