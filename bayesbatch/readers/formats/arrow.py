"""Tables that already have named, typed columns: Parquet files and pandas frames. Their rows count from 1."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesbatch.core.issues import Code, InputError, refusal
from bayesbatch.core.places import Place
from bayesbatch.readers.cells import Cells, cell_text
from bayesbatch.readers.grid import Block, Line, Wanted

_BATCH_ROWS = 2**19


@dataclass(frozen=True)
class FrameGrid:
    """A pandas frame. Named index levels are columns too."""

    frame: pd.DataFrame
    place = Place("data frame")
    usual_mark = None

    def head(self) -> list[Line]:
        return [Line(0, [cell_text(name) for name in (*self._levels(), *self.frame.columns)], 0)]

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        yield Block(np.arange(1, len(self.frame) + 1), cache(self._column))

    def _levels(self) -> list[object]:
        return [name for name in self.frame.index.names if name is not None and name not in self.frame.columns]

    def _column(self, index: int) -> Cells:
        levels = self._levels()
        if index < len(levels):
            column = self.frame.index.get_level_values(str(levels[index])).to_series()
        else:
            column = self.frame.iloc[:, index - len(levels)]
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind not in "iuf":
            column = column.astype("str")
        if isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype) or column.dtype.kind == "c":
            column = column.astype("str")
        if (
            isinstance(column.dtype, np.dtype)
            and column.dtype.kind in "iuf"
            and (column.dtype.itemsize > 8 or not column.dtype.isnative)
        ):
            column = column.astype(float)
        if column.dtype == object:
            return Cells.of_objects(column.tolist())
        return Cells.of_arrow(pa.array(column))


class ParquetGrid:
    """A Parquet file, read in batches."""

    usual_mark = None

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        self.place = Place(path.name)
        self._open = partial(pyarrow.parquet.ParquetFile, path, pre_buffer=False)
        try:
            with self._open() as file:
                self._schema = file.schema_arrow
        except (pa.ArrowException, OSError, ValueError):
            raise self._damaged() from None

    def head(self) -> list[Line]:
        return [Line(0, [cell_text(name) for name in self._schema.names], 0)]

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        # Other columns matter only for the labels of total rows, so only those that hold text are read.
        names = {
            index: field.name
            for index, field in enumerate(self._schema)
            if index in wanted.columns or "string" in str(field.type).partition("<item")[0]
        }
        done = 0
        try:
            with self._open() as file:
                for batch in file.iter_batches(_BATCH_ROWS, columns=list(names.values())):
                    batch.validate(full=True)
                    columns = {index: Cells.of_arrow(batch[name]) for index, name in names.items()}
                    columns = dict.fromkeys(range(len(self._schema)), Cells(len(batch))) | columns
                    rows, done = np.arange(done + 1, done + len(batch) + 1), done + len(batch)
                    yield Block(rows, columns.__getitem__, progress=done / max(file.metadata.num_rows, 1))
        except (pa.ArrowException, OSError, ValueError, KeyError):
            raise self._damaged() from None

    def _damaged(self) -> InputError:
        return refusal(Code.UNREADABLE_FILE, self.place.name, "This is not a whole Parquet file. Export it again.")
