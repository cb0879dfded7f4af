"""The preset's keys. Each holds all that is needed to build its structure, and reads the same in every campaign."""

import re
from functools import lru_cache

from catsieve.systems.polarons.ceria.sites import CeriaSite, site_named, standard_sites
from catsieve.systems.polarons.ceria.slabs import Slab, slab_of
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.oxide import Site
from catsieve.systems.polarons.state import PolaronState, parse

BULK_CERIA = "bulk_CeO2"


@lru_cache(maxsize=200_000)
def state_of(key: str) -> PolaronState | None:
    """The state that a key names; None for a reference and for anything that is no key."""
    return parse(key, site_of)


def known_state(key: str) -> PolaronState:
    """The state of a key that is known to name one."""
    state = state_of(key)
    assert state is not None, key
    return state


def ceria_site(site: Site) -> CeriaSite:
    """The site of a state that is known to be of the preset."""
    assert isinstance(site, CeriaSite), site.name
    return site


def site_of(metal: str, site: str, slab: str) -> CeriaSite | None:
    """From these parts of a key."""
    return _site(site, slab) if metal in METALS else None


def bare_key(site: Site) -> str:
    """The key of a site's surface without the metal."""
    return site.bare_key()


def clean_key(slab: Slab) -> str:
    """The key of the unreconstructed slab, which is the reference of every site."""
    return next(iter(standard_sites(slab).values())).bare_key()


def bare_of(key: str) -> CeriaSite | None:
    """A site whose surface is that of a bare slab's key."""
    match = re.fullmatch("bare_([^_]+)_(.+)", key.replace("_clean_", "_top_"))
    site = match and _site(match[1], match[2])
    return site if site and site.bare_key() == key else None


def _site(name: str, slab: str) -> CeriaSite | None:
    match = re.fullmatch("(100|110|111)-([2-4])x([2-4])", slab)
    return site_named(slab_of(match[1], (int(match[2]), int(match[3]))), name) if match else None
