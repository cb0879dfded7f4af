"""Time the commands, and their Python functions, at a usual size and at far larger ones.

    python scripts/benchmark_commands.py [CASE…] [--results 200 2000]

The results are starting geometries with made-up energies: this measures catsieve, not chemistry. The case `loop` times
what `run` does for each job that ends: read the result, review the answers and plan one pick.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from ase.io import write
from make_alloy_starts import starts

import catsieve
from catsieve.campaign.ledger import Ledger, open_ledger
from catsieve.lab.models import model_for
from catsieve.lab.replay import replay as replay_sheet
from catsieve.lab.sheet import read_sheet
from catsieve.records import Findings, Job, Result
from catsieve.search.proposal import next_plan

Command = tuple[list[object], Callable[[], object]]
"""What is typed, and the same from Python."""
ALLOY = "kind: surfaces, host: Pd, lattice_A: {Pd: 3.9}"
# The template whose files a case needs, and its `system`.
CAMPAIGNS = {
    "clusters": ("cuni13", "kind: clusters"),
    "surfaces": ("agpd111", f"{ALLOY}, metals: [Ag, Pd, Pt], modes: [bare, O-fcc, OH-atop, OOH-atop], paths: [orr]"),
    "distribution": ("agpd111", f"{ALLOY}, metals: [Ag, Ir, Pd, Pt, Ru], modes: [O, OH], question: distribution"),
    "structures": ("structures", "kind: structures, file: starts.extxyz, group: [slab, adsorbate]"),
    "polarons": (
        "polarons",
        "kind: polarons, slab: polarons.extxyz, cation: Ti, check_kpoints: false, "
        "defects: {vacancy: {remove: O}, H: {add: H}, Nb: {substitute: {Ti: Nb}}}",
    ),
}
# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{usage.ru_utime + usage.ru_stime:6.1f} CPU s {usage.ru_maxrss / 1024:6.0f} MB")
"""


def add_results(ledger: Ledger, jobs: Sequence[Job]) -> None:
    campaign, first, results = ledger.campaign, len(ledger.entries), []
    rng = np.random.default_rng(first)
    for index, job in enumerate(jobs, first):
        recipe = ledger.planned.recipe(job)
        structure = recipe.structure
        distances_A = np.linalg.norm(structure.positions_A[:, None] - structure.positions_A, axis=2)
        pairs = np.sqrt(np.outer(structure.numbers, structure.numbers)) * np.exp(-distances_A)
        planned = ledger.planned.of_group(campaign.system.candidate(job.key).group or job.key, job.key)
        facts = {"key": job.key, "role": job.role, "variant": job.variant, "source": f"old/{index}"}
        facts |= {"energy_eV": rng.normal(-0.1 * pairs.sum(), 0.02), "moments_muB": recipe.stages[0].moments_muB}
        facts |= {"structure": structure, "core_hours": 16.0, "finished_at_s": float(index)}
        results.append(Result(f"a{index:015x}", "done", planned.settings, campaign_settings=campaign.settings, **facts))
    campaign.store.add(results)
    ledger.refresh()


def fill(folder: Path, case: str, count: int) -> Ledger:
    """A new campaign with about that many results: random ones, and then the references that it asks for."""
    template, system = CAMPAIGNS[case]
    catsieve.init(folder, template)
    rng = np.random.default_rng(count)
    if case == "structures":
        made_up = starts(["Ag", "Ir", "Pd", "Pt", "Ru"], ["O-fcc", "OH-ontop", "H-fcc"], count // 9, rng)
        write(folder / "starts.extxyz", list(made_up))
    engine = "hubbard_eV: {Ti: 4.2}" if case == "polarons" else ""
    search = "tolerance_eV: 0.001" if case == "distribution" else ""
    text = f"system: {{{system}}}\nengine: {{kind: vasp, {engine}}}\nsearch: {{{search}}}\n"
    (folder / "campaign.yaml").write_text(text)
    ledger = open_ledger(folder)
    if case != "distribution":
        keys = ledger.campaign.system.pool(Findings(), None, rng).keys
        add_results(ledger, [Job(key) for key in np.resize(rng.permutation(keys), count).tolist()])
    add_results(ledger, [pick.job for pick in next_plan(ledger, [], max(count - len(ledger.entries), 24)).picks])
    return ledger


def campaign_commands(case: str, folder: Path, count: int) -> Iterator[Command]:
    result = fill(folder, case, count).entries[0].result

    def command(name: str, function: Callable[..., object], *arguments: object) -> Command:
        return [name, folder, *arguments], partial(function, folder, *arguments)

    yield command("status", catsieve.status)
    yield command("propose", catsieve.propose)
    yield command("report", catsieve.write_report)
    if case == "surfaces":
        yield command("space", catsieve.space)
        yield command("paths", catsieve.paths)
    if case == "distribution":
        yield command("distribution", catsieve.distribution)
    if case == "polarons":
        yield command("space", catsieve.space)
        yield command("states", catsieve.states)
    if case == "structures":
        file, group = folder / "starts.extxyz", ["slab", "adsorbate"]
        replay = partial(catsieve.replay, file, max_calculations=64, group=group)
        yield ["replay", file, "--group", ",".join(group), "--max-calculations", 64], replay
    if case == "clusters":
        yield command("why", catsieve.why, result.key)
        yield command("list", catsieve.results)
        yield command("train", catsieve.validate)
        yield command("audit", catsieve.audit)
        for path in (folder.with_name(f"out.{ending}") for ending in ("csv", "extxyz", "db", "zip")):
            yield ["export", folder, "-o", path], partial(catsieve.export, folder, path)
        yield command("winners", catsieve.winners)
        yield command("repair", catsieve.repair)
        yield command("request", catsieve.request, result.key)
        for name, decide in (("exclude", catsieve.exclude), ("confirm", catsieve.confirm)):
            yield [name, folder, result.id, "--because", "timed"], partial(decide, folder, result.id, undo=True)


def lab_commands(folder: Path, count: int) -> Iterator[Command]:
    rng, sheet = np.random.default_rng(0), folder.with_name("sheet.csv")
    elements, amounts = ["Zr", "Ce", "Zn", "Mo", "Ni", "Co", "La", "Ba"], rng.integers(1, 9, (count, 3))
    rows = ["Ad1,Ad1_wt%,Ad2,Ad2_wt%,Ad3,Ad3_wt%,Rate"]
    for own in amounts:
        chosen = rng.permutation(len(elements))[:3]
        cells = [f"{elements[at]},{amount}" for at, amount in zip(chosen, own, strict=True)]
        rows.append(",".join([*cells, f"{np.sqrt(chosen @ own) + rng.normal(0, 0.1):.3f}"]))
    sheet.write_text("\n".join(rows))
    read = read_sheet(sheet, target="Rate")
    words = ["lab", "replay", sheet, "--target", "Rate", "--repeats", 1]
    yield words, lambda: replay_sheet(read, model_for(read), repeats=1)


def time_loop(folder: Path, count: int, jobs: int = 3) -> None:
    ledger, spent_s = fill(folder, "clusters", count), np.zeros(2)
    ledger.findings()
    for turn in range(jobs):
        known = ledger.entries[turn].result
        lower = replace(known, id=f"b{turn:015x}", energy_eV=known.energy_eV - 0.01, finished_at_s=1e6 + turn)
        ledger.campaign.store.add([lower])
        times_s = [time.process_time()]
        ledger.refresh()
        ledger.findings()
        times_s.append(time.process_time())
        next_plan(ledger, [], 1)
        spent_s += np.diff([*times_s, time.process_time()]) / jobs
    print(f"  each job: {spent_s[0]:.2f} CPU s for the ledger and {spent_s[1]:.2f} for the plan")


def command_cost(*words: object) -> str:
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "catsieve", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.rstrip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=[*CAMPAIGNS, "lab", "loop"])
    parser.add_argument("--results", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--only", nargs="+", help="commands")
    options = parser.parse_args()
    for case in options.cases:
        for count in options.results:
            print(f"{case}, {count} results", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch) / "campaign"
                if case == "loop":
                    time_loop(folder, count)
                    continue
                commands = lab_commands(folder, count) if case == "lab" else campaign_commands(case, folder, count)
                # The command goes first, so Python finds what that has left in the campaign's cache.
                for words, function in commands:
                    if words[0] in (options.only or words[:1]):
                        cost, start_s = command_cost(*words), time.process_time()
                        function()
                        name = f"{words[0]} {Path(str(words[-1])).suffix}"
                        print(f"  {name:16}{cost}; from Python {time.process_time() - start_s:.1f} CPU s", flush=True)


if __name__ == "__main__":
    main()
