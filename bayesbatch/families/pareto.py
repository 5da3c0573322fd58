"""Large losses above a threshold."""

from collections.abc import Iterator
from types import MappingProxyType

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.core.issues import Code
from bayesbatch.core.table import RowFault
from bayesbatch.families.base import REPEAT_NAMES, Family
from bayesbatch.families.gamma import GammaAmounts
from bayesbatch.families.help import Example, Help
from bayesbatch.formulas.parser import number_text
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.special import quietly
from bayesbatch.numerics.transforms import Transform


class ParetoLosses(GammaAmounts):
    """log(y / minimum) is exponential, and its rate is the index.

    A loss has no mean while the index may be 1 or less, which a gamma distribution always allows.
    """

    name = "pareto"
    required, optional = ("minimum",), ()
    help = Help(
        usage="pareto(minimum=x)",
        purpose="How heavy the tail of large losses is, above a known threshold.",
        likelihood="P(amount > y) = (minimum / y)^index, so that the statistic log(y / minimum) ~ Exponential(index)",
        row_meaning="a single observation, at or above the minimum",
        conjugate_prior="gamma(shape, rate) on the index, with shape = tau + 1 and rate = eta",
        propriety="eta > 0 and tau > −1",
        log_partition="theta = −index and A(theta) = −log(−theta)",
    )
    example = Example(
        "pareto(minimum=100000)",
        "gamma(shape=20, rate=10)",
        (1, 1),
        lambda random, size: random.gamma(20, 1 / 10, size),
        lambda random, index, _: np.round(100_000 * (1 + random.pareto(index))),
    )

    exposure_names = REPEAT_NAMES
    single_observation = True
    parameter = "index"
    labels = MappingProxyType({"index": "tail index of {value}"})

    def __init__(self, minimum: float) -> None:
        super().__init__(1.0)
        self.minimum, self.mean = minimum, None

    def with_variance(self, variance: float) -> Family:
        return self

    @quietly
    def statistic(self, value: Floats) -> Floats:
        return np.log(value / self.minimum)

    @quietly
    def observation(self, statistic: Floats) -> Floats:
        return self.minimum * np.exp(statistic)

    def row_faults(self, total: Floats, exposure: Floats) -> Iterator[RowFault]:
        message = f"is below the family's minimum of {number_text(self.minimum)}. Remove the row, or lower the minimum."
        yield RowFault(Code.OUT_OF_RANGE, total < self.minimum, "{value_name} is {value}, which " + message)

    @quietly
    def credibility(self, prior: Distribution, sums: SufficientStatistics, quantity: Transform) -> Floats:
        return sums.statistic / (prior.parameters["rate"] + sums.statistic)

    @quietly
    def observed(self, sums: SufficientStatistics, quantity: Transform) -> Floats:
        return quantity.forward(Point(sums.exposure / sums.statistic)).value
