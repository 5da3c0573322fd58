"""Opens a workbook and loads its sheets, refusing any that would not fit in memory.

This module imports nothing heavy, so that a workbook can be read while pandas is still loading.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
    load_workbook,
)

from bayesbatch.core import limits
from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.places import column_letters
from bayesbatch.core.wording import canonical
from bayesbatch.readers.formats.excerpts import one_ods_sheet, top_of_sheet
from bayesbatch.readers.formats.sheet_scan import Merge, SheetScan, pieces, scan_ods, scan_sheet, scan_xls

ZIP_START, OLE_START = b"PK", b"\xd0\xcf\x11\xe0"
_ENCRYPTED = [
    re.compile("EncryptedPackage".encode("utf-16-le")),
    re.compile(rb"(?s)\x09\x08\x10\0\0\x06\x05\0.{12}(\x86\0\0\0)?/\0"),
]
"""The stream that holds an encrypted .xlsx, and the FilePass record that follows the start of an encrypted .xls."""
_ODS_MANIFEST = "META-INF/manifest.xml"
_SPARE_CELLS = 2**23
"""How many cells may be loaded before it is known that they are needed."""
_DAMAGE = (CalamineError, BadZipFile, ParseError, zlib.error, struct.error, EOFError, OSError, RuntimeError)
_MISSING_PART = (LookupError, StopIteration, ValueError)


def require_size(name: str, what: str, size: int, limit: int) -> None:
    if size > limit:
        message = (
            f"The {what} unzips to {size >> 20:,} MB or more, past the limit of {limit >> 20:,} MB. "
            "Save the data as CSV or Parquet, which have no such limit."
        )
        raise refusal(Code.PAST_LIMIT, name, message)


@dataclass(frozen=True)
class LoadedSheet:
    """A sheet's cells, held in memory, with its scan and its merged ranges."""

    cells: CalamineSheet
    scan: SheetScan
    merges: list[Merge]


class Workbook:
    """An .xlsx, .xlsm, .xlsb, .xls or .ods file. It is held in memory, so it is never locked or half-read."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self._content = name, content
        self._sheets: dict[str, LoadedSheet] = {}
        self._scans: dict[str, SheetScan] = {}
        if content.startswith(OLE_START) and any(sign.search(content) for sign in _ENCRYPTED):
            raise self._protected()
        with self._reading():
            self._archive = archive = ZipFile(io.BytesIO(content)) if content.startswith(ZIP_START) else None
            if archive:
                self._check_size(archive)
                if _ODS_MANIFEST in archive.namelist() and b"encryption-data" in archive.read(_ODS_MANIFEST):
                    raise self._protected()
                self._scans = scan_ods(archive) if "content.xml" in archive.namelist() else {}
            self._in_excerpts = sum(scan.cells for scan in self._scans.values()) > _SPARE_CELLS
            """Whether this is an .ods file whose sheets are too large to be opened together."""
            self._book = load_workbook(
                io.BytesIO(one_ods_sheet(archive, None) if archive and self._in_excerpts else content)
            )
        worksheets = [each for each in self._book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        self.names = [each.name for each in worksheets]
        self.visible = [each.name for each in worksheets if each.visible == SheetVisibleEnum.Visible]

    def find(self, name: str) -> str | None:
        """The sheet that has this name, however it is spelt."""
        alike = (each for each in self.names if canonical(each) == canonical(name))
        return name if name in self.names else next(alike, None)

    def load(self, name: str) -> LoadedSheet:
        """A whole sheet. Those loaded earlier are kept while they all fit within the limit for one."""
        if not (sheet := self._sheets.get(name)):
            with self._reading():
                scan = self._scan(name)
                self._check_extent(name, scan)
                if self._loaded_cells + scan.cells > limits.SHEET_CELLS:
                    self._sheets.clear()
                book = self._excerpt(name, top=False) if self._in_excerpts else self._book
                cells = book.get_sheet_by_name(name, load_merged_cells=scan.has_merges)
                merges = cells.merged_cell_ranges if scan.has_merges else scan.merges
            sheet = self._sheets[name] = LoadedSheet(cells, scan, merges)
        return sheet

    def top(self, name: str) -> CalamineSheet:
        """At least the rows of a sheet in which a header may be. A large sheet is not loaded just for those."""
        with self._reading():
            scan = self._scan(name)
            if name in self._sheets or not self._archive or self._loaded_cells + scan.cells <= _SPARE_CELLS:
                return self.load(name).cells
            self._check_extent(name, replace(scan, last_row=min(scan.last_row, limits.HEADER_ROWS)))
            return self._excerpt(name, top=True).get_sheet_by_name(name, load_merged_cells=False)

    @property
    def _loaded_cells(self) -> int:
        return sum(sheet.scan.cells for sheet in self._sheets.values())

    def _scan(self, name: str) -> SheetScan:
        if name not in self._scans:
            archive, position = self._archive, self._book.sheet_names.index(name)
            self._scans[name] = scan_sheet(archive, position) if archive else scan_xls(self._content, name)
        return self._scans[name]

    def _excerpt(self, name: str, *, top: bool) -> CalamineWorkbook:
        archive, position = ZipFile(io.BytesIO(self._content)), self._book.sheet_names.index(name)
        is_ods = "content.xml" in archive.namelist()
        excerpt = one_ods_sheet(archive, position, top=top) if is_ods else top_of_sheet(archive, position)
        return load_workbook(io.BytesIO(excerpt))

    def _check_size(self, archive: ZipFile) -> None:
        sizes = {part.filename.lower(): part.file_size for part in archive.infolist()}
        require_size(self.name, "workbook", sum(sizes.values()), limits.UNZIPPED_BYTES)
        texts = sum(size for name, size in sizes.items() if "sharedstrings" in name)
        require_size(self.name, "workbook's text", texts, limits.SHARED_TEXT_BYTES)
        # The library reads these as soon as it opens the file, and would not stop at their declared size.
        for part in archive.namelist():
            if part.endswith((".xml", ".bin", ".rels")) and "worksheets/" not in part and "pivotCache/" not in part:
                for _ in pieces(archive, part):
                    pass

    def _check_extent(self, name: str, scan: SheetScan) -> None:
        if scan.cells > limits.SHEET_CELLS:
            message = (
                f"Sheet {name} has values as far as column {column_letters(scan.last_column)} and row "
                f"{scan.last_row}, past the limit of {limits.SHEET_CELLS:,} cells. Delete any stray cell "
                "(Ctrl+End goes to the last), or save the data as CSV."
            )
            raise refusal(Code.PAST_LIMIT, self.name, message)

    def _protected(self) -> Exception:
        return refusal(Code.UNREADABLE_FILE, self.name, "The workbook has a password. Save a copy without one.")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except PasswordError:
            raise self._protected() from None
        except BaseException as error:
            # The library's own panics are not Exceptions, and their class cannot be imported.
            if not isinstance(error, _DAMAGE + _MISSING_PART) and type(error).__name__ != "PanicException":
                raise
            message = "The file is cut short, damaged, or not a workbook. Open it in a spreadsheet and save it again."
            raise refusal(Code.UNREADABLE_FILE, self.name, message) from None
