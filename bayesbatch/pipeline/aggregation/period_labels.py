"""Reads a period's label, as people write it, into the days that it stands for."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

BLANK = "(blank)"
LAST_DAY = date.max.toordinal()
MONTHS_IN = {"year": 12, "half-year": 6, "quarter": 3, "month": 1}

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_YEAR, _GAP = r"(?P<year>[12]\d{3})", r"[ ./_,'-]*"
_ANY_YEAR = r"(?P<year>[12]\d{3}|\d\d)"
_NAME, _MONTH, _DAY = r"(?P<name>[a-z]{3,9})", r"(?P<month>\d\d?)", r"(?P<day>\d\d?)"
_FORMS = [
    (step, re.compile(pattern))
    for step, pattern in [
        ("quarter", rf"(?:[a-z]{{2}} ?)?{_YEAR}{_GAP}q(?:tr|uarter)? ?(?P<part>[1-4])"),
        ("quarter", rf"q(?:tr|uarter)? ?(?P<part>[1-4]){_GAP}(?:fy ?)?{_ANY_YEAR}"),
        ("quarter", rf"(?P<part>[1-4])q{_GAP}{_ANY_YEAR}"),
        ("half-year", rf"{_YEAR}{_GAP}h(?P<part>[12])"),
        ("half-year", rf"h(?P<part>[12]){_GAP}{_ANY_YEAR}"),
        ("week", rf"{_YEAR}{_GAP}w(?:k|eek)? ?(?P<week>\d\d?)"),
        ("month", rf"{_YEAR}(?:[/-]|{_GAP}m){_MONTH}"),
        ("month", rf"{_YEAR}\.?(?P<month>\d\d)(?:\.0+)?"),
        ("month", rf"{_MONTH}[/.-]{_YEAR}"),
        ("month", rf"{_NAME}{_GAP}{_ANY_YEAR}"),
        ("month", rf"{_YEAR}{_GAP}{_NAME}"),
        ("day", rf"{_YEAR}[/.-]{_MONTH}[/.-]{_DAY}"),
        ("day", rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)"),
        ("day", rf"{_DAY}{_GAP}{_NAME}{_GAP}{_ANY_YEAR}"),
        ("day", rf"{_NAME}{_GAP}{_DAY}[ ,]+{_YEAR}"),
    ]
]
_TIME_OF_DAY = re.compile(r"[ t]\d\d?:\d\d.*$")
_REMARK = re.compile(
    r" ?(?:[*†‡]+|[(\[]?(?<![a-z])(?:provisional|prelim|revised|final|estimate)[a-z ]*[)\]]?|[(\[][pre][)\]])$"
)
_TWO_WAY_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2([12]\d{3}|\d\d)")
_NUMBERED = re.compile(r"([a-z]*)(?:[ _.]|(?<=[a-z])-(?=0|\d{4}))?((?<![a-z])-\d{1,15}|\d{1,15})(?:[.,]0+)?")
_CODE = re.compile(r"(?:(?:fy|[mpqstw]|period|term|semester|week|month)?[ ./_-]*\d{1,4}(?!\d)[ ./_-]*){2,3}")
_TWO_YEARS = re.compile(r"(?:[a-z]{2} ?)?([12]\d{3}|\d\d) ?[/-] ?([12]\d{3}|\d\d)")
_RANGE_MARK = re.compile(r" ?(?:-|/|\.\.|\bto\b|\bthrough\b) ?")
_ENDING = re.compile(r"(\d{1,2} )?(year|month)s? (?:to|ending|ended) (.+)")
_ANY_YEARS = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:[/-](\d\d))?(?!\d)")
_UNTIL = re.compile(r"\b(?:prior|earlier|older|before|pre)(?![a-z])|[<≤]|\b(?:to|until|through)\b.*\d{4}")
_SINCE = re.compile(r"\b(?:since|from|onwards?|later|after|post|present|now)(?![a-z])|[>≥+]|\d{4} ?(?:-$|to date)")
_EXCLUSIVE = re.compile(r"(?:pre|before|prior to|<|post|after|>)[ -]?\d{4}")
_YEARS = range(1800, 2201)
_SERIAL_ORIGIN, _SERIAL_DATES = date(1899, 12, 30).toordinal(), range(32_874, 54_789)
"""A spreadsheet's dates from 1990 to 2049, as they look once their format is lost."""
_LONGEST_GAP = 500
"""Beside years, a number this far from the next is a slip, and would decay all the real data to nothing."""


class Period(NamedTuple):
    """What a label says about time.

    Periods of one `kind` are compared by `first` and `last`, which are day numbers if the period is `dated`, and
    otherwise its own number. Periods of different kinds are compared by `earliest` and `latest`, the days that it
    may hold: FY2024 may reach into 2023 or 2025, and period 7 may be any time. `step` is the unit in which the kind
    is counted, or nothing if it cannot be put in order.
    """

    kind: str
    step: str
    first: int
    last: int
    earliest: int = 1
    latest: int = LAST_DAY
    dated: bool = False


def calendar_period(step: str, day: date) -> Period:
    """The year, half-year, quarter, month, week or day that holds a day."""
    if months := MONTHS_IN.get(step):
        start = (12 * day.year + day.month - 1) // months * months
        first, last = _month_start(start), _month_start(start + months) - 1
    else:
        first = day.toordinal() - day.weekday() * (step == "week")
        last = first + 6 * (step == "week")
    return Period(step, step, first, last, first, last, dated=True)


def plain(label: str) -> tuple[str, str]:
    """A label in lower case with no time of day, and apart from it any remark such as `*` or `(provisional)`."""
    text = _TIME_OF_DAY.sub("", " ".join(label.lower().replace("–", "-").replace("—", "-").split()))
    remark = _REMARK.search(text, 1)
    return (text[: remark.start()], remark[0].strip()) if remark else (text or BLANK, "")


def read_periods(labels: Sequence[str], day_first: bool | None = None) -> list[Period]:
    """Each label's period. The labels are read together, as they show what 03/04/2024 or 2011-12 means.

    Dates that could have the day or the month first, when no other date settles it, are read as `day_first` says.
    """
    texts = [plain(label)[0] for label in labels]
    distinct = list(dict.fromkeys(texts))
    dates = [match for word in " ".join(distinct).split() if (match := _TWO_WAY_DATE.fullmatch(word))]
    days_lead = any(int(match[1]) > 12 or match[2] == "." for match in dates)
    if days_lead != any(int(match[3]) > 12 for match in dates):
        day_first = days_lead
    lengths = [years[1] - years[0] for text in distinct if (years := _two_years(text))]
    are_years = len(lengths) > 1 and len(set(lengths)) == 1 and 0 < lengths[0] <= 10
    found = {
        text: (are_years and _years(text)) or _single(text, day_first) or _window(text, day_first) or _vague(text)
        for text in distinct
    }
    steps = {period.step for period in found.values()}
    if steps == {"day", "month"}:  # A spreadsheet turns a typed month into a date.
        found = {text: calendar_period("month", date.fromordinal(each.first)) for text, each in found.items()}
    elif steps == {"year", "period"}:
        numbers = {text: _number(match) for text in distinct if (match := _NUMBERED.fullmatch(text))}
        ranked = sorted(each.first for each in numbers.values())
        if max(map(int.__sub__, ranked[1:], ranked), default=0) <= _LONGEST_GAP:
            found |= numbers
    return [found[text] for text in texts]


def is_calendar_period(label: str) -> bool:
    """Whether a label names a year, a part of one or a date. A plain number or a date's serial number does not."""
    text = plain(label)[0]
    period = _single(text, day_first=True) or (_years(text) if re.search(r"\d{4}", text) else None)
    if not (period and period.dated and period.step) or (text.isdecimal() and int(text) in _SERIAL_DATES):
        return False
    return 1900 <= date.fromordinal(period.first).year <= 2100


def _single(text: str, day_first: bool | None) -> Period | None:
    """The period of a label that names one year, quarter, month, week, day or number."""
    with suppress(ValueError):
        if match := _TWO_WAY_DATE.fullmatch(text):
            first, second = int(match[1]), int(match[3])
            if day_first is None and first != second:
                return Period("two-way date " + text, "", 0, 0)
            day, month = (first, second) if first > 12 or (day_first and second <= 12) else (second, first)
            return calendar_period("day", date(_full_year(match[4]), month, day))
        if text.isdecimal() and int(text) in _SERIAL_DATES:
            return calendar_period("day", date.fromordinal(_SERIAL_ORIGIN + int(text)))
        for step, form in _FORMS:
            if match := form.fullmatch(text):
                return _fiscal(calendar_period(step, _first_day(step, match.groupdict())), text)
    if (match := _NUMBERED.fullmatch(text)) and not _EXCLUSIVE.fullmatch(text):
        if int(match[2]) not in _YEARS:
            return _number(match)
        if not _UNTIL.search(text) and not _SINCE.search(text):
            return _fiscal(calendar_period("year", date(int(match[2]), 1, 1)), text)
    return None


def _number(match: re.Match[str]) -> Period:
    return Period(f"number {match[1]}", "period", int(match[2]), int(match[2]))


def _fiscal(period: Period, text: str) -> Period:
    """A period of a financial year may lie up to a year either side of the calendar's."""
    if "fy" not in text:
        return period
    return period._replace(kind=f"fiscal {period.kind}", earliest=period.first - 364, latest=period.last + 364)


def _two_years(text: str) -> tuple[int, int] | None:
    """The first and last year of a label such as 2015-17, if it is read as years."""
    if not (match := _TWO_YEARS.fullmatch(text)):
        return None
    start = _full_year(match[1])
    return start, int(match[2]) if len(match[2]) == 4 else start + (int(match[2]) - start) % 100


def _years(text: str) -> Period | None:
    """A run of years. Two in a row, as in 2023/24, are one year that starts in the first and ends in the second."""
    if not (years := _two_years(text)) or not 0 < years[1] - years[0] < 50:
        return None
    first, last = _month_start(12 * years[0]), _month_start(12 * years[1] + 12) - 1
    if years[1] - years[0] == 1:
        return Period("split year", "year", _month_start(12 * years[0] + 6), last - 184, first, last, dated=True)
    return Period("window", "", first, last, first, last, dated=True)


def _window(text: str, day_first: bool | None) -> Period | None:
    """A run of periods: 2015-2017, Jan-Mar 2020, 2015/16 to 2017/18, or year ending June 2023."""

    def dated(part: str) -> Period | None:
        period = _single(part, day_first) or _years(part)
        return period if period and period.dated else None

    if (years := _years(text)) and (years.step or re.search(r"\d{4}\D+\d", text)):
        return years
    if (match := _ENDING.fullmatch(text)) and (end := dated(match[3])):
        after = date.fromordinal(end.last + 1)
        first = _month_start(12 * after.year + after.month - 1 - int(match[1] or 1) * MONTHS_IN[match[2]])
        return Period("window", "", first + after.day - 1, end.last, first, end.latest, dated=True)
    for mark in _RANGE_MARK.finditer(text[:60]):
        if not (end := dated(text[mark.end() :])):
            continue
        opening, year = text[: mark.start()].removeprefix("from "), date.fromordinal(end.first).year
        for start in map(dated, (opening, f"{opening} {year}", f"{opening} {year - 1}")):
            if start and start.step == end.step and start.first < end.first:
                # A term that ends on a date, or in the month in which it began, is renewed then.
                renewed = end.step == "day" or (end.step == "month" and end.first - start.first in (365, 366))
                last = end.first - 1 if renewed else end.last
                return Period("window", "", start.first, last, start.earliest, end.latest, dated=True)
    return None


def _vague(text: str) -> Period:
    """A label that cannot be put in order. It may hold any day of the years that it names, or any day at all."""
    if text == BLANK:
        return Period(BLANK, "", 0, 0, LAST_DAY + 1, 0)
    if month := _month(text.removesuffix(".")):
        return Period("month name", "", month, month)
    earliest, latest = 1, LAST_DAY
    if named := _ANY_YEARS.findall(text):
        years = [int(year) for year, _ in named]
        years += [later for year, end in named if end and (later := int(year[:2] + end)) > int(year)]
        exclusive, fiscal = bool(_EXCLUSIVE.fullmatch(text)), "fy" in text
        if not _UNTIL.search(text):
            earliest = _month_start(12 * (min(years) + exclusive - fiscal))
        if not _SINCE.search(text):
            latest = _month_start(12 * (max(years) + 1 - exclusive + fiscal)) - 1
    if _CODE.fullmatch(text):  # Codes of one pattern, such as 2024 P01 and 2024 P02, differ if their numbers do.
        number = int("".join(digits.zfill(4) for digits in re.findall(r"\d+", text)))
        return Period(re.sub(r"\d+", "9", text), "", number, number, earliest, latest)
    return Period(
        "prior" if text in ("prior", "prior years", "earlier") else f"text {text}", "", 0, 0, earliest, latest
    )


def _first_day(step: str, parts: dict[str, str]) -> date:
    year = _full_year(parts["year"])
    if step == "week":
        return date.fromisocalendar(year, int(parts["week"]), 1)
    if "part" in parts:
        return date(year, 1 + (int(parts["part"]) - 1) * MONTHS_IN[step], 1)
    return date(year, int(parts["month"]) if "month" in parts else _month(parts["name"]), int(parts.get("day", 1)))


def _month(name: str) -> int:
    """The number of the month that a name or its first three or more letters stand for, or 0."""
    return next((at for at, month in enumerate(_MONTHS, 1) if len(name) > 2 and month.startswith(name)), 0)


def _month_start(months: int) -> int:
    """The day number on which a month starts, counting months from January of year 0."""
    return date(months // 12, months % 12 + 1, 1).toordinal()


def _full_year(digits: str) -> int:
    return int(digits) + (0 if len(digits) == 4 else 2000 if int(digits) < 70 else 1900)
