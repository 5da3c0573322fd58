"""Puts periods in order, and finds those that would be counted twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from bayesbatch.core.arrays import Ints
from bayesbatch.core.experience import Periods
from bayesbatch.core.wording import quoted
from bayesbatch.pipeline.aggregation.period_labels import (
    BLANK,
    LAST_DAY,
    MONTHS_IN,
    Period,
    calendar_period,
    plain,
    read_periods,
)

_LEAST_DAYS_APART = {"year": 360, "quarter": 85, "month": 26, "week": 7, "day": 1}
"""The steps for which dates can stand. Month ends that are moved to a working day come a little closer."""
_EXAMPLES = "2024, 2024Q1, 2024-03 or 2024-03-31"


class PeriodError(ValueError):
    """Periods cannot be put in order, or may overlap. The text says which, and what to do."""


@dataclass(frozen=True)
class Timeline:
    """The distinct periods, and for each label its position among them."""

    periods: Periods
    position: list[int]


def timeline(labels: Sequence[str], *, ordered: bool) -> Timeline:
    """The labels' periods in order. If they have no order and `ordered` is false, they stay as they come."""
    periods = read_periods(labels)
    try:
        step, times = _times(labels, periods)
    except PeriodError:
        if ordered:
            raise
        first = dict(zip(reversed(periods), reversed(labels), strict=True))
        index = {period: at for at, period in enumerate(dict.fromkeys(periods))}
        return Timeline(Periods(tuple(first[each] or BLANK for each in index)), [index[each] for each in periods])
    distinct, firsts, position = np.unique(times, return_index=True, return_inverse=True)
    return Timeline(Periods(tuple(labels[at] for at in firsts), distinct.astype(float), step), position.tolist())


def _times(labels: Sequence[str], periods: Sequence[Period]) -> tuple[str, list[int]]:
    """The step in which the periods are counted, and each one's count."""
    for label, period in zip(labels, periods, strict=True):
        if period.kind.startswith("two-way date"):
            raise PeriodError(
                f"{quoted(label)} could have the day or the month first, and the other dates do not settle it. "
                "Write dates with the year first, as in 2024-04-03."
            )
        if not period.step:
            raise PeriodError(f"{quoted(label)} cannot be read as a period. Write it like {_EXAMPLES}.")
    if other := next((at for at, each in enumerate(periods) if each.kind != periods[0].kind), None):
        raise PeriodError(
            f"{quoted(labels[0])} and {quoted(labels[other])} are different kinds of period. Write them all alike."
        )
    step = periods[0].step if periods else "period"
    days = {each.first for each in periods}
    if step == "day":
        step = next(name for name in _LEAST_DAYS_APART if len({_count(name, day) for day in days}) == len(days))
    times = [_count(step, each.first) if each.dated else each.first for each in periods]
    if periods and (periods[0].kind == "year" or step == "period") and (gap := _false_gap(sorted(set(times)), step)):
        before, after = (quoted(labels[times.index(each)]) for each in gap)
        raise PeriodError(
            f"{before} and {after} would be {gap[1] - gap[0]:,} steps apart with nothing between, so these look like "
            f"codes and not a count of periods. Write them like {_EXAMPLES}."
        )
    return step, times


def _count(step: str, day_number: int) -> int:
    """How many whole steps lie between the start of the calendar and a day."""
    if months := MONTHS_IN.get(step):
        day = date.fromordinal(day_number)
        return (12 * day.year + day.month - 1) // months
    return (day_number - 1) // 7 if step == "week" else day_number


def _false_gap(numbers: list[int], step: str) -> tuple[int, int] | None:
    """The two numbers on either side of a gap that a code makes by carrying (2312, 2401) or wrapping (99, 00)."""
    gaps = np.diff(numbers)
    if not len(gaps) or (len(gaps) > 1 and gaps.min() == gaps.max()):
        return None
    low, high, at = numbers[0], numbers[-1], int(gaps.argmax())
    carries = low > 100 and any(
        low // base < high // base and all(1 <= number % base <= parts for number in numbers)
        for base, parts in ([(100, 12)] if step == "year" else [(100, 53), (10, 4)])
    )
    wraps = (low, high) in ((1, 12), (1, 52), (1, 53)) or (0 <= low < high < 100 and 100 - high + low < gaps[at])
    return (numbers[at], numbers[at + 1]) if carries or (wraps and gaps[at] > high / 3) else None


def overlap(labels: Sequence[str], label: Ints, segment: Ints) -> tuple[int, int] | None:
    """The positions of two cells of one segment whose periods differ and share some days, if there are any.

    `label` holds each cell's position in `labels`. Two spellings of one period do not differ, unless only one has a
    remark such as (provisional).
    """
    periods, remarks = read_periods(labels), [plain(each)[1] for each in labels]
    kinds = {each.kind for each in periods if each.dated}
    are_numbers = all(map(str.isdecimal, labels)) and not all(each.dated for each in periods)
    if are_numbers or (len(kinds) < 2 and "window" not in kinds and not any(remarks)):
        return None
    first, last, dated = np.array([(each.first, each.last, each.dated) for each in periods]).T
    meaning = np.unique(
        [f"{each} {remark}" for each, remark in zip(periods, remarks, strict=True)], return_inverse=True
    )[1]
    cells = np.flatnonzero(dated[label])
    cells = cells[np.lexsort((meaning[label[cells]], first[label[cells]], segment[cells]))]
    before, after = label[cells[:-1]], label[cells[1:]]
    clash = (np.diff(segment[cells]) == 0) & (meaning[before] != meaning[after]) & (first[after] <= last[before])
    return (int(cells[at := clash.argmax()]), int(cells[at + 1])) if clash.any() else None


def repeated(earlier: Sequence[str], new: Sequence[str]) -> list[str]:
    """The earlier periods that the new ones give again in full, however they are written.

    Raises PeriodError for any other new period that is not known to lie apart from all the earlier ones.
    """
    readings = dict.fromkeys(tuple(read_periods([*earlier, *new], day_first)) for day_first in (True, False))
    first, *others = (_repeats(earlier, new, periods) for periods in readings)
    for other in others:
        for at, label in first.items() ^ other.items():
            raise _may_overlap(label, earlier[at])
    return [earlier[at] for at in sorted(first)]


def _repeats(earlier: Sequence[str], new: Sequence[str], periods: Sequence[Period]) -> dict[int, str]:
    """The position of each earlier label that is given again, and the new label that gives it."""
    old, fresh = periods[: len(earlier)], dict(zip(periods[len(earlier) :], new, strict=True))
    again = {at: fresh[period] for at, period in enumerate(old) if period in fresh}
    for period in old:
        fresh.pop(period, None)
    old_step, new_step = _date_steps(old, list(fresh))
    start = min((each.first for each in old if each.dated), default=LAST_DAY + 1)
    old = [each._replace(latest=start - 1) if each.kind == "prior" else _widened(each, old_step) for each in old]
    kind = np.array([each.kind for each in old])
    first, last, earliest, latest = np.array([each[2:6] for each in old], np.int64).reshape(-1, 4).T
    for written, label in fresh.items():
        period = _widened(written, new_step)
        alike = kind == period.kind
        shared = np.where(
            alike,
            (first <= period.last) & (period.first <= last),
            (earliest <= period.latest) & (period.earliest <= latest) & (kind != BLANK),
        )
        whole = alike & (first == period.first) & (last == period.last)
        if written.dated and (written.first, written.last) == (written.earliest, written.latest):
            whole |= (written.first <= earliest) & (latest <= written.last)
        if (partly := shared & ~whole).any():
            raise _may_overlap(label, earlier[int(partly.argmax())])
        again |= dict.fromkeys(np.flatnonzero(shared).tolist(), label)
    return again


def _date_steps(old: Sequence[Period], new: Sequence[Period]) -> tuple[str, str]:
    """The period for which a date stands in each of two tables, judged by how far apart its dates are.

    A lone date follows the other table. Two lone dates stand for a month, a quarter or a year if they are its ends.
    """
    sides = [sorted({each.first for each in side if each.step == "day"}) for side in (old, new)]
    steps = [
        next(step for step, least in _LEAST_DAYS_APART.items() if np.diff(days).min() >= least) if days[1:] else ""
        for days in sides
    ]
    days = tuple(sorted(sides[0] + sides[1]))
    ends = (step for step in MONTHS_IN if days and calendar_period(step, date.fromordinal(days[0]))[2:4] == days)
    usual = steps[0] or steps[1] or next(ends, "day")
    return steps[0] or usual, steps[1] or usual


def _widened(period: Period, step: str) -> Period:
    return calendar_period(step, date.fromordinal(period.first)) if period.step == "day" else period


def _may_overlap(new: str, earlier: str) -> PeriodError:
    return PeriodError(f"Nothing shows that {quoted(new)} lies apart from {quoted(earlier)}.")
