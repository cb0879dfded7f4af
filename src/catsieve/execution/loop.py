"""The loop: keep jobs in flight until the planner or the budget says stop."""

import itertools
import time
from collections.abc import Callable
from contextlib import closing

from catsieve.campaign.folder import FILE_NAME, Campaign
from catsieve.campaign.ledger import Ledger
from catsieve.campaign.requests import drop_losers_files
from catsieve.campaign.runs import in_flight
from catsieve.errors import CatsieveError
from catsieve.execution.give_up import why_give_up
from catsieve.execution.jobs import attempts
from catsieve.execution.launchers.base import Launcher
from catsieve.execution.lease import lease
from catsieve.progress import Progress
from catsieve.records import Attempt, Result
from catsieve.search.budget import spend
from catsieve.search.proposal import next_plan


def drive(ledger: Ledger, once: bool, cap: int | None, retry_failed: bool, progress: Progress) -> str:
    """Hold the campaign and run its jobs. Returns the reason to stop, if there is one."""
    campaign = ledger.campaign
    with lease(campaign.folder) as confirm_lease:
        campaign.store.check()  # damage must show before a job is paid for
        try:
            with closing(_launcher(campaign, progress)) as launcher:
                stop = _Loop(ledger, launcher, confirm_lease, cap, progress).run(once, retry_failed)
        except KeyboardInterrupt:
            recover(ledger)
            raise
        campaign.store.compact()
    return stop


def recover(ledger: Ledger) -> list[Attempt]:
    """Close the local attempts, and return what is still in flight. Only the lease's holder may call it."""
    ledger.refresh()
    flight = in_flight(ledger)
    for attempt in flight:
        if attempt.launcher == "local":
            attempts.close(ledger.campaign, attempt, "interrupted", "catsieve run was stopped")
    ledger.refresh()
    return [attempt for attempt in flight if attempt.launcher != "local"]


def _launcher(campaign: Campaign, progress: Progress) -> Launcher:
    if campaign.config.launcher.kind == "launchpad":
        from catsieve.execution.launchers.launchpad import LaunchPadLauncher

        return LaunchPadLauncher(campaign, progress)
    if campaign.config.launcher.kind == "queue":
        from catsieve.execution.launchers.queue import QueueLauncher

        return QueueLauncher(campaign, progress)
    from catsieve.execution.launchers.local import LocalPool

    return LocalPool(campaign)


class _Loop:
    def __init__(
        self, ledger: Ledger, launcher: Launcher, confirm_lease: Callable[[], None], cap: int | None, progress: Progress
    ) -> None:
        self.ledger, self.launcher, self.confirm_lease = ledger, launcher, confirm_lease
        self.cap, self.progress = cap, progress
        self.campaign, self.config = ledger.campaign, ledger.campaign.config
        self.flight = recover(ledger)
        self.again: list[Result] = []
        self.refused: tuple[Attempt, str] | None = None
        # A later result may reopen a group, so the log counts those that ever met the rule.
        self.reached: set[str] = set()

    @property
    def ours(self) -> list[Attempt]:
        """Jobs proposed for submission by hand are in flight too, but not in this launcher's care."""
        return [attempt for attempt in self.flight if attempt.launcher == self.config.launcher.kind]

    def run(self, once: bool, retry_failed: bool) -> str:
        if retry_failed:
            self.again = self.ledger.unresolved(self.ledger.findings())
        # A person who starts the loop has presumably mended what failed; cron has not.
        since_s = (self.campaign.folder / FILE_NAME).stat().st_mtime if once and not retry_failed else time.time()
        stop = failure = ""
        for round_ in itertools.count():
            changed = self._take_in() or round_ == 0
            failure = failure or (why_give_up(self.ledger, since_s) if changed else "")
            if (changed or self.refused) and not failure and not (once and round_):
                stop = self._fill()
            if not self.ours or ((once or failure) and self.launcher.outlives_run):
                break
            self.launcher.wait()
        if self.refused:
            self._withdraw(*self.refused)
            failure = failure or self.refused[1]
        if failure:
            raise CatsieveError(failure)
        if self.launcher.outlives_run:
            self._take_in()  # lets it forget the last results
        return stop

    def _take_in(self) -> bool:
        """Collect what has ended, and say whether anything has."""
        self.confirm_lease()
        changed = self._refresh()
        gone = self.launcher.tend(self.ours)
        changed |= self._refresh()
        for one in gone:
            if one.attempt in self.flight:
                attempts.close(self.campaign, one.attempt, one.status, one.reason)
        changed |= bool(gone) and self._refresh()
        if changed:
            self.campaign.store.compact()
            drop_losers_files(self.ledger)
        return changed

    def _refresh(self) -> bool:
        if changed := self.ledger.refresh():
            stored = {entry.result.id for entry in self.ledger.entries}
            self.flight = [attempt for attempt in self.flight if attempt.id not in stored]
        return changed

    def _fill(self) -> str:
        if self.refused and not self._submit(self.refused[0]):
            return ""
        free = self.config.launcher.jobs - len(self.ours)
        if free <= 0:
            return ""
        plan = next_plan(self.ledger, self.flight, free, self.cap, self.again, self.progress)
        for pick in plan.picks:
            self.confirm_lease()
            self.flight.append(attempts.claim(self.ledger, pick, self.config.launcher.kind, self.launcher.layout))
            self.again = [result for result in self.again if result.job != pick.job]
            if not self._submit(self.flight[-1]):
                break
        limits = [limit for limit in (self.cap, self.config.budget.calculations) if limit is not None]
        self.reached |= set(plan.closed)
        task = f"Calculating; {len(self.reached)} of {len(plan.probability)} groups have met the stopping rule"
        self.progress(task, spend(self.ledger, []).calculations, min(limits, default=None))
        return plan.stop

    def _submit(self, attempt: Attempt) -> bool:
        """While one attempt is refused, it is offered again and no other is claimed."""
        try:
            obstacle = self.launcher.submit(attempt) if attempt in self.flight else None
        except CatsieveError as error:
            self._withdraw(attempt, str(error))
            raise
        self.refused = (attempt, obstacle) if obstacle else None
        if obstacle:
            self.progress(obstacle, 0, None)
        return not obstacle

    def _withdraw(self, attempt: Attempt, obstacle: str) -> None:
        """The remedy may be other cores or another wall time, which an attempt already claimed would not get."""
        attempts.close(self.campaign, attempt, "released", f"not submitted: {obstacle}")
