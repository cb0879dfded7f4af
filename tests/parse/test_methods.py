"""Runs that must not be compared get different Methods, and the outputs of one run the same."""

import itertools

import pytest
from generated_outputs import Made

from catsieve.engines.vasp.settings import settings_of
from catsieve.method import method_of
from catsieve.parse import parse_run

HYBRID = {"LHFCALC": "T", "AEXX": "0.2500", "ALDAX": "0.7500", "AGGAX": "0.7500", "ALDAC": "1.0000", "AGGAC": "1.0000"}
NON_LOCAL = {"GGA": "MK", "LUSE_VDW": "T", "Zab_VDW": "-.8491", "PARAM1": "0.1234", "PARAM2": "1.0000"}
SOLVENT = {"LSOL": "T", "EB_K": "78.400000", "TAU": "0.000525"}
SETTINGS = [
    {},
    HYBRID,
    HYBRID | {"AGGAC": "0.8100"},
    HYBRID | {"LMODELHF": "T"},
    NON_LOCAL,
    NON_LOCAL | {"Zab_VDW": "-1.8867"},
    NON_LOCAL | {"PARAM2": "0.711357"},
    SOLVENT,
    SOLVENT | {"TAU": "0.000000"},
    {"IBRION": "44"},
]


def method(folder, name, data):
    (folder / name).write_bytes(data)
    return method_of(settings_of(parse_run(folder / name)))


def of_outcar(folder, tags):
    printed = {"-1.8867": "******", "0.711357": "0.7114"}
    lines = "".join(f"   {tag}  ={printed.get(value, value)}  words\n" for tag, value in tags.items())
    return method(folder, "OUTCAR", Made().outcar()[0].replace(b"   ISPIN ", lines.encode() + b"   ISPIN "))


def of_vasprun(folder, tags):
    kinds = {"T": 'type="logical" ', "MK": 'type="string" ', "44": 'type="int" '}
    lines = "".join(f'<i {kinds.get(value, "")}name="{tag}">{value}</i>\n' for tag, value in tags.items())
    return method(folder, "vasprun.xml", Made().vasprun(lines)[0])


def test_each_setting_makes_a_method_of_its_own_in_either_output(tmp_path):
    methods = [of_outcar(tmp_path, tags) for tags in SETTINGS]
    for one, other in itertools.combinations(methods, 2):
        assert not one.accepts_reference(other)
    for tags, one in zip(SETTINGS, methods, strict=True):
        # The generated vasprun.xml has neither of these.
        assert one.differences(of_vasprun(tmp_path, tags)).keys() <= {"spin", "k-points"}


def test_defaults_that_are_printed_change_nothing(tmp_path):
    for tags in (HYBRID, NON_LOCAL, SOLVENT):
        assert "parameters" not in of_outcar(tmp_path, tags).traits


@pytest.mark.parametrize(
    ("line", "search"),
    [
        (b" each image running on    4 cores\n", "band"),
        (b" CHAIN: Read ICHAIN            2\n", "one-ended"),
        (b" CHAIN: Read ICHAIN            0\n", None),
    ],
)
def test_a_saddle_point_is_not_ranked_among_minima(tmp_path, line, search):
    data = Made().outcar()[0].replace(b" INCAR:\n", line + b" INCAR:\n")
    assert method(tmp_path, "OUTCAR", data).traits.get("saddle search") == search


@pytest.mark.parametrize(
    ("echo", "functional"),
    [
        (b"   XC = pe\n   XC_C = 1.0\n", "PE"),
        (b"   XC = SCAN_X PBE_C ! mixed\n", "SCAN_X PBE_C"),
        (b"   XC = PE PS\n   XC_C = 0.70 0.3\n", "PE PS 0.7 0.3"),
    ],
)
def test_a_functional_made_of_components(tmp_path, echo, functional):
    data = Made().outcar(settings="   XC_C    = 1    coefficients\n")[0].replace(b" INCAR:\n", b" INCAR:\n" + echo)
    assert method(tmp_path, "OUTCAR", data).traits["functional"] == functional


def test_a_solvent_that_only_its_energy_reveals_keeps_its_permittivity(tmp_path):
    data = Made().outcar(settings="   EB_K     = 20.700000  relative permittivity\n")[0]
    for energy, solvation in ((b"0.00000000", None), (b"-0.31000000", 20.7)):
        solvated = data.replace(b"  free energy  ", b"  Solvation  Ediel_sol  = %b\n  free energy  " % energy)
        assert method(tmp_path, "OUTCAR", solvated).traits["solvation"] == solvation
