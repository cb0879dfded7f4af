"""The verdicts that jobs and counts depend on. A System may give others of its own, which are only shown."""

from enum import StrEnum


class Verdict(StrEnum):
    AMBIGUOUS = "ambiguous"
    DELOCALISED = "delocalised"
    """Electrons that were to sit on one atom each are shared among many."""
    HOPPED = "hopped"
    OXIDATION_STATE_CHANGED = "oxidation state changed"
    UNKNOWN = "unknown"
    """The result lacks what identification needs, such as site moments."""
