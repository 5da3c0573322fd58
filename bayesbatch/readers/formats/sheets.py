"""A workbook's sheet as a grid, with merged keys filled in and its formulas and hidden rows accounted for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice
from operator import itemgetter

import numpy as np
from python_calamine import CalamineSheet

from bayesbatch.core import limits
from bayesbatch.core.faults import Faults
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.places import Place
from bayesbatch.core.wording import counted, listed
from bayesbatch.readers.cells import Cells, cell_text
from bayesbatch.readers.formats.sheet_scan import SheetScan
from bayesbatch.readers.formats.workbook import Workbook
from bayesbatch.readers.grid import Block, Line, Wanted

_BLOCK_CELLS = 2**19
_UNCALCULATED = "This formula has never been calculated. Open the workbook in Excel or LibreOffice and save it."


@dataclass(frozen=True)
class SheetGrid:
    """A sheet, which is loaded when its rows are asked for."""

    book: Workbook
    place: Place
    usual_mark = None

    def head(self) -> list[Line]:
        return self._head

    @cached_property
    def _head(self) -> list[Line]:
        cells = self.book.top(self.place.name)
        top, margin = cells.start or (0, 0)
        rows = enumerate(islice(_rows(cells), top, top + limits.HEADER_ROWS), top + 1)
        return [Line(row, [""] * margin + [*map(cell_text, values)], row) for row, values in rows]

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        sheet = self.book.load(self.place.name)
        margin, last_row = (sheet.cells.start or (0, 0))[1], (sheet.cells.end or (0, 0))[0] + 1
        # The garbage collector stops watching a tuple of plain values, but would walk a block's lists again and again.
        source = map(tuple, islice(_rows(sheet.cells), header.row, None))
        merged = sorted(
            (top, bottom, column)
            for (top, column), (bottom, _) in sheet.merges
            if top >= header.row and bottom > top and column in wanted.labels
        )
        done, issues = header.row, self._issues(sheet.scan, range(header.row + 1, last_row + 1), wanted)
        size = max(_BLOCK_CELLS // max(sheet.cells.width, 1), 1)
        while rows := list(islice(source, size)):
            taken = 0
            while taken < len(merged) and merged[taken][0] < done + len(rows):
                top, bottom, column = merged[taken]
                rows += islice(source, max(bottom + 1 - done - len(rows), 0))  # A block never ends inside a merge.
                at, below = column - margin, slice(top + 1 - done, bottom + 1 - done)
                rows[below] = [(*row[:at], rows[top - done][at], *row[at + 1 :]) for row in rows[below]]
                taken += 1
            del merged[:taken]
            numbered, done = np.arange(done + 1, done + len(rows) + 1), done + len(rows)
            yield Block(
                numbered,
                cache(partial(_column, rows, margin)),
                issues=issues,
                progress=done / last_row,
            )
            issues = []
        if issues:
            yield Block(np.arange(0), lambda _: Cells(0), issues=issues)

    def _issues(self, scan: SheetScan, data: range, wanted: Wanted) -> list[Issue]:
        faults = Faults()
        for column in wanted.columns:
            rows = np.array(scan.uncalculated.get(column, []), np.int64)
            faults.add(Code.UNCALCULATED_FORMULA, self.place, rows[rows >= data.start], column, lambda _: _UNCALCULATED)
        issues = faults.issues()
        if hidden := [row for row in scan.hidden_rows if row in data]:
            message = (
                f"{counted(len(hidden), 'hidden or filtered row')} counted as data "
                f"({listed([str(row) for row in hidden[:5]], total=len(hidden))}). Delete any that should not count."
            )
            issues.append(warning(Code.HIDDEN_ROWS, str(self.place), message))
        if not scan.hidden_rows_known:
            message = "Hidden rows could not be looked for, so any were counted as data. To check, save it as .xlsx."
            issues.append(warning(Code.HIDDEN_ROWS, str(self.place), message))
        return issues


def _rows(cells: CalamineSheet) -> Iterator[Sequence[object]]:
    """Every row from the sheet's first. The library leaves out the empty columns on the left."""
    return cells.iter_rows(preserve_errors=True, empty_as_none=True) if cells.start else iter(())


def _column(rows: Sequence[Sequence[object]], margin: int, index: int) -> Cells:
    return Cells.of_objects(list(map(itemgetter(index - margin), rows))) if index >= margin else Cells(len(rows))
