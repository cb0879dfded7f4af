"""Each metal on each site of one ceria slab."""

import re
from dataclasses import replace

import numpy as np
from ase.data import chemical_symbols

from catsieve.errors import InputError, nearest
from catsieve.geometry.crystals import Overlay
from catsieve.records import Structure
from catsieve.systems.polarons.ceria.keys import bare_of, site_of
from catsieve.systems.polarons.ceria.matching import match_on
from catsieve.systems.polarons.ceria.sites import site_of_pattern, standard_sites
from catsieve.systems.polarons.ceria.slabs import CE, slab_of
from catsieve.systems.polarons.config import LATTICE_A, CeriaConfig
from catsieve.systems.polarons.matching import SiteMatch
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.oxide import O, Site
from catsieve.systems.polarons.space import PolaronSpace, Scope
from catsieve.systems.polarons.state import PolaronState


class CeriaSpace(PolaronSpace):
    """A group is one metal on one site."""

    config: CeriaConfig

    def __init__(self, config: CeriaConfig) -> None:
        super().__init__()
        self.config, self.md = config, config.md
        a, b = (config.cell or ("2x2" if config.facet == "110" else "3x3")).split("x")
        self.oxide = self.slab = slab = slab_of(config.facet, (int(a), int(b)))
        self._names = self._name_sites()
        self.clean = PolaronState("", next(iter(self._names)), (), 0)
        sites = self._choose_sites()
        self._check_metals()
        self._check_moments()
        starts = range(config.polarons + 1), np.arange(slab.upper_ce if config.subsurface else slab.surface_ce)
        self.scopes = {
            (metal, site): Scope(*starts, range(self.most_polarons(metal) + 1), site.cations)
            for metal in config.metals
            for site in sites
        }

    def site_name(self, site: Site) -> str:
        return self._names.get(site, site.name)

    def group(self, metal: str, site: Site) -> str:
        return f"{metal}-{self.site_name(site)}"

    def most_polarons(self, metal: str) -> int:
        return METALS[metal].most_polarons if self.config.max_polarons is None else self.config.max_polarons

    def bare(self, key: str) -> PolaronState | None:
        site = bare_of(key)
        return PolaronState("", site, (), 0) if site and site.slab is self.slab else None

    def structure(self, state: PolaronState) -> Structure:
        return self.slab.crystal.resized(state.structure(), self.config.lattice_A / LATTICE_A, self.config.vacuum_A)

    def _site_of(self, metal: str, site: str, oxide: str) -> Site | None:
        return site_of(metal, site, oxide) if oxide == self.slab.name else None

    def _has_the_atoms(self, numbers: np.ndarray) -> bool:
        others = [chemical_symbols[number] for number in numbers[(numbers != CE) & (numbers != O)]]
        whole = len(numbers) - len(others) == 3 * (numbers == CE).sum() == self.slab.atoms
        return whole and len(others) <= 1 and METALS.keys() >= set(others)

    def _match(self, structure: Structure, overlay: Overlay) -> SiteMatch:
        return replace(match_on(self.slab, structure, overlay), vacuum_A=self.config.vacuum_A)

    def _name_sites(self) -> dict[Site, str]:
        names: dict[Site, str] = {site: name for name, site in standard_sites(self.slab).items()}
        for name, pattern in self.config.patterns.items():
            try:
                if not self.slab.layout.vacant:
                    raise InputError("only (100) has oxygen that can move. Remove it, or set `facet: 100`.")
                if not re.fullmatch(r"\w[\w-]{0,29}", name) or name.casefold() in map(str.casefold, names.values()):
                    raise InputError("give it a name of its own, of up to 30 letters, digits and hyphens.")
                if (site := site_of_pattern(self.slab, pattern)) in names:
                    raise InputError(f"by symmetry it is the site {names[site]}. Remove it, and use that.")
            except InputError as error:
                raise InputError(f"patterns.{name}: {error}") from None
            names[site] = name
        return names

    def _choose_sites(self) -> tuple[Site, ...]:
        by_name = {name.casefold(): site for site, name in self._names.items()}
        for name in self.config.sites or ():
            if name.casefold() not in by_name:
                known = self._names.values()
                raise InputError(
                    f"sites: ({self.slab.facet}) has {', '.join(known)}, not '{name}'. {nearest(name, known)}"
                )
        return tuple(dict.fromkeys(by_name[name.casefold()] for name in self.config.sites or by_name))

    def _check_metals(self) -> None:
        config = self.config
        for symbol in config.metals:
            if symbol not in METALS:
                raise InputError(f"{symbol} is not a transition metal. Choose from {', '.join(METALS)}.")
        if config.max_polarons is not None and config.max_polarons < config.polarons:
            raise InputError(
                f"`max_polarons` is {config.max_polarons}, below the {config.polarons} of `polarons`. Raise it."
            )
        for symbol in config.metals:
            metal, most = METALS[symbol], max(config.polarons, self.most_polarons(symbol))
            if most > metal.most_polarons:
                raise InputError(
                    f"{symbol} can give {metal.most_polarons} electrons, not {most}. "
                    "Lower `polarons` and `max_polarons`."
                )
