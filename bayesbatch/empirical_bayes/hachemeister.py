"""Hachemeister's regression credibility: each segment has a straight line, drawn towards the collective's.

Time is measured from the centre of the exposure. There the level and the slope are uncorrelated, so each takes a
Bühlmann–Straub step of its own. Scaling time by its sd, as is usual, would change no estimate.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.empirical_bayes.portfolio import CERTAIN, Fitted, Portfolio, fit_rows
from bayesbatch.empirical_bayes.uncertainty import Errors, Node, plausible_priors
from bayesbatch.empirical_bayes.variance_components import Level
from bayesbatch.numerics.distributions import Normal
from bayesbatch.numerics.groups import quotient
from bayesbatch.numerics.marginal import NormalMarginal

_MOST_INFLATION = 10
"""A segment whose periods are bunched far from the centre knows its line this many times worse than its volumes say."""


@dataclass(frozen=True)
class _Collective:
    """By group: the mean line's level and slope, and the variance of each between segments."""

    level: Floats
    slope: Floats
    level_variance: Floats
    slope_variance: Floats


class _Design:
    """Where each segment's periods lie, from its group's centre."""

    def __init__(self, portfolio: Portfolio) -> None:
        assert portfolio.lines
        self.lines, self.groups = portfolio.lines, portfolio.groups
        self.within = portfolio.family.variance(np.zeros(self.groups.count))
        self.centre = self.groups.mean(self.lines.time, self.lines.weight)
        self.offset = self.lines.time - self.groups.each(self.centre)
        self.slope_volume = self.lines.leverage + self.lines.weight * self.offset**2
        self.level = self.lines.value - self.lines.slope * self.offset
        self.has_line = (self.lines.leverage > 0) & (self.slope_volume <= _MOST_INFLATION * self.lines.leverage)

    def bayes(self, prior: _Collective, level: float, slope: Floats | float) -> tuple[Floats, Floats, Floats, Floats]:
        """The exact normal update of `level` × a segment's level + `slope` × its slope, whatever its periods.

        Gives the mean, the variance, and the mean's derivatives in the collective level and slope.
        """
        lines, each = self.lines, self.groups.each
        level_variance, slope_variance = each(prior.level_variance), each(prior.slope_variance)
        weight, volume, leverage = (x / each(self.within) for x in (lines.weight, self.slope_volume, lines.leverage))
        cross = weight * self.offset
        determinant = 1 + level_variance * weight * (1 + slope_variance * leverage) + slope_variance * volume
        by_level = (level + slope_variance * (level * volume - slope * cross)) / determinant
        by_slope = (slope + level_variance * (slope * weight - level * cross)) / determinant
        residual = lines.value - each(prior.level) - each(prior.slope) * self.offset
        pull = level_variance * by_level * weight * residual
        pull += slope_variance * by_slope * (cross * residual + leverage * (lines.slope - each(prior.slope)))
        variance = level * level_variance * by_level + slope * slope_variance * by_slope
        return level * each(prior.level) + slope * each(prior.slope) + pull, variance, by_level, by_slope

    @cached_property
    def plausible(self) -> list[tuple[Node, Node]]:
        """Each plausible collective level, with each plausible collective slope."""
        precision = self.has_line * self.lines.leverage / self.groups.each(self.within)
        levels = NormalMarginal(self.groups, self.level, precision * quotient(self.lines.weight, self.slope_volume))
        slopes = NormalMarginal(self.groups, self.lines.slope, precision)
        return list(product(plausible_priors(levels), plausible_priors(slopes)))


def segments_with_lines(portfolio: Portfolio) -> Floats:
    """How many segments of each group have periods enough to fix a line of their own."""
    return portfolio.groups.total(_Design(portfolio).has_line)


def trend(portfolio: Portfolio) -> Fitted:
    """The collective line of each peer group, and each segment's credibility line."""
    design, groups = _Design(portfolio), portfolio.groups
    lines, each = design.lines, groups.each
    level, level_variance, own_level = _credible(design, design.level, lines.weight)
    slope, slope_variance, own_slope = _credible(design, lines.slope, design.slope_volume)
    collective = _Collective(level, slope, level_variance, slope_variance)
    own_level = np.where(design.has_line, own_level, design.bayes(collective, 1, 0)[0])
    own_slope = np.where(design.has_line, own_slope, design.bayes(collective, 0, 1)[0])
    least_variance = design.within / (CERTAIN * groups.total(lines.weight))

    def posterior(ahead: float) -> Normal:
        time = each(ahead - design.centre)
        estimate = own_level + own_slope * time
        mean, variance, _, _ = design.bayes(collective, 1, time)
        return Normal(estimate, np.sqrt(np.maximum(variance + (mean - estimate) ** 2, each(least_variance))))

    def errors(ahead: float) -> Errors:
        time = each(ahead - design.centre)
        estimate, error = own_level + own_slope * time, np.zeros_like(own_level)
        for first, second in design.plausible:
            prior = _Collective(first.location, second.location, first.spread, second.spread)
            mean, variance, by_level, by_slope = design.bayes(prior, 1, time)
            variance += by_level**2 * each(first.location_variance) + by_slope**2 * each(second.location_variance)
            error += each(first.weight * second.weight) * (variance + (mean - estimate) ** 2)
        return Errors(error, error)

    def table() -> pd.DataFrame:
        count = groups.total(design.has_line)
        parts = ("level", level, level_variance), ("slope", slope, slope_variance)
        rows = [fit_rows(count, mean, between, design.within, part=part) for part, mean, between in parts]
        return pd.concat(rows).sort_index(kind="stable")

    next_time = 1 - design.centre
    variance = level_variance + slope_variance * next_time**2
    prior = Normal(level + slope * next_time, np.sqrt(np.maximum(variance, least_variance))).take(groups.index)
    found: Bools = np.ones(groups.count, dtype=bool)
    return Fitted(prior, portfolio.per_segment(variance) == 0, posterior, errors, found, table, own_slope)


def _credible(design: _Design, coefficient: Floats, volume: Floats) -> tuple[Floats, Floats, Floats]:
    """One coefficient's collective value and variance in each group, and its credibility estimate in each segment."""
    each, level = design.groups.each, Level(design.groups, coefficient, volume * design.has_line)
    between = level.unbiased(design.within)
    mean = level.collective(design.within, between)
    credibility = each(between) * level.precision(design.within, between)
    return mean, between, each(mean) + credibility * (coefficient - each(mean))
