import pytest

from catsieve.campaign.folder import open_campaign
from catsieve.commands.init import init, list_templates

CLUSTERS = "system:\n  kind: clusters\n"


@pytest.mark.parametrize("template", list_templates())
def test_every_template_opens_and_proposes(tmp_path, cli, template):
    assert cli("init", tmp_path, "--template", template).code == 0
    roles = [pick["role"] for pick in cli("propose", tmp_path, "-n", 2, "--json").json["picks"]]
    # A slab waits for the lattice constant of its bulk.
    assert len(roles) == 2 or (roles == ["reference"] and "kind: surfaces" in (tmp_path / "campaign.yaml").read_text())


@pytest.mark.parametrize("template", ["cuni13", "cuni13-static", "cuni13-xtb"])
def test_the_cuni_space(tmp_path, cli, template):
    init(tmp_path, template)
    counted = cli("space", tmp_path, "--json").json
    assert (counted["candidates"], counted["groups"]) == (13_216, 42)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (CLUSTERS + "bugdet:\n  calculations: 3\n", ["line 3", "bugdet", "'budget'"]),
        (CLUSTERS + "budget:\n  calculation: 3\n", ["line 4", "budget.calculation", "'calculations'"]),
        (CLUSTERS + "  metals:\n  - Cu\n  - Nii\n", ["line 5", "system.metals", "'Nii'", "'Ni'"]),
        (CLUSTERS + "  modes: [CO2-bridg]\n", ["modes", "CO2-bridg", "'CO2-bridge'"]),
        ("system:\n  kind: cluster\n", ["line 2", "system.kind", "mean 'clusters'"]),
        ("system:\n  metals: [Cu, Ni]\n", ["system", "add the key 'kind'"]),
        (CLUSTERS + "engine: xtb\n", ["line 3", "engine", "key: value"]),
        (CLUSTERS + "engine: {kind: ase, calculator: xtbb}\n", ["engine.calculator", "'xtb'"]),
        (CLUSTERS + "engine: {kind: ase, parameters: {method: GFN2-xTB}}\n", ["GFN2"]),
        (CLUSTERS + "budget: {core_hours: -1}\n", ["budget.core_hours", "-1"]),
        (CLUSTERS + "budget: {core_hours: .nan}\n", ["budget.core_hours"]),
        (CLUSTERS + "budget:\n  calculations: 3\n  calculations: 30\n", ["line 5", "duplicate"]),
        (CLUSTERS + "budget:\n\tcalculations: 3\n", ["line 4", "spaces"]),
        (CLUSTERS + "budget:\ncalculations: 3\n", ["line 4", "at this indentation are system"]),
        (CLUSTERS + "\xa0\xa0mixing: true\n", ["line 3", "no-break"]),
        (CLUSTERS + "launcher: {walltime_hours: 24:00:00}\n", ["walltime_hours", "plain number"]),
        (CLUSTERS + "engine: {command: vasp_std}\n", ["engine", "add the key 'kind'"]),
        (CLUSTERS + "engine: {kind: vasp, potcar_library: ~potcars/PBE}\n", ["potcar_library", "~/"]),
        (CLUSTERS + "engine: {kind: ase, parameters: {width: 0,05}}\n", ["line 3", "engine.parameters", "comma"]),
        (CLUSTERS + "budget: {calculations: 1,500}\n", ["line 3", "budget", "comma"]),
        (CLUSTERS + "budget: {calculations: yes}\n", ["line 3", "budget.calculations", "plain number"]),
        (CLUSTERS + "engine: {kind: gpaw, hubbard_eV: {Ni: true}}\n", ["hubbard_eV.Ni", "plain number"]),
        (CLUSTERS + "  moment_scan_muB: [0, true]\n", ["line 3", "moment_scan_muB", "plain number"]),
        ("", ["add the key 'system'"]),
        ("- a\n", ["key: value"]),
        ("a: " + "[" * 5000, ["levels"]),
        ("a: &a [*a]", ["values"]),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)), ["values"]),
        ("#" * 300_000, ["256 kB"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_fault_is_named_with_its_place_and_remedy(tmp_path, cli, text, parts):
    (tmp_path / "campaign.yaml").write_text(text)
    ran = cli("space", tmp_path, "--json")
    assert (ran.code, ran.out) == (2, "")
    assert all(part in ran.err for part in ["campaign.yaml", *parts]), ran.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    clean = init(tmp_path, "demo").config
    path = tmp_path / "campaign.yaml"
    path.write_bytes(path.read_text().replace("[Cu, Ni]", "[CU, ni]").replace("\n", "\r\n").encode(encoding))
    assert open_campaign(tmp_path).config == clean


def test_a_section_without_a_kind_is_of_the_default_one(tmp_path):
    (tmp_path / "campaign.yaml").write_text(CLUSTERS + "launcher:\n  jobs: 4\nengine:\n  calculator: emt\n")
    config = open_campaign(tmp_path).config
    assert (config.launcher.kind, config.launcher.jobs, config.engine.calculator) == ("local", 4, "emt")


def test_a_file_for_a_folder(tmp_path, cli):
    assert cli("init", tmp_path / "new/campaign.yaml").code == 0
    assert (tmp_path / "new/campaign.yaml").is_file()
    (tmp_path / "file").touch()
    assert all("file is a file" in cli(command, tmp_path / "file").err for command in ("init", "demo", "status"))
    assert "A file stands where a folder" in cli("export", tmp_path / "new", "-o", tmp_path / "file/a.csv").err
    (tmp_path / "a.csv").mkdir()
    assert f"{tmp_path}/a.csv: Is a directory" in cli("export", tmp_path / "new", "-o", tmp_path / "a.csv").err


def test_init_never_replaces_a_campaign(tmp_path, cli):
    (tmp_path / "campaign.yaml").write_text("mine")
    assert [cli(command, tmp_path).code for command in ("init", "demo")] == [2, 2]
    assert (tmp_path / "campaign.yaml").read_text() == "mine"


def test_no_is_false_and_a_leading_zero_is_kept(tmp_path):
    parameters = "{a: no, b: Yes, c: NO, d: 'no', e: 0123, f: 0, g: 0.5}"
    text = f"engine: {{calculator: emt, parameters: {parameters}}}\nbudget: {{calculations: 010}}\n"
    (tmp_path / "campaign.yaml").write_text(CLUSTERS + text)
    config = open_campaign(tmp_path).config
    assert list(config.engine.parameters.values()) == [False, True, "NO", "no", "0123", 0, 0.5]
    assert config.budget.calculations == 10
