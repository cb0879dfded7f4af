"""The defects of campaign.yaml in the oxide of a file."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from ase.data import atomic_numbers

from catsieve.errors import InputError, nearest
from catsieve.geometry.crystals import Overlay
from catsieve.geometry.molecules import Mode, known_modes
from catsieve.records import Structure
from catsieve.systems.polarons.config import Defect, PolaronsConfig
from catsieve.systems.polarons.defects.host import FileOxide
from catsieve.systems.polarons.defects.matching import match_among
from catsieve.systems.polarons.defects.sites import SAME_SEAT_A, sites_of
from catsieve.systems.polarons.matching import SiteMatch
from catsieve.systems.polarons.oxide import Site
from catsieve.systems.polarons.space import PolaronSpace, Scope
from catsieve.systems.polarons.state import PolaronState


class DefectSpace(PolaronSpace):
    """A group is one defect, with all its sites and numbers of polarons."""

    config: PolaronsConfig
    oxide: FileOxide
    most_pooled = 30_000

    def __init__(self, config: PolaronsConfig) -> None:
        super().__init__()
        self.config, self.oxide = config, FileOxide(config)
        if config.depth_A is not None and not self.oxide.crystal.is_slab:
            raise InputError(
                f"depth_A: {config.slab} has no vacuum, and so no surface to measure from. Remove the key."
            )
        self._check_moments()
        self._within = self.oxide.within(config.depth_A)
        self._names: dict[Site, str] = {}
        self._named: dict[tuple[str, str], Site] = {}
        self._of_composition = defaultdict[bytes, list[tuple[str, Site]]](list)
        self.scopes: dict[tuple[str, Site], Scope] = {}
        for name, defect in config.defects.items():
            try:
                self._add(name, defect)
            except InputError as error:
                raise InputError(f"defects.{name}: {error}") from None
        perfect = Site(oxide=self.oxide, name="clean", points=np.arange(len(self.oxide.crystal.numbers)))
        self.clean = PolaronState("", perfect, (), 0)
        unchanged = any(not len(site.changed_A) for site in self.sites)
        self.is_perfect = not (unchanged or self.oxide.excess_electrons)
        """False for a file with a defect of its own, which has no one state to measure against."""
        if not unchanged:
            self._of_composition[_composition(self.oxide.crystal.numbers)].append(("", perfect))

    def group(self, metal: str, site: Site) -> str:
        return self._names[site]

    def site_name(self, site: Site) -> str:
        return site.name

    def _site_of(self, metal: str, site: str, oxide: str) -> Site | None:
        return self._named.get((metal, site)) if oxide == self.oxide.name else None

    def _has_the_atoms(self, numbers: np.ndarray) -> bool:
        return _composition(numbers) in self._of_composition

    def _match(self, structure: Structure, overlay: Overlay) -> SiteMatch:
        return match_among(self._of_composition[_composition(structure.numbers)], structure, overlay)

    def _add(self, name: str, defect: Defect) -> None:
        metal, sites = sites_of(self.oxide, defect, self._within, self._mode(defect.adsorbate))
        rivals = self._of_composition[_composition(sites[0].structure(atomic_numbers.get(metal)).numbers)]
        for site in sites:
            if twin := next((other for _, other in rivals if _are_alike(site, other)), None):
                raise InputError(
                    f"by symmetry, its site {site.name} is {twin.name} of defects.{self._names[twin]}. Remove one: "
                    "`electrons` takes a list."
                )
            points = site.cations[self._within[site.cations]]
            if max(site.electrons) > len(points):
                raise InputError(
                    f"{max(site.electrons)} electrons need as many {self.oxide.cation.symbol}, and {len(points)} are "
                    "free to move and within `depth_A`. Raise that, or lower `electrons`."
                )
            self.scopes[metal, site] = Scope(site.electrons, points, site.electrons, points)
            self._names[site], self._named[metal, site.name] = name, site
        rivals += [(metal, site) for site in sites]

    def _mode(self, adsorbate: str | None) -> Mode | None:
        if adsorbate is None:
            return None
        modes = {mode.adsorbate: mode for mode in known_modes(self.config.adsorbates, ()) if mode.site == "atop"}
        if adsorbate not in modes:
            raise InputError(
                f"adsorbate: '{adsorbate}' is not one of {', '.join(modes)}. {nearest(adsorbate, modes)} "
                "Give your own under `adsorbates`."
            )
        return modes[adsorbate]


def _composition(numbers: Sequence[int] | np.ndarray) -> bytes:
    return np.bincount(numbers).tobytes()


def _are_alike(site: Site, other: Site) -> bool:
    """Of two sites of one composition, whether an operation takes one to the other."""
    crystal, changed = site.oxide.crystal, [*site.removed, *site.replaced]
    same_parts = (len(changed), site.place_A is None) == (
        len(other.removed) + len(other.replaced),
        other.place_A is None,
    )
    if not same_parts or (site.adsorbate and site.adsorbate.name) != (other.adsorbate and other.adsorbate.name):
        return False
    operations = np.flatnonzero((other.numbers[crystal.symmetry.images[:, changed]] == site.numbers[changed]).all(1))
    if site.place_A is None or other.place_A is None:
        return bool(len(operations))
    return bool(
        (crystal.distances_A(crystal.symmetry.move(site.place_A, operations), other.place_A) < SAME_SEAT_A).any()
    )
