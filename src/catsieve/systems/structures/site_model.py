"""What public DFT energies say about any site on a metal, beyond the affinity of its atoms.

The model is linear in the site's descriptors, with elements as vectors of their properties, so it also has a guess for
metals that it never saw. scripts/fit_site_trends.py fits the coefficients and credits the data.
"""

import json
from functools import cache

import numpy as np

from catsieve.elements import NON_METALS
from catsieve.files import DATA
from catsieve.systems.structures import trends
from catsieve.systems.structures.sites import BindingSites, Blocks

COEFFICIENTS = DATA / "site_coefficients.json"
METALS = ("Ag", "Au", "Co", "Cu", "Fe", "Ir", "Ni", "Pd", "Pt", "Rh", "Ru")
"""Those of the fit. Each has a coefficient of its own, and no other element is taken to lie outside their range."""
# The shares of H, C and O in each binding atom that is like them.
_LIGANDS = {1: (1, 0, 0), 6: (0, 1, 0), 7: (0, 0.5, 0.5), 8: (0, 0, 1)}


def correction_eV(sites: BindingSites) -> np.ndarray:
    """What to add to each site's mean affinity, from an arbitrary zero for each adsorbate."""
    by_context_eV = sum(block @ _coefficients()[name].T for name, block in regressors(sites).items())
    return (by_context_eV * contexts(sites)).sum(axis=1)


def contexts(sites: BindingSites) -> np.ndarray:
    """Each has coefficients of its own: binding by H, by C and by O, and standing on one atom or on several."""
    ligands = np.array([_LIGANDS.get(trends.like(ligand), (0, 0, 0)) for ligand in sites.ligands.tolist()])
    atop = np.where(sites.sizes == 1, 1, -1) * sites.strength * ligands.sum(axis=1)
    return np.column_stack([ligands * sites.valence[:, None], atop])


def regressors(sites: BindingSites) -> Blocks:
    """Tables with a row for each site."""
    affinities = {name: (block.T / sites.strength).T for name, block in sites.affinities_eV.items()}
    moves = np.column_stack([affinities["escape"], affinities["hop"]])
    coordination = sites.shape["coordination"].clip(-4, 4)
    strain = np.column_stack([sites.shape[name] for name in ("stretch", "rise", "disorder")])
    blocks = sites.surroundings(_vectors(sites.symbols))
    site = blocks["site"][:, :, None]
    blocks |= {
        "size": sites.sizes.clip(max=4)[:, None] == np.arange(1, 5),
        "missing bonds": (sites.free_bonds - sites.sizes).clip(0) / sites.valence,
        "metal": sites.even_mean(1.0 * (np.array(sites.symbols)[:, None] == np.array(METALS))),
        "contrast": affinities["contrast"],
        "moves": moves,
        "moves by disorder": moves * sites.shape["disorder"][:, None],
        "coordination": coordination,
        "strain": strain,
        "site by site": site * blocks["site"][:, None],
        "in line by site": site * blocks["in line"][:, None],
        "coordination by site": site * coordination[:, None],
        "strain by site": site * strain[:, None],
    }
    return {name: block.reshape(len(site), -1).astype(float) for name, block in blocks.items()}


def _vectors(symbols: tuple[str, ...]) -> np.ndarray:
    known = trends.character(METALS)
    vectors = trends.character(symbols).clip(known.min(axis=0), known.max(axis=0)) - known.mean(axis=0)
    return vectors * np.isin(symbols, NON_METALS, invert=True)[:, None]


@cache
def _coefficients() -> Blocks:
    """For each block of regressors, contexts × columns, in eV."""
    return {name: np.array(rows) for name, rows in json.loads(COEFFICIENTS.read_text("utf-8"))["eV"].items()}
