"""Predicts each segment's next total. All of its next exposure shares one value of the parameter."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.families import ConjugateFamily
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.products import PROBABILITIES, SCORES, Product
from bayesbatch.numerics.propriety import YES
from bayesbatch.numerics.special import finite_or_blank, floats, quietly
from bayesbatch.numerics.totals import Total, Totals
from bayesbatch.priors.distribution import ParameterDistribution

_MOST_OBSERVATIONS = 10**9


class Prediction(NamedTuple):
    """The next total's mean and its equal-tailed interval. NaN where there is none."""

    mean: Floats
    lower: Floats
    upper: Floats


def interval_ends(level: float) -> tuple[float, float]:
    """The probabilities at the ends of an equal-tailed interval."""
    return (1 - level) / 2, (1 + level) / 2


@quietly
def predict(belief: ParameterDistribution, exposure: Floats, level: float) -> Prediction:
    """The next total in each exposure. An exposure of NaN gives NaN."""
    family, blank = belief.family, np.full(exposure.shape, np.nan)
    mean = exposure * belief.about(family.mean).moments()[0] if family.mean else blank
    ends = [blank, blank]
    if isinstance(family, ConjugateFamily):
        # Of several single observations, the statistic is not the total: it is their largest, or a sum of logarithms.
        usable = np.where((exposure == 1) if family.single_observation else (exposure > 0), exposure, np.nan)
        ends = [family.observation(belief.statistic_quantile(each, usable)) for each in interval_ends(level)]
        several = np.flatnonzero((exposure > 1) & (exposure <= _MOST_OBSERVATIONS) & (exposure % 1 == 0))
        if family.single_observation and len(several) and (totals := family.relative_totals()):
            ends[0][several], ends[1][several] = _total_of_several(belief, totals, exposure[several], several, level)
    nothing = (exposure == 0) & (belief.propriety == YES)
    return Prediction(*(np.where(nothing, 0.0, finite_or_blank(each)) for each in (mean, *ends)))


def _total_of_several(
    belief: ParameterDistribution, totals: Totals, counts: Floats, rows: Ints, level: float
) -> Floats:
    """The interval for a sum of single observations: their uncertain mean, times a sum that does not depend on it."""
    assert belief.family.mean
    probabilities = (*PROBABILITIES, *interval_ends(level))
    quantiles = [belief.family.mean.forward(belief.parameter_quantile(each, rows)).value for each in probabilities]
    means, ends = floats([np.broadcast_to(each, rows.shape) for each in quantiles]), np.empty((2, len(rows)))
    for count in np.unique(counts):
        alike = counts == count
        ends[:, alike] = _scaled_total(belief, totals.of(int(count)), means[:, alike], rows[alike], level)
    return ends


def _scaled_total(belief: ParameterDistribution, total: Total, means: Floats, rows: Ints, level: float) -> Floats:
    """`means` has the mean's quantiles at `PROBABILITIES`, and then at the two ends of the interval."""
    sums, sum_ends = total.at_score(SCORES), total.at_score(special.ndtri(interval_ends(level)))
    mean_is_wider = means[-1] / means[-2] > sum_ends[1] / sum_ends[0]
    wide, narrow = np.flatnonzero(mean_is_wider), np.flatnonzero(~mean_is_wider)

    def mean_cdf(values: Floats, some: Ints) -> Floats:
        assert belief.family.mean
        point = belief.family.mean.inverse(Point(values.ravel()))
        return belief.parameter_tail(point, np.tile(rows[wide[some]], len(values))).reshape(values.shape)

    over_sums = Product(np.repeat(sums[:, None], len(wide), axis=1), mean_cdf)
    over_means = Product(means[:-2, narrow], lambda values, _: total.cdf(values))
    ends = np.empty((2, len(rows)))
    for side, probability in enumerate(interval_ends(level)):
        ends[side, wide] = over_sums.quantile(probability, means[side - 2, wide])
        ends[side, narrow] = over_means.quantile(probability, sum_ends[side])
    return ends
