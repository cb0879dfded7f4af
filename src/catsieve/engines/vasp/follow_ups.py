"""The stages that lead from a finished result to a single point with other tags, in the same electronic state."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from catsieve.engines.base import KEPT
from catsieve.engines.vasp.tags import IONIC, NEED_ORBITALS
from catsieve.records import Recipe, Result

# With these VASP cannot go on from a WAVECAR, as with another mesh.
_CHANGE_ORBITALS = ("ISYM", "NBANDS")
_MAGNETIC_MUB = 0.1


def follow_up_recipe(
    single_point: Recipe,
    name: str,
    tags: Mapping[str, Any],
    mesh: tuple[int, int, int] | None,
    result: Result,
    folder: Path,
) -> Recipe:
    """First `ground` finds the result's electrons again, within a few steps if its WAVECAR was kept.

    The density carries them to another mesh, and the wavefunction to another functional or grid. Where both change,
    the stage `mesh` lies between.
    """
    (stage,) = single_point.stages
    own_tags = {tag: value for tag, value in stage.tags.items() if tag not in IONIC}
    ground = replace(stage, name="ground", tags=own_tags, counts=False)
    last = replace(stage, name=name, tags={**own_tags, **tags}, kpoints=mesh or stage.kpoints, moments_muB=None)
    has_files = any((folder / file).is_file() for file in result.extras.get(KEPT, ()))
    if not has_files and abs(result.total_moment_muB or 0) > _MAGNETIC_MUB:
        # Site moments alone may lead to another spin.
        ground = replace(ground, total_moment_muB=round(result.total_moment_muB or 0, 2))

    other_orbitals = {tag: tags[tag] for tag in _CHANGE_ORBITALS if tag in tags}
    if not (mesh or other_orbitals):
        stages = [replace(last, reuse_wavefunction=True, carry=("CHGCAR",) if "ICHARG" in tags else ())]
    elif tags.keys() & NEED_ORBITALS:
        between = replace(last, name="mesh", tags={**own_tags, **other_orbitals}, carry=("CHGCAR",), counts=False)
        stages = [between, replace(last, reuse_wavefunction=True)]
    else:
        stages = [replace(last, carry=("CHGCAR",))]
    return replace(single_point, stages=(ground, *stages), restart_from=str(folder))
