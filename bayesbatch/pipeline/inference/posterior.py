"""Every segment's posterior, whatever its kind of prior. Figures are worked out on demand, a block at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families import Family
from bayesbatch.families.base import Likelihood
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.special import finite_or_blank, quietly
from bayesbatch.numerics.transforms import Transform
from bayesbatch.pipeline.inference.prediction import Outlook, Prediction, interval_ends, predict
from bayesbatch.priors.closed_form import ClosedForm
from bayesbatch.priors.distribution import ParameterDistribution
from bayesbatch.priors.prior import Prior

_CLOSED_AT_ONCE = 1 << 16
_NUMERICAL_AT_ONCE = 1 << 12
"""The size of a block, so that memory does not grow with the quadrature panels of all the segments."""
_Name = TypeVar("_Name")


@dataclass(frozen=True, eq=False)
class Update:
    """Some segments, in ascending order, that share one kind of prior; and the sums that update it."""

    segments: Ints
    prior: Prior
    sums: SufficientStatistics
    divided_by: float | None = None
    """The dispersion by which both sums have been divided."""
    outlook: Outlook = field(default_factory=Outlook)
    interval: Distribution | None = None
    """Under a fitted prior, the posterior that allows for the error in that prior."""

    @property
    def unallowed(self) -> float:
        """The dispersion that the sums do not allow for: under a typed prior, one that was measured."""
        return self.outlook.dispersion / (self.divided_by or 1)


@dataclass(frozen=True, eq=False)
class Block:
    """Some `rows` of an update: their prior, their sums and their posterior."""

    update: Update
    rows: Ints | slice
    prior: ParameterDistribution

    @cached_property
    def sums(self) -> SufficientStatistics:
        return self.update.sums.take(self.rows)

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.prior.family.log_likelihood(self.sums)

    @cached_property
    def posterior(self) -> ParameterDistribution:
        """The plain update, which gives the estimate."""
        return self.prior.updated(self.sums, self.likelihood)

    @cached_property
    @quietly
    def interval(self) -> ParameterDistribution:
        """The distribution that gives the sd, the interval and predictions, by allowing for all that was estimated."""
        family, quantity, dispersion = self.prior.family, self.prior.quantity, self.update.unallowed
        if self.update.interval:
            return ClosedForm(family, self.update.interval.take(self.rows), quantity=quantity)
        if dispersion == 1:
            return self.posterior
        # A typed prior's estimate has the variance of its posterior times 1 + (φ − 1) Z. Where there is no Z or no
        # variance, the posterior from sums divided by φ stands in.
        sums = self.sums.divided(dispersion)
        divided = self.prior.updated(sums, family.log_likelihood(sums))
        if not (family.natural and (plain := self.posterior.closed_form) and (other := divided.closed_form)):
            return divided
        credibility = np.clip(self.sums.exposure / family.natural.to_kernel(plain)[1], 0, 1)
        mean, sd = self.posterior.moments()
        matched = quantity.matching(type(plain), mean, sd * np.sqrt(1 + (dispersion - 1) * credibility))
        return ClosedForm(family, matched.where(matched.proper, other), quantity=quantity)

    def ends(self, level: float) -> tuple[Floats, Floats]:
        """The equal-tailed interval. One that is not the plain posterior's is stretched to include the estimate."""
        lower, upper = (finite_or_blank(self.interval.quantile(each)) for each in interval_ends(level))
        if self.interval is self.posterior:
            return lower, upper
        estimate = self.posterior.moments()[0]
        return np.where(estimate < lower, estimate, lower), np.where(estimate > upper, estimate, upper)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior of `quantity`. The updates hold each segment once."""

    family: Family
    quantity: Transform
    updates: Sequence[Update]
    base_probability: Floats | None = None
    """For binomial against expected: what each segment's probability is reported as a multiple of."""

    def __len__(self) -> int:
        return sum(len(update.segments) for update in self.updates)

    def unit(self, segments: Ints | int | slice) -> Floats | float:
        """The quantity at which these segments' reported figure is 1."""
        return 1.0 if self.base_probability is None else self.base_probability[segments]

    def block(self, update: Update, rows: Ints) -> Block:
        """Some rows of one update."""
        return Block(update, rows, update.prior.take(rows).distribution(self.family).about(self.quantity))

    def of_segment(self, segment: int) -> Block:
        found = ((update, np.flatnonzero(update.segments == segment)) for update in self.updates)
        return self.block(*next((update, rows) for update, rows in found if len(rows)))

    def collect(self, figures: Callable[[Block], Mapping[_Name, Any]]) -> dict[_Name, NDArray[Any]]:
        """Figures of each block, as arrays over all the segments. A blank is NaN, or False in a mask."""
        whole: dict[_Name, NDArray[Any]] = {}
        for block in self._blocks():
            segments = block.rows if len(self.updates) == 1 else block.update.segments[block.rows]
            for name, values in figures(block).items():
                is_mask = np.asarray(values).dtype == bool
                if name not in whole:
                    whole[name] = np.full(len(self), False if is_mask else np.nan)
                whole[name][segments] = finite_or_blank(values) if np.isinf(values).any() else values
        return whole

    def predict(self, exposure: Floats, level: float) -> Prediction:
        """The next total in each segment's exposure. An exposure of NaN gives NaN."""

        def figures(block: Block) -> dict[str, Floats]:
            own, mean = exposure[block.update.segments[block.rows]], self.family.mean or self.quantity
            return predict(
                block.posterior.about(mean), block.interval.about(mean), own, level, block.update.outlook
            )._asdict()

        return Prediction(**self.collect(figures))

    def prior_density(self, segment: int, points: Floats) -> Floats:
        """On the scale of the estimate. NaN where there is no density."""
        return self.of_segment(segment).prior.density(points * self.unit(segment)) * self.unit(segment)

    def posterior_density(self, segment: int, points: Floats) -> Floats:
        """On the scale of the estimate. NaN where there is no density."""
        return self.of_segment(segment).interval.density(points * self.unit(segment)) * self.unit(segment)

    @quietly
    def expected_range(self, segment: int, exposure: Floats, level: float) -> tuple[Floats, Floats]:
        """Where `observed` should fall, on its own scale, at each `sum_exposure` under one segment's prior."""
        block = self.of_segment(segment)
        if not (self.family.conjugate and block.update.prior.describes_past):
            return exposure * np.nan, exposure * np.nan
        exposure = exposure / block.update.unallowed
        statistics = [block.prior.statistic_quantile(each, exposure) for each in interval_ends(level)]
        ends = [self.family.observed(SufficientStatistics(each, exposure), self.quantity) for each in statistics]
        ends = [each / self.unit(segment) for each in ends]
        return finite_or_blank(np.minimum(*ends)), finite_or_blank(np.maximum(*ends))

    def _blocks(self) -> Iterator[Block]:
        for update in self.updates:
            count, distribution = len(update.segments), None
            size = _CLOSED_AT_ONCE if update.prior.is_closed_form(self.family) else _NUMERICAL_AT_ONCE
            for start in range(0, max(count, 1), size):
                prior = update.prior.take(np.arange(start, min(start + size, count)))
                # A prior that all the segments share is integrated only once.
                if distribution is None or prior is not update.prior:
                    distribution = prior.distribution(self.family).about(self.quantity)
                yield Block(update, slice(start, start + size), distribution)
