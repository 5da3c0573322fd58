"""Skewed positive amounts, one to a row."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.core.issues import Code
from bayesbatch.core.table import RowFault
from bayesbatch.families.base import AMOUNT_NAMES, NOT_POSITIVE, REPEAT_NAMES, Family
from bayesbatch.families.help import Example, Help
from bayesbatch.families.normal import NormalValues
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.special import floats, quietly
from bayesbatch.numerics.totals import Totals
from bayesbatch.numerics.transforms import Exponentiated, Transform

_LEAST_SIGMA, _GREATEST_SIGMA = 1e-3, 5
"""Between these, a table of quantiles can stand for a sum of amounts."""


class Lognormal(NormalValues):
    """The normal family on log(y), with variance sigma²."""

    name = "lognormal"
    required, optional = ("sigma",), ()
    help = Help(
        usage="lognormal(sigma=s)",
        purpose="How large skewed amounts are, with a known sigma: individual claims, lengths of stay.",
        likelihood="the statistic log(amount) ~ Normal(mu, sigma²)",
        row_meaning="a single observation, above 0",
        conjugate_prior="normal(mean, sd) on mu, with mean = eta / tau and sd² = sigma² / tau",
        propriety="tau > 0",
        log_partition="theta = mu / sigma² and A(theta) = sigma² × theta² / 2",
    )
    example = Example(
        "lognormal(sigma=1.1)",
        "normal(mean=7.5, sd=0.35)",
        (1, 1),
        lambda random, size: random.normal(7.5, 0.35, size),
        lambda random, mu, _: np.round(random.lognormal(mu, 1.1), 2),
    )

    value_names = AMOUNT_NAMES
    exposure_names = REPEAT_NAMES
    single_observation = mean_follows_variance = True
    parameter = "mu"
    labels = MappingProxyType({"mean": "mean {value}", "median": "median {value}"})
    mean_range = (0.0, np.inf)

    def __init__(self, sigma: float) -> None:
        super().__init__(sigma * sigma)
        self.sigma, self.mean = sigma, Exponentiated(sigma * sigma / 2)

    def with_variance(self, variance: float) -> Family:
        return Lognormal(variance**0.5)

    @property
    def transforms(self) -> Mapping[str, Transform]:
        return {**super().transforms, "median": Exponentiated(0.0)}

    @quietly
    def statistic(self, value: Floats) -> Floats:
        return np.log(value)

    @quietly
    def observation(self, statistic: Floats) -> Floats:
        return np.exp(statistic)

    def relative_totals(self) -> Totals | None:
        if not _LEAST_SIGMA <= self.sigma <= _GREATEST_SIGMA:
            return None
        return Totals(lambda scores: np.exp(self.sigma * (scores - self.sigma / 2)))

    def row_faults(self, total: Floats, exposure: Floats) -> Iterator[RowFault]:
        yield RowFault(Code.OUT_OF_RANGE, total <= 0, NOT_POSITIVE)

    @quietly
    def kernel_for(self, mean: Floats, weight: Floats) -> tuple[Floats, Floats]:
        # An amount's expected value is exp(m + sigma²/2 + sigma²/(2·tau)), where mu has prior mean m.
        return np.where(weight > 0, weight * np.log(mean) - self.unit_variance * (weight + 1) / 2, 0.0), weight

    def credibility(self, prior: Distribution, sums: SufficientStatistics, quantity: Transform) -> Floats:
        return floats(np.nan)

    @quietly
    def observed(self, sums: SufficientStatistics, quantity: Transform) -> Floats:
        return quantity.forward(Point(sums.statistic / sums.exposure)).value
