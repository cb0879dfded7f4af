"""Published DFT+U energies of polarons, replayed with the planner, with BoTorch and in random order.

    python scripts/benchmark_polarons.py TiO2|SrTiO3|CeO2 [--seeds 10] [--data FOLDER] [--out FILE]

TiO2(110) and SrTiO3(001) are PolConfML (Birschitzky et al., npj Comput. Mater. 8, 125 (2022)), with a group for each
number of defects. It has no positions, only each polaron's class of site and its distances to the nearest polarons
and defects. Those go into the surrogate's own columns and terms; the count of anions stays empty.
CeO2(111) is 24 vacancy cells of Zhang et al., arXiv:2406.15956, with a group for each layer of the vacancy. They are
identified and described by `kind: polarons` itself.

A group is right within 0.05 eV of its lowest row, and calculations count to the end of their batch. BoTorch's
SingleTaskGP gets the same columns without the guessed energies, and takes the highest expected improvement.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ase.io import read
from search_peers import BOTORCH_ROWS, BoTorch, in_turns

from catsieve.campaign.search import SearchConfig
from catsieve.features import Features
from catsieve.learn.improvement import expected_improvement
from catsieve.records import Candidate, Findings, Job, Outcome, Result, Seen, Structure
from catsieve.search.planner import plan
from catsieve.systems.base import System
from catsieve.systems.polarons.config import PolaronsConfig
from catsieve.systems.polarons.surrogate import ATOM, Placements, features
from catsieve.systems.registry import build_system
from catsieve.tables import read_table

TOLERANCE_EV = 0.05
RANDOM_ORDERS = 1001
# For each block of the authors' columns: whether it holds defects or polarons, and its cutoff in Å.
BLOCKS = {"TiO2": [(False, 15)] * 9 + [(True, 12)], "SrTiO3": [(False, 13), (True, 13)] * 3}


@dataclass
class Rows(System):
    """A table as a System. A key is a row's number. It holds no energy."""

    features: Features
    group: np.ndarray
    batch: int

    def groups(self) -> list[str]:
        return list(map(str, np.unique(self.group)))

    def candidates(self) -> list[Candidate]:
        return [self.candidate(str(row)) for row in range(len(self.group))]

    def candidate(self, key: str) -> Candidate:
        return Candidate(key, str(self.group[int(key)]))

    def examples(self) -> list[str]:
        return ["0"]

    def describe(self, keys: Sequence[str]) -> Features:
        rows = list(map(int, keys))
        return replace(self.features, values=self.features.values[rows], families=self.features.families[rows])


def polconfml(folder: Path, host: str) -> tuple[Rows, np.ndarray]:
    states, polarons = (read_table(folder / f"polconfml/{host}_{part}.csv") for part in ("configurations", "polarons"))
    closeness = np.column_stack([polarons.numbers(name) for name in polarons.columns if name.startswith("f")])
    is_defect, cutoff_A = np.repeat(BLOCKS[host], closeness.shape[1] // len(BLOCKS[host]), axis=0).T
    distances_A = np.where(closeness > 0, cutoff_A * np.arccos(2 * closeness - 1) / np.pi, np.inf)
    sites, defects = np.array(polarons.texts("site")), states.numbers("n_defects").astype(int)
    kinds, layers, parts = sites[:, None] == np.unique(sites), np.array([int(site[1]) for site in sites]), []
    for config, count in zip(states.numbers("config"), defects, strict=True):
        own = np.flatnonzero(polarons.numbers("config") == config)[None]
        to_defects_A, apart_A = (distances_A[own][..., is_defect == kind] for kind in (1, 0))
        placements = Placements(kinds[own], layers[own], 0 * own, to_defects_A, apart_A, own.size / count)
        atom = dict.fromkeys(ATOM, 0) | {"composition": count, "site": count, "polarons": own.size, "placement": config}
        parts.append(placements.blocks() | {name: np.array([value]) for name, value in atom.items()})
    blocks = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Rows(features(blocks, defects), defects, batch=8), states.numbers("energy_eV")


def ceria(folder: Path) -> tuple[Rows, np.ndarray]:
    table = read_table(folder / "ceria111-vacancy-polarons/configurations.csv")
    pristine, *cells = read(folder / "ceria111-vacancy-polarons/structures.extxyz.gz", ":")
    layers = table.numbers("vacancy_layer").astype(int)
    defects = {
        f"layer-{one}": {"remove": [int(table.numbers("vacancy_site")[layers == one][0])]} for one in set(layers)
    }
    with tempfile.TemporaryDirectory() as scratch:
        pristine.write(slab := Path(scratch) / "slab.extxyz")
        system = build_system(PolaronsConfig(slab=slab, cation="Ce", defects=defects))
    keys = [system.identify(Structure.from_atoms(cell), cell.get_initial_magnetic_moments()).key for cell in cells]
    assert len(set(keys)) == len(layers), keys
    return Rows(system.describe(keys), layers, batch=1), table.numbers("e_vac")


def found_after(rows: Rows, energies_eV: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """For each group, how many of these rows it takes to come within the tolerance; infinite if they never do."""
    group, asked_eV, after = rows.group[list(order)], energies_eV[list(order)], []
    for one in np.unique(rows.group):
        hits = np.flatnonzero((group == one) & (asked_eV <= energies_eV[rows.group == one].min() + TOLERANCE_EV + 1e-9))
        after.append(np.ceil((hits[0] + 1) / rows.batch) * rows.batch if len(hits) else np.inf)
    return np.array(after)


def planner(rows: Rows, energies_eV: np.ndarray, seed: int) -> dict[str, float]:
    """It runs to its own end, and beyond that only if a minimum is still missing."""
    labels: dict[str, Seen] = {}
    figures = {}
    for stop in (True, False):
        while stop or np.isinf(found_after(rows, energies_eV, list(map(int, labels)))).any():
            findings = Findings(dict(labels), {}, {Job(key): seen for key, seen in labels.items()})
            if not (picks := plan(rows, findings, [], rows.batch, SearchConfig(seed=seed, stop=stop)).picks):
                break
            for key in (pick.job.key for pick in picks):
                result = Result(key, "done", {}, key=key, energy_eV=energies_eV[int(key)])
                labels[key] = Seen(result, Outcome("as listed", key, rows.candidate(key).group))
        after = found_after(rows, energies_eV, list(map(int, labels)))
        figures |= {"stops_after": len(labels), "right_at_the_stop": int(np.isfinite(after).sum())} if stop else {}
    return figures | {"catsieve": after.max()}


def peer(rows: Rows, energies_eV: np.ndarray, seed: int) -> float:
    """The first batch has a random row of each group. Each later one takes the best row of as many groups as it can."""
    labels = (*ATOM, "placement", "coulomb_eV")
    x = rows.features.values[:, [name not in labels for name in rows.features.names]]
    group = np.unique(rows.group, return_inverse=True)[1]
    x = np.column_stack([x[:, np.ptp(x, axis=0) > 1e-6], group])
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    model = BoTorch(BOTORCH_ROWS)
    order = np.random.default_rng(seed).permutation(len(x))
    asked = in_turns(order, group)[: max(rows.batch, group.max() + 1)].tolist()
    while np.isinf(after := found_after(rows, energies_eV, asked).max()):
        y, best_eV = energies_eV[asked], np.full(group.max() + 1, np.inf)
        np.minimum.at(best_eV, group[asked], y)
        level_eV = (np.bincount(group[asked], y) / np.bincount(group[asked]))[group]
        mean_eV, sigma_eV = model(x[asked], y - level_eV[asked], x, seed)
        order = np.argsort(-expected_improvement(mean_eV + level_eV, sigma_eV, best_eV[group], minimise=True))
        asked += in_turns(order[~np.isin(order, asked)], group)[: rows.batch - len(asked) % rows.batch].tolist()
    return after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("host", choices=[*BLOCKS, "CeO2"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/datasets")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--out", type=Path, help="a file to add the line of results to")
    options = parser.parse_args()
    rows, energies_eV = ceria(options.data) if options.host == "CeO2" else polconfml(options.data, options.host)
    runs = [planner(rows, energies_eV, seed) for seed in range(options.seeds)]
    figures: dict[str, Any] = {name: [int(run[name]) for run in runs] for name in runs[0]}
    if not options.no_peer:
        figures["botorch"] = [int(peer(rows, energies_eV, seed)) for seed in range(options.seeds)]
    orders = (np.random.default_rng(seed).permutation(len(energies_eV)) for seed in range(RANDOM_ORDERS))
    figures["random"] = int(np.median([found_after(rows, energies_eV, order).max() for order in orders]))
    size = {"host": options.host, "rows": len(energies_eV), "groups": len(rows.groups()), "batch": rows.batch}
    if options.out:
        with options.out.open("a") as file:
            print(json.dumps(size | figures), file=file)
    print(size, f"{time.process_time():.0f} CPU seconds")
    for name, values in figures.items():
        print(f"{name}: median {np.median(values):g}; {values}")


if __name__ == "__main__":
    main()
