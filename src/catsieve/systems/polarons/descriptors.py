"""Descriptors of a state for tables and formulas. None needs a calculated geometry."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from ase.data import covalent_radii

from catsieve.errors import InputError
from catsieve.systems.polarons.ceria.keys import ceria_site, state_of
from catsieve.systems.polarons.ceria.slabs import SPACING_A
from catsieve.systems.polarons.config import Diatomic
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.state import PolaronState

FINAL_EIGHT = ("Z", "IP", "r_cov", "G", "N_O", "epsilon", "M_Ce_min", "Ce_Ce_mean")
_STATISTICS = {"sum": np.sum, "min": np.min, "mean": np.mean, "max": np.max, "std": np.std}


def descriptors(key: str, diatomics: Mapping[str, Diatomic] | None = None) -> dict[str, float]:
    """The primary descriptors of Geiger et al., npj Comput. Mater. 8, 171 (2022), for a metal on ceria.

    Energies are in eV, `r_cov` in Å, and distances in units of that between neighbouring Ce. A statistic of
    no distances is 0, and a figure without a source NaN. Diatomic bond enthalpies appear where some are given.
    """
    state = state_of(key)
    if state is None:
        raise InputError(f"'{key}' is not the key of a metal on ceria. One is Pt_4O_100-3x3_Ce0.2_m0.")
    metal, site, polarons = METALS[state.metal], ceria_site(state.site), list(state.polarons)
    slab, figures = site.slab, metal.figures
    values = {
        "Z": metal.number,
        "IP": metal.ionisation_eV(len(polarons)),
        "r_cov": covalent_radii[metal.number],
        "chi": figures["electronegativity"],
        "HOMO": figures["homo_eV"],
        "LUMO": figures["lumo_eV"],
        **{name: figures[name] for name in ("r_s", "r_p", "r_d")},
        "H_MM": figures["sublimation_eV"] / 6,
        "G": figures["oxide_enthalpy_eV"] / figures["oxide_coordination"],
        "N_O": len(site.ligands),
        "epsilon": site.oxygen_counts[polarons].mean() if polarons else 0,
    }
    if diatomics:
        bonds = diatomics.get(state.metal)
        values |= {"D_MM": bonds.metal_eV if bonds else np.nan, "D_MO": bonds.oxygen_eV if bonds else np.nan}
    positions_A = slab.crystal.positions_A
    in_top_layer = np.array([*site.changed_A[0, :2], positions_A[:, 2].max()])
    distances_A = {
        "M_Ce": slab.crystal.distances_A(in_top_layer, positions_A[polarons]),
        "Ce_Ce": np.array([slab.ce_distances_A[pair] for pair in combinations(polarons, 2)]),
    }
    return _rounded(values | _statistics({kind: lengths_A / SPACING_A for kind, lengths_A in distances_A.items()}))


def placement_descriptors(state: PolaronState) -> dict[str, float]:
    """For any oxide and defect: the spin, the polarons' mean layer and coordination, and their distances in Å."""
    site, oxide, polarons = state.site, state.site.oxide, list(state.polarons)
    values = {
        "spin": state.spin,
        "polarons": len(polarons),
        "layer": oxide.layers[polarons].mean() if polarons else 0,
        "coordination": site.coordination[polarons].mean() if polarons else 0,
    }
    distances_A = {
        "defect": site.distances_A[polarons if len(site.changed_A) else []],
        "pair": np.array([oxide.distances_A[pair] for pair in combinations(polarons, 2)]),
    }
    return _rounded(values | _statistics(distances_A))


def _statistics(distances: Mapping[str, np.ndarray]) -> dict[str, float]:
    return {
        f"{kind}_{name}": statistic(lengths) if len(lengths) else 0  # type: ignore[operator]
        for kind, lengths in distances.items()
        for name, statistic in _STATISTICS.items()
    }


def _rounded(values: Mapping[str, Any]) -> dict[str, float]:
    # Equal distances differ in their last bits, which standardising a column would blow up.
    return {name: round(float(value), 9) for name, value in values.items()}
