"""Answers in a chemist's words: descriptions, the terminal's tables, the log and the methods paragraph."""

import re
from itertools import combinations

import numpy as np
import pytest
from desk import Desk
from toy import write_campaign

import catsieve
from catsieve.campaign.ledger import open_ledger
from catsieve.display import amount, with_error
from catsieve.records import Job
from catsieve.report.methods import methods_paragraph
from catsieve.systems.alloys.config import ClustersConfig
from catsieve.systems.registry import build_system

WITH_CO = {"compositions": ["Cu12Ni1"], "modes": ["CO-atop"], "relax": False}


def test_the_words_are_true_of_the_atoms():
    system = build_system(ClustersConfig(compositions=["Cu10Ni3"], modes=["HCOO"]))
    for candidate in system.candidates():
        atoms, words = system.recipe(Job(candidate.key)).structure.to_atoms(), system.description(candidate.key)
        apart_A, symbols = atoms.get_all_distances(), np.array(atoms.get_chemical_symbols())
        centre = apart_A[:13, :13].sum(axis=1).argmin()
        assert words.startswith(f"{symbols[centre]} in the centre; ")
        nickel = [atom for atom in np.flatnonzero(symbols == "Ni") if atom != centre]
        bonds = sum(apart_A[pair] < 3 for pair in combinations(nickel, 2))
        order = "apart" if bonds == 0 else "together" if bonds >= len(nickel) - 1 else "in groups of 2 and 1"
        assert f"; {len(nickel)} surface Ni {order}; " in words
        first, second = sorted(symbols[apart_A[symbols == "O", :13].argmin(axis=1)])
        assert words.endswith("formate bridging " + (f"two {first}" if first == second else "Cu and Ni"))


def test_the_terminal_leads_with_words_and_the_adsorption_energy(tmp_path, cli):
    Desk(tmp_path).write(WITH_CO).run()
    (group,), shown = catsieve.status(tmp_path).groups, cli("status", tmp_path).out
    places = [shown.index(text) for text in (group.description, f"{group.adsorption_eV:.3f}", group.key)]
    assert places == sorted(places) and group.answer_heading() == "adsorption, eV"


def test_a_bare_alloy_is_answered_by_its_mixing_energy(tmp_path, cli):
    Desk(tmp_path).write({"compositions": ["Cu13", "Cu12Ni1", "Ni13"], "relax": False}).run()
    groups = {one.group: one for one in catsieve.status(tmp_path).groups}
    expected_eV = (groups["Cu12Ni1"].energy_eV - (12 * groups["Cu13"].energy_eV + groups["Ni13"].energy_eV) / 13) / 13
    assert groups["Cu12Ni1"].mixing_eV_per_atom == pytest.approx(expected_eV)
    assert re.search(rf"mixing, eV/atom.*{expected_eV:.4f}", cli("status", tmp_path).out, re.DOTALL)


def test_a_missing_adsorption_energy_is_explained(tmp_path):
    Desk(tmp_path).write(WITH_CO | {"reference_jobs": "none"}).run()
    assert any("CO gas" in note and "reference_jobs: early" in note for note in catsieve.status(tmp_path).notes)


def test_a_settled_group_gets_its_references_while_others_are_open(tmp_path):
    Desk(tmp_path).write(WITH_CO | {"compositions": ["Cu13", "Cu6Ni7"]}, search={"confidence": 0.999999}).run(rounds=2)
    pure, mixed = sorted(catsieve.status(tmp_path).groups, key=lambda one: len(one.group))
    assert (pure.state, pure.quantity, mixed.state) == ("settled", "adsorption", "searching")


def test_the_count_of_groups_in_the_log_never_falls(tmp_path):
    tasks = []
    write_campaign(tmp_path, search={"stop": True}, launcher={"jobs": 1}, budget={"calculations": 30})
    catsieve.run(tmp_path, progress=lambda task, done, total: tasks.append(task))
    counts = [int(found[1]) for task in tasks if (found := re.search(r"(\d+) of 4 groups", task))]
    assert counts == sorted(counts) and counts[0] < counts[-1]


@pytest.mark.parametrize(
    ("engine", "said"),
    [
        ({"kind": "vasp", "tags": {"ENCUT": 450, "EDIFF": 1e-7}}, ["VASP with the PBE", "450 eV", "EDIFF = 1e-07"]),
        ({"kind": "gpaw", "parameters": {"xc": "RPBE"}}, ["GPAW with the RPBE", "500 eV", "GPAW's default criteria"]),
        ({"kind": "espresso", "parameters": {"ecutwfc": 50}}, ["Quantum ESPRESSO", "680.3 eV", "conv_thr = "]),
    ],
)
def test_the_methods_name_the_code_the_structures_and_the_references(tmp_path, engine, said):
    Desk(tmp_path).write(WITH_CO, engine=engine).run()
    paragraph = methods_paragraph(open_ledger(tmp_path))
    always = [
        "Mackay icosahedra of 13 atoms",
        "CO-atop",
        "Γ-centred 1×1×1",
        "1 μB on Ni",
        "* + CO -> CO*",
        "For CO gas",
    ]
    assert [text for text in [*said, *always, "probability of 0.95", "settled (1)"] if text not in paragraph] == []


def test_the_methods_give_a_slabs_lattice_and_every_cell(tmp_path):
    slab = {"kind": "surfaces", "metals": ["Cu", "Pt"], "size": [1, 1, 3], "compositions": ["Cu3", "Pt3"]}
    Desk(tmp_path).write(slab | {"lattice_A": {"Cu": 3.6, "Pt": 3.9}, "relax": False}).run()
    paragraph = methods_paragraph(open_ledger(tmp_path))
    assert "fcc(111), with 3 layers of 1×1 atoms" in paragraph and "a = 3.900 Å for Pt (given)" in paragraph
    assert re.search(r"cells ranged from 2\.5456 ×.* to 2\.7577 ×", paragraph)


def test_numbers_show_what_is_known_of_them():
    assert [with_error(0.5972, 0.192), with_error(-0.0395, 0.057), with_error(310.4, 23)] == [
        "0.60 ± 0.19",
        "-0.040 ± 0.057",
        "310 ± 23",
    ]
    assert [amount(0), amount(0.00213), amount(1234.5)] == ["0.00", "0.0021", "1,234.50"]
