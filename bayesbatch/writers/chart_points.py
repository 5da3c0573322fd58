"""Chooses the segments that a chart draws, and whether its axis is logarithmic."""

from dataclasses import dataclass

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.text import printable


@dataclass(frozen=True)
class Sample:
    """The row positions to draw, ascending by `order`, out of `total` segments that could be drawn."""

    segments: Ints
    total: int
    order: str

    def __len__(self) -> int:
        return len(self.segments)

    @property
    def caption(self) -> str:
        """Says how the segments were sampled. Empty if all are drawn."""
        if len(self) == self.total:
            return ""
        return f"{len(self):,} of {self.total:,} segments, evenly spaced by {self.order}"

    @property
    def sentence(self) -> str:
        """The caption as a sentence."""
        return self.caption and f"Shown: {self.caption}."


def by_estimate(analysis: Analysis, most: int) -> Sample:
    """Up to `most` segments at even steps of rank, including the lowest estimate and the highest."""
    estimate = floats(analysis.table, "estimate")
    return _sample_evenly(estimate, np.isfinite(estimate), most, "rank")


def by_exposure(analysis: Analysis, most: int, column: str = "exposure") -> Sample:
    """Up to `most` segments that have an observed value and an estimate, at even steps of exposure rank."""
    exposure, observed, estimate = (floats(analysis.table, name) for name in (column, "observed", "estimate"))
    return _sample_evenly(exposure, (exposure > 0) & np.isfinite(observed) & np.isfinite(estimate), most, "exposure")


def axis_title(analysis: Analysis) -> str:
    """The estimated quantity, capitalised and shortened for an axis."""
    return printable(analysis.quantity[:1].upper() + analysis.quantity[1:], 64)


def needs_log_scale(values: Floats) -> bool:
    """Whether a few large values would squash the rest, and none is so near zero that a log scale would too."""
    if not len(known := values[np.isfinite(values)]):
        return False
    middle = np.median(known)
    return bool(0 < middle / 1e6 < known.min() and known.max() / 6 > middle)


def _sample_evenly(values: Floats, usable: Bools, most: int, order: str) -> Sample:
    candidates = np.flatnonzero(usable)
    ranked = candidates[np.argsort(values[candidates], kind="stable")]
    steps = np.linspace(0, len(ranked) - 1, min(most, len(ranked))).round().astype(int)
    return Sample(ranked[steps], len(ranked), order)
