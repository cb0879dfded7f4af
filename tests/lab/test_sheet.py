import pytest
from hypothesis import given
from hypothesis import strategies as st

from catsieve.errors import InputError
from catsieve.lab.components import composition_of
from catsieve.lab.elements import SYMBOLS, read_descriptors
from catsieve.lab.labels import parse_label, write_label
from catsieve.lab.sheet import read_candidates, read_sheet

CATALYSTS = [{"Mo": 1, "Ba": 0.5}, {"Mo": 2}, {"Ba": 1, "W": 3}, {"W": 1}, {"Na": 2, "Mo": 0.5}, {"Ba": 2}]
PAIRS = ["Mo,1,Ba,0.5,1", "Mo,2,,,2", "Ba,1,W,3,3", "W,1,,,4", "Na,2,Mo,0.5,5", "Ba,2,,,6"]
COLUMNS = ["1,0.5,0,0,1", "2,,,,2", "0,1,3,0,3", "-,-,1,-,4", "0.5,0,0,2,5", "0,2,0,0,6"]
HEADER = "Ad1,Ad1_wt%,Ad2,Ad2_wt%,rate"


def compositions(sheet):
    return [sheet.additives(entry) for entry in sheet.measured]


@pytest.mark.parametrize(
    ("header", "rows", "unit"),
    [
        (HEADER, PAIRS, "wt%"),
        (HEADER.upper(), [row.upper() for row in PAIRS], "wt%"),
        ("Metal 1,Metal 1 mol%,Metal 2,Metal 2 mol%,rate", PAIRS, "mol%"),
        ("Element 1,Loading 1 (at.%),Element 2,Loading 2 (at.%),rate", PAIRS, "mol%"),
        ("Active metal,wt.%,Promoter,wt.%,rate", PAIRS, "wt%"),
        ("M1,M1_mol%,M2,M2_mol%,rate", [row.replace(",,,", ",n.a.,0,") for row in PAIRS], "mol%"),
        ("M1,M1_mol%,M2,M2_mol%,rate", [row.replace(",,,", ",0,0,") for row in PAIRS], "mol%"),
        ("M1,M1_mol%,M2,M2_mol%,rate", [row.replace(",,,", ",NA,NA,") for row in PAIRS], "mol%"),
        (HEADER, [row.replace(",0.5", ",0.5%").replace("Mo,2", "Ｍｏ,２") for row in PAIRS], "wt%"),
        ("Mo,Ba,W,Na,rate", COLUMNS, "wt%"),
        ("mo,ba,w,na,rate", COLUMNS, "wt%"),
        ("MO WT%,BA WT%,W WT%,NA WT%,rate", COLUMNS, "wt%"),
        ("Mo (mol%),Ba (mol%),W (mol%),mol% Na,rate", COLUMNS, "mol%"),
        ("Mo,Ba,W,Na,rate,CO,No,Ar,CO vol.%", [row + ",1,2,3,4" for row in COLUMNS], "wt%"),
        ("Catalyst,rate", [f"{write_label(c, {'Pt': 3}, 'TiO2')},{i}" for i, c in enumerate(CATALYSTS, 1)], "wt%"),
    ],
)
def test_layouts_read_alike(saved, header, rows, unit):
    sheet = read_sheet(saved("Notes, by Kim", "", header, *rows), "rate")
    assert compositions(sheet) == CATALYSTS
    assert (sheet.y.tolist(), sheet.unit, sheet.problems) == ([1, 2, 3, 4, 5, 6], unit, ())


def test_a_high_throughput_sheet_with_lookalike_columns(saved):
    header = "Name,M1,M1_atom_number,M2,M2_atom_number,Support ,M2_mol,M1_mol%,M2_mol%,Temp,C2y,C2s"
    rows = [f"Mn-{m}O/SiO2,Mn,25,{m},9,SiO2,0.37,{60 + i},{40 - i},800,{i},1" for i, m in enumerate(SYMBOLS[18:24])]
    sheet = read_sheet(saved(header, *rows), "C2y", ["Temp,support"])
    assert compositions(sheet)[1] == {"Mn": 61, "Ca": 39}
    assert sheet.measured[0].conditions == (800, "SiO2")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Mo,1,Bi,,7", "cell D8 ('Ad2_wt%'): Bi has no amount"),
        ("Mo,1,Na,,7", "Na has no amount"),
        ("Mx,1,,,7", "cell A8 ('Ad1'): 'Mx' is unknown"),
        ("Mo,1,K2CO3,1,7", "'K2CO3' is unknown"),
        ("Mo,1,,2,7", "the amount 2 has no element"),
        ("Mo,-1,,,7", "negative"),
        ("Mo,1-2,,,7", "cell B8"),
        ("Mo,1,,,<0.1", "cell E8"),
        (",,,,3.5", "no composition"),
    ],
)
def test_a_faulty_row_is_named_and_left_out(saved, row, message):
    sheet = read_sheet(saved(HEADER, *PAIRS, row), "rate")
    assert compositions(sheet) == CATALYSTS and not sheet.pending
    assert [(problem.row, message in problem.message) for problem in sheet.problems] == [(6, True)]


def test_the_only_entry_of_a_column_is_checked_too(saved):
    for header, rows, odd in (
        ("Mo,Ba,W,Na,rate,Ce", COLUMNS, "1,0,0,0,7,some"),
        (HEADER + ",P,P wt%", PAIRS, "W,2,,,7,Xx,1"),
    ):
        sheet = read_sheet(saved(header, *rows, odd), "rate")
        assert compositions(sheet) == CATALYSTS and "cell F8" in sheet.problems[0].message


def test_an_element_is_written_only_where_its_kind_stands(saved):
    rows = [f"{metal},90,Cl,10,{i}" for i, metal in enumerate(["Li", "Na", "K", "Mg", "Ca"])]
    sheet = read_sheet(saved("Cation 1,Cation 1 mol%,Anion 1,Anion 1 mol%,rate", *rows), "rate")
    assert sheet.layout.write(sheet.as_written({"Cl": 5, "Au": 95}), 0, "") == {0: "Au", 1: 95, 2: "Cl", 3: 5}
    extra = {"Extra element 1": "K", "Extra element 1 mol%": 40}
    assert sheet.layout.write(sheet.as_written({"Li": 60, "K": 40}), 0, "") == {0: "Li", 1: 60, **extra}


def test_pending_rows_and_replicates(saved):
    sheet = read_sheet(saved(HEADER, *PAIRS, "Ba,0.5,Mo,1,1.2", "Ce,1,,,", "Ce,2,,,pending"), "rate")
    assert [entry.composition for entry in sheet.pending] == [{"Ce": 1}, {"Ce": 2}]
    assert sheet.groups[0] == sheet.groups[6] and len(set(sheet.groups)) == 6


def test_no_other_outcome_becomes_a_feature(saved):
    rows = [f"Mo,{i},,,{i * i},{1.2 * i * i},{200 + i % 2}" for i in range(1, 13)]
    path = saved(HEADER + ",yield,T", *rows)
    assert read_sheet(path, "rate").X.shape == (12, len(SYMBOLS))
    assert read_sheet(path, "rate", ["T"]).X[:2, -1].tolist() == [201, 200]
    with pytest.raises(InputError, match="in other units"):
        read_sheet(path, "rate", ["yield"])
    path = saved("Mo,Ba,W,Na,rate,Y", *(f"{row},1{i}" for i, row in enumerate(COLUMNS)))
    with pytest.raises(InputError, match="element Y or a yield"):
        read_sheet(path, "rate")
    assert compositions(read_sheet(path, "rate", ignore=["Y"])) == CATALYSTS


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("Ad1,Ad1_wt%,Ad2,Ad2_mol%,rate", "mixes wt% and mol%"),
        ("Ad1,Ad1_wt%,Ad2,other,rate", "no amount column goes with 'Ad2'"),
        ("Ad1,Ad1_wt%,other,Ad2_wt%,rate", "no element column goes with 'Ad2_wt%'"),
        ("M1,a,M2,b,rate", "no amount column goes with the elements"),
    ],
)
def test_an_unclear_header_is_refused(saved, header, message):
    with pytest.raises(InputError, match=message):
        read_sheet(saved(header, *PAIRS), "rate")


@pytest.mark.parametrize(
    ("text", "parts", "support"),
    [
        ("Pt(3)/Rb(1)-Ba(1)/TiO2", {"Pt": 3, "Rb": 1, "Ba": 1}, "TiO2"),
        ("Pt (3 wt%) / Mo(0,6) / TiO₂(P25)", {"Pt": 3, "Mo": 0.6}, "TiO₂(P25)"),
        ("5Ni–1.5Ce/γ-Al2O3", {"Ni": 5, "Ce": 1.5}, "γ-Al2O3"),
        ("3 wt.% Pt-1%Au/C", {"Pt": 3, "Au": 1}, "C"),
        ("Cu(2)/13X", {"Cu": 2}, "13X"),
        ("Mn:72.3 Li:27.7", {"Mn": 72.3, "Li": 27.7}, ""),
        ("Fe65Co19Cu5Zr11", {"Fe": 65, "Co": 19, "Cu": 5, "Zr": 11}, ""),
        ("Cu0.5Zn0.5/Al2O3", {"Cu": 0.5, "Zn": 0.5}, "Al2O3"),
        ("1%Pt/Ce0.5Zr0.5O2", {"Pt": 1}, "Ce0.5Zr0.5O2"),
        ("Cu(60)Zn(40)", {"Cu": 60, "Zn": 40}, ""),
    ],
)
def test_labels(text, parts, support):
    assert (composition_of(parse_label(text).parts, "wt%"), parse_label(text).support) == (parts, support)


@pytest.mark.parametrize("text", ["Pt(3)/Rb-Ba(1)/TiO2", "Pt(3)/Rb-Ba", "Pt(3)/Xx(1)", "Pt(3)/Mo()/TiO2", "Pt/TiO2"])
def test_a_faulty_label_is_not_read_as_something_else(text):
    with pytest.raises(ValueError, match=r"has no amount|is not an element"):
        parse_label(text)


@pytest.mark.parametrize("text", ["2%K2S-5%Fe/Al2O3", "5Li2O/MgO", "10 wt% Ni2P/SiO2", "1%Pt3Sn/C"])
def test_a_count_of_atoms_is_no_loading(text):
    with pytest.raises(ValueError, match="holds a compound"):
        parse_label(text)


@given(st.dictionaries(st.sampled_from(SYMBOLS), st.integers(1, 9999).map(lambda n: n / 100), min_size=1, max_size=6))
def test_labels_survive_writing(composition):
    assert composition_of(parse_label(write_label(composition, {}, "CeO2")).parts, "wt%") == composition


def test_what_the_model_cannot_know_is_not_predicted(saved):
    labels = [f"{write_label(c, {'Pt': 3}, 'TiO2')},{i}" for i, c in enumerate(CATALYSTS)]
    sheet = read_sheet(saved("Catalyst,rate", *labels), "rate")
    new = saved("Catalyst", "Pt(3)/Mo(1)/TiO2", "Pt(1)/Mo(1)/TiO2", "Pt(3)/Mo(1)/CeO2", name="new.csv")
    _, entries, problems = read_candidates(new, sheet)
    assert [entry.row for entry in entries] == [0]
    assert "Pt(3)" in problems[0].message and "TiO2" in problems[1].message


def test_own_descriptors(saved):
    path = saved("Name,Symbol,a,b", "x,Mo,1,5", "y,Ba,3,", "z,W,5,7")
    descriptors = read_descriptors(path, ["B"])
    assert descriptors.names == ("b",) and descriptors.values[SYMBOLS.index("W")] == 7
    assert "Ba (b)" in read_descriptors(path).check(["Mo", "Ba"])[0]
    with pytest.raises(InputError, match="no descriptors for Ce"):
        descriptors.check(["Ce"])


@pytest.mark.parametrize("gap", ["", "NaN", "n.a."])
def test_a_missing_amount_is_not_taken_for_zero_where_the_rows_make_a_whole(saved, gap):
    rows = [f"{ni},{95 - ni},{'' if ni % 10 else 0},5,{ni / 7}" for ni in range(5, 70, 5)]
    sheet = read_sheet(saved("Ni,Fe,Co,Mn,Rate", *rows, f"{gap},50,0,5,1"), "Rate")
    assert len(sheet.measured) == len(rows)
    assert "row 15: the amounts add up to 55, and in other rows to 100" in sheet.problems[0].message
