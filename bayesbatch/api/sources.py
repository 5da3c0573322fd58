"""Every file and frame that a job reads, each opened once."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bayesbatch.core.settings import Settings
from bayesbatch.readers.files import InputFile
from bayesbatch.readers.formats.workbook import Workbook
from bayesbatch.readers.grid import Grid
from bayesbatch.readers.stored import StoredResult
from bayesbatch.readers.tables import Source, candidate_grids, sheet_grid


class Sources:
    """A job's inputs, and the files and frames that its settings name."""

    def __init__(self, inputs: Sequence[Source]) -> None:
        self.inputs = inputs
        self.several = len(inputs) > 1
        self.others: dict[str, InputFile] = {}
        """The files that settings name."""
        self._stored: dict[str, StoredResult] = {}
        self._frames: dict[str, pd.DataFrame] = {}

    @property
    def files(self) -> list[InputFile]:
        return [each for each in self.inputs if isinstance(each, InputFile)]

    @property
    def workbooks(self) -> list[tuple[InputFile, Workbook]]:
        return [(file, file.workbook) for file in self.files if file.workbook]

    def has_sheet(self, name: str) -> bool:
        return any(book.find(name) for _, book in self.workbooks)

    def keep_frame(self, frame: pd.DataFrame) -> str:
        """A name by which a setting can refer to a frame."""
        name = next(
            (name for name, kept in self._frames.items() if kept is frame), f"data frame {len(self._frames) + 1}"
        )
        self._frames[name] = frame
        return name

    def stored(self, path: str) -> StoredResult:
        if path not in self._stored:
            self._stored[path] = StoredResult(self._other(path))
        return self._stored[path]

    def data_tables(self, source: Source, settings: Settings) -> list[list[Grid]]:
        """The candidate grids of each table that an input holds: one table, unless `sheet` names several."""
        return [candidate_grids(source, settings, "Data", sheet=settings.sheet, name_file=self.several)]

    def side_tables(self, name: str, usual_sheet: str, settings: Settings) -> list[list[Grid]]:
        """The candidate grids of each table that a setting names. A sheet gives one for each input that has it."""
        if name in self._frames:
            return [candidate_grids(self._frames[name], settings, usual_sheet)]
        if Path(name).is_absolute():
            return [candidate_grids(self._other(name), settings, usual_sheet, name_file=True)]
        return [
            [sheet_grid(book, sheet, name_file=self.several)]
            for _, book in self.workbooks
            if (sheet := book.find(name))
        ]

    def _other(self, path: str) -> InputFile:
        if path not in self.others:
            self.others[path] = InputFile(Path(path))
        return self.others[path]
