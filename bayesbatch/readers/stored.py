"""Reads a result workbook back."""

import pandas as pd

from bayesbatch.core import setting_values
from bayesbatch.core.columns import declared
from bayesbatch.core.issues import Code, refusal, stop_on_errors
from bayesbatch.core.record import RunRecord, StoredAnalysis
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch
from bayesbatch.core.wording import canonical, listed
from bayesbatch.readers.files import InputFile
from bayesbatch.readers.grid import Grid, Wanted
from bayesbatch.readers.header import Header, Need, find_header
from bayesbatch.readers.tables import cell_issues, read_whole, sheet_grid

_AS_WRITTEN = Settings(decimal=".")
_RESTORE = "Use the result as it was written"


class StoredResult:
    """A result workbook. It may have been sorted, filtered, annotated or saved by another program."""

    def __init__(self, file: InputFile) -> None:
        self.file = file
        if not (file.workbook and file.workbook.find("Run")):
            message = "This is not a result workbook: it has no Run sheet. Give the .xlsx file that a run wrote."
            raise refusal(Code.NOT_A_RESULT, file.path.name, message)
        header, (name, value) = self._header("Run", ["name", "value"])
        batch = read_whole(header, Wanted({name, value}, set(), standalone={name}), _AS_WRITTEN)
        self.record = RunRecord.read(
            zip(batch.labels[name].series(), batch.labels[value].series(), strict=True), file.path
        )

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
            raise refusal(
                Code.CONFLICTING_SETTINGS, self.file.path.name, f"This result has {has}, and the job needs {wanted}."
            )
        return names[canonical(analysis)]

    def analysis(self, name: str) -> StoredAnalysis:
        """An analysis's keys and result columns, with its part of the Run table."""
        record = self.record.analyses[name]
        if self.record.holdout:
            raise refusal(Code.NOT_A_RESULT, self.file.path.name, "This is a backtest, which has no estimates.")
        key_names = setting_values.names(record.settings.get("segment"))
        header, (*keys, _) = self._header(name or "Results", [*key_names, "estimate"])
        columns = {at: found for at, title in enumerate(header.names) if at not in keys and (found := declared(title))}
        text = {at for at, column in columns.items() if column.scale == "text"}
        batch = self._read(header, {*keys, *text}, set(columns) - text)
        index = pd.RangeIndex(len(batch))
        key_frame = pd.DataFrame(
            {name: batch.labels[at].series() for name, at in zip(key_names, keys, strict=True)}, index
        )
        return StoredAnalysis(
            str(header.place), record, key_frame, _frame(batch, {at: header.names[at] for at in columns})
        )

    def backtest(self) -> pd.DataFrame:
        """The scores on the Backtest sheet."""
        header, (method,) = self._header("Backtest", ["method"])
        names = {at: name for at, name in enumerate(header.names) if name}
        text = {method, *(at for at, name in names.items() if name == "analysis")}
        return _frame(self._read(header, text, set(names) - text), names)

    def _header(self, sheet: str, names: list[str]) -> tuple[Header, list[int]]:
        """A sheet's header, and the positions of the named columns in it."""
        if not (grid := self.grid(sheet)):
            raise refusal(Code.EDITED_RESULT, self.file.path.name, f"The sheet {sheet} is missing. {_RESTORE}.")
        needs = [Need([name], _RESTORE) for name in names]
        header = find_header([grid], needs)
        return header, [header.require(need) for need in needs]

    def _read(self, header: Header, text: set[int], numbers: set[int]) -> Batch:
        batch = read_whole(header, Wanted(text, numbers), _AS_WRITTEN)
        stop_on_errors(cell_issues(batch))
        return batch


def _frame(batch: Batch, names: dict[int, str]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: batch.numbers[at].values if at in batch.numbers else batch.labels[at].series()
            for at, name in names.items()
        }
    )
