"""The distinct sites of one defect: its changes to the lattice, then the seat of its added atom, then its charges."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import replace
from itertools import combinations

import numpy as np
from ase.data import atomic_numbers, chemical_symbols, covalent_radii

from catsieve.elements import NON_METALS
from catsieve.errors import InputError
from catsieve.geometry.atoms import OVERLAP, digest
from catsieve.geometry.config import SiteKind
from catsieve.geometry.molecules import Mode
from catsieve.geometry.neighbours import around, bond_ratios
from catsieve.systems.polarons.config import MAX_ELECTRONS, Defect
from catsieve.systems.polarons.defects.host import FileOxide, formal_charge, has_one_charge
from catsieve.systems.polarons.metals import METALS, Metal
from catsieve.systems.polarons.oxide import O, Site
from catsieve.systems.polarons.seats import REACH_A, beside, bond_A, lowered

MAX_SITES = 500
SAME_SEAT_A = 0.7
CROWDED = 0.75  # of the covalent radii: an adsorbate that starts this near to the oxide does not fit
_RING_SIZES: dict[SiteKind, int] = {"hollow": 3, "bridge": 2, "atop": 1}

Changes = dict[int, str]
"""The new element on each changed point; empty for a vacancy."""


def sites_of(oxide: FileOxide, defect: Defect, within: np.ndarray, adsorbate: Mode | None) -> tuple[str, list[Site]]:
    """The defect's metal, if it has one, and its sites. An element stands for its atoms among the points `within`."""
    slots = [(atom, "") for atom in defect.remove]
    slots += [(atom, symbol) for atom, symbols in defect.substitute.items() for symbol in symbols]
    metal = _metal(defect, [symbol for _, symbol in slots if symbol])
    if adsorbate and not (metal and oxide.crystal.is_slab):
        raise InputError("`adsorbate` goes on a transition metal on a slab. Add or substitute one, or remove the key.")
    sites = [_on_lattice(oxide, changes, metal, defect) for changes in _distinct_changes(oxide, slots, within)]
    if defect.add:
        added = "" if defect.add == metal else defect.add
        lattices, sites = sites, []
        for site in lattices:
            sites += _seated(oxide, replace(site, added=added), defect, within)
            _refuse_many(sites)
    if adsorbate:
        sites = [
            replace(site, adsorbate=adsorbate, name=f"{site.name}-{adsorbate.tag.replace('-atop', '')}")
            for site in sites
        ]
        sites = [site for site in sites if _adsorbate_fits(site, metal)]
        if not sites:
            raise InputError(f"{adsorbate.adsorbate} has no room above {metal}. Put the metal in the surface.")
    spare = _spare_electrons(oxide, sites[0], metal)
    electrons = _electrons(defect, sites[0], metal, spare)
    everywhere = any(isinstance(atom, str) for atom, _ in slots) or (defect.add and not _is_placed(defect))
    operations = len(oxide.crystal.symmetry.images)
    return metal, [
        replace(
            site,
            spare_electrons=spare,
            electrons=electrons,
            multiplicity=operations // len(site.operations) if everywhere else 1,
        )
        for site in sites
    ]


def _metal(defect: Defect, dopants: Sequence[str]) -> str:
    """The added transition metal, or else the only such dopant. Any other must have no choice of charge or spin."""
    metals = [symbol for symbol in (defect.add or "", *dopants) if symbol in METALS]
    open_shells = [symbol for symbol in metals if not has_one_charge(symbol)]
    metal = defect.add if defect.add in METALS else metals[0] if len(metals) == 1 else next(iter(open_shells), "")
    if len(open_shells) > (metal in open_shells):
        raise InputError(
            f"the charge and spin of one metal atom are searched, not those of {' and '.join(metals)}. "
            "Put the other in the file."
        )
    return metal or ""


def _distinct_changes(oxide: FileOxide, slots: Sequence[tuple[int | str, str]], within: np.ndarray) -> list[Changes]:
    """Given atoms keep their numbers. Each element then takes the lowest of every set of equivalent atoms."""
    given: Changes = {}
    for atom, symbol in slots:
        if isinstance(atom, int):
            if atom in given:
                raise InputError(f"atom {atom} is changed twice. Name it once.")
            if _element(oxide, atom) == symbol:
                raise InputError(f"atom {atom}, counted from 0, is {symbol} already. Give another atom or element.")
            given[atom] = symbol
    found, images = [given], oxide.crystal.symmetry.images
    for element, symbol in slots:
        if isinstance(element, str):
            if element == symbol:
                raise InputError(f"substitute: {symbol} would replace itself. Give another element.")
            points, distinct = _points_of(oxide, element, within), dict[bytes, Changes]()
            for changes in ({**before, point: symbol} for before in found for point in points if point not in before):
                codes = np.array([atomic_numbers.get(new, 0) for new in changes.values()])
                rows = np.sort(128 * images[:, list(changes)].astype(int) + codes)
                distinct.setdefault(rows[np.lexsort(rows.T)[0]].tobytes(), changes)
                _refuse_many(distinct)
            found = list(distinct.values())
    if not found:
        raise InputError("there are too few such atoms within `depth_A`. Raise it.")
    return found


def _on_lattice(oxide: FileOxide, changes: Changes, metal: str, defect: Defect) -> Site:
    removed = tuple(sorted(point for point, symbol in changes.items() if not symbol))
    replaced = {point: symbol for point, symbol in sorted(changes.items()) if symbol}
    dopant = next((point for point, symbol in replaced.items() if symbol == metal != defect.add), None)
    names = [f"{symbol}-" * (point != dopant) + f"for-{_label(oxide, [point])}" for point, symbol in replaced.items()]
    names += [f"vac-{_label(oxide, [point])}" for point in removed]
    points = np.delete(np.arange(len(oxide.crystal.numbers)), removed)
    site = Site(oxide=oxide, name="-".join(names) or "as-is", points=points, removed=removed, replaced=replaced)
    if dopant is None:
        return site
    ligands = np.flatnonzero((site.numbers == O) & (oxide.distances_A[dopant] < oxide.bond_reach_A))
    return replace(site, dopant=dopant, ligands=tuple(ligands.tolist()))


def _seated(oxide: FileOxide, site: Site, defect: Defect, within: np.ndarray) -> Iterator[Site]:
    """The site with the added atom on each of its distinct seats."""
    number, crystal = atomic_numbers[str(defect.add)], oxide.crystal
    numbers = site.numbers[site.points]
    if _is_placed(defect):
        seats = [_given_seat(oxide, site, defect, number)]
    else:
        points = _points_of(
            oxide, str(defect.binds[0]) if defect.binds else "O", within & (site.numbers == crystal.numbers)
        )
        kinds = defect.sites or (("atop",) if defect.add in NON_METALS or not crystal.is_slab else tuple(_RING_SIZES))
        seats = _distinct_seats(site, points, [size for kind, size in _RING_SIZES.items() if kind in kinds], number)
        if not seats:
            raise InputError(f"no such site lies open to {defect.add}. Change `sites`, or give atoms under `binds`.")
    names: list[str] = []
    for ring, place_A in seats:
        apart_A = crystal.distances_A(place_A, crystal.positions_A[site.points])
        if (ratios := apart_A / (covalent_radii[numbers] + covalent_radii[number])).min() < OVERLAP:
            point = site.points[ratios.argmin()]
            raise InputError(
                f"{defect.add} would be {apart_A[ratios.argmin()]:.2f} Å from atom {point}. "
                "Give a place with more room under `at`, in Å."
            )
        # A metal on two oxygen may find two more beside it, as in a square hollow.
        near = site.points[(numbers == O) & (apart_A < bond_A(number, numbers) + REACH_A / 2)].tolist()
        ligands = tuple(sorted({*ring, *([] if defect.add in NON_METALS and ring else near)}))
        name = f"on-{_label(oxide, ring)}" if ring else f"at-{digest(place_A)}"
        names.append(name)
        # In a small cell, the same atoms make several seats.
        name += f"-{names.count(name)}" * (names.count(name) > 1)
        name = "-".join(part for part in (site.name, site.added, name) if part not in ("", "as-is"))
        yield replace(site, name=name, place_A=place_A, ligands=ligands if site.dopant is None else site.ligands)


def _given_seat(oxide: FileOxide, site: Site, defect: Defect, number: int) -> tuple[list[int], np.ndarray]:
    if defect.at:
        return [], oxide.position_A(defect.at)
    crystal, ring = oxide.crystal, sorted({int(atom) for atom in defect.binds})
    for atom in ring:
        if _element(oxide, atom) and atom in site.removed:
            raise InputError(f"binds: atom {atom} is removed. Name one that stays.")
    first_A = crystal.positions_A[ring[0]]
    centre_A = first_A + crystal.offsets_A(first_A, crystal.positions_A[ring]).mean(0)
    if (place_A := _seat_over(site, ring, centre_A, number)) is not None:
        return ring, place_A
    if len(ring) == 1:
        return ring, beside(crystal, site.points, site.numbers[site.points], ring[0], number)
    raise InputError(
        f"binds: {defect.add} cannot reach atoms {ring} at once. Name neighbours in the surface, or use `at`."
    )


def _distinct_seats(
    site: Site, points: list[int], sizes: Sequence[int], number: int
) -> list[tuple[list[int], np.ndarray]]:
    """Rings of neighbouring points, the largest first. One that seats the atom where another does is left out."""
    crystal, host, seats = site.oxide.crystal, site.structure(), list[tuple[list[int], np.ndarray]]()
    widest_A = 2 * bond_A(number, site.numbers[points]).max() + REACH_A / 2
    taken_A = np.empty((0, 3))
    for size in sizes:
        for point in np.unique(site.permutations[:, points].min(0)).tolist():
            _, atoms, bonds_A = around(host, crystal.positions_A[[point]], widest_A)
            near = np.flatnonzero(np.isin(site.points[atoms], points) & (site.points[atoms] != point))
            for others in map(list, combinations(near, size - 1)):
                ring = sorted({point, *site.points[atoms[others]].tolist()})
                if size == 3 and np.linalg.norm(np.subtract(*bonds_A[others])) > widest_A:
                    continue
                if crystal.is_slab or size > 1:
                    place_A = _seat_over(site, ring, crystal.positions_A[point] + bonds_A[others].sum(0) / size, number)
                else:
                    place_A = beside(crystal, site.points, host.numbers, point, number)
                if place_A is not None and (crystal.distances_A(place_A, taken_A) > SAME_SEAT_A).all():
                    seats.append((ring, place_A))
                    taken_A = np.vstack([taken_A, crystal.symmetry.move(place_A, site.operations)])
    return seats[::-1]


def _seat_over(site: Site, ring: list[int], centre_A: np.ndarray, number: int) -> np.ndarray | None:
    """Above the middle of some points of a slab; None where the atom cannot bind to them all from there."""
    crystal = site.oxide.crystal
    if not crystal.is_slab:
        return None
    place_A = lowered(crystal, site.points, site.numbers[site.points], centre_A, number)
    bonds_A = crystal.distances_A(place_A, crystal.positions_A[ring])
    reach_A = REACH_A if len(ring) > 1 else REACH_A / 4
    return place_A if (bonds_A < bond_A(number, site.numbers[ring]) + reach_A).all() else None


def _adsorbate_fits(site: Site, metal: str) -> bool:
    structure = site.structure(atomic_numbers[metal])
    first = len(site.points) + (site.place_A is not None)
    others = np.setdiff1d(np.arange(len(site.points)), [] if site.dopant is None else site.atom_of[site.dopant])
    return bool(bond_ratios(structure, np.arange(first, len(structure.numbers)))[:, others].min() > CROWDED)


def _spare_electrons(oxide: FileOxide, site: Site, metal: str) -> int:
    """The charge of the new ions less that of the old, which the cations take up. The metal counts as neutral."""
    cation = oxide.cation

    def charge(symbol: str) -> int:
        return cation.charge if symbol == cation.symbol else formal_charge(symbol)

    new = [symbol for point, symbol in site.replaced.items() if point != site.dopant] + [site.added] * bool(site.added)
    old = [_element(oxide, point) for point in (*site.removed, *site.replaced)]
    spare = (oxide.excess_electrons or 0) + sum(map(charge, new)) - sum(map(charge, old))
    if site.adsorbate:
        # An atom is its usual anion, H a hydride, and a radical such as OH takes one electron.
        numbers = site.adsorbate.molecule.numbers
        spare -= abs(formal_charge(chemical_symbols[numbers[0]])) if len(numbers) == 1 else int(numbers.sum() % 2)
    return spare


def _electrons(defect: Defect, site: Site, metal: str, spare: int) -> tuple[int, ...]:
    """Those that the user gives, or those that the metal's usual oxidation states leave."""
    if not metal:
        counts = list(defect.electrons or [spare])
    else:
        highest = METALS[metal].highest_state
        counts = list(defect.electrons or ())
        if wrong := [n for n in counts if not -1 <= n - spare <= highest]:
            raise InputError(
                f"electrons: {wrong[0]} would leave {metal} in the oxidation state {wrong[0] - spare:+}, and it can "
                f"have -1 to +{highest}. Give {max(spare - 1, 0)} to {max(spare + highest, 0)}."
            )
        if not counts:
            states = _usual_states(METALS[metal], spare, in_lattice=site.dopant is not None)
            counts = [spare + state for state in states if spare + state >= 0] or [spare + highest]
    if min(counts) < 0:
        raise InputError(
            f"it takes electrons from the oxide ({-min(counts)} by formal charges), and holes are not searched. "
            "Balance it with a vacancy or H."
        )
    if max(counts) > MAX_ELECTRONS:
        raise InputError(
            f"by formal charges it leaves {max(counts)} electrons, and at most {MAX_ELECTRONS} are placed."
        )
    return tuple(sorted(set(counts)))


def _usual_states(metal: Metal, spare: int, in_lattice: bool) -> range:
    """The oxidation states that are searched by default."""
    highest = metal.highest_state
    if in_lattice and metal.group <= 6:
        return range(min(highest, 3 if metal.period == 4 else 4), highest + 1)
    # A coinage metal takes an electron from a vacancy.
    lowest = -1 if metal.group == 11 and spare > 0 else 0
    return range(lowest, min(max(4, -spare) if in_lattice else max(2, 1 - spare), highest) + 1)


def _is_placed(defect: Defect) -> bool:
    return bool(defect.at or (defect.binds and isinstance(defect.binds[0], int)))


def _element(oxide: FileOxide, atom: int) -> str:
    numbers = oxide.crystal.numbers
    if atom >= len(numbers):
        raise InputError(f"{oxide.path} has no atom {atom}. Its atoms count from 0 to {len(numbers) - 1}.")
    return chemical_symbols[numbers[atom]]


def _label(oxide: FileOxide, points: Sequence[int]) -> str:
    """Such as O23 or O3.7."""
    return _element(oxide, points[0]) + ".".join(map(str, points))


def _points_of(oxide: FileOxide, element: str, within: np.ndarray) -> list[int]:
    points = np.flatnonzero(within & (oxide.crystal.numbers == atomic_numbers[element])).tolist()
    if not points:
        raise InputError(f"{oxide.path} has no free {element} within `depth_A`. Raise that, or name another element.")
    return points


def _refuse_many(sites: Sized) -> None:
    if len(sites) > MAX_SITES:
        raise InputError(
            f"it has more than {MAX_SITES} distinct arrangements. Give some atoms by their indices, or lower `depth_A`."
        )
