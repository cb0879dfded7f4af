"""What a job asks of an engine. Its `engine` section of campaign.yaml makes one with `build()`."""

from pathlib import Path
from typing import Protocol

from catsieve.records import Attempt, Recipe, Result, Settings


class Engine(Protocol):
    def settings(self, recipe: Recipe) -> Settings:
        """What the stage that counts would use. Quick: `status` calls it."""

    def check(self) -> None:
        """Raise InputError if no job could run on this machine."""

    def write(self, folder: Path, attempt: Attempt) -> None:
        """Write the inputs of the first stage that is left to do."""

    def run(self, folder: Path, attempt: Attempt) -> None:
        """Run the stages within the attempt's wall time. Raises CalculationError with the reason of a failure."""

    def read(self, folder: Path, attempt: Attempt) -> Result | None:
        """What the folder holds; None unless the calculation reached an end of its own."""
