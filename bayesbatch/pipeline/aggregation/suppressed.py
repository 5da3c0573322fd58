"""Counts that a publisher has withheld, such as `<5`, `1-9`, `*` or `Suppressed`."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools
from bayesbatch.core.issues import Code
from bayesbatch.core.labels import as_numpy
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Measure, Numbers, RowFault
from bayesbatch.core.wording import quoted
from bayesbatch.pipeline.aggregation.convention import Rules

_WITHHELD = (
    r"(?i)^\s*[\[(]?((<=?|≤|under|(less|fewer) than)\s*\d+|\d{1,2}\s*(-|–|to)\s*\d{1,2}|\*+|[cs]|ds"
    r"|(data )?(supp?r?(essed)?|withheld|masked|redacted|confidential))[\])]?[.*]?\s*$"
)


def withheld(numbers: Numbers) -> Bools:
    """Mask of the cells whose text says that the count was withheld."""
    if numbers.typed is None:
        return np.zeros(len(numbers.values), bool)
    return as_numpy(pc.match_substring_regex(numbers.typed, _WITHHELD))


def imputed(numbers: Numbers, settings: Settings, exposure: Numbers | None = None) -> Numbers:
    """The column with `suppressed` in each withheld cell, or the rate that this count makes of an `exposure`."""
    if settings.suppressed is None or not (cells := withheld(numbers) & np.isnan(numbers.values)).any():
        return numbers
    units = 1.0 if exposure is None else np.where(exposure.values > 0, exposure.values / (settings.per or 1), np.inf)
    return replace(numbers, values=np.where(cells, settings.suppressed / units, numbers.values))


def with_imputed(batch: Batch, measure: Measure, rules: Rules) -> Batch:
    """The batch with one value column's withheld counts filled in."""
    values, of_rates = batch.numbers[measure.value], rules.convention == "per_unit"
    exposure = batch.numbers[measure.exposure] if of_rates and measure.exposure is not None else None
    column = imputed(values, rules.settings, exposure)
    return batch if column is values else replace(batch, numbers={**batch.numbers, measure.value: column})


def withheld_fault(batch: Batch, column: int, settings: Settings) -> RowFault:
    """The withheld counts in a column that nothing stands in for."""
    numbers = batch.numbers[column]

    def describe(row: int) -> str:
        return f"{batch.place.headers[column]} is {quoted(numbers.shown(row))}, a count that was withheld."

    remedy = (
        "Only small counts are withheld, so leaving such rows out raises the rates. "
        f"To use one count for them all, such as the middle of their range, {settings.remedy('suppressed')}"
    )
    mask = withheld(numbers) & np.isnan(numbers.values)
    return RowFault(Code.SUPPRESSED_COUNT, mask, describe, column, remedy, skippable=False)
