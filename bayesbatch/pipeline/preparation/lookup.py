"""Joins a lookup table's columns to batches of rows, by exact match on one or more key columns."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesbatch.core.arrays import Ints
from bayesbatch.core.faults import Faults
from bayesbatch.core.issues import Code, InputError
from bayesbatch.core.labels import TEXT, Labels, identity, raw_bytes
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Numbers, RowFault
from bayesbatch.core.wording import listed, quoted


class Lookup:
    """A table indexed by its keys.

    `keys` and `columns` map positions in the data to positions in the table: for the columns to match on, and for
    those to add. Of the latter, only the ones that `table` holds are added.
    """

    def __init__(self, table: Batch, keys: Mapping[int, int], columns: Mapping[int, int], settings: Settings) -> None:
        keyless = np.logical_and.reduce([table.labels[own].blank() for own in keys.values()])
        self.table = table = table.where(~keyless)
        self.keys, self.columns, self._settings = keys, columns, settings
        # Keys are numbered one column at a time, so that the numbers never outgrow the table. A pandas Index keeps
        # its hash table from batch to batch, where Arrow's index_in would build it again.
        self._indexes: list[tuple[pd.Index, pd.Index]] = []
        self._latest: dict[int, tuple[pa.Array, Ints]] = {}
        numbered = np.zeros(len(table), np.intp)
        for own in keys.values():
            codes, values = pd.factorize(self._comparable(table.labels[own]))
            numbered, combinations = pd.factorize(numbered * (len(values) + 1) + codes[table.labels[own].codes])
            self._indexes.append((pd.Index(values, dtype=object), pd.Index(combinations)))
        self._refuse_repeats(numbered)
        self.matched = np.zeros(len(table), bool)
        """The rows of the table that some row of the data has matched so far."""
        # Each column ends in a blank, for the rows that have no match.
        self._labels = {
            at: Labels.joined([table.labels[own], Labels.of([""])])
            for at, own in columns.items()
            if own in table.labels
        }
        self._numbers = {at: _with_blank(table.numbers[own]) for at, own in columns.items() if own in table.numbers}

    @property
    def added(self) -> list[int]:
        """The positions of the columns that are in use."""
        return sorted({*self._labels, *self._numbers})

    def positions(self, batch: Batch) -> Ints:
        """For each row of a batch, the position of its match in the table, or -1."""
        found: Ints = np.zeros(len(batch), np.intp)
        for at, (values, combinations) in zip(self.keys, self._indexes, strict=True):
            # A long file's batches share their distinct values, which then need matching only once.
            if at not in self._latest or self._latest[at][0] is not batch.labels[at].values:
                self._latest[at] = batch.labels[at].values, values.get_indexer(self._comparable(batch.labels[at]))
            codes = self._latest[at][1][batch.labels[at].codes]
            found = combinations.get_indexer(pd.Index(found * (len(values) + 1) + codes, copy=False))
        self.matched[found[found >= 0]] = True
        return found

    def joined(self, batch: Batch, positions: Ints) -> Batch:
        """The batch with the table's columns added."""
        positions = np.where(positions < 0, len(self.table), positions)
        labels = {at: column.take(positions) for at, column in self._labels.items()}
        numbers = {at: column.take(positions) for at, column in self._numbers.items()}
        return replace(batch, labels={**batch.labels, **labels}, numbers={**batch.numbers, **numbers})

    def unmatched(self, batch: Batch, positions: Ints) -> RowFault:
        """The rows whose key the table lacks."""

        def describe(row: int) -> str:
            return f"{self.table.place} has no row for {_key_text(batch, list(self.keys), row)}."

        remedy = "Add one, or correct the key"
        if len(self.keys) > 1 and not self._settings.lookup_by:
            remedy += f". To match on fewer columns, {self._settings.remedy('lookup_by')}"
        column = next(iter(self.keys)) if len(self.keys) == 1 else None
        return RowFault(Code.NOT_IN_LOOKUP, positions < 0, describe, column, remedy, skippable=False)

    def cell(self, position: int, column: int) -> str:
        """The place in the table from which an added column took its cell."""
        return self.table.place.cell(self.table.rows[position], self.columns[column])

    def _comparable(self, column: Labels) -> pd.Index:
        """A column's distinct values as keys are compared. 60.0 is 60, as it is in a spreadsheet."""
        text = identity(column.values, self._settings.match_case)
        if b".0" in raw_bytes(text):
            text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
        index: pd.Index = pd.Index(text.to_numpy(zero_copy_only=False), dtype=object)
        return index

    def _refuse_repeats(self, numbered: Ints) -> None:
        table, keys, faults = self.table, list(self.keys.values()), Faults()
        first = np.unique(numbered, return_index=True)[1][numbered]

        def describe(row: int) -> str:
            return f"{_key_text(table, keys, row)} is also in row {table.rows[first[row]]}, and a lookup needs one row."

        remedy = "Remove one of them. If another column tells them apart, the data needs that column too."
        faults.add_where(Code.BAD_LOOKUP, table, first != np.arange(len(table)), None, describe, remedy)
        if issues := faults.issues():
            raise InputError(*issues)


def _with_blank(column: Numbers) -> Numbers:
    """A column with a blank cell at its end. Its text is kept only if some cell is not a number."""
    values = np.append(column.values, np.nan)
    if column.typed is None or not np.isnan(column.values).any():
        return Numbers(values)
    return Numbers(values, pa.concat_arrays([column.typed, pa.nulls(1, TEXT)]), column.mark)


def _key_text(batch: Batch, columns: list[int], row: int) -> str:
    """`age "65" and sex "F"`."""
    return listed([f"{batch.place.headers[at]} {quoted(batch.labels[at][row])}" for at in columns])
