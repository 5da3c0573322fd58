"""Checks the rows that are data, and sums the good ones."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.faults import Faults
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.places import Place
from bayesbatch.core.table import Batch, Measure, Roles, RowFault
from bayesbatch.pipeline.aggregation.accumulator import Sums
from bayesbatch.pipeline.aggregation.checks import CountsTakenForRates, figure_faults, label_faults, unit_issues
from bayesbatch.pipeline.aggregation.convention import Figures, Rules
from bayesbatch.pipeline.aggregation.distinct import DistinctRows
from bayesbatch.pipeline.aggregation.reconciliation import USED, Reconciliation, bad_rows
from bayesbatch.pipeline.aggregation.repeated_exposure import counted_once, disagreements
from bayesbatch.pipeline.aggregation.row_sums import RowSums
from bayesbatch.pipeline.aggregation.suppressed import with_imputed, withheld


class DataRows:
    """A bad row is reconciled under its first fault. One that could not be prepared is checked no further."""

    def __init__(
        self,
        place: Place,
        roles: Roles,
        rules: Rules,
        order: int,
        preparation_faults: Callable[[Batch], Iterable[RowFault]],
        reconciliation: Reconciliation,
    ) -> None:
        if roles.claim_counts is not None and len(roles.measures) > 1:
            message = "One column cannot count the claims of every period of a wide layout. Give each period its rows."
            raise rules.settings.refusal("claim_counts", message)
        self._roles, self._rules, self._place = roles, rules, place
        self._preparation_faults, self._reconciliation = preparation_faults, reconciliation
        self._rate_check, self._never_skipped = CountsTakenForRates(rules), Faults()
        self._skipped_elsewhere: dict[tuple[str, Code, str | None], list[Ints]] = {}
        self.sums = RowSums(roles, rules, order)
        self.attributes = DistinctRows(place, [*roles.keys, *roles.attributes])
        self.skipped = DistinctRows(place, roles.keys)
        self._sum(Batch.empty(place, roles.labels, roles.numbers), roles.measures[0])

    def add(self, batch: Batch) -> None:
        reconciliation = self._reconciliation
        for measure, filled, faults in self._faults(batch, partial(reconciliation.report, batch)):
            figures, kept = Figures.of(filled, measure, self._rules), np.ones(len(batch), bool)
            if filled is not batch:
                reconciliation.tallies["imputed"] += Figures.of(batch, measure, self._rules).tally() - figures.tally()
            if measure.period is not None:
                kept = ~batch.lacks(measure)
                reconciliation.enter("periods with no data", figures, ~kept)
            for fault in (*faults, *reconciliation.report(batch, self._skipped_by_others(batch, measure, faults))):
                reconciliation.enter(bad_rows(fault.code), figures, lost := fault.mask & kept)
                self.skipped.add(batch.where(lost))
                kept = kept & ~lost
            self._sum(filled.where(kept), measure)

    def skip_with(self, other: "DataRows", batch: Batch) -> None:
        """Have the other factor of a product leave out the rows of a batch that are bad in this one."""
        batch = batch if batch.filtered is None else batch.where(~batch.filtered)
        for measure, _, faults in self._faults(batch, list):
            # A blank amount beside no claims takes nothing from the severity. The frequency must keep that row.
            empty = (Figures.of(batch, measure, self._rules).exposure == 0) & batch.numbers[measure.value].blank()
            for fault in faults:
                if len(rows := batch.rows[fault.mask & ~empty]):
                    kind = self._rules.settings.analysis, fault.code, measure.period
                    other._skipped_elsewhere.setdefault(kind, []).append(rows)

    def issues(self, sums: Sums) -> list[Issue]:
        """The faults that only the table as a whole shows, and those that cannot be skipped."""
        where, reconciliation = str(self._place), self._reconciliation
        issues = [*self._never_skipped.issues(), *self._rate_check.issues()]
        # Skipping is for a few bad rows. When most counts are fractions, it would keep little but the zeros.
        fractions = reconciliation.count(Code.FRACTIONAL_COUNT) if reconciliation.skipping else 0
        if fractions and 2 * fractions > sums["rows"][sums["actual"] > 0].sum():
            message = "Too many counts are fractions for them to be stray bad rows, so they are not skipped."
            issues.append(Issue(Code.FRACTIONAL_COUNT, where, message))
        return issues or unit_issues(sums, self._roles, self._rules, where)

    def _faults(
        self, batch: Batch, report: Callable[[Iterable[RowFault]], list[RowFault]]
    ) -> Iterator[tuple[Measure, Batch, list[RowFault]]]:
        """For each measure: the batch with its withheld counts filled in, and its faults. Each is reported once."""
        roles, rules, prepared = self._roles, self._rules, np.ones(len(batch), bool)
        unprepared = report(self._preparation_faults(batch)) if len(batch) else []
        for fault in unprepared:
            prepared &= ~fault.mask
        shared = [*unprepared, *report(_among(prepared, label_faults(batch, roles, rules)))]
        for measure in roles.measures:
            filled = with_imputed(batch, measure, rules)
            faults = figure_faults(filled, roles, measure, Figures.of(filled, measure, rules), rules)
            checked = prepared if measure.period is None else prepared & ~batch.lacks(measure)
            yield measure, filled, [*shared, *report(_among(checked, faults))]

    def _skipped_by_others(self, batch: Batch, measure: Measure, own: list[RowFault]) -> Iterator[RowFault]:
        for (analysis, code, period), rows in self._skipped_elsewhere.items():
            mask = np.isin(batch.rows, np.concatenate(rows)) & (period in (None, measure.period))
            for fault in own:
                mask &= ~fault.mask
            message = f"This row is bad in {analysis}, and both factors of a product use the same rows."
            yield RowFault(code, mask, message)

    def _sum(self, batch: Batch, measure: Measure) -> None:
        roles, rules, settings = self._roles, self._rules, self._rules.settings
        figures, extras = Figures.of(batch, measure, rules), {}
        self._rate_check.add(batch, measure, figures)
        if roles.attributes:
            self.attributes.add(batch)
        if settings.suppressed is not None:
            extras["imputed"] = withheld(batch.numbers[measure.value]).astype(float)
        if roles.claim_counts is not None:
            extras["claim_counts"] = batch.numbers[roles.claim_counts].values
        figures, used = replace(figures, extras=extras), figures.tally()
        if roles.exposure_by and len(batch):
            for fault in disagreements(batch, roles, measure, figures, rules):
                self._never_skipped.add_where(fault.code, batch, fault.mask, fault.column, fault.describe, fault.remedy)
            batch, figures = counted_once(batch, roles, figures, rules)
            repeats = np.array([0, used[1] - figures.exposure.sum(), 0])
            self._reconciliation.tallies["repeated exposure"] += repeats
            used -= repeats
        if settings.cap:
            excess = np.maximum(figures.total - settings.cap * figures.exposure / rules.per, 0)
            figures = replace(figures, extras={**figures.extras, "excess": excess})
        self._reconciliation.tallies[USED] += used
        self.sums.add(batch, measure, figures)


def _among(rows: Bools, faults: Iterable[RowFault]) -> Iterable[RowFault]:
    return faults if rows.all() else (replace(fault, mask=fault.mask & rows) for fault in faults)
