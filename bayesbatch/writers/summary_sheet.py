"""The Summary sheet: sentences in merged cells, then one table of real numbers, on one printed page."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from rustpy_xlsxwriter import Format

from bayesbatch.core.result import Findings
from bayesbatch.writers import palette
from bayesbatch.writers.highlights import HEADINGS
from bayesbatch.writers.number_styles import NumberStyle, floats, number_styles
from bayesbatch.writers.sheets import A4, MARGINS, Sheet, header_format, number_width
from bayesbatch.writers.summary import Fact, Section, Summary, method_labels, summarise

_PAGE_WIDTH = 112
_LABEL_WIDTH = 19
_LINE_HEIGHT = 15
# The library merges only above a table, and never one cell alone. A label so takes this margin and the next column.
_MARGIN, _MARGIN_WIDTH = " ", 1
# The first column's text runs on into this one, which lets keys be longer than labels.
_OVERFLOW = "  "


class _Table:
    """The table at the foot of the page. A row's format gives it its analysis's digits."""

    def __init__(self, first: str, headings: Sequence[str]) -> None:
        self.first = first
        self.widths = {heading: len(heading) + 2.5 for heading in headings}
        self.records: list[dict[str, object]] = []
        self.formats: dict[int, Format] = {}
        self.column_formats: dict[str, Format] = {}
        self.titles: list[int] = []

    def add(self, label: str, figures: dict[str, float], look: Format) -> None:
        self.formats[len(self.records)] = look
        blank = dict.fromkeys([_MARGIN, self.first, _OVERFLOW, *self.widths])
        self.records.append({**blank, self.first: label, **figures})

    def add_title(self, title: str) -> None:
        self.titles.append(len(self.records))
        self.add(title, {}, Format().set_bold().set_font_color(palette.BLUE))

    def fit(self, heading: str, values: np.ndarray, style: NumberStyle) -> None:
        self.widths[heading] = max(self.widths[heading], number_width(values, style))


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
        self.merges.append((row, 0, row, len(self.widths) - 1, text, look.set_align("vcenter")))
        self.heights[row] = height

    def heading(self, text: str) -> None:
        self.gap()
        look = Format().set_bold().set_font_size(12).set_font_color(palette.INK)
        self.banner(text, look.set_border_bottom("thin").set_border_bottom_color(palette.INK), 21)

    def facts(self, facts: Sequence[Fact], colour: str) -> None:
        for label, text in facts:
            row = len(self.heights)
            self.merges.append((row, 0, row, 1, label, _wrapped().set_bold().set_font_color(colour)))
            self.merges.append((row, 2, row, len(self.widths) - 1, text, _wrapped()))
            # Spreadsheet programs do not fit a row to merged cells.
            lines = max(math.ceil(len(text) / sum(self.widths[2:])), math.ceil(len(label) / _LABEL_WIDTH))
            self.heights[row] = _LINE_HEIGHT * lines + 3


def summary_sheet(findings: Findings) -> Sheet:
    """The first sheet of a result."""
    summary = summarise(findings)
    table = _scores(findings.backtest.table) if findings.backtest else _segments(summary.sections)
    longest = max((len(str(row[table.first])) for row in table.records if any(map(row.get, table.widths))), default=0)
    spare = _PAGE_WIDTH - _LABEL_WIDTH - sum(table.widths.values())
    widths = [_MARGIN_WIDTH, _LABEL_WIDTH, max(spare, longest - _LABEL_WIDTH + 2, 1), *table.widths.values()]
    if not table.records:
        widths = [_MARGIN_WIDTH, _LABEL_WIDTH, _PAGE_WIDTH - _LABEL_WIDTH, _MARGIN_WIDTH]
    page = _sentences(summary, _Page(widths))
    top = len(page.heights)
    options = {
        "merge_ranges": page.merges,
        "header_row": top,
        "column_widths": widths,
        "row_heights": {**page.heights, top: 20, **{top + 1 + row: 22 for row in table.titles}},
        "row_formats": {top + 1 + row: look for row, look in table.formats.items()},
        "column_formats": table.column_formats,
        "sheet_view": {"gridlines": False, "tab_color": palette.INK},
        "page_setup": {"paper_size": A4, "margins": MARGINS, "fit_to_pages": (1, 1), "center_horizontally": True},
    }
    if not table.records:
        # Widths can be given only to columns that have a header, so these have unseen ones.
        return Sheet("Summary", [{" " * (index + 1): None for index in range(len(widths))}], options)
    options["header_format"] = header_format().set_align("right")
    options["ignore_errors"] = [table.first]
    return Sheet("Summary", table.records, options)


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
        page.heading(section.name or "What was done")
        page.facts(section.facts, palette.GREY)
    page.gap(12)
    return page


def _segments(sections: Sequence[Section]) -> _Table:
    present = {name for section in sections for group in section.highlights for name in group.rows}
    table = _Table("Segment", [heading for name, heading in HEADINGS.items() if name in present])
    shown = [group.rows for section in sections for group in section.highlights]
    if not shown:
        return table
    # Exposure and credibility keep one style down the page. The rest are in each analysis's own units.
    common = number_styles(pd.concat(shown).filter(["exposure", "credibility"]))
    table.column_formats = {HEADINGS[name]: Format().set_num_format(style.code) for name, style in common.items()}
    for section in sections:
        if not section.analysis or not section.highlights:
            continue
        rows = pd.concat(group.rows for group in section.highlights).drop(columns="segment")
        style = number_styles(section.analysis.table.filter(["estimate", "sd"]))["estimate"]
        style = style.showing(rows.drop(columns=list(common), errors="ignore").to_numpy())
        for name in rows.columns:
            table.fit(HEADINGS[name], floats(rows, name), common.get(name, style))
        for group in section.highlights:
            table.add_title(f"{section.name}: {group.title.lower()}" if section.name else group.title)
            for row in group.rows.rename(columns=HEADINGS).to_dict("records"):
                label = row.pop("segment")
                table.add(label, {str(name): value for name, value in row.items()}, Format().set_num_format(style.code))
    return table


def _scores(scores: pd.DataFrame) -> _Table:
    figures = scores.select_dtypes("number").drop(columns="half_life", errors="ignore").dropna(axis=1, how="all")
    headings = {name: name.replace("_", " ").capitalize() for name in figures.columns}
    table = _Table("Predicted by", list(headings.values()))
    for name, style in number_styles(figures).items():
        table.column_formats[headings[name]] = Format().set_num_format(style.code)
        table.fit(headings[name], floats(figures, name), style)
    for label, row in zip(method_labels(scores), figures.to_dict("records"), strict=True):
        table.add(label, {headings[str(name)]: value for name, value in row.items()}, Format())
    return table
