"""Write starts on random five-metal (111) slabs with made-up adsorption energies, for `catsieve replay`.

    python scripts/make_alloy_starts.py OUT.extxyz --metals Co,Cu,Ga,Ni,Zn --adsorbates N-fcc,CO-ontop,H-fcc

Each slab has nine sites for each adsorbate. The energies are no DFT and share nothing with catsieve's guesses: they
count the metals in zones around the site (Batchelor et al., Joule 3, 834 (2019)), with random coefficients and
heavy-tailed noise of the sizes that the public alloy data show. One adsorbate in twenty moves to a better site nearby.
"""

import argparse
from collections.abc import Iterator

import numpy as np
from ase import Atoms
from ase.build import fcc111
from ase.io import write
from ase.neighborlist import neighbor_list
from scipy.optimize import minimize

from catsieve.elements import metal_radius_A

# Each adsorbate's atoms above its site, in Å, and how much its energy varies beside that of O.
ADSORBATES = {
    "O": ([[0, 0, 0]], 1.0),
    "N": ([[0, 0, 0]], 1.2),
    "H": ([[0, 0, -0.3]], 0.3),
    "OH": ([[0, 0, 0], [0.65, 0.65, 0.4]], 0.55),
    "CO": ([[0, 0, -0.1], [0, 0, 1.05]], 0.7),
}
HEIGHTS_A = {"fcc": 1.3, "ontop": 2.0}
SITE_EV, BESIDE_EV, BELOW_EV, NOISE_EV = 0.7, 0.04, 0.03, 0.06
MOVES = 0.05


def buckled(metals: list[str], kinds: np.ndarray) -> Atoms:
    """A slab of 3 × 3 × 5 atoms, with the upper three layers at rest on springs as long as the metals' radii."""
    radii_A = np.array([metal_radius_A(metal) for metal in metals])[kinds]
    bond_A = 2 * radii_A[-9:].mean()
    slab = fcc111("Pt", (3, 3, 5), a=bond_A * 2**0.5, vacuum=10)
    slab.symbols = np.array(metals)[kinds]
    first, second, bonds_A = neighbor_list("ijD", slab, 1.2 * bond_A)
    change = (np.eye(45)[second] - np.eye(45)[first])[:, 18:]

    def energy(shifts_A: np.ndarray) -> tuple[float, np.ndarray]:
        now_A = bonds_A + change @ shifts_A.reshape(-1, 3)
        lengths_A = np.linalg.norm(now_A, axis=1)
        longer_A = lengths_A - radii_A[first] - radii_A[second]
        return longer_A @ longer_A / 2, (change.T @ (now_A.T * longer_A / lengths_A).T).ravel()

    slab.positions[18:] += minimize(energy, np.zeros(81), jac=True, method="L-BFGS-B").x.reshape(-1, 3)
    return slab


def starts(metals: list[str], modes: list[str], slabs: int, rng: np.random.Generator) -> Iterator[Atoms]:
    ideal = fcc111("Pt", (3, 3, 5), a=2**0.5, vacuum=10)
    bonded = np.isclose(ideal.get_all_distances(mic=True), 1)
    top = np.arange(36, 45)
    # The hollow above each atom of the third layer.
    hollows = [top[np.argsort(ideal.get_distances(atom, top, mic=True))[:3]] for atom in range(18, 27)]
    sites = {"fcc": hollows, "ontop": top[:, None]}
    # Adsorbates agree in most of what a metal does to them.
    effects = 0.9 * rng.standard_normal((3, len(metals))) + 0.45 * rng.standard_normal((len(modes), 3, len(metals)))
    for number in range(slabs):
        kinds = rng.integers(len(metals), size=45)
        slab = buckled(metals, kinds)
        for mode, (own, beside, below) in zip(modes, effects[:, :, kinds], strict=True):
            name, place = mode.split("-")
            atoms_A, scale = ADSORBATES[name]
            near = np.array([bonded[site].any(axis=0) & ~np.isin(range(45), site) for site in sites[place]])
            stayed_eV = SITE_EV * own[sites[place]].mean(axis=1) + NOISE_EV * rng.standard_t(4, 9)
            stayed_eV += near @ np.append(BELOW_EV * below[:36], BESIDE_EV * beside[36:])
            moved_eV = np.minimum(stayed_eV, rng.permutation(stayed_eV))
            energies_eV = scale * np.where(rng.random(9) < MOVES, moved_eV, stayed_eV)
            for site, energy_eV in zip(sites[place], energies_eV, strict=True):
                centre_A = slab.positions[site[0]] + slab.get_distances(site[0], site, mic=True, vector=True).mean(0)
                start = slab + Atoms(name, centre_A + np.add(atoms_A, [0, 0, HEIGHTS_A[place]]))
                start.info = {"slab": f"s{number}", "adsorbate": name, "energy_eV": round(energy_eV, 4)}
                yield start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out")
    parser.add_argument("--metals", default="Ag,Ir,Pd,Pt,Ru")
    parser.add_argument("--adsorbates", default="O-fcc,OH-ontop,H-fcc")
    parser.add_argument("--slabs", type=int, default=56)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    write(options.out, list(starts(options.metals.split(","), options.adsorbates.split(","), options.slabs, rng)))


if __name__ == "__main__":
    main()
