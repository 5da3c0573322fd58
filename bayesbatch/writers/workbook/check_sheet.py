"""The Check sheet: a reviewer picks a segment, and live formulas work it out again beside the stored figures."""

import re
from collections.abc import Sequence

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from bayesbatch.core.columns import Flag
from bayesbatch.core.flags import flagged
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers import palette
from bayesbatch.writers.highlights import named_segments
from bayesbatch.writers.text import printable, wrapped_height
from bayesbatch.writers.workbook.book import HEADER, WRAPPED, Book, Look
from bayesbatch.writers.workbook.check_steps import Working, working
from bayesbatch.writers.workbook.page import RULED, Page

_WIDTHS = (22, 46, 18, 18, 7)
_NAME, _HOW, _WORKED, _STORED, _AGREES = range(5)
_NONE = "n/a"
_TOLERANCE = 1e-6
_FIGURE: Look = {**RULED, "align": "right"}
_CHOICE: Look = {"bg_color": palette.INPUT, "border": 1, "border_color": palette.RULE, "num_format": "@"}
_INTRODUCTION = (
    "Choose a segment in the yellow cells. Its prior and its sums are looked up, and the rest is worked out again by "
    "the formulas on this sheet. The two agree if they match to six digits. n/a marks a figure that does not exist for "
    "that segment, or has no closed form."
)
_WIDENED = (
    "The interval also allows for what was estimated from the data, so it is read from the stored interval parameters, "
    "and always includes the estimate."
)


def add_check(book: Book, analyses: Sequence[Analysis]) -> None:
    """A block for each analysis, which says so if that analysis cannot be checked. A backtest has no such sheet."""
    if not analyses:
        return
    page = Page(book, "Check", "Check a segment", _WIDTHS)
    page.sheet.set_tab_color(palette.BLUE)
    page.prose(_INTRODUCTION)
    for analysis in analyses:
        page.heading(printable(analysis.sheet))
        result, segment = analysis.result, next(iter(named_segments(analysis, 1)), 0)
        if not result:
            page.prose("A product has no update of its own, so it cannot be checked here. Check its two factors.")
        elif result.model.fits_lines:
            page.prose(
                "A trend is a line through each segment's periods, not a prior plus sums, so it cannot be checked here."
            )
        elif (steps := working(result.posterior, analysis.table.iloc[segment], analysis.settings.level)).steps:
            _add_block(page, analysis, steps, int(segment))
        else:
            page.prose("This posterior is a mixture, or was integrated numerically, so it cannot be checked here.")
    rule = {"type": "cell", "criteria": "==", "value": '"NO"'}
    alarm = book.format({"bold": True, "font_color": palette.CAUTION, "bg_color": palette.PALE_CAUTION})
    page.sheet.conditional_format(0, _AGREES, page.row, _AGREES, rule | {"format": alarm})
    page.paginate()


def _add_block(page: Page, analysis: Analysis, steps: Working, segment: int) -> None:
    position = _add_choice(page, analysis, segment)

    def look_up(name: str) -> None:
        found = f"INDEX({_column(analysis, name)},{position})"
        _put_formula(page, _STORED, f'IF(ISNUMBER({found}),{found},"{_NONE}")', steps.stored(name))

    page.next_row(6)
    page.next_row(19)
    for column, title in enumerate(("Figure", "How it is found", "Recomputed", "Stored", "Agrees")):
        page.put(column, title, {**HEADER, "align": "right" if column > _HOW else "left"})
    cells = {}
    for name in steps.given:
        cells[name] = f"D{_start_row(page, name, 'Looked up')}"
        look_up(name)
    for name, value in steps.constants.items():
        cells[name] = f"D{_start_row(page, name, 'From the model')}"
        page.put(_STORED, value, _FIGURE)
    for name, formula in steps.steps.items():
        row = _start_row(page, name, formula.text.replace("{", "").replace("}", ""))
        cells[name], stored = f"C{row}", f"D{row}"
        # A file spells the functions that Excel 2010 added with a prefix.
        live = re.sub(r"(\w+\.INV)", r"_xlfn.\1", formula.text.format_map(cells).replace(" ", ""))
        _put_formula(page, _WORKED, f'IF(ISNUMBER({stored}),IFERROR({live},"{_NONE}"),"{_NONE}")', formula.value)
        look_up(name)
        close = abs(formula.value - steps.stored(name)) <= _TOLERANCE * abs(steps.stored(name))
        test = f'IF(ISNUMBER(C{row}),IF(ABS(C{row}-{stored})<={_TOLERANCE:f}*ABS({stored}),"yes","NO"),"{_NONE}")'
        _put_formula(page, _AGREES, test, _NONE if np.isnan(formula.value) else "yes" if close else "NO")
    if any(name.startswith("interval_") for name in steps.given):
        page.prose(_WIDENED)
    if flagged(analysis.table, Flag.NO_SPREAD).any():
        page.prose("A segment that is flagged no_spread has no update to check: its estimate is its prior mean.")


def _add_choice(page: Page, analysis: Analysis, segment: int) -> str:
    """Cells in which to pick a segment's keys. Returns the address of its position in the table."""
    matches = []
    for name in analysis.settings.segment:
        page.next_row(18)
        page.put(_NAME, printable(name), {"bold": True, "shrink": True})
        page.put(_HOW, analysis.table[name].iloc[segment], _CHOICE)
        choices = {"validate": "list", "source": f"={_column(analysis, name)}", "show_error": False}
        page.sheet.data_validation(page.row, _HOW, page.row, _HOW, choices)
        matches.append(f"EXACT({_column(analysis, name)},B{page.row + 1})")
    if not matches:
        return "1"
    page.next_row(18)
    page.put(_NAME, "Segment number", {"font_color": palette.GREY})
    search = f'{{=IFERROR(MATCH(1,1*{"*".join(matches)},0),"No segment has these keys.")}}'
    look = page.book.format({"font_color": palette.GREY, "align": "left"})
    page.sheet.write_array_formula(page.row, _HOW, page.row, _HOW, search, look, segment + 1)
    return f"$B${page.row + 1}"


def _start_row(page: Page, name: str, how: str) -> int:
    """Begin a row of the working. Returns its number, counted from 1."""
    page.next_row(wrapped_height(how, _WIDTHS[_HOW]))
    page.put(_NAME, name, RULED)
    page.put(_HOW, how, {**RULED, **WRAPPED, "font_color": palette.GREY})
    for column in _WORKED, _AGREES:
        page.put(column, "", RULED)
    return page.row + 1


def _put_formula(page: Page, column: int, text: str, value: float | str) -> None:
    shown = value if isinstance(value, str) or np.isfinite(value) else _NONE
    page.sheet.write_formula(page.row, column, f"={text}", page.book.format(_FIGURE), shown)


def _column(analysis: Analysis, name: str) -> str:
    """The address of a column of the analysis's table, without its header."""
    letter, sheet = xl_col_to_name(list(analysis.table.columns).index(name)), analysis.sheet.replace("'", "''")
    return f"'{sheet}'!${letter}$2:${letter}${len(analysis.table) + 1}"
