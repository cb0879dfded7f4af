"""The GPAW engine."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from catsieve.engines.gpaw import server
from catsieve.engines.gpaw.config import GpawConfig
from catsieve.engines.gpaw.parameters import (
    REMEDIES,
    check_recipe,
    has_dipole_layer,
    in_box,
    own_settings,
    parameters_of,
)
from catsieve.engines.presets import conditions, elements_of, shared_settings
from catsieve.engines.processes import end_programs
from catsieve.engines.programs import exit_error, find_program, found_command, on_cores, rank_environment
from catsieve.engines.staged import Code, ElectronsError, FreeCodeEngine, Request
from catsieve.errors import CalculationError, InputError
from catsieve.records import Attempt, Recipe, Settings

if TYPE_CHECKING:
    from ase import Atoms

INSTALL = "micromamba create -y -p ./dft -c conda-forge gpaw=25.7"
SCRIPT, ERRORS = "force_calls.py", "gpaw.err"
_CLOSING_S = 20


@dataclass(frozen=True)
class GpawEngine(FreeCodeEngine):
    config: GpawConfig

    def settings(self, recipe: Recipe) -> Settings:
        stage = recipe.stages[-1]
        parameters = parameters_of(self.config, recipe, stage)
        return {
            **shared_settings(recipe, conditions(self.config, recipe, stage)),
            **own_settings(parameters, elements_of(recipe.structure), {}),
            "periodic": [True, True, not has_dipole_layer(parameters)],
            "vacuum_A": self.config.vacuum_A,
            "total_moment_muB": stage.fixed_moment_muB,
        }

    def own_checks(self, recipes: Sequence[Recipe], folder: Path | None) -> dict[str, Callable[[], str]]:
        return {"GPAW": partial(self._check, recipes)}

    def open(self, attempt: Attempt) -> Code:
        check_recipe(self.config, attempt.recipe)
        return _GpawCode(self.config, attempt.recipe, Path.cwd(), attempt.ranks)

    def _check(self, recipes: Sequence[Recipe]) -> str:
        """GPAW itself looks at the parameters, and for the datasets and basis sets of every element."""
        for recipe in recipes:
            check_recipe(self.config, recipe)
        command = _command(self.config, cores=1)
        if self.config.command:  # it may be meant for compute nodes alone
            return f"`{' '.join(self.config.command)}` is on PATH; it was not started"
        by_elements = {frozenset(elements_of(recipe.structure)): recipe for recipe in recipes}
        widest = [recipe for some, recipe in by_elements.items() if not any(some < more for more in by_elements)]
        with tempfile.TemporaryDirectory() as scratch, closing(_Server(command, Path(scratch))) as gpaw:
            try:
                about = gpaw.ask({})
                for recipe in widest:
                    first = Request(recipe.stages[0], fresh=True)
                    gpaw.ask(_request(self.config, recipe, recipe.structure.to_atoms(), first) | {"check_only": True})
            except CalculationError as error:
                raise InputError(f"{error}. Correct engine.parameters, or set GPAW_SETUP_PATH to its data.") from None
        return f"GPAW {about['version']} starts" + (", and takes these parameters" if recipes else "")


def _command(config: GpawConfig, cores: int) -> list[str]:
    """What runs a Python script under GPAW."""
    if config.command:
        words = found_command("command", config.command, "GPAW", cores)
        return [*words, "python"] if Path(words[-1]).name == "gpaw" else words
    if (own := find_spec("gpaw")) and own.origin:  # a mere folder of that name has no origin
        return on_cores([sys.executable, "-m", "gpaw", "python"], cores)
    if program := find_program("gpaw"):
        return on_cores([program, "python"], cores)
    raise InputError(
        f"There is no GPAW in this environment, and no `gpaw` on PATH. Load its module, or run `{INSTALL}` and put "
        "dft/bin on PATH."
    )


def _request(config: GpawConfig, recipe: Recipe, atoms: Atoms, request: Request) -> dict[str, Any]:
    stage = request.stage
    parameters = parameters_of(config, recipe, stage) | dict(request.changes)
    if request.smearing_eV:
        parameters["occupations"] |= {"width": request.smearing_eV}
    moments_muB = atoms.get_initial_magnetic_moments() * parameters["spinpol"]
    if stage.fixed_moment_muB is not None:  # GPAW fixes the sum of the starting moments
        shares = np.abs(moments_muB) if moments_muB.any() else np.ones(len(atoms))
        moments_muB = moments_muB + (stage.fixed_moment_muB - moments_muB.sum()) * shares / shares.sum()
    positions_A, cell_A = in_box(atoms, recipe.structure, parameters, config.vacuum_A)
    return {
        "numbers": atoms.numbers.tolist(),
        "positions_A": positions_A.tolist(),
        "cell_A": cell_A.tolist(),
        "periodic": [True, True, not has_dipole_layer(parameters)],
        "moments_muB": moments_muB.tolist(),
        "parameters": parameters,
        "fresh": request.fresh,
        "stress": stage.task == "cell",
    }


class _GpawCode(Code):
    """GPAW starts with the first call that the journals lack, and stays until the attempt ends."""

    remedies = REMEDIES
    lowers_u_in_place = True

    def __init__(self, config: GpawConfig, recipe: Recipe, folder: Path, cores: int) -> None:
        self._config, self._recipe, self._folder, self._cores = config, recipe, folder, cores
        self._server: _Server | None = None
        self._last: dict[str, Any] = {}

    def calculate(self, atoms: Atoms, request: Request) -> dict[str, Any]:
        if self._server is None:
            self._server = _Server(_command(self._config, self._cores), self._folder)
            ranks = self._server.ask({})["ranks"]
            if ranks == 1 < self._cores and "{cores}" in " ".join(self._config.command or ["{cores}"]):
                raise CalculationError(
                    f"GPAW runs on 1 of the job's {self._cores} cores: it was built without MPI, or for another one. "
                    "Install an MPI build, or set launcher.cores to 1"
                )
        answer = self._server.ask(_request(self._config, self._recipe, atoms, request))
        if answer.get("unconverged"):
            raise ElectronsError("the electrons did not converge")
        self._last = answer
        return {name: np.array(one) if isinstance(one, list) else one for name, one in answer["results"].items()}

    def versions(self) -> Mapping[str, str]:
        return {"gpaw": self._last["version"]} if self._last else {}

    def learnt_settings(self) -> Settings:
        parameters = parameters_of(self._config, self._recipe, self._recipe.stages[-1])
        return own_settings(parameters, elements_of(self._recipe.structure), self._last.get("checksums", {}))

    def close(self) -> None:
        if self._server:
            self._server.close()


class _Server:
    """`server.py` under GPAW. Pipes reach the first rank through mpirun and srun alike, also on another node."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        shutil.copyfile(server.__file__, folder / SCRIPT)  # a container may see nothing but the job's folder
        self._errors = folder / ERRORS
        self._busy = False
        with self._errors.open("ab") as errors:
            self._process = subprocess.Popen(
                [*command, SCRIPT],
                cwd=folder,
                env=rank_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )

    def ask(self, request: Mapping[str, Any]) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        self._busy = True
        with suppress(BrokenPipeError):  # its last words say why
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        for line in self._process.stdout:
            _, marked, answer = line.partition(server.MARK.encode())
            if marked:
                self._busy = False
                return json.loads(answer)
        code = self._process.wait()
        said = self._errors.read_text(errors="replace")
        # Under MPI the exception is followed by pages of mpirun's own.
        raised = re.findall(r"^(?:rank=\d+ L\d+: )?([\w.]*(?:Error|Exception)\b.*(?:\n.+)?)", said, re.MULTILINE)
        raise exit_error("GPAW", code, said, raised[-1] if raised else said)

    def close(self) -> None:
        if self._busy:
            end_programs(started=self._process)
        try:
            self._process.communicate(b"\n", timeout=_CLOSING_S)
        except (subprocess.TimeoutExpired, BrokenPipeError):  # the second for a request that it did not live to read
            end_programs(started=self._process)
            self._process.wait()
