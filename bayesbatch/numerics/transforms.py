"""Monotone functions of a parameter: the quantities that can be reported, and that a prior can describe."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.distributions import Beta, Distribution, Gamma, Normal, Pareto
from bayesbatch.numerics.points import LogitPoint, LogPoint, Point
from bayesbatch.numerics.special import floats, quietly


class Transform(ABC):
    """From a parameter to a quantity."""

    rising: ClassVar[bool] = True

    @abstractmethod
    def forward(self, parameter: Point) -> Point: ...

    @abstractmethod
    def inverse(self, quantity: Point) -> Point:
        """The parameter. A quantity beyond its range gives the nearer end of the parameter's."""

    @abstractmethod
    def log_slope(self, parameter: Point) -> Floats:
        """log |d quantity / d parameter|."""

    def moments(self, distribution: Distribution) -> tuple[Floats, Floats]:
        """The quantity's mean and sd when the parameter has its conjugate distribution. NaN where there is none."""
        raise TypeError(f"{self} has no closed form for {distribution.name}")

    def matching(self, kind: type[Distribution], mean: Floats, sd: Floats) -> Distribution:
        """The conjugate distribution under which the quantity has this mean and sd."""
        raise TypeError(f"{self} has no closed form for {kind.name}")


@dataclass(frozen=True)
class Multiple(Transform):
    """factor × parameter, for a positive factor."""

    factor: float

    def forward(self, parameter: Point) -> Point:
        return parameter if self.factor == 1 else LogPoint(parameter.log + np.log(self.factor))

    def inverse(self, quantity: Point) -> Point:
        return quantity if self.factor == 1 else Point(quantity.value / self.factor)

    def log_slope(self, parameter: Point) -> Floats:
        return floats(np.log(self.factor))

    def moments(self, distribution: Distribution) -> tuple[Floats, Floats]:
        mean, sd = distribution.moments()
        return mean * self.factor, sd * self.factor

    def matching(self, kind: type[Distribution], mean: Floats, sd: Floats) -> Distribution:
        assert issubclass(kind, Gamma | Beta | Normal | Pareto)
        return kind.matching(mean / self.factor, sd / self.factor)


IDENTITY = Multiple(1.0)


@dataclass(frozen=True)
class Reciprocal(Transform):
    """factor / parameter. Of a gamma variable, this is an inverse gamma."""

    factor: float
    rising = False

    def forward(self, parameter: Point) -> Point:
        return LogPoint(np.log(self.factor) - LogPoint.locate(parameter))

    def inverse(self, quantity: Point) -> Point:
        return self.forward(quantity)

    def log_slope(self, parameter: Point) -> Floats:
        return floats(np.log(self.factor) - 2 * parameter.log)

    @quietly
    def moments(self, distribution: Distribution) -> tuple[Floats, Floats]:
        assert isinstance(distribution, Gamma)
        shape = distribution.shape
        mean = distribution.where_proper(self.factor * distribution.rate / (shape - 1), shape > 1)
        return mean, distribution.where_proper(mean / np.sqrt(shape - 2), shape > 2)

    @quietly
    def matching(self, kind: type[Distribution], mean: Floats, sd: Floats) -> Distribution:
        shape = (mean / sd) ** 2 + 2
        return Gamma(shape, mean * (shape - 1) / self.factor)


@dataclass(frozen=True)
class OddsAgainst(Transform):
    """factor × (1 − parameter) / parameter. Of a beta variable, this is a beta prime."""

    factor: float
    rising = False

    def forward(self, parameter: Point) -> Point:
        return LogPoint(np.log(self.factor) - LogitPoint.locate(parameter))

    def inverse(self, quantity: Point) -> Point:
        return LogitPoint(np.log(self.factor) - LogPoint.locate(quantity))

    def log_slope(self, parameter: Point) -> Floats:
        return floats(np.log(self.factor) - 2 * parameter.log)

    @quietly
    def moments(self, distribution: Distribution) -> tuple[Floats, Floats]:
        assert isinstance(distribution, Beta)
        alpha = distribution.alpha
        mean = distribution.where_proper(self.factor * distribution.beta / (alpha - 1), alpha > 1)
        return mean, distribution.where_proper(np.sqrt(mean * (mean + self.factor) / (alpha - 2)), alpha > 2)

    @quietly
    def matching(self, kind: type[Distribution], mean: Floats, sd: Floats) -> Distribution:
        alpha = mean * (mean + self.factor) / sd**2 + 2
        return Beta(alpha, mean * (alpha - 1) / self.factor)


@dataclass(frozen=True)
class Exponentiated(Transform):
    """exp(parameter + shift). Of a normal variable, this is a lognormal."""

    shift: float

    def forward(self, parameter: Point) -> Point:
        return LogPoint(parameter.value + self.shift)

    def inverse(self, quantity: Point) -> Point:
        return Point(LogPoint.locate(quantity) - self.shift)

    def log_slope(self, parameter: Point) -> Floats:
        return parameter.value + self.shift

    @quietly
    def moments(self, distribution: Distribution) -> tuple[Floats, Floats]:
        centre, spread = distribution.moments()
        mean = np.exp(centre + self.shift + spread**2 / 2)
        return mean, mean * np.sqrt(np.expm1(spread**2))

    @quietly
    def matching(self, kind: type[Distribution], mean: Floats, sd: Floats) -> Distribution:
        variance = np.log1p((sd / mean) ** 2)
        return Normal(np.log(mean) - self.shift - variance / 2, np.sqrt(variance))
