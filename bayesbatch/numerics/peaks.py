"""Finds the peaks of many log densities at once, without derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.numerics.points import Landmark, Point, scale_for
from bayesbatch.numerics.search import first_reaching
from bayesbatch.numerics.special import finite_or_blank, floats, quietly, together

LogDensity = Callable[[Point, Ints], Floats]
"""Takes points whose last axis runs over some segments, and those segments."""

SIDES = np.array([[-1.0], [1.0]])
_MOST_STEPS = 250


@dataclass(frozen=True)
class Integrand:
    """Each segment's log density, and the ends of its support as coordinates on `scale`."""

    log_density: LogDensity
    scale: type[Point]
    low: Floats
    high: Floats

    def height(self, point: Point, rows: Ints) -> Floats:
        """The log density in the coordinate."""
        return np.broadcast_to(self.log_density(point, rows) + point.log_slope, point.coordinate.shape)

    def reachable(self) -> tuple[Floats, Floats]:
        return np.maximum(self.low, -self.scale.reach), np.minimum(self.high, self.scale.reach)

    @quietly
    def place(self, landmark: Landmark) -> tuple[Floats, Floats]:
        """A landmark's coordinate, and its width there."""
        centre = self.scale.locate(landmark.point)
        return centre, np.exp(landmark.log_width - self.scale(centre).log_slope)


class Peaks(NamedTuple):
    """A row for each start and a column for each segment. A repeat, or a start that found nothing, has height −∞."""

    place: Floats
    height: Floats
    width: Floats
    settled: Bools


@quietly
def find_peaks(integrand: Integrand, landmarks: Sequence[Landmark], wanted: Bools) -> Peaks:
    """Climb from every landmark. From one start alone, a second peak behind a valley is silently lost."""
    low, high = integrand.reachable()
    placed = [together(*integrand.place(each), low)[:2] for each in landmarks]
    start, width = (np.array([each[part] for each in placed]).reshape(len(placed), len(low)) for part in (0, 1))
    usable = np.isfinite(start)
    start = np.where(usable, start, 0.0)
    # A segment with no landmark inside its support starts from the middle of the scale.
    start, usable = np.vstack([start, np.zeros_like(low)]), np.vstack([usable, ~usable.any(axis=0)]) & wanted
    width = np.vstack([width, np.ones_like(low)])
    width = np.where((width > 0) & (width < np.inf), width, np.maximum(np.abs(start) * 1e-2, 1e-2))
    start, width, usable = (each[usable.any(axis=1) | (np.arange(len(each)) == 0)] for each in (start, width, usable))
    peaks = Peaks(start, np.full(start.shape, -np.inf), width, np.ones(start.shape, bool))
    owner = np.nonzero(usable)[1]
    # The density at a finite end may be infinite, so the climb stays just inside it.
    margin = np.minimum(16 * integrand.scale.grain(floats([low, high])), (high - low) / 4)
    inside = (low + margin[0])[owner], (high - margin[1])[owner]
    found = _climb(integrand, owner, np.clip(start[usable], *inside), 2 * width[usable], *inside)
    for column, values in zip(peaks, found, strict=True):
        column[usable] = values
    for later in range(1, len(start)):
        near = np.abs(peaks.place[:later] - peaks.place[later]) < 1.5 * np.minimum(width[:later], width[later])
        peaks.height[later, (near & (peaks.height[:later] > peaks.height[later] - 2)).any(axis=0)] = -np.inf
    return peaks


def _climb(integrand: Integrand, owner: Ints, x: Floats, step: Floats, low: Floats, high: Floats) -> Peaks:
    """Stride uphill until a peak is straddled, then shorten the stride until it is about the peak's width."""

    def height(at: Floats, rows: Ints) -> Floats:
        found = integrand.height(integrand.scale(at), rows)
        return np.where(found < np.inf, found, -np.inf)

    top, streak, narrowed = height(x, owner), np.zeros(len(x)), np.zeros(len(x), bool)
    result = Peaks(x.copy(), top.copy(), step.copy(), np.zeros(len(x), bool))
    index = np.arange(len(x))
    for _ in range(_MOST_STEPS):
        if not len(index):
            break
        sides = np.clip(x + SIDES * step, low, high)
        left, right = height(sides, owner)
        bend = left + right - 2 * top
        vertex = np.clip(x + step * np.clip(np.nan_to_num((left - right) / (2 * bend)), -1, 1), low, high)
        between = height(vertex, owner)
        rising = np.maximum(left, right) > np.maximum(top, between)
        outer = np.where(left > right, sides[0], sides[1])
        rising |= (between > top) & (vertex == outer)
        x = np.where(rising, outer, np.where(between > top, vertex, x))
        top = np.maximum(np.maximum(left, right), np.maximum(top, between))
        fall = np.where(top > -np.inf, top - np.minimum(left, right), 0.0)
        steep = ~rising & (fall > 8) & (step > 8 * integrand.scale.grain(x))
        flat = ~rising & (fall < 0.2) & ~narrowed & (step < high - low)
        going = rising | steep | flat
        curved = (bend < 0) & (sides[0] > low) & (sides[1] < high)
        width = step / np.sqrt(np.clip(np.where(curved, -bend, 2 * fall), 0.4, 16))
        result.place[index], result.height[index], result.width[index], result.settled[index] = x, top, width, ~going
        streak, narrowed = np.where(steep, 0, streak + 1), narrowed | steep
        step = step * np.where(steep, np.clip(np.sqrt(3 / fall), 1 / 32, 1 / 2), 2 ** (1 + streak // 4))
        state = index, owner, x, top, np.minimum(step, high - low), streak, narrowed, low, high
        index, owner, x, top, step, streak, narrowed, low, high = (each[going] for each in state)
    return result


@quietly
def highest_point(function: LogDensity, lower: ArrayLike, upper: ArrayLike, landmarks: Sequence[Landmark]) -> Floats:
    """The value at which each segment's function is greatest. NaN where it rises for ever, or is nowhere finite."""
    lower, upper = together(lower, upper)
    scale = scale_for(lower.min(initial=np.inf), upper.max(initial=-np.inf))
    ends = scale.locate(Point(lower)), scale.locate(Point(upper))
    integrand = Integrand(lambda point, rows: function(point, rows) - point.log_slope, scale, *ends)
    peaks = find_peaks(integrand, landmarks, lower < upper)
    best = peaks.height.argmax(axis=0), np.arange(len(lower))
    place, top, width = (
        np.where(peaks.height[best] > -np.inf, peaks.place[best], np.nan),
        *(e[best] for e in peaks[1:3]),
    )
    low, high = integrand.reachable()

    def descent(offset: Floats, rows: Ints) -> Floats:
        pair = np.clip(place[rows] + (offset - 8 + SIDES * 1e-4) * width[rows], low[rows], high[rows])
        before, after = function(scale(pair), rows)
        return floats(before - after)

    # The search is in widths from a point well to the left, so that its relative tolerance means the same everywhere.
    least, most = (8 + np.clip((end - place) / width, -4, 4) for end in (low, high))
    offset = np.minimum(first_reaching(descent, 0, 8 + 0 * place, 0.1, least=least, most=most, tolerance=1e-10), most)
    refined = np.clip(place + (np.nan_to_num(offset, nan=8) - 8) * width, low, high)
    for side, end in zip(SIDES, ends, strict=True):
        never_falls = function(scale(np.clip(place + side * 64 * width, low, high)), best[1]) >= top - 1e-12
        refined = np.where(never_falls & (np.isinf(end) | (np.abs(end - refined) < 1e-6 * width)), end, refined)
    return finite_or_blank(scale(refined).value)
