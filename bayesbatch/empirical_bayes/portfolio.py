"""What an estimator of the prior is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.empirical_bayes.lines import Lines
from bayesbatch.empirical_bayes.uncertainty import Errors
from bayesbatch.empirical_bayes.variance_components import Level
from bayesbatch.families import NaturalFamily
from bayesbatch.numerics.distributions import Beta, Distribution, Gamma
from bayesbatch.numerics.groups import Groups, quotient
from bayesbatch.numerics.marginal import BetaMarginal, GammaMarginal, Marginal, NormalMarginal

FEWEST_SEGMENTS = 3
CERTAIN = 1e18
"""A prior with no spread is carried as one that is worth this many times its data, which no digit can tell apart."""


@dataclass(frozen=True)
class Portfolio:
    """Segments' sums, in peer groups. `lines` are there for a trend."""

    family: NaturalFamily
    keys: pd.DataFrame
    statistic: Floats
    exposure: Floats
    groups: Groups
    lines: Lines | None = None

    def only(self, kept: Bools) -> "tuple[Portfolio, Ints]":
        """Some of the peer groups, and the segments that are in them."""
        groups, members = self.groups.only(kept)
        if kept.all():
            return self, members
        keys, lines = self.keys.take(members), self.lines.take(members) if self.lines else None
        return Portfolio(self.family, keys, self.statistic[members], self.exposure[members], groups, lines), members

    def as_one(self) -> "Portfolio":
        """The same segments, with no peer groups."""
        return replace(self, groups=Groups.whole(len(self.exposure)))

    def segments(self) -> Floats:
        """How many segments of each group have exposure."""
        return self.groups.total(self.exposure > 0)

    def at_edge(self) -> Bools:
        """The groups whose pooled value is at an end of its range: no events, say, or only successes."""
        if self.family.conjugate not in (Gamma, Beta):
            return np.zeros(self.groups.count, dtype=bool)
        first, second = map(self.groups.total, self.family.increments(self.statistic, self.exposure))
        return (first <= 0) | (second <= 0)

    @cached_property
    def level(self) -> Level:
        return Level(self.groups, quotient(self.statistic, self.exposure), self.exposure)

    @cached_property
    def marginal(self) -> Marginal:
        first, second = self.family.increments(self.statistic, self.exposure)
        if self.family.conjugate is Gamma:
            return GammaMarginal(self.groups, first, second)
        if self.family.conjugate is Beta:
            return BetaMarginal(self.groups, first, second)
        return NormalMarginal(self.groups, self.level.value, second)

    def per_segment(self, by_group: Floats) -> Floats:
        return by_group[self.groups.index]

    def update(self, prior: Distribution) -> Distribution:
        return self.family.posterior(prior, self.statistic, self.exposure)


@dataclass(frozen=True)
class Fitted:
    """A prior for each segment. What is costly is a function; its argument counts periods beyond the latest."""

    prior: Distribution
    no_spread: Bools
    posterior: Callable[[float], Distribution]
    """The plain update, in which the prior is taken as known."""
    errors: Callable[[float], Errors]
    """The parameter's errors about the mean of that posterior, when the prior is not known."""
    found: Bools
    """By group: whether the estimator reached an answer. Where it did not, the other entries mean nothing."""
    table: Callable[[], pd.DataFrame]
    """Rows of Prior fit, indexed by group. `part` tells apart several rows of one group."""
    slope: Floats | None = None
    levels: Callable[[], pd.DataFrame] | None = None


def fit_rows(segments: Floats, mean: Floats, between: Floats, within: Floats, **others: object) -> pd.DataFrame:
    """The columns of Prior fit that every estimator has. A prior with no spread has no finite weight."""
    columns = {
        "part": "",
        "segments": segments.astype(np.int64),
        "prior_estimate": mean,
        "prior_weight": quotient(within, between, otherwise=np.nan),
        "between_variance": between,
        "within_variance": within,
    }
    return pd.DataFrame(columns | others)
