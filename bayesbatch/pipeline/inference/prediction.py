"""Predicts each segment's next total. All of its next exposure shares one value of the parameter."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.families import Family
from bayesbatch.numerics.products import Component, ProductDistribution
from bayesbatch.numerics.propriety import YES
from bayesbatch.numerics.special import finite_or_blank, floats, quietly, together
from bayesbatch.numerics.totals import Totals
from bayesbatch.pipeline.inference.period_levels import LINKS
from bayesbatch.priors.closed_form import ClosedForm
from bayesbatch.priors.distribution import ParameterDistribution
from bayesbatch.priors.mixture import components_of

_MOST_OBSERVATIONS = 10**9
_CERTAIN = 1e-9
_NEARLY_ALL = 1 - 1e-6


class Prediction(NamedTuple):
    """The next total's mean and its equal-tailed interval. NaN where there is none."""

    mean: Floats
    lower: Floats
    upper: Floats


class Outlook(NamedTuple):
    """How the next period differs from what the family alone would give."""

    dispersion: float = 1.0
    effect: float = 0.0
    """Its level against the average, on the family's link."""
    effect_variance: float = 0.0


def interval_ends(level: float) -> tuple[float, float]:
    """The probabilities at the ends of an equal-tailed interval."""
    return (1 - level) / 2, (1 + level) / 2


@quietly
def predict(
    plain: ParameterDistribution, wide: ParameterDistribution, exposure: Floats, level: float, outlook: Outlook
) -> Prediction:
    """The next total in each exposure, or NaN for an exposure of NaN.

    Its mean is read from the `plain` posterior of the family's mean, and its interval from the `wide` one.
    """
    family, (estimate, _) = plain.family, plain.moments()
    if outlook == Outlook() or not family.mean:
        ends = _plain(wide, exposure, level)
    else:
        link = LINKS["log" if family.mean_follows_variance else family.link]
        mean, sd, exposure = together(*wide.moments(), exposure)
        estimate, moved = (link.inverse(link.forward(each) + outlook.effect) for each in (estimate, mean))
        sd = link.slope(moved) * np.sqrt((sd / link.slope(mean)) ** 2 + outlook.effect_variance)
        ends = (_of_counts if family.counts else _of_amounts)(family, moved, sd, exposure, level, outlook.dispersion)
        if (unmatched := np.isnan(sd)).any():
            # With no variance to match, the next total is divided by the dispersion as the data was, and scaled back.
            own = _plain(wide, np.where(unmatched, exposure / outlook.dispersion, np.nan), level)
            own = own * outlook.dispersion * np.exp(outlook.effect)
            ends = np.where(unmatched, own.round() if family.counts else own, ends)
    nothing, total = (exposure == 0) & (plain.propriety == YES), exposure * (estimate if family.mean else np.nan)
    return Prediction(*(np.where(nothing, 0.0, finite_or_blank(each)) for each in (total, *ends)))


def _of_amounts(family: Family, mean: Floats, sd: Floats, exposure: Floats, level: float, dispersion: float) -> Floats:
    """The interval under the family that has the measured variance, when its mean has these moments."""
    family = family.rescaled(dispersion)
    assert family.mean and family.conjugate
    sd = np.maximum(sd, _CERTAIN * np.abs(mean))
    return _plain(ClosedForm(family, family.mean.matching(family.conjugate.kind, mean, sd)), exposure, level)


def _of_counts(family: Family, mean: Floats, sd: Floats, exposure: Floats, level: float, dispersion: float) -> Floats:
    """The family's own interval, under the conjugate distribution that gives the total its mean and variance."""
    assert family.mean and family.conjugate
    unit, curvature = family.variance(mean), family.variance_curvature
    variance = dispersion * exposure * (unit + curvature * sd**2) + (exposure * sd) ** 2

    # One trial has the same variance under every distribution, and no number of them can exceed all or nothing.
    room = exposure * (exposure + curvature)
    between = np.where(room > 0, (variance - exposure * unit) / room, sd**2)
    between = np.minimum(between, _NEARLY_ALL * unit / -curvature) if curvature < 0 else between
    steadier = between <= 0
    matched = family.mean.matching(family.conjugate.kind, mean, np.where(steadier, sd, np.sqrt(between)))

    # Counts that are steadier than the family's own chance are beyond any mixture of it.
    normal = np.round(exposure * mean + special.ndtri(interval_ends(level))[:, None] * np.sqrt(variance))
    normal = np.clip(normal, 0, family.conjugate.greatest_statistic(exposure))
    return np.where(steadier, normal, _plain(ClosedForm(family, matched), exposure, level))


def _plain(distribution: ParameterDistribution, exposure: Floats, level: float) -> Floats:
    """The two ends of the family's own predictive interval."""
    family, ends = distribution.family, list(np.full((2, len(exposure)), np.nan))
    if family.conjugate:
        # Of several single observations, the statistic is not the total: it is their largest, or a sum of logarithms.
        usable = np.where((exposure == 1) if family.single_observation else (exposure > 0), exposure, np.nan)
        ends = [family.observation(distribution.statistic_quantile(each, usable)) for each in interval_ends(level)]
        several = np.flatnonzero((exposure > 1) & (exposure <= _MOST_OBSERVATIONS) & (exposure % 1 == 0))
        if family.single_observation and len(several) and (totals := family.relative_totals()):
            ends[0][several], ends[1][several] = _total_of_several(
                distribution, totals, exposure[several], several, level
            )
    return floats(ends)


def _total_of_several(
    distribution: ParameterDistribution, totals: Totals, counts: Floats, rows: Ints, level: float
) -> Floats:
    """The interval for a sum of single observations: their uncertain mean, times a sum that does not depend on it."""
    assert distribution.family.mean
    distinct, which = np.unique(counts, return_inverse=True)
    sums = [totals.of(int(count)) for count in distinct]

    def quantile(probability: float, some: Ints) -> Floats:
        return floats([each.at_score(special.ndtri(probability)) for each in sums])[which[some]]

    def cdf(values: Floats, some: Ints) -> Floats:
        found = np.empty(values.shape)
        for at in np.unique(which[some]):
            alike = which[some] == at
            found[:, alike] = sums[at].cdf(values[:, alike])
        return found

    means = components_of(distribution.about(distribution.family.mean), rows)
    both = ProductDistribution(means, [Component(np.ones(len(rows)), quantile, cdf)])
    return floats([both.quantile(each) for each in interval_ends(level)])
