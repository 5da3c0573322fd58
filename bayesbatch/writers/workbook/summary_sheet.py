"""The Summary sheet: sentences in merged cells, then one table of real numbers, on one printed page."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from rustpy_xlsxwriter import Format

from bayesbatch.pipeline.result import Findings
from bayesbatch.writers import palette
from bayesbatch.writers.highlights import HEADINGS
from bayesbatch.writers.number_styles import NumberStyle, floats, number_styles
from bayesbatch.writers.summary import SCORE_HEADINGS, Fact, Section, Summary, highlight_styles, score_table, summarise
from bayesbatch.writers.text import MARKUP, wrapped_height
from bayesbatch.writers.workbook.sheets import OutputSheet
from bayesbatch.writers.workbook.table_sheet import A4_PAGE, header_format, number_width

_PAGE_WIDTH = 112
_LABEL_WIDTH = 19
# The library merges only above a table, and never one cell alone. A label so takes this margin and the next column.
_MARGIN_WIDTH = 1
# The table's first three columns have unseen headers. Its labels run on from the second into the third.
_MARGIN, _LABEL, _OVERFLOW = " ", "  ", "   "


class _Table:
    """The table at the foot of the page. A row's format gives it its analysis's digits."""

    def __init__(self, title: str, headings: Mapping[str, str]) -> None:
        self.title, self.headings = title, headings
        self.widths = {heading: len(heading) + 2.5 for heading in headings.values()}
        self.records: list[dict[Any, object]] = []
        self.formats: dict[int, Format] = {}
        self.column_formats: dict[str, Format] = {}
        self.titles: list[int] = []

    def style_columns(self, figures: pd.DataFrame) -> None:
        styles = number_styles(figures)
        self.column_formats = {self.headings[name]: Format().set_num_format(each.code) for name, each in styles.items()}
        self._fit(figures, styles)

    def add_title(self, title: str) -> None:
        self.titles.append(len(self.records))
        self._add(title, {}, Format().set_bold().set_font_color(palette.BLUE))

    def add_rows(self, figures: pd.DataFrame, styles: Mapping[str, NumberStyle], look: Format) -> None:
        self._fit(figures, styles)
        for label, row in zip(figures.index, figures.rename(columns=self.headings).to_dict("records"), strict=True):
            self._add(label, row, look)

    def _add(self, label: str, figures: Mapping[Any, float], look: Format) -> None:
        self.formats[len(self.records)] = look
        blank = dict.fromkeys([_MARGIN, _LABEL, _OVERFLOW, *self.widths])
        self.records.append({**blank, _LABEL: _without_markup(label), **figures})

    def _fit(self, figures: pd.DataFrame, styles: Mapping[str, NumberStyle]) -> None:
        for name, style in styles.items():
            heading = self.headings[name]
            self.widths[heading] = max(self.widths[heading], number_width(floats(figures, name), style))


class _Page:
    """The sentences above the table, added from the top down."""

    def __init__(self, widths: Sequence[float]) -> None:
        self.widths = widths
        self.merges: list[tuple[Any, ...]] = []
        self.heights: dict[int, float] = {}

    def gap(self, height: float = 8) -> None:
        self.heights[len(self.heights)] = height

    def banner(self, text: str, look: Format, height: float) -> None:
        row = len(self.heights)
        self.merges.append((row, 0, row, len(self.widths) - 1, _without_markup(text), look.set_align("vcenter")))
        self.heights[row] = height

    def heading(self, text: str) -> None:
        self.gap()
        look = Format().set_bold().set_font_size(12).set_font_color(palette.INK)
        self.banner(text, look.set_border_bottom("thin").set_border_bottom_color(palette.INK), 21)

    def facts(self, facts: Sequence[Fact], colour: str) -> None:
        for label, text in facts:
            row = len(self.heights)
            self.merges.append((row, 0, row, 1, label, _wrapped().set_bold().set_font_color(colour)))
            self.merges.append((row, 2, row, len(self.widths) - 1, _without_markup(text), _wrapped()))
            # Spreadsheet programs do not fit a row to merged cells.
            self.heights[row] = max(wrapped_height(text, sum(self.widths[2:])), wrapped_height(label, _LABEL_WIDTH))


def summary_sheet(findings: Findings) -> OutputSheet:
    """The first sheet of a result."""
    summary = summarise(findings)
    table = _scores(findings.backtest.table) if findings.backtest else _segments(summary.sections)
    longest = max((len(str(row[_LABEL])) for row in table.records if any(map(row.get, table.widths))), default=0)
    spare = _PAGE_WIDTH - _LABEL_WIDTH - sum(table.widths.values())
    widths = [_MARGIN_WIDTH, _LABEL_WIDTH, max(spare, longest - _LABEL_WIDTH + 2, 1), *table.widths.values()]
    if not table.records:
        widths = [_MARGIN_WIDTH, _LABEL_WIDTH, _PAGE_WIDTH - _LABEL_WIDTH, _MARGIN_WIDTH]
    page = _sentences(summary, _Page(widths))
    if table.records:
        page.heading(table.title)
    top = len(page.heights)
    options = {
        "merge_ranges": page.merges,
        "header_row": top,
        "column_widths": widths,
        "row_heights": {**page.heights, top: 20, **{top + 1 + row: 22 for row in table.titles}},
        "row_formats": {top + 1 + row: look for row, look in table.formats.items()},
        "column_formats": table.column_formats,
        "sheet_view": {"gridlines": False, "tab_color": palette.INK},
        "page_setup": A4_PAGE | {"fit_to_pages": (1, 1), "center_horizontally": True},
    }
    if not table.records:
        # Widths can be given only to columns that have a header, so these have unseen ones.
        return OutputSheet("Summary", [{" " * (index + 1): None for index in range(len(widths))}], options)
    options["header_format"] = header_format("right")
    options["ignore_errors"] = [_LABEL]
    return OutputSheet("Summary", table.records, options)


def _without_markup(text: str) -> str:
    return f" {text}" if text.startswith(MARKUP) else text


def _wrapped() -> Format:
    return Format().set_text_wrap().set_align("top")


def _sentences(summary: Summary, page: _Page) -> _Page:
    page.banner(summary.title, Format().set_bold().set_font_size(18).set_font_color(palette.INK).set_shrink(), 34)
    ink, fill = (palette.CAUTION, palette.PALE_CAUTION) if summary.warnings else (palette.GOOD, palette.PALE_GOOD)
    page.banner(summary.status, Format().set_bold().set_font_color(ink).set_background_color(fill).set_indent(1), 24)
    if summary.warnings:
        page.gap(5)
        page.facts(summary.warnings, palette.CAUTION)
    for section in summary.sections:
        page.heading(section.heading)
        page.gap(4)
        page.facts(section.facts, palette.GREY)
    return page


def _segments(sections: Sequence[Section]) -> _Table:
    shown = [group.rows for section in sections for group in section.highlights]
    rows = pd.concat(shown) if shown else pd.DataFrame()
    table = _Table("Segments that stand out", {name: heading for name, heading in HEADINGS.items() if name in rows})
    # Exposure and credibility keep one style down the page. The rest are in each analysis's own units.
    table.style_columns(rows.filter(["exposure", "credibility"]))
    for section in sections:
        styles = highlight_styles(section)
        for group in section.highlights:
            table.add_title(f"{section.name} – {group.title}" if section.name else group.title)
            table.add_rows(group.rows.set_index("segment"), styles, Format().set_num_format(styles["estimate"].code))
    return table


def _scores(backtest: pd.DataFrame) -> _Table:
    scores = score_table(backtest)
    table = _Table("How each method predicted", {name: SCORE_HEADINGS[name] for name in scores.columns})
    table.style_columns(scores)
    table.add_rows(scores, {}, Format())
    return table
