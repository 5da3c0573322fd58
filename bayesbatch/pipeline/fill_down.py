"""Repeats keys down a column, as a pivot table means them to be read."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.labels import TEXT, Labels
from bayesbatch.core.table import Batch, Roles


class FillDown:
    """Fills batch after batch, remembering the last key of each."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._last: dict[int, str] = {}

    def __call__(self, batch: Batch) -> Batch:
        rows = np.flatnonzero(~batch.labelled_total)
        if not len(rows):
            return batch
        labels = dict(batch.labels)
        # A key is not carried into a new parent: that blank is a key that is missing.
        new_parent = keyless = np.zeros(len(rows), bool)
        for position, index in enumerate(self._roles.keys):
            blank = labels[index].blank()[rows]
            keyless = blank if position == 0 else keyless & blank
            labels[index], changed = self._fill(index, labels[index], rows, new_parent)
            new_parent = new_parent | changed
        for index in set(self._roles.strata) - set(self._roles.keys):
            labels[index], _ = self._fill(index, labels[index], rows, np.zeros(len(rows), bool))
        # A row with no label at all is more likely a total than another row of the period above.
        if (period := self._roles.period) is not None and period not in self._roles.keys:
            labels[period], _ = self._fill(period, labels[period], rows, keyless)
        return replace(batch, labels=labels)

    def _fill(self, index: int, column: Labels, rows: Ints, keep: Bools) -> tuple[Labels, Bools]:
        """The column with its blanks filled, except where `keep` says; and where its value changes."""
        above = Labels(np.zeros(1, np.int32), pa.array([self._last.get(index, "")], TEXT))
        whole = Labels.joined([above, column])
        chosen = np.concatenate([[0], rows + 1])
        is_source = np.concatenate([[True], keep]) | ~whole.blank()[chosen]
        filled = whole.codes[chosen[np.maximum.accumulate(np.where(is_source, np.arange(len(chosen)), 0))]]
        codes = whole.codes[1:].copy()
        codes[rows] = filled[1:]
        result = Labels(codes, whole.values)
        self._last[index] = result[int(rows[-1])]
        return result, filled[1:] != filled[:-1]
