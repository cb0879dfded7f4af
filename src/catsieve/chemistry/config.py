"""Reaction paths, free-energy corrections and the goal, as the `system` section of campaign.yaml names them."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidatorFunctionWrapHandler, model_validator

from catsieve.config import Section, UserPath
from catsieve.geometry.config import GasConfig

ROOM_TEMPERATURE_K = 298.15


class PathConfig(Section):
    """A shipped path by its name alone, or the user's with its steps."""

    name: str
    steps: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=50)
    descriptor: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=2)
    """The axis of its volcano: one adsorbate's energy, or the first's less the second's."""

    @model_validator(mode="wrap")
    @classmethod
    def _name_alone(cls, given: object, validate: ValidatorFunctionWrapHandler) -> Self:
        return validate({"name": given} if isinstance(given, str) else given)


class CorrectionsConfig(Section):
    """What turns energies into free energies. A cell of the table wins over the same term of a vibration job."""

    table: UserPath | None = None
    vibrations: bool = False
    temperature_K: float = Field(default=ROOM_TEMPERATURE_K, gt=0)
    pressures_Pa: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """Of gases that are not at 1 bar."""
    oxygen: Literal["water", "calculated"] | None = None
    """Where the energy of O2 comes from. By default from water if a shipped path has O2."""

    @property
    def given(self) -> bool:
        return self.vibrations or self.table is not None

    @model_validator(mode="after")
    def _conditions_need_entropies(self) -> Self:
        if not self.given and (self.pressures_Pa or self.temperature_K != ROOM_TEMPERATURE_K):
            raise ValueError(
                "temperature and pressures need vibrations or a table. Remove them, or set vibrations: true."
            )
        return self


class GoalConfig(Section):
    """The composition to look for: that with a path's best limiting potential, or an adsorption energy near a value."""

    path: str | None = None
    adsorbate: str | None = None
    near_eV: float | None = None

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if [name for name, value in self if value is not None] not in (["path"], ["adsorbate", "near_eV"]):
            raise ValueError("give either path, as in {path: orr}, or both keys of {adsorbate: H, near_eV: 0}.")
        return self


class ChemistryConfig(Section):
    """The keys that every System with adsorbates has."""

    paths: tuple[PathConfig, ...] = Field(default=(), max_length=50)
    path_arrangements: tuple[str, ...] = ()
    """Keys of bare hosts for paths to stay on, in place of the lowest of their compositions."""
    gases: tuple[GasConfig, ...] = ()
    corrections: CorrectionsConfig = CorrectionsConfig()
    mixing: bool = False
    goal: GoalConfig | None = None
    reference_gases: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For an adsorbate, the gases that its adsorption energy is measured from."""
    reference_jobs: Literal["early", "last", "none"] = "early"
    """When the gases and the bare hosts of adsorption energies are calculated: from the start, or as groups settle."""
