"""From what was loaded to the findings of a run or of a backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbatch.api.loading import Loaded, ProductSettings, Study
from bayesbatch.api.recording import recorder
from bayesbatch.api.result import Result
from bayesbatch.api.targets import require_sheet_room
from bayesbatch.core.columns import BACKTEST_COLUMNS, PRIOR_FIT_COLUMNS
from bayesbatch.core.evidence import Periods
from bayesbatch.core.issues import Code, warning
from bayesbatch.core.setting_values import text
from bayesbatch.core.wording import canonical, listed
from bayesbatch.pipeline.aggregation.combining import Segments, history_of, segments_of
from bayesbatch.pipeline.aggregation.roll_forward import rolled_forward
from bayesbatch.pipeline.inference.analysis import analyse, multiply
from bayesbatch.pipeline.inference.assignment import priors_without_data
from bayesbatch.pipeline.inference.description import Subject
from bayesbatch.pipeline.inference.next_exposure import next_exposure
from bayesbatch.pipeline.result import Analysis, Backtest
from bayesbatch.pipeline.review.backtest import backtest
from bayesbatch.pipeline.review.comparison import compared


def compute_run(loaded: Loaded, *, for_workbook: bool) -> Result:
    issues, studies = loaded.issues, loaded.studies
    segments, periods = {}, {}
    for name, study in studies.items():
        segments[name], periods[name] = _segments(study, loaded)
    products = {name: each for name, each in loaded.analyses.items() if isinstance(each, ProductSettings)}
    for product in products.values():
        for own, other in (product.factors, product.factors[::-1]):
            keys = segments[other].keys.set_axis(segments[own].keys.columns, axis="columns")
            segments[own] = segments[own].including(keys, product.settings.match_case)
    if for_workbook:
        require_sheet_room(max(map(len, segments.values())))
    analyses, fits = {}, {}
    for name, study in studies.items():
        settings = study.model.settings
        subject = Subject(*study.tables[0].measured(settings), periods[name], Path(settings.previous).name)
        ahead = next_exposure(segments[name], settings, study.next_exposure, issues)
        analyses[name], fits[name] = analyse(study.model, segments[name], subject, ahead, issues)
    for name, product in products.items():
        parts = [(analyses[factor], studies[factor].model.family) for factor in product.factors]
        analyses[name] = multiply(replace(product.settings, segment=parts[0][0].settings.segment), parts, issues)
    finished = [_beside_earlier(analyses[name], loaded) for name in loaded.analyses]
    return _result(loaded, finished, _stacked(fits, PRIOR_FIT_COLUMNS), periods)


def compute_backtest(loaded: Loaded, holdout: int) -> Result:
    tables, verdict, periods = {}, [], {}
    for name, study in loaded.studies.items():
        settings = study.model.settings
        if settings.previous:
            raise settings.refusal("previous", "A backtest needs every period. Give all the data, and no previous.")
        history = history_of(study.tables, settings, loaded.issues, ordered=True)
        tables[name], sentences = backtest(study.model, history, holdout)
        verdict += [f"{name}: {sentence}" if name else sentence for sentence in sentences]
        periods[name] = history.periods
    if products := [name for name in loaded.analyses if name not in tables]:
        verdict.append(f"A product is tested through its factors, so {listed(products)} has no rows here.")
    table = _stacked(tables, BACKTEST_COLUMNS)
    scores = Backtest(table if any(tables) else table.drop(columns="analysis"), tuple(verdict))
    return replace(_result(loaded, [], _stacked({}, PRIOR_FIT_COLUMNS), periods, holdout), backtest=scores)


def _segments(study: Study, loaded: Loaded) -> tuple[Segments, Periods | None]:
    model, settings, issues = study.model, study.model.settings, loaded.issues
    absorbed = study.earlier.record.periods if study.earlier else ()
    history = history_of(study.tables, settings, issues, ordered=model.needs_order, absorbed=absorbed)
    segments = segments_of(history, settings)
    if study.earlier:
        segments = rolled_forward(segments, study.earlier, history.periods, settings, issues)
    return segments.including(priors_without_data(model, segments.keys, issues), settings.match_case), history.periods


def _beside_earlier(analysis: Analysis, loaded: Loaded) -> Analysis:
    settings = analysis.settings
    if not (path := settings.compare_with or settings.previous):
        return analysis
    stored, study = loaded.sources.stored(path), loaded.studies.get(settings.analysis)
    name = stored.require(settings.analysis)
    earlier = study.earlier if study and study.earlier and path == settings.previous else stored.analysis(name)
    if study:
        family, then = study.model.family, canonical(earlier.record.settings.get("quantity", ""))
        if then in family.quantities and then != (canonical(settings.quantity) or family.quantities[0]):
            message = f"Its estimates are of the {then}, and this run's are not, so they are not compared."
            loaded.issues.append(warning(Code.CONFLICTING_SETTINGS, earlier.where, message))
            return analysis
    return compared(analysis, earlier, stored.file.path.name)


def _result(
    loaded: Loaded,
    analyses: Sequence[Analysis],
    fits: pd.DataFrame,
    periods: Mapping[str, Periods | None],
    holdout: int = 0,
) -> Result:
    sources = loaded.sources
    return Result(
        analyses,
        fits,
        _reconciliation(loaded.studies),
        list(dict.fromkeys(loaded.issues)),
        listed([file.path.name for file in sources.files], most=3) or "a data frame",
        recorder(loaded, analyses, periods, holdout),
        [file.location for file in (*sources.files, *sources.others.values())],
        _priors(loaded.studies),
    )


def _stacked(tables: Mapping[str, pd.DataFrame], columns: Mapping[str, str]) -> pd.DataFrame:
    parts = [table.assign(analysis=name) for name, table in tables.items() if len(table)]
    return (
        pd.concat(parts, ignore_index=True).reindex(columns=list(columns))
        if parts
        else pd.DataFrame(columns=list(columns))
    )


def _reconciliation(studies: Mapping[str, Study]) -> pd.DataFrame:
    rows = []
    for name, study in studies.items():
        for item in dict.fromkeys(item for table in study.tables for item in table.tallies):
            count, exposure, actual = np.sum(
                [each.tallies[item] for each in study.tables if item in each.tallies], axis=0
            )
            rows.append((name, item, int(count), exposure, actual))
    return pd.DataFrame(rows, columns=["analysis", "item", "rows", "exposure", "actual"])


def _priors(studies: Mapping[str, Study]) -> pd.DataFrame | None:
    """The prior tables in a form that reads back as they were."""
    tables = {name: study.model.table for name, study in studies.items() if study.model.table}
    if not tables:
        return None
    stacked = pd.concat(
        {name: pd.concat([each.keys, each.parameters], axis="columns") for name, each in tables.items()},
        names=["analysis", None],
    )
    stacked = stacked.reset_index("analysis", drop=not any(tables)).reset_index(drop=True)
    # A cell cannot hold infinity as a number.
    unbounded = [name for name in stacked.select_dtypes("number").columns if np.isinf(stacked[name]).any()]
    return stacked.assign(**{name: stacked[name].map(text, na_action="ignore").astype("str") for name in unbounded})
