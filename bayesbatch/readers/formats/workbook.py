"""Opens a workbook and loads its sheets, refusing any that would not fit in memory.

This module imports nothing heavy, so that a workbook can be read while pandas is still loading.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, PasswordError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from bayesbatch.core import limits
from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.places import column_letters
from bayesbatch.core.wording import canonical
from bayesbatch.readers.formats.sheet_scan import Merge, SheetScan, pieces, scan_ods, scan_sheet, scan_xls

ZIP_START, OLE_START = b"PK", b"\xd0\xcf\x11\xe0"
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
        if content.startswith(OLE_START) and "EncryptedPackage".encode("utf-16-le") in content:
            raise self._protected()
        with self._reading():
            self._archive = ZipFile(io.BytesIO(content)) if content.startswith(ZIP_START) else None
            if self._archive:
                self._check_size(self._archive)
                if "content.xml" in self._archive.namelist():
                    self._scans = scan_ods(self._archive)
            for sheet, scan in self._scans.items():
                self._check_extent(sheet, scan)
            self._book = load_workbook(io.BytesIO(content))
        worksheets = [each for each in self._book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        self.names = [each.name for each in worksheets]
        self.visible = [each.name for each in worksheets if each.visible == SheetVisibleEnum.Visible]

    def find(self, name: str) -> str | None:
        """The sheet that has this name, however it is spelt."""
        alike = (each for each in self.names if canonical(each) == canonical(name))
        return name if name in self.names else next(alike, None)

    def load(self, name: str) -> LoadedSheet:
        if name not in self._sheets:
            with self._reading():
                scan = self._scans.get(name) or self._scan(name)
                self._check_extent(name, scan)
                cells = self._book.get_sheet_by_name(name, load_merged_cells=scan.has_merges)
                merges = cells.merged_cell_ranges if scan.has_merges else scan.merges
            self._sheets[name] = LoadedSheet(cells, scan, merges)
        return self._sheets[name]

    def _scan(self, name: str) -> SheetScan:
        if not self._archive:
            return scan_xls(self._content, name)
        return scan_sheet(self._archive, self._book.sheet_names.index(name))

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
        if scan.last_row * (scan.last_column + 1) > limits.SHEET_CELLS:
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
