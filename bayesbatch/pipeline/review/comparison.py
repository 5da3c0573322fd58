"""Sets a result beside an earlier one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats
from bayesbatch.core.columns import declared, in_order
from bayesbatch.core.experience import Experience, segment_name
from bayesbatch.core.issues import Code, Issue, refusal
from bayesbatch.core.keys import locate_rows
from bayesbatch.core.record import StoredAnalysis
from bayesbatch.core.setting_values import text
from bayesbatch.core.wording import canonical, counted
from bayesbatch.empirical_bayes.factors.base_rates import expected_total
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.special import finite_or_blank
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.combining import combine
from bayesbatch.pipeline.inference.update import AnalysisResult
from bayesbatch.pipeline.result import Analysis, Comparison

SEGMENTS = ""
"""Among the differences by column, the key of a difference in the rows themselves."""
_AGREEMENT = 1e-9


def _same_keys(analysis: Analysis, earlier: StoredAnalysis) -> pd.DataFrame:
    """The earlier keys, under this analysis's column names and in their order."""
    names, known = analysis.settings.segment, {canonical(name): name for name in earlier.keys.columns}
    if {canonical(name) for name in names} != set(known):
        message = (
            f"Its key columns are {text(list(earlier.keys)) or 'none'}, and this run's are {text(names) or 'none'}, "
            "so their segments cannot be compared."
        )
        raise refusal(Code.CONFLICTING_SETTINGS, earlier.where, message)
    return pd.DataFrame({name: earlier.keys[known[canonical(name)]] for name in names}, earlier.keys.index)


def other_scale(analysis: Analysis, earlier: StoredAnalysis) -> str:
    """What the earlier estimates are, if they are not of the same thing, in the same units, as this analysis's."""
    now, then = analysis.settings, earlier.record.as_settings("")
    was_relative, is_relative = (bool(each.base_rate or each.standardise_by) for each in (then, now))
    if analysis.result:
        model, quantity = analysis.result.model, canonical(earlier.record.settings.get("quantity", ""))
        if quantity in model.family.quantities and quantity != model.quantity:
            return f"of the {quantity}"
        if was_relative != is_relative:
            return "against expected" if was_relative else "plain values"
        if is_relative and model.family.link != "identity":
            return ""
    per = earlier.record.settings.get("per") or "1"
    return f"per {per} of exposure" if per != text(now.per or 1) else ""


def compared(
    analysis: Analysis, earlier: StoredAnalysis, file_name: str, added: Sequence[AggregatedTable] = ()
) -> Analysis:
    """The analysis with `previous_estimate` and `change`, and with the segments that came and went.

    The tables that were `added` to the earlier result give `new_actual` and `new_expected`.
    """
    names = list(analysis.settings.segment)
    keys, before = analysis.table[names], _same_keys(analysis, earlier)
    at = locate_rows(keys, before, analysis.settings.match_case)
    previous = np.append(earlier.table["estimate"].to_numpy(), np.nan)[at]
    table = analysis.table.assign(previous_estimate=previous, change=analysis.table["estimate"] - previous)
    if added and analysis.result:
        table = table.assign(**_new_data(analysis.result, combine(added, analysis.settings, []), previous))
    gone = np.setdiff1d(np.arange(len(before)), at)
    comparison = Comparison(file_name, keys[at < 0].reset_index(drop=True), before.iloc[gone].reset_index(drop=True))
    labels = [name for name in table.columns if name in names or not declared(name)]
    return replace(analysis, table=table[[*labels, *in_order(table.columns.drop(labels))]], comparison=comparison)


def _new_data(result: AnalysisResult, new: Experience, previous: Floats) -> dict[str, Floats]:
    """Each segment's total in the new data, and the total that its previous estimate expected of that exposure."""
    family, quantity = result.posterior.family, result.posterior.quantity
    at = locate_rows(result.experience.keys, new.keys, result.model.settings.match_case)
    actual, weight = (np.append(new.totals[name], 0.0)[at] for name in ("actual", "weight"))
    # A rate gives a mean only with the shape of its own run, and a measured shape has since been measured again.
    if not family.mean or (quantity != family.mean and family != result.model.family):
        return {"new_actual": actual}
    mean = previous if quantity == family.mean else family.mean.forward(quantity.inverse(Point(previous))).value
    expected = mean * weight
    if result.model.against_expected:
        at_base = np.append(expected_total(new), 0.0)[at]
        expected = expected + at_base if family.link == "identity" else mean * at_base
    return {"new_actual": actual, "new_expected": finite_or_blank(expected)}


def changed_rows(analysis: Analysis, stored: StoredAnalysis) -> dict[str, Issue]:
    """How a stored table differs from the same analysis run again, by column."""
    keys = analysis.table[list(analysis.settings.segment)]
    at = locate_rows(keys, _same_keys(analysis, stored), analysis.settings.match_case)
    issues = {}
    found = np.flatnonzero(at >= 0)
    if len(found) < len(keys) or len(found) < len(stored.keys):
        message = (
            f"The sheet has {counted(len(stored.keys), 'segment')} and the new run {len(keys):,}, with "
            f"{len(found):,} in both."
        )
        issues[SEGMENTS] = Issue(Code.NUMBER_CHANGED, stored.where, message)
    fresh = analysis.table.drop(columns=list(keys)).iloc[found]
    return issues | changed_figures(fresh, stored.table.iloc[at[found]], keys.iloc[found], stored.where)


def changed_figures(fresh: pd.DataFrame, stored: pd.DataFrame, names: pd.DataFrame, where: str) -> dict[str, Issue]:
    """The columns in which two tables of the same rows differ, each with an example."""
    if len(fresh) != len(stored):
        message = f"The sheet has {counted(len(stored), 'row')}, and the new run {len(fresh):,}."
        return {SEGMENTS: Issue(Code.NUMBER_CHANGED, where, message)}
    issues = {}
    for name in fresh.columns:
        if name not in stored:
            issues[name] = Issue(Code.NUMBER_CHANGED, where, f"The sheet has no column {name}.")
            continue
        if pd.api.types.is_numeric_dtype(stored[name]):
            now, then = (table[name].to_numpy(float, na_value=np.nan) for table in (fresh, stored))
            differs = ~np.isclose(now, then, rtol=_AGREEMENT, atol=0, equal_nan=True)
        else:
            now, then = (table[name].astype("str").fillna("").to_numpy() for table in (fresh, stored))
            differs = now != then
        if differs.any():
            row = int(differs.argmax())
            was, is_now = ("blank" if pd.isna(each) or each == "" else text(each) for each in (then[row], now[row]))
            message = (
                f"{name} differs in {counted(int(differs.sum()), 'row')}. "
                f"For {segment_name(names, row)} the sheet has {was}, and the new run {is_now}."
            )
            issues[name] = Issue(Code.NUMBER_CHANGED, where, message)
    return issues
