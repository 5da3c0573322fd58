"""Positive amounts, whose shape is typed or measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families.base import AMOUNT_NAMES, Family, Likelihood
from bayesbatch.families.conjugate import NaturalConjugate
from bayesbatch.families.help import Example, Help
from bayesbatch.numerics.distributions import Distribution, Gamma
from bayesbatch.numerics.marginal import GammaMarginal
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.predictive import BetaPrime
from bayesbatch.numerics.special import HalfDeviance, Rows, floats, gamma_tail, log_peak_mass, quietly
from bayesbatch.numerics.transforms import Reciprocal


@dataclass(frozen=True)
class GammaOnAmounts(NaturalConjugate):
    """A gamma prior on the rate, which is an inverse gamma on the mean. Totals are then beta prime."""

    shape: float
    likelihood_of_priors = GammaMarginal
    kind = Gamma
    statistic_rises = False
    jeffreys = Gamma(floats(0), floats(0))

    def from_kernel(self, eta: Floats, tau: Floats) -> Gamma:
        return Gamma(self.shape * tau + 1, eta)

    def to_kernel(self, distribution: Distribution) -> tuple[Floats, Floats]:
        shape, rate = distribution.parameters.values()
        return rate, (shape - 1) / self.shape

    def increments(self, statistic: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        return self.shape * exposure, statistic

    @quietly
    def sampling_cdf(self, statistic: Floats, exposure: Floats, parameter: Point) -> Floats:
        return gamma_tail(self.shape * exposure, np.exp(np.log(np.maximum(statistic, 0)) + parameter.log))

    def predictive(self, distribution: Distribution, exposure: Floats) -> BetaPrime:
        shape, rate = distribution.parameters.values()
        return BetaPrime(self.shape * exposure, shape, distribution.where_proper(rate))


class GammaAmounts(Family):
    """The total of n amounts is Gamma(shape × n, rate). A nil amount counts as one of them."""

    name = "gamma"
    optional: ClassVar[tuple[str, ...]] = ("shape",)
    help = Help(
        usage="gamma(shape=k)",
        purpose="How large amounts are: claim severity, repair cost. Without a shape, it is measured within segments.",
        likelihood="amount ~ Gamma(shape × claims, rate), with mean shape / rate for each claim",
        row_meaning="an amount, and how many claims or observations it covers",
        conjugate_prior="gamma(shape, rate) on the rate, with shape = k × tau + 1 and rate = eta",
        propriety="eta > 0 and tau > −1/k",
        log_partition="theta = −rate and A(theta) = −k × log(−theta), where k is the family's shape",
    )
    example = Example(
        "gamma(shape=2)",
        "conjugate(mean=4000, weight=12)",
        (2, 60),
        lambda random, size: random.gamma(25, 1 / 48_000, size),
        lambda random, rate, claims: np.round(random.gamma(2 * claims, 1 / rate), 2),
    )

    value_names = AMOUNT_NAMES
    exposure_names = ("claims", "count", "observations")
    parameter = "rate"
    labels = MappingProxyType({"mean": "mean {value}", "rate": "rate parameter of {value}"})
    domain = mean_range = (0.0, np.inf)
    link = "log"

    def __init__(self, shape: float = np.nan) -> None:
        self.shape = shape
        self.mean = Reciprocal(shape)
        self.conjugate: GammaOnAmounts = GammaOnAmounts(shape)

    @property
    def arguments(self) -> Mapping[str, float | str]:
        return {"shape": self.shape} if self.optional and not self.estimates_variance else super().arguments

    @property
    def estimates_variance(self) -> bool:
        return bool(np.isnan(self.shape))

    def with_variance(self, variance: float) -> Family:
        return GammaAmounts(1 / variance)

    def variance(self, mean: Floats) -> Floats:
        return mean**2 / self.shape

    @quietly
    def log_likelihood(self, sums: SufficientStatistics) -> Likelihood:
        shape, total = np.broadcast_arrays(*self.conjugate.increments(sums.statistic, sums.exposure))
        amounts, nil = HalfDeviance(shape, total), (total == 0) & (shape > 0)

        def relative(rate: Point, rows: Rows) -> Floats:
            result = -amounts.at(rate.log, rows)
            return np.where(nil[rows], shape[rows] * rate.log, result) if nil.any() else result

        # A total of 0 has a density of 0 or infinity, unless its shape is 1.
        at_nil = np.where(shape == 1, np.log(sums.exposure), np.nan)
        return Likelihood(np.where(nil, at_nil, log_peak_mass(shape) + np.log(shape * sums.exposure / total)), relative)

    def landmarks(self, sums: SufficientStatistics) -> list[Landmark]:
        return Gamma(*self.conjugate.increments(sums.statistic, sums.exposure)).landmarks()
