"""The distribution of each segment's parameter, before or after its data: one interface for every kind of prior."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families.base import Family, Likelihood
from bayesbatch.families.conjugate import Conjugate
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.predictive import count_quantile
from bayesbatch.numerics.propriety import Propriety
from bayesbatch.numerics.search import first_reaching
from bayesbatch.numerics.special import floats, quietly, together
from bayesbatch.numerics.transforms import IDENTITY, Transform


@dataclass(frozen=True, eq=False)
class ParameterDistribution(ABC):
    """A prior or a posterior, which reports on `quantity`. A figure that does not exist is NaN.

    Its arrays have an entry for each segment, or a single one that stands for them all. Where a method takes
    `rows`, its other arguments and its result have an entry for each of those segments.
    """

    family: Family
    quantity: Transform = field(default=IDENTITY, kw_only=True)

    @property
    def conjugate(self) -> Conjugate:
        """The family's conjugate prior, for code that is reached only where it has one."""
        assert self.family.conjugate
        return self.family.conjugate

    @property
    def closed_form(self) -> Distribution | None:
        """The conjugate distribution from which its quantiles are read, if there is one."""
        return None

    def about(self, quantity: Transform) -> Self:
        """The same distribution, reporting on another quantity."""
        return self if quantity == self.quantity else replace(self, quantity=quantity)

    @abstractmethod
    def updated(self, sums: SufficientStatistics, likelihood: Likelihood) -> "ParameterDistribution":
        """The posterior."""

    @property
    @abstractmethod
    def log_marginal(self) -> Floats:
        """Of a posterior, log m(y) less the likelihood's constant. It is −∞ for data that the prior rules out."""

    @property
    @abstractmethod
    def propriety(self) -> Propriety: ...

    @abstractmethod
    def parameters(self) -> dict[str, Floats]:
        """Its parameters, named as result columns are after `prior_` or `posterior_`."""

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """The quantity's mean and standard deviation."""

    @abstractmethod
    def parameter_quantile(self, probability: float, rows: Ints | None = None) -> Point: ...

    @abstractmethod
    def parameter_tail(self, point: Point, rows: Ints | None = None, *, upper: bool = False) -> Floats:
        """The chance that the parameter is at most a point, or above it."""

    @abstractmethod
    def parameter_density(self, point: Point) -> Floats:
        """The density of a distribution about one segment, at any number of points inside its support."""

    @abstractmethod
    def statistic_cdf(self, statistic: Floats, exposure: Floats, rows: Ints) -> Floats:
        """The predictive chance that some exposure gives at most this statistic."""

    def parameter_support(self) -> tuple[Floats, Floats]:
        return floats(self.family.domain[0]), floats(self.family.domain[1])

    @property
    def impossible(self) -> Bools:
        """Whether the prior ruled the data out."""
        return np.zeros((), bool)

    @property
    def inexact(self) -> Bools:
        return np.zeros((), bool)

    def credibility(self, sums: SufficientStatistics, estimate: Floats) -> Floats:
        """Of a prior, the weight that this data gets in the estimate, where that is a straight blend."""
        return floats(np.nan)

    def quantile(self, probability: float, rows: Ints | None = None) -> Floats:
        parameter = self.parameter_quantile(probability if self.quantity.rising else 1 - probability, rows)
        return self.quantity.forward(parameter).value

    def above(self, threshold: float | Floats) -> Floats:
        """The chance that the quantity exceeds a threshold."""
        return self.parameter_tail(self.quantity.inverse(Point(threshold)), upper=self.quantity.rising)

    @quietly
    def density(self, values: Floats) -> Floats:
        """The quantity's density, for a distribution about one segment."""
        point, (lower, upper) = self.quantity.inverse(Point(values)), self.parameter_support()
        found = self.parameter_density(point) * np.exp(-self.quantity.log_slope(point))
        outside = np.where(np.isnan(self.quantile(0.5)), np.nan, 0.0)
        return np.where((point.value > lower) & (point.value < upper), found, outside)

    @quietly
    def statistic_quantile(self, probability: float, exposure: Floats) -> Floats:
        """A predictive quantile of the statistic, by a search that starts from the nearest closed form."""
        family, conjugate = self.family, self.conjugate
        low, high, exposure = together(*(self.parameter_quantile(each).value for each in (0.16, 0.84)), exposure)
        nearest = conjugate.predictive(IDENTITY.matching(conjugate.kind, (low + high) / 2, (high - low) / 2), exposure)
        guess, step = nearest.quantile(probability), nearest.moments()[1] / 30
        guess = np.where(np.isnan(low) | ~(exposure > 0), np.nan, np.where(np.isfinite(guess), guess, exposure))
        step = np.where(step > 0, step, np.abs(guess) / 30)

        def cdf(statistic: Floats, rows: Ints) -> Floats:
            return self.statistic_cdf(statistic, exposure[rows], rows)

        if family.counts:
            return count_quantile(cdf, probability, guess, step, conjugate.greatest_statistic(exposure))
        near_enough = 1e-8 * min(probability, 1 - probability)
        return first_reaching(cdf, probability, guess, step, tolerance=1e-12, near_enough=near_enough)
