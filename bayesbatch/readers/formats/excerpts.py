"""Copies of a zipped workbook that hold only some of its rows.

The workbook library loads the whole rectangle that a sheet's values span, and in an .ods file every sheet at once.
With an excerpt, a stray cell far down one sheet does not stand in the way of another.
"""

import io
import re
from collections.abc import Iterator
from itertools import count, islice, pairwise
from zipfile import ZipFile

from bayesbatch.core.limits import HEADER_ROWS
from bayesbatch.readers.formats.sheet_scan import XLSB_ROW, pieces, sheet_part, xlsb_records

_XML_ROW = re.compile(rb'<((?:\w+:)?)row\b[^>]*? r="(\d+)"')
_XLSB_END_OF_ROWS = b"\x92\x01\x00"
_ODS_TABLE = re.compile(rb"(<table:table [^>]*[^/]>)(.*?)(</table:table>)", re.DOTALL)
_ODS_ROW = re.compile(rb"<table:table-row(?=[ />])([^>]*?)(?:/>|>.*?</table:table-row>)", re.DOTALL)


def top_of_sheet(archive: ZipFile, position: int) -> bytes:
    """An .xlsx, .xlsm or .xlsb workbook with only the rows of one sheet in which a header may be."""
    part = sheet_part(archive, position)
    data = b"".join(islice(pieces(archive, part), 8))
    rows = _xlsb_rows(data) if part.endswith(".bin") else _xml_rows(data)
    first, _, _ = next(rows, (0, 0, b""))
    data = next((data[:start] + ending for number, start, ending in rows if number >= first + HEADER_ROWS), data)
    return _with_part(archive, part, data)


def _xml_rows(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each row's number, where it starts, and what would end the sheet there."""
    return (
        (int(row[2]), row.start(), b"</%bsheetData></%bworksheet>" % (row[1], row[1]))
        for row in _XML_ROW.finditer(data)
    )


def _xlsb_rows(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    for (_, _, start), (kind, body, _) in pairwise(xlsb_records(data)):
        if kind == XLSB_ROW:
            yield int.from_bytes(data[body : body + 4], "little"), start, _XLSB_END_OF_ROWS


def one_ods_sheet(archive: ZipFile, position: int | None, *, top: bool = False) -> bytes:
    """An .ods workbook in which only one sheet has rows, or with `top` only those in which a header may be."""
    positions = count()

    def emptied(table: re.Match[bytes]) -> bytes:
        body = table[2] if next(positions) == position else b""
        return table[1] + (_top_ods_rows(body) if top else body) + table[3]

    return _with_part(archive, "content.xml", _ODS_TABLE.sub(emptied, archive.read("content.xml")))


def _top_ods_rows(body: bytes) -> bytes:
    rows, done = list[bytes](), 0
    for row in _ODS_ROW.finditer(body):
        if done or b"value-type" in row[0]:
            done += int(repeats[1]) if (repeats := re.search(rb'rows-repeated="(\d+)"', row[1])) else 1
        if done > HEADER_ROWS:
            return b"".join(rows) + re.sub(rb'rows-repeated="\d+"', b'rows-repeated="1"', row[0])
        rows.append(row[0])
    return b"".join(rows)


def _with_part(archive: ZipFile, part: str, data: bytes) -> bytes:
    with ZipFile(copy := io.BytesIO(), "w") as excerpt:
        for name in archive.namelist():
            if name == part or not re.search("worksheets/|pivotCache/|media/", name):
                excerpt.writestr(name, data if name == part else archive.read(name))
    return copy.getvalue()
