"""The `engine` section of campaign.yaml for VASP."""

import re
import shlex
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator
from pydantic_core import PydanticCustomError

from catsieve.config import Element, Section, UserPath
from catsieve.engines.base import Engine
from catsieve.engines.vasp.tags import checked_name, checked_value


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


Command = Annotated[tuple[str, ...], BeforeValidator(_words), Field(min_length=1)]
Mesh = Annotated[tuple[PositiveInt, PositiveInt, PositiveInt], BeforeValidator(_mesh)]


class VaspConfig(Section):
    kind: Literal["vasp"]
    command: Command = ("vasp_std",)
    """`{cores}` stands for the job's number of cores."""
    gamma_command: Command | None = None
    """Used in place of `command` for jobs whose stages all sample the Γ point alone."""
    tags: dict[str, Any] = Field(default_factory=dict)
    kpoints: Mesh | None = None
    potentials: dict[Element, Annotated[str, AfterValidator(str.strip)]] = Field(default_factory=dict)
    hubbard_eV: dict[Element, Annotated[float, Field(ge=0, le=20)]] = Field(default_factory=dict)
    """Dudarev's U − J by element; 0 takes a preset's U away."""
    potcar_library: UserPath | None = None
    """By default pymatgen's PMG_VASP_PSP_DIR, on the machine that runs the job."""
    max_corrections: int = Field(5, ge=0, le=50)
    """Of one stage in one attempt."""
    frozen_minutes: float = Field(60, gt=0)
    """VASP prints a line for each electronic step; silence for this long means that it hangs."""

    @field_validator("tags")
    @classmethod
    def _known_tags(cls, given: dict[str, Any]) -> dict[str, Any]:
        tags: dict[str, Any] = {}
        for name, value in given.items():
            try:
                if (tag := checked_name(name)) in tags:
                    raise ValueError(f"{tag} is given twice. Keep one.")
                tags[tag] = checked_value(tag, value)
            except ValueError as error:
                # This kind of error is reported at the line of its key.
                raise PydanticCustomError("unknown_key", "{reason}", {"key": name, "reason": str(error)}) from None
        return tags

    @field_validator("potentials")
    @classmethod
    def _of_their_elements(cls, given: dict[str, str]) -> dict[str, str]:
        for element, name in given.items():
            if not re.fullmatch(rf"{element}(_\w+)?", name):
                raise ValueError(f"'{name}' is no potential of {element}. Write a name such as {element}_pv.")
        return given

    def build(self) -> Engine:
        from catsieve.engines.vasp.engine import VaspEngine

        return VaspEngine(self)
