"""The half test: a margin, such as `All ages`, holds half of the table's exposure and half of its value."""

from collections.abc import Sequence

import numpy as np

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.labels import Labels
from bayesbatch.pipeline.aggregation.totals.tallies import (
    BEYOND_CHANCE,
    COVERAGE,
    NEARLY,
    Table,
    nearly_equal,
    sums_several,
)

_MOST_LEVELS = 6


def find_margin(table: Table, ids: Ints, sums: Table, within: Sequence[Labels]) -> tuple[Bools, bool] | None:
    """The entries of a label that stands for all the others, and whether they add those up exactly.

    `sums` is the table summed by `ids`. The match is also tried within each combination of the labels in `within`,
    which shows a margin of small counts to be beyond chance. A label that holds a third or a quarter is a grand total
    beside subtotals that cannot be told from the data, so it is never exact.
    """
    precision, size = table.precision, np.bincount(ids, table.size) if np.isnan(sums.tallies).any() else sums.size
    for label in np.flatnonzero(size * (_MOST_LEVELS + 1) > size.sum()):
        copies = size.sum() / size[label] - 1
        levels = max(round(copies), 1)
        if abs(copies / levels - 1) > NEARLY:
            continue
        stated = sums.tallies[:, [label]]
        summed = np.delete(sums.tallies, label, axis=1).sum(axis=1, keepdims=True) / levels
        if not (sums_several(stated, summed) and nearly_equal(stated, summed)[1]):
            continue
        chosen, exact = ids == label, precision.equal(stated, summed).all()
        evidence = precision.evidence(stated, summed) if exact or levels == 1 else 0
        if levels == 1 and within and not (exact and evidence >= BEYOND_CHANCE):
            stated, summed, _ = table.paired(np.flatnonzero(chosen), np.flatnonzero(~chosen), within)
            if (equal := precision.equal(stated, summed).all(axis=0)).mean() >= COVERAGE:
                evidence, exact = precision.evidence(stated[:, equal], summed[:, equal]), exact or equal.all()
        if evidence >= BEYOND_CHANCE:
            return chosen, bool(exact and levels == 1)
    return None
