"""What a final structure is. The moments decide, never the start."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from catsieve.records import Outcome, Structure
from catsieve.systems.polarons.matching import SITE_CHANGED, SiteMatch
from catsieve.systems.polarons.moments import Reduction, read_moments, sizes_muB
from catsieve.systems.polarons.oxide import O
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.polarons.state import PolaronState
from catsieve.systems.verdicts import Verdict

# A ligand shares the metal's unpaired electrons. Above this it holds a hole of its own.
LIGAND_MOMENT_MUB = 0.5
# The moment of a metal and its ligands is below their number of unpaired electrons, by up to this much.
COVALENCY_MUB = 1.3


def identify(space: PolaronSpace, structure: Structure, moments_muB: np.ndarray | None, asked: str) -> Outcome | None:
    """None for a structure that is not of the space's oxide."""
    if moments_muB is not None and not (len(moments_muB) == len(structure.numbers) and np.isfinite(moments_muB).all()):
        moments_muB = None
    if (found := space.match(structure, moments_muB)) is None:
        return None
    start, site, cation = space.state(asked), found.site, space.oxide.cation
    reading = _reading(space, found, moments_muB)
    polarons = reading.reduced
    group = space.group(start.metal, start.site) if start else None
    if site and not found.is_bare:
        group = space.group(found.metal, site)
    unlabelled = Outcome("", None, group, marked=polarons)
    if fault := found.fault or (reading.verdict and (reading.verdict, reading.detail)):
        return replace(unlabelled, verdict=fault[0], detail=fault[1])
    assert site is not None and moments_muB is not None
    if ambiguity := _ambiguity(found, moments_muB, polarons):
        return replace(unlabelled, verdict=Verdict.AMBIGUOUS, detail=ambiguity)
    if found.is_bare:
        return Outcome(unchanged(site.bare_key(), asked) or SITE_CHANGED, site.bare_key())
    if not (spins := site.possible_spins(found.metal, len(polarons))):
        detail = f"{len(polarons)} {cation.reduced_ion}, which is not searched"
        return replace(unlabelled, verdict=Verdict.OXIDATION_STATE_CHANGED, detail=detail)
    state = found.state(polarons, _spin(found, moments_muB, spins))
    verdict, detail = verdict_on(state, start), f"{len(polarons)} {cation.reduced_ion} on {site.name}"
    if state.metal:
        detail = f"{state.metal} {state.oxidation_state:+} on {site.name}"
    if found.remark:
        verdict, detail = SITE_CHANGED if start else verdict, f"{detail}, but {found.remark}"
    return replace(unlabelled, verdict=verdict, key=state.key, detail=detail)


def in_order_of_its_key(space: PolaronSpace, structure: Structure, moments_muB: np.ndarray) -> Structure:
    """A labelled structure, turned and renumbered so that its atoms are those of its key's recipe."""
    found = space.match(structure, moments_muB)
    assert found is not None
    return found.in_order(_reading(space, found, moments_muB).reduced)


def unchanged(key: str, asked: str) -> str:
    """The verdict on a reference; empty where another was asked for."""
    return "as asked" if key == asked else "" if asked else "found"


def verdict_on(found: PolaronState, start: PolaronState | None) -> str:
    """The largest way in which a state differs from the one asked for."""
    if start is None or start.metal != found.metal:
        return "found"
    if found.key == start.key:
        return "as asked"
    if start.site is not found.site:
        return SITE_CHANGED
    if len(start.polarons) != len(found.polarons):
        return Verdict.OXIDATION_STATE_CHANGED
    return Verdict.HOPPED if start.polarons != found.polarons else "spin changed"


def _reading(space: PolaronSpace, found: SiteMatch, moments_muB: np.ndarray | None) -> Reduction:
    anions = found.structure.numbers == O
    if moments_muB is not None:
        sizes = sizes_muB(moments_muB)
        for atom in found.ligands:
            # Covalency gives a ligand a part of the metal's moment: parallel to it, and not much larger.
            parallel_muB = np.dot(moments_muB[atom], moments_muB[found.metal_atom]) / (sizes[atom] or 1)
            anions[atom] = sizes[atom] > min(2 * parallel_muB, LIGAND_MOMENT_MUB)
    counts = found.site.electrons if found.site and not found.metal else ()
    electrons = counts[0] if len(counts) == 1 else None
    cation, thresholds = space.oxide.cation, space.config.thresholds
    return read_moments(moments_muB, found.cations, np.flatnonzero(anions), cation, thresholds, electrons)


def _spin(found: SiteMatch, moments_muB: np.ndarray, possible: range) -> int:
    """The electron count fixes whether it is odd or even, so the moment need only choose among every second number."""
    if found.metal_atom is None:
        return 0
    shared = np.union1d(found.ligands, [found.metal_atom, *found.extra_atoms])
    shared_muB = np.linalg.norm(moments_muB[shared].sum(0))
    return max((spin for spin in possible if spin - COVALENCY_MUB < shared_muB), default=possible[0])


def _ambiguity(found: SiteMatch, moments_muB: np.ndarray, polarons: tuple[int, ...]) -> str:
    """Why well-formed polarons name no state. Atoms are numbered from 1, as in the codes' outputs."""
    ion = found.oxide.cation.reduced_ion
    if not found.keeps_the_order(moments_muB):
        return "the cations' spins are not ordered as those of the perfect oxide"
    for atom in polarons:
        if found.is_bare:
            return f"the bare oxide has {ion} (atom {atom + 1})"
        if atom not in found.reducible:
            return f"{ion} (atom {atom + 1}) lies below the cations that may be reduced"
    return ""
