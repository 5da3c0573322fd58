"""A sheet that is read like a page: a title, headings, sentences and short tables, added from the top down."""

from collections.abc import Sequence

from bayesbatch.writers import palette
from bayesbatch.writers.text import wrapped_height
from bayesbatch.writers.workbook.book import WRAPPED, Book, Look

RULED: Look = {"bottom": 1, "bottom_color": palette.RULE, "valign": "top"}

_TITLE: Look = {"bold": True, "font_size": 18, "font_color": palette.INK, "valign": "vcenter", "shrink": True}
_HEADING: Look = {"bold": True, "font_size": 12, "font_color": palette.INK, "bottom": 1, "bottom_color": palette.INK}
_PAGE_HEIGHT, _TALLEST = 800, 1_100
"""The points that fill a printed page, and the most that may be shrunk to fit one."""


class Page:
    """`row` is the row being written, counted from 0."""

    def __init__(self, book: Book, name: str, title: str, widths: Sequence[float]) -> None:
        self.book, self.sheet, self.widths = book, book.add_sheet(name), widths
        self.row, self._height = -1, 0.0
        self._headings: dict[int, float] = {}
        self.sheet.hide_gridlines(2)
        self.sheet.center_horizontally()
        for position, width in enumerate(widths):
            self.sheet.set_column(position, position, width)
        self.banner(title, _TITLE, 34)

    def next_row(self, height: float) -> None:
        self.row += 1
        self._height += height
        self.sheet.set_row(self.row, height)

    def put(self, column: int, value: str | float, look: Look, last: int = 0) -> None:
        """Write a cell of the current row, merged up to the column `last`, of which -1 is the rightmost."""
        self.book.write(self.sheet, self.row, column, value, look, last % len(self.widths))

    def banner(self, text: str, look: Look, height: float) -> None:
        self.next_row(height)
        self.put(0, text, look, -1)

    def heading(self, text: str) -> None:
        self._headings[self.row + 1] = self._height
        self.banner(text, _HEADING, 27)
        self.next_row(4)

    def prose(self, text: str) -> None:
        # Spreadsheet programs do not fit a row to merged cells.
        self.banner(text, WRAPPED, wrapped_height(text, sum(self.widths)))

    def paginate(self) -> None:
        """Fit the sheet to one page or, if it is too long for that, break its pages before headings."""
        self.sheet.fit_to_pages(1, 1 if self._height <= _TALLEST else 0)
        breaks, top, ends = [], 0.0, [*list(self._headings.values())[1:], self._height]
        for (row, start), end in list(zip(self._headings.items(), ends, strict=True))[1:]:
            if self._height > _TALLEST and end - top > _PAGE_HEIGHT:
                breaks.append(row)
                top = start
        self.sheet.set_h_pagebreaks(breaks)
