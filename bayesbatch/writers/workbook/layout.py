"""Which sheets a result workbook has, and in what order."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from bayesbatch.core.issues import Issue, issue_table
from bayesbatch.pipeline.result import Findings
from bayesbatch.writers.number_styles import number_styles
from bayesbatch.writers.tables import stacked_levels
from bayesbatch.writers.workbook.chart_sheet import Charts, put_charts
from bayesbatch.writers.workbook.guide import guide_table
from bayesbatch.writers.workbook.result_sheet import result_sheet
from bayesbatch.writers.workbook.sheets import OutputSheet, workbook_bytes
from bayesbatch.writers.workbook.summary_sheet import summary_sheet
from bayesbatch.writers.workbook.table_sheet import table_sheet

_MOST_ISSUES = 200_000


def write_workbook(findings: Findings, folder: Path, stream: BinaryIO) -> None:
    """A result or a backtest, for a file in `folder`."""
    charts = Charts(findings.analyses)
    sheets = [summary_sheet(findings), *map(result_sheet, findings.analyses)]
    sheets += [charts.sheet()] if charts else []
    sheets += _supporting_sheets(findings)
    guide = guide_table(findings, [*(sheet.name for sheet in sheets), "Run"])
    sheets.append(table_sheet("Guide", guide, prose="meaning"))
    sheets.append(table_sheet("Run", findings.run_record(folder), prose="value"))
    with ThreadPoolExecutor(1) as pool:
        # The library releases the interpreter while it compresses the sheets, which leaves time to draw.
        drawing = pool.submit(charts.drawn) if charts else None
        book = workbook_bytes(sheets)
    if drawing:
        put_charts(book, drawing.result())
    stream.write(book.getbuffer())


def write_issues_workbook(problems: Sequence[Issue], stream: BinaryIO) -> None:
    """The workbook that says why a run was refused."""
    stream.write(workbook_bytes([_issues_sheet(problems)]).getbuffer())


def _supporting_sheets(findings: Findings) -> Iterator[OutputSheet]:
    if findings.backtest:
        yield _figures_sheet("Backtest", findings.backtest.table)
    if (levels := stacked_levels(findings.analyses)) is not None:
        yield _figures_sheet("Levels", levels)
    if len(findings.prior_fit) and not findings.backtest:
        yield _figures_sheet("Prior fit", findings.prior_fit)
    yield _issues_sheet(findings.problems)
    # These must be seen to add up, so fractions are not rounded away.
    yield table_sheet("Reconciliation", findings.reconciliation, number_styles(findings.reconciliation, 2))
    if findings.priors is not None and not findings.backtest:
        yield table_sheet("Priors", findings.priors)


def _figures_sheet(name: str, table: pd.DataFrame) -> OutputSheet:
    return table_sheet(name, table, number_styles(table))


def _issues_sheet(problems: Sequence[Issue]) -> OutputSheet:
    if len(problems) > _MOST_ISSUES:
        # Repeats are counted in other issues, so they are the ones to lose.
        problems = sorted(problems, key=lambda problem: problem.repeat)[:_MOST_ISSUES]
    return table_sheet("Issues", issue_table(problems), prose="message")
