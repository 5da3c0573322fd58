"""Evaluates a formula of columns on batches of rows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.labels import TEXT, Labels, as_numpy, identity
from bayesbatch.core.setting_values import text
from bayesbatch.core.table import Batch
from bayesbatch.formulas.columns import ColumnFormula, Term
from bayesbatch.pipeline.aggregation.checks import SPREADSHEET_ERROR
from bayesbatch.pipeline.aggregation.period_labels import Period, read_periods

_BAND = re.compile(
    r"(?i)(?:(?:<|under) ?(?P<under>\d+)|(?P<low>\d+) ?(?:(?:-|–|to) ?(?P<high>\d+)|\+|and over))(?: years?)?"
)
_LIKE = {"*": "%", "?": "_"}


@dataclass(frozen=True)
class BoundFormula:
    """The formula of one setting, and the position of each column that it names.

    A test is 1, 0, or NaN where the cell cannot answer it. An error such as #N/A cannot, unless it is named. Nor can
    a blank, except that it answers a test for `""`, and that `where` takes it to equal nothing else.
    """

    setting: str
    formula: ColumnFormula
    positions: Mapping[str, int]
    match_case: bool

    @property
    def labels(self) -> set[int]:
        """The columns that it reads as text."""
        terms = self.formula.terms.values()
        return {at for term in terms if term.words or term.other for at in self.columns(term)}

    @property
    def numbers(self) -> set[int]:
        """The columns that it reads as numbers. A column may be read in both ways."""
        terms = self.formula.terms.values()
        return {at for term in terms if term.numbers or not term.words for at in self.columns(term)}

    @property
    def blank_columns(self) -> set[str]:
        """The columns that it tests for being blank."""
        return {term.column for term in self.formula.terms.values() if "" in term.words}

    def columns(self, term: Term) -> list[int]:
        return [self.positions[name] for name in term.columns]

    def terms(self, batch: Batch, unmatched: Mapping[int, Bools]) -> dict[str, Floats]:
        """The value of each term. `unmatched` marks, for a looked-up column, the rows that it has no cell for."""
        values = {}
        for name, term in self.formula.terms.items():
            values[name] = self._term(term, batch)
            for at in unmatched.keys() & self.columns(term):
                values[name] = np.where(unmatched[at], np.nan, values[name])
        return values

    def value(self, terms: Mapping[str, Floats]) -> Floats:
        return self.formula.expression.plain_value(**terms)

    def sought(self) -> Iterator[Term]:
        """A test for each word, number or pattern that the formula looks for."""
        for term in self.formula.terms.values():
            if term.test in ("in", "like"):
                yield from (Term(term.column, term.test, (word,)) for word in term.words if word)
                yield from (Term(term.column, term.test, numbers=(number,)) for number in term.numbers)

    def passes(self, term: Term, batch: Batch) -> Bools:
        """The rows that pass a test of `in`, `like` or `same`."""
        at, passed = self.positions[term.column], np.zeros(len(batch), bool)
        if term.other:
            other = self.positions[term.other]
            pair = (batch.labels[at], batch.labels[other])
            both = Labels.joined([Labels(each.codes, self._key(each.values)) for each in pair])
            passed |= np.equal(*np.split(both.codes, 2)) | (batch.numbers[at].values == batch.numbers[other].values)
        if term.numbers:
            passed |= np.isin(batch.numbers[at].values, term.numbers)
        if term.words:
            cells, words = self._key(batch.labels[at].values), self._key(pa.array(term.words, TEXT))
            if term.test == "like":
                pattern = re.sub(r"[*?%_\\]", lambda sign: _LIKE.get(sign[0], rf"\{sign[0]}"), words[0].as_py())
            found = pc.match_like(cells, pattern) if term.test == "like" else pc.is_in(cells, words)
            passed |= as_numpy(found)[batch.labels[at].codes]
        return passed

    def unanswered(self, term: Term, batch: Batch, at: int) -> Bools:
        """The rows in which a column's cell is an error or a blank that cannot answer a test of equality."""
        rows = blank(batch, at) & (self.setting != "where" and "" not in term.words)
        if any(word.startswith("#") for word in term.words):
            return rows
        if at in batch.labels:
            return rows | batch.labels[at].matching(SPREADSHEET_ERROR, b"#")
        typed = batch.numbers[at].typed
        return rows if typed is None else rows | as_numpy(pc.match_substring_regex(typed, SPREADSHEET_ERROR))

    def _term(self, term: Term, batch: Batch) -> Floats:
        at = self.positions[term.column]
        if not term.test:
            return batch.numbers[at].values
        if term.test in "<>":
            return _order(term, batch, at)
        passed = self.passes(term, batch).astype(float)
        for column in self.columns(term):
            passed[self.unanswered(term, batch, column)] = np.nan
        return passed

    def _key(self, values: pa.Array) -> pa.Array:
        return identity(values, self.match_case)


def blank(batch: Batch, column: int) -> Bools:
    """The rows in which a column is blank, whether it was read as text or as numbers."""
    return batch.labels[column].blank() if column in batch.labels else batch.numbers[column].blank()


def _order(term: Term, batch: Batch, at: int) -> Floats:
    """Whether each cell is below, or above, a limit: as a number, and failing that as a band or a period."""
    if term.words:
        return _span_order(batch.labels[at], term.test, term.words[0])
    cells, (limit,) = batch.numbers[at], term.numbers
    passed = (cells.values < limit if term.test == "<" else cells.values > limit).astype(float)
    if len(rows := np.flatnonzero(np.isnan(cells.values))):
        typed = None if cells.typed is None else Labels.of(cells.typed.take(rows).fill_null(""))
        passed[rows] = np.nan if typed is None else _span_order(typed, term.test, limit)
    return passed


def _span_order(cells: Labels, test: str, typed_limit: str | float) -> Floats:
    """For each cell, 1 if the whole of its band or period passes, 0 if none of it does, and otherwise NaN."""
    labels = cells.values.to_pylist()
    limit, *periods = read_periods([text(typed_limit), *labels])

    def order(label: str, period: Period) -> float:
        low: float = limit.first
        high: float = limit.last
        if isinstance(typed_limit, float) and not period.dated and (band := _band(label)):
            ends, low, high = band, typed_limit, typed_limit
        elif limit.step and period.kind == limit.kind:
            ends = period.first, period.last
        elif period.dated and limit.dated and limit.earliest == limit.first:
            ends = period.earliest, period.latest
        else:
            return np.nan
        first, last = (end < low if test == "<" else end > high for end in ends)
        return float(first) if first == last else np.nan

    return np.array(list(map(order, labels, periods)), float)[cells.codes]


def _band(label: str) -> tuple[float, float] | None:
    """The least and greatest number in a band such as 60-64, 85+ or <1."""
    if not (band := _BAND.fullmatch(label.strip())):
        return None
    if band["under"]:
        return 0, np.nextafter(float(band["under"]), 0)
    low, high = float(band["low"]), float(band["high"] or np.inf)
    return (low, high) if low <= high else None
