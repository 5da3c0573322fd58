"""Reports an analysis: its tables, its warnings, and the sentences that say what was done."""

import re
from functools import partial

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import PERIOD, SEGMENT, segment_names
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import canonical
from bayesbatch.empirical_bayes.factors.base_rates import as_ratios, as_total
from bayesbatch.empirical_bayes.factors.estimator import RELATIVITIES
from bayesbatch.pipeline.aggregation.sentences import counting_flags
from bayesbatch.pipeline.inference.description import Subject, model_sentence, notes, prior_sentence, quantity_label
from bayesbatch.pipeline.inference.diagnostics import diagnose
from bayesbatch.pipeline.inference.flags import flag_warnings
from bayesbatch.pipeline.inference.product import product
from bayesbatch.pipeline.inference.results_table import Figures, result_columns, results_table
from bayesbatch.pipeline.inference.update import AnalysisResult
from bayesbatch.pipeline.result import Analysis

_COUNT_WORD = re.compile(r"(^|_)(claims|counts?|observations|events|cases|number|n)($|_)")


def report(result: AnalysisResult, subject: Subject, next_exposure: Floats | None, issues: list[Issue]) -> Analysis:
    """The analysis as the writers take it. Its warnings are added to `issues`."""
    model, settings, keys = result.model, result.model.settings, result.experience.keys
    if settings.full_credibility:
        _require_counts(result, subject)
    (columns, flags), where = result_columns(result), settings.analysis or "Results"
    if next_exposure is not None:
        columns |= _predictions(result, next_exposure, columns["upper"], issues)
    issues += [*diagnose(result, columns), *flag_warnings(flags, keys, where)]
    table = results_table(result.experience.description, as_ratios(columns, result.posterior.base_probability), flags)
    if model.quantity and len(unknown := np.flatnonzero(table["posterior_proper"] == "unknown")):
        names = segment_names(keys, unknown)
        message = f"It cannot be settled whether the posterior of {names} is a distribution, so it has no estimate."
        issues.append(warning(Code.UNKNOWN_PROPRIETY, where, message))
    tables = {name: each for fitted in result.fits.values() for name, each in fitted.fit.tables.items()}
    if len(relativities := pd.concat([tables.get(RELATIVITIES), result.case_mix.relativities], ignore_index=True)):
        tables[RELATIVITIES] = relativities
    if (levels := result.dispersion.levels) and model.takes_period_levels:
        tables["Periods"] = levels.table()
    return Analysis(
        settings,
        table,
        quantity_label(model, subject),
        model_sentence(model, subject),
        prior_sentence(result, table, subject),
        tuple(notes(result, subject)),
        tables,
        result=result,
        subject=subject,
    )


def report_product(settings: Settings, first: Analysis, second: Analysis, issues: list[Issue]) -> Analysis:
    """The product of two analyses that have the same segments."""
    label = f"{first.sheet} × {second.sheet}"
    model = f"The product of {first.sheet} and {second.sheet}, segment by segment, taken to be independent."
    # It is per unit of the frequency's exposure, whichever was named first.
    first, second = sorted((first, second), key=lambda each: not (each.result and each.result.model.family.counts))
    assert first.result and second.result
    keys = first.result.experience.keys
    columns, flags = product(first.result, second.result, settings.level, settings.threshold, settings.benchmark)
    issues += flag_warnings(flags, keys, settings.analysis)
    for factor in (first.result, second.result):
        flags |= {flag: mask | flags.get(flag, False) for flag, mask in counting_flags(factor.experience).items()}
    table = results_table(first.result.experience.description, {"exposure": first.table["exposure"], **columns}, flags)
    return Analysis(settings, table, label, model, "Each of the two has its own prior.")


def prior_fit(result: AnalysisResult) -> pd.DataFrame:
    """The rows of Prior fit, which typed priors do not have."""
    dispersion = (result.dispersion.factor or 1.0) if result.model.family.counts else result.dispersion.factor
    tables = [each.fit.table.assign(method=method.call, dispersion=dispersion) for method, each in result.fits.items()]
    if len(variances := result.case_mix.variances):
        tables.append(variances.assign(method="standardise_by"))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _require_counts(result: AnalysisResult, subject: Subject) -> None:
    """Full credibility is earned by a number of claims. Premium, or any other weight, cannot stand for that."""
    settings, exposure = result.model.settings, result.experience["exposure"]
    named_as_count = not subject.exposure or _COUNT_WORD.search(canonical(subject.exposure))
    if not (result.model.family.counts or settings.claim_counts or (named_as_count and (exposure % 1 == 0).all())):
        message = (
            f"full_credibility needs a number of claims, and nothing shows that {subject.exposure} is one. "
            f"To name the column that counts them, even if it is that one, {settings.remedy('claim_counts')}."
        )
        raise settings.refusal("full_credibility", message, Code.MISSING_SETTING)


def _predictions(result: AnalysisResult, exposure: Floats, upper: Floats, issues: list[Issue]) -> Figures:
    settings, family, cells = result.model.settings, result.model.family, result.experience
    if settings.next_exposure == "last" and cells.periods:  # At that period's base rates, if it has any exposure.
        latest = cells[PERIOD] == len(cells.periods.labels) - 1
        cells = cells.where(latest | (exposure == 0)[cells[SEGMENT]])
    in_file_units = partial(as_total, family, cells, weight=exposure)
    mean, low, high = map(in_file_units, result.posterior.predict(exposure, settings.level))
    if result.posterior.base_probability is not None:  # The trials were restated, as the successes were.
        exposure, low, high = in_file_units(exposure), np.round(low), np.round(high)
        if settings.next_exposure == "last":
            exposure = np.where(exposure > 0, cells.totals["exposure"], exposure)
    if len(lacking := np.flatnonzero(np.isnan(mean + low + high) & ~np.isnan(exposure + upper))):
        names = segment_names(result.experience.keys, lacking)
        message = f"For {names}, this model has no mean or no interval for the next total, so that is left blank."
        issues.append(warning(Code.NEXT_EXPOSURE, settings.origin("next_exposure"), message))
    return {
        "next_exposure": exposure * (1 if result.model.against_expected and family.counts else settings.per or 1),
        "predicted": mean,
        "predicted_lower": low,
        "predicted_upper": high,
    }
