"""The energies and total moments of an OSZICAR. It knows neither the atoms nor the settings."""

import math
import re
from pathlib import Path

import numpy as np

from catsieve.errors import InputError
from catsieve.parse import fortran
from catsieve.parse.reading import Reading
from catsieve.parse.stream import Text
from catsieve.progress import Progress

_STEP = re.compile(rb" F= *(\S+) +E0= *(\S+)(?:.*mag=(.*))?")
_ITERATION = re.compile(rb"^(?:DAV|RMM|CG|SDA|CGA|DMP|DIA|EDD)\w* ?:|^ +N +E +dE", re.MULTILINE)


def read_oszicar(path: Path, progress: Progress) -> Reading:
    energies: list[tuple[float, float]] = []
    moments: list[list[float]] = []
    is_dft: list[bool] = []
    iterated = False
    for text, limit in Text(path, progress).windows(0, 0):
        start = 0
        for step in _STEP.finditer(text, 0, limit):
            energies.append((fortran.number(step[1]), fortran.number(step[2])))
            moments.append(fortran.numbers(step[3] or b""))
            is_dft.append(iterated or bool(_ITERATION.search(text, start, step.start())))
            start, iterated = step.end(), False
        iterated = iterated or bool(_ITERATION.search(text, start, limit))
    if not energies and not iterated:
        raise InputError("has no line of an OSZICAR, and so no complete step")
    free, sigma0 = np.array(energies).reshape(-1, 2).T
    series = {"free_energy_eV": free, "energy_sigma0_eV": sigma0, "is_dft": np.array(is_dft, bool) | (not any(is_dft))}
    if (axes := max(map(len, moments), default=0)) in (1, 3):
        totals = np.array([moment if len(moment) == axes else [math.nan] * axes for moment in moments])
        series["total_moment"] = totals if axes == 3 else totals[:, 0]
    return Reading(series=series)
