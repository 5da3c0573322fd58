"""Fingerprints that survive sorting and re-saving, but not editing."""

import hashlib
import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.keys import key_columns
from bayesbatch.core.labels import TEXT, composed, raw_bytes
from bayesbatch.core.record import Fingerprint
from bayesbatch.core.wording import counted, listed
from bayesbatch.pipeline.aggregation.accumulator import key_names, merge
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.combining import key_frame

CHECKED = ("rows", "exposure", "actual", "sum_statistic", "largest_value", "sum_exposure", "dispersion", "estimate")
"""The columns of Results that a later run reads."""
_GOLDEN = (math.sqrt(5) - 1) / 2
_SLACK = 4e-14
"""What one segment can move a checksum by when its figures are saved to 15 digits."""


def _sorted_keys(keys: pd.DataFrame, *, match_case: bool) -> tuple[Ints, bytes]:
    """The order of the rows by key, and all the keys in that order."""
    columns = [composed(each.values).take(each.codes) for each in key_columns(keys)]
    columns = columns if match_case else list(map(pc.utf8_lower, columns))
    ending = pa.repeat(pa.scalar("\x1e", TEXT), len(keys))
    whole = pc.binary_join_element_wise(*columns, ending, pa.scalar("\x1f", TEXT))
    order = pc.sort_indices(whole)
    return order.to_numpy(), raw_bytes(whole.take(order))


def _checksum(values: Floats) -> float:
    """A weighted sum of logarithms, in which every figure counts by its relative size and by its place."""
    values = values.astype(float)
    terms = np.log(np.abs(values), out=np.zeros(len(values)), where=values != 0) + math.e * np.sign(values)
    terms[np.isnan(terms)] = math.pi
    return math.fsum((terms * (1 + np.arange(len(values)) * _GOLDEN % 1)).tolist())


def fingerprint(table: pd.DataFrame, keys: Sequence[str], figures: Iterable[str]) -> Fingerprint:
    """The fingerprint of a table's text columns `keys`, and of those of the columns `figures` that it has."""
    order, text = _sorted_keys(table[list(keys)], match_case=True)
    checksums = {name: _checksum(table[name].to_numpy()[order]) for name in figures if name in table}
    return Fingerprint(list(table.columns), len(table), hashlib.sha256(text).hexdigest()[:32], checksums)


def edited_columns(table: pd.DataFrame, keys: Sequence[str], then: Fingerprint) -> list[str]:
    """The columns of a stored table that differ from its fingerprint. Any change to the keys counts against all."""
    if not set(keys) <= set(table) or (now := fingerprint(table, keys, then.checksums)).key_digest != then.key_digest:
        return [*keys, *then.checksums]
    return [
        name
        for name, checksum in then.checksums.items()
        if not math.isclose(checksum, now.checksums.get(name, math.nan), rel_tol=1e-15, abs_tol=_SLACK * len(table))
    ]


def require_unedited(table: pd.DataFrame, keys: Sequence[str], then: Fingerprint | None, where: str) -> None:
    """Refuse a stored table whose keys or sums are not as they were written. An estimate may be overwritten."""
    if not then:
        found = "The Run sheet has lost the checksums of this sheet"
    elif then.rows != len(table):
        change = "deleted" if len(table) < then.rows else "added"
        found = f"Rows have been {change}: the sheet has {counted(len(table), 'row')}, and had {then.rows:,}"
    elif not (edited := [name for name in edited_columns(table, keys, then) if name != "estimate"]):
        return
    elif edited[0] in keys:
        found = f"A key has been edited, in {listed(keys, 'or')}"
    else:
        found = f"The sums in {listed(edited)} have been edited, deleted or sorted apart from their keys"
    message = f"{found}. Use the result as it was written, or run the whole history again with --combine."
    raise refusal(Code.EDITED_RESULT, where, message)


def data_digest(tables: Sequence[AggregatedTable]) -> str:
    """Identifies some data by what it adds, whatever its files, their format or the order of its rows."""
    names = key_names(len(tables[0].roles.keys))
    sums = merge([table.sums for table in tables], names)
    order, text = _sorted_keys(key_frame(sums, names), match_case=False)
    with np.errstate(over="ignore"):
        figures = np.array([sums[name][order] for name in ("rows", "exposure", "actual")], "<f4") + np.float32(0)
    return hashlib.sha256(
        text + figures.tobytes() + "\x1e".join(sorted({label for table in tables for label in table.periods})).encode()
    ).hexdigest()[:32]
