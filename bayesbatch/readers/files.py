"""Opens an input: tells what kind of file it is, and fingerprints it.

This module imports nothing heavy, so that a workbook can be read while pandas is still loading.
"""

import codecs
import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

from bayesbatch.core import limits
from bayesbatch.core.issues import Code, FileError, InputError, Issue, refusal
from bayesbatch.readers.formats.workbook import OLE_START, ZIP_START, Workbook, require_size

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
STANDARD_INPUT = Path("-")
_PARQUET_START = b"PAR1"
_PAGE_BYTES = 2**20
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
"""A table is mostly digits, too little text to choose among code pages: offered cp1251, it read Zürich as Cyrillic."""


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Turn the system's refusal to read a file into a message."""
    try:
        yield
    except FileNotFoundError:
        raise FileError(
            Issue(Code.CANNOT_OPEN, str(path), "There is no such file. Check its name and folder.")
        ) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        message = f"The file cannot be opened ({reason}). Check that it is a file, and that you may read it."
        raise FileError(Issue(Code.CANNOT_OPEN, str(path), message)) from None


class InputFile:
    """A file, a pipe or a folder of Parquet files. Its first bytes say what it is, and its name must agree."""

    def __init__(self, path: Path) -> None:
        self.path = path = Path("standard input") if (piped := path == STANDARD_INPUT) else path
        self.workbook: Workbook | None = None
        self.encoding = ""
        """A text file's encoding, once it has been read."""
        with opening(path):
            self.location = self.stored_at = path.resolve()
            """Where the input was given, and where its bytes can be read: a pipe's are copied, to be read twice."""
            self.is_pipe = piped or path.is_fifo()
            if self.is_pipe:
                self.stored_at = temporary_file(self)
                with open(0 if piped else path, "rb", closefd=not piped) as pipe, self.stored_at.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
            first = parquet_parts(path)[0] if self.stored_at.is_dir() else self.stored_at
        with opening(path), first.open("rb") as file:
            start = file.read(512)
            self.is_parquet = start.startswith(_PARQUET_START) or first != self.stored_at
            is_workbook = start.startswith((ZIP_START + b"\x03\x04", OLE_START))
            if is_workbook:
                require_size(path.name, "workbook", first.stat().st_size, limits.UNZIPPED_BYTES)
            self._content = start + file.read() if is_workbook else None
        suffix = path.suffix.lower()
        if not start.strip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n") and len(start) < 512:
            raise refusal(Code.UNREADABLE_FILE, path.name, "The file is empty. Export it again.")
        if self._content:
            self.workbook = Workbook(path.name, self._content)
        elif not self.is_parquet and suffix in (*WORKBOOK_SUFFIXES, ".parquet"):
            message = (
                f"This is not really a {suffix} file. If it is CSV text, give it a name that ends in .csv. "
                "Otherwise open it in a spreadsheet and save it again."
            )
            raise refusal(Code.UNREADABLE_FILE, path.name, message)

    def prepare(self) -> None:
        """Do ahead of time what reading the data most likely needs. Any failure is met again, and reported, then."""
        with suppress(InputError):
            if not (book := self.workbook):
                _ = self.is_parquet or self.detected_encoding
            elif name := book.find("Data") or (len(book.visible) == 1 and book.visible[0]):
                book.load(name)

    @cached_property
    def detected_encoding(self) -> str:
        """Judged from the first page of the file that is not plain ASCII, however late that comes."""
        with opening(self.path), self.stored_at.open("rb") as file:
            pages = iter(partial(file.read, _PAGE_BYTES), b"")
            sample = next((page + file.readline(4096) for page in pages if not page.isascii() or b"\0" in page), b"")
        if not sample:
            return "utf-8"
        import chardet

        found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)["encoding"]
        return codecs.lookup(found or "utf-8").name

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self._content).hexdigest() if self._content else file_sha256(self.stored_at)


def temporary_file(owner: object) -> Path:
    """A path in a private folder, which is removed when `owner` is collected or the program ends."""
    folder = tempfile.mkdtemp(prefix="bayesbatch-")
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return Path(folder, "copy")


def parquet_parts(folder: Path) -> list[Path]:
    """The data files in a folder and below it, in order. As in Spark, none starts with `_` or `.`."""
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie")) or any(
        folder.glob("metadata/*.metadata.json")
    ):
        message = "This table keeps its old versions beside the current one. Query it, or export it as plain Parquet."
        raise refusal(Code.UNREADABLE_FILE, folder.name, message)
    parts = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".parquet", ".parq", ".pq", "")
        and not any(name.startswith(("_", ".")) for name in path.relative_to(folder).parts)
        and not path.is_dir()
    ]
    if not parts:
        raise FileError(Issue(Code.CANNOT_OPEN, str(folder), "This is a folder with no Parquet files. Give a file."))
    return parts


def file_sha256(path: Path) -> str:
    """A file's fingerprint. A folder's covers the names and the bytes of its Parquet files."""
    if path.is_dir():
        listing = [f"{part.relative_to(path).as_posix()} {file_sha256(part)}" for part in parquet_parts(path)]
        return hashlib.sha256("\n".join(listing).encode(errors="replace")).hexdigest()
    with opening(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
