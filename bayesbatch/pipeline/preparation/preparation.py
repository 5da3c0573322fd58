"""Prepares one table for one analysis, a batch at a time: lookups, then `where`, then formulas.

Looked-up columns and formulas are added after the table's own columns, so aggregation treats them like any other.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.faults import Faults, not_a_number
from bayesbatch.core.issues import Code
from bayesbatch.core.places import Place
from bayesbatch.core.setting_values import text
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Numbers, Roles, RowFault
from bayesbatch.core.wording import listed, quoted
from bayesbatch.formulas.columns import Term
from bayesbatch.pipeline.aggregation.convention import usable
from bayesbatch.pipeline.aggregation.fill_down import FillDown
from bayesbatch.pipeline.aggregation.suppressed import imputed, withheld, withheld_fault
from bayesbatch.pipeline.preparation.evaluation import BoundFormula, blank
from bayesbatch.pipeline.preparation.lookup import Lookup


@dataclass(frozen=True)
class Steps:
    """What is to be done to a table. `place` and `roles` cover the added columns as well as its own."""

    place: Place
    roles: Roles
    lookups: Sequence[Lookup] = ()
    where: BoundFormula | None = None
    formulas: Mapping[int, BoundFormula] = field(default_factory=dict)
    """By the position of the column that each makes."""
    counts: Set[int] = frozenset()
    """The columns from which a count is made, in which a cell may be withheld."""

    @property
    def all_formulas(self) -> list[BoundFormula]:
        return [*filter(None, [self.where]), *self.formulas.values()]

    @property
    def labels(self) -> set[int]:
        """The columns that are used as text."""
        return self.roles.labels.union(
            *(each.labels for each in self.all_formulas), *(each.keys for each in self.lookups)
        )

    @property
    def numbers(self) -> set[int]:
        """The columns that are used as numbers."""
        return self.roles.numbers.union(*(each.numbers for each in self.all_formulas))


class Preparation:
    """Call `prepared` on each batch in turn. `faults` then says which rows could not be prepared, and why."""

    def __init__(self, steps: Steps, settings: Settings) -> None:
        self.steps, self.settings = steps, settings
        roles = steps.roles
        added = {*steps.formulas, *(at for lookup in steps.lookups for at in lookup.columns)}
        keys = {*roles.keys, *(at for lookup in steps.lookups for at in lookup.keys)} - added
        # A pivot table leaves blank the repeats of a label that stands to the left of other labels.
        innermost = max({*keys, roles.period or 0} - added, default=0)
        conditions = set(steps.where.positions.values()) if steps.where else set()
        self._outer = {at for at in conditions - roles.numbers if at < innermost}
        repeated = {*roles.keys, *((keys | self._outer) - {roles.period})} - added
        period = None if roles.period in added else roles.period
        own = replace(roles, keys=tuple(repeated), period=period, strata=tuple(set(roles.strata) - added))
        self._fill_down = FillDown(own) if settings.fill_down else None
        self._filled = conditions.intersection([*repeated, period]) if settings.fill_down else set()
        self._any_faults = False
        self.labels, self.numbers = (steps.labels | self._filled) - added, steps.numbers - added
        """The table's own columns that must be read."""
        self.rows = self.filtered = 0
        self.warnings = Faults("warning")
        self.unseen = [(each.setting, term) for each in steps.all_formulas for term in each.sought()]
        """The words and numbers that a condition looks for, and that no cell has held so far."""

    def prepared(self, batch: Batch) -> Batch:
        """The batch with its added columns, and with the rows that `where` rejects marked as filtered."""
        batch = replace(batch, place=self.steps.place)
        if self._fill_down:
            batch = self._fill_down(batch)
            refilled = {at: _as_numbers(batch, at) for at in self._filled if at in self.numbers}
            batch = replace(batch, numbers={**batch.numbers, **refilled})
        # Aggregation may hold a million rows, so text that no message will quote is let go.
        sound = (at for at in self.numbers - self.steps.roles.numbers if usable(batch.numbers[at].values).all())
        batch = replace(batch, numbers={**batch.numbers, **{at: Numbers(batch.numbers[at].values) for at in sound}})
        prepared = _PreparedBatch(self.steps, batch, self.settings)
        batch = prepared.batch
        self._any_faults = self._any_faults or bool(prepared.faults)
        formulas = {each.setting: each for each in self.steps.all_formulas}
        self.unseen = [(name, term) for name, term in self.unseen if not formulas[name].passes(term, batch).any()]
        self.rows += len(batch)
        if self.steps.where and batch.filtered is not None:
            self.filtered += int(batch.filtered.sum())
            self._warn_of_blanks(self.steps.where, batch, prepared.undecided)
        return batch

    def faults(self, batch: Batch) -> list[RowFault]:
        """The faults of any rows that `prepared` has seen and not filtered."""
        if not self._any_faults:
            return []
        again = _PreparedBatch(self.steps, batch, self.settings)
        if again.batch.filtered is None:
            return again.faults
        # Later rows may show, too late for `where`, how 03/04/2024 is to be read.
        message, remedy = "where could not tell if the day or the month comes first.", "Write dates like 2024-04-03"
        return [*again.faults, RowFault(Code.BAD_PERIOD, again.batch.filtered, message, None, remedy, skippable=False)]

    def _warn_of_blanks(self, where: BoundFormula, batch: Batch, undecided: Mapping[int, Bools]) -> None:
        for name, at in where.positions.items():
            mask, remedy = undecided.get(at), f'It was filtered out. To confirm that, add: and [{name}] != ""'
            if at in self._outer and not self._fill_down and (empty := blank(batch, at)).any():
                mask, remedy = empty, f"If it repeats the cell above, {self.settings.remedy('fill_down', 'yes')}"
            if mask is not None and name not in where.blank_columns:
                says = f"where tests {batch.place.headers[at]}, which is blank in this row. {remedy}."
                rows = batch.rows[mask & ~batch.labelled_total]
                self.warnings.add(Code.BLANK_KEY, batch.place, rows, at, RowFault(Code.BLANK_KEY, mask, says).describe)


class _PreparedBatch:
    """The steps applied to one batch: the new `batch`, and the `faults` of its rows."""

    def __init__(self, steps: Steps, batch: Batch, settings: Settings) -> None:
        self.batch, self._counts, self._settings = batch, steps.counts, settings
        self.faults: list[RowFault] = []
        self.undecided: dict[int, Bools] = {}
        """For each column, the rows that were filtered because a blank there left `where` without an answer."""
        self._matches: dict[int, tuple[Lookup, Ints]] = {}
        self._unmatched: dict[int, Bools] = {}
        self._matched = np.ones(len(batch), bool)
        for lookup in steps.lookups:
            self._join(lookup)
        if steps.where:
            self._filter(steps.where)
        for at, formula in steps.formulas.items():
            self._work_out(at, formula)
        for at in steps.roles.numbers & self._matches.keys():
            figures = imputed(self.batch.numbers[at], settings) if at in steps.counts else self.batch.numbers[at]
            self._add(self._bad_cells(at, Term(""), ~usable(figures.values) & self._matched))

    def _join(self, lookup: Lookup) -> None:
        positions = lookup.positions(self.batch)
        self.batch = lookup.joined(self.batch, positions)
        self._matches |= dict.fromkeys(lookup.columns, (lookup, positions))
        if (lacking := positions < 0).any():
            self._add([replace(lookup.unmatched(self.batch, positions), mask=lacking & self._matched)])
            self._unmatched |= dict.fromkeys(lookup.columns, lacking)
            self._matched &= ~lacking

    def _filter(self, where: BoundFormula) -> None:
        terms = where.terms(self.batch, self._unmatched)
        answers = where.value(terms)
        filtered = answers == 0
        if (unknown := np.isnan(answers)).any():
            causes = list(self._causes(where, terms, unknown & ~self.batch.labelled_total))
            bad = [fault for fault in causes if fault.code != Code.BLANK_NUMBER]
            sound = ~np.logical_or.reduce([~self._matched, *(fault.mask for fault in bad)])
            filtered |= unknown & (sound | self.batch.labelled_total)
            for fault in causes:
                if fault.code == Code.BLANK_NUMBER and fault.column is not None:
                    self.undecided[fault.column] = fault.mask & filtered
            self._add(bad)
        self.batch = replace(self.batch, filtered=filtered)

    def _work_out(self, at: int, formula: BoundFormula) -> None:
        numbers, texts = dict(self.batch.numbers), []
        for source in formula.numbers & self._counts:
            if (filled := imputed(numbers[source], self._settings)) is not numbers[source]:
                numbers[source] = filled
                texts.append(pc.if_else(withheld(filled), filled.typed, None))
        terms = formula.terms(replace(self.batch, numbers=numbers), self._unmatched)
        # The text of a withheld cell goes with the result, so that its segment is flagged.
        result = Numbers(formula.value(terms), pc.coalesce(*texts) if texts else None)
        self.batch = replace(self.batch, numbers={**self.batch.numbers, at: result})
        self._add(self._causes(formula, terms, ~usable(result.values)))

    def _add(self, faults: Iterable[RowFault]) -> None:
        """Record faults, naming a cell only once however many formulas use it."""
        for fault in faults:
            named = (each.mask for each in self.faults if (each.code, each.column) == (fault.code, fault.column))
            mask = reduce(lambda left, earlier: left & ~earlier, named, fault.mask)
            if (mask if self.batch.filtered is None else mask & ~self.batch.filtered).any():
                self.faults.append(replace(fault, mask=mask))

    def _causes(self, formula: BoundFormula, terms: Mapping[str, Floats], failed: Bools) -> Iterator[RowFault]:
        """Why a formula has no value in some rows: a bad cell, or else its own arithmetic."""
        if not failed.any():
            return
        unexplained = failed = failed & self._matched
        for name, term in formula.formula.terms.items():
            bad = failed & ~usable(terms[name])
            for at in formula.columns(term):
                own = bad & formula.unanswered(term, self.batch, at) if term.other else bad
                yield from self._bad_cells(at, term, own)
            unexplained = unexplained & ~bad
        batch = self.batch

        def describe(row: int) -> str:
            cells = [f"{batch.place.headers[at]} is {batch.numbers[at].shown(row)}" for at in sorted(formula.numbers)]
            return f"{formula.formula.text} has no finite value when {listed(cells) or 'it is worked out here'}."

        remedy = f"Correct the row or the formula in {formula.setting}, or leave such rows out with where"
        yield RowFault(Code.NOT_FINITE, unexplained, describe, None, remedy, skippable=False)

    def _bad_cells(self, at: int, term: Term, bad: Bools) -> Iterator[RowFault]:
        """The faults of a column's cells in the rows where a term has no value."""
        if not bad.any():
            return
        batch, name, empty = self.batch, self.batch.place.headers[at], blank(self.batch, at)

        def describe(row: int) -> str:
            if empty[row]:
                found = f"{name} is blank."
            elif term.test:
                cell = batch.labels[at][row] if term.words else batch.numbers[at].shown(row)
                found = (
                    f"{quoted(cell)} cannot be compared with {text([*term.words, *term.numbers]) or 'another column'}."
                )
            else:
                found = not_a_number(batch, at, row)
            lookup, positions = self._matches.get(at, (None, batch.rows))
            return f"{found} It is looked up from {lookup.cell(positions[row], at)}." if lookup else found

        fill, correct = "Fill it in, with 0 if that is meant", "Correct it"
        if term.test:
            fill = f'Fill it in. If a blank counts as no, add to the condition: and [{name}] != ""'
            correct = "Correct it, or test for it by name with = or !="
        yield RowFault(Code.BLANK_NUMBER, bad & empty, describe, at, fill, skippable=not term.test)
        if at in self._counts and (fault := withheld_fault(batch, at, self._settings)).mask.any():
            yield replace(fault, mask=bad & fault.mask)
            bad = bad & ~fault.mask
        yield RowFault(Code.NOT_A_NUMBER, bad & ~empty, describe, at, correct, skippable=not term.test)


def _as_numbers(batch: Batch, at: int) -> Numbers:
    """A column of numbers, with its blanks taken from the labels that were filled down."""
    typed, labels = batch.numbers[at], batch.labels[at]
    filled = pd.to_numeric(labels.values.to_pandas(), errors="coerce").to_numpy(float)[labels.codes]
    return Numbers(
        np.where(typed.blank(), filled, typed.values),
        pc.if_else(labels.blank(), None, labels.values.take(labels.codes)),
    )
