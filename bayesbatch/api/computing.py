"""From what was loaded to the findings of a run or of a backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbatch.api.loading import Loaded, ProductSettings, Study
from bayesbatch.api.recording import Recorder, with_history
from bayesbatch.api.result import Result
from bayesbatch.api.targets import require_sheet_room
from bayesbatch.core.columns import BACKTEST_COLUMNS, PRIOR_FIT_COLUMNS
from bayesbatch.core.experience import Experience, Periods
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.setting_values import text
from bayesbatch.core.wording import listed
from bayesbatch.pipeline.aggregation.combining import combine, including
from bayesbatch.pipeline.aggregation.roll_forward import rolled_forward
from bayesbatch.pipeline.inference.analysis import prior_fit, report, report_product
from bayesbatch.pipeline.inference.assignment import priors_without_data
from bayesbatch.pipeline.inference.cap import with_excess_spread
from bayesbatch.pipeline.inference.description import Subject
from bayesbatch.pipeline.inference.next_exposure import next_exposure
from bayesbatch.pipeline.inference.update import infer
from bayesbatch.pipeline.result import Analysis, Backtest
from bayesbatch.pipeline.review.backtest import backtest
from bayesbatch.pipeline.review.comparison import compared, other_scale


def compute_run(loaded: Loaded, *, for_workbook: bool) -> Result:
    issues, studies = loaded.issues, loaded.studies
    experience = {name: _experience(study, issues) for name, study in studies.items()}
    products = {name: each for name, each in loaded.analyses.items() if isinstance(each, ProductSettings)}
    for product in products.values():
        for own, other in (product.factors, product.factors[::-1]):
            experience[own] = including(experience[own], experience[other].description, product.settings.match_case)
    if for_workbook:
        require_sheet_room(max(map(len, experience.values())))
    analyses, fits = {}, {}
    for name, study in studies.items():
        result = infer(study.model, with_excess_spread(experience[name]))
        ahead = next_exposure(study.model, result.experience, study.next_exposure, issues)
        notes = tuple(dict.fromkeys(note for table in study.tables for note in table.notes))
        subject = Subject(*study.tables[0].measured(study.model.settings), notes)
        analyses[name] = report(result, subject, ahead, issues)
        fits[name] = prior_fit(result)
    for name, product in products.items():
        first, second = (analyses[factor] for factor in product.factors)
        per = first.settings.per or second.settings.per
        settings = replace(product.settings, segment=first.settings.segment, per=per)
        analyses[name] = report_product(settings, first, second, issues)
    finished = [_beside_earlier(analyses[name], loaded) for name in loaded.analyses]
    finished = with_history(finished, experience, for_workbook=for_workbook)
    periods = {name: each.periods for name, each in experience.items()}
    return _result(loaded, finished, _stacked(fits, PRIOR_FIT_COLUMNS), periods)


def compute_backtest(loaded: Loaded, holdout: int) -> Result:
    tables, verdict, periods = {}, [], {}
    for name, study in loaded.studies.items():
        settings = study.model.settings
        if settings.previous:
            raise settings.refusal("previous", "A backtest needs every period. Give all the data, and no previous.")
        experience = combine(study.tables, settings, loaded.issues, ordered=True)
        tables[name], sentences = backtest(study.model, experience, holdout)
        verdict += [f"{name}: {sentence}" if name else sentence for sentence in sentences]
        periods[name] = experience.periods
    if products := [name for name in loaded.analyses if name not in tables]:
        verdict.append(f"A product is tested through its factors, so {listed(products)} has no rows here.")
    table = _stacked(tables, BACKTEST_COLUMNS)
    scores = Backtest(table if any(tables) else table.drop(columns="analysis"), tuple(verdict))
    return replace(_result(loaded, [], _stacked({}, PRIOR_FIT_COLUMNS), periods, holdout), backtest=scores)


def _experience(study: Study, issues: list[Issue]) -> Experience:
    """A study's data, after any earlier result's, and with the segments that only its table of priors names."""
    model, settings = study.model, study.model.settings
    if study.earlier:
        experience = rolled_forward(study.tables, study.earlier, model, issues)
    else:
        experience = combine(study.tables, settings, issues, ordered=model.needs_order)
    return including(experience, priors_without_data(model, experience.description, issues), settings.match_case)


def _beside_earlier(analysis: Analysis, loaded: Loaded) -> Analysis:
    settings = analysis.settings
    if not (path := settings.compare_with or settings.previous):
        return analysis
    stored, study = loaded.sources.stored(path), loaded.studies.get(settings.analysis)
    name = stored.require(settings.analysis)
    rolled = study if path == settings.previous else None
    earlier = rolled.earlier if rolled and rolled.earlier else stored.analysis(name)
    if scale := other_scale(analysis, earlier):
        message = f"Its estimates are {scale}, and this run's are not, so they are not compared."
        loaded.issues.append(warning(Code.CONFLICTING_SETTINGS, earlier.where, message))
        return analysis
    return compared(analysis, earlier, stored.file.path.name, rolled.tables if rolled else ())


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
        Recorder(loaded, analyses, periods, holdout),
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
