"""A workbook under construction: XlsxWriter lays it out, and tables are filled in as it is saved."""

import io
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import xlsxwriter

from bayesbatch.core.arrays import Floats
from bayesbatch.writers import palette
from bayesbatch.writers.number_styles import NumberStyle
from bayesbatch.writers.sheet_rows import write_with_rows
from bayesbatch.writers.text import fit_cell, wrapped_height

Look = Mapping[str, object]
"""The properties of an XlsxWriter format."""
Worksheet = Any
"""An XlsxWriter worksheet. The library has no type stubs."""

HEADER: Look = {"bold": True, "font_color": palette.WHITE, "bg_color": palette.INK, "valign": "vcenter"}
WRAPPED: Look = {"text_wrap": True, "valign": "top"}

_NUMBER: Look = {"align": "right"}
_TEXT: Look = {"align": "left", "indent": 1}
_A4 = 9
_WIDEST_PORTRAIT, _WIDEST_LANDSCAPE = 115, 195
"""The characters that fit across a page in type of about 8 points."""
_WIDEST_TEXT, _WIDEST_PROSE, _WIDEST_FROZEN = 48, 80, 90
_UNROUNDED_WIDTH = 12
_MOST_WRAPPED_ROWS = 2_000


class Book:
    """Sheets are added in order. `layout` is the XlsxWriter workbook."""

    def __init__(self) -> None:
        self._content = io.BytesIO()
        self._tables: dict[int, pd.DataFrame] = {}
        self._formats: dict[frozenset[object], object] = {}
        self.headers: dict[str, list[str]] = {}
        """Each sheet's name, and the titles of its columns if it holds a table."""
        self.layout = xlsxwriter.Workbook(self._content, {"in_memory": True})

    def format(self, look: Look) -> object:
        """The workbook's format with these properties."""
        if (key := frozenset(look.items())) not in self._formats:
            self._formats[key] = self.layout.add_format(dict(look))
        return self._formats[key]

    def add_sheet(self, name: str) -> Worksheet:
        """An empty sheet, set to print on A4."""
        sheet = self.layout.add_worksheet(name)
        self.headers[name] = []
        sheet.set_paper(_A4)
        sheet.set_margins(0.55, 0.55, 0.6, 0.75)
        sheet.set_footer("&L&A&RPage &P of &N")
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        return sheet

    def write(self, sheet: Worksheet, row: int, column: int, value: str | float, look: Look, last: int = 0) -> None:
        """Write a cell, merged up to the column `last`. Text is never taken for a formula, a link or markup."""
        style = self.format(look)
        if last > column:
            sheet.merge_range(row, column, row, last, "", style)
        if pd.isna(value) or value == "":
            sheet.write_blank(row, column, None, style)
        elif not isinstance(value, str) and np.isfinite(value):
            sheet.write_number(row, column, value, style)
        elif (text := fit_cell(str(value))).startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy such a string into the file as its own XML.
            sheet.write_rich_string(row, column, text[0], text[1:-1], text[-1], style)
        else:
            sheet.write_string(row, column, text, style)

    def add_table(
        self,
        name: str,
        table: pd.DataFrame,
        styles: Mapping[str, NumberStyle] | None = None,
        *,
        looks: Mapping[str, Look] | None = None,
        keys: int = 0,
        prose: str = "",
        printed: int | None = None,
        folded: int | None = None,
        filtered: bool = True,
    ) -> Worksheet:
        """A sheet that holds one plain table, under a header in row 1. A number with no style is shown unrounded.

        The first `keys` columns stay in view, and the first `printed` columns print. Those from position `folded` on
        can be folded away. A table of text can name a `prose` column, which is wider and wraps.
        """
        sheet, styles, looks = self.add_sheet(name), styles or {}, looks or {}
        self.headers[name] = [str(title) for title in table.columns]
        widths = []
        for position, (title, (_, column)) in enumerate(zip(self.headers[name], table.items(), strict=True)):
            look = dict(_NUMBER if column.dtype.kind in "fiu" else _TEXT)
            self.write(sheet, 0, position, title, {**HEADER, **look, "valign": "top"})
            look |= {"num_format": styles[title].code} if title in styles else {}
            widths.append(_column_width(column, styles.get(title), _WIDEST_PROSE if title == prose else _WIDEST_TEXT))
            level = int(folded is not None and position >= folded)
            sheet.set_column(
                position, position, widths[-1], self.format({**look, **looks.get(title, {})}), {"level": level}
            )
        if prose and len(table) <= _MOST_WRAPPED_ROWS:
            for row, cells in enumerate(table.fillna("").to_numpy().tolist(), 1):
                sheet.set_row(row, max(map(wrapped_height, cells, widths)))
                for position, cell in enumerate(cells):
                    self.write(sheet, row, position, cell, {**_TEXT, **WRAPPED})
        else:
            self._tables[len(self.headers) - 1] = table
        if filtered:
            # The buttons sit under the titles, so that columns need not be widened for them.
            sheet.set_row(0, 32)
            sheet.autofilter(0, 0, len(table), len(widths) - 1)
        # Frozen keys that fill the window would leave nothing to scroll.
        frozen = int((np.cumsum(widths[:keys]) <= _WIDEST_FROZEN).sum())
        sheet.freeze_panes(1, frozen)
        if printed:
            sheet.print_area(0, 0, len(table), printed - 1)
        _set_page(sheet, sum(widths[:printed]), frozen)
        return sheet

    def save(self, stream: BinaryIO) -> None:
        """Write the finished workbook."""
        self.layout.close()
        write_with_rows(self._content.getvalue(), self._tables, stream)


def number_width(values: Floats, style: NumberStyle) -> float:
    """Room for the longest figure, since a number that does not fit shows as ####."""
    finite = values[np.isfinite(values)]
    ends = (finite.min(), finite.max()) if len(finite) else (0.0,)
    return min(max(8 if style.tiny else 5, *(len(style.text(end)) for end in ends)) + 1.5, _WIDEST_TEXT)


def _column_width(column: pd.Series, style: NumberStyle | None, widest: float) -> float:
    if style:
        width = number_width(column.to_numpy(dtype=np.float64, na_value=np.nan), style)
    elif column.dtype.kind in "fiu":
        width = _UNROUNDED_WIDTH
    else:
        width = np.nan_to_num(column.astype("str").str.len().max()) * 1.05 + 3
    return min(max(width, len(str(column.name)) + 1.5), widest)


def _set_page(sheet: Worksheet, width: float, keys: int) -> None:
    """Turn the page for a wide table, and run on to further pages before the type would become too small to read."""
    if width > _WIDEST_PORTRAIT:
        sheet.set_landscape()
    sheet.repeat_rows(0)
    across = int(np.ceil(width / _WIDEST_LANDSCAPE))
    sheet.fit_to_pages(across, 0)
    if keys and across > 1:
        sheet.repeat_columns(0, keys - 1)
