"""Reconciliation for every row of a table: how many were read, used and left out, and the issues that say why."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.faults import Faults
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch
from bayesbatch.pipeline.aggregation.checks import Fault
from bayesbatch.pipeline.aggregation.convention import Figures

READ, USED = "read", "used"
_UNREADABLE = (Code.NOT_A_NUMBER, Code.BLANK_NUMBER, Code.FIELD_COUNT)


def bad_rows(code: Code) -> str:
    """The item of Reconciliation for rows with a fault."""
    return f"bad rows: {code.slug}"


class Reconciliation:
    def __init__(self, settings: Settings) -> None:
        self.tallies: dict[str, Floats] = defaultdict(lambda: np.zeros(3), {READ: np.zeros(3), USED: np.zeros(3)})
        """Rows, exposure and actual, for each item of Reconciliation."""
        self.skipping = settings.bad_rows == "skip"
        self._skip = settings.remedy("bad_rows", "skip")
        self._faults, self._notes = Faults("warning" if self.skipping else "error"), Faults("warning")
        self._issues: list[Issue] = []

    def enter(self, item: str, figures: Figures, mask: Bools | None = None) -> None:
        """Add some rows, or all, to an item."""
        if mask is None or mask.any():
            self.tallies[item] += figures.tally(mask)

    def enter_strays(self, batch: Batch) -> None:
        """Account for what the reader set aside."""
        self._issues += batch.issues
        self._notes.add_notes(batch)
        self._faults.add_ragged(batch, self._advice)
        for item, strays in (("notes", batch.notes), (bad_rows(Code.FIELD_COUNT), batch.ragged)):
            for each in (READ, item) if strays else ():
                self.tallies[each][0] += len(strays)

    def report(self, batch: Batch, faults: Iterable[Fault]) -> list[Fault]:
        """Note the faults that some row has, and give them back."""
        found = [fault for fault in faults if fault.mask.any()]
        for fault in found:
            self._faults.add_where(
                fault.code, batch, fault.mask, fault.column, fault.describe, self._advice(fault.remedy)
            )
        return found

    def count(self, code: Code) -> float:
        """How many rows were left out for a fault."""
        return float(self.tallies.get(bad_rows(code), np.zeros(3))[0])

    @property
    def all_readable(self) -> bool:
        return not any(map(self.count, _UNREADABLE))

    def issues(self) -> list[Issue]:
        return [*self._issues, *self._faults.issues(), *self._notes.issues()]

    def _advice(self, remedy: str) -> str:
        if self.skipping:
            return f"The row was left out. {remedy}."
        says_enough = ". " in remedy or remedy.startswith("If ")
        return f"{remedy}." if says_enough else f"{remedy}, or {self._skip}."
