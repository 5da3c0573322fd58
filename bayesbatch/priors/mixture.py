"""A weighted sum of distributions. Data updates each of them, and moves weight to those that expected it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.families.base import Likelihood
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.products import Component
from bayesbatch.numerics.propriety import UNKNOWN, YES, Propriety, verdict
from bayesbatch.numerics.search import first_reaching
from bayesbatch.numerics.special import floats, quietly, together
from bayesbatch.numerics.transforms import Transform
from bayesbatch.priors.distribution import ParameterDistribution
from bayesbatch.priors.point import PointMass


@dataclass(frozen=True, eq=False)
class Mixture(ParameterDistribution):
    """`log_weights` need not sum to 1, and has a row for each component and a column for each segment, or one."""

    log_weights: Floats
    components: tuple[ParameterDistribution, ...] = field(default=())

    def about(self, quantity: Transform) -> "Mixture":
        if quantity == self.quantity:
            return self
        return replace(self, quantity=quantity, components=tuple(each.about(quantity) for each in self.components))

    @quietly
    def updated(self, sums: SufficientStatistics, likelihood: Likelihood) -> "Mixture":
        components = tuple(each.updated(sums, likelihood) for each in self.components)
        evidence = _stacked((each.log_marginal for each in components), sums.exposure)
        return replace(self, log_weights=self.log_weights - self.log_marginal + evidence, components=components)

    @cached_property
    @quietly
    def log_marginal(self) -> Floats:
        return floats(np.logaddexp.reduce(self.log_weights))

    @cached_property
    @quietly
    def _weights(self) -> Floats:
        relative = np.exp(self.log_weights - self.log_weights.max(axis=0))
        return floats(relative / relative.sum(axis=0))

    @property
    def has_points(self) -> bool:
        """Whether some single values have a chance of their own, so that there is no density."""
        return any(isinstance(each, PointMass) for each in self.components)

    def _own(self, rows: Ints | None) -> Ints:
        count = self.log_weights.shape[1]
        return np.arange(count) if rows is None else np.zeros_like(rows) if count == 1 else rows

    def _each(
        self, figure: Callable[[ParameterDistribution], Floats], otherwise: float, rows: Ints | None = None
    ) -> Floats:
        """A figure from every component, with `otherwise` from any that the data has ruled out."""
        log_weights = self.log_weights[:, self._own(rows)]
        return np.where(log_weights == -np.inf, otherwise, _stacked(map(figure, self.components), log_weights[0]))

    def _average(self, figure: Callable[[ParameterDistribution], Floats], rows: Ints | None = None) -> Floats:
        return floats((self._weights[:, self._own(rows)] * self._each(figure, 0.0, rows)).sum(axis=0))

    @property
    def propriety(self) -> Propriety:
        worst = self._each(lambda each: floats(each.propriety), YES).min(axis=0)
        return verdict((worst == YES) & ~self.impossible, worst != UNKNOWN)

    @property
    def impossible(self) -> Bools:
        return np.asarray(self.log_marginal == -np.inf)

    @property
    def inexact(self) -> Bools:
        return np.asarray(self._each(lambda each: floats(each.inexact), 0).any(axis=0))

    def parameters(self) -> dict[str, Floats]:
        found = {f"weight_{number}": weights for number, weights in enumerate(self._weights, 1)}
        for number, component in enumerate(self.components, 1):
            found |= {f"{name}_{number}": values for name, values in component.parameters().items()}
        return found

    @quietly
    def moments(self) -> tuple[Floats, Floats]:
        mean = self._average(lambda each: each.moments()[0])
        return mean, np.sqrt(self._average(lambda each: each.moments()[1] ** 2 + (each.moments()[0] - mean) ** 2))

    @quietly
    def parameter_quantile(self, probability: float, rows: Ints | None = None) -> Point:
        if rows is not None and self.log_weights.shape[1] == 1:
            return self.parameter_quantile(probability).take(self._own(rows))
        own = self._own(rows)
        each = self._each(lambda component: component.parameter_quantile(probability, own).value, np.nan, own)
        least, most = np.fmin.reduce(each), np.fmax.reduce(each)
        guess = np.take_along_axis(each, self._weights[:, own].argmax(axis=0)[None], axis=0)[0]
        upper, chance = probability > 0.5, min(probability, 1 - probability)

        def excess(values: Floats, some: Ints) -> Floats:
            return (-1 if upper else 1) * (self.parameter_tail(Point(values), own[some], upper=upper) - chance)

        # A search would only creep up on a jump, so each point is tried first.
        on_point, everyone = np.full(len(own), np.nan), np.arange(len(own))
        for values in each if self.has_points else ():
            jumps_past = (excess(np.nextafter(values, -np.inf), everyone) < 0) & (excess(values, everyone) >= 0)
            on_point = np.where(jumps_past, values, on_point)
        guess = np.where(np.isnan(on_point), guess, np.nan)
        found = first_reaching(excess, 0, guess, (most - least) / 4, least=least, most=most, near_enough=1e-11 * chance)
        return Point(np.fmin(on_point, np.minimum(found, most)))

    def above(self, threshold: float | Floats) -> Floats:
        return self._average(lambda each: each.above(threshold))

    def parameter_tail(self, point: Point, rows: Ints | None = None, *, upper: bool = False) -> Floats:
        return self._average(lambda each: each.parameter_tail(point, rows, upper=upper), rows)

    @quietly
    def parameter_density(self, point: Point) -> Floats:
        def inside(component: ParameterDistribution) -> Floats:
            lower, upper = component.parameter_support()
            return np.where((point.value > lower) & (point.value < upper), component.parameter_density(point), 0.0)

        return np.full(point.value.shape, np.nan) if self.has_points else self._average(inside)

    def parameter_support(self) -> tuple[Floats, Floats]:
        lower = self._each(lambda each: each.parameter_support()[0], np.inf).min(axis=0)
        return lower, self._each(lambda each: each.parameter_support()[1], -np.inf).max(axis=0)

    def statistic_cdf(self, statistic: Floats, exposure: Floats, rows: Ints) -> Floats:
        return self._average(lambda each: each.statistic_cdf(statistic, exposure, rows), rows)


def components_of(distribution: ParameterDistribution, rows: Ints) -> list[Component]:
    """Some segments' distributions of the quantity, as one side of a product."""
    if isinstance(distribution, Mixture):
        weights = distribution._weights[:, distribution._own(rows)]
        return [_component(each, rows, weight) for each, weight in zip(distribution.components, weights, strict=True)]
    return [_component(distribution, rows, np.ones(len(rows)))]


def _component(distribution: ParameterDistribution, rows: Ints, weight: Floats) -> Component:
    def cdf(values: Floats, some: Ints) -> Floats:
        point, owners = distribution.quantity.inverse(Point(values.ravel())), np.tile(rows[some], len(values))
        return distribution.parameter_tail(point, owners, upper=not distribution.quantity.rising).reshape(values.shape)

    return Component(weight, lambda chance, some: together(distribution.quantile(chance, rows[some]), some)[0], cdf)


def _stacked(figures: Iterable[Floats], like: Floats) -> Floats:
    return floats(np.broadcast_arrays(*figures, like)[:-1])
