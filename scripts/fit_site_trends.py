"""Fit the first guesses of `kind: structures`, without the surfaces that are held back.

    python scripts/fit_site_trends.py DATASETS

It prints AFFINITY_EV of systems/structures/trends.py, writes data/site_coefficients.json, and says how well the model
ranks the sites of an alloy, or of all alloys of a metal, that is left out of the fit.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import solve
from structure_sets import ALLOYS, HELD_BACK, STEPS

from catsieve.systems.structures import site_model, trends
from catsieve.systems.structures.config import StructuresConfig
from catsieve.systems.structures.descriptors import Describer
from catsieve.systems.structures.frames import read_frames
from catsieve.systems.structures.sites import BindingSites
from catsieve.systems.structures.starts import starts_of

CREDIT = (
    "Coefficients of systems/structures/site_model.py, fitted by scripts/fit_site_trends.py to the DFT energies of "
    "doi:10.1002/anie.202307187; Andersen et al., ACS Catal. 9, 2752 (2019); Deimel et al., ACS Catal. 10, 13729 (2020)"
)
# The prior size of each block's coefficients. A far zone has the default.
SIZES_EV = {
    **{"size": 0.3, "missing bonds": 0.5, "site": 0.15, "metal": 0.1, "contrast": 0.13, "site by site": 0.05},
    **{"beside": 0.03, "below": 0.03, "shared beside": 0.05, "shared below": 0.05, "opposite": 0.1},
    **{"beside by site": 0.015, "below by site": 0.015, "opposite by site": 0.06, "in line by site": 0.006},
    **{"moves": 0.04, "moves by disorder": 0.04, "coordination": 0.1, "coordination by site": 0.03},
    **{"strain": 0.05, "strain by site": 0.03},
}
FAR_EV = 0.012
# Independent parts of the coefficients (rows) in each context: one that all ligands share, and each context's own.
PARTS = np.vstack([[0.3, 1, 1, 0], np.diag([0.2, 0.8, 0.4, 0.4])])
NOISE_OF_ALLOYS_EV, NOISE_OF_STEPS_EV = 0.06, 0.15
TOLERANCE_EV = 0.05


@dataclass(frozen=True)
class Energies:
    sites: BindingSites
    energy_eV: np.ndarray
    adsorbate: np.ndarray
    surface: np.ndarray
    slab: np.ndarray


def read(path: Path, energy_key: str, surface_key: str, slab_key: str) -> Energies:
    frames = [frame for frame in read_frames(path) if frame.info[surface_key] not in HELD_BACK]
    starts = starts_of(frames, StructuresConfig(file=path, group=("adsorbate",)))
    starts = [start for start in starts if len(start.adsorbed.anchors()) == 1]
    sites, _ = Describer({start.key: start for start in starts}).sites_of(starts)
    columns = (
        np.array([frames[start.frame].info[key] for start in starts])
        for key in (energy_key, "adsorbate", surface_key, slab_key)
    )
    return Energies(sites, next(columns).astype(float), *columns)


def indicators(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.unique(labels)).astype(float)


def print_affinities(steps: Energies) -> None:
    for atom in ("H", "C", "O"):
        rows = (np.char.str_len(steps.surface) <= 2) & (steps.adsorbate == atom)
        properties = trends.properties(tuple(steps.surface[rows].tolist()))[:, :4]
        others = steps.sites.shape["coordination"][rows], indicators(steps.sites.sizes[rows].clip(max=4))
        fitted = np.linalg.lstsq(np.column_stack([properties, *others]), steps.energy_eV[rows])[0]
        print(f"AFFINITY_EV of {atom}:", fitted[:4].round(2).tolist())


def design(sites: BindingSites) -> np.ndarray:
    """Scaled so that each coefficient has a standard normal prior."""
    scaled = np.hstack([SIZES_EV.get(name, FAR_EV) * block for name, block in site_model.regressors(sites).items()])
    parts = site_model.contexts(sites) @ PARTS.T
    return (parts[:, :, None] * scaled[:, None]).reshape(len(scaled), -1)


class Regression:
    """Ridge regression with outliers weighted down. Each alloy and adsorbate has a level of its own."""

    def __init__(self, alloys: Energies, steps: Energies) -> None:
        both = alloys, steps
        self.x = np.vstack([design(one.sites) for one in both])
        self.surface = np.concatenate([one.surface for one in both])
        left_eV = np.concatenate([one.energy_eV - one.sites.affinities_eV["affinity"] for one in both])
        levels = indicators(np.concatenate([np.char.add(alloys.surface, alloys.adsorbate), steps.adsorbate]))
        noise_eV = np.repeat([NOISE_OF_ALLOYS_EV, NOISE_OF_STEPS_EV], [len(one.surface) for one in both])
        table = np.column_stack([self.x, left_eV])
        self._table = (table - levels @ (levels.T @ table / levels.sum(0)[:, None])) / noise_eV[:, None]
        z = self._table[:, -1] - self._table[:, :-1] @ self.coefficients()
        self._table /= np.sqrt(1 + z**2 / 2)[:, None]

    def coefficients(self, without: np.ndarray | tuple[str, ...] = ()) -> np.ndarray:
        kept = self._table[~np.isin(self.surface, without)]
        products = kept.T @ kept
        return solve(products[:-1, :-1] + np.eye(len(products) - 1), products[:-1, -1], assume_a="pos")


def write(coefficients: np.ndarray, sites: BindingSites) -> None:
    by_context, lines = PARTS.T @ coefficients.reshape(len(PARTS), -1), []
    for name, block in site_model.regressors(sites).items():
        own, by_context = np.hsplit(by_context, [block.shape[1]])
        lines.append(f'  "{name}": {json.dumps(((SIZES_EV.get(name, FAR_EV) * own).round(4) + 0.0).tolist())}')
    table = ",\n".join(lines)
    site_model.COEFFICIENTS.write_text(f'{{"credit": "{CREDIT}",\n "eV": {{\n{table}\n}}}}\n')


def first_picks_right(alloys: Energies, guess_eV: np.ndarray, rows: np.ndarray) -> list[bool]:
    """For each slab and adsorbate among the rows, whether its lowest guess is within the tolerance of its minimum."""
    groups = np.char.add(alloys.slab, alloys.adsorbate)
    members = (np.flatnonzero(groups == group) for group in np.unique(groups[rows]))
    energy_eV = alloys.energy_eV
    return [energy_eV[own[guess_eV[own].argmin()]] <= energy_eV[own].min() + TOLERANCE_EV for own in members]


def main(datasets: Path) -> None:
    alloys = read(datasets / ALLOYS, "energy_ev", "alloy", "slab")
    steps = read(datasets / STEPS, "e_ads", "surface", "slab_id")
    print_affinities(steps)
    regression = Regression(alloys, steps)
    write(regression.coefficients(), alloys.sites)

    affinity_eV, surfaces = alloys.sites.affinities_eV["affinity"], np.unique(regression.surface)
    every = np.ones(len(affinity_eV), dtype=bool)
    print(f"First pick right, by affinity alone: {np.mean(first_picks_right(alloys, affinity_eV, every)):.1%}")
    of_metals = [surfaces[[metal.lower() in one.lower() for one in surfaces]] for metal in alloys.sites.symbols]
    for what, folds in (("alloy", np.unique(alloys.surface)[:, None]), ("metal", of_metals)):
        right = []
        for left_out in folds:
            guess_eV = affinity_eV + regression.x[: len(every)] @ regression.coefficients(left_out)
            right += first_picks_right(alloys, guess_eV, np.isin(alloys.surface, left_out))
        print(f"First pick right, with the {what} left out: {np.mean(right):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
