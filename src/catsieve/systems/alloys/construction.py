"""How an alloy campaign's structures were built and recognised, for a paper's methods."""

from __future__ import annotations

from typing import TYPE_CHECKING

from catsieve.display import listed
from catsieve.geometry.hosts import STRETCH
from catsieve.records import Findings
from catsieve.systems.alloys.config import ClustersConfig, SurfacesConfig
from catsieve.systems.alloys.identify import TOUCHING
from catsieve.systems.alloys.keys import BARE

if TYPE_CHECKING:
    from catsieve.systems.alloys.surfaces import SurfaceSystem
    from catsieve.systems.alloys.system import AlloySystem, ClusterSystem

_MOST_NAMED = 8


def of_cluster(system: ClusterSystem) -> str:
    given, atoms = system.config.shape, system.shape.size
    if given.file:
        shape = f"had the shape of the {atoms} atoms in {given.file.name}"
    elif given.icosahedron:
        shape = f"were Mackay icosahedra of {atoms} atoms"
    elif given.octahedron:
        shape = "were octahedra of {} atoms (ASE's length {} and cutoff {})".format(atoms, *given.octahedron)
    else:
        shape = "were decahedra of {} atoms (ASE's p = {}, q = {} and r = {})".format(atoms, *given.decahedron or ())
    return f"The clusters {shape}, with starting bonds interpolated between the pure metals'. {_candidates(system)}"


def of_surface(system: SurfaceSystem, findings: Findings) -> str:
    config, shape = system.config, system.shape
    if isinstance(config, ClustersConfig) and config.shape.supported:
        host = f"The cluster of {shape.size} atoms and its fixed support came from {config.shape.supported.name}"
    elif isinstance(config, SurfacesConfig) and config.slab:
        host = f"The slab came from {config.slab.name}, and {shape.size} of its atoms, from the top, were alloyed"
    else:
        assert isinstance(config, SurfacesConfig)
        facet, (wide, deep, layers) = config.facet or "fcc111", config.size
        host = f"The slabs were {facet[:3]}({facet[3:]}), with {layers} layers of {wide}×{deep} atoms"
        if len(shape.spectators):
            host += f", alloyed down to layer {shape.size // (wide * deep)} over {' or '.join(config.host)}"
    sentences = [f"{host}.", f"There were {system.vacuum_A:.3g} Å of vacuum."]
    if system.lattices:
        rule = "its host's" if any(system.codec.hosts) else "the mean of its atoms' (Vegard's law)"
        sentences.append(f"A slab's lattice constant was {rule}: {listed(system.lattices.in_words(findings))}.")
    return " ".join([*sentences, _candidates(system)])


def _candidates(system: AlloySystem) -> str:
    names = list(system.chemistry.compositions)
    compositions = listed(names) if len(names) <= _MOST_NAMED else f"{len(names):,} of {listed(system.metals)}"
    modes = [system.modes[mode].name for mode in system.searched if mode != BARE]
    sites = f", with one adsorbate on any site in the modes {listed(modes)}" if modes else ""
    desorbed = f", or if the adsorbate lay beyond {TOUCHING:g} sums of radii or had lost a bond" if modes else ""
    return (
        f"The compositions were {compositions}. Any arrangement of their atoms was a candidate{sites}. A result was "
        f"left out if a distance between first or second metal neighbours had changed by a factor of {STRETCH:g}"
        f"{desorbed}."
    )
