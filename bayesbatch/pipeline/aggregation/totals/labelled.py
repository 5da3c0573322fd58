"""Rows whose labels say that they are totals, and whether they add up."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.labels import TOTAL_LABEL, Labels, as_numpy, identity
from bayesbatch.pipeline.aggregation.totals.runs import RunningTallies
from bayesbatch.pipeline.aggregation.totals.tallies import EXPOSURE, ROWS, VALUE, Table, nearly_equal, sums_several

_WORD = r"(?i)^[^\pL\pN]*(all|sum|summe|overall|gesamt\w*|(grand|sub|sous)?[ -]?total[es]?|totaal)"
_PREFIX = rf"{_WORD}\b( g[eé]n[eé]rale?| geral| ?\(.*\))?[^\pL\pN]*((for|of) )?"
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
        note(Sign.LIKELY if index in table.keys else Sign.GENERAL, blank := column.blank())
        note(Sign.TOTAL if index in table.used else Sign.LIKELY, says_total := column.labelled_total())
        explained |= says_total
        if blank.any() and not (blank & ~labelled_total).any():
            gap |= blank
    note(Sign.LIKELY, labelled_total & ~explained)
    note(Sign.TOTAL, gap & (signs == Sign.LIKELY) & ~labelled_total.all())
    return signs


@dataclass(frozen=True)
class Comparison:
    """Some entries beside the rows that each comes closest to adding up."""

    stated: Floats
    summed: Floats
    equal: Bools
    near: Bools
    """For the exposure and the value: whether it is within 5% of several rows that it could stand for."""
    alone: Bools
    """Whether no other row shares its particular labels, so that it may be all that its segment has."""


def compare(table: Table, chosen: Bools, parts: Bools) -> Comparison:
    """Compare entries with the `parts` beside them, with all of those, and with those that share their labels."""
    at, precision = np.flatnonzero(chosen), table.precision
    own = table.tallies[:, at]
    stated, summed, distance = own.copy(), np.zeros_like(own), np.full(len(at), np.inf)
    equal, near = (own[ROWS] == 0) & ~np.isnan(own[1:]).any(axis=0), np.zeros((2, len(at)), bool)

    def consider(which: Ints, says: Floats, found: Floats, *, natural: bool = True) -> None:
        agrees = precision.equal(says, found).all(axis=0)
        if precision.per_unit and not precision.has_exposure:
            mean = found[VALUE] / found[EXPOSURE]
            agrees |= np.abs(says[VALUE] / says[EXPOSURE] - mean) <= precision.rounding[1] / 2 + 1e-9 * np.abs(mean)
        elif precision.per_unit:
            agrees |= np.isclose([says[EXPOSURE], says[VALUE] / says[EXPOSURE]], found[1:], 1e-9, 0).all(axis=0)
        agrees &= (found[ROWS] > 0) & (np.isnan(says[1:]).all(axis=0) | ~np.isnan(says + found)[1:].all(axis=0))
        several = sums_several(says, found)
        gap = np.nansum(np.abs(says[1:] - found[1:]) / (np.abs(says[1:]) + np.abs(found[1:])), axis=0)
        gap = np.where(agrees, -1.0 - several, gap if natural else np.inf)
        closer = gap < distance[which]
        stated[:, which[closer]], summed[:, which[closer]] = says[:, closer], found[:, closer]
        distance[which[closer]] = gap[closer]
        equal[which] |= agrees
        # Under 20 steps, a figure is within 5% only by being equal, which is no sign of anything.
        large = (np.abs(says[1:] + found[1:]) >= 40 * precision.grain) & [[precision.has_exposure], [True]]
        near[:, which] |= nearly_equal(says, found) & large & several & natural

    def consider_runs(which: Ints, running: RunningTallies, start: Ints) -> None:
        for step in (-1, 1):
            consider(which, own[:, which], running.run_matching(own[:, which], start, step)[1], natural=False)

    of_parts = np.where(parts, table.tallies, 0.0)
    running, every = RunningTallies(of_parts, precision), np.arange(len(at))
    top, bottom = np.zeros_like(at), np.full_like(at, len(table))
    for start, stop in ((np.r_[0, at[:-1]], at), (top, at), (top, bottom), (at, np.r_[at[1:], len(table)])):
        consider(every, own, running.between(start, stop))
    consider(every, own, running.between(top, bottom) + own.sum(axis=1, keepdims=True) - own, natural=False)
    consider_runs(every, running, at)
    fruitless, alone = 0, np.zeros(len(at), bool)
    for which, columns in _scopes(table, at, parts, ~equal):
        says, found, place = table.paired(at[which], np.flatnonzero(parts), columns)
        settled = equal.sum()
        for claim in (says[:, place], own[:, which]):
            consider(which, claim, found[:, place])
        if columns and not equal[which].all():
            order = np.lexsort([column.codes for column in columns])
            consider_runs(which, RunningTallies(of_parts[:, order], precision), np.argsort(order)[at[which]])
        fruitless += equal.sum() == settled
        alone[which] = found[ROWS, place] == 0
        if fruitless > _FRUITLESS_PATTERNS:
            break
    return Comparison(stated, summed, equal, near, alone)


def _scopes(table: Table, at: Ints, parts: Bools, unsettled: Bools) -> Iterator[tuple[Ints, list[Labels]]]:
    """For each pattern of particular and general labels, the positions in `at` that have it and the particular columns.

    `North Total` is particular if North is among the parts. `Total`, `All` and a blank are general.
    """
    if not unsettled.any() or not table.labels:
        return
    columns, patterns = [], np.zeros(len(at), np.int64)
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
