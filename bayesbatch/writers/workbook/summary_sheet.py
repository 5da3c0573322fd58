"""The Summary sheet: sentences in merged cells, and short tables of real numbers."""

from collections.abc import Sequence

from bayesbatch.pipeline.result import Findings
from bayesbatch.writers import palette
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.summary import Fact, SummaryTable, summarise
from bayesbatch.writers.text import wrapped_height
from bayesbatch.writers.workbook.book import HEADER, TITLE, WRAPPED, Book, Look, number_width

_PAGE_WIDTH = 104
_PAGE_HEIGHT = 1_150
"""The points that fit on one page when it is shrunk as far as stays easy to read."""
_LABEL_WIDTH = 19
_HEADING: Look = {"bold": True, "font_size": 12, "font_color": palette.INK, "bottom": 1, "bottom_color": palette.INK}
_RULED: Look = {"bottom": 1, "bottom_color": palette.RULE}


class _Page:
    """Rows added from the top down. A fact's label takes the first column, and a table's labels the first two."""

    def __init__(self, book: Book, tables: Sequence[SummaryTable]) -> None:
        self._book, self._row, self.height = book, -1, 0.0
        self.sheet = book.add_sheet("Summary")
        figures: dict[int, float] = {}
        for table in tables:
            for position, (name, style) in enumerate(table.styles.items()):
                needed = [number_width(floats(rows, name), style) for _, rows in table.groups]
                figures[position] = max(figures.get(position, 0), len(table.headings[name]) + 2, *needed)
        longest = max((len(label) for table in tables for _, rows in table.groups for label in rows.index), default=0)
        rest = max(_PAGE_WIDTH - sum(figures.values()), longest + 1, _LABEL_WIDTH + 1) - _LABEL_WIDTH
        self._widths = [_LABEL_WIDTH, rest, *figures.values()]
        for position, width in enumerate(self._widths):
            self.sheet.set_column(position, position, width)

    def next_row(self, height: float) -> None:
        self._row += 1
        self.height += height
        self.sheet.set_row(self._row, height)

    def put(self, column: int, value: str | float, look: Look, last: int = 0) -> None:
        self._book.write(self.sheet, self._row, column, value, look, last % len(self._widths))

    def banner(self, text: str, look: Look, height: float) -> None:
        self.next_row(height)
        self.put(0, text, look, -1)

    def facts(self, heading: str, facts: Sequence[Fact], colour: str) -> None:
        self.banner(heading, _HEADING, 27)
        self.next_row(4)
        for label, text in facts:
            # Spreadsheet programs do not fit a row to merged cells.
            self.next_row(max(wrapped_height(text, sum(self._widths[1:])), wrapped_height(label, _LABEL_WIDTH)))
            self.put(0, label, {**WRAPPED, "bold": True, "font_color": colour})
            self.put(1, text, WRAPPED, -1)

    def table(self, table: SummaryTable) -> None:
        self.next_row(6)
        self.next_row(19)
        self.put(0, table.label, HEADER, 1)
        for column, name in enumerate(table.styles, 2):
            self.put(column, table.headings[name], {**HEADER, "align": "right"})
        for title, rows in table.groups:
            if title:
                self.banner(title, {"bold": True, "font_color": palette.BLUE}, 19)
            for label, row in rows.iterrows():
                self.next_row(15)
                self.put(0, str(label), _RULED, 1)
                for column, (name, style) in enumerate(table.styles.items(), 2):
                    self.put(
                        column,
                        row[name],
                        {**_RULED, "num_format": style.code, "align": "right", "bold": name == "estimate"},
                    )


def add_summary(book: Book, findings: Findings) -> None:
    """The first sheet of a result: findings, then warnings, then method."""
    summary = summarise(findings)
    page = _Page(book, [table for section in summary.sections for table in section.tables])
    page.banner(summary.title, TITLE, 34)
    ink, fill = (palette.CAUTION, palette.PALE_CAUTION) if summary.warnings else (palette.GOOD, palette.PALE_GOOD)
    page.banner(
        summary.status, {"bold": True, "font_color": ink, "bg_color": fill, "indent": 1, "valign": "vcenter"}, 22
    )
    for section in summary.sections:
        page.facts(section.heading, section.facts, palette.INK)
        for table in section.tables:
            page.table(table)
    if summary.warnings:
        page.facts("Warnings", summary.warnings, palette.CAUTION)
    page.facts("Method", summary.method, palette.GREY)
    page.sheet.hide_gridlines(2)
    page.sheet.set_tab_color(palette.INK)
    page.sheet.center_horizontally()
    page.sheet.fit_to_pages(1, 1 if page.height <= _PAGE_HEIGHT else 0)
