"""The VASP engine. Its methods import what they need late, because `status` asks it for settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from catsieve.engines.base import Engine
from catsieve.engines.vasp import site
from catsieve.engines.vasp.config import VaspConfig
from catsieve.engines.vasp.presets import plan
from catsieve.engines.vasp.settings import planned_settings
from catsieve.records import Attempt, Recipe, Result, Settings


@dataclass(frozen=True)
class VaspEngine(Engine):
    config: VaspConfig

    def settings(self, recipe: Recipe) -> Settings:
        last = recipe.stages[-1]
        return {
            **planned_settings(recipe, plan(self.config, recipe, last)),
            "user_tags": self.config.tags_of(last.name),
        }

    def own_checks(self, recipes: Sequence[Recipe], folder: Path | None) -> dict[str, Callable[[], str]]:
        return {
            "VASP command": partial(site.check_command, self.config),
            "POTCARs": partial(site.check_potentials, self.config, recipes, folder),
        }

    def write(self, folder: Path, attempt: Attempt) -> None:
        from catsieve.engines.vasp.job import VaspJob

        VaspJob(self.config, folder, attempt).write()

    def run(self, folder: Path, attempt: Attempt) -> None:
        from catsieve.engines.vasp.job import VaspJob

        VaspJob(self.config, folder, attempt).run()

    def read(self, folder: Path, attempt: Attempt) -> Result | None:
        from catsieve.engines.vasp.job import VaspJob

        return VaspJob(self.config, folder, attempt).read()

    def force_calls(self, folder: Path) -> int | None:
        from catsieve.engines.vasp.resume import force_calls_in

        return force_calls_in(folder)
