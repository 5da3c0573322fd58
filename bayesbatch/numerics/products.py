"""The distribution of a product of two independent variables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.numerics.search import first_reaching
from bayesbatch.numerics.special import floats, quietly

SCORES = np.arange(-12, 13) / 2
PROBABILITIES: list[float] = special.ndtr(SCORES).tolist()
_WEIGHTS = np.exp(-(SCORES**2) / 2)


@dataclass(frozen=True)
class Product:
    """The wider factor's distribution function, averaged over the narrower by the trapezium rule in normal scores."""

    narrow: Floats
    """The narrower factor's quantiles: a row for each of `PROBABILITIES`, and a column for each segment."""
    wide_cdf: Callable[[Floats, Ints], Floats]
    """Takes values with a column for each of some segments, and those segments."""

    @quietly
    def cdf(self, values: Floats, rows: Ints, stride: int = 1) -> Floats:
        nodes = self.narrow[::stride, rows]
        chance = self.wide_cdf(np.where(values == 0, 0.0, values / nodes), rows)
        return floats(np.average(np.where(nodes < 0, 1 - chance, chance), axis=0, weights=_WEIGHTS[::stride]))

    @quietly
    def quantile(self, probability: float, wide_quantile: Floats) -> Floats:
        """The product's quantile. The wider factor's own is only a place to start."""
        guess = self.narrow[len(SCORES) // 2] * wide_quantile
        step = np.abs(self.narrow[len(SCORES) // 2 + 1] * wide_quantile - guess)
        near_enough = 1e-9 * min(probability, 1 - probability)
        return first_reaching(self.cdf, probability, guess, step, tolerance=1e-11, near_enough=near_enough)

    def is_rough(self, values: Floats) -> Bools:
        """Whether six digits are in doubt. The rule's error squares when its step halves, so half the nodes tell."""
        rows = np.arange(len(values))
        return ~(np.abs(self.cdf(values, rows, stride=2) - self.cdf(values, rows)) < 1e-3)
