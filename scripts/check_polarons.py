"""Checks the seeding and the labels of polarons on real DFT+U, beside a campaign of a few requested placements.

cp -r scripts/results/ceria-vacancy-gpaw DIR           # or rutile-fluorine-gpaw, -espresso
catsieve request DIR KEY KEY && catsieve run DIR       # the keys are in results.csv
python scripts/check_polarons.py DIR unseeded          # the same defect with no push, hold or fixed moment
python scripts/check_polarons.py DIR summary           # writes results.csv and relaxed.extxyz
"""

import sys
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np

from catsieve.campaign.folder import Campaign, open_campaign
from catsieve.engines.relaxation import read_journal
from catsieve.engines.staged import read_output
from catsieve.records import Attempt, Job, Recipe, Result
from catsieve.systems.polarons import seeding
from catsieve.tables import write_table


def calculate(campaign: Campaign, name: str, recipe: Recipe) -> Result:
    """Outside the campaign's store. A second call goes on from the first one's journals."""
    engine, folder = campaign.engine, campaign.folder / name
    attempt = Attempt(name, Job(""), recipe, {}, engine.settings(recipe), source=name, store="no-store")
    engine.write(folder, attempt)
    engine.run(folder, attempt)
    result = engine.read(folder, attempt)
    assert result
    return result


def unseeded(campaign: Campaign) -> None:
    seeded = campaign.system.recipe(Job(next(iter(campaign.system.candidates())).key))
    calculate(campaign, "unseeded", replace(seeded, stages=seeding.bare_relaxation(Job(""), seeded.structure)))


def summary(campaign: Campaign) -> None:
    results = [*campaign.store.load().values(), read_output(campaign.folder / "unseeded")]
    rows, frames = [], []
    for result in results:
        if result is None or result.structure is None or result.moments_muB is None or result.energy_eV is None:
            continue
        outcome = campaign.system.identify(result.structure, result.moments_muB, result.key)
        assert outcome
        journals = sorted((campaign.folder / result.source).glob("*.calls.jsonl"))
        rows.append(
            {
                "asked": result.key,
                "key": outcome.key,
                "verdict": outcome.verdict,
                "detail": outcome.detail,
                "status": result.status,
                "energy_eV": round(result.energy_eV, 3),
                "force_calls_by_stage": "+".join(str(len(read_journal(journal))) for journal in journals),
                "max_force_eV_per_A": round(result.max_force_eV_per_A or 0, 3),
                "largest_moments_muB": " ".join(f"{one:.2f}" for one in np.sort(np.abs(result.moments_muB))[:-5:-1]),
            }
        )
        atoms = result.structure.to_atoms()
        atoms.info |= {"asked": result.key or "unseeded", "energy_eV": round(result.energy_eV, 3)}
        atoms.arrays["moments_muB"] = result.moments_muB.round(3)
        frames.append(atoms)
    write_table(campaign.folder / "results.csv", list(rows[0]), [list(row.values()) for row in rows])
    ase.io.write(campaign.folder / "relaxed.extxyz", frames)


if __name__ == "__main__":
    {"unseeded": unseeded, "summary": summary}[sys.argv[2]](open_campaign(Path(sys.argv[1])))
