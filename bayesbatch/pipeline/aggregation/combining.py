"""From the sums of one or more tables to one Experience, with keys spelled alike and periods in order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesbatch.core.experience import PERIOD, SEGMENT, STRATUM, VALUE, Experience, Periods
from bayesbatch.core.issues import Code, Issue, refusal, warning
from bayesbatch.core.keys import Groups, in_one_spelling, key_columns, locate_rows, near_duplicates
from bayesbatch.core.labels import TEXT, Labels
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import counted, listed, quoted
from bayesbatch.pipeline.aggregation.accumulator import Sums, key_names, merge
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.periods import PeriodError, timeline


def combine(
    tables: Sequence[AggregatedTable],
    settings: Settings,
    issues: list[Issue],
    *,
    ordered: bool = False,
    earlier: Sums | None = None,
    absorbed: Sequence[str] = (),
) -> Experience:
    """The tables as one Experience, after the `earlier` sums of a result that had `absorbed` some periods.

    With `ordered`, periods that cannot be put in order are refused.
    """
    sums = merge([table.sums for table in tables]) if len(tables) > 1 else tables[0].sums
    if PERIOD in sums.by and (repeats := sum(len(table.sums) for table in tables) - len(sums)):
        message = (
            f"The files have {counted(repeats, 'segment-period')} in common, and all their rows were added. "
            "If one file restates another, remove the older rows."
        )
        issues.append(warning(Code.ALREADY_ABSORBED, listed([str(each.place) for each in tables], most=3), message))
    sums = sums if earlier is None else merge([earlier, sums])
    before = [len(column.values) for column in sums.by.values()]
    sums, periods = _spelled_alike(sums, settings, issues), None
    labels = list(dict.fromkeys([*absorbed, *(label for table in tables for label in table.periods)]))
    if column := sums.by.get(PERIOD):
        try:
            line = timeline(labels, ordered=ordered)
        except PeriodError as error:
            raise refusal(Code.BAD_PERIOD, f"{tables[0].place}, periods", str(error)) from None
        periods, position = line.periods, dict(zip(labels, line.position, strict=True))
        codes = np.array([position.get(label, 0) for label in column.values.to_pylist()], np.int32)
        sums = sums.with_labels({PERIOD: Labels(codes[column.codes], pa.array(periods.labels, TEXT))})
    respelled = any(len(column.values) < count for column, count in zip(sums.by.values(), before, strict=True))
    if respelled or (periods and len(periods.labels) < len(labels)):
        sums = merge([sums])
    return _experience(sums, settings.segment, periods)


def including(experience: Experience, keys: pd.DataFrame, match_case: bool) -> Experience:
    """The experience with those of some segments that it lacks added at its end, with no data."""
    if not len(keys) or not len(keys := keys[locate_rows(keys, experience.keys, match_case) < 0]):
        return experience
    pairs = zip(key_columns(experience.keys), key_columns(keys), strict=True)
    columns = [in_one_spelling(Labels.joined(pair), match_case)[0].series() for pair in pairs]
    return replace(experience, keys=pd.DataFrame(dict(zip(experience.keys.columns, columns, strict=True))))


def key_frame(sums: Sums, names: Sequence[str]) -> pd.DataFrame:
    columns = {name: sums.by[key].series() for name, key in zip(names, key_names(len(names)), strict=True)}
    return pd.DataFrame(columns, pd.RangeIndex(len(sums)), copy=False)


def _spelled_alike(sums: Sums, settings: Settings, issues: list[Issue]) -> Sums:
    """The sums with each key and stratum in one spelling. Entries that this makes alike are not yet merged."""
    columns = dict(zip(key_names(len(settings.segment)), settings.segment, strict=True))
    by = {}
    for name in (name for name in sums.by if name not in (PERIOD, VALUE)):
        by[name], pairs = in_one_spelling(sums.by[name], settings.match_case)
        if pairs and name in columns:
            spellings = listed([f"{quoted(later)} as {quoted(first)}" for first, later in pairs[:5]], total=len(pairs))
            message = (
                f"Letter case does not split a segment, so this column's keys were read alike: {spellings}. "
                f"If they differ, {settings.remedy('match_case', 'yes')}."
            )
            issues.append(warning(Code.KEY_SPELLING, f"column {columns[name]}", message))
        if name in columns and (pairs := near_duplicates(by[name].values)):
            alike = listed([f"{quoted(first)} and {quoted(later)}" for first, later in pairs[:5]], total=len(pairs))
            message = (
                f"These keys were kept apart, but look alike: {alike}. If they are one segment, spell them the same."
            )
            issues.append(warning(Code.KEY_SPELLING, f"column {columns[name]}", message))
    return sums.with_labels(by)


def _experience(sums: Sums, names: Sequence[str], periods: Periods | None) -> Experience:
    """Number the segments in order of first appearance."""
    groups = Groups((sums.by[key] for key in key_names(len(names))), len(sums))
    first = np.full(groups.size, never := np.iinfo(np.int64).max)
    np.minimum.at(first, groups.ids, sums["first"])
    present = np.flatnonzero(first < never)
    order, number = present[np.argsort(first[present], kind="stable")], np.zeros(groups.size, np.intp)
    number[order] = np.arange(len(order))
    keys = {name: column.series() for name, column in zip(names, groups.labels(order), strict=True)}
    cells: dict[str, object] = {SEGMENT: number[groups.ids]}
    for name, column in sums.by.items():
        if name == PERIOD:
            cells[name] = column.codes
        elif name == VALUE:
            cells[name] = column.values.to_numpy()[column.codes]
        elif name.startswith(STRATUM):
            cells[name] = pd.Categorical.from_codes(column.codes, pd.Index(column.values.to_pylist()))
    cells |= {name: sums[name] for name in (*sums.totals, "statistic", "weight")}
    return Experience(
        pd.DataFrame(keys, pd.RangeIndex(len(order)), copy=False), pd.DataFrame(cells, copy=False), periods
    )
