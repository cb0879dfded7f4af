"""The same option on a ceria campaign. Its energies come from the synthetic lattice model."""

import json
import re
from itertools import product

import numpy as np
import pytest
from lattice import energy_eV

from catsieve.commands.run import run
from catsieve.formulas.interpretable import forest
from catsieve.studies.ceria import protocol, published_formula
from catsieve.studies.ceria.figures import study_sections


def test_a_ceria_campaign_gets_the_ceria_protocol_on_adsorption_energies(cli, tmp_path, monkeypatch):
    system = {"kind": "ceria", "metals": ["Cu", "Pt"], "sites": ["2O", "4O"], "polarons": 2, "check_kpoints": False}
    config = {"system": system, "engine": {"kind": "ase", "calculator": "ceria-model"}, "search": {"stop": False}}
    (tmp_path / "campaign.yaml").write_text(json.dumps(config))
    options = "--protocol", "paper", "--workers", 1, "--seconds", 0
    assert "at least 15 states, and there are 0" in cli("train", tmp_path, *options).err
    assert "Leave out --validate" in cli("train", tmp_path, *options, "--validate", "relaxed.csv").err

    run(tmp_path, max_calculations=40)
    full, studies = forest.forest, []
    for module in ("protocol", "forest"):
        monkeypatch.setattr(f"catsieve.formulas.interpretable.{module}.forest", lambda seed=0, trees=0: full(seed, 3))
    monkeypatch.setattr(published_formula, "REFINED", 2)
    analyse = protocol.paper_protocol
    monkeypatch.setattr(protocol, "paper_protocol", lambda *given: studies.append(analyse(*given)) or studies[0])
    ran = cli("train", tmp_path, *options)
    assert ran.code == 0, ran.err
    assert all(words in ran.out for words in ("synthetic", "Elastic Net", "metal left out"))
    assert re.search(r"other \d\d of this campaign's 88 starts, set `stop: false`", " ".join(ran.err.split()))
    (plot,) = [
        block for block in study_sections(studies[0])[-1].blocks if getattr(block, "name", "") == "formula-terms"
    ]
    fitted = sum(plot.data[f"{term}_eV"] for term in published_formula.TERMS)
    assert np.sqrt(np.mean((fitted - plot.data["adsorption_eV"]) ** 2)) == pytest.approx(
        studies[0].published.training.rmse
    )
    assert {*zip(plot.data["metal"], plot.data["site"], strict=True)} == {*product(["Cu", "Pt"], ["2O", "4O"])}
    assert studies[0].analysis.y == pytest.approx(list(map(energy_eV, studies[0].keys)), abs=1e-3)
