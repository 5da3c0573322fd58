"""Values held by an unbounded coordinate, so that their logarithms survive where the values underflow."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.special import Rows, floats, quietly


def pick(values: Floats, rows: Rows) -> Floats:
    """Some segments' entries. A single number stands for every segment."""
    return values[rows] if values.ndim else values


class Point:
    """Values on the whole line, which are their own coordinate. Each other form is worked out when first asked for."""

    reach = 1e100
    """The largest coordinate at which a density can still be worked out."""

    def __init__(self, coordinate: ArrayLike) -> None:
        self.coordinate = floats(coordinate)

    @classmethod
    def locate(cls, point: "Point") -> Floats:
        """The coordinate of the same values on this scale. Those beyond its range go to the nearer end."""
        return point.value

    @classmethod
    def grain(cls, coordinate: Floats) -> Floats:
        """The least step in the coordinate that changes the value."""
        return floats(np.spacing(np.maximum(np.abs(coordinate), 1e-280 if cls is Point else 1)))

    def take(self, rows: Rows) -> Self:
        return type(self)(pick(self.coordinate, rows))

    @cached_property
    def value(self) -> Floats:
        return self.coordinate

    @cached_property
    def sign(self) -> Floats:
        return floats(np.sign(self.value))

    @cached_property
    @quietly
    def log(self) -> Floats:
        """The logarithm of the value's size."""
        return floats(np.log(np.abs(self.value)))

    @cached_property
    def complement(self) -> Floats:
        """1 − value."""
        return floats(1 - self.value)

    @cached_property
    @quietly
    def log_complement(self) -> Floats:
        return floats(np.log1p(-np.minimum(self.value, 1)))

    @property
    def log_slope(self) -> Floats:
        """The logarithm of d value / d coordinate."""
        return floats(0.0)


class LogPoint(Point):
    """Positive values, held by their logarithm."""

    reach = 1e7

    @classmethod
    def locate(cls, point: Point) -> Floats:
        return np.where(point.sign < 0, -np.inf, point.log)

    @cached_property
    @quietly
    def value(self) -> Floats:
        return floats(np.exp(self.coordinate))

    @cached_property
    def sign(self) -> Floats:
        return floats(1.0)

    @cached_property
    def log(self) -> Floats:
        return self.coordinate

    @property
    def log_slope(self) -> Floats:
        return self.log


class NegativePoint(LogPoint):
    """Negative values, held as −log(−value), which rises with them."""

    @classmethod
    def locate(cls, point: Point) -> Floats:
        return np.where(point.sign > 0, np.inf, -point.log)

    @cached_property
    @quietly
    def value(self) -> Floats:
        return floats(-np.exp(self.log))

    @cached_property
    def sign(self) -> Floats:
        return floats(-1.0)

    @cached_property
    def log(self) -> Floats:
        return floats(-self.coordinate)


class LogitPoint(LogPoint):
    """Values between 0 and 1, held by their log-odds."""

    @classmethod
    def locate(cls, point: Point) -> Floats:
        return floats(LogPoint.locate(point) - point.log_complement)

    @cached_property
    def value(self) -> Floats:
        return floats(special.expit(self.coordinate))

    @cached_property
    def complement(self) -> Floats:
        return floats(special.expit(-self.coordinate))

    @cached_property
    @quietly
    def _log_larger(self) -> Floats:
        return floats(-np.log1p(np.exp(-np.abs(self.coordinate))))

    @cached_property
    def log(self) -> Floats:
        return floats(np.minimum(self.coordinate, 0) + self._log_larger)

    @cached_property
    def log_complement(self) -> Floats:
        return floats(self._log_larger - np.maximum(self.coordinate, 0))

    @property
    def log_slope(self) -> Floats:
        return self.log + self.log_complement


def as_point(values: Point | ArrayLike) -> Point:
    return values if isinstance(values, Point) else Point(values)


def scale_for(lower: float, upper: float) -> type[Point]:
    """The scale that stretches an end at 0, or ends at 0 and 1, out to infinity."""
    if lower >= 0:
        return LogitPoint if upper == 1 else LogPoint
    return NegativePoint if upper <= 0 else Point


class Landmark(NamedTuple):
    """A place where a density may have a peak, and the logarithm of that peak's rough width in the value's units."""

    point: Point
    log_width: Floats


@quietly
def survey(lower: float, upper: float, *, nearest: float, farthest: float) -> Floats:
    """Ascending values inside a range: evenly across it, and in even ratios from 0 and from each finite end.

    They avoid round numbers, at which a formula such as (exp(x) − 1)/x may have a harmless hole.
    """
    span = min(max(upper - lower, 1e-200), 1.0)
    steps = np.geomspace(nearest * span, farthest, round(80 * np.log10(farthest / nearest / span))) * (np.pi / 3)
    origins = [each for each in (lower, 0.0, upper) if abs(each) < Point.reach]
    values = [origin + side * steps for origin in origins for side in (-1, 1)]
    if upper - lower < farthest:
        values.append(lower + (upper - lower) * (np.arange(2000) + 1 / np.pi) / 2000)
    found = np.unique(np.concatenate(values))
    return floats(found[(found > lower + nearest * span) & (found < upper - nearest * span)])


def plainest(values: Floats) -> float:
    """Of some places where a formula fails, the one nearest to 1 in size, which reads best in a message."""
    return float(values[np.abs(np.abs(values) - 1).argmin()])
