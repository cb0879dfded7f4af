"""A stage in pw.x's terms. ASE writes the file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from catsieve.engines.espresso.config import EspressoConfig
from catsieve.engines.espresso.potentials import find_potential, orbitals_for_u, text_for_u
from catsieve.engines.espresso.traits import RYDBERG_EV
from catsieve.engines.presets import RAISED_U_EV, check_stages, conditions, elements_of, hubbard_shell, vacuum_middle
from catsieve.engines.staged import Remedy
from catsieve.errors import InputError
from catsieve.records import Recipe, Stage

if TYPE_CHECKING:
    from ase import Atoms

CUTOFF_RY, DENSITY_CUTOFF_FACTOR = 60, 8
PROJECTORS = "ortho-atomic"
POTENTIALS = "pw.potentials"
MAX_SPECIES = 10  # pw.x's ntypx
# Forces err by about the root of the energy's threshold.
_THRESHOLD_RY_PER_ATOM, _VIBRATIONS_THRESHOLD_RY_PER_ATOM = 1e-8, 1e-10
_DIPOLE_LAYER_A = 1.0
_NOT_FOR_REFERENCES = frozenset(
    {"occupations", "smearing", "degauss", "nbnd", "tefield", "dipfield", "edir", "emaxpos", "eopreg", "eamp"}
)
REMEDIES = (
    Remedy("mix more slowly", {"mixing_beta": 0.1, "mixing_ndim": 12, "electron_maxstep": 300}),
    Remedy(
        "converge with 0.3 eV of smearing first",
        {"mixing_beta": 0.1, "mixing_mode": "plain", "mixing_ndim": 12, "electron_maxstep": 300},
        warm_up_smearing_eV=0.3,
    ),
    Remedy(
        "diagonalise by conjugate gradients",
        {"diagonalization": "cg", "mixing_beta": 0.05, "mixing_ndim": 16, "electron_maxstep": 500},
        warm_up_smearing_eV=0.3,
    ),
)


def keywords_of(config: EspressoConfig, recipe: Recipe, stage: Stage) -> dict[str, Any]:
    """Those that do not depend on where the atoms are, or on the machine."""
    asked = conditions(config, recipe, stage)
    own: dict[str, Any] = dict(config.parameters)
    if asked.reference:
        own = {name: value for name, value in own.items() if name not in _NOT_FOR_REFERENCES}
    if asked.reference == "molecule":  # O2 stays a triplet in a campaign without spin
        own["nspin"] = 2 if recipe.starts_magnetic else 1
    atoms = len(recipe.structure.numbers)
    keywords = {
        "ecutwfc": CUTOFF_RY,
        "ecutrho": DENSITY_CUTOFF_FACTOR * own.get("ecutwfc", CUTOFF_RY),
        "nspin": 2,
        "occupations": "smearing",
        "smearing": "gaussian",
        "degauss": round(asked.smearing_eV / RYDBERG_EV, 4),
        "conv_thr": atoms * _THRESHOLD_RY_PER_ATOM,
        "mixing_beta": 0.3,
        "mixing_mode": "plain" if asked.reference else "local-TF",
        "electron_maxstep": 150,
    }
    if asked.dipole and own.get("dipfield", True):
        layer = _DIPOLE_LAYER_A * np.linalg.norm(np.linalg.pinv(recipe.structure.cell_A)[:, 2])
        begins = (vacuum_middle(recipe.structure, 2) - layer / 2) % 1
        keywords |= {"tefield": True, "dipfield": True, "edir": 3, "eamp": 0.0}
        keywords |= {"emaxpos": float(np.clip(round(begins, 4), 1e-4, 1 - 1e-4)), "eopreg": round(float(layer), 4)}
    keywords |= own
    if not asked.symmetric:
        keywords["nosym"] = True
    if stage.task == "vibrations":
        keywords["conv_thr"] = min(keywords["conv_thr"], atoms * _VIBRATIONS_THRESHOLD_RY_PER_ATOM)
    if stage.fixed_moment_muB is not None and keywords["nspin"] == 2:
        keywords["tot_magnetization"] = stage.fixed_moment_muB
    return keywords


def check_recipe(config: EspressoConfig, recipe: Recipe) -> None:
    """Raise InputError for a stage that pw.x cannot honour with these keywords and potentials."""
    check_stages(recipe, "Quantum ESPRESSO")
    for stage in recipe.stages:
        if keywords_of(config, recipe, stage)["nspin"] == 1 and (stage.fixed_moment_muB or stage.holds_electron):
            raise InputError(f"Stage {stage.name} needs unpaired electrons. Remove nspin from engine.parameters.")
    with_u = set().union(*(elements_with_u(config, recipe, stage) for stage in recipe.stages))
    for element in elements_of(recipe.structure):
        potential = find_potential(config, element)
        if element in with_u and _manifold(element) not in orbitals_for_u(element, potential):
            raise InputError(
                f"{potential.path} has no atomic orbital named {_manifold(element)}, on which the U of {element} acts. "
                "Choose a potential that has one, in engine.potentials."
            )
        if not potential.is_pbe and "input_dft" not in config.parameters:
            raise InputError(
                f"{potential.path} was not made for PBE. Name its functional as input_dft in engine.parameters."
            )
        wavefunction_Ry, density_Ry = np.ceil(potential.least_cutoffs_Ry)
        too_soft = wavefunction_Ry > CUTOFF_RY or density_Ry > DENSITY_CUTOFF_FACTOR * CUTOFF_RY
        if too_soft and "ecutwfc" not in config.parameters:
            raise InputError(
                f"{potential.path.name} needs more than the default cutoffs. Put ecutwfc: {wavefunction_Ry:g} and "
                f"ecutrho: {density_Ry:g}, or more, in engine.parameters."
            )


def elements_with_u(config: EspressoConfig, recipe: Recipe, stage: Stage) -> set[str]:
    holding = (chemical_symbols[recipe.structure.numbers[atom]] for atom in stage.holds_electron)
    return {*conditions(config, recipe, stage).hubbard_eV, *holding}


def starting_fractions(config: EspressoConfig, atoms: Atoms, stage: Stage) -> np.ndarray:
    """Each atom's starting moment over its valence. Atoms with equal values are one species, and pw.x takes ten."""
    symbols = atoms.get_chemical_symbols()
    moments_muB = atoms.get_initial_magnetic_moments()
    held = np.isin(np.arange(len(atoms)), stage.holds_electron)
    for step_muB in (0.1, 0.25, 0.5, 1, 2, np.inf):
        kinds = np.column_stack([atoms.numbers, held, np.round(moments_muB / step_muB) + 0.0])
        species = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
        if species.max() < MAX_SPECIES:
            break
    means_muB = (np.bincount(species, moments_muB) / np.bincount(species))[species]
    valences = {element: find_potential(config, element).valence for element in set(symbols)}
    # From 1 upwards, newer versions read all values as Bohr magnetons.
    fractions = np.clip(means_muB / [valences[symbol] for symbol in symbols], -0.99, 0.99).round(5)
    return fractions + 1e-6 * held


def write_input(
    path: Path, config: EspressoConfig, recipe: Recipe, stage: Stage, atoms: Atoms, keywords: Mapping[str, Any]
) -> None:
    """`atoms` carry `starting_fractions` as their moments."""
    from ase.io.espresso import write_espresso_in

    asked = conditions(config, recipe, stage)
    potentials = {element: find_potential(config, element) for element in elements_of(recipe.structure)}
    hubbard = _hubbard_lines(atoms, asked.hubbard_eV, stage)
    library = next(iter(potentials.values())).path.parent
    if hubbard:  # pw.x reads all potentials from one folder
        library = Path(POTENTIALS)
        (path.parent / library).mkdir(exist_ok=True)
        for element, potential in potentials.items():
            (path.parent / library / potential.path.name).write_bytes(text_for_u(element, potential).encode("latin-1"))
    with path.open("w") as file:
        write_espresso_in(
            file,
            atoms,
            input_data={**keywords, "pseudo_dir": str(library)},
            pseudopotentials={element: potential.path.name for element, potential in potentials.items()},
            # The quicker code for Γ alone is not written for every part of DFT+U.
            kpts=None if asked.kpoints == (1, 1, 1) and not hubbard else asked.kpoints,
            additional_cards=[f"HUBBARD {{{PROJECTORS}}}", *hubbard] if hubbard else None,
        )


def _hubbard_lines(atoms: Atoms, hubbard_eV: Mapping[str, float], stage: Stage) -> list[str]:
    """ASE numbers the species of an element as they appear, and leaves the first without a number."""
    species: dict[tuple[str, float], int] = {}
    for atom in atoms:
        species.setdefault((atom.symbol, atom.magmom), atom.index)
    lines, counts = [], dict[str, int]()
    for (element, _), first_atom in species.items():
        counts[element] = counts.get(element, -1) + 1
        u_eV = hubbard_eV.get(element, 0) + (RAISED_U_EV if first_atom in stage.holds_electron else 0)
        if u_eV:
            lines.append(f"U {element}{counts[element] or ''}-{_manifold(element)} {u_eV:g}")
    return lines


def _manifold(element: str) -> str:
    """Such as 4f."""
    shell = hubbard_shell(element)
    period = 1 + int(np.searchsorted([2, 10, 18, 36, 54, 86], atomic_numbers[element]))
    return f"{period + 1 - shell}{'spdf'[shell]}"
