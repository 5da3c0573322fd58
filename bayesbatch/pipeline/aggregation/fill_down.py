"""Fills each blank key with the key above it, for tables laid out like a pivot table."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools
from bayesbatch.core.labels import TOTAL_LABEL, Labels
from bayesbatch.core.table import Batch, Roles


class FillDown:
    """Call it on each batch in turn. It carries the last keys of one batch into the next."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._last: dict[int, str] = {}

    def __call__(self, batch: Batch) -> Batch:
        roles, labels = self._roles, dict(batch.labels)
        # A row that could not be split may have held a new key, so nothing is carried past it.
        broken = np.zeros(len(batch) + 1, bool)
        broken[np.searchsorted(batch.rows, [row for row, _ in batch.ragged])] = True
        # Nor is a key carried into a new parent on its left: that blank is a key that is missing.
        stop = broken[:-1]
        for index in sorted(roles.keys):
            labels[index], changed = self._fill(index, batch, stop)
            stop = stop | changed
        for index in set(roles.strata) - set(roles.keys):
            labels[index], _ = self._fill(index, batch, broken[:-1])
        # A row with no label at all is more likely a total than another row of the period above.
        if (period := roles.period) is not None and period not in roles.keys:
            blanks = [batch.labels[index].blank() for index in (*roles.keys, *roles.descriptions)]
            labels[period], _ = self._fill(
                period, batch, broken[:-1] | (bool(blanks) and np.logical_and.reduce(blanks))
            )
        if broken[-1]:
            self._last.clear()
        return replace(batch, labels=labels)

    def _fill(self, index: int, batch: Batch, stop: Bools) -> tuple[Labels, Bools]:
        """The column with blanks filled, except in the rows of `stop`, and a mask of the rows where its label changes.

        A total row keeps its own label, but blanks under `North Total` are filled with `North`.
        """
        column, totals = batch.labels[index], batch.labelled_total
        above = Labels.of([self._last.get(index, "")])
        bare = pc.replace_substring_regex(column.values, TOTAL_LABEL, "") if totals.any() else column.values
        whole = Labels.joined([above, Labels(column.codes, bare), column])
        offered, written = np.split(whole.codes, [len(batch) + 1])
        is_source = np.concatenate([[True], stop | ~column.blank()])
        filled = offered[np.maximum.accumulate(np.where(is_source, np.arange(len(offered)), 0))]
        self._last[index] = Labels(filled, whole.values)[-1]
        return Labels(np.where(totals, written, filled[1:]), whole.values), filled[1:] != filled[:-1]
