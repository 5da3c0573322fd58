"""Aggregates one table, batch by batch: leaves out its totals, sums its good rows and reconciles the rest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pyarrow as pa

from bayesbatch.core import limits
from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import PERIOD
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.places import Place
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Roles, RowFault, joined
from bayesbatch.pipeline.aggregation import repeated_exposure
from bayesbatch.pipeline.aggregation.accumulator import Sums
from bayesbatch.pipeline.aggregation.convention import Rules
from bayesbatch.pipeline.aggregation.data_rows import DataRows
from bayesbatch.pipeline.aggregation.reconciliation import READ, USED, Reconciliation, bad_rows
from bayesbatch.pipeline.aggregation.totals.long_tables import LongTable
from bayesbatch.pipeline.aggregation.totals.rows import Findings, find_totals
from bayesbatch.pipeline.aggregation.totals.search import Verdict

_TOTAL_ROWS = "total rows"


@dataclass(frozen=True)
class AggregatedTable:
    """A table's sums by segment, with its reconciliation and the issues found in it."""

    place: Place
    roles: Roles
    sums: Sums
    tallies: dict[str, Floats]
    """Rows, exposure and actual: as read, as used, and for each reason for leaving rows out."""
    issues: list[Issue]
    attributes: Batch
    """The last row of each combination of keys and attributes."""
    skipped: Batch
    """A row for each segment that lost rows under `bad_rows = skip`."""
    prior_columns: tuple[str, ...]
    """The columns by which a table of priors is matched."""
    notes: tuple[str, ...] = ()
    """Sentences for Summary that say how the rows were prepared."""

    @property
    def periods(self) -> list[str]:
        """The periods that have rows."""
        column = self.sums.by.get(PERIOD)
        return column.values.take(np.flatnonzero(np.bincount(column.codes))).to_pylist() if column else []

    def measured(self, settings: Settings) -> tuple[str, str]:
        """The names of the value and exposure columns. The second is empty when there is no such column."""
        first, headers = self.roles.measures[0], self.place.headers
        if first.period is not None:
            return settings.value, "" if first.exposure is None else settings.exposure or settings.standard_error
        return headers[first.value], "" if first.exposure is None else headers[first.exposure]


class Aggregator:
    """Call `add` for each batch of a table, then `finish`. `order` is the table's position among combined ones.

    Rows are held until it is known which are totals. A table that outgrows the limit for that is streamed.
    `faults` gives the rows that a lookup or a formula failed on.
    """

    def __init__(
        self,
        place: Place,
        roles: Roles,
        rules: Rules,
        order: int = 0,
        faults: Callable[[Batch], Iterable[RowFault]] = lambda _: (),
    ) -> None:
        self._place, self._roles, self._rules, self.settings = place, roles, rules, rules.settings
        self._reconciliation = Reconciliation(roles, rules)
        self.data = DataRows(place, roles, rules, order, faults, self._reconciliation)
        self._issues = list(roles.warnings)
        self._held: list[Batch] | None = []
        self._long: LongTable | None = None

    def add(self, batch: Batch) -> None:
        batch = batch.with_plain_numbers(self._roles.covariates)
        self._reconciliation.enter_unparsed(batch)
        self._reconciliation.enter_rows(READ, batch)
        if batch.filtered is not None:
            self._reconciliation.enter_rows("filtered", batch, batch.filtered)
            batch = batch.where(~batch.filtered)
        if not len(batch):
            return
        if self._held is None:
            self._stream(batch)
            return
        self._held.append(batch)
        if sum(map(len, self._held)) > limits.DESCRIBED_ROWS and not self._roles.exposure_by:
            held, self._held = self._held, None
            self._start_streaming(held)

    def finish(self) -> AggregatedTable:
        if self._held:
            rows, self._held = joined(self._held), None
            self._sum_all_but_totals(rows, self._inspect(rows))
        elif self._long:
            self._sum_all_but_totals(*self._long.judge(self.data.sums.result()))
        sums = self.data.sums.result()
        if self._long and (is_total := self._long.totals_among(sums)).any():
            tally = np.array([sums[name][is_total].sum() for name in ("rows", "exposure", "actual")])
            self._reconciliation.tallies[USED] -= tally
            self._reconciliation.tallies[_TOTAL_ROWS] += tally
            sums = sums.take(np.flatnonzero(~is_total))
        issues = [*self._issues, *self._reconciliation.issues(), *self.data.issues(sums)]
        if not len(sums) and not any(issue.severity == "error" for issue in issues):
            read = self._reconciliation.tallies[READ][0]
            found = "Every row was left out" if read else "The table has a header but no data rows"
            issues.append(Issue(Code.NO_DATA, str(self._place), f"{found}, so there is nothing to update with."))
        return AggregatedTable(
            self._place,
            self._roles,
            sums,
            dict(self._reconciliation.tallies),
            issues,
            self.data.attributes.rows(),
            self.data.skipped.rows(),
            self._rules.prior_columns,
        )

    def _inspect(self, rows: Batch) -> Findings | None:
        """Ask about a repeated exposure, and find the totals among some rows. None under `totals = none`."""
        self._issues += (asked := repeated_exposure.question(rows, self._roles, self._rules))
        if self.settings.totals == "none":
            return None
        findings = find_totals(rows, self._roles, self._rules)
        if asked:  # Until it is known how exposure is counted, no total can be called wrong.
            findings.verdicts[:] = np.where(findings.verdicts >= Verdict.MISMATCH, Verdict.TOTAL, Verdict.DATA)
        return findings

    def _start_streaming(self, held: list[Batch]) -> None:
        """Inspect exactly as many rows as can be held, whatever the size of the batches, and then let them go."""
        last = held.pop()
        is_head = np.arange(len(last)) < limits.DESCRIBED_ROWS - sum(map(len, held))
        head = joined([*held, last.where(is_head)])
        held.clear()
        pa.default_memory_pool().release_unused()
        if findings := self._inspect(head):
            self._long = LongTable(self._roles, self._rules, findings)
        del findings
        self._stream(head)
        self._stream(last.where(~is_head))

    def _stream(self, batch: Batch) -> None:
        self.data.add(self._long.hold_back(batch) if self._long else batch)

    def _sum_all_but_totals(self, rows: Batch, findings: Findings | None) -> None:
        if not findings:
            self.data.add(rows)
            return
        settings, reconciliation, verdicts = self.settings, self._reconciliation, findings.verdicts[: len(rows)]
        self.data.add(rows.where(verdicts < Verdict.DOUBTFUL))
        wrong = verdicts == Verdict.MISMATCH
        # Until bad cells are corrected, the convention is chosen and other totals are known, this one may be right.
        if not (self._rules.convention and reconciliation.sound and Verdict.DOUBTFUL not in findings.verdicts):
            wrong[:] = False
        reconciliation.report(rows, [findings.mismatches(wrong, settings)])
        reconciliation.enter_rows(_TOTAL_ROWS, rows, (verdicts >= Verdict.DOUBTFUL) & ~wrong)
        reconciliation.enter_rows(bad_rows(Code.TOTAL_MISMATCH), rows, wrong)
        self._issues += findings.issues(self._place, settings)


def add_together(
    aggregators: Sequence[Aggregator], batches: Sequence[Batch], products: Iterable[Sequence[str]]
) -> None:
    """Give each aggregator its version of one batch. A row that one factor of a product skips is bad in the other."""
    by_name = {each.settings.analysis: (each, batch) for each, batch in zip(aggregators, batches, strict=True)}
    for name, other in sorted({pair for factors in products for pair in permutations(by_name.keys() & factors, 2)}):
        aggregator, batch = by_name[name]
        if aggregator.settings.bad_rows == "skip":
            aggregator.data.skip_with(by_name[other][0].data, batch)
    for aggregator, batch in zip(aggregators, batches, strict=True):
        aggregator.add(batch)
