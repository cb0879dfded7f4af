"""States, and how they are searched, in a chemist's words."""

import numpy as np
from ase.data import chemical_symbols

from catsieve.display import listed
from catsieve.systems.polarons.cations import ion_name
from catsieve.systems.polarons.moments import threshold_in_words
from catsieve.systems.polarons.oxide import Oxide, Site
from catsieve.systems.polarons.seeding import PUSH_A
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.polarons.state import PolaronState

SHELL_GAP_A = 0.3
NAMED_SHELLS = 3
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


def state_in_words(state: PolaronState, numbered: bool) -> str:
    """The defect, the metal's spin and the polarons. `numbered` names the changed atoms by their index in the file."""
    parts = [_defect(state, numbered), _polarons(state)]
    if state.metal:
        unpaired = f"{state.spin or 'no'} unpaired electron{'s' * (state.spin > 1)} on {state.metal}"
        parts.insert(1, unpaired)
    return "; ".join(filter(None, parts))


def protocol_in_words(space: PolaronSpace) -> str:
    """For a paper's methods: how the polarons were seeded and recognised."""
    cation = space.oxide.cation
    spins = "its likeliest spin" if space.config.spins == "first" else "each plausible spin"
    least = threshold_in_words(cation, space.config.thresholds)
    return (
        f"The metal was searched with {spins}. "
        * bool(space.metals)
        + f"Each {cation.reduced_ion} was seeded by moving its oxygen outwards by {PUSH_A:g} Å and relaxing with the "
        "electron held on it, then with the total moment fixed, and last with no constraint. "
        f"A {cation.symbol} counted as reduced if its moment had changed by at least {least}. Results were filed "
        "under the state in which they ended, and left out if electrons were shared or the lattice had changed."
    )


def _defect(state: PolaronState, numbered: bool) -> str:
    site, oxide = state.site, state.site.oxide
    metal = ion_name(state.metal, state.oxidation_state) + (
        f" with {site.adsorbate.adsorbate}" if site.adsorbate else ""
    )

    def atoms(*points: int) -> str:
        return f" (atom{'s' * (len(points) > 1)} {', '.join(map(str, points))})" if numbered else ""

    parts = []
    if site.place_A is not None:
        ligands = site.ligands if site.dopant is None else ()
        elements = "/".join(sorted({chemical_symbols[site.numbers[point]] for point in ligands}))
        where = f"on {_number(len(ligands))} {elements}{atoms(*ligands)}" if ligands else "added"
        parts.append(f"{site.added or metal} {where}")
    for point, symbol in site.replaced.items():
        new = metal if point == site.dopant else symbol
        parts.append(f"{new} for {_symbol(oxide, point)}{_layer(oxide, point)}{atoms(point)}")
    parts += [f"{_symbol(oxide, point)} vacancy{_layer(oxide, point)}{atoms(point)}" for point in site.removed]
    return ", ".join(parts)


def _polarons(state: PolaronState) -> str:
    site, oxide = state.site, state.site.oxide
    ion, count = oxide.cation.reduced_ion, len(state.polarons)
    if not count:
        return f"no {ion}"
    alike: dict[tuple[int, int], list[int]] = {}
    for point in sorted(state.polarons, key=lambda point: (_shell(site, point), oxide.layers[point])):
        alike.setdefault((_shell(site, point), oxide.layers[point]), []).append(point)
    text = ", ".join(
        f"{'both' if len(points) == count == 2 else _number(len(points))} {ion}{_place(site, points)}"
        for points in alike.values()
    )
    return f"{text}, {oxide.distances_A[state.polarons]:.1f} Å apart" if count == 2 else text


def _shell(site: Site, point: int) -> int:
    """Of the cations around the defect, from 0."""
    others_A = np.sort(site.distances_A[site.numbers == site.oxide.cation.number])
    nearer_A = others_A[np.isfinite(others_A) & (others_A <= site.distances_A[point])]
    return int((np.diff(nearer_A) > SHELL_GAP_A).sum())


def _place(site: Site, points: list[int]) -> str:
    """Of cations in one shell and layer."""
    shell, layer = _shell(site, points[0]), _layer(site.oxide, points[0])
    if not len(site.changed_A):
        return layer
    distances = listed(list(dict.fromkeys(f"{one:.1f}" for one in sorted(site.distances_A[points]))))
    if shell >= NAMED_SHELLS:
        return f" {distances} Å away{layer}"
    neighbours = f"{_ORDINALS[shell]} neighbours" if len(points) > 1 else f"a {_ORDINALS[shell]} neighbour"
    return f" as {neighbours} ({distances} Å){layer}"


def _layer(oxide: Oxide, point: int) -> str:
    layer = oxide.layers[point]
    if not oxide.crystal.is_slab:
        return ""
    if layer >= len(_ORDINALS):
        return f" in {_symbol(oxide, point)} layer {layer + 1}"
    return f" in the {_ORDINALS[layer]} {_symbol(oxide, point)} layer" if layer else " in the surface layer"


def _symbol(oxide: Oxide, point: int) -> str:
    return chemical_symbols[oxide.crystal.numbers[point]]


def _number(count: int) -> str:
    return _NUMBERS[count] if count < len(_NUMBERS) else str(count)
