"""`catsieve mixing`: mixing energies, and their convex hull."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from catsieve.campaign.ledger import Ledger, open_ledger
from catsieve.chemistry.known import Known
from catsieve.chemistry.mixing import MixingPoint, mixing_points
from catsieve.commands.adsorption import forecast_of, objections
from catsieve.display import Tabular


@dataclass(frozen=True)
class Mixing(Tabular):
    ROWS = "points"

    method: str
    caveat: str
    points: Sequence[MixingPoint]
    missing: Sequence[str]
    notes: Sequence[str]


def mixing(folder: Path | str, method: str | None = None) -> Mixing:
    """(E − Σ xᵢEᵢ) per mixing atom for each group's best, where Eᵢ is the best of pure metal i.

    Args:
        folder: The campaign's folder.
        method: A Method that `status` lists, in place of the campaign's own.
    """
    return mixing_of(open_ledger(folder), method)


def mixing_of(ledger: Ledger, method: str | None = None) -> Mixing:
    name = ledger.method_name(method)
    known = Known(ledger.campaign.system, ledger.findings(name))
    points, missing = mixing_points(known, forecast_of(ledger, name))
    notes = objections(ledger, name)
    if unsure := sum(point.sigma_eV_per_atom is not None for point in points):
        notes.append(
            f"The search is not finished: {unsure} of {len(points)} values carry a ±, and the hull may change."
        )
    return Mixing(name, ledger.methods[name].caveat, points, missing, notes)
