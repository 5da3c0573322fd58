"""Decides which column plays which part in an analysis."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bayesbatch.core.issues import Code, Issue, gathering, stop_on_errors, warning
from bayesbatch.core.settings import PERIOD_NAMES, Settings
from bayesbatch.core.table import Measure, Roles
from bayesbatch.core.terms import columns_of, parse_terms
from bayesbatch.core.wording import canonical, quoted
from bayesbatch.families import Family
from bayesbatch.readers.grid import Grid
from bayesbatch.readers.header import Header, Need, find_header
from bayesbatch.readers.period_column import LabelReader, find_period
from bayesbatch.readers.wide import pair_columns

_MOST_DESCRIPTIONS = 3
_CLAIM_COUNTS = "claim_count claims_count number_of_claims n_claims num_claims nclaims numclaims"
_OUTCOMES = f"deaths failures cases defects infections admissions readmissions {_CLAIM_COUNTS}"
_EVERYDAY = {
    "count": f"{_OUTCOMES} accidents incidents injuries crashes observed",
    "successes": f"{_OUTCOMES} conversions hits lapses defaults",
    "amount": "loss losses cost claim_amount claim_cost paid incurred",
    "exposure": "population hours demands expected earned_exposure total_exposure operating_hours patient_days "
    "person_years policy_years vehicle_years years_at_risk at_risk",
    "trials": "population demands patients cases operations attempts tests visitors at_bats at_risk n",
    "claims": _CLAIM_COUNTS,
}
"""Headers that stand in for a family's first name for a column, when a table has none of the family's own."""


def _need(settings: Settings, name: str, *usual: str) -> Need:
    """The column that a setting names, or else one with a `usual` name. For a list of columns, `usual` is one."""
    given = getattr(settings, name)
    also = {"exposure": " (1 if each row is one unit)", "segment": " (none for one segment)", "period": " (or none)"}
    remedy = f"To name the column, {settings.remedy(name)}{also.get(name, '')}"
    if name == "keep" and name not in settings.origins:
        remedy = "In the table of priors it is neither a key column nor a parameter. If it is a remark, name it notes"
    if isinstance(given, tuple):
        return Need(usual, remedy)
    return Need([given], remedy) if given else _usual_need(usual, remedy)


def _usual_need(names: Sequence[str], remedy: str = "") -> Need:
    return Need(names, remedy, _EVERYDAY.get(names[0], "").split())


def _exposure_need(settings: Settings, family: Family) -> Need | None:
    if settings.standard_error:
        return _need(settings, "standard_error")
    return None if settings.exposure == "1" else _need(settings, "exposure", *family.exposure_names)


def needs(settings: Settings, family: Family) -> list[Need]:
    """The columns that the header row must have."""
    found = [_need(settings, "segment", column) for column in settings.segment]
    found.append(_need(settings, "value", *family.value_names))
    exposure = _exposure_need(settings, family)
    if exposure and (settings.exposure or not family.single_observation):
        found.append(exposure)
    if settings.base_rate:
        found.append(_need(settings, "base_rate"))
    if canonical(settings.period) not in ("", "none", "sheet", "file"):
        found.append(_need(settings, "period"))
    return found


def assign_roles(
    header: Header, settings: Settings, family: Family, *, periods_matter: bool, read: LabelReader
) -> Roles:
    """Match the settings to the header, refusing to guess between columns.

    `read` gives the rows as the analysis will see them, in case their cells must show which column is the period.
    """

    def columns(setting: str, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(header.require(_need(settings, setting, name)) for name in names)

    def term_columns(setting: str, *, only_slopes: bool = False) -> tuple[int, ...]:
        every = parse_terms(getattr(settings, setting), header.names)
        terms = [term for term in every if term.function or not only_slopes]
        return columns(setting, columns_of(term for term in terms if setting != "factors" or not term.is_size))

    keys, by_row = columns("segment", settings.segment), [*map(canonical, settings.exposure_by)] == ["row"]
    attributes = (*columns("keep", settings.keep), *columns("prior_by", settings.prior_by), *term_columns("factors"))
    roles = Roles(
        keys,
        (),
        strata=term_columns("standardise_by"),
        base_rate=header.require(_need(settings, "base_rate")) if settings.base_rate else None,
        claim_counts=header.require(_need(settings, "claim_counts")) if settings.claim_counts else None,
        exposure_by=columns("exposure_by", () if by_row else settings.exposure_by),
        attributes=tuple(at for at in dict.fromkeys(attributes) if at not in keys),
        covariates=(*term_columns("factors", only_slopes=True), *term_columns("standardise_by", only_slopes=True)),
    )
    if "*" in settings.value:
        roles = _with_wide_measures(header, settings, family, roles)
    else:
        roles = replace(roles, measures=(_measure(header, settings, family, [*keys, roles.base_rate]),))
        if not settings.period:
            period, warnings = find_period(header, roles, settings, read, matters=periods_matter)
            roles = replace(roles, period=period, warnings=tuple(warnings))
        elif canonical(settings.period) != "none":
            roles = replace(roles, period=header.require(_need(settings, "period")))
    return replace(roles, descriptions=_descriptions(header, roles)) if settings.fill_down else roles


def _descriptions(header: Header, roles: Roles) -> tuple[int, ...]:
    """The unused columns just before the figures. In a pivot table, they are the inner levels of its rows."""
    used, first_number = roles.labels | roles.numbers, min(roles.numbers)
    unused = [at for at, name in enumerate(header.line.cells) if name and at not in used]
    leading = [at for at in unused if at < first_number][-_MOST_DESCRIPTIONS:]
    return tuple(leading if leading or roles.keys else unused[:1])


def guess_columns(headers: Sequence[str], family: type[Family]) -> dict[str, str]:
    """The header that a run would take for each of `value`, `exposure` and `period`, where exactly one fits."""
    usual = {"value": family.value_names, "exposure": family.exposure_names, "period": PERIOD_NAMES}
    guesses: dict[str, str] = {}
    for setting, names in usual.items():
        found = [headers[at] for at in _usual_need(names).matches(headers) if headers[at] not in guesses.values()]
        guesses |= {setting: found[0]} if len(found) == 1 else {}
    return guesses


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
    if exposure_need and named and settings.value:
        issues: list[Issue] = []
        for need in (_need(settings, "value"), exposure_need):
            with gathering(issues):
                header.require(need)
        stop_on_errors(issues)
    exposure = header.require(exposure_need) if exposure_need and named else None
    value = header.require(_need(settings, "value", *family.value_names), [] if settings.value else [*taken, exposure])
    if exposure_need and not named:
        exposure = (header.one if family.single_observation else header.require)(exposure_need, [*taken, value])
    if value == exposure:
        raise settings.refusal("exposure", f"{quoted(header.names[value])} cannot be both the value and its exposure.")
    return Measure(value, exposure)


def _with_wide_measures(header: Header, settings: Settings, family: Family, roles: Roles) -> Roles:
    """The roles with a measure for each period of a wide layout, and a warning for each column that is a total."""
    if canonical(settings.period) not in ("", "none"):
        raise settings.refusal("period", "In a wide layout the headers give the periods. Leave period out.")
    exposure = None if family.single_observation and not settings.exposure else _exposure_need(settings, family)
    if exposure and not (settings.exposure or settings.standard_error):
        message = (
            f"value is {settings.value}, a column for each period. Set exposure to a pattern with a * too, "
            "to one column that holds the exposure of every single period, or to 1."
        )
        raise settings.refusal("exposure", message)
    measures, totals = pair_columns(header, _need(settings, "value"), exposure, [*roles.labels, *roles.numbers])
    messages = (f"The column {quoted(header.names[at])} is a total, and was left out." for at in totals)
    warnings = tuple(warning(Code.POSSIBLE_TOTAL, str(header.place), message) for message in messages)
    return replace(roles, measures=measures, warnings=warnings)
