"""Runs the update on sums that a test gives directly, with no file in between."""

import numpy as np
import pandas as pd

from bayesbatch.core.evidence import Evidence, Observations
from bayesbatch.core.settings import Settings
from bayesbatch.families import parse_family
from bayesbatch.pipeline.inference.posterior import Update, chosen_quantity
from bayesbatch.priors.parsing import parse_prior

FIGURES = ["estimate", "sd", "lower", "upper"]


def _update(family, prior, evidence, settings):
    prior = parse_prior(prior, family, "prior") if isinstance(prior, str) else prior
    chosen = Settings(**settings)
    return Update(family, prior, evidence, chosen, chosen_quantity(family, chosen))


def from_sums(family, prior, statistic, exposure, **settings):
    statistic, exposure = np.broadcast_arrays(np.atleast_1d(statistic), exposure)
    evidence = Evidence(pd.DataFrame(index=range(len(exposure))), statistic.astype(float), exposure.astype(float))
    return _update(parse_family(family, "family"), prior, evidence, settings)


def from_rows(family, prior, values, exposures=None, **settings):
    """`values` and `exposures` have a list of rows for each segment."""
    family, count = parse_family(family, "family"), len(values)
    segment = np.repeat(np.arange(count), [len(each) for each in values])
    value = np.concatenate(values).astype(float)
    weight = np.ones(len(value)) if exposures is None else np.concatenate(exposures).astype(float)
    statistic = np.bincount(segment, family.statistic(value) * (weight if family.single_observation else 1), count)
    if family.reducer == "max":
        statistic = np.array([max(each, default=0.0) for each in values], float)
    seen = Observations(segment, value, weight) if family.reducer == "keep" else None
    evidence = Evidence(
        pd.DataFrame(index=range(count)), statistic, np.bincount(segment, weight, count), None, None, seen
    )
    return _update(family, prior, evidence, settings)


def table(found):
    """An update's columns, with each row's flags as a set of words."""
    flags = [{flag.word for flag, mask in found.flags().items() if mask[row]} for row in range(len(found.evidence))]
    return pd.DataFrame(found.columns()).assign(flags=flags)


def results(family, prior, statistic, exposure, **settings):
    return table(from_sums(family, prior, statistic, exposure, **settings))


def result(family, prior, statistic, exposure, **settings):
    return results(family, prior, statistic, exposure, **settings).iloc[0]
