"""A workbook to fill in, for a family or for pure premium."""

from pathlib import Path

import pandas as pd

from bayesbatch.core.issues import Code, bad_usage, refusal
from bayesbatch.core.limits import SHEET_ROWS
from bayesbatch.core.wording import canonical, listed, quoted, suggestion
from bayesbatch.families import FAMILIES, parse_family
from bayesbatch.writers.atomic import replacing
from bayesbatch.writers.templates import plan as plans
from bayesbatch.writers.templates.plan import PURE_PREMIUM, Plan
from bayesbatch.writers.templates.sheets import write_sheets

KINDS = (*FAMILIES, PURE_PREMIUM)
"""Every template's name."""

_WHERE = "template"
_SHEET_COLUMNS = 16_384


def write_template(kind: str, target: Path, *, example: bool = False, data: pd.DataFrame | None = None) -> None:
    """Write the template for a family's name or call, or `pure_premium`: blank, with an example, or around `data`."""
    if example and data is not None:
        raise bad_usage(_WHERE, "A template holds either the example or your own table. Ask for one of them.")
    if data is not None and (len(data) > SHEET_ROWS or len(data.columns) > _SHEET_COLUMNS):
        message = "The table is larger than a sheet. Run the file as it is, with its settings in a TOML file."
        raise refusal(Code.PAST_LIMIT, _WHERE, message)
    write_plan(plan_template(kind, example=example, data=data), target)


def write_plan(plan: Plan, target: Path) -> None:
    """Write a template that has been planned."""
    with replacing(target) as stream:
        write_sheets(plan, target.name, stream)


def plan_template(kind: str, *, example: bool = False, data: pd.DataFrame | None = None) -> Plan:
    """What the template would hold."""
    name, has_arguments = canonical(kind.partition("(")[0]), "(" in kind
    if name not in KINDS or (name == PURE_PREMIUM and has_arguments):
        message = f"There is no template {quoted(kind)}.{suggestion(name, KINDS)} The choices are {listed(KINDS)}."
        raise refusal(Code.BAD_SETTING, _WHERE, message)
    if name == PURE_PREMIUM:
        plan = plans.pure_premium_example() if example else plans.pure_premium_plan()
    else:
        family, call = FAMILIES[name], parse_family(kind, _WHERE).call if has_arguments else ""
        if example and call not in ("", parse_family(family.example.family, _WHERE).call):
            raise bad_usage(
                _WHERE, f"The example's rows suit only {family.example.family}. Ask for plain {name} to get it."
            )
        plan = plans.family_example(family) if example else plans.family_plan(family, call)
    return plan if data is None else plans.around_data(plan, data)
