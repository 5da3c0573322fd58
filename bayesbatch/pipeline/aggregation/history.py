"""The History table, which stores an Experience with a row for each segment and period, and the way back from it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesbatch.core.columns import Flag, declared
from bayesbatch.core.experience import PERIOD, ROW_SPAN, SEGMENT, SINGLE_ROW_SUMS, Columns, Experience, empty_sums
from bayesbatch.core.flags import flagged
from bayesbatch.core.keys import key_columns, locate_rows
from bayesbatch.core.labels import Labels
from bayesbatch.core.record import StoredAnalysis
from bayesbatch.pipeline.aggregation.accumulator import Sums, key_names

_AS_NAMED = (PERIOD, "rows", "exposure", "actual")
_PREFIX = "sum_"
_USUALLY = {"statistic": "actual", "weight": "exposure"}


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
    repeats = [name for name, other in _USUALLY.items() if np.array_equal(experience[name], experience[other])]
    others = [name for name in experience.sum_names if name not in (*_AS_NAMED, "first", *SINGLE_ROW_SUMS, *repeats)]
    return [*_AS_NAMED[1:], *others]


def label_count(titles: Sequence[str]) -> int:
    """How many of History's columns are text. The sums follow them."""
    return max(at for at, title in enumerate(titles) if title.rstrip("_") == "rows")


def stored_cells(earlier: StoredAnalysis, like: Columns) -> tuple[Sums, pd.DataFrame]:
    """An earlier result's sums, ready to merge with others `like` these, and each entry's keys and attributes."""
    labels, sums = _from_history(earlier.read_history()) if earlier.read_history else _from_results(earlier)
    keys, dated = labels.iloc[:, : len(earlier.keys.columns)], bool(earlier.record.periods)
    # Segments keep their order on Results, and the row at which each was first seen.
    row = locate_rows(keys, earlier.keys, match_case=True)
    first = earlier.table.get("first_row", pd.Series(0, earlier.table.index)).fillna(0).to_numpy(np.int64)
    totals = {**empty_sums(like, len(labels)), **sums}
    totals |= {"rows": sums["rows"].astype(np.int64), "first": first[row] + ROW_SPAN * (row - len(first))}
    by = dict(zip(key_names(len(keys.columns)), key_columns(keys), strict=True))
    if dated:
        by[PERIOD], labels = Labels.of(labels.iloc[:, -1]), labels.iloc[:, :-1]
    return Sums(by, totals), labels


def _from_history(history: pd.DataFrame) -> tuple[pd.DataFrame, Columns]:
    """History's keys, attributes and period, and its sums."""
    count = label_count(list(history.columns))
    sums = {title.rstrip("_").removeprefix(_PREFIX): history[title].to_numpy() for title in history.columns[count:]}
    return history.iloc[:, :count], {name: sums[other] for name, other in _USUALLY.items()} | sums


def _from_results(earlier: StoredAnalysis) -> tuple[pd.DataFrame, Columns]:
    """The same from Results, where a segment's decayed sums stand as one cell in the latest period."""
    table = earlier.table[earlier.table["rows"] > 0]
    scale = table["dispersion"].fillna(1.0).to_numpy() if "dispersion" in table else 1.0
    sums = {name: table[name].to_numpy() for name in ("rows", "exposure", "actual")}
    sums["weight"] = table["sum_exposure"].to_numpy() * scale
    if "largest_value" in table:
        sums["largest"] = table["largest_value"].fillna(0).to_numpy()
    else:
        sums["statistic"] = table["sum_statistic"].to_numpy() * scale
    for name, flag in (("imputed", Flag.IMPUTED), ("skipped", Flag.ROWS_SKIPPED)):
        if (mask := flagged(table, flag)).any():
            sums[name] = mask.astype(float)
    labels = table[[name for name in table.columns if not declared(name)]]
    if periods := earlier.record.periods:
        labels.insert(len(labels.columns), PERIOD, periods[-1], allow_duplicates=True)
    return labels, sums
