"""Counts that vary more than Poisson counts do."""

from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import ClassVar

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families.base import COUNT_NAMES, EXPOSURE_NAMES, Family, Likelihood
from bayesbatch.families.binomial import two_outcomes
from bayesbatch.families.conjugate import NaturalConjugate
from bayesbatch.families.help import Example, Help
from bayesbatch.numerics.distributions import Beta, Distribution
from bayesbatch.numerics.marginal import BetaMarginal
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.predictive import BetaNegativeBinomial
from bayesbatch.numerics.special import beta_tail, floats, quietly
from bayesbatch.numerics.transforms import OddsAgainst


@dataclass(frozen=True)
class BetaOnFailures(NaturalConjugate):
    """A beta prior on the probability. Totals are then beta negative binomial."""

    size: float
    likelihood_of_priors = BetaMarginal
    kind = Beta
    statistic_rises = False
    jeffreys = Beta(floats(0), floats(0.5))

    def from_kernel(self, eta: Floats, tau: Floats) -> Beta:
        return Beta(self.size * tau + 1, eta)

    def to_kernel(self, distribution: Distribution) -> tuple[Floats, Floats]:
        alpha, beta = distribution.parameters.values()
        return beta, (alpha - 1) / self.size

    def increments(self, statistic: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        return self.size * exposure, statistic

    def sampling_cdf(self, statistic: Floats, exposure: Floats, parameter: Point) -> Floats:
        inside = beta_tail(self.size * exposure, statistic + 1, parameter.value, parameter.complement)
        return np.where(statistic <= -1, 0.0, inside)

    def predictive(self, distribution: Distribution, exposure: Floats) -> BetaNegativeBinomial:
        alpha, beta = distribution.parameters.values()
        return BetaNegativeBinomial(alpha, beta, self.size * exposure)


class NegativeBinomial(Family):
    """The total counts the failures before size × exposure successes, so one unit has mean size·(1 − p)/p."""

    name = "negative_binomial"
    required: ClassVar[tuple[str, ...]] = ("size",)
    help = Help(
        usage="negative_binomial(size=r)",
        purpose="Counts from 0 that cluster, with a known size: visits per patient, claims per policy.",
        likelihood="count ~ NegativeBinomial(size × observations, probability), with mean size × (1 − p) / p for each",
        row_meaning="a count from 0, and how many observations it covers",
        conjugate_prior="beta(alpha, beta) on the probability, with alpha = size × tau + 1 and beta = eta",
        propriety="eta > 0 and tau > −1/size",
        log_partition="theta = log(1 − p) and A(theta) = −size × log(1 − exp(theta))",
    )
    example = Example(
        "negative_binomial(size=3)",
        "beta(alpha=31, beta=20)",
        (5, 60),
        lambda random, size: random.beta(31, 20, size),
        lambda random, chance, exposure: floats(random.negative_binomial(3 * exposure, chance)),
    )

    value_names = COUNT_NAMES
    exposure_names = (*EXPOSURE_NAMES, "observations")
    counts = True
    parameter = "probability"
    labels = MappingProxyType({"mean": "{value} per unit of {exposure}", "probability": "probability behind {value}"})
    domain = (0.0, 1.0)
    mean_range = (0.0, np.inf)
    link = "log"

    def __init__(self, size: float = 1.0) -> None:
        self.size = size
        self.mean = OddsAgainst(size)
        self.conjugate: BetaOnFailures = BetaOnFailures(size)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 + mean / self.size)

    @quietly
    def log_likelihood(self, sums: SufficientStatistics) -> Likelihood:
        successes, failures = self.conjugate.increments(sums.statistic, sums.exposure)
        unordered = two_outcomes(successes, failures)
        return replace(unordered, constant=unordered.constant - np.log1p(failures / successes))

    def landmarks(self, sums: SufficientStatistics) -> list[Landmark]:
        return self.conjugate.update(self.conjugate.jeffreys, sums.statistic, sums.exposure).landmarks()
