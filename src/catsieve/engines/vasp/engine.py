"""The VASP engine. Its methods import what they need late, because `status` asks it for settings."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from catsieve.engines.vasp.config import VaspConfig
from catsieve.engines.vasp.potcars import NO_LIBRARY, find_library, read_potential
from catsieve.engines.vasp.presets import plan
from catsieve.engines.vasp.settings import planned_settings
from catsieve.errors import InputError
from catsieve.records import Attempt, Recipe, Result, Settings


@dataclass(frozen=True)
class VaspEngine:
    config: VaspConfig

    def settings(self, recipe: Recipe) -> Settings:
        return planned_settings(recipe, plan(self.config, recipe, recipe.stages[-1]))

    def check(self) -> None:
        for key, command in (("command", self.config.command), ("gamma_command", self.config.gamma_command)):
            if command and not shutil.which(command[0]):
                raise InputError(f"engine.{key}: '{command[0]}' is not on PATH. Load VASP's module, or give its path.")
        library = find_library(self.config)
        if library is None:
            raise InputError(f"There is no POTCAR library on this machine. {NO_LIBRARY}")
        for name in self.config.potentials.values():
            read_potential(library, name)

    def write(self, folder: Path, attempt: Attempt) -> None:
        from catsieve.engines.vasp.job import VaspJob

        VaspJob(self.config, folder, attempt).write()

    def run(self, folder: Path, attempt: Attempt) -> None:
        from catsieve.engines.vasp.job import VaspJob

        VaspJob(self.config, folder, attempt).run()

    def read(self, folder: Path, attempt: Attempt) -> Result | None:
        from catsieve.engines.vasp.job import VaspJob

        return VaspJob(self.config, folder, attempt).read()
