"""Measures how noisy the data is: the dispersion φ, a shape or variance that was left out, and period effects.

All are measured on undecayed cells. Decay shrinks old cells' residuals, and would hide the noise.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SEGMENT, Experience
from bayesbatch.core.issues import Code
from bayesbatch.empirical_bayes.factors.noise import noise_after_factors
from bayesbatch.empirical_bayes.lines import Lines
from bayesbatch.families import Family
from bayesbatch.numerics.groups import quotient
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.inference.period_levels import PeriodLevels

_EVIDENT_RATIO = 1.2
_EVIDENT_CHANCE = 0.001
_ROUNDING = 1e-14


class Ratio(NamedTuple):
    """A measured variance over the family's own, the degrees of freedom of its χ², and what it was measured between."""

    value: float = 1.0
    freedom: float = 0.0
    between: str = "period"

    @property
    def evident(self) -> bool:
        """Whether it is both large and beyond chance."""
        beyond_chance = self.freedom > 0 and special.chdtrc(self.freedom, self.value * self.freedom) < _EVIDENT_CHANCE
        return bool(self.value >= _EVIDENT_RATIO and beyond_chance)


@dataclass(frozen=True, eq=False)
class Dispersion:
    """What was measured, or given."""

    family: Family
    """With its shape or variance, if that was left to be measured."""
    measured: Ratio
    factor: float | None = None
    """φ, if it was given or is evident, and the family does not already allow for it."""
    overdispersed: bool = False
    """Whether the data contradicts the family as it was typed."""
    levels: PeriodLevels | None = None
    """The periods' levels, if they evidently differ."""
    inflation: float = 1.0
    """The variance of Student's t: what having to estimate the noise adds to an error."""


def measure_dispersion(model: Model, experience: Experience) -> Dispersion:
    """The noise of one analysis. Stops if a shape or variance was left out and cannot be measured."""
    family, given = model.family, model.settings.dispersion
    if not family.natural or experience.lumped:
        return Dispersion(family, Ratio(), given)
    unit = family.with_variance(1.0) if family.estimates_variance else family
    levels, ratio = _between_periods(model, unit, experience)
    if not family.counts:
        ratio = _of_amounts(model, unit, experience, levels if model.takes_period_levels else None)
        if not ratio.freedom and model.takes_factors and not model.settings.standard_error:
            value, freedom = noise_after_factors(unit, experience, model.rating_factors)
            ratio = Ratio(value, freedom, "segment") if freedom else ratio
    inflation = 1 + 2 / max(ratio.freedom - 2, 1)
    if family.estimates_variance:
        _require_measured(model, experience, ratio)
        return Dispersion(unit.rescaled(ratio.value), ratio, given, False, levels, inflation)
    if given is not None or not ratio.evident:
        return Dispersion(family, ratio, given, False, levels)
    if family.mean_follows_variance and not model.has_typed_priors:
        return Dispersion(family.rescaled(ratio.value), ratio, None, True, levels, inflation)
    return Dispersion(family, ratio, ratio.value, True, levels, inflation)


def _between_periods(model: Model, family: Family, experience: Experience) -> tuple[PeriodLevels | None, Ratio]:
    """The periods' levels if they evidently differ; and for counts, the dispersion that is left after the levels."""
    if not experience.periods or len(experience.periods.labels) < 2 or not experience["weight"].any():
        return None, Ratio()
    fitted = partial(PeriodLevels.fitted, family, experience, model.settings.half_life)
    rough, weight, own = fitted(settle=False), experience["weight"], _segment_means(experience)
    surplus = rough.by_period.total(experience["statistic"] - weight * own)
    if family.counts:
        ratio = _of_counts(rough)
        variance = rough.by_period.total(weight * family.variance(own)) * max(ratio.value, 1)
        freedom = ratio.freedom if ratio.value > 1 else np.inf
    else:
        ratio, (variance, freedom) = Ratio(), _chance_in_amounts(rough, weight * family.variance(own))
    # As between cells, a period that expects few events has little weight and adds few degrees of freedom.
    size = variance / max(ratio.value, 1) ** 2 if family.counts else (variance > 0) / _ROUNDING
    if (count := np.count_nonzero(share := size / (1 + size))) < 2:
        return None, ratio
    statistic = share @ quotient(surplus**2, variance) / share.sum() * count / (count - 1)
    others = 2 * share.sum() ** 2 / (share**2 @ (2 + quotient(1.0, size))) * (count - 1) / count
    if statistic < _EVIDENT_RATIO or not special.fdtrc(others, min(freedom, 1e9), statistic) < _EVIDENT_CHANCE:
        return None, ratio
    levels = fitted(settle=True)
    return levels, _of_counts(levels) if family.counts else ratio


def _chance_in_amounts(levels: PeriodLevels, variance: Floats) -> tuple[Floats, float]:
    """The variance of each period's total, and its degrees of freedom. `variance` is each cell's, up to a factor.

    It is the period's own squared residuals or its share of them all, whichever is more. Otherwise one large loss
    in a thin period would pass for a level, and be taken out.
    """
    cells, total, rest = levels.experience, levels.by_period.total, levels.unfitted_share(variance)
    squares, expected = (cells["statistic"] - cells["weight"] * levels.means) ** 2, total(variance * rest)
    if rest.sum() < 1:
        return 0 * expected, 0.0
    least = _ROUNDING**2 * total(cells["statistic"] ** 2)
    factor = np.maximum(quotient(total(squares), expected), squares.sum() / expected.sum())
    return np.where(expected > _ROUNDING * total(variance), factor * total(variance) + least, 0.0), rest.sum()


def _of_counts(levels: PeriodLevels) -> Ratio:
    """Pearson's statistic between periods, with a weight that keeps a cell with few expected events from deciding it.

    With m a cell's fitted count, h its leverage and u = m / (1 + m): φ = Σ u (y − m)² / V(m) / Σ u (1 − h).
    """
    family, cells = levels.family, levels.experience
    weight, segment, curvature = cells["weight"], cells[SEGMENT], family.variance_curvature
    fitted, variance = weight * levels.means, weight * family.variance(levels.means)
    rest = levels.unfitted_share(variance)
    size = np.minimum(fitted, variance)
    share, kurtosis = size / (1 + size), quotient(1.0, variance)
    if curvature:
        # The variance at a segment's own mean is biased, by half for two trials.
        variance = quotient(variance, (1 + quotient(curvature, cells.totals["weight"]))[segment])
        kurtosis = np.maximum(kurtosis + quotient(6 * curvature, weight), -1)
    if (expected := share @ rest) < 1e-6:
        return Ratio()
    squares = share @ quotient((cells["statistic"] - fitted) ** 2, variance)
    return Ratio(squares / expected, 2 * expected**2 / ((share**2 * rest) @ (2 + kurtosis)))


def _of_amounts(model: Model, family: Family, experience: Experience, levels: PeriodLevels | None) -> Ratio:
    """The squares within segments, after any levels, over what the family expects at each segment's own mean."""
    cells, used = experience, 0
    if levels:
        cells, used = levels.taken_out, int(np.count_nonzero(levels.by_period.total(experience["weight"]))) - 1
    totals, curvature = cells.totals, family.variance_curvature
    squares, spare, between = totals["squares"], np.maximum(totals["exposed"] - 1, 0), "row"
    if model.family.estimates_variance and family.link == "identity" and cells.periods:
        # As in Bühlmann–Straub, the variance of a normal is that between periods, where there are any to compare.
        if model.fits_lines:
            return _about_lines(Lines.through(cells))
        periods = np.maximum(cells.by_segment(cells["weight"] > 0) - 1, 0)
        if periods.sum() > used or not spare.any():
            squares, spare, between = cells.by_segment(between_cells(cells)), periods, "period"
    expected = spare * family.variance(quotient(totals["statistic"], totals["weight"]))
    # The square of a mean overstates the square of the truth, by that mean's own variance.
    unbiased = (expected - curvature * quotient(squares, totals["weight"]))[spare > 0].sum()
    if spare.sum() <= used or unbiased <= 0:
        return Ratio(between=between)
    per_claim = quotient(cells.by_segment(quotient(cells["exposed"] ** 2, cells["weight"])), totals["exposed"])
    left = 1 - used / spare.sum()
    value = squares[spare > 0].sum() / unbiased / left
    # A shape that was left out is 1 here, in whatever unit exposure has, so the measured one gives the kurtosis.
    kurtosis = 6 * curvature * per_claim * (value if model.family.estimates_variance else 1)
    freedom = left * 2 * expected.sum() ** 2 / (quotient(expected**2, spare) @ (2 + kurtosis))
    return Ratio(value, freedom, between)


def _about_lines(lines: Lines) -> Ratio:
    """Hachemeister's variance: the mean of each segment's own, about its line."""
    spare = np.maximum(lines.periods - 2, 0)
    return Ratio(quotient(lines.squares, spare).sum() / max(np.count_nonzero(spare), 1), spare.sum(), "line")


def between_cells(cells: Experience) -> Floats:
    """Each cell's weight times the square of its distance from its segment's mean."""
    return quotient((cells["statistic"] - cells["weight"] * _segment_means(cells)) ** 2, cells["weight"])


def _segment_means(cells: Experience) -> Floats:
    """For each cell, its segment's statistic per unit of weight."""
    return quotient(cells.totals["statistic"], cells.totals["weight"]).take(cells[SEGMENT])


def _require_measured(model: Model, experience: Experience, ratio: Ratio) -> None:
    family, settings, totals = model.family, model.settings, experience.totals
    scale = quotient(totals["statistic"] ** 2, totals["weight"]).sum() if family.link == "identity" else 1.0
    if ratio.freedom and ratio.value * ratio.freedom > _ROUNDING**2 * scale:
        return
    few, steady = f"two {ratio.between}s", f"{ratio.between}s have the same value"
    if ratio.between == "line":
        few, steady = "three periods", "periods lie on a straight line"
    reason = f"every segment's {steady}" if ratio.freedom else f"no segment has {few} with weight"
    (name,), other = family.optional, f", or {settings.remedy('standard_error')}" * (family.link == "identity")
    message = (
        f"{family.name} measures its {name} within segments, but {reason}. "
        f"Give the {name}, as in {family.example.family}{other}."
    )
    raise settings.refusal("family", message, Code.TOO_THIN_TO_FIT)
