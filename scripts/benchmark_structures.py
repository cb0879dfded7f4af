"""The planner against its peers on real relaxations of adsorbates on alloy slabs.

    python scripts/benchmark_structures.py DATASETS --group slab,adsorbate --part held-back --batch 32

Waste is the number of calculations until 90% of the groups have their minimum, less one for each such group. Every
method takes batches of one size. Extra-Trees and BoTorch get catsieve's descriptors of the site and its guessed
energies, start at random, and then take each group's largest expected improvement. `--potential` adds that
potential's own order and the planner with it as a prior; its single points are kept under `--cache`.

BoTorch's hyperparameters are fitted in each round on at most 400 results, in at most 60 steps from those of the round
before; it predicts from all results. Rows are added to scripts/results/structures.jsonl, and none is run twice.
"""

import argparse
import json
import math
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from search_peers import BOTORCH_ROWS, BoTorch, Model, extra_trees, in_turns
from structure_sets import ALLOYS, HELD_BACK

from catsieve.campaign.search import PriorConfig, SearchConfig
from catsieve.learn.improvement import expected_improvement
from catsieve.search.prior import from_calculator
from catsieve.search.prior_calculator import PriorCalculator
from catsieve.search.replay import Replayer
from catsieve.search.surrogate import Prior
from catsieve.systems.energy_tables import read_energy_table

RESULTS = Path(__file__).parent / "results" / "structures.jsonl"
TOLERANCE_EV, SHARE = 0.05, 0.9
# Mere names, and the host's own order, which is no part of an adsorption energy.
_NOT_OF_THE_SITE = (
    "host",
    "start",
    "adsorbate",
    "ensemble",
    "atoms",
    "bonds",
    "far pairs",
    "layers",
    "strain",
    "shape",
    "cohesion",
)


def replayer_of(options: argparse.Namespace) -> Replayer:
    given = read_energy_table(options.datasets / ALLOYS, group=options.group.split(","))
    alloy, slab = (np.array(given.table.texts(name)) for name in ("alloy", "slab"))
    held_back = np.isin(alloy, list(HELD_BACK))
    kept = {"all": np.ones(len(alloy), dtype=bool), "held-back": held_back, "development": ~held_back}[options.part]
    if options.slabs:
        kept &= np.isin(slab, np.random.default_rng(0).permutation(np.unique(slab[kept]))[: options.slabs])
    # A row without a group is no candidate.
    left = set(np.array(given.keys)[kept])
    return Replayer(
        replace(
            given, groups=[group if key in left else None for key, group in zip(given.keys, given.groups, strict=True)]
        )
    )


class Comparison:
    def __init__(self, replayer: Replayer, batch: int, most: int) -> None:
        self.replayer, self.batch, self.most = replayer, batch, most
        self.keys, self.rows = list(replayer.row_of), np.array(list(replayer.row_of.values()))
        self.group = np.unique([replayer.group_of[key] for key in self.keys], return_inverse=True)[1]
        self.needed = math.ceil(SHARE * (self.group.max() + 1))

    def waste(self, rows: list[int]) -> float:
        return np.sort(self.replayer.found_after(rows, TOLERANCE_EV))[self.needed - 1] - self.needed

    def outcome(self, rows: list[int]) -> dict[str, object]:
        waste, found = self.waste(rows), int(np.isfinite(self.replayer.found_after(rows, TOLERANCE_EV)).sum())
        return {
            "waste": waste if np.isfinite(waste) else f"over {len(rows) - self.needed}",
            "asked": len(rows),
            "found": found,
        }

    def planner(self, seed: int, prior: Prior | None, stop: bool) -> dict[str, object]:
        search = SearchConfig(seed=seed, stop=stop)
        run = self.replayer.run(search, self.batch, self.most, prior, until_found=0.0 if stop else SHARE)
        stated = np.mean([group.probability or 0 for group in run.groups])
        return self.outcome(list(run.order)) | ({"stated": round(stated, 3), "stop": run.stop} if stop else {})

    def peer(self, model: Model, seed: int) -> dict[str, object]:
        features = self.replayer.system.describe(self.keys)
        column = dict(zip(features.names, features.values.T, strict=True))
        adsorbates = (column["adsorbate"][:, None] == np.unique(column["adsorbate"])).astype(float)
        numbers = [one for name, one in column.items() if not name.startswith(_NOT_OF_THE_SITE) and np.ptp(one) > 1e-6]
        x = np.column_stack([*numbers, adsorbates])
        x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
        asked = np.random.default_rng(seed).permutation(len(x))[: self.batch].tolist()
        while not np.isfinite(self.waste(self.rows[asked])) and len(asked) < self.most:
            y = self.replayer.given.energies_eV[self.rows[asked]]
            mean, sigma = model(x[asked], y, x, seed)
            best = np.full(self.group.max() + 1, mean.max() + 100)  # a group without a result has everything to gain
            np.minimum.at(best, self.group[asked], y)
            order = np.argsort(-expected_improvement(mean, sigma, best[self.group], minimise=True), kind="stable")
            asked += in_turns(order[~np.isin(order, asked)], self.group)[: self.batch].tolist()
        return self.outcome(self.rows[asked].tolist())

    def potential(self, calculator: PriorCalculator) -> dict[str, object]:
        """The better of two orders: the groups in turns, or all by their height above their group's lowest."""
        hosts = [makeup.host for key in self.keys if (makeup := self.replayer.system.makeup(key))]
        known_eV = calculator.energies_eV([*self.keys, *hosts])
        cheap_eV = np.array([known_eV[key] - known_eV[host] for key, host in zip(self.keys, hosts, strict=True)])
        lowest_eV = np.full(self.group.max() + 1, np.inf)
        np.minimum.at(lowest_eV, self.group, cheap_eV)
        order = np.argsort(cheap_eV - lowest_eV[self.group], kind="stable")
        return {"waste": min(self.waste(self.rows[one]) for one in (order, in_turns(order, self.group)))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--group", default="slab,adsorbate")
    parser.add_argument("--part", choices=("all", "held-back", "development"), default="all")
    parser.add_argument("--slabs", type=int, help="take only so many slabs, at random")
    parser.add_argument("--methods", default="catsieve,extra-trees,botorch", help="also `alone`: until it stops")
    parser.add_argument("--potential")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--most", type=int, default=4000, help="calculations")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()

    replayer = replayer_of(options)
    comparison = Comparison(replayer, options.batch, options.most)
    methods = {"extra-trees": lambda seed: comparison.peer(extra_trees, seed)}
    methods["botorch"] = lambda seed: comparison.peer(BoTorch(BOTORCH_ROWS), seed)
    methods["catsieve"] = lambda seed: comparison.planner(seed, None, stop=False)
    methods["alone"] = lambda seed: comparison.planner(seed, None, stop=True)
    if options.potential:
        config = PriorConfig(calculator=options.potential, calls=20_000)
        calculator = PriorCalculator(replayer.system, config, replayer.system.recipe, options.cache)
        prior = from_calculator(replayer.system, calculator)
        methods["potential"] = lambda seed: comparison.potential(calculator)
        methods["with-prior"] = lambda seed: comparison.planner(seed, prior, stop=False)
        methods["alone-with-prior"] = lambda seed: comparison.planner(seed, prior, stop=True)
    case = {name: vars(options)[name] for name in ("group", "part", "slabs", "batch")}
    case |= {"structures": len(comparison.keys), "groups": len(replayer.system.groups())}
    for name in filter(None, options.methods.split(",")):
        for seed in range(options.seeds):
            row = case | {"method": name, "seed": seed}
            if any(row.items() <= json.loads(line).items() for line in RESULTS.read_text().splitlines()):
                continue
            began_s = time.process_time()
            outcome = methods[name](seed) | {"cpu_s": round(time.process_time() - began_s, 1)}
            print(line := json.dumps(row | outcome), flush=True)
            with RESULTS.open("a") as results:
                results.write(line + "\n")


if __name__ == "__main__":
    main()
