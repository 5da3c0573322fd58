"""Intervals under a fitted prior: each segment's posterior is averaged over the plausible priors, and the conjugate
distribution nearest to that average in Kullback–Leibler divergence stands for it.

The prior's spread is averaged over, with weights of marginal likelihood times √c / (1 + c²), a density in the
coefficient of variation c. Without the √c, so much weight sits near no spread that a spread which is only just
detectable is covered 90% of the time. The location is flat, and is integrated out by Laplace's method.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.marginal import Marginal
from bayesbatch.numerics.projection import Component, nearest
from bayesbatch.numerics.special import floats

_LONGEST_STEP = 0.4
_STEP_IN_ERRORS = 1.6
"""The midpoint rule integrates a bell curve to three digits with nodes this many standard deviations apart."""
_NEGLIGIBLE_LOG_WEIGHT = 7.0
_MOST_STEPS = 400
_SCORING_STEPS = 12

_Pool = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Node:
    """By group: one plausible prior, the variance of its location, and its share of the total weight."""

    location: Floats
    location_variance: Floats
    spread: Floats
    weight: Floats


def plausible_priors(marginal: Marginal, *, shared: bool = False) -> list[Node]:
    """Quadrature nodes for each group's prior. With `shared`, the groups have one spread and their own locations.

    Nodes are evenly spaced in asinh(c / resolution), which is linear where c cannot be told from 0 and logarithmic
    beyond. They march away from the peak in both directions until their weight is negligible, so that a large
    portfolio needs about six of them, and a small one as many as its long tail does.
    """
    pool: _Pool = (lambda values: values.sum(keepdims=True)) if shared else (lambda values: values)
    unit = np.exp(pool(np.log(marginal.unit)) / pool(np.ones_like(marginal.unit)))
    centre, peak, error = _near_peak(marginal, pool, unit)
    resolution = np.minimum(error, unit)
    middle = np.arcsinh(np.sqrt(peak / resolution))
    step = np.minimum(_STEP_IN_ERRORS * (np.arcsinh(np.sqrt((peak + error) / resolution)) - middle), _LONGEST_STEP)
    first = np.floor(middle / step) + 0.5

    nodes, highest = [], np.full(len(peak), -np.inf)
    for direction, start in ((1, first), (-1, first - 1)):
        location, position, going = centre, np.abs(start), start > 0
        for _ in range(_MOST_STEPS):
            if not going.any():
                break
            spread = resolution * np.sinh(position * step) ** 2
            location, information, located = marginal.locate(spread, location)
            evidence = pool(marginal.log_likelihood(location, spread) - np.log(information) / 2)
            density = np.log(np.cosh(position * step)) + np.log(spread / unit) / 4 - np.log1p(spread / unit)
            log_weight = np.where(going & (pool(floats(~located)) == 0), evidence + density, -np.inf)
            nodes.append(Node(location, 1 / information, spread, log_weight))
            highest = np.maximum(highest, log_weight)
            going = going & (log_weight > highest - _NEGLIGIBLE_LOG_WEIGHT) & (position + direction > 0)
            position = position + direction * going
    total = sum(np.exp(node.weight - highest) for node in nodes)
    return [replace(node, weight=np.exp(node.weight - highest) / total) for node in nodes]


def _near_peak(marginal: Marginal, pool: _Pool, unit: Floats) -> tuple[Floats, Floats, Floats]:
    """A location and a spread near the likelihood's peak, by Fisher scoring, and the spread's standard error."""
    location = marginal.pooled
    spread = pool(marginal.negligible) / pool(np.ones_like(location))
    going = np.ones(len(spread), dtype=bool)
    for _ in range(_SCORING_STEPS):
        score, information = map(pool, marginal.rough_scoring(location, spread))
        # The density of c has information of its own, which is all there is when the data has none.
        information = np.maximum(information, (unit + spread) ** -2.0)
        move = np.maximum(score / information, -0.75 * spread)
        going &= np.abs(move) * np.sqrt(information) > 0.5
        if not going.any():
            break
        moved, _, located = marginal.locate(spread + move * going, location)
        going &= pool(floats(~located)) == 0
        location, spread = np.where(going, moved, location), spread + move * going
    return location, spread, information**-0.5


def averaged_posterior(marginal: Marginal, plain: Distribution) -> Distribution:
    """For each segment, the distribution of the plain posterior's kind that is nearest to the averaged posterior."""
    each, nodes = marginal.groups.each, plausible_priors(marginal)

    def components() -> Iterator[Component]:
        for node in nodes:
            mean, variance, sensitivity = marginal.posterior(node.location, node.spread)
            yield Component(each(node.weight), mean, variance, sensitivity**2 * each(node.location_variance))

    return nearest(plain, components())
