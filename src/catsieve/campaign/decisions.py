"""What the user has decided about single results and jobs. Decisions are rows of the store, and travel with it."""

import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from catsieve.records import Result

Kind = Literal["exclude", "confirm", "request", "undo"]


@dataclass(frozen=True)
class Decision:
    result: str
    """Its id. For a request, `KEY` or `KEY/FOLLOW-UP`."""
    kind: Kind
    because: str
    made_at_s: float

    def row(self) -> Result:
        """As a released job, which nothing ranks or charges for."""
        extras = {"decision": self.kind, "result": self.result}
        return Result(
            f"d{uuid.uuid4().hex[-15:]}", "released", {}, self.because, extras=extras, finished_at_s=self.made_at_s
        )


def is_decision(row: Result) -> bool:
    return row.status == "released" and "decision" in row.extras


def latest_decisions(rows: Iterable[Result]) -> dict[str, Decision]:
    """By the id of the result, from rows in the order of finishing."""
    return {
        row.extras["result"]: Decision(row.extras["result"], row.extras["decision"], row.reason, row.finished_at_s)
        for row in rows
        if is_decision(row)
    }


def decide(result: str, kind: Kind, because: str, earlier: Decision | None) -> Decision:
    """A decision that comes after the earlier one, even if that was made by a clock that runs ahead."""
    return Decision(result, kind, because, max(time.time(), earlier.made_at_s + 0.001 if earlier else 0.0))
