"""A workbook's sheet as a grid, with merged keys filled in and its formulas and hidden rows accounted for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice

import numpy as np

from bayesbatch.core import limits
from bayesbatch.core.faults import Faults
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.labels import TOTAL_WORD, mentions
from bayesbatch.core.places import Place
from bayesbatch.core.wording import counted, listed
from bayesbatch.readers.cells import Cells, cell_text
from bayesbatch.readers.formats.workbook import LoadedSheet
from bayesbatch.readers.grid import Block, Line, Wanted

_BLOCK_CELLS = 2**20
_HEAD_COLUMNS = 4096
_UNCALCULATED = "This formula has never been calculated. Open the workbook in Excel or LibreOffice and save it."


@dataclass(frozen=True)
class SheetGrid:
    sheet: LoadedSheet
    place: Place
    usual_mark = None

    def _rows(self) -> Iterator[Sequence[object]]:
        """Every row from the sheet's first. The library leaves out the empty columns on the left."""
        cells = self.sheet.cells
        return cells.iter_rows(preserve_errors=True, empty_as_none=True) if cells.start else iter(())

    @property
    def _margin(self) -> int:
        return (self.sheet.cells.start or (0, 0))[1]

    @property
    def _last_row(self) -> int:
        return (self.sheet.cells.end or (0, 0))[0] + 1

    def head(self) -> list[Line]:
        top = (self.sheet.cells.start or (0, 0))[0]
        rows = enumerate(islice(self._rows(), top, top + limits.HEADER_ROWS), top + 1)
        return [Line(row, [*[""] * self._margin, *map(cell_text, cells[:_HEAD_COLUMNS])], row) for row, cells in rows]

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        # The garbage collector stops watching a tuple of plain values, but would walk a block's lists again and again.
        source = map(tuple, islice(self._rows(), header.row, None))
        merged = sorted(
            (top, bottom, column)
            for (top, column), (bottom, _) in self.sheet.merges
            if top >= header.row and bottom > top and column in wanted.labels
        )
        done, issues = header.row, self._issues(header, wanted)
        size = max(_BLOCK_CELLS // max(self.sheet.cells.width, 1), 1)
        unwanted = set(range(self._margin, self._margin + self.sheet.cells.width)) - set(wanted.columns)
        while rows := list(islice(source, size)):
            taken = 0
            while taken < len(merged) and merged[taken][0] < done + len(rows):
                top, bottom, column = merged[taken]
                rows += islice(source, max(bottom + 1 - done - len(rows), 0))  # A block never ends inside a merge.
                at, below = column - self._margin, slice(top + 1 - done, bottom + 1 - done)
                rows[below] = [(*row[:at], rows[top - done][at], *row[at + 1 :]) for row in rows[below]]
                taken += 1
            del merged[:taken]
            numbered, done = np.arange(done + 1, done + len(rows) + 1), done + len(rows)
            search = bool(unwanted) and mentions(_all_text(rows), TOTAL_WORD)
            yield Block(numbered, self._columns(rows), search, issues=issues, progress=done / self._last_row)
            issues = []
        if issues:
            yield Block(np.arange(0), lambda _: Cells(0), issues=issues)

    def _columns(self, rows: Sequence[Sequence[object]]) -> Callable[[int], Cells]:
        @cache
        def column(index: int) -> Cells:
            at = index - self._margin
            return Cells.of_objects([row[at] for row in rows]) if at >= 0 else Cells(len(rows))

        return column

    def _issues(self, header: Line, wanted: Wanted) -> list[Issue]:
        scan, faults = self.sheet.scan, Faults()
        for column in wanted.columns:
            rows = np.array(scan.uncalculated.get(column, []), np.int64)
            faults.add(Code.UNCALCULATED_FORMULA, self.place, rows[rows > header.row], column, lambda _: _UNCALCULATED)
        issues = faults.issues()
        if hidden := [row for row in scan.hidden_rows if header.row < row <= self._last_row]:
            message = (
                f"{counted(len(hidden), 'hidden or filtered row')} counted as data "
                f"({listed([str(row) for row in hidden[:5]], total=len(hidden))}). Delete any that should not count."
            )
            issues.append(warning(Code.HIDDEN_ROWS, str(self.place), message))
        return issues


def _all_text(rows: Sequence[Sequence[object]]) -> bytes:
    """Searching this is far quicker than making a column of each that the job does not use."""
    return "".join([cell for cell in chain.from_iterable(rows) if type(cell) is str]).encode()
