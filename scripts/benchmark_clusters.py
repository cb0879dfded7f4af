"""Figures of the cluster System: the formate gap, moves against a full list, and the cost of planning a huge space.

    python scripts/benchmark_clusters.py [gap] [moves] [large]

`gap` reads the 69 relaxed VASP energies of Stottko et al., which hold only one to four structures of each group.
`moves` runs the real planner to its own stop, in batches of 4, on EMT single points, which are smoother than DFT.
`large` plans 300 calculations in batches of 100 on Cu-Ni-Pt icosahedra of every composition.
"""

import argparse
import resource
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from ase.calculators.emt import EMT

from catsieve.campaign.search import SearchConfig
from catsieve.records import Findings, Job, Result, Seen
from catsieve.search.planner import plan
from catsieve.systems.alloys.config import ClustersConfig, ShapeConfig
from catsieve.systems.alloys.system import ClusterSystem
from catsieve.systems.energy_tables import read_energy_table
from catsieve.systems.registry import build_system

LISTABLE = [
    {"metals": ["Ag", "Au", "Cu"], "compositions": ["Ag4Au4Cu5", "Ag2Au7Cu4"], "modes": ["bare"]},
    {"metals": ["Cu", "Pt"], "compositions": ["Cu4Pt9", "Cu7Pt6", "Cu9Pt4"], "modes": ["H"]},
    {"metals": ["Au", "Pd"], "shape": {"octahedron": [3, 0]}, "compositions": ["Au9Pd10"], "modes": ["bare"]},
]


def gap(table: Path) -> None:
    read = read_energy_table(table)
    lowest_eV: dict[str, float] = {}
    for key, energy_eV in zip(read.keys, read.energies_eV, strict=True):
        candidate = read.system.candidate(key)
        group = str(candidate and candidate.group)
        lowest_eV[group] = min(energy_eV, lowest_eV.get(group, np.inf))
    for group in read.system.groups():
        if group.endswith("HCOO") and {group, other := group.replace("HCOO", "COOH")} <= lowest_eV.keys():
            print(f"{group.split()[0]}: formate lies {lowest_eV[other] - lowest_eV[group]:.2f} eV below carboxyl")


def emt(system: ClusterSystem) -> Callable[[str], float]:
    @cache
    def energy_eV(key: str) -> float:
        atoms = system.recipe(Job(key)).structure.to_atoms()
        atoms.pbc, atoms.calc = False, EMT()
        return atoms.get_potential_energy()

    return energy_eV


def search(
    system: ClusterSystem, energy_eV: Callable[[str], float], seed: int, batch: int, budget: float = np.inf
) -> tuple[Findings, float]:
    """The real planner, to its own stop or the budget. Also the CPU seconds of its slowest plan."""
    labels, tried, slowest_s = dict[str, Seen](), dict[Job, Seen](), 0.0
    while len(tried) < budget:
        began_s = time.process_time()
        picks = plan(system, Findings(labels, {}, tried), [], batch, SearchConfig(seed=seed)).picks
        slowest_s = max(slowest_s, time.process_time() - began_s)
        if not picks:
            break
        for job in (pick.job for pick in picks):
            result = Result(job.key, "done", {}, key=job.key, energy_eV=energy_eV(job.key), finished_at_s=len(tried))
            labels[job.key] = tried[job] = Seen(result, system.identify(system.recipe(job).structure, None, job.key))
    return Findings(labels, {}, tried), slowest_s


def moves(seeds: int) -> None:
    for config in LISTABLE:
        system = build_system(ClustersConfig.model_validate(config))
        energy_eV, listed = emt(system), system.candidates()
        minima_eV = {
            group: min(energy_eV(one.key) for one in listed if one.group == group) for group in system.groups()
        }
        system.listable = False
        runs = [search(system, energy_eV, seed, batch=4)[0] for seed in range(seeds)]
        misses_eV = np.array(
            [run.energy_eV(keys[0]) - minima_eV[group] for run in runs for group, keys in run.ranked().items()]
        )
        print(
            f"{system.shape.name} {', '.join(system.groups())}: {len(listed)} candidates; the minimum itself in "
            f"{(misses_eV < 1e-9).sum()} of {len(misses_eV)} searches, worst miss {misses_eV.max():.3f} eV; "
            f"median {np.median([len(run.tried) for run in runs]):g} calculations"
        )


def large() -> None:
    for shells in (3, 4):
        system = build_system(ClustersConfig(metals=("Cu", "Ni", "Pt"), shape=ShapeConfig(icosahedron=shells)))
        findings, slowest_s = search(system, emt(system), 0, batch=100, budget=300)
        print(
            f"{system.shape.name} CuNiPt: {system.count():.3e} candidates in {len(system.groups())} groups; up to "
            f"{len(findings.tried)} calculations, the slowest plan takes {slowest_s:.1f} CPU s and the process "
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["gap", "moves", "large"])
    parser.add_argument("--table", type=Path, default=Path("../shared/datasets/cuni13/relaxed.csv"))
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    parts = {"gap": lambda: gap(given.table), "moves": lambda: moves(given.seeds), "large": large}
    for name in given.parts:
        parts[name]()


if __name__ == "__main__":
    main()
