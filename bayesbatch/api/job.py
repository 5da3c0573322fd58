"""The jobs: run, check and backtest.

Pandas takes about as long to import as a large workbook takes to read. So nothing heavy is imported at the top
of this module, and inputs are opened on another core while it is.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesbatch.api.request import Request
from bayesbatch.api.targets import OUTPUT_SUFFIXES, REPORT_SUFFIXES, is_among, require_target
from bayesbatch.core.issues import FileError, InputError, UsageError, bad_usage
from bayesbatch.readers.files import InputFile

if TYPE_CHECKING:
    import pandas as pd

    from bayesbatch.api.result import Result

    Input = str | PathLike[str] | pd.DataFrame

Target = str | PathLike[str] | None


def run(
    source: Input | Sequence[Input],
    output: Target = None,
    *,
    config: Target = None,
    report: Target = None,
    **settings: Any,
) -> Result:
    """Update each segment's prior with its data.

    `source` is a path or a DataFrame, or a list of them to be read as one table. `settings` beat those in the TOML
    file `config`, which beat a workbook's Settings sheet. Nothing is written unless `output` or `report` is given.
    Bad input raises InputError.
    """
    return carry_out(_request(source, config, settings), _path(output), _path(report))


def backtest(
    source: Input | Sequence[Input],
    output: Target = None,
    *,
    holdout: int = 1,
    config: Target = None,
    report: Target = None,
    **settings: Any,
) -> Result:
    """Predict each of the last `holdout` periods from those before it. The scores are in `results`."""
    if not isinstance(holdout, int) or holdout < 1:
        raise bad_usage("holdout", "holdout must be a whole number of periods, 1 or more.")
    return carry_out(_request(source, config, settings), _path(output), _path(report), holdout)


def carry_out(request: Request, output: Path | None = None, report: Path | None = None, holdout: int = 0) -> Result:
    """Run a job, or with `holdout` backtest it. If a run to a workbook is refused, its issues are left beside it."""
    read = [each for each in (*request.inputs, request.config) if isinstance(each, Path)]
    for target, suffixes in ((output, OUTPUT_SUFFIXES), (report, REPORT_SUFFIXES)):
        if target:
            require_target(target, suffixes, read)
    to_workbook = output is not None and output.suffix.lower() == ".xlsx"
    with _issues_notice(output if to_workbook and not holdout else None, read):
        result = _compute(
            request,
            holdout,
            to_workbook=to_workbook,
            fingerprint=not output or output.suffix.lower() in (".xlsx", ".json"),
        )
        request.progress("Writing", 0.8)
        for target in filter(None, (report, output)):  # The result goes last, so that no failure follows it.
            result.write(target)
    return result


def _compute(request: Request, holdout: int, *, to_workbook: bool, fingerprint: bool) -> Result:
    request.progress("Reading", 0.0)
    with ThreadPoolExecutor(1) as other_core:
        opening = other_core.submit(_open, request.inputs)
        from bayesbatch.api.computing import compute_backtest, compute_run
        from bayesbatch.api.loading import load
        from bayesbatch.api.sources import Sources

        sources = Sources(opening.result())
        for file in sources.files if fingerprint else ():
            other_core.submit(getattr, file, "sha256")
        loaded = load(request, sources, backtest=bool(holdout))
        request.progress("Updating", 0.6)
        return compute_backtest(loaded, holdout) if holdout else compute_run(loaded, for_workbook=to_workbook)


def _open(inputs: Sequence[Path | pd.DataFrame]) -> list[InputFile | pd.DataFrame]:
    opened = [InputFile(each) if isinstance(each, Path) else each for each in inputs]
    if isinstance(opened[0], InputFile):
        opened[0].prepare()
    return opened


@contextmanager
def _issues_notice(output: Path | None, inputs: Sequence[Path]) -> Iterator[None]:
    """Write `<output>.issues.xlsx` if the block is refused, and remove it if the block succeeds."""
    notice = output.with_suffix(".issues.xlsx") if output else None
    if not notice or is_among(notice, inputs):
        yield
        return
    try:
        yield
    except InputError as error:
        from bayesbatch.writers.output import write_issues

        if not isinstance(error, UsageError):
            with suppress(FileError):
                write_issues(error.problems, notice)
        raise
    with suppress(OSError):
        notice.unlink()


def _request(source: Input | Sequence[Input], config: Target, settings: dict[str, Any]) -> Request:
    given: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    inputs = [Path(each) if isinstance(each, str | PathLike) else each for each in given]
    if not inputs or not all(isinstance(each, Path) or _is_frame(each) for each in inputs):
        raise bad_usage("source", "Give a path, a pandas DataFrame, or a list of them.")
    return Request(inputs, settings, _path(config))


def _is_frame(source: object) -> bool:
    import pandas as pd

    return isinstance(source, pd.DataFrame)


def _path(target: Target) -> Path | None:
    return None if target is None else Path(target)
