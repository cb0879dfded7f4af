"""What the loop asks of a launcher."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from catsieve.execution.jobs.resources import Layout
from catsieve.records import Attempt, Status


@dataclass(frozen=True)
class Gone:
    """An attempt that nothing is working on any more. The status holds unless it left a result."""

    attempt: Attempt
    status: Status
    reason: str


class Launcher(Protocol):
    outlives_run: bool
    """Whether its jobs go on after `catsieve run` has ended."""
    layout: Layout

    def submit(self, attempt: Attempt) -> str | None:
        """Take an attempt that has just been claimed, or say what keeps it from doing so for now.

        Raises CatsieveError where waiting will not help.
        """

    def tend(self, flight: Sequence[Attempt]) -> Sequence[Gone]:
        """Keep these attempts going, forget all others, and name those that are gone."""

    def wait(self) -> None:
        """Return when it is worth looking again."""

    def close(self) -> None:
        """Let go of workers and connections."""
