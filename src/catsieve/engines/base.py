"""What a job asks of an engine. Its `engine` section of campaign.yaml makes one with `build()`."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from catsieve.records import Attempt, Recipe, Result, Settings

KEPT = "kept"
"""The entry of a result's `extras` that names the files which `engine.keep` left in its folder."""


class Engine(ABC):
    config: Any
    """Its section of campaign.yaml."""

    @abstractmethod
    def settings(self, recipe: Recipe) -> Settings:
        """What the stage that counts would use. Quick: `status` calls it."""

    @abstractmethod
    def own_checks(self, recipes: Sequence[Recipe], folder: Path | None) -> dict[str, Callable[[], str]]:
        """The `checks` of this kind of engine."""

    @abstractmethod
    def write(self, folder: Path, attempt: Attempt) -> None:
        """Write the inputs of what is left to do. From then on the folder needs no earlier attempt."""

    @abstractmethod
    def run(self, folder: Path, attempt: Attempt) -> None:
        """Run the stages within the attempt's wall time. Raises CalculationError with the reason of a failure."""

    @abstractmethod
    def read(self, folder: Path, attempt: Attempt) -> Result | None:
        """What the folder holds; None unless the calculation reached an end of its own."""

    def force_calls(self, folder: Path) -> int | None:
        """How many an attempt that was killed had paid for; None where that is not known."""
        return None

    def checks(self, recipes: Sequence[Recipe] = (), folder: Path | None = None) -> dict[str, Callable[[], str]]:
        """What such jobs need of this machine, by name. Each says what it found, or raises InputError."""
        checks = self.own_checks(recipes, folder)
        return checks | {"guide": self._check_guide} if self.config.guide else checks

    def check(self, recipes: Sequence[Recipe] = (), folder: Path | None = None) -> None:
        """Raise InputError if such jobs could not run on this machine."""
        for check in self.checks(recipes, folder).values():
            check()

    def _check_guide(self) -> str:
        from catsieve.engines.guide.job import check_guide

        check_guide(self.config.guide)
        return f"{self.config.guide.calculator} loads"


def folders_before(folder: Path, attempt: Attempt) -> Iterator[Path]:
    """The folders of the attempts that this one goes on from, the latest first."""
    previous, seen = attempt.previous, {folder.resolve()}
    while previous and (folder := (folder / previous).resolve()) not in seen:
        seen.add(folder)
        yield folder
        previous = ""
        with suppress(OSError, ValueError):  # a record that is gone or damaged ends the chain
            previous = json.loads((folder / "job.json").read_bytes()).get("previous")
