"""Decides what each entry of a table is: data, a total, or a reason to stop."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import IntEnum
from functools import partial

import numpy as np

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.labels import Labels
from bayesbatch.pipeline.aggregation.totals.halves import find_margin
from bayesbatch.pipeline.aggregation.totals.labelled import Comparison, Sign
from bayesbatch.pipeline.aggregation.totals.runs import Runs, find_runs
from bayesbatch.pipeline.aggregation.totals.tallies import BEYOND_CHANCE, COVERAGE, ROWS, VALUE, Table


class Verdict(IntEnum):
    DATA = 0
    STRIKING = 1
    """Data, although it equals other rows."""
    DOUBTFUL = 2
    """Too like a total to be counted, but it does not add up, or the totals cannot all be told from the data."""
    MISMATCH = 3
    """Labelled as a total, but it does not add up."""
    TOTAL = 4
    UNLABELLED_TOTAL = 5


class Search:
    """Finds totals, takes them out and looks again, since totals of one kind hide those of another.

    Each test records its verdicts, and says whether it found any total.
    `verdicts` holds each entry's Verdict, and `summed` the tally of the rows that a mismatch comes closest to.
    """

    def __init__(self, table: Table, signs: Ints | None = None) -> None:
        self._table, self._signs = table, np.zeros(len(table), np.int8) if signs is None else signs
        self.verdicts, self.summed = np.zeros(len(table), np.int8), np.zeros((3, len(table)))
        self._suspect = np.zeros(len(table), bool)
        """Entries labelled like others that proved to be totals. They stop the run unless they do so too."""

    def run(self, *, labelled_only: bool = False) -> "Search":
        weaker = [sign for sign in (Sign.LIKELY, Sign.GENERAL, Sign.NAME) if sign.value in self._signs]
        tests: list[Callable[[], bool]] = [self._labelled, *(partial(self._suggested, sign) for sign in weaker)]
        tests += [] if labelled_only else [self._unlabelled]
        with np.errstate(all="ignore"):
            while any(finds_totals() for finds_totals in tests):
                self.verdicts[self.verdicts < Verdict.TOTAL] = Verdict.DATA
        self.verdicts[self._suspect & (self.verdicts < Verdict.TOTAL)] = Verdict.DOUBTFUL
        return self

    def _labelled(self) -> bool:
        """Judge the rows labelled Total. A match with a single row counts only as part of a pattern."""
        left = self.verdicts < Verdict.TOTAL
        if not (chosen := left & (self._signs == Sign.TOTAL)).any():
            return False
        found = Comparison(self._table, chosen, parts := left & ~chosen)
        one_row_each = found.equal.sum() > 1 and found.covers(self._rows(parts))
        is_total = found.equal & (found.several.any() or not left.all() or one_row_each)
        self.verdicts[chosen] = np.where(is_total, Verdict.TOTAL, Verdict.MISMATCH)
        self.summed[:, chosen] = found.summed
        return bool(is_total.any())

    def _suggested(self, sign: Sign) -> bool:
        """Judge the rows with a weaker sign. They are totals if most of them add up, and not by chance."""
        table, left = self._table, (self.verdicts < Verdict.TOTAL) & (self._signs < Sign.TOTAL)
        chosen, plain, weak, size = (
            left & (self._signs == sign),
            left & (self._signs < sign),
            sign < Sign.LIKELY,
            table.size,
        )
        if not (chosen.any() and plain.any()):
            return False
        # Totals are larger than their parts, so a label of ordinary rows needs no comparing.
        if weak and table.precision.has_exposure and size[chosen].mean() < 1.1 * size[plain].mean():
            return False
        at, found = np.flatnonzero(chosen), Comparison(table, chosen, parts := left & ~chosen & ~self._suspect)
        # Parts of a policy's year add up to one year too often.
        telling = found.several & (size[at] > 1)
        evidence = table.precision.evidence(found.stated[:, telling], found.summed[:, telling])
        covers = found.covers(self._rows(plain) + self._rows(at[~found.equal])) and found.stated[VALUE, telling].any()
        label_is_enough = covers and (sign > Sign.NAME or telling.sum() > 1 or evidence >= BEYOND_CHANCE / 2)
        if found.equal.mean() >= 0.5 and (label_is_enough or evidence >= BEYOND_CHANCE):
            self.verdicts[at[found.equal]] = Verdict.UNLABELLED_TOTAL if weak else Verdict.TOTAL
            has_grand_total = found.summed[ROWS, found.equal].max() == self._rows(parts)
            self._suspect[at[~found.alone]] |= evidence >= BEYOND_CHANCE and (sign > Sign.NAME or has_grand_total)
            return True
        near = found.near.all(axis=0) if weak and table.precision.has_exposure else found.near.any(axis=0)
        for key in table.keys:  # A blank key is reported as that.
            near &= ~table.labels[key].blank()[at]
        if (near | found.equal).mean() >= 0.5:
            self.verdicts[at[telling & weak]] = Verdict.STRIKING
            self.verdicts[at[near & ~(found.equal & weak)]] = Verdict.DOUBTFUL
        return False

    def _rows(self, entries: Bools | Ints) -> float:
        return float(self._table.tallies[ROWS, entries].sum())

    def _unlabelled(self) -> bool:
        """Apply the run test and the half test to each view of the entries that are left."""
        at = np.flatnonzero((self.verdicts < Verdict.TOTAL) & (self._signs < Sign.TOTAL))
        table = self._table if len(at) == len(self._table) else self._table.take(at)
        if len(table) < 3 or not table.size.any():
            return False
        for ids, view, within in _views(table):
            judged = [_judge(view, runs) for runs in find_runs(view)]
            pattern, _, verdicts = max(judged, key=lambda each: each[:2], default=(False, 0.0, np.zeros(0, np.int8)))
            if margin := not pattern and find_margin(table, ids, view, within, np.flatnonzero(verdicts)):
                chosen, pattern = margin
                self.verdicts[at[chosen]] = Verdict.UNLABELLED_TOTAL if pattern else Verdict.DOUBTFUL
            elif verdicts.any():
                self.verdicts[at] = np.maximum(self.verdicts[at], verdicts[ids])
            if pattern:
                return Verdict.DOUBTFUL not in verdicts or bool(margin)
        return False


def _views(table: Table) -> Iterator[tuple[Ints, Table, list[Labels]]]:
    """The table as it is, sorted by period, summed over rows that repeat their keys, and summed by each column.

    Each view comes with the place of each entry in it, and the columns in use that it does not sum by.
    """
    bare, used = replace(table, labels={}), {index: table.labels[index] for index in table.used}
    yield np.arange(len(table)), bare, []
    if table.period is not None and ((codes := used[table.period].codes)[1:] < codes[:-1]).any():
        largest = np.bincount(codes, table.size).argmax()
        if find_runs(bare.take(np.flatnonzero(codes == largest))):
            order = np.argsort(codes, kind="stable")
            yield np.argsort(order), bare.take(order), []
    if len(keys := [used[index].codes for index in table.keys]) > 1:
        ids = np.r_[0, np.logical_or.reduce([codes[1:] != codes[:-1] for codes in keys]).cumsum()]
        if 2 < ids[-1] + 1 <= len(table) / 2:
            yield ids, table.summed_by(ids), []
    for index, column in table.labels.items():
        if 1 < len(column.values) < len(table):
            yield column.codes, table.summed_by(column.codes), [each for at, each in used.items() if at != index]


def _judge(table: Table, runs: Runs) -> tuple[bool, float, Ints]:
    """Whether some runs are a pattern of totals, the evidence for that, and the verdict on each entry."""
    precision, verdicts = table.precision, np.zeros(len(table), np.int8)
    exact = precision.equal(runs.stated, runs.summed).all(axis=0)
    digits, evidence = precision.digits(runs.stated, runs.summed), precision.evidence(runs.stated, runs.summed)
    pattern = runs.coverage >= COVERAGE and evidence >= BEYOND_CHANCE
    striking = digits >= BEYOND_CHANCE + np.log10(len(table))
    if pattern:
        verdicts[runs.totals] = np.where(exact, Verdict.UNLABELLED_TOTAL, Verdict.DOUBTFUL)
        verdicts[runs.headless] = Verdict.DOUBTFUL
    elif striking.sum() >= 3 and runs.coverage >= 0.1:
        verdicts[runs.headless if len(runs.headless) else runs.totals[striking]] = Verdict.DOUBTFUL
    else:
        verdicts[runs.totals[exact & (striking | (runs.coverage >= COVERAGE) & (digits >= 2))]] = Verdict.STRIKING
    return pattern, evidence, verdicts
