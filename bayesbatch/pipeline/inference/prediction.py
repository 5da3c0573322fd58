"""Predicts each segment's next total. All of its next exposure shares one value of the parameter."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.products import PROBABILITIES, SCORES, Product
from bayesbatch.numerics.propriety import YES
from bayesbatch.numerics.special import finite_or_blank, floats, quietly, together
from bayesbatch.numerics.totals import Total, Totals
from bayesbatch.priors.closed_form import ClosedForm
from bayesbatch.priors.distribution import ParameterDistribution

_MOST_OBSERVATIONS = 10**9
_NEARLY_ALL = 1 - 1e-6


class Prediction(NamedTuple):
    """The next total's mean and its equal-tailed interval. NaN where there is none."""

    mean: Floats
    lower: Floats
    upper: Floats


def interval_ends(level: float) -> tuple[float, float]:
    """The probabilities at the ends of an equal-tailed interval."""
    return (1 - level) / 2, (1 + level) / 2


@quietly
def predict(
    distribution: ParameterDistribution, exposure: Floats, level: float, dispersion: float, period_variance: float
) -> Prediction:
    """The next total in each exposure. An exposure of NaN gives NaN.

    Extra noise is allowed for by the family's own predictive, under the conjugate distribution that gives it the
    right mean and variance.
    """
    if dispersion == 1 and not period_variance:
        return _plain(distribution, exposure, level)
    family, conjugate = distribution.family, distribution.conjugate
    assert family.mean
    mean, sd, exposure = together(*distribution.moments(), exposure)
    unit, curvature, total = family.variance(mean), family.variance_curvature, exposure * mean
    chance = exposure * (unit + curvature * sd**2)
    variance = dispersion * chance + (exposure * sd) ** 2 + total**2 * period_variance

    # One trial has the same variance under every distribution, and no number of them can exceed all or nothing.
    room = exposure * (exposure + curvature)
    between = np.where(room > 0, (variance - exposure * unit) / room, sd**2)
    between = np.minimum(between, _NEARLY_ALL * unit / -curvature) if curvature < 0 else between
    steadier = between <= 0
    matched = family.mean.matching(conjugate.kind, mean, np.where(steadier, sd, np.sqrt(between)))
    _, *ends = _plain(ClosedForm(family, matched), exposure, level)

    # Counts that are steadier than the family's own chance are beyond any mixture of it.
    normal = [np.round(total + special.ndtri(each) * np.sqrt(variance)) for each in interval_ends(level)]
    normal = [np.clip(each, 0, conjugate.greatest_statistic(exposure)) for each in normal]
    lower, upper = (np.where(steadier, *pair) for pair in zip(normal, ends, strict=True))
    if not (unmatched := np.isnan(sd)).any():
        return Prediction(total, lower, upper)

    # With no variance to match, the next total is divided by the dispersion as the data was, and scaled back.
    own = _plain(distribution, np.where(unmatched, exposure / dispersion, np.nan), level)
    scaled = own.mean * dispersion, *(np.round(end * dispersion) for end in own[1:])
    return Prediction(*(np.where(unmatched, *pair) for pair in zip(scaled, (total, lower, upper), strict=True)))


def _plain(distribution: ParameterDistribution, exposure: Floats, level: float) -> Prediction:
    """The family's own predictive."""
    family, blank = distribution.family, np.full(exposure.shape, np.nan)
    mean = exposure * distribution.about(family.mean).moments()[0] if family.mean else blank
    ends = [blank, blank]
    if family.conjugate:
        # Of several single observations, the statistic is not the total: it is their largest, or a sum of logarithms.
        usable = np.where((exposure == 1) if family.single_observation else (exposure > 0), exposure, np.nan)
        ends = [family.observation(distribution.statistic_quantile(each, usable)) for each in interval_ends(level)]
        several = np.flatnonzero((exposure > 1) & (exposure <= _MOST_OBSERVATIONS) & (exposure % 1 == 0))
        if family.single_observation and len(several) and (totals := family.relative_totals()):
            ends[0][several], ends[1][several] = _total_of_several(
                distribution, totals, exposure[several], several, level
            )
    nothing = (exposure == 0) & (distribution.propriety == YES)
    return Prediction(*(np.where(nothing, 0.0, finite_or_blank(each)) for each in (mean, *ends)))


def _total_of_several(
    distribution: ParameterDistribution, totals: Totals, counts: Floats, rows: Ints, level: float
) -> Floats:
    """The interval for a sum of single observations: their uncertain mean, times a sum that does not depend on it."""
    assert distribution.family.mean
    probabilities = (*PROBABILITIES, *interval_ends(level))
    quantiles = [
        distribution.family.mean.forward(distribution.parameter_quantile(each, rows)).value for each in probabilities
    ]
    means, ends = floats([np.broadcast_to(each, rows.shape) for each in quantiles]), np.empty((2, len(rows)))
    for count in np.unique(counts):
        alike = counts == count
        ends[:, alike] = _scaled_total(distribution, totals.of(int(count)), means[:, alike], rows[alike], level)
    return ends


def _scaled_total(distribution: ParameterDistribution, total: Total, means: Floats, rows: Ints, level: float) -> Floats:
    """`means` has the mean's quantiles at `PROBABILITIES`, and then at the two ends of the interval."""
    sums, sum_ends = total.at_score(SCORES), total.at_score(special.ndtri(interval_ends(level)))
    mean_is_wider = means[-1] / means[-2] > sum_ends[1] / sum_ends[0]
    wide, narrow = np.flatnonzero(mean_is_wider), np.flatnonzero(~mean_is_wider)

    def mean_cdf(values: Floats, some: Ints) -> Floats:
        assert distribution.family.mean
        point = distribution.family.mean.inverse(Point(values.ravel()))
        return distribution.parameter_tail(point, np.tile(rows[wide[some]], len(values))).reshape(values.shape)

    over_sums = Product(np.repeat(sums[:, None], len(wide), axis=1), mean_cdf)
    over_means = Product(means[:-2, narrow], lambda values, _: total.cdf(values))
    ends = np.empty((2, len(rows)))
    for side, probability in enumerate(interval_ends(level)):
        ends[side, wide] = over_sums.quantile(probability, means[side - 2, wide])
        ends[side, narrow] = over_means.quantile(probability, sum_ends[side])
    return ends
