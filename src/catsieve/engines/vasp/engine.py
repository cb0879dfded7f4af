"""The VASP engine. Its methods import what they need late, because `status` asks it for settings."""

from dataclasses import dataclass
from pathlib import Path

from catsieve.engines.vasp import site
from catsieve.engines.vasp.config import VaspConfig
from catsieve.engines.vasp.presets import plan
from catsieve.engines.vasp.settings import planned_settings
from catsieve.records import Attempt, Recipe, Result, Settings


@dataclass(frozen=True)
class VaspEngine:
    config: VaspConfig

    def settings(self, recipe: Recipe) -> Settings:
        return {**planned_settings(recipe, plan(self.config, recipe, recipe.stages[-1])), "user_tags": self.config.tags}

    def check(self) -> None:
        self.check_command()
        self.check_potentials()

    def check_command(self) -> None:
        site.check_command(self.config)

    def check_potentials(self, recipe: Recipe | None = None, folder: Path | None = None) -> None:
        site.check_potentials(self.config, recipe, folder)

    def write(self, folder: Path, attempt: Attempt) -> None:
        from catsieve.engines.vasp.job import VaspJob

        VaspJob(self.config, folder, attempt).write()

    def run(self, folder: Path, attempt: Attempt) -> None:
        from catsieve.engines.vasp.job import VaspJob

        VaspJob(self.config, folder, attempt).run()

    def read(self, folder: Path, attempt: Attempt) -> Result | None:
        from catsieve.engines.vasp.job import VaspJob

        return VaspJob(self.config, folder, attempt).read()
