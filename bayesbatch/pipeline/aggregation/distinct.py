"""The distinct combinations of labels among some rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Ints
from bayesbatch.core.keys import KeyIndex, in_one_spelling
from bayesbatch.core.places import Place
from bayesbatch.core.table import Batch, joined

_LEAST_BUFFERED = 500_000


def combinations(batch: Batch, columns: Sequence[int], match_case: bool = True) -> tuple[Ints, Ints]:
    """Each row's combination of labels, numbered in order of appearance, and the first row of each."""
    labels = [batch.labels[index] for index in columns]
    groups = KeyIndex(labels if match_case else (in_one_spelling(each, False)[0] for each in labels), len(batch))
    ids = pd.factorize(groups.ids)[0]
    return ids, np.flatnonzero(np.diff(np.maximum.accumulate(ids), prepend=-1))


class DistinctRows:
    """Keeps the last row of each combination of some label columns, so that memory follows the combinations."""

    def __init__(self, place: Place, columns: Sequence[int]) -> None:
        self._columns, self._parts = columns, [Batch.empty(place, columns, ())]

    def add(self, batch: Batch) -> None:
        self._parts.append(replace(batch, labels={index: batch.labels[index] for index in self._columns}, numbers={}))
        if sum(map(len, self._parts)) > _LEAST_BUFFERED + 2 * len(self._parts[0]):
            self._parts = [self.rows()]

    def rows(self) -> Batch:
        """The rows kept, in file order."""
        rows = joined(self._parts)
        ids, first = combinations(rows, self._columns)
        last = np.zeros(len(first), np.intp)
        np.maximum.at(last, ids, np.arange(len(rows)))
        return rows.take(np.sort(last))
