"""Counts of events in time, or in any other exposure."""

from types import MappingProxyType

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families.base import COUNT_NAMES, Family, Likelihood
from bayesbatch.families.conjugate import NaturalConjugate
from bayesbatch.families.help import Example, Help
from bayesbatch.numerics.distributions import Distribution, Gamma
from bayesbatch.numerics.marginal import GammaMarginal
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.predictive import NegativeBinomial
from bayesbatch.numerics.special import HalfDeviance, floats, gamma_tail, log_peak_mass, quietly
from bayesbatch.numerics.transforms import IDENTITY


class GammaPoisson(NaturalConjugate):
    """A gamma prior on the rate. Totals are then negative binomial."""

    likelihood_of_priors = GammaMarginal
    kind = Gamma
    jeffreys = Gamma(floats(0.5), floats(0))

    def from_kernel(self, eta: Floats, tau: Floats) -> Gamma:
        return Gamma(eta, tau)

    def to_kernel(self, distribution: Distribution) -> tuple[Floats, Floats]:
        shape, rate = distribution.parameters.values()
        return shape, rate

    def increments(self, statistic: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        return statistic, exposure

    @quietly
    def sampling_cdf(self, statistic: Floats, exposure: Floats, parameter: Point) -> Floats:
        return np.where(statistic <= -1, 0.0, gamma_tail(statistic + 1, parameter.value * exposure, upper=True))

    def predictive(self, distribution: Distribution, exposure: Floats) -> NegativeBinomial:
        return NegativeBinomial(*self.to_kernel(distribution), exposure)


class Poisson(Family):
    """The total is Poisson with mean rate × exposure. Censored exponential lifetimes have the same likelihood."""

    name = "poisson"
    help = Help(
        usage="poisson",
        purpose="How often events happen: claims, failures, admissions.",
        likelihood="count ~ Poisson(rate × exposure)",
        row_meaning="events and their exposure; or status (1 failed, 0 still running) and time",
        conjugate_prior="gamma(shape, rate) on the rate, with shape = eta and rate = tau",
        propriety="eta > 0 and tau > 0",
        log_partition="theta = log(rate) and A(theta) = exp(theta)",
    )
    example = Example(
        "poisson",
        "gamma(shape=8, rate=100)",
        (40, 900),
        lambda random, size: random.gamma(8, 1 / 100, size),
        lambda random, rate, exposure: floats(random.poisson(rate * exposure)),
    )

    value_names = COUNT_NAMES
    counts = True
    parameter = "rate"
    labels = MappingProxyType({"rate": "{value} per unit of {exposure}"})
    domain = mean_range = (0.0, np.inf)
    mean = IDENTITY
    link = "log"
    conjugate = GammaPoisson()

    def variance(self, mean: Floats) -> Floats:
        return mean

    def log_likelihood(self, sums: SufficientStatistics) -> Likelihood:
        events = HalfDeviance(sums.statistic, sums.exposure)
        return Likelihood(log_peak_mass(sums.statistic), lambda rate, rows: -events.at(rate.log, rows))

    def landmarks(self, sums: SufficientStatistics) -> list[Landmark]:
        return Gamma(sums.statistic + 0.5, sums.exposure).landmarks()
