"""Puts a table's rows to the search for totals, and words what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.labels import Labels
from bayesbatch.core.places import Place
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Measure, Roles, RowFault
from bayesbatch.core.wording import counted, figure, listed, quoted
from bayesbatch.pipeline.aggregation.convention import Figures, Rules, usable
from bayesbatch.pipeline.aggregation.distinct import combinations
from bayesbatch.pipeline.aggregation.totals.labelled import signs_of
from bayesbatch.pipeline.aggregation.totals.search import Search, Verdict
from bayesbatch.pipeline.aggregation.totals.tallies import EXPOSURE, ROWS, VALUE, Precision, Table

_NAMED = 5


def tallies_of(batch: Batch, roles: Roles, rules: Rules) -> Floats:
    """Each row's tally. In a wide layout, that is the sum over its periods."""
    tallies, real = np.zeros((3, len(batch))), roles.totals_on
    for measure in roles.measures:
        exposure = None if measure.exposure is None else real.get(measure.exposure, measure.exposure)
        figures = Figures.of(batch, Measure(real.get(measure.value, measure.value), exposure), rules)
        present = measure.period is None or ~batch.lacks(measure)
        for sums, each in zip(tallies[1:], (figures.exposure, figures.total), strict=True):
            readable = not len(each) or usable(np.array([each.min(), each.max()])).all()
            np.add(sums, each if readable else np.where(usable(each), each, np.nan), out=sums, where=present)
    weighs = _has_exposure(roles, rules) or rules.convention == "per_unit"
    tallies[ROWS] = (tallies[VALUE] != 0) | (weighs and tallies[EXPOSURE] != 0)
    return tallies


def _has_exposure(roles: Roles, rules: Rules) -> bool:
    return roles.measures[0].exposure is not None and not rules.settings.standard_error


@dataclass(frozen=True)
class Findings:
    """The verdict on each entry of a table, and the row of the file at which each entry starts."""

    table: Table
    rows: Ints
    verdicts: Ints
    summed: Floats
    stranded: Sequence[int] = ()
    """The row numbers of totals that a long table's sums cannot be rid of."""

    @property
    def totals(self) -> Bools:
        return self.verdicts >= Verdict.TOTAL

    def issues(self, place: Place, settings: Settings) -> list[Issue]:
        """What was found among the rows that are not labelled Total."""
        keep = f"If every row is data, {settings.remedy('totals', 'none')}."
        choose = f"To leave out totals, {settings.remedy('where')} with a condition that only the data meets."
        if len(self.stranded):
            found = "This row adds up other rows, but the table is too long for such totals to be left out unasked"
            return [Issue(Code.POSSIBLE_TOTAL, place.row(self.stranded[0]), f"{found}. {choose} {keep}")]
        if Verdict.DOUBTFUL in self.verdicts:
            found = "Some rows look like totals, but either do not add up exactly or stand for other totals too"
            return [Issue(Code.POSSIBLE_TOTAL, *self._report(place, Verdict.DOUBTFUL, found, f"{choose} {keep}"))]
        reports = (
            (Verdict.UNLABELLED_TOTAL, "Rows that add up other rows were left out as totals", keep),
            (Verdict.STRIKING, "Rows that equal the sum of other rows, perhaps by chance, were used as data", choose),
        )
        return [
            warning(Code.POSSIBLE_TOTAL, *self._report(place, *each)) for each in reports if each[0] in self.verdicts
        ]

    def mismatches(self, mask: Bools, settings: Settings) -> RowFault:
        """The fault of some rows that are labelled as totals, and do not add up."""
        remedy = (
            f"If the rows are right, {settings.remedy('where')} with a condition that leaves it out. "
            f"If it is data, {settings.remedy('totals', 'none')}"
        )
        says_total = (
            at for at, column in self.table.labels.items() if column.labelled_total()[: len(mask)][mask].all()
        )
        return RowFault(Code.TOTAL_MISMATCH, mask, self._mismatch, next(says_total, None), remedy, skippable=False)

    def _mismatch(self, entry: int) -> str:
        """What a total says, beside the rows that it comes closest to."""
        precision = self.table.precision

        def said(tally: Floats) -> str:
            _, exposure, total = tally
            rate = precision.per_unit and precision.has_exposure and exposure
            value = f"an average of {figure(total / exposure, 8)}" if rate else figure(total, 10)
            return (f"{value} on {figure(exposure, 10)}" if precision.has_exposure else value).replace("nan", "a blank")

        own, summed = self.table.tallies[:, entry], self.summed[:, entry]
        if summed[ROWS] == 1 and precision.equal(own[:, None], summed[:, None]).all():
            return "This row is labelled as a total, but it only repeats one other row."
        return (
            f"This row is labelled as a total and says {said(own)}, against {said(summed)} in the "
            f"{counted(int(summed[ROWS]), 'row')} that it comes closest to."
        )

    def _report(self, place: Place, verdict: Verdict, found: str, remedy: str) -> tuple[str, str]:
        """The first entry with a verdict, and a message that names a few."""
        at = np.flatnonzero(self.verdicts == verdict)
        at = at[np.argsort(self.rows[at], kind="stable")]
        # A column that has one label on all these rows, and another elsewhere, shows what they have in common.
        shared = [
            index
            for index, column in self.table.labels.items()
            if len(at) > 1 and not np.ptp(column.codes[at]) and np.ptp(column.codes)
        ]
        columns = [self.table.labels[index] for index in dict.fromkeys([*self.table.used, *shared[:2]])]
        names = [
            f"row {self.rows[each]}{_name(columns or [*self.table.labels.values()][:1], each)}" for each in at[:_NAMED]
        ]
        return place.row(self.rows[at[0]]), f"{found}: {listed(names, total=len(at))}. {remedy}"


def _name(columns: list[Labels], entry: int) -> str:
    name = " / ".join(filter(None, (column[entry] for column in columns)))
    return f" {quoted(name)}" if name else ""


def find_totals(batch: Batch, roles: Roles, rules: Rules) -> Findings:
    """The verdict on each row of a whole table."""
    tallies, counts = tallies_of(batch, roles, rules), bool(rules.family and rules.family.counts)
    precision = Precision.of(
        tallies, has_exposure=_has_exposure(roles, rules), per_unit=rules.convention == "per_unit", counts=counts
    )
    table = Table(tallies, precision, batch.labels, roles.grouping, roles.keys, roles.period)
    signs = signs_of(table, batch.labelled_total)
    if not roles.exposure_by:
        search = Search(table, signs).run()
        return Findings(table, batch.rows, search.verdicts, search.summed)
    # `All causes` repeats its county's population, so only its value adds up. A state adds up its counties' once each.
    table = replace(table, precision=replace(precision, has_exposure=False))
    search = Search(table, signs).run()
    left = np.flatnonzero(search.verdicts < Verdict.MISMATCH)
    ids, first = combinations(batch.take(left), [*roles.grouping, *roles.exposure_by])
    once = replace(table.take(left[first]), precision=replace(precision, has_exposure=True))
    once.tallies[VALUE] = np.bincount(ids, table.tallies[VALUE, left])
    verdicts = Search(once).run().verdicts[ids]
    search.verdicts[left] = np.maximum(search.verdicts[left], verdicts)
    return Findings(table, batch.rows, search.verdicts, search.summed)
