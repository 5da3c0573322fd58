"""Measures how noisy the data is: the dispersion φ, a shape or variance that was left out, and period effects.

All are measured on undecayed cells. Decay shrinks old cells' residuals, and would hide the noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SEGMENT, Experience
from bayesbatch.core.issues import Code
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
    levels, ratio = _period_levels(model, unit, experience)
    if not family.counts:
        taken_out = levels if model.takes_period_levels else None
        ratio = _of_amounts(model, unit, taken_out.taken_out if taken_out else experience, _fitted_levels(taken_out))
    inflation = 1 + 2 / max(ratio.freedom - 2, 1)
    if family.estimates_variance:
        _require_measured(model, experience, ratio)
        return Dispersion(unit.rescaled(ratio.value), ratio, given, False, levels, inflation)
    if given is not None or not ratio.evident:
        return Dispersion(family, ratio, given, False, levels)
    if family.mean_follows_variance and not model.has_typed_priors:
        return Dispersion(family.rescaled(ratio.value), ratio, None, True, levels, inflation)
    return Dispersion(family, ratio, ratio.value, True, levels, inflation)


def _period_levels(model: Model, family: Family, experience: Experience) -> tuple[PeriodLevels | None, Ratio]:
    """The periods' levels if they evidently differ, and the dispersion that is left after them."""
    if not experience.periods or len(experience.periods.labels) < 2 or not experience["weight"].any():
        return None, Ratio()

    def fitted(*, settle: bool) -> tuple[PeriodLevels, Ratio]:
        levels = PeriodLevels.fitted(family, experience, model.settings.half_life, settle=settle)
        if family.counts:
            return levels, _of_counts(levels)
        return levels, _of_amounts(model, family, levels.taken_out, _fitted_levels(levels))

    rough, ratio = fitted(settle=False)
    totals, weight = experience.totals, experience["weight"]
    own = quotient(totals["statistic"], totals["weight"])[experience[SEGMENT]]
    surplus, chance = map(
        rough.by_period.total, (experience["statistic"] - weight * own, weight * family.variance(own))
    )
    others = int(np.count_nonzero(chance)) - 1
    is_known = not model.family.estimates_variance and ratio.value <= 1
    if others < 1 or not (is_known or ratio.freedom):
        return None, ratio
    statistic = quotient(
        quotient(surplus**2, chance).sum() / others, np.array(1.0 if is_known else ratio.value), np.inf
    )
    chance_of_more = (
        special.chdtrc(others, others * statistic) if is_known else special.fdtrc(others, ratio.freedom, statistic)
    )
    return fitted(settle=True) if statistic >= _EVIDENT_RATIO and chance_of_more < _EVIDENT_CHANCE else (None, ratio)


def _fitted_levels(levels: PeriodLevels | None) -> int:
    """The degrees of freedom that taking levels out uses up."""
    return int(np.count_nonzero(levels.by_period.total(levels.experience["weight"]))) - 1 if levels else 0


def _of_counts(levels: PeriodLevels) -> Ratio:
    """Pearson's statistic between periods, with a weight that keeps a cell with few expected events from deciding it.

    With m a cell's fitted count, h its leverage and u = m / (1 + m): φ = Σ u (y − m)² / V(m) / Σ u (1 − h).
    """
    family, cells = levels.family, levels.experience
    weight, segment, curvature = cells["weight"], cells[SEGMENT], family.variance_curvature
    fitted, variance = weight * levels.means, weight * family.variance(levels.means)
    rest = 1 - quotient(variance, cells.by_segment(variance)[segment])
    rest *= 1 - quotient(variance, levels.by_period.total(variance)[levels.by_period.index])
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


def _of_amounts(model: Model, family: Family, experience: Experience, levels: int) -> Ratio:
    """The squares within segments, over what the family expects of them at each segment's own mean."""
    totals, curvature = experience.totals, family.variance_curvature
    squares, spare, between = totals["squares"], np.maximum(totals["exposed"] - 1, 0), "row"
    if model.family.estimates_variance and family.link == "identity" and experience.periods:
        # As in Bühlmann–Straub, the variance of a normal is that between periods, where there are any to compare.
        if model.fits_lines:
            lines = Lines.through(experience)
            spare = np.maximum(lines.periods - 2, 0)
            return (
                Ratio(quotient(lines.squares, spare)[spare > 0].mean(), spare.sum(), "line")
                if spare.any()
                else Ratio(between="line")
            )
        periods = np.maximum(experience.by_segment(experience["weight"] > 0) - 1, 0)
        if periods.sum() > levels or not spare.any():
            squares, spare, between = experience.by_segment(between_cells(experience)), periods, "period"
    expected = spare * family.variance(quotient(totals["statistic"], totals["weight"]))
    # The square of a mean overstates the square of the truth, by that mean's own variance.
    unbiased = (expected - curvature * quotient(squares, totals["weight"]))[spare > 0].sum()
    if spare.sum() <= levels or unbiased <= 0:
        return Ratio(between=between)
    kurtosis = (
        6
        * curvature
        * quotient(experience.by_segment(quotient(experience["exposed"] ** 2, experience["weight"])), totals["exposed"])
    )
    left = 1 - levels / spare.sum()
    freedom = left * 2 * expected.sum() ** 2 / (quotient(expected**2, spare) @ (2 + kurtosis))
    return Ratio(squares[spare > 0].sum() / unbiased / left, freedom, between)


def between_cells(experience: Experience) -> Floats:
    """Each cell's weight times the square of its distance from its segment's mean."""
    own = quotient(experience.totals["statistic"], experience.totals["weight"])[experience[SEGMENT]]
    return quotient((experience["statistic"] - experience["weight"] * own) ** 2, experience["weight"])


def _require_measured(model: Model, experience: Experience, ratio: Ratio) -> None:
    family, settings, totals = model.family, model.settings, experience.totals
    scale = quotient(totals["statistic"] ** 2, totals["weight"]).sum() if family.link == "identity" else 1.0
    if ratio.freedom and ratio.value * ratio.freedom > _ROUNDING**2 * scale:
        return
    if ratio.between == "line":
        reason = (
            "every segment's periods lie on a straight line"
            if ratio.freedom
            else "no segment has three periods with weight"
        )
    else:
        reason = (
            f"every segment's {ratio.between}s have the same value"
            if ratio.freedom
            else f"no segment has two {ratio.between}s with weight"
        )
    (name,), other = family.optional, f", or {settings.remedy('standard_error')}" * (family.link == "identity")
    message = (
        f"{family.name} measures its {name} within segments, but {reason}. "
        f"Give the {name}, as in {family.example.family}{other}."
    )
    raise settings.refusal("family", message, Code.TOO_THIN_TO_FIT)
