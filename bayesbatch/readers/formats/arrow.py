"""Tables that already have named, typed columns: pandas frames, Parquet, and Arrow streams. Rows count from 1."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesbatch.core import limits
from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.labels import TEXT
from bayesbatch.core.places import Place
from bayesbatch.readers.cells import Cells, cell_text
from bayesbatch.readers.files import parquet_parts, temporary_file
from bayesbatch.readers.grid import Block, Line, Wanted

_BLOCK_CELLS = 2**20
_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ArrowStream(Protocol):
    """A DuckDB relation, a Polars frame, or anything else that exports a stream of Arrow batches."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


@dataclass(frozen=True)
class FrameGrid:
    """A pandas frame. Named index levels are columns too."""

    frame: pd.DataFrame
    place = Place("data frame")
    usual_mark = None

    def head(self) -> list[Line]:
        return [Line(0, [cell_text(name) for name in (*self._levels(), *self.frame.columns)], 0)]

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        top = FrameGrid(self.frame.iloc[: wanted.sample_rows])
        yield Block(np.arange(1, len(top.frame) + 1), cache(top._column))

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
    """A Parquet file, or a folder of them in order of name. A subfolder such as `year=2024` adds a column."""

    usual_mark = None

    def __init__(self, path: Path, name: str) -> None:
        import pyarrow.parquet

        self.place, self._root = Place(name), path
        self._open = partial(pyarrow.parquet.ParquetFile, pre_buffer=False)
        self._parts = parquet_parts(path) if path.is_dir() else [path]
        self._rows, schemas = 0, []
        for part in self._parts:
            with self._reading(part), self._open(part) as file:
                self._rows += file.metadata.num_rows
                added = [(name, TEXT) for name in self._partition(part) if name not in file.schema_arrow.names]
                schemas.append(pa.schema([*file.schema_arrow, *added]))
            if differing := set(schemas[-1].names) ^ set(schemas[0].names):
                message = f"Only one of this file and {self._parts[0].name} has the column {min(differing)}."
                raise refusal(Code.MISSING_COLUMN, self._name(part), f"{message} Keep one table in the folder.")
        self._schema = schemas[0]

    def head(self) -> list[Line]:
        return [Line(0, [cell_text(name) for name in self._schema.names], 0)]

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        # In a long table other columns matter only if they say Total, so only those that hold text are read.
        everything = wanted.describe and self._rows <= limits.DESCRIBED_ROWS
        names = {
            index: field.name
            for index, field in enumerate(self._schema)
            if everything or index in wanted.columns or "string" in str(field.type).partition("<item")[0]
        }
        size = _block_rows(wanted, len(names))
        return _blocks(_regrouped(self._batches(list(names.values()), size), size), list(names), self._rows)

    def _batches(self, names: list[str], size: int) -> Iterator[pa.RecordBatch]:
        for part in self._parts:
            partition = self._partition(part)
            with self._reading(part), self._open(part) as file:
                stored = [name for name in names if name in file.schema_arrow.names]
                for batch in file.iter_batches(size, columns=stored):
                    batch.validate(full=True)
                    columns = [
                        batch[name] if name in stored else pa.repeat(partition[name], len(batch)) for name in names
                    ]
                    yield pa.record_batch(columns, names)

    def _partition(self, part: Path) -> dict[str, str]:
        pairs = (folder.split("=", 1) for folder in part.relative_to(self._root).parts[:-1] if "=" in folder)
        return {unquote(name): unquote(value.replace(_BLANK_PARTITION, "")) for name, value in pairs}

    def _name(self, part: Path) -> str:
        return (self.place.name / part.relative_to(self._root)).as_posix()

    @contextmanager
    def _reading(self, part: Path) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, KeyError):
            message = "This is not a whole Parquet file. Export it again."
            raise refusal(Code.UNREADABLE_FILE, self._name(part), message) from None


class StreamGrid:
    """An Arrow stream, copied batch by batch to a temporary file.

    A table may have to be read twice, but a stream can be read once, and a query may not repeat its order of rows.
    """

    place = Place("data frame")
    usual_mark = None

    def __init__(self, stream: ArrowStream) -> None:
        self._copy, self._rows = temporary_file(self), 0
        try:
            with pa.RecordBatchReader.from_stream(stream) as reader, pa.OSFile(str(self._copy), "wb") as file:
                self._names = reader.schema.names
                with pa.ipc.new_stream(file, reader.schema) as writer:
                    for batch in reader:
                        writer.write_batch(batch)
                        self._rows += len(batch)
        except (pa.ArrowException, OSError) as error:
            message = f"The stream could not be read as a table: {str(error).strip()}"
            raise refusal(Code.UNREADABLE_FILE, self.place.name, message) from None

    def head(self) -> list[Line]:
        return [Line(0, [cell_text(name) for name in self._names], 0)]

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        with pa.OSFile(str(self._copy)) as file:
            tables = _regrouped(pa.ipc.open_stream(file), _block_rows(wanted, len(self._names)))
            yield from _blocks(tables, range(len(self._names)), self._rows)


def _block_rows(wanted: Wanted, columns: int) -> int:
    return wanted.sample_rows or max(_BLOCK_CELLS // max(columns, 1), 1)


def _regrouped(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """The same rows in tables of a size that is quick to work on: long batches are cut, and short ones joined."""
    held: list[pa.RecordBatch] = []
    rows = 0
    for piece in (batch.slice(start, size) for batch in batches for start in range(0, len(batch), size)):
        if held and (rows + len(piece) > size or piece.schema != held[0].schema):
            yield pa.Table.from_batches(held)
            held, rows = [], 0
        held.append(piece)
        rows += len(piece)
    if held:
        yield pa.Table.from_batches(held)


def _blocks(tables: Iterable[pa.Table], columns: Sequence[int], rows: int) -> Iterator[Block]:
    """Blocks of tables that hold the given `columns` of a grid. Its other columns are blank."""

    def cells(table: pa.Table, index: int) -> Cells:
        return Cells.of_arrow(table.column(columns.index(index))) if index in columns else Cells(len(table))

    done = 0
    for table in tables:
        numbered, done = np.arange(done + 1, done + len(table) + 1), done + len(table)
        yield Block(numbered, cache(partial(cells, table)), progress=done / rows)
