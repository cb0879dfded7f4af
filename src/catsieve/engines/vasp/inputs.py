"""Writing one VASP run's inputs. Atoms are regrouped by potential here, and every list follows that one order."""

from collections.abc import Sequence
from itertools import pairwise, permutations
from pathlib import Path
from typing import Any

import numpy as np

from catsieve.engines.presets import vacuum_middle
from catsieve.engines.vasp.parallel import parallel_tags
from catsieve.engines.vasp.presets import RAISED, VaspPlan, element_of
from catsieve.engines.vasp.progress import Checkpoint
from catsieve.errors import InputError
from catsieve.records import Recipe, Structure


def species_of(potentials: Sequence[str]) -> tuple[str, ...]:
    """The potentials in POTCAR's order. Readers merge adjacent blocks of one element, so those are kept apart."""
    names = dict.fromkeys(potentials)
    for order in permutations(names):
        if all(element_of(one) != element_of(other) for one, other in pairwise(order)):
            return order
    raise InputError(f"The potentials {', '.join(names)} cannot be written with another element between each two.")


def potcar_names(potentials: Sequence[str]) -> tuple[str, ...]:
    """The potential of each block of POSCAR. Atoms with a raised U are a block of their own, with the usual one."""
    return tuple(name.removesuffix(RAISED) for name in species_of(potentials))


def atom_order(potentials: Sequence[str]) -> np.ndarray:
    """For each line of POSCAR, its atom's index in the recipe."""
    species = species_of(potentials)
    return np.argsort([species.index(name) for name in potentials], kind="stable")


def has_content(path: Path) -> bool:
    """VASP leaves an empty WAVECAR and CHGCAR where it wrote none."""
    return path.is_file() and path.stat().st_size > 0


def poscar_text(structure: Structure, order: np.ndarray, title: str, velocities_A_fs: np.ndarray | None = None) -> str:
    from pymatgen.core import Structure as Sites
    from pymatgen.io.vasp import Poscar

    if np.linalg.det(structure.cell_A) <= 0:
        raise InputError("VASP needs a periodic cell with right-handed axes. Give the structure one.")
    sites = Sites(structure.cell_A, structure.numbers[order], structure.positions_A[order], coords_are_cartesian=True)
    free = np.repeat(~structure.fixed[order, None], 3, axis=1)
    velocities = None if velocities_A_fs is None else velocities_A_fs[order].tolist()
    return Poscar(sites, comment=title, selective_dynamics=free, velocities=velocities).get_str()


def write_inputs(folder: Path, recipe: Recipe, plan: VaspPlan, progress: Checkpoint) -> None:
    """INCAR, POSCAR and KPOINTS of the run that `progress` describes."""
    from pymatgen.io.vasp import Incar, Kpoints

    order = atom_order(plan.potentials)
    poscar = progress.contcar or poscar_text(progress.structure, order, progress.label)
    (folder / "POSCAR").write_bytes(poscar.encode("latin-1"))
    (folder / "KPOINTS").write_text(progress.corrected_kpoints or str(Kpoints.gamma_automatic(plan.kpoints)))

    stated = dict.fromkeys(plan.unset) | plan.tags | progress.corrected_tags
    tags = {tag: value for tag, value in stated.items() if value is not None}
    tags |= _steps_left(tags, recipe.stages[progress.stage].must_converge, progress.steps_done)
    if progress.is_guided_call:
        # Still a relaxation, so that VASP itself says when EDIFFG is met. A WAVECAR fits only one symmetry.
        tags |= {"NSW": 1, "ISYM": min(tags.get("ISYM", 0), 0)}
    tags |= {"ISTART": int(has_content(folder / "WAVECAR")), "LWAVE": True}
    if tags["ISTART"] and progress.bands:
        tags.setdefault("NBANDS", progress.bands)
    if "CHGCAR" in progress.keep and has_content(folder / "CHGCAR"):
        tags.setdefault("ICHARG", 1)
    if any("CHGCAR" in stage.carry for stage in recipe.stages[progress.stage :]):
        tags["LCHARG"] = True
    if progress.moments_muB is not None and tags.get("ISPIN") == 2:
        moments_muB = progress.moments_muB.astype(float)
        moments_muB[list(plan.in_core)] = 0
        reversed_ = tags.get("NUPDOWN", 0) > 0 > moments_muB.sum()
        tags["MAGMOM"] = (np.round((-moments_muB if reversed_ else moments_muB)[order], 3) + 0.0).tolist()
    if plan.hubbard:
        rows = [plan.hubbard.get(name, [-1, 0.0, 0.0]) for name in species_of(plan.potentials)]
        tags |= dict(zip(("LDAUL", "LDAUU", "LDAUJ"), map(list, zip(*rows, strict=True)), strict=True))
    if tags.get("IDIPOL"):
        tags.setdefault("DIPOL", _centre(recipe.structure, tags["IDIPOL"]))
    if "LANGEVIN_GAMMA" in tags:
        tags["LANGEVIN_GAMMA"] = np.resize(tags["LANGEVIN_GAMMA"], len(species_of(plan.potentials))).tolist()
    if plan.ranks:
        tags |= parallel_tags(stated | tags, plan.ranks, plan.kpoints, len(order))
    Incar({tag: value for tag, value in tags.items() if value is not None}).write_file(folder / "INCAR")


def _steps_left(tags: dict[str, Any], must_converge: bool, done: int) -> dict[str, Any]:
    if not done:
        return {}
    # custodian takes a run of one step for a static one, and would not see that it has not converged.
    left = {"NSW": max(tags["NSW"] - done, 2 if must_converge and tags["IBRION"] != 0 else 1)}
    if "TEEND" in tags and "TEBEG" in tags:
        left["TEBEG"] = tags["TEBEG"] + (tags["TEEND"] - tags["TEBEG"]) * done / tags["NSW"]
    return left


def _centre(structure: Structure, idipol: int) -> list[float]:
    """The middle of the atoms along the corrected axes: opposite the middle of the widest vacuum."""
    axes = range(3) if idipol == 4 else [idipol - 1]
    return [round((vacuum_middle(structure, axis) + 0.5) % 1, 4) if axis in axes else 0.5 for axis in range(3)]
