"""The report's densities: prior and posterior, and the prior against the data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats
from bayesbatch.pipeline.result import Analysis, Curves
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import axis_title, by_exposure
from bayesbatch.writers.highlights import Highlight, keys_of, labels
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.prior_groups import MOST_PANELS, group_name, sharing_a_prior
from bayesbatch.writers.report.canvas import Picture, panels, picture, scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEWEST_FOR_HISTOGRAM = 8


def densities(analysis: Analysis, curves: Curves, notable: Sequence[Highlight]) -> Picture | None:
    """Prior and posterior, for the leading segments of each of the summary's groups."""
    in_turn = sorted((rank, int(segment)) for group in notable for rank, segment in enumerate(group.rows.index))
    drawn = []
    for segment in list(dict.fromkeys(segment for _, segment in in_turn))[:MOST_PANELS]:
        if len(points := _around(analysis.table, segment)):
            posterior = curves.posterior_density(segment, points)
            if np.isfinite(posterior).any():
                drawn.append((segment, points, posterior))
    if not drawn:
        return None
    figure, grid = panels(len(drawn), 1.9, across=3)
    observed = floats(analysis.table, "observed")
    for axes, (segment, points, posterior) in zip(grid, drawn, strict=True):
        axes.fill_between(points, posterior, color=palette.BLUE, alpha=0.15, linewidth=0)
        axes.plot(points, posterior, color=palette.BLUE, label="Posterior")
        if np.isfinite(prior := curves.prior_density(segment, points)).any():
            axes.plot(points, prior, "--", color="black", linewidth=1, label="Prior")
        if points[0] <= observed[segment] <= points[-1]:
            axes.plot(observed[segment], 0, "D", color=palette.ORANGE, clip_on=False, zorder=3, label="Observed")
        _as_density(axes, _peak(posterior, prior))
        axes.set_title(labels(keys_of(analysis), np.array([segment]), 34)[0])
    figure.supxlabel(axis_title(analysis), fontsize=9, color=palette.INK)
    return picture(figure, "Before and after the data", "The prior and posterior densities of segments that stand out.")


def prior_against_data(analysis: Analysis, curves: Curves) -> Picture | None:
    """The prior's density over histograms of what was observed and estimated."""
    everything = by_exposure(analysis, len(analysis.table)).segments
    groups = [each for each in sharing_a_prior(analysis, everything) if len(each) >= _FEWEST_FOR_HISTOGRAM]
    observed, estimate = floats(analysis.table, "observed"), floats(analysis.table, "estimate")
    drawn = []
    for segments in groups[:MOST_PANELS]:
        least, first, last, most = np.quantile(observed[segments], [0, 0.1, 0.9, 1])
        low, high = max(least, 2 * first - last), min(most, 2 * last - first)
        points = np.linspace(low, high, 200)
        if high > low and np.isfinite(prior := curves.prior_density(int(segments[0]), points)).any():
            drawn.append((segments, points, prior))
    if not drawn:
        return None
    figure, grid = panels(len(drawn), 2.7 if len(drawn) == 1 else 2)
    for axes, (segments, points, prior) in zip(grid, drawn, strict=True):
        edges = np.linspace(points[0], points[-1], int(np.clip(1.6 * len(segments) ** 0.5, 6, 50)) + 1)
        # Dividing by all the segments, not only those in view, keeps the bars on the density's scale.
        bars, steps = (
            np.histogram(values[segments], edges)[0] / len(segments) / np.diff(edges) for values in (observed, estimate)
        )
        axes.stairs(bars, edges, fill=True, color=palette.ORANGE, alpha=0.3, label="Observed")
        axes.stairs(steps, edges, color=palette.BLUE, linewidth=1.2, label="Estimates")
        if (prior > 0).any():
            axes.plot(points, prior, "--", color="black", linewidth=1.2, label="Prior")
        else:
            # With no spread, all of the prior is at its mean.
            axes.axvline(floats(analysis.table, "prior_estimate")[segments[0]], color="black", linestyle="--")
        _as_density(axes, _peak(np.maximum(bars, steps), prior))
        axes.set_title(group_name(analysis, segments) if len(segments) < len(everything) else "")
    figure.supxlabel(axis_title(analysis), fontsize=9, color=palette.INK)
    return picture(
        figure,
        "The prior against the data",
        "The prior describes true values. Observed values add chance to those, so they should spread wider than the",
        "prior, about the same centre. A different centre, or a second hump, suggests that one prior cannot suit all.",
        "Values far from the rest are off the scale.",
        f"Shown: the {len(drawn)} priors that most segments share." if len(groups) > MOST_PANELS else "",
    )


def _around(table: pd.DataFrame, segment: int) -> Floats:
    """Points that cover the posterior closely, and reach to the prior mean and the observed value."""
    lower, upper, *others = (floats(table, name)[segment] for name in ("lower", "upper", "prior_estimate", "observed"))
    if not 0 < (width := upper - lower) < np.inf:
        return np.empty(0)
    ends = np.array([lower - width / 2, upper + width / 2, *others])
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    margin = (high - low) / 8
    points = np.union1d(np.linspace(low - margin, high + margin, 150), np.linspace(ends[0], ends[1], 150))
    never_negative = not (floats(table, "lower") < 0).any() and not min(others) < 0
    return np.unique(points.clip(0)) if never_negative else points


def _peak(main: Floats, prior: Floats) -> float:
    """The height to show. A prior that runs up to infinity at zero must not flatten the rest."""
    highest = float(main[np.isfinite(main)].max())
    return min(max(highest, prior[np.isfinite(prior)].max(initial=0)), 3 * highest)


def _as_density(axes: "Axes", peak: float) -> None:
    axes.set_ylim(0, 1.08 * peak)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    scale(axes.xaxis, ticks=4)
