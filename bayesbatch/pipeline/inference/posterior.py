"""Bayes' rule for a group of segments that share one kind of prior, and the result columns that follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.columns import Flag
from bayesbatch.core.evidence import Evidence, Observations
from bayesbatch.core.issues import Code
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import canonical, listed, quoted, suggestion
from bayesbatch.families import ConjugateFamily, Family, SegmentData
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.propriety import NO, WORDS, YES
from bayesbatch.numerics.special import finite_or_blank, quietly
from bayesbatch.numerics.transforms import Transform
from bayesbatch.pipeline.inference.prediction import Prediction, interval_ends, predict
from bayesbatch.priors.conflict import prior_conflicts
from bayesbatch.priors.distribution import ParameterDistribution
from bayesbatch.priors.prior import Prior

_CLOSED_AT_ONCE = 1 << 16
_NUMERICAL_AT_ONCE = 1 << 12
"""Segments are taken in blocks, so that memory does not grow with the panels of all of them."""
_PROPRIETY = ("prior_proper", "posterior_proper")
_SUPPORT = ("support_lower", "support_upper")


def chosen_quantity(family: Family, settings: Settings) -> Transform:
    """The quantity that the settings ask for, as a function of the family's parameter."""
    name = canonical(settings.quantity)
    if name and name not in family.quantities:
        choices = (
            f"It can report {listed(family.quantities, 'or')}." if family.quantities else "Give it a log_partition."
        )
        message = f"{family.name} has no quantity {quoted(settings.quantity)}.{suggestion(name, family.quantities)}"
        raise settings.refusal("quantity", f"{message} {choices}", Code.BAD_SETTING)
    return family.transform_to(name)


def summarise(belief: ParameterDistribution, settings: Settings) -> dict[str, Floats]:
    """estimate, sd, lower, upper and, with a threshold, prob_above."""
    figures = [*belief.moments(), *map(belief.quantile, interval_ends(settings.level))]
    columns = dict(zip(("estimate", "sd", "lower", "upper"), map(finite_or_blank, figures), strict=True))
    return columns if settings.threshold is None else columns | {"prob_above": belief.above(settings.threshold)}


@dataclass(frozen=True, eq=False)
class Update:
    """Its arrays have an entry for each segment of the evidence. It also serves as an analysis's `Curves`."""

    family: Family
    prior: Prior
    evidence: Evidence
    settings: Settings
    quantity: Transform

    def columns(self) -> dict[str, Any]:
        """The result columns: numbers with NaN for a blank, and the two of propriety as categories."""
        columns: dict[str, Any] = dict(self._results[0])
        for name in _PROPRIETY:
            columns[name] = pd.Categorical.from_codes(columns[name].astype(np.int8), pd.Index(WORDS), validate=False)
        if all(np.isnan(columns[name]).all() for name in _SUPPORT):
            del columns[_SUPPORT[0]], columns[_SUPPORT[1]]
        return columns

    def flags(self) -> dict[Flag, Bools]:
        return dict(self._results[1])

    def predict(self, exposure: Floats) -> Prediction:
        """The next total in each segment's exposure."""
        parts = [
            self.predict_from(prior.updated(sums, self.family.log_likelihood(sums)), exposure[block])
            for block, prior, sums in self._blocks(self.family.mean or self.quantity)
        ]
        return Prediction(*map(np.concatenate, zip(*parts, strict=True)))

    def predict_from(self, posterior: ParameterDistribution, exposure: Floats) -> Prediction:
        """The next total of one block of segments, from their posterior."""
        return predict(posterior, exposure, self.settings.level)

    def prior_density(self, segment: int, points: Floats) -> Floats:
        return self._prior_of(segment).density(points)

    def posterior_density(self, segment: int, points: Floats) -> Floats:
        sums = self._sums(slice(segment, segment + 1))
        return self._prior_of(segment).updated(sums, self.family.log_likelihood(sums)).density(points)

    @quietly
    def expected_range(self, segment: int, exposure: Floats, level: float) -> tuple[Floats, Floats]:
        """Where `observed` should fall at each exposure, under one segment's prior."""
        if not isinstance(self.family, ConjugateFamily):
            return np.full(exposure.shape, np.nan), np.full(exposure.shape, np.nan)
        prior = self._prior_of(segment)
        statistics = [prior.statistic_quantile(each, exposure) for each in interval_ends(level)]
        ends = [self.family.observed(SegmentData(each, exposure), self.quantity) for each in statistics]
        return finite_or_blank(np.minimum(*ends)), finite_or_blank(np.maximum(*ends))

    def _prior_of(self, segment: int) -> ParameterDistribution:
        return self.prior.take(np.array([segment])).distribution(self.family).about(self.quantity)

    @cached_property
    def _observations(self) -> Observations | None:
        if not (seen := self.evidence.observations):
            return None
        order = np.lexsort((seen.value, seen.segment))
        order = order[seen.weight[order] > 0]
        return Observations(seen.segment[order], seen.value[order], seen.weight[order])

    def _sums(self, block: slice) -> SegmentData:
        if seen := self._observations:
            rows = slice(*np.searchsorted(seen.segment, [block.start, block.stop]))
            seen = Observations(seen.segment[rows] - block.start, seen.value[rows], seen.weight[rows])
        return SegmentData(self.evidence.statistic[block], self.evidence.exposure[block], seen)

    def _blocks(self, quantity: Transform) -> Iterator[tuple[slice, ParameterDistribution, SegmentData]]:
        count = len(self.evidence)
        size = _CLOSED_AT_ONCE if self.prior.is_closed_form(self.family) else _NUMERICAL_AT_ONCE
        belief = None
        for start in range(0, max(count, 1), size):
            block = slice(start, min(start + size, count))
            prior = self.prior.take(np.arange(block.start, block.stop))
            if belief is None or prior is not self.prior:
                belief = prior.distribution(self.family).about(quantity)
            yield block, belief, self._sums(block)

    @cached_property
    def _results(self) -> tuple[dict[str, Floats], dict[Flag, Bools]]:
        columns: dict[str, Floats] = {}
        flags: dict[Flag, Bools] = {}
        for block, prior, sums in self._blocks(self.quantity):
            figures, marks = _block_results(prior, sums, self.settings)
            if not columns:
                columns = {name: np.empty(len(self.evidence)) for name in figures}
                flags = {flag: np.empty(len(self.evidence), bool) for flag in marks}
            for name, values in figures.items():
                part = columns[name][block]
                part[:] = values
                part[np.isinf(part)] = np.nan
            for flag, mask in marks.items():
                flags[flag][block] = mask
        return columns, flags


@quietly
def _block_results(
    prior: ParameterDistribution, sums: SegmentData, settings: Settings
) -> tuple[dict[str, Any], dict[Flag, Bools]]:
    family = prior.family
    likelihood = family.log_likelihood(sums)
    posterior = prior.updated(sums, likelihood)
    has_data, proper = sums.exposure > 0, posterior.propriety == YES
    summary, observed = summarise(posterior, settings), family.observed(sums, prior.quantity)
    log_marginal = posterior.log_evidence + np.where(has_data, likelihood.constant, 0 if family.counts else np.nan)
    blends = proper & (np.isfinite(observed) | ~has_data)
    columns = {
        "observed": np.where(has_data, observed, np.nan),
        "prior_estimate": prior.moments()[0],
        "credibility": np.where(blends, prior.credibility(sums), np.nan),
        **summary,
        **{f"posterior_{name}": values for name, values in posterior.parameters().items()},
        **{f"prior_{name}": values for name, values in prior.parameters().items()},
        **dict(zip(_PROPRIETY, (prior.propriety, posterior.propriety), strict=True)),
        "log_marginal": log_marginal,
        **dict(zip(_SUPPORT, _support(posterior), strict=True)),
    }
    beyond_range = proper & np.isnan(summary["lower"] + summary["upper"] + summary.get("prob_above", 0))
    flags = {
        Flag.NO_DATA: ~has_data & (sums.statistic == 0),
        Flag.IMPROPER_PRIOR: prior.propriety == NO,
        Flag.IMPROPER_POSTERIOR: (posterior.propriety == NO) & ~posterior.impossible,
        Flag.NO_MEAN: proper & np.isnan(summary["estimate"]),
        Flag.NO_SD: proper & np.isnan(summary["sd"]),
        Flag.IMPOSSIBLE_DATA: posterior.impossible,
        Flag.PRIOR_CONFLICT: prior_conflicts(prior, sums, log_marginal),
        Flag.INEXACT: prior.inexact | posterior.inexact | beyond_range,
    }
    return columns, flags


def _support(posterior: ParameterDistribution) -> list[Floats]:
    """The quantity's least and greatest values, where something narrows them from the family's own range."""
    (lower, upper), (least, most) = posterior.parameter_support(), posterior.family.domain
    narrowed = ((lower > least) | (upper < most)) & (lower < upper)
    ends = [np.where(narrowed, posterior.quantity.forward(Point(end)).value, np.nan) for end in (lower, upper)]
    return ends if posterior.quantity.rising else ends[::-1]
