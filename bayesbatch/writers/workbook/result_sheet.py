"""An analysis's own sheet: answers first, the audit trail set apart, and flagged rows marked."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from rustpy_xlsxwriter import Format

from bayesbatch.core.columns import declared
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers import palette
from bayesbatch.writers.number_styles import number_styles
from bayesbatch.writers.observed import on_one_scale
from bayesbatch.writers.summary import flag_counts
from bayesbatch.writers.workbook.sheets import OutputSheet
from bayesbatch.writers.workbook.table_sheet import table_sheet


def result_sheet(analysis: Analysis) -> OutputSheet:
    """The analysis's table, with number formats, shading and a print area."""
    table, keys = analysis.table, len(analysis.settings.segment)
    audit = [name for name in table.columns[keys:] if (column := declared(name)) and column.audit]
    # Audit figures are shown unrounded. That is also quicker: the library pays for a format in every cell.
    styles = number_styles(table.drop(columns=audit))
    if "observed" not in on_one_scale(analysis).table:
        styles |= number_styles(table.filter(["observed"]))
    sheet = table_sheet(analysis.sheet, table, styles, keys=keys)
    formats, rules = sheet.options["column_formats"], {}
    if "estimate" in formats:
        formats["estimate"].set_bold().set_background_color(palette.PALE_BLUE)
    if audit:
        quiet = Format().set_font_color(palette.GREY).set_background_color(palette.PALE_GREY)
        # A rule that always holds shades a column at no cost in each cell.
        rules = {name: [_text_rule("does_not_contain", "¶", quiet)] for name in audit}
        sheet.options["outline"] = {"columns": [{"from": audit[0], "to": audit[-1]}], "symbols_to_left": True}
        if "estimate" in formats:
            sheet.options["page_setup"]["print_area"] = (0, 0, len(table), list(table).index(audit[0]) - 1)
    if flags := flag_counts(table):
        shaded = Format().set_bold().set_background_color(palette.PALE_CAUTION)
        rules["flags"] = [_text_rule("contains", word, shaded) for word in flags]
        sheet.options["row_formats"] = _marked_rows(table["flags"], flags)
    sheet.options["conditional_formats"] = rules
    sheet.options["sheet_view"] = {"tab_color": palette.BLUE}
    return sheet


def _text_rule(criteria: str, text: str, look: Format) -> dict[str, object]:
    return {"type": "text", "criteria": criteria, "value": text, "format": look}


def _marked_rows(flags: pd.Series, counts: Mapping[str, int]) -> dict[int, Format]:
    """Rows with a flag that not every row has. Marking all of them would make none stand out."""
    unusual = [word for word, count in counts.items() if count < len(flags)]
    if not unusual:
        return {}
    rows = np.flatnonzero(flags.astype("str").str.contains("|".join(unusual), na=False)) + 1
    return dict.fromkeys(rows.tolist(), Format().set_bold().set_italic().set_font_color(palette.CAUTION))
