"""The candidates that the planner chooses among."""

from functools import lru_cache

import numpy as np

from catsieve.records import Findings
from catsieve.systems.base import Pool, Score
from catsieve.systems.polarons.space import PolaronSpace

SAMPLE = 2000
"""Of a space too large to list, so many random starts are offered in each round."""


def pool(space: PolaronSpace, findings: Findings, score: Score | None, rng: np.random.Generator) -> Pool:
    """The starts in every spin, or a sample of them, and every move from each group's best state."""
    complete = space.can_list(space.most_pooled)
    groups = dict(_starts(space)) if complete else _sample(space, rng)
    for group, keys in findings.ranked().items():
        if space.holds(best := space.known(keys[0])):
            groups |= dict.fromkeys(map(space.key_of, space.moves(best)), group)
    return Pool(list(groups), list(groups.values()), complete)


@lru_cache(maxsize=4)
def _starts(space: PolaronSpace) -> dict[str, str]:
    return {space.key_of(state): space.group(state.metal, state.site) for state, _ in space.starts(every_spin=True)}


def _sample(space: PolaronSpace, rng: np.random.Generator) -> dict[str, str]:
    each = -(-SAMPLE // len(space.scopes))
    states = (space.random_start(metal, site, rng) for metal, site in space.scopes for _ in range(each))
    return {space.key_of(state): space.group(state.metal, state.site) for state in states}
