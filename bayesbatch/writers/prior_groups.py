"""Segments that share a prior, and so can share a panel of a figure."""

import numpy as np

from bayesbatch.core.arrays import Ints
from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers.highlights import keys_of, labels
from bayesbatch.writers.text import printable

MOST_PANELS = 6


def sharing_a_prior(analysis: Analysis, segments: Ints) -> list[Ints]:
    """The segments in groups, largest first, each in the order given."""
    table = analysis.table.take(segments)
    described = [name for name in table.columns[len(analysis.settings.segment) :] if name.startswith("prior_")]
    marks = [*described, *analysis.settings.prior_by, *table.filter(["dispersion"]).columns]
    marks = [name for name in marks if name in table]
    if not marks:
        return [segments]
    groups = table.groupby(marks, dropna=False, sort=False, observed=True).ngroup().to_numpy()
    sizes = np.bincount(groups)
    # One more than can be drawn is enough to show that there are too many.
    largest = [segments[groups == group] for group in np.argsort(-sizes, kind="stable")[: MOST_PANELS + 1]]
    return sorted(largest, key=lambda group: (-len(group), group.min()))


def group_name(analysis: Analysis, segments: Ints) -> str:
    """The keys that a group has in common, or else where its prior came from."""
    keys = keys_of(analysis).take(segments)
    common = keys.loc[:, keys.nunique() == 1]
    if len(common.columns):
        return labels(common, np.array([0]), 50)[0]
    source = analysis.table["prior_source"].iloc[segments[0]] if "prior_source" in analysis.table else "another source"
    return printable(f"Prior from {source}", 50)
