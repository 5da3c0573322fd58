"""The History table: an Experience as a result stores it, with a row for each segment and period."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesbatch.core.experience import PERIOD, SEGMENT, SINGLE_ROW_SUMS, Experience
from bayesbatch.core.labels import Labels

_AS_NAMED = (PERIOD, "rows", "exposure", "actual")
_PREFIX = "sum_"


def history_table(experience: Experience) -> pd.DataFrame:
    """The keys and attributes, then `period` if there is one, `rows`, `exposure`, `actual` and the other sums.

    Another sum is headed `sum_NAME`. A header that a key or an attribute already has is given a trailing `_`.
    """
    order = np.lexsort([experience[name] for name in (PERIOD, SEGMENT) if name in experience.cells])
    columns = dict(experience.description.take(experience[SEGMENT][order]).reset_index(drop=True).items())
    added = (
        {PERIOD: Labels.of(experience.periods.labels).take(experience[PERIOD][order]).series()}
        if experience.periods
        else {}
    )
    added |= {name: pd.Series(experience[name][order]) for name in stored_sums(experience)}
    for name, column in added.items():
        title = name if name in _AS_NAMED else _PREFIX + name
        columns[title + "_" * (title in columns)] = column
    return pd.DataFrame(columns, copy=False)


def stored_sums(experience: Experience) -> list[str]:
    """The sums that History holds. `statistic` and `weight` are left out where they repeat `actual` and `exposure`."""
    repeats = [
        name
        for name, other in (("statistic", "actual"), ("weight", "exposure"))
        if np.array_equal(experience[name], experience[other])
    ]
    others = [name for name in experience.sum_names if name not in (*_AS_NAMED, "first", *SINGLE_ROW_SUMS, *repeats)]
    return [*_AS_NAMED[1:], *others]


def label_count(titles: Sequence[str]) -> int:
    """How many of History's columns are text. The sums follow them."""
    return max(at for at, title in enumerate(titles) if title.rstrip("_") == "rows")


def sum_name(title: str) -> str:
    """The name in Experience of the sum under one of History's headers."""
    return title.rstrip("_").removeprefix(_PREFIX)
