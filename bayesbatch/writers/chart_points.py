"""Which segments a chart draws, and on what scale, so that it reads as well with 100,000 as with 5."""

from dataclasses import dataclass

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers.number_styles import floats
from bayesbatch.writers.text import printable


@dataclass(frozen=True)
class Sample:
    """Positions in an analysis's table, in ascending order of some figure, out of `total` that could be drawn."""

    segments: Ints
    total: int
    order: str

    def __len__(self) -> int:
        return len(self.segments)

    @property
    def caption(self) -> str:
        """What was left out, if anything was."""
        if len(self) == self.total:
            return ""
        return f"{len(self):,} of {self.total:,} segments, evenly spaced by {self.order}"


def by_estimate(analysis: Analysis, most: int) -> Sample:
    """Segments from the lowest estimate to the highest, with both of those."""
    estimate = floats(analysis.table, "estimate")
    return _evenly(estimate, np.isfinite(estimate), most, "rank")


def by_exposure(analysis: Analysis, most: int, column: str = "exposure") -> Sample:
    """Segments that have both an observed value and an estimate, from the least exposure to the most."""
    exposure, observed, estimate = (floats(analysis.table, name) for name in (column, "observed", "estimate"))
    return _evenly(exposure, (exposure > 0) & np.isfinite(observed) & np.isfinite(estimate), most, "exposure")


def axis_title(analysis: Analysis) -> str:
    """What the estimate is, as an axis says it."""
    return printable(analysis.quantity[:1].upper() + analysis.quantity[1:], 64)


def needs_log_scale(values: Floats) -> bool:
    """Whether a few large values would squash the rest, and none is so near zero that a log scale would too."""
    if not len(known := values[np.isfinite(values)]):
        return False
    middle = np.median(known)
    return bool(0 < middle / 1e6 < known.min() and known.max() / 6 > middle)


def _evenly(values: Floats, usable: Bools, most: int, order: str) -> Sample:
    candidates = np.flatnonzero(usable)
    ranked = candidates[np.argsort(values[candidates], kind="stable")]
    steps = np.linspace(0, len(ranked) - 1, min(most, len(ranked))).round().astype(int)
    return Sample(ranked[steps], len(ranked), order)
