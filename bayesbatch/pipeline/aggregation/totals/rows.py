"""Holds back the rows that might be totals until the whole table has been seen, and then judges them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.issues import Code, Issue, warning
from bayesbatch.core.labels import Labels
from bayesbatch.core.table import Batch, Measure, Roles, RowFault, joined
from bayesbatch.core.wording import listed
from bayesbatch.pipeline.aggregation.accumulator import PERIOD, Sums, key_names
from bayesbatch.pipeline.aggregation.convention import Figures, Rules
from bayesbatch.pipeline.aggregation.row_sums import labels_of
from bayesbatch.pipeline.aggregation.totals.hints import HINT, has_firm_hint
from bayesbatch.pipeline.aggregation.totals.matching import Claims, Ledger

_TOTALS_IN_A_ROW = 4
_MOST_MUST_ADD_UP = 0.75
_MANY = 1000
_REMEDY = "Correct or delete it. If it is data, change the label so that it does not end in Total"


class Sign(IntEnum):
    """Why a row might be a total, weakest first."""

    NONE = 0
    HINTING_KEY = 1
    """A key such as `All`, or `Total loss`. With no second sign, the row is data whatever it adds up to."""
    GAP = 2
    """The keys are filled, but the period or another label is blank, or says `All`. Data is often like that too."""
    BLANK_KEY = 3
    LABEL = 4


@dataclass(frozen=True)
class Judgement:
    """The rows still held back. Of those that are no total, a labelled one is bad and any other has a blank key."""

    rows: Batch
    is_total: Bools
    mismatches: list[RowFault]


class TotalRows:
    """Give each batch to `hold_back`. At the end, call `release` and then `judge`."""

    def __init__(self, roles: Roles, rules: Rules) -> None:
        self._roles, self._rules = roles, rules
        self._ledgers = {measure: Ledger() for measure in roles.measures}
        self._held: list[Batch] = []
        self._above: list[Batch] = []
        self._last_row: Batch | None = None
        self._signs: Ints = np.zeros(0, np.int8)
        self.issues: list[Issue] = []

    def hold_back(self, batch: Batch, figures: dict[Measure, Figures]) -> Batch:
        """The batch without its possible totals."""
        signs = self._signs_in(batch, figures[self._roles.measures[0]])
        held = np.flatnonzero(signs)
        for measure, ledger in self._ledgers.items():
            ledger.record(figures[measure], held)
        before = self._last_row
        self._last_row = batch.take(np.array([len(batch) - 1])) if len(batch) else before
        if not len(held):
            return batch
        self._held.append(batch.take(held))
        if held[0] == 0:
            self._above.append(before or batch.take(held[:1]))
        self._above.append(batch.take(held[held > 0] - 1))
        self._signs = np.concatenate([self._signs, signs[held]])
        return batch.take(np.flatnonzero(signs == Sign.NONE))

    def release(self, tables: Sequence[Sums]) -> Batch | None:
        """The rows with a weak sign that turn out to be data, given the sums of all that were not held.

        With no keys to go by, a row with a gap that equals the whole table is a total.
        """
        if not (weak := self._signs <= Sign.GAP).any():
            return None
        held, above, gap = joined(self._held), joined(self._above), self._signs == Sign.GAP
        totals = np.zeros_like(gap)
        if gap.any():
            totals |= _if_most_agree(gap, *(self._gaps_agreeing(held, above, tables, least) for least in (1, 2)))
            if not self._roles.keys:
                totals |= gap & self._equal_all_the_rest(held, weak)
        if (hinting := weak & ~gap).any():
            firm = hinting & has_firm_hint(held, above, self._roles)
            whole = self._equal_all_the_rest(held, weak & ~firm & ~totals)
            sums_several = self._agreeing(held, above, tables, 2)[0] | whole
            if firm.any():
                totals |= _if_most_agree(firm, self._agreeing(held, above, tables, 1)[0] | whole, sums_several)
            hinting &= sums_several & ~totals
        self._warn(held, totals, "left out as totals: each has a label missing or general, and equals other rows' sum")
        self._warn(held, hinting, "used as data, but equal the sum of other rows. Delete any total")
        data = weak & ~totals
        for measure, ledger in self._ledgers.items():
            ledger.restore(Figures.of(held, measure, self._rules), data)
        kept = np.flatnonzero(~data)
        self._held, self._above, self._signs = [held.take(kept)], [above.take(kept)], self._signs[kept]
        return held.take(np.flatnonzero(data))

    def judge(self, tables: Sequence[Sums]) -> Judgement | None:
        if not len(self._signs):
            return None
        held = joined(self._held)
        agrees, mismatches = self._agreeing(held, joined(self._above), tables, 2)
        return Judgement(held, agrees | (self._signs <= Sign.GAP), mismatches)

    def _signs_in(self, batch: Batch, figures: Figures) -> Ints:
        roles, labels = self._roles, batch.labels
        signs = np.zeros(len(batch), np.int8)
        if not self._rules.settings.fill_down:
            period = [] if roles.period is None else [roles.period]
            undated = labels[roles.period].blank() if roles.period is not None else np.ones(len(batch), bool)
            gaps = [labels[index].matching(HINT) for index in (*period, *roles.descriptions)]
            gaps += [undated] if period else [_after_named(labels[index]) for index in roles.descriptions]
            if gaps and _large_enough(figures, gap := np.logical_or.reduce(gaps)):
                signs[gap] = Sign.GAP
            for index in roles.keys:
                signs[labels[index].blank() & undated] = Sign.BLANK_KEY
        for index in roles.keys:
            signs[labels[index].matching(HINT) & (signs < Sign.BLANK_KEY)] = Sign.HINTING_KEY
        signs[batch.labelled_total] = Sign.LABEL
        return signs

    def _claims(self, held: Batch, least: int) -> dict[Measure, Claims]:
        return {each: Claims.of(held, each, self._rules, ledger, least) for each, ledger in self._ledgers.items()}

    def _equal_all_the_rest(self, held: Batch, ordinary: Bools) -> Bools:
        equal: Bools = np.logical_and.reduce(
            [each.equal_all_the_rest(ordinary) for each in self._claims(held, 2).values()]
        )
        return equal

    def _gaps_agreeing(self, held: Batch, above: Batch, tables: Sequence[Sums], least: int) -> Bools:
        """A row with its keys can stand only for other rows with those keys. Zeros, or one figure, prove nothing."""
        if not self._roles.keys:
            return self._agreeing(held, above, tables, least)[0]
        agrees = np.ones(len(held), bool)
        for measure, claims in self._claims(held, least).items():
            own = labels_of(held, self._roles, measure)
            undated = [] if measure.period else [{name: column for name, column in own.items() if name != PERIOD}]
            agrees &= claims.equal_in_scope(agrees, [own, *undated], tables) & (measure.exposure is not None)
        return agrees & (
            least == 1 or np.logical_or.reduce([held.numbers[each.value].values != 0 for each in self._ledgers])
        )

    def _agreeing(self, held: Batch, above: Batch, tables: Sequence[Sums], least: int) -> tuple[Bools, list[RowFault]]:
        """In a wide layout, a total must add up in every period that it has figures for."""
        everywhere, has_figures = np.ones(len(held), bool), held.labelled_total.copy()
        mismatches = []
        for measure, claims in self._claims(held, least).items():
            silent = held.lacks(measure)
            agrees = silent | claims.adding_up(self._scopes(held, above, measure), tables)
            wrong, column = (
                held.labelled_total & everywhere & ~agrees,
                None if measure.period is None else measure.value,
            )
            mismatches.append(RowFault(Code.TOTAL_MISMATCH, wrong, claims.mismatch, column, _REMEDY))
            everywhere &= agrees
            has_figures |= ~silent
        return everywhere & has_figures, mismatches

    def _scopes(self, held: Batch, above: Batch, measure: Measure) -> list[dict[str, Labels]]:
        """A total may be for its own labels, or for the first few keys of the row above it."""
        own, inherited = (labels_of(batch, self._roles, measure) for batch in (held, above))
        period = {PERIOD: own[PERIOD]} if measure.period is not None else {}
        names = key_names(len(self._roles.keys))
        return [own, *({name: inherited[name] for name in names[: depth + 1]} | period for depth in range(len(names)))]

    def _warn(self, held: Batch, mask: Bools, finding: str) -> None:
        if len(rows := held.rows[mask]):
            named = listed([str(row) for row in rows[:5]], total=len(rows))
            self.issues.append(
                warning(Code.POSSIBLE_TOTAL, held.place.row(rows[0]), f"These rows ({named}) were {finding}.")
            )


def _if_most_agree(rows: Bools, sums_any: Bools, sums_several: Bools) -> Bools:
    """The totals among rows of one kind. One could add up by chance, so there are none unless most do."""
    convincing = (rows & sums_several).any() and sums_any[rows].mean() >= _MOST_MUST_ADD_UP
    return rows & sums_any if convincing else np.zeros_like(rows)


def _after_named(column: Labels) -> Bools:
    """Blanks that closely follow a filled cell. A long run of them is only a column that is seldom filled."""
    if not (blank := column.blank()).any():
        return blank
    position = np.arange(len(blank))
    near: Bools = position - np.maximum.accumulate(np.where(blank, -1, position)) <= _TOTALS_IN_A_ROW
    return blank & near


def _large_enough(figures: Figures, gap: Bools) -> bool:
    """Whether rows could be totals at all, so that a long file with many gaps is not held in memory for nothing."""
    rows = np.flatnonzero(gap[2:]) + 2
    if len(rows) < _MANY:
        return bool(gap.any())
    size = np.abs(figures.exposure if np.ptp(figures.exposure[rows]) else figures.total)
    return bool(np.mean(size[rows] > np.maximum(size[rows - 1], size[rows - 2])) > 0.5)
