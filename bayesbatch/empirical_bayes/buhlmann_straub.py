"""Bühlmann–Straub credibility: the prior's mean and weight from moments alone.

The estimate m + Z(x − m), with Z = w / (w + within / between), is the conjugate update with that ratio as tau.

Source: Bühlmann and Straub (1970), as set out in section 4 of
Dutang, Goulet, Milhaud and Pigeon, "Credibility theory features of actuar".
"""

from dataclasses import dataclass

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.empirical_bayes.estimator import (
    Estimator,
    Fit,
    fit_rows,
    option,
)
from bayesbatch.empirical_bayes.portfolio import CERTAIN, Portfolio
from bayesbatch.empirical_bayes.uncertainty import averaged_posterior
from bayesbatch.empirical_bayes.variance_components import fixed_point
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.groups import quotient

_ROUNDING = 1e-9


@dataclass(frozen=True)
class BuhlmannStraub(Estimator):
    """The credibility prior of each peer group. `complement` is how segments are weighted in its mean."""

    name = "buhlmann_straub"
    title = "Bühlmann–Straub credibility"
    estimator: str = option("unbiased", "iterative")
    complement: str = option("credibility", "exposure")

    def fit(self, portfolio: Portfolio) -> Fit:
        level, by_exposure = portfolio.level, self.complement == "exposure"
        pooled, between = level.pooled(), unbiased_between(portfolio)
        if self.estimator == "iterative":
            between = fixed_point(
                lambda trial: level.misfit(mean_within(portfolio, trial), trial, pooled if by_exposure else None),
                level.freedom(),
                between,
                level.ceiling() / level.freedom(),
            )
        within = mean_within(portfolio, between)
        found = within > 0
        between, within = np.where(found, between, 0), np.where(found, within, 1)
        mean = pooled if by_exposure else level.collective(within, between)
        posterior = portfolio.update(
            prior := credibility_prior(portfolio, portfolio.per_segment(mean), within, between)
        )
        interval = (
            averaged_posterior(portfolio.marginal, posterior) if portfolio.with_uncertainty and found.any() else None
        )
        table = fit_rows(portfolio.segments(), mean, between, within)
        return Fit(prior, posterior, interval, portfolio.per_segment(between) == 0, found, table)


def mean_within(portfolio: Portfolio, between: Floats) -> Floats:
    """The prior mean of the family's variance function, or 0 where `between` is more than the family allows."""
    at_pooled = portfolio.family.variance(portfolio.level.pooled())
    within = at_pooled + portfolio.family.variance_curvature * between
    return np.where(within > _ROUNDING * at_pooled, within, 0)


def unbiased_between(portfolio: Portfolio) -> Floats:
    """The unbiased estimate of `between`, solved together with a `within` that depends on it."""
    level = portfolio.level
    excess, multiple = level.excess(portfolio.family.variance(level.pooled()))
    adjusted = multiple + level.freedom() * portfolio.family.variance_curvature
    # Single trials say nothing of the spread, and leave only rounding error in the divisor.
    return np.maximum(quotient(excess, np.where(adjusted > _ROUNDING * multiple, adjusted, 0)), 0)


def credibility_prior(portfolio: Portfolio, mean: Floats, within: Floats, between: Floats) -> Distribution:
    """The conjugate prior with each segment's mean, and with its group's weight of within / between."""
    certain = CERTAIN * portfolio.groups.total(portfolio.exposure)
    weight = np.minimum(quotient(within, between, otherwise=np.inf), certain)
    return portfolio.conjugate.from_kernel(*portfolio.family.kernel_for(mean, portfolio.per_segment(weight)))
