"""Differences between periods that the whole portfolio shares: inflation, a hard winter, an immature year."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import PERIOD, SEGMENT, SINGLE_ROW_SUMS, Experience, Periods
from bayesbatch.families import Family
from bayesbatch.numerics.groups import Groups, quotient
from bayesbatch.numerics.special import floats

_SMOOTHING = (0.3, 0.6, 1.0)
_MOST_SWEEPS = 200
_SETTLED = 1e-9
_NEARLY_NONE = 1e-12
"""Stands in for no events at all, as a share of the portfolio's mean."""
_WIDEST_EFFECT = 3.0
"""In a forecast, a period with next to no events counts as this far below the average, in logarithms."""


class Link(NamedTuple):
    """From a mean to the scale on which effects add, the way back, and the mean's slope on that scale."""

    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


LINKS: dict[str | None, Link] = {
    "log": Link(np.log, np.exp, floats),
    "logit": Link(special.logit, special.expit, lambda mean: mean * (1 - mean)),
    "identity": Link(floats, floats, np.ones_like),
}


@dataclass(frozen=True, eq=False)
class PeriodLevels:
    """A cell's mean is its segment's effect plus its period's, on the family's link. The average level is 0."""

    family: Family
    experience: Experience
    of_segment: Floats
    of_period: Floats
    by_period: Groups
    """The period of each cell."""

    @classmethod
    def fitted(cls, family: Family, experience: Experience, half_life: float | None, *, settle: bool) -> "PeriodLevels":
        """Match the segments' totals and the periods' in turn: once each, or with `settle` until nothing moves."""
        assert experience.periods
        link, weight = LINKS[family.link], experience["weight"]
        sides = (
            Groups(experience[SEGMENT], len(experience)),
            Groups(experience[PERIOD].astype(np.intp), len(experience.periods.labels)),
        )
        sizes = experience.totals["weight"], sides[1].total(weight)
        actual = experience.totals["statistic"], sides[1].total(experience["statistic"])
        overall = actual[1].sum() / sizes[1].sum()
        least, most = -np.inf, np.inf
        if family.link != "identity":
            least, most = float(_NEARLY_NONE * overall) + 1e-300, family.mean_range[1] * (1 - _NEARLY_NONE)

        def linked(totals: Floats, side: int) -> Floats:
            return link.forward(np.clip(quotient(totals, sizes[side]), least, most))

        targets = [linked(actual[side], side) for side in (0, 1)]
        effects = [targets[0].copy(), np.zeros(sides[1].count)]
        for step in range(1, 2 * _MOST_SWEEPS if settle else 2):
            means = link.inverse(effects[0][sides[0].index] + effects[1][sides[1].index])
            effects[step % 2] += (move := targets[step % 2] - linked(sides[step % 2].total(weight * means), step % 2))
            if np.abs(move).max() <= _SETTLED * (np.ptp(effects[1]) + _SETTLED):
                break
        shares = sizes[1] * experience.periods.decay(half_life)
        shares = quotient(shares, shares.sum())
        centre = shares @ effects[1] if family.link == "identity" else np.log(shares @ np.exp(effects[1]) or 1.0)
        return cls(family, experience, effects[0] + centre, np.where(sizes[1] > 0, effects[1] - centre, 0.0), sides[1])

    @property
    def periods(self) -> Periods:
        assert self.experience.periods
        return self.experience.periods

    @property
    def are_multiples(self) -> bool:
        """Whether a level multiplies users' values, or their odds. Otherwise it is added to them."""
        return self.family.link != "identity" or self.family.single_observation

    @property
    def levels(self) -> Floats:
        return np.exp(self.of_period) if self.are_multiples else self.of_period

    @cached_property
    def means(self) -> Floats:
        """Each cell's fitted statistic per unit of weight."""
        return LINKS[self.family.link].inverse(self.of_segment[self.experience[SEGMENT]] + self._of_cell)

    @cached_property
    def _of_cell(self) -> Floats:
        return self.of_period.take(self.by_period.index)

    def unfitted_share(self, variance: Floats) -> Floats:
        """One less each cell's leverage: the share of its variance that fitting both effects leaves in its residual."""
        by_segment = Groups(self.experience[SEGMENT], len(self.experience))
        first, second = (
            1 - quotient(variance, side.each(side.total(variance))) for side in (by_segment, self.by_period)
        )
        return first * second

    @cached_property
    def taken_out(self) -> Experience:
        """The experience as it would have been if every period had had the average level."""
        cells, effect, link = self.experience, self._of_cell, self.family.link
        statistic, weight, rows = (
            cells["statistic"],
            cells["weight"],
            [name for name in SINGLE_ROW_SUMS if name in cells.cells],
        )
        if link == "identity":
            return cells.with_cells(
                statistic=statistic - weight * effect, **{name: cells[name] - effect for name in rows}
            )
        if link == "logit":
            # Whichever outcome the level made more common is scaled down, so that neither can pass the trials.
            usual, fitted = special.expit(self.of_segment[cells[SEGMENT]]), self.means
            failures = (weight - statistic) * quotient(1 - usual, 1 - fitted)
            return cells.with_cells(
                statistic=np.where(effect >= 0, statistic * quotient(usual, fitted), weight - failures)
            )
        level = np.exp(effect)
        if self.family.counts:
            return cells.with_cells(weight=weight * level)
        scaled = {name: cells[name] / level for name in ("statistic", *rows)}
        return cells.with_cells(**scaled, squares=cells["squares"] / level**2)

    def table(self) -> pd.DataFrame:
        """The Periods sheet."""
        totals = {name: self.by_period.total(self.experience[name]) for name in ("exposure", "actual")}
        level = np.where(totals["exposure"] > 0, self.levels, np.nan)
        return pd.DataFrame({"period": pd.array(self.periods.labels, dtype="str"), **totals, "level": level})

    def forecast(self, *, follow: bool) -> tuple[float, float]:
        """The next period's effect, and the variance of its error.

        To `follow` the years is to take whichever of their running mean and exponential smoothing has had the least
        error one year ahead. Shorter periods keep the average level, since theirs may be seasonal.
        """
        sizes = self.by_period.total(self.experience["weight"])
        effects, shares = self.of_period[sizes > 0], sizes[sizes > 0] / sizes.sum()
        if self.are_multiples:
            effects = np.clip(effects, -_WIDEST_EFFECT, _WIDEST_EFFECT)
        if not (follow and self.periods.step == "year"):
            # Weights keep a period with little exposure, whose level is mostly chance, from setting the variance.
            return 0.0, float(shares @ effects**2 / (shares @ (1 - shares)))
        series = pd.Series(np.exp(effects) if self.are_multiples else effects)
        smoothed = [series.ewm(alpha=weight, adjust=False).mean() for weight in _SMOOTHING]
        forecasts = np.array([series.expanding().mean(), *smoothed])
        forecasts = np.log(forecasts) if self.are_multiples else forecasts
        errors = ((forecasts[:, :-1] - effects[1:]) ** 2).mean(axis=1)
        return float(forecasts[errors.argmin(), -1]), float(errors.min())
