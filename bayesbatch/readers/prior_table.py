"""Reads a table of priors by segment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbatch.core.issues import Code, Issue, stop_on_errors, warning
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch
from bayesbatch.core.wording import canonical, listed, quoted, suggestion
from bayesbatch.priors.parsing import PARAMETER_NAMES
from bayesbatch.readers.entries import REMARKS
from bayesbatch.readers.grid import Grid, Wanted
from bayesbatch.readers.header import Header, Need, find_header
from bayesbatch.readers.tables import cell_issues, read_whole

_TEXT = ("distribution", "on", "formula")


def read_prior_table(
    grids: Sequence[Grid], settings: Settings, analyses: Sequence[str], warnings: list[Issue]
) -> PriorTable | None:
    """The rows that apply to one of a job's analyses, if there are any."""
    if not any(any(line.cells) for grid in grids for line in grid.head()):
        return None
    names = sorted(PARAMETER_NAMES | {"distribution"})
    any_parameter = Need(names, "A table of priors needs a column for each of their parameters")
    header = find_header(grids, [any_parameter], "name the sheet Priors", {*names, *map(canonical, settings.segment)})
    keys = {name: at for name in settings.segment if (at := header.one(Need([name]))) is not None}
    taken = list(keys.values())
    parameters = {name: at for name in names if (at := header.one(Need([name]), taken)) is not None}
    analysis = header.one(Need(["analysis"]), taken)
    known = {*taken, *parameters.values(), analysis}
    last = max(at for at, name in enumerate(header.names) if name)
    others = [
        at for at, name in enumerate(header.names[: last + 1]) if at not in known and canonical(name) not in REMARKS
    ]
    numbers = {at for name, at in parameters.items() if name not in _TEXT}
    labels = {at for at in (*known, *others) if at is not None} - numbers
    standalone = {parameters["distribution"]} if "distribution" in parameters else set()
    wanted = Wanted(labels, numbers, standalone=standalone, obeys_decimal=False)
    batch = read_whole(header, wanted, replace(settings, bad_rows="stop"))
    issues = cell_issues(batch)
    if analysis is not None:
        batch, strangers = _for_analysis(batch, analysis, settings.analysis, analyses)
        issues += strangers
    others = [at for at in others if not batch.labels[at].blank().all()]
    keys |= {header.names[at]: at for at in _further_keys(batch, list(keys.values()), others, settings)}
    issues += [_unknown(header, at, settings) for at in others if at not in keys.values()]
    stop_on_errors(issues)
    warnings += issues
    if not len(batch):
        return None
    index = pd.RangeIndex(len(batch))
    return PriorTable(
        pd.DataFrame({name: batch.labels[at].series() for name, at in keys.items()}, index),
        pd.DataFrame(
            {
                name: batch.numbers[at].values if at in numbers else batch.labels[at].series()
                for name, at in sorted(parameters.items(), key=lambda item: item[1])
            },
            index,
        ),
        header.place,
        batch.rows,
        parameters,
    )


def _for_analysis(batch: Batch, column: int, name: str, analyses: Sequence[str]) -> tuple[Batch, list[Issue]]:
    """The rows that name this analysis or none, and errors for those that name one which the job lacks."""
    labels = batch.labels[column]
    named = [canonical(each) for each in labels.values.to_pylist()]
    valid = {"", "all", *map(canonical, analyses)}
    choices = f"The job's are {listed(analyses)}." if any(analyses) else "The job has just one, so leave this blank."
    issues = [
        Issue(
            Code.BAD_PRIOR,
            batch.place.cell(batch.rows[row], column),
            f"There is no analysis {quoted(labels[row])}. {choices}",
        )
        for code, row in zip(*np.unique(labels.codes, return_index=True), strict=True)
        if named[code] not in valid
    ]
    applies = np.isin(named, ["", "all", canonical(name)])
    return batch.take(np.flatnonzero(applies[labels.codes])), issues


def _further_keys(batch: Batch, keys: Sequence[int], others: Sequence[int], settings: Settings) -> list[int]:
    """The other columns by which rows are matched: those that describe a segment, such as its type.

    They are the ones that a setting names, or all of them if the rows cannot otherwise be told apart.
    """
    described = {*map(canonical, (*settings.keep, *settings.prior_by, *settings.factors))}
    names = batch.place.headers
    named = [at for at in others if canonical(names[at]) in described]
    rows = pd.DataFrame({at: batch.labels[at].series() for at in (*keys, *named)})
    if len(rows.columns) and not rows.duplicated().any():
        return named
    return [at for at in others if at in named or (names[at] and not _meant_for(names[at], settings))]


def _meant_for(name: str, settings: Settings) -> str:
    return suggestion(name, [*settings.segment, *PARAMETER_NAMES, "distribution", "analysis"])


def _unknown(header: Header, column: int, settings: Settings) -> Issue:
    """The issue for an unknown column: an error if it may be a misspelt key or parameter, and else a warning."""
    name = header.names[column]
    near = _meant_for(name, settings)
    found = f"The column {quoted(name)} is neither a key column nor a parameter"
    where = header.place.cell(header.line.row, column)
    if not name:
        return Issue(
            Code.BAD_PRIOR, where, "This column has no header. If it holds keys, give it the key column's name."
        )
    if near:
        return Issue(Code.BAD_PRIOR, where, f"{found}.{near} If it is only a remark, name it notes.")
    remedy = "To match on it, add it to keep. If it is only a remark, name it notes."
    return warning(Code.BAD_PRIOR, where, f"{found}, so it was ignored. {remedy}")
