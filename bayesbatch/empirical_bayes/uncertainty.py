"""How far each segment's estimate may be from the truth, once the fitted prior is admitted to be a guess.

The prior's spread is averaged over, with weights of marginal likelihood times √c / (1 + c²), a density in the
coefficient of variation c. Without the √c, so much weight sits near no spread that a spread which is only just
detectable is covered 90% of the time. The location is flat, and is integrated out by Laplace's method.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.distributions import Beta, Distribution, Gamma, Normal
from bayesbatch.numerics.marginal import Marginal
from bayesbatch.numerics.special import floats

_LONGEST_STEP = 0.4
_STEP_IN_ERRORS = 1.6
"""The midpoint rule integrates a bell curve to three digits with nodes this many standard deviations apart."""
_NEGLIGIBLE_LOG_WEIGHT = 7.0
_MOST_STEPS = 400
_SCORING_STEPS = 12
_LEAST_SHAPE = 0.1
"""With its mean held, a gamma or beta of smaller shape than this has a lower upper limit, not a higher one."""
_ALMOST_ALL_LOST = 1e-12 - 1

_Pool = Callable[[Floats], Floats]


class Errors(NamedTuple):
    """By segment, two variances about an estimate of the parameter."""

    squared: Floats
    """The mean squared error."""
    for_interval: Floats
    """At least that. With few events the truth may be a small fraction of the estimate, which costs little squared
    error. So this is the variance of the gamma that is nearest in Kullback–Leibler divergence, if that is larger."""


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


def errors_about(marginal: Marginal, posterior: Distribution) -> Errors:
    """Each segment's errors about the mean of its plain posterior."""
    each, (estimate, _) = marginal.groups.each, posterior.moments()
    # A probability's skew comes from the nearer end of its range.
    edge = floats(estimate > 0.5) if isinstance(posterior, Beta) else 0.0
    room, is_skewed = estimate - edge, isinstance(posterior, Gamma | Beta)
    squared, divergence = np.zeros_like(estimate), np.zeros_like(estimate)
    for node in plausible_priors(marginal):
        mean, variance, sensitivity = marginal.posterior(node.location, node.spread)
        variance, miss = variance + sensitivity**2 * each(node.location_variance), mean - estimate
        squared += each(node.weight) * (variance + miss**2)
        if is_skewed:
            change = np.maximum(miss / room, _ALMOST_ALL_LOST)
            own = _log_gap_of(variance / (room * (1 + change)) ** 2)
            divergence += each(node.weight) * (change - np.log1p(change) + own)
    return Errors(squared, np.maximum(squared, room**2 * _relative_variance_of(divergence)) if is_skewed else squared)


def _log_gap_of(relative_variance: Floats) -> Floats:
    """log(mean) − mean(log) of a gamma variable with that variance over its squared mean, to within 2%."""
    return relative_variance * (relative_variance + 3) / (relative_variance + 6)


def _relative_variance_of(log_gap: Floats) -> Floats:
    """The inverse of `_log_gap_of`."""
    return 12 * log_gap / (3 - log_gap + np.sqrt((3 - log_gap) ** 2 + 24 * log_gap))


def widened(posterior: Distribution, error: Floats, inflation: float = 1.0) -> Distribution:
    """The distribution of the same kind and mean whose variance is the squared error, but no less than it was.

    `inflation` multiplies that variance, for a noise that was itself estimated.
    """
    mean, sd = posterior.moments()
    share = sd**2 / np.maximum(error, sd**2) / inflation
    if not isinstance(posterior, Gamma | Beta):
        return Normal(mean, sd / np.sqrt(share))
    first, second = posterior.parameters.values()
    smallest = first
    if isinstance(posterior, Beta):
        share, smallest = share - (1 - share) / (first + second), np.minimum(first, second)
    share = np.maximum(share, np.minimum(_LEAST_SHAPE / smallest, 1))
    return type(posterior)(first * share, second * share)


def held_off_zero(wide: Distribution, plain: Distribution, shape: float) -> Distribution:
    """A widened gamma or beta, narrowed again until its first shape is at least this one, or the plain one's.

    Matching a variance piles weight against 0. That is harmless to the parameter, but makes its reciprocal vast.
    """
    assert isinstance(wide, Gamma | Beta)
    (first, second), (own, _) = wide.parameters.values(), plain.parameters.values()
    factor = np.maximum(np.minimum(own, shape) / first, 1)
    return type(wide)(first * factor, second * factor)
