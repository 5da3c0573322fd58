"""Reads a table about which nothing is known yet, to be copied into a template."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesbatch.core.issues import Code, InputError, refusal, stop_on_errors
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
_FIGURE_NAMES = {name for family in FAMILIES.values() for name in (*family.value_names, *family.exposure_names)}
"""In any other column, 1.10 and 1.1 may be two keys, and are not made one number."""


def read_any_table(file: InputFile) -> pd.DataFrame:
    """The widest table in a file. A cell is a number only where that is certain, and otherwise stays as typed."""
    settings = Settings()
    header = _likely_header(candidate_grids(file, settings, "Data"), file.path.name)
    columns = {at for at, name in enumerate(header.names) if name}
    batch = read_whole(header, Wanted(columns, set(), standalone=columns), settings)
    stop_on_errors(cell_issues(batch))
    figures = {at for at in columns if _looks_numeric(batch, at)}
    try:
        numbers = read_whole(header, Wanted(columns, figures, standalone=columns), settings).numbers
    except InputError:
        numbers = {}  # The decimal mark is in doubt. The run will say so, when there is a Settings sheet to settle it.
    table = []
    for at in sorted(columns):
        text = batch.labels[at].series().replace("", np.nan)
        if at in numbers:
            figure = pd.Series(numbers[at].values)
            if figure.nunique() == text[figure.notna()].nunique() or canonical(header.names[at]) in _FIGURE_NAMES:
                text = figure if figure.count() == text.count() else figure.astype(object).where(figure.notna(), text)
        table.append(text.rename(header.names[at]))
    return pd.concat(table, axis="columns")


def _looks_numeric(batch: Batch, column: int) -> bool:
    """Mostly figures, none of which is really a code."""
    labels = batch.labels[column]
    if canonical(batch.place.headers[column]) in ("segment", *PERIOD_NAMES):
        return False
    figures = labels.matching(r"^[^\pL]*\d([eE][+-]?\d+)?[^\pL]*$")
    return 2 * figures.sum() > (~labels.blank()).sum() and not labels.matching(_CODE).any()


def _likely_header(grids: Sequence[Grid], name: str) -> Header:
    """The first row with the most words in it. Among sheets or separators, the one that has most cells under it."""

    def words(line: Line) -> int:
        return sum(bool(re.search(r"[^\W\d]", cell)) for cell in line.cells)

    def cells_below(header: Header) -> int:
        width = sum(map(bool, header.names))
        return words(header.line) * (1 + sum(sum(map(bool, line.cells)) == width for line in header.grid.head()))

    found = [Header(grid, max(lines, key=words)) for grid in grids if (lines := grid.head())]
    if not found or not words((best := max(found, key=cells_below)).line):
        raise refusal(Code.NO_DATA, name, "No table with a row of headers was found.")
    return best
