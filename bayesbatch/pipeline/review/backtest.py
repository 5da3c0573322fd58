"""Predicts each of the last few periods from those before it, and scores the predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import PERIOD, Experience, Periods
from bayesbatch.core.issues import Code, InputError, refusal
from bayesbatch.core.wording import counted, figure, listed
from bayesbatch.pipeline.inference.case_mix import standardised
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.inference.update import infer

_HALF_LIVES = (8.0, 4.0, 2.0, 1.0)
Candidate = tuple[str, float | None]
"""A method, and its half-life."""


@dataclass(frozen=True)
class _Trial:
    """Held-out cells whose segment has earlier data, with each candidate's prediction per unit."""

    actual: Floats
    weight: Floats
    predicted: dict[Candidate, Floats]
    covered: dict[Candidate, Floats]


def backtest(model: Model, experience: Experience, holdout: int) -> tuple[pd.DataFrame, list[str]]:
    """The Backtest table, and sentences that say what it shows."""
    periods = experience.periods
    assert periods
    if holdout >= len(periods.labels):
        message = (
            f"The data has {counted(len(periods.labels), 'period')}, too few to hold out {holdout} and still learn."
        )
        raise refusal(Code.BAD_SETTING, "holdout", message)
    trials = [
        _trial(model, experience, periods, at) for at in range(len(periods.labels) - holdout, len(periods.labels))
    ]
    predicted = {each: np.concatenate([trial.predicted[each] for trial in trials]) for each in trials[0].predicted}
    scored = np.isfinite(list(predicted.values())).all(axis=0)
    if not scored.any():
        message = "No held-out cell can be predicted: a segment needs earlier data, and a posterior with a mean."
        raise refusal(Code.NO_DATA, model.settings.analysis or "backtest", message)
    actual, weight = (
        np.concatenate([getattr(trial, name) for trial in trials])[scored] for name in ("actual", "weight")
    )
    rows = []
    with np.errstate(all="ignore"):
        for each, per_unit in ((each, values[scored]) for each, values in predicted.items()):
            covered = (
                np.concatenate([trial.covered[each] for trial in trials])[scored]
                if each in trials[0].covered
                else np.nan
            )
            rows.append(
                {
                    "method": each[0],
                    "half_life": each[1] or np.nan,
                    "squared_error": np.average((actual / weight - per_unit) ** 2, weights=weight),
                    "deviance": model.family.deviance(actual, weight, per_unit).sum(),
                    "actual_to_predicted": actual.sum() / (per_unit * weight).sum(),
                    "coverage": pd.Series(covered).mean(),
                }
            )
    table = pd.DataFrame(rows)
    verdict = list(_verdict(table, model, periods.labels[-holdout:], len(actual)))
    return table.replace([np.inf, -np.inf], np.nan), verdict


def _trial(model: Model, experience: Experience, periods: Periods, held: int) -> _Trial:
    assert periods.times is not None
    settings, experience = model.settings, standardised(experience, experience[PERIOD] < held)
    before = Periods(periods.labels[:held], periods.times[:held], periods.step)
    earlier = replace(experience.where(experience[PERIOD] < held), periods=before)
    known, future = earlier.totals, experience.where(experience[PERIOD] == held).totals
    weight, actual = future["weight"], future["actual"]
    tested = (weight > 0) & (known["weight"] > 0)
    exposure = np.where(tested, weight, np.nan)
    predicted: dict[Candidate, Floats] = {
        ("observed", None): known["actual"][tested] / known["weight"][tested],
        ("pooled", None): np.repeat(known["actual"].sum() / (known["weight"].sum() or 1), tested.sum()),
    }
    covered: dict[Candidate, Floats] = {}
    for half_life in dict.fromkeys([None, *_HALF_LIVES, settings.half_life]):
        decayed = replace(model, settings=replace(settings, half_life=half_life))
        try:
            result = infer(decayed, earlier, periods.times[held] - periods.times[held - 1])
            prediction = result.posterior.predict(exposure, settings.level)
        except InputError as error:
            context = f"With only the periods before {periods.labels[held]}: "
            raise InputError(*(replace(each, message=context + each.message) for each in error.problems)) from None
        predicted["posterior", half_life] = (prediction.mean / exposure)[tested]
        slack = 1e-9 * np.abs(actual)
        inside = (prediction.lower <= actual + slack) & (actual - slack <= prediction.upper)
        covered["posterior", half_life] = np.where(np.isnan(prediction.lower + prediction.upper), np.nan, inside)[
            tested
        ]
    return _Trial(actual[tested], weight[tested], predicted, covered)


def _verdict(table: pd.DataFrame, model: Model, held_out: tuple[str, ...], cells: int) -> Iterator[str]:
    settings = model.settings
    posteriors = table[table["method"] == "posterior"]
    own = posteriors[posteriors["half_life"].fillna(0) == (settings.half_life or 0)].iloc[0]
    yield f"Held out {listed(held_out, most=6)}: {counted(cells, 'cell')}, each predicted from the periods before it."
    for method, meaning in (("observed", "each segment's own record"), ("pooled", "one value for all")):
        rival = table.loc[table["method"] == method, "squared_error"].iloc[0]
        outcome = (
            "tied with"
            if np.isclose(own["squared_error"], rival, rtol=1e-9, atol=0)
            else "beat"
            if own["squared_error"] < rival
            else "did not beat"
        )
        yield (
            f"The posterior {outcome} {method} ({meaning}): squared error "
            f"{figure(own['squared_error'])} against {figure(rival)}."
        )
    chance = 2 * (settings.level * (1 - settings.level) / cells) ** 0.5
    held = "held" if own["coverage"] >= settings.level - chance else "did not hold"
    if np.isnan(own["coverage"]):
        yield "This model gives no interval for these predictions, so coverage was not measured."
    else:
        yield f"Its {figure(100 * settings.level)}% intervals {held}: they covered {own['coverage']:.0%} of the cells."
    best = posteriors.iloc[int(posteriors["squared_error"].argmin())]
    if best["squared_error"] < 0.95 * own["squared_error"]:
        decay = f"a half-life of {figure(best['half_life'])}" if best["half_life"] > 0 else "no decay"
        yield (
            f"The error was lower with {decay}, but a few periods can flatter a choice. Nothing has "
            f"been chosen for you."
        )
    if infinite := list(dict.fromkeys(table.loc[np.isinf(table["deviance"]), "method"])):
        yield (
            f"The deviance of {listed(infinite)} is infinite, and left blank: something happened that "
            f"was predicted to be impossible."
        )
