"""The `system` section of campaign.yaml for single atoms on ceria."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from catsieve.config import Element, Section

if TYPE_CHECKING:
    from catsieve.systems.base import System

MAX_POLARONS = 4
LATTICE_A = 5.491  # PBE+U with U = 4.5 eV: Geiger et al., npj Comput. Mater. 8, 171 (2022)
Count = Annotated[int, Field(ge=0, le=MAX_POLARONS)]


class Pattern(Section):
    """Surface oxygen of (100) that is moved, as (x, y) in units of the Ce-Ce distance. The metal is at (0.5, 0.5)."""

    remove: tuple[tuple[float, float], ...] = ()
    add: tuple[tuple[float, float], ...] = ()


class Dynamics(Section):
    temperature_K: float = Field(600.0, gt=0)
    time_ps: float = Field(10.0, gt=0, le=1000)
    step_fs: float = Field(1.0, gt=0, le=5)

    @model_validator(mode="after")
    def _has_a_step(self) -> Dynamics:
        if self.time_ps * 1000 < self.step_fs:
            raise ValueError("time_ps is shorter than one step. Lengthen it.")
        return self


class CeriaConfig(Section):
    kind: Literal["ceria"] = "ceria"
    metals: tuple[Element, ...] = Field(("Co", "Rh", "Ir", "Ni", "Pd", "Pt", "Cu", "Ag", "Au"), min_length=1)
    facet: Annotated[Literal["100", "111", "110"], BeforeValidator(str)] = "100"
    cell: Annotated[
        Literal["2x2", "3x3", "4x4"] | None, BeforeValidator(lambda text: str(text).lower().replace("×", "x"))
    ] = None
    """By default 2x2 for (110), else 3x3."""
    sites: tuple[str, ...] | None = Field(None, min_length=1)
    """By default the facet's three, and every pattern."""
    patterns: dict[str, Pattern] = Field(default_factory=dict, max_length=20)
    polarons: Count = 2
    """The starts have up to this many Ce³⁺."""
    subsurface: bool = False
    """Whether the starts also place Ce³⁺ below the surface."""
    max_polarons: Count | None = None
    """The search goes on from each group's best state up to this many; by default as many as the metal can give."""
    moments: dict[
        Element, dict[Count, Annotated[tuple[Annotated[int, Field(ge=0, le=7)], ...], Field(min_length=1)]]
    ] = Field(default_factory=dict)
    """For a metal and an oxidation state, its unpaired electrons: the first is searched, the others are tried."""
    lattice_A: float = Field(LATTICE_A, ge=5.2, le=5.7)
    vacuum_A: float = Field(15.0, ge=10, le=50)
    references: bool = True
    spins: bool = True
    reconstructions: bool = True
    check_kpoints: bool = True
    md: Dynamics | None = None

    def build(self) -> System:
        from catsieve.systems.ceria.system import Ceria

        return Ceria(self)
