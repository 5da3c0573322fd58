"""The product of two independent posteriors, such as frequency × severity.

Its mean and sd are exact. So is its interval, for the distribution that stands for each factor.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.columns import Flag
from bayesbatch.core.settings import Settings
from bayesbatch.families import ConjugateFamily, Family
from bayesbatch.numerics.distributions import Distribution, Gamma, Normal
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.predictive import BetaPrime
from bayesbatch.numerics.products import PROBABILITIES, Product
from bayesbatch.numerics.search import first_reaching
from bayesbatch.numerics.special import finite_or_blank, floats, quietly
from bayesbatch.numerics.transforms import IDENTITY, Reciprocal, Transform
from bayesbatch.pipeline.inference.posterior import chosen_quantity
from bayesbatch.pipeline.inference.prediction import interval_ends

_SEGMENTS_AT_ONCE = 4096
_INHERITED = (Flag.IMPROPER_POSTERIOR, Flag.IMPOSSIBLE_DATA, Flag.INEXACT)


@dataclass(frozen=True, eq=False)
class Factor:
    """One analysis's results, and for each segment a distribution of which its quantity is a transform."""

    table: pd.DataFrame
    distribution: Distribution
    quantity: Transform
    exact: Bools
    """Whether that distribution is the posterior itself, and not only one with the same interval or moments."""

    @classmethod
    @quietly
    def of(cls, family: Family, settings: Settings, table: pd.DataFrame) -> "Factor":
        """The factor that an analysis's result table describes."""
        if not family.quantities:
            raise settings.refusal(
                "family", "A product needs an estimate, and kernel has none without a log_partition."
            )
        estimate, sd, *ends = (_column(table, name) for name in ("estimate", "sd", "lower", "upper"))
        if isinstance(family, ConjugateFamily):
            kind, quantity = family.conjugate, chosen_quantity(family, settings)
        else:
            kind, quantity = (Normal if (ends[0] < 0).any() else Gamma), IDENTITY
        matched = quantity.matching(kind, estimate, sd)
        stated = [_column(table, f"posterior_{kind.name}_{name}") for name in matched.parameters]
        # A fitted prior widens the interval beyond what the stated parameters give.
        as_stated = ~np.isnan(stated[0]) & (not (settings.prior_uncertainty and "sd_given_prior" in table))
        if kind is Gamma:
            limits = np.sort([quantity.inverse(Point(np.where(as_stated, np.nan, end))).value for end in ends], axis=0)
            through = _gamma_through(limits[0], limits[1], settings.level)
            matched = _either(through.proper, through, matched)
        exact = ~np.isnan(stated[0]) | ~np.isnan(_column(table, "sd_given_prior"))
        own = family.own_estimate(_column(table, "observed"), chosen_quantity(family, settings))
        return cls(table.assign(observed=own), _either(as_stated, kind(*stated), matched), quantity, exact)

    def column(self, name: str) -> Floats:
        return _column(self.table, name)

    def flagged(self, flag: Flag) -> Bools:
        return self.table["flags"].astype("str").str.contains(flag.word, regex=False, na=False).to_numpy(bool)

    def take(self, rows: Ints) -> "Factor":
        return replace(self, table=self.table[["estimate", "sd"]].take(rows), distribution=self.distribution.take(rows))

    def quantile(self, probability: float) -> Floats:
        parameter = self.distribution.quantile_point(probability if self.quantity.rising else 1 - probability)
        return np.where(self.column("sd") == 0, self.column("estimate"), self.quantity.forward(parameter).value)

    def cdf(self, values: Floats, rows: Ints) -> Floats:
        return self.distribution.take(rows).tail(self.quantity.inverse(Point(values)), upper=not self.quantity.rising)


def _column(table: pd.DataFrame, name: str) -> Floats:
    return table[name].to_numpy(float, na_value=np.nan) if name in table else np.full(len(table), np.nan)


def _either(choice: Bools, first: Distribution, second: Distribution) -> Distribution:
    pairs = zip(first.parameters.values(), second.parameters.values(), strict=True)
    return type(first)(*(np.where(choice, *pair) for pair in pairs))


def _gamma_through(low: Floats, high: Floats, level: float) -> Gamma:
    """The gamma distribution that has this equal-tailed interval. The ratio of its ends settles the shape."""
    below, above = interval_ends(level)

    def tightness(shape: Floats, _: Ints) -> Floats:
        standard = Gamma(shape, floats(1))
        return floats(np.log(standard.quantile(above) / standard.quantile(below)) ** -2)

    target = np.where((low > 0) & (high > low), np.log(high / low) ** -2, np.nan)
    guess = (2 * special.ndtri(above)) ** 2 * target + 0.4
    shape = first_reaching(tightness, target, guess, 0.1 + guess * 1e-6, least=1e-3, tolerance=1e-9)
    return Gamma(shape, Gamma(shape, floats(1)).quantile(above) / high)


@quietly
def product(first: Factor, second: Factor, settings: Settings) -> tuple[dict[str, Floats], dict[Flag, Bools]]:
    """The result columns and flags of the product, for factors whose segments are in the same order."""
    columns = {name: first.column(name) * second.column(name) for name in ("observed", "prior_estimate", "estimate")}
    # With no claims there is no severity to observe, but the cost that was observed is still 0.
    columns["observed"][(first.column("observed") == 0) | (second.column("observed") == 0)] = 0.0
    (mean, sd), (other_mean, other_sd) = ((each.column("estimate"), each.column("sd")) for each in (first, second))
    columns["sd"] = np.sqrt((sd * other_sd) ** 2 + (sd * other_mean) ** 2 + (mean * other_sd) ** 2)

    exists = ~np.isnan(first.column("upper") + second.column("upper"))
    figures = np.full((4, len(exists)), np.nan)
    for rows, method, pair in _methods(first, second, exists):
        for part in np.array_split(rows, len(rows) // _SEGMENTS_AT_ONCE + 1) if len(rows) else []:
            figures[:, part] = method(pair[0].take(part), pair[1].take(part), settings)
    columns["lower"], columns["upper"], above, rough = figures
    if settings.threshold is not None:
        columns["prob_above"] = above
    columns = {name: finite_or_blank(values) for name, values in columns.items()}

    flags = {flag: first.flagged(flag) | second.flagged(flag) for flag in _INHERITED}
    flags[Flag.INEXACT] |= exists & ~(first.exact & second.exact & (rough == 0))
    flags[Flag.NO_DATA] = first.flagged(Flag.NO_DATA) & second.flagged(Flag.NO_DATA)
    flags[Flag.NO_MEAN], flags[Flag.NO_SD] = (exists & np.isnan(columns[name]) for name in ("estimate", "sd"))
    return columns, flags


_Method = Callable[[Factor, Factor, Settings], Floats]
"""Gives rows for the interval's two ends, the chance above the threshold, and 1 where these are rough."""


def _methods(first: Factor, second: Factor, exists: Bools) -> list[tuple[Ints, _Method, tuple[Factor, Factor]]]:
    """The segments for which each method serves, and the order in which it takes the factors."""
    certain = [each.column("sd") == 0 for each in (first, second)]
    plans: list[tuple[Bools, _Method, tuple[Factor, Factor]]] = [(certain[0] & certain[1], _certain, (first, second))]
    for one, other in ((first, second), (second, first)):
        if isinstance(one.distribution, Gamma) and one.quantity == IDENTITY and isinstance(other.quantity, Reciprocal):
            plans.append((~certain[0] & ~certain[1], _beta_prime, (one, other)))
    ends = [(each.column("lower"), each.column("upper")) for each in (first, second)]
    widths = [np.where(low > 0, np.log(high / low), 1e3 + (high - low) / np.abs(high + low)) for low, high in ends]
    plans += [(certain[0] | (~certain[1] & (widths[0] <= widths[1])), _averaged, (first, second))]
    plans += [(exists, _averaged, (second, first))]
    chosen = np.where(exists, np.argmax([mask for mask, _, _ in plans], axis=0), -1)
    return [(np.flatnonzero(chosen == index), method, pair) for index, (_, method, pair) in enumerate(plans)]


def _certain(first: Factor, second: Factor, settings: Settings) -> Floats:
    value = first.column("estimate") * second.column("estimate")
    return floats([value, value, value > (settings.threshold or 0), 0 * value])


def _beta_prime(rate: Factor, mean: Factor, settings: Settings) -> Floats:
    """A gamma variable over another is a scaled beta prime."""
    assert isinstance(rate.distribution, Gamma) and isinstance(mean.distribution, Gamma)
    assert isinstance(mean.quantity, Reciprocal)
    scale = mean.quantity.factor * mean.distribution.rate / rate.distribution.rate
    ratio = BetaPrime(rate.distribution.shape, mean.distribution.shape, scale)
    above = ratio.tail(floats(settings.threshold or 0), upper=True)
    return floats([*map(ratio.quantile, interval_ends(settings.level)), above, 0 * scale])


def _averaged(narrow: Factor, wide: Factor, settings: Settings) -> Floats:
    both = Product(floats(list(map(narrow.quantile, PROBABILITIES))), wide.cdf)
    lower, upper = (both.quantile(each, wide.quantile(each)) for each in interval_ends(settings.level))
    above = 1 - both.cdf(np.full(len(lower), settings.threshold or 0.0), np.arange(len(lower)))
    return floats([lower, upper, above, both.is_rough(lower) | both.is_rough(upper)])
