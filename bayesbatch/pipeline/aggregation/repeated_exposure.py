"""An exposure that is repeated on several rows, as a county's population is on the row of each cause of death."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.table import Batch, Measure, Roles, RowFault
from bayesbatch.core.wording import listed, quoted
from bayesbatch.pipeline.aggregation.convention import Figures, Rules
from bayesbatch.pipeline.aggregation.distinct import combinations

_NEARLY_ALL = 0.9
_LEAST_DIFFERENT = 5
_POPULATION = 100
"""Smaller exposures, such as parts of a year, repeat among a segment's rows by chance."""
_FIRST_LOOK = 20_000


def disagreements(batch: Batch, roles: Roles, measure: Measure, figures: Figures, rules: Rules) -> Iterator[RowFault]:
    """Rows that differ from the first of their `exposure_by` combination, or have too many events together."""
    settings = rules.settings
    ids, first = combinations(batch, [*roles.keys, *roles.strata, *roles.exposure_by], settings.match_case)
    first, headers = first[ids], batch.place.headers
    for index in (roles.period, measure.exposure, roles.base_rate):
        if index is None:
            continue
        dated = index == roles.period
        cells = batch.labels[index].codes if dated else batch.numbers[index].values
        shown = batch.labels[index].__getitem__ if dated else batch.numbers[index].shown

        def describe(row: int, name: str = headers[index], shown: Callable[[int], str] = shown) -> str:
            return (
                f"{name} is {shown(row)}, but {shown(first[row])} in row {batch.rows[first[row]]}, "
                f"which has the same {listed(settings.exposure_by)}."
            )

        remedy = f"Add {headers[index]} to exposure_by." if dated else "Correct it, or add a column to exposure_by."
        yield RowFault(Code.REPEATED_EXPOSURE, cells != cells[first], describe, index, remedy)
    for fault in rules.family.row_faults(_added(ids, figures.total)[ids], figures.exposure) if rules.family else ():
        message = "Together, the rows that share this exposure have more events than it allows."
        yield RowFault(fault.code, fault.mask, message, measure.exposure, "Check exposure_by.")


def counted_once(batch: Batch, roles: Roles, figures: Figures, rules: Rules) -> tuple[Batch, Figures]:
    """The first row of each combination, with its own exposure and the sum of everything else."""
    ids, first = combinations(batch, [*roles.grouping, *roles.exposure_by], rules.settings.match_case)
    extras = {name: _added(ids, each) for name, each in figures.extras.items()}
    value, total = _added(ids, figures.value), _added(ids, figures.total)
    return batch.take(first), Figures(value, figures.exposure[first], total, {**extras, "rows": np.bincount(ids)})


def _added(ids: Ints, values: Floats) -> Floats:
    return np.bincount(ids, values).astype(float, copy=False)


def question(batch: Batch, roles: Roles, rules: Rules) -> list[Issue]:
    """Ask how to count an exposure that a segment's rows repeat, if it was looked up or text tells them apart."""
    settings, exposure = rules.settings, roles.measures[0].exposure
    unused = [index for index in batch.labels if index not in roles.grouping]
    if (
        settings.exposure_by
        or exposure is None
        or not (roles.exposure_looked_up or (unused and rules.family and rules.family.counts))
    ):
        return []
    for rows in (batch.take(np.arange(min(len(batch), _FIRST_LOOK))), batch):
        cell = combinations(rows, roles.grouping)[0]
        frame = pd.DataFrame({"cell": cell, "exposure": rows.numbers[exposure].values})
        frame = frame[(frame["exposure"] > 0) & (~rows.labelled_total | rows.labelled_total.all())]
        frame = frame[frame.duplicated("cell", keep=False)]
        repeated = frame[frame.duplicated(keep=False)]
        if len(repeated) < len(frame) / 2:
            return []
    whole_cells = (frame.groupby("cell")["exposure"].nunique() == 1).mean() >= _NEARLY_ALL
    by_age = len(repeated) >= _NEARLY_ALL * len(frame) and repeated["exposure"].median() >= _POPULATION
    if not (whole_cells or by_age) or repeated["exposure"].nunique() < _LEAST_DIFFERENT:
        return []
    at, headers = repeated.index.to_numpy(), batch.place.headers
    where = "that match one row of the lookup" if roles.exposure_looked_up else ""
    for index in unused:
        column = batch.labels[index].take(at)
        apart = ~repeated.assign(label=column.codes).duplicated()
        if not where and column.matching(r"\pL").mean() >= _NEARLY_ALL and apart.mean() >= _NEARLY_ALL:
            where = f"that differ in {quoted(headers[index])}"
    if not where:
        return []
    names = ",".join(headers[each] for each in roles.grouping) if whole_cells else ""
    message = (
        f"{headers[exposure]} is repeated on rows {where}, so adding it up may count it several times. "
        f"To count it once, {settings.remedy('exposure_by', names)}"
        f"{'' if names else ' with the columns that determine it'}. "
        f"If each row has its own, {settings.remedy('exposure_by', 'row')}."
    )
    return [Issue(Code.REPEATED_EXPOSURE, batch.place.cell(batch.rows[at[0]], exposure), message)]
