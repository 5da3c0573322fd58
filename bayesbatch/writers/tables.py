"""The tables that every format shares, and their Arrow form, which the fast writers take."""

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


def stacked_levels(analyses: Sequence[Analysis]) -> pd.DataFrame | None:
    """The Levels table, under an `analysis` column if the job has several."""
    levels = {each.sheet: each.levels for each in analyses if each.levels is not None}
    if not levels:
        return None
    stacked = pd.concat(levels, names=["analysis", None])
    return stacked.reset_index("analysis", drop=len(analyses) == 1).reset_index(drop=True)
