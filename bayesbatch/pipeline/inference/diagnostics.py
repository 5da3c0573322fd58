"""What the data says against the model: warnings of overdispersion, period effects, a wild row and imbalance."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import PERIOD, ROW_SPAN, SEGMENT, SINGLE_ROW_SUMS, segment_name
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.wording import canonical, figure, listed
from bayesbatch.families import Family
from bayesbatch.numerics.groups import quotient
from bayesbatch.numerics.special import quietly
from bayesbatch.pipeline.inference.dispersion import between_cells
from bayesbatch.pipeline.inference.period_levels import PeriodLevels
from bayesbatch.pipeline.inference.update import AnalysisResult

_PERIODS_SHOWN = 12
_MANY_ROWS = 20
_OUT_OF_BALANCE = 0.05
_TOO_HEAVY = 1.5
_SIZE_CHANCE = 0.01
_FEWEST_FOR_SIZE = 8


def diagnose(result: AnalysisResult, columns: dict[str, Floats]) -> Iterator[Issue]:
    """The warnings about an analysis as a whole. `columns` are those of its Results."""
    dispersion = result.dispersion
    if dispersion.overdispersed:
        yield _overdispersed(result)
    if dispersion.levels:
        yield _period_effect(result, dispersion.levels)
    if not result.model.family.counts and (dispersion.overdispersed or result.model.family.estimates_variance):
        yield from _dominant_row(result)
    family = result.posterior.family
    is_blend = result.posterior.quantity == family.mean and not family.single_observation
    if is_blend and result.fits and not (result.model.has_typed_priors or result.model.fits_lines):
        yield from _out_of_balance(result, columns)


def as_typed(family: Family) -> str:
    """A family whose shape or variance was measured, to three digits."""
    return f"{family.name}({', '.join(f'{name}={float(value):.3g}' for name, value in family.arguments.items())})"


def _overdispersed(result: AnalysisResult) -> Issue:
    model, ratio, family = result.model, result.dispersion.measured.value, result.model.family
    found = f"Counts vary between periods {figure(ratio, 3)} times as much as the family allows."
    if not family.counts:
        shown = (
            ""
            if model.settings.standard_error or family.rescaled(ratio) is family
            else f" They show {as_typed(family.rescaled(ratio))}."
        )
        allowing = "their standard errors allow" if model.settings.standard_error else f"{family.call} allows"
        found = f"Rows vary by chance {figure(ratio, 3)} times as much as {allowing}.{shown}"
    actions = []
    if model.estimators:
        done = "Both sums were divided by that" if result.dispersion.factor else "That was used instead"
        actions.append(f"{done}, which lowers credibility and widens intervals.")
    if model.has_typed_priors:
        remedy = model.settings.remedy("dispersion", f"{float(f'{ratio:.3g}'):g}")
        actions.append(
            f"A typed prior keeps its update, and its interval is widened. To lower its credibility too, {remedy}."
        )
    leave = f"To take the family as typed, {model.settings.remedy('dispersion', '1')}."
    return warning(Code.OVERDISPERSED, model.settings.origin("dispersion"), " ".join([found, *actions, leave]))


def _period_effect(result: AnalysisResult, levels: PeriodLevels) -> Issue:
    settings, sizes = result.model.settings, levels.by_period.total(result.experience["weight"])
    seen = np.flatnonzero(sizes > 0)
    surprise = np.abs(levels.of_period[seen]) * np.sqrt(sizes[seen])
    surprise[-1] = np.inf  # The latest period is the one most often incomplete.
    shown = np.sort(seen[np.argsort(-surprise, kind="stable")[:_PERIODS_SHOWN]])
    words = [f"{level:.0%}" if levels.are_multiples else f"{level:+,.4g}" for level in levels.levels[shown]]
    figures = listed(
        [f"{levels.periods.labels[at]} at {each}" for at, each in zip(shown, words, strict=True)], total=len(seen)
    )
    if result.model.takes_period_levels:
        action = "The differences were taken out, so estimates are at the average level."
    else:
        action = (
            f"This prior does not allow for that. If the level is drifting, use fit, or {settings.remedy('half_life')}."
        )
    message = (
        f"The whole portfolio's level differs between periods. Against its average: {figures}. {action} "
        "If a period is immature or incomplete, develop it or leave it out."
    )
    return warning(Code.PERIOD_EFFECT, settings.origin("period"), message)


@quietly
def _dominant_row(result: AnalysisResult) -> Iterator[Issue]:
    """Name the row, among many, that supplies more than half of the squares behind a measured variance."""
    levels = result.dispersion.levels if result.model.takes_period_levels else None
    cells = levels.taken_out if levels else result.experience
    if cells["exposed"].sum() < _MANY_ROWS or result.dispersion.measured.between in ("line", "segment"):
        return
    own = quotient(cells.totals["statistic"], cells.totals["weight"])[cells[SEGMENT]]
    squares, mean = cells["squares"] + between_cells(cells), quotient(cells["statistic"], cells["weight"])
    distances = np.abs([np.nan_to_num(cells.cells.get(name, mean) - own) for name in SINGLE_ROW_SUMS])
    of_row = np.minimum(quotient(cells["weight"], cells["exposed"]) * distances.max(axis=0) ** 2, squares)
    at = int(of_row.argmax())
    # A wild row pulls its segment's mean, and so adds to the squares of the segment's other rows as well.
    share = (
        of_row[at]
        / (1 - cells["weight"][at] / cells["exposed"][at] / cells.totals["weight"][cells[SEGMENT][at]])
        / squares.sum()
    )
    if not share > 0.5:
        return
    when = f" in {cells.periods.labels[cells[PERIOD][at]]}" if cells.periods else ""
    row = f"Row {cells['first'][at] % ROW_SPAN}" if cells["rows"][at] == 1 else "One row"
    original = result.experience.cells.iloc[at]
    per_unit = original.get(SINGLE_ROW_SUMS[int(distances[:, at].argmax())], original["statistic"] / original["weight"])
    message = (
        f"{row}, of {segment_name(cells.keys, int(cells[SEGMENT][at]))}{when}, at "
        f"{figure(float(result.model.family.observation(per_unit)))} per unit, supplies {min(share, 1):.0%} of the "
        f"measured variance, and so lowers every segment's credibility. Check it. If it is a real large loss, "
        f"{result.model.settings.remedy('cap')}."
    )
    yield warning(Code.DOMINANT_ROW, result.model.settings.analysis or "Results", message)


@quietly
def _out_of_balance(result: AnalysisResult, columns: dict[str, Floats]) -> Iterator[Issue]:
    """Warn if the estimates do not add up to the data, or if a segment's size predicts its distance from its prior."""
    settings, family, where = (
        result.model.settings,
        result.posterior.family,
        result.model.settings.analysis or "Results",
    )
    names = ("sum_statistic", "sum_exposure", "estimate", "prior_estimate", "credibility", "exposure")
    used = (columns["sum_exposure"] > 0) & np.isfinite(
        columns["estimate"] + columns["prior_estimate"] + columns["credibility"]
    )
    statistic, weight, estimate, prior, credibility, exposure = (columns[name][used] for name in names)
    actual, priced = statistic.sum(), weight @ estimate
    if abs(priced - actual) > max(_OUT_OF_BALANCE * abs(actual), 2 * np.sqrt(weight @ family.variance(estimate))):
        message = (
            f"Exposure times estimate adds up to {priced / actual:.0%} of the actual total. Check for a few very "
            f"large values, or {settings.remedy('prior', 'buhlmann_straub')}, which balances."
        )
        yield warning(Code.OUT_OF_BALANCE, where, message)
    elif family.link == "log" and (times := credibility @ prior / (credibility @ (statistic / weight))) > _TOO_HEAVY:
        message = (
            f"The fitted prior's tail is so heavy that its mean is {figure(float(times), 2)} times "
            "that of the segments themselves, so thin segments are priced too high. To fit by moments instead, "
            f"{settings.remedy('prior', 'buhlmann_straub')}."
        )
        yield warning(Code.OUT_OF_BALANCE, where, message)
    if used.sum() < _FEWEST_FOR_SIZE or "log(exposure)" in map(canonical, settings.factors):
        return
    # The score test for a slope on log(exposure), with the larger of the model's variance and the observed one.
    precision = weight * (1 - credibility) / family.variance(prior)
    size = np.log(exposure) - precision @ np.log(exposure) / precision.sum()
    scores = precision * size * (statistic / weight - prior)
    score = scores.sum() / np.sqrt(max(precision @ size**2, scores @ scores - scores.sum() ** 2 / len(scores)))
    if 2 * special.ndtr(-abs(score)) < _SIZE_CHANCE and np.ptp(size) > _OUT_OF_BALANCE:
        remedy = (
            f"To allow for it, {settings.remedy('factors', 'log(exposure)')}"
            if family.takes_factors
            else "Give them peer groups of their own"
        )
        message = (
            f"Small segments run {'higher' if score < 0 else 'lower'} than large ones, beyond chance, so one prior "
            f"prices them too {'low' if score < 0 else 'high'}. {remedy}, unless exposure is itself the outcome, as "
            "with lifetimes."
        )
        yield warning(Code.OUT_OF_BALANCE, where, message)
