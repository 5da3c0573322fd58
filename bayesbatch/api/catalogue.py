"""For someone starting out: what the families are, and a workbook to fill in."""

from os import PathLike
from pathlib import Path

import pandas as pd

from bayesbatch.api.targets import require_sheet_room, require_target
from bayesbatch.core.issues import Code, bad_usage, refusal
from bayesbatch.core.wording import canonical, listed, quoted, suggestion
from bayesbatch.families import FAMILIES
from bayesbatch.readers.files import InputFile
from bayesbatch.readers.whole_table import read_any_table


def describe_families(name: str = "") -> dict[str, dict[str, str]]:
    """A description of every family, or of one."""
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
    from bayesbatch.writers.templates.template import write_template

    target = Path(output or f"{canonical(family.partition('(')[0])}.xlsx")
    require_target(target, [".xlsx"], [])
    if target.exists():
        message = "This file exists, and may have been filled in. Delete it first, or choose another name."
        raise bad_usage(str(target), message)
    if example and data is not None:
        raise bad_usage("example", "A template holds either an example or your data, not both.")
    if data is not None and not isinstance(data, pd.DataFrame):
        data = read_any_table(InputFile(Path(data)))
    require_sheet_room(0 if data is None else len(data), "rows")
    write_template(family, target, example=example, data=data)
    return target
