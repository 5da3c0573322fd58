"""The sentences that say what an analysis did."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbatch.core.settings import CONVENTIONS
from bayesbatch.core.wording import counted, figure, listed
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.inference.update import AnalysisResult


@dataclass(frozen=True)
class Subject:
    """What an analysis is about, in its user's own words."""

    value: str
    exposure: str
    notes: tuple[str, ...] = ()
    """Sentences that say how the rows were prepared."""


def model_sentence(model: Model, subject: Subject) -> str:
    family, settings = model.family, model.settings
    if settings.standard_error:
        return f"Family normal: each {subject.value} is a mean, with its standard error in {subject.exposure}."
    if family.single_observation:
        return f"Family {family.call}: each {subject.value} is a single observation."
    against = subject.exposure or "one unit for each row"
    if settings.base_rate or settings.standardise_by:
        against += f" × {settings.base_rate or 'the pooled rate by ' + ', '.join(settings.standardise_by)}"
    return (
        f"Family {family.call}, for {subject.value} against {against}. Convention {model.convention}: "
        f"{CONVENTIONS[str(model.convention)]}."
    )


def prior_sentence(result: AnalysisResult, table: pd.DataFrame) -> str:
    """Where the priors came from, and how much exposure they are worth."""
    model, sentences = result.model, []
    if model.table:
        sentences.append(f"Priors come from {counted(len(model.table.rows), 'row')} of {model.table.name}.")
    elif not model.estimators:
        weight = table["prior_tau"].iloc[0] if "prior_tau" in table else np.nan
        worth = f", which is worth {figure(weight)} units of exposure" if weight > 0 else ""
        sentences.append(f"The prior was typed: {model.settings.prior}{worth}.")
    for estimator, each in result.fits.items():
        # The sums were divided by the dispersion, so the prior is worth that much more of the user's own exposure.
        rows = each.fit.table.assign(prior_weight=each.fit.table["prior_weight"] * (result.dispersion.factor or 1))
        sentences.append(estimator.describe(rows, listed(model.peer_columns), "units of exposure"))
    return " ".join(dict.fromkeys(sentences))


def notes(result: AnalysisResult) -> Iterator[str]:
    """Further sentences for a summary: the periods and their step, decay, dispersion, and what intervals allow for."""
    settings = result.model.settings
    if periods := result.experience.periods:
        first, *rest = periods.labels
        span = f", {first} to {rest[-1]}, stepping by the {periods.step}" if rest and periods.times is not None else ""
        yield f"The data covers {counted(len(periods.labels), 'period')}{span if rest else f', {first}'}."
        if half_life := settings.half_life:
            yield f"Its weight halves every {figure(half_life)} {periods.step}{'s' * (half_life != 1)}."
    if settings.previous:
        yield f"It includes the sums in {Path(settings.previous).name}. Reconciliation covers only the new rows."
    yield from result.dispersion.notes
    if result.fits and settings.prior_uncertainty:
        yield "Intervals allow for the uncertainty in the fitted prior."
    elif result.fits:
        yield "Intervals take the fitted prior as known, so they are too narrow where segments are few."
