"""What to calculate next, as a pure function of what is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from catsieve.records import Pick


@dataclass(frozen=True)
class Plan:
    picks: Sequence[Pick]
    probability: Mapping[str, float | None]
    """For each group, that its best so far is within the tolerance of its minimum; None where none is claimed."""
    closed: frozenset[str]
    """Groups whose search has ended."""
    stop: str = ""
    """Why nothing more is worth running, if so."""
