"""Hachemeister's regression credibility: each segment has a straight line, drawn towards the collective's.

Time is measured from the centre of the exposure. There the level and the slope are uncorrelated, so each takes a
Bühlmann–Straub step of its own. Scaling time by its sd, as is usual, would change no estimate.

Source: Hachemeister (1975), with the intercept at the barycentre of time, as in section 5 of
Dutang, Goulet, Milhaud and Pigeon, "Credibility theory features of actuar".
"""

from dataclasses import dataclass
from itertools import product, starmap

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.wording import counted
from bayesbatch.empirical_bayes.estimator import (
    FEWEST_SEGMENTS,
    Estimator,
    Fit,
    fit_rows,
    range_in_words,
    worth_in_words,
)
from bayesbatch.empirical_bayes.lines import Lines
from bayesbatch.empirical_bayes.portfolio import CERTAIN, Portfolio
from bayesbatch.empirical_bayes.uncertainty import Node, plausible_priors
from bayesbatch.empirical_bayes.variance_components import Level
from bayesbatch.families import Family
from bayesbatch.numerics.distributions import Distribution, Normal
from bayesbatch.numerics.groups import quotient
from bayesbatch.numerics.marginal import NormalMarginal
from bayesbatch.numerics.projection import Component, nearest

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
        self.lines = Lines.through(portfolio.experience, portfolio.half_life).take(portfolio.members)
        self.groups = portfolio.groups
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

    def averaged(self, estimate: Floats, time: Floats) -> Distribution:
        """Each line's value at a time, averaged over every plausible collective level and slope."""
        each = self.groups.each
        of_slope = self.has_line * self.lines.leverage / each(self.within)
        of_level = of_slope * quotient(self.lines.weight, self.slope_volume)
        levels = plausible_priors(NormalMarginal(self.groups, self.level * of_level, of_level))
        slopes = plausible_priors(NormalMarginal(self.groups, self.lines.slope * of_slope, of_slope))

        def component(first: Node, second: Node) -> Component:
            prior = _Collective(first.location, second.location, first.spread, second.spread)
            mean, variance, by_level, by_slope = self.bayes(prior, 1, time)
            of_mean = by_level**2 * each(first.location_variance) + by_slope**2 * each(second.location_variance)
            return Component(each(first.weight * second.weight), mean, variance, of_mean)

        return nearest(Normal(estimate, np.ones(1)), starmap(component, product(levels, slopes)))


class Trend(Estimator):
    """The collective line of each peer group, and each segment's credibility line, read at a coming period."""

    name = "trend"
    limitation = "fits a straight line to values of either sign"
    needs_order = True

    @classmethod
    def supports(cls, family: Family) -> bool:
        return super().supports(family) and family.link == "identity"

    def too_thin(self, portfolio: Portfolio) -> Bools:
        return portfolio.groups.total(_Design(portfolio).has_line) < FEWEST_SEGMENTS

    def why_thin(self, whole: Portfolio) -> str:
        if super().too_thin(whole)[0]:
            return super().why_thin(whole)
        lines = counted(int(_Design(whole).has_line.sum()), "segment")
        return f"it has {lines} with periods enough for a line, and trend needs at least {FEWEST_SEGMENTS}"

    def fit(self, portfolio: Portfolio) -> Fit:
        design, groups = _Design(portfolio), portfolio.groups
        level, level_variance, own_level = _credible(design, design.level, design.lines.weight)
        slope, slope_variance, own_slope = _credible(design, design.lines.slope, design.slope_volume)
        collective = _Collective(level, slope, level_variance, slope_variance)
        own_level = np.where(design.has_line, own_level, design.bayes(collective, 1, 0)[0])
        own_slope = np.where(design.has_line, own_slope, design.bayes(collective, 0, 1)[0])

        time, least = portfolio.ahead - design.centre, design.within / (CERTAIN * groups.total(design.lines.weight))
        between = level_variance + slope_variance * time**2
        prior = Normal(level + slope * time, np.sqrt(np.maximum(between, least))).take(groups.index)
        estimate = own_level + own_slope * groups.each(time)
        mean, variance, _, _ = design.bayes(collective, 1, groups.each(time))
        posterior = Normal(estimate, np.sqrt(np.maximum(variance + (mean - estimate) ** 2, groups.each(least))))
        interval = design.averaged(estimate, groups.each(time)) if portfolio.with_uncertainty else None

        count = groups.total(design.has_line)
        parts = ("level", level, level_variance), ("slope", slope, slope_variance)
        rows = [fit_rows(count, mean, between, design.within, group=part) for part, mean, between in parts]
        table, found = pd.concat(rows).sort_index(kind="stable"), np.ones(groups.count, dtype=bool)
        return Fit(prior, posterior, interval, portfolio.per_segment(between) == 0, found, table, own_slope)

    def describe(self, table: pd.DataFrame, peers: str, units: str) -> str:
        whose = f"its {peers}'s" if peers else "the whole portfolio's"
        return (
            f"Each segment's prior is {whose} straight line, found by regression credibility, whose slope is "
            f"{range_in_words(table['prior_estimate'][1::2])} per period and whose level "
            f"{worth_in_words(table['prior_weight'][::2], units)}."
        )


def _credible(design: _Design, coefficient: Floats, volume: Floats) -> tuple[Floats, Floats, Floats]:
    """One coefficient's collective value and variance in each group, and its credibility estimate in each segment."""
    each, level = design.groups.each, Level(design.groups, coefficient, volume * design.has_line)
    between = level.unbiased(design.within)
    mean = level.collective(design.within, between)
    credibility = each(between) * level.precision(design.within, between)
    return mean, between, each(mean) + credibility * (coefficient - each(mean))
