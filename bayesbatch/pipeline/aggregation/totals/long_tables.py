"""Totals in a table too long to hold: they are sought among its sums, in the columns that the analysis uses."""

from dataclasses import replace

import numpy as np

from bayesbatch.core import limits
from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.experience import ROW_SPAN
from bayesbatch.core.keys import locate
from bayesbatch.core.labels import Labels
from bayesbatch.core.table import Batch, Roles, joined
from bayesbatch.pipeline.aggregation.accumulator import Sums, merge
from bayesbatch.pipeline.aggregation.convention import Rules
from bayesbatch.pipeline.aggregation.row_sums import label_names
from bayesbatch.pipeline.aggregation.totals.labelled import Sign, signs_of
from bayesbatch.pipeline.aggregation.totals.rows import Findings, tallies_of
from bayesbatch.pipeline.aggregation.totals.search import Search, Verdict
from bayesbatch.pipeline.aggregation.totals.tallies import Table


class LongTable:
    """Holds back only the rows that have a Total label or a blank key, and only up to a limit.

    `head` is what the search found in the first rows, taken alone and with all their columns.
    """

    def __init__(self, roles: Roles, rules: Rules, head: Findings) -> None:
        self._roles, self._rules, self._room = roles, rules, limits.DESCRIBED_ROWS
        self._precision, self._unlabelled = head.table.precision, head.rows[head.verdicts == Verdict.UNLABELLED_TOTAL]
        self._held: list[Batch] = []
        self._between = [np.zeros((3, 1))]
        """The tallies of the other rows: before the first held row, and after each."""
        self._totals: Sums | None = None

    def hold_back(self, batch: Batch) -> Batch:
        """The batch without the rows that are held."""
        marked = np.logical_or.reduce([batch.labelled_total, *(batch.labels[at].blank() for at in self._roles.keys)])
        held, tallies = np.flatnonzero(marked)[: self._room], tallies_of(batch, self._roles, self._rules)
        tallies[:, held] = 0
        between = np.add.reduceat(tallies, np.r_[0, held], axis=1)
        self._between[-1][:, -1] += between[:, 0]
        if len(held) or not self._held:
            self._held.append(batch.take(held))
        if not len(held):
            return batch
        self._between.append(between[:, 1:])
        self._room -= len(held)
        return batch.take(np.delete(np.arange(len(batch)), held))

    def judge(self, sums: Sums) -> tuple[Batch, Findings]:
        """The held rows, and the findings on those followed by the sums of the others."""
        roles, held = self._roles, joined(self._held)
        names = label_names(roles, held.place)
        cells = sums if set(names) == set(sums.by) else merge([sums], names)
        cells, tallies = cells.take(np.argsort(cells["first"])), tallies_of(held, roles, self._rules)
        labels = {index: cells.by[name] for name, index in names.items()}
        for index, column in labels.items() if len(held) else ():
            both = Labels.joined([column, held.labels[index]])
            labels[index] = both.with_codes(np.roll(both.codes, len(held)))
        table = Table(
            np.hstack([tallies, _tallies(cells)]), self._precision, labels, list(labels), roles.keys, roles.period
        )
        signs = signs_of(table, np.r_[held.labelled_total, np.zeros(len(cells), bool)])
        search = Search(table, signs)
        search.verdicts[: len(held)] = self._by_position(tallies, signs[: len(held)])
        findings = Findings(table, np.r_[held.rows, cells["first"] % ROW_SPAN], search.run().verdicts, search.summed)
        of_cells = findings.verdicts[len(held) :]
        of_cells[of_cells == Verdict.MISMATCH] = Verdict.DOUBTFUL
        self._totals = cells.take(np.flatnonzero(of_cells >= Verdict.TOTAL))
        # Totals that show only in other columns cannot be taken out.
        stranded = np.setdiff1d(self._unlabelled, findings.rows[findings.totals])
        return held, replace(findings, stranded=() if len(self._totals) else stranded.tolist())

    def totals_among(self, sums: Sums) -> Bools:
        """Mask of the entries that `judge` found to be totals."""
        if not self._totals:
            return np.zeros(len(sums), bool)
        own, totals = [sums.by[name] for name in self._totals.by], list(self._totals.by.values())
        return locate(own, totals, (len(sums), len(self._totals)), match_case=True) >= 0

    def _by_position(self, tallies: Floats, signs: Ints) -> Ints:
        """The verdicts on the held rows, given only the tallies of the rows between them."""
        count = tallies.shape[1]
        spliced = np.insert(np.hstack(self._between), np.arange(count) + 1, tallies, axis=1)
        signs = np.insert(np.full(count + 1, Sign.NONE), np.arange(count) + 1, signs)
        return Search(Table(spliced, self._precision), signs).run(labelled_only=True).verdicts[1::2]


def _tallies(sums: Sums) -> Floats:
    return np.array([sums["rows"], sums["exposure"], sums["actual"]], float)
