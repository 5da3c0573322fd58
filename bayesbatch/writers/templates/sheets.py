"""How a template is laid out: Start, Settings, Data and Priors."""

import io
import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import xlsxwriter  # type: ignore[import-untyped, unused-ignore]

from bayesbatch.core.limits import SHEET_ROWS
from bayesbatch.core.settings import SETTINGS
from bayesbatch.core.wording import listed
from bayesbatch.writers import palette
from bayesbatch.writers.templates.plan import DataColumn, Plan
from bayesbatch.writers.text import LONGEST_CELL, MARKUP, printable, wrapped_height

_COLUMN_SETTINGS = ("segment", "value", "exposure", "period", "standard_error", "base_rate")
_PROSE_WIDTH = 92
_TOP = {"valign": "top", "text_wrap": True}
_INPUT = {"bg_color": palette.INPUT, "border": 1, "border_color": palette.RULE}
_HEADER = {"bold": True, "font_color": palette.WHITE, "bg_color": palette.INK, "valign": "vcenter"}
_LOOKS: dict[str, dict[str, object]] = {
    "title": {"bold": True, "font_size": 18, "font_color": palette.INK},
    "subtitle": {"font_size": 12, "font_color": palette.GREY},
    "notice": {"bold": True, "font_color": palette.CAUTION, "bg_color": palette.PALE_CAUTION, "valign": "vcenter"},
    "header": _HEADER,
    "number header": {"align": "right", **_HEADER},
    "section": {"bold": True, "font_color": palette.INK, "bg_color": palette.PALE_BLUE, "valign": "vcenter"},
    "label": {"bold": True, "font_color": palette.INK, **_TOP},
    "prose": _TOP,
    "help": {"font_color": palette.GREY, "align": "left", "indent": 1, **_TOP},
    "setting": {"num_format": "@", **_INPUT, **_TOP},
    "needed": {"bg_color": palette.NEEDED, "border": 1, "border_color": palette.CAUTION},
    "key": {"num_format": "@", **_INPUT},
    "number": _INPUT,
}


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, which changes some. This one always gives all of its own."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).removesuffix(".0")


def template_bytes(plan: Plan, file_name: str) -> bytes:
    """The workbook. Its Start sheet shows the command that runs a file of that name."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        looks = {name: book.add_format(look) for name, look in _LOOKS.items()}
        start, settings, data, priors = map(book.add_worksheet, ("Start", "Settings", "Data", "Priors"))
        _start(start, looks, plan, file_name)
        _settings(settings, looks, plan)
        _table(data, looks, plan.columns, plan.data)
        _table(priors, looks, plan.prior_columns, None)
        for sheet in book.worksheets():
            sheet.set_paper(9)
            sheet.fit_to_pages(1, 0)
            sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    return content.getvalue()


def _write(sheet: Any, row: int, column: int, value: object, look: Any = None) -> None:
    """Text is only ever text, and a number keeps every digit."""
    if isinstance(value, int | float) and math.isfinite(value):
        sheet.write_number(row, column, _Exact(value), look)
    elif pd.isna(value) or value == "":
        sheet.write_blank(row, column, None, look)
    elif (text := str(value)[:LONGEST_CELL]).startswith(MARKUP):
        sheet.write_rich_string(row, column, text[0], text[1:-1], text[-1], *([look] if look else []))
    else:
        sheet.write_string(row, column, text, look)


def _start(sheet: Any, looks: dict[str, Any], plan: Plan, file_name: str) -> None:
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 15)
    sheet.set_column(1, 1, _PROSE_WIDTH)
    sheet.set_row(0, 32)
    _write(sheet, 0, 0, plan.title, looks["title"])
    _write(sheet, 1, 0, plan.purpose, looks["subtitle"])
    row = 3
    if plan.notice:
        sheet.set_row(row, 24)
        sheet.merge_range(row, 0, row, 1, plan.notice, looks["notice"])
        row += 2
    for heading, lines in _instructions(plan, file_name):
        sheet.set_row(row, 21)
        sheet.write_row(row, 0, [heading, ""], looks["section"])
        for label, text in lines:
            row += 1
            sheet.set_row(row, wrapped_height(text, _PROSE_WIDTH) + 3)
            _write(sheet, row, 0, label, looks["label"])
            _write(sheet, row, 1, text, looks["prose"])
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
        ("3  Priors", f"{priors} A row with a blank key serves every segment that has no row of its own."),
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


def _sections(plan: Plan) -> Iterator[tuple[str, list[str]]]:
    """No heading may be a setting's name, or it would be read as one."""
    columns = ["value", "exposure", "period"]
    yield "Start here", list(plan.first)
    yield "Which column of Data is which", columns
    rest = [each for each in SETTINGS.values() if each.name not in (*plan.first, *columns)]
    for topic in dict.fromkeys(each.topic for each in SETTINGS.values()):
        if names := [each.name for each in rest if each.topic == topic]:
            yield f"Optional: {topic.lower()}", names


def _settings(sheet: Any, looks: dict[str, Any], plan: Plan) -> None:
    last = len(plan.settings) + 1
    width, help_width = (36, 104) if len(plan.settings) == 1 else (20, 84)
    sheet.hide_gridlines(2)
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, 0, 19)
    sheet.set_column(1, last - 1, width)
    sheet.set_column(last, last, help_width)
    sheet.set_row(0, 22)
    sheet.write_row(0, 0, ["setting", *plan.settings, "help"], looks["header"])
    row = 0
    for heading, names in _sections(plan):
        row += 1
        sheet.set_row(row, 21)
        sheet.write_row(row, 0, [heading, *[""] * last], looks["section"])
        for name in names:
            row += 1
            _write(sheet, row, 0, name, looks["label"])
            _write(sheet, row, last, advice := _help(plan, name), looks["help"])
            heights = [wrapped_height(advice, help_width)]
            for place, (column, values) in enumerate(plan.settings.items(), start=1):
                _write(sheet, row, place, value := values.get(name, ""), looks["setting"])
                heights.append(wrapped_height(str(value), width))
                if (column, name) in plan.needed:
                    _mark_until_filled(
                        sheet, row, place, str(value) if _is_open(plan, column, name) else "", looks["needed"]
                    )
            sheet.set_row(row, max(heights))
            if rule := _drop_down(plan, name):
                sheet.data_validation(row, 1, row, last - 1, rule)


def _help(plan: Plan, name: str) -> str:
    setting = SETTINGS[name]
    default = f" If blank: {setting.default}." if setting.default not in ("", "required") else ""
    return plan.first.get(name) or setting.help + default


def _mark_until_filled(sheet: Any, row: int, column: int, unfilled: str, look: Any) -> None:
    rule = {"type": "cell", "criteria": "==", "value": f'"{unfilled}"'} if unfilled else {"type": "blanks"}
    sheet.conditional_format(row, column, row, column, rule | {"format": look})


def _drop_down(plan: Plan, name: str) -> dict[str, object] | None:
    if choices := SETTINGS[name].choices:
        return {"validate": "list", "source": list(choices), "error_message": f"Choose {listed(choices, 'or')}."}
    # These only suggest, since anything else may be typed too.
    if name in _COLUMN_SETTINGS:
        headers = xlsxwriter.utility.xl_range_abs(0, 0, 0, max(len(plan.columns), 2) - 1)
        return {"validate": "list", "source": f"=Data!{headers}", "show_error": False}
    if suggested := plan.choices.get(name):
        return {"validate": "list", "source": list(suggested), "show_error": False}
    return None


def _table(sheet: Any, looks: dict[str, Any], columns: Sequence[DataColumn], rows: pd.DataFrame | None) -> None:
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.set_row(0, 22)
    for place, column in enumerate(columns):
        cells = [] if rows is None else rows.iloc[:, place].tolist()
        longest = max(len(str(cell)) for cell in [column.name, *cells[:200]])
        sheet.set_column(
            place, place, min(max(longest + 3, 22 if column.key else 14), 48), looks["key" if column.key else "number"]
        )
        _write(sheet, 0, place, column.name, looks["header" if column.key else "number header"])
        for row, cell in enumerate(cells, start=1):
            _write(sheet, row, place, cell)
        if rule := _validation(column):
            sheet.data_validation(1, place, SHEET_ROWS, place, rule)
        if column.meaning:
            # A cell takes one rule, so the first row shows the tip only where it has no check.
            sheet.data_validation(0, place, int(not rule), place, {"validate": "any", "input_message": column.meaning})


def _validation(column: DataColumn) -> dict[str, object] | None:
    if column.choices:
        return {"validate": "list", "source": list(column.choices)}
    if column.least is None:
        return None
    message = "This column takes a number" + (", 0 or more." if column.least == 0 else ".")
    return {"validate": "decimal", "criteria": ">=", "value": max(column.least, -1e100), "error_message": message}
