"""Findings to a file, in the format that its suffix names. Each format's libraries are imported only for it."""

import codecs
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from bayesbatch.core.issues import Issue
from bayesbatch.pipeline.result import Findings
from bayesbatch.writers.atomic import replacing
from bayesbatch.writers.data_files import write_csv_rows, write_json
from bayesbatch.writers.tables import further_tables, to_arrow


def write_findings(findings: Findings, *targets: Path) -> None:
    """Write `.xlsx`, `.csv`, `.parquet`, `.json` or `.html` files. None is put in place until all are whole."""
    write = {".xlsx": _workbook, ".csv": _csv, ".parquet": _parquet, ".json": _json, ".html": _report}
    with ExitStack() as unfinished:
        for target in targets:
            stream = unfinished.enter_context(replacing(target))
            write[target.suffix.lower()](findings, target.parent, stream)
            stream.flush()


def write_issues(problems: Sequence[Issue], target: Path, permissions_of: Path | None = None) -> None:
    """Write the workbook of a refused run. It quotes cells, so it can be made as private as the result."""
    from bayesbatch.writers.workbook.layout import write_issues_workbook

    with replacing(target, permissions_of) as stream:
        write_issues_workbook(problems, stream)


def _workbook(findings: Findings, folder: Path, stream: BinaryIO) -> None:
    from bayesbatch.writers.workbook.layout import write_workbook

    write_workbook(findings, folder, stream)


def _csv(findings: Findings, folder: Path, stream: BinaryIO) -> None:
    # Without the mark, Excel reads the file in the local code page and garbles accented keys.
    stream.write(codecs.BOM_UTF8)
    write_csv_rows(findings.results, stream)


def _parquet(findings: Findings, folder: Path, stream: BinaryIO) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(to_arrow(findings.results), stream)


def _json(findings: Findings, folder: Path, stream: BinaryIO) -> None:
    tables = {
        "backtest" if findings.backtest else "results": findings.results,
        **{sheet.lower(): table for sheet, table in further_tables(findings.analyses).items()},
        "prior_fit": findings.prior_fit,
        "issues": findings.issues,
        "reconciliation": findings.reconciliation,
        "priors": findings.priors,
        "run": findings.run_record(folder),
    }
    write_json(findings.status, {name: table for name, table in tables.items() if table is not None}, stream)


def _report(findings: Findings, folder: Path, stream: BinaryIO) -> None:
    from bayesbatch.writers.report.page import report_page

    stream.write(report_page(findings).encode())
