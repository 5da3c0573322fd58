"""The report's figure of actual against expected, by period."""

import math

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import PERIOD, SEGMENT
from bayesbatch.numerics.groups import Groups
from bayesbatch.pipeline.inference.update import AnalysisResult
from bayesbatch.writers import palette
from bayesbatch.writers.chart_points import Plot
from bayesbatch.writers.report.canvas import Picture, panels, picture, scale
from bayesbatch.writers.text import printable

_MOST_LABELLED = 14
_AXIS_CHARACTERS = 100


def by_period(result: AnalysisResult, estimate: Floats, plot: Plot) -> Picture | None:
    """Each period's value per unit, beside what the segments' estimates give for the same exposure."""
    cells, family = result.experience, result.posterior.family
    if not cells.periods or len(cells.periods.labels) < 2 or cells.lumped or result.posterior.quantity != family.mean:
        return None
    periods, means = Groups(cells[PERIOD], len(cells.periods.labels)), estimate[cells[SEGMENT]]
    known, totals = np.isfinite(means), cells["actual" if family.single_observation else "statistic"]
    sizes = cells["weight"] * result.posterior.unit(cells[SEGMENT])
    weight = periods.total(sizes * known)
    weight = np.where(weight > 0, weight, np.nan)
    actual, expected = (periods.total(np.where(known, each, 0)) / weight for each in (totals, sizes * means))
    figure, (axes,) = panels(1, 2.0)
    places, few = np.arange(len(weight)), len(weight) <= _MOST_LABELLED
    axes.plot(places, expected, "--", color=palette.BLUE, marker="o" if few else "", markersize=4, label="Expected")
    axes.plot(places, actual, color=palette.ORANGE, marker="D" if few else "", markersize=5, label="Actual")
    if as_ratio := few and not (expected <= 0).any() and not (actual < 0).any():
        for place in places[np.isfinite(actual)]:
            ratio, shift = f"{actual[place] / expected[place]:.0%}", 7 if actual[place] >= expected[place] else -13
            axes.annotate(ratio, (place, actual[place]), (0, shift), textcoords="offset points", ha="center", size=8)
    names = [printable(label, 16) for label in cells.periods.labels]
    step = math.ceil(len(names) * (max(map(len, names)) + 2) / _AXIS_CHARACTERS)
    axes.set_xticks(places[::step], names[::step])
    axes.margins(y=0.25)
    if as_ratio:
        # Starting from 0 keeps a chance difference of a few percent from looking large.
        axes.set_ylim(0, 1.15 * np.nanmax([actual, expected]))
    axes.set_ylabel(plot.axis + scale(axes.yaxis, percent=plot.percent))
    axes.grid(axis="y")
    return picture(
        figure,
        "Actual against expected, by period",
        "Expected is each segment's estimate applied to its exposure in the period, so it moves only with the mix.",
        "Labels give actual-to-expected." if as_ratio else "",
        "A steady drift suggests inflation or a trend, and a low last period may be immature.",
    )
