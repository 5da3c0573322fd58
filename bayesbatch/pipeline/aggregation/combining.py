"""From the sums of one or more tables to an entry for each segment, in order of first appearance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.evidence import Cells, Evidence, Observations, Periods, Scatter
from bayesbatch.core.issues import Code, Issue, refusal, warning
from bayesbatch.core.keys import in_one_spelling, key_columns, locate_rows
from bayesbatch.core.labels import TEXT, Labels
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import counted, listed, quoted
from bayesbatch.pipeline.aggregation.accumulator import (
    PERIOD,
    STRATUM,
    VALUE,
    Sums,
    key_names,
    mean,
    merge,
    merge_with_owners,
)
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.periods import PeriodError, timeline

NEVER_SEEN = 2**63 - 1


@dataclass(frozen=True)
class History:
    """Sums by segment and, where they are kept apart, by period. A period's code is its place in `periods`."""

    sums: Sums
    periods: Periods | None


@dataclass(frozen=True)
class Segments:
    """An entry for each segment, and the detail behind it.

    In `sums`, `statistic` and `weight` have been decayed, `full_weight` has not, and `latest` is the weight in
    the last period.
    """

    sums: Sums
    keys: pd.DataFrame
    cells: Cells | None = None
    observations: Observations | None = None

    def __len__(self) -> int:
        return len(self.sums)

    def evidence(self) -> Evidence:
        sums = self.sums
        statistic = sums["largest" if "largest" in sums.totals else "statistic"]
        scatter = Scatter(sums["squares"], sums["exposed"]) if "squares" in sums.totals else None
        return Evidence(self.keys, statistic, sums["weight"], self.cells, scatter, self.observations)

    def including(self, keys: pd.DataFrame, match_case: bool) -> "Segments":
        """These segments, followed by any of some others that they lack, with no data."""
        if not len(keys) or not len(keys := keys[locate_rows(keys, self.keys, match_case) < 0]):
            return self
        by = {
            name: in_one_spelling(Labels.joined([own, new]), match_case)[0]
            for (name, own), new in zip(self.sums.by.items(), key_columns(keys), strict=True)
        }
        totals = {
            name: np.concatenate([column, np.full(len(keys), NEVER_SEEN if name == "first" else 0, column.dtype)])
            for name, column in self.sums.totals.items()
        }
        sums = Sums(by, totals)
        return replace(self, sums=sums, keys=key_frame(sums, list(self.keys.columns)))


def key_frame(sums: Sums, names: Sequence[str]) -> pd.DataFrame:
    columns = {name: sums.by[key].series() for name, key in zip(names, key_names(len(names)), strict=True)}
    return pd.DataFrame(columns, pd.RangeIndex(len(sums)), copy=False)


def spelled_alike(sums: Sums, settings: Settings, issues: list[Issue]) -> Sums:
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
    return sums.with_labels(by)


def history_of(
    tables: Sequence[AggregatedTable],
    settings: Settings,
    issues: list[Issue],
    *,
    ordered: bool,
    absorbed: Sequence[str] = (),
) -> History:
    """Several tables as one. Periods are counted together with those that an earlier result `absorbed`."""
    sums = merge([table.sums for table in tables]) if len(tables) > 1 else tables[0].sums
    if PERIOD in sums.by and (repeats := sum(len(table.sums) for table in tables) - len(sums)):
        message = (
            f"The files have {counted(repeats, 'segment-period')} in common, and all their rows were added. "
            "If one file restates another, remove the older rows."
        )
        issues.append(warning(Code.ALREADY_ABSORBED, listed([str(each.place) for each in tables], most=3), message))
    labels = list(dict.fromkeys([*absorbed, *(label for table in tables for label in table.periods)]))
    before = [len(column.values) for column in sums.by.values()]
    sums, periods = spelled_alike(sums, settings, issues), None
    if tables[0].roles.dated:
        try:
            line = timeline(labels, ordered=ordered)
        except PeriodError as error:
            raise refusal(Code.BAD_PERIOD, f"{tables[0].place}, periods", str(error)) from None
        periods = line.periods
        if column := sums.by.get(PERIOD):
            position = dict(zip(labels, line.position, strict=True))
            codes = np.array([position.get(label, 0) for label in column.values.to_pylist()], np.int32)
            sums = sums.with_labels({PERIOD: Labels(codes[column.codes], pa.array(periods.labels, TEXT))})
    respelled = any(len(column.values) < count for column, count in zip(sums.by.values(), before, strict=True))
    return History(merge([sums]) if respelled or (periods and len(periods.labels) < len(labels)) else sums, periods)


def standardised(sums: Sums, reference: Bools | None = None) -> Sums:
    """Weights multiplied by the pooled rate of their stratum, among the `reference` entries or all."""
    if not (strata := [name for name in sums.by if name.startswith(STRATUM)]):
        return sums
    counted_in = 1.0 if reference is None else reference
    pooled, stratum = merge_with_owners(
        sums.with_totals(actual=sums["actual"] * counted_in, weight=sums["weight"] * counted_in), strata
    )
    weighted = sums.with_totals(weight=sums["weight"] * mean(pooled)[stratum])
    return merge([weighted], [name for name in sums.by if name not in strata])


def decay(periods: Periods, half_life: float | None) -> Floats:
    """Each period's weight. The latest has age 0."""
    if not half_life or periods.times is None:
        return np.ones(len(periods.labels))
    weights: Floats = 0.5 ** ((periods.times[-1] - periods.times) / half_life)
    return weights


def segments_of(history: History, settings: Settings) -> Segments:
    sums, periods = standardised(history.sums), history.periods
    period = sums.by[PERIOD].codes if PERIOD in sums.by else None
    weighted = sums
    if period is not None and periods and settings.half_life:
        weights = decay(periods, settings.half_life)[period]
        weighted = sums.with_totals(
            statistic=sums["statistic"] * weights, weight=sums["weight"] * weights, full_weight=sums["weight"]
        )
    if period is not None and periods and settings.next_exposure == "last":
        weighted = weighted.with_totals(latest=sums["weight"] * (period == len(periods.labels) - 1))
    names = key_names(len(settings.segment))
    merged, owner = (weighted, np.arange(len(sums))) if list(sums.by) == names else merge_with_owners(weighted, names)
    order = np.argsort(merged["first"], kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    merged = merged.take(order)
    cells = observations = None
    if VALUE in sums.by:
        values = sums.by[VALUE]
        seen = weighted["weight"] > 0
        observations = Observations(
            rank[owner[seen]], values.values.to_numpy()[values.codes[seen]], weighted["weight"][seen]
        )
    elif period is not None and periods:
        cells = Cells(rank[owner], period, sums["statistic"], sums["weight"], periods)
    return Segments(merged, key_frame(merged, settings.segment), cells, observations)
