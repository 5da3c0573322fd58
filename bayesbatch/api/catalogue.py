"""For someone starting out: what the families are, and a workbook to fill in.

As in `job`, heavy imports wait, so that a table can be opened on another core while they load.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from bayesbatch.api.job import start_opening
from bayesbatch.api.targets import require_target
from bayesbatch.core import limits
from bayesbatch.core.issues import Code, bad_usage, refusal
from bayesbatch.core.wording import canonical, listed, quoted, suggestion

if TYPE_CHECKING:
    import pandas as pd

    from bayesbatch.writers.templates.plan import Plan

_SHEET_COLUMNS = 16_384


def describe_families(name: str = "") -> dict[str, dict[str, str]]:
    """A description of every family, or of one."""
    from bayesbatch.families import FAMILIES

    key = canonical(name.partition("(")[0])
    if key and key not in FAMILIES:
        message = f"There is no family {quoted(name)}.{suggestion(key, FAMILIES)} They are {listed(list(FAMILIES))}."
        raise refusal(Code.BAD_SETTING, "family", message)
    return {
        family.help.usage: {
            "purpose": family.help.purpose,
            "likelihood": family.help.likelihood,
            "a row holds": family.help.row_meaning,
            "value column": listed(family.value_names, "or"),
            "exposure column": listed(family.exposure_names, "or") + ", if any" * family.single_observation,
            "quantities": listed(list(family.labels)),
            "conjugate prior": family.help.conjugate_prior,
            "proper when": family.help.propriety,
            "example": f"family = {family.example.family}; prior = {family.example.prior}",
        }
        for family in FAMILIES.values()
        if key in ("", family.name)
    }


def template(
    family: str,
    output: str | PathLike[str] | None = None,
    *,
    example: bool = False,
    data: str | PathLike[str] | pd.DataFrame | None = None,
) -> Path:
    """Write a workbook to fill in, for a family or for `pure_premium`: blank, with an example, or with some data."""
    target = Path(output or f"{canonical(family.partition('(')[0])}.xlsx")
    require_target(target, [".xlsx"], [])
    if target.exists():
        message = "This file exists, and may have been filled in. Delete it first, or choose another name."
        raise bad_usage(str(target), message)
    if example and data is not None:
        raise bad_usage("example", "A template holds either an example or your data, not both.")
    with ThreadPoolExecutor(1) as other_core:
        opened = start_opening(Path(data), other_core) if isinstance(data, str | PathLike) else None
        from bayesbatch.readers.whole_table import read_any_table
        from bayesbatch.writers.templates.sheets import write_plan

    if opened:
        data = read_any_table(opened())
    assert not isinstance(data, str | PathLike)
    write_plan(plan_template(family, example=example, data=data), target)
    return target


def plan_template(family: str, *, example: bool = False, data: pd.DataFrame | None = None) -> Plan:
    """What a template would hold."""
    from bayesbatch.readers.roles import guess_columns
    from bayesbatch.writers.templates.own_table import around_data
    from bayesbatch.writers.templates.plan import plan_for

    plan = plan_for(family, example=example)
    if data is None:
        return plan
    if len(data) > limits.SHEET_ROWS or len(data.columns) > _SHEET_COLUMNS:
        message = "The table is larger than a sheet. Run the file as it is, with its settings in a TOML file."
        raise refusal(Code.PAST_LIMIT, "template", message)
    headers = [str(name) for name in data.columns]
    return around_data(plan, data, {name: guess_columns(headers, kind) for name, kind in plan.families.items()})
