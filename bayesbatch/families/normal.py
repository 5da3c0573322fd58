"""Measurements of either sign."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families.base import Family, Likelihood
from bayesbatch.families.conjugate import NaturalConjugate
from bayesbatch.families.help import Example, Help
from bayesbatch.numerics.distributions import Distribution, Normal
from bayesbatch.numerics.marginal import NormalMarginal
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.special import floats, quietly
from bayesbatch.numerics.transforms import IDENTITY, Transform


@dataclass(frozen=True)
class NormalNormal(NaturalConjugate):
    """A normal prior on the mean. Totals are then normal too."""

    unit_variance: float
    likelihood_of_priors = NormalMarginal
    kind = Normal
    jeffreys = Normal(floats(0), floats(np.inf))

    @quietly
    def from_kernel(self, eta: Floats, tau: Floats) -> Normal:
        return Normal(np.where(tau > 0, eta / tau, np.nan), np.sqrt(self.unit_variance / tau))

    @quietly
    def to_kernel(self, distribution: Distribution) -> tuple[Floats, Floats]:
        mean, sd = distribution.parameters.values()
        tau = self.unit_variance / sd**2
        return np.where(tau == 0, 0.0, mean * tau), tau

    def increments(self, statistic: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        """What data adds to mean / sd² and to 1 / sd², which are the normal's additive parameters."""
        return statistic / self.unit_variance, exposure / self.unit_variance

    def update(self, prior: Distribution, statistic: Floats, exposure: Floats) -> Normal:
        eta, tau = self.to_kernel(prior)
        return self.from_kernel(eta + statistic, tau + exposure)

    @quietly
    def sampling_cdf(self, statistic: Floats, exposure: Floats, parameter: Point) -> Floats:
        return self.from_kernel(statistic, exposure).survival(parameter)

    @quietly
    def predictive(self, distribution: Distribution, exposure: Floats) -> Normal:
        mean, sd = distribution.moments()
        return Normal(exposure * mean, np.sqrt(exposure * (self.unit_variance + exposure * sd**2)))


class NormalValues(Family):
    """The total of weight w is normal, with mean w × mean and variance w × `unit_variance`."""

    name = "normal"
    optional: ClassVar[tuple[str, ...]] = ("variance",)
    help = Help(
        usage="normal(variance=v)",
        purpose="The level of a measurement or a ratio. Without a variance, it is estimated within segments.",
        likelihood="total / weight ~ Normal(mean, variance / weight)",
        row_meaning="a value and its weight, or a value and its standard error",
        conjugate_prior="normal(mean, sd) on the mean, with mean = eta / tau and sd² = variance / tau",
        propriety="tau > 0",
        log_partition="theta = mean / variance and A(theta) = variance × theta² / 2",
    )
    example = Example(
        "normal(variance=400)",
        "normal(mean=65, sd=5)",
        (3, 80),
        lambda random, size: random.normal(65, 5, size),
        lambda random, mean, weight: np.round(random.normal(mean * weight, 20 * np.sqrt(weight)), 1),
    )

    value_names = ("value", "amount", "statistic")
    exposure_names = ("weight", "exposure", "trials")
    parameter = "mean"
    labels = MappingProxyType({"mean": "{value} per unit of {exposure}"})
    mean: Transform = IDENTITY
    link = "identity"

    def __init__(self, unit_variance: float = np.nan) -> None:
        self.unit_variance = unit_variance
        self.conjugate: NormalNormal = NormalNormal(unit_variance)

    @property
    def arguments(self) -> Mapping[str, float | str]:
        return super().arguments if self.required or self.estimates_variance else {"variance": self.unit_variance}

    @property
    def estimates_variance(self) -> bool:
        return bool(np.isnan(self.unit_variance))

    def with_variance(self, variance: float) -> Family:
        return NormalValues(float(variance))

    def variance(self, mean: Floats) -> Floats:
        return np.full(np.shape(mean), self.unit_variance)

    @quietly
    def log_likelihood(self, sums: SufficientStatistics) -> Likelihood:
        average = self.conjugate.from_kernel(sums.statistic, sums.exposure)
        return Likelihood(average.log_constant(), lambda mean, rows: average.take(rows).log_kernel(mean))

    def landmarks(self, sums: SufficientStatistics) -> list[Landmark]:
        return self.conjugate.from_kernel(sums.statistic, sums.exposure).landmarks()
