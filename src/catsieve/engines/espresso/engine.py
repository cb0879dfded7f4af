"""The Quantum ESPRESSO engine."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from catsieve.engines.base import folders_before
from catsieve.engines.espresso import inputs
from catsieve.engines.espresso.config import EspressoConfig
from catsieve.engines.espresso.potentials import NO_LIBRARY, find_library, find_potential, title_of
from catsieve.engines.espresso.traits import RYDBERG_EV
from catsieve.engines.presets import conditions, elements_of, hubbard_shell, shared_settings
from catsieve.engines.programs import exit_error, find_program, found_command, on_cores, rank_environment
from catsieve.engines.staged import Code, ElectronsError, FreeCodeEngine, Request
from catsieve.errors import CalculationError, InputError
from catsieve.records import Attempt, Recipe, Settings

if TYPE_CHECKING:
    from ase import Atoms

INSTALL = "micromamba create -y -p ./dft -c conda-forge qe sssp"
INPUT, OUTPUT, EARLIER_OUTPUTS, ERRORS, SCRATCH = "pw.in", "pw.out", "earlier.out", "pw.err", "pw.scratch"
_UNSETTLED = ("convergence NOT achieved", "too many bands are not converged", "cholesky", "not positive definite")


@dataclass(frozen=True)
class EspressoEngine(FreeCodeEngine):
    config: EspressoConfig

    def settings(self, recipe: Recipe) -> Settings:
        config, stage = self.config, recipe.stages[-1]
        asked = conditions(config, recipe, stage)
        potentials = {element: title_of(element) for element in elements_of(recipe.structure)}
        for element in potentials:
            with suppress(InputError):  # the library may be on another machine
                potentials[element] = title_of(element, find_potential(config, element).md5)
        return {
            **shared_settings(recipe, asked),
            "engine": "espresso",
            "tags": inputs.keywords_of(config, recipe, stage),
            "user_tags": config.parameters,
            "potentials": potentials,
            "hubbard": {one: [hubbard_shell(one), u, 0.0, inputs.PROJECTORS] for one, u in asked.hubbard_eV.items()},
        }

    def own_checks(self, recipes: Sequence[Recipe], folder: Path | None) -> dict[str, Callable[[], str]]:
        return {"pw.x": self._check_command, "pseudopotentials": partial(self._check_potentials, recipes)}

    def write(self, folder: Path, attempt: Attempt) -> None:
        super().write(folder, attempt)
        for earlier in folders_before(folder, attempt):  # a kill leaves its wavefunction behind
            shutil.rmtree(earlier / SCRATCH, ignore_errors=True)

    def open(self, attempt: Attempt) -> Code:
        inputs.check_recipe(self.config, attempt.recipe)
        return _PwCode(self.config, attempt.recipe, Path.cwd(), _command(self.config, attempt.ranks))

    def _check_command(self) -> str:
        found = _command(self.config, cores=1)
        return f"`{' '.join(self.config.command or found)}` is there; it was not started"

    def _check_potentials(self, recipes: Sequence[Recipe]) -> str:
        library = find_library(self.config)
        if library is None:
            raise InputError(f"There is no folder of pseudopotentials on this machine. {NO_LIBRARY}")
        for recipe in recipes:
            inputs.check_recipe(self.config, recipe)
        elements = dict.fromkeys(element for recipe in recipes for element in elements_of(recipe.structure))
        return f"{library} has those of {', '.join(elements)}" if elements else f"there is {library}"


def _command(config: EspressoConfig, cores: int) -> list[str]:
    if config.command:
        return found_command("command", config.command, "Quantum ESPRESSO", cores)
    if program := find_program("pw.x"):
        return on_cores([program], cores)
    raise InputError(f"There is no pw.x on PATH. Load its module, or run `{INSTALL}` and put dft/bin on PATH.")


class _PwCode(Code):
    remedies = inputs.REMEDIES
    lowers_u_in_place = True

    def __init__(self, config: EspressoConfig, recipe: Recipe, folder: Path, command: Sequence[str]) -> None:
        self._config, self._recipe, self._folder, self._command = config, recipe, folder, command
        self._fractions = np.zeros(0)
        self._cell_A = np.zeros((3, 3))
        self._with_u: set[str] = set()
        self._text = ""

    def calculate(self, atoms: Atoms, request: Request) -> dict[str, Any]:
        from catsieve.engines.espresso.outputs import final_results, read_steps

        self._write(atoms, request)
        with (self._folder / OUTPUT).open("wb") as output, (self._folder / ERRORS).open("wb") as errors:
            code = subprocess.run(
                [*self._command, "-in", INPUT],
                cwd=self._folder,
                env=rank_environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                check=False,
            ).returncode
        self._text = text = (self._folder / OUTPUT).read_text(errors="replace")
        if any(words in text for words in _UNSETTLED):
            raise ElectronsError("the electrons did not converge")
        if code or "JOB DONE" not in text or "convergence has been achieved" not in text:
            framed = re.search(r"%{20,}\n(.*?)\n *%{20,}", text, re.DOTALL)
            said = (self._folder / ERRORS).read_text(errors="replace")
            raise exit_error("pw.x", code, said + text[-4000:], framed[1] if framed else said or text)
        if text.count("Program PWSCF") > 1:
            raise CalculationError("pw.x ran as several copies: it was built without MPI, or for another one")
        return final_results(read_steps(text)[-1], text)

    def _write(self, atoms: Atoms, request: Request) -> None:
        stage = request.stage
        keywords = inputs.keywords_of(self._config, self._recipe, stage) | dict(request.changes)
        keywords |= {"calculation": "scf", "outdir": SCRATCH, "tprnfor": True, "tstress": stage.task == "cell"}
        if request.smearing_eV:
            keywords |= {"occupations": "smearing", "degauss": request.smearing_eV / RYDBERG_EV}
        # Another cell has other plane waves, and the occupations on file are those of the elements that had a U.
        with_u = inputs.elements_with_u(self._config, self._recipe, stage)
        if request.fresh or not np.array_equal(atoms.cell, self._cell_A) or with_u != self._with_u:
            shutil.rmtree(self._folder / SCRATCH, ignore_errors=True)
            fractions = inputs.starting_fractions(self._config, atoms, stage)
            self._fractions = fractions if keywords["nspin"] == 2 else np.zeros(len(atoms))
        else:
            keywords |= {"startingwfc": "file", "startingpot": "file"}
        self._cell_A, self._with_u = atoms.cell.array.copy(), with_u
        atoms = atoms.copy()
        atoms.set_constraint()  # pw.x would leave out the forces on fixed atoms
        atoms.set_initial_magnetic_moments(self._fractions)
        inputs.write_input(self._folder / INPUT, self._config, self._recipe, stage, atoms, keywords)
        if self._text:
            with (self._folder / EARLIER_OUTPUTS).open("a") as earlier:
                earlier.write(self._text)

    def versions(self) -> Mapping[str, str]:
        from catsieve.engines.espresso.outputs import version_of

        return version_of(self._text)

    def learnt_settings(self) -> Settings:
        elements = elements_of(self._recipe.structure)
        return {"potentials": {one: title_of(one, find_potential(self._config, one).md5) for one in elements}}

    def close(self) -> None:
        shutil.rmtree(self._folder / SCRATCH, ignore_errors=True)
