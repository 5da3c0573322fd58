"""The update of counts that are noisier than their family allows, and the wider predictions that go with it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.core.evidence import Evidence
from bayesbatch.families import NaturalFamily
from bayesbatch.numerics.special import quietly, together
from bayesbatch.pipeline.inference.posterior import Update
from bayesbatch.pipeline.inference.prediction import Prediction, interval_ends, predict
from bayesbatch.priors.closed_form import ClosedForm
from bayesbatch.priors.distribution import ParameterDistribution

_NEARLY_ALL = 1 - 1e-6


def divided(evidence: Evidence, dispersion: float | None) -> Evidence:
    """Both sums divided by a dispersion. The cells are left behind, as they are not."""
    if dispersion in (None, 1):
        return replace(evidence, cells=None)
    assert dispersion
    statistic, exposure = evidence.statistic / dispersion, evidence.exposure / dispersion
    return replace(evidence, statistic=statistic, exposure=exposure, cells=None)


@dataclass(frozen=True, eq=False)
class NoisyUpdate(Update):
    """An update whose evidence has already been `divided` by the dispersion."""

    dispersion: float = 1.0
    period_variance: float = 0.0
    """The variance of a period's level, as a multiple of the average."""

    @quietly
    def predict_from(self, posterior: ParameterDistribution, exposure: Floats) -> Prediction:
        """The family's own predictive, under the conjugate distribution that gives it the right two moments."""
        if self.dispersion == 1 and not self.period_variance:
            return super().predict_from(posterior, exposure)
        family, level = self.family, self.settings.level
        assert isinstance(family, NaturalFamily) and family.mean
        mean, sd, exposure = together(*posterior.moments(), exposure)
        unit, curvature, total = family.variance(mean), family.variance_curvature, exposure * mean
        chance = exposure * (unit + curvature * sd**2)
        variance = self.dispersion * chance + (exposure * sd) ** 2 + total**2 * self.period_variance

        # One trial has the same variance under every distribution, and no number of them can exceed all or nothing.
        room = exposure * (exposure + curvature)
        between = np.where(room > 0, (variance - exposure * unit) / room, sd**2)
        between = np.minimum(between, _NEARLY_ALL * unit / -curvature) if curvature < 0 else between
        steadier = between <= 0
        matched = family.mean.matching(family.conjugate, mean, np.where(steadier, sd, np.sqrt(between)))
        _, *ends = predict(ClosedForm(family, matched), exposure, level)

        # Counts that are steadier than the family's own chance are beyond any mixture of it.
        normal = [np.round(total + special.ndtri(each) * np.sqrt(variance)) for each in interval_ends(level)]
        normal = [np.clip(each, 0, family.greatest_statistic(exposure)) for each in normal]
        lower, upper = (np.where(steadier, *pair) for pair in zip(normal, ends, strict=True))
        if not (unmatched := np.isnan(sd)).any():
            return Prediction(total, lower, upper)

        # With no variance to match, the next total is divided by the dispersion as the data was, and scaled back.
        own = predict(posterior, np.where(unmatched, exposure / self.dispersion, np.nan), level)
        scaled = own.mean * self.dispersion, *(np.round(end * self.dispersion) for end in own[1:])
        return Prediction(*(np.where(unmatched, *pair) for pair in zip(scaled, (total, lower, upper), strict=True)))
