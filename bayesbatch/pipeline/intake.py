"""Takes in one table, batch by batch: checks its rows, sums the good ones, and accounts for all the rest."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.faults import FIELD_COUNT_REMEDY, Faults
from bayesbatch.core.issues import Code, Issue
from bayesbatch.core.labels import TEXT, Labels
from bayesbatch.core.places import Place
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Measure, Roles, joined
from bayesbatch.core.wording import quoted
from bayesbatch.pipeline.checks import Fault, counts_taken_for_rates, figure_faults, fractional, label_faults
from bayesbatch.pipeline.figures import Figures, Rules
from bayesbatch.pipeline.fill_down import FillDown
from bayesbatch.pipeline.sums import PERIOD, ROW_SPAN, VALUE, RunningSums, Sums, key_names, merge
from bayesbatch.pipeline.totals import Claims, Ledger, adding_up, might_be_totals

READ, USED = "read", "used"


@dataclass(frozen=True)
class Taken:
    """What became of a table."""

    place: Place
    roles: Roles
    sums: Sums
    periods: list[str]
    tallies: dict[str, Floats]
    """Rows, exposure and actual: as read, as used, and for each reason for leaving rows out."""
    weighted_total: float
    """The sum of value × exposure, when no convention has been chosen."""
    issues: list[Issue]

    def measured(self, settings: Settings) -> tuple[str, str]:
        """What the value and the exposure are called. With no column, the exposure has no name."""
        first, headers = self.roles.measures[0], self.place.headers
        if first.period is not None:
            return settings.value, "" if first.exposure is None else settings.exposure or settings.standard_error
        return headers[first.value], "" if first.exposure is None else headers[first.exposure]


class Intake:
    """Feed it a table's batches with `add`, and then `finish`. `order` puts several tables in order."""

    def __init__(self, place: Place, roles: Roles, rules: Rules, order: int = 0) -> None:
        self._place, self._roles, self._rules, self._order = place, roles, rules, order
        self._skipping = rules.settings.bad_rows == "skip"
        self._faults = Faults("warning" if self._skipping else "error")
        self._notes, self._mistaken_for_rates = Faults("warning"), Faults()
        self._every_value_whole = True
        self._issues: list[Issue] = []
        self._tallies: dict[str, Floats] = defaultdict(lambda: np.zeros(3), {READ: np.zeros(3), USED: np.zeros(3)})
        self._weighted_total = 0.0
        self._fill_down = FillDown(roles)
        self._ledgers = {measure: Ledger() for measure in roles.measures}
        self._held: list[Batch] = []
        self._above_held: list[Batch] = []
        self._sums, self._period_sums = RunningSums(), RunningSums()
        self._by_period = rules.by_period or roles.measures[0].period is not None
        self._absorb(Batch.empty(place, roles.labels, roles.numbers))

    def add(self, batch: Batch) -> None:
        self._account_for_strays(batch)
        if self._rules.settings.fill_down:
            batch = self._fill_down(batch)
        held = might_be_totals(batch, self._roles, self._rules)
        for measure, ledger in self._ledgers.items():
            figures = Figures.of(batch, measure, self._rules)
            self._tallies[READ] += figures.tally()
            ledger.record(figures, held)
        if held.any():
            self._held.append(batch.take(np.flatnonzero(held)))
            self._above_held.append(batch.take(np.maximum(np.flatnonzero(held) - 1, 0)))
            batch = batch.take(np.flatnonzero(~held))
        self._absorb(batch)

    def finish(self) -> Taken:
        if self._held:
            self._settle_totals(joined(self._held), joined(self._above_held))
        issues = [*self._issues, *self._faults.issues(), *self._notes.issues()]
        if self._every_value_whole:
            issues += self._mistaken_for_rates.issues()
        sums = self._sums.result()
        issues = self._without_skipping_the_convention(issues, sums)
        if not len(sums) and not any(issue.severity == "error" for issue in issues):
            found = "Every row was left out" if self._faults else "The table has a header but no data rows"
            issues.append(Issue(Code.NO_DATA, str(self._place), f"{found}, so there is nothing to update with."))
        dated = (sums if self._by_period else self._period_sums.result()).by[PERIOD] if self._roles.dated else None
        periods = dated.values.take(np.flatnonzero(np.bincount(dated.codes))).to_pylist() if dated else []
        return Taken(self._place, self._roles, sums, periods, dict(self._tallies), self._weighted_total, issues)

    def _account_for_strays(self, batch: Batch) -> None:
        self._issues += batch.issues
        for reason, strays in (("notes", batch.notes), (_reason(Code.FIELD_COUNT), batch.ragged)):
            if strays:
                self._tallies[READ][0] += len(strays)
                self._tallies[reason][0] += len(strays)
        notes, ragged = (np.array([row for row, _ in each]) for each in (batch.notes, batch.ragged))
        advice = self._advice(FIELD_COUNT_REMEDY)
        note = "{} has no figures beside it, and was left out as a note."
        self._notes.add(Code.FOOTNOTE, self._place, notes, None, lambda at: note.format(quoted(batch.notes[at][1])))
        self._faults.add(Code.FIELD_COUNT, self._place, ragged, None, lambda at: f"{batch.ragged[at][1]} {advice}")

    def _absorb(self, batch: Batch) -> None:
        roles, rules = self._roles, self._rules
        in_labels = self._report(batch, list(label_faults(batch, roles, rules)))
        for measure in roles.measures:
            figures = Figures.of(batch, measure, rules)
            kept = np.ones(len(batch), bool)
            if measure.period is not None:
                kept = ~batch.lacks(measure)
                self._leave_out("periods with no data", figures, ~kept)
            in_figures = [
                replace(each, mask=each.mask & kept)
                for each in figure_faults(batch, roles, measure, figures, rules)
                if each.mask.any()
            ]
            for fault in (*in_labels, *self._report(batch, in_figures)):
                self._leave_out(_reason(fault.code), figures, fault.mask & kept)
                kept = kept & ~fault.mask
            self._sum(batch if kept.all() else batch.take(np.flatnonzero(kept)), measure)

    def _report(self, batch: Batch, faults: list[Fault]) -> list[Fault]:
        faults = [each for each in faults if each.mask.any()]
        for fault in faults:
            self._faults.add_where(
                fault.code, batch, fault.mask, fault.column, fault.describe, self._advice(fault.remedy)
            )
        return faults

    def _advice(self, remedy: str) -> str:
        if self._skipping:
            return f"The row was left out. {remedy}."
        says_enough = ". " in remedy or remedy.startswith("If ")
        return f"{remedy}." if says_enough else f"{remedy}, or {self._rules.settings.remedy('bad_rows', 'skip')}."

    def _leave_out(self, reason: str, figures: Figures, mask: Bools) -> None:
        if mask.any():
            self._tallies[reason] += figures.tally(mask)

    def _labels(self, batch: Batch, measure: Measure) -> dict[str, Labels]:
        roles = self._roles
        by = dict(zip(key_names(len(roles.keys)), (batch.labels[index] for index in roles.keys), strict=True))
        by |= {f"stratum {position}": batch.labels[index] for position, index in enumerate(roles.strata)}
        if measure.period is not None:
            by[PERIOD] = Labels(np.zeros(len(batch), np.int32), pa.array([measure.period], TEXT))
        elif roles.period is not None:
            by[PERIOD] = batch.labels[roles.period]
        return by

    def _sum(self, batch: Batch, measure: Measure) -> None:
        rules, family = self._rules, self._rules.family
        figures = Figures.of(batch, measure, rules)
        by = self._labels(batch, measure)
        totals = {
            "rows": np.broadcast_to(np.int64(1), len(batch)),
            "first": batch.rows + self._order * ROW_SPAN if self._order else batch.rows.astype(np.int64, copy=False),
            "exposure": figures.exposure,
            "actual": figures.total,
        }
        self._tallies[USED] += figures.tally()
        if rules.convention is None:
            self._weighted_total += float(np.nansum(figures.value * figures.exposure))
        if self._roles.base_rate is not None:
            totals["weight"] = figures.exposure * batch.numbers[self._roles.base_rate].values
        if family and rules.convention and family.single_observation:
            seen = figures.exposure > 0
            statistic = np.zeros(len(batch))
            statistic[seen] = family.statistic(figures.value[seen])
            totals["largest" if family.reducer == "max" else "statistic"] = (
                statistic if family.reducer == "max" else statistic * figures.exposure
            )
            if family.reducer == "keep":
                by[VALUE] = Labels.of(pa.array(np.where(seen, figures.value, 0.0)))
        if family and family.estimates_variance and not self._roles.dated:
            totals |= {"squares": np.zeros(len(batch)), "exposed": (figures.exposure > 0).astype(float)}
        if family and family.counts and rules.convention == "per_unit" and not rules.settings.fractional_counts:
            self._watch_for_counts(batch, measure, figures)
        if PERIOD in by and not self._by_period:
            self._period_sums.add(merge([Sums({PERIOD: by.pop(PERIOD)}, totals)]))
        self._sums.add(Sums(by, totals))

    def _watch_for_counts(self, batch: Batch, measure: Measure, figures: Figures) -> None:
        self._every_value_whole = self._every_value_whole and not fractional(figures.value).any()
        if self._every_value_whole:
            fault = counts_taken_for_rates(batch, measure, figures, self._rules)
            self._mistaken_for_rates.add_where(
                fault.code, batch, fault.mask, fault.column, fault.describe, f"{fault.remedy}."
            )

    def _without_skipping_the_convention(self, issues: list[Issue], sums: Sums) -> list[Issue]:
        """Skipping is for a few bad rows. When most counts are fractions, it would keep little but the zeros."""
        fractions = self._tallies.get(_reason(Code.FRACTIONAL_COUNT), np.zeros(3))[0]
        if not self._skipping or 2 * fractions <= sums["rows"][sums["actual"] > 0].sum():
            return issues
        message = "Too many counts are fractions for them to be stray bad rows, so they are not skipped."
        return [Issue(Code.FRACTIONAL_COUNT, str(self._place), message), *issues]

    def _settle_totals(self, held: Batch, above: Batch) -> None:
        """Leave out the totals. A labelled row that is no total is bad, and an unlabelled one is an ordinary row."""
        rules = self._rules
        tables = [
            self._sums.result(),
            *([self._period_sums.result()] if self._roles.dated and not self._by_period else []),
        ]
        is_total, has_figures = np.ones(len(held), bool), held.labelled_total.copy()
        mismatches = []
        for measure, ledger in self._ledgers.items():
            claims = Claims.of(held, measure, rules)
            own, inherited = self._labels(held, measure), self._labels(above, measure)
            period = {PERIOD: own[PERIOD]} if measure.period is not None else {}
            names = key_names(len(self._roles.keys))
            scopes = [
                own,
                *({name: inherited[name] for name in names[: depth + 1]} | period for depth in range(len(names))),
            ]
            agrees = held.lacks(measure) | adding_up(claims, ledger, scopes, tables, rules.settings.match_case)
            mismatches.append(_mismatch(held, measure, claims, ledger, held.labelled_total & is_total & ~agrees))
            is_total &= agrees
            has_figures |= ~held.lacks(measure)
        is_total &= has_figures
        ordinary = ~is_total & ~held.labelled_total
        self._absorb(held.take(np.flatnonzero(ordinary)))
        # Until bad cells are corrected or the convention is known, it cannot be said that a total is wrong.
        unchecked = {_reason(code) for code in (Code.NOT_A_NUMBER, Code.BLANK_NUMBER, Code.BLANK_KEY, Code.FIELD_COUNT)}
        if rules.convention and (self._skipping or not unchecked & self._tallies.keys()):
            self._report(held, mismatches)
        for measure in self._ledgers:
            figures = Figures.of(held, measure, rules)
            self._leave_out("total rows", figures, is_total)
            self._leave_out(_reason(Code.TOTAL_MISMATCH), figures, ~is_total & ~ordinary)


def _mismatch(held: Batch, measure: Measure, claims: Claims, ledger: Ledger, mask: Bools) -> Fault:
    marks = ledger.marks

    def describe(row: int) -> str:
        since_last = marks[row] - (marks[row - 1] if row else 0)
        rows = claims.describe(since_last if since_last[0] else marks[row])
        exposure = f" on {claims.exposure.shown(row) or 'blank'}" if claims.exposure else ""
        return f"This row is labelled as a total and says {claims.value.shown(row) or 'blank'}{exposure}, but {rows}."

    remedy = "Correct or delete it. If it is data, change the label so that it does not end in Total"
    return Fault(Code.TOTAL_MISMATCH, mask, None if measure.period is None else measure.value, describe, remedy)


def _reason(code: Code) -> str:
    return f"bad rows: {code.slug}"
