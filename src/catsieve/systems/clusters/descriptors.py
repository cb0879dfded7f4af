"""Descriptors of clusters and their binding sites."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from catsieve.features import Factor, Features, Term
from catsieve.systems.clusters.keys import bare_key

if TYPE_CHECKING:
    from catsieve.systems.clusters.system import ClusterSystem


def describe(system: ClusterSystem, keys: Sequence[str]) -> Features:
    """The mode, and for each metal its count, its bonds to itself and its share of the site."""
    decoded = system.decode(keys)
    columns = {"mode": decoded.modes.astype(float)}
    for index, metal in enumerate(system.metals):
        here = (decoded.metals == index).astype(float)
        columns[f"{metal} atoms"] = here.sum(1)
        columns[f"{metal}-{metal} bonds"] = (here @ system.shape.neighbours * here).sum(1) / 2
        columns[f"{metal} in site"] = (np.take_along_axis(here, decoded.sites, 1) * (decoded.sites >= 0)).sum(1)
    counts, bonds, site = (tuple(range(first, len(columns), 3)) for first in (1, 2, 3))
    mode = Factor("same", (0,))
    terms = (
        Term("mode", 30.0, (mode,), fitted=False),
        Term("composition", 10.0, (Factor("linear", counts),), fitted=False),
        Term("bonds", 0.05, (Factor("linear", bonds),)),
        Term("site", 0.1, (mode, Factor("linear", site))),
    )
    families = np.array([bare_key(key) for key in keys])
    return Features(np.column_stack(list(columns.values())), tuple(columns), terms, families)
