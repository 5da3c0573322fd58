"""Turns a row's value and exposure into a total. This is the one place where the convention is applied."""

from dataclasses import dataclass

import numpy as np

from bayesbatch.core import limits
from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Measure
from bayesbatch.families import Family


@dataclass(frozen=True)
class Rules:
    """How rows are to be read. With no family or no convention, only what holds for any table is checked."""

    settings: Settings
    family: Family | None
    convention: str | None
    by_period: bool = False
    """Whether each segment's periods are kept apart."""
    needs_periods: bool = False
    """Whether every row must have its period."""


def usable(values: Floats) -> Bools:
    """Mask of the values that are neither NaN nor too large to sum and square."""
    return np.abs(values) <= limits.LARGEST_NUMBER


@dataclass(frozen=True)
class Figures:
    """Each row's value, exposure and total. They are meaningless in a row with a bad cell."""

    value: Floats
    exposure: Floats
    total: Floats

    @classmethod
    def of(cls, batch: Batch, measure: Measure, rules: Rules) -> "Figures":
        value = batch.numbers[measure.value].values
        if measure.exposure is None:
            return cls(value, np.ones(len(batch)), value)
        exposure = batch.numbers[measure.exposure].values
        with np.errstate(all="ignore"):
            if rules.settings.standard_error:
                exposure = 1 / exposure**2
            total = np.where(exposure == 0, 0.0, exposure * value) if rules.convention == "per_unit" else value
        return cls(value, exposure, total)

    def by_row(self) -> Floats:
        """An array of shape (rows, 3): 1, the exposure and the total. An unreadable figure counts as 0."""
        columns = np.column_stack([np.ones(len(self.value)), self.exposure, self.total])
        return np.where(np.abs(columns) <= limits.LARGEST_NUMBER**2, columns, 0.0)

    def tally(self, mask: Bools | None = None) -> Floats:
        """The number of rows, their exposure and their total, over the masked rows or all."""
        with np.errstate(all="ignore"):
            quick = np.array([len(self.value), self.exposure.sum(), self.total.sum()])
        if mask is None and usable(quick).all():
            return quick
        chosen = self if mask is None else Figures(self.value[mask], self.exposure[mask], self.total[mask])
        tally: Floats = chosen.by_row().sum(axis=0)
        return tally
