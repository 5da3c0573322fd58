"""The sentences that say what an analysis did."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbatch.core.evidence import Periods
from bayesbatch.core.settings import CONVENTIONS, Settings
from bayesbatch.core.wording import counted, figure
from bayesbatch.pipeline.inference.model import Model


@dataclass(frozen=True)
class Subject:
    """What an analysis is about, in its user's own words."""

    value: str
    exposure: str
    periods: Periods | None
    earlier: str = ""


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


def typed_prior_sentence(model: Model, table: pd.DataFrame) -> str:
    if model.table:
        return f"Priors come from {counted(len(model.table.rows), 'row')} of {model.table.name}."
    if model.methods:
        return ""
    weight = table["prior_tau"].iloc[0] if "prior_tau" in table else np.nan
    worth = f", which is worth {figure(weight)} units of exposure" if weight > 0 else ""
    return f"The prior was typed: {model.settings.prior}{worth}."


def period_notes(subject: Subject, settings: Settings) -> list[str]:
    notes = []
    if periods := subject.periods:
        first, *rest = periods.labels
        span = f", {first} to {rest[-1]}, stepping by the {periods.step}" if rest and periods.times is not None else ""
        notes.append(f"The data covers {counted(len(periods.labels), 'period')}{span if rest else f', {first}'}.")
        if settings.half_life:
            notes.append(
                f"Its weight halves every {figure(settings.half_life)} {periods.step}{'s' * (settings.half_life != 1)}."
            )
    if subject.earlier:
        notes.append(f"It includes the sums in {subject.earlier}. Reconciliation covers only the new rows.")
    return notes
