"""Finds data that its prior did not expect: a statistic far out in a tail of the prior predictive."""

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.numerics.propriety import YES
from bayesbatch.numerics.special import quietly
from bayesbatch.priors.distribution import ParameterDistribution

CONFLICT_BELOW = 0.001
_PRIOR_TAILS = (0.5, 0.12)


@quietly
def tail_chance(prior: ParameterDistribution, sums: SufficientStatistics, log_marginal: Floats, below: float) -> Floats:
    """The prior chance of a statistic at least this far out, on its own side. It is 1 wherever it is not `below`.

    Lower bounds clear most segments cheaply. A count's tail is at least its own mass. And any tail is at least the
    prior's last p times the tail under the parameter at which that p begins.
    """
    family, chances = prior.family, np.ones(len(sums))
    if not (conjugate := family.conjugate):
        return chances
    suspects = (prior.propriety == YES) & (sums.exposure > 0) & (log_marginal != -np.inf)
    if family.counts:
        suspects &= ~(log_marginal >= np.log(below))
    if not len(every := np.flatnonzero(suspects)):
        return chances
    at_median = conjugate.sampling_cdf(
        sums.statistic[every], sums.exposure[every], prior.parameter_quantile(0.5, every)
    )
    for upper, least in ((False, at_median), (True, 1 - at_median)):
        rows = every[~(_PRIOR_TAILS[0] * least >= below)]
        edge, exposure = sums.statistic[rows] - (upper and family.counts), sums.exposure[rows]
        if len(rows):
            last = _PRIOR_TAILS[1]
            parameter = prior.parameter_quantile(1 - last if upper == conjugate.statistic_rises else last, rows)
            left = ~(last * np.abs(upper - conjugate.sampling_cdf(edge, exposure, parameter)) >= below)
            rows, edge, exposure = rows[left], edge[left], exposure[left]
        if len(rows):
            tail = np.abs(upper - prior.statistic_cdf(edge, exposure, rows))
            chances[rows] = np.where(tail < below, tail, chances[rows])
    return chances
