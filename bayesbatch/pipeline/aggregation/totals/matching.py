"""Decides whether a row that looks like a total equals the rows that it stands for.

A total may stand for a run of rows next to it, for the whole table, or for all the rows that share the labels
which it does have. A tally is three figures: rows, exposure, and the total under the convention.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.keys import blank_patterns, in_one_spelling, locate
from bayesbatch.core.labels import TOTAL_LABEL, Labels, as_numpy
from bayesbatch.core.table import Batch, Measure, Numbers
from bayesbatch.core.wording import counted, figure
from bayesbatch.pipeline.aggregation.accumulator import Sums, merge
from bayesbatch.pipeline.aggregation.convention import Figures, Rules
from bayesbatch.pipeline.aggregation.totals.hints import GENERAL

_DEEPEST_NESTING = 12
_CLOSE = 0.005
_TELLING = 10
"""With no exposure to go by, a smaller count equals the sum of its neighbours too often by chance."""


class Ledger:
    """The running tally of ordinary rows, as it stood at each possible total."""

    def __init__(self) -> None:
        self.tally: Floats = np.zeros(3)
        self.marks: Floats = np.zeros((0, 3))

    def record(self, figures: Figures, held: Ints) -> None:
        if not len(held):
            self.tally = self.tally + figures.tally()
            return
        by_row = figures.by_row()
        by_row[held] = 0
        running = self.tally + np.cumsum(by_row, axis=0)
        self.marks, self.tally = np.concatenate([self.marks, running[held]]), running[-1]

    def restore(self, held: Figures, ordinary: Bools) -> None:
        """Count some of the rows that were held as ordinary ones after all."""
        added = np.cumsum(np.where(ordinary[:, None], held.by_row(), 0.0), axis=0)
        self.marks, self.tally = (self.marks + added)[~ordinary], self.tally + added[-1]


class _Printed(NamedTuple):
    values: Floats
    blank: Bools
    last_digit: Floats

    def take(self, rows: Ints) -> "_Printed":
        return _Printed(self.values[rows], self.blank[rows], self.last_digit[rows])


@dataclass(frozen=True)
class Claims:
    """What some possible totals say about one measure. One with no label must stand for `least` rows or more."""

    labelled: Bools
    tallies: Floats
    value: Numbers
    exposure: Numbers | None
    averages: bool
    """Whether the value may be a weighted mean."""
    adds: bool
    """Whether it may be a sum."""
    ledger: Ledger
    least: int
    match_case: bool

    @classmethod
    def of(cls, batch: Batch, measure: Measure, rules: Rules, ledger: Ledger, least: int) -> "Claims":
        settings, per_unit = rules.settings, rules.convention == "per_unit"
        exposure = None if measure.exposure is None or settings.standard_error else batch.numbers[measure.exposure]
        adds = not per_unit or measure.exposure is None or bool(rules.family and rules.family.single_observation)
        tallies, value = Figures.of(batch, measure, rules).by_row(), batch.numbers[measure.value]
        return cls(batch.labelled_total, tallies, value, exposure, per_unit, adds, ledger, least, settings.match_case)

    def adding_up(self, scopes: Sequence[Mapping[str, Labels]], tables: Sequence[Sums]) -> Bools:
        """Those that equal a run of rows beside them, the whole table, or the rows in one of their scopes."""
        marks, whole, every = self.ledger.marks, self.ledger.tally, np.arange(len(self.labelled))
        found = self._equal(every, marks) | self._equal(every, np.broadcast_to(whole, marks.shape))
        found |= _nested(every, marks, self._equal)
        found[::-1] |= _nested(every[::-1], (whole - marks)[::-1], self._equal) & self.labelled[::-1]
        return found | self.equal_in_scope(~found, scopes, tables)

    def equal_in_scope(self, among: Bools, scopes: Sequence[Mapping[str, Labels]], tables: Sequence[Sums]) -> Bools:
        """Those that equal the rows with the labels of some scope, in which a blank label means any."""
        found = np.zeros(len(among), bool)
        for scope in scopes:
            for rows, tallies in _scoped(np.flatnonzero(among & ~found), scope, tables, self.match_case):
                found[rows] = self._equal(rows, tallies)
        return found

    def equal_all_the_rest(self, ordinary: Bools) -> Bools:
        """Those that equal the whole table, if the other `ordinary` ones are part of it."""
        data = np.where(ordinary[:, None], self.tallies, 0.0)
        return self._equal(np.arange(len(data)), self.ledger.tally + data.sum(axis=0) - data)

    def mismatch(self, row: int) -> str:
        """What a total says, beside what the rows above it come to."""
        marks = self.ledger.marks
        since_last = marks[row] - (marks[row - 1] if row else 0)
        count, weight, total = since_last if since_last[0] else marks[row]
        said = self.value.shown(row) or "blank"
        found = f"average {figure(total / weight, 8)}" if weight and not self.adds else figure(total, 10)
        if self.exposure:
            said, found = f"{said} on {self.exposure.shown(row) or 'blank'}", f"{found} on {figure(weight, 10)}"
        return (
            f"This row is labelled as a total and says {said}, against {found} in the "
            f"{counted(int(count), 'row')} above."
        )

    @cached_property
    def _printed(self) -> list[_Printed]:
        """The value, then any exposure."""
        return [_Printed(each.values, each.blank(), _last_digit(each)) for each in (self.value, self.exposure) if each]

    def _equal(self, rows: Ints, tallies: Floats) -> Bools:
        """Whether some of the rows equal some tallies, to their last printed digit.

        A row with no label could be data. It must give every figure, closely, and a small value alone proves nothing.
        """
        count, weight, total = tallies.T
        labelled, slack = self.labelled[rows], 1e-12 * np.abs(self.ledger.tally) + 1e-300

        def agrees(printed: _Printed, found: Floats, slack: Floats | float) -> Bools:
            typed, blank, digit = printed.take(rows)
            room = np.where(labelled, digit / 2, np.minimum(digit / 2, _CLOSE * np.abs(typed)))
            close: Bools = np.abs(found - typed) <= room + slack
            return close | (blank & labelled)

        value, *exposure = self._printed
        with np.errstate(all="ignore"):
            adds = self.adds & agrees(value, total, slack[2])
            averages = self.averages & agrees(
                value, np.where(weight == 0, 0.0, total / weight), 1e-12 * np.abs(total / np.maximum(weight, slack[1]))
            )
        enough: Bools = count >= np.where(labelled, 1, self.least)
        if exposure:
            return enough & (adds | averages) & agrees(exposure[0], weight, slack[1])
        return enough & np.where(labelled, adds | averages, adds & (np.abs(total) >= _TELLING))


def _last_digit(numbers: Numbers) -> Floats:
    """The size of each figure's last printed digit."""
    places = np.full(len(numbers.values), 15.0)
    with np.errstate(all="ignore"):
        for decimals in range(14, -1, -1):
            places[np.round(numbers.values, decimals) == numbers.values] = decimals
    if numbers.typed is not None:
        typed = numbers.typed.fill_null("")
        after_mark = pc.replace_substring_regex(typed, rf"^[^{numbers.mark}]*[{numbers.mark}]?(\d*).*$", r"\1")
        printed = pc.binary_length(after_mark).to_numpy() + 2 * as_numpy(pc.match_substring(typed, "%"))
        places = np.where(as_numpy(pc.match_substring_regex(typed, "[eE]")), places, np.maximum(places, printed))
    sizes: Floats = 10.0**-places
    return sizes


def _nested(rows: Ints, marks: Floats, equal: Callable[[Ints, Floats], Bools]) -> Bools:
    """Match each total to the rows since the one before. Then, with those gone, the totals of the next level up."""
    found = np.zeros(len(rows), bool)
    for _ in range(_DEEPEST_NESTING):
        left = np.flatnonzero(~found)
        found[left] = matched = equal(rows[left], np.diff(marks[left], axis=0, prepend=0.0))
        if not matched.any():
            break
    return found


def _scoped(
    rows: Ints, scope: Mapping[str, Labels], tables: Sequence[Sums], match_case: bool
) -> Iterator[tuple[Ints, Floats]]:
    """For each pattern of labels that some rows have, those rows and the tallies of the data with their labels."""
    if not len(rows) or not scope:
        return
    bare = {
        name: Labels(column.codes[rows], pc.replace_substring_regex(column.values, f"{GENERAL}|{TOTAL_LABEL}", ""))
        for name, column in scope.items()
    }
    pattern_of = blank_patterns(list(bare.values()), len(rows))
    for pattern in np.unique(pattern_of):
        names = [name for at, name in enumerate(bare) if pattern >> at & 1]
        if table := next((each for each in tables if names and set(names) <= set(each.by)), None):
            chosen = np.flatnonzero(pattern_of == pattern)
            spelled = {name: in_one_spelling(table.by[name], match_case)[0] for name in names}
            sums = merge([table.with_labels(spelled)], names)
            sought = [bare[name].take(chosen) for name in names]
            at = locate(sought, list(sums.by.values()), (len(chosen), len(sums)), match_case)
            tallies = np.column_stack([sums["rows"], sums["exposure"], sums["actual"]])
            yield rows[chosen[at >= 0]], tallies[at[at >= 0]]
