"""Fills the sheets of a laid-out workbook with the rows of tables, at the speed of Arrow.

A workbook library lays out the sheets, headers and charts, but is slow with many cells. So it leaves each table empty
under its header, and the rows are added here as SpreadsheetML while the archive is copied to its target.
"""

import io
import re
import zipfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from functools import partial
from itertools import groupby
from stat import S_IFREG
from typing import Any, BinaryIO, TypeAlias
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib
from stream_zip import ZIP_32, ZipOverflowError, stream_zip
from xlsxwriter.utility import xl_col_to_name

from bayesbatch.writers.tables import arrow_column
from bayesbatch.writers.text import LONGEST_CELL, fit_cell

_CELLS_IN_A_CHUNK = 100_000
_THREADS = 2
_ESCAPED = re.compile("[&<>\r\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4})")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_NEEDS_CARE = r"[&<>\x00-\x1f\x{fffe}\x{ffff}]|_x|^ | $"

Piece: TypeAlias = str | pa.Array
"""Part of each row's XML: text that all the rows share, or an array with an element for each row."""


def write_with_rows(layout: bytes, tables: Mapping[int, pd.DataFrame], stream: BinaryIO) -> None:
    """Copy the workbook `layout` to a stream, adding each table to the sheet at that position, counted from 0.

    Such a sheet must hold only its header, in row 1. Each new cell takes the style of its column. Numbers keep every
    digit, infinities become text, and text is never a formula. A column of dtype object may mix numbers and text.
    """
    by_part = {f"xl/worksheets/sheet{position + 1}.xml": table for position, table in tables.items() if table.size}
    # ISA-L deflates four times as fast as zlib, which would otherwise take most of the time.
    compressor: Any = partial(isal_zlib.compressobj, level=1, wbits=-isal_zlib.MAX_WBITS)
    with zipfile.ZipFile(io.BytesIO(layout)) as archive, ThreadPoolExecutor(_THREADS) as pool:
        parts = {name: archive.read(name) for name in archive.namelist()}
        contents = {
            name: _filled(xml, by_part[name], pool) if name in by_part else [xml] for name, xml in parts.items()
        }
        members = [(name, datetime.now(), S_IFREG | 0o600, ZIP_32, chunks) for name, chunks in contents.items()]
        try:
            stream.writelines(stream_zip(members, 2**22, compressor, extended_timestamps=False))
        except ZipOverflowError:
            raise OSError("a sheet would hold over 4 GB, which is too much for a workbook") from None


def _filled(sheet: bytes, table: pd.DataFrame, pool: ThreadPoolExecutor) -> Iterator[bytes]:
    """A sheet's XML in chunks. Only a few are built ahead of the compressor, so memory stays flat."""
    head, end, tail = sheet.partition(b"</sheetData>")
    extent = f'<dimension ref="A1:{xl_col_to_name(table.shape[1] - 1)}{len(table) + 1}"'
    yield re.sub(rb'<dimension ref="[^"]*"', extent.encode(), head, count=1)
    styles = [""] * table.shape[1]
    for column in ElementTree.fromstring(sheet).iterfind("{*}cols/{*}col[@style]"):
        for position in range(int(column.attrib["min"]) - 1, min(int(column.attrib["max"]), len(styles))):
            styles[position] = f' s="{column.attrib["style"]}"'
    step = max(_CELLS_IN_A_CHUNK // table.shape[1], 1_000)
    ahead: deque[Future[bytes]] = deque()
    for start in range(0, len(table), step):
        ahead.append(pool.submit(_rows_xml, table.iloc[start : start + step], start + 2, styles))
        if len(ahead) > 2 * _THREADS:
            yield ahead.popleft().result()
    yield from (chunk.result() for chunk in ahead)
    yield end + tail


def _rows_xml(table: pd.DataFrame, first_row: int, styles: Sequence[str]) -> bytes:
    rows = pa.array(np.arange(first_row, first_row + len(table))).cast(pa.large_string())
    pieces: list[Piece] = ['<row r="', rows, '">']
    for position, (_, column) in enumerate(table.items()):
        for values in _numbers_and_text(column):
            if values.null_count < len(values):
                cell = [f'<c r="{xl_col_to_name(position)}', rows, f'"{styles[position]}', *_content(values), "</c>"]
                # A null makes its whole cell null, and a blank cell is simply left out.
                pieces += [_joined(cell).fill_null("")] if values.null_count else cell
    xml = _joined([*pieces, "</row>"])
    return bytes(xml.buffers()[2][: pc.sum(pc.binary_length(xml)).as_py()])


def _numbers_and_text(column: pd.Series) -> list[pa.Array]:
    """A column as arrays of finite numbers or of text. Each row has a value in one of them at most."""
    if column.dtype == object:
        is_number = column.map(lambda cell: isinstance(cell, int | float | np.number) and not isinstance(cell, bool))
        return [*_numbers_and_text(column.where(is_number).astype(float)), arrow_column(column.mask(is_number))]
    values = arrow_column(column)
    if pa.types.is_large_string(values.type):
        return [pc.if_else(pc.equal(values, ""), None, values)]
    if pc.any(infinite := pc.is_inf(values)).as_py():
        return [pc.if_else(infinite, None, values), pc.if_else(infinite, values, None).cast(pa.large_string())]
    return [values]


def _content(values: pa.Array) -> list[Piece]:
    """The XML of cells, from after their style to before their closing tag."""
    if not pa.types.is_large_string(values.type):
        least, most = pc.min_max(values).as_py().values()
        return [
            "><v>",
            repr(least) if least == most and not values.null_count else values.cast(pa.large_string()),
            "</v>",
        ]
    distinct = values.dictionary_encode()
    texts = distinct.dictionary
    if (
        pc.any(pc.match_substring_regex(texts, _NEEDS_CARE)).as_py()
        or pc.max(pc.binary_length(texts)).as_py() > LONGEST_CELL
    ):
        escaped = pa.array([_escaped(text) for text in texts.to_pylist()], pa.large_string())
        return [' t="inlineStr"><is><t xml:space="preserve">', escaped.take(distinct.indices), "</t></is>"]
    return [' t="inlineStr"><is><t>', values, "</t></is>"]


def _escaped(text: str) -> str:
    """Text as a cell stores it. XML cannot hold control codes, so they are spelt `_x0007_`, as Excel does."""
    return _ESCAPED.sub(lambda found: _ENTITIES.get(found[0]) or f"_x{ord(found[0]):04X}_", fit_cell(text))


def _joined(pieces: Sequence[Piece]) -> pa.Array:
    """Each row's pieces, end to end. Neighbouring constants are joined first, since every piece costs time."""
    merged: list[pa.Array | pa.Scalar] = []
    for constant, group in groupby(pieces, lambda piece: isinstance(piece, str)):
        run = list(group)
        merged += [pa.scalar("".join(run), pa.large_string())] if constant else run
    return pc.binary_join_element_wise(*merged, pa.scalar("", pa.large_string()))
