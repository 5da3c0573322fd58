"""Puts one analysis together: its priors, its inference, and the table that reports them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.columns import Flag, declared, in_order
from bayesbatch.core.evidence import segment_names
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.keys import locate_rows
from bayesbatch.core.labels import TEXT
from bayesbatch.core.settings import Settings
from bayesbatch.families import Family
from bayesbatch.pipeline.aggregation.accumulator import ROW_SPAN
from bayesbatch.pipeline.aggregation.combining import Segments
from bayesbatch.pipeline.inference.assignment import assign_priors
from bayesbatch.pipeline.inference.description import Subject, model_sentence, period_notes, typed_prior_sentence
from bayesbatch.pipeline.inference.flags import flag_column, flag_warnings
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.inference.product import Factor, product
from bayesbatch.pipeline.inference.update import infer
from bayesbatch.pipeline.result import Analysis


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
        blank = np.isnan(predicted.mean + predicted.lower + predicted.upper) & ~np.isnan(
            next_exposure + columns["upper"]
        )
        if len(lacking := np.flatnonzero(blank)):
            names = segment_names(segments.keys, lacking)
            message = f"For {names}, this model has no mean or no interval for the next total, so that is left blank."
            issues.append(warning(Code.NEXT_EXPOSURE, settings.origin("next_exposure"), message))
    issues += inference.issues
    table = _table(segments.keys, columns, inference.flags(), settings, issues)
    if family.quantities and len(unknown := np.flatnonzero(table["posterior_proper"] == "unknown")):
        names = segment_names(segments.keys, unknown)
        message = f"It cannot be settled whether the posterior of {names} is a distribution, so it has no estimate."
        issues.append(warning(Code.UNKNOWN_PROPRIETY, settings.analysis or "Results", message))
    analysis = Analysis(
        settings,
        table,
        family.quantity_label(settings.quantity, subject.value, subject.exposure),
        model_sentence(model, subject),
        " ".join(filter(None, [typed_prior_sentence(model, table), inference.prior_sentence])),
        (*period_notes(subject, settings), *inference.notes),
        inference.levels,
        curves=inference,
    )
    return analysis, inference.prior_fit


def multiply(settings: Settings, parts: list[tuple[Analysis, Family]], issues: list[Issue]) -> Analysis:
    """The product of two analyses that have the same segments."""
    (first, _), (second, _) = parts
    keys = first.table[list(settings.segment)]
    at = locate_rows(keys, second.table.iloc[:, : len(settings.segment)], settings.match_case)
    tables = first.table, second.table.iloc[at].reset_index(drop=True)
    factors = [Factor.of(family, part.settings, table) for (part, family), table in zip(parts, tables, strict=True)]
    columns, flags = product(factors[0], factors[1], settings)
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
    columns = {**columns, "flags": flag_column(flags, len(keys))}
    shown = {
        name: _as_text(columns[name]) if (each := declared(name)) and each.scale == "text" else columns[name]
        for name in in_order(columns)
    }
    table = pd.DataFrame({**{name: keys[name] for name in keys.columns}, **shown}, keys.index, copy=False)
    issues += flag_warnings(flags, keys, settings.analysis or "Results")
    return table


def _as_text(column: object) -> object:
    return pd.array(pa.array(column).cast(TEXT), dtype="str")
