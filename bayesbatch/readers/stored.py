"""Reads a result workbook back."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import partial

import pandas as pd

from bayesbatch.core import setting_values
from bayesbatch.core.columns import declared, in_order
from bayesbatch.core.issues import Code, refusal, stop_on_errors
from bayesbatch.core.record import Fingerprint, RunRecord, StoredAnalysis
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch
from bayesbatch.core.wording import canonical, listed
from bayesbatch.pipeline.aggregation.checksums import edited_columns, require_unedited
from bayesbatch.pipeline.aggregation.history import label_count
from bayesbatch.readers.files import InputFile
from bayesbatch.readers.grid import Grid, Wanted
from bayesbatch.readers.header import Header, Need, find_header
from bayesbatch.readers.tables import cell_issues, read_whole, sheet_grid

_AS_WRITTEN = Settings(decimal=".")
_RESTORE = "Use the result as it was written"
_NOT_IN_FORMAT_1 = re.compile(r"expected|excess|benchmark|relativity|verdict|median|new_.*|interval_.*")


class StoredResult:
    """A result workbook. It may have been sorted, filtered, annotated or saved by another program."""

    def __init__(self, file: InputFile) -> None:
        self.file = file
        if not self._has("Run"):
            message = "This is not a result workbook: it has no Run sheet. Give the .xlsx file that a run wrote."
            raise refusal(Code.NOT_A_RESULT, file.path.name, message)
        header = self._header("Run", ["name", "value"])
        name, value = _positions(["name", "value"], header.names).values()
        batch = read_whole(header, Wanted({name, value}, set(), standalone={name}), _AS_WRITTEN)
        rows = zip(batch.labels[name].series(), batch.labels[value].series(), strict=True)
        self.record = RunRecord.read(rows, file.path)

    def grid(self, sheet: str) -> Grid | None:
        """A sheet's cells, or None if the result has no such sheet."""
        book = self.file.workbook
        return sheet_grid(book, name, name_file=True) if book and (name := book.find(sheet)) else None

    def require(self, analysis: str) -> str:
        """This result's spelling of an analysis's name. A result that lacks the analysis is refused."""
        names = {canonical(name): name for name in self.record.analyses}
        if canonical(analysis) not in names:
            has = f"the analyses {listed(list(names.values()))}" if any(names) else "one analysis, with no name"
            wanted = f"one named {analysis}" if analysis else "a single one"
            message = f"This result has {has}, and the job needs {wanted}."
            raise refusal(Code.CONFLICTING_SETTINGS, self.file.path.name, message)
        return names[canonical(analysis)]

    def analysis(self, name: str) -> StoredAnalysis:
        """An analysis's keys and result columns, with its part of the Run table."""
        record = self.record.analyses[name]
        if self.record.holdout:
            raise refusal(Code.NOT_A_RESULT, self.file.path.name, "This is a backtest, which has no estimates.")
        keys = list(setting_values.names(record.settings.get("segment")))
        header = self._header(name or "Results", [*keys, "estimate"])
        known = record.results or Fingerprint([], 0, "", {})
        written = known.columns or [*keys, *_format_1_columns(header.names, known)]
        numbers = {each for each in written[len(keys) :] if (column := declared(each)) and column.scale != "text"}
        table = _read(header, written, numbers, keys, known)
        history = partial(self._history, name, record.history) if record.history and self._has("History") else None
        return StoredAnalysis(str(header.place), record, table[keys], table, history)

    def table(self, sheet: str, labels: Sequence[str], numbers: Sequence[str], analysis: str = "") -> pd.DataFrame:
        """One analysis's rows of some columns of a sheet. If there is no such sheet, the table is empty."""
        if not self._has(sheet):
            return pd.DataFrame()
        return _read(self._header(sheet, labels), [*labels, *numbers], set(numbers), analysis=analysis)

    def _history(self, analysis: str, known: Fingerprint) -> pd.DataFrame:
        header, labels = self._header("History", ["rows"]), known.columns[: label_count(known.columns)]
        table = _read(header, known.columns, known.checksums.keys(), labels, known, analysis)
        require_unedited(table, labels, known, str(header.place))
        return table

    def _has(self, sheet: str) -> bool:
        return bool(self.file.workbook and self.file.workbook.find(sheet))

    def _header(self, sheet: str, names: Sequence[str]) -> Header:
        """The row of a sheet that has the named columns."""
        if not (grid := self.grid(sheet)):
            raise refusal(Code.EDITED_RESULT, self.file.path.name, f"The sheet {sheet} is missing. {_RESTORE}.")
        return find_header([grid], [Need([name], _RESTORE) for name in names])


def _read(
    header: Header,
    written: Sequence[str],
    numbers: Set[str],
    keys: Sequence[str] = (),
    known: Fingerprint | None = None,
    analysis: str = "",
) -> pd.DataFrame:
    """The `written` columns that a sheet still has, in the rows of any `analysis` that is named.

    Where a user has added a column under the very name of one in the `known` fingerprint, the one that fits it is
    taken. Text among the numbers is NaN, or an error in a column that has a checksum.
    """
    found = _positions(["analysis", *written] if analysis else written, header.names)
    rivals = {at: name for at, name in enumerate(header.names) if name in found and at != found[name]}
    names = {at: name for name, at in found.items()} | rivals
    figures = {at for at, name in names.items() if name in numbers}
    batch = read_whole(header, Wanted(names.keys() - figures, figures), _AS_WRITTEN)
    if known:
        for at, name in rivals.items():
            options = (found, found | {name: at})
            found = min(options, key=lambda each: len(edited_columns(_frame(batch, each, analysis), keys, known)))
        checked = {at: batch.numbers[at] for name, at in found.items() if name in known.checksums}
        stop_on_errors(cell_issues(replace(batch, numbers=checked, issues=())))
    return _frame(batch, found, analysis)


def _frame(batch: Batch, found: Mapping[str, int], analysis: str) -> pd.DataFrame:
    columns = {
        name: batch.numbers[at].values if at in batch.numbers else batch.labels[at].series()
        for name, at in found.items()
    }
    table = pd.DataFrame(columns, pd.RangeIndex(len(batch)))
    if analysis and "analysis" in table:
        return table[table["analysis"] == analysis].drop(columns="analysis").reset_index(drop=True)
    return table


def _positions(written: Sequence[str], headers: Sequence[str]) -> dict[str, int]:
    """Where each written column is now. Of several with its name, it is the first after the column that it followed."""
    found, last, names = {}, -1, [canonical(title) for title in headers]
    for name in written:
        alike = [at for at, each in enumerate(names) if each == canonical(name)]
        if alike:
            found[name] = last = min((headers[at] != name, at < last, at) for at in alike)[-1]
    return found


def _format_1_columns(headers: Sequence[str], known: Fingerprint) -> list[str]:
    """The headers that a result of format 1, which does not list its columns, can have written."""
    unsummed = {"dispersion", "largest_value", "sum_statistic"} - set(known.checksums)
    names = in_order(name for name in dict.fromkeys(headers) if declared(name))
    return [name for name in names if name not in unsummed and not _NOT_IN_FORMAT_1.fullmatch(name)]
