"""What the workbook library does not tell: a sheet's extent before it is loaded, its hidden rows and its formulas.

This module imports nothing heavy, so that a workbook can be read while pandas is still loading.
"""

import io
import posixpath
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree
from zipfile import ZipFile

from bayesbatch.core.places import column_index, column_letters

Merge = tuple[tuple[int, int], tuple[int, int]]

_CHUNK_BYTES = 2**22
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row(?=[^>]* hidden="(?:1|true)")[^>]*? r="(\d+)"')
_FORMULA = rb' r="([A-Z]+)(\d+)"%b[^>/]*>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</(?:\w+:)?f>)\s*(?:%b)'
_NO_VALUE = rb"</|<(?:\w+:)?v\s*/>|<(?:\w+:)?v>%b</"
_WITHOUT_VALUE = re.compile(_FORMULA % (rb'(?![^>]* t="str")', _NO_VALUE % b""))
_WITHOUT_REAL_VALUE = re.compile(_FORMULA % (b"", _NO_VALUE % b"0?"))
XLSB_ROW, _BINARY_VALUES, _BINARY_SHEET = 0, range(2, 12), 156
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class SheetScan:
    """What a sheet holds besides its values. Rows are numbered from 1 and columns from 0."""

    last_row: int = 0
    last_column: int = -1
    hidden_rows: list[int] = field(default_factory=list)
    hidden_rows_known: bool = True
    uncalculated: dict[int, list[int]] = field(default_factory=dict)
    """By column, the rows whose formula has no stored value."""
    has_merges: bool = False
    merges: list[Merge] = field(default_factory=list)
    """Merged ranges, counted from 0, where the library cannot supply them."""

    @property
    def cells(self) -> int:
        return self.last_row * (self.last_column + 1)


def pieces(archive: ZipFile, part: str) -> Iterator[bytes]:
    """A part of an archive, in pieces that end where rows do. Reading it through checks its size and checksum."""
    rest = b""
    with archive.open(part) as stream:
        while data := stream.read(_CHUNK_BYTES):
            cut = data.rfind(b"row>") + 4 if b"row>" in data[-(2**20) :] else len(data)
            yield b"".join((rest, memoryview(data)[:cut]))
            rest = data[cut:]
    yield rest


def scan_sheet(archive: ZipFile, position: int) -> SheetScan:
    """Scan a sheet of an .xlsx, .xlsm or .xlsb workbook."""
    if (part := sheet_part(archive, position)).endswith(".bin"):
        return _scan_xlsb(archive.read(part))
    root = ElementTree.fromstring(archive.read(_book_part(archive)))
    # Libraries that cannot calculate set this, and store no value or a false zero for each formula.
    never_calculated = any(each.get("fullCalcOnLoad") in ("1", "true") for each in root.findall("{*}calcPr"))
    return _scan_xml(pieces(archive, part), _WITHOUT_REAL_VALUE if never_calculated else _WITHOUT_VALUE)


def _book_part(archive: ZipFile) -> str:
    return next(part for part in archive.namelist() if part.lower().endswith(("workbook.xml", "workbook.bin")))


def sheet_part(archive: ZipFile, position: int) -> str:
    """The name of the part of an archive that holds a sheet."""
    content = archive.read(book := _book_part(archive))
    if book.endswith(".bin"):
        at = [at for kind, at, _ in xlsb_records(content) if kind == _BINARY_SHEET][position]
        (length,) = struct.unpack_from("<I", content, at + 8)
        link = content[at + 12 : at + 12 + 2 * length].decode("utf-16-le")
    else:
        sheet = ElementTree.fromstring(content).findall("{*}sheets/{*}sheet")[position]
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
    folder, file = posixpath.split(book)
    links = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{file}.rels")))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return posixpath.normpath(posixpath.join(folder, target)).lstrip("/")


def _scan_xml(chunks: Iterator[bytes], uncalculated: re.Pattern[bytes]) -> SheetScan:
    scan = SheetScan()
    for chunk in chunks:
        at = 0
        while wider := (beyond := _cell_beyond(scan.last_column)).search(chunk, at):
            nearby = [wider[1], *beyond.findall(chunk, at := wider.end(), at + 2**15)]
            scan.last_column = max(column_index(letters.decode()) for letters in set(nearby))
        last_value = max(chunk.rfind(b"v>"), chunk.rfind(b"is>", -(2**20)))
        if last := re.match(rb' r="[A-Z]*(\d+)', chunk[(at := chunk.rfind(b' r="', 0, max(last_value, 0))) : at + 20]):
            scan.last_row = max(scan.last_row, int(last[1]))
        # A letter that plain cells never use is the quickest proof that there is nothing to look for.
        if b"h" in chunk and b" hidden=" in chunk:
            scan.hidden_rows += map(int, _HIDDEN_ROW.findall(chunk))
        if b"f" in chunk and (b"</f>" in chunk or b"<f " in chunk or b":f" in chunk):
            for letters, row in uncalculated.findall(chunk):
                scan.uncalculated.setdefault(column_index(letters.decode()), []).append(int(row))
        scan.has_merges |= b"g" in chunk and b"mergeCell " in chunk
    return scan


def _cell_beyond(column: int) -> re.Pattern[bytes]:
    """Matches a cell that has content, in any later column."""
    letters = column_letters(column) if column >= 0 else ""
    later = [f"[A-Z]{{{len(letters) + 1},3}}"] if len(letters) < 3 else []
    later += [
        f"{letters[:at]}[{chr(ord(letter) + 1)}-Z][A-Z]{{{len(letters) - at - 1}}}"
        for at, letter in enumerate(letters)
        if letter != "Z"
    ]
    return re.compile(rf' r="({"|".join(later) or "(?!)"})\d+"[^>/]*>(?!</)'.encode())


def xlsb_records(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each record's kind, and where its body starts and ends. Kinds and lengths have 7 bits to a byte."""
    at = 0
    while at < len(data):
        kind, at = (data[at], at + 1) if data[at] < 128 else (data[at] - 128 + (data[at + 1] << 7), at + 2)
        length = shift = 0
        while data[at] >= 128:
            length, shift, at = length + (data[at] - 128 << shift), shift + 7, at + 1
        start, at = at + 1, at + 1 + length + (data[at] << shift)
        yield kind, start, at


def _scan_xlsb(data: bytes) -> SheetScan:
    scan, row = SheetScan(has_merges=True), 0
    for kind, at, _ in xlsb_records(data):
        if kind == XLSB_ROW:
            row = int.from_bytes(data[at : at + 4], "little") + 1
            scan.hidden_rows += [row] * bool(data[at + 11] & 16)
        elif kind in _BINARY_VALUES:
            scan.last_row = max(scan.last_row, row)
            scan.last_column = max(scan.last_column, int.from_bytes(data[at : at + 4], "little"))
    return scan


def scan_xls(content: bytes, name: str) -> SheetScan:
    """Scan a sheet of an .xls workbook, which is never too large to load."""
    import xlrd

    try:
        rows = (
            xlrd.open_workbook(file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO())
            .sheet_by_name(name)
            .rowinfo_map
        )
    except Exception:  # It fails with any kind of error, and on some files whose values can be read.
        return SheetScan(hidden_rows_known=False, has_merges=True)
    return SheetScan(hidden_rows=sorted(row + 1 for row, layout in rows.items() if layout.hidden), has_merges=True)


def scan_ods(archive: ZipFile) -> dict[str, SheetScan]:
    """Scan every sheet of an .ods workbook, since the library loads them all as it opens one."""
    scans: dict[str, SheetScan] = {}
    scan, row = SheetScan(), 0
    with archive.open("content.xml") as stream:
        for event, element in ElementTree.iterparse(stream, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                scan, row = scans.setdefault(element.get(f"{_TABLE}name", ""), SheetScan()), 0
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                row = _scan_ods_row(scan, element, row)
                element.clear()
    return scans


def _scan_ods_row(scan: SheetScan, element: ElementTree.Element, row: int) -> int:
    end = row + int(element.get(f"{_TABLE}number-rows-repeated", 1))
    column = 0
    for cell in element:
        if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
            scan.merges.append(((row, column), (row + height - 1, column)))
        column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        if len(cell) or any(name.endswith("value-type") for name in cell.attrib):
            scan.last_row, scan.last_column = end, max(scan.last_column, column - 1)
    if scan.last_row == end and element.get(f"{_TABLE}visibility", "visible") != "visible":
        scan.hidden_rows += range(row + 1, min(end, 2**20) + 1)
    return end
