"""VASP's input files and defaults. The standard library alone is used, so that the mock starts in milliseconds."""

import contextlib
import math
import os
import re
import sys
import textwrap
from pathlib import Path

SIGTERM_OF_INTEL = """forrtl: error (78): process killed (SIGTERM)
Image              PC                Routine            Line        Source
vasp_std           0000000000414469  Unknown               Unknown  Unknown"""
_LISTS = ("MAGMOM", "LDAUL", "LDAUU", "LDAUJ", "DIPOL", "LANGEVIN_GAMMA")
DEFAULTS = {
    **{"NWRITE": 2, "PREC": "normal", "ISPIN": 1, "LNONCOLLINEAR": False, "LSORBIT": False, "LASPH": False},
    **{"NELM": 60, "NELMIN": 2, "EDIFF": 1e-4, "LREAL": False, "LMAXMIX": 2, "NSW": 0, "NBLOCK": 1, "ISYM": 2},
    **{"POTIM": 0.5, "TEBEG": 0.0, "SMASS": -3.0, "NUPDOWN": -1.0, "ISMEAR": 1, "SIGMA": 0.2, "NFREE": 2},
    **{"LWAVE": True, "LCHARG": True, "LORBIT": 0, "LDIPOL": False, "IDIPOL": 0, "EFIELD": 0.0, "LDAU": False},
    **{"LDAUTYPE": 2, "GGA": "--", "LHFCALC": False, "IVDW": 0},
}


def built(word):
    return word in os.environ.get("MOCK_VASP_BUILD", "").split()


def refuse(reason):
    """The box goes to standard output. The other ranks are then ended, and say so on standard error."""
    heading = ["", "EEEEEEE  RRRRRR   RRRRRR   OOOOOOO  RRRRRR      ###     ###     ###", "E        R     R", ""]
    lines = [
        *heading,
        *textwrap.wrap(reason, 68),
        "",
        "  ---->  I REFUSE TO CONTINUE WITH THIS SICK JOB ... BYE!!! <----",
    ]
    print("\n".join([" " + "-" * 77, *(f"|     {line:72}|" for line in lines), " " + "-" * 77]))
    if built("intel"):
        print(SIGTERM_OF_INTEL, file=sys.stderr)
    if built("srun"):
        print("srun: error: node01: task 0: Exited with exit code 1", file=sys.stderr)
    raise SystemExit(1)


def times(vector, matrix):
    return [sum(v * row[axis] for v, row in zip(vector, matrix, strict=True)) for axis in range(3)]


def _cross(a, b):
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def volume(cell):
    return sum(x * y for x, y in zip(cell[0], _cross(cell[1], cell[2]), strict=True))


def reciprocal(cell):
    return [[x / volume(cell) for x in _cross(cell[i - 2], cell[i - 1])] for i in range(3)]


def inverse(cell):
    return list(zip(*reciprocal(cell), strict=True))


def _value(word):
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(word)
    return {"T": True, "TRUE": True, "F": False, "FALSE": False}.get(word.strip(".").upper(), word)


def read_incar():
    tags = {}
    for line in Path("INCAR").read_text().splitlines():
        for statement in re.split("[#!(]", line)[0].split(";"):
            name, _, text = statement.partition("=")
            values = []
            for word in text.split():
                count, _, single = word.rpartition("*")
                values += [_value(single)] * int(count or 1)
            if values:
                name = name.strip().upper()
                tags.setdefault(name, values if name in _LISTS else values[0])
    return tags


class Job:
    """All inputs, and the state of the ions as the run goes on."""

    def __init__(self):
        for name in ("INCAR", "POSCAR", "POTCAR"):
            if not Path(name).is_file():
                refuse(f"No {name} found, STOPPING")
        self.incar = read_incar()
        self._read_poscar()
        self._read_potcar()
        tags = self.tags = DEFAULTS | self.incar
        tags.setdefault("IBRION", 0 if tags["NSW"] > 0 else -1)
        tags.setdefault("ISIF", 0 if tags["IBRION"] == 0 else 2)
        tags.setdefault("EDIFFG", 10 * tags["EDIFF"])
        tags.setdefault("TEEND", tags["TEBEG"])
        tags.setdefault("ENCUT", self.enmax_eV)
        tags.setdefault("NELECT", sum(self.by_atom(self.valences)))
        tags.setdefault("NBANDS", int(tags["NELECT"] / 2 + max(len(self.symbols) / 2, 3)))
        if tags["LDAU"]:
            for name, default in (("LDAUL", 2), ("LDAUU", 0.0), ("LDAUJ", 0.0)):
                if len(tags.setdefault(name, [default] * len(self.counts))) != len(self.counts):
                    refuse(f"Error reading item {name} from file INCAR.")
        if len(tags.get("LANGEVIN_GAMMA", self.counts)) != len(self.counts):
            refuse("Error reading item LANGEVIN_GAMMA from file INCAR.")
        if "-n" in sys.argv:
            self._divide(int(sys.argv[sys.argv.index("-n") + 1]))
        self.moments = tags.get("MAGMOM", [1.0] * len(self.symbols))
        if len(self.moments) != len(self.symbols):
            refuse("Error reading item MAGMOM from file INCAR.")
        self._read_kpoints()

    def _divide(self, ranks):
        for tag in ("KPAR", "NCORE"):
            if ranks % (count := min(self.tags.get(tag, 1), ranks)):
                print(f" M_divide: can not subdivide {ranks} nodes by {count}", file=sys.stderr)
                raise SystemExit(1)
            ranks //= count
        self.tags["NBANDS"] = ranks * math.ceil(self.tags["NBANDS"] / ranks)

    def by_atom(self, by_species):
        return [value for value, count in zip(by_species, self.counts, strict=True) for _ in range(count)]

    def _read_poscar(self):
        lines = Path("POSCAR").read_text().splitlines()
        scale = float(lines[1])
        self.cell = [[scale * float(word) for word in line.split()] for line in lines[2:5]]
        self.counts = [int(word) for word in lines[6].split()]
        self.selective = lines[7].strip()[0] in "Ss"
        first, count = 8 + self.selective, sum(self.counts)
        rows = [line.split() for line in lines[first : first + count]]
        cartesian = lines[first - 1].strip()[0] in "CcKk"
        numbers = [[float(word) for word in row[:3]] for row in rows]
        self.positions = [[scale * x for x in row] if cartesian else times(row, self.cell) for row in numbers]
        self.free = [not self.selective or row[3] == "T" for row in rows]
        self.velocities = [[float(word) for word in line.split()] for line in lines[first + count + 1 :][:count]]
        if volume(self.cell) < 0:
            refuse("ERROR: the triple product of the basis vectors is negative")

    def _read_potcar(self):
        text = Path("POTCAR").read_text()
        self.titles = [title.strip() for title in re.findall("TITEL  = (.*)", text)]
        if len(self.titles) != len(self.counts):
            refuse("ERROR: type information is not consistent with the number of types on POTCAR")
        self.masses = [float(word) for word in re.findall(r"POMASS =\s*([\d.]+)", text)]
        self.valences = [float(word) for word in re.findall(r"ZVAL   =\s*([\d.]+)", text)]
        self.enmax_eV = max(float(word) for word in re.findall(r"ENMAX  =\s*([\d.]+)", text))
        # As in VASP, POTCAR decides what the atoms are, whatever POSCAR calls them.
        self.names = [title.split()[1] for title in self.titles]
        self.elements = [name.partition("_")[0] for name in self.names]
        self.symbols = self.by_atom(self.elements)

    def _read_kpoints(self):
        if Path("KPOINTS").is_file():
            lines = Path("KPOINTS").read_text().splitlines()
            self.style = "Gamma" if lines[2].strip()[0] in "Gg" else "Monkhorst-Pack"
            self.mesh = [int(word) for word in lines[3].split()[:3]]
        else:
            spacing = self.tags.get("KSPACING", 0.5)
            self.style = "Gamma"
            self.mesh = [math.ceil(2 * math.pi * math.hypot(*row) / spacing) for row in reciprocal(self.cell)]
        self.first_kpoint = [0.5 / n if self.style != "Gamma" and n % 2 == 0 else 0.0 for n in self.mesh]
