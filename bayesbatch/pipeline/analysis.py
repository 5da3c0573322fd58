"""Puts one analysis together: its priors, its inference, and the table and sentences that report them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.columns import Flag, declared, in_order
from bayesbatch.core.evidence import Periods, segment_names
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.labels import TEXT
from bayesbatch.core.result import Analysis
from bayesbatch.core.settings import CONVENTIONS, Settings
from bayesbatch.core.wording import counted, figure
from bayesbatch.families import Family
from bayesbatch.pipeline.assignment import assign_priors
from bayesbatch.pipeline.flags import flag_column, flag_warnings
from bayesbatch.pipeline.inference import infer
from bayesbatch.pipeline.keys import locate_rows
from bayesbatch.pipeline.model import Model
from bayesbatch.pipeline.segments import Segments
from bayesbatch.pipeline.sums import ROW_SPAN


@dataclass(frozen=True)
class Subject:
    """What an analysis is about, in its user's own words."""

    value: str
    exposure: str
    periods: Periods | None
    earlier: str = ""


def analyse(
    model: Model, segments: Segments, subject: Subject, next_exposure: Floats | None, issues: list[Issue]
) -> tuple[Analysis, pd.DataFrame]:
    """The analysis, and its rows of the Prior fit table."""
    settings, family, sums = model.settings, model.family, segments.sums
    assignment = assign_priors(model, segments.keys)
    inference = infer(family, segments.evidence(), assignment.groups, settings)
    columns = {
        **inference.columns(),
        "exposure": sums["exposure"],
        "actual": sums["actual"],
        "convention": pa.repeat(pa.scalar(model.convention, TEXT), len(sums)),
        "rows": sums["rows"],
        "first_row": pd.arrays.IntegerArray(sums["first"] % ROW_SPAN, sums["rows"] == 0),
        "prior_source": assignment.source.series(),
    }
    if next_exposure is not None:
        predicted = inference.predict(next_exposure)
        columns |= {"next_exposure": next_exposure, "predicted": predicted.mean}
        columns |= {"predicted_lower": predicted.lower, "predicted_upper": predicted.upper}
    issues += inference.issues
    table = _table(segments.keys, columns, inference.flags(), settings, issues)
    analysis = Analysis(
        settings,
        table,
        family.quantity_label(settings.quantity, subject.value, subject.exposure),
        _model_sentence(model, subject),
        " ".join(filter(None, [_typed_prior_sentence(model, table), inference.prior_sentence])),
        (*_period_notes(subject, settings), *inference.notes),
        inference.levels,
        curves=inference,
    )
    return analysis, inference.prior_fit


def multiply(settings: Settings, parts: list[tuple[Analysis, Family]], issues: list[Issue]) -> Analysis:
    """The product of two analyses that have the same segments."""
    from bayesbatch.pipeline.product import Factor, product

    (first, _), (second, _) = parts
    keys = first.table[list(settings.segment)]
    at = locate_rows(keys, second.table.iloc[:, : len(settings.segment)], settings.match_case)
    tables = first.table, second.table.iloc[at].reset_index(drop=True)
    factors = [Factor.of(family, part.settings, table) for (part, family), table in zip(parts, tables, strict=True)]
    columns, flags = product(*factors, settings)
    table = _table(keys, {"exposure": first.table["exposure"], **columns}, flags, settings, issues)
    model = f"The product of {first.sheet} and {second.sheet}, segment by segment, taken to be independent."
    return Analysis(settings, table, f"{first.sheet} × {second.sheet}", model, "Each of the two has its own prior.")


def _table(
    keys: pd.DataFrame,
    columns: Mapping[str, object],
    flags: Mapping[Flag, Bools],
    settings: Settings,
    issues: list[Issue],
) -> pd.DataFrame:
    where = settings.analysis or "Results"
    columns = {**columns, "flags": flag_column(flags, len(keys))}
    shown = {
        name: _as_text(columns[name]) if (each := declared(name)) and each.scale == "text" else columns[name]
        for name in in_order(columns)
    }
    table = pd.DataFrame({**{name: keys[name] for name in keys.columns}, **shown}, keys.index, copy=False)
    issues += flag_warnings(flags, keys, where)
    if (
        "posterior_proper" in table
        and (unknown := (table["posterior_proper"] == "unknown").to_numpy()).any()
        and settings.family.count("(")
    ):
        names = segment_names(keys, np.flatnonzero(unknown))
        message = f"It cannot be settled whether the posterior of {names} is a distribution, so it has no estimate."
        issues.append(warning(Code.UNKNOWN_PROPRIETY, where, message))
    return table


def _as_text(column: object) -> object:
    return pd.array(pa.array(column).cast(TEXT), dtype="str")


def _model_sentence(model: Model, subject: Subject) -> str:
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


def _typed_prior_sentence(model: Model, table: pd.DataFrame) -> str:
    if model.table:
        return f"Priors come from {counted(len(model.table.rows), 'row')} of {model.table.name}."
    if model.methods:
        return ""
    weight = table["prior_tau"].iloc[0] if "prior_tau" in table else np.nan
    worth = f", which is worth {figure(weight)} units of exposure" if weight > 0 else ""
    return f"The prior was typed: {model.settings.prior}{worth}."


def _period_notes(subject: Subject, settings: Settings) -> list[str]:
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
