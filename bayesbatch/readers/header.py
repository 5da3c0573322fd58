"""Finds a table's header: the grid, and the row in it, that names the columns which are needed."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, islice, pairwise

from bayesbatch.core import limits
from bayesbatch.core.issues import Code, InputError, Issue, refusal
from bayesbatch.core.places import Place, column_index, column_letters
from bayesbatch.core.wording import canonical, listed, quoted, suggestion
from bayesbatch.readers.grid import DatedGrid, Grid, Line, Wanted

_BY_LETTER = re.compile(r"column_[a-z]{1,3}")
_canonical = lru_cache(2**13)(canonical)
_MOST_LISTED, _SAMPLE_ROWS = 4, 20


@dataclass(frozen=True)
class Need:
    """A column to look for, and what to do without it.

    In a name, `*` matches anything, and `column L` is the twelfth column unless a header says just that.
    """

    names: Sequence[str]
    remedy: str = "Add it, or correct its header"
    fallback: Sequence[str] = ()
    """Names that count only when no header has one of `names`."""

    @cached_property
    def by_letter(self) -> bool:
        return bool(_BY_LETTER.fullmatch(canonical(self.names[0])))

    def matches(self, headers: Sequence[str]) -> dict[int, str]:
        """The position of each column that could be this one, and what its `*` stood for."""
        if found := _named(self.names, headers) or _named(self.fallback, headers):
            return found
        index = column_index(canonical(self.names[0]).removeprefix("column_").upper()) if self.by_letter else None
        return {index: ""} if index is not None and index < len(headers) else {}


@lru_cache
def _pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(canonical(name)).replace(r"\*", "(.+)", 1) for name in names))


def _named(names: Sequence[str], headers: Sequence[str]) -> dict[int, str]:
    pattern = _pattern(tuple(names))
    found = {index: pattern.fullmatch(_canonical(header)) for index, header in enumerate(headers) if header and names}
    return {index: "".join(filter(None, match.groups())) for index, match in found.items() if match}


@dataclass(frozen=True)
class Header:
    """A grid and its header row."""

    grid: Grid
    line: Line
    added: Sequence[str] = ()
    """The names of columns that are looked up or worked out, which follow those that are read."""
    by_letter: bool = False
    """Whether every column was named by its letter, so that no header had to match."""

    @cached_property
    def names(self) -> Sequence[str]:
        return [*self.line.cells, *self.constants, *self.added]

    @cached_property
    def constants(self) -> Mapping[str, str]:
        """The column `sheet` or `file`, and the period on all its rows, if the table's name gives one."""
        named = self.grid.constants if isinstance(self.grid, DatedGrid) else {}
        return {name: period for name, period in named.items() if not _named([name], self.line.cells)}

    @property
    def place(self) -> Place:
        return replace(self.grid.place, headers=self.names, width=len(self.line.cells))

    @property
    def where(self) -> str:
        return self.place.row(self.line.row) if self.line.row else str(self.place)

    def one(self, need: Need, taken: Sequence[int | None] = ()) -> int | None:
        """The column that meets a need, if any does, leaving aside those that are taken."""
        found = [index for index in need.matches(self.names) if index not in taken]
        if len(found) > 1:
            lettered = [f"{quoted(self.names[index])} (column {column_letters(index)})" for index in found]
            names, remedy = listed(lettered, most=_MOST_LISTED), need.remedy
            if len({canonical(self.names[index]) for index in found}) == 1:
                remedy = f"Name the one that you mean by its letter, such as column {column_letters(found[0])}"
            message = f"More than one column could be {need.names[0]}: {names}. {remedy}."
            raise refusal(Code.AMBIGUOUS_COLUMN, self.where, message)
        if found and len(self.names[found[0]]) > limits.HEADER_CHARACTERS:
            message = f"This header is past the limit of {limits.HEADER_CHARACTERS:,} characters. Shorten it."
            raise refusal(Code.PAST_LIMIT, self.place.cell(self.line.row, found[0]), message)
        return found[0] if found else None

    def require(self, need: Need, taken: Sequence[int | None] = ()) -> int:
        """The column that meets a need."""
        if (index := self.one(need, taken)) is not None:
            return index
        if used := list(need.matches(self.names)):
            message = f"The column {quoted(self.names[used[0]])} is already in use for something else. {need.remedy}."
            raise refusal(Code.MISSING_COLUMN, self.where, message)
        raise InputError(self.lacks(need))

    def samples(self, columns: Sequence[int]) -> dict[int, list[str]]:
        """The first few cells under some headers, as text, without the blank ones."""
        if self.line.row or not columns:
            lines = [line.cells for line in self.grid.head() if line.row > self.line.row][:_SAMPLE_ROWS]
            return {at: [cells[at] for cells in lines if any(cells[at : at + 1])] for at in columns}
        top = list(islice(self.grid.blocks(self.line, Wanted({*columns}, set(), sample_rows=_SAMPLE_ROWS)), 1))
        return {at: [cell for block in top for cell in block.column(at).labels().series() if cell] for at in columns}

    def is_empty(self, column: int) -> bool:
        """Whether a column has nothing under its header."""
        if column >= len(self.line.cells):
            return False
        if self.samples([column])[column]:
            return False
        blocks = self.grid.blocks(self.line, Wanted({column}, set()))
        return not any(block.column(column).filled().any() for block in blocks)

    def lacks(self, need: Need) -> Issue:
        found = [name for name in self.names if name]
        near = next(filter(None, (suggestion(name, found) for name in need.names)), "")
        message = (
            f"No column is named {listed(need.names, 'or')}. The headers are "
            f"{listed([quoted(name) for name in found], most=20)}.{near} {need.remedy}."
        )
        return Issue(Code.MISSING_COLUMN, self.where, message)


def find_header(
    grids: Sequence[Grid], needs: Sequence[Need], choose_sheet: str = "", usual: Set[str] = frozenset()
) -> Header:
    """The first row that has every needed column.

    If several rows do, the one with most of the canonical names in `usual` wins. `choose_sheet` is the remedy to
    offer when more than one sheet has such a row.
    """
    best = [found for grid in grids if (found := _best_line(grid, needs, usual))]
    if not best:
        raise refusal(Code.NO_DATA, str(grids[0].place), "There is nothing here: the table is empty.")
    complete = [header for met, header in best if met == len(needs)]
    complete = [header for header in complete if _has_first_names(header.line, needs)] or complete
    if len(sheets := {header.place.name: None for header in complete}) > 1:
        message = f"The table could be on {listed(list(sheets), 'or')}. To choose, {choose_sheet}."
        raise refusal(Code.AMBIGUOUS_SHEET, complete[0].where, message)
    if not complete:
        _, header = max(best, key=lambda found: (found[0], sum(map(bool, found[1].names))))
        raise InputError(*(header.lacks(need) for need in needs if not need.matches(header.line.cells)))
    header = max(complete, key=lambda header: sum(map(bool, header.names)))
    cells = list(header.line.cells)
    for index in (index for need in needs for index in need.matches(header.line.cells)):
        cells[index] = cells[index] or f"column {column_letters(index)}"
    return replace(header, line=replace(header.line, cells=cells), by_letter=all(need.by_letter for need in needs))


def _is_heading(cell: str) -> bool:
    """Whether a cell could head a column of numbers: it has a letter in it, or starts with a year."""
    return bool(re.search(r"[^\W\d]|^(19|20)\d\d(?![\d.,])", cell))


def _has_first_names(line: Line, needs: Sequence[Need]) -> bool:
    """Whether a row meets the needs without their fallback names."""
    return all(_named(need.names, line.cells) for need in needs if need.fallback)


def _best_line(grid: Grid, needs: Sequence[Need], usual: Set[str]) -> tuple[int, Header] | None:
    """How many needs a grid's best row meets, and that row. A header may span two rows if no one row is complete."""
    lines = [line for line in grid.head() if any(line.cells)]
    stacked = (
        replace(line, cells=[name or (above.cells[at:] or [""])[0] for at, name in enumerate(line.cells)])
        for above, line in pairwise(lines)
        if above.end + 1 == line.row and not all(line.cells)
    )

    def met(line: Line) -> int:
        return sum(bool(need.matches(line.cells)) for need in needs)

    def rank(line: Line) -> tuple[int, int]:
        headings = sum(_is_heading(line.cells[index]) for need in needs for index in need.matches(line.cells))
        return len(usual & {*map(canonical, line.cells)}), headings

    complete = (line for line in chain(lines, stacked) if met(line) == len(needs))
    by_letter = any(need.by_letter for need in needs)
    whole = max(complete, key=rank, default=None) if usual or by_letter else next(complete, None)
    best = whole or max(lines, key=lambda line: (met(line), sum(map(bool, line.cells))), default=None)
    return (met(best), Header(grid, best)) if best else None
