"""Tells the files that bayesbatch wrote, which a rerun may replace, from those that hold someone's own work."""

import codecs
import csv
import io
import json
import re
from collections.abc import Collection, Sequence
from itertools import dropwhile
from pathlib import Path
from zipfile import ZipFile

from python_calamine import load_workbook

from bayesbatch.core.columns import BACKTEST_COLUMNS, declared
from bayesbatch.core.issues import issue_table
from bayesbatch.core.places import column_letters
from bayesbatch.core.wording import quoted

Rows = Sequence[Sequence[object]]

_NOT_OURS = "is not a result of bayesbatch"
_HEAD_BYTES = 2**19
_TYPICAL_COLUMNS = ({"estimate", "posterior_proper", "flags"}, {"method", "squared_error", "actual_to_predicted"})
_JSON_START = re.compile(rb'\{"status": "\w+",\r?\n"(?:results|backtest)": \[\r?\n(\{.*\})')
_FORMAT_1_FREE_FORM = ("Summary", "Charts", "Levels", "Priors")
_FORMAT_1_COLUMNS = "severity code where message analysis item rows exposure actual topic name meaning value"


def reason_to_keep(path: Path, columns: Collection[str]) -> str:
    """Why a file must not be replaced unasked, to follow the words "This file". Empty if it may be.

    It may be if it is missing, is empty, or is a result with no sheet or column added. `columns` are those of the
    result that would replace it.
    """
    if not path.exists() or not path.stat().st_size:
        return ""
    check = {".xlsx": _workbook, ".csv": _csv, ".parquet": _parquet, ".json": _json, ".html": _report}
    try:
        return check[path.suffix.lower()](path, columns)
    except OSError:
        return "cannot be read, to see whether it is a result of bayesbatch"
    except Exception:  # Each library has its own errors for a file that is not what its name says.
        return _NOT_OURS


def is_notice(path: Path) -> bool:
    """Whether a file is the issues workbook of a refused run, with nothing added."""
    try:
        ((name, (header, *rows)),) = _first_rows(path).items()
    except Exception:
        return False
    return name == "Issues" and header == list(issue_table([])) and any(row[0] == "error" for row in rows)


def _workbook(path: Path, _: Collection[str]) -> str:
    sheets = _first_rows(path)
    run = {str(name): str(value) for name, value, *_ in sheets["Run"]}
    if "product_version" not in run:
        return _NOT_OURS
    recorded = {name.removeprefix("sheet:"): value for name, value in run.items() if name.startswith("sheet:")}
    written = {name: json.loads(value or "null") for name, value in recorded.items()} or _format_1(sheets)
    for name, rows in sheets.items():
        if name not in written:
            return f"has a sheet that bayesbatch did not write, {quoted(name)}"
        for at, column in enumerate(zip(*rows, strict=True)):
            if (headers := written[name]) and str(column[0]) not in headers and any(cell != "" for cell in column):
                return f"has a column that bayesbatch did not write, {column_letters(at)} on {name}"
    return ""


def _format_1(sheets: dict[str, Rows]) -> dict[str, list[str] | None]:
    """The sheets and headers of a result whose Run sheet does not list them, as its Guide describes them."""
    guide = [(str(topic), str(name)) for topic, name, *_ in sheets["Guide"]]
    keys = [name for topic, name in guide if topic.startswith("On ")]
    headers = [*_FORMAT_1_COLUMNS.split(), *keys, *", ".join(keys).split(", ")]
    headers += [name for topic, name in guide if topic.endswith(" column")]
    names = ["Guide", *(name for topic, name in guide if topic == "Sheet")]
    return {name: None if name in _FORMAT_1_FREE_FORM else headers for name in names}


def _first_rows(path: Path) -> dict[str, Rows]:
    """Each sheet's first rows, or all of them if it has cells beyond its header. A huge sheet costs no more."""
    shortened = io.BytesIO()
    with ZipFile(path) as book, ZipFile(shortened, "w") as copy:
        for name in book.namelist():
            with book.open(name) as part:
                head = part.read(_HEAD_BYTES)
                last_column = re.search(rb'<dimension ref="A1:([A-Z]+)', head)
                if last_column and b' r="%s1"' % last_column[1] in head and b"</sheetData>" not in head:
                    copy.writestr(name, head.rpartition(b"</row>")[0] + b"</row></sheetData></worksheet>")
                else:
                    copy.writestr(name, head + part.read())
    with load_workbook(io.BytesIO(shortened.getvalue())) as cells:
        sheets = [cells.get_sheet_by_name(name, load_merged_cells=False) for name in cells.sheet_names]
        return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}


def _csv(path: Path, columns: Collection[str]) -> str:
    head = _head(path)
    header = next(csv.reader(io.StringIO(head.decode("utf-8-sig", "replace"), newline="")))
    as_written = head.startswith(codecs.BOM_UTF8 + b'"') and b'"%s"' % header[-1].encode() in head
    return _table([re.sub(r"^'(?=[=+\-@])", "", name) for name in header], columns, as_written=as_written)


def _parquet(path: Path, columns: Collection[str]) -> str:
    import pyarrow.parquet

    with path.open("rb") as file:
        schema = pyarrow.parquet.read_schema(file)
    return _table(schema.names, columns, as_written=not schema.metadata)


def _json(path: Path, columns: Collection[str]) -> str:
    start = _JSON_START.match(_head(path))
    return _table(list(json.loads(start[1])), columns, as_written=True) if start else _NOT_OURS


def _report(path: Path, _: Collection[str]) -> str:
    return "" if b"<footer>Made by bayesbatch " in path.read_bytes() else _NOT_OURS


def _table(header: Sequence[str], columns: Collection[str], *, as_written: bool) -> str:
    """Judge a table by its header. Unless another program has saved it, the columns before any of ours are keys."""
    if not any(typical <= set(header) for typical in _TYPICAL_COLUMNS):
        return _NOT_OURS
    if as_written:
        header = [name for name in dropwhile(lambda name: not _is_ours(name), header) if not _is_ours(name)]
    added = [name for name in header if name not in columns]
    return f"has a column that this run would not write, {quoted(added[0])}" if added else ""


def _is_ours(column: str) -> bool:
    return bool(declared(column)) or column in BACKTEST_COLUMNS


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
