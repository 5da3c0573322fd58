"""CSV and its relatives, read a few megabytes at a time."""

import codecs
import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from bayesbatch.core import limits
from bayesbatch.core.issues import Code, InputError, refusal
from bayesbatch.core.places import Place
from bayesbatch.core.settings import Settings
from bayesbatch.readers.cells import cell_text
from bayesbatch.readers.formats.records import RecordParser, split_records
from bayesbatch.readers.grid import Block, Line, Wanted

CHUNK_BYTES = 2**23
_HEAD_BYTES = 2**18
_SEPARATORS = "\t;|,"
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class TextFile:
    """A text file in a known encoding."""

    path: Path
    encoding: str
    settings: Settings

    def chunks(self, size: int) -> Iterator[bytes]:
        """The file as UTF-8, in pieces that end where lines do."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        recode = self.encoding not in ("ascii", "utf-8", "utf-8-sig")
        rest = b""
        with self.path.open("rb") as file:
            while data := file.read(size):
                try:
                    data = decoder.decode(data, final=not file.peek(1)).encode() if recode else data
                except UnicodeError:
                    raise self.undecodable() from None
                if cut := (data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1):
                    yield b"".join((rest, memoryview(data)[:cut]))
                    rest = b""
                rest += data[cut:]
                if len(rest) > limits.LINE_BYTES:
                    message = f"A line is longer than the limit of {limits.LINE_BYTES >> 20} MB. Is this a table?"
                    raise refusal(Code.PAST_LIMIT, self.path.name, message)
        if rest:
            yield rest + b"\n"

    def undecodable(self) -> InputError:
        remedy = self.settings.remedy("encoding")
        message = f"The file is not all {self.encoding} text. Save it as CSV UTF-8, or {remedy}."
        return refusal(Code.BAD_ENCODING, self.path.name, message)

    @cached_property
    def top(self) -> str:
        """The first lines. A byte that cannot be decoded is reported when its row is read."""
        return next(self.chunks(_HEAD_BYTES), b"").decode("utf-8-sig", errors="replace")

    def grids(self) -> list["TextGrid"]:
        """The file under each separator that it might have. The one that yields the needed headers is chosen."""
        if declared := re.match(r'"?sep=(.)', self.top, re.IGNORECASE):
            return [TextGrid(self, declared[1] if declared[1].isascii() else ",")]
        return [TextGrid(self, separator) for separator in _SEPARATORS]


@dataclass(frozen=True)
class TextGrid:
    """A text file split at one separator."""

    file: TextFile
    separator: str

    @property
    def place(self) -> Place:
        return Place(self.file.path.name)

    @property
    def usual_mark(self) -> str | None:
        return "." if self.separator == "," else None

    def head(self) -> list[Line]:
        records = split_records(self.file.top, self.separator, strict=False)
        lines: list[Line] = []
        try:
            for record in islice(records, limits.HEADER_ROWS):
                lines.append(Line(lines[-1].end + 1 if lines else 1, list(map(cell_text, record)), records.line_num))
        except csv.Error:
            pass  # An endless field below the header is reported when its row is read.
        return lines

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        spaced = f"{self.separator} " in re.split(r"\r\n?|\n", self.file.top, maxsplit=header.row)[header.row - 1]
        parser = RecordParser(self.place, self.separator, header, self.head(), wanted, spaced=spaced)
        above, open_record = header.end, b""
        size = self.file.path.stat().st_size
        for number, chunk in enumerate(self.file.chunks(CHUNK_BYTES), 1):
            if above:
                ends = [end.end() for end in islice(_LINE_END.finditer(chunk), above)]
                above, chunk = above - len(ends), chunk[ends[-1] :]
            if chunk:
                try:
                    block, open_record = parser.parse(open_record + chunk)
                except UnicodeDecodeError:
                    raise self.file.undecodable() from None
                yield replace(block, progress=min(number * CHUNK_BYTES / size, 1))
        if open_record:
            raise parser.unclosed_quote()
