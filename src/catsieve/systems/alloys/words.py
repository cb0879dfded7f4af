"""An alloy's structure in a chemist's words."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from ase.data import chemical_symbols

from catsieve.display import listed
from catsieve.geometry.atoms import connected
from catsieve.geometry.hosts import Host
from catsieve.geometry.molecules import Mode
from catsieve.geometry.surfaces import Surface
from catsieve.systems.alloys.keys import BARE, Codec, Decoded

# Those whose formulas are easily mistaken for one another.
_NAMES = {"HCOO": "formate", "COOH": "carboxyl", "CHO": "formyl"}
_HOLLOWS = {"fcc": "an fcc", "hcp": "an hcp"}


def of_reference(key: str) -> str:
    """A gas such as gas_H2, or a bulk such as bulk_Pd-fcc."""
    kind, _, name = key.partition("_")
    name, _, crystal = name.partition("-")
    return f"{name} gas" if kind == "gas" else f"bulk {crystal} {name}"


def in_words(codec: Codec, one: Decoded) -> str:
    """Such as `Ni in the centre; 2 surface Ni apart; formate bridging Cu and Ni`. The group gives the composition."""
    shape, symbols = codec.shape, np.array(codec.symbols(one))
    alloyed = symbols[: shape.size]
    parts = [*_inside(shape, alloyed), *_on_surface(shape, alloyed)] if len(set(alloyed)) > 1 else []
    if (mode := int(one.modes[0])) == BARE:
        return "; ".join(parts) or f"bare {_formula(alloyed)}"
    site = [point for point in one.sites[0].tolist() if point >= 0]
    return "; ".join([*parts, _site(shape, codec.modes[mode], site, symbols[shape.atom_of])])


def _formula(symbols: Iterable[str]) -> str:
    return "".join(f"{symbol}{count if count > 1 else ''}" for symbol, count in sorted(Counter(symbols).items()))


def _inside(shape: Host, alloyed: np.ndarray) -> Sequence[str]:
    """What is hidden from an adsorbate."""
    hidden = alloyed[~shape.surface[: shape.size]]
    if len(hidden) in (0, shape.size):
        return []
    if isinstance(shape, Surface):
        return [f"{_formula(hidden)} below the surface"]
    return [f"{_formula(hidden)} in the {'centre' if len(hidden) == 1 else 'core'}"]


def _on_surface(shape: Host, alloyed: np.ndarray) -> Sequence[str]:
    """How the surface's rarest metal keeps together."""
    outside = shape.surface[: shape.size]
    counts = sorted(Counter(alloyed[outside]).items())
    if len(counts) < 2:
        return [f"a skin of {symbol}" for symbol, _ in counts if outside.sum() < shape.size - 1]
    rarest, count = min(counts, key=lambda item: item[1])
    atoms = np.flatnonzero(outside & (alloyed == rarest))
    bonded = (shape.neighbours[atoms] @ (shape.atom_of[:, None] == atoms)).astype(bool)
    patches, left = [], np.arange(count)
    while len(left):
        joined = connected(bonded[np.ix_(left, left)])
        patches.append(int(joined.sum()))
        left = left[~joined]
    if count == 1:
        return [f"one surface {rarest}"]
    if max(patches) in (1, count):
        return [f"{count} surface {rarest} {'apart' if max(patches) == 1 else 'together'}"]
    return [f"{count} surface {rarest} in groups of {listed([str(size) for size in sorted(patches, reverse=True)])}"]


def _site(shape: Host, mode: Mode, site: list[int], symbols: np.ndarray) -> str:
    metals, coordination = symbols[site].tolist(), shape.neighbours.sum(1)
    if len(mode.binds) == 2:
        ligands = [chemical_symbols[mode.molecule.numbers[atom]] for atom in mode.binds]
        place = f"bridging with {ligands[0]} on {metals[0]} and {ligands[1]} on {metals[1]}"
        place = f"bridging {_pair(metals)}" if ligands[0] == ligands[1] or metals[0] == metals[1] else place
    elif len(site) == 1:
        place = f"atop {metals[0]}"
    elif len(site) == 2:
        place = f"bridging {_pair(metals)}{' the long way' if mode.site == 'longbridge' else ''}"
    else:
        kind = _HOLLOWS.get(mode.site, "a fourfold" if len(site) == 4 else "a threefold")
        place = f"in {kind} hollow of {_formula(metals)}"
    # Steps, edges and corners show in the coordination, which says nothing where all outer atoms have the same.
    if len(set(coordination[shape.sites("atop").atoms[:, 0]])) > 1:
        place += f" (coordination {', '.join(map(str, coordination[site]))})"
    return f"{_NAMES.get(mode.adsorbate, mode.adsorbate)} {place}"


def _pair(metals: list[str]) -> str:
    return f"two {metals[0]}" if metals[0] == metals[1] else " and ".join(sorted(metals))
