"""Where rising functions reach a target, for many segments at once."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.numerics.special import quietly, together

Rising = Callable[[Floats, Ints], Floats]
"""Takes one argument for each of some segments, and those segments."""

_MOST_STEPS = 300
_LARGEST = 1e300


@quietly
def first_reaching(
    function: Rising,
    target: ArrayLike,
    guess: ArrayLike,
    step: ArrayLike,
    *,
    least: ArrayLike = -_LARGEST,
    most: ArrayLike = _LARGEST,
    whole: bool = False,
    tolerance: float = 1e-14,
    near_enough: float = 0.0,
) -> Floats:
    """The least x from `least` to `most` at which the function reaches the target; with `whole`, the least whole one.

    It is infinite where the target is never reached, and NaN where the guess or the function is. The search
    widens from `guess` by `step`, then closes in until x is known to a relative `tolerance`, or the function is
    `near_enough` to the target.
    """
    target, guess, step, least, most = (each.ravel() for each in together(target, guess, step, least, most))
    least, most = np.maximum(least, -_LARGEST), np.minimum(most, _LARGEST)
    answer = np.full(len(guess), np.nan)
    rows = np.flatnonzero(~np.isnan(guess))
    x = np.clip(np.round(guess) if whole else guess, least, most)[rows]
    step = np.fmax(np.ceil(step) if whole else step, np.maximum(np.abs(guess) * 1e-15, 1 if whole else 1e-300))[rows]
    low, high = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    low_gap, high_gap, was_reached = np.full(len(rows), np.nan), np.full(len(rows), np.nan), np.zeros(len(rows), bool)
    for turn in range(_MOST_STEPS):
        if not len(rows):
            break
        gap = function(x, rows) - target[rows]
        reached = gap >= 0
        # Halving the gap at an end that stays put (the Illinois rule) stops the secant from creeping up on one side.
        damping = np.where(reached == was_reached, 0.5, 1.0)
        low, low_gap = np.where(reached, low, x), np.where(reached, low_gap * damping, gap)
        high, high_gap = np.where(reached, x, high), np.where(reached, gap, high_gap * damping)
        closed = high - low <= np.maximum(tolerance * np.minimum(np.abs(low), np.abs(high)), 1 if whole else 1e-307)
        hit = (np.abs(gap) <= near_enough) & (not whole)
        done = closed | hit | (high <= least[rows]) | (low >= most[rows]) | np.isnan(gap)
        answer[rows[done]] = np.where(np.isnan(gap), np.nan, np.where(hit, x, high))[done]
        state = rows, low, high, low_gap, high_gap, reached, step
        rows, low, high, low_gap, high_gap, was_reached, step = (each[~done] for each in state)
        x = _between(low, high, low_gap, high_gap, halve=turn % 4 == 3 and turn > 4, whole=whole, tolerance=tolerance)
        x = np.where(np.isinf(low), high - step, np.where(np.isinf(high), low + step, x))
        x, step = np.clip(x, least[rows], most[rows]), step * 2.0 ** max(1, turn - 3)
    answer[rows] = high
    return answer


def _between(
    low: Floats, high: Floats, low_gap: Floats, high_gap: Floats, *, halve: bool, whole: bool, tolerance: float
) -> Floats:
    """The next trial in a bracket: by the secant, or by halving it, in ratio where it spans orders of magnitude."""
    small, large = np.minimum(np.abs(low), np.abs(high)), np.maximum(np.abs(low), np.abs(high))
    by_ratio = np.sign(low + high) * np.sqrt(np.maximum(small, 1 if whole else 1e-308)) * np.sqrt(large)
    middle = np.where((low < 0) & (high > 0), 0.0, np.where(large > 8 * small, by_ratio, low / 2 + high / 2))
    secant = low + (high - low) * (low_gap / (low_gap - high_gap))
    trial = middle if halve else np.where(np.isfinite(secant), secant, middle)
    margin = np.maximum(tolerance / 2 * np.abs(trial), 1 if whole else 0)
    return np.clip(np.floor(trial) if whole else trial, low + margin, high - margin)


def falling_root(function: Callable[[Floats], Floats], low: Floats, high: Floats, guess: Floats) -> Floats:
    """Where each function falls to 0 between two limits: `low` if it is not positive there, infinite if never.

    It is for functions that can only be worked out all at once, such as one for each peer group.
    """
    trial = guess.copy()

    def rising(points: Floats, rows: Ints) -> Floats:
        trial[rows] = points
        return -function(trial)[rows]

    return first_reaching(rising, 0.0, guess, (high - low) / 4, least=low, most=high, tolerance=1e-11)
