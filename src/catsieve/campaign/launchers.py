"""The `launcher` section of campaign.yaml: where jobs run, and what each may use."""

from typing import Literal

from pydantic import Field

from catsieve.config import Section


class Resources(Section):
    jobs: int = Field(2, ge=1, le=10_000)
    """How many are in flight at once."""
    cores: int = Field(1, ge=1)
    walltime_hours: float = Field(24.0, gt=0)


class LocalConfig(Resources):
    kind: Literal["local"] = "local"


LauncherConfig = LocalConfig
