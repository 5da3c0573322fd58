"""Adds new data to an earlier result, wherever that gives the same numbers as one run on all the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesbatch.core import setting_values
from bayesbatch.core.experience import PERIOD, ROW_SPAN, Experience, Periods
from bayesbatch.core.issues import Code, InputError, Issue, refusal, stop_on_errors
from bayesbatch.core.keys import key_columns
from bayesbatch.core.labels import Labels
from bayesbatch.core.record import StoredAnalysis
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import canonical, listed
from bayesbatch.families import parse_family
from bayesbatch.pipeline.aggregation.accumulator import Sums, key_names
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.checksums import data_digest, require_unedited
from bayesbatch.pipeline.aggregation.combining import combine
from bayesbatch.pipeline.aggregation.periods import PeriodError, repeated, timeline
from bayesbatch.pipeline.inference.model import Model

_REMEDY = "Run the whole history with --combine, and give the earlier result as compare_with."


def require_same_model(model: Model, earlier: StoredAnalysis) -> None:
    """Refuse settings under which the earlier sums would mean something else, or would not be enough."""
    then, now = earlier.record.as_settings(""), model.settings
    compared = {
        "family": [parse_family(each.family, earlier.where).call for each in (then, now)],
        "segment": [setting_values.text([canonical(name) for name in each.segment]) or "none" for each in (then, now)],
        "half_life": [setting_values.text(each.half_life) or "none" for each in (then, now)],
        "match_case": [setting_values.text(each.match_case) for each in (then, now)],
    } | {
        name: ["set" if getattr(each, name) else "not set" for each in (then, now)]
        for name in ("base_rate", "standard_error", "standardise_by")
    }
    stop_on_errors(
        Issue(
            Code.CANNOT_ROLL_FORWARD,
            now.origin(name),
            f"{name} is {current}, but was {before} in {earlier.where}, so the sums cannot be added. {_REMEDY}",
        )
        for name, (before, current) in compared.items()
        if before != current
    )
    if reason := _needs_more_than_sums(model, dated=bool(earlier.record.periods)):
        raise now.refusal(
            "previous", f"{reason}, and an earlier result keeps only sums. {_REMEDY}", Code.CANNOT_ROLL_FORWARD
        )
    require_unedited(earlier)


def _needs_more_than_sums(model: Model, *, dated: bool) -> str:
    settings, family = model.settings, model.family
    if family.reducer == "keep":
        return f"{family.name} needs every observation"
    if family.estimates_variance:
        return f"{family.name} with no variance measures it from every period"
    if method := next((each for each in model.estimators if each.name != "fit"), None):
        return f"{method.name} needs every period"
    if settings.standardise_by:
        return "standardise_by pools each stratum over all the data"
    if model.estimators and family.counts and dated and settings.dispersion is None:
        return "Unless dispersion is set to a number, a fitted prior needs every period to measure it"
    if settings.base_rate and settings.half_life and settings.next_exposure not in ("", "last"):
        return "With half_life, next_exposure needs each segment's base rate in every period"
    return ""


def require_new_data(tables: Sequence[AggregatedTable], earlier: StoredAnalysis | None) -> None:
    """Refuse a table, or a period, that would be counted twice."""
    seen = dict.fromkeys(earlier.record.data_digests, earlier.where) if earlier else {}
    for table in tables:
        if table.roles.dated != tables[0].roles.dated:
            message = f"Of this table and {tables[0].place}, only one has periods. Add them, or set period to none."
            raise refusal(Code.MISSING_COLUMN, str(table.place), message)
        if earlier:
            _require_new_periods(table, earlier)
        if (digest := data_digest([table])) in seen:
            message = f"The same data is already in {seen[digest]}. Counting it twice would make intervals too narrow."
            raise refusal(Code.ALREADY_ABSORBED, str(table.place), message)
        seen[digest] = str(table.place)


def _require_new_periods(table: AggregatedTable, earlier: StoredAnalysis) -> None:
    absorbed, where = earlier.record.periods, str(table.place)
    if bool(absorbed) != table.roles.dated:
        has, lacks = (earlier.where, where) if absorbed else (where, earlier.where)
        message = f"{has} has periods and {lacks} has none, so nothing shows whether they overlap. {_REMEDY}"
        raise refusal(Code.CANNOT_ROLL_FORWARD, where, message)
    try:
        again = repeated(absorbed, table.periods)
    except PeriodError as error:
        raise refusal(
            Code.BAD_PERIOD, where, f"The new periods may overlap those in {earlier.where}. {error}"
        ) from None
    if again:
        message = (
            f"{listed(again, most=6)} {'is' if len(again) == 1 else 'are'} already in {earlier.where}, and would be "
            f"counted twice. Give only the new periods. If old ones are restated: {_REMEDY[0].lower()}{_REMEDY[1:]}"
        )
        raise refusal(Code.ALREADY_ABSORBED, where, message)


def rolled_forward(
    tables: Sequence[AggregatedTable], earlier: StoredAnalysis, model: Model, issues: list[Issue]
) -> Experience:
    """The new tables added to the earlier result's sums, which stand as one cell in its last period."""
    settings, absorbed = model.settings, earlier.record.periods
    had_data = earlier.table["rows"].to_numpy() > 0
    table = earlier.table[had_data]
    scale = table["dispersion"].fillna(1.0).to_numpy() if "dispersion" in table else 1.0
    statistic = {"largest": table["largest_value"].to_numpy()} if "largest_value" in table else {}
    totals = statistic | {
        "rows": table["rows"].to_numpy(np.int64),
        "first": table["first_row"].fillna(0).to_numpy(np.int64) + ROW_SPAN * np.arange(-len(table), 0),
        "exposure": table["exposure"].to_numpy(),
        "actual": table["actual"].to_numpy(),
        "statistic": np.zeros(len(table)) if statistic else table["sum_statistic"].to_numpy() * scale,
        "weight": table["sum_exposure"].to_numpy() * scale,
    }
    totals |= {name: np.zeros(len(table)) for name in tables[0].sums.totals if name not in totals}
    by = dict(zip(key_names(len(settings.segment)), key_columns(earlier.keys[had_data]), strict=True))
    if absorbed:
        by[PERIOD] = Labels.of(absorbed[-1:]).take(np.zeros(len(table), int))
    experience = combine(
        tables, settings, issues, ordered=model.needs_order, earlier=Sums(by, totals), absorbed=absorbed
    )
    _require_same_steps(earlier, experience.periods, settings)
    return replace(experience, lumped=True)


def _require_same_steps(earlier: StoredAnalysis, periods: Periods | None, settings: Settings) -> None:
    """Refuse periods under which the earlier sums would have been decayed differently."""
    if not periods or periods.times is None or not (settings.half_life or settings.next_exposure == "last"):
        return
    then = timeline(earlier.record.periods, ordered=True).periods
    if not set(then.labels) <= set(periods.labels):
        raise _cannot(settings, f"The earlier periods were counted by the {then.step}, and now by the {periods.step}")
    position = [periods.labels.index(label) for label in then.labels]
    if settings.next_exposure == "last" and position[-1] == len(periods.labels) - 1:
        raise _cannot(settings, f"The latest period, {then.labels[-1]}, is known only as part of the earlier sums")
    weights = periods.decay(settings.half_life)[position]
    if not np.allclose(weights, weights[-1] * then.decay(settings.half_life), rtol=1e-9, atol=0):
        raise _cannot(
            settings, f"The earlier sums were decayed by the {then.step}, and the step is now the {periods.step}"
        )


def _cannot(settings: Settings, reason: str) -> InputError:
    return settings.refusal("previous", f"{reason}. {_REMEDY}", Code.CANNOT_ROLL_FORWARD)
