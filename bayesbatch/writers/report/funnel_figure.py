"""The report's funnel plot."""

from typing import TYPE_CHECKING

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.wording import counted
from bayesbatch.pipeline.result import Analysis, Curves
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import axis_title, by_exposure
from bayesbatch.writers.highlights import keys_of, labels
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.prior_groups import MOST_PANELS, group_name, sharing_a_prior
from bayesbatch.writers.report.canvas import Picture, panels, picture, scale
from bayesbatch.writers.summary import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 600
_MOST_OWN_LIMITS = 150
_MOST_NAMED = 6
_FEWEST_FOR_FUNNEL = 3


def funnel(analysis: Analysis, curves: Curves) -> Picture | None:
    """Observed values inside the range that the prior predicts, which counts real spread as well as chance."""
    if not len(sample := by_exposure(analysis, _MOST_POINTS, "sum_exposure")):
        return None
    level = analysis.settings.level
    groups = sharing_a_prior(analysis, sample.segments)
    if shared := len(groups) <= MOST_PANELS and min(map(len, groups)) >= _FEWEST_FOR_FUNNEL:
        groups = [each for each in groups if not np.isnan(_limits_of(analysis, curves, each[:1])).any()]
    else:
        sample = by_exposure(analysis, _MOST_OWN_LIMITS, "sum_exposure")
        groups = [sample.segments]
    if not groups:
        return None
    figure, grid = panels(len(groups), 3.5 if len(groups) == 1 else 2.4)
    outside = tested = 0
    for axes, segments in zip(grid, groups, strict=True):
        exposure, observed = (floats(analysis.table, name)[segments] for name in ("sum_exposure", "observed"))
        low, high = (_shared_limits if shared else _own_limits)(axes, analysis, curves, segments, exposure)
        # An observed count that equals a limit is inside, however the two were rounded.
        slack = 1e-9 * np.abs(observed)
        beyond = (observed < low - slack) | (observed > high + slack)
        outside, tested = outside + int(beyond.sum()), tested + int((~np.isnan(low + high)).sum())
        _funnel_points(axes, analysis, segments, exposure, observed, beyond, named=len(groups) == 1)
        _frame(axes, observed, low, high)
        axes.set_title(group_name(analysis, segments) if len(segments) < len(sample) else "")
    if not tested:
        return None
    figure.supylabel(axis_title(analysis), fontsize=9, color=palette.INK)
    return picture(
        figure,
        "Funnel plot",
        f"The limits hold {percent(level)} of what the prior predicts. They allow for real differences between",
        f"segments as well as for chance. Outside them: {outside:,} of {counted(tested, 'segment')},",
        f"where the prior expects up to about {max(1, round(tested * (1 - level))):,}.",
        sample.sentence,
    )


def _shared_limits(
    axes: "Axes", analysis: Analysis, curves: Curves, segments: Ints, exposure: Floats
) -> tuple[Floats, Floats]:
    between = np.geomspace(exposure[0], exposure[-1], 60)
    # Trials are whole, and a family that counts them has no range for a fraction of one.
    grid = np.union1d(exposure, between.round() if (exposure == exposure.round()).all() else between)
    low, high = curves.expected_range(int(segments[0]), grid, analysis.settings.level)
    name = f"{percent(analysis.settings.level)} limits"
    axes.fill_between(grid, low, high, facecolor=palette.PALE_BLUE, edgecolor=palette.BLUE, linewidth=0.6, label=name)
    if np.isfinite(centre := floats(analysis.table, "prior_estimate")[segments[0]]):
        axes.axhline(centre, color="black", linewidth=0.8, linestyle="--", label="Prior mean")
    places = np.searchsorted(grid, exposure)
    return low[places], high[places]


def _own_limits(
    axes: "Axes", analysis: Analysis, curves: Curves, segments: Ints, exposure: Floats
) -> tuple[Floats, Floats]:
    low, high = _limits_of(analysis, curves, segments)
    name = f"{percent(analysis.settings.level)} limits under its own prior"
    axes.vlines(exposure, low, high, color=palette.BLUE, alpha=0.25, linewidth=3, label=name)
    return low, high


def _limits_of(analysis: Analysis, curves: Curves, segments: Ints) -> Floats:
    """A row of lower limits and a row of upper ones, for a few segments at their own exposure."""
    exposure = floats(analysis.table, "sum_exposure")
    ranges = [curves.expected_range(int(each), exposure[[each]], analysis.settings.level) for each in segments]
    return np.array(ranges)[:, :, 0].T


def _frame(axes: "Axes", observed: Floats, low: Floats, high: Floats) -> None:
    """Show every point, but let the funnel's mouth run off the page: at the least exposure it can be vast."""
    limits = np.concatenate([low, high])
    if len(limits := limits[np.isfinite(limits)]):
        ends = np.concatenate([observed, np.quantile(limits, [0.03, 0.97])])
        if margin := 0.07 * np.ptp(ends):
            axes.set_ylim(ends.min() - margin, ends.max() + margin)


def _funnel_points(
    axes: "Axes", analysis: Analysis, segments: Ints, exposure: Floats, observed: Floats, beyond: Bools, *, named: bool
) -> None:
    size = 4.5 if len(segments) <= 60 else 2.8
    axes.plot(exposure[~beyond], observed[~beyond], "o", color=palette.INK, markersize=size, label="Observed")
    if beyond.any():
        axes.plot(exposure[beyond], observed[beyond], "D", color=palette.ORANGE, markersize=size + 1, label="Outside")
    if named and beyond.sum() <= _MOST_NAMED:
        for name, x, y in zip(
            labels(keys_of(analysis), segments[beyond], 30), exposure[beyond], observed[beyond], strict=True
        ):
            side, shift = ("right", -5) if x > np.median(exposure) else ("left", 5)
            axes.annotate(name, (x, y), (shift, 2), textcoords="offset points", horizontalalignment=side, fontsize=7.5)
    # The whole table decides the scale, so that panels agree.
    every = floats(analysis.table, "sum_exposure")
    title = "Exposure" if np.allclose(every, floats(analysis.table, "exposure")) else "Exposure, after weighting"
    axes.set_xlabel(title + scale(axes.xaxis, every[every > 0]))
    scale(axes.yaxis)
