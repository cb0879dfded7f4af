"""`catsieve request` and `catsieve winners`: jobs of the user's choice, and what is known of the best structures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from catsieve.campaign.decisions import decide
from catsieve.campaign.entries import Entry
from catsieve.campaign.folder import FILE_NAME
from catsieve.campaign.ledger import Ledger, open_ledger
from catsieve.campaign.requests import JobRequest, Requests
from catsieve.campaign.runs import in_flight
from catsieve.display import Tabular
from catsieve.errors import InputError, nearest
from catsieve.records import Job, Result

OTHER_SPIN_MUB = 0.5
_LARGE_FILES = ("WAVECAR", "CHGCAR", "AECCAR0", "AECCAR2", "DOSCAR", "PROCAR", "LOCPOT", "ELFCAR")


@dataclass(frozen=True)
class WinnerRow:
    key: str
    group: str | None
    follow_up: str
    """Empty in the row of the structure's own result."""
    status: str
    """That of the result, or else `waiting` or `running`."""
    energy_eV: float | None = None
    """A follow-up's may be compared only with those of the same follow-up."""
    total_moment_muB: float | None = None
    source: str = ""
    files: Sequence[str] = ()
    """The wavefunctions and densities that lie in that folder."""
    remark: str = ""
    caveat: str = ""


@dataclass(frozen=True)
class Winners(Tabular):
    ROWS = "jobs"

    jobs: Sequence[WinnerRow]


def winners(folder: Path | str) -> Winners:
    """Each group's best so far and each requested key, with their folders, kept files and follow-ups.

    Args:
        folder: The campaign's folder.
    """
    ledger = open_ledger(folder)
    table = _Table(ledger)
    asked, rows = table.requests.made_at_s, []
    best = [keys[0] for keys in ledger.findings().ranked().values()]
    followed = [job.key for job in table.requests.tries if job.follow_up]
    for key in dict.fromkeys([*best, *(one.key for one in asked), *followed]):
        rows.append(table.own_row(key))
        for name, follow_up in ledger.campaign.config.engine.named_follow_ups.items():
            wish = JobRequest(key, name)
            planned = wish in asked or (key in best and follow_up.when == "settled")
            if planned or table.requests.job(wish) in table.requests.tries:
                rows.append(table.row(wish))
    return Winners(rows)


def request(folder: Path | str, keys: str | Sequence[str], follow_up: str = "", undo: bool = False) -> Winners:
    """Ask for jobs that the search has not picked. `run` and `propose` take them first, within the budget.

    Args:
        folder: The campaign's folder.
        keys: Of any structures that the System can build, references included.
        follow_up: A name under `engine.follow_ups`, to run on the results that these keys have.
        undo: Withdraw the requests. A job in flight goes on until it is released.
    """
    ledger = open_ledger(folder)
    requests, decisions = Requests(ledger), []
    typed = [keys] if isinstance(keys, str) else keys
    wishes = list(dict.fromkeys(JobRequest(_key_of(ledger, key.strip()), follow_up.strip()) for key in typed))
    for wish in wishes:
        if undo and wish not in requests.made_at_s:
            raise InputError(f"{wish} has not been requested, so there is nothing to undo.")
        decision = decide(str(wish), "undo" if undo else "request", "", ledger.decisions.get(str(wish)))
        if not undo and (end := requests.end(_job_of(ledger, requests, wish))):
            # Later than the failure, even by the clock of the node that it happened on.
            decision = replace(decision, made_at_s=max(decision.made_at_s, end.result.finished_at_s + 0.001))
        decisions.append(decision.row())
    ledger.campaign.store.add(decisions)
    ledger.refresh()
    table = _Table(ledger)
    return Winners([] if undo else [table.row(wish) for wish in wishes])


def _key_of(ledger: Ledger, typed: str) -> str:
    system = ledger.campaign.system
    if (candidate := system.candidate(typed)) is None:
        hint = nearest(typed, [*ledger.findings().labels, *system.examples()])
        raise InputError(f"'{typed[:200]}' is no key of this campaign. {hint} `catsieve space --list` shows them all.")
    return candidate.key


def _job_of(ledger: Ledger, requests: Requests, wish: JobRequest) -> Job:
    """Raises InputError for a request that no job could meet."""
    defined = ledger.campaign.config.engine.named_follow_ups
    if wish.follow_up and wish.follow_up not in defined:
        place = f"{ledger.campaign.folder / FILE_NAME}, engine.follow_ups"
        raise InputError(f"{place} has no '{wish.follow_up[:80]}'. Define it there. {nearest(wish.follow_up, defined)}")
    if (job := requests.job(wish)) is None:
        raise InputError(f"{wish.key} has no result with a geometry to start from. Request the key alone first.")
    if job.role != "follow-up":
        ledger.planned.recipe(job)  # the System says why it cannot build one
    if why := ledger.planned.why_unrankable(job):
        raise InputError(why)
    return job


class _Table:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self.requests = ledger, Requests(ledger)
        self._running = {attempt.job: attempt.source for attempt in in_flight(ledger)}

    def own_row(self, key: str) -> WinnerRow:
        """The result that a key's follow-ups start from, or else the job that is to give one."""
        seen = self._ledger.findings().references.get(key)
        return self._of_result(JobRequest(key), seen.result) if seen else self.row(JobRequest(key))

    def row(self, wish: JobRequest) -> WinnerRow:
        job = self.requests.job(wish)
        row = WinnerRow(wish.key, self._group(wish.key), wish.follow_up, "waiting")
        if job is None:
            return replace(row, remark="it needs a result with a geometry; request the key alone")
        if job in self._running:
            return replace(row, status="running", source=self._running[job])
        end = self.requests.end(job)
        if end is None or self.requests.is_due(wish):
            return row if wish in self.requests.made_at_s else replace(row, remark="until the search has ended")
        return replace(self._of_result(wish, end.result), remark=self._remark(wish, end))

    def _of_result(self, wish: JobRequest, result: Result) -> WinnerRow:
        folder = self._ledger.campaign.folder / result.source
        return WinnerRow(
            key=wish.key,
            group=self._group(wish.key),
            follow_up=wish.follow_up,
            status=result.status,
            energy_eV=result.energy_eV if result.status == "done" else None,
            total_moment_muB=result.total_moment_muB,
            source=result.source,
            files=[name for name in _LARGE_FILES if (folder / name).is_file() and (folder / name).stat().st_size],
            caveat=result.settings.get("caveat", ""),
        )

    def _remark(self, wish: JobRequest, end: Entry) -> str:
        """A follow-up may settle into another electronic state than the result that it is to describe."""
        if end.result.status != "done":
            return end.result.reason
        if end.outcome and end.outcome.key != wish.key:
            return f"it {end.fate}"
        basis = self.requests.basis(wish.key) if wish.follow_up else None
        before, after = basis.result.total_moment_muB if basis else None, end.result.total_moment_muB
        if before is not None and after is not None and abs(abs(before) - abs(after)) > OTHER_SPIN_MUB:
            return f"another spin state: its total moment went from {abs(before):.1f} to {abs(after):.1f} μB"
        return ""

    def _group(self, key: str) -> str | None:
        candidate = self._ledger.campaign.system.candidate(key)
        return candidate.group if candidate else None
