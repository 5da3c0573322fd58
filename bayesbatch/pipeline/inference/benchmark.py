"""What each estimate is judged against, and whether its interval stands clear of that."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import Observations, SufficientStatistics
from bayesbatch.core.labels import Labels
from bayesbatch.families import Family
from bayesbatch.numerics.groups import Groups
from bayesbatch.numerics.special import finite_or_blank, quietly
from bayesbatch.numerics.transforms import Transform
from bayesbatch.pipeline.inference.update import AnalysisResult

_ROUNDING = 1e-9


def benchmarks(result: AnalysisResult, quantity: Transform, choice: float | str) -> Floats:
    """Each segment's benchmark: a number, `portfolio`, `prior`, or with no choice the model's own.

    That is 1 for a ratio to expected and 0 for a difference, the pooled value of the peers under a fitted prior, and
    otherwise the prior mean. A trend's estimate is for the next period, so it too is judged against its prior.
    """
    model, family, count = result.model, result.posterior.family, len(result.experience)
    unit: Floats = np.ones(count) * result.posterior.unit(slice(None))
    if not isinstance(choice, str):
        return choice * unit
    if choice == "portfolio" and result.posterior.base_probability is not None:
        return float(result.experience["actual"].sum() / result.experience["expected"].sum()) * unit
    if choice == "portfolio":
        sums = next((each.sums for each in result.fits.values()), None)
        return _pooled(
            family, sums or result.experience.sufficient(model.settings.half_life), Groups.whole(count), quantity
        )
    if not choice and model.against_expected:
        return family.own_estimate(np.array(family.link != "identity", float), quantity) * unit
    pooled = [each for each in result.fits.values() if not choice and each.fit.slope is None]
    found = np.empty(count)
    if sum(len(each.segments) for each in pooled) < count:
        found = replace(result.posterior, quantity=quantity).collect(lambda block: {0: block.prior.moments()[0]})[0]
    for each in pooled:
        groupings = Groups.by(result.experience.description[model.peer_columns(result.experience)]), Groups.whole(count)
        peers, whole = (_pooled(family, each.sums, groups, quantity) for groups in groupings)
        found[each.segments] = np.where(each.borrowed, whole, peers)[each.segments]
    return found


def _pooled(family: Family, sums: SufficientStatistics, groups: Groups, quantity: Transform) -> Floats:
    """For each segment, what its whole group would show as one segment."""
    statistic = (groups.largest if family.reducer == "max" else groups.total)(sums.statistic)
    if seen := sums.observations:
        order = np.lexsort((seen.value, groups.index[seen.segment]))
        seen = Observations(groups.index[seen.segment[order]], seen.value[order], seen.weight[order])
    observed = family.observed(SufficientStatistics(statistic, groups.total(sums.exposure), seen), quantity)
    return finite_or_blank(family.own_estimate(observed, quantity))[groups.index]


@quietly
def judged(columns: Mapping[str, Any], benchmark: Floats) -> dict[str, Any]:
    """The columns `benchmark`, `relativity` and `verdict`."""
    estimate, slack = columns["estimate"], _ROUNDING * np.abs(benchmark)
    # A very skewed prior has its own mean outside its own interval, so the estimate must have moved as well.
    above = (columns["lower"] > benchmark + slack) & ~(estimate <= benchmark + slack)
    below = (columns["upper"] < benchmark - slack) & ~(estimate >= benchmark - slack)
    verdict = Labels.of(["", "above", "below"]).take(above + 2 * below).series()
    return {"benchmark": benchmark, "relativity": finite_or_blank(estimate / benchmark), "verdict": verdict}
