"""The report's figures that need only a result's table: intervals, shrinkage and a backtest's scores."""

import numpy as np
import pandas as pd

from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import axis_title, by_estimate, by_exposure
from bayesbatch.writers.highlights import clear_of_prior, keys_of, labels
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.report.canvas import Picture, panels, picture, scale
from bayesbatch.writers.summary import percent, score_table

_MOST_INTERVALS = 40
_MOST_POINTS = 300


def intervals(analysis: Analysis) -> Picture | None:
    """Ranked estimates with their intervals, against the prior mean."""
    if not len(sample := by_estimate(analysis, _MOST_INTERVALS)):
        return None
    table = analysis.table.take(sample.segments)
    estimate, lower, upper, prior = (floats(table, name) for name in ("estimate", "lower", "upper", "prior_estimate"))
    rows = np.arange(len(sample))
    figure, (axes,) = panels(1, 0.5 + 0.17 * max(len(sample), 6))
    above, below = clear_of_prior(table)
    for chosen, colour, marker, name in (
        (above, palette.ORANGE, ">", "Clearly above its prior"),
        (~above & ~below, palette.GREY, "o", "Estimate"),
        (below, palette.BLUE, "<", "Clearly below its prior"),
    ):
        if chosen.any():
            axes.hlines(rows[chosen], lower[chosen], upper[chosen], color=colour, linewidth=1.4)
            axes.plot(estimate[chosen], rows[chosen], marker, color=colour, markersize=5, label=name)
    if np.isfinite(prior).any():
        axes.plot(prior, rows, "|", color="black", markersize=8, label="Prior mean")
    axes.set_yticks(rows, labels(keys_of(analysis), sample.segments, 42), fontsize=8)
    axes.set_ylim(-0.7, len(sample) - 0.3)
    axes.tick_params(axis="y", length=0)
    axes.set_xlabel(axis_title(analysis) + scale(axes.xaxis, np.concatenate([estimate, lower, upper, prior])))
    axes.grid(axis="x")
    return picture(
        figure,
        "Estimates and their intervals",
        f"Each line is a {percent(analysis.settings.level)} interval.",
        "Where two overlap by much, their order may well be chance.",
        sample.sentence,
    )


def shrinkage(analysis: Analysis) -> Picture | None:
    """How far each segment moved from its own record, by exposure."""
    if not len(sample := by_exposure(analysis, _MOST_POINTS)):
        return None
    exposure, observed, estimate, prior = (
        floats(analysis.table, name)[sample.segments] for name in ("exposure", "observed", "estimate", "prior_estimate")
    )
    figure, (axes,) = panels(1, 3.3)
    size = 5 if len(sample) <= 60 else 3.2
    axes.vlines(exposure, observed, estimate, color=palette.GREY, linewidth=0.6, alpha=0.6)
    axes.plot(exposure, observed, "D", color=palette.ORANGE, fillstyle="none", markersize=size, label="Observed")
    axes.plot(exposure, estimate, "o", color=palette.BLUE, markersize=size, label="Estimate")
    if (prior == prior[0]).all():
        axes.axhline(prior[0], color="black", linewidth=0.8, linestyle="--", label="Prior mean")
    axes.set_xlabel("Exposure" + scale(axes.xaxis, exposure))
    axes.set_ylabel(axis_title(analysis) + scale(axes.yaxis, np.concatenate([observed, estimate])))
    axes.grid(axis="y")
    return picture(
        figure,
        "From observed to estimate",
        "A line joins each segment's own record to its estimate. With less exposure, the prior counts for more.",
        sample.sentence,
    )


def scores(table: pd.DataFrame) -> Picture:
    """A backtest's squared errors, with a panel for each analysis."""
    parts = (
        [part for _, part in table.groupby("analysis", sort=False, dropna=False)] if "analysis" in table else [table]
    )
    figure, grid = panels(len(parts), 0.6 + 0.26 * max(map(len, parts)), across=1)
    names = pd.Series(score_table(table).index, index=table.index)
    for axes, part in zip(grid, parts, strict=True):
        errors, rows = floats(part, "squared_error"), np.arange(len(part))
        axes.barh(rows, errors, 0.65, color=np.where(part["method"] == "posterior", palette.BLUE, palette.GREY))
        axes.set_yticks(rows, list(names[part.index]))
        axes.invert_yaxis()
        axes.set_xlabel("Squared error" + scale(axes.xaxis))
        axes.grid(axis="x")
    return picture(
        figure, "Errors on periods held out", "The squared error is weighted by exposure. Shorter is better."
    )
