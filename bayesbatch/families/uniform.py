"""Observations spread evenly from 0 to an unknown ceiling."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.core.issues import Code
from bayesbatch.core.table import RowFault
from bayesbatch.families.base import NOT_POSITIVE, REPEAT_NAMES, Family, Likelihood
from bayesbatch.families.conjugate import Conjugate
from bayesbatch.families.help import Example, Help
from bayesbatch.numerics.distributions import Distribution, Parameterised, Pareto
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.special import floats, quietly
from bayesbatch.numerics.totals import Totals
from bayesbatch.numerics.transforms import Multiple, Transform


class ParetoUniform(Conjugate):
    """A Pareto prior on the ceiling."""

    kind = Pareto
    jeffreys = Pareto(floats(0), floats(0))

    def update(self, prior: Distribution, statistic: Floats, exposure: Floats) -> Pareto:
        shape, minimum = prior.parameters.values()
        return Pareto(shape + exposure, np.maximum(minimum, statistic))

    @quietly
    def sampling_cdf(self, statistic: Floats, exposure: Floats, parameter: Point) -> Floats:
        return np.exp(exposure * np.minimum(np.log(np.maximum(statistic, 0)) - parameter.log, 0))

    def predictive(self, distribution: Distribution, exposure: Floats) -> "Largest":
        shape, minimum = distribution.parameters.values()
        return Largest(shape, distribution.where_proper(minimum), exposure)


class Uniform(Family):
    """The statistic is the largest value, below which the ceiling cannot lie. There is no eta or tau."""

    name = "uniform"
    help = Help(
        usage="uniform",
        purpose="Where the ceiling is, when values fall evenly below it: a largest possible delay.",
        likelihood="each value ~ Uniform(0, theta)",
        row_meaning="a single observation, above 0",
        conjugate_prior="pareto(shape, minimum) on theta: n values add n to the shape, and lift the "
        "minimum to the largest",
        propriety="shape > 0 and minimum > 0",
    )
    example = Example(
        "uniform",
        "pareto(shape=4, minimum=30)",
        (1, 1),
        lambda random, size: 30 * (1 + random.pareto(4, size)),
        lambda random, ceiling, _: np.ceil(random.uniform(0, ceiling) * 1000) / 1000,
    )

    value_names = ("value", "amount", "statistic")
    exposure_names = REPEAT_NAMES
    single_observation = True
    reducer = "max"
    parameter = "theta"
    labels = MappingProxyType({"theta": "upper limit of {value}"})
    domain = mean_range = (0.0, np.inf)
    mean = Multiple(0.5)
    conjugate = ParetoUniform()

    def row_faults(self, total: Floats, exposure: Floats) -> Iterator[RowFault]:
        yield RowFault(Code.OUT_OF_RANGE, total <= 0, NOT_POSITIVE)

    @quietly
    def log_likelihood(self, sums: SufficientStatistics) -> Likelihood:
        largest, count = np.broadcast_arrays(sums.statistic, sums.exposure)
        log_largest = np.where(count > 0, np.log(largest), 0.0)
        return Likelihood(
            np.log(count / largest), lambda theta, rows: count[rows] * (log_largest[rows] - theta.log), lower=largest
        )

    def landmarks(self, sums: SufficientStatistics) -> list[Landmark]:
        return Pareto(sums.exposure, sums.statistic).landmarks()

    def observed(self, sums: SufficientStatistics, quantity: Transform) -> Floats:
        return quantity.forward(Point(np.where(sums.exposure > 0, sums.statistic, np.nan))).value

    def relative_totals(self) -> Totals:
        return Totals(lambda scores: 2 * special.ndtr(scores), ceiling=2)


@dataclass(frozen=True, eq=False)
class Largest(Parameterised):
    """The largest of `count` uniform values, whose ceiling is Pareto(shape, minimum)."""

    shape: Floats
    minimum: Floats
    count: Floats

    @quietly
    def moments(self) -> tuple[Floats, Floats]:
        mean, sd = Pareto(self.shape, self.minimum).moments()
        share, square = self.count / (self.count + 1), self.count / (self.count + 2)
        return mean * share, np.sqrt(square * (sd**2 + (mean / (self.count + 1)) ** 2))

    @quietly
    def cdf(self, values: Floats, /) -> Floats:
        inside, ratio = self.shape / (self.shape + self.count), np.maximum(values, 0) / self.minimum
        return np.where(ratio <= 1, inside * ratio**self.count, 1 - (1 - inside) * ratio**-self.shape)

    @quietly
    def quantile(self, probability: float, /) -> Floats:
        inside = self.shape / (self.shape + self.count)
        below, above = (
            (probability / inside) ** (1 / self.count),
            ((1 - inside) / (1 - probability)) ** (1 / self.shape),
        )
        return self.minimum * np.where(probability <= inside, below, above)
