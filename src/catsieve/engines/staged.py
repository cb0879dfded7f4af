"""The engines that give forces, and leave it to `runner` to move the atoms: ASE, GPAW and Quantum ESPRESSO.

Each stage has a journal in the job's folder, such as `1-relax.calls.jsonl`, with every call's positions, energies,
forces and moments. An attempt that goes on from another takes over its journals, and its electrons start anew from
the last site moments.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import chdir, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from catsieve.engines.base import Engine, folders_before
from catsieve.engines.presets import conditions
from catsieve.errors import CalculationError, InputError
from catsieve.files import write_whole
from catsieve.records import Attempt, Recipe, Result, Settings, Stage, Structure

if TYPE_CHECKING:
    from ase import Atoms

OUTPUT = "calculation.json"
INHERITED = "inherited"
"""The subfolder that holds what the attempts before have paid for."""
LOG = "forces.log"
CORRECTIONS = "corrections.json"
_PAID_FOR = ("*.calls.jsonl", "*.vibrations/*.json", CORRECTIONS)
_RESULT = TypeAdapter(Result)


class ElectronsError(CalculationError):
    """The self-consistent field did not converge."""


@dataclass(frozen=True)
class Remedy:
    """For electrons that do not converge. None changes the Method."""

    action: str
    parameters: Mapping[str, Any]
    warm_up_smearing_eV: float | None = None
    """The electrons converge with this smearing first, and from there with their own."""


@dataclass(frozen=True)
class Request:
    """How one force call is to be made."""

    stage: Stage
    fresh: bool
    """Whether the electrons start anew, from the atoms' moments. Otherwise they start from the call before."""
    changes: Mapping[str, Any] = field(default_factory=dict)
    smearing_eV: float | None = None


class Code(ABC):
    """The program or calculator that makes one attempt's force calls. The working directory is the job's folder."""

    remedies: Sequence[Remedy] = ()
    lowers_u_in_place = False
    """Whether the electrons of a stage that holds some can be the start of the next, which lets them go."""

    @abstractmethod
    def calculate(self, atoms: Atoms, request: Request) -> dict[str, Any]:
        """The results, under ASE's names. `energy` is E(σ→0). Raises ElectronsError where a remedy may help."""

    @abstractmethod
    def versions(self) -> Mapping[str, str]:
        """Of the software that has run."""

    def learnt_settings(self) -> Settings:
        """Entries of the settings that only the run can tell, such as the potentials' checksums."""
        return {}

    @abstractmethod
    def close(self) -> None:
        """End the program, and delete the large files that it needed."""


class StagedEngine(Engine):
    @abstractmethod
    def open(self, attempt: Attempt) -> Code:
        """Raises InputError for a job that the engine cannot honour."""

    @abstractmethod
    def limits(self, recipe: Recipe, stage: Stage) -> tuple[float, int]:
        """A relaxation's force criterion in eV/Å, and its most steps."""

    def start(self, recipe: Recipe) -> Structure:
        return recipe.structure

    def write(self, folder: Path, attempt: Attempt) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.start(attempt.recipe).to_atoms().write(folder / "start.extxyz")
        for earlier in folders_before(folder, attempt):
            for source in (earlier, earlier / INHERITED):
                unjournalled = _stopped_without_journal(source)
                patterns = [OUTPUT] if unjournalled else _PAID_FOR
                for path in (path for pattern in patterns for path in source.glob(pattern)):
                    copy = folder / INHERITED / path.relative_to(source)
                    if path.stat().st_size and not copy.exists():
                        copy.parent.mkdir(parents=True, exist_ok=True)
                        write_whole(copy, path.read_bytes())
                if unjournalled:
                    return

    def run(self, folder: Path, attempt: Attempt) -> None:
        from catsieve.engines.runner import run_stages

        folder = folder.resolve()
        with chdir(folder), closing(self.open(attempt)) as code:
            result = run_stages(self, code, folder, attempt)
        write_whole(folder / OUTPUT, _RESULT.dump_json(result))
        if result.status == "failed":
            raise CalculationError(result.reason)

    def read(self, folder: Path, attempt: Attempt) -> Result | None:
        return read_output(folder)

    def force_calls(self, folder: Path) -> int | None:
        return (folder / LOG).read_bytes().count(b"\n") if (folder / LOG).is_file() else None


class FreeCodeEngine(StagedEngine):
    """GPAW or Quantum ESPRESSO."""

    def limits(self, recipe: Recipe, stage: Stage) -> tuple[float, int]:
        asked = conditions(self.config, recipe, stage)
        return asked.fmax_eV_per_A, asked.max_steps


def read_output(folder: Path) -> Result | None:
    path = folder / OUTPUT
    try:
        return _RESULT.validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise InputError(f"{path} is damaged. Restore it, or move its folder away.") from None


def _stopped_without_journal(folder: Path) -> bool:
    """Version 0.1 kept no journal. Its output holds the geometry reached, and the stage as a number."""
    with suppress(InputError):
        result = read_output(folder)
        return bool(result and result.status == "continued" and isinstance(result.extras.get("stage"), int))
    return False
