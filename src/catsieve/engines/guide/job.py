"""The guide of one job, and the results that it may learn from."""

from functools import partial
from pathlib import Path

import numpy as np

from catsieve.engines.guide.config import GuideConfig
from catsieve.engines.guide.optimiser import GuidedOptimiser
from catsieve.engines.relaxation import Guide
from catsieve.errors import CatsieveError
from catsieve.method import GEOMETRY, method_of
from catsieve.records import Attempt, Result, Stage

# Starting moments that differ by more within one element single some atoms out.
_SAME_MOMENT_MUB = 0.3


def check_guide(config: GuideConfig | None) -> None:
    """Raise InputError if the guide cannot be loaded on this machine."""
    if config:
        config.load()


def guide_for(config: GuideConfig | None, folder: Path, attempt: Attempt, stage: Stage) -> Guide | None:
    """The guide for one stage of the attempt in `folder`; None unless the stage relaxes atoms in a fixed cell."""
    if config is None or stage.task != "relax":
        return None
    # A stage that only seeds the next has settings of its own, of which the store knows nothing.
    earlier = partial(results_of_same_method, folder, attempt) if config.carry_over and stage.counts else tuple
    has_polarons = any(one.holds_electron for one in attempt.recipe.stages)
    return GuidedOptimiser(config.load(), earlier, keep_start=_start_matters(attempt, stage), wary=has_polarons)


def results_of_same_method(folder: Path, attempt: Attempt) -> list[Result]:
    """The converged relaxations with forces in the job's store; none where the folder has left its campaign.

    The cell, its k-points and the fixed atoms may differ, as they do among the groups of one campaign.
    """
    from catsieve.store import Store

    store = folder / attempt.store
    try:
        results = Store(store).load().values() if store.is_dir() else ()
    except (CatsieveError, OSError):  # the campaign reports a damaged store; this job can do without it
        return []
    method = method_of(attempt.settings)
    return [
        result
        for result in results
        if result.status == "done"
        and result.max_force_eV_per_A is not None
        and method.differences(method_of(result.settings)).keys() <= GEOMETRY
    ]


def _start_matters(attempt: Attempt, stage: Stage) -> bool:
    """Whether the start was calculated before, or is distorted on purpose to seed an electronic state."""
    if stage is not attempt.recipe.stages[0] or attempt.job.role == "refine" or attempt.job.variant:
        return True
    if stage.displacement_A is not None or stage.holds_electron:
        return True
    numbers = attempt.recipe.structure.numbers
    moments_muB = np.zeros(len(numbers)) if stage.moments_muB is None else stage.moments_muB
    return any(np.ptp(moments_muB[numbers == number]) > _SAME_MOMENT_MUB for number in set(numbers))
