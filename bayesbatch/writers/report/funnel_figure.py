"""The report's funnel plot: observed values inside the range that the prior predicts for them."""

from typing import TYPE_CHECKING

import numpy as np

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.columns import Flag
from bayesbatch.core.flags import flagged
from bayesbatch.pipeline.inference.posterior import Posterior
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import Plot
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.report.canvas import Picture, panels, picture, scale
from bayesbatch.writers.text import percent, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 8
_LABEL_GAP = 0.06
"""The least distance between labels, as a share of the plot's height."""


def funnel(analysis: Analysis, posterior: Posterior, plot: Plot, named: Ints) -> Picture | None:
    """One funnel. Where segments have priors of their own, each is drawn relative to its own prior mean."""
    segments, level = plot.points.index.to_numpy(), analysis.settings.level
    table, observed, prior = analysis.table.take(segments), plot.values("observed"), plot.values("prior_estimate")
    weight = floats(table, "sum_exposure")
    # The limits depend on exposure as the update saw it. Only its units are put back.
    undivided = weight * np.nan_to_num(floats(table, "dispersion"), nan=1)
    size = undivided * ((plot.exposure_axis == "Exposure" and analysis.settings.per) or 1)
    across = plot.exposure_axis + ("" if np.allclose(size, plot.values("exposure")) else ", after weighting")
    if shared := _share_a_prior(posterior, segments):
        grid = np.union1d(weight, np.geomspace(weight.min(), weight.max(), 60))
        # Trials are whole, and a family that counts them has no range for a fraction of one.
        grid = np.unique(grid.round()) if (weight % 1 == 0).all() else grid
        (low, high), at = posterior.expected_range(segments[0], grid, level), grid * size[0] / weight[0]
    else:
        ranges = [posterior.expected_range(each, own[None], level) for each, own in zip(segments, weight, strict=True)]
        (low, high), at = np.array(ranges)[:, :, 0].T, size
    if np.isnan(low + high).all():
        return None
    up, as_percent = plot.axis, plot.percent
    if not shared and (prior > 0).all() and (observed >= 0).all():
        observed, low, high, up, as_percent = (
            observed / prior,
            low / prior,
            high / prior,
            "Observed over prior mean",
            True,
        )
        if posterior.family.counts:
            at = size = undivided * prior * posterior.unit(segments)
            across = "Total expected under the prior"
    elif not shared and np.isfinite(prior).all():
        observed, low, high, up = observed - prior, low - prior, high - prior, "Observed less prior mean"

    figure, (axes,) = panels(1, 3.0)
    limits, outside = f"{percent(level)} limits", flagged(table, Flag.OUTSIDE_FUNNEL)
    if shared:
        axes.fill_between(at, low, high, facecolor=palette.PALE_BLUE, edgecolor=palette.BLUE, lw=0.6, label=limits)
        axes.axhline(prior[0], color="black", linewidth=0.8, linestyle="--", label="Prior mean")
    else:
        axes.vlines(at, low, high, color=palette.LIGHT_BLUE, alpha=0.6, linewidth=3, label=limits)
    dot = 4.5 if len(segments) <= 60 else 2.8
    axes.plot(size[~outside], observed[~outside], "o", color=palette.INK, markersize=dot, label="Inside")
    axes.plot(size[outside], observed[outside], "D", color=palette.ORANGE, markersize=dot + 1, label="Outside")
    axes.set_xlabel(across + scale(axes.xaxis, size))
    axes.set_ylabel(up + scale(axes.yaxis, observed, low, high, percent=as_percent))
    chosen = np.flatnonzero(outside)
    chosen = chosen if len(chosen) <= _MOST_LABELS else chosen[np.isin(segments[chosen], named)]
    _label(axes, list(plot.points["segment"].iloc[chosen]), size[chosen], observed[chosen])
    explanation = "The limits allow for real differences between segments as well as for chance."
    return picture(figure, "Funnel plot", explanation, plot.caption)


def _share_a_prior(posterior: Posterior, segments: Ints) -> bool:
    """Whether some segments have one kind of prior, with the same mean and standard deviation."""
    update, *others = posterior.updates
    return not others and all(np.unique(each).size == 1 for each in posterior.block(update, segments).prior.moments())


def _label(axes: "Axes", names: list[str], across: Floats, up: Floats) -> None:
    """Name points in the right margin, each as near its own height as it can be without touching another."""
    axes.autoscale_view()
    order = np.argsort(up)
    heights = (axes.transScale + axes.transLimits).transform(np.column_stack([across, up])[order])[:, 1]
    stacked = _LABEL_GAP * np.arange(len(order))
    heights = np.minimum(np.maximum.accumulate(heights - stacked), 1 - _LABEL_GAP * len(order)) + stacked
    line = {"arrowstyle": "-", "color": palette.GREY, "linewidth": 0.4, "relpos": (0, 0.5)}
    for at, height in zip(order, heights, strict=True):
        name, point = printable(names[at], 34), (across[at], up[at])
        axes.annotate(name, point, (1.02, height), textcoords="axes fraction", arrowprops=line, size=7.5, va="center")
