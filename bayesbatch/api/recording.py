"""Builds a job's Run table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbatch.api.loading import Loaded, ProductSettings, Study
from bayesbatch.core.experience import Periods
from bayesbatch.core.record import AnalysisRecord, FileRecord, RunRecord
from bayesbatch.core.setting_values import text
from bayesbatch.core.settings import SETTINGS, Settings
from bayesbatch.pipeline.aggregation.checksums import checksums_of, data_digest
from bayesbatch.pipeline.result import Analysis
from bayesbatch.readers.files import InputFile


@dataclass(frozen=True)
class Recorder:
    """Gives the Run table for a folder. Fingerprints take time, and most formats have no use for them, so they wait."""

    loaded: Loaded
    analyses: Sequence[Analysis]
    periods: Mapping[str, Periods | None]
    holdout: int
    time: str = field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))

    def __call__(self, folder: Path) -> pd.DataFrame:
        return self._record.table(folder)

    def __reduce__(self) -> tuple[Any, ...]:
        """It pickles as the finished record, without the open files."""
        return getattr, (self._record, "table")

    @cached_property
    def _record(self) -> RunRecord:
        finished, sources = {each.settings.analysis: each for each in self.analyses}, self.loaded.sources
        records = {
            name: _analysis_record(each, finished.get(name), self.periods.get(name))
            for name, each in self.loaded.analyses.items()
        }
        inputs, others = (list(map(_file_record, files)) for files in (sources.files, sources.others.values()))
        return RunRecord(self.time, inputs, others, records, self.holdout)


def _file_record(file: InputFile) -> FileRecord:
    return FileRecord(file.location, file.sha256, file.encoding)


def _analysis_record(
    source: Study | ProductSettings, analysis: Analysis | None, periods: Periods | None
) -> AnalysisRecord:
    if isinstance(source, ProductSettings):
        settings = analysis.settings if analysis else source.settings
        return AnalysisRecord(_in_force(settings, {}), _defaults(settings))
    settings, family, first = source.model.settings, source.model.family, source.tables[0]
    value, exposure = first.measured(settings)
    period = first.roles.period
    digests = [data_digest([table]) for table in source.tables]
    digests += [data_digest(source.tables)] if len(digests) > 1 else []
    found = {
        "convention": source.model.convention,
        "prior_table": source.model.table and source.model.table.name,
        "value": value,
        "exposure": "" if settings.standard_error else exposure or "1",
        "period": ("in the headers" if first.roles.dated else "none")
        if period is None
        else first.place.headers[period],
        "quantity": next(iter(family.quantities), ""),
        "sheet": first.place.name if first.place.is_sheet else "",
    }
    return AnalysisRecord(
        _in_force(settings, found),
        _defaults(settings),
        periods.labels if periods else (),
        [*(source.earlier.record.data_digests if source.earlier else ()), *digests],
        checksums_of(analysis.table.iloc[:, : len(settings.segment)], analysis.table) if analysis else None,
    )


def _in_force(settings: Settings, found: Mapping[str, object]) -> dict[str, str]:
    """Each setting as it would be typed. One that was not given shows what was found, or else its default."""
    shown = {}
    for name, setting in SETTINGS.items():
        value = text(getattr(settings, name))
        if name in settings.origins:
            shown[name] = value or ("auto" if name == "dispersion" else "none")
        else:
            shown[name] = text(found.get(name, value or setting.default))
    return shown


def _defaults(settings: Settings) -> list[str]:
    return [name for name in SETTINGS if name not in settings.origins]
