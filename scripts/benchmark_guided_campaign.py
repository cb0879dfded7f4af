"""Force calls of a whole search, with and without a guide. CHGNet stands in for DFT, and SevenNet-0 is the guide.

The space is HCOO and COOH on six-atom CuNi octahedra. BFGS on every start gives the known answer: each group's lowest
energy, whatever the start became. A method has found a minimum once it holds a converged energy within 0.05 eV of it.
Relaxations are kept in scripts/results/guide-campaign.json, and those of the guided campaign in a store under WORK.

    python scripts/benchmark_guided_campaign.py WORK
"""

import argparse
import json
import shutil
import statistics
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from search_peers import BATCH, BoTorch, Peer

from catsieve.campaign.search import SearchConfig
from catsieve.engines.ase.config import AseConfig
from catsieve.engines.guide.config import GuideConfig
from catsieve.engines.guide.minimiser import Minimiser
from catsieve.engines.guide.potential import Potential
from catsieve.records import Attempt, Findings, Job, Outcome, Recipe, Result, Seen
from catsieve.search.planner import plan
from catsieve.search.replay import Replayer
from catsieve.store import Store
from catsieve.systems.alloys.config import ClustersConfig
from catsieve.systems.energy_tables import read_energy_table
from catsieve.systems.registry import build_system

KEPT = Path(__file__).parent / "results" / "guide-campaign.json"
SPACE = ClustersConfig.model_validate(
    {
        "shape": {"octahedron": [2, 0]},
        "compositions": ["Cu4Ni2", "Cu3Ni3", "Cu2Ni4"],
        "modes": ["HCOO-bridge", "COOH-atop"],
        "reference_jobs": "none",
    }
)
SYSTEM = build_system(SPACE)
GROUP = {candidate.key: candidate.group for candidate in SYSTEM.candidates() if candidate.group}
PLAIN = {"calculator": "chgnet", "fmax_eV_per_A": 0.05}
TOLERANCE_EV = 0.05
SEEDS = 3
PLANNED_AT_ONCE = 6
TAUGHT_BY, GUIDED_JOBS = 20, 30

Row = tuple[str, float, int]
"""A key, its relaxed energy and the force calls that it took."""


class Relaxations:
    def __init__(self, work: Path) -> None:
        self.work = work
        self.kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}

    def row(self, kind: str, key: str) -> Row:
        """`kind` is bfgs, guided, potential, or after potential."""
        rows = self.kept.setdefault(kind, {})
        if key not in rows:
            recipe = SYSTEM.recipe(Job(key))
            if kind in ("potential", "after potential"):
                recipe, rows[key] = relaxed_by_potential(recipe)
            if kind != "potential":
                result = self._run(PLAIN | {"guide": "sevennet"} if kind == "guided" else PLAIN, key, recipe)
                assert result.status == "done", result.reason
                rows[key] = round(result.energy_eV, 4), result.force_calls
            KEPT.write_text(json.dumps(self.kept) + "\n")
        return key, *rows[key]

    def _run(self, section: dict, key: str, recipe: Recipe) -> Result:
        engine, folder = AseConfig.model_validate(section).build(), self.work / "job"
        attempt = Attempt(key, Job(key), recipe, section, engine.settings(recipe), store="../results")
        shutil.rmtree(folder, ignore_errors=True)
        engine.write(folder, attempt)
        engine.run(folder, attempt)
        result = engine.read(folder, attempt)
        if "guide" in section:
            Store(self.work / "results").add([result])
        return result


def relaxed_by_potential(recipe: Recipe) -> tuple[Recipe, tuple[float, int]]:
    atoms = recipe.structure.to_atoms()
    potential = Potential(GuideConfig(calculator="sevennet").load(), atoms)
    positions_A = Minimiser(potential.free).run(potential, potential.at(atoms.positions), 0.05, 200)
    relaxed = replace(recipe, structure=replace(recipe.structure, positions_A=positions_A))
    return relaxed, (round(potential(positions_A)[0], 4), 0)


def calls_to_find(rows: Iterable[Row], minima_eV: dict[str, float]) -> float:
    """Up to the job that finds the last minimum; infinite if there is none."""
    missing, total = set(minima_eV), 0
    for key, energy_eV, calls in rows:
        total += calls
        if energy_eV <= minima_eV[GROUP[key]] + TOLERANCE_EV:
            missing.discard(GROUP[key])
        if not missing:
            return total
    return np.inf


def searched(relaxations: Relaxations, kind: str, seed: int) -> Iterable[Row]:
    """The jobs that catsieve's planner asks for, in order."""
    labels: dict[str, Seen] = {}
    while True:
        findings = Findings(dict(labels), {}, {Job(key): seen for key, seen in labels.items()})
        picks = plan(SYSTEM, findings, [], PLANNED_AT_ONCE, SearchConfig(seed=seed, stop=False)).picks
        if not picks:
            return
        for pick in picks:
            key, energy_eV, _ = row = relaxations.row(kind, pick.job.key)
            result = Result(key, "done", {"engine": "table"}, key=key, energy_eV=energy_eV)
            labels[key] = Seen(result, Outcome("as asked", key, GROUP[key]))
            yield row


def searched_by_botorch(table: list[Row], seed: int) -> Iterable[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        path.write_text("key,energy_eV\n" + "".join(f"{key},{energy_eV}\n" for key, energy_eV, _ in table))
        peer = Peer(Replayer(read_energy_table(path, SYSTEM)), BoTorch())
    asked: list[int] = []
    batch = np.random.default_rng(seed).permutation(len(table))[:BATCH].tolist()
    while batch:
        yield from (table[peer.rows[place]] for place in batch)
        asked += batch
        batch = peer.next_batch(asked, seed)


def best_by_potential(relaxations: Relaxations, minima_eV: dict[str, float]) -> tuple[int, int, bool]:
    """The least k that finds all minima, the calls of each group's k best, and whether any k does."""
    ranked = sorted(GROUP, key=lambda key: relaxations.row("potential", key)[1])
    by_group = [[key for key in ranked if GROUP[key] == group] for group in minima_eV]
    for k in range(1, max(map(len, by_group)) + 1):
        rows = [relaxations.row("after potential", key) for keys in by_group for key in keys[:k]]
        if found := bool(np.isfinite(calls_to_find(rows, minima_eV))):
            break
    return k, sum(calls for _, _, calls in rows), found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    relaxations = Relaxations(parser.parse_args().work)
    table = [relaxations.row("bfgs", key) for key in GROUP]
    minima_eV = {group: min(row[1] for row in table if GROUP[row[0]] == group) for group in sorted({*GROUP.values()})}
    print(f"{len(table)} starts in {len(minima_eV)} groups; BFGS on all takes {sum(row[2] for row in table)} calls.")

    guided: list[Row] = []
    for row in searched(relaxations, "guided", 0):
        guided.append(row)
        if len(guided) >= GUIDED_JOBS and np.isfinite(calls_to_find(guided, minima_eV)):
            break
    for first, last in ((0, 10), (10, TAUGHT_BY), (TAUGHT_BY, len(guided))):
        pairs = [(relaxations.row("bfgs", row[0]), row) for row in guided[first:last]]
        print(
            f"Jobs {first + 1} to {last}: BFGS {sum(plain[2] for plain, _ in pairs)} calls, "
            f"guided {sum(row[2] for _, row in pairs)}; "
            f"median ratio {statistics.median(plain[2] / row[2] for plain, row in pairs):.1f}; "
            f"{sum(row[1] > plain[1] + TOLERANCE_EV for plain, row in pairs)} end higher, "
            f"{sum(row[1] < plain[1] - TOLERANCE_EV for plain, row in pairs)} lower.",
            flush=True,
        )
    print("Force calls until all minima are found:")
    print("  catsieve with the guide:", calls_to_find(guided, minima_eV))
    plain = [calls_to_find(searched(relaxations, "bfgs", seed), minima_eV) for seed in range(SEEDS)]
    print("  catsieve without, by seed:", plain, flush=True)
    k, calls, found = best_by_potential(relaxations, minima_eV)
    print(f"  relax all with the potential, then the best {k}: {calls}", "" if found else "(misses some)", flush=True)
    peer = [calls_to_find(searched_by_botorch(table, seed), minima_eV) for seed in range(SEEDS)]
    print("  BoTorch with BFGS, by seed:", peer)


if __name__ == "__main__":
    main()
