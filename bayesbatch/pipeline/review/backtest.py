"""Predicts each of the last few periods from those before it, and scores the predictions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import PERIOD, Experience, Periods
from bayesbatch.core.issues import Code, InputError, refusal
from bayesbatch.core.wording import counted, figure, listed
from bayesbatch.empirical_bayes.factors.base_rates import as_total, base_probability
from bayesbatch.numerics.groups import quotient
from bayesbatch.numerics.special import quietly
from bayesbatch.pipeline.inference.cap import with_excess_spread
from bayesbatch.pipeline.inference.case_mix import adjust_for_case_mix
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.inference.update import infer

_HALF_LIVES = (8.0, 4.0, 2.0, 1.0)
_LARGEST_SHARE = 0.2
_MATERIAL_BIAS = 0.05
_UNLIKELY = 0.025
"""The one-sided chance below which a bias, or a shortfall in coverage, is not put down to luck."""


def backtest(model: Model, experience: Experience, holdout: int) -> tuple[pd.DataFrame, list[str]]:
    """The Backtest table, and sentences that say what it shows."""
    periods = experience.periods
    assert periods
    if holdout >= (count := len(periods.labels)):
        message = f"The data has {counted(count, 'period')}, too few to hold out {holdout} and still learn."
        raise refusal(Code.BAD_SETTING, "holdout", message)
    trials = [_trial(model, experience, periods, held) for held in range(count - holdout, count)]
    candidates = {each: pd.concat([trial[each] for trial in trials], ignore_index=True) for each in trials[0]}
    scored = pd.Series(np.isfinite([cells["predicted"] for cells in candidates.values()]).all(axis=0), dtype=bool)
    if not scored.any():
        message = "No held-out cell can be predicted: a segment needs earlier data, and a posterior with a mean."
        raise refusal(Code.NO_DATA, model.settings.analysis or "backtest", message)
    table = pd.DataFrame(
        {"method": method, "half_life": half_life or np.nan, **_scores(model, cells[scored])}
        for (method, half_life), cells in candidates.items()
    )
    own = candidates["posterior", model.settings.half_life][scored]
    opening = (
        f"Held out {listed(periods.labels[-holdout:], most=6)}: {counted(len(own), 'cell')}, each predicted from "
        "the periods before it."
    )
    verdict = [opening, *_verdict(table, own, model)]
    return table.replace([np.inf, -np.inf], np.nan), verdict


def _trial(
    model: Model, experience: Experience, periods: Periods, held: int
) -> dict[tuple[str, float | None], pd.DataFrame]:
    """For each method and half-life, the cells of one held-out period whose segment has earlier data.

    The columns are `actual`, `weight`, whether the segment is among the `largest` so far, the `predicted` total, and
    `covered`: 1 if its interval holds the actual total, 0 if not, and NaN if there is no interval.
    """
    assert periods.times is not None
    settings, experience = model.settings, adjust_for_case_mix(model, experience, experience[PERIOD] < held).experience
    before = Periods(periods.labels[:held], periods.times[:held], periods.step)
    earlier = with_excess_spread(replace(experience.where(experience[PERIOD] < held), periods=before))
    known, future = earlier.totals, (held_out := experience.where(experience[PERIOD] == held)).totals
    tested = (future["weight"] > 0) & (known["weight"] > 0)
    actual, weight, size = future["actual"][tested], future["weight"][tested], known["weight"][tested]
    own, unit = known["statistic" if model.against_expected else "actual"], np.ones(len(earlier))
    if (probability := base_probability(experience)) is not None:  # Binomial trials were restated.
        weight, unit = future["exposure"][tested], probability

    def total(statistic: Floats) -> Floats:
        return as_total(model.family, held_out, statistic, future["weight"])[tested]

    largest = pd.Series(size).rank(method="max", pct=True) > 1 - _LARGEST_SHARE
    cells = pd.DataFrame({"actual": actual, "weight": weight, "largest": largest, "covered": np.nan})
    found: dict[tuple[str, float | None], pd.DataFrame] = {
        ("observed", None): cells.assign(predicted=total(future["weight"] * quotient(own, known["weight"]))),
        ("pooled", None): cells.assign(
            predicted=total(future["weight"] * unit * own.sum() / (known["weight"] @ unit or 1))
        ),
    }
    for half_life in dict.fromkeys([None, *_HALF_LIVES, settings.half_life]):
        decayed = replace(model, settings=replace(settings, half_life=half_life))
        try:
            result = infer(decayed, earlier, periods.times[held] - periods.times[held - 1])
            prediction = result.posterior.predict(np.where(tested, future["weight"], np.nan), settings.level)
        except InputError as error:
            context = f"With only the periods before {periods.labels[held]}: "
            raise InputError(*(replace(each, message=context + each.message) for each in error.problems)) from None
        mean, lower, upper = map(total, prediction)
        slack = 1e-9 * np.abs(actual)
        covered = np.where(np.isnan(lower + upper), np.nan, (lower <= actual + slack) & (actual - slack <= upper))
        found["posterior", half_life] = cells.assign(predicted=mean, covered=covered)
    return found


@quietly
def _scores(model: Model, cells: pd.DataFrame) -> dict[str, float]:
    actual, weight, predicted = (cells[name].to_numpy() for name in ("actual", "weight", "predicted"))
    # A measured shape or variance differs between trials, and would only rescale the deviance.
    family = model.family.with_variance(1.0) if model.family.estimates_variance else model.family
    return {
        "squared_error": np.average(((actual - predicted) / weight) ** 2, weights=weight),
        "deviance": family.deviance(actual, weight, predicted / weight).sum(),
        "actual_to_predicted": actual.sum() / predicted.sum(),
        "coverage": cells["covered"].mean(),
    }


def _verdict(table: pd.DataFrame, own: pd.DataFrame, model: Model) -> Iterator[str]:
    """Sentences on the scores, and on the `own` cells of the posterior with the user's half-life."""
    error = _scores(model, own)["squared_error"]
    for method, meaning in (("observed", "each segment's own record"), ("pooled", "one value for all")):
        rival = table.loc[table["method"] == method, "squared_error"].iloc[0]
        is_tie = np.isclose(error, rival, rtol=1e-9, atol=0)
        outcome = "tied with" if is_tie else "beat" if error < rival else "did not beat"
        yield f"The posterior {outcome} {method} ({meaning}): squared error {figure(error)} against {figure(rival)}."
    yield _bias(own)
    yield _coverage(own.dropna(subset="covered"), model.settings.level)
    best = table[table["method"] == "posterior"].sort_values("squared_error", kind="stable").iloc[0]
    if best["squared_error"] < 0.95 * error:
        decay = f"a half-life of {figure(best['half_life'])}" if best["half_life"] > 0 else "no decay"
        yield f"The error was lower with {decay}. That is not chosen for you, as a few periods can flatter a choice."
    if infinite := list(dict.fromkeys(table.loc[np.isinf(table["deviance"]), "method"])):
        yield (
            f"The deviance of {listed(infinite)} is infinite, and left blank: something happened that "
            f"was predicted to be impossible."
        )


def _bias(cells: pd.DataFrame) -> str:
    """Whether the predictions were too high or too low in total, by a t test on the cells' errors."""
    actual, predicted = cells["actual"].sum(), cells["predicted"].sum()
    errors = cells["actual"] - cells["predicted"]
    found = f"the actual total was {figure(actual)} against {figure(predicted)} predicted"
    if actual >= 0 and predicted > 0:
        found += f", a ratio of {actual / predicted:.2f}"
    if abs(actual - predicted) <= _MATERIAL_BIAS * abs(predicted):
        return f"Its predictions showed little bias: {found}."
    direction = "high" if predicted > actual else "low"
    if abs(errors.mean()) > special.stdtrit(len(errors) - 1, 1 - _UNLIKELY) * errors.sem():
        return f"Its predictions were biased {direction}: {found}."
    return f"Its predictions ran {direction}, by a bias that chance could explain: {found}."


def _coverage(cells: pd.DataFrame, level: float) -> str:
    """Whether the intervals held, for all cells and for the largest segments', by an exact binomial test."""
    if not len(cells):
        return "This model gives no interval for these predictions, so coverage was not measured."
    every, largest = cells["covered"], cells.loc[cells["largest"], "covered"]
    held, held_for_largest = (special.bdtr(each.sum(), len(each), level) >= _UNLIKELY for each in (every, largest))
    outcome = "did not hold" if not held else "held" if held_for_largest else "did not hold for the largest segments"
    among = f", and {largest.mean():.0%} of the {len(largest):,} in the largest fifth of segments" * bool(len(largest))
    return f"Its {figure(100 * level)}% intervals {outcome}: they covered {every.mean():.0%} of the cells{among}."
