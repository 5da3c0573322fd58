"""Aggregates one table, batch by batch: checks its rows, sums the good ones and reconciles the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.places import Place
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Roles, RowFault
from bayesbatch.core.wording import quoted
from bayesbatch.pipeline.aggregation.accumulator import Sums
from bayesbatch.pipeline.aggregation.checks import CountsTakenForRates, figure_faults, label_faults
from bayesbatch.pipeline.aggregation.convention import Figures, Rules
from bayesbatch.pipeline.aggregation.fill_down import FillDown
from bayesbatch.pipeline.aggregation.reconciliation import READ, USED, Reconciliation, bad_rows
from bayesbatch.pipeline.aggregation.row_sums import RowSums
from bayesbatch.pipeline.aggregation.totals.rows import Judgement, TotalRows


@dataclass(frozen=True)
class AggregatedTable:
    """A table's sums by segment, with its reconciliation and the issues found in it."""

    place: Place
    roles: Roles
    sums: Sums
    periods: list[str]
    tallies: dict[str, Floats]
    """Rows, exposure and actual: as read, as used, and for each reason for leaving rows out."""
    issues: list[Issue]
    notes: tuple[str, ...] = ()
    """Sentences for Summary that say how the rows were prepared."""

    def measured(self, settings: Settings) -> tuple[str, str]:
        """The names of the value and exposure columns. The second is empty when there is no such column."""
        first, headers = self.roles.measures[0], self.place.headers
        if first.period is not None:
            return settings.value, "" if first.exposure is None else settings.exposure or settings.standard_error
        return headers[first.value], "" if first.exposure is None else headers[first.exposure]


class Aggregator:
    """Call `add` for each batch of a table, then `finish`. `order` is the table's position among combined ones.

    `faults` gives the rows that a lookup or a formula failed on. Those are checked no further.
    """

    def __init__(
        self,
        place: Place,
        roles: Roles,
        rules: Rules,
        order: int = 0,
        faults: Callable[[Batch], Iterable[RowFault]] = lambda _: (),
    ) -> None:
        self._preparation_faults = faults
        self._place, self._roles, self._rules = place, roles, rules
        self._reconciliation, self._sums = Reconciliation(rules.settings), RowSums(roles, rules, order)
        self._fill_down, self._totals = FillDown(roles), TotalRows(roles, rules)
        self._rate_check = CountsTakenForRates(rules)
        self._issues = [
            warning(
                Code.POSSIBLE_TOTAL, str(place), f"The column {quoted(place.headers[at])} is a total, and was left out."
            )
            for at in roles.total_columns
        ] + list(roles.warnings)
        self._check_and_sum(Batch.empty(place, roles.labels, roles.numbers))

    def add(self, batch: Batch) -> None:
        self._reconciliation.enter_unparsed(batch)
        if self._rules.settings.fill_down:
            batch = self._fill_down(batch)
        if batch.filtered is not None:
            for measure in self._roles.measures:
                for item in (READ, "filtered"):
                    self._reconciliation.enter(item, Figures.of(batch, measure, self._rules), batch.filtered)
            batch = batch.take(np.flatnonzero(~batch.filtered))
        figures = {measure: Figures.of(batch, measure, self._rules) for measure in self._roles.measures}
        for each in figures.values():
            self._reconciliation.enter(READ, each)
        self._check_and_sum(self._totals.hold_back(batch, figures))

    def finish(self) -> AggregatedTable:
        if released := self._totals.release(self._sums.tables()):
            self._check_and_sum(released)
        if judgement := self._totals.judge(self._sums.tables()):
            self._reconcile_totals(judgement)
        reconciliation, sums, where = self._reconciliation, self._sums.tables()[0], str(self._place)
        issues = [*self._issues, *reconciliation.issues(), *self._rate_check.issues(), *self._totals.issues]
        # Skipping is for a few bad rows. When most counts are fractions, it would keep little but the zeros.
        fractions = reconciliation.count(Code.FRACTIONAL_COUNT) if reconciliation.skipping else 0
        if fractions and 2 * fractions > sums["rows"][sums["actual"] > 0].sum():
            message = "Too many counts are fractions for them to be stray bad rows, so they are not skipped."
            issues.append(Issue(Code.FRACTIONAL_COUNT, where, message))
        if not len(sums) and not any(issue.severity == "error" for issue in issues):
            found = (
                "Every row was left out"
                if reconciliation.tallies[READ][0]
                else "The table has a header but no data rows"
            )
            issues.append(Issue(Code.NO_DATA, where, f"{found}, so there is nothing to update with."))
        return AggregatedTable(
            self._place, self._roles, sums, self._sums.periods(), dict(reconciliation.tallies), issues
        )

    def _check_and_sum(self, batch: Batch) -> None:
        """Check data rows and sum the good ones. A bad row is reconciled under its first fault."""
        roles, rules, reconciliation = self._roles, self._rules, self._reconciliation
        if len(batch) and (unprepared := reconciliation.report(batch, self._preparation_faults(batch))):
            left = np.ones(len(batch), bool)
            for fault in unprepared:
                for measure in roles.measures:
                    reconciliation.enter(bad_rows(fault.code), Figures.of(batch, measure, rules), fault.mask & left)
                left &= ~fault.mask
            batch = batch.take(np.flatnonzero(left))
        in_labels = reconciliation.report(batch, label_faults(batch, roles, rules))
        for measure in roles.measures:
            figures, kept = Figures.of(batch, measure, rules), np.ones(len(batch), bool)
            in_figures = figure_faults(batch, roles, measure, figures, rules)
            if measure.period is not None:
                kept = ~batch.lacks(measure)
                reconciliation.enter("periods with no data", figures, ~kept)
                in_figures = iter([replace(fault, mask=fault.mask & kept) for fault in in_figures])
            for fault in (*in_labels, *reconciliation.report(batch, in_figures)):
                reconciliation.enter(bad_rows(fault.code), figures, fault.mask & kept)
                kept = kept & ~fault.mask
            good = batch if kept.all() else batch.take(np.flatnonzero(kept))
            figures = figures if good is batch else Figures.of(good, measure, rules)
            reconciliation.enter(USED, figures)
            self._rate_check.add(good, measure, figures)
            self._sums.add(good, measure, figures)

    def _reconcile_totals(self, judgement: Judgement) -> None:
        held, reconciliation = judgement.rows, self._reconciliation
        left_out = judgement.is_total | held.labelled_total
        self._check_and_sum(held.take(np.flatnonzero(~left_out)))
        # Until bad cells are corrected and the convention is chosen, it cannot be said that a total is wrong.
        complete = reconciliation.all_readable and not reconciliation.count(Code.BLANK_KEY)
        checkable = self._rules.convention and (complete or reconciliation.skipping)
        wrong = left_out & ~judgement.is_total & bool(checkable)
        reconciliation.report(held, judgement.mismatches if checkable else [])
        for measure in self._roles.measures:
            figures = Figures.of(held, measure, self._rules)
            reconciliation.enter("total rows", figures, left_out & ~wrong)
            reconciliation.enter(bad_rows(Code.TOTAL_MISMATCH), figures, wrong)
