"""The transition metals: their figures, how many electrons each can give, and the spins that it starts with."""

from collections.abc import Mapping
from dataclasses import dataclass

from ase.data import atomic_numbers, chemical_symbols

from catsieve.elements import figures
from catsieve.systems.polarons.config import MAX_POLARONS, STUDIED

# Unpaired electrons by the number of valence electrons left. The first is the likeliest.
_SPINS_3D = {11: (1,), 10: (0, 2), 9: (1, 3), 8: (2,), 7: (3, 1), 6: (2, 4, 0), 5: (3, 1)}
_SPINS_4D_5D = {11: (1,), 10: (0,), 9: (1,), 8: (0, 2), 7: (1,), 6: (2, 0), 5: (1, 3)}
_IONISATIONS = ("ionization_energy_eV", "ie2_eV", "ie3_eV", "ie4_eV")


@dataclass(frozen=True)
class Metal:
    symbol: str
    number: int
    group: int
    period: int
    figures: Mapping[str, float]
    """The columns of data/elements.csv; NaN where there is no source."""

    @property
    def highest_state(self) -> int:
        """The highest oxidation state that an oxide can give it. Group 12 keeps its full d shell."""
        return 2 if self.group == 12 else min(self.group, 6)

    @property
    def most_polarons(self) -> int:
        """As a single atom on the ceria preset."""
        return min(self.highest_state, MAX_POLARONS)

    def possible_spins(self, oxidation_state: int) -> range:
        """What the valence electrons left can do in six s and d orbitals."""
        left = self.group - oxidation_state
        return range(left % 2, min(left, 12 - left) + 1, 2)

    def usual_spins(self, oxidation_state: int, ligands: int) -> tuple[int, ...]:
        """The plausible numbers of unpaired electrons, the likeliest first."""
        left = self.group - oxidation_state
        if self.symbol in STUDIED and left in _SPINS_3D:
            if self.period > 4:
                return _SPINS_4D_5D[left]
            # Square-planar d8 is closed-shell.
            return (0,) if (left, ligands) == (8, 4) else _SPINS_3D[left]
        # Oxygen is a weak field for 3d, and so is any field for up to three electrons; else they pair.
        rising = tuple(range(left % 2, max(min(left, 10 - left), left % 2) + 1, 2))
        return rising[::-1][:3] if self.period == 4 or left <= 3 else rising[:2]

    def ionisation_eV(self, electrons: int) -> float:
        """What it costs the free atom to give that many, up to four."""
        return sum(self.figures[name] for name in _IONISATIONS[: max(electrons, 0)])


def _metal(symbol: str) -> Metal:
    known = figures(symbol)
    return Metal(symbol, atomic_numbers[symbol], int(known["group"]), int(known["period"]), known)


# The table has the higher ionisation energies of the transition metals alone.
METALS = {symbol: _metal(symbol) for symbol in chemical_symbols[1:] if figures(symbol)["ie2_eV"] > 0}
