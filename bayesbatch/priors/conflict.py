"""Finds data that its prior did not expect: a statistic far out in a tail of the prior predictive."""

import numpy as np

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.numerics.propriety import YES
from bayesbatch.numerics.special import quietly
from bayesbatch.priors.distribution import ParameterDistribution

CONFLICT_BELOW = 0.001
_PRIOR_TAIL = 0.02


@quietly
def prior_conflicts(prior: ParameterDistribution, sums: SufficientStatistics, log_marginal: Floats) -> Bools:
    """Whether the chance of a statistic at least this far out, on either side, is below `CONFLICT_BELOW`.

    Two lower bounds clear most segments cheaply. A count's tail is at least its own mass. And any tail is at
    least the prior's last 2% times the tail under the parameter at which that 2% begins.
    """
    family, conflicts = prior.family, np.zeros(len(sums.exposure), bool)
    if not (conjugate := family.conjugate):
        return conflicts
    suspects = (prior.propriety == YES) & (sums.exposure > 0) & (log_marginal != -np.inf)
    if family.counts:
        suspects &= ~(log_marginal >= np.log(CONFLICT_BELOW))
    rows = np.flatnonzero(suspects)
    if not len(rows):
        return conflicts
    exposure = sums.exposure[rows]
    for upper in (False, True):
        edge = sums.statistic[rows] - (upper and family.counts)
        parameter = prior.parameter_quantile(
            1 - _PRIOR_TAIL if upper == conjugate.statistic_rises else _PRIOR_TAIL, rows
        )
        bound = _PRIOR_TAIL * np.abs(upper - conjugate.sampling_cdf(edge, exposure, parameter))
        if (doubtful := ~(bound >= CONFLICT_BELOW)).any():
            tail = np.abs(upper - prior.statistic_cdf(edge[doubtful], exposure[doubtful], rows[doubtful]))
            conflicts[rows[doubtful]] |= tail < CONFLICT_BELOW
    return conflicts
