"""What the energy of a defect is measured against: the perfect oxide, and a source for each atom that comes or goes.

    E = E(with the defect) − E(perfect) − Σ n μ

for n atoms more of an element. μ is half of O₂, H₂ or N₂, or an atom of the bulk metal or the free atom. The oxide's
own cation goes to the bulk oxide in O₂, where there is one. An adsorbate comes from its gas.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from ase.data import atomic_numbers, chemical_symbols, ground_state_magnetic_moments

from catsieve.chemistry.config import ChemistryConfig
from catsieve.chemistry.species import Chemistry
from catsieve.elements import NON_METALS
from catsieve.errors import InputError
from catsieve.geometry.config import GasConfig
from catsieve.geometry.neighbours import widths_A
from catsieve.method import method_of
from catsieve.records import Findings, Job, Outcome, Pick, Recipe, Stage, Structure
from catsieve.systems.polarons.bulks import BulkOxide, bulk_key, bulk_metal, bulk_metal_recipe, is_bulk_metal
from catsieve.systems.polarons.identify import unchanged
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.oxide import O, Site
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.polarons.state import PolaronState

BOX_A = 12.0
# Unequal edges let an open shell of an atom take its lowest, non-spherical shape.
ATOM_BOX_A = np.diag([12.0, 12.5, 13.0])
LONE_A = 6.0
PRESET = "oxide-molecule"


class _LackingError(Exception):
    """An element has no source. The text says what the user can give."""


class ReferenceStates:
    """The keys, recipes and amounts of all references but the oxide's own.

    Args:
        space: Its defects decide which elements need a source.
        bulk_oxide: Where the cation goes, if anywhere. It may be the space's own oxide.
        gases: The user's, beside the shipped ones.
    """

    def __init__(self, space: PolaronSpace, bulk_oxide: BulkOxide | None, gases: Sequence[GasConfig] = ()) -> None:
        self._space, self.bulk_oxide, self._gases = space, bulk_oxide, tuple(gases)
        self._own_bulk = bulk_oxide if bulk_oxide and bulk_oxide.key != space.clean_key else None
        changed = {symbol for site in space.sites for symbol in _gained("", site)}
        metals = sorted({*METALS, *changed}.difference(NON_METALS))
        self._bulks = {bulk_key(metal): metal for metal in metals}
        self._atoms = {f"atom_{metal}": metal for metal in metals}

    def description(self, key: str) -> str:
        """Empty for a key that is none of these references."""
        if key in self._bulks:
            return f"bulk {self._bulks[key]}"
        if key in self._atoms:
            return f"a free {self._atoms[key]} atom"
        if self._own_bulk and key == self._own_bulk.key:
            return f"bulk {key.removeprefix('bulk_').partition('-')[0]}"
        gas = self._chemistry.gas(key) if key.startswith("gas_") else None
        return f"{gas.name} gas" if gas else ""

    def recipe(self, job: Job, start: Structure | None) -> Recipe:
        if self._own_bulk and job.key == self._own_bulk.key:
            return self._own_bulk.recipe
        if job.key in self._atoms:
            number = atomic_numbers[self._atoms[job.key]]
            atom = Structure(np.array([number]), ATOM_BOX_A.sum(0)[None] / 2, ATOM_BOX_A, np.zeros(1, dtype=bool))
            return Recipe(
                PRESET, atom, (Stage("static", "static", moments_muB=ground_state_magnetic_moments[[number]]),)
            )
        if job.key not in self._bulks:
            return replace(self._chemistry.gas_recipe(job, start, BOX_A), preset=PRESET)
        if recipe := bulk_metal_recipe(self._bulks[job.key]):
            return recipe
        raise InputError(
            f"There is no built-in cell for {job.key}. Calculate it yourself, import the folder, "
            "and name the result under `references` in campaign.yaml."
        )

    def identify(self, structure: Structure, asked: str) -> Outcome | None:
        symbols = {chemical_symbols[number] for number in structure.numbers}
        if symbols <= set(NON_METALS):
            return self._chemistry.identify_gas(structure, asked if asked.startswith("gas_") else "")
        key, metal = None, min(symbols)
        if self._own_bulk and self._own_bulk.fits(structure):
            key = self._own_bulk.key
        elif len(symbols) == 1 and bulk_key(metal) in self._bulks and abs(np.linalg.det(structure.cell_A)) > 1:
            lone = len(structure.numbers) == 1 and widths_A(structure.cell_A).min() > LONE_A
            key = f"atom_{metal}" if lone else bulk_key(metal) if is_bulk_metal(structure) else None
        return Outcome(unchanged(key, asked), key) if key else None

    def amounts(self, state: PolaronState, findings: Findings) -> Mapping[str, float] | str:
        """How much of each reference a state's energy subtracts, the perfect oxide first; or what is lacking."""
        gained, adsorbate = _gained(state.metal, state.site), state.site.adsorbate
        amounts = defaultdict[str, float](float, {self._space.clean_key: 1.0})
        try:
            for symbol, count in gained.items():
                for key, share in self._source(symbol, findings).items():
                    amounts[key] += count * share
        except _LackingError as lacking:
            return str(lacking)
        if adsorbate:
            if (reaction := self._chemistry.adsorption(adsorbate.adsorbate)) is None:
                return f"a gas for {adsorbate.adsorbate}, under `gases`"
            for name, amount in reaction.change.items():
                if not name.endswith("*"):
                    amounts[self._chemistry.gases[name].key] -= amount
        return {key: amount for key, amount in amounts.items() if abs(amount) > 1e-9}

    def picks(self, states: Sequence[PolaronState], findings: Findings) -> Iterator[Pick]:
        """The references that these states need, and that are not known yet."""
        for state in states:
            amounts = self.amounts(state, findings)
            purpose = "adsorption" if state.site.is_adsorption else "formation"
            for key in () if isinstance(amounts, str) else amounts:
                if key not in findings.references and (key not in self._bulks or bulk_metal(self._bulks[key])):
                    what = self.description(key) or f"the bare {'slab' if state.site.oxide.crystal.is_slab else 'cell'}"
                    yield Pick(Job(key, "reference"), f"{what}, for {purpose} energies")

    def _source(self, symbol: str, findings: Findings) -> dict[str, float]:
        """The references that make one atom."""
        space, number, chosen = self._space, atomic_numbers[symbol], self._space.config.metal_reference
        if symbol in NON_METALS:
            for gas in self._chemistry.gases.values():
                if (gas.molecule.numbers == number).all():
                    return {gas.key: 1 / len(gas.molecule.numbers)}
            raise _LackingError(f"a gas of {symbol} alone, under `gases`")
        if symbol == space.oxide.cation.symbol:
            if oxide := self.bulk_oxide:
                numbers = _numbers_of(oxide.key, findings, oxide.structure.numbers)
                cations, oxygen = int((numbers == number).sum()), int((numbers == O).sum())
                return {oxide.key: 1 / cations, self._chemistry.gases["O2"].key: -oxygen / cations / 2}
            label = next(iter(findings.labels.values()), None)
            if chosen is None and label and symbol in method_of(label.result.settings).hubbard:
                raise _LackingError(f"a bulk oxide of {symbol} under `bulk`, as the metal cannot have the oxide's U")
        if chosen == "atom":
            return {f"atom_{symbol}": 1.0}
        if symbol not in METALS and bulk_metal(symbol) is None:
            raise _LackingError(f"a cell of bulk {symbol}; set `metal_reference: atom`")
        return {bulk_key(symbol): 1 / len(_numbers_of(bulk_key(symbol), findings, np.array([number])))}

    @cached_property
    def _chemistry(self) -> Chemistry:
        modes = [site.adsorbate for site in self._space.sites if site.adsorbate]
        return Chemistry(ChemistryConfig(gases=self._gases), {one.adsorbate: one.molecule.numbers for one in modes}, {})


def _gained(metal: str, site: Site) -> dict[str, int]:
    """How many atoms of each element a site has more than the perfect oxide, without its adsorbate."""
    numbers = site.oxide.crystal.numbers
    gained = Counter(site.replaced.values())
    gained.subtract(chemical_symbols[numbers[point]] for point in (*site.removed, *site.replaced))
    if site.place_A is not None and (added := site.added or metal):
        gained[added] += 1
    return {symbol: count for symbol, count in gained.items() if count}


def _numbers_of(key: str, findings: Findings, usual: np.ndarray) -> np.ndarray:
    """The atoms of a reference's result, which may be of another cell than the one built."""
    seen = findings.references.get(key)
    return seen.result.structure.numbers if seen and seen.result.structure else usual
