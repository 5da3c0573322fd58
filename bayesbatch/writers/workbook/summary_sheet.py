"""The Summary sheet: sentences in merged cells, and short tables of real numbers."""

from collections.abc import Sequence

from bayesbatch.pipeline.result import Findings
from bayesbatch.writers import palette
from bayesbatch.writers.key_findings import Fact
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.summary import SummaryTable, summarise
from bayesbatch.writers.text import wrapped_height
from bayesbatch.writers.workbook.book import HEADER, WRAPPED, Book, number_width
from bayesbatch.writers.workbook.page import RULED, Page

_PAGE_WIDTH = 98
_LABEL_WIDTH = 17


def add_summary(book: Book, findings: Findings) -> None:
    """The first sheet of a result: findings, then warnings, then method."""
    summary = summarise(findings)
    page = Page(book, "Summary", summary.title, _widths([each for part in summary.sections for each in part.tables]))
    page.sheet.set_tab_color(palette.INK)
    ink, fill = (palette.CAUTION, palette.PALE_CAUTION) if summary.warnings else (palette.GOOD, palette.PALE_GOOD)
    status = {"bold": True, "font_color": ink, "bg_color": fill, "indent": 1, "valign": "vcenter"}
    page.banner(summary.status, status, 22)
    for section in summary.sections:
        _add_facts(page, section.heading, section.facts, palette.INK)
        for table in section.tables:
            _add_table(page, table)
    if summary.warnings:
        _add_facts(page, "Warnings", summary.warnings, palette.CAUTION)
    _add_facts(page, "Method", summary.method, palette.GREY)
    page.paginate()


def _widths(tables: Sequence[SummaryTable]) -> list[float]:
    """A fact's label takes the first column, a table's labels the first two, and its figures the rest."""
    figures: dict[int, float] = {}
    for table in tables:
        for position, (name, style) in enumerate(table.styles.items()):
            needed = [number_width(floats(rows, name), style) for _, rows in table.groups]
            figures[position] = max(figures.get(position, 0), len(table.headings[name]) + 1, *needed)
    texts = [text for table in tables for _, rows in table.groups for text in (table.label, *rows.index)]
    longest = max(map(len, texts), default=0)
    labels = max(_PAGE_WIDTH - sum(figures.values()), longest + 1, _LABEL_WIDTH + 1)
    return [_LABEL_WIDTH, labels - _LABEL_WIDTH, *figures.values()]


def _add_facts(page: Page, heading: str, facts: Sequence[Fact], colour: str) -> None:
    page.heading(heading)
    for label, text in facts:
        page.next_row(max(wrapped_height(text, sum(page.widths[1:])), wrapped_height(label, _LABEL_WIDTH)))
        page.put(0, label, {**WRAPPED, "bold": True, "font_color": colour})
        page.put(1, text, WRAPPED, -1)


def _add_table(page: Page, table: SummaryTable) -> None:
    page.next_row(6)
    page.next_row(19)
    page.put(0, table.label, HEADER, 1)
    for column, name in enumerate(table.styles, 2):
        page.put(column, table.headings[name], {**HEADER, "align": "right"})
    for title, rows in table.groups:
        if title:
            page.banner(title, {"bold": True, "font_color": palette.BLUE}, 19)
        for label, row in zip(rows.index, rows.to_dict("records"), strict=True):
            page.next_row(15)
            page.put(0, label, RULED, 1)
            for column, (name, style) in enumerate(table.styles.items(), 2):
                page.put(column, row[name], {**RULED, "num_format": style.code, "bold": name == "estimate"})
