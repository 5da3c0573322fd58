"""From terms to the blocks of a mixed model, and from its solution to the Relativities table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.experience import Experience
from bayesbatch.core.issues import Code
from bayesbatch.core.terms import Term, parse_terms
from bayesbatch.core.wording import canonical, figure, quoted
from bayesbatch.empirical_bayes.factors.design import Block, combinations, totals
from bayesbatch.empirical_bayes.factors.likelihoods import KnownNormal, LogDensity, NormalEffects
from bayesbatch.empirical_bayes.factors.links import Link
from bayesbatch.empirical_bayes.factors.search import MixedModel, NotConverged, Solution, solve
from bayesbatch.families import Family

MOST_TERMS = 20
MOST_LEVELS = 2_000_000
"""Levels of all the terms together."""
_LEADING_NUMBER = re.compile(r"[<>≤≥=(\[ ]*(-?\d+\.?\d*)")
_SLOPE_SD = 5.0
"""The prior's standard deviation for the slope on a standardised covariate."""


class CannotRegress(Exception):
    """The terms cannot be used. `reason` is one or more sentences."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason = code, reason


@dataclass(frozen=True)
class CodedTerm:
    """A term as a block of the design, with a label for each level. A covariate has one, which says its `step`."""

    name: str
    block: Block
    levels: Any
    step: float = 1.0
    """For a covariate: how many of its standard deviations the relativity is for."""

    @property
    def is_factor(self) -> bool:
        return self.block.values is None


def coded_terms(terms: Sequence[Term], table: pd.DataFrame, exposure: Floats) -> list[CodedTerm]:
    """The terms that differ between rows with exposure. `table` holds their columns, as text or as numbers."""
    if len(terms) > MOST_TERMS:
        raise CannotRegress(Code.PAST_LIMIT, f"There are {len(terms)} terms, and the limit is {MOST_TERMS}.")
    columns = {canonical(name): table[name] for name in table.columns}
    coded = []
    for term in terms:
        own = [columns[canonical(name)] for name in term.columns]
        coded.append(_covariate(term, own[0], exposure) if term.function else _factor(term, own, exposure))
    return [each for each in coded if each]


def segment_terms(factors: Sequence[str], experience: Experience, members: Ints | slice) -> list[CodedTerm]:
    """`factors` for some segments, less any term that has one level or is the segment itself."""
    table, exposure = experience.description.iloc[members], experience.totals["exposure"][members]
    terms = parse_terms(factors, table.columns)
    if any(term.is_size for term in terms):
        # A segment with no exposure is priced as the smallest that has any.
        table = table.assign(exposure=np.maximum(exposure, exposure[exposure > 0].min()))
    return [term for term in coded_terms(terms, table, exposure) if term.block.size < len(exposure)]


def _factor(term: Term, columns: "list[pd.Series[Any]]", exposure: Floats) -> CodedTerm | None:
    code, example = combinations([_ranks(column) for column in columns], len(exposure))
    if np.count_nonzero(totals(code, exposure, len(example))) < 2:
        return None
    labels = [column.take(example).astype("str").reset_index(drop=True) for column in columns]
    return CodedTerm(term.name, Block(code, len(example)), reduce(lambda left, right: left + " / " + right, labels))


def _ranks(column: "pd.Series[Any]") -> Ints:
    """Each row's level, numbered in order of first appearance or, if all start with a number as bands do, by that."""
    code, labels = pd.factorize(column, use_na_sentinel=False)
    numbers = [float(found[1]) for found in takewhile(bool, map(_LEADING_NUMBER.match, map(str, labels))) if found]
    return np.argsort(np.argsort(numbers, kind="stable"))[code] if len(numbers) == len(labels) else code


def _covariate(term: Term, column: "pd.Series[Any]", exposure: Floats) -> CodedTerm | None:
    code, labels = pd.factorize(column, use_na_sentinel=False)
    numbers = np.asarray(pd.to_numeric(np.asarray(labels), errors="coerce"), dtype=float)
    is_log = term.function == "log"
    if (bad := ~np.isfinite(numbers) | (is_log & (numbers <= 0))).any():
        found = quoted(str(labels[bad.argmax()]))
        message = f"{term.name} needs numbers{' above 0' * is_log}, but {term.columns[0]} holds {found}."
        raise CannotRegress(Code.NOT_A_NUMBER, message)
    values = (np.log2(numbers) if is_log else numbers)[code]
    if not np.ptp(values[exposure > 0]):
        return None
    mean = np.average(values, weights=exposure)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=exposure))
    label = f"each doubling from {figure(2**mean)}" if is_log else f"each unit above {figure(mean)}"
    return CodedTerm(term.name, Block(np.zeros(len(code), np.intp), 1, (values - mean) / sd), [label], 1 / sd)


@dataclass(frozen=True)
class Regression:
    """A fitted model. Its blocks are the terms, the intercept, and then any that are not reported."""

    link: Link
    terms: Sequence[CodedTerm]
    solution: Solution

    @classmethod
    def fit(
        cls,
        link: Link,
        likelihood: LogDensity,
        terms: Sequence[CodedTerm],
        unreported: Sequence[tuple[Block, LogDensity]] = (),
        *,
        penalised: bool,
    ) -> "Regression":
        """With `penalised`, the spread of each factor and of the segments has a half-Cauchy prior."""
        slope, flat = (KnownNormal(np.zeros(1), np.array([precision])) for precision in (_SLOPE_SD**-2, 0.0))
        parts = [(each.block, NormalEffects(each.block.size) if each.is_factor else slope) for each in terms]
        blocks, priors = zip(*parts, (Block(np.zeros(len(link.offset), np.intp), 1), flat), *unreported, strict=True)
        if (levels := sum(block.size for block in blocks) - 1) > MOST_LEVELS:
            raise CannotRegress(Code.PAST_LIMIT, f"There are {levels:,} levels, and the limit is {MOST_LEVELS:,}.")
        spreads = np.array([*(prior.has_spread for prior in priors), likelihood.has_spread and not unreported])
        try:
            return cls(link, terms, solve(MixedModel(blocks, priors, likelihood, link.offset, spreads * penalised)))
        except NotConverged:
            raise CannotRegress(Code.NOT_CONVERGED, "The fit of the relativities did not converge.") from None

    def predictor(self) -> Floats:
        """Each row's η, from the intercept and the terms alone."""
        effects = self.solution.effects.copy()
        for block in self.solution.design.slices[len(self.terms) + 1 :]:
            effects[block] = 0
        return self.link.offset + self.solution.design.times(effects)

    def base(self, exposure: Floats) -> float:
        """η where every relativity is 1, which is its mean over the exposure."""
        return float(np.average(self.predictor(), weights=exposure))

    def relativities(self, family: Family, exposure: Floats, actual: Floats, level: float) -> pd.DataFrame:
        """A row for each level: its effect less the exposure-weighted mean of its factor's, with an interval."""
        reach, tables = special.ndtri((1 + level) / 2) * np.array([[0], [-1], [1]]), []
        for number, term in enumerate(self.terms):
            sums = [totals(term.block.codes, each, term.block.size) for each in (exposure, actual)]
            effect, error = self.solution.contrasts(number, sums[0] / sums[0].sum() * term.is_factor)
            ends = term.step * (self.link.scale * effect + abs(self.link.scale) * error * reach)
            if family.link != "identity" or family.single_observation:
                ends = np.exp(np.minimum(ends, np.log(np.finfo(float).max)))
            names = "factor", "level", "exposure", "actual", "relativity", "lower", "upper"
            tables.append(pd.DataFrame(dict(zip(names, (term.name, term.levels, *sums, *ends), strict=True))))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def variances(self) -> pd.DataFrame:
        """The rows of Prior fit: each factor's count of levels, and the variance of their effects."""
        rows = [
            (term.name, term.block.size, np.exp(t) * self.link.scale**2)
            for term, t in zip(self.terms, self.solution.log_variances, strict=False)
            if term.is_factor
        ]
        return pd.DataFrame(rows, columns=["group", "segments", "between_variance"])
