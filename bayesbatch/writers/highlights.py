"""Chooses the few segments that a summary lists."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.evidence import segment_name
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.observed import on_one_scale
from bayesbatch.writers.text import printable

HEADINGS = {
    "exposure": "Exposure",
    "observed": "Observed",
    "prior_estimate": "Prior",
    "credibility": "Credibility",
    "estimate": "Estimate",
    "lower": "Lower",
    "upper": "Upper",
    "change": "Change",
}
"""The columns that a summary shows, and what it calls them."""

_ROUNDING = 1e-9
_LONGEST_LABEL = 60


@dataclass(frozen=True)
class Highlight:
    """A few segments under a title.

    `rows` has `segment`, the keys as one printable label, then those of HEADINGS that the analysis has figures for.
    Its index is each segment's position in the analysis's table.
    """

    title: str
    rows: pd.DataFrame


def most_named(analyses: Sequence[Analysis]) -> int:
    """How many segments of each kind a summary lists, so that it fits a page."""
    return 5 if len(analyses) == 1 else 3


def highlights(analysis: Analysis, most: int) -> list[Highlight]:
    """Up to `most` segments whose interval lies wholly above their prior mean, clearest first, and as many below.

    A small portfolio's other segments follow. If few stand clear, the highest and lowest estimates are given.
    """
    estimate, score = floats(analysis.table, "estimate"), _distance_from_prior(analysis.table)
    above, below = clear_of_prior(analysis.table)
    found = [
        _top_segments(analysis, "Clearly above their prior", above, score, most),
        _top_segments(analysis, "Clearly below their prior", below, -score, most),
    ]
    rest = np.isfinite(estimate) & ~above & ~below
    if len(estimate) <= 2 * most:
        found.append(_top_segments(analysis, "Other segments" if any(found) else "Estimates", rest, estimate, 2 * most))
    elif (above | below).sum() < most and rest.any():
        middle = np.median(estimate[np.isfinite(estimate)])
        found.append(_top_segments(analysis, "Highest estimates", estimate > middle, estimate, most, count=False))
        found.append(_top_segments(analysis, "Lowest estimates", estimate < middle, -estimate, most, count=False))
    return [each for each in found if each]


def movers(analysis: Analysis, most: int) -> list[Highlight]:
    """The segments whose estimate has changed most since the earlier result, if any has."""
    size = np.abs(floats(analysis.table, "change"))
    moved = size > _ROUNDING * np.abs(floats(analysis.table, "estimate"))
    found = _top_segments(analysis, "Largest changes since the earlier result", moved, size, most, count=False)
    return [found] if found else []


def named_segments(analysis: Analysis, most: int) -> Ints:
    """The positions of the segments that a summary names, the leading one of each kind first."""
    groups = [*highlights(analysis, most), *movers(analysis, most)]
    in_turn = sorted((rank, kind, at) for kind, group in enumerate(groups) for rank, at in enumerate(group.rows.index))
    return np.array(list(dict.fromkeys(position for _, _, position in in_turn)), dtype=np.int64)


def clear_of_prior(table: pd.DataFrame) -> tuple[Bools, Bools]:
    """The segments whose interval lies wholly above their prior mean, and those wholly below it."""
    prior, estimate = floats(table, "prior_estimate"), floats(table, "estimate")
    # A very skewed prior can have its own mean outside its own interval, so the data must also have moved it.
    moved = ~np.isclose(estimate, prior, rtol=_ROUNDING, atol=0)
    above = (floats(table, "lower") > prior) & ~(estimate < prior)
    below = (floats(table, "upper") < prior) & ~(estimate > prior)
    return above & moved, below & moved


def labels(keys: pd.DataFrame, segments: Ints, most: int = _LONGEST_LABEL) -> list[str]:
    """Printable names for a few rows of a table of keys."""
    chosen = keys.take(segments).astype(object)
    return [printable(segment_name(chosen, row), most) for row in range(len(chosen))]


def keys_of(analysis: Analysis) -> pd.DataFrame:
    """The key columns of an analysis's table."""
    return analysis.table.iloc[:, : len(analysis.settings.segment)]


def _distance_from_prior(table: pd.DataFrame) -> Floats:
    """Estimate less prior mean, in standard deviations. With no sd, a quarter of the interval's width is used."""
    sd = floats(table, "sd")
    with np.errstate(all="ignore"):
        spread = np.where(np.isfinite(sd), sd, (floats(table, "upper") - floats(table, "lower")) / 4)
        return (floats(table, "estimate") - floats(table, "prior_estimate")) / spread


def _top_segments(
    analysis: Analysis, title: str, among: Bools, score: Floats, most: int, *, count: bool = True
) -> Highlight | None:
    candidates = np.flatnonzero(among)
    chosen = candidates[np.argsort(-score[candidates], kind="stable")[:most]]
    if not len(chosen):
        return None
    if count and len(chosen) < len(candidates):
        title += f": the clearest {len(chosen)} of {len(candidates):,}"
    table = on_one_scale(analysis).table
    figures = {name: floats(table, name) for name in HEADINGS}
    shown = {name: values[chosen] for name, values in figures.items() if not np.isnan(values).all()}
    return Highlight(title, pd.DataFrame({"segment": labels(keys_of(analysis), chosen), **shown}, index=chosen))
