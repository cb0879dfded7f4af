"""Where a job stands: all that its next VASP run starts from. It is saved whole, so a kill leaves a true one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from catsieve.engines.relaxation import ForceCall
from catsieve.engines.vasp.presets import carried
from catsieve.errors import InputError
from catsieve.files import write_whole
from catsieve.records import Array, Recipe, Result, Structure

FILE_NAME = "progress.json"
RESTORE, RESEED = "restore", "reseed"
"""The `handler` of the two corrections that catsieve makes itself."""

Stop = Literal["", "soft", "hard"]


@dataclass(frozen=True, eq=False)
class Guidance:
    """How far a guide has taken a stage."""

    start_A: Array
    calls: tuple[ForceCall, ...] = ()
    running: bool = False
    """Whether the run at the top of the folder is one call at a geometry of the guide's."""
    over: bool = False
    """Whether VASP's own optimiser has taken over."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    labels: tuple[str, ...]
    """One for each stage of the recipe, such as `2-spin`."""
    stage: int
    structure: Structure
    moments_muB: Array | None
    steps_done: int = 0
    """Ionic steps of this stage, in the runs before."""
    contcar: str = ""
    """MD goes on from this text unchanged: it holds the velocities and the thermostat."""
    keep: tuple[str, ...] = ()
    """Files of the run before, such as WAVECAR, that the next one may read."""
    bands: int | None = None
    """NBANDS of the run before. VASP's default moves with MAGMOM, and it may discard a WAVECAR of another number."""
    corrections: tuple[Mapping[str, Any], ...] = ()
    """Of all attempts at the job. Each has `stage`, `handler`, `errors`, `tags` and `actions`."""
    phase: Literal["planned", "written", "launched"] = "planned"
    """While `planned`, the outputs in the folder are those of the run before, and have been taken into account."""
    stop: Stop = ""
    """How the running VASP was told that time is up."""
    earlier: tuple[str, ...] = ()
    """The subfolders that hold this attempt's earlier runs."""
    force_calls: int = 0
    """The ionic steps of those runs."""
    result: Result | None = None
    guidance: Guidance | None = None
    under_way: bool = False
    """Whether the stage has made steps of its own. Their moments then say where the electrons are, and no seed does."""
    gamma_only: bool = False
    """Of a finished job: whether the Γ-only program wrote its WAVECAR, which the other cannot read."""

    @property
    def is_guided_call(self) -> bool:
        return bool(self.guidance and self.guidance.running)

    def guided(self, **changes: Any) -> "Checkpoint":
        """With these changes to its guidance, if it has any."""
        return replace(self, guidance=self.guidance and replace(self.guidance, **changes))

    @property
    def label(self) -> str:
        return self.labels[self.stage]

    @property
    def stage_corrections(self) -> list[Mapping[str, Any]]:
        return [correction for correction in self.corrections if correction["stage"] == self.label]

    @property
    def corrected_tags(self) -> dict[str, Any]:
        """What this stage's corrections have made of its tags; None for one removed."""
        return {tag: value for correction in self.stage_corrections for tag, value in correction["tags"].items()}

    @property
    def corrected_kpoints(self) -> str:
        """The text of KPOINTS, if a correction has replaced the planned one."""
        return next((one["kpoints"] for one in reversed(self.stage_corrections) if "kpoints" in one), "")

    def corrected(self, handler: str, errors: list[str], **changes: Any) -> "Checkpoint":
        correction = {"stage": self.label, "handler": handler, "errors": errors, "tags": {}, "actions": [], **changes}
        return replace(self, corrections=(*self.corrections, correction))

    def save(self, folder: Path) -> None:
        write_whole(folder / FILE_NAME, _CHECKPOINT.dump_json(self))


_CHECKPOINT = TypeAdapter(Checkpoint)


def load_progress(folder: Path) -> Checkpoint | None:
    path = folder / FILE_NAME
    try:
        return _CHECKPOINT.validate_json(path.read_bytes()) if path.is_file() else None
    except ValidationError:
        raise InputError(f"{path} is damaged. Restore it, or delete it to start this job anew.") from None


def first_progress(recipe: Recipe) -> Checkpoint:
    labels = tuple(f"{number}-{stage.name}" for number, stage in enumerate(recipe.stages, 1))
    return enter(Checkpoint(labels, 0, recipe.structure, None), recipe, 0)


def enter(progress: Checkpoint, recipe: Recipe, index: int, displace: bool = True) -> Checkpoint:
    """The beginning of a stage, from the geometry and moments that the job has reached."""
    stage, structure = recipe.stages[index], progress.structure
    if displace and stage.displacement_A is not None:
        structure = replace(structure, positions_A=structure.positions_A + stage.displacement_A)
    moments = progress.moments_muB if stage.moments_muB is None else stage.moments_muB
    progress = replace(progress, guidance=None, under_way=False)
    return replace(
        progress, stage=index, structure=structure, moments_muB=moments, steps_done=0, contcar="", keep=carried(stage)
    )
