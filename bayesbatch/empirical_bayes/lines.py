"""Each segment's own straight line through its periods, by weighted least squares."""

from dataclasses import dataclass

import numpy as np

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.evidence import Cells
from bayesbatch.numerics.groups import Groups, quotient


@dataclass(frozen=True)
class Lines:
    """By segment. Time is counted in periods from the latest, and each line passes through (`time`, `value`)."""

    weight: Floats
    time: Floats
    value: Floats
    slope: Floats
    leverage: Floats
    """Σ w (t − time)²: the weight behind the slope. It is 0 for a segment with one period."""
    periods: Floats
    squares: Floats
    """Σ w × residual²."""

    @classmethod
    def through(cls, cells: Cells, segments: int, decay: Floats | None = None) -> "Lines":
        """The lines, with each period's weights multiplied by its `decay`."""
        assert cells.periods.times is not None
        owner = Groups(cells.segment, segments)
        weight = cells.exposure if decay is None else cells.exposure * decay[cells.period]
        time = (cells.periods.times - cells.periods.times.max())[cells.period]
        value = quotient(cells.statistic, cells.exposure)
        periods = owner.total(weight > 0)
        mean_time, mean_value = owner.mean(time, weight), owner.mean(value, weight)
        time, value = time - owner.each(mean_time), value - owner.each(mean_value)
        leverage = owner.total(weight * time**2) * (periods > 1)
        slope = quotient(owner.total(weight * time * value), leverage)
        squares = owner.total(weight * (value - owner.each(slope) * time) ** 2)
        return cls(owner.total(weight), mean_time, mean_value, slope, leverage, periods, squares)

    def take(self, segments: Ints) -> "Lines":
        return Lines(*(np.take(each, segments) for each in vars(self).values()))
