"""Predicts each segment's next total. All of its next exposure shares one value of the parameter."""

from typing import NamedTuple

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.families import ConjugateFamily
from bayesbatch.numerics.propriety import YES
from bayesbatch.numerics.special import finite_or_blank, quietly
from bayesbatch.priors.belief import Belief


class Prediction(NamedTuple):
    """The next total's mean and its equal-tailed interval. NaN where there is none."""

    mean: Floats
    lower: Floats
    upper: Floats


def interval_ends(level: float) -> tuple[float, float]:
    """The probabilities at the ends of an equal-tailed interval."""
    return (1 - level) / 2, (1 + level) / 2


@quietly
def predict(belief: Belief, exposure: Floats, level: float) -> Prediction:
    """The next total in each exposure. An exposure of NaN gives NaN."""
    family, blank = belief.family, np.full(exposure.shape, np.nan)
    mean = exposure * belief.about(family.mean).moments()[0] if family.mean else blank
    ends = [blank, blank]
    if isinstance(family, ConjugateFamily):
        # Of several single observations, the statistic is not the total: it is their largest, or a sum of logarithms.
        usable = np.where((exposure == 1) if family.single_observation else (exposure > 0), exposure, np.nan)
        ends = [family.observation(belief.statistic_quantile(each, usable)) for each in interval_ends(level)]
    nothing = (exposure == 0) & (belief.propriety == YES)
    return Prediction(*(np.where(nothing, 0.0, finite_or_blank(each)) for each in (mean, *ends)))
