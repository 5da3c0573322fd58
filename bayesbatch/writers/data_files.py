"""CSV and JSON, built a column at a time."""

import json
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesbatch.writers.tables import to_arrow

_SLICE_ROWS = 10_000
_THREADS = 2
# A spreadsheet program skips a leading tab or return before it looks for a formula.
_FORMULA_START = r"^([=+\-@\t\r])"


def write_csv_rows(table: pd.DataFrame, stream: BinaryIO) -> None:
    """Write a header and rows in UTF-8. Text that a spreadsheet would take for a formula gains an apostrophe."""
    data = to_arrow(table)
    header = data.slice(0, 0).rename_columns(_defused(pa.array(data.column_names, pa.large_string())).to_pylist())
    stream.write(_csv_text(header, header=True))
    stream.writelines(_in_slices(data, _csv_rows))


def write_json(status: str, tables: Mapping[str, pd.DataFrame], stream: BinaryIO) -> None:
    """Write one object with the status and a list of records for each table. Unlike pandas, it keeps every digit."""
    stream.write(f'{{"status": {json.dumps(status)}'.encode())
    for name, table in tables.items():
        stream.write(f",\n{json.dumps(name)}: [".encode())
        for index, records in enumerate(_in_slices(to_arrow(table), _json_records)):
            stream.writelines([b",\n" if index else b"\n", records])
        stream.write(b"\n]")
    stream.write(b"}\n")


def _in_slices(data: pa.Table, encode: Callable[[pa.Table], bytes]) -> Iterator[bytes]:
    """Arrow releases the interpreter while it turns numbers into text, so slices are encoded side by side."""
    with ThreadPoolExecutor(_THREADS) as pool:
        yield from pool.map(encode, (data.slice(start, _SLICE_ROWS) for start in range(0, len(data), _SLICE_ROWS)))


def _defused(column: pa.Array) -> pa.Array:
    """The column, with an apostrophe before any text that a spreadsheet would run as a formula."""
    if pa.types.is_large_string(column.type) and pc.any(pc.match_substring_regex(column, _FORMULA_START)).as_py():
        return pc.replace_substring_regex(column, _FORMULA_START, r"'\1")
    return column


def _csv_rows(data: pa.Table) -> bytes:
    return _csv_text(pa.table([_defused(column) for column in data.columns], names=data.column_names), header=False)


def _csv_text(data: pa.Table, *, header: bool) -> bytes:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(data, sink, pyarrow.csv.WriteOptions(include_header=header))
    return bytes(sink.getvalue())


def _json_records(data: pa.Table) -> bytes:
    pieces = []
    for index, (name, column) in enumerate(zip(data.column_names, data.columns, strict=True)):
        pieces += [f"{', ' if index else '{'}{json.dumps(name)}: ", _json_values(column.combine_chunks())]
    records = pc.binary_join_element_wise(*pieces, "}", "")
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(records)], records), ",\n")[0].as_buffer())


def _json_values(column: pa.Array) -> pa.Array:
    text = column.cast(pa.string())
    if pa.types.is_large_string(column.type):
        if pc.any(pc.match_substring_regex(text, r'["\\\x00-\x1f]')).as_py():
            for character in ["\\", '"', *map(chr, range(32))]:
                text = pc.replace_substring(text, character, json.dumps(character)[1:-1])
        text = _in_quotes(text)
    elif pc.any(infinite := pc.is_inf(column)).as_py():
        text = pc.if_else(infinite, _in_quotes(text), text)
    return text.fill_null("null")


def _in_quotes(text: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise('"', text, '"', "")
