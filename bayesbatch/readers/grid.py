"""What every format offers: a grid of cells, whose top can be looked at and whose rows come in blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Protocol

from bayesbatch.core.arrays import Ints
from bayesbatch.core.issues import Issue
from bayesbatch.core.places import Place
from bayesbatch.readers.cells import Cells


@dataclass(frozen=True)
class Line:
    """A row near the top of a grid, as text. `end` exceeds `row` only for a CSV record that spans lines."""

    row: int
    cells: Sequence[str]
    end: int


@dataclass(frozen=True)
class Wanted:
    """The columns to read, by position, and how."""

    labels: Set[int]
    numbers: Set[int]
    logical: Set[int] = frozenset()
    """Numbers that may be written TRUE and FALSE."""
    standalone: Set[int] = frozenset()
    """Columns in which a lone cell of text is data, not a footnote."""
    obeys_decimal: bool = True
    """Whether the `decimal` setting overrules the cells. If not, it is used only when they are ambiguous."""
    describe: bool = False
    """Whether to read the other named columns as labels too, for as long as they could hold the labels of totals."""
    sample_rows: int | None = None
    """If given, only this many rows are needed."""

    @property
    def columns(self) -> list[int]:
        return sorted({*self.labels, *self.numbers})

    def width(self, header: Line) -> int:
        """How many columns the table has: up to the last that has a header or is wanted."""
        return max([*self.columns, *(index for index, name in enumerate(header.cells) if name)]) + 1


@dataclass(frozen=True)
class Block:
    """Some rows below the header. A column that was not wanted is fetched only if it is asked for."""

    rows: Ints
    column: Callable[[int], Cells]
    search_unwanted: bool = True
    """False when the other columns are known to hold no total label."""
    ragged: Sequence[tuple[int, str]] = ()
    issues: Sequence[Issue] = ()
    progress: float = 1.0


class Grid(Protocol):
    """A sheet, a data frame, or a text file split at one separator."""

    @property
    def place(self) -> Place: ...

    @property
    def usual_mark(self) -> str | None:
        """The decimal mark to assume when no cell shows it."""

    def head(self) -> Sequence[Line]: ...

    def blocks(self, header: Line, wanted: Wanted) -> Iterator[Block]: ...


class DatedGrid:
    """A grid whose name gives the period of all its rows, as a column called `sheet` or `file`."""

    def __init__(self, grid: Grid, constants: Mapping[str, str]) -> None:
        self.constants = constants
        self.place, self.usual_mark, self.head, self.blocks = grid.place, grid.usual_mark, grid.head, grid.blocks
