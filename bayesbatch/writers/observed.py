"""Keeps `observed` from being shown beside an estimate that is on another scale."""

from dataclasses import replace

from bayesbatch.pipeline.result import Analysis


def on_one_scale(analysis: Analysis) -> Analysis:
    """The analysis, less its `observed` where that is a mean and the estimate is, say, a rate parameter."""
    posterior = analysis.result and analysis.result.posterior
    if not posterior or posterior.family.observes(posterior.quantity):
        return analysis
    return replace(analysis, table=analysis.table.drop(columns="observed", errors="ignore"))
