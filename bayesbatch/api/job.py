"""The jobs: run, check and backtest.

Pandas takes about as long to import as a large workbook takes to read. So nothing heavy is imported at the top
of this module, and inputs are opened on another core while it is.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesbatch.api.notice import leave_notices, remove_notices
from bayesbatch.api.request import Outputs, Request
from bayesbatch.api.targets import OUTPUT_SUFFIXES, REPORT_SUFFIXES, require_target
from bayesbatch.core.issues import Code, InputError, UsageError, bad_usage
from bayesbatch.core.settings import Settings
from bayesbatch.readers.files import STANDARD_INPUT, InputFile

if TYPE_CHECKING:
    from bayesbatch.api.result import Result
    from bayesbatch.readers.formats.arrow import ArrowStream

    Input = str | PathLike[str] | ArrowStream

Target = str | PathLike[str]


def run(
    source: Input | Sequence[Input],
    output: Target | Sequence[Target] | None = None,
    *,
    config: Target | None = None,
    report: Target | None = None,
    force: bool = False,
    **settings: Any,
) -> Result:
    """Update each segment's prior with its data.

    `source` is a path, a DataFrame or any Arrow stream, or a list of them to be read as one table. `settings` beat
    those in `config` (a TOML file, a workbook or a result), which beat the source's Settings sheet. Only `output`,
    which may be a list, and `report` are written. Without `force`, they replace only an earlier result. Bad input
    raises InputError.
    """
    return carry_out(_request(source, config, report, settings), _outputs(output, force))


def backtest(
    source: Input | Sequence[Input],
    output: Target | Sequence[Target] | None = None,
    *,
    holdout: int = 1,
    config: Target | None = None,
    report: Target | None = None,
    force: bool = False,
    **settings: Any,
) -> Result:
    """Predict each of the last `holdout` periods from those before it. The scores are in `results`."""
    if not isinstance(holdout, int) or holdout < 1:
        raise bad_usage("holdout", "holdout must be a whole number of periods, 1 or more.")
    return carry_out(_request(source, config, report, settings), _outputs(output, force), holdout)


def carry_out(request: Request, outputs: Outputs | None = None, holdout: int = 0) -> Result:
    """Run a job, or with `holdout` backtest it. With no `outputs`, not even a report is written.

    If a run to a workbook is refused, its issues are left beside it until the next success.
    """
    job = _Job(request, outputs, holdout)
    noticed = [] if holdout else job.workbooks
    try:
        result = job.compute()
        request.progress("Writing", 0.8)
        if job.targets:
            result.write(*job.targets, force=bool(outputs and outputs.force))
    except InputError as error:
        if not isinstance(error, UsageError):
            error.args = error.problems = (*error.problems, *leave_notices(error.problems, noticed, job.inputs))
        raise
    return replace(result, problems=[*result.problems, *remove_notices(noticed, job.inputs)], written=job.targets)


class _Job:
    """A job's inputs and targets. Its settings add to both, and no file may be among both."""

    def __init__(self, request: Request, outputs: Outputs | None, holdout: int) -> None:
        self.request, self.outputs, self.holdout = request, outputs, holdout
        paths = [each for each in (*request.inputs, request.config) if isinstance(each, Path)]
        self.inputs = [Path("/dev/stdin") if path == STANDARD_INPUT else path for path in paths]
        self.targets = list(outputs.paths) if outputs else []
        self.workbooks = [target for target in self.targets if target.suffix.lower() == ".xlsx"]
        for target in self.targets:
            require_target(target, OUTPUT_SUFFIXES, self.inputs)
        if (page := str(request.settings.get("report", "none"))).lower() not in ("", "none"):
            self._add_report(Path(page).expanduser())

    def compute(self) -> Result:
        request = self.request
        request.progress("Reading", 0.0)
        fingerprint = not self.targets or any(target.suffix.lower() in (".xlsx", ".json") for target in self.targets)
        with ThreadPoolExecutor(1) as other_core:
            first, *rest = request.inputs
            opened = start_opening(first, other_core) if isinstance(first, Path) else lambda: first
            import numpy as np

            from bayesbatch.api.computing import compute_backtest, compute_run
            from bayesbatch.api.configuration import configure
            from bayesbatch.api.loading import load
            from bayesbatch.api.sources import Sources

            if self.workbooks:
                import_module("bayesbatch.writers.workbook.layout")  # Now, while the input may still be opening.
            sources = Sources([opened(), *(InputFile(each) if isinstance(each, Path) else each for each in rest)])
            for file in sources.files if fingerprint else ():
                other_core.submit(getattr, file, "sha256")
            analyses = []
            try:
                with suppress(InputError):  # Loading meets it again, and reports it with all the other problems.
                    analyses = [each.settings for each in configure(request, sources, [])]
                self._add_named_files(analyses)
                # What overflows or is undefined reaches the user as a flag or an issue.
                with np.errstate(all="ignore"):
                    loaded = load(request, sources, backtest=bool(self.holdout))
                    request.progress("Updating", 0.6)
                    if self.holdout:
                        result = compute_backtest(loaded, self.holdout)
                    else:
                        result = compute_run(loaded, for_workbook=bool(self.workbooks))
            finally:
                self.inputs += [file.path for file in sources.others.values()]
        accepted = {code for settings in analyses for code in settings.accept}
        return replace(result, inputs=[*result.inputs, *(path.absolute() for path in self.inputs)], accepted=accepted)

    def _add_named_files(self, analyses: Sequence[Settings]) -> None:
        """Add the report that a setting names, and `compare_with`, which is kept safe though a backtest ignores it."""
        self.inputs += [Path(settings.compare_with) for settings in analyses if settings.compare_with]
        settings = next((each for each in analyses if each.report), None)
        # A report that is named in a file is the run's, and a backtest must not take its place.
        if settings and not self.holdout and "report" not in self.request.settings:
            if Path(settings.report).suffix.lower() not in REPORT_SUFFIXES:
                message = "report is the name of a page to write, and must end in .html, as report.html does."
                raise settings.refusal("report", message, Code.BAD_SETTING)
            self._add_report(Path(settings.report))

    def _add_report(self, page: Path) -> None:
        if self.outputs:
            self.targets.append(page.parent / (self.outputs.report_prefix + page.name))
            require_target(self.targets[-1], REPORT_SUFFIXES, self.inputs)


def start_opening(path: Path, other_core: Executor) -> Callable[[], InputFile]:
    """Begin reading a file as far as can be done without pandas. Returns a function that waits for it."""

    def prepared() -> InputFile:
        (file := InputFile(path)).prepare()
        return file

    # A pipe may keep its reader waiting for ever, and only the main thread can be stopped with Ctrl-C.
    return other_core.submit(prepared).result if os.path.isfile(path) else prepared  # noqa: PTH113


def _request(
    source: Input | Sequence[Input], config: Target | None, report: Target | None, settings: dict[str, Any]
) -> Request:
    given: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    inputs = [Path(each) if isinstance(each, str | PathLike) else each for each in given]
    if not inputs or not all(isinstance(each, Path) or hasattr(each, "__arrow_c_stream__") for each in inputs):
        raise bad_usage("source", "Give a path, a table (pandas, polars, DuckDB or Arrow), or a list of them.")
    named = {"report": os.fspath(report)} if report else {}
    return Request(inputs, settings | named, Path(config) if config else None)


def _outputs(output: Target | Sequence[Target] | None, force: bool) -> Outputs:
    paths = [output] if isinstance(output, str | PathLike) else output or []
    return Outputs([Path(each) for each in paths], force)
