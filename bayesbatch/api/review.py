"""For a reviewer with a result in hand: verify it, or follow one segment's numbers."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from bayesbatch.api.job import carry_out
from bayesbatch.api.request import Request
from bayesbatch.core.experience import segment_name
from bayesbatch.core.issues import Code, FileError, InputError, Issue, bad_usage, refusal, warning
from bayesbatch.core.keys import locate_rows
from bayesbatch.core.record import FileRecord, StoredAnalysis
from bayesbatch.core.version import VERSION
from bayesbatch.core.wording import counted, listed, quoted, suggestion
from bayesbatch.pipeline.inference.model import factors, family_of
from bayesbatch.pipeline.review import explanation
from bayesbatch.pipeline.review.comparison import changed_figures, changed_rows
from bayesbatch.readers.files import InputFile, file_sha256
from bayesbatch.readers.stored import StoredResult

_MOST_SUGGESTED_FROM = 20_000


def verify(result: str | PathLike[str]) -> str:
    """Run a result's job again. Says that all agrees, or raises InputError with each input or number that differs."""
    stored = StoredResult(InputFile(Path(result)))
    record, name = stored.record, stored.file.path.name
    if not record.inputs:
        raise refusal(Code.INPUT_CHANGED, name, "This result was made from a data frame, which cannot be read again.")
    files = [*record.inputs, *record.other_files]
    issues = [issue for file in files if (issue := _changed_input(file))]
    given = {analysis: each.given for analysis, each in record.analyses.items()}
    request = Request(
        [file.path for file in record.inputs], given.get("") or {"analysis": given}, folder=stored.file.path.parent
    )
    try:
        fresh = carry_out(request, holdout=record.holdout)
    except InputError as error:
        errors = (
            []
            if issues and isinstance(error, FileError)
            else [each for each in error.problems if each.severity == "error"]
        )
        raise InputError(*issues, *(replace(each, message=f"Run again: {each.message}") for each in errors)) from None
    changes = [
        issue for each in fresh.analyses for issue in changed_rows(each, stored.analysis(each.settings.analysis))
    ]
    if fresh.backtest:
        changes = changed_figures(fresh.results, stored.backtest(), fresh.results[["method"]], f"[{name}]Backtest")
    if changes and not issues:
        cause = (
            "edited"
            if record.product_version == VERSION
            else f"edited, or version {record.product_version} computed it differently"
        )
        issues.append(Issue(Code.NUMBER_CHANGED, name, f"The inputs are unchanged, so the result has been {cause}."))
    if issues and not changes:
        issues.append(warning(Code.INPUT_CHANGED, name, "The numbers still come out the same."))
    if issues:
        raise InputError(*issues, *changes)
    return (
        f"{name} is verified: {counted(len(files), 'input')} unchanged, and "
        f"{counted(len(fresh.results), 'row')} computed again and the same."
    )


def _changed_input(file: FileRecord) -> Issue | None:
    if not file.path.is_file():
        return Issue(Code.INPUT_CHANGED, str(file.path), "This input is missing. Put it back, relative to the result.")
    if file_sha256(file.path) != file.sha256:
        return Issue(Code.INPUT_CHANGED, file.path.name, "This input has changed since the result was written.")
    return None


def explain(result: str | PathLike[str], *segment: object) -> str:
    """One segment's update, worked by hand in its own numbers. Give one key for each key column."""
    stored = StoredResult(InputFile(Path(result)))
    analyses = {name: stored.analysis(name) for name in stored.record.analyses}
    keys = [str(key).strip() for key in segment]
    fitting = {name: each for name, each in analyses.items() if len(each.keys.columns) == len(keys)}
    if not fitting:
        columns = list(next(iter(analyses.values())).keys.columns)
        message = (
            f"Give one key for each key column: {listed(columns)}." if columns else "Give no key: there is one segment."
        )
        raise bad_usage(stored.file.path.name, message)
    rows = {name: row for name, each in fitting.items() if (row := _row(each, keys))}
    if not rows:
        first = next(iter(fitting.values()))
        sought, known = " / ".join(keys), first.keys[:_MOST_SUGGESTED_FROM].itertuples(index=False)
        message = f"There is no segment {quoted(sought)}.{suggestion(sought, map(' / '.join, known))}"
        raise refusal(Code.NO_SUCH_SEGMENT, first.where, f"{message} The first is {segment_name(first.keys, 0)}.")
    sections = []
    for name, row in rows.items():
        settings = analyses[name].record.as_settings(name)
        if parts := factors(settings, list(analyses)):
            working = explanation.explain_product(settings, row, {part: rows[part] for part in parts})
        else:
            working = explanation.explain(family_of(settings), settings, row)
        sections.append(f"== {name} ==\n{working}" if name else working)
    return "\n\n".join(sections)


def _row(analysis: StoredAnalysis, keys: Sequence[str]) -> dict[str, object]:
    sought = pd.DataFrame([keys], columns=analysis.keys.columns, dtype="str")
    (at,) = locate_rows(sought, analysis.keys, analysis.record.as_settings("").match_case)
    cells = {**analysis.keys.iloc[at], **analysis.table.iloc[at]} if at >= 0 else {}
    return {str(name): None if pd.isna(value) or value == "" else value for name, value in cells.items()}
