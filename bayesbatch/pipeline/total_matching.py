"""Decides whether a row that looks like a total equals the rows that it stands for.

A total may stand for a run of rows next to it, for the whole table, or for all the rows that share the labels
which it does have. A tally is three figures: rows, exposure, and the total under the convention.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.labels import TOTAL_LABEL, Labels, as_numpy
from bayesbatch.core.table import Batch, Measure, Numbers
from bayesbatch.core.wording import figure
from bayesbatch.pipeline.figures import Figures, Rules
from bayesbatch.pipeline.keys import in_one_spelling, locate
from bayesbatch.pipeline.sums import Sums, merge

_DEEPEST_NESTING = 12


class Ledger:
    """The running tally of ordinary rows, as it stood at each possible total."""

    def __init__(self) -> None:
        self.tally: Floats = np.zeros(3)
        self._marks: list[Floats] = [np.zeros((0, 3))]

    def record(self, figures: Figures, held: Bools) -> None:
        if not held.any():
            self.tally = self.tally + figures.tally()
            return
        running = self.tally + np.cumsum(np.where(held[:, None], 0.0, figures.by_row()), axis=0)
        self._marks.append(running[held])
        self.tally = running[-1]

    @property
    def marks(self) -> Floats:
        return np.concatenate(self._marks)


@dataclass(frozen=True)
class Claims:
    """What some possible totals say about one measure."""

    labelled: Bools
    tallies: Floats
    value: Numbers
    exposure: Numbers | None
    averages: bool
    """Whether the value may be a weighted mean."""
    adds: bool
    """Whether it may be a sum."""

    @classmethod
    def of(cls, batch: Batch, measure: Measure, rules: Rules) -> "Claims":
        exposure = (
            None if measure.exposure is None or rules.settings.standard_error else batch.numbers[measure.exposure]
        )
        per_unit = rules.convention == "per_unit"
        adds = not per_unit or measure.exposure is None or bool(rules.family and rules.family.single_observation)
        return cls(
            batch.labelled_total,
            Figures.of(batch, measure, rules).by_row(),
            batch.numbers[measure.value],
            exposure,
            per_unit,
            adds,
        )

    def test(self, scale: Floats) -> Callable[[Ints, Floats], Bools]:
        """A function that says whether some of the rows equal some tallies."""
        slack = 1e-12 * np.abs(scale) + 1e-300
        value, value_blank, value_digit = self.value.values, self.value.blank(), _last_digit(self.value)
        exposure = self.exposure and (self.exposure.values, self.exposure.blank(), _last_digit(self.exposure))

        def equal(rows: Ints, tallies: Floats) -> Bools:
            count, weight, total = tallies.T
            labelled = self.labelled[rows]
            agrees = value_blank[rows] & labelled
            with np.errstate(all="ignore"):
                if self.adds:
                    agrees |= np.abs(total - value[rows]) <= 0.5 * value_digit[rows] + slack[2]
                if self.averages:
                    # The rates that were averaged were rounded too, which can move their mean by half a digit more.
                    agrees |= np.abs(total / weight - value[rows]) < 0.999 * value_digit[rows] + slack[2] / weight
                    agrees |= (weight == 0) & (value_blank[rows] | (value[rows] == 0))
                if exposure:
                    typed, blank, digit = (each[rows] for each in exposure)
                    agrees &= (np.abs(weight - typed) <= 0.5 * digit + slack[1]) | ((blank > 0) & labelled)
            enough: Bools = count >= np.where(labelled, 1, 2)
            return agrees & enough

        return equal

    def describe(self, tally: Floats) -> str:
        """What a run of rows adds up to, in the terms of these totals."""
        count, weight, total = tally
        value = f"average {figure(total / weight, 8)}" if weight and not self.adds else f"add up to {figure(total, 10)}"
        exposure = f" on exposure of {figure(weight, 10)}" if self.exposure else ""
        return f"the {count:,.0f} rows above it {value}{exposure}"


def _last_digit(numbers: Numbers) -> Floats:
    """The size of each figure's last printed digit."""
    places = np.full(len(numbers.values), 15.0)
    with np.errstate(all="ignore"):
        for decimals in range(14, -1, -1):
            places[np.round(numbers.values, decimals) == numbers.values] = decimals
    if numbers.typed is not None:
        typed = numbers.typed.fill_null("")
        after_mark = pc.replace_substring_regex(typed, rf"^[^{numbers.mark}]*[{numbers.mark}]?(\d*).*$", r"\1")
        printed = pc.binary_length(after_mark).to_numpy() + 2 * as_numpy(pc.match_substring(typed, "%"))
        places = np.where(as_numpy(pc.match_substring_regex(typed, "[eE]")), places, np.maximum(places, printed))
    sizes: Floats = 10.0**-places
    return sizes


def adding_up(
    claims: Claims, ledger: Ledger, scopes: Sequence[Mapping[str, Labels]], tables: Sequence[Sums], match_case: bool
) -> Bools:
    """The possible totals that do add up. Each scope gives each of them labels, of which a blank one means any."""
    marks, equal = ledger.marks, claims.test(ledger.tally)
    every = np.arange(len(marks))
    found = equal(every, marks) | equal(every, np.broadcast_to(ledger.tally, marks.shape))
    found |= _nested(every, marks, equal)
    found[::-1] |= _nested(every[::-1], (ledger.tally - marks)[::-1], equal) & claims.labelled[::-1]
    for scope in scopes:
        for rows, tallies in _scoped(np.flatnonzero(~found), scope, tables, match_case):
            found[rows] = equal(rows, tallies)
    # Unlabelled rows that turn out to be data were kept out of the ledger, but a grand total includes them.
    data = np.where((found | claims.labelled)[:, None], 0.0, claims.tallies)
    return found | equal(every, ledger.tally + data.sum(axis=0) - data)


def _nested(rows: Ints, marks: Floats, equal: Callable[[Ints, Floats], Bools]) -> Bools:
    """Match each total to the rows since the one before. Then, with those gone, the totals of the next level up."""
    found = np.zeros(len(rows), bool)
    for _ in range(_DEEPEST_NESTING):
        left = np.flatnonzero(~found)
        found[left] = matched = equal(rows[left], np.diff(marks[left], axis=0, prepend=0.0))
        if not matched.any():
            break
    return found


def _scoped(
    rows: Ints, scope: Mapping[str, Labels], tables: Sequence[Sums], match_case: bool
) -> Iterator[tuple[Ints, Floats]]:
    """For each pattern of labels that some rows have, those rows and the tallies of the data with their labels."""
    if not len(rows) or not scope:
        return
    bare = {
        name: Labels(column.codes[rows], pc.replace_substring_regex(column.values, TOTAL_LABEL, ""))
        for name, column in scope.items()
    }
    patterns, pattern_of = np.unique([~column.blank() for column in bare.values()], axis=1, return_inverse=True)
    for number, pattern in enumerate(patterns.T):
        names = [name for name, filled in zip(bare, pattern, strict=True) if filled]
        if table := next((each for each in tables if names and set(names) <= set(each.by)), None):
            chosen = np.flatnonzero(pattern_of == number)
            spelled = {name: in_one_spelling(table.by[name], match_case)[0] for name in names}
            sums = merge([table.with_labels(spelled)], names)
            sought = [bare[name].take(chosen) for name in names]
            at = locate(sought, list(sums.by.values()), (len(chosen), len(sums)), match_case)
            tallies = np.column_stack([sums["rows"], sums["exposure"], sums["actual"]])
            yield rows[chosen[at >= 0]], tallies[at[at >= 0]]
