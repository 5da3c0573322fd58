"""Runs the update on sums that a test gives directly, with no file in between."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbatch.core.experience import Experience
from bayesbatch.families import parse_family
from bayesbatch.pipeline.inference.update import infer
from tests.portfolios import Inference, cells_of, model_of

FIGURES = ["estimate", "sd", "lower", "upper"]


def _update(family, prior, count, cells, settings):
    model = model_of(family, prior if isinstance(prior, str) else "", **settings)
    model = model if isinstance(prior, str) else replace(model, priors=[(None, prior)])
    return Inference(infer(model, Experience(pd.DataFrame(index=range(count)), cells)))


def from_sums(family, prior, statistic, exposure, **settings):
    statistic, exposure = (each.astype(float) for each in np.broadcast_arrays(np.atleast_1d(statistic), exposure))
    return _update(family, prior, len(exposure), cells_of(np.arange(len(exposure)), statistic, exposure), settings)


def from_rows(family, prior, values, exposures=None, **settings):
    """`values` and `exposures` have a list of rows for each segment."""
    kind, segment = parse_family(family, "family"), np.repeat(np.arange(len(values)), [len(each) for each in values])
    value = np.concatenate(values).astype(float)
    weight = np.ones(len(value)) if exposures is None else np.concatenate(exposures).astype(float)
    others = {"max": {"largest": value}, "keep": {"value": value}, "sum": {}}[kind.reducer]
    cells = cells_of(segment, kind.statistic(value) * (weight if kind.single_observation else 1), weight, **others)
    return _update(family, prior, len(values), cells, settings)


def table(found):
    """An update's columns, with each row's flags as a set of words."""
    masks = found.flags()
    flags = [{flag.word for flag, mask in masks.items() if mask[row]} for row in range(len(found.experience))]
    return pd.DataFrame(found.columns()).assign(flags=flags)


def results(family, prior, statistic, exposure, **settings):
    return table(from_sums(family, prior, statistic, exposure, **settings))


def result(family, prior, statistic, exposure, **settings):
    return results(family, prior, statistic, exposure, **settings).iloc[0]
