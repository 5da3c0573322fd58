"""Gathers faults that repeat down a column, so that thousands of them make one line."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.issues import Code, Issue, Severity
from bayesbatch.core.places import Place
from bayesbatch.core.table import Batch
from bayesbatch.core.wording import counted, listed, quoted

_FIELD_COUNT_REMEDY = "Add what is missing, or put quotes around any field that holds the separator"
_NAMED = 5
_LISTED = {"error": 1_000, "warning": 200_000}
"""How many faults of a kind get a row of their own. A warning's row was left out, so the record matters more."""


@dataclass
class _Kind:
    places: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    count: int = 0


class Faults:
    """Faults of one severity, grouped by code and column."""

    def __init__(self, severity: Severity = "error") -> None:
        self._severity = severity
        self._kinds: dict[tuple[Code, object], _Kind] = {}

    def add(self, code: Code, place: Place, rows: Ints, column: int | None, describe: Callable[[int], str]) -> None:
        """Note a fault in some rows. `describe` is given a position in `rows`."""
        if not len(rows):
            return
        kind = self._kinds.setdefault((code, (str(place), column)), _Kind())
        kind.count += len(rows)
        shown = rows[: _LISTED[self._severity] - len(kind.places)].tolist()
        kind.places += [place.row(row) if column is None else place.cell(row, column) for row in shown]
        kind.messages += map(describe, range(len(shown)))

    def add_where(
        self, code: Code, batch: Batch, mask: Bools, column: int | None, describe: Callable[[int], str], remedy: str
    ) -> None:
        """Note a fault in the rows of a batch that a mask picks. `describe` is given a position in the batch."""
        found = np.flatnonzero(mask)
        self.add(code, batch.place, batch.rows[found], column, lambda each: f"{describe(int(found[each]))} {remedy}")

    def add_notes(self, batch: Batch) -> None:
        rows, message = np.array([row for row, _ in batch.notes]), "{} has no figures, and was left out as a note."
        self.add(Code.FOOTNOTE, batch.place, rows, None, lambda at: message.format(quoted(batch.notes[at][1])))

    def add_ragged(self, batch: Batch, advise: Callable[[str], str] = "{}.".format) -> None:
        rows, advice = np.array([row for row, _ in batch.ragged]), advise(_FIELD_COUNT_REMEDY)
        self.add(Code.FIELD_COUNT, batch.place, rows, None, lambda at: f"{batch.ragged[at][1]} {advice}")

    def issues(self) -> list[Issue]:
        """For each kind, an issue that counts them all, and then its repeats."""
        issues = []
        for (code, _), kind in self._kinds.items():
            headline = kind.messages[0]
            if kind.count > 1:
                others = [each.partition(", column ")[0] for each in kind.places[1:_NAMED]]
                headline += f" The same in {counted(kind.count - 1, 'more row')}: "
                headline += f"{listed(others, total=kind.count - 1)}."
            issues.append(Issue(code, kind.places[0], headline, self._severity))
            repeats = zip(kind.places[1:], kind.messages[1:], strict=True)
            issues += [Issue(code, where, message, self._severity, True) for where, message in repeats]
        return issues


def not_a_number(batch: Batch, column: int, row: int) -> str:
    """Say what is in a cell that should hold a number."""
    numbers = batch.numbers[column]
    shown = numbers.shown(row)
    if np.isfinite(numbers.values[row]):
        return f"{shown} is too large to be used."
    if shown.strip("+-").replace(",", "").replace(".", "").isdigit() and not shown.isdigit():
        mark = "point" if numbers.mark == "." else "comma"
        return f"{quoted(shown)} is not a number where the decimal mark is the {mark}."
    return f"{quoted(shown)} is not a number."
