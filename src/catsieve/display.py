"""Answers as people read them: data frames, tables in a notebook, numbers with their errors and lists."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import fields
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd

ROWS_SHOWN = 60


class Tabular:
    """An answer whose main part is a list of dataclasses, in the field that `ROWS` names."""

    ROWS: ClassVar[str]

    def rows(self) -> Sequence[Any]:
        """The dataclasses or dicts that make up the table."""
        return getattr(self, self.ROWS) or ()

    def to_frame(self) -> pd.DataFrame:
        """The table as a pandas frame."""
        import pandas as pd

        return pd.DataFrame([row if isinstance(row, dict) else _shown_fields(row) for row in self.rows()])

    def _repr_html_(self) -> str:
        # A number must not be shown without what is known to be wrong with it.
        remarks = [getattr(self, "caveat", ""), getattr(self, "stop", ""), *getattr(self, "notes", ())]
        table = self.to_frame().to_html(max_rows=ROWS_SHOWN, na_rep="", index=False)
        return table + "".join(f"<p>{escape(remark)}</p>" for remark in remarks if remark)


def _shown_fields(row: Any) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(row) if field.repr}


def with_error(value: float, sigma: float, sign: str = "") -> str:
    """Both to the decimal of the error's second digit, as in 0.60 ± 0.19. `sign` is "+" to show a plus."""
    decimals = max(1 - math.floor(math.log10(sigma)), 0) if 0 < sigma < math.inf else 3
    return f"{value:{sign}.{decimals}f} ± {sigma:.{decimals}f}"


def listed(items: Sequence[str]) -> str:
    """As in a sentence: A, B and C."""
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def amount(value: float) -> str:
    """With two decimals, or two digits where those would show a small amount as none."""
    return f"{value:,.2f}" if value >= 0.01 or not value else f"{float(f'{value:.2g}'):.10f}".rstrip("0")


def counted(count: int, noun: str) -> str:
    """As in `1 group` and `1,200 groups`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
