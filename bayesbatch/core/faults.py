"""Groups faults that repeat down a column, so that thousands of them make one message."""

import re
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
"""How many faults of a kind are listed one by one. Skipped rows are warnings, and an audit needs all of those."""


@dataclass
class _Group:
    places: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    count: int = 0


class Faults:
    """Faults of one severity, grouped by code and column."""

    def __init__(self, severity: Severity = "error") -> None:
        self._severity = severity
        self._groups: dict[tuple[Code, object], _Group] = {}

    def add(self, code: Code, place: Place, rows: Ints, column: int | None, describe: Callable[[int], str]) -> None:
        """Record a fault at some row numbers. `describe` is given a position in `rows`."""
        if not len(rows):
            return
        group = self._groups.setdefault((code, (str(place), column)), _Group())
        group.count += len(rows)
        shown = rows[: _LISTED[self._severity] - len(group.places)].tolist()
        group.places += [place.row(row) if column is None else place.cell(row, column) for row in shown]
        group.messages += map(describe, range(len(shown)))

    def add_where(
        self, code: Code, batch: Batch, mask: Bools, column: int | None, describe: Callable[[int], str], remedy: str
    ) -> None:
        """Record a fault in the masked rows of a batch. `describe` is given a position in the batch."""
        found = np.flatnonzero(mask)
        self.add(code, batch.place, batch.rows[found], column, lambda each: f"{describe(int(found[each]))} {remedy}")

    def add_notes(self, batch: Batch) -> None:
        rows, message = np.array([row for row, _ in batch.notes]), "{} has no figures, and was left out as a note."
        self.add(Code.FOOTNOTE, batch.place, rows, None, lambda at: message.format(quoted(batch.notes[at][1])))

    def add_ragged(self, batch: Batch, advise: Callable[[str], str] = "{}.".format) -> None:
        rows, advice = np.array([row for row, _ in batch.ragged]), advise(_FIELD_COUNT_REMEDY)
        self.add(Code.FIELD_COUNT, batch.place, rows, None, lambda at: f"{batch.ragged[at][1]} {advice}")

    def issues(self) -> list[Issue]:
        """For each code and column, one issue that counts the faults, followed by an issue for each repeat."""
        issues = []
        for (code, _), group in self._groups.items():
            headline = group.messages[0]
            if group.count > 1:
                others = [each.partition(", column ")[0] for each in group.places[1:_NAMED]]
                headline += f" The same in {counted(group.count - 1, 'more row')}: "
                headline += f"{listed(others, total=group.count - 1)}."
            issues.append(Issue(code, group.places[0], headline, self._severity))
            repeats = zip(group.places[1:], group.messages[1:], strict=True)
            issues += [Issue(code, where, message, self._severity, True) for where, message in repeats]
        return issues


def not_a_number(batch: Batch, column: int, row: int) -> str:
    """The message for a cell that should hold a number and does not."""
    numbers = batch.numbers[column]
    shown = numbers.shown(row)
    if np.isfinite(numbers.values[row]):
        return f"{shown} is too large to be used."
    if re.fullmatch(r"-?\d+:\d\d(:\d\d(\.\d+)?)?", shown):
        return (
            f"{quoted(shown)} is a duration or a time of day. For hours, multiply it by 24 and format it as a number."
        )
    if shown.strip("+-").replace(",", "").replace(".", "").isdigit() and not shown.isdigit():
        mark = "point" if numbers.mark == "." else "comma"
        return f"{quoted(shown)} is not a number where the decimal mark is the {mark}."
    return f"{quoted(shown)} is not a number."
