"""Reads periods as people write them, and counts them in steps."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np

from bayesbatch.core.evidence import Periods
from bayesbatch.core.wording import quoted

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_YEAR, _GAP = r"(?P<year>[12]\d{3})", r"[ ./_,'-]*"
_ANY_YEAR = r"(?P<year>[12]\d{3}|\d\d)"
_NAME, _MONTH, _DAY = r"(?P<name>[a-z]{3,9})", r"(?P<month>\d\d?)", r"(?P<day>\d\d?)"
_TIME_OF_DAY = re.compile(r"[ t]\d\d?:\d\d.*$")
_TWO_WAY_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2([12]\d{3}|\d\d)")
_YEAR_SPAN = re.compile(r"(?:[a-z]{2} ?)?([12]\d{3})[/-](?:[12]\d)?(\d\d)")
_NUMBERED = re.compile(r"([a-z]*)(?:[ _.]|(?<=[a-z])-(?=0|\d{4}))?((?<![a-z])-\d{1,15}|\d{1,15})(?:[.,]0+)?")
_SERIAL_ORIGIN, _SERIAL_DATES = date(1899, 12, 30).toordinal(), range(32_874, 54_789)
"""A spreadsheet's dates from 1990 to 2049, as they look once their format is lost."""
_LONGEST_GAP = 500
"""Beside years, a number this far from the next is a slip, and would decay all the real data to nothing."""
_FORMS = [
    (step, re.compile(pattern))
    for step, pattern in [
        ("quarter", rf"(?:[a-z]{{2}} ?)?{_YEAR}{_GAP}q(?:tr|uarter)? ?(?P<part>[1-4])"),
        ("quarter", rf"q(?:tr|uarter)? ?(?P<part>[1-4]){_GAP}(?:fy ?)?{_ANY_YEAR}"),
        ("quarter", rf"(?P<part>[1-4])q{_GAP}{_ANY_YEAR}"),
        ("half-year", rf"{_YEAR}{_GAP}h(?P<part>[12])"),
        ("half-year", rf"h(?P<part>[12]){_GAP}{_ANY_YEAR}"),
        ("week", rf"{_YEAR}{_GAP}w(?P<week>\d\d?)"),
        ("month", rf"{_YEAR}(?:[/-]|{_GAP}m){_MONTH}"),
        ("month", rf"{_YEAR}\.?(?P<month>\d\d)(?:\.0+)?"),
        ("month", rf"{_MONTH}[/.-]{_YEAR}"),
        ("month", rf"{_NAME}{_GAP}{_ANY_YEAR}"),
        ("month", rf"{_YEAR}{_GAP}{_NAME}"),
        ("date", rf"{_YEAR}[/.-]{_MONTH}[/.-]{_DAY}"),
        ("date", rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)"),
        ("date", rf"{_DAY}{_GAP}{_NAME}{_GAP}{_ANY_YEAR}"),
        ("date", rf"{_NAME}{_GAP}{_DAY}[ ,]+{_YEAR}"),
    ]
]
_STEPS: dict[str, Callable[[date], int]] = {
    "year": lambda day: day.year,
    "half-year": lambda day: 2 * day.year + (day.month - 1) // 6,
    "quarter": lambda day: 4 * day.year + (day.month - 1) // 3,
    "month": lambda day: 12 * day.year + day.month - 1,
    "week": lambda day: (day.toordinal() - 1) // 7,
    "day": date.toordinal,
}


class PeriodError(ValueError):
    """Periods cannot be put in order. The text says which, and what to do."""


@dataclass(frozen=True)
class Timeline:
    """Distinct periods, and which of them each label is."""

    periods: Periods
    position: list[int]


def timeline(labels: Sequence[str], *, ordered: bool, day_first: bool | None = None) -> Timeline:
    """Put labels in order. If that cannot be done and need not be, they stay as they come."""
    try:
        step, times = _times(labels, day_first)
    except PeriodError:
        if ordered:
            raise
        # A label that can be read by itself is still known by its meaning, however it is written.
        meanings = [_calendar(_plain(label)) or _plain(label) for label in labels]
        first = dict(zip(reversed(meanings), reversed(labels), strict=True))
        index = {meaning: at for at, meaning in enumerate(dict.fromkeys(meanings))}
        return Timeline(Periods(tuple(first[each] or "(blank)" for each in index)), [index[each] for each in meanings])
    distinct, firsts, position = np.unique(times, return_index=True, return_inverse=True)
    return Timeline(Periods(tuple(labels[at] for at in firsts), distinct.astype(float), step), position.tolist())


def repeated(earlier: Sequence[str], new: Sequence[str]) -> list[str]:
    """The new periods that are among the earlier ones, under any reading. FY2024 may be 2024, so it counts as that.

    An earlier label that names no time, such as `2019 and prior`, is known only by its text.
    """
    timed = [_bare(label) for label in earlier if _names_a_time(label)]
    written = set(map(_plain, earlier))
    again = {label for label in new if _plain(label) in written}
    if timed and (dated := [label for label in new if label]):
        for line in _readings([*timed, *map(_bare, dated)]):
            taken = set(line.position[: len(timed)])
            again |= {label for label, at in zip(dated, line.position[len(timed) :], strict=True) if at in taken}
    return [label for label in new if label in again]


def _readings(labels: Sequence[str]) -> list[Timeline]:
    """One, or two if the day or the month could come first."""
    try:
        return [timeline(labels, ordered=True)]
    except PeriodError:
        readings = []
        for day_first in (True, False):
            with suppress(PeriodError):
                readings.append(timeline(labels, ordered=True, day_first=day_first))
        if not readings:
            raise
        return readings


def _names_a_time(label: str) -> bool:
    plain = _plain(label)
    return bool(_calendar(plain) or any(form.fullmatch(plain) for form in (_NUMBERED, _TWO_WAY_DATE, _YEAR_SPAN)))


def _bare(label: str) -> str:
    numbered = None if _calendar(_plain(label)) else _NUMBERED.fullmatch(_plain(label))
    return numbered[2] if numbered else label


def _plain(label: str) -> str:
    return _TIME_OF_DAY.sub("", " ".join(label.lower().split()))


def _times(labels: Sequence[str], day_first: bool | None) -> tuple[str, list[int]]:
    plain = [_plain(label) for label in labels]
    spans = [_YEAR_SPAN.fullmatch(each) for each in plain]
    if all(span and (int(span[1]) + 1) % 100 == int(span[2]) for span in spans) and not (
        len(plain) == 1 and _calendar(plain[0])
    ):
        return "year", [int(span[1]) for span in spans if span]
    day_first = _day_comes_first(labels, plain) if day_first is None else day_first
    dated = [_calendar(each, day_first) for each in plain]
    if all(dated):
        return _in_steps(labels, [each for each in dated if each])
    numbered = [_NUMBERED.fullmatch(each) for each in plain]
    if all(numbered) and len({match[1] for match in numbered if match}) == 1 and not any(dated):
        numbers = [int(match[2]) for match in numbered if match]
        years = [1800 <= number <= 2200 for number in numbers]
        if any(years) and not all(years) and max(np.diff(sorted(numbers))) > _LONGEST_GAP:
            raise _mixed(labels, years)
        return "year" if all(years) else "period", numbers
    for label, day, number in zip(labels, dated, numbered, strict=True):
        if not day and not number:
            raise PeriodError(
                f"{quoted(label)} cannot be read as a period. Write it like 2024, 2024Q1, 2024-03 or 2024-03-31."
            )
    kinds = [day[0] if day else number and number[1] for day, number in zip(dated, numbered, strict=True)]
    raise _mixed(labels, kinds)


def _mixed(labels: Sequence[str], kinds: Sequence[object]) -> PeriodError:
    other = next(label for label, kind in zip(labels, kinds, strict=True) if kind != kinds[0])
    return PeriodError(f"{quoted(labels[0])} and {quoted(other)} are different kinds of period. Write them all alike.")


def _in_steps(labels: Sequence[str], dated: list[tuple[str, date]]) -> tuple[str, list[int]]:
    kinds, days = {kind for kind, _ in dated}, {day for _, day in dated}
    if kinds == {"date"}:
        step = next(
            name for name, count in _STEPS.items() if name != "half-year" and len({*map(count, days)}) == len(days)
        )
    elif kinds == {"date", "month"}:
        step = "month"  # A spreadsheet turns a typed month into a date.
    elif len(kinds) == 1:
        (step,) = kinds
    else:
        raise _mixed(labels, [kind for kind, _ in dated])
    return step, [_STEPS[step](day) for _, day in dated]


def _day_comes_first(labels: Sequence[str], plain: list[str]) -> bool | None:
    """How to read 03/04/2024, from the dates that can be read only one way. Points always follow the day."""
    dates = {
        label: match for label, each in zip(labels, plain, strict=True) if (match := _TWO_WAY_DATE.fullmatch(each))
    }
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in dates.values())
    month_first = any(int(match[3]) > 12 for match in dates.values())
    if day_first != month_first:
        return day_first
    if doubtful := next((label for label, match in dates.items() if int(match[1]) != int(match[3])), None):
        raise PeriodError(
            f"{quoted(doubtful)} could have the day or the month first, and the other dates do not settle it. "
            "Write dates with the year first, as in 2024-04-03."
        )
    return None


def _calendar(label: str, day_first: bool | None = None) -> tuple[str, date] | None:
    """The kind of period that a label names, and its first day."""
    try:
        if match := _TWO_WAY_DATE.fullmatch(label):
            first, second = int(match[1]), int(match[3])
            if day_first is None and first != second and max(first, second) <= 12:
                return None
            day, month = (first, second) if day_first or (day_first is None and first > 12) else (second, first)
            return "date", date(_full_year(match[4]), month, day)
        if label.isdecimal() and int(label) in _SERIAL_DATES:
            return "date", date.fromordinal(_SERIAL_ORIGIN + int(label))
        for kind, form in _FORMS:
            if match := form.fullmatch(label):
                return kind, _first_day(kind, match.groupdict())
    except ValueError:
        pass
    return None


def _first_day(kind: str, parts: dict[str, str]) -> date:
    year = _full_year(parts["year"])
    if kind == "week":
        return date.fromisocalendar(year, int(parts["week"]), 1)
    if "part" in parts:
        return date(year, 1 + (int(parts["part"]) - 1) * (3 if kind == "quarter" else 6), 1)
    month = (
        int(parts["month"])
        if "month" in parts
        else [each.startswith(parts["name"]) for each in _MONTHS].index(True) + 1
    )
    return date(year, month, int(parts.get("day", 1)))


def _full_year(digits: str) -> int:
    return int(digits) + (0 if len(digits) == 4 else 2000 if int(digits) < 70 else 1900)
