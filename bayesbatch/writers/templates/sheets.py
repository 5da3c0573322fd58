"""How a template is laid out: Start, Settings, Data and Priors."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
from openpyxl import Workbook
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.properties import Outline, PageSetupProperties
from openpyxl.worksheet.worksheet import Worksheet

from bayesbatch.core.limits import SHEET_ROWS
from bayesbatch.core.settings import SETTINGS
from bayesbatch.core.wording import listed
from bayesbatch.writers import palette
from bayesbatch.writers.atomic import replacing
from bayesbatch.writers.sheet_rows import write_with_rows
from bayesbatch.writers.templates.plan import DataColumn, Plan
from bayesbatch.writers.text import LONGEST_CELL, printable, wrapped_height

_COLUMN_SETTINGS = ("segment", "value", "exposure", "period", "standard_error", "base_rate")
_PROSE_WIDTH = 92
_PRIOR_KEYS = "Key columns have the same headers as on Data. A blank key serves every segment that has no row."
_FONT_PROPERTIES = ("b", "sz", "color", "name", "family", "scheme")


def _opaque(colour: str) -> str:
    return colour.replace("#", "FF")


def _font(colour: str, size: int = 11, *, bold: bool = False) -> Font:
    return Font(name="Calibri", size=size, bold=bold, color=_opaque(colour))


def _fill(colour: str) -> PatternFill:
    # A conditional format paints with the second colour, and a cell with the first.
    return PatternFill("solid", _opaque(colour), _opaque(colour))


def _box(colour: str) -> Border:
    side = Side("thin", _opaque(colour))
    return Border(side, side, side, side)


_TOP, _MIDDLE = Alignment(vertical="top", wrap_text=True), Alignment(vertical="center")
_INDENTED = Alignment("left", "center", wrap_text=True, indent=1)
_INPUT = {"fill": _fill(palette.INPUT), "border": _box(palette.RULE)}
_HEADER = {"font": _font(palette.WHITE, bold=True), "fill": _fill(palette.INK), "alignment": _MIDDLE}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"font": _font(palette.INK, 18, bold=True)},
    "subtitle": {"font": _font(palette.GREY, 12)},
    "notice": {"font": _font(palette.CAUTION, bold=True), "fill": _fill(palette.PALE_CAUTION), "alignment": _MIDDLE},
    "header": _HEADER,
    "number header": _HEADER | {"alignment": Alignment("right", "center")},
    "section": {"font": _font(palette.INK, bold=True), "fill": _fill(palette.PALE_BLUE), "alignment": _MIDDLE},
    "section help": {"font": _font(palette.GREY), "fill": _fill(palette.PALE_BLUE), "alignment": _INDENTED},
    "label": {"font": _font(palette.INK, bold=True), "alignment": _TOP},
    "prose": {"alignment": _TOP},
    "help": {"font": _font(palette.GREY), "alignment": Alignment("left", "top", wrap_text=True, indent=1)},
    "setting": {"number_format": "@", "alignment": _TOP, **_INPUT},
    "key": {"number_format": "@", **_INPUT},
    "number": {**_INPUT},
}


def write_plan(plan: Plan, target: Path) -> None:
    """Write a template, whole or not at all."""
    book = Workbook()
    book.remove(book.worksheets[0])
    book.properties.creator = "bayesbatch"
    start, settings, data, priors = map(book.create_sheet, ("Start", "Settings", "Data", "Priors"))
    _start(start, plan, target.name)
    _settings(settings, plan)
    _table(data, plan.columns, plan.data)
    _table(priors, plan.prior_columns, None)
    for sheet in book.worksheets:
        sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
        sheet.page_setup.paperSize, sheet.page_setup.fitToHeight = int(sheet.PAPERSIZE_A4), 0
    with replacing(target) as stream:
        write_with_rows(_saved(book), {} if plan.data is None else {book.index(data): plan.data}, stream)


def _saved(book: Workbook) -> bytes:
    """The workbook's bytes. openpyxl lists a font's properties in an order that Microsoft's validator refuses."""

    def in_order(font: re.Match[str]) -> str:
        properties = (re.findall(f"<{name} [^>]*>", font[0]) for name in _FONT_PROPERTIES)
        return f"<font>{''.join(chain(*properties))}</font>"

    book.save(saved := io.BytesIO())
    with ZipFile(saved) as original, ZipFile(mended := io.BytesIO(), "w") as copy:
        for name in original.namelist():
            part = original.read(name)
            copy.writestr(name, re.sub("<font>.*?</font>", in_order, part.decode()) if "styles" in name else part)
    return mended.getvalue()


def _styled(cell_or_column: Any, style: str) -> Any:
    for attribute, value in _STYLES[style].items():
        setattr(cell_or_column, attribute, value)
    return cell_or_column


def _row(sheet: Worksheet, row: int, height: float, *cells: tuple[object, str]) -> None:
    """Write a row of (text, style) pairs. Text is never taken for a formula."""
    sheet.row_dimensions[row].height = height
    for column, (text, style) in enumerate(cells, start=1):
        cell = _styled(sheet.cell(row, column), style)
        if text != "":
            cell.value = "\n".join(printable(line, LONGEST_CELL // 2) for line in str(text).split("\n"))
            cell.data_type = "s"


def _set_widths(sheet: Worksheet, *widths: float) -> None:
    for column, width in enumerate(widths, start=1):
        sheet.column_dimensions[get_column_letter(column)].width = width + 1


def _start(sheet: Worksheet, plan: Plan, file_name: str) -> None:
    sheet.sheet_view.showGridLines = False
    _set_widths(sheet, 15, _PROSE_WIDTH)
    _row(sheet, 1, 32, (plan.title, "title"))
    _row(sheet, 2, 18, (plan.purpose, "subtitle"))
    row = 4
    if plan.notice:
        _row(sheet, row, 24, (plan.notice, "notice"), ("", "notice"))
        row += 2
    for heading, lines in _instructions(plan, file_name):
        _row(sheet, row, 21, (heading, "section"), ("", "section"))
        for label, text in lines:
            row += 1
            _row(sheet, row, wrapped_height(text, _PROSE_WIDTH) + 3, (label, "label"), (text, "prose"))
        row += 2


def _instructions(plan: Plan, file_name: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    name = printable(file_name)
    command = f'bayesbatch run "{name}"' if " " in name else f"bayesbatch run {name}"
    decide = listed(list(dict.fromkeys(setting for column, setting in plan.needed if _is_open(plan, column, setting))))
    fill = "Type or paste your rows under the headers. A segment may have many rows, and they are added up."
    settings = f"Fill in the orange cells: {decide}." if decide else "Check the first few."
    priors = f"Only if segments need priors of their own, in place of the prior setting. {plan.prior_advice}"
    result = f"Open {name.rpartition('.')[0]}.results.xlsx, which appears beside this file."
    steps = [
        ("1  Data", fill if plan.data is None else "Check the rows. A segment may have many, and they are added up."),
        ("2  Settings", f"{settings} A yellow cell that is left blank takes its default."),
        (
            "3  Priors",
            f"{priors} {_PRIOR_KEYS}",
        ),
        ("4  Run", f"Save this file, then in a terminal type:  {command}"),
        ("5  Read", f"{result} If anything is wrong, you get a list of the cells to correct instead."),
    ]
    yield "What to do", steps
    if described := [(column.name, column.meaning) for column in plan.columns if column.meaning]:
        yield "The columns of Data", described


def _is_open(plan: Plan, column: str, setting: str) -> bool:
    """Whether a needed cell is blank, or still holds a family with a letter in place of its argument."""
    value = plan.settings[column].get(setting, "")
    return value == "" or (setting == "family" and value == plan.incomplete)


def _sections(plan: Plan) -> Iterator[tuple[str, list[str], bool]]:
    """Each heading, its settings, and whether they are folded away. A heading must not be a setting's name."""
    columns = [name for name in ("value", "exposure", "period") if name not in plan.first]
    filled = {name for values in plan.settings.values() for name, value in values.items() if value != ""}
    also = [name for name in SETTINGS if name in {*filled, "report"} - {*plan.first, *columns}]
    yield "Start here", list(plan.first), False
    yield "Which column of Data is which", columns, False
    yield "Also", also, False
    rest = [each for each in SETTINGS.values() if each.name not in (*plan.first, *columns, *also, *plan.refused)]
    for topic in dict.fromkeys(each.topic for each in rest):
        yield f"More: {topic.lower()}", [each.name for each in rest if each.topic == topic], True


def _settings(sheet: Worksheet, plan: Plan) -> None:
    analyses = len(plan.settings)
    width, help_width = (36, 104) if analyses == 1 else (20, 84)
    sheet.sheet_view.showGridLines = False
    sheet.freeze_panes = "B2"
    sheet.sheet_properties.outlinePr = Outline(summaryBelow=False)
    sheet.sheet_format.outlineLevelRow = 1
    _set_widths(sheet, 24, *[width] * analyses, help_width)
    _row(sheet, row := 1, 22, *((title, "header") for title in ("setting", *plan.settings, "help")))
    for heading, names, folded in _sections(plan):
        row += 1
        hint = f"Click + in the left margin for {listed(names)}." if folded else ""
        height = max(21, wrapped_height(hint, help_width))
        _row(sheet, row, height, (heading, "section"), *[("", "section")] * analyses, (hint, "section help"))
        sheet.row_dimensions[row].collapsed = folded
        for name in names:
            row += 1
            advice, values = _help(plan, name), [str(each.get(name, "")) for each in plan.settings.values()]
            height = max(wrapped_height(advice, help_width), *(wrapped_height(value, width) for value in values))
            _row(sheet, row, height, (name, "label"), *((value, "setting") for value in values), (advice, "help"))
            sheet.row_dimensions[row].outlineLevel, sheet.row_dimensions[row].hidden = int(folded), folded
            for place, column in enumerate(plan.settings, start=2):
                if (column, name) in plan.needed:
                    unfilled = values[place - 2] if _is_open(plan, column, name) else ""
                    _mark_until_filled(sheet, f"{get_column_letter(place)}{row}", unfilled)
            if rule := _drop_down(plan, name):
                _validate(sheet, f"B{row}:{get_column_letter(analyses + 1)}{row}", **rule)


def _help(plan: Plan, name: str) -> str:
    setting = SETTINGS[name]
    default = f" If blank: {setting.default}." if setting.default not in ("", "required") else ""
    return plan.first.get(name) or setting.help + default


def _mark_until_filled(sheet: Worksheet, cell: str, unfilled: str) -> None:
    style = DifferentialStyle(fill=_fill(palette.NEEDED), border=_box(palette.CAUTION))
    sheet.conditional_formatting.add(cell, Rule("expression", dxf=style, formula=[f'TRIM({cell})="{unfilled}"']))


def _validate(sheet: Worksheet, cells: str, **rule: Any) -> None:
    """Only a rule that has an `error` refuses other entries. The rest suggest."""
    rule |= {"showErrorMessage": "error" in rule, "showInputMessage": "prompt" in rule}
    sheet.add_data_validation(DataValidation(sqref=cells, allow_blank=True, **rule))


def _list_rule(choices: Sequence[str], *, only: bool) -> dict[str, str]:
    rule = {"type": "list", "formula1": f'"{",".join(choices)}"'}
    return rule | {"error": f"Choose {listed(choices, 'or')}."} if only else rule


def _drop_down(plan: Plan, name: str) -> dict[str, str] | None:
    if name in _COLUMN_SETTINGS:
        return {"type": "list", "formula1": f"Data!$A$1:${get_column_letter(max(len(plan.columns), 2))}$1"}
    choices = SETTINGS[name].choices or plan.choices.get(name)
    return _list_rule(choices, only=bool(SETTINGS[name].choices)) if choices else None


def _table(sheet: Worksheet, columns: Sequence[DataColumn], rows: pd.DataFrame | None) -> None:
    """The header, and each column's width, style and checks. The rows are added afterwards."""
    sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
    _row(sheet, 1, 22, *((column.name, "header" if column.key else "number header") for column in columns))
    for place, column in enumerate(columns):
        letter = get_column_letter(place + 1)
        longest = max(len(str(cell)) for cell in [column.name, *([] if rows is None else rows.iloc[:200, place])])
        dimensions = _styled(sheet.column_dimensions[letter], "key" if column.key else "number")
        dimensions.width = min(max(longest + 4, 23 if column.key else 15), 48)
        if rule := _cell_rule(column):
            _validate(sheet, f"{letter}2:{letter}{SHEET_ROWS + 1}", **rule)
        if column.meaning:
            # A cell takes one rule, so the first row shows the tip only where it has no check.
            _validate(sheet, f"{letter}1:{letter}{1 if rule else 2}", prompt=column.meaning)


def _cell_rule(column: DataColumn) -> dict[str, str] | None:
    if column.choices:
        return _list_rule(column.choices, only=True)
    if column.least is None:
        return None
    error = "This column takes a number" + (", 0 or more." if column.least == 0 else ".")
    least = f"{max(column.least, -1e100):G}"
    return {"type": "decimal", "operator": "greaterThanOrEqual", "formula1": least, "error": error}
