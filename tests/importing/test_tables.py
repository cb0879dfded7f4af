import pytest

from catsieve.campaign.folder import init
from catsieve.flow.status import status

HEADER = "arrangement,mode,A,B,energy_eV\n"
ROWS = f"Ni{' Cu' * 12},CO2-atop,1,,-59.4\nNi{' Cu' * 12},CO2-atop,7,,-59.5\nCu Ni{' Cu' * 11},HCOO-bridge,1,2,-63.6\n"


@pytest.fixture
def table(tmp_path):
    init(tmp_path, "cuni13")
    (tmp_path / "t.csv").write_text(HEADER + ROWS)
    return tmp_path / "t.csv"


def energies_eV(folder, method=None):
    return [group.energy_eV for group in status(folder, method).groups if group.key]


def test_a_table_joins_the_campaign_only_when_told_to(tmp_path, table, cli):
    refused = cli("import", tmp_path, table)
    assert (refused.code, "--method" in refused.err) == (2, True)
    assert cli("import", tmp_path, table, "--method", "thesis", "--json").json["imported"] == 3
    assert cli("import", tmp_path, table, "--method", "thesis", "--json").json["skipped"] == 3
    assert (energies_eV(tmp_path), energies_eV(tmp_path, "thesis")) == ([], [-59.5, -63.6])
    cli("import", tmp_path, table, "--method", "campaign")
    assert energies_eV(tmp_path) == [-59.5, -63.6]
    picks = cli("propose", tmp_path, "-n", 60, "--json").json["picks"]
    assert not {pick["key"] for pick in picks} & {group.key for group in status(tmp_path).groups}


def test_a_fault_in_one_table_stores_nothing(tmp_path, table, cli):
    (tmp_path / "bad.csv").write_text(HEADER + ROWS.replace("-63.6", "crashed"))
    ran = cli("import", tmp_path, table, tmp_path / "bad.csv", "--method", "x")
    assert (ran.code, "bad.csv" in ran.err, "E4" in ran.err or "row 4" in ran.err) == (2, True, True)
    assert status(tmp_path).results == 0


def test_a_table_named_like_a_number_can_be_exported(tmp_path, table, cli):
    cli("import", tmp_path, table, "--method", "2019")
    assert cli("export", tmp_path, "--json").json["results"] == 3
    assert cli("report", tmp_path).code == 0
