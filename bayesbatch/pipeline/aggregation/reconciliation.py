"""Counts the rows of a table that were read, used and left out, and collects the issues that say why."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.faults import Faults
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.table import Batch, Roles, RowFault
from bayesbatch.pipeline.aggregation.convention import Figures, Rules

READ, USED = "read", "used"
_BAD_ROWS = "bad rows: "


def bad_rows(code: Code) -> str:
    """The name of the Reconciliation item for rows with a fault."""
    return f"{_BAD_ROWS}{code.slug}"


class Reconciliation:
    def __init__(self, roles: Roles, rules: Rules) -> None:
        self._roles, self._rules, settings = roles, rules, rules.settings
        self.tallies: dict[str, Floats] = defaultdict(lambda: np.zeros(3), {READ: np.zeros(3), USED: np.zeros(3)})
        """Rows, exposure and actual, for each item of Reconciliation."""
        self.skipping = settings.bad_rows == "skip"
        self._skip = settings.remedy("bad_rows", "skip")
        self._faults, self._notes = Faults("warning" if self.skipping else "error"), Faults("warning")
        self._issues: list[Issue] = []

    def enter(self, item: str, figures: Figures, mask: Bools | None = None) -> None:
        """Add the masked rows, or all rows, to an item."""
        if mask is None or mask.any():
            self.tallies[item] += figures.tally(mask)

    def enter_rows(self, item: str, batch: Batch, mask: Bools | None = None) -> None:
        """`enter`, for every period of a wide layout."""
        for measure in self._roles.measures if mask is None or mask.any() else ():
            self.enter(item, Figures.of(batch, measure, self._rules), mask)

    def enter_unparsed(self, batch: Batch) -> None:
        """Count the notes and ragged rows that the reader left out of a batch, and keep its issues."""
        self._issues += batch.issues
        self._notes.add_notes(batch)
        self._faults.add_ragged(batch, self._advice)
        for item, rows in (("notes", batch.notes), (bad_rows(Code.FIELD_COUNT), batch.ragged)):
            for each in (READ, item) if rows else ():
                self.tallies[each][0] += len(rows)

    def report(self, batch: Batch, faults: Iterable[RowFault]) -> list[RowFault]:
        """Record the faults that at least one row has, and return those."""
        found = [fault for fault in faults if fault.mask.any()]
        for fault in found:
            advice = self._advice(fault.remedy, fault.skippable)
            self._faults.add_where(fault.code, batch, fault.mask, fault.column, fault.describe, advice)
        return found

    def count(self, code: Code) -> float:
        """How many rows were left out for a fault."""
        return float(self.tallies.get(bad_rows(code), np.zeros(3))[0])

    @property
    def sound(self) -> bool:
        """Whether no row so far is one that stops the run."""
        return self.skipping or not any(item.startswith(_BAD_ROWS) for item in self.tallies)

    def issues(self) -> list[Issue]:
        return [*self._issues, *self._faults.issues(), *self._notes.issues()]

    def _advice(self, remedy: str, skippable: bool = True) -> str:
        if self.skipping:
            return f"The row was left out. {remedy}."
        offers_a_choice = ". " in remedy or remedy.startswith("If ")
        return f"{remedy}." if offers_a_choice or not skippable else f"{remedy}, or {self._skip}."
