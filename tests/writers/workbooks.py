"""Comparing workbooks by what they hold, which outlasts a change in the library that wrote them."""

from pathlib import Path

import openpyxl


def content_of(path: Path) -> dict[str, object]:
    return {
        sheet.title: (
            [(cell.coordinate, cell.value, cell.number_format, cell.fill.fgColor.rgb) for row in sheet for cell in row],
            [(str(rule.sqref), rule.type, rule.formula1) for rule in sheet.data_validations.dataValidation],
            [str(marked.sqref) for marked in sheet.conditional_formatting],
        )
        for sheet in openpyxl.load_workbook(path)
    }
