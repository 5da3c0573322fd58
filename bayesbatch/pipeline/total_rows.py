"""Holds back the rows that might be totals until the whole table has been seen, and then judges them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.issues import Code
from bayesbatch.core.labels import Labels
from bayesbatch.core.table import Batch, Measure, Roles, joined
from bayesbatch.pipeline.checks import Fault
from bayesbatch.pipeline.figures import Figures, Rules
from bayesbatch.pipeline.row_sums import labels_of
from bayesbatch.pipeline.sums import PERIOD, Sums, key_names
from bayesbatch.pipeline.total_matching import Claims, Ledger, adding_up

_TOTALS_IN_A_ROW = 4
_REMEDY = "Correct or delete it. If it is data, change the label so that it does not end in Total"


@dataclass(frozen=True)
class Judgement:
    """The rows that were held back. Of those that are no total, a labelled one is bad and any other is data."""

    rows: Batch
    is_total: Bools
    mismatches: list[Fault]


class TotalRows:
    def __init__(self, roles: Roles, rules: Rules) -> None:
        self._roles, self._rules = roles, rules
        self._ledgers = {measure: Ledger() for measure in roles.measures}
        self._held: list[Batch] = []
        self._above: list[Batch] = []

    def hold_back(self, batch: Batch, figures: dict[Measure, Figures]) -> Batch:
        """The batch without its possible totals."""
        held = batch.labelled_total | self._unlabelled(batch)
        for measure, ledger in self._ledgers.items():
            ledger.record(figures[measure], held)
        if not held.any():
            return batch
        self._held.append(batch.take(np.flatnonzero(held)))
        self._above.append(batch.take(np.maximum(np.flatnonzero(held) - 1, 0)))
        return batch.take(np.flatnonzero(~held))

    def judge(self, tables: Sequence[Sums]) -> Judgement | None:
        """Given the sums of all the other rows. In a wide layout, a total must add up in every period."""
        if not self._held:
            return None
        held, above = joined(self._held), joined(self._above)
        is_total, has_figures = np.ones(len(held), bool), held.labelled_total.copy()
        mismatches = []
        for measure, ledger in self._ledgers.items():
            claims, silent = Claims.of(held, measure, self._rules), held.lacks(measure)
            scopes = self._scopes(held, above, measure)
            agrees = silent | adding_up(claims, ledger, scopes, tables, self._rules.settings.match_case)
            column = None if measure.period is None else measure.value
            describe = partial(_mismatch, claims, ledger.marks)
            mismatches.append(
                Fault(Code.TOTAL_MISMATCH, held.labelled_total & is_total & ~agrees, column, describe, _REMEDY)
            )
            is_total &= agrees
            has_figures |= ~silent
        return Judgement(held, is_total & has_figures, mismatches)

    def _unlabelled(self, batch: Batch) -> Bools:
        """Rows with a blank key and no period."""
        roles = self._roles
        if self._rules.settings.fill_down:
            return np.zeros(len(batch), bool)
        if roles.keys:
            unkeyed: Bools = np.logical_or.reduce([batch.labels[index].blank() for index in roles.keys])
        elif roles.stub is not None:
            # Totals follow named rows. A long run of blanks is only a column that is seldom filled.
            position = np.arange(len(batch))
            since_named = position - np.maximum.accumulate(np.where(batch.labels[roles.stub].blank(), -1, position))
            unkeyed = (since_named > 0) & (since_named <= _TOTALS_IN_A_ROW)
        else:
            unkeyed = np.full(len(batch), roles.period is not None)
        return unkeyed & batch.labels[roles.period].blank() if roles.period is not None and unkeyed.any() else unkeyed

    def _scopes(self, held: Batch, above: Batch, measure: Measure) -> list[dict[str, Labels]]:
        """A total may be for its own labels, or for the first few keys of the row above it."""
        own, inherited = (labels_of(batch, self._roles, measure) for batch in (held, above))
        period = {PERIOD: own[PERIOD]} if measure.period is not None else {}
        names = key_names(len(self._roles.keys))
        return [own, *({name: inherited[name] for name in names[: depth + 1]} | period for depth in range(len(names)))]


def _mismatch(claims: Claims, marks: Floats, row: int) -> str:
    since_last = marks[row] - (marks[row - 1] if row else 0)
    rows = claims.describe(since_last if since_last[0] else marks[row])
    exposure = f" on {claims.exposure.shown(row) or 'blank'}" if claims.exposure else ""
    return f"This row is labelled as a total and says {claims.value.shown(row) or 'blank'}{exposure}, but {rows}."
