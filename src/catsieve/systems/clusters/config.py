"""The `system` section of campaign.yaml for clusters."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, model_validator

from catsieve.config import Element, Section, UserPath

if TYPE_CHECKING:
    from catsieve.systems.clusters.system import ClusterSystem

ROOM_TEMPERATURE_K = 298.15
NON_METALS = ("H", "He", "B", "C", "N", "O", "F", "Ne", "P", "S", "Cl", "Ar", "Se", "Br", "Kr", "I", "Xe")
SiteKind = Literal["atop", "bridge", "hollow"]


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]{0,15}", text) or text.lower() in ("bare", "gas"):
        raise ValueError(f"'{text}' cannot be part of a key. Use a letter and then up to 15 letters or digits.")
    return text


Name = Annotated[str, AfterValidator(_name)]


class ShapeConfig(Section):
    """One of ASE's cluster builders with its arguments, or a structure file."""

    icosahedron: int | None = Field(default=None, ge=2, le=5)
    """Shells, counting the central atom: 2, 3 and 4 give 13, 55 and 147 atoms."""
    octahedron: tuple[Annotated[int, Field(ge=2, le=9)], Annotated[int, Field(ge=0)]] | None = None
    """ASE's length and cutoff."""
    decahedron: tuple[Annotated[int, Field(ge=0, le=9)], ...] | None = Field(default=None, min_length=3, max_length=3)
    """ASE's p, q and r."""
    file: UserPath | None = None

    @model_validator(mode="after")
    def _one(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give exactly one of icosahedron, octahedron, decahedron and file.")
        return self


class AdsorbateConfig(Section):
    name: Name
    file: UserPath
    binds: tuple[int, ...] = Field(min_length=1, max_length=2)
    """The binding atoms, counted from 0 in the file. Two bridge a pair of metal atoms."""
    sites: tuple[SiteKind, ...] | None = Field(default=None, min_length=1)
    """By default every kind that the binding atoms allow."""


class GasConfig(Section):
    name: Name
    file: UserPath
    symmetry_number: int = Field(ge=1)
    unpaired_electrons: int = Field(0, ge=0)


class PathConfig(Section):
    """A shipped path by its name alone, or the user's with its steps."""

    name: str
    steps: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=50)

    @model_validator(mode="wrap")
    @classmethod
    def _name_alone(cls, given: object, validate: ValidatorFunctionWrapHandler) -> Self:
        return validate({"name": given} if isinstance(given, str) else given)


class CorrectionsConfig(Section):
    """What turns energies into free energies. A row of the table wins over a vibration job."""

    table: UserPath | None = None
    vibrations: bool = False
    temperature_K: float = Field(default=ROOM_TEMPERATURE_K, gt=0)
    pressures_Pa: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """Of gases that are not at 1 bar."""

    @model_validator(mode="after")
    def _conditions_need_vibrations(self) -> Self:
        if not self.vibrations and (self.pressures_Pa or self.temperature_K != ROOM_TEMPERATURE_K):
            raise ValueError("temperature and pressures need vibrations. Remove them, or set vibrations: true.")
        return self


class ClustersConfig(Section):
    kind: Literal["clusters"] = "clusters"
    metals: tuple[Element, ...] = Field(default=("Cu", "Ni"), min_length=1, max_length=3)
    shape: ShapeConfig = ShapeConfig(icosahedron=2)
    compositions: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Formulas such as Cu6Ni7. By default all."""
    modes: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Modes such as CO-atop, adsorbates for all their modes, or `bare`."""
    adsorbates: tuple[AdsorbateConfig, ...] = ()
    relax: bool = True
    box_A: float | None = Field(default=None, gt=0, le=100)
    paths: tuple[PathConfig, ...] = ()
    path_arrangements: tuple[str, ...] = ()
    """Keys of bare clusters for paths to stay on, in place of the lowest of their compositions."""
    gases: tuple[GasConfig, ...] = ()
    corrections: CorrectionsConfig = CorrectionsConfig()
    mixing: bool = False
    moment_scan_muB: tuple[Annotated[float, Field(ge=0, le=10)], ...] = ()
    """Starting moments per metal atom, tried on each group's winner."""
    relax_winners: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.metals)) < len(self.metals):
            raise ValueError("metals names an element twice. List each once.")
        for metal in self.metals:
            if metal in NON_METALS:
                raise ValueError(f"{metal} is not a metal. Take it out of metals; an adsorbate goes under modes.")
        if self.relax and self.relax_winners:
            raise ValueError("relax_winners is for a search of single points. Remove it, or set relax: false.")
        if not self.relax and self.corrections.vibrations:
            raise ValueError("vibrations need relaxed structures. Set relax: true, or give corrections as a table.")
        return self

    def build(self) -> ClusterSystem:
        from catsieve.systems.clusters.system import ClusterSystem

        return ClusterSystem(self)
