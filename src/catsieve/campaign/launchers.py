"""The `launcher` section of campaign.yaml: where jobs run, and what each may use."""

from typing import Annotated, Literal

from pydantic import Field

from catsieve.config import Section, UserPath


class Resources(Section):
    jobs: int = Field(default=2, ge=1, le=10_000)
    """How many are in flight at once."""
    cores: int = Field(default=1, ge=1, le=1_000_000)
    walltime_hours: float = Field(default=24.0, gt=0, le=100_000)


class LocalConfig(Resources):
    kind: Literal["local"] = "local"


class HandConfig(Resources):
    kind: Literal["hand"]
    qadapter_file: UserPath | None = None


class LaunchPadConfig(Resources):
    """A file that is not named is looked for beside campaign.yaml, then where FireWorks looks."""

    kind: Literal["launchpad"]
    launchpad_file: UserPath | None = None
    fworker_file: UserPath | None = None
    qadapter_file: UserPath | None = None
    submit: bool = True
    """False leaves the workflows to the user's own `qlaunch` or `rlaunch`."""
    offline: bool = False
    """For compute nodes that cannot reach MongoDB."""
    poll_seconds: float = Field(default=30.0, gt=0, le=86_400)
    patience_seconds: float = Field(default=120.0, ge=0, le=86_400)
    """How long a job must seem gone before it is replaced. NFS can hide a finished job's files for a minute."""


LauncherConfig = Annotated[LocalConfig | LaunchPadConfig | HandConfig, Field(discriminator="kind")]
