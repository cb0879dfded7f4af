"""The next jobs of a campaign: those it owes, then the planner's picks, within the budget."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from catsieve.campaign.cache import Cache
from catsieve.campaign.ledger import Ledger, open_ledger
from catsieve.campaign.runs import in_flight
from catsieve.display import Tabular
from catsieve.progress import Progress, silent
from catsieve.records import Attempt, Findings, Job, Pick, Result
from catsieve.search.budget import MOST_PICKS_AHEAD, affordable, jobs_ahead
from catsieve.search.distribution import asks_distribution, plan_distribution
from catsieve.search.goal import plan_for_goal
from catsieve.search.planner import Plan
from catsieve.search.prior import load_prior, with_relaxed_starts
from catsieve.search.recalculations import recalculation
from catsieve.search.requests import with_requests

LARGEST_SHOWN_SIGMA_EV = 50.0
"""Before an element or an adsorbate has any result, a predicted total energy is worth no place in a table."""


@dataclass(frozen=True)
class Proposed:
    key: str
    group: str | None
    role: str
    variant: str
    reason: str
    predicted_eV: float | None
    sigma_eV: float | None
    folder: Path | None = None
    """Where it was written, to be submitted by hand."""


@dataclass(frozen=True)
class Proposal(Tabular):
    ROWS = "picks"

    picks: Sequence[Proposed]
    stop: str
    caveat: str


@dataclass(frozen=True)
class Standing(Plan):
    """How sure each group is, and why the campaign has stopped, if it has. Its picks serve the outlook only."""

    goal_met: bool = False
    """A search for a goal has ended, which leaves open the groups that cannot matter."""


def propose(folder: Path | str, n: int = 8, progress: Progress = silent) -> Proposal:
    """The next picks with their reasons. Nothing is claimed or run.

    Args:
        folder: The campaign's folder.
        n: How many picks at most.
        progress: Called with the task, the amount done and the total.
    """
    ledger = open_ledger(folder, progress)
    return proposal_of(ledger, next_plan(ledger, in_flight(ledger), n, progress=progress))


def proposal_of(ledger: Ledger, planned: Plan) -> Proposal:
    picks = []
    for pick in planned.picks:
        job, candidate = pick.job, ledger.campaign.system.candidate(pick.job.key)
        group = candidate.group if candidate else None
        known = pick.sigma_eV is not None and pick.sigma_eV < LARGEST_SHOWN_SIGMA_EV
        prediction = (pick.predicted_eV, pick.sigma_eV) if known else (None, None)
        picks.append(Proposed(job.key, group, job.role, job.variant, pick.reason, *prediction))
    return Proposal(picks, planned.stop, ledger.methods[ledger.own].caveat)


def next_plan(
    ledger: Ledger,
    flight: Sequence[Attempt],
    n: int,
    cap: int | None = None,
    again: Sequence[Result] = (),
    progress: Progress = silent,
) -> Plan:
    """At most `n` picks. `cap` lowers the budget's calculations; `again` are failures to try once more."""
    with_recalculations = n + len(ledger.objections())
    last_round = affordable(ledger, flight, with_recalculations, cap)[0] < with_recalculations
    n, spent = affordable(ledger, flight, n, cap)
    planned = _plan(ledger, flight, n, again, last_round, progress)
    planned = with_requests(ledger, planned, flight, n, held_up=bool(_obstacle(ledger)))
    odd = {pick.job: why for pick in planned.picks if (why := ledger.planned.why_unrankable(pick.job))}
    picks = with_relaxed_starts(ledger, [pick for pick in planned.picks if pick.job not in odd], progress)
    picks = [replace(pick, start=pick.start or ledger.planned.start(pick.job)) for pick in picks]
    return replace(planned, picks=picks, stop=planned.stop or spent or next(iter(odd.values()), ""))


def standing(ledger: Ledger, flight: Sequence[Attempt]) -> Standing:
    """Kept under cache/ until anything changes."""
    cache = Cache(ledger.campaign.folder, "standing", Standing)
    # A setting that the user writes out can lift a precondition, even at its default value.
    given = sorted(ledger.campaign.config.system.model_fields_set)
    fingerprint = hashlib.sha256(f"{ledger.fingerprint}{given}{[one.id for one in flight]}".encode()).hexdigest()
    if (known := cache.get(fingerprint)) is None:
        planned = _plan(ledger, flight, min(jobs_ahead(ledger), MOST_PICKS_AHEAD))
        picks = [Pick(pick.job, "") for pick in planned.picks]
        stop = planned.stop or affordable(ledger, flight, 0)[1]
        goal_met = bool(planned.stop) and not _obstacle(ledger)
        known = Standing(**vars(replace(planned, picks=picks, stop=stop)), goal_met=goal_met)
        cache.put(fingerprint, known)
    return known


def _plan(
    ledger: Ledger,
    flight: Sequence[Attempt],
    n: int,
    again: Sequence[Result] = (),
    last_round: bool = False,
    progress: Progress | None = None,
) -> Plan:
    """Whatever the budget. Without `progress` nobody waits for the picks, so no prior is calculated for them."""
    campaign, findings = ledger.campaign, ledger.findings()
    # A job still running under earlier settings will tell nothing under the present ones.
    pending = [one.job for one in flight if ledger.geometries.is_current(one.job, one.settings, one.campaign_settings)]
    pending = [job for job in pending if job.role != "follow-up"]
    obstacle = _obstacle(ledger)
    owed = {
        result.job: Pick(result.job, f"goes on from {result.source} ({result.status}: {result.reason})")
        for result in [*ledger.owed(), *again]
        if result.job not in pending
    }
    objections = {} if isinstance(obstacle, str) else {one.job: one for one in ledger.objections() if one.job}
    unanswered = {job: one for job, one in objections.items() if job in (*owed, *pending) or job not in findings.tried}
    # As though their keys were in flight, which keeps the groups open and the jobs on their winners waiting.
    held = [Job(one.entry.found or "", job.role) for job, one in unanswered.items()]
    due = [job for job in unanswered if job not in pending]
    urgent = [job for job in due if last_round or job in owed or not unanswered[job].may_pass]
    owed |= {job: recalculation(ledger, unanswered[job], job) for job in urgent[:n]}
    pending += owed
    room = 0 if obstacle else max(n - len(owed), 0)
    if asks_distribution(campaign.system):
        planned = plan_distribution(campaign.system, findings, [*pending, *held], room, campaign.config.search)
    else:
        # A prior from a calculator takes minutes the first time, which only a pick is worth.
        prior = load_prior(ledger, calculate=room > 0 and progress is not None, progress=progress or silent)
        planned = plan_for_goal(campaign.system, findings, [*pending, *held], room, campaign.config.search, prior)
    if obstacle:
        picks, stop = _held_up(obstacle, findings, pending)
    else:
        picks, stop = planned.picks, planned.stop and (_objected(ledger) or planned.stop)
    picks = [*owed.values(), *picks][:n]
    waiting = [job for job in due if job not in owed][: n - len(picks)]
    picks += [recalculation(ledger, unanswered[job], job) for job in waiting]
    return replace(planned, picks=picks, stop=stop)


def _obstacle(ledger: Ledger) -> Pick | Sequence[Pick] | str | None:
    system = ledger.campaign.system
    return ledger.references.fault_in_list() or system.precondition(ledger.findings(), ledger.methods[ledger.own])


def _objected(ledger: Ledger) -> str:
    """The reason to stop where the search has ended, and yet some of its results are no answer."""
    if not (objections := ledger.objections()):
        return ""
    names = list(dict.fromkeys(one.entry.group or one.entry.found or "" for one in objections))
    listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    return f"Nothing more is worth running, but no job can settle {listed}. The notes of `catsieve status` say why."


def _held_up(
    obstacle: Pick | Sequence[Pick] | str, findings: Findings, pending: Sequence[Job]
) -> tuple[Sequence[Pick], str]:
    """The picks and the reason to stop while a System's precondition is not met."""
    if isinstance(obstacle, str):
        # Another try of a failed job may yet remove the obstacle.
        return [], "" if any(job in findings.tried for job in pending) else obstacle
    needed = [obstacle] if isinstance(obstacle, Pick) else obstacle
    if due := [pick for pick in needed if pick.job not in pending and pick.job not in findings.tried]:
        return due, ""
    if running := next((pick for pick in needed if pick.job in pending), None):
        return [], f"The search waits for {running.job.key} ({running.reason})."
    failed = f"{needed[0].job.key} ({needed[0].reason})"
    return [], f"The search needs {failed}, but that job gave no usable result. See: catsieve status"
