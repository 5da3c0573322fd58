"""The distribution of a product of two independent variables, either of which may be a mixture."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product as pairs
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.numerics.search import first_reaching
from bayesbatch.numerics.special import floats, quietly

_SCORES = np.arange(-12, 13) / 2
_WEIGHTS = np.exp(-(_SCORES**2) / 2)


class Component(NamedTuple):
    """A variable, or one component of a mixture with its `weight` in each segment. It is smooth, or a single point."""

    weight: Floats
    quantile: Callable[[float, Ints], Floats]
    """Takes a probability and some segments."""
    cdf: Callable[[Floats, Ints], Floats]
    """Takes values with a column for each of some segments, and those segments."""


class _Term(NamedTuple):
    """One component of each variable, in the segments where `weight` is above 0."""

    weight: Floats
    nodes: Floats
    """The narrower one's quantiles, with a row for each normal score. A point has a single row."""
    wide: Component


class ProductDistribution:
    """For each pair of components, the wider one's distribution function averaged over the narrower.

    The average is the trapezium rule in normal scores.
    """

    def __init__(self, first: Sequence[Component], second: Sequence[Component]) -> None:
        self._segments = np.arange(len(first[0].weight))
        self._terms = [term for pair in pairs(first, second) for term in _terms(*pair)]

    @quietly
    def cdf(self, values: Floats, rows: Ints, stride: int = 1) -> Floats:
        found = np.zeros(len(rows))
        for weight, nodes, wide in self._terms:
            at = np.flatnonzero(weight[rows] > 0)
            value, narrow = values[at], nodes[::stride, rows[at]]
            chance = wide.cdf(np.where(value == 0, 0.0, value / narrow), rows[at])
            chance = np.where(narrow < 0, 1 - chance, chance)
            if len(nodes) == 1:
                chance = np.where(narrow == 0, value >= 0, chance)
            found[at] += weight[rows[at]] * np.average(chance, axis=0, weights=_WEIGHTS[::stride][: len(narrow)])
        return found

    def above(self, threshold: Floats) -> Floats:
        """The chance of exceeding a threshold. The slack keeps rounding from lifting a point that equals it."""
        return np.clip(1 - self.cdf(threshold + 1e-13 * np.abs(threshold), self._segments), 0, 1)

    @quietly
    def quantile(self, probability: float) -> Floats:
        guess, total = np.zeros((2, len(self._segments)))
        for weight, nodes, wide in self._terms:
            rows = np.flatnonzero(weight > 0)
            guess[rows] += weight[rows] * nodes[len(nodes) // 2, rows] * wide.quantile(probability, rows)
            total[rows] += weight[rows]
        near_enough = 1e-9 * min(probability, 1 - probability)
        return first_reaching(
            self.cdf, probability, guess / total, abs(guess) / 10, tolerance=1e-11, near_enough=near_enough
        )

    def is_rough(self, values: Floats) -> Bools:
        """Whether six digits are in doubt. The rule's error squares when its step halves, so half the nodes tell."""
        return ~(np.abs(self.cdf(values, self._segments, stride=2) - self.cdf(values, self._segments)) < 1e-3)


def _terms(first: Component, second: Component) -> Iterator[_Term]:
    """A pair of components, split by which is the narrower in each segment, and by whether that one is a point."""
    weight = first.weight * second.weight
    rows = np.flatnonzero(weight > 0)
    widths = [_relative_width(each, rows) for each in (first, second)]
    first_is_narrow, is_point = widths[0] <= widths[1], np.minimum(*widths) == 0
    for narrow, wide, chosen in ((first, second, first_is_narrow), (second, first, ~first_is_narrow)):
        for scores, some in ((floats([0]), rows[chosen & is_point]), (_SCORES, rows[chosen & ~is_point])):
            if len(some):
                share, nodes = np.zeros(len(weight)), np.zeros((len(scores), len(weight)))
                share[some], nodes[:, some] = (
                    weight[some],
                    [narrow.quantile(each, some) for each in special.ndtr(scores)],
                )
                yield _Term(share, nodes, wide)


@quietly
def _relative_width(component: Component, rows: Ints) -> Floats:
    """The log of the ratio of a 95% interval's ends. An interval that reaches 0 is wider than any that does not."""
    low, high = (component.quantile(each, rows) for each in (0.025, 0.975))
    return np.select([low == high, low > 0], [0, np.log(high / low)], 1e3 + (high - low) / np.abs(high + low))
