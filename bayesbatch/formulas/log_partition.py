"""A typed log-partition A(theta): its validity, its derivatives, and whether its conjugate kernel is proper."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.wording import figure
from bayesbatch.formulas.expression import Expression
from bayesbatch.formulas.parser import Formula
from bayesbatch.numerics.points import Landmark, Point, plainest, scale_for, survey
from bayesbatch.numerics.propriety import Propriety, verdict
from bayesbatch.numerics.search import first_reaching
from bayesbatch.numerics.special import floats, quietly
from bayesbatch.numerics.transforms import Transform

_EQUAL = 1e-9


@dataclass(frozen=True)
class LogPartition(Transform):
    """A(theta) on (lower, upper). As a Transform it maps theta to A′(theta), the mean of one unit's statistic."""

    formula: Formula
    lower: float
    upper: float

    @cached_property
    def _mean(self) -> Expression:
        return self.formula.expression.derivative("theta")

    @cached_property
    def _variance(self) -> Expression:
        return self._mean.derivative("theta")

    @quietly
    def fault(self) -> str:
        """Why the formula is no log-partition, worded to follow its name in a message, or "" if it is valid."""
        if not self.lower < self.upper:
            return "needs lower to be below upper."
        if not self._mean.variables():
            return "must be a formula in theta, and not a straight line."
        theta = survey(self.lower, self.upper, nearest=1e-4, farthest=1e6)
        values = self.formula.expression.value(theta=theta)
        if not (defined := values > -np.inf).all():
            place = figure(plainest(theta[~defined]))
            return f"has no value at theta = {place}. Give theta's range with lower= and upper=."
        share = (theta[1:-1] - theta[:-2]) / (theta[2:] - theta[:-2])
        above_chord = values[1:-1] - (1 - share) * values[:-2] - share * values[2:]
        rounding = 1e-11 * (np.abs(values[:-2]) + np.abs(values[2:]) + np.abs(theta[1:-1]) + 1)
        if (bulges := above_chord > rounding).any():
            place = figure(plainest(theta[1:-1][bulges]))
            return f"is not convex near theta = {place}, as every log-partition is. Check its signs and its range."
        return ""

    def forward(self, parameter: Point) -> Point:
        return self._mean.at(theta=parameter)

    @quietly
    def inverse(self, quantity: Point) -> Point:
        """The theta at which A′ equals each mean, or the end of the range if A′ never reaches it."""
        scale = scale_for(self.lower, self.upper)
        low, high = scale.locate(Point([self.lower, self.upper]))
        reach = 1e12 if scale is Point else 700
        least, most = max(low, -reach), min(high, reach)

        def slope(at: Floats) -> Floats:
            return self.forward(scale(np.clip(at, least, most))).value

        found = first_reaching(lambda at, _: slope(at), quantity.value, 0.1, 1, least=least, most=most)
        found = np.minimum(found.reshape(quantity.value.shape), most)
        # A slope reaches its limit only by rounding, so a mean that it never passes belongs to the end itself.
        stride, mean = 1 + np.abs(found), quantity.value
        ends = [mean == np.inf, slope(found - stride) >= mean, slope(found + stride) <= mean]
        return scale(np.select(ends, [high, low, high], found))

    def log_slope(self, parameter: Point) -> Floats:
        found = self._variance.log(theta=parameter)
        # Far out, rounding can leave the variance A″ a hair below 0.
        return np.where(np.isnan(found), -np.inf, found)

    @quietly
    def log_kernel(self, theta: Point, eta: Floats, tau: Floats) -> Floats:
        """eta·theta − tau·A(theta)."""
        partition = self.formula.expression.value(theta=theta)
        return np.where(eta == 0, 0.0, eta * theta.value) - np.where(tau == 0, 0.0, tau * partition)

    @quietly
    def landmarks(self, eta: Floats, tau: Floats) -> list[Landmark]:
        """The kernel's mode and the log of its Laplace width, to guide quadrature."""
        peak = self.inverse(Point(eta / tau))
        return [Landmark(peak, -(np.log(tau) + self.log_slope(peak)) / 2)]

    @quietly
    def propriety(self, eta: Floats, tau: Floats) -> Propriety:
        """Whether exp(eta·theta − tau·A) has a finite integral. An integrator's convergence is no guide to that."""
        ends = [
            self._finite_end(end, side, tau) if np.isfinite(end) else self._infinite_end(side, eta, tau)
            for end, side in ((self.lower, -1), (self.upper, 1))
        ]
        return np.minimum(*ends)

    def _infinite_end(self, side: int, eta: Floats, tau: Floats) -> Propriety:
        """Whether the tail towards side × ∞ is integrable: side × (eta − tau·A′) must end up below 0."""
        theta = side * 2.0 ** np.arange(-4, 1024)
        theta = theta[(theta > self.lower) & (theta < self.upper)]
        slopes = self._mean.plain_value(theta=theta) + 0 * self.formula.expression.plain_value(theta=theta)
        before, last = np.append([np.nan, np.nan], slopes[np.logical_and.accumulate(np.isfinite(slopes))])[-2:]
        has_limit = abs(last - before) <= 1e-12 * max(abs(last), 1)
        outward = side * (eta - np.where(tau == 0, 0.0, tau * last))
        slack = _EQUAL * np.abs(eta) + (4 * np.abs(tau * (last - before)) if has_limit else 0)
        falls, rises = outward < -slack, outward > slack
        # A′ is monotone, so a slope seen at the last probe only steepens (tau > 0) or only eases (tau < 0).
        proper = falls & ((tau >= 0) | has_limit)
        return verdict(proper, np.where(tau < 0, rises, (tau == 0) | has_limit))

    def _finite_end(self, end: float, side: int, tau: Floats) -> Propriety:
        """Whether the kernel is integrable at a finite end.

        Where A is like −c·log(distance), the kernel is distance^(tau·c), which needs 1 + tau·c > 0.
        """
        distance = np.array([2.0**-20, 2.0**-26]) * min(max(abs(end), 1), self.upper - self.lower)
        before, last = np.abs(self._mean.value(theta=end - side * distance)) * distance
        growth = floats(last / before if before else 0.0)
        power = np.select([growth < 0.9, np.abs(growth - 1) < 1e-3, growth > 1.1], [0.0, last, np.inf], np.nan)
        return verdict((tau >= 0) | (1 + tau * power > 1e-6), ~np.isnan(power))
