"""What a base rate does to a family's sums, so that the estimate compares actual with expected.

| Family   | Sums                                     | Estimate          |
|----------|------------------------------------------|-------------------|
| poisson  | the weight is exposure × rate            | actual / expected |
| gamma    | the statistic is amount / rate           | actual / expected |
| normal   | the statistic is total − weight × rate   | actual − expected |
| binomial | restated at the segment's own case mix   | actual / expected |
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.columns import declared
from bayesbatch.core.experience import SEGMENT, Experience
from bayesbatch.families import Family
from bayesbatch.numerics.groups import quotient

EXPECTED = "expected"
_VARIANCE, _RESTATED = "expected_variance", "restated_expected"


def against_base_rate(family: Family, total: Floats, weight: Floats, rate: Floats) -> dict[str, Floats]:
    """The sums that change or are new, for rows or cells that each have one base rate."""
    expected = weight * rate
    if family.link == "identity":
        return {EXPECTED: expected, "statistic": total - expected}
    if family.link == "logit":
        return {EXPECTED: expected, _VARIANCE: expected * (1 - rate)}
    return {"weight": expected} if family.counts else {EXPECTED: expected, "statistic": quotient(total, rate)}


def restated(experience: Experience) -> Experience:
    """Trials of unequal risk, as trials that all have their segment's mean expected probability p̄.

    Unequal risks vary less than equal ones, so both sums are divided by Σ n·p(1 − p) / (Σ n·p̄(1 − p̄)). A period
    counts as many trials as would give its expected successes, so a change of mix is not taken for a change of level.
    """
    if _VARIANCE not in experience.cells or _RESTATED in experience.cells:
        return experience
    totals, segment = experience.totals, experience[SEGMENT]
    chance = quotient(totals[EXPECTED], totals["weight"])
    gain = quotient(totals[EXPECTED] * (1 - chance), totals[_VARIANCE])[segment]
    expected = experience[EXPECTED] * gain
    sums = {"statistic": experience["statistic"] * gain, "weight": quotient(expected, chance[segment])}
    return experience.with_cells(**sums, **{_RESTATED: expected})


def base_probability(experience: Experience) -> Floats | None:
    """Each segment's p̄, if its trials were restated. One with none has the portfolio's."""
    if _RESTATED not in experience.cells:
        return None
    expected, weight = experience.totals[_RESTATED], experience.totals["weight"]
    return quotient(expected, weight, otherwise=expected.sum() / (weight.sum() or np.nan))


def expected_total(experience: Experience) -> Floats:
    """What the base rates expect of each segment. For poisson that is its weight."""
    return experience.totals.get(EXPECTED, experience.totals["weight"])


def as_total(family: Family, experience: Experience, statistic: Floats, weight: Floats) -> Floats:
    """The statistic of some weight in each segment, as a total in the file's units at its mean base rate."""
    if EXPECTED not in (totals := experience.totals):
        return statistic
    rate = quotient(totals[EXPECTED], totals.get(_RESTATED, totals["weight"]), otherwise=np.nan)
    return statistic + weight * rate if family.link == "identity" else statistic * rate


def as_ratios(columns: Mapping[str, Any], probability: Floats | None) -> dict[str, Any]:
    """Result columns, with any that are probabilities divided by each segment's base probability."""
    if probability is None:
        return dict(columns)
    quantities = [name for name in columns if (column := declared(name)) and column.scale == "quantity"]
    return {**columns, **{name: quotient(columns[name], probability, otherwise=np.nan) for name in quantities}}
