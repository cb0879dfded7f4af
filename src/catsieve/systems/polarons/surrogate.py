"""What the surrogate is told: one process over all metals and defects, so that each result teaches every group."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from catsieve.features import Features, NamedColumns, Term
from catsieve.systems.polarons.metals import METALS
from catsieve.systems.polarons.oxide import Site
from catsieve.systems.polarons.space import PolaronSpace
from catsieve.systems.polarons.state import PolaronState

# Each smooth basis falls off beyond its range. Their weights, and so the shape of an interaction, are learnt.
RANGES_A = np.array([3.0, 5.0, 8.0])
# Strain, unlike charge, sets one shell of neighbours apart from the next.
SHELLS_A = np.arange(2.0, 9.1, 0.7)
SHELL_WIDTH_A = 0.45
LAYERS = 4
# The first guess at a placement is screened point charges, as wide as a polaron's distortion.
COULOMB_EV_A = 14.4 / 25
CORE_A = 3.0
# The first guess at an oxidation state is a parabola around the likeliest one.
HARDNESS_EV = 0.15
# In a 3d ion, ligand field and exchange are of one size, so either spin may lie lower, by up to an eV or more. The
# larger field of 4d and 5d ions favours low spin. More unpaired electrons than the d shell allows need one in s.
OTHER_SPIN_EV = 0.1
HIGHER_SPIN_OF_4D_5D_EV = 0.7
PROMOTION_EV = 1.8
SPIN_SPREAD_OF_4D_5D = 0.6

Blocks = dict[str, np.ndarray]
"""Columns by name, with one row for each state."""


@dataclass(frozen=True, eq=False)
class Placements:
    """Placements of equally many polarons. Each array runs over the placements first, and over the polarons next."""

    kinds: np.ndarray
    """One column for each class of cation in the perfect oxide, with 1 in that of the polaron."""
    layers: np.ndarray
    extra_anions: np.ndarray
    """How many more the cation binds than others of its class."""
    to_defects_A: np.ndarray
    """To each defect."""
    apart_A: np.ndarray
    """To each polaron; infinite to itself."""
    defect_charge: float

    def blocks(self) -> Blocks:
        """Sums over the polarons and over their pairs."""
        on_top = self.layers[..., None] == 0
        to_defects, pairs = _bases(self.to_defects_A), _bases(self.apart_A) / 2
        repulsion = (1 / np.hypot(self.apart_A, CORE_A)).sum(axis=(1, 2)) / 2
        attraction = self.defect_charge * (1 / np.hypot(self.to_defects_A, CORE_A)).sum(axis=(1, 2))
        smooth = len(RANGES_A)
        return {
            "coulomb_eV": COULOMB_EV_A * (repulsion - attraction),
            "kind": self.kinds.sum(axis=1),
            "layer": (np.minimum(self.layers, LAYERS - 1)[..., None] == np.arange(1, LAYERS)).sum(axis=1),
            "anions": self.extra_anions.sum(axis=1),
            "defect": to_defects[..., :smooth].sum(axis=1),
            "pair": pairs[..., :smooth].sum(axis=1),
            "defect_shell": to_defects[..., smooth:].sum(axis=1),
            "pair_shell": pairs[..., smooth:].sum(axis=1),
            "buried": np.concatenate([to_defects[..., :smooth], pairs[..., :smooth]], -1).sum(axis=1, where=~on_top),
        }


def _bases(distances_A: np.ndarray) -> np.ndarray:
    """The smooth bases and then the shells, summed over the last axis."""
    scaled = np.concatenate(
        [distances_A[..., None] / RANGES_A, (distances_A[..., None] - SHELLS_A) / SHELL_WIDTH_A], -1
    )
    return np.exp(-(scaled**2) / 2).sum(axis=-2)


ATOM = (
    *("composition", "metal", "site", "polarons", "centred_state", "ionisation", "charge_guess_eV"),
    *("spin", "other_spin", "spin_guess_eV"),
)
"""The columns that do not depend on where the polarons are. `placement` names a placement exactly."""


def features(blocks: Blocks, families: np.ndarray) -> Features:
    """From the blocks of `Placements`, `placement` and the columns of `ATOM`."""
    tables = {name: block if block.ndim > 1 else block[:, None] for name, block in blocks.items()}
    names = [name + f" {i}" * (table.shape[1] > 1) for name, table in tables.items() for i in range(table.shape[1])]
    owners = np.array([name.partition(" ")[0] for name in names])
    columns = NamedColumns({name: tuple(np.flatnonzero(owners == name).tolist()) for name in tables})
    return Features(np.hstack(list(tables.values())).astype(float), tuple(names), _terms(columns), families)


def _terms(columns: NamedColumns) -> tuple[Term, ...]:
    same, linear = columns.same, columns.linear
    placement = linear("layer", "anions", "defect", "pair")
    charge, other_spin = linear("centred_state"), linear("other_spin")
    return (
        Term("composition", 10.0, (same("composition", "metal"),), fitted=False),
        Term("site", 1.0, (same("site"),), fitted=False),
        Term("group", 1.0, (same("metal", "site"),), fitted=False),
        Term("guessed charge", 0.5, (linear("charge_guess_eV"),), weight=1.0),
        Term("charge", 0.5, (linear("centred_state", "ionisation"),)),
        Term("charge by site", 0.3, (charge, same("site"))),
        Term("charge by metal", 0.2, (charge, same("metal"))),
        Term("charge by group", 0.2, (charge, same("metal", "site"))),
        Term("oxidation state", 0.15, (same("polarons"),)),
        Term("oxidation state by metal", 0.08, (same("polarons", "metal"),)),
        Term("oxidation state by site", 0.08, (same("polarons", "site"),)),
        Term("oxidation state by group", 0.08, (same("polarons", "metal", "site"),)),
        # That the other spins of some ions lie high says nothing about the next ion, so these sizes are not learnt.
        Term("guessed spin", 0.1, (linear("spin_guess_eV"),), fitted=False, weight=1.0),
        Term("other spin", 0.35, (other_spin, same("polarons", "metal", "spin")), fitted=False),
        Term("other spin by site", 0.55, (other_spin, same("polarons", "metal", "spin", "site")), fitted=False),
        Term("guessed placement", 0.7, (linear("coulomb_eV"),), weight=1.0),
        Term("placement", 0.15, (placement,)),
        Term("class of cation", 0.08, (linear("kind"),)),
        Term("shells around the defect", 0.06, (linear("defect_shell"),)),
        Term("shells between polarons", 0.04, (linear("pair_shell"),)),
        Term("placement below the surface", 0.05, (linear("buried"),)),
        Term("placement by charge", 0.05, (placement, charge)),
        Term("placement by site", 0.03, (placement, same("site"))),
        Term("placement by metal", 0.02, (placement, same("metal"))),
        Term("exact placement", 0.03, (same("placement"),)),
    )


def describe(space: PolaronSpace, keys: Sequence[str]) -> Features:
    states = [space.known(key) for key in keys]
    alike: dict[tuple[object, int], list[int]] = defaultdict(list)
    for row, state in enumerate(states):
        alike[state.site, len(state.polarons)].append(row)
    parts = [_blocks(space, [states[row] for row in rows]) for rows in alike.values()]
    order = np.argsort(np.concatenate(list(alike.values())))
    blocks = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
    return features(blocks, np.array([state.metal or state.site.name for state in states]))


def _blocks(space: PolaronSpace, states: Sequence[PolaronState]) -> Blocks:
    """Of states with one site and one number of polarons."""
    site, oxide, n = states[0].site, space.oxide, len(states[0].polarons)
    distinct, which = np.unique(np.array([state.polarons for state in states], dtype=int), axis=0, return_inverse=True)
    cations = site.cations
    kinds = oxide.kinds[:, None] == np.unique(oxide.kinds[space.clean.site.cations])
    usual = site.coordination[cations] @ kinds[cations] / np.maximum(kinds[cations].sum(axis=0), 1)
    placements = Placements(
        kinds[distinct],
        oxide.layers[distinct],
        site.coordination[distinct] - kinds[distinct] @ usual,
        oxide.crystal.distances_A(oxide.crystal.positions_A[:, None], site.changed_A)[distinct],
        np.where(np.eye(n), np.inf, oxide.distances_A[distinct[:, :, None], distinct[:, None]]),
        defect_charge=n / max(len(site.changed_A), 1),
    )
    exact = np.array([crc32(repr((site.name, row)).encode()) for row in distinct.tolist()])
    blocks = {name: block[which.ravel()] for name, block in (placements.blocks() | {"placement": exact}).items()}
    examples = {(state.metal, state.spin): state for state in states}
    atoms = {kind: _atom(space, state) for kind, state in examples.items()}
    table = np.array([atoms[state.metal, state.spin] for state in states])
    return dict(zip(ATOM, table.T, strict=True)) | blocks


def _atom(space: PolaronSpace, state: PolaronState) -> tuple[float, ...]:
    """The charge and its cost are centred on a usual 2+, so that their terms leave the level of a group alone."""
    site, n = state.site, len(state.polarons)
    composition, name = _composition(site), crc32(site.name.encode())
    if not state.metal:
        return composition, 0, name, n, 0, 0, 0, 0, 0, 0
    metal, charge = METALS[state.metal], state.oxidation_state
    charging = charge - 2, metal.ionisation_eV(charge) / 30 - 1, charge_guess_eV(state.metal, site, n)
    return composition, metal.number, name, n, *charging, state.spin, *_other_spin(space, state)


def charge_guess_eV(metal: str, site: Site, polarons: int) -> float:
    """Lowest at half a unit of valence for each bond to oxygen (Pauling's second rule), up to the metal's usual one."""
    likeliest = min(len(site.ligands) / 2, METALS[metal].figures["oxidation_state"])
    return HARDNESS_EV * (site.oxidation_state(polarons) - likeliest) ** 2


def _composition(site: Site) -> int:
    """A number for the atoms of a site, without its metal."""
    adsorbate = site.adsorbate and site.adsorbate.adsorbate
    return crc32(np.bincount(site.numbers).tobytes() + f"{site.added} {adsorbate}".encode())


def _other_spin(space: PolaronSpace, state: PolaronState) -> tuple[float, float]:
    """How uncertain the state's distance from the usual spin is, and a guess at that distance in eV."""
    metal, (usual, *_) = METALS[state.metal], space.spins(state.metal, state.site, len(state.polarons)) or (state.spin,)
    if state.spin == usual:
        return 0, 0
    left, heavy = metal.group - state.oxidation_state, metal.period > 4
    if state.oxidation_state and state.spin > min(left, 10 - left):
        return SPIN_SPREAD_OF_4D_5D, PROMOTION_EV
    guess_eV = HIGHER_SPIN_OF_4D_5D_EV if heavy and state.spin > usual else OTHER_SPIN_EV
    return SPIN_SPREAD_OF_4D_5D if heavy else 1, guess_eV
