"""The product of two independent posteriors, such as frequency × severity."""

from dataclasses import replace
from itertools import product as pairs
from typing import Any

import numpy as np

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.columns import Flag
from bayesbatch.core.keys import locate_rows
from bayesbatch.empirical_bayes.factors.base_rates import expected_total
from bayesbatch.numerics.distributions import Gamma
from bayesbatch.numerics.groups import quotient
from bayesbatch.numerics.predictive import BetaPrime
from bayesbatch.numerics.products import ProductDistribution
from bayesbatch.numerics.propriety import NO, YES
from bayesbatch.numerics.special import finite_or_blank, quietly, together
from bayesbatch.numerics.transforms import IDENTITY, Reciprocal
from bayesbatch.pipeline.inference.benchmark import benchmarks, judged
from bayesbatch.pipeline.inference.posterior import Block
from bayesbatch.pipeline.inference.prediction import interval_ends
from bayesbatch.pipeline.inference.update import AnalysisResult
from bayesbatch.priors.distribution import ParameterDistribution
from bayesbatch.priors.mixture import components_of

_SEGMENTS_AT_ONCE = 4096


def product(
    first: AnalysisResult, second: AnalysisResult, level: float, threshold: float | None, benchmark: float | str = ""
) -> tuple[dict[str, Any], dict[Flag, Bools]]:
    """The result columns and flags of the product of two means, in the order of the first factor's segments."""
    keys, whole = first.experience.keys, dict[Any, Any]()
    partner = locate_rows(keys, second.experience.keys, first.model.settings.match_case)
    one, other = (replace(each.posterior, quantity=each.posterior.family.mean or IDENTITY) for each in (first, second))
    scale = _per_unit(first) * _per_unit(second)[partner]
    for mine, theirs in pairs(one.updates, other.updates):
        shared = np.flatnonzero(np.isin(partner[mine.segments], theirs.segments))
        for start in range(0, len(shared), _SEGMENTS_AT_ONCE):
            segments = mine.segments[rows := shared[start : start + _SEGMENTS_AT_ONCE]]
            blocks = one.block(mine, rows), other.block(theirs, np.searchsorted(theirs.segments, partner[segments]))
            for name, values in _figures(blocks, level, threshold, scale[segments]).items():
                whole.setdefault(name, np.zeros(len(keys), bool if isinstance(name, Flag) else float))[segments] = (
                    values
                )
    columns = {name: finite_or_blank(values) for name, values in whole.items() if isinstance(name, str)}
    if isinstance(benchmark, str):
        against = benchmarks(first, one.quantity, benchmark) * benchmarks(second, other.quantity, benchmark)[partner]
        against = against * scale
    else:
        against = np.full(len(keys), benchmark)
    return columns | judged(columns, against), {
        name: values for name, values in whole.items() if isinstance(name, Flag)
    }


def _per_unit(factor: AnalysisResult) -> Floats:
    """What turns a factor's estimate into a mean per unit of exposure: for actual-to-expected, expected / exposure."""
    totals = factor.experience.totals
    if not factor.model.against_expected or factor.posterior.base_probability is not None:
        return np.ones(len(factor.experience))
    expected = expected_total(factor.experience) * (factor.model.settings.per or 1)
    return quotient(expected, totals["exposure"], otherwise=np.nan)


@quietly
def _figures(
    blocks: tuple[Block, Block], level: float, threshold: float | None, scale: Floats
) -> dict[str | Flag, Any]:
    first, second = posteriors = [block.interval for block in blocks]
    observed = [_observed(block) for block in blocks]
    (mean, sd), (other_mean, other_sd) = first.moments(), second.moments()
    exists = (first.propriety == YES) & (second.propriety == YES) & ~np.isnan(scale)
    found = _interval(first, second, exists, level, (threshold or 0.0) / scale)
    lower, upper, above, rough = np.where(exists, found, np.nan)
    estimate = blocks[0].posterior.moments()[0] * blocks[1].posterior.moments()[0]
    if any(block.interval is not block.posterior for block in blocks):
        lower, upper = np.where(estimate < lower, estimate, lower), np.where(estimate > upper, estimate, upper)
    per_unit = {
        # With no claims there is no severity to observe, but the cost that was observed is still 0.
        "observed": np.where((observed[0] == 0) | (observed[1] == 0), 0.0, observed[0] * observed[1]),
        "prior_estimate": blocks[0].prior.moments()[0] * blocks[1].prior.moments()[0],
        "estimate": estimate,
        "sd": np.sqrt((sd * other_sd) ** 2 + (sd * other_mean) ** 2 + (mean * other_sd) ** 2),
        "lower": lower,
        "upper": upper,
    }
    figures: dict[str | Flag, Any] = {name: scale * values for name, values in per_unit.items()}
    if threshold is not None:
        figures["prob_above"] = above
    return figures | {
        Flag.NO_DATA: ((blocks[0].sums.exposure == 0) & (blocks[1].sums.exposure == 0)) | np.isnan(scale),
        Flag.IMPROPER_POSTERIOR: np.logical_or(*((each.propriety == NO) & ~each.impossible for each in posteriors)),
        Flag.NO_MEAN: exists & ~np.isfinite(figures["estimate"]),
        Flag.NO_SD: exists & ~np.isfinite(figures["sd"]),
        Flag.IMPOSSIBLE_DATA: first.impossible | second.impossible,
        Flag.INEXACT: first.inexact | second.inexact | (rough > 0),
    }


def _observed(block: Block) -> Floats:
    family, quantity = block.prior.family, block.prior.quantity
    return np.where(
        block.sums.exposure > 0, family.own_estimate(family.observed(block.sums, quantity), quantity), np.nan
    )


def _interval(
    first: ParameterDistribution, second: ParameterDistribution, exists: Bools, level: float, threshold: Floats
) -> Floats:
    """Four rows: the interval's two ends, the chance above the threshold, and 1 where these are rough."""
    found, left = np.zeros((4, len(exists))), exists
    for rate, mean in ((first, second), (second, first)):
        events, amounts = rate.closed_form, mean.closed_form
        if (
            isinstance(events, Gamma)
            and isinstance(amounts, Gamma)
            and rate.quantity == IDENTITY
            and isinstance(mean.quantity, Reciprocal)
        ):
            # A gamma variable over another is a scaled beta prime.
            ratio = BetaPrime(events.shape, amounts.shape, mean.quantity.factor * amounts.rate / events.rate)
            found[:3] = together(*map(ratio.quantile, interval_ends(level)), ratio.tail(threshold, upper=True))
            left = exists & np.isnan(found).any(axis=0)
    if len(rows := np.flatnonzero(left)):
        both = ProductDistribution(components_of(first, rows), components_of(second, rows))
        lower, upper = map(both.quantile, interval_ends(level))
        found[:, rows] = lower, upper, both.above(threshold[rows]), both.is_rough(lower) | both.is_rough(upper)
    return found
