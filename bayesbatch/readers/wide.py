"""Pairs the columns of a wide layout, in which a header such as `claims 2024` gives both a part and a period."""

import re
from collections import Counter
from collections.abc import Sequence

from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.table import Measure
from bayesbatch.core.wording import canonical, listed, quoted
from bayesbatch.readers.header import Header, Need

_TOTAL = re.compile(r"(?<![a-z])((grand|sub)?totals?|all|sum|overall|average|mean|ytd)(?![a-z])")


def pair_columns(
    header: Header, value: Need, exposure: Need | None, taken: Sequence[int | None]
) -> tuple[tuple[Measure, ...], tuple[int, ...]]:
    """A measure for each period, and the value columns that are totals instead."""
    values = _by_period(header, value, taken)
    exposures = _by_period(header, exposure, taken) if exposure else {}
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
    if exposure and (alone := [period for period in periods if (period in values) != (period in exposures)]):
        message = f"Each period needs a value column and an exposure column, but {named(alone)} has no partner."
        raise refusal(Code.MISSING_COLUMN, header.where, message)
    measures = [
        Measure(values[period], exposures.get(period), _as_written(header.names[values[period]], period))
        for period in periods
    ]
    return tuple(measures), tuple(index for period, index in values.items() if period not in periods)


def _form(period: str) -> str:
    """A label's pattern of digits and letters: `9a9` for 2024 Q1, and `99` for 2024-2025."""
    return "".join("9" if part.isdigit() else "a" for part in re.findall(r"\d+|[^\W\d_]+", period))


def _by_period(header: Header, need: Need, taken: Sequence[int | None]) -> dict[str, int]:
    periods = [period for index, period in need.matches(header.names).items() if index not in taken]
    named = {period: Need([need.names[0].replace("*", period, 1)], need.remedy) for period in periods}
    return {period.strip("_.:()[]"): header.require(column) for period, column in named.items()}


def _as_written(name: str, period: str) -> str:
    """The part of a header that a period's comparable form came from, with any minus sign before it."""
    words = r"[\s_-]+".join(map(re.escape, period.split("_")))
    found = re.findall(rf"(?:(?<=[\s_.])-)?{words}", name, re.IGNORECASE)
    return str(found[-1]) if found else canonical(period)
