"""One attempt at a job: VASP runs at the top of its folder, again and again, until the last stage is done."""

from __future__ import annotations

import shutil
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from catsieve.engines.base import KEPT, folders_before
from catsieve.engines.vasp import storage
from catsieve.engines.vasp.config import VaspConfig
from catsieve.engines.vasp.corrections import corrected
from catsieve.engines.vasp.facts import facts_of, verdict
from catsieve.engines.vasp.guiding import Guiding, with_guided_frames
from catsieve.engines.vasp.inputs import atom_order, has_content, potcar_names, write_inputs
from catsieve.engines.vasp.messages import signal_in
from catsieve.engines.vasp.potcars import potcar_hashes, remove_potcar, write_potcar
from catsieve.engines.vasp.presets import VaspPlan, plan
from catsieve.engines.vasp.progress import Checkpoint, Stop, enter, first_progress, load_progress
from catsieve.engines.vasp.resume import (
    call_is_whole,
    frames_in_recipe_order,
    in_recipe_order,
    lost_seed,
    reached,
    reseeded,
    restoring,
    run_in,
    stage_is_done,
)
from catsieve.engines.vasp.site import check_potentials, command_for, is_gamma_only, ranks_for
from catsieve.errors import CalculationError, InputError, ProgramKilled
from catsieve.parse import VaspRun, parse_run
from catsieve.records import Attempt, Recipe, Result, Status

if TYPE_CHECKING:
    from catsieve.engines.vasp.supervise import Clock, Ending

_WALL_TIME, _SIGTERM = "the wall time", "SIGTERM, as at a preemption"


@dataclass(frozen=True)
class VaspJob:
    config: VaspConfig
    folder: Path
    attempt: Attempt

    @property
    def recipe(self) -> Recipe:
        return self.attempt.recipe

    @cached_property
    def _ranks(self) -> int | None:
        return ranks_for(self.config, self.recipe, self.attempt.ranks)

    @property
    def _user_tags(self) -> dict[str, Any]:
        return self.config.tags_of(self.recipe.stages[-1].name)

    def _plan(self, progress: Checkpoint) -> VaspPlan:
        return replace(plan(self.config, self.recipe, self.recipe.stages[progress.stage]), ranks=self._ranks)

    def write(self) -> Checkpoint:
        """Inputs that are there already stay, with any edits of the user's."""
        if progress := load_progress(self.folder):
            return progress
        self.folder.mkdir(parents=True, exist_ok=True)
        progress = first_progress(self.recipe)
        for source, found in self._attempts_before():
            if found.labels == progress.labels and np.array_equal(found.structure.numbers, progress.structure.numbers):
                progress = found if found.phase == "planned" else self._taken_up(source, found)
                for name in progress.keep:
                    if has_content(source / name):
                        shutil.copyfile(source / name, self.folder / name)
                break
        if self.recipe.restart_from and not progress.stage and not has_content(self.folder / "WAVECAR"):
            progress = self._with_kept_file(progress, Path(self.recipe.restart_from))
        return self._prepare(replace(progress, earlier=(), force_calls=0, result=None))

    def _with_kept_file(self, progress: Checkpoint, source: Path) -> Checkpoint:
        """Starting from the WAVECAR, or else the CHGCAR, that a finished job has left. Without one, moments must do."""
        with suppress(InputError, FileNotFoundError):
            theirs = load_progress(source)
            # Plain VASP has run a folder whose record holds no result, with whatever program and edits.
            if theirs and theirs.result and theirs.result.status == "done":
                readable = theirs.gamma_only == is_gamma_only(self.config, self.recipe)
                for name in storage.RESTART_FILES if readable else ["CHGCAR"]:
                    if has_content(source / name):
                        shutil.copyfile(source / name, self.folder / name)
                        return replace(progress, keep=(name,), bands=theirs.bands)
        return progress

    def _attempts_before(self) -> Iterator[tuple[Path, Checkpoint]]:
        """The latest first. One that was lost before it began, or whose record is damaged, is passed over."""
        for folder in folders_before(self.folder, self.attempt):
            with suppress(InputError):
                if progress := load_progress(folder):
                    yield folder, progress

    def _taken_up(self, folder: Path, progress: Checkpoint) -> Checkpoint:
        """What follows a run that no worker saw to its end."""
        run = run_in(folder)
        return self._go_on(progress, reached(folder, progress, self.recipe, self._plan(progress), run), run)

    def _go_on(self, progress: Checkpoint, after: Checkpoint, run: VaspRun | None) -> Checkpoint:
        """What follows a run that began at `progress`, reached `after` and needs no correction."""
        if run is None or not stage_is_done(progress, self.recipe, run):
            return after
        if progress.stage + 1 < len(self.recipe.stages):
            return enter(after, self.recipe, progress.stage + 1)
        return restoring(after, self.recipe, self._plan(progress), run) or after

    def _is_final(self, progress: Checkpoint, run: VaspRun | None) -> bool:
        return (
            run is not None
            and progress.stage + 1 == len(self.recipe.stages)
            and stage_is_done(progress, self.recipe, run)
            and not restoring(progress, self.recipe, self._plan(progress), run)
        )

    def _prepare(self, progress: Checkpoint, last_label: str = "", last_run: VaspRun | None = None) -> Checkpoint:
        """Clear the folder of the run of stage `last_label`, and write the inputs of the next."""
        progress = reseeded(self.folder, progress, self.recipe).guided(running=False)
        if last_label:
            subfolder = f"earlier/{len(progress.earlier) + 1:02d}_{last_label}"
            force_calls = progress.force_calls + (last_run.n_dft_steps if last_run else 0)
            progress = replace(progress, earlier=(*progress.earlier, subfolder), force_calls=force_calls)
            # Saved first: from here on the folder no longer holds all of that run.
            progress.save(self.folder)
            storage.set_aside(self.folder, subfolder)
        storage.drop(self.folder, progress.keep)
        planned = self._plan(progress)
        write_inputs(self.folder, self.recipe, planned, progress)
        write_potcar(self.folder, potcar_names(planned.potentials), self.config)
        progress = replace(progress, phase="written", stop="")
        progress.save(self.folder)
        return progress

    def run(self) -> None:
        from catsieve.engines.vasp.supervise import Clock, quietly

        clock = Clock(3600 * self.attempt.walltime_hours)
        with quietly():
            progress = self.write()
            if progress.result:
                return
            if storage.has_outputs(self.folder):  # the user has run VASP here by hand
                run = run_in(self.folder)
                if self._is_final(progress, run):
                    return
                progress = self._prepare(self._taken_up(self.folder, progress), progress.label, run)
            self._run_stages(progress, clock)

    def _run_stages(self, progress: Checkpoint, clock: Clock) -> None:
        from catsieve.engines.vasp.supervise import handlers_for

        # A handler remembers what it has tried, and goes on to the next remedy.
        handlers = cache(lambda index: handlers_for(self.recipe.stages[index], self.config.frozen_minutes))
        guiding = Guiding(self.config.guide, self.folder, self.attempt)
        start = progress
        while True:
            run, after = None, progress
            try:
                progress = guiding.steer(progress, self._plan(progress))
                left_s = clock.left_s
                ending, run = self._launch(progress, handlers(progress.stage), clock)
                progress = replace(progress, phase="launched", stop=ending.stop)
                if not ending.handler and self._is_final(progress, run):
                    return self._end(progress, progress, run, "done", "", clock)
                stopped = self._why_stopped(ending, run)
                after = reached(self.folder, progress, self.recipe, self._plan(progress), run)
                if not ending.handler and (stopped or self._settled(progress, run)):
                    after = self._go_on(progress, after, run)
                elif ending.handler or not (run and lost_seed(progress, self.recipe, run)):
                    after = corrected(self.folder, progress, after, ending, run, self.config.max_corrections)
                # A guide's call cannot be stopped half way and taken up again, so the next must fit in whole.
                needed_s = left_s - clock.left_s if call_is_whole(progress, run) else 0
                if stopped or clock.left_s < clock.margin_s + needed_s:
                    return self._stop(start, progress, after, run, stopped or _WALL_TIME, clock)
                progress = self._prepare(after, progress.label, run)
            except (CalculationError, InputError) as error:
                return self._give_up(progress, after, run, str(error), clock)

    def _why_stopped(self, ending: Ending, run: VaspRun | None) -> str:
        """What cut the run short from outside, and so ends the attempt; empty if nothing did."""
        if ending.stop:
            return _WALL_TIME
        if run and run.stopped:
            return "a STOPCAR"
        # A queue that takes the nodes back leaves too little time for another run.
        return _SIGTERM if not ending.handler and signal_in(self.folder, ending.returncode) is signal.SIGTERM else ""

    def _settled(self, progress: Checkpoint, run: VaspRun | None) -> bool:
        """Whether the run did what it was started for."""
        return stage_is_done(progress, self.recipe, run) or call_is_whole(progress, run)

    def _give_up(self, progress: Checkpoint, after: Checkpoint, run: VaspRun | None, why: str, clock: Clock) -> None:
        status, reason = verdict(run) if run else ("failed", "")
        if status != "unconverged":
            self._end(progress, after, run, "failed", f"stage {progress.label}: {why}", clock)
            raise CalculationError(f"stage {progress.label}: {why}") from None
        # Whoever asks for another try at a relaxation wants more steps.
        after = after if after.contcar else replace(after, steps_done=0)
        self._end(progress, after, run, status, f"stage {progress.label}: {reason}", clock)

    def _launch(self, progress: Checkpoint, handlers: list[Any], clock: Clock) -> tuple[Ending, VaspRun | None]:
        from catsieve.engines.vasp.supervise import supervise

        command = command_for(self.config, self.recipe, self.attempt.ranks)
        check_potentials(self.config, [self.recipe], self.folder)
        write_potcar(self.folder, potcar_names(self._plan(progress).potentials), self.config)

        def note(stop: Stop) -> None:
            replace(progress, phase="launched", stop=stop).save(self.folder)

        note("")
        for source, _ in self._attempts_before():
            storage.drop(source)
            remove_potcar(source)
        parsed = cache(partial(run_in, self.folder))
        stage = self.recipe.stages[progress.stage]
        ending = supervise(
            self.folder, command, handlers, stage, clock, note, lambda: self._settled(progress, parsed())
        )
        return ending, parsed()

    def _stop(
        self, start: Checkpoint, progress: Checkpoint, after: Checkpoint, run: VaspRun | None, cause: str, clock: Clock
    ) -> None:
        """End an attempt that another can go on from. One that has got nowhere would be repeated for ever."""
        cut_short = int(progress.stop == "hard" and not (run and run.electronic_converged))
        same_stage = (after.stage, after.corrections) == (start.stage, start.corrections)
        got_nowhere = same_stage and after.steps_done - cut_short <= start.steps_done
        if got_nowhere and cause == _SIGTERM:
            remove_potcar(self.folder)
            raise ProgramKilled(f"VASP was stopped by {cause} before it had made a step")
        if got_nowhere and progress.stop and not self.attempt.shortened:
            whole = self.recipe.stages[after.stage].task in ("static", "vibrations")
            raise CalculationError(
                f"{self.attempt.walltime_hours:g} hours are too few for {'this stage' if whole else 'one ionic step'}. "
                "Give the launcher a longer wall time or more cores."
            )
        if self.recipe.stages[after.stage].must_converge and after.steps_done > self._plan(after).tags["NSW"] > 0:
            raise CalculationError(f"not converged in {after.steps_done} ionic steps, over several attempts")
        reason = f"stopped by {cause}; goes on in stage {after.label}, after {after.steps_done} of its ionic steps"
        self._end(progress, after, run, "continued", reason, clock)

    def _end(
        self, progress: Checkpoint, after: Checkpoint, run: VaspRun | None, status: Status, reason: str, clock: Clock
    ) -> None:
        result = replace(
            self._result(replace(progress, corrections=after.corrections), run, status, reason),
            core_hours=self.attempt.cores * (clock.walltime_s - clock.left_s) / 3600,
        )
        if status == "done" and result.structure is not None:
            bands, gamma_only = run.tags.get("NBANDS") if run else None, is_gamma_only(self.config, self.recipe)
            after = replace(after, structure=result.structure, moments_muB=result.moments_muB)
            after = replace(after, bands=bands, gamma_only=gamma_only)
        keep = after.keep if status == "continued" else ()
        replace(after, phase="planned", keep=keep, result=result).save(self.folder)
        # What a follow-up writes is for other programs to read.
        packs = not self.attempt.job.follow_up
        storage.tidy(self.folder, (*keep, *result.extras.get(KEPT, ())), packs and self._wants_density, packs)

    @property
    def _wants_density(self) -> bool:
        """Whether every job is to keep its CHGCAR, winner or not."""
        return bool(self._user_tags.get("LCHARG"))

    def _kept(self) -> list[str]:
        """The files of a finished job that stay for as long as it is among the best."""
        at_rest = self.recipe.stages[-1].task in ("static", "relax")
        always = {"CHGCAR"} if self._wants_density and not self.attempt.job.follow_up else set()
        return [name for name in sorted({*self.config.keep} - always) if at_rest and has_content(self.folder / name)]

    def read(self) -> Result | None:
        progress = load_progress(self.folder)
        if progress is None or progress.phase == "planned":
            return progress.result if progress else None
        run = run_in(self.folder)
        if run is None or not run.finished:
            return None
        if self._is_final(progress, run):
            return None if self._complained(progress) else self._result(progress, run, "done", "")
        if progress.phase == "launched":  # its worker, if alive, has more to do
            return None
        status, reason = verdict(run)
        if status == "unconverged" and not stage_is_done(progress, self.recipe, run):
            return self._result(progress, run, status, f"stage {progress.label}: {reason}")
        reason = f"VASP was run by hand on stage {progress.label}, and the job has more to do"
        return self._result(progress, run, "continued", reason)

    def _complained(self, progress: Checkpoint) -> bool:
        """Whether VASP printed an error that its worker did not live to correct, such as too few bands."""
        if progress.phase != "launched" or not (self.folder / "vasp.out").is_file():
            return False
        from catsieve.engines.vasp.supervise import message_handler, quietly

        with quietly():
            return bool(message_handler(self.recipe.stages[progress.stage]).check(str(self.folder)))

    def _result(self, progress: Checkpoint, run: VaspRun | None, status: Status, reason: str) -> Result:
        if run and status == "done" and self.recipe.stages[progress.stage].task == "relax":
            run = parse_run(self.folder, steps=True)
        facts = facts_of(run) if run else {}
        order = atom_order(self._plan(progress).potentials)
        if facts.get("structure") is not None:
            facts["structure"] = in_recipe_order(facts["structure"], progress.structure, order)
            if facts["structure"] is None:
                facts, status, reason = {}, "failed", "VASP ran on other atoms than the job's. Check POTCAR's order."
        for by_atom in ("moments_muB", "forces_eV_per_A"):
            if facts.get(by_atom) is not None:
                facts[by_atom] = facts[by_atom][np.argsort(order)]
        if facts.get("frames"):
            facts["frames"] = frames_in_recipe_order(facts["frames"], facts["structure"], order)
        if facts:
            cell = {"cell_A": None} if self.attempt.settings.get("cell_A") is None else {}
            facts["settings"] = {**facts["settings"], **cell, "user_tags": self._user_tags}
        # What an earlier stage or a failed run reached is not the job's energy, nor its settings the job's.
        if status == "failed" or progress.stage + 1 < len(self.recipe.stages):
            facts = {name: facts[name] for name in facts.keys() & {"core_hours", "versions"}}
        runs = [name for name in progress.earlier if name.partition("_")[2] == progress.label]
        facts["extras"] = {
            **facts.get("extras", {}),
            "stage": progress.label,
            "ionic_steps": progress.steps_done + (run.n_ionic_steps if run else 0),
            "runs": [*runs, "."],
            "potcar_sha256": potcar_hashes(self.folder),
        }
        if status == "done" and (kept := self._kept()):
            facts["extras"][KEPT] = kept
        if progress.guidance and self.config.guide:
            calls = progress.guidance.calls
            facts["extras"] |= {
                "guide": self.config.guide.calculator,
                "guided_calls": len(calls) + progress.is_guided_call,
            }
            facts["frames"] = with_guided_frames(facts.get("frames"), calls)
        if progress.phase == "launched":
            facts["versions"] = {**facts.get("versions", {}), "custodian": metadata.version("custodian")}
        facts["force_calls"] = progress.force_calls + (run.n_dft_steps if run else 0)
        facts.update(status=status, reason=reason, corrections=progress.corrections)
        return self.attempt.result(**facts)
