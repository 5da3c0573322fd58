"""One level of linear credibility: how much members differ within their groups, and the weight that earns them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.groups import Groups, quotient
from bayesbatch.numerics.search import falling_root


@dataclass(frozen=True)
class Level:
    """Members with a mean `value` and a `volume`, in groups. A member of no volume counts for nothing.

    Throughout, `within` is the variance of one unit of volume about a member's true value, and `between` is the
    variance of true values about their group's. Each is given by group, or once for all.
    """

    groups: Groups
    value: Floats
    volume: Floats

    def pooled(self) -> Floats:
        """Each group's volume-weighted mean."""
        return self.groups.mean(self.value, self.volume)

    def freedom(self) -> Floats:
        """Each group's members with volume, less one."""
        return np.maximum(self.groups.total(self.volume > 0) - 1, 0)

    def squares(self, weights: Floats, centre: Floats) -> Floats:
        """Each group's weighted sum of squares about a centre."""
        return self.groups.total(weights * (self.value - self.groups.each(centre)) ** 2)

    def excess(self, within: Floats) -> tuple[Floats, Floats]:
        """The sum of squares that chance does not explain, and the multiple of `between` that it is expected to be."""
        groups, freedom = self.groups, self.freedom()
        total = groups.total(self.volume)
        multiple = quotient(groups.total(self.volume * (groups.each(total) - self.volume)), total)
        excess = self.squares(self.volume, self.pooled()) - freedom * within
        return np.where(freedom > 0, excess, 0), multiple

    def unbiased(self, within: Floats) -> Floats:
        """Bühlmann and Straub's estimate of `between` in each group, or 0 where that is negative."""
        return np.maximum(quotient(*self.excess(within)), 0)

    def ceiling(self) -> Floats:
        """Each group's unweighted sum of squares, which no sum weighted by credibility can exceed."""
        return self.squares(np.where(self.volume > 0, 1.0, 0.0), self.pooled())

    def precision(self, within: Floats, between: Floats) -> Floats:
        """One over the variance of each member's value about its group's: Z / between, but defined at 0."""
        each = self.groups.each
        return quotient(self.volume, self.volume * each(between) + each(within))

    def collective(self, within: Floats, between: Floats) -> Floats:
        """Each group's credibility-weighted mean."""
        return self.groups.mean(self.value, self.precision(within, between))

    def misfit(self, within: Floats, between: Floats, centre: Floats | None = None) -> Floats:
        """Each group's Σ Z (value − centre)² / between, about the collective mean unless a centre is given."""
        precision = self.precision(within, between)
        return self.squares(precision, self.groups.mean(self.value, precision) if centre is None else centre)


def fixed_point(misfit: Callable[[Floats], Floats], freedom: Floats, start: Floats, ceiling: Floats) -> Floats:
    """The limit of between ← between × misfit / freedom, which is at most `ceiling`. A start of 0 stays there.

    Repeating the step itself takes thousands of rounds when credibility is low, so the limit is found as a root.
    """
    high = np.where(start > 0, ceiling, 0)
    root = falling_root(
        lambda between: 1 - quotient(freedom, misfit(between), otherwise=2), 0 * high, high, np.minimum(start, high)
    )
    return np.minimum(root, high)
