"""A table of priors by segment, as it was read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pandas as pd

from bayesbatch.core.arrays import Ints
from bayesbatch.core.faults import Faults
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.places import Place


@dataclass(frozen=True)
class PriorTable:
    """The rows that apply to one analysis.

    `keys` has a text column for each segment column that the table has, empty where a row matches all.
    `parameters` has the other columns under their canonical names: text for `distribution`, `on` and `formula`
    (empty when blank), and numbers for the rest (NaN when blank). `rows` and `columns` say where they are in `source`.
    """

    keys: pd.DataFrame
    parameters: pd.DataFrame
    source: Place
    rows: Ints
    columns: Mapping[str, int] = field(default_factory=dict)

    @property
    def prefix(self) -> str:
        """What comes before a row number."""
        return self.source.prefix

    @property
    def name(self) -> str:
        """The sheet or the file."""
        return str(self.source)

    def same_as(self, other: "PriorTable") -> bool:
        return self.keys.equals(other.keys) and self.parameters.equals(other.parameters)

    def place(self, index: int) -> str:
        """Where a row is: `Priors!4`, or `priors.csv:4`."""
        return self.source.row(self.rows[index])

    def issues(self, code: Code, indices: Ints, column: str, messages: Iterator[str]) -> list[Issue]:
        """The issues for one fault in some rows. They name a cell if the table has that column, and else the row."""
        faults = Faults()
        faults.add(code, self.source, self.rows[indices], self.columns.get(column), lambda _: next(messages))
        return faults.issues()
