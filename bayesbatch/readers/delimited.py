"""CSV and its relatives, read a few megabytes at a time.

Arrow parses any chunk that has one well-formed record on each line. The standard library takes the other chunks,
because it alone knows on which physical line a record starts.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bayesbatch.core import limits
from bayesbatch.core.issues import Code, InputError, refusal, warning
from bayesbatch.core.labels import TEXT, TOTAL_WORD, mentions
from bayesbatch.core.places import Place
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import quoted
from bayesbatch.readers.cells import Cells, cell_text
from bayesbatch.readers.grid import PROSE, Block, Line, Wanted

if TYPE_CHECKING:
    from _csv import Reader

CHUNK_BYTES = 6 * 2**20
_HEAD_BYTES = 2**18
_SEPARATORS = "\t;|,"
_LINE_END = re.compile(rb"\r\n?|\n")
_END_OF_CHUNK = "unexpected end of data"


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

    def records(self, text: str, *, strict: bool) -> "Reader":
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.separator != " ", strict=strict)

    def head(self) -> list[Line]:
        records = self.records(self.file.top, strict=False)
        lines: list[Line] = []
        try:
            for record in islice(records, limits.HEADER_ROWS):
                lines.append(Line(lines[-1].end + 1 if lines else 1, list(map(cell_text, record)), records.line_num))
        except csv.Error:
            pass  # An endless field below the header is reported when its row is read.
        return lines

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]:
        parser = _Parser(self, header, wanted)
        above, open_record = header.end, b""
        size = self.file.path.stat().st_size
        for number, chunk in enumerate(self.file.chunks(CHUNK_BYTES), 1):
            if above:
                ends = [end.end() for end in islice(_LINE_END.finditer(chunk), above)]
                above, chunk = above - len(ends), chunk[ends[-1] :]
            if chunk:
                block, open_record = parser.parse(open_record + chunk)
                yield replace(block, progress=min(number * CHUNK_BYTES / size, 1))
        if open_record:
            raise parser.unclosed_quote()


class _Parser:
    """Turns a file's chunks into blocks, in order, counting lines as it goes."""

    def __init__(self, grid: TextGrid, header: Line, wanted: Wanted) -> None:
        self._grid, self._wanted = grid, wanted
        self._place = replace(grid.place, headers=header.cells)
        self._line = header.end + 1
        self._declared = len(header.cells)
        self._named = max(index for index, name in enumerate(header.cells) if name) + 1
        lengths = Counter(len(line.cells) for line in grid.head() if line.row > header.row and any(line.cells))
        usual = next((length for length, _ in lengths.most_common(1)), self._declared)
        self._fields = max(usual, self._named)

    def parse(self, chunk: bytes) -> tuple[Block, bytes]:
        """The chunk's rows, and any last record whose quoted field is still open."""
        block = self._parse_regular(chunk)
        return (block, b"") if block else self._parse_irregular(chunk)

    def unclosed_quote(self) -> InputError:
        message = 'A quote (") opens here and is not closed at the end of a field. Close it, or remove it.'
        return refusal(Code.UNCLOSED_QUOTE, self._place.row(self._line), message)

    def _arrow(self, chunk: bytes, columns: Sequence[int]) -> dict[int, Cells]:
        names = [str(index) for index in range(self._fields)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(chunk) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self._grid.separator, ignore_empty_lines=False, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT),
                include_columns=[names[index] for index in columns],
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=not chunk.isascii(),
            ),
        )
        return {index: Cells(len(table), text=table[names[index]].chunk(0)) for index in columns}

    def _parse_regular(self, chunk: bytes) -> Block | None:
        surplus = range(self._declared, self._fields)
        try:
            columns = self._arrow(chunk, [*self._wanted.columns, *surplus])
        except pa.ArrowInvalid:
            return None
        count = next(iter(columns.values())).length
        if any(columns[index].filled().any() for index in surplus) or not self._quotes_are_simple(chunk, count):
            return None
        unwanted = [index for index in range(self._named) if index not in columns]

        @cache
        def others() -> dict[int, Cells]:
            return self._arrow(chunk.decode(errors="replace").encode(), unwanted)

        rows = np.arange(self._line, self._line + count)
        self._line += count
        search = bool(unwanted) and mentions(chunk, TOTAL_WORD)
        return Block(rows, lambda index: columns.get(index) or others()[index], search)

    def _quotes_are_simple(self, chunk: bytes, records: int) -> bool:
        """Whether every quote opens right after a separator, and closes on the same line."""
        if b'"' not in chunk:
            return True
        data = np.frombuffer(chunk, np.uint8)
        quotes = np.flatnonzero(data == ord('"'))
        before = data[quotes[0::2][quotes[0::2] > 0] - 1]
        opens_fields = np.isin(before, list(f'{self._grid.separator}\r\n"'.encode())).all()
        feeds, returns = data == ord("\n"), data == ord("\r")
        lines = np.count_nonzero(feeds | returns) - np.count_nonzero(returns[:-1] & feeds[1:])
        return bool(opens_fields and len(quotes) % 2 == 0 and records == lines)

    def _parse_irregular(self, chunk: bytes) -> tuple[Block, bytes]:
        try:
            text = chunk.decode()
        except UnicodeDecodeError:
            raise self._grid.file.undecodable() from None
        # Padding after a closing quote is harmless, but the strict reader would refuse it.
        text = re.sub(f'" +(?=[{re.escape(self._grid.separator)}\r\n])', '"', text)
        records = self._grid.records(text, strict=True)
        start = self._line
        numbered: list[tuple[int, list[str]]] = []
        try:
            for record in records:
                numbered.append((self._line, record))
                self._line = start + records.line_num
        except csv.Error as error:
            if _END_OF_CHUNK not in str(error):
                raise self.unclosed_quote() from None
            return self._block(numbered), b"".join(chunk.splitlines(keepends=True)[self._line - start :])
        return self._block(numbered), b""

    def _block(self, numbered: list[tuple[int, list[str]]]) -> Block:
        rows, kept, ragged, remarks = [], [], [], []
        for row, record in numbered:
            if not self._fits(record):
                filled = list(filter(None, map(cell_text, record)))
                if len(filled) > 1 or (filled and len(record) > self._named):
                    wordy = len(record) < self._named and not any(re.fullmatch(r"[-+\d., ]+", each) for each in filled)
                    if wordy or re.match(PROSE, filled[0]):
                        remarks.append((row, f"{self._grid.separator} ".join(filled)))
                    else:
                        ragged.append((row, f"The row has {len(record)} fields, and the header {self._named}."))
                    continue
                record = [*record, *[""] * self._named]
            rows.append(row)
            kept.append(record)
        columns = list(islice(zip(*kept, strict=False), self._named)) or [()] * self._named
        breaks = [
            warning(Code.LINE_BREAK_IN_KEY, self._place.cell(rows[at], index), _line_break(cell))
            for index in self._wanted.labels
            for at, cell in islice(((at, cell) for at, cell in enumerate(columns[index]) if _spans_lines(cell)), 3)
        ]
        column = cache(lambda index: Cells(len(rows), text=pa.array([cell or None for cell in columns[index]], TEXT)))
        return Block(np.array(rows, np.int64), column, True, ragged, remarks, breaks)

    def _fits(self, record: list[str]) -> bool:
        """Whether a record's fields line up with the header's.

        A surplus empty field is a trailing separator only if the other rows have it too, or if the last column
        must be filled. Otherwise an unquoted `1,250` may have pushed a blank note off the end.
        """
        if len(record) == self._fields:
            return self._fields <= self._declared or not "".join(record[self._declared :]).strip()
        if len(record) < self._named or "".join(record[self._named :]).strip():
            return False
        return len(record) == self._named or self._named - 1 in self._wanted.columns


def _spans_lines(cell: str) -> bool:
    return "\n" in cell or "\r" in cell


def _line_break(cell: str) -> str:
    return f"The key {quoted(' '.join(cell.split()))} spans lines. Check that a stray quote has not joined rows."
