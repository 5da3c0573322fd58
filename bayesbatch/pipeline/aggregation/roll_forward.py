"""Adds new data to an earlier result, so that the figures equal those of one run on all the data.

The earlier sums come from its History. With none, they come from Results, where each segment's periods are already
added up and decayed: that is enough for some models, and the others are refused.
"""

import fnmatch
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbatch.core import setting_values
from bayesbatch.core.columns import Flag
from bayesbatch.core.experience import PERIOD, Experience, Periods, segment_names
from bayesbatch.core.flags import flagged
from bayesbatch.core.issues import Code, InputError, Issue, refusal, stop_on_errors, warning
from bayesbatch.core.keys import locate_rows
from bayesbatch.core.record import StoredAnalysis
from bayesbatch.core.settings import Settings
from bayesbatch.core.terms import columns_of, parse_terms
from bayesbatch.core.wording import canonical, counted, listed, quoted
from bayesbatch.families import parse_family
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.checksums import data_digest, require_unedited
from bayesbatch.pipeline.aggregation.combining import combine
from bayesbatch.pipeline.aggregation.history import stored_cells
from bayesbatch.pipeline.aggregation.periods import PeriodError, repeated, timeline
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.inference.update import AnalysisResult

_REMEDY = "Run the whole history with --combine, and give the earlier result as compare_with."


def require_same_model(model: Model, earlier: StoredAnalysis) -> None:
    """Refuse settings under which the earlier sums would mean something else, or would not be enough."""
    has_history, now = bool(earlier.read_history), model.settings
    then, current = (_basis(each, earlier.where, has_history) for each in (earlier.record.as_settings(""), now))
    stop_on_errors(
        Issue(
            Code.CANNOT_ROLL_FORWARD,
            now.origin(name),
            f"{name} is {current[name]}, but was {before} in {earlier.where}, so the sums cannot be added. {_REMEDY}",
        )
        for name, before in then.items()
        if before != current[name]
    )
    if reason := _needs_rows(model):
        raise _cannot(now, f"No result can be rolled forward, as {reason}")
    record = earlier.record
    if not has_history and (reason := _needs_history(model, earlier.table, bool(record.periods), record.period_levels)):
        raise _cannot(now, f"The earlier result has no History sheet, and its sums are not enough, as {reason}")
    require_unedited(earlier.table, list(earlier.keys.columns), earlier.record.results, earlier.where)


def limitations(result: AnalysisResult, table: pd.DataFrame, sheets: Container[str]) -> Iterator[str]:
    """Sentences for Summary on what the lack of a History has cost this result, or will cost the next."""
    model, experience, dated = result.model, result.experience, bool(result.experience.periods)
    if experience.lumped and model.family.natural and model.settings.dispersion is None:
        yield "The earlier result had no History sheet, so dispersion and the levels of periods could not be measured."
    remedy = "Next time, run all the data together with --combine"
    if reason := _needs_rows(model):
        yield f"This result cannot be rolled forward, as {reason}. {remedy}."
    elif "History" not in sheets and (reason := _needs_history(model, table, dated, "Periods" in sheets)):
        now = "" if experience.lumped else f"; or {model.settings.remedy('history', 'yes')} and run this again"
        yield f"This result has no History sheet, and cannot be rolled forward, as {reason}. {remedy}{now}."


def _basis(settings: Settings, where: str, has_history: bool) -> dict[str, str]:
    """The settings on which the stored sums depend, in words. History's are undecayed, and know no family's shape."""
    family = parse_family(settings.family, where)
    return {
        "family": family.name if has_history and family.natural and not family.single_observation else family.call,
        "segment": setting_values.text([canonical(name) for name in settings.segment]) or "none",
        "per": setting_values.text(settings.per or 1),
        **{
            name: setting_values.text(getattr(settings, name)) or "none"
            for name in ("match_case", "cap", *([] if has_history else ["half_life"]))
        },
        **{
            name: "set" if getattr(settings, name) else "not set"
            for name in ("base_rate", "standard_error", "standardise_by", "claim_counts")
        },
    }


def _needs_rows(model: Model) -> str:
    """Why a model needs more than sums by segment and period, if it does."""
    if model.family.reducer == "keep":
        return f"{model.family.name} needs every observation"
    return "standardise_by needs each segment's case mix" if model.settings.standardise_by else ""


def _needs_history(model: Model, results: pd.DataFrame, dated: bool, period_levels: bool) -> str:
    """Why the sums on an earlier Results table are not enough for a model, if they are not."""
    settings, family, overdispersed = model.settings, model.family, flagged(results, Flag.OVERDISPERSED).any()
    if family.estimates_variance:
        return f"{family.name} measures its spread from all the data"
    if period_levels:
        return "the levels of its periods were taken out of its sums"
    if name := next((name for name in ("cap", "claim_counts") if getattr(settings, name)), ""):
        return f"{name} needs further sums"
    if settings.base_rate and not (family.counts and family.link == "log"):
        return "base_rate needs further sums"
    if dated and (method := next((each for each in model.estimators if each.name != "fit"), None)):
        return f"{method.name} needs every period"
    if model.estimators and settings.dispersion is None and ((dated and family.counts) or overdispersed):
        return "a fitted prior needs every period to measure dispersion, unless that is set to a number"
    if settings.base_rate and settings.half_life and settings.next_exposure not in ("", "last"):
        return "next_exposure with a half_life needs each segment's base rate in every period"
    return ""


def require_new_data(tables: Sequence[AggregatedTable], earlier: StoredAnalysis | None) -> None:
    """Refuse a table that would be counted twice, or that has periods where the others have none."""
    # An earlier result's periods are told by their labels, as they may be restated.
    seen = dict.fromkeys(earlier.record.data_digests, earlier.where) if earlier and not earlier.record.periods else {}
    for table in tables:
        where = str(table.place)
        if table.roles.dated != tables[0].roles.dated:
            message = f"Of this table and {tables[0].place}, only one has periods. Add them, or set period to none."
            raise refusal(Code.MISSING_COLUMN, where, message)
        if earlier and bool(earlier.record.periods) != table.roles.dated:
            has, lacks = (where, earlier.where) if table.roles.dated else (earlier.where, where)
            message = f"{has} has periods and {lacks} has none, so nothing shows whether they overlap. {_REMEDY}"
            raise refusal(Code.CANNOT_ROLL_FORWARD, where, message)
        if (digest := data_digest([table])) in seen:
            message = f"The same data is already in {seen[digest]}. Counting it twice would make intervals too narrow."
            raise refusal(Code.ALREADY_ABSORBED, where, message)
        seen[digest] = where


def rolled_forward(
    tables: Sequence[AggregatedTable], earlier: StoredAnalysis, model: Model, issues: list[Issue]
) -> Experience:
    """The new tables added to the earlier result's sums, less any periods that they restate."""
    settings, periods = model.settings, earlier.record.periods
    stop_on_errors(issue for table in tables for issue in _other_columns(table, earlier, settings))
    restated = _restated(tables, earlier, settings)
    stored, described = stored_cells(earlier, tables[0].sums.totals)
    replaced = stored.by[PERIOD].series().isin(restated).to_numpy() if restated else np.zeros(len(stored), bool)
    experience = combine(
        tables,
        settings,
        issues,
        ordered=model.needs_order,
        earlier=stored.take(np.flatnonzero(~replaced)),
        absorbed=[label for label in periods if label not in restated],
        earlier_attributes=described[~replaced].drop_duplicates(),
    )
    _require_attributes(experience, list(described.columns), tables[0], settings)
    issues += _other_rows(earlier, settings)
    if restated:
        before = described.loc[replaced, earlier.keys.columns]
        issues += _lost_by_restating(before, combine(tables, settings, []).keys, restated, settings)
    if earlier.read_history or not (periods or "squares" in stored.totals):
        return experience
    _require_same_steps(earlier, experience.periods, settings)
    if settings.dispersion is None and flagged(earlier.table, Flag.OVERDISPERSED).any():
        message = (
            "The earlier data was overdispersed, and with no History that cannot be measured again, so intervals are "
            f"too narrow. {_REMEDY}"
        )
        issues.append(warning(Code.OVERDISPERSED, earlier.where, message))
    return replace(experience, lumped=True)


def _other_columns(table: AggregatedTable, earlier: StoredAnalysis, settings: Settings) -> Iterator[Issue]:
    """An error for each figure that is now read from another column, although the table has the earlier one."""
    value, exposure = table.measured(settings)
    used = {"value": value, "standard_error" if settings.standard_error else "exposure": exposure or "1"}
    headers = [canonical(name) for name in table.place.headers]
    for name, now in (used | {"base_rate": settings.base_rate}).items():
        then = earlier.record.settings.get(name, "")
        if not then or canonical(then) in (canonical(now), canonical(getattr(settings, name))):
            continue
        # A formula needs its [columns], and in a wide layout's pattern a * matches anything.
        needed = [canonical(each) for each in re.findall(r"\[(.+?)\]", then) or [then]]
        if canonical(then) in headers or all(fnmatch.filter(headers, each) for each in needed):
            message = (
                f"{name} is {quoted(now)}, but {earlier.where} added up {quoted(then)}, which this table has too. "
                f"To go on with that, {settings.remedy(name, then)}. To change it: {_REMEDY[0].lower()}{_REMEDY[1:]}"
            )
            yield Issue(Code.CANNOT_ROLL_FORWARD, str(table.place), message)


def _other_rows(earlier: StoredAnalysis, settings: Settings) -> Iterator[Issue]:
    """A warning if `where` has changed, other than in its clauses on the period, which pick out the new data."""
    then, period = earlier.record.as_settings("").where, canonical(earlier.record.settings.get("period") or "none")
    before, now = (
        {each.replace(" ", "") for each in where.casefold().split(" and ") if each and period not in canonical(each)}
        for where in (then, settings.where)
    )
    if before != now:
        message = (
            f"where is {settings.where or 'not set'}, but was {then or 'not set'} in {earlier.where}, whose sums "
            f"stand as they are. To choose rows alike in every period: {_REMEDY[0].lower()}{_REMEDY[1:]}"
        )
        yield warning(Code.CANNOT_ROLL_FORWARD, settings.origin("where"), message)


def _restated(tables: Sequence[AggregatedTable], earlier: StoredAnalysis, settings: Settings) -> list[str]:
    """The earlier periods that the new data replaces. A repeat with no `restate`, or an overlap, is refused."""
    if not earlier.record.periods:
        if settings.restate:
            raise _cannot(settings, f"restate replaces periods, and {earlier.where} has none")
        return []
    where = listed([str(table.place) for table in tables], most=3)
    new = list(dict.fromkeys(label for table in tables for label in table.periods))
    try:
        again = repeated(earlier.record.periods, new)
    except PeriodError as error:
        message = (
            f"The new periods may overlap those in {earlier.where}. {error} Give only new periods, and write them "
            f"all alike, as 2024, 2024Q1 or 2024-03. Otherwise: {_REMEDY[0].lower()}{_REMEDY[1:]}"
        )
        raise refusal(Code.BAD_PERIOD, where, message) from None
    if again and not (settings.restate and earlier.read_history):
        replacing = f"To replace the stored figures, {settings.remedy('restate', 'yes')}."
        message = (
            f"{listed(again, most=6)} {'is' if len(again) == 1 else 'are'} already in {earlier.where}, and would be "
            "counted twice. Give only the new periods. "
            + (replacing if earlier.read_history else f"With no History sheet, none can be restated. {_REMEDY}")
        )
        raise refusal(Code.ALREADY_ABSORBED, where, message)
    return again


def _require_attributes(
    experience: Experience, stored: Sequence[str], table: AggregatedTable, settings: Settings
) -> None:
    """Refuse a column that now chooses priors, if segments that are only in the earlier result have no value for it."""
    choosing = (*table.prior_columns, *settings.prior_by, *settings.factors, *columns_of(parse_terms(settings.factors)))
    needed = set(map(canonical, choosing)) - set(map(canonical, stored))
    for name, values in experience.description.items():
        if canonical(str(name)) in needed and len(blank := np.flatnonzero(values == "")):
            segments = segment_names(experience.keys, blank)
            raise _cannot(settings, f"Neither the earlier result nor the new data gives the {name} of {segments}")


def _lost_by_restating(before: pd.DataFrame, now: pd.DataFrame, periods: list[str], settings: Settings) -> list[Issue]:
    """A warning if some segments had figures in the restated periods, and are not in the new data."""
    lost = before[locate_rows(before, now, settings.match_case) < 0].drop_duplicates()
    if not len(lost):
        return []
    message = (
        f"Restating {listed(periods, most=6)} removed the figures of {counted(len(lost), 'segment')} that the new data "
        f"lacks: {segment_names(lost, np.arange(len(lost)))}. To keep them, give every segment's rows again."
    )
    return [warning(Code.ALREADY_ABSORBED, settings.origin("restate"), message)]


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
