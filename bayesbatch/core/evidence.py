"""What the data says about each segment, once its rows are summed: all that a model needs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.wording import listed


@dataclass(frozen=True)
class Periods:
    """The distinct periods. Where order matters they are ascending, and `times` counts them in steps."""

    labels: tuple[str, ...]
    times: Floats | None = None
    step: str = "period"


@dataclass(frozen=True)
class Cells:
    """Each segment's totals for each period, with no decay. A cell's exposure may be zero."""

    segment: Ints
    period: Ints
    statistic: Floats
    exposure: Floats
    periods: Periods


@dataclass(frozen=True)
class Scatter:
    """By segment, the sum of w·(x − mean)² over its rows, and how many of them have exposure."""

    squares: Floats
    count: Floats


@dataclass(frozen=True)
class Observations:
    """Each segment's distinct values and how often each was seen, for a family with no sufficient statistic."""

    segment: Ints
    value: Floats
    weight: Floats


@dataclass(frozen=True)
class Evidence:
    """Arrays with an entry for each segment.

    `statistic` is the family's statistic under its reducer and `exposure` the total weight, both after any base
    rate and half-life. `keys` has a text column for each key column. `cells` are there when periods are in use,
    `scatter` when rows must stand in for them, and `observations` when the family keeps every value.
    """

    keys: pd.DataFrame
    statistic: Floats
    exposure: Floats
    cells: Cells | None = None
    scatter: Scatter | None = None
    observations: Observations | None = None

    def __len__(self) -> int:
        return len(self.exposure)

    def take(self, segments: Ints) -> "Evidence":
        """The evidence of some distinct segments, renumbered in the order given."""
        renumbered = np.full(len(self), -1)
        renumbered[segments] = np.arange(len(segments))
        cells, scatter, seen = self.cells, self.scatter, self.observations
        if cells:
            kept = (owner := renumbered[cells.segment]) >= 0
            parts = cells.period[kept], cells.statistic[kept], cells.exposure[kept]
            cells = Cells(owner[kept], *parts, cells.periods)
        if scatter:
            scatter = Scatter(scatter.squares[segments], scatter.count[segments])
        if seen:
            kept = (owner := renumbered[seen.segment]) >= 0
            seen = replace(seen, segment=owner[kept], value=seen.value[kept], weight=seen.weight[kept])
        keys = self.keys.take(segments).reset_index(drop=True)
        return Evidence(keys, self.statistic[segments], self.exposure[segments], cells, scatter, seen)


def segment_name(keys: pd.DataFrame, segment: int) -> str:
    """A segment's keys, for a message."""
    return " / ".join(keys.iloc[segment]) or "the whole table"


def segment_names(keys: pd.DataFrame, segments: Ints, most: int = 3) -> str:
    """The first few of some segments, and a count of the rest."""
    return listed([segment_name(keys, int(each)) for each in segments[:most]], total=len(segments))
