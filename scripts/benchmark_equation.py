"""The equation search beside autora-theorist-bms (steps per second) and pyoperon (time to recovery).

    python scripts/benchmark_equation.py steps catsieve|autora
    python scripts/benchmark_equation.py recover catsieve --formulas reference --seeds 10 --workers 2 --seconds 60
    python scripts/benchmark_equation.py recover catsieve|operon

Run a peer with the Python of an environment that holds it; only NumPy is needed besides. All times are CPU seconds.
A formula counts as recovered when, on fresh points from a box 20 % wider than the training box, it differs from the
noise-free truth by less than half the noise (RMS). A run stops as soon as that holds.

The reference problem has 700 rows of five variables, uniform in 1 to 5, and y = 2.5 x0/x1 + cos x2 - 0.3 x3² with noise
of 0.1. `steps` runs the published sampler alone on it, with 20 replicas and six constants. The ten physics formulas
have 700 rows and 1 % noise. For catsieve only the formula that it returns counts; for pyoperon, whose settings were not
tuned, any member of its front does. The search was developed on some 35 other formulas, a few of the same families.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy import cos, exp, pi, sin, sqrt

ROWS = 700
Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Problem:
    truth: Callable[..., np.ndarray]
    box: list[tuple[float, float]]
    noise: float | None = None  # 1 % of the target's standard deviation if not given

    def draw(self, seed: int) -> tuple[np.ndarray, np.ndarray, Callable[[Predict], bool]]:
        """Training rows, their targets, and the test of recovery."""
        rng = np.random.default_rng(seed)
        low, high = np.array(self.box).T
        x = rng.uniform(low, high, (ROWS, len(low)))
        clean = self.truth(*x.T)
        noise = self.noise or 0.01 * clean.std()
        y = clean + rng.normal(0, noise, ROWS)
        margin = 0.1 * (high - low)
        fresh = rng.uniform(low - margin, high + margin, (2000, len(low)))
        return x, y, lambda predict: bool(np.mean((predict(fresh) - self.truth(*fresh.T)) ** 2) < (noise / 2) ** 2)


WIDE, NARROW = (1.0, 5.0), (1.0, 3.0)
REFERENCE = {"reference": Problem(lambda a, b, c, d, _: 2.5 * a / b + cos(c) - 0.3 * d**2, [WIDE] * 5, 0.1)}
PHYSICS = {
    "Coulomb force": Problem(lambda p, q, e, r: p * q / (4 * pi * e * r**2), [WIDE] * 4),
    "Normal density": Problem(lambda x, s: exp(-((x / s) ** 2) / 2) / (sqrt(2 * pi) * s), [NARROW] * 2),
    "Relativistic mass": Problem(lambda m, v, c: m / sqrt(1 - v**2 / c**2), [WIDE, (1, 2), (3, 6)]),
    "Centre of mass": Problem(lambda m, n, r, s: (m * r + n * s) / (m + n), [WIDE] * 4),
    "Distance": Problem(lambda a, b, c, d: sqrt((a - b) ** 2 + (c - d) ** 2), [WIDE] * 4),
    "Lorentz force": Problem(lambda q, e, b, v, angle: q * (e + b * v * sin(angle)), [WIDE] * 5),
    "Bose occupation": Problem(lambda h, w, k, t: 1 / (exp(h * w / (k * t)) - 1), [NARROW] * 4),
    "Morse potential": Problem(lambda d, a, r: d * (1 - exp(-a * (r - 1.2))) ** 2, [WIDE, (0.5, 1.5), NARROW]),
    "Langmuir-Hinshelwood": Problem(lambda k, p, q: k * p * q / (1 + 0.8 * p + 2 * q) ** 2, [WIDE] * 3),
    "Interference": Problem(lambda a, b, phase: a + b + 2 * sqrt(a * b) * cos(phase), [WIDE] * 3),
}


def steps_autora(x: np.ndarray, y: np.ndarray, seed: int, seconds: float) -> tuple[float, float]:
    import random
    import warnings

    import pandas as pd
    from autora.theorist.bms import Parallel

    warnings.simplefilter("ignore")
    random.seed(seed)
    names = [f"X{i}" for i in range(x.shape[1])]
    ladder = Parallel(
        [1.04**j for j in range(20)],
        variables=names,
        parameters=[f"a{i}" for i in range(6)],
        x=pd.DataFrame(x, columns=names),
        y=pd.Series(y),
    )

    def sweep() -> float:
        ladder.mcmc_step()
        ladder.tree_swap()
        return float(ladder.t1.E)

    return _time_sweeps(sweep, seconds)


def steps_catsieve(x: np.ndarray, y: np.ndarray, seed: int, seconds: float) -> tuple[float, float]:
    import random

    from catsieve.formulas.symbolic.chain import Ladder
    from catsieve.formulas.symbolic.fitting import Data
    from catsieve.formulas.symbolic.trees import Grammar

    ladder = Ladder(Data(x, y), Grammar(x.shape[1], constants=6), random.Random(seed))

    def sweep() -> float:
        ladder.sweep()
        return ladder.replicas[0].fit.length

    return _time_sweeps(sweep, seconds)


def _time_sweeps(sweep: Callable[[], float], seconds: float) -> tuple[float, float]:
    """Single-tree steps per CPU-second of 20 replicas, and the lowest description length at T = 1."""
    start, lengths = time.process_time(), []
    while time.process_time() - start < seconds:
        lengths.append(sweep())
    return 20 * len(lengths) / (time.process_time() - start), min(lengths)


def recover_catsieve(problem: Problem, seed: int, seconds: float, workers: int) -> tuple[float | None, str]:
    """Only the formula that the search would return counts. The time is that of the busiest worker."""
    from catsieve.formulas.symbolic.printing import to_text
    from catsieve.formulas.symbolic.search import search

    x, y, recovered = problem.draw(seed)
    for found in search(x, y, seed=seed, workers=workers):
        if (done := recovered(found.best.predict)) or found.cpu_seconds > seconds:
            break
    text = to_text(found.best, [f"x{i}" for i in range(x.shape[1])], digits=4)
    return (found.cpu_seconds if done and found.cpu_seconds <= seconds else None), text


def recover_operon(problem: Problem, seed: int, seconds: float, workers: int) -> tuple[float | None, str]:
    """Any formula on its front counts, which favours it."""
    from pyoperon.sklearn import SymbolicRegressor

    x, y, recovered = problem.draw(seed)
    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,constant,variable,square,sqrt,exp,log,sin,cos,tanh",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=30,
        max_evaluations=10**9,
        generations=3,
        warm_start=True,
        n_threads=workers,
    )
    spent, rng = 0.0, np.random.default_rng(seed)
    while spent < seconds:
        start = time.process_time()
        model.set_params(random_state=int(rng.integers(2**31))).fit(x, y)
        spent += (time.process_time() - start) / workers
        for member in model.pareto_front_:
            if recovered(partial(_evaluate_operon, model, member["tree"])):
                return spent, member["model"]
    return None, f"best training R² {max(-member['objective_values'][0] for member in model.pareto_front_):.5f}"


def _evaluate_operon(model: Any, tree: Any, x: np.ndarray) -> np.ndarray:
    return model.evaluate_model(tree, np.asfortranarray(x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["steps", "recover"])
    parser.add_argument("program", choices=["catsieve", "autora", "operon"])
    parser.add_argument("--formulas", choices=["reference", "physics"], default="physics")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15, help="CPU seconds for each worker")
    parser.add_argument("--workers", type=int, default=1)
    given = parser.parse_args()
    np.seterr(all="ignore")
    if given.measure == "steps":
        x, y, _ = REFERENCE["reference"].draw(0)
        for seed in range(given.seeds):
            steps = {"catsieve": steps_catsieve, "autora": steps_autora}[given.program]
            rate, length = steps(x, y, seed, given.seconds)
            print(f"seed {seed}: {rate:.0f} steps per CPU-second, lowest length {length:.0f}", flush=True)
        return
    recover = {"catsieve": recover_catsieve, "operon": recover_operon}[given.program]
    for name, problem in (PHYSICS if given.formulas == "physics" else REFERENCE).items():
        for seed in range(given.seeds):
            spent, text = recover(problem, seed, given.seconds, given.workers)
            print(f"{name}, seed {seed}: {'missed' if spent is None else f'{spent:.1f} s'}  {text}", flush=True)


if __name__ == "__main__":
    main()
