"""Settings as they were typed, on a Settings sheet or in a TOML file, each with its place."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bayesbatch.core import setting_values
from bayesbatch.core.issues import Code, refusal, stop_on_errors
from bayesbatch.core.settings import FILE_SETTINGS, Settings
from bayesbatch.core.wording import canonical, listed, quoted
from bayesbatch.readers.files import InputFile, opening
from bayesbatch.readers.formats.workbook import Workbook
from bayesbatch.readers.grid import Wanted
from bayesbatch.readers.header import Need, find_header
from bayesbatch.readers.tables import read_whole, sheet_grid

REMARKS = ("help", "note", "notes", "comment", "comments", "description", "source")
"""Headers of columns that hold comments, and are not read."""
_SHARED = ("value", "all")
_SINGLE_QUOTES = r"Put a path that has backslashes in single quotes, as in 'C:\pricing\2024.xlsx'."


@dataclass(frozen=True)
class Entry:
    """One setting as it was given. With no `analysis`, it is for all of them. A path is relative to `folder`."""

    name: str
    value: object
    where: str
    folder: Path
    analysis: str = ""
    name_where: str = ""
    workbook: InputFile | None = None
    """The `config` workbook that gave it, whose sheets it may name."""


def sheet_entries(book: Workbook, folder: Path, *, name_file: bool) -> list[Entry]:
    """An entry for each cell of a workbook's Settings sheet. Blank ones show only that an analysis exists."""
    if not (name := book.find("Settings")) or not (grid := sheet_grid(book, name, name_file=name_file)).head():
        return []
    need = Need(["setting"], "The sheet needs the headers setting and value")
    header = find_header([grid], [need])
    name_column = header.require(need)
    columns = {at: title for at, title in enumerate(header.names) if at != name_column and title}
    columns = {at: title for at, title in columns.items() if canonical(title) not in REMARKS}
    titles = [canonical(title) for title in columns.values()]
    if not titles or len(set(titles)) < len(titles) or ("value" in titles and len(titles) > 1):
        message = (
            f"The headers are {listed([quoted(title) for title in header.names if title])}. Beside setting and help, "
            "there should be either value, or a column for each analysis and one named all for what they share."
        )
        raise refusal(Code.AMBIGUOUS_COLUMN, header.where, message)
    every = {name_column, *columns}
    batch = read_whole(header, Wanted(every, set(), standalone=every), Settings())
    stop_on_errors(batch.issues)
    return [
        Entry(
            batch.labels[name_column][at],
            batch.labels[column][at],
            header.place.cell(row, column),
            folder,
            "" if canonical(title) in _SHARED else title,
            header.place.cell(row, name_column),
        )
        for column, title in columns.items()
        for at, row in enumerate(batch.rows.tolist())
    ]


def toml_entries(path: Path) -> list[Entry]:
    """A TOML job: settings at the top, and a table `[analysis.NAME]` for each analysis."""
    with opening(path):
        content = path.read_bytes()
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        has_backslash = line and b"\\" in content.split(b"\n")[int(line[1]) - 1]
        remedy = _SINGLE_QUOTES if has_backslash else 'Write each setting like family = "poisson".'
        raise refusal(Code.UNREADABLE_FILE, path.name, f"This is not valid TOML in UTF-8: {error}. {remedy}") from None
    entries = mapping_entries(document, path.parent, lambda name: f"{path.name}: {name}")
    for entry in entries:  # "data\new.csv" is valid TOML, with a line break in it.
        if canonical(entry.name) in (*FILE_SETTINGS, "lookup") and re.search(
            r"[\b\t\n\f\r]", setting_values.text(entry.value)
        ):
            raise refusal(Code.BAD_SETTING, entry.where, f"A backslash was read as an escape. {_SINGLE_QUOTES}")
    return entries


def mapping_entries(settings: Mapping[str, object], folder: Path, place: Callable[[str], str]) -> list[Entry]:
    """Settings by name, in which `analysis` maps each analysis's name to settings of its own."""
    analyses = settings.get("analysis", {})
    if not isinstance(analyses, Mapping) or not all(isinstance(table, Mapping) for table in analyses.values()):
        message = "This must hold the settings of each analysis under its name, as [analysis.frequency] does in TOML."
        raise refusal(Code.BAD_SETTING, place("analysis"), message)
    shared = {name: value for name, value in settings.items() if name != "analysis"}
    return [
        Entry(name, value, place(f"{analysis}.{name}" if analysis else name), folder, analysis)
        for analysis, table in [("", shared), *analyses.items()]
        for name, value in (table or {"family": None}).items()  # A blank entry keeps an empty analysis in the job.
    ]
