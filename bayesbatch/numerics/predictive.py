"""Distributions of a total when the parameter behind it is itself uncertain."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.distributions import Beta, Parameterised
from bayesbatch.numerics.points import LogitPoint
from bayesbatch.numerics.search import Rising, first_reaching
from bayesbatch.numerics.special import beta_tail, floats, log_gamma_difference, quietly, together
from bayesbatch.numerics.transforms import OddsAgainst

_MOST_TERMS = 400
_STEPS = np.arange(-24, 25) / 6
_NODES, _WEIGHTS = 2 * np.sinh(_STEPS), np.cosh(_STEPS)
_ROWS_AT_ONCE = 4096


class Predictive(Protocol):
    """What every closed-form predictive distribution offers."""

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation."""

    def cdf(self, values: Floats, /) -> Floats: ...

    def quantile(self, probability: float, /) -> Floats: ...


@quietly
def count_quantile(cdf: Rising, probability: float, guess: Floats, step: Floats, most: Floats) -> Floats:
    """The least count, up to `most`, whose distribution function reaches a probability."""
    # The slack keeps an exact tie, such as 1 in 40 under a flat prior, from being lost to rounding.
    target = probability - 1e-10 * min(probability, 1 - probability)
    return np.minimum(first_reaching(cdf, target, guess, step, least=0, most=np.ceil(most), whole=True), most)


class Counts(Parameterised, ABC):
    """A distribution on 0, 1, 2, ... Its distribution function passes smoothly through fractional counts."""

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def cdf(self, values: Floats, /) -> Floats: ...

    @quietly
    def quantile(self, probability: float, /) -> Floats:
        flat = type(self)(*map(np.ravel, together(*self.parameters.values())))
        mean, sd, most = flat._outline()
        z, share = special.ndtri(probability), mean / most
        skew = np.clip((1 - 2 * share) * (2 * sd**2 / (mean * (1 - share)) - 1) / sd, -2, 2)
        guess = mean + sd * np.nan_to_num(z + skew * (z * z - 1) / 6)
        found = count_quantile(lambda counts, rows: flat.take(rows).cdf(counts), probability, guess, sd / 50, most)
        return found.reshape(np.broadcast(*self.parameters.values()).shape)

    def _outline(self) -> tuple[Floats, Floats, Floats]:
        """A centre and a spread to start a search from, and the greatest count."""
        return *self.moments(), floats(np.inf)


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Counts):
    """Poisson events in `exposure`, at a rate that is Gamma(shape, rate)."""

    shape: Floats
    rate: Floats
    exposure: Floats

    @quietly
    def moments(self) -> tuple[Floats, Floats]:
        mean = np.where((self.shape > 0) & (self.rate > 0), self.shape * self.exposure / self.rate, np.nan)
        return mean, np.sqrt(mean * (1 + self.exposure / self.rate))

    @quietly
    def cdf(self, values: Floats, /) -> Floats:
        both = self.rate + self.exposure
        return np.where(values <= -1, 0.0, beta_tail(self.shape, values + 1, self.rate / both, self.exposure / both))


@dataclass(frozen=True, eq=False)
class BetaBinomial(Counts):
    """Successes in `trials`, at a probability that is Beta(alpha, beta)."""

    alpha: Floats
    beta: Floats
    trials: Floats

    @quietly
    def moments(self) -> tuple[Floats, Floats]:
        mean, sd = Beta(self.alpha, self.beta).moments()
        return self.trials * mean, sd * np.sqrt(self.trials * (self.trials + self.alpha + self.beta))

    @quietly
    def cdf(self, values: Floats, /) -> Floats:
        count, alpha, beta, trials = together(values, self.alpha, self.beta, self.trials)
        return np.where(count >= trials, 1.0, _mixed_cdf(count, alpha, beta, trials - count, fixed_trials=True))

    def _outline(self) -> tuple[Floats, Floats, Floats]:
        return *self.moments(), self.trials


@dataclass(frozen=True, eq=False)
class BetaNegativeBinomial(Counts):
    """Failures before `size` successes, at a probability of success that is Beta(alpha, beta)."""

    alpha: Floats
    beta: Floats
    size: Floats

    @quietly
    def moments(self) -> tuple[Floats, Floats]:
        odds, sd = OddsAgainst(1).moments(Beta(self.alpha, self.beta))
        return self.size * odds, sd * np.sqrt(self.size * (self.size + self.alpha - 1))

    @quietly
    def cdf(self, values: Floats, /) -> Floats:
        count, alpha, beta, size = together(values, self.alpha, self.beta, self.size)
        return np.where((size == 0) & (count >= 0), 1.0, _mixed_cdf(count, beta, alpha, size, fixed_trials=False))

    def _outline(self) -> tuple[Floats, Floats, Floats]:
        tamed = np.where(self.alpha > 0, np.maximum(self.alpha, 3), np.nan)
        return *BetaNegativeBinomial(tamed, self.beta, self.size).moments(), floats(np.inf)


def _mixed_cdf(count: Floats, alpha: Floats, beta: Floats, others: Floats, *, fixed_trials: bool) -> Floats:
    """The chance of at most `count` events before `others` non-events, when an event's chance is Beta(alpha, beta).

    That is P(X < Y) for X ~ Beta(alpha, beta) and Y ~ Beta(count + 1, others). Small counts are summed instead.
    """
    result = np.where(count <= -1, 0.0, np.full(count.shape, np.nan))
    valid = (count > -1) & (others > 0) & (alpha > 0) & (beta > 0)
    size = others + count if fixed_trials else others
    log_none = log_gamma_difference(beta, size) - log_gamma_difference(alpha + beta, size)
    # With many trials those two terms are huge and nearly equal, and the same ratio is better taken the other way.
    swapped = log_gamma_difference(beta, alpha) - log_gamma_difference(beta + size, alpha)
    log_none = np.where(size > alpha, swapped, log_none)
    few = valid & (count <= _MOST_TERMS) & (count == np.floor(count)) & (log_none > -600)
    result[few] = _summed(count[few], alpha[few], beta[few], size[few], np.exp(log_none[few]), fixed_trials)
    many = np.flatnonzero(valid & ~few)
    for start in range(0, len(many), _ROWS_AT_ONCE):
        rows = many[start : start + _ROWS_AT_ONCE]
        chance, limit = Beta(alpha.flat[rows], beta.flat[rows]), Beta(count.flat[rows] + 1, others.flat[rows])
        result.flat[rows] = _chance_below(chance, limit)
    return result


def _summed(count: Floats, alpha: Floats, beta: Floats, size: Floats, none: Floats, fixed_trials: bool) -> Floats:
    """The masses from 0 to `count`, each from the one before. Sorting puts the unfinished sums in one slice."""
    order = np.argsort(-count)
    alpha, beta, size, mass = alpha[order], beta[order], size[order], none[order]
    total = mass.copy()
    for k, unfinished in enumerate(np.searchsorted(-count[order], -np.arange(count.max(initial=0)))):
        a, b, n = alpha[:unfinished], beta[:unfinished], size[:unfinished]
        ratio = (n - k) / (b + (n - k - 1)) if fixed_trials else (n + k) / (a + b + n + k)
        mass = mass[:unfinished] * ratio * (a + k) / (k + 1)
        total[:unfinished] += mass
    result = np.empty_like(total)
    result[order] = total
    return result


def _chance_below(first: Beta, second: Beta) -> Floats:
    """P(first < second): the wider one's tail, averaged over the narrower by the trapezium rule in log-odds."""
    widths = [1 / each.alpha + 1 / each.beta + each.alpha**-2 + each.beta**-2 for each in (first, second)]
    swap = widths[0] < widths[1]
    narrow, wide = (
        Beta(np.where(swap, one.alpha, other.alpha), np.where(swap, one.beta, other.beta))
        for one, other in ((first, second), (second, first))
    )
    points = LogitPoint(np.log(narrow.alpha / narrow.beta) + np.sqrt(np.minimum(*widths)) * _NODES[:, None])
    weights = np.exp(narrow.log_kernel(points) + points.log_slope) * _WEIGHTS[:, None]
    matters = weights > 1e-13
    tails = np.zeros_like(weights)
    tails[matters] = wide.take(np.nonzero(matters)[1]).cdf(points.take(matters))
    below = (weights * tails).sum(axis=0) / weights.sum(axis=0)
    return floats(np.where(swap, 1 - below, below))


@dataclass(frozen=True, eq=False)
class BetaPrime(Parameterised):
    """scale × X / Y, for gamma variables of rate 1 whose shapes are `above` and `below`."""

    above: Floats
    below: Floats
    scale: Floats

    @quietly
    def moments(self) -> tuple[Floats, Floats]:
        mean, sd = OddsAgainst(1).moments(Beta(self.below, self.above))
        return self.scale * mean, self.scale * sd

    @quietly
    def tail(self, values: Floats, *, upper: bool = False) -> Floats:
        share = LogitPoint(np.log(np.maximum(values, 0) / self.scale))
        return Beta(self.above, self.below).tail(share, upper=upper)

    def cdf(self, values: Floats, /) -> Floats:
        return self.tail(values)

    @quietly
    def quantile(self, probability: float, /) -> Floats:
        share = Beta(self.above, self.below).quantile_point(probability)
        return floats(self.scale * np.exp(share.coordinate))
