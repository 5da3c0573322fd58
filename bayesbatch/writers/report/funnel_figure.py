"""The report's funnel plot."""

from typing import TYPE_CHECKING

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.wording import counted
from bayesbatch.pipeline.inference.posterior import Posterior
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import Plot
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.report.canvas import Picture, panels, picture, scale
from bayesbatch.writers.text import percent, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 10
_LABEL_GAP = 0.06
"""The least distance between labels, as a share of the plot's height."""


def funnel(analysis: Analysis, curves: Posterior, plot: Plot) -> Picture | None:
    """Observed values inside the range that the prior predicts, which counts real spread as well as chance."""
    level, weights = analysis.settings.level, floats(analysis.table, "sum_exposure")
    low, high = np.array([curves.expected_range(each, weights[[each]], level) for each in plot.points.index])[:, :, 0].T
    if np.isnan(low + high).all():
        return None
    exposure, observed = plot.values("exposure"), plot.values("observed")
    slack = 1e-9 * np.abs(observed)
    outside = (observed < low - slack) | (observed > high + slack)
    figure, (axes,) = panels(1, 3.2)
    axes.vlines(exposure, low, high, color=palette.LIGHT_BLUE, linewidth=3, label=f"{percent(level)} limits")
    axes.plot(exposure[~outside], observed[~outside], "o", color=palette.INK, markersize=3, label="Observed")
    axes.plot(exposure[outside], observed[outside], "D", color=palette.ORANGE, markersize=4, label="Outside")
    axes.set_xlabel(plot.exposure_axis + scale(axes.xaxis, exposure))
    axes.set_ylabel(plot.axis + scale(axes.yaxis, np.concatenate([observed, low, high]), percent=plot.percent))
    chosen = np.flatnonzero(outside)[:_MOST_LABELS]
    _label(axes, list(plot.points["segment"].iloc[chosen]), exposure[chosen], observed[chosen])
    return picture(figure, "Funnel plot", f"Outside them: {outside.sum():,} of {counted(len(outside), 'segment')}.")


def _label(axes: "Axes", names: list[str], across: Floats, up: Floats) -> None:
    """Name points in the right margin, each as near its own height as it can be without touching another."""
    order = np.argsort(up)
    heights = (axes.transScale + axes.transLimits).transform(np.column_stack([across, up])[order])[:, 1]
    stacked = _LABEL_GAP * np.arange(len(order))
    heights = np.minimum(np.maximum.accumulate(heights - stacked), 1 - _LABEL_GAP * len(order)) + stacked
    line = {"arrowstyle": "-", "color": palette.GREY, "linewidth": 0.4, "relpos": (0, 0.5)}
    for at, height in zip(order, heights, strict=True):
        place = {"xy": (across[at], up[at]), "xytext": (1.02, height), "textcoords": "axes fraction"}
        axes.annotate(printable(names[at], 34), **place, arrowprops=line, fontsize=7.5, verticalalignment="center")
