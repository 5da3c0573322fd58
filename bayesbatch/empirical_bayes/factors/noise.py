"""The noise of amounts in a table with one row to a segment, where it cannot be measured within segments."""

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import Experience
from bayesbatch.empirical_bayes.factors.design import Block
from bayesbatch.empirical_bayes.factors.links import IdentityLink, link_of
from bayesbatch.empirical_bayes.factors.regression import CannotRegress, CodedTerm, Regression, segment_terms
from bayesbatch.families import Family
from bayesbatch.numerics.groups import quotient

_UNMEASURED = 1.0, 0.0
_LEAST_FREEDOM = 8
_LEAST_Z = 3.1


def noise_after_factors(family: Family, experience: Experience, factors: tuple[str, ...]) -> tuple[float, float]:
    """The variance of one unit of weight over the family's own, and its degrees of freedom, which may be 0.

    What the factors leave of a segment's mean has two parts: its true difference, and noise that falls with its
    weight. A linear mixed model tells them apart if weights differ enough. Like the estimate within segments, this
    rests on squares, and not on the gamma's likelihood.
    """
    statistic, weight = (experience.totals[name] for name in ("statistic", "weight"))
    if (used := weight > 0).sum() < _LEAST_FREEDOM or not statistic.any():
        return _UNMEASURED
    try:
        if not (terms := segment_terms(factors, experience, slice(None))):
            return _UNMEASURED
        link = IdentityLink(statistic / _relativity(family, statistic, weight, terms), weight, known=False)
        segments = Block(np.arange(len(weight)), len(weight))
        unreported = [(segments, link.segment_effects(segments))]
        fitted = Regression.fit(link, link.of_rows(used.sum(), 0.0), terms, unreported, penalised=True)
    except CannotRegress:  # The fit of the prior will say why.
        return _UNMEASURED
    log_variances, predictor = fitted.solution.log_variances, fitted.predictor()[used]
    residual, share = link.mean[used] - predictor, weight[used] / weight[used].mean()
    between, within = np.exp(log_variances[-2:])
    squares = residual**2 / (between + within / share)
    kurtosis = max((squares**2).mean() / squares.mean() ** 2 - 3, 0)
    freedom = 4 / (2 + kurtosis) / fitted.solution.spread_variance(np.eye(len(log_variances))[-1:])[0]
    # A few wild segments can pass for noise, so ranks must show as well that the small ones stray further.
    falls = pd.Series(-share).rank().corr(pd.Series(residual**2).rank()) if np.ptp(share) and np.ptp(squares) else 0
    if freedom < _LEAST_FREEDOM or falls * np.sqrt(used.sum()) < _LEAST_Z:
        return _UNMEASURED
    allowed = family.variance(link.origin + link.scale * predictor).mean() / link.scale**2
    return within * weight[used].mean() / (allowed + family.variance_curvature * between), freedom


def _relativity(family: Family, statistic: Floats, weight: Floats, terms: list[CodedTerm]) -> Floats | float:
    """What to divide each amount by, where noise grows with the mean. Weights would fit large segments more closely."""
    if family.link != "log":
        return 1.0
    link = link_of(family, quotient(statistic, weight), np.sign(weight))
    return np.exp(link.scale * Regression.fit(link, link.conditional(), terms, penalised=True).predictor())
