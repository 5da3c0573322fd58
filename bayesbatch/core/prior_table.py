"""A table of priors by segment, as it was read."""

from dataclasses import dataclass

import pandas as pd

from bayesbatch.core.arrays import Ints


@dataclass(frozen=True)
class PriorTable:
    """The rows that apply to one analysis.

    `keys` has a text column for each segment column that the table has, empty where a row matches all.
    `parameters` has the other columns under their canonical names: text for `distribution`, `on` and `formula`
    (empty when blank), and numbers for the rest (NaN when blank). Row `i` is at `f"{prefix}{rows[i]}"`.
    """

    keys: pd.DataFrame
    parameters: pd.DataFrame
    prefix: str
    rows: Ints

    @property
    def name(self) -> str:
        """The sheet or the file."""
        return self.prefix[:-1]

    def same_as(self, other: "PriorTable") -> bool:
        return self.keys.equals(other.keys) and self.parameters.equals(other.parameters)

    def place(self, index: int) -> str:
        """Where a row is: `Priors!4`, or `priors.csv:4`."""
        return f"{self.prefix}{self.rows[index]}"
