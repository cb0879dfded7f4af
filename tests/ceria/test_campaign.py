"""Whole campaigns through custodian and the mock VASP. All energies are synthetic."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from ase.io import read, write
from lattice import end_of, energy_eV
from mock_vasp import COMMAND, make_library

from catsieve.campaign.ledger import open_ledger
from catsieve.commands.run import run
from catsieve.report.campaign import write_report
from catsieve.systems.polarons.analysis.md import analyse_md
from catsieve.systems.polarons.analysis.states import states
from catsieve.systems.polarons.ceria.keys import known_state

MODEL = "catsieve.systems.polarons.model:LatticeModel"
MD_STEPS = 60


@pytest.fixture(scope="module")
def mocked(tmp_path_factory):
    """Cu on 4O of 2×2. A correction costs one job its wavefunction, and a STOPCAR ends the MD every 25 steps."""
    folder = tmp_path_factory.mktemp("mocked")
    config = {
        "system": {
            "kind": "ceria",
            "metals": ["Cu"],
            "sites": ["4O"],
            "cell": "2x2",
            "md": {"time_ps": MD_STEPS / 1000},
        },
        "engine": {"kind": "vasp", "command": COMMAND, "potcar_library": make_library(folder / "potentials")},
        "launcher": {"kind": "local", "jobs": 2},
        "search": {"stop": False},
    }
    config["system"] |= {"polarons": 1, "max_polarons": 2, "spins": "first"}
    (folder / "campaign.yaml").write_text(json.dumps(config))
    faults = [
        {"do": "stopcar", "after": 24, "when": {"IBRION": 0}},
        {
            "do": "replay",
            "text": "WARNING in EDDRMM: call to ZHEGV failed",
            "folder": "Ce0_m0",
            "when": {"NUPDOWN": None},
            "times": 1,
        },
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOCK_VASP_CALCULATOR", MODEL)
        patch.setenv("MOCK_VASP_LOG", str(folder / "starts.jsonl"))
        patch.setenv("MOCK_VASP_FAULTS", json.dumps(faults))
        status = run(folder)
    assert (status.failed, status.running) == (0, 0)
    return open_ledger(folder), [json.loads(line) for line in (folder / "starts.jsonl").read_text().splitlines()]


def test_every_state_is_labelled_by_where_it_ended(mocked):
    ledger, _ = mocked
    searched = [entry for entry in ledger.entries if entry.result.role == "search"]
    for entry in searched:
        end = known_state(end_of(entry.result.key))
        assert (entry.found, entry.method) == (end.key, ledger.own)
        assert (entry.outcome.verdict == "as asked") == (end.key == entry.result.key)
        # ASE's reading of the OUTCAR is a second witness.
        moments = read(ledger.campaign.folder / entry.result.source / "OUTCAR").get_magnetic_moments()
        assert known_state(entry.found).site.orbit(end.polarons) >= {tuple(np.flatnonzero(moments[:16] > 0.8))}
    assert {entry.outcome.verdict for entry in searched} == {"as asked", "hopped", "oxidation state changed"}
    assert set(ledger.findings().labels) == {entry.found for entry in searched}
    assert len(ledger.findings().labels) < len(searched)


def test_the_stages_reach_vasp_and_a_lost_wavefunction_is_seeded_again(mocked):
    _, starts = mocked
    own = [start for start in starts if "Ce0_m0/1" in start["folder"]]
    assert [(start["incar"].get("NUPDOWN"), start["wavecar"]) for start in own] == [
        (0, False), (1, False), (None, True), (1, False), (None, True)
    ]  # fmt: skip
    assert ["Ce_3" in start["potentials"] for start in own] == [True, False, False, False, False]
    assert dict(zip(own[0]["potentials"], own[0]["incar"]["LDAUU"], strict=True)) == {
        "Ce": 4.5,
        "Ce_3": 0,
        "O": 0,
        "Cu": 0,
    }
    assert own[3]["incar"]["MAGMOM"][:2] == [0.97, 0]  # the moments that the run before ended with


def test_references_and_checks_give_the_models_adsorption_energies(mocked):
    found = states(mocked[0])
    (group,) = found.groups
    for one in group.states:
        assert one.adsorption_eV == pytest.approx(energy_eV(one.key), abs=1e-4)
    assert group.dense_adsorption_eV == pytest.approx(group.states[0].adsorption_eV, abs=1e-5)
    assert found.reconstructions_eV == pytest.approx({"4O": 0.6})
    assert (found.warnings, found.lattice_A) == ([], None)
    assert "synthetic" in found.caveat


def test_md_goes_on_in_segments_with_its_velocities(mocked):
    ledger, starts = mocked
    attempts = [entry.result for entry in ledger.entries if entry.result.role == "md"]
    assert [result.status for result in attempts] == ["continued", "continued", "done"]
    assert {result.key for result in attempts} == {ledger.findings().ranked()["Cu-4O"][0]}
    segments = [start for start in starts if start["incar"].get("IBRION") == 0]
    assert [(start["incar"]["NSW"], np.any(start["velocity"])) for start in segments] == [
        (60, False),
        (35, True),
        (10, True),
    ]
    assert all((start["incar"]["TEBEG"], start["incar"].get("NUPDOWN")) == (600, None) for start in segments)
    folders = [ledger.campaign.folder / result.source for result in attempts]
    assert (folders[0] / "CONTCAR").read_bytes() == (folders[1] / "POSCAR").read_bytes()

    witness = [np.abs(step.get_magnetic_moments()[:8]).sum() for one in folders for step in read(one / "OUTCAR", ":")]
    for named in (folders[-1], folders[-1].parent, folders[::-1], [one / "OUTCAR" for one in folders]):
        md = analyse_md(named)
        assert [steps for _, steps in md.segments] == [25, 25, 10]
        assert md.oxidation_state == pytest.approx(witness)
    assert "synthetic" in md.caveat


def test_the_report_has_its_figures(mocked):
    page = write_report(mocked[0].campaign.folder)
    names = {path.stem.split("-Cu")[0] for path in (page.parent / "figures").glob("*.svg")}
    assert names >= {"adsorption", "ground-states", "md"}
    assert "Molecular dynamics from Cu_4O" in page.read_text()


def test_old_folders_import_in_any_atom_order(mocked, tmp_path, cli, monkeypatch):
    ledger, _ = mocked
    best = ledger.findings().labels[ledger.findings().ranked()["Cu-4O"][0]]
    source = ledger.campaign.folder / best.result.source
    atoms = best.result.structure.to_atoms()
    atoms.translate([2.2, -1.0, 9.0])
    atoms.wrap()
    rng = np.random.default_rng(0)
    order = [48, *rng.permutation(range(16, 48)), *rng.permutation(16)]
    kept = [
        line
        for line in (source / "INCAR").read_text().splitlines()
        if line.split()[0] not in ("LDAUL", "LDAUU", "LDAUJ", "MAGMOM", "ISTART", "ICHARG", "LORBIT")
    ]
    own = [
        "LDAUL = -1 -1 3",
        "LDAUU = 0 0 4.5",
        "LDAUJ = 0 0 0",
        f"MAGMOM = {' '.join(map(str, best.result.moments_muB[order]))}",
    ]
    library = ledger.campaign.folder / "potentials/POT_GGA_PAW_PBE_54"
    monkeypatch.setenv("MOCK_VASP_CALCULATOR", MODEL)
    for name, lines in (("with", ["LORBIT = 11"]), ("without", [])):
        (old := tmp_path / "old" / name).mkdir(parents=True)
        atoms.translate([0.5, 0, 0])  # or the two would be one run
        write(old / "POSCAR", atoms[order])
        shutil.copy(source / "KPOINTS", old)
        (old / "INCAR").write_text("\n".join([*kept, *own, *lines]))
        (old / "POTCAR").write_text("".join((library / f"POTCAR.{one}").read_text() for one in ("Cu", "O", "Ce")))
        subprocess.run(COMMAND, cwd=old, check=True, capture_output=True)
    shutil.copy(ledger.campaign.folder / "campaign.yaml", tmp_path)
    assert cli("import", tmp_path, tmp_path / "old", "--json").json["imported"] == 2
    imported = open_ledger(tmp_path)
    assert {(entry.outcome.verdict, entry.found) for entry in imported.entries} == {
        ("found", best.found),
        ("unknown", None),
    }
    (group,) = states(imported).groups
    assert (group.states[0].adsorption_eV, group.missing) == (None, ["bare_2O_100-2x2", "bulk_Cu"])
