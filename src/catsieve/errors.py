"""Foreseeable failures. Any other exception that reaches a user is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches


class CatsieveError(Exception):
    """A failure whose message names the place and the remedy."""


class InputError(CatsieveError, ValueError):
    """A file, an option or an argument cannot be used as given."""


class CalculationError(CatsieveError):
    """A calculation gave no energy; the message becomes the result's reason."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name most like `name`."""
    by_folded = {option.casefold(): option for option in valid}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.0)
    return f"Did you mean '{by_folded[close[0]]}'?" if close else "There is nothing to choose from."
