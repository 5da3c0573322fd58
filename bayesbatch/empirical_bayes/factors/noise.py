"""The noise of amounts in a table with one row to a segment, where it cannot be measured within segments."""

import numpy as np

from bayesbatch.core.experience import Experience
from bayesbatch.empirical_bayes.factors.design import Block
from bayesbatch.empirical_bayes.factors.links import IdentityLink, link_of
from bayesbatch.empirical_bayes.factors.regression import CannotRegress, Regression, segment_terms
from bayesbatch.families import Family
from bayesbatch.numerics.groups import quotient

_LEAST_FREEDOM = 16


def noise_after_factors(family: Family, experience: Experience, factors: tuple[str, ...]) -> tuple[float, float]:
    """The variance of one unit of weight over the family's own, and its degrees of freedom, which may be 0.

    What the factors leave of a segment's mean has two parts: its true difference, and noise that falls with its
    weight. A linear mixed model tells them apart if weights differ enough. Like the estimate within segments, this
    rests on squares, and not on the gamma's likelihood.
    """
    statistic, weight = (experience.totals[name] for name in ("statistic", "weight"))
    used, segments = weight > 0, Block(np.arange(len(weight)), len(weight))
    try:
        if used.sum() < _LEAST_FREEDOM or not (terms := segment_terms(factors, experience, slice(None))):
            return 1.0, 0.0
        if family.link == "log":  # Amounts vary in proportion to their means, so the factors are divided out first.
            rates = link_of(family, statistic, weight)
            statistic = statistic * np.exp(
                Regression.fit(rates, rates.conditional(), terms, penalised=True).predictor()
            )
        link = IdentityLink(statistic, weight, known=False)
        unreported = [(segments, link.segment_effects(segments))]
        fitted = Regression.fit(link, link.of_rows(used.sum(), 0.0), terms, unreported, penalised=True)
    except CannotRegress:
        return 1.0, 0.0
    log_variances, means = fitted.solution.log_variances, link.origin + link.scale * fitted.predictor()[used]
    between, within = np.exp(log_variances[-2:]) * link.scale**2
    allowed = (family.variance(means).mean() + family.variance_curvature * between) / weight[used].mean()
    kurtosis = 6 * family.variance_curvature * quotient(1.0, weight)[used].mean()
    freedom = 4 / (2 + kurtosis) / fitted.solution.spread_variance(np.eye(len(log_variances))[-1:])[0]
    return (within / allowed, freedom) if freedom >= _LEAST_FREEDOM else (1.0, 0.0)
