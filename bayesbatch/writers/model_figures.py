"""The report's figures that need the model's own curves: the funnel, densities, and the prior against the data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.result import Analysis, Curves
from bayesbatch.core.wording import counted
from bayesbatch.writers import palette
from bayesbatch.writers.canvas import Picture, panels, picture, scale
from bayesbatch.writers.chart_points import axis_title, by_exposure
from bayesbatch.writers.estimate_figures import sampling
from bayesbatch.writers.highlights import Highlight, keys_of, labels
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.summary import percent
from bayesbatch.writers.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 6
_MOST_POINTS = 600
_MOST_OWN_LIMITS = 150
_MOST_NAMED = 6
_FEWEST_FOR_HISTOGRAM = 8


def funnel(analysis: Analysis, curves: Curves) -> Picture | None:
    """Observed values inside the range that the prior predicts, which counts real spread as well as chance."""
    if not len(sample := by_exposure(analysis, _MOST_POINTS, "sum_exposure")):
        return None
    groups = _sharing_a_prior(analysis, sample.segments)
    if shared := len(groups) <= _MOST_PANELS and 3 * len(groups) <= len(sample) + 2:
        figure, grid = panels(len(groups), 3.5 if len(groups) == 1 else 2.4)
    else:
        sample = by_exposure(analysis, _MOST_OWN_LIMITS, "sum_exposure")
        groups = [sample.segments]
        figure, grid = panels(1, 3.5)
    outside = tested = 0
    for axes, segments in zip(grid, groups, strict=True):
        exposure, observed = (floats(analysis.table, name)[segments] for name in ("sum_exposure", "observed"))
        low, high = (_shared_limits if shared else _own_limits)(axes, analysis, curves, segments, exposure)
        beyond = ((observed < low) & ~np.isclose(observed, low, atol=0)) | (
            (observed > high) & ~np.isclose(observed, high, atol=0)
        )
        outside, tested = outside + int(beyond.sum()), tested + int((~np.isnan(low + high)).sum())
        _funnel_points(axes, analysis, segments, exposure, observed, beyond, named=len(groups) == 1)
        axes.set_title(_group_name(analysis, segments) if len(groups) > 1 else "")
    if not tested:
        return None
    figure.supylabel(axis_title(analysis), fontsize=9, color=palette.INK)
    level = analysis.settings.level
    return picture(
        figure,
        "Funnel plot",
        f"The limits hold {percent(level)} of what the prior predicts. They allow for real differences between",
        f"segments as well as for chance. Outside them: {outside:,} of {counted(tested, 'segment')},",
        f"where the prior expects up to about {max(1, round(tested * (1 - level))):,}.",
        sampling(sample),
    )


def densities(analysis: Analysis, curves: Curves, notable: Sequence[Highlight]) -> Picture | None:
    """Prior and posterior, for the leading segments of each of the summary's groups."""
    in_turn = sorted((rank, int(segment)) for group in notable for rank, segment in enumerate(group.rows.index))
    drawn = []
    for segment in list(dict.fromkeys(segment for _, segment in in_turn))[:_MOST_PANELS]:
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
    groups = [each for each in _sharing_a_prior(analysis, everything) if len(each) >= _FEWEST_FOR_HISTOGRAM]
    observed, estimate = floats(analysis.table, "observed"), floats(analysis.table, "estimate")
    drawn = []
    for segments in groups[:_MOST_PANELS]:
        low, high = np.quantile(observed[segments], [0.005, 0.995], method="nearest")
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
        axes.set_title(_group_name(analysis, segments) if len(segments) < len(everything) else "")
    figure.supxlabel(axis_title(analysis), fontsize=9, color=palette.INK)
    return picture(
        figure,
        "The prior against the data",
        "The prior describes true values. Observed values add chance to those, so they should spread wider than the",
        "prior, about the same centre. A different centre, or a second hump, suggests that one prior cannot suit all.",
        f"Shown: the {len(drawn)} priors that most segments share." if len(groups) > _MOST_PANELS else "",
    )


def _sharing_a_prior(analysis: Analysis, segments: Ints) -> list[Ints]:
    """The segments in groups, largest first, each in the order given."""
    table = analysis.table.take(segments)
    described = [name for name in table.columns[len(analysis.settings.segment) :] if name.startswith("prior_")]
    marks = [*described, *analysis.settings.prior_by, *table.filter(["dispersion"]).columns]
    marks = [name for name in marks if name in table]
    if not marks:
        return [segments]
    groups = table.groupby(marks, dropna=False, sort=False, observed=True).ngroup().to_numpy()
    sizes = np.bincount(groups)
    # One more than can be drawn is enough to show that there are too many.
    largest = [segments[groups == group] for group in np.argsort(-sizes, kind="stable")[: _MOST_PANELS + 1]]
    return sorted(largest, key=lambda group: (-len(group), group.min()))


def _group_name(analysis: Analysis, segments: Ints) -> str:
    """The keys that a group has in common, or else where its prior came from."""
    keys = keys_of(analysis).take(segments)
    common = keys.loc[:, keys.nunique() == 1]
    if len(common.columns):
        return labels(common, np.array([0]), 50)[0]
    source = analysis.table["prior_source"].iloc[segments[0]] if "prior_source" in analysis.table else "another source"
    return printable(f"Prior from {source}", 50)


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
    level = analysis.settings.level
    ranges = [curves.expected_range(int(each), exposure[[place]], level) for place, each in enumerate(segments)]
    low, high = np.array(ranges)[:, :, 0].T
    name = f"{percent(level)} limits under its own prior"
    axes.vlines(exposure, low, high, color=palette.BLUE, alpha=0.25, linewidth=3, label=name)
    return low, high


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
    weighted = not np.allclose(exposure, floats(analysis.table, "exposure")[segments])
    axes.set_xlabel(("Exposure, after weighting" if weighted else "Exposure") + scale(axes.xaxis, exposure, 30))
    scale(axes.yaxis)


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
    scale(axes.xaxis)
