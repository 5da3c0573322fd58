"""The estimator `fit`. With rating factors, a segment's prior mean is a base times a relativity for each of its levels.

    link(prior mean) = intercept + slopes·covariates + Σ effect[level],    effect ~ Normal(0, its factor's variance)

Each segment then has its ordinary conjugate update. For counts this is the negative binomial (nbinom2) or
beta-binomial mixed model of glmmTMB, to which tests/factors holds it. With no factors, all segments share one prior.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.wording import counted, listed
from bayesbatch.empirical_bayes.estimator import Fit, fit_rows, option, worth_in_words
from bayesbatch.empirical_bayes.factors.base_rates import base_probability
from bayesbatch.empirical_bayes.factors.links import link_of
from bayesbatch.empirical_bayes.factors.regression import CodedTerm, Regression, segment_terms
from bayesbatch.empirical_bayes.marginal_likelihood import MarginalLikelihood
from bayesbatch.empirical_bayes.portfolio import Portfolio
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.groups import Groups
from bayesbatch.numerics.projection import Component, nearest

RELATIVITIES = "Relativities"
_DIFFERENCE = 1e-4


@dataclass(frozen=True)
class RatingFactors(MarginalLikelihood):
    """`spreads=reml` drops the half-Cauchy prior that keeps each spread away from zero."""

    takes_factors = True
    spreads: str = option("half_cauchy", "reml")

    def fit(self, portfolio: Portfolio) -> Fit:
        expected = base_probability(portfolio.experience)
        if not portfolio.factors and expected is None:
            return super().fit(portfolio)
        order = np.argsort(portfolio.groups.index, kind="stable")
        ends = np.cumsum(np.bincount(portfolio.groups.index))
        groups = [_one_group(portfolio, rows) for rows in np.split(order, ends[:-1])]
        terms = [segment_terms(group.factors, group.experience, group.members) for group in groups]
        if not any(terms) and expected is None:
            return super().fit(portfolio)
        fits = [self._fit_group(group, own, expected) for group, own in zip(groups, terms, strict=True)]
        return _joined(fits, np.argsort(order))

    def _fit_group(self, group: Portfolio, terms: list[CodedTerm], expected: Floats | None) -> Fit:
        own_expected = None if expected is None else expected[group.members]
        link = link_of(group.family, group.statistic, group.exposure, own_expected)
        model = Regression.fit(link, link.marginal(), terms, penalised=self.spreads != "reml")
        prior = link.prior(model.predictor(), model.solution.log_variances[-1])
        exposure, actual = (group.experience.totals[name][group.members] for name in ("exposure", "actual"))
        return Fit(
            prior,
            group.update(prior),
            _interval(group, model) if group.with_uncertainty else None,
            no_spread=np.zeros(len(exposure), dtype=bool),
            found=np.ones(1, dtype=bool),
            table=pd.concat([_base_row(group, model, exposure), model.variances()]),
            tables={RELATIVITIES: model.relativities(group.family, exposure, actual, group.confidence)},
            inexact=not model.solution.exact,
        )

    def describe(self, table: pd.DataFrame, peers: str, units: str) -> str:
        if "terms" not in table:
            return super().describe(table, peers, units)
        bases = table[table["terms"].notna()]
        names = listed(list(dict.fromkeys(name for terms in bases["terms"] for name in terms)))
        fitted = f"to each peer group by {peers}" if peers else f"to {counted(bases['segments'].sum(), 'segment')}"
        made = f"is a base with relativities for {names}" if names else "follows its case mix"
        worth = worth_in_words(bases["prior_weight"], units)
        return f"Each segment's prior {made}, fitted {fitted} as a mixed model. An average segment's prior {worth}."


def _one_group(portfolio: Portfolio, rows: Ints) -> Portfolio:
    members = rows if isinstance(portfolio.members, slice) else portfolio.members[rows]
    statistic, exposure = portfolio.statistic[rows], portfolio.exposure[rows]
    return replace(portfolio, members=members, statistic=statistic, exposure=exposure, groups=Groups.whole(len(rows)))


def _interval(group: Portfolio, model: Regression) -> Distribution:
    """Each posterior, widened by the errors in its prior's mean and in every spread, by the delta method."""
    link, solution, eta, t = model.link, model.solution, model.predictor(), model.solution.log_variances[-1]
    mean, sd = (posterior := group.update(link.prior(eta, t))).moments()
    by_eta, by_t = (
        (group.update(moved).moments()[0] - mean) / _DIFFERENCE
        for moved in (link.prior(eta + _DIFFERENCE, t), link.prior(eta, t + _DIFFERENCE))
    )
    sensitivity = np.column_stack([by_eta * solution.design.times(each) for each in solution.sensitivity.T])
    sensitivity[:, -1] += by_t
    error = by_eta**2 * solution.covariance.of_rows + solution.spread_variance(sensitivity)
    return nearest(posterior, [Component(np.ones(1), mean, sd**2, error)])


def _base_row(group: Portfolio, model: Regression, exposure: Floats) -> pd.DataFrame:
    """The row of Prior fit for a segment whose relativities are all 1."""
    every = model.link.prior(np.full(len(exposure), model.base(exposure)), model.solution.log_variances[-1])
    offset = model.link.offset  # Under a base rate, the segment with the most usual one stands for all.
    prior = every.take(np.abs(offset - np.average(offset, weights=exposure)).argmin(axis=0, keepdims=True))
    (mean, sd), weight = group.family.transform_to("").moments(prior), group.conjugate.to_kernel(prior)[1]
    between = prior.moments()[1] ** 2 if group.family.single_observation else sd**2
    names = [tuple(term.name for term in model.terms)]
    return fit_rows(group.segments(), mean, between, between * weight, prior_weight=weight, terms=names)


def _joined(fits: Sequence[Fit], position: Ints) -> Fit:
    """One fit from those of the peer groups. `position` is each segment's place among theirs, laid end to end."""

    def joined(name: str) -> Any:
        if (first := getattr(fits[0], name)) is None:
            return None
        parameters = zip(*(getattr(fit, name).parameters.values() for fit in fits), strict=True)
        return type(first)(*(np.concatenate(each)[position] for each in parameters))

    def by_group(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(dict(enumerate(tables))).droplevel(1)

    relativities = by_group(fit.tables[RELATIVITIES] for fit in fits)
    return Fit(
        joined("prior"),
        joined("posterior"),
        joined("interval"),
        no_spread=np.zeros(len(position), dtype=bool),
        found=np.ones(len(fits), dtype=bool),
        table=by_group(fit.table for fit in fits),
        tables={RELATIVITIES: relativities} if len(relativities) else {},
        inexact=any(fit.inexact for fit in fits),
    )
