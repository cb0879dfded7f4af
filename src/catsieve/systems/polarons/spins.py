"""Which of the metal's other spins the planner is offered. All that are offered count in a group's probability."""

from collections import defaultdict
from collections.abc import Container, Sequence

import numpy as np

from catsieve.records import Findings, Job
from catsieve.systems.base import Score
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.polarons.state import PolaronState

Ion = tuple[str, object, int, int]
"""A metal, a site, a number of polarons and a spin: all of a state but the polarons' places."""


def is_other_spin(space: PolaronSpace, state: PolaronState) -> bool:
    """Whether the metal has another spin than the likeliest."""
    return state.spin not in space.spins(state.metal, state.site, len(state.polarons))[:1]


def worth_offering(
    space: PolaronSpace, keys: Sequence[str], starts: Container[str], findings: Findings, score: Score | None
) -> list[str]:
    """The keys, less the needless ones of spins that no result has yet.

    A spin hardly changes the order of the placements, so one job on the most promising of them tells where it lies.
    If the metal falls out of that spin there, no other placement is tried.
    """
    found = {_ion(space.known(key)) for key in findings.labels}
    labelled = (job.key for job, seen in findings.tried.items() if seen.outcome and seen.outcome.key)
    fallen = {_ion(state) for key in labelled if (state := space.state(key))}
    kept, untested = [], defaultdict(list)
    for key in keys:
        state = space.known(key)
        if key in starts or not is_other_spin(space, state) or _ion(state) in found:
            kept.append(key)
        elif _ion(state) not in fallen and Job(key) not in findings.tried:
            untested[_ion(state)].append(key)
    if score is None or not untested:
        return kept
    scored = [key for alike in untested.values() for key in alike]
    hope_eV = dict(zip(scored, np.asarray(score(scored)).tolist(), strict=True))
    return kept + [min(alike, key=hope_eV.__getitem__) for alike in untested.values()]


def _ion(state: PolaronState) -> Ion:
    return state.metal, state.site, len(state.polarons), state.spin
