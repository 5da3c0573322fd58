"""Each kind of conjugate prior as a mixed model, in which effects add on the scale of a link.

A link is made from what data adds to the prior's two parameters. So amounts, whose gamma prior is on their rate,
are a Poisson model with count shape × claims and exposure the amount.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.empirical_bayes.factors import likelihoods
from bayesbatch.empirical_bayes.factors.design import Block, totals
from bayesbatch.empirical_bayes.factors.likelihoods import LogDensity
from bayesbatch.families import Family
from bayesbatch.numerics.distributions import Beta, Distribution, Gamma, Normal
from bayesbatch.numerics.groups import quotient

_RARE = 1e-12
_NIL = 1e-3
"""A nil amount has no gamma density, so in the fit it stands at this share of the portfolio's mean."""


class Link(ABC):
    """Some cells' sums. η is `offset` plus their effects, and t is the log variance of segments about η."""

    offset: Floats
    scale: float = 1.0
    """What one unit of η adds to the link of the family's mean."""

    @abstractmethod
    def marginal(self) -> LogDensity:
        """The likelihood when each cell is a segment, whose own effect is integrated out."""

    @abstractmethod
    def conditional(self) -> LogDensity:
        """The likelihood when the segments' effects are part of η."""

    def segment_effects(self, segments: Block) -> LogDensity:
        """The prior of those effects."""
        return likelihoods.NormalEffects(segments.size)

    @abstractmethod
    def prior(self, eta: Floats, t: float) -> Distribution: ...


class LogLink(Link):
    def __init__(self, count: Floats, exposure: Floats, *, rising: bool) -> None:
        pooled = count.sum() / exposure.sum()
        self.count, self.exposure = count, np.where(exposure > 0, exposure, _NIL * count / pooled)
        self.offset, self.scale = np.full(len(count), np.log(pooled)), 1.0 if rising else -1.0

    def marginal(self) -> LogDensity:
        return likelihoods.NegativeBinomial(self.count, self.exposure)

    def conditional(self) -> LogDensity:
        return likelihoods.Poisson(self.count, self.exposure)

    def segment_effects(self, segments: Block) -> LogDensity:
        return likelihoods.LogGammaEffects(totals(segments.codes, self.count, segments.size))

    def prior(self, eta: Floats, t: float) -> Gamma:
        return Gamma(np.full(len(eta), np.exp(-t)), np.exp(-t - eta))


class LogitLink(Link):
    """`expected` is each cell's probability before any effect. It is the pooled one unless there is a base rate."""

    def __init__(self, successes: Floats, failures: Floats, expected: Floats | None) -> None:
        pooled = successes.sum() / (successes + failures).sum()
        expected = np.full(len(successes), pooled) if expected is None else np.clip(expected, _RARE, 1 - _RARE)
        self.successes, self.failures = successes, failures
        self.offset, self._unit = special.logit(expected), expected * (1 - expected)

    def marginal(self) -> LogDensity:
        return likelihoods.BetaBinomial(self.successes, self.failures, self._unit)

    def conditional(self) -> LogDensity:
        return likelihoods.Binomial(self.successes, self.failures)

    def prior(self, eta: Floats, t: float) -> Beta:
        size = np.exp(-t) / self._unit
        return Beta(size * special.expit(eta), size * special.expit(-eta))


class IdentityLink(Link):
    """η is counted in standard deviations of the cells' means, so that no result depends on the user's units.

    If the variance is not `known`, `precision` holds weights, of which only the proportions matter.
    """

    def __init__(self, weighted: Floats, precision: Floats, *, known: bool = True) -> None:
        self.origin = weighted.sum() / precision.sum()
        distance = quotient(weighted, precision, otherwise=self.origin) - self.origin
        by_chance = np.count_nonzero(precision) * known
        self.scale = float(np.sqrt(max(precision @ distance**2, by_chance) / precision.sum())) or 1.0
        self.mean, self.precision = distance / self.scale, precision * self.scale**2
        self.offset = np.zeros(len(distance))

    def marginal(self) -> LogDensity:
        return likelihoods.NormalMeans(self.mean, self.precision)

    def conditional(self) -> LogDensity:
        return likelihoods.KnownNormal(self.mean, self.precision)

    def of_rows(self, rows: float, squares: float) -> LogDensity:
        """The conditional likelihood, with t the log variance of an average row. `squares` are those within cells."""
        usual = self.precision.sum() / rows
        return likelihoods.NormalRows(self.mean, self.precision / usual, rows, squares / usual)

    def prior(self, eta: Floats, t: float) -> Normal:
        return Normal(self.origin + self.scale * eta, np.full(len(eta), self.scale * np.exp(t / 2)))


def link_of(family: Family, statistic: Floats, exposure: Floats, expected: Floats | None = None) -> Link:
    """The link for a family that takes factors. `expected` is a base probability, which only binomial has."""
    assert family.natural
    first, second = family.natural.increments(statistic, exposure)
    if family.link == "log":
        return LogLink(first, second, rising=family.natural.statistic_rises)
    return LogitLink(first, second, expected) if family.link == "logit" else IdentityLink(first, second)
