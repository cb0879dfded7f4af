"""From a run that has ended, however it did, to where the next one starts."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from catsieve.engines.relaxation import ForceCall
from catsieve.engines.vasp.facts import verdict
from catsieve.engines.vasp.inputs import atom_order, has_content, poscar_text
from catsieve.engines.vasp.presets import VaspPlan, carried
from catsieve.engines.vasp.progress import RESEED, RESTORE, Checkpoint, enter, load_progress
from catsieve.engines.vasp.settings import planned_settings, settings_of
from catsieve.errors import CalculationError, InputError
from catsieve.method import method_of
from catsieve.parse import VaspRun, parse_run
from catsieve.records import Frames, Recipe, Structure

CLOSEST_A = 0.5  # well below any bond
UNMOVED_A = 1e-3
MAX_RESEEDS = 3


def run_in(folder: Path) -> VaspRun | None:
    """The run at the top of a job's folder; None if VASP has not got as far as naming its atoms."""
    try:
        run = parse_run(folder)
    except InputError:
        return None
    return run if run.symbols else None


def force_calls_in(folder: Path) -> int | None:
    """The ionic steps of all runs of an attempt; None if it has no record of them."""
    with suppress(InputError):
        if progress := load_progress(folder):
            if progress.result:
                return progress.result.force_calls
            run = None if progress.phase == "planned" else run_in(folder)
            return progress.force_calls + (run.n_dft_steps if run else 0)
    return None


def in_recipe_order(found: Structure, start: Structure, order: np.ndarray) -> Structure | None:
    """VASP's structure with each atom at the image nearest its start; None if it has other atoms."""
    if not np.array_equal(found.numbers, start.numbers[order]):
        return None
    before = np.linalg.solve(start.cell_A.T, start.positions_A.T).T
    after = np.linalg.solve(found.cell_A.T, found.positions_A.T).T[np.argsort(order)]
    cell_A = start.cell_A if np.allclose(found.cell_A, start.cell_A, rtol=0, atol=1e-6) else found.cell_A
    return replace(start, positions_A=(after - np.round(after - before)) @ cell_A, cell_A=cell_A)


def frames_in_recipe_order(frames: Frames, final: Structure, order: np.ndarray) -> Frames:
    """VASP's frames, as they lead to a final structure that is in the recipe's order already."""
    back = np.argsort(order)
    moved_A = (frames.positions_A - frames.positions_A[-1])[:, back]
    return Frames(final.positions_A + moved_A, frames.energies_eV, frames.forces_eV_per_A[:, back])


def stage_is_done(progress: Checkpoint, recipe: Recipe, run: VaspRun | None) -> bool:
    if run is None or (progress.stop == "hard" and not run.electronic_converged) or lost_seed(progress, recipe, run):
        return False
    stage = recipe.stages[progress.stage]
    if verdict(run)[0] == "done":
        return True
    out_of_steps = run.finished and run.n_ionic_steps >= max(run.tags.get("NSW", 0), 1)
    return out_of_steps and not stage.must_converge and (bool(run.electronic_converged) or not stage.counts)


def lost_seed(progress: Checkpoint, recipe: Recipe, run: VaspRun) -> bool:
    """VASP starts afresh, with a mere notice, from a WAVECAR that it cannot read."""
    return "WAVECAR" in _needed(progress, recipe) and run.tags.get("ISTART") == 0


def _needed(progress: Checkpoint, recipe: Recipe) -> tuple[str, ...]:
    """The files without which this run would not be its stage. Ions under way have moved on from any seed."""
    if progress.under_way or progress.contcar or not progress.stage:
        return ()
    return carried(recipe.stages[progress.stage])


def restoring(progress: Checkpoint, recipe: Recipe, plan: VaspPlan, run: VaspRun) -> Checkpoint | None:
    """One more run with the campaign's settings, if corrections took the stage that counts out of its Method."""
    handlers = [correction["handler"] for correction in progress.stage_corrections]
    if not handlers or RESTORE in handlers or recipe.stages[progress.stage].task == "md":
        return None
    planned = planned_settings(recipe, plan)
    method = method_of(planned)
    changed = method.differences(method_of({**settings_of(run), "cell_A": planned["cell_A"]}))
    if not changed:
        return None

    def matters(tag: str, value: Any) -> bool:
        tags = {name: one for name, one in {**planned["tags"], tag: value}.items() if one is not None}
        return bool(method.differences(method_of({**planned, "tags": tags})))

    tags = {tag: plan.tags.get(tag) for tag, value in progress.corrected_tags.items() if matters(tag, value)}
    progress = progress.corrected(RESTORE, [f"{trait} changed" for trait in changed], tags=tags, kpoints="")
    return replace(progress, steps_done=0, keep=() if "k-points" in changed else progress.keep).guided(over=True)


def reached(folder: Path, progress: Checkpoint, recipe: Recipe, plan: VaspPlan, run: VaspRun | None) -> Checkpoint:
    """The same stage, from as far as the run in the folder has come.

    VASP writes WAVECAR and CHGCAR when a run ends. After a kill they are those of its start, or cut short. They would
    overrule MAGMOM, and take a polaron that has hopped back to its old atom.
    """
    stage = recipe.stages[progress.stage]
    progress = replace(progress, phase="planned", keep=("WAVECAR", *carried(stage)))
    if run is not None and lost_seed(progress, recipe, run):
        return replace(progress, keep=())
    if run is None or not run.n_ionic_steps:
        return progress
    order = atom_order(plan.potentials)
    progress = replace(progress, bands=run.tags.get("NBANDS"), keep=progress.keep if run.finished else ())
    # Electrons that have not converged are no better a start than the seed that they began with.
    trusted = run.electronic_converged or not _needed(progress, recipe)
    if trusted and run.site_moments is not None and run.site_moments.shape == order.shape:
        progress = replace(progress, moments_muB=run.site_moments[np.argsort(order)])
    # Finite differences cannot be taken up again, and their CONTCAR is a displaced structure.
    if stage.task in ("static", "vibrations"):
        return progress
    if run.electronic_converged and (run.site_moments is not None or run.tags.get("ISPIN") == 1):
        progress = replace(progress, under_way=True)
    if progress.is_guided_call:
        return _with_call(progress, run, order)
    progress = progress.guided(over=True)

    text = (folder / "CONTCAR").read_bytes().decode("latin-1") if (folder / "CONTCAR").is_file() else ""
    structure = _validated(_read_contcar(text, stage.task == "md"), progress.structure, order, stage.task)
    if structure is None and run.positions_A is not None and run.cell_A is not None:
        last_step = Structure(progress.structure.numbers[order], run.positions_A, run.cell_A, np.empty(0))
        structure, text = _validated(last_step, progress.structure, order, stage.task), ""
    if structure is None:
        return replace(progress, keep=())
    if stage.task == "md" and not text:
        text = _md_start(folder, structure, order, progress.label)
    steps_done = progress.steps_done + run.n_ionic_steps
    return replace(progress, structure=structure, steps_done=steps_done, contcar=text if stage.task == "md" else "")


def call_is_whole(progress: Checkpoint, run: VaspRun | None) -> bool:
    """Whether the run was a guide's call, and gave forces that can be trusted."""
    if run is None or not progress.is_guided_call or not run.electronic_converged:
        return False
    return all(part is not None for part in (run.free_energy_eV, run.energy_sigma0_eV, run.forces_eV_per_A))


def _with_call(progress: Checkpoint, run: VaspRun, order: np.ndarray) -> Checkpoint:
    """With a guided call taken down. A plain run would go on from the lowest, or from one that meets EDIFFG."""
    if not call_is_whole(progress, run) or run.positions_A is None or run.cell_A is None:
        return progress
    assert progress.guidance and run.forces_eV_per_A is not None
    assert run.energy_sigma0_eV is not None and run.free_energy_eV is not None
    found = Structure(progress.structure.numbers[order], run.positions_A, run.cell_A, np.empty(0))
    structure = in_recipe_order(found, progress.structure, order)
    assert structure is not None
    forces_eV_per_A = run.forces_eV_per_A[np.argsort(order)]
    call = ForceCall(
        structure.positions_A, structure.cell_A, run.energy_sigma0_eV, run.free_energy_eV, forces_eV_per_A, guided=True
    )
    calls = (*progress.guidance.calls, call)
    relaxed = np.linalg.norm(forces_eV_per_A[~structure.fixed], axis=1).max() < -run.tags.get("EDIFFG", 0)
    best = call if relaxed else min(calls, key=lambda one: one.free_energy_eV)
    structure = replace(structure, positions_A=best.positions_A)
    return replace(progress, structure=structure, steps_done=progress.steps_done + 1).guided(calls=calls, over=relaxed)


def _read_contcar(text: str, with_velocities: bool) -> Structure | None:
    """None for a file that was cut short or holds an overflow."""
    from pymatgen.io.vasp import Poscar

    if not text.endswith("\n"):
        return None
    try:
        poscar = Poscar.from_str(text, read_velocities=with_velocities)
    except (ValueError, IndexError, SyntaxError):  # pymatgen's ParseError is a SyntaxError
        return None
    sites = poscar.structure
    if with_velocities and np.shape(poscar.velocities) != (len(sites), 3):
        return None
    return Structure(np.array(sites.atomic_numbers), sites.cart_coords, sites.lattice.matrix, np.empty(0))


def _validated(found: Structure | None, start: Structure, order: np.ndarray, task: str) -> Structure | None:
    """In the recipe's order, if it has the right atoms, none on top of another, and has moved nothing fixed."""
    from pymatgen.core import Lattice

    if found is None or not np.isfinite(found.positions_A).all() or not np.linalg.det(found.cell_A) > 0:
        return None
    structure = in_recipe_order(found, start, order)
    if structure is None:
        return None
    moved_A = np.abs([*(structure.cell_A - start.cell_A), *(structure.positions_A - start.positions_A)[start.fixed]])
    lattice = Lattice(structure.cell_A)
    fractions = lattice.get_fractional_coords(structure.positions_A)
    distances_A = lattice.get_all_distances(fractions, fractions)[np.triu_indices(len(order), 1)]
    return structure if (task == "cell" or moved_A.max() < UNMOVED_A) and (distances_A > CLOSEST_A).all() else None


def _md_start(folder: Path, structure: Structure, order: np.ndarray, title: str) -> str:
    """In place of a CONTCAR that a kill has cut: the last step, with the velocities that led to it."""
    run = parse_run(folder, steps=True)
    assert run.steps is not None
    moved = np.diff(run.steps.positions_A[-2:], axis=0).sum(axis=0) @ np.linalg.inv(structure.cell_A)
    velocities_A_fs = (moved - moved.round()) @ structure.cell_A / run.tags["POTIM"]
    return poscar_text(structure, order, title, np.nan_to_num(velocities_A_fs)[np.argsort(order)])


def reseeded(folder: Path, progress: Checkpoint, recipe: Recipe) -> Checkpoint:
    """If a file that the stage carries is gone, the stage that made it, from the geometry and moments reached."""
    lost = [name for name in _needed(progress, recipe) if name not in progress.keep or not has_content(folder / name)]
    if not lost:
        return progress
    if sum(correction["handler"] == RESEED for correction in progress.corrections) >= MAX_RESEEDS:
        raise CalculationError(
            f"stage {progress.label} lost its {lost[0]} again, after {MAX_RESEEDS} new ones were made"
        )
    maker = max(index for index in range(progress.stage) if not (index and carried(recipe.stages[index])))
    progress = progress.corrected(RESEED, [f"{lost[0]} lost"], actions=[f"go back to {progress.labels[maker]}"])
    again, stage = enter(progress, recipe, maker, displace=False), recipe.stages[maker]
    # Its own starting moments would take a polaron that has hopped in it back to its old atom.
    return again if stage.holds_electron or stage.potentials else replace(again, moments_muB=progress.moments_muB)
