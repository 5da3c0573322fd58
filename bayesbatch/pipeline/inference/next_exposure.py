"""The exposure for which each segment's next total is predicted."""

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import PERIOD, Experience, segment_names
from bayesbatch.core.issues import Code, Issue, refusal, warning
from bayesbatch.core.keys import locate_rows
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import counted
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.combining import combine
from bayesbatch.pipeline.inference.model import Model


def next_exposure(
    model: Model, experience: Experience, table: AggregatedTable | None, issues: list[Issue]
) -> Floats | None:
    """In the model's units: divided by `per` and, with a base rate, counted at the segment's average one."""
    settings, totals = model.settings, experience.totals
    if settings.next_exposure == "":
        return None
    if settings.next_exposure == "last" and experience.periods:
        return experience.by_segment(experience["weight"] * (experience[PERIOD] == len(experience.periods.labels) - 1))
    exposure = (
        _from_table(experience, settings, table, issues) if table else np.full(len(experience), settings.next_exposure)
    )
    if settings.base_rate or settings.standardise_by:
        return exposure * totals["weight"] / np.where(totals["exposure"] > 0, totals["exposure"], np.nan)
    return exposure / (settings.per or 1)


def _from_table(segments: Experience, settings: Settings, table: AggregatedTable, issues: list[Issue]) -> Floats:
    given = combine([table], settings, issues)
    exposure, where = given.totals["actual"], str(table.place)
    if len(negative := np.flatnonzero(exposure < 0)):
        message = f"The next exposure of {segment_names(given.keys, negative)} is negative. Correct it."
        raise refusal(Code.NEGATIVE_EXPOSURE, table.place.row(given.totals["first"][negative[0]]), message)
    at = locate_rows(segments.keys, given.keys, settings.match_case)
    if len(lacking := np.flatnonzero(at < 0)):
        message = (
            f"There is no row, and so no prediction, for {counted(len(lacking), 'segment')}: "
            f"{segment_names(segments.keys, lacking)}."
        )
        issues.append(warning(Code.NEXT_EXPOSURE, where, message))
    if len(unknown := np.setdiff1d(np.arange(len(given)), at)):
        message = (
            f"The data does not have {segment_names(given.keys, unknown)}. Check the spelling. "
            "To predict a new segment from its prior, give it a row of data with no exposure."
        )
        issues.append(warning(Code.NEXT_EXPOSURE, where, message))
    return np.append(exposure, np.nan)[at]
