"""The data once its rows are summed: all that a model needs, and all that a result stores to roll forward."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.wording import listed

SEGMENT, PERIOD, STRATUM, VALUE = "segment", "period", "stratum", "value"
ROW_SPAN = 2**36
"""The sum `first` is a row number plus a multiple of this, which puts whole files in order."""

Columns = Mapping[str, NDArray[Any]]
_REDUCERS: dict[str, tuple[np.ufunc, float]] = {
    "first": (np.minimum, 2**63 - 1),
    "largest": (np.maximum, 0),
    "highest": (np.fmax, np.nan),
    "lowest": (np.fmin, np.nan),
}
SINGLE_ROW_SUMS = ("highest", "lowest")
"""The sums that give one row's figure, and so are never stored. They may be NaN."""
_ADDITION = (np.add, 0)
_STANDS_FOR = {"statistic": "actual", "weight": "exposure"}


@dataclass(frozen=True)
class Periods:
    """The distinct periods. Where they can be put in order they are ascending, and `times` counts them in steps."""

    labels: tuple[str, ...]
    times: Floats | None = None
    step: str = "period"

    def decay(self, half_life: float | None) -> Floats:
        """Each period's weight. The latest has age 0, and so weight 1."""
        if not half_life or self.times is None:
            return np.ones(len(self.labels))
        weights: Floats = 0.5 ** ((self.times[-1] - self.times) / half_life)
        return weights


class Observations(NamedTuple):
    """Each segment's distinct values and how often each was seen, in order of segment and then of value."""

    segment: Ints
    value: Floats
    weight: Floats


@dataclass(frozen=True)
class SufficientStatistics:
    """What a likelihood needs of some segments: T, w and, for a family with no sufficient sum, every value."""

    statistic: Floats
    exposure: Floats
    observations: Observations | None = None

    def __len__(self) -> int:
        return len(self.exposure)

    def take(self, segments: Ints | slice) -> "SufficientStatistics":
        """Those of some distinct segments, in the order given."""
        if seen := self.observations:
            renumbered = np.full(len(self), -1)
            renumbered[segments] = np.arange(len(renumbered[segments]))
            kept = np.flatnonzero((owner := renumbered[seen.segment]) >= 0)
            kept = kept[np.argsort(owner[kept], kind="stable")]
            seen = Observations(owner[kept], seen.value[kept], seen.weight[kept])
        return SufficientStatistics(self.statistic[segments], self.exposure[segments], seen)

    def divided(self, dispersion: float) -> "SufficientStatistics":
        """Both sums divided by a dispersion."""
        return (
            self if dispersion == 1 else SufficientStatistics(self.statistic / dispersion, self.exposure / dispersion)
        )


@dataclass(frozen=True, eq=False)
class Experience:
    """Undecayed sums by segment, period and stratum.

    `keys` has a row of text for each segment, in order of first appearance. `cells` has a row for each
    combination that the data has, so a segment may have none. Its labels are `segment` (a row of `keys`), `period`
    (a position in `periods`), `stratum 0`, `stratum 1`, ... and, where the family keeps every observation, `value`.
    Every other column is a sum:

    - `rows`, `first`, `exposure` and `actual`, as the file has them;
    - `statistic` and `weight`, the T and w of the likelihood, or `largest` in place of T;
    - for amounts, `exposed`, the rows with weight, and `squares`, their Σ w (T/w − the cell's mean)², with the
      `highest` and `lowest` T/w among them.
    """

    keys: pd.DataFrame
    cells: pd.DataFrame
    periods: Periods | None = None
    attributes: pd.DataFrame | None = None
    """Other columns that describe the segments, with a row for each row of `keys`."""
    lumped: bool = False
    """Whether the earlier periods are one cell, already decayed, because their result had no History."""

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A column of `cells`."""
        return self.cells[name].to_numpy()

    @cached_property
    def description(self) -> pd.DataFrame:
        """The keys and the attributes, side by side."""
        return self.keys if self.attributes is None else pd.concat([self.keys, self.attributes], axis="columns")

    @property
    def strata(self) -> list[str]:
        return [name for name in self.cells.columns if name.startswith(STRATUM)]

    @property
    def sum_names(self) -> list[str]:
        return [name for name in self.cells.columns if name not in (SEGMENT, PERIOD, VALUE, *self.strata)]

    @cached_property
    def totals(self) -> Columns:
        """Every sum by segment, undecayed."""
        return self._pooled(self[SEGMENT], len(self))

    def by_segment(self, values: Floats | Bools) -> Floats:
        """A figure for each cell, added up by segment."""
        return np.bincount(self[SEGMENT], values, len(self)).astype(float, copy=False)

    def sufficient(self, half_life: float | None = None) -> SufficientStatistics:
        """Each segment's T and w, with every period weighted by its decay."""
        statistic, exposure, weight = self.totals["statistic"], self.totals["weight"], self["weight"]
        if half_life and self.periods:
            decay = self.periods.decay(half_life)[self[PERIOD]]
            statistic, exposure = self.by_segment(self["statistic"] * decay), self.by_segment(weight := weight * decay)
        seen = None
        if VALUE in self.cells:
            order = np.lexsort((self[VALUE], self[SEGMENT]))
            order = order[weight[order] > 0]
            seen = Observations(self[SEGMENT][order], self[VALUE][order], weight[order])
        return SufficientStatistics(self.totals.get("largest", statistic), exposure, seen)

    def with_cells(self, **columns: NDArray[Any]) -> Self:
        """The same cells, with some columns replaced or added."""
        return replace(self, cells=self.cells.assign(**columns))

    def where(self, kept: Bools) -> Self:
        """Some of the cells. Every segment and period keeps its number."""
        return replace(self, cells=self.cells[kept].reset_index(drop=True))

    def merged(self, *labels: str) -> Self:
        """The cells added up over every label except these, of which `segment` must be one."""
        owner = self.cells.groupby(list(labels), sort=False).ngroup().to_numpy()
        first = np.unique(owner, return_index=True)[1]
        cells = self.cells[list(labels)].take(first).reset_index(drop=True)
        return replace(self, cells=cells.assign(**self._pooled(owner, len(first))))

    def _pooled(self, owner: Ints, count: int) -> Columns:
        sums = {name: self[name] for name in self.sum_names}
        add_sums(totals := empty_sums(sums, count), sums, owner)
        return totals


def sum_named(sums: Columns, name: str) -> NDArray[Any]:
    """One of some sums, which may leave out a `statistic` that is `actual`, and a `weight` that is `exposure`."""
    return sums[name if name in sums else _STANDS_FOR[name]]


def empty_sums(like: Columns, count: int) -> Columns:
    """`count` entries with the same columns, to which nothing has been added."""
    return {name: np.full(count, _REDUCERS.get(name, _ADDITION)[1], column.dtype) for name, column in like.items()}


def add_sums(totals: Columns, part: Columns, owner: Ints) -> None:
    """Add each entry of `part` to the entry of `totals` that owns it, in place.

    `squares` stay centred on each entry's new mean (Chan, Golub and LeVeque's rule), so no digit is lost far from 0.
    """
    if "squares" in totals:
        old_weight, old_mean = sum_named(totals, "weight").copy(), _mean(totals)
    for name, column in totals.items():
        _REDUCERS.get(name, _ADDITION)[0].at(column, owner, sum_named(part, name))
    if "squares" in totals:
        centre, squares = _mean(totals), totals["squares"]
        squares += old_weight * (old_mean - centre) ** 2
        np.add.at(squares, owner, sum_named(part, "weight") * (_mean(part) - centre[owner]) ** 2)


def _mean(sums: Columns) -> Floats:
    weight = sum_named(sums, "weight")
    means: Floats = np.divide(sum_named(sums, "statistic"), weight, out=np.zeros(len(weight)), where=weight > 0)
    return means


def segment_name(keys: pd.DataFrame, segment: int) -> str:
    """A segment's keys, for a message."""
    return " / ".join(keys.iloc[segment]) or "the whole table"


def segment_names(keys: pd.DataFrame, segments: Ints, most: int = 3) -> str:
    """The first few of some segments, and a count of the rest."""
    return listed([segment_name(keys, int(each)) for each in segments[:most]], total=len(segments))
