"""What the next hundred core-hours would buy."""

from dataclasses import dataclass

from catsieve.campaign.ledger import Ledger
from catsieve.display import amount
from catsieve.search.budget import OUTLOOK_CORE_HOURS, core_hours_each, jobs_ahead
from catsieve.search.planner import Plan

_MORE_THAN_ANY_SEARCH = 5000


@dataclass(frozen=True)
class Outlook:
    core_hours: float
    core_hours_each: float
    """What a job of this campaign has cost so far."""
    calculations: float
    """How many jobs `core_hours` pay for."""
    planned: int
    """How many of them the planner would start now, and has looked at."""
    minima_found: float | None
    """In how many groups those are expected to find a minimum that is now missing; None where none is claimed."""
    minima_missing: float | None
    """In how many groups the best so far is expected not to be the minimum."""

    def __str__(self) -> str:
        text = f"A calculation has cost {amount(self.core_hours_each)} core-hours."
        if self.calculations < _MORE_THAN_ANY_SEARCH:
            count = f"{self.calculations:,.0f}" if self.calculations >= 10 else f"{self.calculations:.2g}"
            text += f" The next {self.core_hours:g} core-hours would buy about {count} calculations."
        if self.minima_found is None or self.minima_missing is None:
            return text
        which = "the next one is" if self.planned == 1 else f"the next {self.planned} are"
        return (
            f"{text} On average, {self.minima_missing:.1f} groups still lack their minimum, and {which} expected to "
            f"find {self.minima_found:.1f} of those."
        )


def outlook(ledger: Ledger, standing: Plan) -> Outlook | None:
    """None before a job's cost is known, and once no job is left to buy."""
    if not (each := core_hours_each(ledger)) or not standing.picks:
        return None
    picks = standing.picks[: jobs_ahead(ledger)]
    chances = [chance for chance in standing.probability.values() if chance is not None]
    found = missing = None
    if chances:
        missing = sum(1 - chance for chance in chances)
        found = min(sum(standing.gains.get(pick.job.key, 0.0) for pick in picks), missing)
    return Outlook(OUTLOOK_CORE_HOURS, each, OUTLOOK_CORE_HOURS / each, len(picks), found, missing)
