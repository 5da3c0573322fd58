"""The rules that a row must meet. Each check yields a `RowFault`: a mask of the bad rows, and a message."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.faults import Faults, not_a_number
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.table import Batch, Measure, Roles, RowFault
from bayesbatch.core.wording import canonical, figure
from bayesbatch.pipeline.aggregation.accumulator import Sums
from bayesbatch.pipeline.aggregation.convention import Figures, Rules, usable
from bayesbatch.pipeline.aggregation.suppressed import withheld, withheld_fault

SPREADSHEET_ERROR = r"^#(N/A|DIV/0!|REF!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!)$"
_CENSORED = (
    " If it is a lifetime that has not ended, use the poisson family, with failures as the value and time as the"
    " exposure: leaving it out would make lifetimes look shorter."
)


def fractional(values: Floats) -> Bools:
    """Mask of the values that are not whole, allowing for the rounding of a product."""
    off: Bools = np.abs(values - np.rint(values)) > 1e-9 + 1e-14 * np.abs(values)
    return off


def label_faults(batch: Batch, roles: Roles, rules: Rules) -> Iterator[RowFault]:
    """Keys, strata and periods that are blank, or are spreadsheet errors."""
    settings = rules.settings
    for index in roles.grouping:
        column, name = batch.labels[index], batch.place.headers[index]
        blank, remedy = column.blank(), "Fill it in"
        if index in roles.keys and not settings.fill_down:
            remedy += f". If a blank repeats the key above, {settings.remedy('fill_down', 'yes')}"
        if index != roles.period or rules.needs_periods or settings.fill_down:
            yield RowFault(Code.BLANK_KEY, blank, f"{name} is blank.", index, remedy)
        if index != roles.period or rules.needs_periods:
            errors = column.matching(SPREADSHEET_ERROR, b"#")
            yield RowFault(Code.KEY_IS_ERROR, errors, partial(_cell_message, name, column.__getitem__, "."), index)


def figure_faults(batch: Batch, roles: Roles, measure: Measure, figures: Figures, rules: Rules) -> Iterator[RowFault]:
    """Cells that are blank or are not numbers, then numbers that the family or the convention rules out."""
    readable = np.ones(len(batch), bool)
    for index in dict.fromkeys([measure.exposure, measure.value, roles.base_rate, roles.claim_counts]):
        if index is None or (good := usable(batch.numbers[index].values)).all():
            continue
        blank = batch.numbers[index].blank()
        missing = blank
        if index == measure.value and rules.convention != "total":
            missing = blank & (figures.exposure != 0)
        message = f"{batch.place.headers[index]} is blank."
        yield RowFault(Code.BLANK_NUMBER, missing, message, index, "Fill it in, with 0 if that is meant")
        text = ~good & ~blank
        if index == measure.value and rules.family and rules.family.counts:
            yield (fault := withheld_fault(batch, index, rules.settings))
            text &= ~fault.mask
        # If the whole column is text, such as durations, skipping would leave nothing.
        yield RowFault(Code.NOT_A_NUMBER, text, partial(not_a_number, batch, index), index, skippable=bool(good.any()))
        readable &= good
    for fault in _weight_faults(batch, roles, measure, figures, rules):
        readable &= ~fault.mask
        yield fault
    if rules.family and rules.convention:
        yield from _family_faults(batch, measure, figures, rules, readable)


def _weight_faults(batch: Batch, roles: Roles, measure: Measure, figures: Figures, rules: Rules) -> Iterator[RowFault]:
    def out_of_range(index: int, mask: Bools, rule: str) -> RowFault:
        describe = partial(_cell_message, batch.place.headers[index], batch.numbers[index].shown, f", but {rule}.")
        return RowFault(Code.NEGATIVE_EXPOSURE, mask & usable(batch.numbers[index].values), describe, index)

    if (index := measure.exposure) is not None:
        typed = batch.numbers[index].values
        if rules.settings.standard_error:
            yield out_of_range(index, (typed <= 0) | ~usable(figures.exposure), "it must be above 0")
        else:
            yield out_of_range(index, typed < 0, "it cannot be negative")
    if (index := roles.claim_counts) is not None:
        yield out_of_range(index, batch.numbers[index].values < 0, "it cannot be negative")
    if (index := roles.base_rate) is not None and (family := rules.family) and family.link != "identity":
        rate, counted = batch.numbers[index].values, figures.total if family.counts else figures.exposure
        yield out_of_range(index, (rate < 0) | ((rate == 0) & (counted > 0)), "it must be above 0")
        yield out_of_range(index, rate >= family.mean_range[1], "an expected probability must be below 1")


def _family_faults(
    batch: Batch, measure: Measure, figures: Figures, rules: Rules, readable: Bools
) -> Iterator[RowFault]:
    family, settings, headers = rules.family, rules.settings, batch.place.headers
    assert family
    values = batch.numbers[measure.value]

    def fill(message: str, row: int) -> str:
        exposure = measure.exposure
        return message.format(
            value_name=headers[measure.value],
            value=values.shown(row),
            exposure_name="exposure" if exposure is None else headers[exposure],
            exposure="1" if exposure is None else batch.numbers[exposure].shown(row),
        )

    total = figures.value if family.single_observation else figures.total
    if family.single_observation:
        readable = readable & (figures.exposure > 0)
    if not readable.all():
        total = np.where(readable, total, np.nan)
    for fault in family.row_faults(total, figures.exposure):
        found, _, remedy = str(fault.message).partition(". ")
        mask = fault.mask & readable
        if fault.code == Code.VALUE_WITHOUT_EXPOSURE and not family.counts:
            remedy += _CENSORED
        yield RowFault(fault.code, mask, partial(fill, f"{found}."), measure.value, remedy.removesuffix("."))
        readable = readable & ~mask
    if family.single_observation and canonical(settings.convention) == "total":
        describe = partial(fill, "{exposure_name} is {exposure}, but this family needs single values, not their total.")
        remedy = "If the value itself was seen that many times, leave convention out"
        yield RowFault(
            Code.CONFLICTING_SETTINGS, readable & (figures.exposure != 1), describe, measure.exposure, remedy
        )
    if family.counts and rules.convention == "total" and not settings.fractional_counts:
        remedy = (
            f"If the values are per unit of exposure, {settings.remedy('convention', 'per_unit')}. "
            f"If they are developed counts, {settings.remedy('fractional_counts', 'yes')}"
        )
        describe = partial(fill, "{value_name} is {value}, but a count must be whole.")
        mask = fractional(total) & readable
        yield RowFault(
            Code.FRACTIONAL_COUNT, mask & ~withheld(values) if mask.any() else mask, describe, measure.value, remedy
        )


class CountsTakenForRates:
    """Detects counts read under `per_unit`: every value in the table is whole, but some value x exposure is not."""

    def __init__(self, rules: Rules) -> None:
        settings, family = rules.settings, rules.family
        self._suspect = bool(
            family
            and family.counts
            and rules.convention == "per_unit"
            and not (settings.fractional_counts or settings.per)
        )
        self._faults = Faults()
        self._remedy = (
            f"If the values are counts, {settings.remedy('convention', 'total')}. "
            f"If they really are rates, {settings.remedy('fractional_counts', 'yes')}."
        )

    def add(self, batch: Batch, measure: Measure, figures: Figures) -> None:
        def describe(row: int) -> str:
            events = figure(figures.total[row], 6)
            return f"Every {batch.place.headers[measure.value]} is whole, but as a rate this one makes {events} events."

        self._suspect = self._suspect and not fractional(figures.value).any()
        if self._suspect:
            mask = fractional(figures.total)
            self._faults.add_where(Code.FRACTIONAL_COUNT, batch, mask, measure.value, describe, self._remedy)

    def issues(self) -> list[Issue]:
        return self._faults.issues() if self._suspect else []


def unit_issues(sums: Sums, roles: Roles, rules: Rules, where: str) -> list[Issue]:
    """Signs that rates in the table are per 1,000 or 100,000 units of exposure, and are being read as per one."""
    settings, family = rules.settings, rules.family
    if not (family and family.counts and rules.convention):
        return []
    actual, exposure, expected = (sums[name].sum() for name in ("actual", "exposure", "weight"))
    expected = sums["expected"].sum() if "expected" in sums.totals else expected
    remedy = f"If they are per 100,000, {settings.remedy('per', '100000')}"
    of_rates = rules.convention == "per_unit" and roles.measures[0].exposure is not None
    if of_rates and not settings.per and actual > 10 * exposure:
        message = f"The rates average {figure(actual / exposure)} events for each unit of exposure. {remedy}."
        return [Issue(Code.UNIT_OF_RATE, where, f"{message} If they are per unit, {settings.remedy('per', '1')}.")]
    too_few = (settings.per or 1) > 1 and actual > 30 * max(expected, 1)
    if too_few:
        remedy = f"per applies to them too. If they are per unit, multiply base_rate by {figure(settings.per or 1, 10)}"
    if roles.base_rate is not None and (too_few or 30 * actual < expected):
        message = f"The base rates expect {figure(expected)} events, against {figure(actual)} in the data. {remedy}."
        return [warning(Code.UNIT_OF_RATE, where, message)]
    return []


def _cell_message(name: str, shown: Callable[[int], str], ending: str, row: int) -> str:
    return f"{name} is {shown(row)}{ending}"
