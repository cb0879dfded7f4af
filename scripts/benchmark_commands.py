"""Time the campaign commands, and their Python functions, on a usual campaign and on far larger ones.

The results are starting geometries with made-up energies: this measures catsieve, not chemistry.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import catsieve
from catsieve.records import Job, Result

# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{usage.ru_utime + usage.ru_stime:6.1f} CPU s {usage.ru_maxrss / 1024:6.0f} MB")
"""


def fill(folder: Path, count: int) -> str:
    """Give a new campaign that many results, and return the key of one."""
    campaign, rng = catsieve.init(folder, "cuni13"), np.random.default_rng(count)
    (folder / "campaign.yaml").write_text("system: {kind: clusters}\nengine: {kind: vasp}\n")
    keys = np.resize(rng.permutation([candidate.key for candidate in campaign.system.candidates()]), count).tolist()
    results = []
    for index, key in enumerate(keys):
        structure = campaign.system.recipe(Job(key)).structure
        distances_A = np.linalg.norm(structure.positions_A[:, None] - structure.positions_A, axis=2)
        pairs = np.sqrt(np.outer(structure.numbers, structure.numbers)) * np.exp(-distances_A)
        energy_eV = rng.normal(-0.3 * pairs.sum(), 0.02)
        facts = {"energy_eV": energy_eV, "structure": structure, "core_hours": 16.0, "finished_at_s": float(index)}
        results.append(Result(f"a{index:015x}", "done", campaign.settings, key=key, source=f"old/{index}", **facts))
    campaign.store.add(results)
    return str(keys[0])


def command_cost(*words: object) -> str:
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "catsieve", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.rstrip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, nargs="+", default=[200, 2000, 20_000])
    for count in parser.parse_args().results:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "campaign"
            key = fill(folder, count)
            print(f"{count} results\n  {'status, the first time':24}{command_cost('status', folder)}")
            exports = [Path(scratch) / f"out.{ending}" for ending in ("csv", "extxyz", "db", "zip")]
            for name, words, function, arguments in [
                ("status", ["status"], catsieve.status, []),
                ("propose", ["propose"], catsieve.propose, []),
                ("why", ["why", key], catsieve.why, [key]),
                ("list", ["list"], catsieve.results, []),
                ("train", ["train"], catsieve.validate, []),
                ("audit", ["audit"], catsieve.audit, []),
                ("report", ["report"], catsieve.write_report, []),
                *((f"export {path.suffix}", ["export", "-o", path], catsieve.export, [path]) for path in exports),
            ]:
                cost, start_s = command_cost(words[0], folder, *words[1:]), time.process_time()
                function(folder, *arguments)
                print(f"  {name:24}{cost}; from Python {time.process_time() - start_s:.1f} CPU s", flush=True)
            print(f"  report.html has {(folder / 'report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
