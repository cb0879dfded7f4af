"""The stages of one attempt, each on an ASE calculator.

The journals of force calls are all the state that there is. An attempt that goes on from another passes through the
same stages again, and pays only for the calls that the journals lack.
"""

import json
import math
import shutil
import time
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes

from catsieve.engines.guide.job import guide_for
from catsieve.engines.relaxation import ForceCall, Relaxation, read_journal, relax
from catsieve.engines.staged import (
    CORRECTIONS,
    INHERITED,
    LOG,
    Code,
    ElectronsError,
    Request,
    StagedEngine,
    read_output,
)
from catsieve.errors import CalculationError
from catsieve.files import write_whole
from catsieve.records import Attempt, Result, Stage, Structure

# Of the wall time, what is left for storing the result; and how much longer than the longest so far a call may take.
_MARGIN = 0.05
_MARGIN_AT_MOST_S = 600.0
_LONGER = 1.5


class _OutOfTime(Exception):
    """Another force call would not end within the wall time."""


class _Supervised(Calculator):
    """A code as an ASE calculator that keeps the time, counts the calls, and helps electrons that do not converge."""

    implemented_properties: ClassVar[list[str]] = ["energy", "free_energy", "forces", "stress", "magmoms", "magmom"]

    def __init__(self, code: Code, folder: Path, walltime_s: float) -> None:
        super().__init__()
        self.code, self.folder = code, folder
        self.deadline_s = time.monotonic() + walltime_s - min(_MARGIN * walltime_s, _MARGIN_AT_MOST_S)
        earlier = folder / INHERITED / CORRECTIONS
        self.corrections: list[dict[str, Any]] = json.loads(earlier.read_bytes()) if earlier.exists() else []
        self.force_calls = 0
        self.has_forces = True
        self._longest_s = 0.0
        self._converged_in: Stage | None = None

    def enter(self, label: str, stage: Stage, moments_muB: np.ndarray | None, seed: Stage | None) -> None:
        """Begin a stage. `seed` is the stage whose wavefunction it has to start from."""
        self.reset()
        self._label, self._stage, self._seed = label, stage, seed
        self._start_muB = self._last_muB = moments_muB
        self._fresh = seed is None or self._converged_in is not seed

    def calculate(self, atoms: Atoms | None = None, properties: Any = None, system_changes: Any = all_changes) -> None:
        began_s = time.monotonic()
        # At least one call, so that a chain of continuations always gets somewhere.
        if self.force_calls and began_s + _LONGER * self._longest_s > self.deadline_s:
            raise _OutOfTime
        super().calculate(atoms, properties, system_changes)
        while True:
            try:
                results = self._converge()
                break
            except ElectronsError as error:
                self._take_next_remedy(str(error))
        self.has_forces = "forces" in results
        self.results = {"forces": np.zeros((len(self.atoms), 3)), **results}
        self._converged_in, self._seed = self._stage, None
        self._last_muB = results.get("magmoms", self._last_muB)
        self._longest_s = max(self._longest_s, time.monotonic() - began_s)
        self._log(time.monotonic() - began_s)

    def _converge(self) -> dict[str, Any]:
        remedy = self.code.remedies[: len(self.corrections)][-1] if self.corrections else None
        request = Request(self._stage, self._fresh, remedy.parameters if remedy else {})
        requests = [request]
        if self._fresh and self._seed:  # its wavefunction ended with an earlier attempt, or with a failed call
            requests.insert(0, replace(request, stage=self._seed))
        if self._fresh and remedy and remedy.warm_up_smearing_eV:
            requests.insert(0, replace(requests[0], smearing_eV=remedy.warm_up_smearing_eV))
        atoms = self.atoms.copy()
        atoms.set_initial_magnetic_moments(self._start_muB)
        for one in requests:
            self.force_calls += 1
            results = self.code.calculate(atoms, replace(one, fresh=self._fresh))
            self._fresh = False
        return results

    def _take_next_remedy(self, error: str) -> None:
        """It holds for the rest of the job. The electrons start anew, from the last moments that were converged."""
        if len(self.corrections) >= len(self.code.remedies):
            raise CalculationError(f"{error} after {len(self.corrections)} corrections") from None
        remedy = self.code.remedies[len(self.corrections)]
        correction = {"stage": self._label, "handler": "electrons", "errors": [error], "actions": [remedy.action]}
        self.corrections.append(correction | {"tags": dict(remedy.parameters)})
        write_whole(self.folder / CORRECTIONS, json.dumps(self.corrections))
        self._fresh, self._start_muB = True, self._last_muB

    def _log(self, took_s: float) -> None:
        free = ~Structure.from_atoms(self.atoms).fixed
        force_eV_per_A = np.linalg.norm(self.results["forces"][free], axis=1).max(initial=0)
        with (self.folder / LOG).open("a") as log:
            log.write(f"{self._label} {self.results['energy']:.6f} eV {force_eV_per_A:.4f} eV/A {took_s:.1f} s\n")


def run_stages(engine: StagedEngine, code: Code, folder: Path, attempt: Attempt) -> Result:
    """Run what is left of an attempt's stages, until they end, one fails or the time is up."""
    runner = _Runner(engine, _Supervised(code, folder, 3600 * attempt.walltime_hours), folder, attempt)
    try:
        facts = runner.run()
    except CalculationError as error:
        facts = {"status": "failed", "reason": f"stage {runner.extras['stage']}: {error}"}
    return attempt.result(
        **facts,
        settings={**attempt.settings, **(code.learnt_settings() if "energy_eV" in facts else {})},
        versions={"ase": metadata.version("ase"), **code.versions()},
        corrections=tuple(runner.calculator.corrections),
        force_calls=runner.calculator.force_calls,
        extras=runner.extras,
    )


class _Runner:
    def __init__(self, engine: StagedEngine, calculator: _Supervised, folder: Path, attempt: Attempt) -> None:
        self.engine, self.calculator, self.folder, self.attempt = engine, calculator, folder, attempt
        self.extras: dict[str, Any] = {}

    def run(self) -> dict[str, Any]:
        """The fields of the result that the stages tell."""
        stages = list(self.attempt.recipe.stages)
        structure, moments_muB, first = self.engine.start(self.attempt.recipe), None, 0
        if (stopped := read_output(self.folder / INHERITED)) and stopped.structure:
            structure, first = stopped.structure, stopped.extras["stage"]
            moments_muB = stages[first].moments_muB if stopped.moments_muB is None else stopped.moments_muB
            stages[first] = replace(stages[first], displacement_A=None, moments_muB=moments_muB)

        for index, stage in enumerate(stages[first:], first):
            label = f"{index + 1}-{stage.name}"
            self.extras = {"stage": label}
            atoms = structure.to_atoms()
            if stage.displacement_A is not None:
                atoms.positions += stage.displacement_A
            moments_muB = moments_muB if stage.moments_muB is None else stage.moments_muB
            ended = self._perform(label, stage, atoms, moments_muB, stages[index - 1] if index else None)
            if ended.status != "done":
                break
            structure = _structure_at(structure, ended.final)
            moments_muB = moments_muB if ended.final.moments_muB is None else ended.final.moments_muB

        reasons = {
            "continued": f"stopped at its wall time; goes on in stage {label}",
            "unconverged": f"not relaxed in {len(ended.calls) - 1} steps",
        }
        facts = {"status": ended.status, "reason": reasons.get(ended.status, "")}
        # What an earlier stage reached is not the job's energy.
        return facts | self._final_facts(structure, stage, ended) if stage is stages[-1] and ended.calls else facts

    def _perform(
        self, label: str, stage: Stage, atoms: Atoms, moments_muB: np.ndarray | None, before: Stage | None
    ) -> Relaxation:
        journal = self.folder / f"{label}.calls.jsonl"
        earlier_journal = self.folder / INHERITED / journal.name
        paid = read_journal(earlier_journal)
        if paid and paid[-1].moments_muB is not None:  # the electrons go on from where they were, also after a hop
            moments_muB = paid[-1].moments_muB
        goes_on = stage.reuse_wavefunction or (self.calculator.code.lowers_u_in_place and _lets_go(stage, before))
        self.calculator.enter(label, stage, moments_muB, before if goes_on and not paid else None)
        atoms.calc = self.calculator

        fmax_eV_per_A, max_steps, guide = math.inf, 0, None
        if stage.task in ("relax", "cell"):
            fmax_eV_per_A, limit = self.engine.limits(self.attempt.recipe, stage)
            taken = max(len(paid) - 1, 0)
            # Whoever asks for another try at a relaxation that ran out of steps wants as many again.
            max_steps = limit - (taken % limit if stage.must_converge else taken)
            guide = guide_for(self.engine.config.guide, self.folder, self.attempt, stage)
        try:
            ended = relax(
                atoms,
                journal,
                fmax_eV_per_A=fmax_eV_per_A,
                max_steps=max_steps,
                earlier_journal=earlier_journal,
                relax_cell=stage.task == "cell",
                guide=guide,
            )
            if stage.task == "vibrations":
                self.extras["vibrations_eV"] = _vibrations_eV(atoms, self.folder, f"{label}.vibrations")
        except _OutOfTime:
            ended = Relaxation("continued", tuple(read_journal(journal)), 0)
        if stage.task in ("relax", "cell"):
            self.extras["ionic_steps"] = max(len(ended.calls) - 1, 0)
        if stage.task == "relax" and (config := self.engine.config.guide):
            self.extras |= {"guide": config.calculator, "guided_calls": sum(call.guided for call in ended.calls)}
        return replace(ended, status="done") if ended.status == "unconverged" and not stage.must_converge else ended

    def _final_facts(self, structure: Structure, stage: Stage, ended: Relaxation) -> dict[str, Any]:
        final = ended.final
        summed_muB = None if final.moments_muB is None else float(final.moments_muB.sum())
        return {
            "energy_eV": final.energy_eV,
            "structure": _structure_at(structure, final),
            "moments_muB": final.moments_muB,
            "total_moment_muB": summed_muB if final.total_moment_muB is None else final.total_moment_muB,
            "forces_eV_per_A": final.forces_eV_per_A if self.calculator.has_forces else None,
            "frames": ended.frames.few() if stage.task == "relax" else None,
        }


def _lets_go(stage: Stage, before: Stage | None) -> bool:
    """Whether a stage asks for the state in which the one before held its electrons."""
    if before is None or not before.holds_electron or stage.holds_electron or stage.kpoints != before.kpoints:
        return False
    same_moments = stage.moments_muB is None or (
        before.moments_muB is not None and np.array_equal(stage.moments_muB, before.moments_muB)
    )
    return same_moments and stage.fixed_moment_muB in (None, before.fixed_moment_muB)


def _structure_at(structure: Structure, call: ForceCall) -> Structure:
    return replace(structure, positions_A=call.positions_A, cell_A=call.cell_A)


def _vibrations_eV(atoms: Atoms, folder: Path, name: str) -> list[float]:
    """Harmonic energies of the free atoms, with imaginary modes as negative numbers."""
    from ase.vibrations import Vibrations

    if (folder / INHERITED / name).is_dir():
        shutil.copytree(folder / INHERITED / name, folder / name, dirs_exist_ok=True)
    modes = Vibrations(atoms, np.flatnonzero(~Structure.from_atoms(atoms).fixed), name=str(folder / name))
    modes.clean(empty_files=True)
    modes.run()
    energies_eV = modes.get_energies()
    return (energies_eV.real - np.abs(energies_eV.imag)).tolist()
