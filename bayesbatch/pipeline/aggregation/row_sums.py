"""Adds good rows up, by segment and by whatever else the model must keep apart."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bayesbatch.core.experience import PERIOD, ROW_SPAN, SINGLE_ROW_SUMS, STRATUM, VALUE, sum_named
from bayesbatch.core.labels import TEXT, Labels
from bayesbatch.core.places import Place
from bayesbatch.core.table import Batch, Measure, Roles
from bayesbatch.core.wording import canonical
from bayesbatch.empirical_bayes.factors.base_rates import against_base_rate
from bayesbatch.numerics.groups import quotient
from bayesbatch.pipeline.aggregation.accumulator import RunningSums, Sums, key_names
from bayesbatch.pipeline.aggregation.convention import Figures, Rules


def label_names(roles: Roles, place: Place) -> dict[str, int]:
    """What sums call each key, stratum and period column, with its position in the table."""
    names = dict(zip(key_names(len(roles.keys)), roles.keys, strict=True))
    names |= {f"{STRATUM} {canonical(place.headers[index])}": index for index in roles.strata}
    return names if roles.period is None else names | {PERIOD: roles.period}


class RowSums:
    """`order` is the table's place among several."""

    def __init__(self, roles: Roles, rules: Rules, order: int) -> None:
        self._roles, self._rules, self._offset = roles, rules, order * ROW_SPAN
        self._sums = RunningSums()

    def add(self, batch: Batch, measure: Measure, figures: Figures) -> None:
        by = {name: batch.labels[index] for name, index in label_names(self._roles, batch.place).items()}
        if measure.period is not None:
            by[PERIOD] = Labels(np.zeros(len(batch), np.int32), pa.array([measure.period], TEXT))
        if (family := self._rules.family) and family.reducer == "keep":
            by[VALUE] = Labels.of(pa.array(np.where(figures.exposure > 0, figures.value, 0.0)))
        self._sums.add(Sums(by, self._totals(batch, figures)))

    def result(self) -> Sums:
        """The sums by segment, period and stratum."""
        return self._sums.result()

    def _totals(self, batch: Batch, figures: Figures) -> dict[str, NDArray[Any]]:
        roles, family = self._roles, self._rules.family
        totals: dict[str, NDArray[Any]] = {
            "rows": np.broadcast_to(np.int64(1), len(batch)),
            "first": batch.rows + np.int64(self._offset),
            "exposure": figures.exposure,
            "actual": figures.total,
            **figures.extras,
        }
        if self._rules.convention is None:
            totals["actual_per_unit"] = np.nan_to_num(figures.value * figures.exposure) / self._rules.per
        if self._rules.per != 1:
            totals["weight"] = figures.exposure / self._rules.per
        if "excess" in totals:
            totals["statistic"] = figures.total - totals["excess"]
        if family and roles.base_rate is not None:
            statistic, weight = sum_named(totals, "statistic"), sum_named(totals, "weight")
            totals |= against_base_rate(family, statistic, weight, batch.numbers[roles.base_rate].values)
        if family and family.single_observation:
            seen, statistic = figures.exposure > 0, np.zeros(len(batch))
            statistic[seen] = family.statistic(figures.value[seen])
            totals |= {"largest": statistic} if family.reducer == "max" else {"statistic": statistic * figures.exposure}
        if family and family.natural and not family.counts:
            weight = sum_named(totals, "weight")
            per_unit = quotient(sum_named(totals, "statistic"), weight, otherwise=np.nan)
            totals |= {"squares": np.zeros(len(batch)), "exposed": (weight > 0).astype(float)}
            totals |= dict.fromkeys(SINGLE_ROW_SUMS, per_unit)
        return totals
