"""What a correction of custodian's means for the next run."""

from __future__ import annotations

import signal
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catsieve.engines.vasp import parallel
from catsieve.engines.vasp.messages import last_words, printed, signal_in
from catsieve.engines.vasp.progress import RESEED, RESTORE, Checkpoint
from catsieve.errors import CalculationError

if TYPE_CHECKING:
    from catsieve.engines.vasp.supervise import Ending
    from catsieve.parse import VaspRun

_AFTER_A_BAD_STEP = {"POTIM", "Positive energy", "zpotrf"}
# Tags to try once where custodian has no remedy. For the first it knows only LREAL = F and PREC = Accurate, which the
# presets have; the warning is the Davidson algorithm's. For the second it needs a CONTCAR, which a static run lacks.
_LAST_RESORTS: dict[str, dict[str, Any]] = {"subspacematrix": {"ALGO": "All", "ISEARCH": 1}, "Frozen job": {}}
_LAST_RESORT = "start again, as a last resort"


def corrected(
    folder: Path, before: Checkpoint, after: Checkpoint, ending: Ending, run: VaspRun | None, limit: int
) -> Checkpoint:
    """The next run of a stage that was at `before` and got to `after`. Raises CalculationError if none would help."""
    converging = bool(run and run.finished and run.electronic_converged and "Unconverged" in ending.errors)
    made = [one for one in before.stage_corrections if one["handler"] not in (RESEED, RESTORE)]
    tried = {error for one in made if _LAST_RESORT in one["actions"] for error in one["errors"]}
    resorts = [] if ending.actions else [_LAST_RESORTS[one] for one in {*ending.errors} & _LAST_RESORTS.keys() - tried]
    if not ending.handler and signal_in(folder, ending.returncode) is signal.SIGKILL:
        ending = replace(ending, handler="restart", errors=["VASP was killed, by the queue or for want of memory"])
    elif not ending.handler and printed(folder, "M_divide: can not subdivide"):
        unset = {"dict": "INCAR", "action": {"_unset": parallel.TAGS}}
        ending = replace(ending, handler="restart", errors=["VASP has other ranks than the job"], actions=[unset])
    elif not ending.handler:
        raise CalculationError(f"VASP ended with exit code {ending.returncode}{last_words(folder)}")
    elif not (ending.actions or resorts) or any(action.get("dict") == "POSCAR" for action in ending.actions):
        # custodian's changes to POSCAR strain or turn the cell, which would make it another structure.
        raise CalculationError(f"no correction is left for {', '.join(ending.errors)}{last_words(folder)}")
    more_steps = "allow NSW more steps"
    if len(made) >= limit or (converging and any(more_steps in one["actions"] for one in made)):
        raise CalculationError(f"{', '.join(ending.errors)} after {len(made)} corrections{last_words(folder)}")

    tags = _tags(ending.actions)
    deleted = [action["file"] for action in ending.actions if "_file_delete" in action["action"]]
    actions = [f"delete {name}" for name in deleted]
    changes: dict[str, Any] = {}
    for resort in resorts:
        tags |= resort
        actions.append(_LAST_RESORT)
    if ending.kpoints:
        changes["kpoints"] = ending.kpoints
        actions.append("change KPOINTS")
    if before.is_guided_call:  # the forces of a run that needed a correction are not to be learnt from
        after = replace(after, structure=before.structure, guidance=before.guidance)
    if _AFTER_A_BAD_STEP & set(ending.errors):
        # Only a run that ended by itself has written over the files of that geometry.
        after = replace(before, phase="planned", keep=() if run and run.finished else before.keep).guided(over=True)
        actions.append("go back to the run's first geometry")
    if converging:
        after = replace(after, steps_done=0)
        actions.append(more_steps)
    # These two tags follow from the files that are kept.
    if tags.pop("ISTART", None):
        actions.append("start again")
    if tags.pop("ICHARG", None) == 2 or deleted or ending.kpoints:
        after = replace(after, keep=())
    return after.corrected(ending.handler, ending.errors, tags=tags, actions=actions, **changes)


def _tags(actions: list[dict[str, Any]]) -> dict[str, Any]:
    tags: dict[str, Any] = {}
    for action in (one["action"] for one in actions if one.get("dict") == "INCAR"):
        tags |= {**action.get("_set", {}), **dict.fromkeys(action.get("_unset", ()))}
    return {tag.upper(): value for tag, value in tags.items()}
