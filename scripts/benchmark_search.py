"""Measure the planner and its surrogate on energy tables.

    calculations TABLE…  until every group is within 0.05 eV of its minimum, to the end of a batch of 8
    stopping TABLE…      where the planner stops by itself, and whether its probabilities hold
    accuracy TABLE…      errors with whole clusters held out
    speed TABLE          CPU time of one planning round, beside the peers'
    scale                CPU time and memory of one round with 130,000 candidates and 5,000 results

The tables:

    CuNi        604 VASP single points in 36 groups (cuni13/single_points_unique.csv). The terms were chosen on it.
    CHGNet      all 13,216 CuNi complexes in 42 groups (cuni13-chgnet/energies.csv); not DFT, and not blind
    AgPt, AuRh  158 GPAW single points each in 12 groups, without spin (scripts/results/, by make_dft_table.py)
    SevenNet    Ag-Ni, Ag-Rh, Au-Pt, Co-Pt, Ir-Pt and Ni-Pd, each with the 479 rows that hold its space's close rivals
                (make_search_tables.py --calculator sevennet --low); not DFT

AuRh and the six of SevenNet are blind: they were first read after the last change to the model, which was developed on
CuNi and on 14 other pairs from SevenNet. The built-in guesses are fitted to CHGNet's energies of 16 pairs, which may
include some of the six. The first picks follow those guesses, so seeds differ less than random starts would.

BoTorch and CHGNet need PyTorch, which is no dependency of catsieve.
"""

import argparse
import resource
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from search_peers import BATCH, PEERS, Peer

from catsieve.campaign.search import SearchConfig
from catsieve.learn.validation import Scores
from catsieve.records import Findings, Job, Outcome, Result, Seen
from catsieve.search.planner import plan
from catsieve.search.replay import Replayer
from catsieve.search.surrogate import held_out
from catsieve.search.table_rows import findings_in
from catsieve.systems.alloys.config import ClustersConfig
from catsieve.systems.registry import build_system

TOLERANCE_EV = SearchConfig().tolerance_eV
MOST = 400
BINS = (0.0, 0.5, 0.8, 0.95, 0.99, 1.001)


def spread(counts: Sequence[float]) -> str:
    return f"median {np.median(counts):g} ({min(counts):g}–{max(counts):g}, {len(counts)} seeds)"


def calculations(options: argparse.Namespace) -> None:
    for path in options.tables:
        replayer = Replayer(path)
        prior = replayer.prior(options.prior) if options.prior else None
        runs = [
            replayer.run(SearchConfig(seed=seed, stop=False), BATCH, MOST, prior, options.barrier, until_found=True)
            for seed in range(options.seeds)
        ]
        print(f"{path.name}: floor {len(runs[0].groups)}, random {runs[0].random_found_after[-1]}")
        print(f"  catsieve: {spread([run.all_found_after or np.inf for run in runs])}", flush=True)
        for name in options.peer:
            peer = Peer(replayer, PEERS[name])
            counts = [peer.calculations(seed, TOLERANCE_EV, MOST) for seed in range(options.peer_seeds)]
            print(f"  {name}: {spread(counts)}", flush=True)


def stopping(options: argparse.Namespace) -> None:
    claims = []
    for path in options.tables:
        replayer = Replayer(path)
        prior = replayer.prior(options.prior) if options.prior else None
        run = partial(replayer.run, batch=BATCH, prior=prior, barrier=options.barrier)
        runs = [run(SearchConfig(seed=seed), max_calculations=MOST) for seed in range(options.seeds)]
        groups = [group for one in runs for group in one.groups]
        stated = [group.probability for group in groups if group.probability is not None]
        right = np.mean([group.found_after is not None for group in groups])
        print(
            f"{path.name}: stops after {spread([len(one.order) for one in runs])}; groups right {right:.1%}, "
            f"stated {np.mean(stated):.1%} (of {len(stated)} groups; {len(groups) - len(stated)} unconfirmed); "
            f"all right in {sum(one.groups_right == len(one.groups) for one in runs)} runs",
            flush=True,
        )
        # Half-way, where more groups are still in doubt, the probabilities are put to a harder test.
        for seed in range(options.seeds if options.calibration else 0):
            groups += run(SearchConfig(seed=seed), max_calculations=len(runs[0].groups)).groups
        claimed = [group for group in groups if group.calculations and group.probability is not None]
        claims += [(group.probability, group.found_after is not None) for group in claimed]
    stated, right = np.array(claims).T
    for number in np.unique(bins := np.digitize(stated, BINS)):
        some = bins == number
        print(f"  stated {stated[some].mean():.3f}, right {right[some].mean():.3f} ({some.sum()} claims)")


def accuracy(options: argparse.Namespace) -> None:
    for path in options.tables:
        replayer = Replayer(path)
        prior = replayer.prior(options.prior) if options.prior else None
        left_out = {replayer.given.keys[row] for row in options.without_row}
        findings = Findings({k: seen for k, seen in findings_in(replayer.given).labels.items() if k not in left_out})
        figures = []
        for seed in range(options.seeds):
            held = held_out(replayer.system, findings, prior, options.folds, seed)
            assert held is not None
            scores = Scores.of(held.true_eV, held.predicted_eV, held.sigma_eV)
            figures.append((scores.mae, scores.coverage90, Scores.of(held.true_eV, held.baseline_eV).mae))
        mae, coverage, baseline = np.mean(figures, axis=0)
        print(
            f"{path.name}: MAE {mae:.4f} ± {np.std(figures, axis=0)[0]:.4f} eV over {options.seeds} fold seeds; "
            f"90% intervals cover {coverage:.1%}; without learning {baseline:.3f} eV"
        )


def cpu_s(work: Callable[[], object]) -> float:
    started_s = time.process_time()
    work()
    return time.process_time() - started_s


def speed(options: argparse.Namespace) -> None:
    """Ours is timed on the campaign's own System, so that describing every candidate counts."""
    replayer = Replayer(options.tables[0])
    every, keys = findings_in(replayer.given).labels, list(replayer.row_of)
    for results in (56, 112):
        order = replayer.run(SearchConfig(stop=False), max_calculations=results).order
        findings = Findings({key: every[key] for key in (replayer.given.keys[row] for row in order)})
        rounds = {"catsieve": partial(plan, replayer.given.system, findings, [], BATCH, SearchConfig(stop=False))}
        asked = [keys.index(key) for key in findings.labels]
        rounds |= {name: partial(Peer(replayer, PEERS[name]).next_batch, asked, 0) for name in options.peer}
        for name, work in rounds.items():
            print(f"{results} results, {name}: {np.median([cpu_s(work) for _ in range(6)][1:]):.3f} CPU-s a round")


def scale(options: argparse.Namespace) -> None:
    """The energies are invented: the System's own guess, a random linear function of its descriptors, and noise."""
    compositions = ("Cu5Ni4Pt4", "Cu8Ni3Pt2", "Cu2Ni9Pt2", "Cu1Ni2Pt10", "Cu6Ni7")
    system = build_system(ClustersConfig(metals=("Cu", "Ni", "Pt"), compositions=compositions))
    candidates, rng = system.candidates(), np.random.default_rng(0)
    known = [candidates[index] for index in rng.permutation(len(candidates))[:5000]]
    features = system.describe([candidate.key for candidate in known])
    weights = [1.0 if name.endswith("_eV") else rng.normal(0, 0.02) * (name != "cluster") for name in features.names]
    energies_eV = features.values @ weights + rng.normal(0, 0.03, len(known))
    labels = {
        one.key: Seen(Result(one.key, "done", {}, key=one.key, energy_eV=energy), Outcome("", one.key, one.group))
        for one, energy in zip(known, energies_eV, strict=True)
    }
    findings = Findings(labels, {}, {Job(key): seen for key, seen in labels.items()})
    taken_s = cpu_s(partial(plan, system, findings, [], BATCH, SearchConfig()))
    peak_GB = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(candidates):,} candidates, {len(known):,} results: {taken_s:.1f} CPU-s, peak {peak_GB:.2f} GB")


def main() -> None:
    measures = {measure.__name__: measure for measure in (calculations, stopping, accuracy, speed, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument(
        "tables", nargs="*", type=Path, default=[Path("../shared/datasets/cuni13/single_points_unique.csv")]
    )
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--prior", help="a table or a calculator")
    parser.add_argument("--no-barrier", dest="barrier", action="store_false", help="replace each job as it ends")
    parser.add_argument("--peer", action="append", default=[], choices=PEERS)
    parser.add_argument("--peer-seeds", type=int, default=10)
    parser.add_argument("--calibration", action="store_true", help="also check the probabilities half-way")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--without-row", type=int, action="append", default=[], help="counted from 0")
    options = parser.parse_args()
    measures[options.measure](options)


if __name__ == "__main__":
    main()
