"""Where the jobs that the user asks for stand among the search's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from catsieve.campaign.ledger import Ledger
from catsieve.campaign.requests import JobRequest, Requests
from catsieve.records import Attempt, Pick
from catsieve.search.planner import Plan


def with_requests(ledger: Ledger, planned: Plan, flight: Sequence[Attempt], n: int, held_up: bool) -> Plan:
    """At most `n` picks: the user's first, then the search's or, once that has ended, the follow-ups on its winners.

    Any group may get another best while the search goes on, and a hybrid's single point costs more than most of it.
    """
    if held_up or not (ledger.decisions or ledger.campaign.config.engine.named_follow_ups):
        return planned
    requests = Requests(ledger)
    reasons = dict.fromkeys(requests.made_at_s, "asked for with `catsieve request`")
    if planned.stop:
        reasons = dict(_on_winners(ledger, planned)) | reasons
    due = {job: why for request, why in reasons.items() if requests.is_due(request) and (job := requests.job(request))}
    running = {attempt.job for attempt in flight}
    picks = {job: Pick(job, why) for job, why in due.items() if job not in running}
    picks |= {pick.job: pick for pick in planned.picks if pick.job not in picks or pick.job in requests.tries}
    chosen = [_with_recipe(pick, requests) for pick in list(picks.values())[:n]]
    return replace(planned, picks=chosen, stop="" if due else planned.stop)


def _on_winners(ledger: Ledger, planned: Plan) -> Iterator[tuple[JobRequest, str]]:
    config, objected = ledger.campaign.config, {one.entry.group for one in ledger.objections()}
    for group, keys in ledger.findings().ranked().items():
        probability = planned.probability.get(group)
        sure = probability is None or probability >= config.search.confidence
        for name, follow_up in config.engine.named_follow_ups.items():
            if follow_up.when == "settled" and sure and group in planned.closed and group not in objected:
                yield JobRequest(keys[0], name), f"the follow-up {name} on the best of {group}"


def _with_recipe(pick: Pick, requests: Requests) -> Pick:
    if not pick.job.follow_up:
        return pick
    recipe = requests.recipe(pick.job)
    return replace(pick, recipe=recipe, start=recipe.structure)
