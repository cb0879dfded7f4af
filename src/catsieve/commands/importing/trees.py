"""Trees of finished runs as results."""

import signal
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from catsieve.campaign.folder import Campaign
from catsieve.campaign.ledger import Ledger
from catsieve.campaign.runs import read_attempt
from catsieve.commands.importing.journal import Journal, Visit
from catsieve.commands.importing.repeats import Runs
from catsieve.commands.importing.tally import Rejection, Tally, readable, with_content_id
from catsieve.commands.importing.walk import JobFolder, Run, walk
from catsieve.errors import CatsieveError, InputError
from catsieve.parse import parse_run
from catsieve.parse.folder import GEOMETRIES, name_of
from catsieve.parse.sources import output_name
from catsieve.progress import Progress
from catsieve.records import Result

SAVE_EVERY_S = 5.0
# Imports run on login nodes, which are shared.
MOST_WORKERS = 8
# Below this many folders, starting workers takes longer than reading.
PARALLEL_FROM = 24


def import_trees(campaign: Campaign, roots: Sequence[Path], tally: Tally, progress: Progress) -> None:
    journal = Journal(campaign.folder)
    runs, jobs = [], []

    def reject(source: str, reason: str) -> None:
        tally.rejections.append(Rejection(readable(source), readable(reason)))
        journal.note(source, Visit("", journal.visits.get(source, Visit()).result, reason))

    def save(merge: bool = False) -> None:
        tally.save()  # first, so that the journal never names a result that the store lacks
        if not tally.dry_run:
            journal.save(merge)

    for count, found in enumerate(walk(roots)):
        progress("Looking for runs", count, None)
        if isinstance(found, Rejection):
            reject(found.source, found.reason)
        elif isinstance(found, JobFolder):
            jobs.append(found.path)
        elif (last := journal.visits.get(found.path)) and last.stamp == found.stamp and last.result in tally.stored:
            tally.skipped += 1
        else:
            runs.append(found)

    saved_at_s, distinct = time.monotonic(), Runs(tally)
    with closing(_read_all(runs)) as results:
        for count, (run, result) in enumerate(zip(runs, results, strict=True), 1):
            progress("Reading runs", count, len(runs))
            if isinstance(result, str):
                reject(run.path, "; ".join([result, *run.notes]))
                continue
            # A converged result stays, whatever its folder is used for next: it was paid for and is still true.
            earlier = tally.stored.get(journal.visits.get(run.path, Visit()).result)
            if earlier and earlier.status != "done":
                result = replace(result, supersedes=earlier.id)
            journal.note(run.path, Visit(run.stamp, distinct.offer(result).id))
            tally.notices += [Rejection(result.source, note) for note in result.extras.get("notes", ())]
            if time.monotonic() - saved_at_s > SAVE_EVERY_S:
                save()
                saved_at_s = time.monotonic()

    for path, reason in _take_back(campaign, jobs, tally, progress) if jobs else ():
        reject(path, reason) if reason else journal.note(path, Visit())
    save(merge=True)


def _take_back(campaign: Campaign, paths: Sequence[str], tally: Tally, progress: Progress) -> Iterator[tuple[str, str]]:
    """Each job folder, with the reason if it is rejected."""
    from catsieve.execution.returned import take_back

    ledger = Ledger(campaign)
    for count, path in enumerate(paths, 1):
        progress("Taking back jobs", count, len(paths))
        try:
            returned = take_back(ledger, Path(path), tally.dry_run)
        except (CatsieveError, OSError) as error:
            yield path, str(error)
            continue
        if returned.verdict == "imported" and returned.result:
            tally.new[returned.result.id] = returned.result
        elif returned.verdict == "skipped":
            tally.skipped += 1
            if read_attempt(Path(path)).id not in tally.stored:
                tally.waiting.append(Rejection(readable(path), readable(returned.reason)))
        yield path, returned.reason if returned.verdict == "rejected" else ""
    if not tally.dry_run:
        campaign.store.compact()


def _read_all(runs: Sequence[Run]) -> Generator[Result | str, None, None]:
    if len(runs) < PARALLEL_FROM:
        yield from map(_read, runs)
        return
    import joblib

    pool = joblib.Parallel(min(joblib.cpu_count(), MOST_WORKERS), return_as="generator")
    with _deaf_to_ctrl_c():
        results = pool(joblib.delayed(_read)(run) for run in runs)
    with warnings.catch_warnings(action="ignore", category=UserWarning), closing(results):  # of tasks left undone
        yield from results


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Workers that start meanwhile inherit this. Else each would answer the terminal's Ctrl-C with a traceback."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _read(run: Run) -> Result | str:
    """A run's result, or why it has none."""
    try:
        if run.program == "vasp":
            facts = _vasp_facts(run)
        else:
            facts = import_module(f"catsieve.engines.{run.program}.facts").facts_of(Path(run.path))
        return with_content_id(Result(id="", source=readable(run.path), **facts))
    except (CatsieveError, OSError) as error:
        return str(error)
    except Exception as error:  # a fault of ours must cost one folder, not a night's import
        return f"catsieve could not read it; please report this ({type(error).__name__}: {error})"


def _vasp_facts(found: Run) -> dict[str, Any]:
    from catsieve.engines.vasp.facts import facts_of

    run = parse_run(found.path if found.suffix is None else Path(found.path).parent, suffix=found.suffix)
    if run.energy_sigma0_eV is None:
        raise InputError("no complete step")
    if run.positions_A is None:
        raise InputError(
            "an energy without its geometry; it needs the OUTCAR, vasprun.xml or vaspout.h5 of the last step"
        )
    facts = facts_of(run)
    names = [output_name(path) for path in run.files if not _is_geometry(path)]
    # A plain OUTCAR beside OUTCAR.relax1 may be a copy of it.
    if {name.suffix for name in names} - {""} == {"relax1"} and facts["status"] == "done":
        facts |= {"status": "unfinished", "reason": "only the first stage, relax1, is there"}
    notes = [*run.notes, *found.notes]
    facts["extras"]["outputs"] = sorted({name.kind for name in names})
    if notes:
        facts["extras"]["notes"] = [readable(note) for note in notes]
    return facts


def _is_geometry(path: Path) -> bool:
    return bool((name := name_of(path.name)) and name.kind in GEOMETRIES)
