"""A sheet described as plain data, and the one call that turns sheets into a workbook."""

import errno
import io
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from rustpy_xlsxwriter import write_worksheets

from bayesbatch.writers.text import MARKUP

_MOST_CELLS_IN_MEMORY = 60_000
_SPOOLED_BYTES_A_CELL = 50


@dataclass
class OutputSheet:
    """`rows` is an Arrow table, or a few records with no MARKUP. `options` are the library's, for this sheet."""

    name: str
    rows: Any
    options: dict[str, Any]


def workbook_bytes(sheets: Sequence[OutputSheet]) -> io.BytesIO:
    """The workbook, in memory. Large sheets pass through nameless spool files, which is quicker and leaner."""
    options: dict[str, Any] = defaultdict(dict)
    spooled_cells = 0
    for sheet in sheets:
        for option, value in sheet.options.items():
            options[option][sheet.name] = value
        options["dedupe_strings"][sheet.name] = in_memory = _can_hold(sheet.rows)
        if not in_memory:
            spooled_cells += (len(sheet.rows) + 1) * sheet.rows.num_columns
            # A spooled sheet's last row is written twice, which is invalid, if it has a height or format of its own.
            for option in ("row_heights", "row_formats"):
                sheet.options.get(option, {}).pop(len(sheet.rows), None)
    # The library panics, noisily, when its spool cannot be written, so the usual cause is looked for first.
    if spooled_cells and shutil.disk_usage(tempfile.gettempdir()).free < _SPOOLED_BYTES_A_CELL * spooled_cells:
        raise _no_spool()
    book = io.BytesIO()
    try:
        write_worksheets([(sheet.name, sheet.rows) for sheet in sheets], book, inf_value="inf", **options)
    except BaseException as error:
        # The panic's class cannot be imported, so an error of the system is known by how Rust words it.
        if "Os {" in str(error) or "(os error" in str(error):
            raise _no_spool() from error
        raise
    return book


def _can_hold(rows: Any) -> bool:
    """A spooled sheet shares no strings, so it is also the safe place for MARKUP."""
    if not isinstance(rows, pa.Table):
        return True
    if len(rows) * rows.num_columns > _MOST_CELLS_IN_MEMORY:
        return False
    texts = [pa.array(rows.column_names), *(each for each in rows.columns if pa.types.is_large_string(each.type))]
    return not any(pc.any(pc.starts_with(text, MARKUP)).as_py() for text in texts)


def _no_spool() -> OSError:
    return OSError(errno.EIO, "the folder for temporary files is full, or cannot be used")
