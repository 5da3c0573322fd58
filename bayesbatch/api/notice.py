"""`NAME.issues.xlsx`, which lies beside a workbook for as long as the run that should replace it is refused."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bayesbatch.api.targets import is_among
from bayesbatch.core.issues import Code, FileError, Issue, warning


def leave_notices(problems: Sequence[Issue], results: Sequence[Path], inputs: Sequence[Path]) -> Iterator[Issue]:
    """Write the problems beside each result. Yields a warning for each file that is in the way."""
    from bayesbatch.writers.output import write_issues

    for result in results:
        notice = result.with_suffix(".issues.xlsx")
        try:
            if notice.exists() and not _may_change(notice, inputs):
                yield _warning(notice, "This run's issues were not written here, as the file is an input or your own.")
            else:
                write_issues(problems, notice, permissions_of=result)
        except FileError:
            if notice.exists():
                yield _warning(notice, "This still lists an earlier run's issues. Close it in Excel, and run again.")


def remove_notices(results: Sequence[Path], inputs: Sequence[Path]) -> Iterator[Issue]:
    """Remove the notice beside each result. Yields a warning for each that has to stay."""
    for result in results:
        notice = result.with_suffix(".issues.xlsx")
        try:
            if notice.exists() and _may_change(notice, inputs):
                notice.unlink()
        except OSError:
            yield _warning(notice, "This is out of date, and could not be removed. Close it in Excel, and delete it.")


def _may_change(notice: Path, inputs: Sequence[Path]) -> bool:
    from bayesbatch.api.overwriting import is_notice

    return not is_among(notice, inputs) and is_notice(notice)


def _warning(notice: Path, message: str) -> Issue:
    return warning(Code.CANNOT_WRITE, str(notice), message)
