"""One root for each group, where a function can only be worked out for every group at once."""

from collections.abc import Callable

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.numerics.search import first_reaching

_TOLERANCE = 1e-11


def falling_root(function: Callable[[Floats], Floats], low: Floats, high: Floats, guess: Floats) -> Floats:
    """Where each function falls to 0 between two limits: `low` if it is not positive there, infinite if never."""
    trial = guess.copy()

    def rising(points: Floats, rows: Ints) -> Floats:
        trial[rows] = points
        return -function(trial)[rows]

    return first_reaching(rising, 0.0, guess, (high - low) / 4, least=low, most=high, tolerance=_TOLERANCE)
