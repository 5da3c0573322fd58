"""The sum of n independent copies of a positive variable, where no formula gives it, to about four digits."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.special import floats, quietly

_SCORES = np.linspace(-7, 7, 113)
_FARTHEST_SCORE = 8.0
_ORDER = 64
_rule = cache(legendre.leggauss)


class Total:
    """A variable between 0 and `ceiling`, known by its quantiles at some normal scores, and smooth between them."""

    @quietly
    def __init__(self, scores: Floats, values: Floats, ceiling: float) -> None:
        from scipy.interpolate import CubicSpline

        self.ceiling = ceiling
        self._scores, self._places = scores, self._place(values)
        self._to_place, self._to_score = CubicSpline(scores, self._places), CubicSpline(self._places, scores)

    def _place(self, values: Floats) -> Floats:
        """A coordinate in which both ends are infinitely far."""
        return floats(np.log(np.maximum(values, 0)) - np.log1p(-np.minimum(values / self.ceiling, 1)))

    @quietly
    def at_score(self, scores: Floats) -> Floats:
        return floats(1 / (np.exp(-_extended(self._to_place, self._scores, scores)) + 1 / self.ceiling))

    @quietly
    def score_of(self, values: Floats) -> Floats:
        return _extended(self._to_score, self._places, self._place(values))

    def cdf(self, values: Floats) -> Floats:
        return floats(special.ndtr(self.score_of(values)))

    @quietly
    def __add__(self, other: "Total") -> "Total":
        """Each total t is split as x + y. A sum beyond t has either both parts beyond theirs, or exactly one."""
        totals = self.at_score(_SCORES) + other.at_score(_SCORES)
        below, above = -(special.ndtr(_SCORES) ** 2), special.ndtr(-_SCORES) ** 2
        nodes, node_weights = (each[:, None] for each in _rule(_ORDER))
        for first, second in ((self, other), (other, self)):
            # Up to this score, the second part cannot make up the total even at its ceiling.
            start = np.fmax(first.score_of(totals - second.ceiling), np.minimum(_SCORES - 4, -_FARTHEST_SCORE))
            below, half = below + special.ndtr(start), (_SCORES - start) / 2
            scores = _SCORES + half * (nodes - 1)
            weights = node_weights * half * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
            rest = second.score_of(totals - first.at_score(scores))
            below = below + (weights * special.ndtr(rest)).sum(axis=0)
            above = above + (weights * special.ndtr(-rest)).sum(axis=0)
        found = np.where(below < above, special.ndtri(below), -special.ndtri(above))
        kept = np.abs(found) < _FARTHEST_SCORE
        return Total(found[kept], totals[kept], self.ceiling + other.ceiling)


def _extended(spline: Callable[..., Floats], knots: Floats, points: Floats) -> Floats:
    """A spline that goes straight on past its last knots."""
    inside = np.clip(points, knots[0], knots[-1])
    return spline(inside) + (points - inside) * spline(inside, 1)


class Totals:
    """The totals of one variable. Each is the sum of its two halves, so a million copies take forty additions."""

    def __init__(self, at_score: Callable[[Floats], Floats], ceiling: float = np.inf) -> None:
        self._known = {1: Total(_SCORES, at_score(_SCORES), ceiling)}

    def of(self, count: int) -> Total:
        if count not in self._known:
            self._known[count] = self.of(count // 2) + self.of(count - count // 2)
        return self._known[count]
