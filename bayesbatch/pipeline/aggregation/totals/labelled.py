"""Rows whose labels say that they are totals, and whether they add up."""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.labels import TOTAL_LABEL, Labels, as_numpy, identity
from bayesbatch.pipeline.aggregation.totals.runs import RunningTallies
from bayesbatch.pipeline.aggregation.totals.tallies import COVERAGE, ROWS, Table, nearly_equal, sums_several

_WORD = r"(?i)^[^\pL\pN]*(all|sum|summe|overall|gesamt\w*|(grand|sub|sous)?[ -]?total[es]?|totaal)"
_PREFIX = rf"{_WORD}\b( g[eé]n[eé]rale?| geral| ?\(.*\))?[^\pL\pN]*((for|of) )?"
_MOST_BLANK = 0.7
"""In a column with a greater share of blanks, such as one of remarks, a blank is no sign."""
_FRUITLESS_PATTERNS = 8


class Sign(IntEnum):
    """How strongly an entry's labels suggest a total."""

    NONE = 0
    NAME = 1
    """A label that starts like a total's, but may be a name: `All ages`, `All risks`, `Total loss`."""
    GENERAL = 2
    """A label such as `All`, `Sum` or `Total North` beside `North`, or a blank in a column that is not a key."""
    LIKELY = 3
    """Total in a column that is not in use, or a blank key."""
    TOTAL = 4
    """Total in a column in use; or in another, beside a blank that other rows never have. This is never data."""


def signs_of(table: Table, labelled_total: Bools) -> Ints:
    """Each entry's Sign. `labelled_total` may come from columns that the table lacks. What all rows say is no sign."""
    signs, (gap, explained) = np.zeros(len(table), np.int8), np.zeros((2, len(table)), bool)

    def note(sign: Sign, rows: Bools) -> None:
        if rows.any() and not rows.all():
            np.maximum(signs, rows * np.int8(sign), out=signs)

    for index, column in table.labels.items():
        if (starts_so := column.matching(_PREFIX)).any():
            note(Sign.GENERAL if index == table.period else Sign.NAME, starts_so)
            rest = pc.utf8_lower(pc.replace_substring_regex(column.values, _PREFIX, ""))
            general = pc.or_(pc.equal(rest, ""), pc.is_in(rest, pc.utf8_lower(column.values)))
            note(Sign.GENERAL, starts_so & as_numpy(general)[column.codes])
        if (blank := column.blank()).any() and (index in table.used or blank.mean() <= _MOST_BLANK):
            note(Sign.LIKELY if index in table.keys else Sign.GENERAL, blank)
        note(Sign.TOTAL if index in table.used else Sign.LIKELY, says_total := column.labelled_total())
        explained |= says_total
        if blank.any() and not (blank & ~labelled_total).any():
            gap |= blank
    note(Sign.LIKELY, labelled_total & ~explained)
    note(Sign.TOTAL, gap & (signs == Sign.LIKELY) & ~labelled_total.all())
    return signs


class Comparison:
    """Compares the `chosen` entries with the `parts` beside them, with all parts, and with those sharing their labels.

    Each attribute has an element for each chosen entry:

    - `equal`: whether it adds up any of those, or has no figures;
    - `stated` and `summed`: the two tallies of its closest comparison;
    - `near`: for the exposure and for the value, whether it is within 5% of several rows that it could stand for;
    - `alone`: whether no part shares its particular labels, so that it may be all that its segment has.
    """

    def __init__(self, table: Table, chosen: Bools, parts: Bools) -> None:
        at = np.flatnonzero(chosen)
        self._precision, self._own = table.precision, table.tallies[:, at]
        self.stated, self.summed, self._distance = self._own.copy(), np.zeros_like(self._own), np.full(len(at), np.inf)
        self.equal: Bools = (self._own[ROWS] == 0) | np.isnan(self._own[1:]).all(axis=0)
        self.near, self.alone = np.zeros((2, len(at)), bool), np.zeros(len(at), bool)
        self._by_position(np.where(parts, table.tallies, 0.0), at)
        self._by_labels(table, at, parts)

    @property
    def several(self) -> Bools:
        """Mask of the entries that add up two or more rows."""
        return self.equal & sums_several(self.stated, self.summed)

    def covers(self, rows: float) -> bool:
        """Whether the entries that add up stand for nearly all of so many rows."""
        return bool((self.summed[ROWS] / np.fmax(self.stated[ROWS], 1))[self.equal].sum() >= COVERAGE * rows)

    def _by_position(self, of_parts: Floats, at: Ints) -> None:
        running, every, own = RunningTallies(of_parts, self._precision), np.arange(len(at)), self._own
        top, bottom = np.zeros_like(at), np.full_like(at, of_parts.shape[1])
        for start, stop in ((np.r_[0, at[:-1]], at), (top, at), (top, bottom), (at, np.r_[at[1:], bottom[0]])):
            self._consider(every, own, running.between(start, stop))
        all_the_rest = running.between(top, bottom) + own.sum(axis=1, keepdims=True) - own
        self._consider(every, own, all_the_rest, only_if_equal=True)
        self._consider_runs(every, running, at)

    def _by_labels(self, table: Table, at: Ints, parts: Bools) -> None:
        fruitless = 0
        for which, columns in _scopes(table, at, parts, ~self.equal):
            together, summed, place = table.paired(at[which], np.flatnonzero(parts), columns)
            settled, self.alone[which] = self.equal.sum(), summed[ROWS, place] == 0
            for stated in (together[:, place], self._own[:, which]):
                self._consider(which, stated, summed[:, place])
            if columns and not self.equal[which].all():
                order = np.lexsort([column.codes for column in columns])
                running = RunningTallies(np.where(parts, table.tallies, 0.0)[:, order], self._precision)
                self._consider_runs(which, running, np.argsort(order)[at[which]])
            if (fruitless := fruitless + (self.equal.sum() == settled)) > _FRUITLESS_PATTERNS:
                break

    def _consider_runs(self, which: Ints, running: RunningTallies, start: Ints) -> None:
        own = self._own[:, which]
        for step in (-1, 1):
            self._consider(which, own, running.run_matching(own, start, step)[1], only_if_equal=True)

    def _consider(self, which: Ints, stated: Floats, summed: Floats, *, only_if_equal: bool = False) -> None:
        """Record one comparison for the entries in `which`. Some rows will always come near, if they are sought."""
        precision, several = self._precision, sums_several(stated, summed)
        equal = precision.adds_up(stated, summed) | precision.pools(stated, summed)
        equal &= summed[ROWS] > 0
        gap = np.nansum(np.abs(stated - summed)[1:] / (np.abs(stated) + np.abs(summed))[1:], axis=0)
        distance = np.where(equal, -1.0 - several, np.inf if only_if_equal else gap)
        closer = distance < self._distance[which]
        self.stated[:, which[closer]], self.summed[:, which[closer]] = stated[:, closer], summed[:, closer]
        self._distance[which[closer]] = distance[closer]
        self.equal[which] |= equal
        # Under 20 steps, a figure is within 5% only by being equal, which is no sign of anything.
        large = (np.abs(stated + summed)[1:] >= 40 * precision.grain) & [[precision.has_exposure], [True]]
        self.near[:, which] |= nearly_equal(stated, summed) & large & several & (not only_if_equal)


def _scopes(table: Table, at: Ints, parts: Bools, unsettled: Bools) -> Iterator[tuple[Ints, list[Labels]]]:
    """For each pattern of particular and general labels, the positions in `at` that have it and the particular columns.

    `Total`, `All` and a blank are general. `North Total` stands for North, if the parts have that label.
    """
    if not unsettled.any() or not table.labels:
        return
    columns: list[Labels] = []
    patterns = np.zeros(len(at), np.int64)
    for index, column in table.labels.items():
        worded, blank = column.matching(_PREFIX)[at] | column.labelled_total()[at], column.blank()[at]
        if (index not in table.used and not (worded | blank).any()) or len(columns) == 62:
            continue
        bare = Labels.of(identity(pc.replace_substring_regex(column.values, TOTAL_LABEL, ""), match_case=False))
        bare = bare.take(column.codes)
        among_parts = np.bincount(bare.codes[parts], minlength=len(bare.values))[bare.codes[at]] > 0
        patterns |= ((among_parts | ~worded) & ~bare.blank()[at]).astype(np.int64) << len(columns)
        columns.append(bare)
    for pattern in np.unique(patterns[unsettled]):
        yield np.flatnonzero(patterns == pattern), [each for bit, each in enumerate(columns) if pattern >> bit & 1]
