"""Reads a table about which nothing is known yet, to be copied into a template."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbatch.core.issues import Code, InputError, refusal, stop_on_errors
from bayesbatch.core.places import column_letters
from bayesbatch.core.settings import PERIOD_NAMES, Settings
from bayesbatch.core.table import Batch
from bayesbatch.core.wording import canonical
from bayesbatch.families import FAMILIES
from bayesbatch.readers.files import InputFile
from bayesbatch.readers.grid import Grid, Line, Wanted
from bayesbatch.readers.header import Header
from bayesbatch.readers.tables import candidate_grids, cell_issues, read_whole

_CODE = r"^0\d|^\d{16}"
"""Digits that a number would not keep: a leading zero, or more than a spreadsheet holds."""
_FIGURE = re.compile(r"[\W\d_]*\d([eE][+-]?\d+)?[\W\d_]*")
_FIGURE_NAMES = {name for family in FAMILIES.values() for name in (*family.value_names, *family.exposure_names)}
"""In any other column, 1.10 and 1.1 may be two keys, and are not made one number."""


def read_any_table(file: InputFile) -> pd.DataFrame:
    """The widest table in a file. A cell is a number only where that is certain, and otherwise stays as typed."""
    settings = Settings()
    header = _likely_header(candidate_grids(file, settings, "Data"), file.path.name)
    below = [line.cells for line in header.grid.head() if line.row > header.line.row]
    width = max(at for at, name in enumerate(header.names) if name) + 1
    first = [[cells[at].strip() for cells in below if at < len(cells) and cells[at].strip()] for at in range(width)]
    # A pivot table leaves its keys without a header.
    names = {
        at: header.names[at] or f"column {column_letters(at)}" for at in range(width) if header.names[at] or first[at]
    }
    figures = {at for at, name in names.items() if _looks_numeric(name, first[at])}
    # Whole numbers may be keys in merged cells, which are filled in only as labels.
    measures = {at for at in figures if canonical(names[at]) in _FIGURE_NAMES or not "".join(first[at]).isdigit()}
    try:
        batch = read_whole(header, Wanted(set(names) - measures, figures, standalone=set(names)), settings)
    except InputError:
        # The decimal mark is in doubt. The run will say so, when there is a Settings sheet to settle it.
        batch = read_whole(header, Wanted(set(names), set(), standalone=set(names)), settings)
    stop_on_errors(cell_issues(replace(batch, numbers={})))
    return pd.concat([_column(batch, at, name).rename(name) for at, name in names.items()], axis="columns")


def _looks_numeric(name: str, cells: Sequence[str]) -> bool:
    """Whether a column's first cells are mostly figures, unless its name says that it holds keys."""
    figures = sum(bool(_FIGURE.fullmatch(cell)) for cell in cells)
    return canonical(name) not in ("segment", *PERIOD_NAMES) and 2 * figures >= len(cells)


def _column(batch: Batch, at: int, name: str) -> pd.Series:
    """A column as numbers, as text, or as both where some cells are not numbers."""
    if at not in batch.numbers:
        return batch.labels[at].series().replace("", np.nan)
    numbers, typed = pd.Series(batch.numbers[at].values), batch.numbers[at].typed
    if typed is None:
        return numbers
    text = pd.Series(pd.array(typed, dtype="str"))
    spellings = text[numbers.notna()].dropna()
    merges_keys = canonical(name) not in _FIGURE_NAMES and spellings.nunique() > numbers[spellings.index].nunique()
    if merges_keys or 2 * numbers.count() <= text.count() or spellings.str.contains(_CODE).any():
        numbers = numbers.mask(text.notna())
    if not (numbers.isna() & text.notna()).any():
        return numbers
    return numbers.astype(object).where(numbers.notna(), text) if numbers.count() else text


def _likely_header(grids: Sequence[Grid], name: str) -> Header:
    """The likeliest header: in each grid the first row with the most words, and of those the one over most cells."""

    def words(line: Line) -> int:
        return sum(bool(re.search(r"[^\W\d]", cell)) for cell in line.cells)

    def cells_below(header: Header) -> int:
        width, lines = sum(map(bool, header.names)), header.grid.head()
        return words(header.line) * (1 + sum(sum(map(bool, line.cells)) > width / 2 for line in lines))

    found = [Header(grid, max(lines, key=words)) for grid in grids if (lines := grid.head())]
    if not found or not words((best := max(found, key=cells_below)).line):
        raise refusal(Code.NO_DATA, name, "No table with a row of headers was found.")
    return best
