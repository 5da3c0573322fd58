"""How much a segment's results move by chance: a normal's variance, the dispersion of counts, and period effects.

All are measured on undecayed cells. Decay shrinks old cells' residuals, and would hide the noise.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import PERIOD, SEGMENT, Experience
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import figure, listed
from bayesbatch.empirical_bayes.lines import Lines
from bayesbatch.families import Family
from bayesbatch.numerics.groups import Groups, quotient
from bayesbatch.pipeline.inference.model import Model

_EVIDENT_RATIO = 1.2
_EVIDENT_CHANCE = 0.001
_ROUNDING = 1e-14
_PERIODS_SHOWN = 12


@dataclass(frozen=True)
class Dispersion:
    """What was measured, or given. A fitted prior uses all of it, and a typed prior only what the user asked for."""

    family: Family
    """With its variance, if that had to be estimated."""
    factor: float | None = None
    """What a fitted prior's sums are divided by."""
    overdispersed: bool = False
    period_variance: float = 0.0
    freedom: float = np.inf
    """The degrees of freedom behind an estimated variance or dispersion."""
    issues: tuple[Issue, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def inflation(self) -> float:
        """The variance of Student's t: what an estimated scale adds to an error, held finite on few degrees."""
        return 1 + 2 / max(self.freedom - 2, 1)


def measure_dispersion(model: Model, experience: Experience) -> Dispersion:
    """What the settings give, or else what the experience shows."""
    family, settings = model.family, model.settings
    if settings.dispersion is not None:
        note = f"Both sums were divided by the given dispersion of {figure(settings.dispersion)}."
        return Dispersion(family, settings.dispersion, notes=() if settings.dispersion == 1 else (note,))
    if family.estimates_variance:
        return _normal_variance(family, experience, settings, any(each.needs_order for each in model.estimators))
    if family.counts and experience.periods and len(experience.periods.labels) > 1 and not experience.lumped:
        return _count_dispersion(family, experience, settings, bool(model.estimators))
    return Dispersion(family)


def _normal_variance(family: Family, experience: Experience, settings: Settings, about_lines: bool) -> Dispersion:
    squares = freedom = 0.0
    totals, weight, cells = experience.totals, experience["weight"], experience.periods
    if about_lines:
        lines = Lines.through(experience)
        spare = np.maximum(lines.periods - 2, 0)
        if freedom := spare.sum():
            squares = quotient(lines.squares, spare)[spare > 0].mean() * freedom
    elif cells:
        own = quotient(totals["statistic"], totals["weight"])[experience[SEGMENT]]
        squares = quotient((experience["statistic"] - weight * own) ** 2, weight).sum()
        freedom = int(np.count_nonzero(weight) - np.count_nonzero(totals["weight"]))
    else:
        squares, freedom = totals["squares"].sum(), np.maximum(totals["exposed"] - 1, 0).sum()
    unit = "period" if cells else "row"
    if not freedom or squares <= _ROUNDING**2 * quotient(totals["statistic"] ** 2, totals["weight"]).sum():
        few = f"no segment has {'three' if about_lines else 'two'} {unit}s with weight"
        steady = f"every segment's {unit}s {'lie on a straight line' if about_lines else 'have the same value'}"
        by_row = f" To measure it between rows, {settings.remedy('period', 'none')}." * bool(cells and not about_lines)
        message = (
            f"normal estimates its variance within segments, but {steady if freedom else few}. "
            f"Give the variance, as in normal(variance=100), or {settings.remedy('standard_error')}.{by_row}"
        )
        raise settings.refusal("family", message, Code.TOO_THIN_TO_FIT)
    variance = float(squares / freedom)
    source = "about each segment's own line" if about_lines else f"between each segment's {unit}s"
    note = f"The variance of one unit of exposure was estimated at {figure(variance)}, {source}."
    return Dispersion(family.with_variance(variance), freedom=float(freedom), notes=(note,))


def _evident(ratio: float, freedom: float) -> bool:
    """Whether a χ² statistic over its degrees of freedom is both large and beyond chance."""
    return bool(freedom > 0 and ratio >= _EVIDENT_RATIO and special.chdtrc(freedom, ratio * freedom) < _EVIDENT_CHANCE)


def _count_dispersion(family: Family, experience: Experience, settings: Settings, fitted: bool) -> Dispersion:
    assert experience.periods
    labels, statistic, weight = experience.periods.labels, experience["statistic"], experience["weight"]
    owner, period = Groups(experience[SEGMENT], len(experience)), Groups(experience[PERIOD], len(labels))
    own = owner.each(quotient(owner.total(statistic), owner.total(weight)))
    actual, expected = period.total(statistic), period.total(weight * own)
    levels = quotient(actual, expected)

    mean = own * period.each(levels)
    variance = weight * family.variance(mean)
    counts = variance > 0
    freedom = counts.sum() - np.count_nonzero(owner.total(counts)) - np.count_nonzero(period.total(counts)) + 1
    squares = quotient((statistic - weight * mean) ** 2, variance).sum()
    measured = counts.any() and freedom > 0
    dispersion = float(squares / freedom) if measured else 1.0

    found = Dispersion(family)
    if _evident(dispersion, freedom):
        issue = _overdispersed(dispersion, settings, fitted)
        found = Dispersion(family, dispersion, overdispersed=True, freedom=float(freedom), issues=(issue,))
    if measured:
        applied = found.overdispersed and fitted
        outcome = "both sums were divided by it" if applied else "no adjustment was made"
        found = replace(found, notes=(f"Dispersion between periods measured {figure(dispersion, 3)}, and {outcome}.",))

    chance = period.total(weight * family.variance(own)) * max(dispersion, 1)
    others = int(np.count_nonzero(chance > 0)) - 1
    if not _evident(quotient((actual - expected) ** 2, chance).sum() / max(others, 1), others):
        return found
    # Weights keep a period with little exposure, whose level is mostly chance, from setting the variance.
    share = expected / expected.sum()
    period_variance = float((share * (levels - 1) ** 2).sum() / (share * (1 - share)).sum())
    issue = _period_effect(labels, levels, chance, expected, settings, fitted)
    return replace(found, period_variance=period_variance, issues=(*found.issues, issue))


def _overdispersed(dispersion: float, settings: Settings, fitted: bool) -> Issue:
    found = f"Counts vary between periods {figure(dispersion, 3)} times as much as the family allows."
    if fitted:
        action = (
            "Both sums were divided by that, which lowers credibility and widens intervals. "
            f"To leave them alone, {settings.remedy('dispersion', '1')}."
        )
    else:
        remedy = settings.remedy("dispersion", f"{float(f'{dispersion:.3g}'):g}")
        action = f"Credibility is too high and intervals are too narrow. To allow for it, {remedy}."
    return warning(Code.OVERDISPERSED, settings.origin("dispersion"), f"{found} {action}")


def _period_effect(
    labels: tuple[str, ...], levels: Floats, chance: Floats, expected: Floats, settings: Settings, fitted: bool
) -> Issue:
    seen = np.flatnonzero(chance > 0)
    surprise = np.abs(levels - 1)[seen] * expected[seen] / np.sqrt(chance[seen])
    # The latest period is always shown, as it is the one most often incomplete.
    surprise[-1] = np.inf
    shown = np.sort(seen[np.argsort(-surprise, kind="stable")[:_PERIODS_SHOWN]])
    figures = listed([f"{labels[each]} at {levels[each]:.0%}" for each in shown], total=len(seen))
    message = (
        f"The whole portfolio's level differs between periods. Against its average: {figures}. "
        f"If a period is incomplete, develop it or leave it out. If the level is drifting, "
        f"{settings.remedy('half_life')}.{' Predictive intervals allow for the difference.' * fitted}"
    )
    return warning(Code.PERIOD_EFFECT, settings.origin("period"), message)
