"""The reducible cations of data/cations.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from ase.data import atomic_numbers

from catsieve.errors import InputError
from catsieve.files import DATA

_RAISED = str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻")


@dataclass(frozen=True)
class Cation:
    """An ion of the perfect oxide. With one electron more it is a polaron."""

    symbol: str
    charge: int
    unpaired: int
    reduced_unpaired: int
    hubbard_eV: float

    @property
    def number(self) -> int:
        return atomic_numbers[self.symbol]

    @property
    def ion(self) -> str:
        return ion_name(self.symbol, self.charge)

    @property
    def reduced_ion(self) -> str:
        return ion_name(self.symbol, self.charge - 1)


def cation_of(symbol: str, charge: int | None = None) -> Cation:
    """The listed ion with the lowest charge of at least `charge`, or else the highest; by default the usual one."""
    if symbol not in _table():
        raise InputError(
            f"cation: {symbol} is not listed as reducible. Choose from {', '.join(_table())}, "
            f"or add a row to {DATA / 'cations.toml'}."
        )
    row = _table()[symbol]
    unpaired = {int(ion): count for ion, count in row["unpaired"].items()}
    reducible = [ion for ion in unpaired if ion - 1 in unpaired]
    least = row["usual"] if charge is None else charge
    chosen = min((ion for ion in reducible if ion >= least), default=max(reducible))
    return Cation(symbol, chosen, unpaired[chosen], unpaired[chosen - 1], row["hubbard_eV"])


def ion_name(symbol: str, charge: int) -> str:
    """Such as Pt⁰, Ag⁺ or Ce³⁺."""
    digits = "" if abs(charge) == 1 else str(abs(charge))
    sign = "+" if charge > 0 else "-" if charge else ""
    return symbol + (digits + sign).translate(_RAISED)


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((DATA / "cations.toml").read_text("utf-8"))
