"""The report's figure of prior and posterior densities."""

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.pipeline.inference.posterior import Posterior
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import Plot
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.report.canvas import Picture, panels, picture, scale
from bayesbatch.writers.text import printable

_MOST_PANELS = 6


def densities(analysis: Analysis, model: Posterior, plot: Plot, named: Ints) -> Picture | None:
    """Prior and posterior, for the first few of the segments that are `named`."""
    drawn = []
    for segment in named[np.isin(named, plot.points.index)][:_MOST_PANELS].tolist():
        if len(points := _around(analysis.table, segment)):
            posterior = model.posterior_density(segment, points)
            if np.isfinite(posterior).any():
                drawn.append((segment, points, posterior))
    if not drawn:
        return None
    figure, grid = panels(len(drawn), 1.5, across=3)
    observed = floats(analysis.table, "observed")
    for axes, (segment, points, posterior) in zip(grid, drawn, strict=True):
        axes.fill_between(points, posterior, color=palette.BLUE, alpha=0.15, linewidth=0)
        axes.plot(points, posterior, color=palette.BLUE, label="Posterior")
        if np.isfinite(prior := model.prior_density(segment, points)).any():
            axes.plot(points, prior, "--", color="black", linewidth=1, label="Prior")
        if points[0] <= observed[segment] <= points[-1]:
            axes.plot(observed[segment], 0, "D", color=palette.ORANGE, clip_on=False, zorder=3, label="Observed")
        axes.set(ylim=(0, 1.08 * _peak(posterior, prior)), yticks=[])
        axes.spines["left"].set_visible(False)
        scale(axes.xaxis, ticks=4, percent=plot.percent)
        axes.set_title(printable(plot.points["segment"][segment], 34))
    figure.supxlabel(plot.axis, fontsize=9, color=palette.INK)
    return picture(figure, "Before and after the data", "The prior and posterior densities of segments that stand out.")


def _around(table: pd.DataFrame, segment: int) -> Floats:
    """Points that cover the posterior closely, and reach towards the prior mean and the observed value."""
    lower, upper, *others = (floats(table, name)[segment] for name in ("lower", "upper", "prior_estimate", "observed"))
    if not 0 < (width := upper - lower) < np.inf:
        return np.empty(0)
    ends = np.array([lower - width / 2, upper + width / 2, *np.clip(others, lower - 3 * width, upper + 3 * width)])
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    margin = (high - low) / 8
    points = np.union1d(np.linspace(low - margin, high + margin, 150), np.linspace(ends[0], ends[1], 150))
    never_negative = not (floats(table, "lower") < 0).any() and not min(others) < 0
    return np.unique(points.clip(0)) if never_negative else points


def _peak(main: Floats, prior: Floats) -> float:
    """The height to show. A prior that runs up to infinity at zero must not flatten the rest."""
    highest = float(main[np.isfinite(main)].max())
    return min(max(highest, prior[np.isfinite(prior)].max(initial=0)), 3 * highest)
