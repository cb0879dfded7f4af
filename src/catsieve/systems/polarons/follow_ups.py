"""The jobs that results call for: second tries, checks of the winners, and MD."""

from collections.abc import Iterator, Set
from dataclasses import replace

from catsieve.records import Findings, Job, Pick, Seen, Structure
from catsieve.systems.base import Score
from catsieve.systems.polarons.identify import in_order_of_its_key
from catsieve.systems.polarons.seeding import STRONGER, dense_variant
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.verdicts import Verdict

# A relaxation runs downhill, so a start lies above where it ended. This far up, its population at 600 K is 0.3%.
RETRY_WINDOW_EV = 0.3
SPIN_WINDOW_EV = 0.5
DENSE = dense_variant((3, 3, 1))
_ESCAPES = (Verdict.HOPPED, Verdict.OXIDATION_STATE_CHANGED)


def follow_ups(space: PolaronSpace, findings: Findings, closed: Set[str], score: Score | None = None) -> list[Pick]:
    """What a later result could make needless waits for the end."""
    ranked = {group: keys for group, keys in findings.ranked().items() if space.holds(space.known(keys[0]))}
    picks = list(_unlabelled_starts(space, findings))
    searching = any(group not in closed for group in space.groups)
    if searching and not _checks_have_begun(space, findings):
        return picks
    ranked = {group: keys for group, keys in ranked.items() if group in closed}
    rivals = [*_escaped_starts(space, findings, ranked), *_other_spins(space, findings, ranked)]
    undecided = {space.state(pick.job.key) for pick in (*picks, *rivals) if pick.job not in findings.tried}
    waiting = {space.group(state.metal, state.site) for state in undecided if state}
    winners = [
        keys[0] for group, keys in ranked.items() if group not in waiting and keys[0] not in findings.unconfirmed
    ]
    return [*picks, *rivals, *_on_winners(space, findings, winners)]


def _checks_have_begun(space: PolaronSpace, findings: Findings) -> bool:
    """A check in flight opens its group again, which must not hold up the checks of the other groups."""
    for job in findings.tried:
        if state := space.state(job.key):
            likeliest = space.spins(state.metal, state.site, len(state.polarons))[:1]
            first = findings.tried.get(Job(job.key))
            at_once = first and first.outcome and first.outcome.verdict == Verdict.AMBIGUOUS
            second_try = (job.variant == STRONGER and not at_once) or job.role != "search"
            if second_try or (space.config.spins == "winners" and state.spin not in likeliest):
                return True
    return False


def _first_tries(findings: Findings) -> Iterator[tuple[Job, Seen]]:
    """The search jobs that converged, but not to the state asked for, which nothing else has reached either."""
    for job, seen in findings.tried.items():
        if job == Job(job.key) and seen.result.status == "done" and job.key not in findings.labels:
            yield job, seen


def _unlabelled_starts(space: PolaronSpace, findings: Findings) -> Iterator[Pick]:
    for job, seen in _first_tries(findings):
        if seen.outcome and seen.outcome.verdict == Verdict.AMBIGUOUS and space.known(job.key).polarons:
            yield Pick(replace(job, variant=STRONGER), f"it was ambiguous ({seen.outcome.detail}): a stronger push")


def _escaped_starts(space: PolaronSpace, findings: Findings, ranked: dict[str, list[str]]) -> Iterator[Pick]:
    for job, seen in _first_tries(findings):
        outcome, energy_eV = seen.outcome, seen.result.energy_eV
        if not (outcome and outcome.verdict in _ESCAPES and outcome.group in ranked):
            continue
        low = energy_eV is not None and energy_eV < findings.energy_eV(ranked[outcome.group][0]) + RETRY_WINDOW_EV
        if low and space.known(job.key).polarons:
            yield Pick(replace(job, variant=STRONGER), f"{outcome.verdict} near the group's best: a stronger push")


def _other_spins(space: PolaronSpace, findings: Findings, ranked: dict[str, list[str]]) -> Iterator[Pick]:
    for keys in ranked.values() if space.config.spins != "first" else ():
        lowest = {len(space.known(key).polarons): key for key in reversed(keys)}
        for n, key in sorted(lowest.items()):
            state = space.known(key)
            if findings.energy_eV(key) < findings.energy_eV(keys[0]) + SPIN_WINDOW_EV:
                for spin in space.spins(state.metal, state.site, n):
                    if (other := replace(state, spin=spin).key) not in findings.labels:
                        yield Pick(Job(other), f"another spin of the lowest {state.metal} {n:+}")


def _on_winners(space: PolaronSpace, findings: Findings, winners: list[str]) -> Iterator[Pick]:
    config, bare = space.config, findings.references.get(space.clean_key)
    wanted = []
    if config.check_kpoints and winners and bare:
        wanted.append((Job(space.clean_key, "refine", DENSE), "the bare slab at 3×3×1 k-points", bare))
    for key in winners:
        if config.check_kpoints:
            wanted.append((Job(key, "refine", DENSE), "its group's best, at 3×3×1 k-points", findings.labels[key]))
        if md := space.md:
            variant = f"{md.temperature_K:g}K-{md.time_ps:g}ps-{md.step_fs:g}fs"
            wanted.append((Job(key, "md", variant), "MD from its group's best", findings.labels[key]))
    yield from (Pick(job, why, _start(space, seen)) for job, why, seen in wanted if job not in findings.tried)


def _start(space: PolaronSpace, seen: Seen) -> Structure | None:
    structure, moments_muB = seen.result.structure, seen.result.moments_muB
    if structure is None or moments_muB is None:
        return None
    return in_order_of_its_key(space, structure, moments_muB)
