"""The result of a job, as the caller gets it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from bayesbatch.api.overwriting import reason_to_keep
from bayesbatch.api.targets import OUTPUT_SUFFIXES, REPORT_SUFFIXES, require_sheet_room, require_target
from bayesbatch.core.issues import bad_usage
from bayesbatch.pipeline.result import Findings
from bayesbatch.writers.data_files import write_csv_rows
from bayesbatch.writers.output import write_findings
from bayesbatch.writers.summary import Summary, summarise
from bayesbatch.writers.tables import further_tables


@dataclass(frozen=True, repr=False)
class Result(Findings):
    """Has the DataFrames `results`, `relativities`, `prior_fit`, `issues` and `reconciliation`."""

    accepted: Collection[str] = ()
    """The codes of the warnings that the `accept` setting lets pass."""
    written: Sequence[Path] = ()
    """The files that the job wrote."""

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The further tables that this result has, by sheet: Relativities, Levels, Periods and History."""
        return further_tables(self.analyses)

    @property
    def relativities(self) -> pd.DataFrame:
        """A row for each level of each rating factor. It is empty if the model has none."""
        return self.tables.get("Relativities", pd.DataFrame())

    def __repr__(self) -> str:
        return f"<bayesbatch.Result of {self.source}: {len(self.results):,} rows, {self.status}>"

    def write(self, path: str | PathLike[str], *more: str | PathLike[str], force: bool = False) -> None:
        """Write `.xlsx`, `.csv`, `.parquet` or `.json` files, or the `.html` report: all of them, or none.

        An input is never replaced. Without `force`, nor is any file but a result that nobody has added to.
        """
        targets = [Path(each) for each in (path, *more)]
        for target in targets:
            require_target(target, OUTPUT_SUFFIXES + REPORT_SUFFIXES, self.inputs)
            if not force and (reason := reason_to_keep(target, list(self.results.columns))):
                remedy = "Choose another name for the output, or replace it with --force (in Python, force=True)."
                raise bad_usage(str(target), f"This file {reason}. Nothing was written. {remedy}")
            if target.suffix.lower() == ".xlsx":
                require_sheet_room(max((len(each.table) for each in self.analyses), default=0))
                for sheet, table in self.tables.items():
                    require_sheet_room(len(table), f"rows of {sheet}")
        write_findings(self, *targets)

    def write_csv(self, stream: BinaryIO) -> None:
        """Write `results` to an open stream, for another program to read, so with no byte order mark."""
        write_csv_rows(self.results, stream)

    def summary(self, most: int | None = None) -> Summary:
        """The findings, warnings and method, as the Summary sheet gives them."""
        return summarise(self, most)
