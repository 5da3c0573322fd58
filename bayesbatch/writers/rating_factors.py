"""An analysis's rating factors, in order of how much they matter."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbatch.pipeline.result import Analysis
from bayesbatch.writers.number_styles import floats


@dataclass(frozen=True)
class RatingFactor:
    """One factor's rows of Relativities. A slope has a single row."""

    name: str
    levels: pd.DataFrame
    measure: str
    """What a relativity is: `relativity`, `odds ratio` or `difference`."""

    @property
    def neutral(self) -> float:
        """The relativity of an average level."""
        return float(self.measure != "difference")

    @property
    def is_slope(self) -> bool:
        return len(self.levels) == 1

    @property
    def strength(self) -> float:
        """The exposure-weighted variance of the levels' effects. A slope has no comparable size, and gets 0."""
        effects, exposure = floats(self.levels, "relativity"), floats(self.levels, "exposure")
        effects = np.log(np.maximum(effects, np.finfo(float).tiny)) if self.neutral else effects
        return float(np.average((effects - np.average(effects, weights=exposure)) ** 2, weights=exposure))


def rating_factors(analysis: Analysis) -> list[RatingFactor]:
    """The factors of `factors` and of `standardise_by`, the strongest first."""
    if not analysis.result or (table := analysis.tables.get("Relativities")) is None:
        return []
    family = analysis.result.model.family
    adds = family.link == "identity" and not family.single_observation
    measure = "difference" if adds else "odds ratio" if family.link == "logit" else "relativity"
    found = [RatingFactor(str(name), levels, measure) for name, levels in table.groupby("factor", sort=False)]
    return sorted(found, key=lambda factor: -factor.strength)
