"""Where the mock's energies come from. Each model evaluates the job's present ions, and can move them downhill."""

import importlib
import math
import os

from mock_vasp.inputs import inverse, times

GRID_A = 0.04
SPRING_EV_A2 = 20.0
LIGANDS = ("H", "C", "N", "O")


def _nearest(value, spacing=GRID_A):
    return spacing * round(value / spacing)


def _bond_eV(*elements):
    """An arbitrary number between −0.1 and −0.5 that depends on nothing but the elements."""
    return -0.3 + 0.2 * math.sin(sum(ord(letter) ** 2 for letter in "".join(elements)))


class Toy:
    """Bonds give the energy, and a spring pulls each coordinate to the nearest point of a fine grid.

    So molecules stay whole, and a relaxation that is cut anywhere and begun again ends at the same energy.
    """

    def __init__(self, job):
        self.job = job
        self.rate = 1 - 0.03 ** (1 / float(os.environ.get("MOCK_VASP_STEPS", 3)))
        if job.tags["ISIF"] >= 3 and job.tags["NSW"] > 0:
            length_A = math.hypot(*job.cell[0])
            stretch = _nearest(length_A, 0.1) / length_A
            job.cell, job.positions = ([[stretch * x for x in row] for row in m] for m in (job.cell, job.positions))
        job.moments = [
            (0.97 * (abs(moment) >= 0.8) if symbol == "Ce" else moment)
            for symbol, moment in zip(job.symbols, job.moments, strict=True)
        ]
        tags = job.tags
        method_eV = 20 / tags["ENCUT"] + 0.1 * tags["SIGMA"] + 0.002 * bool(tags["LREAL"]) - tags["LHFCALC"]
        self.bonds_eV = self._bonds_eV() + len(job.symbols) * (method_eV - 3)

    def _bonds_eV(self):
        job = self.job
        to_fractions = inverse(job.cell)
        fractions = [times([_nearest(x) for x in row], to_fractions) for row in job.positions]
        around = [[] for _ in fractions]
        for i, (one, first) in enumerate(zip(job.symbols, fractions, strict=True)):
            for j, (other, second) in enumerate(zip(job.symbols[:i], fractions, strict=False)):
                apart = times([a - b - round(a - b) for a, b in zip(first, second, strict=True)], job.cell)
                if math.hypot(*apart) < (3.1, 2.6, 1.6)[(one in LIGANDS) + (other in LIGANDS)]:
                    around[i].append(other)
                    around[j].append(one)
        # The root makes a bond's worth depend on the rest of the site, as in embedded-atom models.
        return -sum(
            math.sqrt(-sum(_bond_eV(one, other) for other in others))
            for one, others in zip(job.symbols, around, strict=True)
        )

    def evaluate(self, step):
        job = self.job
        self.offsets = [
            [(x - _nearest(x)) * free for x in row] for row, free in zip(job.positions, job.free, strict=True)
        ]
        strain_eV = SPRING_EV_A2 / 2 * sum(x * x for row in self.offsets for x in row)
        return self.bonds_eV + strain_eV, [[-SPRING_EV_A2 * x for x in row] for row in self.offsets]

    def descend(self):
        for position, offset in zip(self.job.positions, self.offsets, strict=True):
            position[:] = [x - self.rate * dx for x, dx in zip(position, offset, strict=True)]


class Calculator:
    """An ASE calculator at a fixed cell. Its moments of one step are its initial moments of the next."""

    def __init__(self, job, name):
        from ase import Atoms

        from catsieve.records import Stage

        self.job = job
        module, _, maker = name.partition(":")
        self.atoms = Atoms(job.symbols, job.positions, cell=job.cell, pbc=True)
        self.atoms.calc = getattr(importlib.import_module(module), maker)()
        self.optimiser = None
        self.in_core = {atom: name for atom, name in enumerate(job.by_atom(job.names)) if name == "Ce_3"}
        u_eV, names = job.by_atom(job.tags.get("LDAUU", [0] * len(job.counts))), job.by_atom(job.names)
        least_eV = {one: min(u for u, its in zip(u_eV, names, strict=True) if its == one) for one in job.names}
        raised = [atom for atom, name in enumerate(names) if u_eV[atom] > least_eV[name]]
        task = "static" if job.tags["NSW"] == 0 else "md" if job.tags["IBRION"] == 0 else "relax"
        stage = Stage("mock", task, holds_electron=(*self.in_core, *raised), temperature_K=job.tags.get("TEBEG"))
        self.atoms.info.update(incar=job.incar, stage=stage)

    def evaluate(self, step):
        job, atoms = self.job, self.atoms
        atoms.positions = job.positions
        atoms.set_initial_magnetic_moments([1.0 if i in self.in_core else m for i, m in enumerate(job.moments)])
        atoms.info["step"] = step
        atoms.calc.reset()
        energy_eV, forces = float(atoms.get_potential_energy()), atoms.get_forces().tolist()
        if "magmoms" in atoms.calc.results:
            job.moments = [0.0 if i in self.in_core else float(m) for i, m in enumerate(atoms.get_magnetic_moments())]
        return energy_eV, forces

    def descend(self):
        # These take longer to import than a model without forces takes to run.
        from ase.constraints import FixAtoms
        from ase.optimize import BFGS

        if self.optimiser is None:
            self.atoms.set_constraint(FixAtoms(mask=[not free for free in self.job.free]))
            self.optimiser = BFGS(self.atoms, logfile=None)
        self.optimiser.step()
        self.job.positions = self.atoms.positions.tolist()
