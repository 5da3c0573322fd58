"""A sheet described as plain data, and the one call that turns sheets into a workbook."""

import errno
import io
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rustpy_xlsxwriter import Format, write_worksheets

from bayesbatch.writers import palette
from bayesbatch.writers.number_styles import NumberStyle, floats
from bayesbatch.writers.tables import to_arrow
from bayesbatch.writers.text import LONGEST_CELL

A4 = 9
MARGINS = {"left": 0.55, "right": 0.55, "top": 0.6, "bottom": 0.75}
_FOOTER = "&L&A&RPage &P of &N"
_WIDEST_TEXT = 48
_WIDEST_PROSE = 95
_GENERAL_WIDTH = 12
_FILTER_BUTTON = 4
_SPOOLED_BYTES_A_CELL = 50


@dataclass
class Sheet:
    """`rows` is an Arrow table or a list of records. `options` are the workbook library's, for this sheet alone."""

    name: str
    rows: Any
    options: dict[str, Any] = field(default_factory=dict)


def header_format() -> Format:
    """The look of every table's header."""
    return Format().set_bold().set_font_color(palette.WHITE).set_background_color(palette.INK).set_align("vcenter")


def table_sheet(
    name: str,
    table: pd.DataFrame,
    styles: Mapping[str, NumberStyle] | None = None,
    *,
    keys: int = 0,
    prose: Sequence[str] = (),
) -> Sheet:
    """One plain table, with its first `keys` columns frozen and its `prose` columns wrapped.

    A number with no style is shown in full, as far as its column allows.
    """
    data, styles = to_arrow(table), styles or {}
    columns, widths, formats, texts = [], [], {}, []
    for title, column in zip(data.column_names, data.columns, strict=True):
        if pa.types.is_large_string(column.type):
            longest = pc.max(pc.utf8_length(column)).as_py() or 0
            if longest > LONGEST_CELL:
                column = pc.utf8_slice_codeunits(column, 0, LONGEST_CELL)
            width = min(longest * 1.1 + 2, _WIDEST_PROSE if title in prose else _WIDEST_TEXT)
            texts.append(title)
        elif style := styles.get(title):
            width = number_width(floats(table, title), style)
            formats[title] = Format().set_num_format(style.code)
        else:
            width = _GENERAL_WIDTH
        if prose:
            formats[title] = formats.get(title, Format()).set_align("top").set_text_wrap()
        columns.append(column)
        widths.append(max(width, min(len(title) + _FILTER_BUTTON, _WIDEST_TEXT)))
    page = {"landscape": True, "paper_size": A4, "margins": MARGINS, "footer": _FOOTER, "repeat_rows": 0}
    options = {
        "column_widths": widths,
        "column_formats": formats,
        "header_format": header_format().set_align("center"),
        "row_heights": {0: 22},
        "autofilter": True,
        # Frozen keys that fill the window would leave nothing to scroll.
        "freeze_panes": {"row": 1, "col": int((np.cumsum(widths[:keys]) <= 90).sum())},
        "ignore_errors": texts,
        "page_setup": {**page, "fit_to_pages": (1, 0)},
    }
    return Sheet(name, pa.table(columns, names=data.column_names), options)


def number_width(values: np.ndarray, style: NumberStyle) -> float:
    """Room for the longest figure, since a number that does not fit shows as ####."""
    finite = values[np.isfinite(values)]
    ends = (finite.min(), finite.max()) if len(finite) else (0.0,)
    return min(max(7, *(len(style.text(end)) for end in ends)) + 2.5, _WIDEST_TEXT)


def workbook_bytes(sheets: Sequence[Sheet]) -> io.BytesIO:
    """The workbook, in memory.

    Rows pass through the library's nameless spool files. Its other mode is slower, and writes a key such as
    `<r>x</r>` into the workbook as markup.
    """
    options: dict[str, Any] = defaultdict(dict)
    for sheet in sheets:
        for option, value in sheet.options.items():
            options[option][sheet.name] = value
    # The library panics, noisily, when its spool cannot be written, so the usual cause is looked for first.
    cells = sum(len(sheet.rows) * len(sheet.options["column_widths"]) for sheet in sheets)
    if shutil.disk_usage(tempfile.gettempdir()).free < _SPOOLED_BYTES_A_CELL * cells + 2**20:
        raise _no_spool()
    book = io.BytesIO()
    try:
        write_worksheets([(sheet.name, sheet.rows) for sheet in sheets], book, inf_value="inf", **options)
    except BaseException as error:
        # The panic's class cannot be imported. Only one that carries an error of the system is the disk's fault.
        if type(error).__name__ == "PanicException" and "Os {" in str(error):
            raise _no_spool() from error
        raise
    return book


def _no_spool() -> OSError:
    return OSError(errno.EIO, f"the folder for temporary files, {tempfile.gettempdir()}, is full or cannot be used")
