"""How many relaxations the planner needs to find the 27 ground states of the synthetic lattice model.

    python scripts/benchmark_ceria.py [--scaled] [--to-the-end] [--seeds 30]

The planner sees total energies and final states, as in a campaign. Every search job counts, second tries too,
to the end of its batch. The truth comes from listing up to four polarons on the 18 upper Ce.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from ase.data import atomic_numbers

from catsieve.campaign.search import SearchConfig
from catsieve.records import Findings, Job, Outcome, Result, Seen
from catsieve.search.planner import plan
from catsieve.systems.polarons.ceria.keys import known_state
from catsieve.systems.polarons.ceria.system import Ceria
from catsieve.systems.polarons.config import MAX_POLARONS, CeriaConfig
from catsieve.systems.polarons.identify import verdict_on
from catsieve.systems.polarons.model import Landscape, Model, ceria_100
from catsieve.systems.polarons.model.calculator import OXIDE_ATOM_EV, element_eV

BATCH = 8
TOLERANCE_EV = 0.05
MOST = 600
SETTINGS = {"engine": "ceria-model"}
SYSTEM = Ceria(CeriaConfig(check_kpoints=False))
SPACE = SYSTEM.space
PLACEMENTS = [np.array(list(combinations(range(SPACE.slab.upper_ce), n)), dtype=int) for n in range(MAX_POLARONS + 1)]
PLAIN = Model()


@cache
def _lattice(metal: str, site: Any) -> Any:
    return ceria_100(site.structure(atomic_numbers[metal]).to_atoms())


def landscape(metal: str, site: Any, model: Model = PLAIN) -> Landscape:
    """The model numbers the Ce as keys do."""
    return Landscape(model, _lattice(metal, site))


def energy_eV(key: str, model: Model = PLAIN) -> float:
    """The adsorption energy of a state."""
    state = known_state(key)
    return landscape(state.metal, state.site, model).energy_eV(state.polarons, state.spin)


def end_of(key: str, model: Model = PLAIN) -> str:
    """The key that a start relaxes to."""
    start = known_state(key)
    polarons, spin = landscape(start.metal, start.site, model).relax(start.polarons, start.spin)
    return replace(start, polarons=polarons, spin=spin).key


@dataclass
class Campaign:
    """A campaign without folders, on the model without atoms."""

    model: Model
    seed: int
    labels: dict[str, Seen] = field(default_factory=dict)
    references: dict[str, Seen] = field(default_factory=dict)
    tried: dict[Job, Seen] = field(default_factory=dict)
    lowest_eV: dict[str, float] = field(default_factory=dict)

    def batches(self) -> Iterator[int]:
        """Run to the planner's own end, giving the number of relaxations after each batch."""
        relaxations, search = 0, SearchConfig.model_validate({"seed": self.seed})
        while relaxations < MOST:
            findings = Findings(dict(self.labels), dict(self.references), dict(self.tried))
            jobs = [pick.job for pick in plan(SYSTEM, findings, [], BATCH, search).picks]
            if not jobs:
                return
            # References are the same for any method of search, so they take no place in a batch.
            if references := [job for job in jobs if job.role == "reference"]:
                for job in references:
                    self.tried[job] = self.references[job.key] = Seen(Result(job.key, "done", SETTINGS), None)
                continue
            for job in jobs:
                self.relax(job)
            relaxations += len(jobs)
            yield relaxations

    def relax(self, job: Job) -> None:
        end = known_state(end_of(job.key, self.model))
        adsorption_eV = energy_eV(end.key, self.model)
        total_eV = adsorption_eV + element_eV(end.metal) + OXIDE_ATOM_EV * 108
        result = Result(job.key, "done", SETTINGS, key=job.key, energy_eV=total_eV, finished_at_s=len(self.tried))
        group = SPACE.group(end.metal, end.site)
        self.tried[job] = self.labels[end.key] = Seen(
            result, Outcome(verdict_on(end, known_state(job.key)), end.key, group)
        )
        self.lowest_eV[group] = min(adsorption_eV, self.lowest_eV.get(group, np.inf))


def ground_states_eV(model: Model) -> dict[str, float]:
    return {
        SPACE.group(metal, site): min(landscape(metal, site, model).energies_eV(rows).min() for rows in PLACEMENTS)
        for metal in SPACE.metals
        for site in SPACE.sites
    }


def missed(campaign: Campaign, truth_eV: dict[str, float]) -> int:
    return sum(
        campaign.lowest_eV.get(group, np.inf) > energy_eV + TOLERANCE_EV for group, energy_eV in truth_eV.items()
    )


def out_of_reach(model: Model, truth_eV: dict[str, float]) -> int:
    """The ground states that relaxing all the published starts does not find."""
    campaign = Campaign(model, 0)
    for candidate in SYSTEM.candidates():
        campaign.relax(Job(candidate.key))
    return missed(campaign, truth_eV)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scaled", action="store_true", help="scale each coefficient by 0.7-1.3, anew for each seed")
    parser.add_argument("--to-the-end", action="store_true", help="go on until the planner stops by itself")
    options = parser.parse_args()
    figures: dict[str, list[float]] = {}
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        model = Model().scaled(np.random.default_rng(seed)) if options.scaled else Model()
        truth_eV, campaign, found, spent = ground_states_eV(model), Campaign(model, seed), np.inf, 0
        for spent in campaign.batches():
            if not missed(campaign, truth_eV):
                found = min(found, spent)
                if not options.to_the_end:
                    break
        row = {"relaxations until all 27 are found": found, "ground states missed": missed(campaign, truth_eV)}
        if options.to_the_end:
            row |= {"relaxations until it stops": spent, "references": len(campaign.references)}
        if options.scaled or not figures:
            row["ground states out of the starts' reach"] = out_of_reach(model, truth_eV)
        for name, value in row.items():
            figures.setdefault(name, []).append(value)
    print(f"Synthetic lattice model, not DFT; {options.seeds} seeds; {time.process_time():.0f} CPU seconds")
    for name, values in figures.items():
        print(f"{name}: median {np.median(values):g}; all: {' '.join(f'{value:g}' for value in sorted(values))}")


if __name__ == "__main__":
    main()
