"""Distributions with no closed form: any density times any likelihood, integrated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families.base import Likelihood
from bayesbatch.numerics.distributions import Density
from bayesbatch.numerics.peaks import Integrand
from bayesbatch.numerics.points import Landmark, Point, scale_for
from bayesbatch.numerics.propriety import NO, YES, Propriety, verdict
from bayesbatch.numerics.quadrature import Integral, converges, integrate
from bayesbatch.numerics.special import floats, quietly, together
from bayesbatch.numerics.transforms import IDENTITY, Transform
from bayesbatch.priors.closed_form import updated_kernel
from bayesbatch.priors.densities import TypedKernel
from bayesbatch.priors.distribution import ParameterDistribution


@dataclass(frozen=True, eq=False)
class Numerical(ParameterDistribution):
    """A density of the quantity `on`, kept between the parameter values `lower` and `upper` and renormalised.

    `lower` and `upper` have an entry for each of its segments, or one entry if they all share it.
    """

    shape: Density
    on: Transform
    lower: Floats
    upper: Floats
    typed: Mapping[str, Floats] = field(default_factory=dict)
    """The prior's parameters, for the audit columns."""
    prior: "Numerical | None" = None
    data: tuple[SufficientStatistics, Likelihood] | None = None

    def updated(self, sums: SufficientStatistics, likelihood: Likelihood) -> "Numerical":
        lower, upper, _ = together(
            np.maximum(self.lower, likelihood.lower), np.minimum(self.upper, likelihood.upper), sums.exposure
        )
        posterior = replace(self, lower=lower, upper=upper, typed={}, prior=self)
        if isinstance(self.shape, TypedKernel):
            kernel = updated_kernel(self.shape.eta, self.shape.tau, sums)
            return replace(posterior, shape=TypedKernel(self.shape.partition, *kernel))
        return replace(posterior, data=(sums, likelihood))

    @cached_property
    @quietly
    def _integrand(self) -> Integrand:
        # It must not refer to this distribution, or the two would keep each block's panels alive in a cycle.
        shape, on, data = self.shape, self.on, self.data

        def log_density(point: Point, rows: Ints) -> Floats:
            found = shape.take(rows).log_kernel(on.forward(point))
            if on != IDENTITY:
                found = found + on.log_slope(point)
            return found + data[1].relative(point, rows) if data else found

        scale = scale_for(self.lower.min(initial=np.inf), self.upper.max(initial=-np.inf))
        return Integrand(log_density, scale, scale.locate(Point(self.lower)), scale.locate(Point(self.upper)))

    @cached_property
    def _end_test(self) -> Propriety | None:
        if not isinstance(self.shape, TypedKernel):
            return None
        return np.broadcast_to(self.shape.partition.propriety(self.shape.eta, self.shape.tau), self.lower.shape)

    @cached_property
    @quietly
    def _integral(self) -> Integral:
        landmarks = self.family.landmarks(self.data[0]) if self.data else []
        for place, log_width in self.shape.landmarks():
            point = self.on.inverse(place)
            landmarks.append(Landmark(point, log_width - self.on.log_slope(point)))
        finite = None if self._end_test is None else self._end_test == YES
        # A prior's sd is never shown, and a vague prior's would be hard enough to flag a sound posterior.
        return integrate(self._integrand, landmarks, self.quantity, with_sd=self.prior is not None, finite=finite)

    def converges(self) -> Bools:
        """Whether its integral is finite, without the cost of working it out."""
        return converges(self._integrand) if self._end_test is None else self._end_test == YES

    @property
    @quietly
    def log_marginal(self) -> Floats:
        assert self.prior
        return np.where(self.prior.propriety == YES, self._integral.log_mass - self.prior._integral.log_mass, np.nan)

    @cached_property
    def propriety(self) -> Propriety:
        if self._end_test is not None:
            return self._end_test
        return verdict(np.isfinite(self._integral.log_mass), np.isinf(self._integral.log_mass))

    @property
    def impossible(self) -> Bools:
        return np.isneginf(self._integral.log_mass) & np.equal(self.propriety, NO)

    @property
    def inexact(self) -> Bools:
        return self._integral.inexact | (np.equal(self.propriety, YES) & np.isinf(self._integral.log_mass))

    def parameters(self) -> dict[str, Floats]:
        kernel = {"eta": self.shape.eta, "tau": self.shape.tau} if isinstance(self.shape, TypedKernel) else {}
        return {**self.typed, **kernel}

    def moments(self) -> tuple[Floats, Floats]:
        return self._integral.mean, self._integral.sd

    @quietly
    def credibility(self, sums: SufficientStatistics, estimate: Floats) -> Floats:
        if not isinstance(self.shape, TypedKernel) or self.quantity != self.family.mean:
            return floats(np.nan)
        # A kernel's mean is eta / tau only if its density vanishes at both ends, so that is checked.
        eta, tau = updated_kernel(self.shape.eta, self.shape.tau, sums)
        blends = np.isclose(self.moments()[0], self.shape.eta / self.shape.tau, rtol=1e-6, atol=1e-12)
        return np.where(blends & np.isclose(estimate, eta / tau, rtol=1e-6, atol=1e-12), sums.exposure / tau, np.nan)

    def _own(self, rows: Ints | None) -> Ints:
        if rows is None:
            return np.arange(len(self.lower))
        return np.zeros_like(rows) if len(self.lower) == 1 else rows

    def parameter_quantile(self, probability: float, rows: Ints | None = None) -> Point:
        return self._integral.quantile(probability).take(self._own(rows))

    def parameter_tail(self, point: Point, rows: Ints | None = None, *, upper: bool = False) -> Floats:
        return self._integral.tail(point, self._own(rows), upper=upper)

    @quietly
    def parameter_density(self, point: Point) -> Floats:
        log_mass = np.where(self.propriety == YES, self._integral.log_mass, np.nan)
        return floats(np.exp(self._integrand.log_density(point, np.zeros(point.coordinate.shape, int)) - log_mass))

    def parameter_support(self) -> tuple[Floats, Floats]:
        return self.lower, self.upper

    def statistic_cdf(self, statistic: Floats, exposure: Floats, rows: Ints) -> Floats:
        (step,) = self.family.landmarks(SufficientStatistics(statistic, exposure))
        return self._integral.average(
            lambda point, each: self.conjugate.sampling_cdf(statistic[each], exposure[each], point),
            step,
            self._own(rows),
        )
