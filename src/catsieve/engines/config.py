"""What the `engine` sections of campaign.yaml have in common."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from catsieve.config import Element, Section
from catsieve.engines.base import Engine
from catsieve.engines.guide.config import GuideConfig
from catsieve.records import Job, Recipe, Result

_NEEDS = {"follow_ups": "VASP, GPAW or Quantum ESPRESSO", "keep": "VASP", "stage_tags": "VASP", "tags": "VASP"}


def _words(command: Any) -> Any:
    if not isinstance(command, str):
        return [str(word) for word in command] if isinstance(command, list) else command
    if found := re.search(r"[|&;<>`$]", command):
        raise ValueError(
            f"the command is not run by a shell, so '{found[0]}' would do nothing. Write {{cores}} for the number "
            "of cores, and leave out redirections; put anything more in a script, and name that."
        )
    # A command copied from a web page can hold no-break spaces.
    return shlex.split(re.sub(r"\s", " ", command))


def _mesh(given: Any) -> Any:
    return re.split(r"[\sx×,]+", given.strip().lower()) if isinstance(given, str) else given


def _name(given: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", given, re.ASCII):
        raise ValueError(f"'{given}' cannot name a folder. Use up to 40 letters, digits and _, with a letter first.")
    return given


Name = Annotated[str, AfterValidator(_name)]
Hubbard = dict[Element, Annotated[float, Field(ge=0, le=20)]]
Command = Annotated[tuple[str, ...], BeforeValidator(_words), Field(min_length=1)]
Mesh = Annotated[tuple[PositiveInt, PositiveInt, PositiveInt], BeforeValidator(_mesh)]


def key_error(key: str, reason: str) -> PydanticCustomError:
    """An error that is reported at the line of one key of a mapping."""
    return PydanticCustomError("unknown_key", "{reason}", {"key": key, "reason": reason})


class _OfOneEngine(Section):
    @model_validator(mode="before")
    @classmethod
    def _no_keys_of_another(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key in _NEEDS and key not in cls.model_fields:
                remedy = "Give this code's own settings under `parameters`" if "tags" in key else "Remove it"
                raise key_error(key, f"this key needs {_NEEDS[key]}. {remedy}, or change engine.kind.")
        return given


class FollowUp(_OfOneEngine):
    """A single point on a result's final structure, with settings of its own. Its energy is never ranked."""

    kpoints: Mesh | None = None
    when: Literal["settled", "requested"] = "settled"
    """On each group's best once the search has ended, or only where `catsieve request` asks for it."""


class FreeCodeFollowUp(FollowUp):
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    hubbard_eV: Hubbard = Field(default_factory=dict)


class EngineSection(_OfOneEngine):
    ENGINE: ClassVar[str]
    """The engine's class, as `module:name`."""
    THREADED: ClassVar[bool] = False
    """Whether a job uses its cores as threads of the worker, and not as MPI ranks."""

    guide: GuideConfig | None = None

    def build(self) -> Engine:
        """The engine that this section describes."""
        return resolve_name(self.ENGINE)(self)

    @property
    def named_follow_ups(self) -> Mapping[str, FollowUp]:
        return getattr(self, "follow_ups", {})

    def check_against(self, example: Recipe, recipes: Iterable[Recipe]) -> None:
        """Raise InputError for keys that do not suit the System, of whose search jobs these are one and many."""

    def for_job(self, job: Job) -> Self:
        """The section that a job runs with: this one, but for what a follow-up changes."""
        return self

    def follow_up_recipe(self, name: str, single_point: Recipe, result: Result, folder: Path) -> Recipe:
        """The stages of a follow-up on a result, whose files may lie in `folder`.

        `single_point` would give that result again in one static stage, from its final geometry and moments.
        """
        (stage,) = single_point.stages
        kpoints = self.named_follow_ups[name].kpoints or stage.kpoints
        return replace(single_point, stages=(replace(stage, name=name, kpoints=kpoints),))


class DftSection(EngineSection):
    kpoints: Mesh | None = None
    hubbard_eV: Hubbard = Field(default_factory=dict)
    """Dudarev's U − J by element; 0 takes a preset's U away."""


class FreeCodeSection(DftSection):
    """GPAW and Quantum ESPRESSO give forces, and catsieve moves the atoms."""

    command: Command | None = None
    """`{cores}` stands for the job's number of cores. By default, more than one are used through mpirun."""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    fmax_eV_per_A: float | None = Field(default=None, gt=0)
    max_steps: int = Field(default=300, ge=1)
    follow_ups: dict[Name, FreeCodeFollowUp] = Field(default_factory=dict)

    @field_validator("follow_ups")
    @classmethod
    def _with_known_parameters(cls, given: dict[str, FreeCodeFollowUp]) -> dict[str, FreeCodeFollowUp]:
        (kind,) = get_args(cls.model_fields["kind"].annotation)
        checked = {}
        for name, follow_up in given.items():
            try:
                parameters = cls.model_validate({"kind": kind, "parameters": follow_up.parameters}).parameters
            except ValidationError as error:
                raise key_error(name, error.errors()[0]["msg"].removeprefix("Value error, ")) from None
            checked[name] = follow_up.model_copy(update={"parameters": parameters})
        return checked

    def for_job(self, job: Job) -> Self:
        if (own := self.follow_ups.get(job.follow_up)) is None:
            return self
        from catsieve.engines.presets import is_hybrid

        parameters = self.parameters | own.parameters
        # The campaign's U was chosen for its own functional.
        inherited_eV = {} if is_hybrid(parameters) and not is_hybrid(self.parameters) else self.hubbard_eV
        return self.model_copy(update={"parameters": parameters, "hubbard_eV": inherited_eV | own.hubbard_eV})
