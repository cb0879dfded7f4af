"""The `engine` section of campaign.yaml for GPAW."""

import re
from typing import Any, Literal, Self

from pydantic import Field, TypeAdapter, field_validator, model_validator

from catsieve.config import Element
from catsieve.engines.config import FreeCodeSection, key_error
from catsieve.errors import nearest

_KNOWN = (
    *("mode", "xc", "basis", "setups", "h", "gpts", "occupations", "spinpol", "poissonsolver", "nbands", "mixer"),
    *("eigensolver", "convergence", "maxiter", "parallel", "random", "experimental", "external", "verbose", "symmetry"),
    "txt",
)
_OWNED = {
    "kpts": "Give a mesh one level up, such as 'kpoints: [3, 3, 1]', so that references can keep their own.",
    **dict.fromkeys(("charge", "background_charge"), "Cells stay neutral. Remove it."),
    **dict.fromkeys(("hund", "magmoms"), "The system gives the starting moments. Remove it."),
}
_MODES = ("pw", "lcao", "fd")
_ELEMENT: TypeAdapter[str] = TypeAdapter(Element)


class GpawConfig(FreeCodeSection):
    ENGINE = "catsieve.engines.gpaw.engine:GpawEngine"

    kind: Literal["gpaw"]
    vacuum_A: float | None = Field(default=None, ge=3, le=50)
    """Cuts the box down to this much on either side of the atoms. The grid of an empty box is most of LCAO's cost."""

    @model_validator(mode="after")
    def _trimmed_on_a_fixed_grid(self) -> Self:
        mode: Any = self.parameters.get("mode", {"name": "pw"})
        if self.vacuum_A and (mode["name"] == "pw" or "gpts" in self.parameters):
            raise ValueError("vacuum_A is for the modes lcao and fd, with a grid spacing h. Remove it.")
        return self

    @field_validator("parameters")
    @classmethod
    def _known_parameters(cls, given: dict[str, Any]) -> dict[str, Any]:
        parameters = {}
        for typed, value in given.items():
            name = typed.strip().lower()
            if name in _OWNED:
                raise key_error(typed, f"{name} cannot be set here. {_OWNED[name]}")
            if name not in _KNOWN:
                raise key_error(typed, f"'{typed}' is not a parameter of GPAW. {nearest(name, _KNOWN)}")
            try:
                if value is not None:
                    parameters[name] = _checked(name, value)
            except ValueError as error:
                raise key_error(typed, str(error)) from None
        return parameters


def _checked(name: str, value: Any) -> Any:
    if name not in ("setups", "txt", "xc", "basis"):
        _refuse_numbers_as_text(name, value)
    if name == "mode":
        mode = value if isinstance(value, dict) else {"name": value}
        kind = str(mode.get("name", "pw")).lower()
        if kind not in _MODES:
            raise ValueError(f"'{kind}' is not a mode. Write lcao, fd, or plane waves as {{name: pw, ecut: 500}}.")
        return mode | {"name": kind}
    if name in ("occupations", "mixer", "convergence", "poissonsolver", "parallel") and not isinstance(value, dict):
        raise ValueError(f"{name} takes GPAW's dictionary form, such as 'occupations: {{width: 0.1}}'.")
    if name == "occupations" and "fixmagmom" in value:
        raise ValueError("the system's stages say where the total moment is fixed. Remove fixmagmom.")
    if name == "setups":
        kinds = value if isinstance(value, dict) else {"default": value}
        return {
            key if key == "default" else _ELEMENT.validate_python(key): _setup(str(kind)) for key, kind in kinds.items()
        }
    if name == "spinpol" and not isinstance(value, bool):
        raise ValueError("spinpol takes true or false.")
    return value


def _refuse_numbers_as_text(name: str, value: Any) -> None:
    """Such as `500 eV` or `0,1`, on which GPAW would stop only once the job has started. Bands may be `120%`."""
    if isinstance(value, dict):
        for key, one in value.items():
            _refuse_numbers_as_text(key, one)
    elif isinstance(value, str) and re.fullmatch(r"\s*[+-]?\.?\d[^%]*", value):
        raise ValueError(f"{name} takes a plain number in GPAW's own unit, not {value!r}.")


def _setup(kind: str) -> str:
    if not re.fullmatch(r"[\w.]*(:[spdf],\d+\.?\d*(,[01])?)?", kind):
        raise ValueError(f"'{kind}' is not a setup. Write a name such as '10', and give U under hubbard_eV.")
    return kind
