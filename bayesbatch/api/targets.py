"""Where a job may write."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from bayesbatch.core import limits
from bayesbatch.core.issues import Code, FileError, Issue, bad_usage, refusal
from bayesbatch.core.wording import listed

OUTPUT_SUFFIXES = (".xlsx", ".csv", ".parquet", ".json")
REPORT_SUFFIXES = (".html",)


def is_among(target: Path, files: Iterable[Path]) -> bool:
    """Whether a path is one of some files, under any name or link."""
    return target.exists() and any(file.exists() and target.samefile(file) for file in files)


def require_target(target: Path, suffixes: Sequence[str], inputs: Sequence[Path]) -> None:
    """Refuse a target that has the wrong suffix, has no folder, or is one of the inputs."""
    if target.suffix.lower() not in suffixes:
        raise bad_usage(str(target), f"The name must end in {listed(suffixes, 'or')}.")
    if not target.parent.is_dir():
        raise FileError(Issue(Code.CANNOT_WRITE, str(target), f"There is no folder {target.parent}. Create it first."))
    if target.exists() and not target.is_file():
        raise FileError(Issue(Code.CANNOT_WRITE, str(target), "This is a folder or a device. Give the name of a file."))
    if is_among(target, inputs):
        message = "This file is an input of the job, and is never written over. Choose another name for the output."
        raise bad_usage(str(target), message)
    if target.suffix.lower() == ".parquet" and any(is_among(folder, inputs) for folder in target.resolve().parents):
        raise bad_usage(
            str(target), "This is inside an input folder, where it would be read as data. Put it elsewhere."
        )


def require_sheet_room(count: int, what: str = "segments") -> None:
    if count > limits.SHEET_ROWS:
        message = (
            f"There are {count:,} {what}, and a sheet holds {limits.SHEET_ROWS:,}. "
            "Use a file that ends in .csv or .parquet."
        )
        raise refusal(Code.PAST_LIMIT, "output", message)
