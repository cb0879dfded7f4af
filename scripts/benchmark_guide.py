"""Force calls and CPU time of real GPAW relaxations to 0.05 eV/Å: ASE's BFGS and GPMin beside the guide.

Each case and optimiser runs once, and is kept in scripts/results/guide-gpaw.csv. Delete its row to run it again.
The guide is SevenNet-0, and nothing carries over from case to case. All cases take about an hour of CPU time.

The functional is PBE, and the starts are rattled. The clusters use LCAO `dzp`, and the 2×2 slabs of two layers use
plane waves to 340 eV. The guide's own CPU time is included. The cases were chosen before any result. Pd4 + CO and
Cu4 + HCOO are not blind; the method was not changed after any other had run.

    python scripts/benchmark_guide.py --gpaw-python PYTHON bfgs gpmin guide
    python scripts/benchmark_guide.py           # only the table
"""

import argparse
import csv
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.build import add_adsorbate, fcc100, fcc111
from ase.calculators.calculator import CalculationFailed
from ase.constraints import FixAtoms
from ase.optimize import BFGS, GPMin
from gpaw_pipe import GpawPipe

TABLE = Path(__file__).parent / "results" / "guide-gpaw.csv"
FMAX_EV_PER_A = 0.05
MAX_CALLS = 150
GRID_A = 0.18
CLUSTER_VACUUM_A = 3.0
SLAB_VACUUM_A = 3.2
PBE = {
    "xc": "PBE",
    "setups": {"Ag": "11", "Mg": "2", "Ni": "10", "Pd": "10", "Pt": "10"},
    "occupations": {"name": "fermi-dirac", "width": 0.2},
    "mixer": {"beta": 0.1, "nmaxold": 8, "weight": 50},
    "maxiter": 100,
    "symmetry": {"point_group": False},
    "convergence": {"density": 1e-4, "eigenstates": 1e-6},
}
SPIN_MIXER = {"method": "fullspin", "beta": 0.05, "nmaxold": 10, "weight": 70}

# Textbook bond lengths and angles, with the binding atom or the middle of two at the origin.
ADSORBATES = {
    "CO": Atoms("CO", [(0, 0, 0), (0, 0, 1.15)]),
    "N2": Atoms("N2", [(0, 0, 0), (0, 0, 1.12)]),
    "OH": Atoms("OH", [(0, 0, 0), (0.8, 0.2, 0.52)]),
    "H2O": Atoms("OH2", [(0, 0, 0), (0.55, 0.76, 0.2), (0.55, -0.76, 0.2)]),
    "NH3": Atoms("NH3", [(0, 0, 0), (0.94, 0, 0.38), (-0.47, 0.81, 0.38), (-0.47, -0.81, 0.38)]),
    "HCOO": Atoms("O2CH", [(-1.13, 0, 0), (1.13, 0, 0), (0, 0, 0.58), (0, 0, 1.68)]),
    "COOH": Atoms("CO2H", [(0, 0, 0), (1.05, 0, 0.62), (-1.18, 0, 0.66), (-1.0, 0, 1.62)]),
    "OCH3": Atoms("OCH3", [(0, 0, 0), (0, 0, 1.42), (1.03, 0, 1.8), (-0.51, 0.89, 1.8), (-0.51, -0.89, 1.8)]),
}
# In units of the bond length, with the adsorption site at the origin and the metal below it.
SHAPES = {
    "tetrahedron, atop": [(0, 0, 0), (0.577, 0, -0.816), (-0.289, 0.5, -0.816), (-0.289, -0.5, -0.816)],
    "tetrahedron, bridge": [(0.5, 0, 0), (-0.5, 0, 0), (0, 0.5, -0.707), (0, -0.5, -0.707)],
    "rhombus, bridge": [(0.5, 0, 0), (-0.5, 0, 0), (0, 0, -0.866), (1, 0, -0.866)],
    "rhombus, atop": [(0, 0, 0), (0.866, 0, -0.5), (-0.866, 0, -0.5), (0, 0, -1)],
}


def cluster(metals: str, shape: str, bond_A: float, adsorbate: str, height_A: float, moment_muB: float = 0) -> tuple:
    """LCAO with a double-zeta basis. A cluster with a starting moment is spin-polarised."""
    atoms = Atoms(metals, bond_A * np.array(SHAPES[shape]))
    atoms.set_initial_magnetic_moments([moment_muB / len(atoms)] * len(atoms))
    molecule = ADSORBATES[adsorbate].copy()
    molecule.translate((0, 0, height_A))
    atoms += molecule
    points = 4 * np.ceil((np.ptp(atoms.positions, axis=0) + 2 * CLUSTER_VACUUM_A) / (4 * GRID_A))
    atoms.cell = points * GRID_A
    atoms.center()
    mixer = SPIN_MIXER if moment_muB else PBE["mixer"]
    return atoms, PBE | {"mode": "lcao", "basis": "dzp", "h": GRID_A, "mixer": mixer}


def surface(slab: Atoms, adsorbate: str, height_A: float, site: str | tuple, kpoints: int = 2) -> tuple:
    """Plane waves, with the lower of two layers fixed."""
    slab.set_constraint(FixAtoms(mask=slab.positions[:, 2] < slab.positions[:, 2].mean()))
    add_adsorbate(slab, ADSORBATES[adsorbate], height_A, site)
    slab.center(vacuum=SLAB_VACUUM_A, axis=2)
    slab.pbc = True
    return slab, PBE | {"mode": {"name": "pw", "ecut": 340}, "kpts": (kpoints, kpoints, 1)}


def magnesia() -> Atoms:
    corners = [(x, y, z) for z in range(2) for x in range(2) for y in range(2)]
    symbols = ["Mg" if sum(corner) % 2 else "O" for corner in corners]
    return Atoms(symbols, 2.12 * np.array(corners), cell=[4.24, 4.24, 0])


def cases() -> Iterator[tuple[str, Atoms, dict]]:
    """Unrelaxed starts at the bulk's bond lengths, rattled so that no symmetry holds them on a saddle point."""
    built = {
        "Pd4 + CO": cluster("Pd4", "tetrahedron, bridge", 2.75, "CO", 1.45),
        "Cu4 + HCOO": cluster("Cu4", "rhombus, bridge", 2.55, "HCOO", 2.0),
        "Pt4 + OH": cluster("Pt4", "tetrahedron, atop", 2.77, "OH", 2.0),
        "Pd3Cu + COOH": cluster("Pd3Cu", "tetrahedron, atop", 2.7, "COOH", 2.0),
        "Au4 + NH3": cluster("Au4", "rhombus, atop", 2.88, "NH3", 2.2),
        "Ni4 + CO, magnetic": cluster("Ni4", "tetrahedron, atop", 2.49, "CO", 1.85, 4),
        "Fe4 + OH, magnetic": cluster("Fe4", "tetrahedron, bridge", 2.48, "OH", 1.5, 13),
        "Co4 + N2, magnetic": cluster("Co4", "tetrahedron, atop", 2.5, "N2", 1.9, 10),
        "Cu(100) + CO": surface(fcc100("Cu", (2, 2, 2), a=3.63), "CO", 1.9, "ontop"),
        "Pd(111) + OH": surface(fcc111("Pd", (2, 2, 2), a=3.94), "OH", 1.6, "bridge"),
        "Al(111) + OCH3": surface(fcc111("Al", (2, 2, 2), a=4.04), "OCH3", 1.3, "fcc"),
        "MgO(100) + H2O": surface(magnesia(), "H2O", 2.2, (0, 0)),
    }
    for seed, (name, (atoms, parameters)) in enumerate(built.items()):
        atoms.rattle(0.04, seed=seed + 1)
        yield name, atoms, parameters


class Counted(GpawPipe):
    calls = 0

    def calculate(self, *arguments: object) -> None:
        if self.calls == MAX_CALLS:
            raise CalculationFailed("too many calls")
        super().calculate(*arguments)
        self.calls += 1
        self.last = self.atoms.copy(), self.results


def guided(atoms: Atoms) -> None:
    from catsieve.engines.guide.config import GuideConfig
    from catsieve.engines.guide.optimiser import GuidedOptimiser
    from catsieve.engines.relaxation import relax

    with tempfile.TemporaryDirectory() as folder:
        guide = GuidedOptimiser(GuideConfig(calculator="sevennet").load())
        relax(atoms, Path(folder) / "journal", fmax_eV_per_A=FMAX_EV_PER_A, max_steps=MAX_CALLS, guide=guide)


OPTIMISERS = {
    "bfgs": lambda atoms: BFGS(atoms, logfile=None).run(FMAX_EV_PER_A),
    "gpmin": lambda atoms: GPMin(atoms, logfile=None).run(FMAX_EV_PER_A),
    "guide": guided,
}


def measure(atoms: Atoms, calculator: Counted, optimiser: str) -> dict:
    """The optimiser's own time includes loading the potential, which the first guided case pays."""
    atoms.calc = calculator
    began_s = time.process_time()
    with closing(calculator), suppress(RuntimeError):  # GPMin gives up with one, and so does the limit on calls
        OPTIMISERS[optimiser](atoms)
    if not calculator.calls:
        raise SystemExit("GPAW failed on the start.")
    last, results = calculator.last
    forces_eV_per_A = results["forces"].copy()
    for constraint in atoms.constraints:
        constraint.adjust_forces(last, forces_eV_per_A)
    return {
        "calls": calculator.calls,
        "gpaw_cpu_s": round(calculator.cpu_s, 1),
        "optimiser_cpu_s": round(time.process_time() - began_s, 1),
        "energy_eV": round(results["energy"], 4),
        "fmax_eV_per_A": round(np.linalg.norm(forces_eV_per_A, axis=1).max(), 4),
    }


def read_table() -> dict[tuple[str, str], dict[str, float]]:
    rows = csv.DictReader(TABLE.read_text(encoding="utf-8").splitlines()) if TABLE.exists() else []
    return {(row.pop("case"), row.pop("optimiser")): {key: float(row[key]) for key in row} for row in rows}


def append(row: dict) -> None:
    with TABLE.open("a", encoding="utf-8") as file:
        writer = csv.DictWriter(file, row, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerow(row)


def report() -> None:
    table = read_table()
    cpu_s = {key: row["gpaw_cpu_s"] + row["optimiser_cpu_s"] for key, row in table.items()}
    names = [name for name, optimiser in table if optimiser == "bfgs"]
    print("| Case |", " | ".join(f"{name}: calls; CPU s; eV above BFGS" for name in OPTIMISERS), "|")
    for name in names:
        cells = []
        for optimiser in OPTIMISERS:
            if row := table.get((name, optimiser)):
                above_eV = row["energy_eV"] - table[name, "bfgs"]["energy_eV"]
                failed = " (not converged)" if row["fmax_eV_per_A"] > FMAX_EV_PER_A else ""
                cells.append(f"{row['calls']:.0f}; {cpu_s[name, optimiser]:.0f}; {above_eV:+.3f}{failed}")
            else:
                cells.append("")
        print(f"| {name} |", " | ".join(cells), "|")
    for peer in ("bfgs", "gpmin"):
        if both := [name for name in names if (name, peer) in table and (name, "guide") in table]:
            # A guide that does not converge has saved nothing; a peer that does not is credited with its calls so far.
            converged = np.array([table[name, "guide"]["fmax_eV_per_A"] <= FMAX_EV_PER_A for name in both])
            calls = np.where(
                converged, [table[name, peer]["calls"] / table[name, "guide"]["calls"] for name in both], 0
            )
            cpu = np.where(converged, [cpu_s[name, peer] / cpu_s[name, "guide"] for name in both], 0)
            higher = sum(table[name, "guide"]["energy_eV"] > table[name, peer]["energy_eV"] + 0.05 for name in both)
            print(
                f"Against {peer}, {len(both)} cases: {statistics.median(calls):.1f} times fewer calls (at worst "
                f"{min(calls):.1f}), {statistics.median(cpu):.1f} times less CPU (at worst {min(cpu):.1f}); "
                f"{higher} end more than 0.05 eV higher."
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("optimisers", nargs="*", help=", ".join(OPTIMISERS))
    parser.add_argument("--gpaw-python", default=sys.executable, help="a Python that can import gpaw")
    arguments = parser.parse_args()
    for optimiser in arguments.optimisers:
        for name, atoms, parameters in cases():
            if (name, optimiser) not in read_table():
                measured = measure(atoms, Counted(arguments.gpaw_python, parameters), optimiser)
                append({"case": name, "optimiser": optimiser} | measured)
    report()


if __name__ == "__main__":
    main()
