"""For a reviewer with a result in hand: verify it, or follow one segment's numbers."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from bayesbatch.api.job import carry_out
from bayesbatch.api.request import Request
from bayesbatch.api.result import Result
from bayesbatch.core.experience import segment_name
from bayesbatch.core.issues import Code, FileError, InputError, Issue, bad_usage, gathering, refusal, warning
from bayesbatch.core.keys import locate_rows
from bayesbatch.core.record import FileRecord, StoredAnalysis
from bayesbatch.core.version import VERSION
from bayesbatch.core.wording import counted, listed, quoted, suggestion
from bayesbatch.empirical_bayes import ESTIMATORS
from bayesbatch.pipeline.aggregation.checksums import require_unedited
from bayesbatch.pipeline.inference.description import Subject
from bayesbatch.pipeline.inference.model import Model, build_model, factors
from bayesbatch.pipeline.result import Analysis
from bayesbatch.pipeline.review.comparison import SEGMENTS, changed_figures, changed_rows
from bayesbatch.pipeline.review.explanation import Explanation, explain_product
from bayesbatch.pipeline.review.page import Row
from bayesbatch.readers.files import InputFile, file_sha256
from bayesbatch.readers.prior_table import read_prior_table
from bayesbatch.readers.stored import StoredResult

_MOST_SUGGESTED_FROM = 20_000


def verify(result: str | PathLike[str]) -> str:
    """Run a result's job again. Says that all agrees, or raises InputError with each input or number that differs.

    Another release may compute differently. Its inputs and sums must agree, and any other figure that moved is named.
    """
    stored = StoredResult(InputFile(Path(result)))
    record, name = stored.record, stored.file.path.name
    if not record.inputs or any(file.path.name == "standard input" for file in record.inputs):
        source = "standard input" if record.inputs else "a data frame"
        raise refusal(Code.INPUT_CHANGED, name, f"This result was made from {source}, which cannot be read again.")
    files = [*record.inputs, *record.other_files]
    issues = [issue for file in files if (issue := _changed_input(file))]
    fresh = _run_again(stored, issues)
    changes, moves = _differences(fresh, stored)
    if changes and not issues:
        release = f", or release {record.product_version} read them differently" * (record.product_version != VERSION)
        message = f"The inputs are unchanged, so the result has been edited{release}."
        issues.append(Issue(Code.NUMBER_CHANGED, name, message))
    if issues and not changes and not moves:
        issues.append(warning(Code.INPUT_CHANGED, name, "The numbers still come out the same."))
    if issues:
        raise InputError(*issues, *changes, *moves)
    found = f"{counted(len(files), 'input')} unchanged, and {counted(len(fresh.results), 'row')} computed again"
    if not moves:
        return f"{name} is verified: {found} and the same."
    opening = (
        f"{name} is verified as far as its inputs and sums: {found}. It was written by release "
        f"{record.product_version}, and this is {VERSION}, whose methods differ. These figures moved, and only the "
        "release that wrote them can check them:"
    )
    return "\n".join([opening, *(f"  {each.where}: {each.message}" for each in moves)])


def _changed_input(file: FileRecord) -> Issue | None:
    if not (file.path.is_file() or file.path.is_dir()):
        return Issue(Code.INPUT_CHANGED, str(file.path), "This input is missing. Put it back, relative to the result.")
    if file_sha256(file.path) != file.sha256:
        return Issue(Code.INPUT_CHANGED, file.path.name, "This input has changed since the result was written.")
    return None


def _run_again(stored: StoredResult, issues: Sequence[Issue]) -> Result:
    """The recorded job's result. If it is refused, the error starts with `issues`, which may say why."""
    given = {analysis: each.given for analysis, each in stored.record.analyses.items()}
    inputs = [file.path for file in stored.record.inputs]
    request = Request(inputs, given.get("") or {"analysis": given}, folder=stored.file.path.parent)
    try:
        return carry_out(request, holdout=stored.record.holdout)
    except InputError as error:
        problems = () if issues and isinstance(error, FileError) else error.problems
        errors = (replace(each, message=f"Run again: {each.message}") for each in problems if each.severity == "error")
        raise InputError(*issues, *errors) from None


def _differences(fresh: Result, stored: StoredResult) -> tuple[list[Issue], list[Issue]]:
    """How a stored result differs from a fresh one: in ways that no release accounts for, and in ways that one may."""
    is_same_release = stored.record.product_version == VERSION
    if fresh.backtest:
        where, scores = f"[{stored.file.path.name}]Backtest", fresh.results
        numbers = list(scores.select_dtypes("number").columns)
        table = stored.table("Backtest", list(scores.columns.drop(numbers)), numbers)
        found = list(changed_figures(scores, table, scores[["method"]], where).values())
        return (found, []) if is_same_release else ([], found)
    changes: list[Issue] = []
    moves: list[Issue] = []
    for analysis in fresh.analyses:
        earlier = stored.analysis(analysis.settings.analysis)
        for column, issue in changed_rows(analysis, earlier).items():
            if is_same_release or column in _in_every_release(analysis):
                changes.append(issue)
            elif column in earlier.table:
                moves.append(issue)
        with gathering(changes):
            if not is_same_release and earlier.record.results:
                require_unedited(earlier.table, list(earlier.keys.columns), earlier.record.results, earlier.where)
            if earlier.read_history:
                earlier.read_history()
    return changes, moves


def _in_every_release(analysis: Analysis) -> set[str]:
    """The columns that no change of method can move. A typed model's update is the textbook's."""
    model = analysis.result and analysis.result.model
    is_typed = model and not (model.estimators or model.family.estimates_variance or model.settings.standardise_by)
    return {SEGMENTS, "rows", "exposure", "actual", *(["prior_estimate", "estimate"] if is_typed else [])}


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
        record = analyses[name].record
        if parts := factors(record.as_settings(name), list(analyses)):
            if not set(parts) <= set(rows):
                raise refusal(Code.EDITED_RESULT, analyses[name].where, "A factor's sheet has lost this segment.")
            both = {part: (_model(stored, part, rows[part]), rows[part]) for part in parts}
            page = explain_product(record.as_settings(name), row, both)
        else:
            value, exposure = (record.settings.get(each, "") for each in ("value", "exposure"))
            subject = Subject(value, "" if exposure == "1" else exposure)
            relativities = stored.table("Relativities", ["factor", "level"], ["relativity"], name)
            page = Explanation(_model(stored, name, row), subject, row, record.period_levels, relativities).page()
        sections.append(f"== {name} ==\n{page}" if name else page)
    return "\n\n".join(sections)


def _row(analysis: StoredAnalysis, keys: Sequence[str]) -> Row | None:
    sought = pd.DataFrame([keys], columns=analysis.keys.columns, dtype="str")
    (at,) = locate_rows(sought, analysis.keys, analysis.record.as_settings("").match_case)
    return Row(analysis.table.iloc[at]) if at >= 0 else None


def _model(stored: StoredResult, analysis: str, row: Row) -> Model:
    """The model of one of a result's analyses, from its Run and Priors sheets."""
    settings, grid = stored.record.analyses[analysis].as_settings(analysis), stored.grid("Priors")
    table = read_prior_table([grid], settings, list(stored.record.analyses), []) if grid else None
    model = build_model(settings, table, [])
    if not model.priors or not (table or row.text("prior_source") in ("", "setting", *ESTIMATORS)):
        message = "The priors on its Priors or Run sheet are missing or edited. Use the result as it was written."
        raise refusal(Code.EDITED_RESULT, stored.file.path.name, message)
    return model
