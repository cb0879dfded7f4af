"""The `launcher` section of campaign.yaml: where jobs run, and what each may use."""

from typing import Annotated, Literal

from pydantic import Field

from catsieve.config import Section, UserPath


class Resources(Section):
    jobs: int = Field(default=2, ge=1, le=10_000)
    """How many are in flight at once."""
    cores: int = Field(default=1, ge=1, le=1_000_000)
    walltime_hours: float = Field(default=24.0, gt=0, le=100_000)
    """With `cores`, the most that a job gets."""
    min_cores: int = Field(default=8, ge=1)
    """The fewest for a small job, such as a gas. Where whole nodes are billed, those of one node."""
    min_walltime_hours: float = Field(default=1.0, gt=0)
    """The shortest that a small job gets, or one whose like have been quick."""


class LocalConfig(Resources):
    kind: Literal["local"] = "local"


class HandConfig(Resources):
    kind: Literal["hand"]
    qadapter_file: UserPath | None = None


class _Queued(Resources):
    """A file that is not named is looked for beside campaign.yaml, then where FireWorks looks."""

    qadapter_file: UserPath | None = None
    poll_seconds: float = Field(default=30.0, gt=0, le=86_400)
    patience_seconds: float = Field(default=120.0, ge=0, le=86_400)
    """How long a job must seem gone before it is replaced. NFS can hide a finished job's files for a minute."""


class QueueConfig(_Queued):
    kind: Literal["queue"]


class LaunchPadConfig(_Queued):
    kind: Literal["launchpad"]
    launchpad_file: UserPath | None = None
    fworker_file: UserPath | None = None
    submit: bool = True
    """False leaves the workflows to the user's own `qlaunch` or `rlaunch`."""
    offline: bool = False
    """For compute nodes that cannot reach MongoDB."""


LauncherConfig = Annotated[LocalConfig | QueueConfig | LaunchPadConfig | HandConfig, Field(discriminator="kind")]
