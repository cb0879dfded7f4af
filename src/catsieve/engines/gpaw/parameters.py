"""A stage in GPAW's terms: the keyword arguments of its calculator, as plain JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ase.data import chemical_symbols

from catsieve.engines.gpaw.config import GpawConfig
from catsieve.engines.gpaw.traits import DEFAULT_GRID_A
from catsieve.engines.presets import (
    RAISED_U_EV,
    Conditions,
    check_stages,
    conditions,
    elements_of,
    hubbard_shell,
    vacuum_middle,
)
from catsieve.engines.staged import Remedy
from catsieve.errors import InputError
from catsieve.records import Recipe, Settings, Stage, Structure

CUTOFF_EV = 500
# GPAW's own mixer does not converge on CuNi clusters with an adsorbate. Its way with spins, which mixes the
# magnetisation quickly, lost their moments within the first few iterations.
_MIXER = {"method": "fullspin", "beta": 0.05, "nmaxold": 10, "weight": 70.0}
_FINEST_FORCE_EV_PER_A = 1e-4  # an SCF loop that is asked for less may never end
# Frequencies from the forces of a looser density are noise.
_VIBRATIONS_DENSITY = 1e-5
# A stage that holds electrons needs rough forces and no energy. Under a raised U, the 4f orbital of Ce turns so slowly
# that a density of 3e-4 was not reached in 200 iterations. Without a criterion of their own, the forces in rutile had
# so much noise that they never fell to 0.3 eV/Å.
_SEEDING_CONVERGENCE = {"density": 1e-3, "eigenstates": 1e-3, "forces": 0.05}
REMEDIES = (
    Remedy("mix more slowly", {"mixer": _MIXER | {"beta": 0.02, "weight": 100.0}, "maxiter": 500}),
    Remedy(
        "converge with 0.3 eV of smearing first",
        {"mixer": _MIXER | {"beta": 0.03}, "maxiter": 500},
        warm_up_smearing_eV=0.3,
    ),
    Remedy(
        "mix the two spins' densities each by itself",
        {"mixer": {"method": "separate", "beta": 0.02, "nmaxold": 8, "weight": 100.0}, "maxiter": 800},
        warm_up_smearing_eV=0.3,
    ),
)


def parameters_of(config: GpawConfig, recipe: Recipe, stage: Stage) -> dict[str, Any]:
    asked = conditions(config, recipe, stage)
    own: dict[str, Any] = {name: value for name, value in config.parameters.items() if name != "txt"}
    if asked.reference:  # it has another cell and other electrons than the campaign's structures
        own = {name: value for name, value in own.items() if name not in ("occupations", "poissonsolver", "external")}
        own.pop("nbands", None)
    if asked.reference == "molecule":  # O2 stays a triplet in a campaign without spin
        own["spinpol"] = recipe.starts_magnetic

    parameters: dict[str, Any] = {"xc": "PBE", "spinpol": True, "mixer": _MIXER, **own}
    mode = own.get("mode", {"name": "pw"})
    parameters["mode"] = {"ecut": CUTOFF_EV, **mode} if mode["name"] == "pw" else mode
    if mode["name"] == "lcao":
        parameters.setdefault("basis", "dzp")
    parameters["kpts"] = {"size": list(asked.kpoints), "gamma": True}
    parameters["occupations"] = {"name": "fermi-dirac", "width": asked.smearing_eV, **own.get("occupations", {})}
    if stage.fixed_moment_muB is not None and parameters["spinpol"]:
        parameters["occupations"]["fixmagmom"] = True
    if asked.dipole:
        parameters.setdefault("poissonsolver", {"dipolelayer": "xy"})
    if not parameters.get("poissonsolver"):
        parameters.pop("poissonsolver", None)
    if not asked.symmetric and own.get("symmetry") != "off":
        parameters["symmetry"] = {"point_group": False}
    if stage.holds_electron:
        parameters["convergence"] = _SEEDING_CONVERGENCE
    elif stage.task == "relax":  # a converged density can leave more noise in the forces than their criterion allows
        parameters.setdefault("convergence", {"forces": round(max(asked.fmax_eV_per_A / 3, _FINEST_FORCE_EV_PER_A), 6)})
    if stage.task == "vibrations":
        criteria = own.get("convergence", {})
        parameters["convergence"] = criteria | {"density": min(criteria.get("density", 1), _VIBRATIONS_DENSITY)}
    parameters["setups"] = _setups(config, asked, recipe, stage)
    return parameters


def _setups(config: GpawConfig, asked: Conditions, recipe: Recipe, stage: Stage) -> dict[str, str]:
    """By element, and by index for atoms that hold an electron. U acts on the plain projections, as VASP's does."""
    chosen: Any = config.parameters.get("setups", {})
    setups = {}
    for element in elements_of(recipe.structure):
        setups[element] = chosen.get(element, chosen.get("default", "paw"))
        if not asked.takes_u:
            setups[element] = split_setup(setups[element])[0]
        elif element in asked.hubbard_eV and ":" not in setups[element]:
            setups[element] += f":{'spdf'[hubbard_shell(element)]},{asked.hubbard_eV[element]:g},0"
    for atom in stage.holds_electron:
        element = chemical_symbols[recipe.structure.numbers[atom]]
        name, hubbard = split_setup(setups[element])
        shell, u_eV, normalised = hubbard or (hubbard_shell(element), 0, False)
        setups[str(atom)] = f"{name}:{'spdf'[shell]},{u_eV + RAISED_U_EV:g},{normalised:d}"
    return setups


def in_box(
    atoms: Any, start: Structure, parameters: Mapping[str, Any], vacuum_A: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and the cell that GPAW is given. The start decides, so the box stays put through a job.

    An axis that is cut down, or that has the dipole layer, ends in the middle of the vacuum. GPAW's grids have a
    multiple of four points, so a length of that many spacings gives every job the very same spacing.
    """
    positions_A, cell_A = atoms.positions.copy(), atoms.cell.array.copy()
    block_A = 4 * parameters.get("h", DEFAULT_GRID_A)
    for axis in range(3):
        if np.abs(np.delete([start.cell_A[axis], start.cell_A[:, axis]], axis, axis=1)).max() > 1e-6:
            continue
        length_A = start.cell_A[axis, axis]
        origin_A = vacuum_middle(start, axis) * length_A
        width_A = np.ptp((start.positions_A[:, axis] - origin_A) % length_A)
        if vacuum_A and width_A + 2 * vacuum_A <= length_A:
            cell_A[axis, axis] = np.ceil((width_A + 2 * vacuum_A) / block_A) * block_A
        elif not (axis == 2 and has_dipole_layer(parameters)):
            continue
        positions_A[:, axis] = (positions_A[:, axis] - origin_A) % length_A + (cell_A[axis, axis] - length_A) / 2
    return positions_A, cell_A


def split_setup(setup: str) -> tuple[str, tuple[int, float, bool] | None]:
    """Its name, and any U: the shell, the value in eV, and whether the projections are normalised."""
    name, _, hubbard = setup.partition(":")
    if not hubbard:
        return name or "paw", None
    shell, u_eV, normalised, *_ = (*hubbard.partition(";")[0].split(","), "1")
    return name or "paw", ("spdf".index(shell), float(u_eV), normalised != "0")


def own_settings(parameters: Mapping[str, Any], elements: Sequence[str], checksums: Mapping[str, str]) -> Settings:
    """The entries of the settings that GPAW's parameters give, for a planned run and a finished one alike."""
    setups = parameters.get("setups") or {}
    setups = setups if isinstance(setups, Mapping) else {"default": setups}
    potentials, hubbard = {}, {}
    for element in elements:
        name, u = split_setup(str(setups.get(element, setups.get("default", "paw"))))
        dataset = element if name == "paw" else f"{element}.{name}"
        potentials[element] = f"PAW {dataset} {checksums.get(element, '')}".strip()
        if u:
            hubbard[element] = [u[0], u[1], 0.0, "normalised" if u[2] else "plain"]
    return {"engine": "gpaw", "tags": dict(parameters), "potentials": potentials, "hubbard": hubbard}


def check_recipe(config: GpawConfig, recipe: Recipe) -> None:
    """Raise InputError for a stage that GPAW cannot honour with these parameters."""
    check_stages(recipe, "GPAW")
    for stage in recipe.stages:
        parameters = parameters_of(config, recipe, stage)
        if stage.task == "cell" and parameters["mode"]["name"] != "pw":
            raise InputError(
                f"Stage {stage.name} relaxes the cell, and GPAW has no stress in {parameters['mode']['name']} mode. "
                "Use plane waves, or give the lattice constant in the system section."
            )
        if not parameters["spinpol"] and (stage.fixed_moment_muB or stage.holds_electron):
            raise InputError(f"Stage {stage.name} needs unpaired electrons. Remove spinpol from engine.parameters.")
        cell_A = recipe.structure.cell_A
        if has_dipole_layer(parameters) and not np.allclose([*cell_A[2, :2], *cell_A[:2, 2]], 0, atol=1e-6):
            raise InputError(
                "GPAW's dipole correction needs the cell's third axis along z, and the other two in the xy plane. "
                "Turn the cell so, or set 'poissonsolver: {}' in engine.parameters."
            )


def has_dipole_layer(parameters: Mapping[str, Any]) -> bool:
    solver = parameters.get("poissonsolver")
    return isinstance(solver, Mapping) and bool(solver.get("dipolelayer"))
