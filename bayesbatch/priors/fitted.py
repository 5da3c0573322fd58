"""A conjugate prior estimated from the portfolio, and its plain update."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families import Family
from bayesbatch.families.base import Likelihood
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.points import Point
from bayesbatch.priors.closed_form import ClosedForm
from bayesbatch.priors.distribution import ParameterDistribution
from bayesbatch.priors.prior import Prior


@dataclass(frozen=True, eq=False)
class FittedPrior(Prior):
    """By segment: the prior and its plain posterior, in which the prior is taken as known."""

    prior: Distribution
    plain: Distribution
    no_spread: Bools
    additive: bool
    """Whether the plain posterior is the prior plus the segment's sums. Under a trend it is not."""

    @property
    def describes_past(self) -> bool:
        return self.additive

    def take(self, indices: Ints) -> Self:
        prior, plain = self.prior.take(indices), self.plain.take(indices)
        return replace(self, prior=prior, plain=plain, no_spread=self.no_spread[indices])

    def distribution(self, family: Family) -> ParameterDistribution:
        return _Fitted(family, self.prior, fitted=self)

    def is_closed_form(self, family: Family) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class _Fitted(ClosedForm):
    """The prior or its plain posterior. With no spread it is a single point, for which its parameters stand in."""

    fitted: FittedPrior = field(kw_only=True)

    def updated(self, sums: SufficientStatistics, likelihood: Likelihood) -> ClosedForm:
        return replace(super().updated(sums, likelihood), distribution=self.fitted.plain)

    def parameters(self) -> dict[str, Floats]:
        meaningless = () if self.fitted.additive else ("eta", "tau")
        return {
            name: np.where(self.fitted.no_spread | (name in meaningless), np.nan, values)
            for name, values in super().parameters().items()
        }

    def credibility(self, sums: SufficientStatistics, estimate: Floats) -> Floats:
        weight = super().credibility(sums, estimate) if self.fitted.additive else np.nan
        return np.where(self.fitted.no_spread, 0.0, weight)

    @cached_property
    def log_marginal(self) -> Floats:
        assert self.source
        (prior, likelihood), no_spread = self.source, self.fitted.no_spread
        if not self.fitted.additive:
            return np.full(len(no_spread), np.nan)
        evidence = super().log_marginal
        if no_spread.any():
            return np.where(no_spread, likelihood.relative(prior.landmarks()[0].point, ...), evidence)
        return evidence

    def moments(self) -> tuple[Floats, Floats]:
        mean, sd = super().moments()
        return mean, np.where(self.fitted.no_spread, 0.0, sd)

    def parameter_quantile(self, probability: float, rows: Ints | None = None) -> Point:
        if not self.fitted.no_spread.any():
            return super().parameter_quantile(probability, rows)
        is_point, point, others = self._split(rows)
        return Point(np.where(is_point, point, others.quantile(probability)))

    def parameter_tail(self, point: Point, rows: Ints | None = None, *, upper: bool = False) -> Floats:
        is_point, only, others = self._split(rows)
        return np.where(is_point, (only > point.value) == upper, others.tail(point, upper=upper))

    def parameter_density(self, point: Point) -> Floats:
        return np.where(self.fitted.no_spread, np.nan, super().parameter_density(point))

    def _split(self, rows: Ints | None) -> tuple[Bools, Floats, Distribution]:
        """Which rows are single points, where those points are, and the distribution with them blanked."""
        distribution, is_point = self._of(rows), self.fitted.no_spread
        is_point = is_point if rows is None or len(is_point) == 1 else is_point[rows]
        others = (np.where(is_point, np.nan, each) for each in distribution.parameters.values())
        return is_point, distribution.moments()[0], type(distribution)(*others)
