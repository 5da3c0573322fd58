"""How any table is laid out on a sheet: header, widths, number formats, panes and page."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rustpy_xlsxwriter import Format

from bayesbatch.core.arrays import Floats
from bayesbatch.writers import palette
from bayesbatch.writers.number_styles import NumberStyle, floats
from bayesbatch.writers.tables import to_arrow
from bayesbatch.writers.text import LONGEST_CELL, wrapped_height
from bayesbatch.writers.workbook.sheets import OutputSheet

A4_PAGE = {"paper_size": 9, "margins": {"left": 0.55, "right": 0.55, "top": 0.6, "bottom": 0.75}}

_WIDEST_TEXT = 48
_WIDEST_PROSE = 95
_WIDEST_FROZEN = 90
_UNROUNDED_WIDTH = 12
_FILTER_BUTTON = 4
_MOST_WRAPPED_ROWS = 2_000


def header_format(alignment: str) -> Format:
    """The look of every table's header."""
    look = Format().set_bold().set_font_color(palette.WHITE).set_background_color(palette.INK)
    return look.set_align("vcenter").set_align(alignment)


def table_sheet(
    name: str, table: pd.DataFrame, styles: Mapping[str, NumberStyle] | None = None, *, keys: int = 0, prose: str = ""
) -> OutputSheet:
    """One plain table, with its first `keys` columns frozen and its `prose` column wrapped.

    A number with no style is shown unrounded, as far as its column allows.
    """
    data, styles = to_arrow(table), styles or {}
    columns: list[pa.ChunkedArray] = []
    widths, formats, texts = [], {}, []
    for title, column in zip(data.column_names, data.columns, strict=True):
        if pa.types.is_large_string(column.type):
            longest = pc.max(pc.utf8_length(column)).as_py() or 0
            if longest > LONGEST_CELL:
                column = pc.utf8_slice_codeunits(column, 0, LONGEST_CELL)
            width = min(longest * 1.1 + 2, _WIDEST_PROSE if title == prose else _WIDEST_TEXT)
            if longest and columns and not pa.types.is_large_string(columns[-1].type):
                formats[title] = Format().set_indent(1)
            texts.append(title)
        elif style := styles.get(title):
            width = number_width(floats(table, title), style)
            formats[title] = Format().set_num_format(style.code)
        else:
            width = _UNROUNDED_WIDTH
        columns.append(column)
        widths.append(max(width, min(len(title) + _FILTER_BUTTON, _WIDEST_TEXT)))
    heights = {0: 22.0}
    # A spreadsheet program measures every wrapped row before it shows the first, so a long table is left unwrapped.
    if prose and len(table) <= _MOST_WRAPPED_ROWS:
        formats = {title: Format().set_align("top").set_text_wrap() for title in texts}
        for row, cells in enumerate(zip(*(column.to_pylist() for column in columns), strict=True), start=1):
            heights[row] = max(wrapped_height(str(cell), width) for cell, width in zip(cells, widths, strict=True))
    page = {"landscape": True, "footer": "&L&A&RPage &P of &N", "repeat_rows": 0, "fit_to_pages": (1, 0)}
    options = {
        "column_widths": widths,
        "column_formats": formats,
        "header_format": header_format("left" if prose else "center"),
        "row_heights": heights,
        "autofilter": True,
        # Frozen keys that fill the window would leave nothing to scroll.
        "freeze_panes": {"row": 1, "col": int((np.cumsum(widths[:keys]) <= _WIDEST_FROZEN).sum())},
        "ignore_errors": texts,
        "page_setup": A4_PAGE | page,
    }
    return OutputSheet(name, pa.table(columns, names=data.column_names), options)


def number_width(values: Floats, style: NumberStyle) -> float:
    """Room for the longest figure, since a number that does not fit shows as ####."""
    finite = values[np.isfinite(values)]
    ends = (finite.min(), finite.max()) if len(finite) else (0.0,)
    return min(max(7, *(len(style.text(end)) for end in ends)) + 2.5, _WIDEST_TEXT)
