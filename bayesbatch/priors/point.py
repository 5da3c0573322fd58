"""All the probability at one value. A mixture of these is the textbook's discrete risk classes."""

from dataclasses import dataclass, replace

import numpy as np

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families.base import Likelihood
from bayesbatch.numerics.points import Point, pick
from bayesbatch.numerics.propriety import YES, Propriety
from bayesbatch.numerics.special import floats, quietly, together
from bayesbatch.numerics.transforms import Transform
from bayesbatch.priors.distribution import ParameterDistribution


@dataclass(frozen=True, eq=False)
class PointMass(ParameterDistribution):
    """The quantity `on` is exactly `value`. Data cannot move it, and only says how likely it is."""

    value: Floats
    on: Transform
    log_likelihood: Floats | None = None

    def _parameter(self, rows: Ints | None = None) -> Point:
        return self.on.inverse(Point(self.value if rows is None else pick(self.value, rows)))

    @quietly
    def updated(self, sums: SufficientStatistics, likelihood: Likelihood) -> "PointMass":
        point = self.on.inverse(Point(together(self.value, sums.exposure)[0]))
        found = likelihood.relative(point, np.arange(len(sums.exposure)))
        possible = (point.value >= likelihood.lower) & (point.value <= likelihood.upper) & ~np.isnan(found)
        return replace(self, log_likelihood=np.where(possible, found, -np.inf))

    @property
    def log_marginal(self) -> Floats:
        assert self.log_likelihood is not None
        return self.log_likelihood

    @property
    def propriety(self) -> Propriety:
        return np.array(YES, np.int8)

    def parameters(self) -> dict[str, Floats]:
        return {"point_value": self.value} if self.log_likelihood is None else {}

    def moments(self) -> tuple[Floats, Floats]:
        return self.value if self.quantity == self.on else self.quantity.forward(self._parameter()).value, floats(0)

    def above(self, threshold: float | Floats) -> Floats:
        return floats(self.moments()[0] > threshold)

    def parameter_quantile(self, probability: float, rows: Ints | None = None) -> Point:
        return self._parameter(rows)

    def parameter_tail(self, point: Point, rows: Ints | None = None, *, upper: bool = False) -> Floats:
        return floats((self._parameter(rows).value > point.value) == upper)

    def parameter_density(self, point: Point) -> Floats:
        return floats(np.nan)

    def parameter_support(self) -> tuple[Floats, Floats]:
        return self._parameter().value, self._parameter().value

    def statistic_cdf(self, statistic: Floats, exposure: Floats, rows: Ints) -> Floats:
        return self.conjugate.sampling_cdf(statistic, exposure, self._parameter(rows))
