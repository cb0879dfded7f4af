"""What the surrogate is told: one process over all metals and sites, so that each result teaches every group."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from zlib import crc32

import numpy as np

from catsieve.features import Factor, Features, Term
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.oxide import Placement, Site
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.polarons.state import PolaronState

# Each basis falls off smoothly beyond its range. Their weights, and so the shape of an interaction, are learnt.
RANGES_A = (3.0, 5.0, 8.0)
NAMES = (
    *("other_spin", "spin", "metal", "site", "oxidation_state", "centred_state", "ionisation"),
    *("subsurface", "surface_oxygen"),
    *(f"{kind}_{range_A:g}A" for kind in ("metal_ce", "ce_ce") for range_A in RANGES_A),
    "placement",
)


def _columns(*names: str) -> tuple[int, ...]:
    """The name of a radial basis stands for all its ranges."""
    return tuple(index for index, column in enumerate(NAMES) if re.sub(r"_\d+A$", "", column) in names)


def _same(*names: str) -> Factor:
    return Factor("same", _columns(*names))


def _linear(*names: str) -> Factor:
    return Factor("linear", _columns(*names))


_PLACEMENT = _linear("subsurface", "surface_oxygen", "metal_ce", "ce_ce")
_CHARGE = _linear("centred_state")
TERMS = (
    Term("metal", 5.0, (_same("metal"),), fitted=False),
    Term("site", 1.0, (_same("site"),), fitted=False),
    Term("group", 1.0, (_same("metal", "site"),), fitted=False),
    Term("charge", 0.5, (_linear("centred_state", "ionisation"),)),
    Term("charge by site", 0.3, (_CHARGE, _same("site"))),
    Term("charge by metal", 0.2, (_CHARGE, _same("metal"))),
    Term("charge by group", 0.2, (_CHARGE, _same("metal", "site"))),
    Term("oxidation state", 0.15, (_same("oxidation_state"),)),
    Term("oxidation state by metal", 0.08, (_same("oxidation_state", "metal"),)),
    Term("oxidation state by site", 0.08, (_same("oxidation_state", "site"),)),
    Term("oxidation state by group", 0.08, (_same("oxidation_state", "metal", "site"),)),
    Term("other spin", 0.4, (_linear("other_spin"), _same("oxidation_state", "metal", "spin"))),
    Term("other spin by site", 0.3, (_linear("other_spin"), _same("oxidation_state", "metal", "spin", "site"))),
    Term("placement", 0.2, (_PLACEMENT,)),
    Term("placement by charge", 0.05, (_PLACEMENT, _CHARGE)),
    Term("placement by site", 0.03, (_PLACEMENT, _same("site"))),
    Term("placement by metal", 0.02, (_PLACEMENT, _same("metal"))),
    Term("exact placement", 0.03, (_same("placement"),)),
)


def describe(space: PolaronSpace, keys: Sequence[str]) -> Features:
    values = np.array([_row(space, space.known(key)) for key in keys]).reshape(len(keys), len(NAMES))
    return Features(values, NAMES, TERMS, np.array([key.partition("_")[0] for key in keys]))


def _row(space: PolaronSpace, state: PolaronState) -> tuple[float, ...]:
    return *_atom(space, state.metal, state.site, len(state.polarons), state.spin), *_placement(
        state.site, state.polarons
    )


@lru_cache(maxsize=10_000)
def _atom(space: PolaronSpace, symbol: str, site: Site, n: int, spin: int) -> tuple[float, ...]:
    """The charge and its cost are centred on a usual 2+, so that their terms leave the level of a group alone."""
    if not symbol:
        return 0, 0, crc32(space.group(symbol, site).encode()), crc32(site.name.encode()), n, n - 2, 0
    metal, other_spin = METALS[symbol], spin not in space.spins(symbol, site, n)[:1]
    return other_spin, spin, metal.number, crc32(site.name.encode()), n, n - 2, metal.ionisation_eV(n) / 30 - 1


@lru_cache(maxsize=100_000)
def _placement(site: Site, polarons: Placement) -> tuple[float, ...]:
    oxide, ce = site.oxide, np.array(polarons, dtype=int)
    surface, top = (points[oxide.layers[points] == 0] for points in (ce, site.cations))
    oxygen = site.coordination[surface] - site.coordination[top].sum() / max(len(top), 1)
    to_metal = _bases(site.distances_A[ce])
    pairs = _bases(np.array([oxide.distances_A[pair] for pair in combinations(polarons, 2)]))
    exact = crc32(repr((site.name, polarons)).encode())
    return len(ce) - len(surface), oxygen.sum(), *to_metal, *pairs, exact


def _bases(distances_A: np.ndarray) -> np.ndarray:
    return np.exp(-((distances_A[:, None] / RANGES_A) ** 2) / 2).sum(0)
