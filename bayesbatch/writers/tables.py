"""The tables that every format shares, and their Arrow form, which the fast writers take."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from bayesbatch.pipeline.result import Analysis


def to_arrow(table: pd.DataFrame) -> pa.Table:
    """A table whose columns are plain numbers or plain text, with nulls for blanks."""
    return pa.table([arrow_column(column) for _, column in table.items()], names=[str(name) for name in table.columns])


def arrow_column(column: pd.Series) -> pa.Array:
    """A column as one array of plain numbers or plain text, with nulls for blanks."""
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind in "fiu":
        return pa.array(column, from_pandas=True)
    text = column if isinstance(column.dtype, pd.CategoricalDtype) else column.astype("str")
    values = pa.array(text, from_pandas=True).cast(pa.large_string())
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def further_tables(analyses: Sequence[Analysis]) -> dict[str, pd.DataFrame]:
    """Each sheet of `Analysis.tables`. Named analyses are stacked under a first column, `analysis`."""
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for each in analyses:
        for sheet, table in each.tables.items():
            if (name := each.settings.analysis) or sheet == "Relativities":
                table = table.assign(analysis=name)[["analysis", *table.columns.drop("analysis", errors="ignore")]]
            parts[sheet].append(table)
    return {sheet: pd.concat(tables, ignore_index=True) for sheet, tables in parts.items()}
