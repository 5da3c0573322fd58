"""Successes out of trials."""

from collections.abc import Iterator
from types import MappingProxyType

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.core.issues import Code
from bayesbatch.core.table import RowFault
from bayesbatch.families.base import Family, Likelihood
from bayesbatch.families.conjugate import NaturalConjugate
from bayesbatch.families.help import Example, Help
from bayesbatch.numerics.distributions import Beta, Distribution
from bayesbatch.numerics.marginal import BetaMarginal
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.predictive import BetaBinomial
from bayesbatch.numerics.special import HalfDeviance, beta_tail, floats, log_peak_mass, quietly
from bayesbatch.numerics.transforms import IDENTITY

_ROUNDING = 1e-12
"""A share of the trials so small that it can only be what adding up or multiplying left behind."""


def two_outcomes(successes: Floats, failures: Floats) -> Likelihood:
    """The binomial mass, as a function of the probability of success."""
    trials = successes + failures
    first, second = HalfDeviance(successes, trials), HalfDeviance(failures, trials)
    constant = log_peak_mass(successes) + log_peak_mass(failures) - log_peak_mass(trials)
    return Likelihood(
        constant, lambda chance, rows: -first.at(chance.log, rows) - second.at(chance.log_complement, rows)
    )


class BetaOnSuccesses(NaturalConjugate):
    """A beta prior on the probability. Totals are then beta-binomial."""

    likelihood_of_priors = BetaMarginal
    kind = Beta
    jeffreys = Beta(floats(0.5), floats(0.5))

    def from_kernel(self, eta: Floats, tau: Floats) -> Beta:
        return Beta(eta, tau - eta)

    def to_kernel(self, distribution: Distribution) -> tuple[Floats, Floats]:
        alpha, beta = distribution.parameters.values()
        return alpha, alpha + beta

    def increments(self, statistic: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        failures = exposure - statistic
        return statistic, np.where(failures < np.minimum(_ROUNDING * exposure, 0.5), 0.0, failures)

    def greatest_statistic(self, exposure: Floats) -> Floats:
        return exposure

    @quietly
    def sampling_cdf(self, statistic: Floats, exposure: Floats, parameter: Point) -> Floats:
        inside = beta_tail(exposure - statistic, statistic + 1, parameter.complement, parameter.value)
        return np.where(statistic <= -1, 0.0, np.where(statistic >= exposure, 1.0, inside))

    def predictive(self, distribution: Distribution, exposure: Floats) -> BetaBinomial:
        alpha, beta = distribution.parameters.values()
        return BetaBinomial(alpha, beta, exposure)


class Binomial(Family):
    """The total is binomial, and the exposure is its number of trials."""

    name = "binomial"
    help = Help(
        usage="binomial",
        purpose="What share of cases have an outcome: lapses, defects, readmissions.",
        likelihood="successes ~ Binomial(trials, probability)",
        row_meaning="successes and trials",
        conjugate_prior="beta(alpha, beta) on the probability, with alpha = eta and beta = tau − eta",
        propriety="0 < eta < tau",
        log_partition="theta = log(p / (1 − p)) and A(theta) = log(1 + exp(theta))",
    )
    example = Example(
        "binomial",
        "beta(alpha=6, beta=44)",
        (15, 400),
        lambda random, size: random.beta(6, 44, size),
        lambda random, chance, trials: floats(random.binomial(trials.astype(int), chance)),
    )

    value_names = ("successes", "count", "claims", "events", "value", "statistic")
    exposure_names = ("trials", "exposure", "weight")
    counts = True
    parameter = "probability"
    labels = MappingProxyType({"probability": "{value} as a share of {exposure}"})
    domain = mean_range = (0.0, 1.0)
    mean = IDENTITY
    link = "logit"
    conjugate: BetaOnSuccesses = BetaOnSuccesses()

    def row_faults(self, total: Floats, exposure: Floats) -> Iterator[RowFault]:
        yield from super().row_faults(total, exposure)
        message = (
            "{value_name} is {value} but {exposure_name} is {exposure}. Correct one of them. "
            "Under per_unit, the value is a proportion from 0 to 1."
        )
        yield RowFault(Code.COUNT_ABOVE_TRIALS, (total > exposure * (1 + _ROUNDING)) & (exposure > 0), message)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def log_likelihood(self, sums: SufficientStatistics) -> Likelihood:
        return two_outcomes(*self.conjugate.increments(sums.statistic, sums.exposure))

    def landmarks(self, sums: SufficientStatistics) -> list[Landmark]:
        return self.conjugate.update(self.conjugate.jeffreys, sums.statistic, sums.exposure).landmarks()
