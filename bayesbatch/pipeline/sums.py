"""Sums by label. Streaming a file, combining files and rolling forward are all `merge`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.labels import Labels
from bayesbatch.pipeline.keys import Groups

PERIOD, STRATUM, VALUE = "period", "stratum", "value"
ROW_SPAN = 2**36
"""`first` is a row number plus a multiple of this, which puts whole files in order."""

_STANDS_FOR = {"statistic": "actual", "weight": "exposure", "full_weight": "weight"}
_REDUCERS: dict[str, tuple[np.ufunc, float]] = {"first": (np.minimum, 2**63 - 1), "largest": (np.maximum, 0)}
_LEAST_BUFFERED = 1_500_000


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
    return _merge(parts, list(parts[0].by if names is None else names))[0]


def merge_with_owners(sums: Sums, names: Sequence[str]) -> tuple[Sums, Ints]:
    """`merge`, and the entry into which each entry went."""
    merged, ids, present = _merge([sums], names)
    return merged, (np.cumsum(present) - 1)[ids]


def _merge(parts: Sequence[Sums], names: Sequence[str]) -> tuple[Sums, Ints, Bools]:
    groups = Groups((Labels.joined([part.by[name] for part in parts]) for name in names), sum(map(len, parts)))
    owners = np.split(groups.ids, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
    totals = {}
    for name, column in parts[0].totals.items():
        reducer, start = _REDUCERS.get(name, (np.add, 0))
        totals[name] = np.full(groups.size, start, column.dtype)
        for part, owner in zip(parts, owners, strict=True):
            reducer.at(totals[name], owner, part[name])
    if "squares" in totals:
        centre = mean(Sums({}, totals))
        for part, owner in zip(parts, owners, strict=True):
            np.add.at(totals["squares"], owner, part["weight"] * (mean(part) - centre[owner]) ** 2)
    present = totals["rows"] > 0
    for name in () if present.all() else totals:
        totals[name] = totals[name][present]
    by = dict(zip(names, groups.labels(np.flatnonzero(present)), strict=True))
    return Sums(by, totals), groups.ids, present


def mean(sums: Sums) -> Floats:
    """The actual total per unit of weight, or 0 where there is no weight."""
    means: Floats = np.divide(sums["actual"], sums["weight"], out=np.zeros(len(sums)), where=sums["weight"] > 0)
    return means


class RunningSums:
    """Merges parts as they arrive, so that memory follows the number of distinct labels and not of rows."""

    def __init__(self) -> None:
        self._parts: list[Sums] = []
        self._waiting = 0

    def add(self, part: Sums) -> None:
        self._parts.append(part)
        self._waiting += len(part)
        if self._waiting > max(_LEAST_BUFFERED, 2 * len(self._parts[0])):
            self.result()

    def result(self) -> Sums:
        if self._waiting or len(self._parts) > 1:
            self._parts, self._waiting = [merge(self._parts)], 0
        return self._parts[0]
