"""Whether planted wrong energies become a settled answer, and how often right ones raise an alarm.

    python scripts/benchmark_slips.py TABLE… [--searches 3] [--planted 6] [--group KEY,KEY]

A table's energies stand in for the engine, and a recalculation gives the table's true value. A slip lowers one
energy until it leads its group, and is missed if it is never questioned. The limits were set before any table was run,
but the surrogate's amplitudes come partly from the CuNi tables, so the figures are not blind.

    whole table   every row is known, as after an import; a slip is planted on one row at a time
    searches      the campaign's own ledger and planner run until they stop: clean, and with a slip in one early job
    search ends   a slip is planted on each job of a clean search in turn, without the later jobs of its group,
                  which the slip would have made needless
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import Enum, auto
from pathlib import Path

import numpy as np

from catsieve.campaign.contradictions import contradictions, cross_check
from catsieve.campaign.folder import open_campaign
from catsieve.campaign.ledger import Ledger
from catsieve.records import Job, Result
from catsieve.search.answers import answers
from catsieve.search.proposal import next_plan
from catsieve.search.replay import Replayer
from catsieve.systems.energy_tables import read_energy_table

BATCH = 8
SLIPS_EV = (1.0, 2.0, 5.0)
MOST_ROWS = 60


class Fate(Enum):
    NOT_BEST = auto()
    CAUGHT = auto()
    MARKED = auto()
    """Missed, but `status` says that nothing could check it."""
    MISSED = auto()


@dataclass(frozen=True)
class Search:
    paid: list[str]
    """The keys in their order, without recalculations."""
    recalculations: int
    slip_is_settled_best: bool
    unsettled: int


class Bench:
    def __init__(self, path: Path, group: list[str]) -> None:
        replayer = Replayer(read_energy_table(path, group=group))
        self.system, self.groups = replayer.system, replayer.group_of
        # No job is run, and adsorption energies may be ranked across slabs of different cells.
        recipe = self.system.recipe(Job(self.system.examples()[0]))
        vars(self.system)["recipe"] = lambda job, start=None: recipe
        self.true_eV = {key: float(replayer.given.energies_eV[row]) for key, row in replayer.row_of.items()}

    def fate(self, known_eV: Mapping[str, float], key: str, slip_eV: float) -> Fate:
        planted_eV = {**known_eV, key: known_eV[key] - slip_eV}
        if min((one for one in planted_eV if self.groups[one] == self.groups[key]), key=planted_eV.get) != key:
            return Fate.NOT_BEST
        confirmed: set[str] = set()
        # An alarm on another row ends in that row's confirmation, after which the slip is looked at again.
        while key not in (check := cross_check(self.system, planted_eV, self.groups, confirmed)).contradictions:
            if not check.contradictions:
                return Fate.MARKED if key in check.unchecked else Fate.MISSED
            confirmed |= check.contradictions.keys()
        return Fate.CAUGHT

    def search(self, seed: int, slipped_job: int = -1, slip_eV: float = 0.0) -> Search:
        with tempfile.TemporaryDirectory() as folder:
            config = {"system": {"kind": "clusters"}, "engine": {"calculator": "emt"}, "search": {"seed": seed}}
            Path(folder, "campaign.yaml").write_text(json.dumps(config))
            campaign = open_campaign(folder)
            vars(campaign)["system"] = self.system
            ledger, paid, results = Ledger(campaign), [], []
            while picks := next_plan(ledger, [], BATCH).picks:
                for job in (pick.job for pick in picks):
                    off_eV = -slip_eV if len(paid) == slipped_job and not job.variant else 0.0
                    paid += [] if job.variant else [job.key]
                    facts = {"energy_eV": self.true_eV[job.key] + off_eV, "campaign_settings": campaign.settings}
                    name = f"slip{len(results)}" if off_eV else f"job{len(results)}"
                    results.append(
                        Result(name, "done", campaign.settings, **asdict(job), **facts, finished_at_s=len(results))
                    )
                campaign.store.add(results[-len(picks) :])
                ledger.refresh()
            found, labels = answers(ledger).values(), ledger.findings().labels
            wrong = any(one.settled and labels[one.key].result.id.startswith("slip") for one in found)
            return Search(paid, len(results) - len(paid), wrong, sum(not one.settled for one in found))


def share(fates: list[Fate]) -> str:
    counts = Counter(fates)
    text = f"{counts[Fate.MISSED] + counts[Fate.MARKED]} of {len(fates) - counts[Fate.NOT_BEST]}"
    return text + (f" ({counts[Fate.MARKED]} marked as unchecked)" if counts[Fate.MARKED] else "")


def measure(path: Path, options: argparse.Namespace) -> None:
    bench, rng = Bench(path, options.group), np.random.default_rng(options.first_seed)
    alarms = contradictions(bench.system, bench.true_eV, bench.groups)
    print(f"{path.name}: {len(bench.true_eV)} structures in {len(set(bench.groups.values()))} groups")
    print(f"  whole table, alarms: {len(alarms)}", *(f"\n    {key} {one}" for key, one in list(alarms.items())[:5]))
    rows = rng.permutation(list(bench.true_eV))[: options.rows].tolist()
    for slip_eV in SLIPS_EV:
        fates = [bench.fate(bench.true_eV, key, slip_eV) for key in rows]
        print(f"  whole table, slips of {slip_eV:g} eV that lead their group unnoticed: {share(fates)}", flush=True)
    if not options.searches:
        return

    seeds = range(options.first_seed, options.first_seed + options.searches)
    clean = [bench.search(seed) for seed in seeds]
    jobs, again = (sum(counts) for counts in zip(*((len(one.paid), one.recalculations) for one in clean), strict=True))
    print(f"  clean searches: {again} recalculations beside {jobs} jobs; {sum(o.unsettled for o in clean)} unsettled")
    for slip_eV in SLIPS_EV:
        fates = []
        for paid in (one.paid for one in clean):
            for at in rng.permutation(len(paid))[: options.jobs].tolist():
                key = paid[at]
                kept = [*paid[: at + 1], *(one for one in paid[at + 1 :] if bench.groups[one] != bench.groups[key])]
                fates.append(bench.fate({one: bench.true_eV[one] for one in kept}, key, slip_eV))
        print(f"  search ends, slips of {slip_eV:g} eV that lead their group unnoticed: {share(fates)}", flush=True)
    early = len(clean[0].paid) * 2 // 3
    planted = [
        bench.search(options.first_seed + run, int(rng.integers(early)), SLIPS_EV[run % len(SLIPS_EV)])
        for run in range(options.planted)
    ]
    print(
        f"  searches whose slip is a settled best: {sum(one.slip_is_settled_best for one in planted)} of {len(planted)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=MOST_ROWS, help="rows of the whole table to plant a slip on")
    parser.add_argument("--jobs", type=int, default=200, help="jobs of each clean search to plant a slip on")
    parser.add_argument("--searches", type=int, default=3, help="clean searches")
    parser.add_argument("--planted", type=int, default=6, help="searches with a slip")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--group", type=lambda text: text.split(","), default=[], help="for a structure file")
    options = parser.parse_args()
    for path in options.tables:
        measure(path, options)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
