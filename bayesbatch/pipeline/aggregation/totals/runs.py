"""The run test: a total equals, in both figures, a run of rows next to it."""

from dataclasses import dataclass

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.pipeline.aggregation.totals.tallies import (
    BEYOND_CHANCE,
    EXPOSURE,
    ROWS,
    VALUE,
    Precision,
    Table,
    nearly_equal,
    sums_several,
)

_DEEPEST_NESTING = 12
_SAMPLE = 1024


class RunningTallies:
    """Cumulative sums, from which the tally of any run of entries is one subtraction."""

    def __init__(self, tallies: Floats, precision: Precision) -> None:
        self._precision, self.sums = precision, np.zeros((3, tallies.shape[1] + 1))
        self._unknown: dict[int, Ints] = {}
        for figure, (each, sums) in enumerate(zip(tallies, self.sums, strict=True)):
            np.cumsum(each, out=sums[1:])
            if np.isnan(sums[-1]):
                self._unknown[figure] = np.flatnonzero(np.isnan(each))
                np.nancumsum(each, out=sums[1:])

    def between(self, start: Ints, end: Ints) -> Floats:
        """The tallies of the entries from each start up to, but not including, its end."""
        summed: Floats = self.sums.take(end, axis=1) - self.sums.take(start, axis=1)
        for figure, unknown in self._unknown.items():
            summed[figure, unknown.searchsorted(start) != unknown.searchsorted(end)] = np.nan
        return summed

    def run_matching(self, stated: Floats, start: Ints, step: int) -> tuple[Ints, Floats]:
        """Where the run that best matches each tally stops, and its tally. It goes down for step 1, and up for -1.

        The run is found by its exposure or, where that cannot be read, by its value.
        """

        def search(figure: int) -> tuple[Ints, Floats]:
            sums = self.sums[figure]
            target = sums[start] + step * np.nan_to_num(stated[figure])
            below = np.clip(sums.searchsorted(target, "right" if step > 0 else "left") - 1, 0, len(sums) - 2)
            stop = below + (sums[below + 1] - target <= target - sums[below])
            stop = np.maximum(stop, start) if step > 0 else np.minimum(stop, start)
            summed = self.between(*(start, stop)[::step])
            summed[:, np.isnan(summed[figure] + stated[figure])] = 0
            return stop, summed

        stop, summed = search(EXPOSURE if self._precision.has_exposure else VALUE)
        if self._precision.has_exposure and (EXPOSURE in self._unknown or np.isnan(stated[EXPOSURE]).any()):
            other_stop, other = search(VALUE)
            better = np.isnan(other[EXPOSURE] + stated[EXPOSURE]) & self._precision.equal(stated, other)[1]
            better &= (summed[ROWS] == 0) | ~self._precision.equal(stated, summed).all(axis=0)
            stop, summed = np.where(better, other_stop, stop), np.where(better, other, summed)
        return stop, summed


@dataclass(frozen=True)
class Runs:
    """The entries that equal the run beside them, on every level, in one direction."""

    totals: Ints
    stated: Floats
    summed: Floats
    coverage: float
    """The share of the other entries' size that lies in those runs. One-row runs count for at most half of that."""
    headless: Ints
    """Entries that stand where a total would, over rows in no run, and are at least as large as those."""


def find_runs(table: Table) -> list[Runs]:
    """The runs below their totals, and those above. A direction in which a sample shows none is left out."""
    running = RunningTallies(table.tallies, table.precision)
    return [_peel(table, step) for step in (1, -1) if len(table) <= _SAMPLE or _shows_in_sample(table, running, step)]


def _matches(
    table: Table, running: RunningTallies, stated: Floats, start: Ints, step: int
) -> tuple[Bools, Ints, Floats]:
    """The tallies that equal a run in the figure searched by, and nearly do in the other; then `run_matching`."""
    stop, summed = running.run_matching(stated, start, step)
    exposure, value = table.precision.equal(stated, summed)
    if table.precision.has_exposure:
        value |= nearly_equal(stated, summed)[1] & sums_several(stated, summed)
    return exposure & value & (stated[ROWS] > 0) & (summed[ROWS] > 0), stop, summed


def _shows_in_sample(table: Table, running: RunningTallies, step: int) -> bool:
    """Whether entries drawn by size match the runs beside them strikingly, or more often than they match others."""
    sizes = running.sums[EXPOSURE if table.precision.has_exposure else VALUE, 1:]
    at = np.unique(sizes[:-1].searchsorted(np.linspace(0, sizes[-1], _SAMPLE)))
    stated, start = table.tallies[:, at], at + (step > 0)

    def digits(start: Ints) -> Floats:
        matched, _, summed = _matches(table, running, stated, start, step)
        return table.precision.digits(stated, summed) * matched

    beside, elsewhere = digits(start), digits(np.roll(start, 1))
    often = np.count_nonzero(beside) > 2 * np.count_nonzero(elsewhere) + 10
    return bool(often or beside.max() > BEYOND_CHANCE + np.log10(len(table)))


def _peel(table: Table, step: int) -> Runs:
    """Take out the innermost totals, and then those that add up what is left, until there are none."""
    left = np.arange(len(table))[::step]
    in_run, in_long_run = np.zeros((2, len(table)), bool)
    totals, sums = [left[:0]], [table.tallies[:, :0]]
    for _ in range(_DEEPEST_NESTING):
        tallies, at = table.tallies.take(left, axis=1), np.flatnonzero(~in_run[left])
        stated = tallies.take(at, axis=1)
        matched, stop, summed = _matches(table, RunningTallies(tallies, table.precision), stated, at + 1, 1)
        several = sums_several(stated, summed)
        # A copy of a row that is itself a total belongs to the next level.
        matched &= several | ~np.isin(at + 1, at[matched])
        if not len(hits := np.flatnonzero(matched)):
            break
        exact = table.precision.equal(stated[:, hits], summed[:, hits]).all(axis=0)
        hits = hits[_best_disjoint(at[hits], stop[hits], (stop[hits] - at[hits] + 0.5) * (1 + exact))]
        for mask, runs in ((in_run, hits), (in_long_run, hits[several[hits]])):
            edges = np.bincount(at[runs] + 1, minlength=len(left) + 1) - np.bincount(stop[runs], None, len(left) + 1)
            mask[left[edges.cumsum()[:-1] > 0]] = True
        totals.append(left[at[hits]])
        sums.append(summed[:, hits])
        left = np.delete(left, at[hits])
    # A pivot table puts its subtotals above their rows, and its grand total at the other end.
    last, rest = table.tallies[:, left[-1:]], table.tallies.take(left[:-1], axis=1).sum(axis=1, keepdims=True)
    if len(totals) > 1 and not in_run[left[-1]] and table.precision.adds_up(last, rest):
        totals, sums, left = [*totals, left[-1:]], [*sums, rest], left[:-1]
    found, size = np.concatenate(totals), table.size[left]
    coverage = min(size[in_run[left]].sum(), 2 * size[in_long_run[left]].sum()) / size.sum()
    return Runs(found, table.tallies[:, found], np.hstack(sums), coverage, left[_heads(size, ~in_run[left])])


def _best_disjoint(start: Ints, stop: Ints, weight: Floats) -> list[int]:
    """The positions of the heaviest set of runs that do not overlap: weighted interval scheduling on sorted starts."""
    following, weights = start.searchsorted(stop).tolist(), weight.tolist()
    best = [0.0] * (len(weights) + 1)
    for at in reversed(range(len(weights))):
        best[at] = max(best[at + 1], weights[at] + best[following[at]])
    chosen, at = [], 0
    while at < len(weights):
        if best[at] > best[at + 1]:
            chosen.append(at)
            at = following[at]
        else:
            at += 1
    return chosen


def _heads(size: Floats, loose: Bools) -> Ints:
    """The first entry of each stretch of three or more loose ones, if it is about as large as the rest, or larger."""
    start, stop = np.flatnonzero(np.diff(loose, prepend=False, append=False)).reshape(-1, 2).T
    sizes = np.r_[0, size.cumsum()]
    heads: Ints = start[(stop - start > 2) & (size[start] > 0.95 * (sizes[stop] - sizes[start + 1]))]
    return heads
