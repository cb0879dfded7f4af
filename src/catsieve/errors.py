"""Foreseeable failures. Any other exception that reaches a user is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches

_FEW = 12


class CatsieveError(Exception):
    """A failure whose message names the place and the remedy."""


class InputError(CatsieveError, ValueError):
    """A file, an option or an argument cannot be used as given."""


class CalculationError(CatsieveError):
    """A calculation gave no energy; the message becomes the result's reason."""


class ProgramKilled(CatsieveError):
    """A job's program was ended from outside, which says nothing about the structure. Another attempt goes on."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name most like `name`, or all of a few where none is like it."""
    by_folded = {option.casefold(): option for option in valid}
    if close := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5 if len(by_folded) <= _FEW else 0.0):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return (
        f"Choose from {', '.join(map(repr, by_folded.values()))}." if by_folded else "There is nothing to choose from."
    )
