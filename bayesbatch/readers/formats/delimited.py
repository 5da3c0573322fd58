"""CSV and its relatives, read a few megabytes at a time."""

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from bayesbatch.core import limits
from bayesbatch.core.issues import Code, InputError, Issue, refusal, warning
from bayesbatch.core.places import Place
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import quoted
from bayesbatch.readers.cells import cell_text
from bayesbatch.readers.formats import aligned
from bayesbatch.readers.formats.records import RecordParser, split_records
from bayesbatch.readers.grid import Block, Line, Wanted

CHUNK_BYTES = 2**22
_HEAD_BYTES = 2**18
_ROW_NAME_SAMPLE = 20
_SEPARATORS = "\t;|,"
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class TextFile:
    """A text file in a known encoding."""

    path: Path
    name: str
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
                cut = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
                first = len(rest) + (end.start() if cut and (end := _LINE_END.search(data)) else len(data))
                if max(first, len(data) - cut) > limits.LINE_BYTES:
                    message = f"A line is longer than the limit of {limits.LINE_BYTES >> 20} MB. Is this a table?"
                    raise refusal(Code.PAST_LIMIT, self.name, message)
                if cut:
                    yield b"".join((rest, memoryview(data)[:cut]))
                    rest = b""
                rest += data[cut:]
        if rest:
            yield rest + b"\n"

    @property
    def is_guessed(self) -> bool:
        """Whether the encoding is a code page that nobody named. Any bytes at all are text in one."""
        return not self.settings.encoding and not self.encoding.startswith(("utf", "ascii"))

    def undecodable(self) -> InputError:
        remedy = self.settings.remedy("encoding")
        message = f"The file is not all {self.encoding} text. Save it as CSV UTF-8, or {remedy}."
        return refusal(Code.BAD_ENCODING, self.name, message)

    @cached_property
    def top(self) -> str:
        """The first lines. A byte that cannot be decoded is reported when its row is read."""
        return next(self.chunks(_HEAD_BYTES), b"").decode("utf-8-sig", errors="replace")

    @cached_property
    def top_lines(self) -> list[str]:
        return re.split(r"\r\n?|\n", self.top, maxsplit=limits.HEADER_ROWS)[: limits.HEADER_ROWS]

    def grids(self) -> list["TextGrid"]:
        """The file under each separator that it might have. The one that yields the needed headers is chosen."""
        if declared := re.match(r'"?sep=(.)', self.top, re.IGNORECASE):
            return [TextGrid(self, declared[1] if declared[1].isascii() else ",")]
        spaced = [TextGrid(self, "\t", is_aligned=True)] if aligned.looks_aligned(self.top_lines) else []
        return [*(TextGrid(self, each) for each in _SEPARATORS if each == "\t" or each in self.top), *spaced]


@dataclass(frozen=True)
class TextGrid:
    """A text file split at one separator. If it `is_aligned` with spaces, tabs are put in first."""

    file: TextFile
    separator: str
    is_aligned: bool = False

    @property
    def place(self) -> Place:
        return Place(self.file.name)

    @property
    def usual_mark(self) -> str | None:
        return "." if self.separator == "," else None

    def head(self) -> list[Line]:
        first, *rest = lines = self._top_records or [Line(1, [], 1)]
        # Without quotes or an indented header, the surplus could as well be a last column that has no header.
        is_plain = self.file.top.startswith(('"', " ") if self.is_aligned else '"')
        if is_plain and self._may_have_row_names() and any(line.cells[-1] for line in rest if line.cells):
            return [replace(first, cells=["", *first.cells]), *rest]
        return lines

    @cached_property
    def _top_records(self) -> list[Line]:
        top = aligned.top_with_tabs(self.file.top_lines) if self.is_aligned else self.file.top
        records = split_records(top, self.separator, strict=False)
        lines: list[Line] = []
        with suppress(csv.Error):  # An endless field below the header is reported when its row is read.
            for record in islice(records, limits.HEADER_ROWS):
                lines.append(Line(lines[-1].end + 1 if lines else 1, list(map(cell_text, record)), records.line_num))
        return lines

    def _may_have_row_names(self) -> bool:
        """Whether each row starts with a field that has no header, and is a count or a quoted name, as R writes."""
        first, *rest = [line for line in self._top_records if line.cells][:_ROW_NAME_SAMPLE] or [Line(0, [], 0)]
        if first.row != 1 or {len(line.cells) for line in rest} != {len(first.cells) + 1}:
            return False
        names = [line.cells[0] for line in rest]
        counted = any(names == [str(at + start) for at in range(len(names))] for start in (0, 1))
        in_quotes = [line.startswith('"') for line in self.file.top_lines[:2]]
        named = in_quotes[-1] and (in_quotes[0] or "".join(names).isdigit()) and len(set(names)) == len(names)
        return counted or named

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        if header == self._top_records[0] and self._may_have_row_names():
            message = (
                "Every row has one field more than the header: a row name at its start, as R writes, or one at its "
                "end. Add a separator at that end of the header, or write the file with row.names = FALSE."
            )
            raise refusal(Code.FIELD_COUNT, self.place.row(header.row), message)
        written = self.file.top_lines[min(header.row, limits.HEADER_ROWS) - 1]
        head = [] if self.is_aligned else self.head()
        parser = RecordParser(self.place, self.separator, header, head, wanted, spaced=f"{self.separator} " in written)
        size, doubtful = self.file.path.stat().st_size, self.file.is_guessed
        step = CHUNK_BYTES * min(1 + len(header.cells) // 100, 4)  # Each column of a chunk has a cost of its own.
        try:
            for number, chunk in enumerate(self._chunks_below(header, written, step), 1):
                for block in parser.parse(chunk):
                    if doubtful and not chunk.isascii() and (issue := self._garbled_key(block, header, wanted)):
                        block, doubtful = replace(block, issues=[*block.issues, issue]), False
                    yield replace(block, progress=min(number * step / size, 1))
        except UnicodeDecodeError:
            raise self.file.undecodable() from None
        parser.finish()

    def _chunks_below(self, header: Line, written: str, size: int) -> Iterator[bytes]:
        above, spans = header.end, aligned.heading_spans(written, header.cells) if self.is_aligned else None
        for chunk in self.file.chunks(size):
            if above:
                ends = [end.end() for end in islice(_LINE_END.finditer(chunk), above)]
                above, chunk = above - len(ends), chunk[ends[-1] :]
            if spans:
                chunk = "".join(f"{aligned.with_tabs(line.decode(), spans)}\n" for line in chunk.splitlines()).encode()
            if chunk:
                yield chunk

    def _garbled_key(self, block: Block, header: Line, wanted: Wanted) -> Issue | None:
        """A warning that shows the first key which depends on the encoding."""
        for column in sorted(wanted.labels):
            keys = block.column(column).labels()
            if (accented := keys.matching(r"[^\x00-\x7f]")).any():
                row, remedy = int(accented.argmax()), self.file.settings.remedy("encoding")
                message = (
                    f"The file is not all UTF-8, so its encoding was guessed to be {self.file.encoding}, in which "
                    f"this is {quoted(keys[row])}. If that is wrong, save it as CSV UTF-8, or {remedy}."
                )
                where = replace(self.place, headers=header.cells).cell(block.rows[row], column)
                return warning(Code.GUESSED_ENCODING, where, message)
        return None
