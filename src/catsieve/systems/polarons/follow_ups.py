"""The jobs that results call for: second tries, the check at denser k-points, and MD."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from catsieve.records import Findings, Job, Pick, Seen, Structure
from catsieve.systems.base import Score
from catsieve.systems.polarons.identify import in_order_of_its_key
from catsieve.systems.polarons.seeding import STRONGER, Mesh, dense_variant, mesh_of
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.polarons.spins import is_other_spin
from catsieve.systems.polarons.state import PolaronState
from catsieve.systems.verdicts import Verdict

# An electron that has not localised gains up to about this much when it does.
TRAPPING_EV = 0.5
WORTHWHILE_GAIN_EV = 0.05
# Denser k-points shift the states of one group alike to within about this much.
RUNNER_UP_EV = 0.1
MOST_RUNNERS_UP = 2
DENSE_LENGTH_A = 35.0
"""The cell's width times the k-points along it. It gives the 3×3×1 of Geiger et al. for their cell."""


def follow_ups(space: PolaronSpace, findings: Findings, closed: Set[str], score: Score | None = None) -> list[Pick]:
    """What a later result could make needless waits until the search of every group has ended."""
    ranked = {group: keys for group, keys in findings.ranked().items() if space.holds(space.known(keys[0]))}
    # Once the checks have begun, a group that opens again holds up no other.
    begun = any(job.role == "md" or mesh_of(job.variant) for job in findings.tried)
    ended = closed if begun or closed >= set(space.groups) else frozenset()
    retries = [pick for pick in _retries(space, findings, ranked, ended, score) if pick.job not in findings.tried]
    waiting = {_group(space, space.known(pick.job.key)) for pick in retries}
    final = [keys for group, keys in ranked.items() if group in ended - waiting and keys[0] not in findings.unconfirmed]
    wanted = [*_dense_checks(space, findings, final), *_dynamics(space, findings, final)]
    return retries + [Pick(job, why, _start(space, seen)) for job, why, seen in wanted if job not in findings.tried]


def dense_mesh(space: PolaronSpace, findings: Findings) -> Mesh:
    """The mesh of the check: that of its earlier jobs, or else what the cell needs and more than the search had."""
    if earlier := next(filter(None, (mesh_of(job.variant) for job in findings.tried)), None):
        return earlier
    widths_A = 1 / np.linalg.norm(np.linalg.inv(space.structure(space.clean).cell_A), axis=0)
    searched = re.match(r"(\d+)x(\d+)x(\d+)", next(iter(findings.labels.values())).result.settings.get("kpoints") or "")
    coarse = np.array(searched.groups() if searched else (1, 1, 1), dtype=int)
    a, b, c = np.maximum(np.rint(DENSE_LENGTH_A / widths_A), coarse + 1).astype(int).tolist()
    return a, b, 1 if space.oxide.crystal.is_slab else c


def _retries(
    space: PolaronSpace, findings: Findings, ranked: Mapping[str, Sequence[str]], ended: Set[str], score: Score | None
) -> Iterator[Pick]:
    """A stronger push, for the starts that did not hold and that might be their group's best if they did."""
    doubtful = {}
    for job, seen in findings.tried.items():
        start, outcome = space.state(job.key), seen.outcome
        if not (job == Job(job.key) and start and start.polarons and outcome) or job.key in findings.labels:
            continue
        group = _group(space, start)
        best_eV = findings.energy_eV(ranked[group][0]) if group in ranked else np.inf
        if outcome.verdict in (Verdict.AMBIGUOUS, Verdict.DELOCALISED):
            gain_eV = TRAPPING_EV * len(start.polarons) if group in ended else 0
            if seen.energy_eV - gain_eV < best_eV:
                yield Pick(
                    replace(job, variant=STRONGER), f"it was {outcome.verdict} ({outcome.detail}): a stronger push"
                )
        elif group in ended and _lost_a_polaron(space, start, space.state(outcome.key or "")):
            doubtful[job.key] = best_eV
    for key, hope_eV in zip(doubtful, score(list(doubtful)) if score and doubtful else (), strict=False):
        if hope_eV < doubtful[key] - WORTHWHILE_GAIN_EV:
            yield Pick(
                Job(key, variant=STRONGER), "it did not hold, and may lie below its group's best: a stronger push"
            )


def _lost_a_polaron(space: PolaronSpace, start: PolaronState, end: PolaronState | None) -> bool:
    """A push keeps an electron on its cation. It does not hold a spin, or keep the metal from giving one more."""
    if end is None or end.site is not start.site or is_other_spin(space, start):
        return False
    return not any(set(start.polarons) <= set(placement) for placement in end.site.orbit(end.polarons))


def _dense_checks(
    space: PolaronSpace, findings: Findings, final: Sequence[Sequence[str]]
) -> Iterator[tuple[Job, str, Seen]]:
    if not (space.config.check_kpoints and final):
        return
    mesh = dense_mesh(space, findings)
    variant, at = dense_variant(mesh), "at {}×{}×{} k-points".format(*mesh)
    if bare := findings.references.get(space.clean_key):
        yield Job(space.clean_key, "refine", variant), f"the bare oxide {at}", bare
    for best, *others in final:
        yield Job(best, "refine", variant), f"its group's best, {at}", findings.labels[best]
        for key in others[:MOST_RUNNERS_UP]:
            if (above_eV := findings.energy_eV(key) - findings.energy_eV(best)) < RUNNER_UP_EV:
                yield (
                    Job(key, "refine", variant),
                    f"{above_eV:.2f} eV above its group's best, {at}",
                    findings.labels[key],
                )


def _dynamics(
    space: PolaronSpace, findings: Findings, final: Sequence[Sequence[str]]
) -> Iterator[tuple[Job, str, Seen]]:
    if md := space.md:
        variant = f"{md.temperature_K:g}K-{md.time_ps:g}ps-{md.step_fs:g}fs"
        yield from ((Job(best, "md", variant), "MD from its group's best", findings.labels[best]) for best, *_ in final)


def _group(space: PolaronSpace, state: PolaronState) -> str:
    return space.group(state.metal, state.site)


def _start(space: PolaronSpace, seen: Seen) -> Structure | None:
    structure, moments_muB = seen.result.structure, seen.result.moments_muB
    if structure is None or moments_muB is None:
        return None
    return in_order_of_its_key(space, structure, moments_muB)
