"""Any ASE calculator as the engine: its folder, its Method, its secrets, and what it is not asked to do."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk, molecule
from ase.calculators.mopac import MOPAC
from ase.cluster import Icosahedron
from toy import write_campaign

from catsieve.campaign.folder import open_campaign
from catsieve.campaign.ledger import open_ledger
from catsieve.commands.run import run
from catsieve.engines.ase.config import AseConfig
from catsieve.engines.secrets import hide, without_secrets
from catsieve.errors import CalculationError, InputError
from catsieve.method import method_of
from catsieve.records import Recipe, Stage, Structure
from catsieve.report.methods import methods_paragraph
from catsieve.systems.polarons.ceria.lattice_constant import needs_own_lattice

TOKEN = "hf_0123456789abcdef"
MODULE = '''
from pathlib import Path
from ase.calculators.calculator import Calculator


class Filed(Calculator):
    """Passes its energy through a file in the working directory, as programs that ASE starts do."""

    implemented_properties = ["energy", "forces"]

    def calculate(self, atoms=None, properties=None, system_changes=None):
        super().calculate(atoms)
        if self.parameters.get("refuse"):
            raise RuntimeError(f"401 for {self.parameters['token']}")
        scale = float(Path(self.parameters["model"]).read_text())
        with open(self.parameters.get("txt", "out.txt"), "x") as output:
            output.write(str(scale * (atoms.numbers @ atoms.positions[:, 0]) / 1e4))
        self.results = {"energy": float(Path(output.name).read_text()), "forces": 0 * atoms.positions}
'''
COPPER = Recipe("cluster", Structure.from_atoms(Icosahedron("Cu", 2)), (Stage("static", "static"),))


@pytest.fixture
def campaign_with(tmp_path, monkeypatch):
    """A campaign whose calculator and model lie beside campaign.yaml, while the shell is elsewhere."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "beside", raising=False)
    folder = tmp_path / "campaign"
    folder.mkdir()
    (folder / "beside.py").write_text(MODULE)
    (folder / "model.txt").write_text("-1.0")

    def make(**parameters):
        engine = {"calculator": "beside:Filed", "parameters": {"model": "model.txt", **parameters}}
        return open_campaign(write_campaign(folder, engine=engine))

    return make


def test_jobs_side_by_side_keep_their_files_apart_and_the_token_out_of_the_store(campaign_with, site_of, tmp_path):
    campaign = campaign_with(token=TOKEN, txt=str(tmp_path / "shared.txt"))
    run(campaign.folder, max_calculations=4)
    ledger = open_ledger(campaign.folder)
    assert len(ledger.entries) == 4 and not (tmp_path / "shared.txt").exists()
    for result in (entry.result for entry in ledger.entries):
        own_eV = -(result.structure.numbers @ result.structure.positions_A[:, 0]) / 1e4
        written_eV = float((campaign.folder / result.source / "shared.txt").read_text())
        assert result.energy_eV == pytest.approx(own_eV) == written_eV
        assert TOKEN not in json.dumps([result.settings, result.campaign_settings])
    assert "SHA-256" in methods_paragraph(ledger) and TOKEN not in methods_paragraph(ledger)


def test_the_method_follows_the_models_content_and_not_logging_devices_tokens_or_its_place(campaign_with):
    first = campaign_with(txt="a.txt", device="cpu", token="one-token")
    method, fingerprint = first.method, first.config.engine.fingerprint()
    same = campaign_with(txt="b.txt", device="cuda", token="another")
    assert (same.method, same.config.engine.fingerprint()) == (method, fingerprint)
    (first.folder / "copy.txt").write_text("-1.0")
    assert not campaign_with(model="copy.txt").method.differences(method)
    (first.folder / "model.txt").write_text("-1.25")
    retrained = campaign_with()
    assert list(retrained.method.differences(method)) == ["content of model"]
    assert retrained.method.name != method.name and retrained.config.engine.fingerprint() != fingerprint


def test_a_job_whose_model_changed_while_it_waited_gives_no_energy(campaign_with, site_of):
    campaign, site = campaign_with(), site_of("ase")
    site.section = campaign.config.engine.model_dump(mode="json")
    assert site.run(COPPER).status == "done"
    (campaign.folder / "model.txt").write_text("-1.25")
    with pytest.raises(CalculationError, match="'model' names has changed"):
        site.engine.run(site.folder, site.attempts[-1])


def test_a_token_in_a_calculators_error_is_not_the_results_reason(campaign_with, site_of):
    site = site_of("ase")
    site.section = campaign_with(token=TOKEN, refuse=True).config.engine.model_dump(mode="json")
    with pytest.raises(CalculationError):
        site.run(COPPER)
    assert site.read().reason == "stage 1-static: RuntimeError: 401 for (hidden)"


def test_what_counts_as_a_secret():
    secret = {"HF_TOKEN": TOKEN, "apiKey": TOKEN, "auth": {"user": [TOKEN]}, "headers": {"Authorization": TOKEN}}
    secret |= {"url": f"https://me:{TOKEN}@host/model", "mirror": f"https://host/model?v=2&api_key={TOKEN}"}
    plain = {"energy_key": "energy", "tokenizer": "atoms", "max_tokens": 5, "author": "Ada", "model": "medium"}
    assert TOKEN not in json.dumps(without_secrets(secret)) + hide(json.dumps(secret), secret)
    assert without_secrets(plain) == plain


def settings_with(**parameters):
    return AseConfig(calculator="gpaw:GPAW", parameters=parameters, dft=True).build().settings(COPPER)


def test_a_bulk_with_its_own_kpts_is_a_reference_and_another_functional_needs_its_own_lattice():
    slab, metal = method_of(settings_with(xc="LDA")), method_of(settings_with(xc="LDA", kpts=[12, 12, 12]))
    assert metal.traits["k-points"] == "12x12x12 off Γ" and slab.accepts_reference(metal)
    assert not slab.accepts_reference(method_of(settings_with(xc="PBE")))
    assert needs_own_lattice(slab)


def test_k_points_are_refused_where_they_would_matter_and_never_stored_unapplied():
    slab = Recipe("cluster", Structure.from_atoms(bulk("Cu")), (Stage("relax", kpoints=(6, 6, 1)),))
    with pytest.raises(InputError, match="asks for 6x6x1 k-points"):
        AseConfig(calculator="xtb").build().check([slab])
    engine = AseConfig(calculator="emt").build()
    engine.check([slab])
    assert engine.settings(slab)["kpoints"] is None
    # Version 0.1 stored the stage's mesh.
    assert method_of({**engine.settings(slab), "kpoints": "6x6x1"}) == method_of(engine.settings(slab))


def test_a_metals_starting_moments_do_not_become_a_molecular_codes_fixed_spin():
    engine, stage = AseConfig(calculator="ase.calculators.mopac:MOPAC").build(), Stage("relax")
    cluster, oxygen = Icosahedron("Ag", 2), molecule("O2")
    cluster.set_initial_magnetic_moments(np.full(13, 0.1))
    spins = [engine.attached(one, stage, MOPAC()).get_initial_magnetic_moments().sum() for one in (cluster, oxygen)]
    assert spins == [0, 2]


def test_espresso_as_a_plain_calculator_takes_a_profile_and_explains_the_lack_of_one(tmp_path):
    plain = AseConfig(calculator="ase.calculators.espresso:Espresso")
    with pytest.raises(InputError, match="cannot be made"):
        plain.build().check()
    profile = {"command": "pw.x", "pseudo_dir": str(tmp_path)}
    assert plain.model_copy(update={"parameters": {"profile": profile}}).load().profile.command == "pw.x"


def test_vibrations_go_on_after_a_wall_time(site_of):
    site = site_of("ase")
    recipe = replace(COPPER, structure=Structure.from_atoms(molecule("N2")), stages=(Stage("modes", "vibrations"),))
    whole, parts = site.run(recipe), [site.run(recipe, walltime_hours=1e-12)]
    while parts[-1].status == "continued" and len(parts) < 20:
        parts.append(site.run(recipe, go_on=True, walltime_hours=1e-12))
    assert parts[-1].extras["vibrations_eV"] == pytest.approx(whole.extras["vibrations_eV"], abs=1e-6)
    assert sum(part.force_calls for part in parts) <= whole.force_calls + 1


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        ({"kind": "gpaw", "parameters": {"kpts": [3, 3, 1]}}, "Give a mesh one level up"),
        ({"kind": "gpaw", "parameters": {"mode": {"ecut": "500 eV"}}}, "ecut takes a plain number"),
        ({"kind": "gpaw", "parameters": {"nbands": "120%", "occupations": {"width": "0,1"}}}, "width takes a plain"),
        ({"kind": "gpaw", "parameters": {"ocupations": {}}}, "Did you mean 'occupations'"),
        ({"kind": "gpaw", "parameters": {"mode": "PW(500)"}}, "name: pw, ecut: 500"),
        ({"kind": "gpaw", "vacuum_A": 4}, "for the modes lcao and fd"),
        ({"kind": "espresso", "parameters": {"system": {"ecutwcf": 50}}}, "Did you mean 'ecutwfc'"),
        ({"kind": "espresso", "parameters": {"ecutwfc": "50 Ry"}}, "plain number"),
        ({"kind": "espresso", "parameters": {"title": "x' /\n&system"}}, "one plain value"),
        ({"kind": "espresso", "parameters": {"tot_magnetization": 2}}, "stages give the moments"),
    ],
)
def test_a_mistake_in_a_free_codes_section_has_its_remedy(tmp_path, engine, words):
    (tmp_path / "campaign.yaml").write_text(json.dumps({"system": {"kind": "clusters"}, "engine": engine}))
    with pytest.raises(InputError, match=words):
        open_campaign(tmp_path)
