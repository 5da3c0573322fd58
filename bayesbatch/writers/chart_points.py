"""Chooses what each chart draws, for the workbook and the report alike."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers.highlights import labels
from bayesbatch.writers.number_styles import common_value, floats
from bayesbatch.writers.rating_factors import rating_factors
from bayesbatch.writers.text import percent, printable

_LONGEST_LABEL = 44
_MOST_FACTORS = 40
_FIGURES = ("observed", "prior_estimate", "benchmark", "estimate", "lower", "upper")


@dataclass(frozen=True)
class Plot:
    """The points of one chart: a `segment` label, `exposure`, `verdict`, and the figures in the estimate's units.

    The index of `points` is each one's position in its table. `caption` says how they were sampled, if they were.
    """

    title: str
    caption: str
    points: pd.DataFrame
    axis: str
    percent: bool = False
    exposure_axis: str = "Exposure"

    def values(self, *columns: str) -> Floats:
        """The figures of some columns, end to end."""
        return np.concatenate([floats(self.points, name) for name in columns])


def ranked(analysis: Analysis, most: int, named: Ints) -> Plot | None:
    """Up to `most` segments, from the highest estimate down: those `named`, both extremes, and even steps between."""
    estimate = floats(analysis.table, "estimate")
    title = f"Estimates and their {percent(analysis.settings.level)} intervals"
    return _sampled(analysis, title, -estimate, np.isfinite(estimate), most, named)


def by_exposure(analysis: Analysis, most: int, named: Ints) -> Plot | None:
    """Up to `most` segments with an observed value and an estimate, from the least exposure up, chosen likewise.

    There is no plot if they all have the same exposure.
    """
    exposure, observed, estimate = (floats(analysis.table, name) for name in (_size(analysis), "observed", "estimate"))
    usable = (exposure > 0) & np.isfinite(observed) & np.isfinite(estimate)
    plot = _sampled(analysis, "From observed to estimate", exposure, usable, most, named)
    return plot if plot and common_value(plot.points, "exposure") is None else None


def relativities(analysis: Analysis, most: int) -> Iterator[Plot]:
    """A plot for each rating factor, the strongest first. One with over `most` levels is sampled by rank."""
    for factor in [each for each in rating_factors(analysis) if not each.is_slope][:_MOST_FACTORS]:
        levels, caption = factor.levels, ""
        if len(levels) > most:
            caption = f"{most} of {len(levels):,} levels, at even steps from the highest to the lowest."
            levels = levels.take(_even_steps(-floats(levels, "relativity"), np.ones(len(levels), bool), most, []))
        sides = [levels["lower"] > factor.neutral, levels["upper"] < factor.neutral]
        points = levels.filter(["exposure", "lower", "upper"]).assign(
            segment=[printable(level, _LONGEST_LABEL) for level in levels["level"]],
            estimate=levels["relativity"],
            benchmark=factor.neutral,
            verdict=np.select(sides, ["above", "below"], ""),
        )
        axis = (
            f"{factor.measure.capitalize()} against the average, with its {percent(analysis.settings.level)} interval"
        )
        yield Plot(f"Relativities by {printable(factor.name, 64)}", caption, points, axis)


def needs_log_scale(values: Floats) -> bool:
    """Whether a few large values would squash the rest, and none is so near zero that a log scale would too."""
    if not len(known := values[np.isfinite(values)]):
        return False
    middle = np.median(known)
    return bool(0 < middle / 1e6 < known.min() and known.max() / 6 > middle)


def usual_range(values: Floats) -> tuple[float, float]:
    """The range beyond which a value would flatten the others on a plain axis: far outside the central 80%."""
    low, high = np.quantile(values[np.isfinite(values)], [0.1, 0.9], method="nearest")
    reach = 3 * (high - low) or np.inf
    return float(low - reach), float(high + reach)


def _size(analysis: Analysis) -> str:
    """The column that measures how much data a segment has."""
    counts_events = (
        analysis.result and analysis.result.model.family.link == "log" and analysis.result.model.family.counts
    )
    return "expected" if "expected" in analysis.table and counts_events else "exposure"


def _sampled(analysis: Analysis, title: str, order: Floats, usable: Bools, most: int, named: Ints) -> Plot | None:
    if not len(chosen := _even_steps(order, usable, most, named)):
        return None
    table = analysis.table.take(chosen)
    points = {
        "segment": labels(analysis, chosen, _LONGEST_LABEL),
        "exposure": floats(table, _size(analysis)),
        **{name: floats(table, name) for name in _FIGURES},
        "verdict": table["verdict"].tolist() if "verdict" in table else "",
    }
    caption = f"{len(chosen):,} of {usable.sum():,} segments: those in the summary, and an even spread of the rest."
    return Plot(
        title,
        caption if len(chosen) < usable.sum() else "",
        pd.DataFrame(points, chosen),
        printable(analysis.quantity[:1].upper() + analysis.quantity[1:], 64),
        analysis.percent,
        "Precision" if analysis.settings.standard_error else _size(analysis).capitalize(),
    )


def _even_steps(order: Floats, usable: Bools, most: int, named: Ints | list[int]) -> Ints:
    """Usable positions, ascending by `order`: all those named, and the others at even steps up to `most` in all."""
    candidates = np.flatnonzero(usable)
    candidates = candidates[np.argsort(order[candidates], kind="stable")]
    chosen = np.isin(candidates, named)
    others = np.flatnonzero(~chosen)
    steps = np.linspace(0, len(others) - 1, min(max(most - int(chosen.sum()), 2), len(others)))
    chosen[others[steps.round().astype(int)]] = True
    return candidates[chosen]
