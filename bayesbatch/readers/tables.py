"""Finds a table in a file or a frame, and reads a small one whole."""

import csv
from fnmatch import fnmatchcase
from functools import partial

import numpy as np

from bayesbatch.core.faults import Faults, not_a_number
from bayesbatch.core.issues import Code, Issue, refusal
from bayesbatch.core.places import Place
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, joined
from bayesbatch.core.wording import canonical, listed, quoted, suggestion
from bayesbatch.readers.batches import read_batches
from bayesbatch.readers.files import InputFile
from bayesbatch.readers.formats.arrow import FrameGrid, ParquetGrid, StreamGrid
from bayesbatch.readers.formats.delimited import TextFile
from bayesbatch.readers.formats.sheets import SheetGrid
from bayesbatch.readers.formats.workbook import Workbook
from bayesbatch.readers.grid import Grid, Wanted
from bayesbatch.readers.header import Header

Source = InputFile | FrameGrid | StreamGrid
_NOT_DATA = ("settings", "priors")


def sheet_grid(book: Workbook, name: str, *, name_file: bool = False) -> SheetGrid:
    """A sheet. With `name_file`, messages name its workbook too."""
    return SheetGrid(book, Place(name, True, book.name if name_file else ""))


def named_sheets(book: Workbook, settings: Settings) -> list[str]:
    """The sheets that the `sheet` setting names: one, a list, or the visible ones that match `*` and `?`."""
    if found := book.find(settings.sheet):
        return [found]
    names = []
    for name in next(csv.reader([" ".join(settings.sheet.split())], skipinitialspace=True)):
        like = (each for each in _data_sheets(book) if fnmatchcase(canonical(each), canonical(name)))
        if not (matching := [found] if (found := book.find(name)) else list(like)):
            near = suggestion(name, book.names)
            message = f"{book.name} has no sheet {quoted(name)}.{near} It has {listed(book.names, most=20)}."
            raise settings.refusal("sheet", message, Code.NO_SUCH_SHEET)
        names += matching
    return list(dict.fromkeys(names))


def _data_sheets(book: Workbook) -> list[str]:
    return [name for name in book.visible if canonical(name) not in _NOT_DATA]


def candidate_grids(source: Source, settings: Settings, usual_sheet: str, *, name_file: bool = False) -> list[Grid]:
    """The grids that may hold a table. In a workbook, that is the usual sheet, or else all the visible ones."""
    if not isinstance(source, InputFile):
        return [source]
    if source.is_parquet:
        return [ParquetGrid(source.stored_at, source.path.name or source.location.name)]
    if not (book := source.workbook):
        source.encoding = settings.encoding or source.detected_encoding
        return [*TextFile(source.stored_at, source.path.name, source.encoding, settings).grids()]
    usual, others = book.find(usual_sheet), _data_sheets(book)
    names = (
        [usual] if usual and usual in book.visible else [name for name in book.names if name == usual or name in others]
    )
    if not names:
        raise refusal(Code.NO_SUCH_SHEET, book.name, f"No sheet holds the table. Add one named {usual_sheet}.")
    return [sheet_grid(book, name, name_file=name_file) for name in names]


def read_whole(header: Header, wanted: Wanted, settings: Settings) -> Batch:
    """A table in one batch."""
    nothing = Batch.empty(header.place, wanted.labels, wanted.numbers)
    return joined([nothing, *read_batches(header, wanted, settings)])


def cell_issues(batch: Batch) -> list[Issue]:
    """The ragged rows, notes and unreadable numbers of a table in which any cell may be blank."""
    faults, notes = Faults(), Faults("warning")
    faults.add_ragged(batch)
    notes.add_notes(batch)
    for index, column in batch.numbers.items():
        unreadable = np.isnan(column.values) & ~column.blank()
        faults.add_where(
            Code.NOT_A_NUMBER, batch, unreadable, index, partial(not_a_number, batch, index), "Correct it."
        )
    return [*batch.issues, *faults.issues(), *notes.issues()]
