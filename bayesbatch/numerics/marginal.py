"""The marginal likelihood of segment totals, as a function of the conjugate prior, for each peer group.

A prior is a `location` (the log or logit of its mean; for a normal, the mean) and a `spread` (1/shape, 1/(α + β), or
the variance). Data enters as what it adds to the prior's two parameters, so one class serves every family that
shares a conjugate distribution. Each formula is written about the posterior mean, as differences that vanish with
the spread. Plain differences of lgamma lose every digit at a strong prior, and a fit would chase the noise.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.numerics.distributions import Beta, Distribution, Gamma, Normal
from bayesbatch.numerics.groups import Groups, quotient
from bayesbatch.numerics.special import digamma_difference, digamma_tail, floats, log_less_change, log_peak_mass

_NEGLIGIBLE_CREDIBILITY = 1e-12
_LAST_EXACT_MOVE = 1e-9
_LAST_ROUGH_MOVE = 1e-2
_LONGEST_MOVE = 2.0
_FARTHEST_LOCATION = 50.0
_MOST_STEPS = 100


class Marginal(ABC):
    """Every group must have a pooled value inside the parameter's range."""

    groups: Groups
    pooled: Floats
    """By group, the location that is best when there is no spread."""
    volume: Floats
    """By segment, about the v for which Z = v × spread / (1 + v × spread)."""
    unit: Floats
    """By group, the spread at which the coefficient of variation counts as 1."""

    @abstractmethod
    def __init__(self, groups: Groups, first: Floats, second: Floats, /) -> None:
        """From what each segment adds to the prior's two parameters."""

    @staticmethod
    def at_edge(first: Floats, second: Floats) -> Bools:
        """Whether totals of those two put the pooled value at an end of its range: no events, say."""
        return (first <= 0) | (second <= 0)

    @abstractmethod
    def log_likelihood(self, location: Floats, spread: Floats) -> Floats:
        """By group, up to a constant."""

    @abstractmethod
    def spread_score(self, location: Floats, spread: Floats) -> Floats:
        """The log-likelihood's derivative in the spread."""

    @abstractmethod
    def locate(self, spread: Floats, start: Floats, *, exactly: bool = False) -> tuple[Floats, Floats, Bools]:
        """The best location at a spread, the information about it, and whether there is one.

        Unless it is asked for `exactly`, it is found to a small fraction of its standard error.
        """

    @abstractmethod
    def prior(self, location: Floats, spread: Floats) -> Distribution:
        """The prior, in its familiar form."""

    @abstractmethod
    def posterior(self, location: Floats, spread: Floats) -> tuple[Floats, Floats, Floats]:
        """By segment: the parameter's posterior mean, its variance, and the mean's derivative in the location."""

    @cached_property
    def negligible(self) -> Floats:
        """A spread that stands in for 0."""
        return _NEGLIGIBLE_CREDIBILITY / self.groups.largest(self.volume)

    @cached_property
    def widest(self) -> Floats:
        """A spread beyond which the likelihood has no second peak."""
        return 10 * np.maximum(self.unit, 1 / self.groups.mean(self.volume, floats(self.volume > 0)))

    @cached_property
    def spread_share(self) -> Floats | float:
        """By segment, how much of its volume says anything about the spread."""
        return 1.0

    def shows_spread(self) -> Bools:
        """Whether the likelihood depends on the spread at all."""
        return self.groups.total(self.volume * self.spread_share) > 0

    def rough_scoring(self, location: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """Roughly the spread's score and information once the location is integrated out. They only place nodes."""
        precision = self.volume / (1 + self.volume * self.groups.each(spread))
        information = self.groups.total(precision**2 * self.spread_share) / 2
        score = self.spread_score(location, spread) + information / self.groups.total(precision)
        return score, information


class NormalMarginal(Marginal):
    """Each value is normal about its segment's mean, with a known precision."""

    def __init__(self, groups: Groups, weighted: Floats, precision: Floats) -> None:
        """`weighted` is each value times its precision."""
        self.groups, self.volume, value = groups, precision, quotient(weighted, precision)
        self.pooled = groups.mean(value, precision)
        seen = precision > 0
        self._residual = np.where(seen, value - groups.each(self.pooled), 0.0)
        # A geometric mean, so that one huge segment does not set the typical standard error.
        self.unit = np.exp(-groups.mean(np.log(np.where(seen, precision, 1.0)), floats(seen)))

    @staticmethod
    def at_edge(first: Floats, second: Floats) -> Bools:
        return np.zeros(len(first), bool)

    @cached_property
    def widest(self) -> Floats:
        return 4 * self.groups.largest(self._residual**2)

    def _parts(self, location: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """Each segment's distance from the location, and its 1 − Z."""
        each = self.groups.each
        return self._residual - each(location - self.pooled), 1 / (1 + self.volume * each(spread))

    def log_likelihood(self, location: Floats, spread: Floats) -> Floats:
        distance, shrinkage = self._parts(location, spread)
        return self.groups.total(np.log(shrinkage) - self.volume * shrinkage * distance**2) / 2

    def spread_score(self, location: Floats, spread: Floats) -> Floats:
        distance, shrinkage = self._parts(location, spread)
        precision = self.volume * shrinkage
        return self.groups.total((precision * distance) ** 2 - precision) / 2

    def locate(self, spread: Floats, start: Floats, *, exactly: bool = False) -> tuple[Floats, Floats, Bools]:
        precision = self.volume / (1 + self.volume * self.groups.each(spread))
        information = self.groups.total(precision)
        return self.pooled + self.groups.total(precision * self._residual) / information, information, information > 0

    def prior(self, location: Floats, spread: Floats) -> Distribution:
        return Normal(location, np.sqrt(spread))

    def posterior(self, location: Floats, spread: Floats) -> tuple[Floats, Floats, Floats]:
        distance, shrinkage = self._parts(location, spread)
        each = self.groups.each
        return each(location) + (1 - shrinkage) * distance, each(spread) * shrinkage, shrinkage


class _Counts:
    """What segments add to a shape parameter. Costly functions are worked out once for each distinct amount."""

    def __init__(self, groups: Groups, counts: Floats) -> None:
        distinct = groups.split(counts)
        first = distinct.first()
        self._groups = Groups(groups.index[first], groups.count)
        self._counts, self._times = counts[first], np.bincount(distinct.index)

    def _total(self, function: Callable[[Floats, Floats], Floats], shape: Floats) -> Floats:
        return self._groups.total(self._times * function(self._groups.each(shape), self._counts))

    def remainder(self, shape: Floats) -> Floats:
        """Σ lgamma(shape + count) − lgamma(shape), less the terms x·log(x) − x of Stirling's formula."""
        return self._total(lambda a, n: log_peak_mass(a) - log_peak_mass(a + n) - np.log1p(n / a), shape)

    def remainder_slope(self, shape: Floats) -> Floats:
        """Its derivative in the shape."""
        return self._total(lambda a, n: n / a / (a + n) / 2 + digamma_tail(a + n) - digamma_tail(a), shape)

    def slope(self, shape: Floats) -> Floats:
        """Σ digamma(shape + count) − digamma(shape)."""
        return self._total(digamma_difference, shape)

    def curvature(self, shape: Floats) -> Floats:
        """Σ trigamma(shape) − trigamma(shape + count), to 0.3%: all that a Newton step needs, and far cheaper."""

        def difference(a: Floats, n: Floats) -> Floats:
            first, second = (n * (2 * x + n) / (x * (x + n)) ** 2 for x in (a, a + 1))
            return first + second + n / (a + 1.5) / (a + 1.5 + n)

        return self._total(difference, shape)


class _Curved(Marginal):
    """A likelihood whose best location has no closed form."""

    @abstractmethod
    def _location_score(self, location: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's derivative in the location, and the information about it."""

    def locate(self, spread: Floats, start: Floats, *, exactly: bool = False) -> tuple[Floats, Floats, Bools]:
        location, low, high = start, self.pooled - 2 * _FARTHEST_LOCATION, self.pooled + 2 * _FARTHEST_LOCATION
        found = done = np.zeros(len(start), dtype=bool)
        known = np.ones(len(start))
        for _ in range(_MOST_STEPS):
            score, information = self._location_score(location, spread)
            move = np.clip(score / information, -_LONGEST_MOVE, _LONGEST_MOVE)
            last = _LAST_EXACT_MOVE if exactly else np.clip(information**-0.5, _LAST_EXACT_MOVE, _LAST_ROUGH_MOVE)
            located = np.abs(move) < last
            lost = np.abs(location - self.pooled) > _FARTHEST_LOCATION
            low, high = np.where(score > 0, location, low), np.where(score > 0, high, location)
            inside = (low < location + move) & (location + move < high)
            trial = np.where(inside | located, location + move, (low + high) / 2)
            # A group that is done stays put, so that its result does not depend on the groups fitted beside it.
            location, known = np.where(done | lost, location, trial), np.where(done, known, information)
            found, done = np.where(done, found, located & ~lost), done | located | lost
            if done.all():
                break
        return np.where(found, location, self.pooled), known, found


class GammaMarginal(_Curved):
    """Each segment adds `count` to the shape and `size` to the rate."""

    def __init__(self, groups: Groups, count: Floats, size: Floats) -> None:
        self.groups, self._count, self._size = groups, count, size
        self._counts = _Counts(groups, count)
        mean = groups.total(count) / groups.total(size)
        self.pooled, self.volume, self.unit = np.log(mean), groups.each(mean) * size, np.ones(groups.count)
        self._own = np.where((count > 0) & (size > 0), quotient(count, size), 1.0)

    def _shift(self, location: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The posterior mean over the prior mean, and the log of that less its first-order term."""
        each = self.groups.each
        shape, expected = each(1 / spread), each(np.exp(location)) * self._size
        weight = shape + expected
        ratio = (shape + self._count) / weight
        return ratio, log_less_change(ratio, (self._count - expected) / weight)

    def log_likelihood(self, location: Floats, spread: Floats) -> Floats:
        each = self.groups.each
        ratio, gap = self._shift(location, spread)
        mean = ratio * each(np.exp(location))
        data = self._count * np.log(mean / self._own) + (self._count - mean * self._size)
        return self._counts.remainder(1 / spread) + self.groups.total(gap * each(1 / spread) + data)

    def spread_score(self, location: Floats, spread: Floats) -> Floats:
        _, gap = self._shift(location, spread)
        return -(self._counts.remainder_slope(1 / spread) + self.groups.total(gap)) / spread**2

    def _location_score(self, location: Floats, spread: Floats) -> tuple[Floats, Floats]:
        each, total = self.groups.each, self.groups.total
        shape, expected = each(1 / spread), each(np.exp(location)) * self._size
        inverse = 1 / (shape + expected)
        information = total((shape + self._count) * expected * inverse * inverse)
        return total((self._count - expected) * inverse) / spread, information / spread

    def prior(self, location: Floats, spread: Floats) -> Distribution:
        return Gamma(1 / spread, np.exp(-location) / spread)

    def posterior(self, location: Floats, spread: Floats) -> tuple[Floats, Floats, Floats]:
        prior_rate = self.groups.each(np.exp(-location) / spread)
        rate = prior_rate + self._size
        mean = (self.groups.each(1 / spread) + self._count) / rate
        return mean, mean / rate, mean * prior_rate / rate


class BetaMarginal(_Curved):
    """Each segment adds `successes` to α and `failures` to β.

    The coefficient of variation is taken as that of the odds, so that it does not matter which outcome is counted.
    """

    def __init__(self, groups: Groups, successes: Floats, failures: Floats) -> None:
        self.groups, self._outcomes = groups, (successes, failures)
        self.volume = successes + failures
        self._counts = [_Counts(groups, each) for each in (successes, failures, self.volume)]
        self.pooled = np.log(groups.total(successes) / groups.total(failures))
        self.unit = special.expit(self.pooled) * special.expit(-self.pooled)
        self._own = [np.where(each > 0, quotient(each, self.volume), 1.0) for each in self._outcomes]

    @cached_property
    def widest(self) -> Floats:
        return np.full(self.groups.count, 10.0)

    @cached_property
    def spread_share(self) -> Floats | float:
        # One trial with a whole outcome has the same chance under every spread.
        single = (self.volume == 1) & (self._outcomes[0] * self._outcomes[1] == 0)
        return floats(~single)

    @staticmethod
    def _shapes(location: Floats, spread: Floats) -> tuple[Floats, Floats, Floats]:
        return special.expit(location) / spread, special.expit(-location) / spread, 1 / spread

    def _shifts(self, location: Floats, spread: Floats) -> list[tuple[Floats, Floats]]:
        """For each outcome, its posterior chance, and the log of that over its prior chance less the linear term."""
        alpha, beta, size = map(self.groups.each, self._shapes(location, spread))
        (successes, failures), weight = self._outcomes, size + self.volume
        move = (successes * beta - failures * alpha) / weight
        chances = (alpha + successes) / weight, (beta + failures) / weight
        return [
            (chance, log_less_change(chance * (size / shape), move * (sign / shape)))
            for chance, shape, sign in zip(chances, (alpha, beta), (1, -1), strict=True)
        ]

    def log_likelihood(self, location: Floats, spread: Floats) -> Floats:
        shapes, total = self._shapes(location, spread), self.groups.total
        result = -self._counts[2].remainder(shapes[2])
        for side, (chance, gap) in enumerate(self._shifts(location, spread)):
            data = total(self._outcomes[side] * np.log(chance / self._own[side]))
            result += self._counts[side].remainder(shapes[side]) + shapes[side] * total(gap) + data
        return result

    def spread_score(self, location: Floats, spread: Floats) -> Floats:
        shapes = self._shapes(location, spread)
        result = shapes[2] * self._counts[2].remainder_slope(shapes[2])
        for side, (_, gap) in enumerate(self._shifts(location, spread)):
            result -= shapes[side] * (self._counts[side].remainder_slope(shapes[side]) + self.groups.total(gap))
        return result / spread

    def _location_score(self, location: Floats, spread: Floats) -> tuple[Floats, Floats]:
        alpha, beta, size = self._shapes(location, spread)
        (rising, bend), (falling, other_bend) = (
            (counts.slope(shape), counts.curvature(shape))
            for counts, shape in zip(self._counts[:2], (alpha, beta), strict=True)
        )
        scale = alpha * beta / size
        return scale * (rising - falling), scale**2 * (bend + other_bend)

    def prior(self, location: Floats, spread: Floats) -> Distribution:
        return Beta(*self._shapes(location, spread)[:2])

    def posterior(self, location: Floats, spread: Floats) -> tuple[Floats, Floats, Floats]:
        alpha, beta, size = map(self.groups.each, self._shapes(location, spread))
        weight = size + self.volume
        mean = (alpha + self._outcomes[0]) / weight
        return mean, mean * (beta + self._outcomes[1]) / (weight * (weight + 1)), alpha * beta / size / weight
