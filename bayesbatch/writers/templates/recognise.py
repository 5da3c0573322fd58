"""Settings that a user's own table makes plain. Where there is doubt, the choice is left to them."""

from collections.abc import Sequence

import pandas as pd

from bayesbatch.core.settings import PERIOD_NAMES
from bayesbatch.core.wording import canonical
from bayesbatch.families import Family

_MOST_KEYS = 4


def measures(data: pd.DataFrame, family: type[Family]) -> dict[str, str]:
    """`value` and `exposure`, each if exactly one column has a name that the family expects."""
    headers = [str(name) for name in data.columns]
    exposures = _named(headers, family.exposure_names)
    if not exposures and "exposure" in family.exposure_names:
        # "Earned exposure" can only be exposure, whereas "Policy count" is no count of events.
        numeric = map(str, data.select_dtypes("number").columns)
        exposures = [name for name in numeric if canonical(name).endswith("_exposure")]
    found = {"value": _named(headers, family.value_names), "exposure": exposures}
    return {setting: names[0] for setting, names in found.items() if len(names) == 1}


def layout(data: pd.DataFrame, taken: Sequence[str]) -> dict[str, str]:
    """`period` and `segment`, among the columns that are not `taken`."""
    headers = [str(name) for name in data.columns]
    periods = _named(headers, PERIOD_NAMES)
    found = {"period": periods[0]} if len(periods) == 1 else {}
    if len(named := _named(headers, ["segment"])) == 1:
        return found | {"segment": named[0]}
    others = [(str(name), column) for name, column in data.items() if name not in (*taken, *periods)]
    repeating = [(name, column) for name, column in others if _could_be_key(column)]
    # Whole numbers may be a zone or a count, and a column with gaps may be notes or a pivot table's key.
    plain = all(column.dtype.kind != "f" and column.notna().all() and "," not in name for name, column in repeating)
    if plain and 0 < len(repeating) <= _MOST_KEYS:
        found["segment"] = ", ".join(name for name, _ in sorted(repeating, key=lambda each: each[1].nunique()))
    return found


def _named(headers: Sequence[str], names: Sequence[str]) -> list[str]:
    return [header for header in headers if canonical(header) in names]


def _could_be_key(column: pd.Series) -> bool:
    known = column.dropna()
    if column.dtype.kind != "f":
        return bool(len(known))
    return bool(len(known) and (known == known.round()).all() and known.nunique() <= len(known) / 2)
