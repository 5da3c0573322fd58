"""What a result keeps for later runs: its History, and its Run table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbatch.api.loading import Loaded, ProductSettings, Study
from bayesbatch.core import limits
from bayesbatch.core.experience import PERIOD, SEGMENT, VALUE, Experience, Periods
from bayesbatch.core.issues import Code
from bayesbatch.core.record import AnalysisRecord, FileRecord, RunRecord
from bayesbatch.core.setting_values import text
from bayesbatch.core.settings import SETTINGS, Settings
from bayesbatch.pipeline.aggregation.checksums import CHECKED, data_digest, fingerprint
from bayesbatch.pipeline.aggregation.history import history_table, label_count, stored_sums
from bayesbatch.pipeline.aggregation.roll_forward import limitations
from bayesbatch.pipeline.result import Analysis
from bayesbatch.readers.files import InputFile

_AUTOMATIC_ROWS = 250_000
_SUMS_ON_RESULTS = {"rows", "exposure", "actual", "statistic", "weight", "largest"}


def with_history(
    analyses: Sequence[Analysis], experience: Mapping[str, Experience], *, for_workbook: bool
) -> list[Analysis]:
    """The analyses, each with its History where that is wanted, and a note if it cannot be rolled forward.

    `experience` is each one's data as it was read, before any model adjusted it.
    """
    settings = {each.settings.analysis: each.settings for each in analyses}
    cells = {name: _as_stored(data) for name, data in experience.items() if _wants_history(settings[name], data)}
    rows = sum(len(data.cells) for data in cells.values())
    cells = {name: data for name, data in cells.items() if rows <= _AUTOMATIC_ROWS or settings[name].history == "yes"}
    if for_workbook and (rows := sum(len(data.cells) for data in cells.values())) > limits.SHEET_ROWS:
        asked = settings[next(iter(cells))]
        message = (
            f"History would have {rows:,} rows, and a sheet holds {limits.SHEET_ROWS:,}. Use longer periods, "
            f"or {asked.remedy('history', 'no')}."
        )
        raise asked.refusal("history", message, Code.PAST_LIMIT)
    finished = []
    for name, analysis in zip(settings, analyses, strict=True):
        tables = {**analysis.tables, **({"History": history_table(cells[name])} if name in cells else {})}
        notes = limitations(analysis.result, analysis.table, tables) if analysis.result else ()
        finished.append(replace(analysis, tables=tables, notes=(*analysis.notes, *notes)))
    return finished


def _wants_history(settings: Settings, experience: Experience) -> bool:
    """With no periods, History is needed only for sums that Results does not show."""
    adds_to_results = experience.periods or set(stored_sums(experience)) - _SUMS_ON_RESULTS
    return bool(settings.history != "no" and adds_to_results and not experience.lumped)


def _as_stored(experience: Experience) -> Experience:
    """Results are mailed around, so they hold nothing finer than segment by period."""
    is_finer = experience.strata or VALUE in experience.cells
    return experience.merged(SEGMENT, *[PERIOD] * bool(experience.periods)) if is_finer else experience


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
        results = fingerprint(analysis.table, settings.segment, CHECKED) if analysis else None
        return AnalysisRecord(_in_force(settings, {}), _defaults(settings), results=results)
    settings, family, first = source.model.settings, source.model.family, source.tables[0]
    value, exposure = first.measured(settings)
    period = first.roles.period
    # Data with periods is recognised by them. Other data is known by each table's digest, and by that of them all.
    digests = [] if periods else [data_digest([table]) for table in source.tables]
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
    results = history = None
    if analysis:
        results = fingerprint(analysis.table, settings.segment, CHECKED)
        if (table := analysis.tables.get("History")) is not None:
            titles, labels = list(table.columns), label_count(list(table.columns))
            history = fingerprint(table, titles[:labels], titles[labels:])
    return AnalysisRecord(
        _in_force(settings, found),
        _defaults(settings),
        periods.labels if periods else (),
        [*(source.earlier.record.data_digests if source.earlier else ()), *digests],
        results,
        history,
        period_levels=bool(analysis and "Periods" in analysis.tables),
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
