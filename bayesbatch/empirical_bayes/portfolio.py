"""What an estimator of the prior is given: each segment's sums, in peer groups."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.experience import Experience
from bayesbatch.empirical_bayes.variance_components import Level
from bayesbatch.families import Family
from bayesbatch.families.conjugate import NaturalConjugate
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.groups import Groups, quotient
from bayesbatch.numerics.marginal import Marginal

CERTAIN = 1e18
"""A prior with no spread is carried as one that is worth this many times its data, which no digit can tell apart."""


@dataclass(frozen=True)
class Portfolio:
    """Some `members` of an Experience. `statistic` and `exposure` are decayed, and divided by the dispersion."""

    family: Family
    experience: Experience
    members: Ints | slice
    statistic: Floats
    exposure: Floats
    groups: Groups
    half_life: float | None = None
    ahead: float = 1.0
    """How many periods beyond the latest the estimate is for."""
    with_uncertainty: bool = True
    """Whether intervals are to allow for the error in the prior."""
    factors: tuple[str, ...] = ()
    """The terms that inform each segment's prior, as typed."""
    confidence: float = 0.95
    """The level of their relativities' intervals."""

    @property
    def conjugate(self) -> NaturalConjugate:
        assert self.family.natural
        return self.family.natural

    @cached_property
    def keys(self) -> pd.DataFrame:
        return self.experience.keys.iloc[self.members]

    def only(self, kept: Bools) -> "Portfolio":
        """Some of the peer groups of a whole portfolio."""
        if kept.all():
            return self
        groups, members = self.groups.only(kept)
        statistic, exposure = self.statistic[members], self.exposure[members]
        return replace(self, members=members, statistic=statistic, exposure=exposure, groups=groups)

    def segments(self) -> Floats:
        """How many segments of each group have exposure."""
        return self.groups.total(self.exposure > 0)

    def at_edge(self) -> Bools:
        """The groups whose pooled value is at an end of its range: no events, say, or only successes."""
        totals = map(self.groups.total, self.conjugate.increments(self.statistic, self.exposure))
        return self.conjugate.likelihood_of_priors.at_edge(*totals)

    @cached_property
    def level(self) -> Level:
        return Level(self.groups, quotient(self.statistic, self.exposure), self.exposure)

    @cached_property
    def marginal(self) -> Marginal:
        return self.conjugate.marginal(self.groups, self.statistic, self.exposure)

    def per_segment(self, by_group: Floats) -> Floats:
        return by_group[self.groups.index]

    def update(self, prior: Distribution) -> Distribution:
        """Each segment's posterior under its prior."""
        return self.conjugate.update(prior, self.statistic, self.exposure)
