"""What a stage asks of a DFT code, in no code's own terms: its preset, then the user's keys, then its own intent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
from ase.data import atomic_numbers, chemical_symbols
from ruamel.yaml import YAML

from catsieve.engines.config import FreeCodeSection
from catsieve.errors import InputError, nearest
from catsieve.files import TEMPLATES
from catsieve.geometry.atoms import unwrapped
from catsieve.records import Recipe, Settings, Stage, Structure

# Added to the U of an atom that is to hold an electron: about twice the usual U, for a stage that only seeds.
RAISED_U_EV = 4.0
# Lowering that U again changes the forces by 0.5 eV/Å or more in CeO₂ and TiO₂, so relaxing further is wasted.
RAISED_U_FMAX_EV_PER_A = 0.3
# By then the polaron's own distortion is made. In a soft lattice the rest can take any number of rough steps.
_RAISED_U_STEPS = 20
# In the names that GPAW, libxc and pw.x give to functionals with exact exchange.
_HYBRID = re.compile(r"HYB_|EXX|\bHF\b|HSE|(PBE|SCAN|CX|BR|DF2?-)0|[BOX]3(LYP|P)|BHA\w+LYP|GAU-?PBE|CAMY|LCY|-AH|TPSSH")


@dataclass(frozen=True)
class Conditions:
    kpoints: tuple[int, int, int]
    smearing_eV: float
    fmax_eV_per_A: float
    max_steps: int
    dipole: bool
    """Whether the dipole across the vacuum along the third axis is corrected."""
    hubbard_eV: Mapping[str, float]
    """Of the structure's elements that have a U."""
    takes_u: bool
    """False for a metal that serves as the reference of its ions, which has no U however it is asked for."""
    reference: Literal["", "molecule", "bulk"]
    symmetric: bool
    """Whether the code may use the point group. Steps of a relaxation and displacements break it."""


def conditions(config: FreeCodeSection, recipe: Recipe, stage: Stage) -> Conditions:
    preset = _preset(recipe.preset)
    reference = preset.get("reference", "")
    takes_u = preset.get("takes_u", True)
    # Exact exchange does what the preset's U is there for, so a hybrid has only a U that the user gives.
    usual_u_eV = {} if is_hybrid(config.parameters) else preset.get("hubbard_eV", {})
    u_eV = usual_u_eV | config.hubbard_eV if takes_u else {}
    usual_fmax = config.fmax_eV_per_A or preset["fmax_eV_per_A"]
    chosen_kpoints = stage.kpoints or (None if reference else config.kpoints)
    only_seeds = stage.holds_electron and not stage.must_converge
    return Conditions(
        kpoints=chosen_kpoints or mesh_of(preset["kpoints"], recipe.structure),
        smearing_eV=preset["smearing_eV"],
        fmax_eV_per_A=stage.fmax_eV_per_A or (RAISED_U_FMAX_EV_PER_A if stage.holds_electron else usual_fmax),
        max_steps=stage.max_steps or (min(_RAISED_U_STEPS, config.max_steps) if only_seeds else config.max_steps),
        dipole=preset.get("dipole", False),
        hubbard_eV={element: u_eV[element] for element in elements_of(recipe.structure) if u_eV.get(element)},
        takes_u=takes_u,
        reference=reference,
        symmetric=reference == "bulk" and stage.task in ("cell", "static"),
    )


def shared_settings(recipe: Recipe, asked: Conditions) -> Settings:
    """The entries of the settings that do not depend on the code."""
    finds_cell = any(stage.task == "cell" for stage in recipe.stages)
    stage = recipe.stages[-1]
    return {
        "task": stage.task,
        "cell_A": None if finds_cell else cell_shape(recipe.structure.cell_A),
        "fixed_atoms": int(recipe.structure.fixed.sum()),
        "kpoints": "x".join(map(str, asked.kpoints)),
        "net_charge": 0.0,
        "fmax_eV_per_A": asked.fmax_eV_per_A if stage.task in ("relax", "cell") else None,
    }


def check_stages(recipe: Recipe, code: str) -> None:
    """Raise InputError for what neither GPAW nor Quantum ESPRESSO can do."""
    if not np.linalg.det(recipe.structure.cell_A):
        raise InputError(f"{code} needs a cell. Give the structure a box.")
    for before, stage in zip((None, *recipe.stages), recipe.stages, strict=False):
        if stage.task == "md":
            raise InputError("MD needs the VASP engine. Set engine.kind to vasp.")
        if stage.tags or stage.potentials or stage.carry:
            raise InputError(
                f"Stage {stage.name} gives VASP's tags, potentials or files, which {code} cannot take. State what it "
                "wants with max_steps, fmax_eV_per_A, total_moment_muB, holds_electron and reuse_wavefunction."
            )
        if stage.holds_electron and stage is recipe.stages[-1]:
            raise InputError(f"Stage {stage.name} holds electrons by a raised U. Add a stage that lets them go.")
        same_basis = before and (before.kpoints, before.holds_electron) == (stage.kpoints, stage.holds_electron)
        if stage.reuse_wavefunction and not same_basis:
            raise InputError(
                f"Stage {stage.name} reuses a wavefunction, so with {code} a stage with the same k-points and held "
                "electrons must come before it."
            )


def mesh_of(given: Sequence[int] | Mapping[str, float], structure: Structure) -> tuple[int, int, int]:
    """A preset's mesh: given outright, or by the length that the cell's repeats must reach."""
    if isinstance(given, Mapping):
        repeats = np.ceil(given["length_A"] * np.linalg.norm(np.linalg.pinv(structure.cell_A), axis=0) - 1e-6)
        given = [max(int(repeats[axis]), 1) if axis < given["axes"] else 1 for axis in range(3)]
    return given[0], given[1], given[2]


def hubbard_shell(element: str) -> int:
    """The angular momentum of the shell that a U acts on."""
    number = atomic_numbers[element]
    if 57 <= number <= 71 or 89 <= number <= 103:
        return 3
    return 2 if 21 <= number <= 31 or 39 <= number <= 49 or 72 <= number <= 80 else 1


def elements_of(structure: Structure) -> list[str]:
    return [chemical_symbols[number] for number in dict.fromkeys(structure.numbers.tolist())]


def vacuum_middle(structure: Structure, axis: int) -> float:
    """The middle of the widest gap between the atoms along an axis, as a fraction of it."""
    fractions = unwrapped(structure, axis) @ np.linalg.inv(structure.cell_A)[:, axis]
    return float(fractions.min() + fractions.max() + 1) / 2 % 1


def cell_shape(cell_A: np.ndarray) -> list[float]:
    """Three lengths and three angles. ASE's function for this would add a fifth of a second to `status`."""
    lengths = np.linalg.norm(cell_A, axis=1)
    units = cell_A / np.where(lengths > 0, lengths, 1)[:, None]
    angles = np.degrees(np.arccos([units[1] @ units[2], units[0] @ units[2], units[0] @ units[1]]))
    return np.round([*lengths, *angles], 5).tolist()


def is_hybrid(parameters: Mapping[str, Any]) -> bool:
    """Whether the parameters of GPAW or pw.x ask for exact exchange."""
    functional = parameters.get("xc") or parameters.get("input_dft") or ""
    fraction = functional.get("fraction") if isinstance(functional, Mapping) else parameters.get("exx_fraction")
    return bool(fraction or _HYBRID.search(str(functional).upper()))


@cache
def _preset(name: str) -> dict[str, Any]:
    presets = YAML(typ="safe").load(TEMPLATES / "presets.yaml")
    if name not in presets:
        raise InputError(f"There is no preset '{name}'. {nearest(name, presets)}")
    own = presets[name]
    return _preset(own["like"]) | own if "like" in own else own
