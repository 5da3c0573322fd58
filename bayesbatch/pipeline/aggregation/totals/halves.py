"""The half test: a margin, such as `All ages`, holds half of the table's exposure and half of its value."""

from collections.abc import Sequence

import numpy as np

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.labels import Labels
from bayesbatch.pipeline.aggregation.totals.tallies import (
    BEYOND_CHANCE,
    ROWS,
    VALUE,
    Table,
    nearly_equal,
    sums_several,
)

_MOST_LEVELS = 6


def find_margin(
    table: Table, ids: Ints, sums: Table, within: Sequence[Labels], striking: Ints
) -> tuple[Bools, bool] | None:
    """The entries of a label that stands for all the others, and whether they add those up exactly.

    `sums` is the table summed by `ids`, and `striking` lists those of its entries that equal a run of others. A label
    that holds a third or a quarter is a grand total beside subtotals that cannot be told from the data: never exact.
    """
    precision, size = table.precision, np.bincount(ids, table.size) if np.isnan(sums.tallies).any() else sums.size
    whole = size.sum()
    for label in np.flatnonzero(size * (_MOST_LEVELS + 1) > whole):
        copies = whole / size[label] - 1
        levels = max(round(copies), 1)
        stated = sums.tallies[:, [label]]
        summed = np.delete(sums.tallies, label, axis=1).sum(axis=1, keepdims=True) / levels
        if abs(copies - levels) > 0.25 or not sums_several(stated, summed):
            continue
        chosen, near = ids == label, abs(copies / levels - 1) < 0.05 and nearly_equal(stated, summed)[1]
        exact, convincing = precision.equal(stated, summed).all(), precision.evidence(stated, summed) >= BEYOND_CHANCE
        if exact and convincing:
            return chosen, levels == 1
        # Small counts are beyond chance only when they match within each segment and period.
        if levels == 1 and within:
            own, rest, _ = table.paired(np.flatnonzero(chosen), np.flatnonzero(~chosen), within)
            equal = precision.equal(own, rest).all(axis=0)
            if equal.mean() >= 0.5 and precision.evidence(own[:, equal], rest[:, equal]) >= BEYOND_CHANCE:
                return chosen, bool(exact or equal.all())
        # A nation's row may leave out a territory that is listed, or count cases from no known place.
        one_of_many = (
            precision.has_exposure and summed[ROWS] >= 5 * stated[ROWS] and stated[VALUE] >= 100 * precision.grain[1]
        )
        close = convincing or (one_of_many and abs(copies - 1) < 0.01 and nearly_equal(stated, summed, 0.01)[1])
        if near and (label in striking or (levels == 1 and close)):
            return chosen, False
    return None
