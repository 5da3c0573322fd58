"""Finds the period when no setting names it: by its header, by its cells, or in the names of sheets and files."""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import takewhile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbatch.core.issues import Code, Issue, refusal, warning
from bayesbatch.core.labels import Labels
from bayesbatch.core.settings import PERIOD_NAMES, Settings
from bayesbatch.core.table import Batch, Roles
from bayesbatch.core.wording import canonical, listed, quoted
from bayesbatch.pipeline.aggregation.period_labels import is_calendar_period
from bayesbatch.readers.header import Header

LabelReader = Callable[[Set[int]], Iterator[Batch]]
"""Reads the given columns of a table as labels."""

_PERIOD_WORD = re.compile(r"(period|year|quarter|month|(?<![a-z])date)(?![a-z])")
_AGE_WORD = re.compile(r"(?<![a-z])age[ds]?(?![a-z])")
_AGE_BAND = re.compile(r"(?i)(?<!\d)\d{1,3} ?(\+|years?\b|yrs?\b)")
_PERIOD_PART = re.compile(r"(?i)\d+|fy|[hmqw]|qtr|wk|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}")
_MOST_PARTS = 5
"""The runs of digits or letters in one period, as in FY 2024 Q 1."""


def find_period(
    header: Header, roles: Roles, settings: Settings, read: LabelReader, *, matters: bool
) -> tuple[int | None, list[Issue]]:
    """The period column, if there is one, and a warning if it was known only by its cells."""
    used = {*roles.keys, *roles.numbers}
    unused = [at for at, name in enumerate(header.line.cells) if name and at not in used]
    named = [at for at in unused if _PERIOD_WORD.search(_words(header.names[at])) and not header.is_empty(at)]
    exact = [at for at in named if canonical(header.names[at]) in PERIOD_NAMES]
    if len(exact) == len(named) == 1:
        return exact[0], []
    samples = header.samples(named if exact else unused)
    named = [at for at in named if at in exact or not _is_age(header.names[at], samples[at])]
    named = _without_twins(sorted(named, key=lambda at: at not in exact), header, samples, read)
    exact = [at for at in exact if at in named]
    if not exact:
        dated = [at for at in unused if 2 * sum(map(is_calendar_period, samples[at])) > len(samples[at])]
        keys = (*roles.keys, *roles.strata)
        dated = [at for at in _without_twins(dated, header, samples, read) if _tells_rows_apart(at, keys, read)]
        if len(dated) == 1:
            message = (
                f"{quoted(header.names[dated[0]])} holds years or dates that tell each segment's rows apart, so it was "
                f"taken as the period. To confirm that, {settings.remedy('period')} to its name; or else to none."
            )
            return dated[0], [warning(Code.GUESSED_PERIOD, header.where, message)]
    if matters and (len(named) > 1 or len(named) > len(exact)):
        message = (
            f"Periods matter to this model, and {listed([quoted(header.names[at]) for at in sorted(named)], 'or')} "
            f"could be the period. To name the column, {settings.remedy('period')} (or none). "
            "A month or a quarter must include its year."
        )
        raise refusal(Code.AMBIGUOUS_COLUMN, header.where, message)
    from_name = len(header.line.cells) if header.constants and not exact else None
    return exact[0] if len(exact) == 1 else from_name, []


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _is_age(name: str, sample: Sequence[str]) -> bool:
    return bool(_AGE_WORD.search(_words(name))) or any(map(_AGE_BAND.search, sample))


def _without_twins(columns: list[int], header: Header, samples: dict[int, list[str]], read: LabelReader) -> list[int]:
    """The columns that do not repeat an earlier one, cell for cell or as its code, as `Month Code` does `Month`."""

    def repeats(later: int, first: int) -> bool:
        if canonical(header.names[later]) == f"{canonical(header.names[first])}_code":
            return True
        return samples[later] == samples[first] and all(
            np.array_equal(_hashes(batch.labels[later]), _hashes(batch.labels[first])) for batch in read({later, first})
        )

    return [later for at, later in enumerate(columns) if not any(repeats(later, first) for first in columns[:at])]


def _tells_rows_apart(column: int, keys: Sequence[int], read: LabelReader) -> bool:
    """Whether a column holds periods, none of them twice in a segment, and segments have several that they share.

    Dates of single claims may all differ by chance, but they are not shared. One label, such as `All years`, need not
    be a period.
    """
    parts, is_period = [], dict[str, bool]()
    for batch in read({*keys, column}):
        segment, data = np.zeros(len(batch), np.uint64), ~batch.labels[column].labelled_total()
        for key in (batch.labels[at] for at in keys):
            segment, data = pd.util.hash_array(segment) + _hashes(key), data & ~key.blank() & ~key.labelled_total()
        parts.append(pd.DataFrame({"segment": segment, "period": _hashes(batch.labels[column])})[data])
        if parts[-1].duplicated().any():
            return False
        is_period |= {label: is_calendar_period(label) for label in batch.labels[column].series()[data].unique()}
    if (periods := sum(is_period.values())) < max(2, len(is_period) - 1):
        return False
    segments = (rows := pd.concat(parts))["segment"].nunique()
    return not rows.duplicated().any() and len(rows) > segments and (segments == 1 or len(rows) >= 1.5 * periods)


def _hashes(column: Labels) -> NDArray[np.uint64]:
    return pd.util.hash_array(column.values.to_numpy(zero_copy_only=False), categorize=False)[column.codes]


def periods_in_names(names: Sequence[str]) -> dict[str, str]:
    """The period in each name, if they differ by that alone: 2023 and 2024 for `claims_2023` and `claims_2024`."""
    found = [_periods_in(name) for name in names]
    for rest in found[0] if found else ():
        if all(rest in each for each in found) and len({each[rest] for each in found}) > 1:
            return {name: each[rest] for name, each in zip(names, found, strict=True)}
    return {}


def period_in_name(name: str) -> str:
    """The first period in a name, or else the whole name."""
    return next(iter(_periods_in(name).values()), name)


def _periods_in(name: str) -> dict[tuple[str, str], str]:
    """The longest periods that can be read in a name, by the text before and after each."""
    parts, found, done = list(re.finditer(r"\d+|[^\W\d_]+", name)), {}, 0
    for at, first in enumerate(parts):
        for last in reversed([*takewhile(lambda part: _PERIOD_PART.fullmatch(part[0]), parts[at : at + _MOST_PARTS])]):
            period = name[first.start() : last.end()].replace("_", "-")
            if first.start() >= done and is_calendar_period(period):
                found[canonical(name[: first.start()]), canonical(name[last.end() :])], done = period, last.end()
    return found
