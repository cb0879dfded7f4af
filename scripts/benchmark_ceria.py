"""What a default campaign finds and spends on the 27 groups of the synthetic lattice model.

    python scripts/benchmark_ceria.py [--scaled] [--seeds 8] [--first-seed 0] [--out FILE]

The planner sees total energies and final states, as in a campaign, and runs four jobs at a time to its own end.
Square-planar Co²⁺ has a doublet planted 1 eV below its quartet. The true ground states come from listing up to four
polarons on the 18 upper Ce, and the true overlaps from relaxing every start.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from catsieve.campaign.search import SearchConfig
from catsieve.records import Findings, Job, Outcome, Result, Seen
from catsieve.search.planner import plan
from catsieve.systems.polarons.analysis.windows import competitions
from catsieve.systems.polarons.ceria.keys import known_state
from catsieve.systems.polarons.ceria.system import Ceria
from catsieve.systems.polarons.config import MAX_POLARONS, CeriaConfig
from catsieve.systems.polarons.model import Landscape, Model, ceria_100
from catsieve.systems.polarons.model.calculator import OXIDE_ATOM_EV, element_eV
from catsieve.systems.polarons.state import PolaronState

BATCH = 4
TOLERANCE_EV = 0.05
MOST = 600
SETTINGS = {"engine": "ceria-model"}
SYSTEM = Ceria(CeriaConfig(check_kpoints=False))
SPACE = SYSTEM.space
PLACEMENTS = [np.array(list(combinations(range(18), n)), dtype=int) for n in range(MAX_POLARONS + 1)]
PLAIN = Model()
PLANTED = Model(other_spins_eV={("Co", 4, 2, 1): -1.0})


@cache
def _lattice(metal: str, site: Any) -> Any:
    return ceria_100(PolaronState(metal, site, (), 0).structure().to_atoms())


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
    system: Any = SYSTEM
    stop: bool = True
    findings: Any = field(default_factory=lambda: Findings({}, {}, {}))

    def run(self, batch: int = BATCH) -> "Campaign":
        search = SearchConfig(seed=self.seed, stop=self.stop)
        while len(self.findings.tried) < MOST and (picks := plan(self.system, self.findings, [], batch, search).picks):
            for pick in picks:
                self.calculate(pick.job)
        return self

    def calculate(self, job: Job) -> None:
        findings = self.findings
        if job.role == "reference":
            findings.tried[job] = findings.references[job.key] = Seen(Result(job.key, "done", SETTINGS), None)
            return
        end = known_state(end_of(job.key, self.model))
        total_eV = energy_eV(end.key, self.model) + element_eV(end.metal) + OXIDE_ATOM_EV * len(end.site.points)
        result = Result(job.key, "done", SETTINGS, key=job.key, energy_eV=total_eV, finished_at_s=len(findings.tried))
        outcome = Outcome("", end.key, SPACE.group(end.metal, end.site))
        findings.tried[job] = findings.labels[end.key] = Seen(result, outcome)

    def missed(self) -> list[str]:
        """The groups whose best is not within the tolerance of their ground state."""
        best = {group: known_state(keys[0]) for group, keys in self.findings.ranked().items()}
        return [
            group
            for group in self.system.groups()
            if group not in best
            or energy_eV(best[group].key, self.model) > _ground_state_eV(best[group], self.model) + TOLERANCE_EV
        ]

    def overlap_probabilities(self) -> dict[str, float]:
        rng = np.random.default_rng(self.seed)
        found = competitions(self.system, self.findings, 600, rng)
        return {group: one.overlap_probability for group, one in found.items()}


def _ground_state_eV(of: PolaronState, model: Model) -> float:
    energies = landscape(of.metal, of.site, model)
    spins_eV = np.zeros(len(PLACEMENTS))
    for (metal, ligands, n, _), above_eV in model.other_spins_eV.items():
        if (metal, ligands) == (of.metal, len(of.site.ligands)):
            spins_eV[n] = min(spins_eV[n], above_eV)
    return min(energies.energies_eV(rows).min() + spin_eV for rows, spin_eV in zip(PLACEMENTS, spins_eV, strict=True))


def overlapping(model: Model, further: Iterable[str] = ()) -> set[str]:
    """The groups in which two oxidation states overlap, once every start and the `further` keys are relaxed."""
    windows: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for key in {*(start.key for start in SYSTEM.candidates()), *further}:
        end = known_state(end_of(key, model))
        windows[SPACE.group(end.metal, end.site)][len(end.polarons)].append(energy_eV(end.key, model))
    return {
        group
        for group, by_charge in windows.items()
        if any(min(one) <= max(other) and min(other) <= max(one) for one, other in combinations(by_charge.values(), 2))
    }


def measure(seed: int, scaled: bool) -> dict[str, Any]:
    model = PLANTED.scaled(np.random.default_rng(seed)) if scaled else PLANTED
    campaign = Campaign(model, seed).run()
    jobs, truth, chances = list(campaign.findings.tried), overlapping(model), campaign.overlap_probabilities()
    claimed = {group for group, chance in chances.items() if chance >= 0.5}
    # The search leaves the starts, and so may show an overlap that they do not.
    wider = overlapping(model, [*campaign.findings.labels, *(state.key for state, _ in SPACE.starts(every_spin=True))])
    return {
        "seed": seed,
        "scaled": scaled,
        "jobs": len(jobs),
        "retries": sum(bool(job.variant) for job in jobs),
        "neutral_of_first_30": sum("_none_" in job.key for job in jobs[:30]),
        "missed": campaign.missed(),
        "overlaps": len(truth),
        "overlaps_missed": sorted(truth - claimed),
        "overlaps_wrongly_claimed": sorted(claimed - wider),
        "overlap_brier_score": round(np.mean([(p - (group in wider)) ** 2 for group, p in chances.items()]), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scaled", action="store_true", help="scale each coefficient by 0.7-1.3, anew for each seed")
    parser.add_argument("--out", type=Path, help="a file to add each seed's line to")
    options = parser.parse_args()
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        print(line := json.dumps(measure(seed, options.scaled)), flush=True)
        if options.out:
            with options.out.open("a") as file:
                print(line, file=file)
    print(f"Synthetic lattice model, not DFT; {time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
