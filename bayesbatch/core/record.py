"""The Run table: what a result remembers about its job, so that it can be verified and rolled forward.

This is stored data. A change to any name here needs a new format version, and a way to read the old one.
"""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbatch.core import setting_values
from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.settings import FILE_SETTINGS, SETTINGS, Settings
from bayesbatch.core.version import FORMAT_VERSION, VERSION

_ITEMS_IN_A_CELL = 200
_TABLES = (("", "segments"), ("history_", "history_rows"))
"""For Results and for History: how the names of its fingerprint start, and the name of its count of rows."""


@dataclass(frozen=True)
class FileRecord:
    """A file that a job read."""

    path: Path
    sha256: str
    encoding: str = ""
    """Shown on the Run sheet, and not read back."""


@dataclass(frozen=True)
class Fingerprint:
    """Enough about a stored table to find its columns among a user's own, and to tell whether it has been edited."""

    columns: Sequence[str]
    """Format 1 does not list them."""
    rows: int
    key_digest: str
    checksums: Mapping[str, float]


@dataclass(frozen=True)
class AnalysisRecord:
    """One analysis's part of the Run table."""

    settings: Mapping[str, str]
    """Every setting in force. Those that name a file hold its whole path."""
    defaults: Sequence[str]
    """The settings that were not given."""
    periods: Sequence[str] = ()
    data_digests: Sequence[str] = ()
    results: Fingerprint | None = None
    history: Fingerprint | None = None
    period_levels: bool = False
    """Whether the levels of the periods were taken out of the sums on Results."""

    @property
    def given(self) -> dict[str, str]:
        return {name: value for name, value in self.settings.items() if name not in self.defaults}

    def as_settings(self, analysis: str) -> Settings:
        given: dict[str, Any] = {name: SETTINGS[name].parse(value) for name, value in self.given.items()}
        return Settings(**given, analysis=analysis, origins={name: f"Run: {name}" for name in given})


@dataclass(frozen=True)
class RunRecord:
    """The whole Run table. `other_files` are those that settings name."""

    time: str
    inputs: Sequence[FileRecord]
    other_files: Sequence[FileRecord]
    analyses: Mapping[str, AnalysisRecord] = field(repr=False)
    holdout: int = 0
    """The periods held out, if this is a backtest."""
    product_version: str = VERSION

    def table(self, folder: Path) -> pd.DataFrame:
        """The Run sheet's names and values, with paths relative to the folder that the result is written in."""
        return pd.DataFrame(self._rows(folder.resolve()), columns=["name", "value"], dtype="str")

    def _rows(self, folder: Path) -> Iterator[tuple[str, str]]:
        yield from (("format_version", str(FORMAT_VERSION)), ("product_version", self.product_version))
        yield "time", self.time
        if self.holdout:
            yield "holdout", str(self.holdout)
        for kind, files in (("input", self.inputs), ("file", self.other_files)):
            for number, file in enumerate(files, 1):
                yield f"{kind}_{number}", _relative(str(file.path), folder)
                yield f"{kind}_{number}_sha256", file.sha256
                if file.encoding:
                    yield f"{kind}_{number}_encoding", file.encoding
        yield from _as_cells("analyses", [name for name in self.analyses if name])
        for name, analysis in self.analyses.items():
            prefix = f"{name}." if name else ""
            for setting, value in analysis.settings.items():
                if setting == "lookup" and (tables := setting_values.names(value)):
                    yield prefix + setting, setting_values.text([_relative(each, folder) for each in tables])
                else:
                    yield prefix + setting, _relative(value, folder) if setting in FILE_SETTINGS else value
            yield from _as_cells(f"{prefix}defaults", analysis.defaults)
            yield from _as_cells(f"{prefix}periods_absorbed", analysis.periods)
            yield from _as_cells(f"{prefix}data_digests", analysis.data_digests)
            if analysis.period_levels:
                yield f"{prefix}period_levels", "taken out"
            for (start, count_name), table in zip(_TABLES, (analysis.results, analysis.history), strict=True):
                if table:
                    yield from _as_cells(f"{prefix}{start}columns", table.columns)
                    yield prefix + count_name, str(table.rows)
                    yield f"{prefix}{start}key_digest", table.key_digest
                    for column, checksum in table.checksums.items():
                        yield f"{prefix}{start}checksum_{column}", repr(checksum)

    @classmethod
    def read(cls, rows: Iterable[tuple[str, str]], path: Path) -> "RunRecord":
        """The record of the result at a path, from the rows of its Run table in any order."""
        cells: dict[str, list[str]] = defaultdict(list)
        for name, value in rows:
            cells[name].append(_unescaped(value))
        one = {name: values[0] for name, values in cells.items()}
        try:
            if (version := int(one["format_version"])) > FORMAT_VERSION:
                message = (
                    f"This result has format version {version}, and bayesbatch {VERSION} reads up to "
                    f"{FORMAT_VERSION}. Upgrade bayesbatch."
                )
                raise refusal(Code.NOT_A_RESULT, path.name, message)
            files = {
                kind: [
                    FileRecord((path.parent / one[name]).resolve(), one[f"{name}_sha256"])
                    for name in takewhile(one.__contains__, (f"{kind}_{number}" for number in count(1)))
                ]
                for kind in ("input", "file")
            }
            analyses = {name: _read_analysis(cells, name) for name in _from_cells(cells["analyses"]) or [""]}
            holdout = int(one.get("holdout", 0))
            return cls(one["time"], files["input"], files["file"], analyses, holdout, one["product_version"])
        except (LookupError, ValueError, csv.Error) as error:
            message = f"The Run sheet has been edited, and cannot be read ({error}). Use the result as it was written."
            raise refusal(Code.NOT_A_RESULT, path.name, message) from None


def _read_analysis(cells: Mapping[str, list[str]], name: str) -> AnalysisRecord:
    prefix = f"{name}." if name else ""
    own = {key.removeprefix(prefix): values for key, values in cells.items() if key.startswith(prefix) and values}
    settings = {setting: own[setting][0] for setting in SETTINGS if setting in own or setting == "family"}
    periods, digests = (_from_cells(own.get(key, [])) for key in ("periods_absorbed", "data_digests"))
    results, history = (_read_fingerprint(own, *names) for names in _TABLES)
    record = AnalysisRecord(
        settings, _from_cells(own["defaults"]), periods, digests, results, history, "period_levels" in own
    )
    record.as_settings(name)  # Raises ValueError for a setting that no longer parses.
    return record


def _read_fingerprint(cells: Mapping[str, list[str]], start: str, count_name: str) -> Fingerprint | None:
    if f"{start}key_digest" not in cells:
        return None
    checksum = f"{start}checksum_"
    checksums = {key.removeprefix(checksum): float(cells[key][0]) for key in cells if key.startswith(checksum)}
    columns = _from_cells(cells.get(f"{start}columns", []))
    return Fingerprint(columns, int(cells[count_name][0]), cells[f"{start}key_digest"][0], checksums)


def _relative(name: str, folder: Path) -> str:
    """A whole path made relative to a folder, unless it is on another drive. Any other name is left as it is."""
    if not (path := Path(name)).is_absolute():
        return name
    text = Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()
    return text.encode(errors="backslashreplace").decode()


def _unescaped(text: str) -> str:
    """A stored path, with any bytes of its name that are not UTF-8 put back."""
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda found: chr(int(found[1], 16)), text)


def _as_cells(name: str, items: Sequence[str]) -> Iterator[tuple[str, str]]:
    """A list as comma-separated text, over as many rows as it needs."""
    for start in range(0, len(items), _ITEMS_IN_A_CELL):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerow(items[start : start + _ITEMS_IN_A_CELL])
        yield name, text.getvalue().removesuffix("\n")


def _from_cells(cells: Sequence[str]) -> list[str]:
    return [item for row in csv.reader(cells) for item in row]


@dataclass(frozen=True)
class StoredAnalysis:
    """One analysis of a result workbook, read back. `table` starts with the `keys`, and has NaN or "" for blanks."""

    where: str
    record: AnalysisRecord
    keys: pd.DataFrame
    table: pd.DataFrame
    read_history: Callable[[], pd.DataFrame] | None = None
    """Gives its rows of the History sheet, if it has any."""
