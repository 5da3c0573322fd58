"""Which sheets a result workbook has, and in what order."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from bayesbatch.core.issues import Issue, issue_table
from bayesbatch.pipeline.result import Findings
from bayesbatch.writers.number_styles import estimate_style, number_styles
from bayesbatch.writers.tables import further_tables
from bayesbatch.writers.workbook.book import Book, Worksheet
from bayesbatch.writers.workbook.chart_sheet import add_charts
from bayesbatch.writers.workbook.check_sheet import add_check
from bayesbatch.writers.workbook.guide import guide_table
from bayesbatch.writers.workbook.result_sheet import add_results
from bayesbatch.writers.workbook.summary_sheet import add_summary

_MOST_ISSUES = 200_000
_PRINTED_HISTORY = 30


def write_workbook(findings: Findings, folder: Path, stream: BinaryIO) -> None:
    """Write a result or a backtest, for a file in `folder`."""
    book = Book()
    add_summary(book, findings)
    for analysis in findings.analyses:
        add_results(book, analysis)
    add_charts(book, findings.analyses)
    add_check(book, findings.analyses)
    if findings.backtest:
        book.add_table("Backtest", findings.backtest.table, number_styles(findings.backtest.table))
    further = further_tables(findings.analyses)
    in_percent = all(each.percent for each in findings.analyses)
    history = further.pop("History", None)
    for name, table in further.items():
        styles = number_styles(table, estimate_style(table, percent=in_percent))
        if name == "Relativities":
            styles |= dict.fromkeys(("lower", "upper"), styles["relativity"])
        book.add_table(name, table, styles)
    if len(findings.prior_fit) and not findings.backtest:
        book.add_table("Prior fit", findings.prior_fit, number_styles(findings.prior_fit))
    issues = _add_issues(book, findings.problems)
    # These must be seen to add up, so fractions are not rounded away.
    rows = book.add_table("Reconciliation", findings.reconciliation, number_styles(findings.reconciliation, least=2))
    # With nothing to add to Summary these would only print as empty pages, but programs may still read them.
    if not findings.problems:
        issues.hide()
    if findings.reconciliation["item"].isin(["read", "used"]).all():
        rows.hide()
    if findings.priors is not None and not findings.backtest:
        book.add_table("Priors", findings.priors)
    if history is not None:
        sheet = book.add_table("History", history)
        # It is there for a later run to read, and could fill thousands of pages.
        if len(history) > _PRINTED_HISTORY:
            sheet.print_area(0, 0, _PRINTED_HISTORY, history.shape[1] - 1)
            sheet.set_footer(f"&L&A: the first {_PRINTED_HISTORY} of {len(history):,} rows&RPage &P of &N")
    guide = book.add_table("Guide", guide_table(findings, [*book.headers, "Run"]), prose="meaning", filtered=False)
    guide.set_portrait()
    guide.fit_to_pages(1, 1)
    _add_run(book, findings.run_record(folder), pages=max(len(findings.analyses), 1))
    book.save(stream)


def write_issues_workbook(problems: Sequence[Issue], stream: BinaryIO) -> None:
    """Write the workbook that says why a run was refused."""
    book = Book()
    _add_issues(book, problems)
    book.save(stream)


def _add_issues(book: Book, problems: Sequence[Issue]) -> Worksheet:
    if len(problems) > _MOST_ISSUES:
        # Repeats are counted in other issues, so they are the ones to lose.
        problems = sorted(problems, key=lambda problem: problem.repeat)[:_MOST_ISSUES]
    return book.add_table("Issues", issue_table(problems), prose="message")


def _add_run(book: Book, record: pd.DataFrame, pages: int) -> None:
    """The Run table gains a row for each sheet and its header, by which a rerun can tell what a user has added."""
    headers = book.headers | {"Run": list(record.columns)}
    rows = [(f"sheet:{name}", json.dumps(each, ensure_ascii=False) if each else "") for name, each in headers.items()]
    table = pd.concat([record, pd.DataFrame(rows, columns=record.columns)], ignore_index=True)
    sheet = book.add_table("Run", table, prose="value", filtered=False)
    # What follows the last setting is for programs, and is not printed.
    sheet.print_area(0, 0, int(np.flatnonzero(record["name"].str.endswith("defaults"))[-1]), 1)
    sheet.fit_to_pages(1, pages)
