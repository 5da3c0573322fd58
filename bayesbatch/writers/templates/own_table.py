"""A template around the user's own table. Where a setting is in doubt, the choice is left to them."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd

from bayesbatch.core.settings import PERIOD_NAMES
from bayesbatch.core.wording import canonical
from bayesbatch.priors.parsing import PARAMETER_NAMES
from bayesbatch.writers.templates.plan import DataColumn, Plan, convention_question

_MOST_KEYS = 4
_MOST_OFFERED_KEYS = 12
_NOTICE = "Your table is on the Data sheet. Check the columns that Settings names, and fill in the rest."


def around_data(plan: Plan, data: pd.DataFrame, guesses: Mapping[str, Mapping[str, str]]) -> Plan:
    """The plan with a table on Data. `guesses` has the value, exposure and period columns found for each analysis."""
    shared, needed, first = next(iter(plan.settings)), list(plan.needed), dict(plan.first)
    for analysis, family in plan.families.items():
        found = guesses[analysis]
        plan = plan.setting(analysis, value=found.get("value", ""), exposure=found.get("exposure", ""))
        plan = plan.setting(shared, period=found.get("period", ""))
        needed += [(analysis, "value")] + ([] if family.single_observation else [(analysis, "exposure")])
        if analysis == shared and "convention" in first:
            names = (found.get(name, name) for name in ("value", "exposure"))
            first["convention"] = convention_question(family, *names)
    possible = _possible_keys(data, {name for found in guesses.values() for name in found.values()})
    keys = _certain_keys(possible)
    # Priors needs the column of whichever key the user chooses, and a run ignores one that is left empty.
    choice = [name for name in possible if canonical(name) not in PARAMETER_NAMES][:_MOST_OFFERED_KEYS]
    offered = [DataColumn(name, key=True) for name in keys or choice]
    taken = {"segment", *(canonical(column.name) for column in offered)}
    return replace(
        plan.setting(shared, segment=", ".join(keys)),
        data=data,
        first=first,
        needed=needed,
        columns=[DataColumn(str(name), key=name in keys or column.dtype == "str") for name, column in data.items()],
        prior_columns=[*offered, *(column for column in plan.prior_columns if column.name not in taken)],
        notice=_NOTICE,
    )


def _possible_keys(data: pd.DataFrame, taken: Collection[str]) -> dict[str, pd.Series]:
    """The columns of text, and those of whole numbers that repeat or come first, unless they have another part."""
    possible = {}
    for place, (name, column) in enumerate(data.items()):
        known = column.dropna()
        is_number = column.dtype.kind in "fiu" and canonical(str(name)) != "segment"
        if is_number and ((known != known.round()).any() or (place and known.nunique() > len(known) / 2)):
            continue
        if len(known) and str(name) not in taken and canonical(str(name)) not in PERIOD_NAMES:
            possible[str(name)] = column
    return possible


def _certain_keys(possible: Mapping[str, pd.Series]) -> list[str]:
    """The key columns, coarsest first, or none if there is doubt."""
    if len(named := [name for name in possible if canonical(name) == "segment"]) == 1:
        return named
    # Whole numbers may be a zone or a count, and a column with gaps may be notes or a pivot table's key.
    plain = all(
        each.dtype.kind not in "fiu" and each.notna().all() and "," not in name for name, each in possible.items()
    )
    return sorted(possible, key=lambda name: possible[name].nunique()) if plain and len(possible) <= _MOST_KEYS else []
