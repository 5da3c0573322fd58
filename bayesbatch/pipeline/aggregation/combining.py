"""From the sums of one or more tables to one Experience, with keys spelled alike and periods in order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesbatch.core.experience import PERIOD, SEGMENT, STRATUM, VALUE, Experience, Periods
from bayesbatch.core.issues import Code, Issue, refusal, warning
from bayesbatch.core.keys import KeyIndex, in_one_spelling, key_columns, locate_rows, near_duplicates
from bayesbatch.core.labels import TEXT, Labels
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import counted, listed, quoted
from bayesbatch.pipeline.aggregation.accumulator import Sums, key_names, merge
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.attributes import attributes_of, frame_of
from bayesbatch.pipeline.aggregation.periods import PeriodError, overlap, timeline


def combine(
    tables: Sequence[AggregatedTable],
    settings: Settings,
    issues: list[Issue],
    *,
    ordered: bool = False,
    earlier: Sums | None = None,
    absorbed: Sequence[str] = (),
    earlier_attributes: pd.DataFrame | None = None,
) -> Experience:
    """The tables as one Experience, after the `earlier` sums of a result that had `absorbed` some periods.

    With `ordered`, periods that cannot be put in order are refused.
    """
    sums = merge([table.sums for table in tables]) if len(tables) > 1 else tables[0].sums
    if PERIOD in sums.by and (repeats := sum(len(table.sums) for table in tables) - len(sums)):
        where, roles = listed([str(each.place) for each in tables], most=3), tables[0].roles
        shared = f"The files have {counted(repeats, 'segment-period')} in common"
        if roles.exposure_by and set(roles.exposure_by) <= set(roles.grouping):
            message = f"{shared}, and exposure_by counts an exposure once only within a table. Put them in one table."
            raise refusal(Code.REPEATED_EXPOSURE, where, message)
        message = f"{shared}, and all their rows were added. If one file restates another, remove the older rows."
        issues.append(warning(Code.ALREADY_ABSORBED, where, message))
    sums = sums if earlier is None else merge(_with_same_sums(earlier, sums))
    before = [len(column.values) for column in sums.by.values()]
    sums, periods = _spelled_alike(sums, settings, issues), None
    labels = list(dict.fromkeys([*absorbed, *(label for table in tables for label in table.periods)]))
    if column := sums.by.get(PERIOD):
        _require_no_overlap(sums, settings, str(tables[0].place))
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
    experience = _with_skipped(_experience(sums, settings.segment, periods), tables, settings)
    return replace(experience, attributes=attributes_of(experience.keys, tables, earlier_attributes, settings))


def including(experience: Experience, segments: pd.DataFrame, match_case: bool) -> Experience:
    """The experience with those of some segments that it lacks added at its end, with no data.

    `segments` starts with the key columns, and may go on with attributes.
    """
    names = experience.keys.columns
    keys = segments.iloc[:, : len(names)]
    if not len(keys) or not (new := locate_rows(keys, experience.keys, match_case) < 0).any():
        return experience
    pairs = zip(key_columns(experience.keys), key_columns(keys[new]), strict=True)
    columns = [in_one_spelling(Labels.joined(pair), match_case)[0].series() for pair in pairs]
    if (attributes := experience.attributes) is not None:
        given = segments[new].reindex(columns=attributes.columns, fill_value="")
        attributes = pd.concat([attributes, given], ignore_index=True)
    return replace(experience, keys=pd.DataFrame(dict(zip(names, columns, strict=True))), attributes=attributes)


def key_frame(sums: Sums, names: Sequence[str]) -> pd.DataFrame:
    columns = {name: sums.by[key].series() for name, key in zip(names, key_names(len(names)), strict=True)}
    return pd.DataFrame(columns, pd.RangeIndex(len(sums)), copy=False)


def _with_same_sums(*parts: Sums) -> list[Sums]:
    """The parts, each with zeros for any count that only another has."""
    counts = [name for name in ("imputed", "skipped", "claim_counts") if any(name in each.totals for each in parts)]
    return [Sums(each.by, {name: np.zeros(len(each)) for name in counts} | dict(each.totals)) for each in parts]


def _with_skipped(experience: Experience, tables: Sequence[AggregatedTable], settings: Settings) -> Experience:
    """The experience with a sum, `skipped`, that is above 0 in the cells of each segment that lost rows."""
    if not (lost := [frame_of(each.skipped, each.roles.keys) for each in tables if len(each.skipped)]):
        return experience
    segments = locate_rows(pd.concat(lost, ignore_index=True), experience.keys, settings.match_case)
    before = experience["skipped"] if "skipped" in experience.cells else 0.0
    return experience.with_cells(skipped=np.maximum(before, np.isin(experience[SEGMENT], segments)))


def _require_no_overlap(sums: Sums, settings: Settings, where: str) -> None:
    period, keys = sums.by[PERIOD], [sums.by[name] for name in key_names(len(settings.segment))]
    if cells := overlap(period.values.to_pylist(), period.codes, KeyIndex(keys, len(sums)).ids):
        segment = " / ".join(column[cells[0]] for column in keys) or "the table"
        message = (
            f"In {segment}, the periods {quoted(period[cells[0]])} and {quoted(period[cells[1]])} overlap, so some "
            f"data would be counted twice. To keep only periods that lie apart, {settings.remedy('where')}. "
            f"If the rows are separate data, {settings.remedy('period', 'none')}."
        )
        raise refusal(Code.BAD_PERIOD, f"{where}, periods", message)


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
    groups = KeyIndex((sums.by[key] for key in key_names(len(names))), len(sums))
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
