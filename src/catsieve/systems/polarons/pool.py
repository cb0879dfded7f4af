"""The candidates that the planner chooses among."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from catsieve.records import Findings
from catsieve.systems.base import Pool, Score
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.polarons.spins import is_other_spin, worth_offering
from catsieve.systems.polarons.state import PolaronState
from catsieve.systems.polarons.surrogate import charge_guess_eV

SAMPLE = 2000
"""Of a space too large to list, so many random starts are offered in each round."""
DESCENTS = 3


def pool(space: PolaronSpace, findings: Findings, score: Score | None, rng: np.random.Generator) -> Pool:
    """The starts or a sample of them, every move from each group's best state, and the metal's other spins."""
    complete, starts = space.can_list(space.most_pooled), starts_of(space, rng)
    best = [state for keys in findings.ranked().values() if space.holds(state := space.known(keys[0]))]
    groups = dict(_listed(space, every_spin=True) if complete else starts) | _moves(space, best)
    if score and not complete:
        for _ in range(DESCENTS):
            groups |= _moves(space, _most_promising(space, groups, score))
    keys = worth_offering(space, _likeliest_first(space, groups, findings), starts, findings, score)
    return Pool(keys, [groups[key] for key in keys], complete, frozenset(keys).difference(starts))


def starts_of(space: PolaronSpace, rng: np.random.Generator) -> Mapping[str, str]:
    """The group of each start, or of each in a sample where they are too many to list."""
    if space.can_list(space.most_pooled):
        return _listed(space, every_spin=False)
    each = -(-SAMPLE // len(space.scopes))
    return _grouped(space, (space.random_start(*scope, rng) for scope in space.scopes for _ in range(each)))


def _likeliest_first(space: PolaronSpace, groups: Mapping[str, str], findings: Findings) -> list[str]:
    """The keys; but of a group that nothing is known of, only those with the metal's likeliest charge and spin.

    The planner would begin at an end of the range, where a trend that it does not know yet puts the minimum.
    """
    begun = {*findings.ranked(), *(groups.get(job.key) for job in findings.tried)}
    first = {
        (metal, site): min(scope.start_counts[::-1], key=lambda n: charge_guess_eV(metal, site, n))
        for (metal, site), scope in space.scopes.items()
        if metal and space.group(metal, site) not in begun
    }
    return [
        key
        for key, state in zip(groups, map(space.known, groups), strict=True)
        if (n := first.get((state.metal, state.site))) is None
        or (n == len(state.polarons) and not is_other_spin(space, state))
    ]


@lru_cache(maxsize=4)
def _listed(space: PolaronSpace, every_spin: bool) -> dict[str, str]:
    return _grouped(space, (state for state, _ in space.starts(every_spin)))


def _moves(space: PolaronSpace, states: Iterable[PolaronState]) -> dict[str, str]:
    return _grouped(space, (move for state in states for move in space.moves(state)))


def _grouped(space: PolaronSpace, states: Iterable[PolaronState]) -> dict[str, str]:
    return {space.key_of(state): space.group(state.metal, state.site) for state in states}


def _most_promising(space: PolaronSpace, groups: Mapping[str, str], score: Score) -> list[PolaronState]:
    """One of each group."""
    hopes_eV = defaultdict(list)
    for (key, group), hope_eV in zip(groups.items(), score(list(groups)), strict=True):
        hopes_eV[group].append((hope_eV, key))
    return [space.known(min(alike)[1]) for alike in hopes_eV.values()]
