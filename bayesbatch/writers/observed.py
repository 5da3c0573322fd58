"""Keeps `observed` from being shown beside an estimate that is on another scale."""

from dataclasses import replace

from bayesbatch.core.wording import canonical
from bayesbatch.families import parse_family
from bayesbatch.pipeline.result import Analysis


def on_one_scale(analysis: Analysis) -> Analysis:
    """The analysis, less its `observed` where that is a mean and the estimate is, say, a rate parameter."""
    settings, table = analysis.settings, analysis.table
    # A product has no sums and no family of its own, and its factors' values were converted.
    if "observed" not in table or "sum_exposure" not in table:
        return analysis
    family = parse_family(settings.family, settings.origin("family"))
    if family.observes(family.transform_to(canonical(settings.quantity))):
        return analysis
    return replace(analysis, table=table.drop(columns="observed"))
