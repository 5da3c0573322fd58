"""The sentences that say what an analysis did."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbatch.core.settings import CONVENTIONS
from bayesbatch.core.wording import counted, figure, listed
from bayesbatch.pipeline.aggregation.sentences import counting_sentences
from bayesbatch.pipeline.inference.cap import cap_sentences
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.inference.update import AnalysisResult


@dataclass(frozen=True)
class Subject:
    """What an analysis is about, in its user's own words."""

    value: str
    exposure: str
    notes: tuple[str, ...] = ()
    """Sentences that say how the rows were prepared."""


def quantity_label(model: Model, subject: Subject) -> str:
    """What the estimate is, short enough for an axis."""
    if model.against_expected:
        return f"{'actual less expected' if model.family.link == 'identity' else 'actual-to-expected'} {subject.value}"
    if model.settings.standard_error:
        return subject.value
    label = model.family.quantity_label(model.quantity, subject.value, subject.exposure)
    return label.replace(" per unit of ", f" per {figure(per)} ") if (per := model.settings.per) else label


def model_sentence(model: Model, subject: Subject) -> str:
    family, settings = model.family, model.settings
    if settings.standard_error:
        return f"Family normal: each {subject.value} is a mean, with its standard error in {subject.exposure}."
    if family.single_observation:
        return f"Family {family.call}: each {subject.value} is a single observation."
    against = subject.exposure or "one unit for each row"
    if model.against_expected:
        sources = [
            settings.base_rate,
            listed(settings.standardise_by) and f"the mix of {listed(settings.standardise_by)}",
        ]
        against = f"what is expected from {listed([*filter(None, (subject.exposure, *sources))])}"
    return (
        f"Family {family.call}, for {subject.value} against {against}. Convention {model.convention}: "
        f"{CONVENTIONS[str(model.convention)]}."
    )


def prior_sentence(result: AnalysisResult, table: pd.DataFrame, subject: Subject) -> str:
    """Where the priors came from, and how much data they are worth."""
    model, sentences, units = result.model, [], "units of exposure"
    if model.against_expected:
        units = (
            f"expected {subject.value}"
            if model.family.link == "log" and model.family.counts
            else subject.exposure or "rows"
        )
    per = 1.0 if model.against_expected else model.settings.per or 1.0
    if model.table:
        sentences.append(f"Priors come from {counted(len(model.table.rows), 'row')} of {model.table.name}.")
    elif not model.estimators:
        weight = table["prior_tau"].iloc[0] if "prior_tau" in table else np.nan
        worth = f", which is worth {figure(weight * per)} {units}" if weight > 0 else ""
        sentences.append(f"The prior was typed: {model.settings.prior}{worth}.")
    for estimator, each in result.fits.items():
        # The sums were divided by the dispersion, so the prior is worth that much more of the user's own exposure.
        weights = each.fit.table["prior_weight"] * (result.dispersion.factor or 1) * per
        sentences.append(
            estimator.describe(
                each.fit.table.assign(prior_weight=weights), listed(model.peer_columns(result.experience)), units
            )
        )
    return " ".join(dict.fromkeys(sentences))


def notes(result: AnalysisResult, subject: Subject) -> Iterator[str]:
    """Further sentences for a summary: the periods and their step, decay, dispersion, and what intervals allow for."""
    settings = result.model.settings
    yield from subject.notes
    yield from counting_sentences(result.experience, settings, subject.exposure)
    yield from cap_sentences(result.experience, settings)
    if periods := result.experience.periods:
        first, *rest = periods.labels
        span = f", {first} to {rest[-1]}, stepping by the {periods.step}" if rest and periods.times is not None else ""
        yield f"The data covers {counted(len(periods.labels), 'period')}{span if rest else f', {first}'}."
        if half_life := settings.half_life:
            yield f"Its weight halves every {figure(half_life)} {periods.step}{'s' * (half_life != 1)}."
    if settings.previous:
        yield f"It includes the sums in {Path(settings.previous).name}. Reconciliation covers only the new rows."
    yield from _dispersion_notes(result)
    if result.fits and settings.prior_uncertainty:
        yield "Intervals allow for the uncertainty in the fitted prior."
    elif result.fits:
        yield "Intervals take the fitted prior as known, so they are too narrow where segments are few."


def _dispersion_notes(result: AnalysisResult) -> Iterator[str]:
    model, dispersion, ratio = result.model, result.dispersion, result.dispersion.measured
    sources = {"line": "about each segment's own line", "segment": "about the rating factors"}
    source = sources.get(ratio.between, f"between each segment's {ratio.between}s")
    if model.family.estimates_variance:
        ((name, value),) = dispersion.family.arguments.items()
        yield f"The {name} of one unit of exposure was measured at {figure(float(value))}, {source}."
    elif ratio.freedom and model.settings.dispersion is None:
        outcome = "which is allowed for" if dispersion.overdispersed else "so no adjustment was made"
        yield f"Dispersion {source} measured {figure(ratio.value, 3)}, {outcome}."
    if model.settings.dispersion not in (None, 1):
        yield f"Both sums were divided by the given dispersion of {figure(model.settings.dispersion or 1)}."
    if (levels := dispersion.levels) and model.takes_period_levels:
        yield "Each period's level was taken out, so estimates are at the average level."
        if model.settings.next_exposure != "" and (effect := levels.forecast(follow=True)[0]):
            words = f"{np.exp(effect):.1%} of" if levels.are_multiples else f"{effect:+,.4g} from"
            yield f"Predictions are at next year's level, which is put at {words} the average."
