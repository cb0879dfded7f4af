"""Small VASP outputs with known contents, in the layouts of real ones."""

from dataclasses import dataclass

import numpy as np

RULE = "-" * 104 + "\n"
SPECIES = ("Ce", "O", "Pt", "H", "C", "N", "Cu", "Ni", "Fe", "Co", "Zn", "Ag")


@dataclass
class Made:
    """A random spin-polarised relaxation. Its writers also give the offset at which each step becomes complete."""

    seed: int = 0
    counts: tuple = (2, 3)
    n_steps: int = 3
    started: str = "10:00:00"
    length_A: float = 9.0

    def __post_init__(self):
        random = np.random.default_rng(self.seed)
        shape = self.n_steps, sum(self.counts), 3
        self.cell = np.array([[9.0, 0, 0], [-4.5, 8, 0], [0, 0, self.length_A]])
        self.fractional = random.uniform(0, 1, shape).round(8)
        self.positions = self.fractional @ self.cell
        self.forces = random.normal(0, 3, shape).round(6)
        self.moments = random.normal(0, 1, shape[:2]).round(3)
        self.free = random.uniform(-500, -100, self.n_steps).round(8)
        self.sigma0 = self.free + 0.01
        self.titles = [f"PAW_PBE {element} 06Sep2000" for element in SPECIES[: len(self.counts)]]

    def outcar(self, forces_last=False, settings=""):
        counts = self.counts
        sizes = (
            f" Dimension of arrays:\n   k-points  NKPTS =      1   number of ions     NIONS ={sum(counts):7d}\n"
            f"   ions per type =            {''.join(f'{n:4d}' for n in counts[:10])}\n\n"
        )
        if counts[10:]:
            sizes += " Dimension of arrays:\n   k-points" + "".join(f"   NKPTS ={n:7d}" for n in counts[10:]) + " N=\n"
        cell = "      direct lattice vectors                 reciprocal lattice vectors\n" + _rows(
            np.hstack([self.cell, np.linalg.inv(self.cell).T]), "   " + "%13.9f" * 3 + "   " + "%13.9f" * 3
        )
        text = (
            f" vasp.5.4.4.18Apr17-6 complex\n\n executed on  LinuxIFC date 2020.01.02  {self.started}\n"
            " running on   16 total cores\n INCAR:\n"
            + "".join(f" POTCAR:    {title}\n" for title in self.titles * 2)
            + f"{sizes}   NGX,Y,Z   is equivalent\n Startparameter for this run:\n"
            "   ISPIN  =      2\n   ENCUT  =  400.0 eV\n   NELM   =     60;   NELMIN=  2\n   EDIFF  = 0.1E-03\n"
            f"   EDIFFG = -.2E-01\n   NSW    =     99\n   IBRION =      2\n   ISIF   =      2\n{settings}{RULE}{cell}\n"
            " position of ions in cartesian coordinates  (Angst):\n" + _rows(self.positions[0], " " + "%12.8f" * 3)
        ) + f"\n{RULE}"
        complete = []
        for step in range(self.n_steps):
            for iteration, wrong in enumerate((5.0, 0.25), 1):
                text += (
                    f"{'-' * 39} Iteration {step + 1:6d}({iteration:4d})  {'-' * 39}\n"
                    "      LOOP:  cpu time    1.0000: real time    1.5000\n"
                    " total energy-change (2. order) :-0.1554159E-05  (-.3320466-128)\n"
                    f" number of electron      28.0000001 magnetization {step + wrong - 0.25:15.7f}\n"
                    f"  free energy    TOTEN  = {self.free[step] + wrong:18.8f} eV\n\n"
                    f"  energy without entropy = -1.00000000  energy(sigma->0) = {self.free[step] + wrong:18.8f}\n"
                )
            text += "------ aborting loop because EDIFF is reached ------\n magnetization (x)\n\n"
            text += "# of ion       s       p       d       f       tot\n" + RULE
            for atom, moment in enumerate(self.moments[step], 1):
                text += f"{atom:5d}     " + "%8.3f" * 5 % (0, 0, 0.1, moment - 0.1, moment) + "\n"
            geometry = f"{RULE}{cell}\n POSITION                   TOTAL-FORCE (eV/Angst)\n{RULE}" + _rows(
                np.hstack([self.positions[step], self.forces[step]]), "%13.5f" * 3 + "   " + "%14.6f" * 3
            )
            text += "" if forces_last else geometry
            text += (
                f"{RULE}  FREE ENERGIE OF THE ION-ELECTRON SYSTEM (eV)\n  {RULE}"
                f"  free  energy   TOTEN  = {self.free[step]:18.8f} eV\n\n"
                f"  energy  without entropy= -1.00000000  energy(sigma->0) = {self.sigma0[step]:18.8f}\n"
            )
            complete.append(len(text))
            text += (geometry if forces_last else "") + "     LOOP+:  cpu time    3.0000: real time    4.0000\n"
        text += " General timing and accounting informations for this job:\n   Elapsed time (sec):      900.000\n"
        return text.encode(), complete

    def vasprun(self, settings="", added_eV=0.0):
        """`added_eV` is in the energy of each step but not in those of its SCF loop."""
        text = (
            '<?xml version="1.0" encoding="ISO-8859-1"?>\n<modeling>\n <generator>\n'
            '  <i name="version" type="string">5.4.4.18Apr17 </i>\n  <i name="date" type="string">2020 01 02 </i>\n'
            f'  <i name="time" type="string">{self.started} </i>\n </generator>\n <parameters>\n{settings}'
            '  <i name="ENMAX"> 400.0</i>\n  <i type="int" name="NELM"> 60</i>\n  <i type="int" name="NSW"> 99</i>\n'
            '  <i type="int" name="IBRION"> 2</i>\n  <i name="EDIFFG"> -0.02</i>\n  <i type="int" name="NELM"> 1</i>\n'
            '  <i name="EDIFF"> 0.0001</i>\n'
            ' </parameters>\n <array name="atomtypes" >\n'
            + "".join(
                f"  <rc><c>{n:4d}</c><c>{title.split()[1]:2}</c><c> 1.0</c><c> 6.0</c><c> {title} </c></rc>\n"
                for n, title in zip(self.counts, self.titles, strict=True)
            )
            + f' </array>\n <structure name="initialpos" >\n{self._structure(0)}'
        )
        complete = []
        for step, (free, sigma0) in enumerate(zip(self.free, self.sigma0, strict=True)):
            text += " <calculation>\n"
            for wrong in (5.0, 1e-6, 0.0):
                text += f"  <scstep>\n{_energies(free + wrong, 0, sigma0 + wrong)}\n   </energy>\n  </scstep>\n"
            text += f"  <structure>\n{self._structure(step)}{_varray('forces', self.forces[step])}"
            text += _energies(free + added_eV, sigma0 + added_eV, -0.02) + "\n"
            complete.append(len(text))
            text += '  </energy>\n  <time name="totalsc">    3.00    4.00</time>\n </calculation>\n'
        return f"{text}</modeling>\n".encode(), complete

    def oszicar(self):
        text, complete = "", []
        for step, (free, sigma0) in enumerate(zip(self.free, self.sigma0, strict=True)):
            text += "       N       E                     dE\nDAV:   1    -0.517254394024E+03   -0.50035E-06\n"
            text += f"{step + 1:4d} F= {free:.7E} E0= {sigma0:.7E} "
            complete.append(len(text))
            text += f" d E =-.137545E-03  mag= {step:10.4f}\n"
        return text.encode(), complete

    def _structure(self, step):
        return (
            f'   <crystal>\n{_varray("basis", self.cell)}    <i name="volume"> {np.linalg.det(self.cell):.8f} </i>\n'
            f"   </crystal>\n{_varray('positions', self.fractional[step])}  </structure>\n"
        )


def _rows(values, layout):
    return "".join(layout % tuple(row) + "\n" for row in values)


def _varray(name, values):
    return f'   <varray name="{name}" >\n' + _rows(values, "    <v> " + "%16.8f " * 3 + "</v>") + "   </varray>\n"


def _energies(*values):
    names = "e_fr_energy", "e_wo_entrp", "e_0_energy"
    lines = (f'    <i name="{name}"> {value:16.8f} </i>' for name, value in zip(names, values, strict=True))
    return "   <energy>\n" + "\n".join(lines)
