"""Families with a conjugate prior, and among them those whose update is eta + statistic, tau + exposure."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.families.base import Family, Likelihood, SegmentData
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.predictive import Predictive
from bayesbatch.numerics.special import floats, quietly
from bayesbatch.numerics.totals import Totals
from bayesbatch.numerics.transforms import Transform


class ConjugateFamily(Family):
    """Every method takes any instance of `conjugate`, and broadcasts its parameters against the data."""

    conjugate: ClassVar[type[Distribution]]
    jeffreys: ClassVar[Distribution]
    statistic_rises: ClassVar[bool] = True
    """Whether a greater parameter makes for a greater statistic."""

    @abstractmethod
    def posterior(self, prior: Distribution, statistic: Floats, exposure: Floats) -> Distribution: ...

    @abstractmethod
    def predictive(self, distribution: Distribution, exposure: Floats) -> Predictive:
        """The distribution of the statistic of some exposure, all of which shares one value of the parameter."""

    @abstractmethod
    def sampling_cdf(self, statistic: Floats, exposure: Floats, parameter: Point) -> Floats:
        """The chance that some exposure gives at most this statistic, when the parameter is known."""

    def greatest_statistic(self, exposure: Floats) -> Floats:
        return floats(np.inf)

    def observation(self, statistic: Floats) -> Floats:
        """The inverse of `statistic`."""
        return statistic

    def relative_totals(self) -> Totals | None:
        """Sums of single observations, each divided by its mean, where that ratio does not depend on the parameter."""
        return None

    def from_moments(self, mean: Floats, sd: Floats, quantity: str = "") -> Distribution:
        """The conjugate distribution under which a quantity, by default the first, has this mean and sd."""
        return self.transform_to(quantity).matching(self.conjugate, floats(mean), floats(sd))

    def credibility(self, prior: Distribution, sums: SegmentData, quantity: Transform) -> Floats:
        """The weight of the data, for a quantity whose posterior mean is a straight blend with `observed`."""
        return floats(np.nan)


@quietly
def log_evidence(prior: Distribution, posterior: Distribution, likelihood: Likelihood) -> Floats:
    """log m(y), less the likelihood's constant.

    Bayes' rule gives m(y) = likelihood × prior / posterior at any parameter. At the posterior's centre, each of
    the three is in a form that keeps its digits, where differences of lgamma lose them.
    """
    centre = posterior.landmarks()[0].point
    return likelihood.relative(centre, ...) + (prior.log_density(centre) - posterior.log_density(centre))


class NaturalFamily(ConjugateFamily):
    """A row has likelihood exp(theta·T − w·A(theta)), and the prior is the kernel exp(eta·theta − tau·A(theta))."""

    log_partition: ClassVar[str]
    """theta and A(theta), in words."""

    @abstractmethod
    def from_kernel(self, eta: Floats, tau: Floats) -> Distribution:
        """The familiar form of a kernel."""

    @abstractmethod
    def to_kernel(self, distribution: Distribution) -> tuple[Floats, Floats]:
        """eta and tau."""

    @abstractmethod
    def increments(self, statistic: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        """What data adds to the two parameters of the familiar form."""

    def posterior(self, prior: Distribution, statistic: Floats, exposure: Floats) -> Distribution:
        # Adding in the familiar form keeps a small beta or shape that tau − eta would round away.
        pairs = zip(prior.parameters.values(), self.increments(statistic, exposure), strict=True)
        return self.conjugate(*(before + added for before, added in pairs))

    @property
    def variance_curvature(self) -> float:
        """The q in variance(m) = … + q·m², so that the mean of variance(m) is variance(mean of m) + q·var(m)."""
        at_zero, at_half, at_one = self.variance(floats([0, 0.5, 1]))
        return float(2 * ((at_zero - at_half) + (at_one - at_half)))

    def from_mean_weight(self, mean: Floats, weight: Floats) -> Distribution:
        return self.from_kernel(*self.kernel_for(floats(mean), floats(weight)))

    def to_mean_weight(self, distribution: Distribution) -> tuple[Floats, Floats]:
        """The mean of the family's first quantity, and the exposure that the distribution is worth."""
        return self.transform_to("").moments(distribution)[0], self.to_kernel(distribution)[1]

    @quietly
    def credibility(self, prior: Distribution, sums: SegmentData, quantity: Transform) -> Floats:
        return floats(sums.exposure / (self.to_kernel(prior)[1] + sums.exposure) if quantity == self.mean else np.nan)

    @quietly
    def deviance(self, total: Floats, exposure: Floats, mean: Floats) -> Floats:
        if self.single_observation or not self.mean:
            return super().deviance(total, exposure, mean)
        # A prediction at the very edge of the range has a logarithm of −∞, and 0 × ∞ would lose an exact fit.
        fall = self.log_likelihood(SegmentData(floats(total), floats(exposure))).relative(
            self.mean.inverse(Point(mean)), ...
        )
        return np.where(total == exposure * mean, 0.0, np.where(np.isnan(fall) & ~np.isnan(mean), np.inf, -2 * fall))
