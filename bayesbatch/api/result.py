"""The result of a job, as the caller gets it."""

from os import PathLike
from pathlib import Path
from typing import BinaryIO

from bayesbatch.api.targets import OUTPUT_SUFFIXES, REPORT_SUFFIXES, require_sheet_room, require_target
from bayesbatch.pipeline.result import Findings
from bayesbatch.writers.highlights import Highlight, highlights, movers
from bayesbatch.writers.output import write_csv, write_findings


class Result(Findings):
    """Has the DataFrames `results`, `prior_fit`, `issues` and `reconciliation`."""

    def __repr__(self) -> str:
        return f"<bayesbatch.Result of {self.source}: {len(self.results):,} rows, {self.status}>"

    def write(self, path: str | PathLike[str]) -> None:
        """Write `.xlsx`, `.csv`, `.parquet` or `.json`, or the `.html` report. It never writes over an input."""
        target = Path(path)
        require_target(target, OUTPUT_SUFFIXES + REPORT_SUFFIXES, self.inputs)
        if target.suffix.lower() == ".xlsx":
            require_sheet_room(max((len(each.table) for each in self.analyses), default=0))
        write_findings(self, target)

    def write_csv(self, stream: BinaryIO) -> None:
        """Write `results` to an open stream."""
        write_csv(self.results, stream)

    def highlights(self, most: int = 5) -> dict[str, list[Highlight]]:
        """For each analysis, the few segments that stand furthest from their prior, or have moved most."""
        return {each.sheet: [*highlights(each, most), *movers(each, most)] for each in self.analyses}
