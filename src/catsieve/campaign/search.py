"""The `search` section of campaign.yaml."""

from pydantic import Field

from catsieve.config import Section


class SearchConfig(Section):
    seed: int = Field(0, ge=0)
    tolerance_eV: float = Field(0.05, gt=0)
    """A structure this close to its group's minimum counts as the minimum."""
    confidence: float = Field(0.95, gt=0, lt=1)
    stop: bool = True
    """End when every group's minimum is found with that probability."""
