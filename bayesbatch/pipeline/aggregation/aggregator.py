"""Takes in one table, batch by batch: checks its rows, sums the good ones, and accounts for all the rest."""

from dataclasses import dataclass, replace

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.places import Place
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Roles
from bayesbatch.core.wording import quoted
from bayesbatch.pipeline.aggregation.accumulator import Sums
from bayesbatch.pipeline.aggregation.checks import WholeRates, figure_faults, label_faults
from bayesbatch.pipeline.aggregation.convention import Figures, Rules
from bayesbatch.pipeline.aggregation.fill_down import FillDown
from bayesbatch.pipeline.aggregation.reconciliation import READ, USED, Reconciliation, bad_rows
from bayesbatch.pipeline.aggregation.row_sums import RowSums
from bayesbatch.pipeline.aggregation.totals.rows import Judgement, TotalRows


@dataclass(frozen=True)
class AggregatedTable:
    """What became of a table."""

    place: Place
    roles: Roles
    sums: Sums
    periods: list[str]
    tallies: dict[str, Floats]
    """Rows, exposure and actual: as read, as used, and for each reason for leaving rows out."""
    issues: list[Issue]

    def measured(self, settings: Settings) -> tuple[str, str]:
        """What the value and the exposure are called. With no column, the exposure has no name."""
        first, headers = self.roles.measures[0], self.place.headers
        if first.period is not None:
            return settings.value, "" if first.exposure is None else settings.exposure or settings.standard_error
        return headers[first.value], "" if first.exposure is None else headers[first.exposure]


class Aggregator:
    """Feed it a table's batches with `add`, and then `finish`. `order` puts several tables in order."""

    def __init__(self, place: Place, roles: Roles, rules: Rules, order: int = 0) -> None:
        self._place, self._roles, self._rules = place, roles, rules
        self._accounts, self._whole_rates = Reconciliation(rules.settings), WholeRates(rules)
        self._fill_down, self._totals, self._sums = (
            FillDown(roles),
            TotalRows(roles, rules),
            RowSums(roles, rules, order),
        )
        self._issues = [
            warning(
                Code.POSSIBLE_TOTAL, str(place), f"The column {quoted(place.headers[at])} is a total, and was left out."
            )
            for at in roles.total_columns
        ]
        self._absorb(Batch.empty(place, roles.labels, roles.numbers))

    def add(self, batch: Batch) -> None:
        self._accounts.enter_strays(batch)
        if self._rules.settings.fill_down:
            batch = self._fill_down(batch)
        figures = {measure: Figures.of(batch, measure, self._rules) for measure in self._roles.measures}
        for each in figures.values():
            self._accounts.enter(READ, each)
        self._absorb(self._totals.hold_back(batch, figures))

    def finish(self) -> AggregatedTable:
        if released := self._totals.release(self._sums.tables()):
            self._absorb(released)
        if judgement := self._totals.judge(self._sums.tables()):
            self._settle(judgement)
        accounts, sums, where = self._accounts, self._sums.tables()[0], str(self._place)
        issues = [*self._issues, *accounts.issues(), *self._whole_rates.issues(), *self._totals.issues]
        # Skipping is for a few bad rows. When most counts are fractions, it would keep little but the zeros.
        fractions = accounts.count(Code.FRACTIONAL_COUNT) if accounts.skipping else 0
        if fractions and 2 * fractions > sums["rows"][sums["actual"] > 0].sum():
            message = "Too many counts are fractions for them to be stray bad rows, so they are not skipped."
            issues.append(Issue(Code.FRACTIONAL_COUNT, where, message))
        if not len(sums) and not any(issue.severity == "error" for issue in issues):
            found = "Every row was left out" if accounts.tallies[READ][0] else "The table has a header but no data rows"
            issues.append(Issue(Code.NO_DATA, where, f"{found}, so there is nothing to update with."))
        return AggregatedTable(self._place, self._roles, sums, self._sums.periods(), dict(accounts.tallies), issues)

    def _absorb(self, batch: Batch) -> None:
        """Check rows that are no totals, and sum the good ones. A bad row is entered under its first fault."""
        roles, rules, accounts = self._roles, self._rules, self._accounts
        in_labels = accounts.report(batch, label_faults(batch, roles, rules))
        for measure in roles.measures:
            figures, kept = Figures.of(batch, measure, rules), np.ones(len(batch), bool)
            in_figures = figure_faults(batch, roles, measure, figures, rules)
            if measure.period is not None:
                kept = ~batch.lacks(measure)
                accounts.enter("periods with no data", figures, ~kept)
                in_figures = iter([replace(fault, mask=fault.mask & kept) for fault in in_figures])
            for fault in (*in_labels, *accounts.report(batch, in_figures)):
                accounts.enter(bad_rows(fault.code), figures, fault.mask & kept)
                kept = kept & ~fault.mask
            good = batch if kept.all() else batch.take(np.flatnonzero(kept))
            figures = figures if good is batch else Figures.of(good, measure, rules)
            accounts.enter(USED, figures)
            self._whole_rates.watch(good, measure, figures)
            self._sums.add(good, measure, figures)

    def _settle(self, judgement: Judgement) -> None:
        held, accounts = judgement.rows, self._accounts
        left_out = judgement.is_total | held.labelled_total
        self._absorb(held.take(np.flatnonzero(~left_out)))
        # Until bad cells are corrected and the convention is chosen, it cannot be said that a total is wrong.
        complete = accounts.all_readable and not accounts.count(Code.BLANK_KEY)
        checkable = self._rules.convention and (complete or accounts.skipping)
        wrong = left_out & ~judgement.is_total & bool(checkable)
        accounts.report(held, judgement.mismatches if checkable else [])
        for measure in self._roles.measures:
            figures = Figures.of(held, measure, self._rules)
            accounts.enter("total rows", figures, left_out & ~wrong)
            accounts.enter(bad_rows(Code.TOTAL_MISMATCH), figures, wrong)
