"""The sentences with which a summary opens: what an analysis found, in a manager's terms."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.columns import Flag
from bayesbatch.core.experience import segment_names
from bayesbatch.core.flags import flagged
from bayesbatch.core.wording import counted, listed
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers.highlights import furthest_outside, labels, likeliest_above, verdicts
from bayesbatch.writers.number_styles import common_value, floats, in_words
from bayesbatch.writers.rating_factors import rating_factors
from bayesbatch.writers.text import percent, printable

Fact = tuple[str, str]
"""A label, and a sentence or two."""

_LONGEST_NAME = 44
_MOST_FACTORS = 3


def key_findings(analysis: Analysis) -> Iterator[Fact]:
    """The overall figure, how segments differ, and the answer to each further question that the settings ask."""
    yield "Overall", _overall(analysis)
    yield "Factors", " ".join(_factors(analysis))
    yield "Segments", " ".join(_segments(analysis))
    yield "Unusual", _unusual(analysis)
    yield "Threshold", _threshold(analysis)
    yield "Prediction", _prediction(analysis.table)
    yield "Change", " ".join(_change(analysis))


def _overall(analysis: Analysis) -> str:
    table, settings, result = analysis.table, analysis.settings, analysis.result
    exposure, actual, expected = (np.nansum(floats(table, name)) for name in ("exposure", "actual", "expected"))
    if not result or not exposure > 0:
        return _average_estimate(analysis)
    family, rate = result.posterior.family, actual / exposure * (settings.per or 1)
    if settings.standard_error:
        return f"Weighted by precision, the mean is {in_words(rate)}."
    totals = f"Actual {in_words(actual)} on exposure of {in_words(exposure)}"
    if settings.base_rate and expected:
        overall = actual / expected if analysis.percent else (actual - expected) / exposure
        against = f"{analysis.quantity} is {in_words(overall, percent=analysis.percent)}"
        return f"{totals}, where {in_words(expected)} was expected: {against}."
    if not result.model.against_expected and result.posterior.quantity == family.mean:
        return f"{totals}: {in_words(rate, percent=analysis.percent)} ({analysis.quantity})."
    per = f" per {in_words(settings.per)}" if settings.per else ""
    scale = f" Estimates are of {analysis.quantity}." if result.model.quantity else ""
    return f"{totals}, an average of {in_words(rate, percent=family.link == 'logit')}{per}.{scale}"


def _average_estimate(analysis: Analysis) -> str:
    """The estimates' mean, weighted by exposure. It stands in for a product, which has no actual total."""
    estimate, exposure = floats(analysis.table, "estimate"), floats(analysis.table, "exposure")
    if not (known := np.isfinite(estimate) & (exposure > 0)).any():
        return ""
    mean = np.average(estimate[known], weights=exposure[known])
    return f"On exposure of {in_words(exposure[known].sum())}, {analysis.quantity} averages {in_words(mean)}."


def _factors(analysis: Analysis) -> Iterator[str]:
    found = rating_factors(analysis)
    factors, slopes = ([each for each in found if each.is_slope == kind] for kind in (False, True))
    for rank, factor in enumerate(factors[:_MOST_FACTORS]):
        ends = factor.levels.iloc[np.argsort(floats(factor.levels, "relativity"))[[0, -1]]]
        low, high = (
            f"{in_words(value, digits=3)} ({'level ' * level.isdigit()}{printable(level, _LONGEST_NAME)})"
            for value, level in zip(ends["relativity"], ends["level"], strict=True)
        )
        if rank:
            yield f"Then {factor.name}, {low} to {high}."
        else:
            opening = f"{factor.name} matters most: its" if len(factors) > 1 else f"By {factor.name}, the"
            yield f"{opening} {factor.measure} runs from {low} to {high}."
    for slope in slopes[:_MOST_FACTORS]:
        row = slope.levels.iloc[0]
        yield f"For {slope.name}, the {slope.measure} is {in_words(row['relativity'])} for {row['level']}."
    if rest := len(factors[_MOST_FACTORS:]) + len(slopes[_MOST_FACTORS:]):
        yield f"Relativities has {rest:,} more."


def _segments(analysis: Analysis) -> Iterator[str]:
    table = analysis.table
    estimate, benchmark, credibility = (_known(table, name) for name in ("estimate", "benchmark", "credibility"))
    if not len(estimate):
        yield f"{counted(len(table), 'segment')}, with no estimate. The result table holds each updated posterior."
        return
    low, high = (in_words(end, percent=analysis.percent) for end in (estimate.min(), estimate.max()))
    span = f"estimated from {low} to {high}" if low != high else f"{'each ' * (len(estimate) > 1)}estimated at {low}"
    weight = f", with median credibility {np.median(credibility):.0%}" if len(credibility) else ""
    yield f"{counted(len(table), 'segment')}, {span}{weight}."
    if len(estimate) < len(table):
        yield f"There is no estimate for {len(table) - len(estimate):,} of them."
    if len(benchmark):
        against = "their own benchmarks"
        if (shared := common_value(table, "benchmark")) is not None:
            against = f"a benchmark of {in_words(shared, percent=analysis.percent)}"
        above, below = (int(side.sum()) for side in verdicts(table))
        level = percent(analysis.settings.level)
        sides = f"and {_are(below)} clearly below" if above or below else "or below"
        yield f"Against {against}, by {level} intervals, {_are(above)} clearly above {sides}."


def _unusual(analysis: Analysis) -> str:
    if not (count := int(flagged(analysis.table, Flag.OUTSIDE_FUNNEL).sum())):
        return ""
    by_chance = round((floats(analysis.table, "exposure") > 0).sum() * (1 - analysis.settings.level))
    return (
        f"{_are(count)} outside the funnel, further from the prior than segments usually fall: "
        f"{_names(analysis, furthest_outside(analysis.table), count)}. Chance alone would put up to about "
        f"{max(by_chance, 1):,} there."
    )


def _threshold(analysis: Analysis) -> str:
    chance, settings = _known(analysis.table, "prob_above"), analysis.settings
    if settings.threshold is None or not len(chance):
        return ""
    threshold, likely = in_words(settings.threshold, percent=analysis.percent, digits=10), int((chance > 0.5).sum())
    if not likely:
        return f"No segment is likely to exceed {threshold}. The greatest chance is {chance.max():.0%}."
    return (
        f"{_are(likely)} more likely than not to exceed {threshold}: "
        f"{_names(analysis, likeliest_above(analysis.table), likely)}. "
        f"The chance is at least {percent(settings.level)} for {(chance >= settings.level).sum() or 'none'}."
    )


def _prediction(table: pd.DataFrame) -> str:
    predicted = floats(table, "predicted")
    if not (known := np.isfinite(predicted)).any():
        return ""
    scope = "" if known.all() else f" in {known.sum():,} of the segments"
    exposure = floats(table, "next_exposure")[known].sum()
    return f"A next total of {in_words(predicted[known].sum())}, for next_exposure of {in_words(exposure)}{scope}."


def _change(analysis: Analysis) -> Iterator[str]:
    if not (comparison := analysis.comparison):
        return
    actual, expected = floats(analysis.table, "new_actual"), floats(analysis.table, "new_expected")
    if (known := np.isfinite(actual + expected)).any():
        found, due = in_words(actual[known].sum()), in_words(expected[known].sum())
        yield f"For the segments in {comparison.earlier}, the new data brought {found}, where {due} was expected."
    else:
        yield f"Compared with {comparison.earlier}."
    for kind, keys in ("New", comparison.new), ("Missing", comparison.missing):
        if len(keys):
            yield f"{kind} segments: {segment_names(keys, np.arange(len(keys)))}."


def _known(table: pd.DataFrame, name: str) -> Floats:
    values = floats(table, name)
    return values[np.isfinite(values)]


def _names(analysis: Analysis, chosen: Ints, total: int) -> str:
    return listed(labels(analysis, chosen, _LONGEST_NAME), total=total)


def _are(count: int) -> str:
    """'none is', '1 is', '2 are'."""
    return f"{count:,} are" if count > 1 else f"{count or 'none'} is"
