"""The `system` section of campaign.yaml for polarons in an oxide, and for its preset, ceria."""

from __future__ import annotations

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from catsieve.config import Element, Section, UserPath
from catsieve.geometry.config import AdsorbateConfig, GasConfig, SiteKind
from catsieve.systems.polarons.thresholds import Thresholds

MAX_POLARONS = 4
MAX_ELECTRONS = 16
MAX_CHANGES = 8
LATTICE_A = 5.491  # PBE+U with U = 4.5 eV: Geiger et al., npj Comput. Mater. 8, 171 (2022)
STUDIED = ("Co", "Rh", "Ir", "Ni", "Pd", "Pt", "Cu", "Ag", "Au")


def _few_enough(count: int) -> int:
    if not 0 <= count <= MAX_POLARONS:
        raise ValueError(f"a metal is asked for 0 to {MAX_POLARONS} electrons, one for each Ce³⁺, not {count}.")
    return count


Count = Annotated[int, AfterValidator(_few_enough)]


class Pattern(Section):
    """Surface oxygen of (100) that is moved, as (x, y) in units of the Ce-Ce distance. The metal is at (0.5, 0.5)."""

    remove: tuple[tuple[float, float], ...] = ()
    add: tuple[tuple[float, float], ...] = ()


class Dynamics(Section):
    temperature_K: float = Field(default=600.0, gt=0)
    time_ps: float = Field(default=10.0, gt=0, le=1000)
    step_fs: float = Field(default=1.0, gt=0, le=5)

    @model_validator(mode="after")
    def _has_a_step(self) -> Dynamics:
        if self.time_ps * 1000 < self.step_fs:
            raise ValueError("time_ps is shorter than one step. Lengthen it.")
        return self


class Diatomic(Section):
    """Bond enthalpies of the molecules M₂ and MO. They are descriptors only."""

    metal_eV: float
    oxygen_eV: float


def _cell(given: object) -> str:
    return str(given).lower().replace("×", "x").replace(" ", "")


def _as_list(given: object) -> object:
    return [given] if isinstance(given, int | str) else given


Spins = Annotated[tuple[int, ...], BeforeValidator(_as_list), Field(min_length=1)]


def group_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w+-]{0,29}", name):
        raise ValueError(f"'{name}' cannot name a group. Use up to 30 letters, digits and hyphens.")
    return name


def _atom(given: object) -> int | str:
    """An atom's index, or an element that stands for every distinct atom of it."""
    if isinstance(given, str) and given.strip().isalpha():
        return TypeAdapter(Element).validate_python(given)
    if not isinstance(given, int | str) or not str(given).strip().isdecimal():
        raise ValueError(
            f"{given!r} is no atom. Give its index in the file, from 0, as in [23, 24], or an element such as O."
        )
    return int(given)


def _one_atom(given: object) -> object:
    """Elements are read in any letter case, and CO would be cobalt."""
    if isinstance(given, str) and re.fullmatch(r"([CHNO]\d?){2,}|[HNO]\d", given.strip()):
        raise ValueError(f"{given} is a molecule. Add one atom here, and put a molecule on a metal with `adsorbate`.")
    return given


NewAtom = Annotated[Element, BeforeValidator(_one_atom)]
Atom = Annotated[int | str, BeforeValidator(_atom)]
Atoms = Annotated[tuple[Atom, ...], BeforeValidator(_as_list), Field(max_length=MAX_CHANGES)]
Electrons = Annotated[tuple[Annotated[int, Field(ge=0, le=MAX_ELECTRONS)], ...], BeforeValidator(_as_list)]


class Defect(Section):
    """One group's changes to the file's atoms. An element in place of an index means each distinct atom of it."""

    remove: Atoms = ()
    substitute: dict[Atom, Annotated[tuple[NewAtom, ...], BeforeValidator(_as_list)]] = Field(default_factory=dict)
    """The new element of each atom. With an element as the key, a list replaces as many of its atoms."""
    add: NewAtom | None = None
    binds: Atoms = ()
    """The added atom's ligands, or their element."""
    sites: tuple[SiteKind, ...] | None = Field(default=None, min_length=1)
    """Where `binds` is an element. By default all three for a metal, else atop."""
    at: tuple[float, float, float] | None = None
    """In place of `binds`: the added atom's position in the file's frame, in Å."""
    adsorbate: str | None = None
    """On the metal."""
    electrons: Electrons | None = Field(default=None, min_length=1)
    """The numbers of polarons. By default they follow from formal charges."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        elements = [atom for atom in self.binds if isinstance(atom, str)]
        if self.add is None and (self.binds or self.at):
            raise ValueError("`binds` and `at` place an added atom. Name its element under `add`.")
        if self.binds and self.at:
            raise ValueError("`binds` and `at` both place the added atom. Remove one.")
        if elements and len(self.binds) > 1:
            raise ValueError("binds: give one element, or the indices of atoms.")
        if self.sites and (self.add is None or self.at or (self.binds and not elements)):
            raise ValueError("`sites` is for an added atom that binds to an element, not to given atoms. Remove it.")
        if sum(map(len, self.substitute.values())) > MAX_CHANGES:
            raise ValueError(f"substitute: at most {MAX_CHANGES} atoms can be replaced. Put the others in the file.")
        for atom, new in self.substitute.items():
            if not new or (isinstance(atom, int) and len(new) > 1):
                raise ValueError(f"substitute: give {atom} one new element, as in {{{atom}: Nb}}.")
        return self


class PolaronsSection(Section):
    """The keys that both kinds have."""

    moments: dict[Element, dict[Annotated[int, Field(ge=-1)], Spins]] = Field(default_factory=dict)
    """For a metal and an oxidation state, its unpaired electrons: the likeliest first."""
    spins: Literal["winners", "all", "first"] = "all"
    """`first` searches only the likeliest. The others search all, and `winners` counts only the likeliest as starts."""
    metal_reference: Literal["bulk", "atom"] | None = None
    """By default the bulk metal."""
    thresholds: Thresholds = Thresholds()
    check_kpoints: bool = True


class PolaronsConfig(PolaronsSection):
    kind: Literal["polarons"] = "polarons"
    slab: UserPath
    """A slab or a bulk cell."""
    cation: Element
    defects: dict[Annotated[str, AfterValidator(group_name)], Defect] = Field(min_length=1, max_length=100)
    depth_A: float | None = Field(default=None, ge=0)
    """By default down to the fixed atoms, or half of a slab that has none."""
    spin_down: tuple[Annotated[int, Field(ge=0)], ...] | None = None
    """The cations of a magnetic oxide that point down. By default from the file's starting moments."""
    symmetry_A: float = Field(default=0.1, ge=0.001, le=0.3)
    bulk: UserPath | None = None
    """The bulk oxide that a removed or replaced cation goes to."""
    adsorbates: tuple[AdsorbateConfig, ...] = ()
    gases: tuple[GasConfig, ...] = ()


class CeriaConfig(PolaronsSection):
    kind: Literal["ceria"] = "ceria"
    metals: tuple[Element, ...] = Field(default=STUDIED, min_length=1)
    facet: Annotated[Literal["100", "111", "110"], BeforeValidator(str)] = "100"
    cell: Annotated[str | None, BeforeValidator(_cell)] = None
    """By default 2x2 for (110), else 3x3."""
    sites: tuple[str, ...] | None = Field(default=None, min_length=1)
    """By default the facet's three, and every pattern."""
    patterns: dict[str, Pattern] = Field(default_factory=dict, max_length=20)
    polarons: Count = 2
    """The starts have up to this many Ce³⁺."""
    subsurface: bool = False
    """Whether the starts also place Ce³⁺ below the surface."""
    max_polarons: Count | None = None
    """The search goes on from each group's best state up to this many; by default as many as the metal can give."""
    spins: Literal["winners", "all", "first"] = "winners"
    lattice_A: float = Field(default=LATTICE_A, ge=5.25, le=5.7)
    vacuum_A: float = Field(default=15.0, ge=10, le=50)
    reconstructions: bool = True
    md: Dynamics | None = None
    diatomics: dict[Element, Diatomic] = Field(default_factory=dict)

    @field_validator("cell")
    @classmethod
    def _holds_a_site(cls, cell: str) -> str:
        if not re.fullmatch("[2-4]x[2-4]", cell):
            why = "is too small: the metal would bind its own image" if "1" in cell.split("x") else "is not a cell"
            raise ValueError(f"'{cell}' {why}. Give 2 to 4 repeats each way, such as 3x3.")
        return cell
