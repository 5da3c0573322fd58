"""An analysis's own sheet: answers first, the audit trail set apart, and flagged rows marked."""

from xlsxwriter.utility import xl_rowcol_to_cell

from bayesbatch.core.columns import Flag, declared
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers import palette
from bayesbatch.writers.number_styles import estimate_style, number_styles
from bayesbatch.writers.observed import on_one_scale
from bayesbatch.writers.summary import flag_counts
from bayesbatch.writers.workbook.book import Book, Look


def add_results(book: Book, analysis: Analysis) -> None:
    """The analysis's table, with number formats, shading and a print area."""
    table, keys = analysis.table, len(analysis.settings.segment)
    names = list(table.columns)
    audit = [name for name in names[keys:] if (column := declared(name)) and column.audit]
    styles = number_styles(table.drop(columns=audit), estimate_style(table, percent=analysis.percent))
    if "observed" not in on_one_scale(analysis).table:
        styles |= number_styles(table.filter(["observed"]))
    looks: dict[str, Look] = {name: {"font_color": palette.GREY} for name in audit} | {"estimate": {"bold": True}}
    # The posterior's parameters are the answer only where there is no estimate.
    technical = [at for at, name in enumerate(names) if at >= keys and name.startswith(("posterior_", "prior_proper"))]
    printed = min(technical, default=None) if "estimate" in table else None
    folded = names.index(audit[0]) if audit else None
    sheet = book.add_table(
        analysis.sheet, table, styles, looks=looks, keys=keys, printed=printed or folded, folded=folded
    )
    sheet.set_tab_color(palette.BLUE)
    sheet.outline_settings(symbols_right=False)

    def mark(first: int, last: int, formula: str, look: Look) -> None:
        rule = {"type": "formula", "criteria": formula, "format": book.format(look)}
        sheet.conditional_format(1, first, max(len(table), 1), last, rule)

    if "estimate" in table:
        mark(names.index("estimate"), names.index("estimate"), "TRUE", {"bg_color": palette.PALE_BLUE})
    if "verdict" in table:
        at = names.index("verdict")
        for word, fill in palette.VERDICTS.items():
            mark(at, at, f'{xl_rowcol_to_cell(1, at)}="{word}"', {"bg_color": fill})
    # A flag that every row has would make no row stand out, and some always lie outside the funnel.
    counts = flag_counts(table)
    if unusual := [word for word in counts if counts[word] < len(table) and word != Flag.OUTSIDE_FUNNEL.word]:
        flags = names.index("flags")
        found = ",".join(f'ISNUMBER(FIND("{word}",{xl_rowcol_to_cell(1, flags, col_abs=True)}))' for word in unusual)
        mark(0, max(keys - 1, 0), f"OR({found})", {"bold": True, "italic": True, "font_color": palette.CAUTION})
        mark(flags, flags, f"OR({found})", {"bold": True, "bg_color": palette.PALE_CAUTION})
