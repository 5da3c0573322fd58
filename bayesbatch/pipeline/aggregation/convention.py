"""Turns a row's value and exposure into a total. This is the one place where the convention is applied."""

from dataclasses import dataclass, field

import numpy as np

from bayesbatch.core import limits
from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.experience import Columns
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Measure
from bayesbatch.families import Family


@dataclass(frozen=True)
class Rules:
    """How rows are to be read. With no family or no convention, only what holds for any table is checked."""

    settings: Settings
    family: Family | None
    convention: str | None
    needs_periods: bool = False
    """Whether every row must have its period."""
    prior_columns: tuple[str, ...] = ()
    """The columns by which a table of priors is matched."""

    @property
    def per(self) -> float:
        """The exposure that a rate is for."""
        return self.settings.per or 1.0


def usable(values: Floats) -> Bools:
    """Mask of the values that are neither NaN nor too large to sum and square."""
    return np.abs(values) <= limits.LARGEST_NUMBER


@dataclass(frozen=True)
class Figures:
    """Each row's value, exposure and total. They are meaningless in a row with a bad cell."""

    value: Floats
    exposure: Floats
    total: Floats
    extras: Columns = field(default_factory=dict)
    """Further figures to be summed for each segment: `imputed`, `excess`, `claim_counts`, or `rows` if not 1 each."""

    @classmethod
    def of(cls, batch: Batch, measure: Measure, rules: Rules) -> "Figures":
        value = batch.numbers[measure.value].values
        if measure.exposure is None:
            return cls(value, np.ones(len(batch)), value / rules.per if rules.convention == "per_unit" else value)
        exposure = batch.numbers[measure.exposure].values
        with np.errstate(all="ignore"):
            if rules.settings.standard_error:
                exposure = 1 / exposure**2
            total = value
            if rules.convention == "per_unit":
                total = np.where(exposure == 0, 0.0, exposure * value) / rules.per
        return cls(value, exposure, total)

    def tally(self, mask: Bools | None = None) -> Floats:
        """The number of rows, their exposure and their total, over the masked rows or all. Bad figures count as 0."""
        chosen = slice(None) if mask is None else np.flatnonzero(mask)
        exposure, total = self.exposure[chosen], self.total[chosen]
        return np.array([len(total), _sum_of_readable(exposure), _sum_of_readable(total)])


def _sum_of_readable(values: Floats) -> float:
    with np.errstate(all="ignore"):
        quick = values.sum()
    return float(quick if usable(quick) else values[np.abs(values) <= limits.LARGEST_NUMBER**2].sum())
