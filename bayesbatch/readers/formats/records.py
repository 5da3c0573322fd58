"""Splits chunks of delimited text into records.

Arrow parses any chunk that has one well-formed record on each line. The standard library takes the other chunks,
because it alone knows on which physical line a record starts.
"""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesbatch.core.issues import Code, InputError, refusal, warning
from bayesbatch.core.labels import TEXT, TOTAL_WORD, mentions
from bayesbatch.core.places import Place
from bayesbatch.core.wording import quoted
from bayesbatch.readers.cells import Cells, cell_text
from bayesbatch.readers.grid import Block, Line, Wanted

if TYPE_CHECKING:
    from _csv import Reader

_PIECE_BYTES = 2**19
_END_OF_CHUNK = "unexpected end of data"


def split_records(text: str, separator: str, *, strict: bool) -> "Reader":
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator != " ", strict=strict
    )


class RecordParser:
    """Turns a file's chunks into blocks, in order, counting lines as it goes."""

    def __init__(
        self, place: Place, separator: str, header: Line, head: Sequence[Line], wanted: Wanted, *, spaced: bool
    ) -> None:
        self._separator, self._wanted, self._spaced = separator, wanted, spaced
        self._place = replace(place, headers=header.cells)
        self._line = header.end + 1
        self._declared = len(header.cells)
        self._named = wanted.width(header)
        lengths = Counter(len(line.cells) for line in head if line.row > header.row and any(line.cells))
        usual = next((length for length, _ in lengths.most_common(1)), self._declared)
        self._fields = max(usual, self._named)
        self._open_record = b""
        self._asked_for = deque([set(range(self._named) if wanted.describe else ())], maxlen=3)
        """The columns that were fetched from each of the last few blocks, and so will be from the next."""

    def parse(self, chunk: bytes) -> Iterator[Block]:
        """A chunk's rows. A long one with an irregular line is taken in pieces, so that the rest stays quick."""
        if not self._open_record and (block := self._parse_regular(chunk)):
            yield block
            return
        start = 0
        while start < len(chunk):
            end = chunk.find(b"\n", start + _PIECE_BYTES) + 1 or len(chunk)
            piece, start = self._open_record + chunk[start:end], end
            if self._open_record or len(piece) == len(chunk) or not (block := self._parse_regular(piece)):
                block, self._open_record = self._parse_irregular(piece)
            yield block

    def finish(self) -> None:
        """Refuse a file that ends inside quotes."""
        if self._open_record:
            raise self._unclosed_quote()

    def _unclosed_quote(self) -> InputError:
        message = 'A quote (") opens here and is not closed at the end of a field. Close it, or remove it.'
        return refusal(Code.UNCLOSED_QUOTE, self._place.row(self._line), message)

    def _arrow(self, chunk: bytes, columns: Sequence[int]) -> dict[int, Cells]:
        names = [str(index) for index in range(self._fields)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(chunk) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, quote_char='"' if b'"' in chunk else False, ignore_empty_lines=False
            ),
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
        if not self._quotes_are_simple(chunk):
            return None
        surplus = range(self._declared, self._fields)
        likely = set[int]().union(*self._asked_for) if chunk.isascii() else ()  # A bad byte in those is no error.
        try:
            columns = self._arrow(chunk, sorted({*self._wanted.columns, *surplus, *likely}))
        except pa.ArrowInvalid:
            return None
        count = next(iter(columns.values())).length
        if any(columns[index].filled().any() for index in surplus):
            return None
        unwanted = [index for index in range(self._named) if index not in columns]

        @cache
        def others() -> dict[int, Cells]:
            return self._arrow(chunk.decode(errors="replace").encode(), unwanted)

        def column(index: int) -> Cells:
            asked.add(index)
            return columns.get(index) or others()[index]

        self._asked_for.append(asked := set[int]())
        rows = np.arange(self._line, self._line + count)
        self._line += count
        return Block(rows, column, len(self._wanted.columns) < self._named and mentions(chunk, TOTAL_WORD))

    def _quotes_are_simple(self, chunk: bytes) -> bool:
        """Whether each field is quoted whole and on one line, or else has quotes only inside it, as `6" bore` does."""
        if b'"' not in chunk:
            return True
        ends = rf"\x{ord(self._separator):02x}\r\n"
        field = rf'"([^"\r\n]|"")*" *| *([^" {ends}][^{ends}]*)?'
        return bool(pc.match_substring_regex(pa.scalar(chunk, pa.large_binary()), f"^(({field})[{ends}])*$").as_py())

    def _parse_irregular(self, chunk: bytes) -> tuple[Block, bytes]:
        """A chunk's rows, and any last record whose quoted field is still open."""
        # Padding after a closing quote is harmless, but the strict reader would refuse it.
        text = re.sub(f'" +(?=[{re.escape(self._separator)}\r\n])', '"', chunk.decode())
        records = split_records(text, self._separator, strict=True)
        start = self._line
        lines, open_record = chunk.splitlines(keepends=True), b""
        numbered: list[tuple[int, list[str]]] = []
        try:
            for record in records:
                is_prose = not self._fits(record) and self._is_prose(lines[self._line - start].decode())
                numbered.append((self._line, [f"{self._separator} ".join(record)] if is_prose else record))
                self._line = start + records.line_num
        except csv.Error as error:
            if _END_OF_CHUNK not in str(error):
                raise self._unclosed_quote() from None
            open_record = b"".join(lines[self._line - start :])
        return self._block(numbered), open_record

    def _is_prose(self, line: str) -> bool:
        """Whether a line is one unquoted sentence: unlike the header, it has a space after each separator."""
        first, *rest = line.split(self._separator)
        return not self._spaced and len(first.split()) > 1 and all(each.startswith(" ") for each in rest)

    def _block(self, numbered: list[tuple[int, list[str]]]) -> Block:
        rows, kept, ragged = [], [], []
        for row, record in numbered:
            if not self._fits(record):
                filled = sum(map(bool, map(cell_text, record)))
                if filled > 1 or (filled and len(record) > self._named):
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
        return Block(np.array(rows, np.int64), column, True, ragged, breaks)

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
