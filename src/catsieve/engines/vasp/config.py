"""The `engine` section of campaign.yaml for VASP."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from catsieve.config import Element, UserPath
from catsieve.engines.config import Command, DftSection, FollowUp, Name, key_error
from catsieve.engines.vasp.follow_ups import follow_up_recipe
from catsieve.engines.vasp.tags import checked_tag, follow_up_tag, stage_tag, unmet_need
from catsieve.errors import InputError, nearest
from catsieve.method import method_of
from catsieve.records import Job, Recipe, Result, Task


def _each_tag(check: Callable[[str, Any], tuple[str, Any]]) -> AfterValidator:
    def checked(given: dict[str, Any]) -> dict[str, Any]:
        tags: dict[str, Any] = {}
        for name, typed in given.items():
            try:
                tag, value = check(name, typed)
            except ValueError as error:
                raise key_error(name, str(error)) from None
            if tag in tags:
                raise key_error(name, f"{tag} is given twice. Keep one.")
            tags[tag] = value
        return tags

    return AfterValidator(checked)


def _file_names(given: Any) -> Any:
    names = re.split(r"[\s,]+", given.strip()) if isinstance(given, str) else given
    return [str(name).upper() for name in names] if isinstance(names, list | tuple) else given


Files = Annotated[tuple[Literal["WAVECAR", "CHGCAR"], ...], BeforeValidator(_file_names)]


class VaspFollowUp(FollowUp):
    tags: Annotated[dict[str, Any], _each_tag(follow_up_tag)] = Field(default_factory=dict)
    keep: Files = ()

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if need := unmet_need(self.tags):
            raise key_error("tags", need)
        return self


class VaspConfig(DftSection):
    ENGINE = "catsieve.engines.vasp.engine:VaspEngine"

    kind: Literal["vasp"]
    command: Command = ("vasp_std",)
    """`{cores}` stands for the job's number of MPI ranks."""
    gamma_command: Command | None = None
    """Used in place of `command` for jobs whose stages all sample the Γ point alone."""
    tags: Annotated[dict[str, Any], _each_tag(checked_tag)] = Field(default_factory=dict)
    stage_tags: dict[str, Annotated[dict[str, Any], _each_tag(stage_tag)]] = Field(default_factory=dict)
    """By the stage's name. They win over `tags`, and over the steps and force criterion that the stage states."""
    keep: Files = ()
    """Left in each finished job's folder, until a lower structure of its group is found."""
    follow_ups: dict[Name, VaspFollowUp] = Field(default_factory=dict)
    potentials: dict[Element, Annotated[str, AfterValidator(str.strip)]] = Field(default_factory=dict)
    potcar_library: UserPath | None = None
    """By default pymatgen's PMG_VASP_PSP_DIR, on the machine that runs the job."""
    max_corrections: int = Field(default=5, ge=0, le=50)
    """Of one stage, over all attempts."""
    frozen_minutes: float = Field(default=60, gt=0)
    """VASP prints a line for each electronic step; silence for this long means that it hangs."""

    @field_validator("potentials")
    @classmethod
    def _of_their_elements(cls, given: dict[str, str]) -> dict[str, str]:
        for element, name in given.items():
            if not re.fullmatch(rf"{element}(_\w+)?", name):
                raise ValueError(f"'{name}' is no potential of {element}. Write a name such as {element}_pv.")
        return given

    @model_validator(mode="after")
    def _thermostat_works(self, info: ValidationInfo) -> Self:
        # Of campaign.yaml alone: a job's record must stay readable. Its MD stage is refused when it is planned.
        if info.context and (need := unmet_need(self.tags_of("md"))):
            raise key_error("stage_tags" if "MDALGO" in self.stage_tags.get("md", ()) else "tags", need)
        return self

    def tags_of(self, stage_name: str) -> dict[str, Any]:
        return self.tags | self.stage_tags.get(stage_name, {})

    def check_against(self, example: Recipe, recipes: Iterable[Recipe]) -> None:
        if not self.stage_tags:
            return
        known = {*get_args(Task), "cell-again"}
        for recipe in recipes:
            known |= {stage.name for stage in recipe.stages}
            if known >= self.stage_tags.keys():
                break
        for name in self.stage_tags.keys() - known:
            raise InputError(f"engine.stage_tags: no job has a stage '{name}'. {nearest(name, known)}")
        plain = self.model_copy(update={"stage_tags": {}})
        usual, own = (method_of(section.build().settings(example)) for section in (plain, self))
        if changes := usual.describe(own):
            raise InputError(
                f"engine.stage_tags: {example.stages[-1].name} gives the energies that are ranked, and would have "
                f"{changes}. Move such tags to engine.tags, so that the references get them too."
            )

    def for_job(self, job: Job) -> Self:
        if (own := self.follow_ups.get(job.follow_up)) is None:
            return self
        # Bader's analysis takes the density itself beside the two all-electron ones.
        density = ("CHGCAR",) if own.tags.get("LAECHG") or own.tags.get("LCHARG") else ()
        return self.model_copy(update={"keep": (*own.keep, *density)})

    def follow_up_recipe(self, name: str, single_point: Recipe, result: Result, folder: Path) -> Recipe:
        own = self.follow_ups[name]
        return follow_up_recipe(single_point, name, own.tags, own.kpoints, result, folder)
