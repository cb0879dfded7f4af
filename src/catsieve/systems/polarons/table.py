"""Metals on ceria in energy tables, by their keys."""

from collections.abc import Sequence

from catsieve.systems.polarons.ceria.keys import ceria_site, state_of
from catsieve.systems.polarons.ceria.system import Ceria
from catsieve.systems.polarons.config import CeriaConfig


def system_of_keys(keys: Sequence[str]) -> Ceria | None:
    """The first key's slab, with the metals that the keys name."""
    states = [state for key in keys if (state := state_of(key))]
    if not states:
        return None
    slab = ceria_site(states[0].site).slab
    metals = tuple(sorted({state.metal for state in states}))
    return Ceria(
        CeriaConfig.model_validate({"metals": metals, "facet": slab.facet, "cell": "{}x{}".format(*slab.repeats)})
    )
