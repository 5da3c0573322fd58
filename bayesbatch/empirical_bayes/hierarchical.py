"""Jewell's hierarchical credibility, down the key columns.

Variances and volumes are found from the segments upward, and estimates from the collective mean downward. A node
is its whole path of keys, since one label may appear under several parents.

Source: Jewell (1975), with the three estimators of section 3 of
Dutang, Goulet, Milhaud and Pigeon, "Credibility theory features of actuar".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats
from bayesbatch.core.wording import listed
from bayesbatch.empirical_bayes.buhlmann_straub import credibility_prior, mean_within, unbiased_between
from bayesbatch.empirical_bayes.estimator import (
    Estimator,
    Fit,
    fit_rows,
    option,
    worth_in_words,
)
from bayesbatch.empirical_bayes.portfolio import Portfolio
from bayesbatch.empirical_bayes.uncertainty import plausible_priors
from bayesbatch.empirical_bayes.variance_components import Level, fixed_point
from bayesbatch.numerics.groups import Groups, quotient
from bayesbatch.numerics.marginal import NormalMarginal
from bayesbatch.numerics.projection import widest_sd
from bayesbatch.numerics.special import floats


@dataclass(frozen=True)
class _Tier:
    """The nodes of one key column, grouped by parent. `within` is the nearest variance below that is not 0."""

    level: Level
    within: float
    between: float

    def credibility(self) -> Floats:
        scaled = self.level.volume * self.between
        return scaled / (scaled + self.within)

    def parents(self) -> tuple[Floats, Floats, float]:
        """The value and the volume of each parent, and the variance of one unit of that volume."""
        level = self.level
        weights = self.credibility() if self.between else level.volume
        return level.groups.mean(level.value, weights), level.groups.total(weights), self.between or self.within


_Choices = list[tuple[float, float]]
"""A tier's plausible variances, each with its weight."""
_Between = Callable[[Level, float, int], float]
"""From a tier's nodes, the variance below them and the tier's height, to the variance between them."""


@dataclass(frozen=True)
class Hierarchical(Estimator):
    """Each segment's prior is its parent's estimate, with the weight that the lowest tier's variance gives it."""

    name = "hierarchical"
    takes_peer_groups = False
    estimator: str = option("ohlsson", "buhlmann_gisler", "iterative")

    def fit(self, portfolio: Portfolio) -> Fit:
        nodes, leaves = _nodes(portfolio.keys), portfolio.level
        siblings = [Groups(upper.index[lower.first()], upper.count) for upper, lower in pairwise(nodes)][::-1]
        within = float(mean_within(portfolio, unbiased_between(portfolio))[0])
        found, within = within > 0, within or 1.0
        tiers = _upward(leaves, siblings, within, _buhlmann_gisler if self.estimator == "buhlmann_gisler" else _ohlsson)
        if self.estimator == "iterative":
            starts = [tier.between for tier in tiers]
            tiers = _upward(leaves, siblings, within, lambda level, below, at: _iterated(level, below, starts[at]))
        estimates, between = _downward(tiers), tiers[0].between
        prior = credibility_prior(portfolio, estimates[1][siblings[0].index], floats([within]), floats([between]))
        posterior, interval, family = portfolio.update(prior), None, portfolio.family
        if portfolio.with_uncertainty and found:
            assert family.mean
            mean, variance = _averaged(leaves, siblings, within)
            # The linear model gives every segment the same noise, where the family's grows with its mean.
            sd, kind = np.sqrt(variance * family.variance(mean) / within), portfolio.conjugate.kind
            matched = family.mean.matching(
                kind, mean, np.minimum(sd, widest_sd(kind, mean)) if family.mean.rising else sd
            )
            interval = matched.where(matched.proper, posterior)
        no_spread, table = np.full(len(leaves.value), between == 0), _table(list(portfolio.keys), tiers, estimates[-1])
        levels = {"Levels": _levels(portfolio, nodes, tiers, estimates)}
        return Fit(prior, posterior, interval, no_spread, np.array([found]), table, tables=levels)

    def describe(self, table: pd.DataFrame, peers: str, units: str) -> str:
        return (
            "Each segment's prior is its parent's estimate, found by hierarchical credibility down "
            f"{listed(list(table['group']))}, and {worth_in_words(table['prior_weight'][-1:], units)}."
        )


def _nodes(keys: pd.DataFrame) -> list[Groups]:
    """Each segment's node in every tier, from the root down to the segments themselves."""
    nodes = [Groups.whole(len(keys))]
    for _, labels in keys.iloc[:, :-1].items():
        nodes.append(nodes[-1].split(labels))
    return [*nodes, Groups(np.arange(len(keys)), len(keys))]


def _upward(leaves: Level, siblings: Sequence[Groups], within: float, estimate: _Between) -> list[_Tier]:
    """The tiers, from the segments upward."""
    value, volume, tiers = leaves.value, leaves.volume, []
    for height, groups in enumerate(siblings):
        level = Level(groups, value, volume)
        tiers.append(_Tier(level, within, estimate(level, within, height)))
        value, volume, within = tiers[-1].parents()
    return tiers


def _downward(tiers: Sequence[_Tier]) -> list[Floats]:
    """The estimates of each tier, from the segments upward, and last the collective mean."""
    estimates = [tiers[-1].parents()[0]]
    for tier in reversed(tiers):
        parent = estimates[0][tier.level.groups.index]
        estimates.insert(0, parent + tier.credibility() * (tier.level.value - parent))
    return estimates


def _buhlmann_gisler(level: Level, within: float, _: int) -> float:
    with_data = level.groups.total(level.volume) > 0
    return float(level.unbiased(floats([within]))[with_data].mean())


def _ohlsson(level: Level, within: float, _: int) -> float:
    excess, multiple = level.excess(floats([within]))
    return max(float(excess.sum() / multiple.sum()), 0.0) if level.freedom().any() else 0.0


def _iterated(level: Level, within: float, start: float) -> float:
    if not start:
        return 0.0
    freedom = level.freedom().sum(keepdims=True)

    def misfit(between: Floats) -> Floats:
        return floats(level.misfit(floats([within]), between).sum(keepdims=True))

    return float(fixed_point(misfit, freedom, floats([start]), level.ceiling().sum() / freedom)[0])


def _averaged(leaves: Level, siblings: Sequence[Groups], within: float) -> tuple[Floats, Floats]:
    """The mean and variance of each segment's true value, averaged over every tier's plausible variances.

    Taking the estimated variances as known would leave no error at all in a tier whose estimate is 0.
    """
    plausible: list[_Choices] = []

    def expected(level: Level, below: float, _: int) -> float:
        choices = [(0.0, 1.0)]
        if (several := level.freedom() > 0).any():
            groups, members = level.groups.only(several)
            precision = level.volume[members] / below
            marginal = NormalMarginal(groups, level.value[members] * precision, precision)
            nodes = plausible_priors(marginal, shared=True)
            choices = [(float(node.spread[0]), float(node.weight[0])) for node in nodes]
        plausible.append(choices)
        return sum(between * weight for between, weight in choices)

    tiers = _upward(leaves, siblings, within, expected)
    mean, volume, below = tiers[-1].parents()
    variance = below / volume
    for tier, choices in zip(reversed(tiers), reversed(plausible), strict=True):
        mean, variance = _descend(tier, choices, mean, variance)
    return mean, variance


def _descend(tier: _Tier, choices: _Choices, parent: Floats, parent_variance: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of a tier's true values, from those of their parents."""
    index = tier.level.groups.index
    usual_value, usual_volume, usual_within = tier.parents()
    usual_error = quotient(usual_within, usual_volume)
    # A parent rests partly on these very nodes, and that part of its error moves with the variance between them.
    share = np.minimum(quotient(parent_variance, usual_error), 1)
    moves, squares = np.zeros(len(index)), np.zeros(len(index))
    reference = parent[index] + tier.credibility() * (tier.level.value - parent[index])
    for between, weight in choices:
        choice = replace(tier, between=between)
        value, volume, within = choice.parents()
        centre = (parent + share * (value - usual_value))[index]
        error = (parent_variance + share**2 * (quotient(within, volume) - usual_error))[index]
        shrinkage = tier.within / (tier.level.volume * between + tier.within)
        move = centre + choice.credibility() * (tier.level.value - centre) - reference
        moves += weight * move
        squares += weight * (move**2 + between * shrinkage + shrinkage**2 * error)
    return reference + moves, squares - moves**2


def _table(names: Sequence[object], tiers: Sequence[_Tier], collective: Floats) -> pd.DataFrame:
    counts, between, within = np.array(
        [[np.count_nonzero(tier.level.volume), tier.between, tier.within] for tier in reversed(tiers)]
    ).T
    rows = fit_rows(counts, collective.repeat(len(tiers)), between, within, group=names)
    return rows.set_axis([0] * len(tiers))


def _levels(
    portfolio: Portfolio, nodes: Sequence[Groups], tiers: Sequence[_Tier], estimates: Sequence[Floats]
) -> pd.DataFrame:
    """A row for the collective, and one for each node above the segments."""
    names, frames = list(portfolio.keys.columns)[:-1], []
    for depth, node in enumerate(nodes[:-1]):
        height = len(tiers) - depth
        value, volume, _ = tiers[height - 1].parents()
        exposure = node.total(portfolio.exposure)
        figures = {
            "level": names[depth - 1] if depth else "all",
            "segments": node.total(portfolio.exposure > 0).astype(np.int64),
            "sum_exposure": exposure,
            "observed": quotient(node.total(portfolio.statistic), exposure, otherwise=np.nan),
            "weighted_mean": np.where(volume > 0, value, np.nan),
            "volume": volume,
            "prior_estimate": estimates[height + 1][tiers[height].level.groups.index] if depth else np.nan,
            "credibility": tiers[height].credibility() if depth else np.nan,
            "estimate": estimates[height],
        }
        frame = pd.DataFrame({f"node_{name}" if name in names else name: each for name, each in figures.items()})
        for position, name in enumerate(names):
            labels = portfolio.keys[name].take(node.first()).array
            frame.insert(position + 1, name, labels if position < depth else "")
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)
