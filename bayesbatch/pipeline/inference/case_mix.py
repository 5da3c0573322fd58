"""Turns exposure into expected events, from the mix of strata that each segment has."""

from bayesbatch.core.arrays import Bools
from bayesbatch.core.experience import PERIOD, SEGMENT, Experience
from bayesbatch.numerics.groups import Groups, quotient


def standardised(experience: Experience, reference: Bools | None = None) -> Experience:
    """Weights multiplied by the pooled rate of their stratum, among the `reference` cells or all."""
    if not experience.strata:
        return experience
    strata, counted = Groups.by(experience.cells[experience.strata]), 1.0 if reference is None else reference
    rate = quotient(strata.total(experience["actual"] * counted), strata.total(experience["weight"] * counted))
    labels = (SEGMENT, PERIOD) if experience.periods else (SEGMENT,)
    return experience.with_cells(weight=experience["weight"] * strata.each(rate)).merged(*labels)
