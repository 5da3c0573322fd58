"""Sums by label. Streaming a file, combining files and rolling forward are all `merge`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.keys import Groups
from bayesbatch.core.labels import Labels

PERIOD, STRATUM, VALUE = "period", "stratum", "value"
ROW_SPAN = 2**36
"""`first` is a row number plus a multiple of this, which puts whole files in order."""

_STANDS_FOR = {"statistic": "actual", "weight": "exposure", "full_weight": "weight"}
_REDUCERS: dict[str, tuple[np.ufunc, float]] = {"first": (np.minimum, 2**63 - 1), "largest": (np.maximum, 0)}
_ADDITION = (np.add, 0)
_LEAST_BUFFERED = 1_000_000


def key_names(count: int) -> list[str]:
    """What the key columns are called among the labels of sums."""
    return [f"key {position}" for position in range(count)]


@dataclass(frozen=True)
class Sums:
    """Entries that each stand for one or more rows.

    `totals` always has `rows`, `first`, `exposure` and `actual`. It has the family's `statistic` and its `weight`
    only where they differ from the last two. `largest` merges by maximum, and `squares`, the weighted squares about
    the entry's own mean, by the rule for pooling variances.
    """

    by: Mapping[str, Labels]
    totals: Mapping[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.totals["rows"])

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.totals[name] if name in self.totals else self[_STANDS_FOR[name]]

    def take(self, entries: Ints) -> "Sums":
        by = {name: column.take(entries) for name, column in self.by.items()}
        return Sums(by, {name: column[entries] for name, column in self.totals.items()})

    def with_totals(self, **totals: NDArray[Any]) -> "Sums":
        return Sums(self.by, {**self.totals, **totals})

    def with_labels(self, by: Mapping[str, Labels]) -> "Sums":
        return Sums({**self.by, **by}, self.totals)


def merge(parts: Sequence[Sums], names: Iterable[str] | None = None) -> Sums:
    """Add up the entries that share the named labels, or all labels. An entry must stand for at least one row."""
    return _Slots(parts, names).sums()


def merge_with_owners(sums: Sums, names: Sequence[str]) -> tuple[Sums, Ints]:
    """`merge`, and the entry into which each entry went."""
    slots = _Slots([sums], names)
    return slots.sums(), (np.cumsum(slots.totals["rows"] > 0) - 1)[slots.groups.ids]


class _Slots:
    """Totals with a slot for each group, some of which may be empty."""

    def __init__(self, parts: Sequence[Sums], names: Iterable[str] | None) -> None:
        self._names = list(parts[0].by if names is None else names)
        columns = (Labels.joined([part.by[name] for part in parts]) for name in self._names)
        self.groups = Groups(columns, sum(map(len, parts)))
        self.totals = {
            name: np.full(self.groups.size, _REDUCERS.get(name, _ADDITION)[1], column.dtype)
            for name, column in parts[0].totals.items()
        }
        owners = np.split(self.groups.ids, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
        for part, owner in zip(parts, owners, strict=True):
            self._add(part, owner)
        if "squares" in self.totals:
            centre = mean(Sums({}, self.totals))
            for part, owner in zip(parts, owners, strict=True):
                np.add.at(self.totals["squares"], owner, part["weight"] * (mean(part) - centre[owner]) ** 2)

    def take_in(self, part: Sums) -> bool:
        """Add a part in place, if that can be done: when each of its entries already has a slot."""
        if (
            "squares" in self.totals
            or (owner := self.groups.find([part.by[name] for name in self._names], len(part))) is None
        ):
            return False
        self._add(part, owner)
        return True

    def sums(self) -> Sums:
        present = np.flatnonzero(self.totals["rows"])
        totals = {
            name: column if len(present) == len(column) else column[present] for name, column in self.totals.items()
        }
        return Sums(dict(zip(self._names, self.groups.labels(present), strict=True)), totals)

    def _add(self, part: Sums, owner: Ints) -> None:
        for name, column in self.totals.items():
            _REDUCERS.get(name, _ADDITION)[0].at(column, owner, part[name])


def mean(sums: Sums) -> Floats:
    """The actual total per unit of weight, or 0 where there is no weight."""
    means: Floats = np.divide(sums["actual"], sums["weight"], out=np.zeros(len(sums)), where=sums["weight"] > 0)
    return means


class RunningSums:
    """Merges parts as they arrive, so that memory follows the number of distinct labels and not of rows."""

    def __init__(self) -> None:
        self._merged: _Slots | None = None
        self._waiting: list[Sums] = []
        self._result: Sums | None = None

    def add(self, part: Sums) -> None:
        self._result = None
        if self._merged and not self._waiting and self._merged.take_in(part):
            return
        self._waiting.append(part)
        if sum(map(len, self._waiting)) > max(_LEAST_BUFFERED, self._merged.groups.size if self._merged else 0):
            self._merge()

    def result(self) -> Sums:
        if self._result is None:
            self._result = (self._merged if self._merged and not self._waiting else self._merge()).sums()
        return self._result

    def _merge(self) -> _Slots:
        parts = [*([self._merged.sums()] if self._merged else []), *self._waiting]
        self._merged, self._waiting = None, []
        self._merged = _Slots(parts, None)
        return self._merged
