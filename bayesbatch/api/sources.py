"""Every file and frame that a job reads, each opened once."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import canonical
from bayesbatch.readers.files import InputFile
from bayesbatch.readers.formats.arrow import ArrowStream, FrameGrid, StreamGrid
from bayesbatch.readers.formats.workbook import Workbook
from bayesbatch.readers.grid import DatedGrid, Grid
from bayesbatch.readers.period_column import period_in_name, periods_in_names
from bayesbatch.readers.stored import StoredResult
from bayesbatch.readers.tables import Source, candidate_grids, named_sheets, sheet_grid


class Sources:
    """A job's inputs, and the files and frames that its settings name."""

    def __init__(self, inputs: Sequence[InputFile | pd.DataFrame | ArrowStream]) -> None:
        self.inputs: list[Source] = [each if isinstance(each, InputFile) else _rereadable(each) for each in inputs]
        self.several = len(inputs) > 1
        self.others: dict[str, InputFile] = {}
        """The files that settings name."""
        self._periods: dict[str, dict[str, dict[str, str]]] = {}
        """For each `sheet` setting, the period in the name of each sheet and each file."""
        self._stored: dict[str, StoredResult] = {}
        self._frames: dict[str, tuple[object, Grid]] = {}

    @property
    def files(self) -> list[InputFile]:
        return [each for each in self.inputs if isinstance(each, InputFile)]

    @property
    def workbooks(self) -> list[tuple[InputFile, Workbook]]:
        return [(file, file.workbook) for file in self.files if file.workbook]

    def has_sheet(self, name: str) -> bool:
        return any(book.find(name) for _, book in self.workbooks)

    def keep_frame(self, frame: pd.DataFrame | ArrowStream) -> str:
        """A name by which a setting can refer to a frame."""
        if not any(given is frame for given, _ in self._frames.values()):
            self._frames[f"data frame {len(self._frames) + 1}"] = frame, _rereadable(frame)
        return next(name for name, (given, _) in self._frames.items() if given is frame)

    def stored(self, path: str) -> StoredResult:
        if path not in self._stored:
            self._stored[path] = StoredResult(self._other(path))
        return self._stored[path]

    def data_tables(self, source: Source, settings: Settings) -> list[list[Grid]]:
        """The candidate grids of each table that an input holds: one table, unless `sheet` names several."""
        if not isinstance(source, InputFile):
            return [[source]]
        if source.workbook and settings.sheet:
            names = named_sheets(source.workbook, settings)
            tables: list[list[Grid]] = [[sheet_grid(source.workbook, name, name_file=self.several)] for name in names]
        else:
            tables = [candidate_grids(source, settings, "Data", name_file=self.several)]
        return [[DatedGrid(grid, self._named_period(source, grid, settings)) for grid in grids] for grids in tables]

    def _named_period(self, file: InputFile, grid: Grid, settings: Settings) -> dict[str, str]:
        """`{"sheet": period}` or `{"file": period}`, if the names of the job's tables give this one a period."""
        if settings.sheet not in self._periods:
            sheets = [name for _, book in self.workbooks if settings.sheet for name in named_sheets(book, settings)]
            stems = [each.path.stem for each in self.files]
            self._periods[settings.sheet] = {"sheet": periods_in_names(sheets), "file": periods_in_names(stems)}
        asked = canonical(settings.period)
        names = {
            "sheet": grid.place.name if grid.place.is_sheet else "",
            "file": "" if file.is_pipe else file.path.stem,
        }
        for kind, name in names.items():
            period = self._periods[settings.sheet][kind].get(name) or (asked and period_in_name(name))
            if period and asked in ("", kind):
                return {kind: period}
        return {}

    def side_tables(self, name: str, usual_sheet: str, settings: Settings) -> list[list[Grid]]:
        """The candidate grids of each table that a setting names. A sheet gives one for each input that has it."""
        if name in self._frames:
            return [[self._frames[name][1]]]
        if (path := Path(name)).is_absolute():
            book = self._other(str(path.parent)).workbook if path.parent.is_file() else None
            if book and (sheet := book.find(path.name)):  # A sheet of the workbook that holds the settings
                return [[sheet_grid(book, sheet, name_file=True)]]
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


def _rereadable(table: pd.DataFrame | ArrowStream) -> FrameGrid | StreamGrid:
    return FrameGrid(table) if isinstance(table, pd.DataFrame) else StreamGrid(table)
