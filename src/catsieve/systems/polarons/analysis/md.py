"""The metal's oxidation state through an MD run, after Geiger et al., npj Comput. Mater. 8, 171 (2022)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from ase.data import chemical_symbols

from catsieve.errors import InputError
from catsieve.geometry.atoms import across_the_vacuum
from catsieve.progress import Progress, silent
from catsieve.records import Structure
from catsieve.systems.polarons.analysis.trajectory import Trajectory, read_trajectory
from catsieve.systems.polarons.ceria.slabs import CE
from catsieve.systems.polarons.oxide import O

CE3_MOMENT_MUB = 0.8  # Geiger et al., npj Comput. Mater. 8, 171 (2022)
LASTING_FS = 30.0
BIN = 0.1
LONGEST_DEFAULT_EQUILIBRATION_FS = 1000.0
LAYERS = ("surface", "subsurface")
LAYER_GAP_A = 1.0  # the closest layers of Ce, in (110), are 1.9 Å apart
VACUUM_A = 5.0
UNKNOWN = -1


@dataclass(frozen=True)
class Episode:
    """A stretch of one rounded oxidation state. One that is `cut` by an end of the data lasted at least this long."""

    oxidation_state: int
    start_fs: float
    duration_fs: float
    cut: bool


@dataclass(frozen=True)
class Lifetimes:
    oxidation_state: int
    share: float
    episodes: int
    lasting: int
    """How many are longer than 30 fs."""
    mean_fs: float | None
    """Of the episodes that are not cut."""
    longest_fs: float
    longest_is_cut: bool


@dataclass(frozen=True)
class Holder:
    """A Ce that is Ce³⁺ at some time. `atom` counts from 0 in the files' order."""

    atom: int
    layer: str
    share: float
    spans_fs: Sequence[tuple[float, float]]


@dataclass(frozen=True, eq=False)
class ChargeDynamics:
    """The traces and `spans_fs` cover the whole run; the shares, histogram and episodes leave equilibration out."""

    metal: str
    caveat: str
    steps: int
    step_fs: float
    temperature_K: float | None
    equilibration_fs: float
    segments: Sequence[tuple[Path, int]]
    mean_oxidation_state: float
    lifetimes: Sequence[Lifetimes]
    histogram: Sequence[tuple[float, float]]
    """The centre of each bin, and its share of the steps."""
    episodes: Sequence[Episode]
    holders: Sequence[Holder]
    time_fs: np.ndarray
    oxidation_state: np.ndarray
    """The sum of |moment| over the surface and subsurface Ce; NaN for a step without moments."""
    notes: Sequence[str]


def analyse_md(
    runs: Sequence[Path | str] | Path | str, equilibration_ps: float | None = None, progress: Progress = silent
) -> ChargeDynamics:
    """Join the segments of one MD run and analyse it.

    Args:
        runs: The segments' folders, or the job's.
        equilibration_ps: How much is left out of the statistics; by default the first tenth, up to 1 ps.
        progress: Called with the task, the amount done and the total.
    """
    return analyse(read_trajectory([runs] if isinstance(runs, Path | str) else runs, progress), equilibration_ps)


def analyse(trajectory: Trajectory, equilibration_ps: float | None = None) -> ChargeDynamics:
    place, tags, numbers = trajectory.segments[0][0], trajectory.settings["tags"], trajectory.structure.numbers
    if trajectory.settings["task"] != "md" or not tags.get("POTIM"):
        raise InputError(f"{place} is not an MD run (IBRION = 0), so its steps have no times. See: catsieve parse")
    layers = _upper_ce(trajectory.structure, place)
    sizes_muB, step_fs = np.abs(trajectory.moments_muB), float(tags["POTIM"])
    charge = sizes_muB[:, list(layers)].sum(1)
    known = np.isfinite(charge)
    if not known.any():
        raise InputError(
            f"{place} has no site moments, so its oxidation state is unknown. They are in the OUTCAR of a run with "
            "ISPIN = 2 and LORBIT = 11."
        )
    skip = _equilibration_steps(equilibration_ps, known, step_fs)
    counted = known & (np.arange(len(charge)) >= skip)
    episodes = list(_episodes(np.where(counted, np.rint(np.nan_to_num(charge)), UNKNOWN).astype(int), step_fs))
    bins = np.bincount(np.rint(charge[counted] / BIN).astype(int))
    reduced = sizes_muB >= CE3_MOMENT_MUB
    notes = list(trajectory.notes)
    if unknown := int((~known).sum()):
        notes.append(f"{unknown} steps have no converged site moments. They count as unknown, and cut episodes.")
    if deep := int(reduced[:, [atom for atom in np.flatnonzero(numbers == CE) if atom not in layers]].any(1).sum()):
        notes.append(f"In {deep} steps a Ce below the two upper layers is Ce³⁺, which the oxidation state leaves out.")
    return ChargeDynamics(
        metal="".join(chemical_symbols[number] for number in dict.fromkeys(numbers) if number not in (CE, O)),
        caveat=trajectory.settings.get("caveat", ""),
        steps=len(charge),
        step_fs=step_fs,
        temperature_K=tags.get("TEBEG"),
        equilibration_fs=skip * step_fs,
        segments=trajectory.segments,
        mean_oxidation_state=float(charge[counted].mean()),
        lifetimes=[_lifetimes(n, episodes) for n in sorted({episode.oxidation_state for episode in episodes})],
        histogram=[(round(at * BIN, 1), float(bins[at] / bins.sum())) for at in range(bins.nonzero()[0][0], len(bins))],
        episodes=episodes,
        holders=[
            Holder(
                atom,
                layer,
                float(held[counted].mean()),
                [(start * step_fs, end * step_fs) for start, end in _stretches(held) if held[start]],
            )
            for atom, layer in layers.items()
            if (held := reduced[:, atom]).any()
        ],
        time_fs=np.arange(len(charge)) * step_fs,
        oxidation_state=charge,
        notes=notes,
    )


def _equilibration_steps(equilibration_ps: float | None, known: np.ndarray, step_fs: float) -> int:
    last = int(np.flatnonzero(known)[-1])
    if equilibration_ps is None:
        return min((last + 1) // 10, round(LONGEST_DEFAULT_EQUILIBRATION_FS / step_fs))
    if not 0 <= 1000 * equilibration_ps <= last * step_fs:
        raise InputError(
            f"An equilibration of {equilibration_ps:g} ps does not fit this run. Give 0 to {last * step_fs / 1000:g}."
        )
    return round(1000 * equilibration_ps / step_fs)


def _stretches(values: np.ndarray) -> Iterator[tuple[int, int]]:
    """Where each run of equal values starts, and where the next one does."""
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return pairwise(edges)


def _episodes(rounded: np.ndarray, step_fs: float) -> Iterator[Episode]:
    padded = np.pad(rounded, 1, constant_values=UNKNOWN)
    for start, end in _stretches(rounded):
        if rounded[start] != UNKNOWN:
            cut = UNKNOWN in (padded[start], padded[end + 1])
            yield Episode(int(rounded[start]), start * step_fs, (end - start) * step_fs, cut)


def _lifetimes(oxidation_state: int, episodes: Sequence[Episode]) -> Lifetimes:
    own = [episode for episode in episodes if episode.oxidation_state == oxidation_state]
    whole_fs = [episode.duration_fs for episode in own if not episode.cut]
    longest = max(own, key=lambda episode: episode.duration_fs)
    return Lifetimes(
        oxidation_state,
        sum(episode.duration_fs for episode in own) / sum(episode.duration_fs for episode in episodes),
        len(own),
        sum(episode.duration_fs > LASTING_FS for episode in own),
        float(np.mean(whole_fs)) if whole_fs else None,
        longest.duration_fs,
        longest.cut,
    )


def _upper_ce(structure: Structure, place: Path) -> dict[int, str]:
    """The Ce of the two layers on the side of the metal, in a slab of any size and orientation."""
    cerium = np.flatnonzero(structure.numbers == CE)
    oxide = np.isin(structure.numbers, (CE, O))
    if not len(cerium) or oxide.all():
        raise InputError(
            f"{place} has no {'metal atom' if len(cerium) else 'Ce'}. `md` analyses a metal on a ceria slab."
        )
    _, heights_A, vacuum_A = across_the_vacuum(structure, oxide)
    heights_A -= heights_A[oxide].mean()
    if vacuum_A < VACUUM_A:
        raise InputError(f"{place} has no vacuum, and so no surface. `md` analyses a metal on a ceria slab.")
    depths_A = -heights_A[cerium] * np.sign(heights_A[~oxide].mean())
    order = np.argsort(depths_A)
    # The bottom layer is flat, so it gives the size of a layer however rough the hot surface is.
    layer = np.arange(len(order)) // (depths_A > depths_A.max() - LAYER_GAP_A).sum()
    return {int(atom): LAYERS[at] for atom, at in sorted(zip(cerium[order], layer, strict=True)) if at < len(LAYERS)}
