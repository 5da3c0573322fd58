"""Distributions that need no integration: a conjugate distribution, or a bare kernel."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families.base import Likelihood
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.propriety import UNKNOWN, Propriety, verdict
from bayesbatch.numerics.special import floats, quietly
from bayesbatch.priors.distribution import ParameterDistribution


def updated_kernel(eta: Floats, tau: Floats, sums: SufficientStatistics) -> tuple[Floats, Floats]:
    """The conjugate update."""
    return eta + sums.statistic, tau + sums.exposure


@dataclass(frozen=True, eq=False)
class ClosedForm(ParameterDistribution):
    """Any instance of the family's conjugate distribution."""

    distribution: Distribution
    typed_kernel: tuple[Floats, Floats] | None = None
    """eta and tau, where they came first. Going to the familiar form and back would disturb their last digit."""
    source: tuple[Distribution, Likelihood] | None = None
    """Of a posterior, its prior and its likelihood."""

    @cached_property
    def _kernel(self) -> tuple[Floats, Floats] | None:
        if self.typed_kernel or not self.family.natural:
            return self.typed_kernel
        return self.family.natural.to_kernel(self.distribution)

    def updated(self, sums: SufficientStatistics, likelihood: Likelihood) -> "ClosedForm":
        posterior = self.conjugate.update(self.distribution, sums.statistic, sums.exposure)
        kernel = updated_kernel(*self._kernel, sums) if self._kernel else None
        if (
            kernel
            and self.family.natural
            and any(np.isnan(each).any() for each in self.distribution.parameters.values())
        ):
            # A normal kernel with tau ≤ 0 has no familiar form to add to.
            posterior = self.family.natural.from_kernel(*kernel)
        return replace(self, distribution=posterior, typed_kernel=kernel, source=(self.distribution, likelihood))

    @cached_property
    @quietly
    def log_marginal(self) -> Floats:
        # Bayes' rule gives m(y) = likelihood × prior / posterior at any parameter. At the posterior's centre each
        # of the three keeps its digits, where differences of lgamma would lose them.
        assert self.source
        (prior, likelihood), centre = self.source, self.distribution.landmarks()[0].point
        return likelihood.relative(centre, ...) + (prior.log_density(centre) - self.distribution.log_density(centre))

    @property
    def closed_form(self) -> Distribution:
        return self.distribution

    @cached_property
    def propriety(self) -> Propriety:
        return verdict(self.distribution.proper)

    def parameters(self) -> dict[str, Floats]:
        familiar = {f"{self.distribution.name}_{name}": each for name, each in self.distribution.parameters.items()}
        return familiar | dict(zip(("eta", "tau"), self._kernel or (), strict=False))

    def moments(self) -> tuple[Floats, Floats]:
        return self.quantity.moments(self.distribution)

    def _of(self, rows: Ints | None) -> Distribution:
        single = np.broadcast(*self.distribution.parameters.values()).size == 1
        return self.distribution if rows is None or single else self.distribution.take(rows)

    def parameter_quantile(self, probability: float, rows: Ints | None = None) -> Point:
        return self._of(rows).quantile_point(probability)

    def parameter_tail(self, point: Point, rows: Ints | None = None, *, upper: bool = False) -> Floats:
        return self._of(rows).tail(point, upper=upper)

    @quietly
    def parameter_density(self, point: Point) -> Floats:
        return np.exp(self.distribution.log_density(point))

    def parameter_support(self) -> tuple[Floats, Floats]:
        return self.distribution.limits()

    def statistic_cdf(self, statistic: Floats, exposure: Floats, rows: Ints) -> Floats:
        return self.conjugate.predictive(self._of(rows), exposure).cdf(statistic)

    def statistic_quantile(self, probability: float, exposure: Floats) -> Floats:
        return self.conjugate.predictive(self.distribution, exposure).quantile(probability)

    def credibility(self, sums: SufficientStatistics, estimate: Floats) -> Floats:
        weight = self.family.credibility(self.distribution, sums, self.quantity)
        blends = ~np.isnan(self.moments()[0])
        if self._kernel and self.quantity == self.family.mean:
            # A kernel that says nothing has no mean, and leaves the estimate equal to the observed value.
            blends = blends | ((self._kernel[0] == 0) & (self._kernel[1] == 0))
        return np.where(blends, weight, np.nan)


@dataclass(frozen=True, eq=False)
class BareKernel(ParameterDistribution):
    """eta and tau with no log-partition, from which nothing else follows."""

    eta: Floats
    tau: Floats

    def updated(self, sums: SufficientStatistics, likelihood: Likelihood) -> "BareKernel":
        return BareKernel(self.family, *updated_kernel(self.eta, self.tau, sums))

    @property
    def log_marginal(self) -> Floats:
        return floats(np.nan)

    @property
    def propriety(self) -> Propriety:
        return np.array(UNKNOWN, np.int8)

    def parameters(self) -> dict[str, Floats]:
        return {"eta": self.eta, "tau": self.tau}

    def moments(self) -> tuple[Floats, Floats]:
        return floats(np.nan), floats(np.nan)

    def parameter_quantile(self, probability: float, rows: Ints | None = None) -> Point:
        return Point(np.nan)

    def parameter_tail(self, point: Point, rows: Ints | None = None, *, upper: bool = False) -> Floats:
        return floats(np.nan)

    def parameter_density(self, point: Point) -> Floats:
        return floats(np.nan)

    def statistic_cdf(self, statistic: Floats, exposure: Floats, rows: Ints) -> Floats:
        return floats(np.nan)
