"""The `thresholds` key of a polaron system."""

from typing import Self

from pydantic import Field, model_validator

from catsieve.config import Section


class Thresholds(Section):
    """A cation's moment counts by its change from that of an unreduced one, which is zero for Ce⁴⁺ and Ti⁴⁺.

    Those of a cation that are left out follow from its kind and from the run's own moments.
    """

    reduced_muB: float | None = Field(default=None, gt=0, le=1.5)
    """A cation whose moment has changed by at least this much is reduced."""
    oxidised_muB: float | None = Field(default=None, gt=0, le=1)
    """One that has changed by no more is not. Between the two, a result has no label."""
    anion_muB: float | None = Field(default=None, gt=0, le=2)
    """An oxygen with more holds a hole."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.reduced_muB and self.oxidised_muB and self.oxidised_muB > self.reduced_muB:
            raise ValueError("oxidised_muB is above reduced_muB, so a cation could be both. Lower it.")
        return self
