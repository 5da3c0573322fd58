"""A conjugate prior estimated from the portfolio. Its estimate is the plain update's, and its interval is wider."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.empirical_bayes.uncertainty import held_off_zero
from bayesbatch.families import Family
from bayesbatch.families.base import Likelihood
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.points import Point
from bayesbatch.priors.closed_form import ClosedForm
from bayesbatch.priors.distribution import ParameterDistribution
from bayesbatch.priors.prior import Prior

_SHAPE_FOR_INTERVAL = 1.0
"""Below this, a reciprocal's upper limit grows by orders of magnitude: 40 times its centre at 1, and 1e15 at 0.1."""
_SHAPE_FOR_SD = 4.0
"""A reciprocal's sd runs to infinity as the shape falls to 2."""


@dataclass(frozen=True, eq=False)
class FittedPrior(Prior):
    """By segment: the prior, its plain posterior, and any wider ones from which the sd and the interval are read."""

    prior: Distribution
    plain: Distribution
    wide: tuple[Distribution, ...]
    no_spread: Bools
    additive: bool
    """Whether the plain posterior is the prior plus the segment's sums. Under a trend it is not."""

    @property
    def describes_past(self) -> bool:
        return self.additive

    def take(self, indices: Ints) -> Self:
        prior, plain, *wide = (each.take(indices) for each in (self.prior, self.plain, *self.wide))
        return replace(self, prior=prior, plain=plain, wide=tuple(wide), no_spread=self.no_spread[indices])

    def distribution(self, family: Family) -> ParameterDistribution:
        return _Plain(family, self.prior, fitted=self)

    def is_closed_form(self, family: Family) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class _Plain(ClosedForm):
    """The prior or its plain posterior. With no spread it is a single point, for which its parameters stand in."""

    fitted: FittedPrior = field(kw_only=True)

    def updated(self, sums: SufficientStatistics, likelihood: Likelihood) -> ClosedForm:
        plain, kind = super().updated(sums, likelihood), _Wide if self.fitted.wide else _Plain
        parts = self.family, self.fitted.plain, plain.typed_kernel, plain.source
        return kind(*parts, quantity=self.quantity, fitted=self.fitted)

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


@dataclass(frozen=True, eq=False)
class _Wide(_Plain):
    """A posterior with the plain mean and parameters, whose every other figure allows for the prior's error."""

    @cached_property
    def _wide(self) -> ClosedForm:
        wide = self.fitted.wide[1]
        if not self.conjugate.statistic_rises:
            # Any exposure adds to the first shape in these families, so no plausible prior leaves weight piled at 0.
            wide = held_off_zero(wide, self.distribution, _SHAPE_FOR_INTERVAL)
        return ClosedForm(self.family, wide, quantity=self.quantity)

    @property
    def closed_form(self) -> Distribution:
        return self._wide.distribution

    def moments(self) -> tuple[Floats, Floats]:
        (estimate, _), wide = super().moments(), self.fitted.wide[0]
        held = wide if self.quantity.rising else held_off_zero(wide, self.distribution, _SHAPE_FOR_SD)
        mean, sd = self.quantity.moments(held)
        error = np.hypot(sd, mean - estimate)
        # Whatever width was held back is carried over in proportion.
        return estimate, error if held is wide else error * (wide.moments()[1] / held.moments()[1])

    def parameter_quantile(self, probability: float, rows: Ints | None = None) -> Point:
        return self._wide.parameter_quantile(probability, rows)

    def parameter_tail(self, point: Point, rows: Ints | None = None, *, upper: bool = False) -> Floats:
        return self._wide.parameter_tail(point, rows, upper=upper)

    def parameter_density(self, point: Point) -> Floats:
        return self._wide.parameter_density(point)

    def statistic_cdf(self, statistic: Floats, exposure: Floats, rows: Ints) -> Floats:
        return self._wide.statistic_cdf(statistic, exposure, rows)

    def statistic_quantile(self, probability: float, exposure: Floats) -> Floats:
        return self._wide.statistic_quantile(probability, exposure)
