"""The four conjugate distributions, each with a parameter value for every segment.

Parameters that make no distribution (a rate of 0) are allowed: `proper` is false there, and every figure is NaN.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.numerics.points import Landmark, LogitPoint, LogPoint, Point, as_point, pick
from bayesbatch.numerics.quantiles import beta_log_odds, gamma_quantile
from bayesbatch.numerics.special import (
    LOG_ROOT_TWO_PI,
    HalfDeviance,
    Rows,
    beta_tail,
    floats,
    gamma_tail,
    log_peak_mass,
    quietly,
)


@dataclass(frozen=True, eq=False)
class Parameterised:
    """Fields that are arrays over segments. A single number stands for every segment."""

    def __post_init__(self) -> None:
        for name, value in self.parameters.items():
            object.__setattr__(self, name, floats(value))

    @property
    def parameters(self) -> dict[str, Floats]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def take(self, rows: Rows) -> Self:
        return type(self)(*(pick(values, rows) for values in self.parameters.values()))


class Density(ABC):
    """A prior's shape, which is all that numerical integration needs."""

    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def limits(self) -> tuple[Floats, Floats]:
        """The ends of the support."""
        return floats(self.support[0]), floats(self.support[1])

    @abstractmethod
    def take(self, rows: Rows) -> Self: ...

    @abstractmethod
    def log_kernel(self, point: Point) -> Floats:
        """The log density inside the support, up to a constant. It exists for an improper density too."""

    @abstractmethod
    def landmarks(self) -> list[Landmark]:
        """Where its peaks are."""


class Distribution(Parameterised, Density):
    """A distribution with closed forms."""

    name: ClassVar[str]

    @property
    @abstractmethod
    def proper(self) -> Bools: ...

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation."""

    @abstractmethod
    def quantile_point(self, probability: float) -> Point: ...

    @abstractmethod
    def tail(self, point: Point, *, upper: bool = False) -> Floats:
        """P(X ≤ point), or P(X > point)."""

    @abstractmethod
    def log_constant(self) -> Floats:
        """What `log_kernel` lacks of the log density."""

    def quantile(self, probability: float) -> Floats:
        return self.quantile_point(probability).value

    def cdf(self, values: Point | ArrayLike) -> Floats:
        return self.tail(as_point(values))

    def survival(self, values: Point | ArrayLike) -> Floats:
        return self.tail(as_point(values), upper=True)

    @quietly
    def log_density(self, values: Point | ArrayLike) -> Floats:
        """The log density, inside the support."""
        return self.log_kernel(as_point(values)) + self.where_proper(self.log_constant())

    def where(self, kept: Bools, other: "Distribution") -> Self:
        """Its own parameters where `kept`, and another's of the same kind elsewhere."""
        pairs = zip(self.parameters.values(), other.parameters.values(), strict=True)
        return type(self)(*(np.where(kept, *pair) for pair in pairs))

    def where_proper(self, values: ArrayLike, also: Bools | bool = True) -> Floats:
        return np.where(self.proper & also, values, np.nan)


@dataclass(frozen=True, eq=False)
class Gamma(Distribution):
    """Density proportional to x^(shape − 1)·exp(−rate·x)."""

    shape: Floats
    rate: Floats
    name = "gamma"
    support = (0.0, np.inf)

    @classmethod
    @quietly
    def matching(cls, mean: Floats, sd: Floats) -> "Gamma":
        return cls((mean / sd) ** 2, mean / sd / sd)

    @property
    def proper(self) -> Bools:
        return (self.shape > 0) & (self.rate > 0)

    @quietly
    def moments(self) -> tuple[Floats, Floats]:
        return self.where_proper(self.shape / self.rate), self.where_proper(np.sqrt(self.shape) / self.rate)

    @quietly
    def quantile_point(self, probability: float) -> Point:
        return Point(self.where_proper(gamma_quantile(self.shape, probability) / self.rate))

    @quietly
    def tail(self, point: Point, *, upper: bool = False) -> Floats:
        return self.where_proper(gamma_tail(self.shape, point.value * self.rate, upper=upper))

    @quietly
    def log_kernel(self, point: Point) -> Floats:
        kernel = -HalfDeviance(self.shape, self.rate).at(point.log)
        if not self.rate.all():
            kernel = np.where(self.rate == 0, self.shape * point.log, kernel)
        return kernel - point.log

    @quietly
    def log_constant(self) -> Floats:
        return log_peak_mass(self.shape) + np.log(self.shape)

    @quietly
    def landmarks(self) -> list[Landmark]:
        centre = np.log(self.shape / self.rate)
        return [Landmark(LogPoint(centre), centre - np.log(np.maximum(self.shape, 1)) / 2)]


@dataclass(frozen=True, eq=False)
class Beta(Distribution):
    """Density proportional to x^(alpha − 1)·(1 − x)^(beta − 1)."""

    alpha: Floats
    beta: Floats
    name = "beta"
    support = (0.0, 1.0)

    @classmethod
    @quietly
    def matching(cls, mean: Floats, sd: Floats) -> "Beta":
        size = mean * (1 - mean) / sd**2 - 1
        return cls(mean * size, (1 - mean) * size)

    @property
    def proper(self) -> Bools:
        return (self.alpha > 0) & (self.beta > 0)

    @quietly
    def moments(self) -> tuple[Floats, Floats]:
        size = self.alpha + self.beta
        mean = self.where_proper(self.alpha / size)
        return mean, np.sqrt(mean * (self.beta / size) / (size + 1))

    def quantile_point(self, probability: float) -> Point:
        return LogitPoint(beta_log_odds(self.alpha, self.beta, probability))

    def tail(self, point: Point, *, upper: bool = False) -> Floats:
        if upper:
            return self.where_proper(beta_tail(self.beta, self.alpha, point.complement, point.value))
        return self.where_proper(beta_tail(self.alpha, self.beta, point.value, point.complement))

    @quietly
    def log_kernel(self, point: Point) -> Floats:
        size = self.alpha + self.beta
        fall = HalfDeviance(self.alpha, size).at(point.log) + HalfDeviance(self.beta, size).at(point.log_complement)
        return -fall - point.log - point.log_complement

    @quietly
    def log_constant(self) -> Floats:
        size = self.alpha + self.beta
        peaks = log_peak_mass(self.alpha) + log_peak_mass(self.beta) - log_peak_mass(size)
        return peaks + np.log(self.alpha / size * self.beta)

    @quietly
    def landmarks(self) -> list[Landmark]:
        centre = LogitPoint(np.log(self.alpha / self.beta))
        return [Landmark(centre, centre.log_slope + np.log(np.minimum(1 / self.alpha + 1 / self.beta, 1)) / 2)]


@dataclass(frozen=True, eq=False)
class Normal(Distribution):
    """The normal distribution. An infinite sd is the flat density."""

    mean: Floats
    sd: Floats
    name = "normal"

    @classmethod
    def matching(cls, mean: Floats, sd: Floats) -> "Normal":
        return cls(mean, sd)

    @property
    def proper(self) -> Bools:
        return np.isfinite(self.mean) & np.isfinite(self.sd) & (self.sd > 0)

    def moments(self) -> tuple[Floats, Floats]:
        return self.where_proper(self.mean), self.where_proper(self.sd)

    @quietly
    def quantile_point(self, probability: float) -> Point:
        return Point(self.where_proper(self.mean + self.sd * special.ndtri(probability)))

    @quietly
    def tail(self, point: Point, *, upper: bool = False) -> Floats:
        score = (point.value - self.mean) / self.sd
        return self.where_proper(special.ndtr(-score if upper else score))

    @quietly
    def log_kernel(self, point: Point) -> Floats:
        return floats(-0.5 * np.where(np.isinf(self.sd), 0.0, (point.value - self.mean) / self.sd) ** 2)

    @quietly
    def log_constant(self) -> Floats:
        return floats(-np.log(self.sd) - LOG_ROOT_TWO_PI)

    @quietly
    def landmarks(self) -> list[Landmark]:
        return [Landmark(Point(self.mean), np.log(self.sd))]


@dataclass(frozen=True, eq=False)
class Pareto(Distribution):
    """Density proportional to x^(−shape − 1), from `minimum` upward."""

    shape: Floats
    minimum: Floats
    name = "pareto"

    def limits(self) -> tuple[Floats, Floats]:
        return self.minimum, floats(np.inf)

    @classmethod
    @quietly
    def matching(cls, mean: Floats, sd: Floats) -> "Pareto":
        shape = 1 + np.hypot(1, mean / sd)
        return cls(shape, mean * (1 - 1 / shape))

    @property
    def proper(self) -> Bools:
        return (self.shape > 0) & (self.minimum > 0)

    @quietly
    def moments(self) -> tuple[Floats, Floats]:
        mean = self.where_proper(self.minimum * self.shape / (self.shape - 1), self.shape > 1)
        return mean, self.where_proper(mean / np.sqrt(self.shape * (self.shape - 2)), self.shape > 2)

    @quietly
    def quantile_point(self, probability: float) -> Point:
        return LogPoint(self.where_proper(np.log(self.minimum) - np.log1p(-probability) / self.shape))

    @quietly
    def tail(self, point: Point, *, upper: bool = False) -> Floats:
        exponent = -self.shape * np.maximum(LogPoint.locate(point) - np.log(self.minimum), 0)
        return self.where_proper(np.exp(exponent) if upper else -np.expm1(exponent))

    @quietly
    def log_kernel(self, point: Point) -> Floats:
        return -self.shape * (point.log - np.log(np.where(self.minimum > 0, self.minimum, 1))) - point.log

    @quietly
    def log_constant(self) -> Floats:
        return np.log(self.shape)

    @quietly
    def landmarks(self) -> list[Landmark]:
        return [Landmark(Point(self.minimum), np.log(self.minimum / np.maximum(self.shape, 1)))]
