"""The report's figures that need only a result's tables: intervals, shrinkage and a backtest's scores."""

import numpy as np
import pandas as pd

from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import Plot
from bayesbatch.writers.number_styles import common_value, floats
from bayesbatch.writers.report.canvas import Picture, panels, picture, scale
from bayesbatch.writers.summary import score_table


def intervals(plot: Plot) -> Picture:
    """A row for each point, with its interval and its benchmark."""
    estimate, lower, upper, benchmark = (plot.values(name) for name in ("estimate", "lower", "upper", "benchmark"))
    rows, verdict = np.arange(len(estimate)), plot.points["verdict"]
    figure, (axes,) = panels(1, 0.2 + 0.17 * max(len(rows), 4))
    above, below = (verdict.isin([side]).to_numpy() for side in ("above", "below"))
    for chosen, colour, marker, name in (
        (above, palette.ORANGE, ">", "Clearly above"),
        (~above & ~below, palette.GREY, "o", "Not clearly different" if np.isfinite(benchmark).any() else "Estimate"),
        (below, palette.BLUE, "<", "Clearly below"),
    ):
        if chosen.any():
            axes.hlines(rows[chosen], lower[chosen], upper[chosen], color=colour, linewidth=1.4)
            axes.plot(estimate[chosen], rows[chosen], marker, color=colour, markersize=5, label=name)
    if (common := common_value(plot.points, "benchmark")) is not None:
        axes.axvline(common, color="black", linewidth=0.8, linestyle="--", label="Benchmark")
    elif np.isfinite(benchmark).any():
        axes.plot(benchmark, rows, "|", color="black", markersize=8, label="Benchmark")
    axes.set_yticks(rows, list(plot.points["segment"]), fontsize=8)
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.tick_params(axis="y", length=0)
    values = plot.values("estimate", "lower", "upper", "benchmark")
    axes.set_xlabel(plot.axis + scale(axes.xaxis, values, percent=plot.percent))
    axes.grid(axis="x")
    return picture(figure, plot.title, plot.caption)


def shrinkage(plot: Plot) -> Picture:
    """How far each segment moved from its own record, by exposure."""
    exposure, observed, estimate = (plot.values(name) for name in ("exposure", "observed", "estimate"))
    figure, (axes,) = panels(1, 2.9)
    size = 5 if len(exposure) <= 60 else 3.2
    axes.vlines(exposure, observed, estimate, color=palette.GREY, linewidth=0.6, alpha=0.6)
    axes.plot(exposure, observed, "D", color=palette.ORANGE, fillstyle="none", markersize=size, label="Observed")
    axes.plot(exposure, estimate, "o", color=palette.BLUE, markersize=size, label="Estimate")
    if (prior := common_value(plot.points, "prior_estimate")) is not None:
        axes.axhline(prior, color="black", linewidth=0.8, linestyle="--", label="Prior mean")
    axes.set_xlabel(plot.exposure_axis + scale(axes.xaxis, exposure))
    axes.set_ylabel(plot.axis + scale(axes.yaxis, plot.values("observed", "estimate"), percent=plot.percent))
    axes.grid(axis="y")
    explanation = "A line joins each segment's own record to its estimate. With less data, the prior counts for more."
    return picture(figure, plot.title, explanation, plot.caption)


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
