"""What every estimator of a prior declares, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.wording import counted, figure
from bayesbatch.empirical_bayes.portfolio import Portfolio
from bayesbatch.families import Family
from bayesbatch.formulas.parser import Call
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.groups import quotient

FEWEST_SEGMENTS = 3
WHOLE_PORTFOLIO = "all"


@dataclass(frozen=True)
class Fit:
    """A conjugate prior estimated for each segment, with the uncertainty in it."""

    prior: Distribution
    posterior: Distribution
    """The plain update, in which the prior is taken as known."""
    interval: Distribution | None
    """The posterior that allows for the error in the prior, if the portfolio asks for one."""
    no_spread: Bools
    found: Bools
    """By peer group: whether the estimator reached an answer. Where it did not, the other entries mean nothing."""
    table: pd.DataFrame
    """Rows of Prior fit, indexed by peer group. `group` tells apart several rows of one peer group."""
    slope: Floats | None = None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Further sheets of the result, by name. Relativities is indexed by peer group."""
    inexact: bool = False
    """Whether the interval rests on an approximation that failed its check."""


def option(*choices: str) -> Any:
    """Declare an estimator's option. The first choice is the default."""
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Estimator(ABC):
    """A way to take each segment's prior from the portfolio. Its fields are its options."""

    name: ClassVar[str]
    title: ClassVar[str]
    """Completes "The prior was fitted by ..."."""
    limitation: ClassVar[str] = "blends values, not logarithms"
    """Why it does not suit every family that has a conjugate prior."""
    needs_order: ClassVar[bool] = False
    """Whether periods must be put in order."""
    takes_peer_groups: ClassVar[bool] = True
    takes_factors: ClassVar[bool] = False
    takes_period_levels: ClassVar[bool] = False
    """Whether evident differences between periods are taken out of the sums that it is given."""

    @classmethod
    def from_call(cls, call: Call) -> Self:
        call.expect(optional=[each.name for each in fields(cls)])
        return cls(*(call.word(each.name, each.metadata["choices"]) for each in fields(cls)))

    @property
    def call(self) -> str:
        """The estimator as a setting, with the options that are not its defaults."""
        chosen = [
            f"{each.name}={value}" for each in fields(self) if (value := getattr(self, each.name)) != each.default
        ]
        return f"{self.name}({', '.join(chosen)})" if chosen else self.name

    @classmethod
    def supports(cls, family: Family) -> bool:
        """Linear credibility estimates the statistic's mean, which for single observations is that of a logarithm."""
        return bool(family.natural) and not family.single_observation

    @abstractmethod
    def fit(self, portfolio: Portfolio) -> Fit:
        """The prior of each peer group. None of them is too thin."""

    def too_thin(self, portfolio: Portfolio) -> Bools:
        """The peer groups that cannot supply a prior."""
        return (portfolio.segments() < FEWEST_SEGMENTS) | portfolio.at_edge()

    def why_thin(self, whole: Portfolio) -> str:
        """Completes "The data cannot supply a prior: ...", for a portfolio that is too thin."""
        if (segments := int(whole.segments()[0])) < FEWEST_SEGMENTS:
            return f"it has {counted(segments, 'segment')} with exposure, and at least {FEWEST_SEGMENTS} are needed"
        if whole.statistic.any():
            return "every trial is a success"
        return "it has no events at all" if whole.family.counts else "every value is the least that the family allows"

    def describe(self, table: pd.DataFrame, peers: str, units: str) -> str:
        """A sentence on the prior, from its rows of Prior fit and the names of any peer columns."""
        worth = worth_in_words(table["prior_weight"], units)
        if peers and (count := int((table["group"] != WHOLE_PORTFOLIO).sum())):
            return (
                f"A prior was fitted by {self.title} to each of {counted(count, 'peer group')} by {peers}, and {worth}."
            )
        segments = counted(int(table["segments"].iloc[0]), "segment")
        return f"The prior was fitted to the portfolio's {segments} by {self.title}, and {worth}."


def fit_rows(segments: Floats, mean: Floats, between: Floats, within: Floats, **others: object) -> pd.DataFrame:
    """The columns of Prior fit that every estimator has. A prior with no spread has no finite weight."""
    columns = {
        "group": "",
        "segments": segments.astype(np.int64),
        "prior_estimate": mean,
        "prior_weight": quotient(within, between, otherwise=np.nan),
        "between_variance": between,
        "within_variance": within,
    }
    return pd.DataFrame(columns | others)


def worth_in_words(weights: "pd.Series[float]", units: str) -> str:
    """Completes "The prior ...", from the weights of one or more priors."""
    if weights.isna().all():
        return "takes all the weight, as the segments under it differ no more than chance explains"
    if (weights <= 0).any():
        return "is too vague, for some segments or all, to be worth any exposure"
    unlimited = ", or takes all the weight where there is no spread" * bool(weights.isna().any())
    return f"is worth {range_in_words(weights.dropna())} {units}{unlimited}"


def range_in_words(values: "pd.Series[float]") -> str:
    least, most = figure(np.min(values)), figure(np.max(values))
    return least if least == most else f"from {least} to {most}"
