"""A table as the readers deliver it: batches of parsed rows that remember where they came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.labels import TEXT, Labels
from bayesbatch.core.places import Place
from bayesbatch.core.setting_values import text


@dataclass(frozen=True)
class Numbers:
    """A column where numbers belong. A value is NaN where the cell is blank or cannot be read."""

    values: Floats
    typed: pa.Array | None = None
    """The cells that held text, as it was typed. The others are null."""
    mark: str = "."

    def take(self, rows: Ints) -> "Numbers":
        return Numbers(self.values[rows], None if self.typed is None else self.typed.take(rows), self.mark)

    def blank(self) -> Bools:
        blank = np.isnan(self.values)
        if self.typed is not None and blank.any():
            blank &= self.typed.is_null().to_numpy(zero_copy_only=False)
        return blank

    def shown(self, row: int) -> str:
        """The text of a cell, as it was typed if that is known."""
        typed = None if self.typed is None else self.typed[row].as_py()
        return str(typed or ("" if np.isnan(self.values[row]) else text(self.values[row])))


@dataclass(frozen=True)
class RowFault:
    """The rows of a batch that break one rule."""

    code: Code
    mask: Bools
    message: str | Callable[[int], str]
    """What is wrong, or a function that says so for one position in the batch.

    A family gives a `str.format` template, which may use {value_name}, {value}, {exposure_name} and {exposure}.
    """
    column: int | None = None
    remedy: str = "Correct it"
    skippable: bool = True
    """Whether to suggest `bad_rows = skip`. False where leaving such rows out would bias the answer."""

    def describe(self, row: int) -> str:
        return self.message if isinstance(self.message, str) else self.message(row)


@dataclass(frozen=True)
class Batch:
    """Some rows of a table, without its blank ones. Columns are known by their position."""

    place: Place
    rows: Ints
    labels: Mapping[int, Labels]
    numbers: Mapping[int, Numbers]
    labelled_total: Bools
    """The rows that have a label such as `North total`, in any column."""
    notes: Sequence[tuple[int, str]] = ()
    """The row number and text of each footnote or side note. They are not among `rows`."""
    ragged: Sequence[tuple[int, str]] = ()
    """The row number and fault of each row that has the wrong number of fields. They are not among `rows`."""
    issues: Sequence[Issue] = ()
    progress: float = 1.0
    """The share of the table that has now been read."""
    filtered: Bools | None = None
    """The rows that the `where` setting rejects."""

    @classmethod
    def empty(cls, place: Place, labels: Iterable[int], numbers: Iterable[int]) -> "Batch":
        """A batch with the given columns and no rows."""
        no_labels, no_numbers = dict.fromkeys(labels, Labels.of([])), dict.fromkeys(numbers, Numbers(np.zeros(0)))
        return cls(place, np.arange(0), no_labels, no_numbers, np.zeros(0, bool))

    def __len__(self) -> int:
        return len(self.rows)

    def lacks(self, measure: "Measure") -> Bools:
        """Mask of the rows in which both the value and its exposure are blank."""
        return self.numbers[measure.value].blank() & (
            measure.exposure is None or self.numbers[measure.exposure].blank()
        )

    def with_plain_numbers(self, columns: Iterable[int]) -> "Batch":
        """The batch with these columns' labels spelled as plain numbers, wherever they were read as numbers."""
        labels = dict(self.labels)
        for index in columns:
            by_code = np.full(len(labels[index].values), np.nan)
            by_code[labels[index].codes] = self.numbers[index].values
            plain = pa.array(by_code, mask=~np.isfinite(by_code)).cast(TEXT)
            labels[index] = Labels(labels[index].codes, plain.fill_null(labels[index].values))
        return replace(self, labels=labels)

    def where(self, mask: Bools) -> "Batch":
        """The rows that a mask picks."""
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def take(self, rows: Ints) -> "Batch":
        """The rows at some positions, without the notes, ragged rows, issues and filter."""
        return Batch(
            self.place,
            self.rows[rows],
            {index: column.take(rows) for index, column in self.labels.items()},
            {index: column.take(rows) for index, column in self.numbers.items()},
            self.labelled_total[rows],
        )


def joined(batches: Sequence[Batch]) -> Batch:
    """The batches of one table as a single batch, with the label columns that they all have."""

    def numbers(parts: list[Numbers]) -> Numbers:
        values = np.concatenate([part.values for part in parts])
        if all(part.typed is None for part in parts):
            return Numbers(values)
        typed = [pa.nulls(len(part.values), TEXT) if part.typed is None else part.typed for part in parts]
        mark = "," if any(part.mark == "," for part in parts) else "."
        return Numbers(values, pa.concat_arrays(typed), mark)

    first = batches[0]
    shared = [index for index in first.labels if all(index in batch.labels for batch in batches)]
    return Batch(
        first.place,
        np.concatenate([batch.rows for batch in batches]),
        {index: Labels.joined([batch.labels[index] for batch in batches]) for index in shared},
        {index: numbers([batch.numbers[index] for batch in batches]) for index in first.numbers},
        np.concatenate([batch.labelled_total for batch in batches]),
        [note for batch in batches for note in batch.notes],
        [row for batch in batches for row in batch.ragged],
        [issue for batch in batches for issue in batch.issues],
    )


@dataclass(frozen=True)
class Measure:
    """A value column and its exposure column. In a wide layout there is a pair for each period."""

    value: int
    exposure: int | None
    period: str | None = None


@dataclass(frozen=True)
class Roles:
    """The part that each column plays in one analysis."""

    keys: tuple[int, ...]
    measures: tuple[Measure, ...]
    period: int | None = None
    strata: tuple[int, ...] = ()
    base_rate: int | None = None
    descriptions: tuple[int, ...] = ()
    """A few unused columns, by which `fill_down` tells a row of data from a row with no label at all."""
    warnings: tuple[Issue, ...] = ()
    exposure_by: tuple[int, ...] = ()
    """The columns within each combination of which a repeated exposure counts once."""
    exposure_looked_up: bool = False
    attributes: tuple[int, ...] = ()
    """Columns that describe a segment, such as those of `keep`."""
    claim_counts: int | None = None
    covariates: tuple[int, ...] = ()
    """The strata and attributes that linear() or log() takes, and so are read as the file's other numbers are."""
    totals_on: Mapping[int, int] = field(default_factory=dict)
    """For a column made by a formula, the column of the file on which total rows are tested."""

    @property
    def dated(self) -> bool:
        return self.period is not None or self.measures[0].period is not None

    @property
    def grouping(self) -> list[int]:
        """The label columns by which rows are summed."""
        return [index for index in dict.fromkeys([*self.keys, *self.strata, self.period]) if index is not None]

    @property
    def labels(self) -> set[int]:
        return {*self.grouping, *self.descriptions, *self.exposure_by, *self.attributes}

    @property
    def numbers(self) -> set[int]:
        paired = (index for measure in self.measures for index in (measure.value, measure.exposure))
        return {index for index in (*paired, self.base_rate, self.claim_counts, *self.covariates) if index is not None}
