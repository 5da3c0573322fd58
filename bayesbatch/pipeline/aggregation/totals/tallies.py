"""The table on which totals are sought, and what it means for a row to equal other rows.

A tally is three figures: a count of rows, their exposure, and their total under the convention. Arrays of tallies have
shape (3, n). A figure that cannot be read is NaN. It agrees with anything, and is evidence of nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.keys import KeyIndex
from bayesbatch.core.labels import Labels

ROWS, EXPOSURE, VALUE = range(3)
BEYOND_CHANCE = 3.5
"""The digits of evidence that rule out a coincidence."""
COVERAGE = 0.9
"""The share of the data that a pattern of totals must add up."""
_MOST_ROUNDING = 0.01
_SAMPLE = 2000


@dataclass(frozen=True)
class Precision:
    """How finely a table prints its exposure and its value. The arrays have shape (2, 1)."""

    rounding: Floats
    """The step to which the figures may have been rounded."""
    grain: Floats
    """The step between typical figures, such as 100 in a table of round numbers."""
    has_exposure: bool
    per_unit: bool

    @classmethod
    def of(cls, tallies: Floats, *, has_exposure: bool, per_unit: bool, counts: bool) -> "Precision":
        _, exposure, total = tallies[:, :: tallies.shape[1] // _SAMPLE + 1]
        with np.errstate(all="ignore"):
            rounding = [_rounding(exposure), _rounding(total / exposure if per_unit else total)]
        if counts and not per_unit and rounding[1] == 1:
            rounding[1] = 0
        return cls(np.c_[rounding], np.c_[[_grain(exposure), _grain(total)]], has_exposure, per_unit)

    def equal(self, stated: Floats, summed: Floats) -> Bools:
        """Whether the exposures agree, and whether the values do, allowing for rounding. The shape is (2, n)."""
        size, gap = np.abs(stated[1:]), np.abs(stated[1:] - summed[1:])
        room = self.rounding * (0.5 + np.sqrt(stated[ROWS] + summed[ROWS]) * 0.7)
        room = np.minimum(np.maximum(room, 0.5 * (size % 1 == 0)), _MOST_ROUNDING * size) + 1e-7 * size + 1e-9
        if self.per_unit and self.has_exposure:
            room[1] += stated[EXPOSURE] * self.rounding[1] + size[1] * np.nan_to_num(gap[0] / size[0])
        agrees: Bools = ~(gap > room)
        agrees[0] |= not self.has_exposure
        return agrees

    def adds_up(self, stated: Floats, summed: Floats) -> Bools:
        """Mask of the matches in which both figures agree, and at least one could be read."""
        return np.asarray(self.equal(stated, summed).all(axis=0) & ~np.isnan(stated + summed)[1:].all(axis=0))

    def pools(self, stated: Floats, summed: Floats) -> Bools:
        """Mask of the other ways to total values per unit: by their mean if there is no exposure, or their sum."""
        value, mean = stated[VALUE] / stated[EXPOSURE], summed[VALUE] / summed[EXPOSURE]
        if self.has_exposure:
            close = np.isclose([stated[EXPOSURE], value], summed[1:], 1e-9, 0).all(axis=0)
        else:
            close = np.isclose(value, mean, 1e-9, self.rounding[1] / 2)
        return np.asarray(close & self.per_unit)

    def digits(self, stated: Floats, summed: Floats) -> Floats:
        """How unlikely each match is by chance, as -log10 of a rough probability. A one-row match scores 0.

        A figure is compared with how far it would stray by chance. Given the exposure, a value strays as a count does.
        """
        size = np.abs(stated[1:]) * [[self.has_exposure], [1]]
        stray = size / np.sqrt(stated[ROWS])
        stray[1] = np.where(size[0] > 0, np.sqrt(size[1] * self.grain[1]), stray[1])
        each = np.log10(stray / np.maximum(self.grain, np.abs(stated[1:] - summed[1:])))
        return np.where(sums_several(stated, summed), np.fmax(each, 0).sum(axis=0), 0.0)

    def evidence(self, stated: Floats, summed: Floats) -> float:
        """The digits of several matches together. Each pays for having been sought, and repeats count once."""
        _, distinct = np.unique(np.nan_to_num(stated[EXPOSURE]) + 1j * np.nan_to_num(stated[VALUE]), return_index=True)
        return float(np.maximum(self.digits(stated[:, distinct], summed[:, distinct]) - 0.5, 0).sum())


@dataclass(frozen=True)
class Table:
    """Entries in file order. Each is a row of the file, or the sum of several."""

    tallies: Floats
    """Rows with no exposure and no value are not counted in these."""
    precision: Precision
    labels: Mapping[int, Labels] = field(default_factory=dict)
    used: Sequence[int] = ()
    """The label columns that the analysis uses, among which are the keys and the period."""
    keys: Sequence[int] = ()
    period: int | None = None

    def __len__(self) -> int:
        return int(self.tallies.shape[1])

    @cached_property
    def size(self) -> Floats:
        """Each entry's exposure or, if the table has none, the size of its value. 0 where that is unknown."""
        size: Floats = self.tallies[EXPOSURE] if self.precision.has_exposure else np.abs(self.tallies[VALUE])
        return size if size.min(initial=0) >= 0 else np.fmax(size, 0)

    def take(self, entries: Ints) -> "Table":
        labels = {index: column.take(entries) for index, column in self.labels.items()}
        return replace(self, tallies=self.tallies.take(entries, axis=1), labels=labels)

    def summed_by(self, ids: Ints) -> "Table":
        """An entry for each id, without labels."""
        ids = ids.astype(np.intp, copy=False)
        return Table(np.array([np.bincount(ids, each) for each in self.tallies]), self.precision)

    def paired(self, chosen: Ints, others: Ints, columns: Sequence[Labels]) -> tuple[Floats, Floats, Ints]:
        """The tallies of `chosen` and of `others` for each combination of labels, and each chosen entry's place."""
        both = np.concatenate([chosen, others])
        groups = KeyIndex((column.take(both) for column in columns), len(both))
        own, rest = np.split(groups.ids, [len(chosen)])
        present, place = np.unique(own, return_inverse=True)
        stated, summed = (
            np.array([np.bincount(ids, each[entries], groups.size)[present] for each in self.tallies], float)
            for ids, entries in ((own, chosen), (rest, others))
        )
        return stated, summed, place


def sums_several(stated: Floats, summed: Floats) -> Bools:
    """Mask of the matches in which a total has clearly fewer rows than its parts."""
    several: Bools = (stated[ROWS] > 0) & (summed[ROWS] >= 1.5 * stated[ROWS])
    return several


def nearly_equal(stated: Floats, summed: Floats, share: float = 0.05) -> Bools:
    """Whether the exposures are within a share of each other, and whether the values are. The shape is (2, n)."""
    near: Bools = ~(np.abs(stated[1:] - summed[1:]) > share * np.abs(stated[1:]))
    return near


def _whole(values: Floats, decimals: int) -> Ints:
    """The finite figures other than 0, in units of a decimal place."""
    scaled = np.rint(np.abs(values) * 10.0**decimals)
    whole: Ints = scaled[(scaled > 0) & (scaled < 2**62)].astype(np.int64)
    return whole


def _rounding(values: Floats) -> float:
    """The last decimal place in use, or a step of 5 or more that divides every figure."""
    values = values[np.isfinite(values)]
    if (values % 1 == 0).all():
        step = float(np.gcd.reduce(_whole(values, 0)))
        return step if step >= 5 else 1.0
    return next((10.0**-d for d in range(10) if np.allclose(values.round(d), values, 1e-12, 0)), 0.0)


def _grain(values: Floats) -> float:
    """The median common divisor of neighbouring figures, and at least 0.01."""
    cents = _whole(values, 2)
    return float(np.median(np.gcd(cents, np.roll(cents, 1)))) / 100 if len(cents) else 0.01
