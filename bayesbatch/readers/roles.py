"""Decides which column plays which part in an analysis."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.settings import PERIOD_NAMES, Settings
from bayesbatch.core.table import Measure, Roles
from bayesbatch.core.wording import canonical, listed, quoted
from bayesbatch.families import Family
from bayesbatch.readers.grid import Grid
from bayesbatch.readers.header import Header, Need, find_header
from bayesbatch.readers.wide import pair_columns

_MOST_DESCRIPTIONS = 3
_PERIOD_WORD = re.compile(r"(period|year|quarter|month|(?<![a-z])date)(?![a-z])")


def _need(settings: Settings, name: str, *usual: str) -> Need:
    given = getattr(settings, name)
    also = {"exposure": " (1 if each row is one unit)", "segment": " (none for one segment)", "period": " (or none)"}
    return Need(
        usual if usual and not (given and isinstance(given, str)) else [given],
        (f"To name the column, {settings.remedy(name)}{also.get(name, '')}"),
    )


def _exposure_need(settings: Settings, family: Family) -> Need | None:
    if settings.standard_error:
        return _need(settings, "standard_error")
    return None if settings.exposure == "1" else _need(settings, "exposure", *family.exposure_names)


def needs(settings: Settings, family: Family) -> list[Need]:
    """The columns that the header row must have."""
    found = [
        _need(settings, name, column) for name in ("segment", "standardise_by") for column in getattr(settings, name)
    ]
    found.append(_need(settings, "value", *family.value_names))
    exposure = _exposure_need(settings, family)
    if exposure and (settings.exposure or not family.single_observation):
        found.append(exposure)
    if settings.base_rate:
        found.append(_need(settings, "base_rate"))
    if settings.period and canonical(settings.period) != "none":
        found.append(_need(settings, "period"))
    return found


def assign_roles(header: Header, settings: Settings, family: Family, *, periods_matter: bool) -> Roles:
    """Match the settings to the header, refusing to guess between columns."""
    keys = tuple(header.require(_need(settings, "segment", name)) for name in settings.segment)
    strata = tuple(header.require(_need(settings, "standardise_by", name)) for name in settings.standardise_by)
    base_rate = header.require(_need(settings, "base_rate")) if settings.base_rate else None
    if "*" in settings.value:
        if settings.period and canonical(settings.period) != "none":
            raise settings.refusal("period", "In a wide layout the headers give the periods. Leave period out.")
        exposure = None if family.single_observation and not settings.exposure else _exposure_need(settings, family)
        if exposure and "*" not in exposure.names[0]:
            message = f"value is {settings.value}, a column for each period, so exposure needs a * too, or to be 1."
            raise settings.refusal("exposure", message)
        measures, totals = pair_columns(header, _need(settings, "value"), exposure, [*keys, *strata, base_rate])
        roles = Roles(keys, measures, None, strata, base_rate, total_columns=totals)
    else:
        roles = Roles(keys, (_measure(header, settings, family, [*keys, base_rate]),), None, strata, base_rate)
        roles = replace(roles, period=_period(header, settings, roles, periods_matter))
    unused = [at for at, name in enumerate(header.names) if name and at not in roles.labels | roles.numbers]
    leading = [at for at in unused if at < min(roles.numbers)][-_MOST_DESCRIPTIONS:]
    return replace(roles, descriptions=tuple(leading if leading or keys else unused[:1]))


def guess_columns(headers: Sequence[str], family: type[Family]) -> dict[str, str]:
    """The header that a run would take for each of `value`, `exposure` and `period`, where exactly one fits."""
    usual = {"value": family.value_names, "exposure": family.exposure_names, "period": PERIOD_NAMES}
    found = {setting: list(Need(names).matches(headers)) for setting, names in usual.items()}
    return {setting: headers[columns[0]] for setting, columns in found.items() if len(columns) == 1}


def next_exposure_table(grids: Sequence[Grid], settings: Settings, family: Family) -> tuple[Header, Roles]:
    """A table of keys and exposure. Its exposure is read as a value, so that a segment's rows are added."""
    keys = [Need([name], "The table of next exposure needs every key column") for name in settings.segment]
    own = [settings.exposure] if settings.exposure not in ("", "1") and "*" not in settings.exposure else []
    exposure = Need(["next_exposure", *own, *family.exposure_names], "Name one column next_exposure")
    header = find_header(grids, [*keys, exposure], "keep only one of them in the file")
    column = header.one(Need(["next_exposure"]))
    measure = Measure(header.require(exposure) if column is None else column, None)
    return header, Roles(tuple(map(header.require, keys)), (measure,))


def _measure(header: Header, settings: Settings, family: Family, taken: list[int | None]) -> Measure:
    """The value and exposure columns. One that a setting names is taken before the other is guessed."""
    exposure_need = _exposure_need(settings, family)
    named = exposure_need and (settings.exposure or settings.standard_error)
    exposure = header.require(exposure_need) if exposure_need and named else None
    value = header.require(_need(settings, "value", *family.value_names), [] if settings.value else [*taken, exposure])
    if exposure_need and not named:
        exposure = (header.one if family.single_observation else header.require)(exposure_need, [*taken, value])
    if value == exposure:
        raise settings.refusal("exposure", f"{quoted(header.names[value])} cannot be both the value and its exposure.")
    return Measure(value, exposure)


def _period(header: Header, settings: Settings, roles: Roles, matters: bool) -> int | None:
    if settings.period:
        return None if canonical(settings.period) == "none" else header.require(_need(settings, "period"))
    loose = {
        at: name
        for at, name in enumerate(header.names)
        if at not in {*roles.keys, *roles.numbers}
        and _PERIOD_WORD.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        and not header.is_empty(at)
    }
    exact = [at for at, name in loose.items() if canonical(name) in PERIOD_NAMES]
    if matters and (len(loose) > 1 or len(loose) > len(exact)):
        message = (
            f"Periods matter to this model, and {listed([quoted(name) for name in loose.values()], 'or')} could be the "
            f"period. To name the column, {settings.remedy('period')} (or none). "
            "A month or a quarter must include its year."
        )
        raise refusal(Code.AMBIGUOUS_COLUMN, header.where, message)
    return exact[0] if len(exact) == 1 else None
