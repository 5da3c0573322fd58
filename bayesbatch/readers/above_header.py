"""Tells rows of data that have strayed above the header, as after a careless sort, from titles."""

import re

import numpy as np

from bayesbatch.core.faults import Faults
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.labels import Labels
from bayesbatch.core.settings import Settings
from bayesbatch.readers.grid import Line, Wanted
from bayesbatch.readers.header import Header

_FIGURE = re.compile(r"[(+−$€£¥ -]*[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?[ %)$€£¥]*")


def data_above_header(header: Header, wanted: Wanted, settings: Settings) -> list[Issue]:
    """An issue for each row above the header that has figures in the number columns, and would be lost.

    Columns that are named by letter fit any row, so the header itself may turn out to be the first row of data.
    """
    skipping = settings.bad_rows == "skip"
    faults, numbers = Faults("warning" if skipping else "error"), sorted(wanted.numbers)
    top = [line for line in header.grid.head() if line.row < header.line.row] if numbers else []
    if header.by_letter and header.line.row and numbers:
        top.append(header.line)
    rows = np.array([line.row for line in top if _is_data(line, wanted)], np.int64)
    remedy = "It was left out." if skipping else f"If it is not data, {settings.remedy('bad_rows', 'skip')}."
    message = f"This row has figures, but no header above it. Put the headers above all the data. {remedy}"
    faults.add(Code.DATA_ABOVE_HEADER, header.place, rows, None, lambda _: message)
    return faults.issues()


def _is_data(line: Line, wanted: Wanted) -> bool:
    """Whether a row reads as data. A total does not, nor do years or column numbers that head the columns."""
    cells = [*line.cells, *[""] * (wanted.columns[-1] + 1)]
    figures = [cells[at] for at in wanted.numbers if _FIGURE.fullmatch(cells[at])]
    labels, filled = [cells[at] for at in wanted.labels], [cell.strip("()") for cell in line.cells if cell]
    if len(figures) < min(2, len(wanted.numbers)) and not (figures and all(cells[at] for at in wanted.columns)):
        return False
    is_total = bool(labels) and (not any(labels) or Labels.of(labels).labelled_total().any())
    numbers_columns = len(filled) > 2 and filled == [str(number + 1) for number in range(len(filled))]
    years = all(re.fullmatch(r"(19|20)\d\d", figure) for figure in figures)
    return not (is_total or numbers_columns or years)
