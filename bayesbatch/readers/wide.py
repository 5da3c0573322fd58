"""Pairs the columns of a wide layout, in which a header such as `claims 2024` gives both a part and a period."""

import re
from collections import Counter
from collections.abc import Sequence

from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.places import column_letters
from bayesbatch.core.table import Measure
from bayesbatch.core.wording import canonical, listed, quoted
from bayesbatch.readers.header import Header, Need

_CHARACTER = re.compile(r"[\s_-]+|.")
"""What becomes one character of a name's comparable form."""
_TOTAL = re.compile(r"(?<![a-z])((grand|sub)?totals?|all|sum|overall|average|mean|ytd)(?![a-z])")


def pair_columns(
    header: Header, value: Need, exposure: Need | None, taken: Sequence[int | None]
) -> tuple[tuple[Measure, ...], tuple[int, ...]]:
    """A measure for each period, and the value columns that are totals instead.

    An `exposure` with no `*` is one column, which serves every period.
    """
    single = header.require(exposure) if exposure and "*" not in exposure.names[0] else None
    values = _by_period(header, value, [*taken, single])
    exposures = _by_period(header, exposure, taken) if exposure and "*" in exposure.names[0] else {}
    if shared := set(values.values()) & set(exposures.values()):
        message = f"{quoted(header.names[min(shared)])} matches both value and exposure. Make the patterns differ."
        raise refusal(Code.AMBIGUOUS_COLUMN, header.where, message)
    periods = [period for period in values | exposures if not _TOTAL.search(period)]

    def named(chosen: Sequence[str]) -> str:
        return listed([quoted(header.names[(exposures | values)[period]]) for period in chosen], most=5)

    if not periods:
        raise refusal(Code.MISSING_COLUMN, header.where, f"Only totals match {value.names[0]}. Correct the pattern.")
    ((usual, _),) = Counter(map(_form, periods)).most_common(1)
    if odd := [period for period in periods if _form(period) != usual]:
        message = f"{named(odd)} matches the pattern, but is no period like the others. Rename it, or the pattern."
        raise refusal(Code.AMBIGUOUS_COLUMN, header.where, message)
    if (
        exposure
        and single is None
        and (alone := [period for period in periods if (period in values) != (period in exposures)])
    ):
        message = f"Each period needs a value column and an exposure column, but {named(alone)} has no partner."
        raise refusal(Code.MISSING_COLUMN, header.where, message)
    measures = [
        Measure(values[period], exposures.get(period, single), _as_written(header.names[values[period]], period))
        for period in periods
    ]
    return tuple(measures), tuple(index for period, index in values.items() if _TOTAL.search(period))


def _form(period: str) -> str:
    """A label's pattern of digits and letters: `9a9` for 2024 Q1, and `99` for 2024-2025."""
    return "".join("9" if part.isdigit() else "a" for part in re.findall(r"\d+|[^\W\d_]+", period))


def _by_period(header: Header, need: Need, taken: Sequence[int | None]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, period in need.matches(header.names).items():
        if index not in taken and (first := columns.setdefault(period.strip("_.:()[]"), index)) != index:
            names = [f"{quoted(header.names[at])} (column {column_letters(at)})" for at in (first, index)]
            message = f"More than one column is for the same period: {listed(names)}. Rename or delete one."
            raise refusal(Code.AMBIGUOUS_COLUMN, header.where, message)
    return columns


def _as_written(name: str, period: str) -> str:
    """The part of a header that a period's comparable form came from, with any minus sign before it."""
    starts = [match.start() for match in _CHARACTER.finditer(name)]
    if len(starts) != len(compared := canonical(name)):
        return period
    first = compared.rindex(period)
    start, end = starts[first], [*starts, len(name)][first + len(period)]
    return name[start - bool(re.search(r"[\s_.]-$", name[:start])) : end]
