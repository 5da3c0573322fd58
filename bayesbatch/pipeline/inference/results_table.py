"""The Results table of an analysis: a row for each segment, with its flags."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.columns import Flag, declared, in_order
from bayesbatch.core.experience import PERIOD, ROW_SPAN
from bayesbatch.core.labels import TEXT, Labels
from bayesbatch.core.wording import canonical
from bayesbatch.empirical_bayes.factors.base_rates import expected_total
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.propriety import NO, WORDS, YES
from bayesbatch.numerics.special import finite_or_blank, quietly
from bayesbatch.pipeline.aggregation.sentences import counting_flags
from bayesbatch.pipeline.inference.benchmark import benchmarks, judged
from bayesbatch.pipeline.inference.flags import flag_column
from bayesbatch.pipeline.inference.posterior import Block
from bayesbatch.pipeline.inference.prediction import interval_ends
from bayesbatch.pipeline.inference.update import AnalysisResult
from bayesbatch.priors.conflict import CONFLICT_BELOW, tail_chance
from bayesbatch.priors.distribution import ParameterDistribution

Figures = dict[str, Any]
"""Result columns by name, with NaN for a blank."""
Flags = dict[Flag, Bools]
_PROPRIETY = ("prior_proper", "posterior_proper")
_SUPPORT = ("support_lower", "support_upper")


def result_columns(result: AnalysisResult) -> tuple[Figures, Flags]:
    """Every column that follows from the result alone, and the flags."""
    settings, totals, count = result.model.settings, result.experience.totals, len(result.experience)
    figures = partial(_block_figures, level=settings.level, threshold=settings.threshold, unit=result.posterior.unit)
    found = result.posterior.collect(figures)
    columns: Figures = {name: values for name, values in found.items() if isinstance(name, str)}
    flags = {name: values for name, values in found.items() if isinstance(name, Flag)}
    for name in _PROPRIETY:
        columns[name] = Labels.of(WORDS).take(columns[name].astype(np.int8)).series()
    if all(np.isnan(columns[name]).all() for name in _SUPPORT):
        del columns[_SUPPORT[0]], columns[_SUPPORT[1]]
    columns |= {name: totals[name] for name in ("exposure", "actual", "excess", "rows") if name in totals}
    if result.model.against_expected:
        columns["expected"] = expected_total(result.experience)
    flags |= counting_flags(result.experience)
    columns["first_row"] = pd.arrays.IntegerArray(totals["first"] % ROW_SPAN, totals["rows"] == 0)
    columns["convention"] = pd.array(pa.repeat(pa.scalar(result.model.convention, TEXT), count), dtype="str")
    columns["prior_source"] = result.prior_source.series()
    flags[Flag.OVERDISPERSED] = np.full(count, result.dispersion.overdispersed)
    flags[Flag.INEXACT] |= any(each.fit.inexact for each in result.fits.values()) or result.case_mix.inexact
    for each in result.fits.values():
        fit, rows = each.fit, each.segments
        sd = np.where(fit.no_spread, 0.0, finite_or_blank(result.posterior.quantity.moments(fit.posterior)[1]))
        for name, values in {"sd_given_prior": sd, "slope": fit.slope}.items():
            if values is not None:
                columns.setdefault(name, np.full(count, np.nan))[rows] = values[rows]
        for flag, mask in {Flag.NO_SPREAD: fit.no_spread, Flag.PORTFOLIO_PRIOR: each.borrowed}.items():
            flags.setdefault(flag, np.zeros(count, bool))[rows] = mask[rows]
    if (family := result.posterior.family) != result.model.family:
        columns |= {f"measured_{name}": np.full(count, value) for name, value in family.arguments.items()}
    if result.model.quantity:
        columns |= judged(columns, benchmarks(result, result.posterior.quantity, settings.benchmark))
    if settings.full_credibility:
        columns |= _classical(result, columns, settings.full_credibility)
    return columns, flags


def results_table(keys: pd.DataFrame, columns: Mapping[str, Any], flags: Flags) -> pd.DataFrame:
    """The keys and attributes, and then the columns in their declared order."""
    keys = keys[[name for name in keys.columns if not declared(canonical(name))]]
    columns = {**columns, "flags": flag_column(flags, len(keys))}
    return pd.DataFrame(
        {name: (keys if name in keys else columns)[name] for name in (*keys.columns, *in_order(columns))}, copy=False
    )


@quietly
def _block_figures(
    block: Block, level: float, threshold: float | None, unit: Callable[[Ints], Floats | float]
) -> dict[str | Flag, Any]:
    prior, posterior, sums, family = block.prior, block.posterior, block.sums, block.prior.family
    has_data, proper = sums.exposure > 0, posterior.propriety == YES
    estimate, wide = finite_or_blank(posterior.moments()[0]), block.interval
    sd, median, (lower, upper) = finite_or_blank(wide.moments()[1]), wide.quantile(0.5), block.ends(level)
    observed = np.where(has_data, family.observed(sums, prior.quantity), np.nan)
    constant = np.where(has_data, block.likelihood.constant, 0 if family.counts else np.nan)
    log_marginal, blends = posterior.log_marginal + constant, proper & (np.isfinite(observed) | ~has_data)
    figures: dict[str | Flag, Any] = {
        "observed": observed,
        "prior_estimate": prior.moments()[0],
        "credibility": np.where(blends, prior.credibility(sums, estimate), np.nan),
        **{"estimate": estimate, "sd": sd, "lower": lower, "upper": upper, "median": median},
        **{f"posterior_{name}": values for name, values in posterior.parameters().items()},
        **{f"prior_{name}": values for name, values in prior.parameters().items()},
        **dict(zip(_PROPRIETY, (prior.propriety, posterior.propriety), strict=True)),
        **dict(zip(_SUPPORT, _support(posterior), strict=True)),
        "log_marginal": log_marginal,
        "sum_exposure": sums.exposure,
    }
    if family.reducer == "max":
        figures["largest_value"] = np.where(has_data, sums.statistic, np.nan)
    else:
        figures["sum_statistic"] = sums.statistic
    if block.update.divided_by is not None:
        figures["dispersion"] = block.update.divided_by
    if (unallowed := block.update.unallowed) != 1:
        figures["measured_dispersion"] = unallowed
    if wide is not posterior and (form := wide.closed_form):
        figures |= {f"interval_{form.name}_{name}": values for name, values in form.parameters.items()}
    if threshold is not None:
        figures["prob_above"] = wide.above(threshold * unit(block.update.segments[block.rows]))
    beyond_range = proper & np.isnan(lower + upper + figures.get("prob_above", 0))
    tail = np.ones(())
    if block.update.prior.describes_past:
        mass = log_marginal if unallowed == 1 else np.where(posterior.impossible, -np.inf, np.nan)
        tail = tail_chance(prior, sums.divided(unallowed), mass, max(interval_ends(level)[0], CONFLICT_BELOW))
    return figures | {
        Flag.NO_DATA: ~has_data & (sums.statistic == 0),
        Flag.IMPROPER_PRIOR: prior.propriety == NO,
        Flag.IMPROPER_POSTERIOR: (posterior.propriety == NO) & ~posterior.impossible,
        Flag.NO_MEAN: proper & np.isnan(estimate),
        Flag.NO_SD: proper & np.isnan(sd),
        Flag.IMPOSSIBLE_DATA: posterior.impossible,
        Flag.PRIOR_CONFLICT: tail < CONFLICT_BELOW,
        Flag.OUTSIDE_FUNNEL: tail < interval_ends(level)[0],
        Flag.INEXACT: prior.inexact | posterior.inexact | wide.inexact | beyond_range,
    }


def _support(posterior: ParameterDistribution) -> list[Floats]:
    """The quantity's least and greatest values, where something narrows them from the family's own range."""
    (lower, upper), (least, most) = posterior.parameter_support(), posterior.family.domain
    narrowed = ((lower > least) | (upper < most)) & (lower < upper)
    ends = [np.where(narrowed, posterior.quantity.forward(Point(end)).value, np.nan) for end in (lower, upper)]
    return ends if posterior.quantity.rising else ends[::-1]


def _classical(result: AnalysisResult, columns: Figures, full: float) -> Figures:
    """Limited-fluctuation credibility. A side with no weight may be blank without blanking the blend."""
    family, cells = result.posterior.family, result.experience
    events = cells["claim_counts" if "claim_counts" in cells.cells else "actual" if family.counts else "exposure"]
    if cells.periods:
        events = events * cells.periods.decay(result.model.settings.half_life)[cells[PERIOD]]
    credibility = np.sqrt(np.clip(cells.by_segment(events) / full, 0, 1))
    observed, prior = family.own_estimate(columns["observed"], result.posterior.quantity), columns["prior_estimate"]
    blend = credibility * observed + (1 - credibility) * prior
    estimate = np.select([credibility == 0, credibility == 1], [prior, observed], blend)
    return {"classical_credibility": credibility, "classical_estimate": estimate}
