"""Accuracy, search quality and cost of the laboratory loop, on the 300 RWGS catalysts of Wang et al. (2023).

    python scripts/benchmark_lab.py accuracy|search|large [--data FOLDER]

`example` writes the synthetic sheet of the documentation again. Times are CPU seconds.

The paper's protocol on its own data (github.com/shinya-mine/RWGS_250C) is `catsieve lab train` with `--model paper
--splits 100 --descriptors Descriptors.xlsx`, and the `--columns` that this script names.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from catsieve.files import WORKFLOWS
from catsieve.lab.elements import ElementDescriptors, read_descriptors
from catsieve.lab.goals import Goal
from catsieve.lab.grid import CompositionGrid
from catsieve.lab.models import model_for
from catsieve.lab.search import Shortlist, search
from catsieve.lab.sheet import Sheet, read_sheet
from catsieve.lab.space import read_space
from catsieve.lab.train import validate, validate_forward
from catsieve.tables import write_table

SHEET, TARGET = "20220318_rwgs_250_dataset.xlsx", "CO formation rate_mmol min-1 gcat-1"
PAPER_COLUMNS = ["EN_Allred", "m.p.", "d_fus_H", "Density", "Group", "BG_Oxide", "Ox Num_Oxide", "Eads_CO2"]
RANDOM_CANDIDATES = 10_000_000
CHUNK = 8192


def accuracy(sheet: Sheet, paper: ElementDescriptors, splits: int) -> None:
    for name, model in {
        "paper's model, its descriptors": model_for(sheet, paper, "explorative"),
        "default model, the paper's descriptors": model_for(sheet, paper),
        "default model, built-in table": model_for(sheet),
    }.items():
        held_out = validate(sheet, model, splits)
        r2 = np.array([scores.r2 for scores in held_out.by_split()])
        forward = validate_forward(sheet, model, "Iteration").scores
        print(
            f"{name}: R² {r2.mean():.4f} ± {r2.std() / splits**0.5:.4f}, coverage {held_out.scores.coverage90:.3f}; "
            f"forward RMSE {forward.rmse:.4f}, coverage {forward.coverage90:.3f}",
            flush=True,
        )


def timed_search(sheet: Sheet, grid: CompositionGrid, goal: Goal, seed: int) -> tuple[Shortlist, float]:
    evaluations = goal.model.evaluations(len(sheet.y))
    start = time.process_time()
    starts = sheet.amounts[np.argsort(-sheet.y, kind="stable")]
    found = search(grid, goal.promise, starts, evaluations, seed)
    return found, time.process_time() - start


def searching(sheet: Sheet, paper: ElementDescriptors, paper_model: bool) -> None:
    model = model_for(sheet, paper, "explorative" if paper_model else None)
    goal = Goal(model, sheet.X, sheet.y, sheet.y.max(), False, sheet.bounds)
    score = goal.promise
    small, full = (read_space("rwgs", {"max_additives": most}).grid(sheet) for most in (3, 5))
    found, seconds = timed_search(sheet, full, goal, 0)
    print(f"full grid of {full.size:,}: best {found.scores[0]:.5f} in {seconds:.1f} s", flush=True)

    top, candidates = np.empty(0), np.empty((0, small.most), dtype=np.int32)
    for chunk in small.everything(CHUNK):
        top, candidates = np.append(top, score(small.amounts(chunk))), np.vstack([candidates, chunk])
        keep = np.argsort(-top)[:100]
        top, candidates = top[keep], candidates[keep]
    truth = {frozenset(row) for row in candidates.tolist()}
    for seed in range(3):
        few, cost = timed_search(sheet, small, goal, seed)
        hits = len(truth & {frozenset(row) for row in few.candidates[:100].tolist()})
        print(f"{small.size:,} of up to three: best {top[0]:.5f}; seed {seed} finds {hits} of 100 in {cost:.1f} s")

    rng, best, scoring = np.random.default_rng(1), 0.0, 0.0
    chunks = -(-RANDOM_CANDIDATES // CHUNK)
    for _ in range(chunks):
        chunk = full.sample(5, CHUNK, rng)
        start = time.process_time()
        best = max(best, score(full.amounts(chunk)).max())
        scoring += time.process_time() - start
    whole = scoring / (chunks * CHUNK) * full.size
    print(f"{chunks * CHUNK:,} random candidates: best {best:.5f}")
    print(f"scoring everything: {whole / 3600:.0f} core-hours, {whole / seconds:,.0f} times the search")


def write_synthetic(path: Path, rows: int, pool: list[str], most: int, pending: int = 0) -> None:
    """Invented rates: an optimum in Mo and Re, help from Ba, Rb and Ce, and poisoning by Sn and Zn."""
    rng = np.random.default_rng(0)
    header = ["Iteration", *(f"Ad{i}{end}" for i in range(1, most + 1) for end in ("", "_wt%")), "Rate"]
    body = []
    for row in range(rows + pending):
        iteration = max(row * 6 // rows - 1, 0)
        allowed = pool if iteration > 1 else pool[:-3]
        chosen = rng.choice(allowed, rng.integers(1, most + 1), replace=False).tolist()
        wt = dict.fromkeys(pool, 0.0) | {symbol: float(rng.choice([0.2, 0.5, 1, 1.5, 2])) for symbol in chosen}
        active, helping = wt["Mo"] + 0.6 * wt["Re"], wt["Ba"] + 0.8 * wt["Rb"] + 0.5 * wt["Ce"]
        rate = (1 + 4 * active * np.exp(-active) + np.tanh(helping)) / (1 + wt["Sn"] + 0.5 * wt["Zn"])
        cells = [cell for symbol in chosen for cell in (symbol, wt[symbol])] + [None] * 2 * (most - len(chosen))
        body.append([iteration, *cells, round(rate * rng.normal(1, 0.04), 2) if row < rows else None])
    write_table(
        path, ["SYNTHETIC EXAMPLE: these rates come from a made-up formula and are not measurements"], [header, *body]
    )


def large(rows: int) -> None:
    """Through the command line: the cost, the peak memory, and the longest time without a line of output."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.xlsx"
        write_synthetic(path, rows, read_space("rwgs").elements or [], 5)
        for command in ("train", "suggest"):
            arguments = [sys.executable, "-m", "catsieve", "lab", command, str(path), "--target", "Rate"]
            with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
                times = [time.monotonic(), *(time.monotonic() for _ in run.stdout or ())]
                _, status, usage = os.wait4(run.pid, 0)
            print(
                f"{command} on {rows:,} rows: status {status}, {usage.ru_utime + usage.ru_stime:.1f} s, "
                f"{usage.ru_maxrss / 1024:.0f} MB, longest silence {np.diff(times).max():.0f} s of wall time"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "search", "large", "example"])
    parser.add_argument("--data", type=Path, default=Path("../shared/datasets/rwgs"))
    parser.add_argument("--rows", type=int, default=5000, help="of the synthetic sheet for `large`")
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--paper-model", action="store_true", help="search with Extra-Trees, not the default model")
    options = parser.parse_args()
    if options.what == "example":
        pool = ["Mo", "Ba", "Ce", "Sn", "Zn", "K", "La", "Zr", "W", "Re", "Rb", "Nb"]
        write_synthetic(WORKFLOWS / "lab" / "example.csv", 60, pool, 3, pending=2)
    elif options.what == "large":
        large(options.rows)
    else:
        sheet = read_sheet(options.data / SHEET, TARGET)
        paper = read_descriptors(options.data / "Descriptors.xlsx", PAPER_COLUMNS)
        if options.what == "accuracy":
            accuracy(sheet, paper, options.splits)
        else:
            searching(sheet, paper, options.paper_model)
            print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
