"""Time the reading of all steps beside pymatgen and ASE, and measure the memory that a very large OUTCAR takes.

    python scripts/benchmark_parse.py [--runs ../shared/vasp-runs] [--gigabytes 2]

Times are CPU seconds, the best of several rounds, with imports done beforehand. Each file is read plain and
gzipped. The long trajectories are real ones whose steps are repeated. The peer is the faster of ASE and of
pymatgen, which is told to skip eigenvalues and DOS. The worst case is a force-field MD vasprun.xml, of whose 100 steps
ASE reads only 20.
"""

import argparse
import contextlib
import gzip
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ase.io
from pymatgen.io.vasp import Vasprun

from catsieve.parse import parse_run

LARGE_BYTES = 10**6
TARGETS = {"plain": 10, "gzipped": 4}
MEMORY_TARGET_MB = 300
# Where the repeated part of each file starts and ends.
_OUTCAR_STEPS = b"-" * 30 + b" Iteration", b" General timing"
REPEATED = {
    "h2o-md/OUTCAR": _OUTCAR_STEPS,
    "lps-md-npt/OUTCAR": _OUTCAR_STEPS,
    "feo-plus-u-28-steps/OUTCAR": _OUTCAR_STEPS,
    "lgps-md-vasprun/vasprun.xml": (b" <calculation>", b' <structure name="finalpos"'),
}
MEASURE = """
import sys, time
from catsieve.parse import parse_run
start = time.process_time()
run = parse_run(sys.argv[1], steps=sys.argv[2] == "all")
peak_kb = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(run.n_ionic_steps, time.process_time() - start, int(peak_kb) * 1024 / 1e6)
"""


def content(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def lengthened(runs: Path, name: str, size: float) -> Iterator[bytes]:
    text = content(next(runs.glob(f"{name}*")))
    start, end = (text.index(sign) for sign in REPEATED[name])
    yield text[:start]
    # As VASP numbers the steps of a long run. With their own numbers they would be read once, as written twice.
    steps = re.sub(rb"Iteration +\d+\(", b"Iteration ****(", text[start:end])
    yield from [steps] * round(size / (end - start))
    yield text[end:]


def pymatgen_steps(path: Path) -> list[Any]:
    run = Vasprun(path, parse_dos=False, parse_eigen=False, parse_potcar_file=False, exception_on_bad_xml=False)
    return run.md_data or run.ionic_steps


def peers(path: Path) -> dict[str, Callable[[], object]]:
    """pymatgen's Outcar gives no steps, so it is no peer; its Vasprun skips all that is not needed here."""
    if path.name.startswith("OUTCAR"):
        return {"ASE": partial(ase.io.read, path, ":", format="vasp-out")}
    return {"ASE": partial(ase.io.read, path, ":", format="vasp-xml"), "pymatgen": partial(pymatgen_steps, path)}


def best_seconds(read: Callable[[], Any], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        read()
        times.append(time.process_time() - start)
    return min(times)


def compare(label: str, text: bytes, folder: Path, rounds: int) -> dict[str, float]:
    """Print one row, and return the speed-ups over the faster peer that reads the file without an error."""
    name = "OUTCAR" if "OUTCAR" in label else "vasprun.xml"
    ratios, cells = {}, []
    for form, path in {"plain": folder / name, "gzipped": folder / f"{name}.gz"}.items():
        path.write_bytes(text if form == "plain" else gzip.compress(text, 6))
        theirs = {}
        for peer, read in peers(path).items():
            with contextlib.suppress(Exception):
                theirs[peer] = best_seconds(read, rounds)
        ours = best_seconds(partial(parse_run, path, steps=True), rounds)
        if theirs:
            peer = min(theirs, key=theirs.__getitem__)
            ratios[form] = theirs[peer] / ours
            cells.append(f"{ours * 1e3:8.1f} {theirs[peer] * 1e3:8.1f} {peer:<8} {ratios[form]:5.1f}x")
        else:
            cells.append(f"{ours * 1e3:8.1f} {'peers fail':>17} {'':6}")
    print(f"{label:<46} {len(text) / 1e6:6.2f} " + " |".join(cells), flush=True)
    return ratios


def measure_memory(runs: Path, folder: Path, size: float, which: str) -> float:
    path = folder / "OUTCAR"
    with path.open("wb") as file:
        file.writelines(lengthened(runs, "feo-plus-u-28-steps/OUTCAR", size))
    printed = subprocess.run([sys.executable, "-c", MEASURE, path, which], capture_output=True, check=True).stdout
    steps, seconds, peak_mb = map(float, printed.split())
    print(f"{path.stat().st_size / 1e9:.2f} GB OUTCAR, {steps:,.0f} steps, {which}: {seconds:.1f} s, {peak_mb:.0f} MB")
    return peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=Path, default=Path("../shared/vasp-runs"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--long-megabytes", type=float, default=25, help="size of the long trajectories; 0 for none")
    parser.add_argument("--gigabytes", type=float, default=2, help="size of the OUTCAR for memory; 0 for none")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = [*options.runs.glob("*/OUTCAR*"), *options.runs.glob("*/vasprun.xml*")]
    texts = {f"{path.parent.name}/{path.name.removesuffix('.gz')}": content(path) for path in paths}
    for name in REPEATED if options.long_megabytes else ():
        texts[f"long {name}"] = b"".join(lengthened(options.runs, name, options.long_megabytes * 1e6))

    print(f"{'file':<46} {'MB':>6} " + " |".join(f"{form:>8} {'peer, ms':>8} {'':15}" for form in TARGETS))
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            (len(text), compare(label, text, Path(scratch), 1 if label.startswith("long") else options.rounds))
            for label, text in sorted(texts.items(), key=lambda item: len(item[1]))
        ]
        for form, target in TARGETS.items():
            large = sorted(ratios[form] for size, ratios in rows if size > LARGE_BYTES and form in ratios)
            print(f"{form}, over 1 MB: least {large[0]:.1f}x, median {large[len(large) // 2]:.1f}x; target {target}x")
            met &= large[0] >= target
        if options.gigabytes:
            met &= measure_memory(options.runs, Path(scratch), options.gigabytes * 1e9, "final") < MEMORY_TARGET_MB
            measure_memory(options.runs, Path(scratch), options.gigabytes * 1e9, "all")
    print("All targets met." if met else "A target was MISSED.")
    sys.exit(not met)


if __name__ == "__main__":
    main()
