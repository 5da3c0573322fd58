"""The gamma, beta or normal distribution that is nearest to a mixture of them, in Kullback–Leibler divergence.

Each keeps the mixture's mean. A normal also keeps its variance, and a gamma its mean logarithm. A beta keeps the mean
of log x or of log(1 − x), whichever leaves it wider.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.distributions import Beta, Distribution, Gamma, Normal
from bayesbatch.numerics.special import quietly

_BETA_STEPS = 10
_LEAST_SHAPE = 0.1
"""With its mean held, a gamma or beta of smaller shape than this has a lower upper limit, not a higher one."""


class Component(NamedTuple):
    """A distribution of the same kind, by its moments. Its mean may itself be uncertain."""

    weight: Floats
    mean: Floats
    variance: Floats
    variance_of_mean: Floats


@quietly
def nearest(reference: Distribution, components: Iterable[Component]) -> Distribution:
    """The nearest distribution of the reference's kind. Sums are taken about its mean, so as to keep their digits."""
    centre = reference.moments()[0]
    move, first, second = (np.zeros_like(centre) for _ in range(3))
    for weight, mean, variance, variance_of_mean in components:
        move += weight * (mean - centre)
        if isinstance(reference, Gamma):
            first += weight * (_fall(mean, centre, variance_of_mean) + _log_gap(mean**2 / variance))
        elif isinstance(reference, Beta):
            size = mean * (1 - mean) / variance - 1
            for total, own, usual in ((first, mean, centre), (second, 1 - mean, 1 - centre)):
                total += weight * (_fall(own, usual, variance_of_mean) + _log_gap(own * size) - _log_gap(size))
        else:
            first += weight * ((mean - centre) ** 2 + variance + variance_of_mean)
    mean = centre + move
    if isinstance(reference, Gamma):
        gap = first - _fall(mean, centre)
        shape = (3 - gap + np.sqrt((3 - gap) ** 2 + 24 * gap)) / (12 * gap)
        shape = np.maximum(shape, np.minimum(reference.shape, _LEAST_SHAPE))
        return Gamma(shape, shape / mean)
    if isinstance(reference, Beta):
        # Each of the two logarithms calls for a size. The smaller, and so wider, is taken.
        size = np.minimum(
            _beta_size(mean, first - _fall(mean, centre)), _beta_size(1 - mean, second - _fall(1 - mean, 1 - centre))
        )
        least = np.minimum(np.minimum(reference.alpha, reference.beta), _LEAST_SHAPE)
        size = np.maximum(size, least / np.minimum(mean, 1 - mean))
        return Beta(mean * size, (1 - mean) * size)
    return Normal(mean, np.sqrt(first - move**2))


def widest_sd(kind: type[Distribution], mean: Floats) -> Floats:
    """The sd at which a distribution with this mean has the least shape that is worth having."""
    if kind is Beta:
        return np.sqrt(mean * (1 - mean) / (1 + _LEAST_SHAPE / np.minimum(mean, 1 - mean)))
    return mean / _LEAST_SHAPE**0.5 if kind is Gamma else np.full_like(mean, np.inf)


def _beta_size(mean: Floats, gap: Floats) -> Floats:
    """alpha + beta, for the beta that has this mean and this log(mean) − mean(log)."""
    size = (1 - mean) / (2 * mean * gap)
    for _ in range(_BETA_STEPS):  # The gap is all but proportional to 1 / size, so this soon settles.
        size *= (_log_gap(mean * size) - _log_gap(size)) / gap
    return size


def _fall(mean: Floats, centre: Floats, variance_of_mean: Floats | float = 0.0) -> Floats:
    """How far the expected log of an uncertain mean lies below the tangent to the logarithm at the centre."""
    ratio = mean / centre
    return ratio - 1 - np.log(ratio) + variance_of_mean / (2 * mean**2)


def _log_gap(shape: Floats) -> Floats:
    """log(mean) − mean(log) of a gamma variable, which is log(shape) − digamma(shape), to within 4%."""
    return (1 + 3 * shape) / (shape * (1 + 6 * shape))
