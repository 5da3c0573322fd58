"""Each segment's own straight line through its periods, by weighted least squares."""

from dataclasses import dataclass

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.experience import PERIOD, SEGMENT, Experience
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
    def through(cls, experience: Experience, half_life: float | None = None) -> "Lines":
        """The lines, with each period's weight decayed."""
        calendar, period = experience.periods, experience[PERIOD]
        assert calendar and calendar.times is not None
        owner = Groups(experience[SEGMENT], len(experience))
        weight, time = (
            experience["weight"] * calendar.decay(half_life)[period],
            calendar.times[period] - calendar.times[-1],
        )
        value = quotient(experience["statistic"], experience["weight"])
        periods = owner.total(weight > 0)
        mean_time, mean_value = owner.mean(time, weight), owner.mean(value, weight)
        time, value = time - owner.each(mean_time), value - owner.each(mean_value)
        leverage = owner.total(weight * time**2) * (periods > 1)
        slope = quotient(owner.total(weight * time * value), leverage)
        squares = owner.total(weight * (value - owner.each(slope) * time) ** 2)
        return cls(owner.total(weight), mean_time, mean_value, slope, leverage, periods, squares)

    def take(self, segments: Ints | slice) -> "Lines":
        return Lines(*(each[segments] for each in vars(self).values()))
