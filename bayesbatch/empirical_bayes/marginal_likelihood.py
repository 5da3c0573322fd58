"""Empirical Bayes: the conjugate prior under which the segments' totals are most probable.

The likelihood, with the location at its best for each spread, can have several peaks: a few large segments that
agree favour a small spread, and many small ones that differ favour a large one. So the score is scanned over the
whole range, every peak is solved for, and the highest wins. A spread of exactly 0 is one of the candidates.

Source: Morris (1983), "Parametric empirical Bayes inference: theory and applications", JASA.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.empirical_bayes.estimator import (
    Estimator,
    Fit,
    fit_rows,
)
from bayesbatch.empirical_bayes.portfolio import CERTAIN, Portfolio
from bayesbatch.empirical_bayes.uncertainty import averaged_posterior
from bayesbatch.families import Family
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.groups import quotient
from bayesbatch.numerics.marginal import Marginal
from bayesbatch.numerics.search import falling_root
from bayesbatch.numerics.special import quietly

_SCAN_RATIO = 2.5
_MARGIN = 1.2
_FIRST_CREDIBILITY = 0.1
"""Below this Z for the largest segment the score is all but a straight line, so the scan starts there."""
_LEAST_GAIN = 1e-11
"""A peak that beats no spread by less log-likelihood than this is rounding error on a flat likelihood."""
_LARGEST_SPREAD = 1e9
"""A likelihood that still rises at this multiple of the widest expected spread has no peak."""


@dataclass(frozen=True)
class Optimum:
    """By group: the best prior, whether it was found, and its gain in log-likelihood over one pooled value."""

    location: Floats
    spread: Floats
    found: Bools
    gain: Floats


@dataclass(frozen=True)
class _Scan:
    """Arrays with a row for each step of the scan and a column for each group."""

    spread: Floats
    location: Floats
    score: Floats


class MarginalLikelihood(Estimator):
    """The prior of greatest marginal likelihood in each peer group."""

    name = "fit"
    title = "maximum marginal likelihood"
    takes_period_levels = True

    @classmethod
    def supports(cls, family: Family) -> bool:
        return bool(family.natural)

    def fit(self, portfolio: Portfolio) -> Fit:
        marginal, groups = portfolio.marginal, portfolio.groups
        best = maximise(marginal)
        spread = np.where(best.spread > 0, best.spread, 1 / (CERTAIN * groups.total(marginal.volume)))
        by_group = marginal.prior(best.location, spread)
        posterior = portfolio.update(prior := by_group.take(groups.index))
        interval = averaged_posterior(marginal, posterior) if portfolio.with_uncertainty and best.found.any() else None
        no_spread = portfolio.per_segment(best.spread) == 0
        return Fit(prior, posterior, interval, no_spread, best.found, _table(portfolio, best, by_group))


def _table(portfolio: Portfolio, best: Optimum, prior: Distribution) -> pd.DataFrame:
    family, has_spread = portfolio.family, best.spread > 0
    eta, tau = portfolio.conjugate.to_kernel(prior)
    # A prior with a heavy tail gives the statistic's mean no variance, or no mean at all.
    unit_variance = family.variance(quotient(eta, tau, otherwise=np.nan))
    between = np.where(has_spread, quotient(unit_variance, tau - family.variance_curvature, otherwise=np.nan), 0.0)
    return fit_rows(
        portfolio.segments(),
        family.transform_to("").moments(prior)[0],
        between,
        np.where(has_spread, between * tau, unit_variance),
        prior_weight=np.where(has_spread, tau, np.nan),
        log_likelihood=_pooled_log_likelihood(portfolio) + best.gain,
        likelihood_ratio=2 * best.gain,
    )


@quietly
def _pooled_log_likelihood(portfolio: Portfolio) -> Floats:
    marginal, groups = portfolio.marginal, portfolio.groups
    pooled = marginal.prior(marginal.pooled, marginal.negligible).take(groups.index).landmarks()[0].point
    likelihood = portfolio.family.log_likelihood(SufficientStatistics(portfolio.statistic, portfolio.exposure))
    return groups.total(np.where(portfolio.exposure > 0, likelihood.constant + likelihood.relative(pooled, ...), 0))


def maximise(marginal: Marginal) -> Optimum:
    """Each group's maximum of the marginal likelihood."""
    scan = _scan(marginal)
    at_zero = marginal.log_likelihood(marginal.pooled, marginal.negligible)
    location, spread, gain = marginal.pooled, np.zeros_like(at_zero), np.zeros_like(at_zero)
    peaks = (scan.score[:-1] > 0) & (scan.score[1:] <= 0)
    found = (scan.score[0] <= 0) | peaks.any(axis=0) | ~marginal.shows_spread()
    while (pending := peaks.any(axis=0)).any():
        step = peaks.argmax(axis=0)
        peaks[step, np.arange(len(step))] = False
        peak_location, peak_spread, converged = _climb(marginal, scan, step, step + pending)
        peak_gain = marginal.log_likelihood(peak_location, peak_spread) - at_zero
        found &= converged | ~pending
        higher = pending & (peak_gain > gain + _LEAST_GAIN) & marginal.shows_spread()
        location, spread = np.where(higher, peak_location, location), np.where(higher, peak_spread, spread)
        gain = np.where(higher, peak_gain, gain)
    return Optimum(location, spread, found, gain)


def _scan(marginal: Marginal) -> _Scan:
    """The score at ever wider spreads, until it is falling and the spread is wider than the data could need."""
    spread, location = marginal.negligible, marginal.pooled
    following = _FIRST_CREDIBILITY / marginal.groups.largest(marginal.volume)
    steps = [(spread, location, marginal.spread_score(location, spread))]
    going = np.ones(len(spread), dtype=bool)
    while going.any():
        spread = np.where(going, following, spread)
        location, _, located = marginal.locate(spread, location)
        # Where no location is best the likelihood is unbounded, and there is no peak to bracket.
        score = np.where(located, marginal.spread_score(location, spread), np.nan)
        steps.append((spread, location, np.where(going, score, np.nan)))
        going &= located & (spread < marginal.widest * np.where(score > 0, _LARGEST_SPREAD, 1))
        following = spread * _SCAN_RATIO
    return _Scan(*(np.array(rows) for rows in zip(*steps, strict=True)))


def _climb(marginal: Marginal, scan: _Scan, before: Ints, after: Ints) -> tuple[Floats, Floats, Bools]:
    """The location and spread at which both scores are zero, between two steps of the scan."""
    group = np.arange(marginal.groups.count)
    location = scan.location[before, group]

    def score(spread: Floats) -> Floats:
        nonlocal location
        location, _, _ = marginal.locate(spread, location, exactly=True)
        return marginal.spread_score(location, spread)

    # The scan's locations are rough, so a root very near one of its steps may lie just beyond it.
    margin = np.where(after > before, _MARGIN, 1)
    low, high = scan.spread[before, group] / margin, scan.spread[after, group] * margin
    spread = falling_root(score, low, high, (low + high) / 2)
    solved, spread = np.isfinite(spread) & ((spread > low) | (before == 0)), np.fmin(spread, high)
    location, _, located = marginal.locate(spread, location, exactly=True)
    return location, spread, solved & located
