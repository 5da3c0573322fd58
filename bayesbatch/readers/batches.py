"""Turns a grid's blocks into parsed batches: one decimal mark, no blank rows, and notes set aside."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from typing import TypeVar

import numpy as np
import pyarrow as pa

from bayesbatch.core import limits
from bayesbatch.core.arrays import Bools
from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.labels import TEXT, TOTAL_WORD, Labels, mentions, raw_bytes
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch
from bayesbatch.core.wording import quoted
from bayesbatch.readers.above_header import data_above_header
from bayesbatch.readers.cells import Cells
from bayesbatch.readers.grid import Block, Wanted
from bayesbatch.readers.header import Header
from bayesbatch.readers.numbers import SAMPLE_ROWS, MarkVotes, depends_on_mark, has_marks, parse_numbers
from bayesbatch.readers.vocabulary import Vocabulary

Item = TypeVar("Item")
_AHEAD = 2
_NOTE = r"(?i)^(notes?|sources?|nb) ?: "
"""Starts a footnote whose commas happen to give it as many fields as the header."""


def read_batches(header: Header, wanted: Wanted, settings: Settings) -> Iterator[Batch]:
    """The parsed rows below a header, in batches. The file is split and parsed ahead, on other threads."""
    named = enumerate(header.constants.values(), len(header.line.cells))
    constants = {index: Labels.of([text]) for index, text in named if index in wanted.labels}
    wanted = replace(wanted, labels=wanted.labels - constants.keys())
    for batch in _read_ahead(_batches(header, wanted, settings), _AHEAD):
        filled = {index: column.with_codes(np.zeros(len(batch), np.int32)) for index, column in constants.items()}
        yield replace(batch, labels={**batch.labels, **filled})
    pa.default_memory_pool().release_unused()  # What follows is NumPy's work, and cannot reuse Arrow's memory.


def _read_ahead(items: Iterator[Item], count: int) -> Iterator[Item]:
    """Prepare the next few items on another thread while one is being used."""
    worker = ThreadPoolExecutor(1)
    try:
        coming = deque(worker.submit(next, items, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(worker.submit(next, items, None))
            yield item
    finally:
        worker.shutdown(wait=False, cancel_futures=True)


def _batches(header: Header, wanted: Wanted, settings: Settings) -> Iterator[Batch]:
    parser, empty = _BlockParser(header, wanted, settings), Batch.empty(header.place, wanted.labels, wanted.numbers)
    if lost := data_above_header(header, wanted, settings):
        yield replace(empty, issues=lost)
    # A lone cell of text is a footnote only if no data follows it, which a later block may show.
    pending: list[tuple[Batch, list[tuple[int, str]]]] = []
    for block in _read_ahead(header.grid.blocks(header.line, wanted), 1):
        batch, tail, footnotes = parser.split(block)
        if not batch.labelled_total.all():
            yield from (held for held, _ in pending)
            pending.clear()
        yield replace(batch, progress=block.progress)
        if footnotes:
            pending.append((tail, footnotes))
    if notes := [note for _, footnotes in pending for note in footnotes]:
        yield replace(empty, notes=notes)


class _UnusedColumns:
    """The columns that the run does not use, as labels. A column of measurements or identifiers is dropped."""

    def __init__(self, header: Header, wanted: Wanted) -> None:
        used = set(wanted.columns)
        unused = [at for at, name in enumerate(header.line.cells) if name and at not in used and wanted.describe]
        self._seen = {at: pa.array([], TEXT) for at in unused}
        self._rows = 0

    def labels(self, block: Block) -> dict[int, Labels]:
        self._rows += len(block.rows)
        cells = {at: block.column(at) for at in self._seen if self._rows <= limits.DESCRIBED_ROWS}
        # Counting a column's numbers is far quicker than spelling them.
        columns = {
            at: each.labels()
            for at, each in cells.items()
            if each.numbers is None or len(each.numbers.unique()) <= limits.DESCRIBED_VALUES + 2
        }
        seen = {at: pa.concat_arrays([self._seen[at], column.values]).unique() for at, column in columns.items()}
        self._seen = {at: values for at, values in seen.items() if len(values) <= limits.DESCRIBED_VALUES}
        return {at: columns[at] for at in self._seen}


class _BlockParser:
    def __init__(self, header: Header, wanted: Wanted, settings: Settings) -> None:
        self._header, self._wanted, self._settings = header, wanted, settings
        self._place = header.place
        self._vocabularies = {index: Vocabulary() for index in wanted.labels}
        self._mark = settings.decimal if wanted.obeys_decimal else ""
        self._width = wanted.width(header.line)
        self._unused = _UnusedColumns(header, wanted)

    def split(self, block: Block) -> tuple[Batch, Batch, list[tuple[int, str]]]:
        """A block's data rows, then the lone cells of text at its end twice over: as a batch, and as footnotes."""
        labels = {index: known.labels(block.column(index)) for index, known in self._vocabularies.items()}
        totals = self._totals(block, labels)
        labels |= self._unused.labels(block)
        mark = self._decimal_mark(block)
        numbers = {
            index: parse_numbers(block.column(index), mark, logical=index in self._wanted.logical)
            for index in self._wanted.numbers
        }
        batch = Batch(self._place, block.rows, labels, numbers, totals)
        figureless = np.ones(len(batch), bool)
        for column in numbers.values():
            figureless &= np.isnan(column.values)
        if not figureless.any():
            return replace(batch, ragged=block.ragged, issues=block.issues), batch.take(np.arange(0)), []

        suspects = np.flatnonzero(figureless)
        columns = [block.column(index).take(suspects) for index in range(self._width)]
        filled = np.array([cells.filled() for cells in columns])
        used = filled[self._wanted.columns].any(axis=0)
        lone = used & self._could_be_footnotes(columns, filled, mark)
        is_data = ~figureless
        is_data[suspects[used & ~lone]] = True
        ending = lone & (block.rows[suspects] > block.rows[is_data & ~batch.labelled_total].max(initial=0))
        is_data[suspects[lone & ~ending]] = True

        def notes(mask: Bools) -> list[tuple[int, str]]:
            texts = [cells.take(np.flatnonzero(mask)).labels().series() for cells in columns] if mask.any() else []
            joined = (" ".join(filter(None, row)) for row in zip(*texts, strict=True))
            return list(zip(block.rows[suspects[mask]].tolist(), joined, strict=True))

        kept = batch.take(np.flatnonzero(is_data))
        kept = replace(
            kept, notes=notes(np.logical_or.reduce(filled) & ~used), ragged=block.ragged, issues=block.issues
        )
        return kept, batch.take(suspects[ending]), notes(ending)

    def _could_be_footnotes(self, columns: list[Cells], filled: Bools, mark: str) -> Bools:
        """Mask of the rows whose only cell is text. One word in a number column, such as n/a, is a bad cell instead."""
        lone: Bools = (filled.sum(axis=0) == 1) & ~filled[sorted(self._wanted.standalone)].any(axis=0)
        for index, cells in enumerate(columns):
            if (lone & filled[index]).any():
                lone &= np.isnan(parse_numbers(cells, mark).values)
                if index in self._wanted.numbers:
                    lone &= ~filled[index] | cells.labels().matching(r"\pL.* ")
        return lone | columns[0].labels().matching(_NOTE)

    def _totals(self, block: Block, labels: dict[int, Labels]) -> Bools:
        unwanted = set(range(self._width)) - set(self._wanted.columns) if block.search_unwanted else set()
        found = [column.labelled_total() for column in labels.values()]
        for cells in map(block.column, unwanted):
            if cells.text is not None and mentions(raw_bytes(cells.text), TOTAL_WORD):
                found.append(cells.labels().labelled_total())
        return reduce(np.logical_or, found, np.zeros(len(block.rows), bool))

    def _decimal_mark(self, block: Block) -> str:
        """The table's decimal mark. It is decided once, at the first block with a point or a comma in its numbers."""
        if not self._mark and any(map(has_marks, self._figures(block))):
            votes = MarkVotes().add(self._figures(block), SAMPLE_ROWS)
            self._mark = votes.winner(self._header.grid.usual_mark) or self._look_ahead(block)
        return self._mark or "."

    def _figures(self, block: Block) -> list[Cells]:
        return [block.column(index) for index in sorted(self._wanted.numbers)]

    def _look_ahead(self, block: Block) -> str:
        """The mark that later rows show, or else the format's usual one. Empty if this block does not need it."""
        doubtful = [(index, depends_on_mark(block.column(index))) for index in sorted(self._wanted.numbers)]
        first = next(((index, int(mask.argmax())) for index, mask in doubtful if mask.any()), None)
        if first is None:
            return ""
        grid, votes = self._header.grid, MarkVotes()
        for each in grid.blocks(self._header.line, self._wanted):
            if mark := votes.add(self._figures(each)).winner(grid.usual_mark):
                return mark
        if mark := votes.winner(grid.usual_mark, final=True) or grid.usual_mark or self._settings.decimal:
            return mark
        column, row = first
        message = (
            f"{quoted(block.column(column).labels()[row])} depends on the decimal mark, and the other cells do not "
            f"settle it. To say which it is, {self._settings.remedy('decimal', 'point')} (or comma)."
        )
        raise refusal(Code.AMBIGUOUS_DECIMAL, self._place.cell(block.rows[row], column), message)
