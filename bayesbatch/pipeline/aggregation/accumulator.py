"""Sums by label while rows stream past, in Arrow and NumPy. `combining` turns them into Experience."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbatch.core.arrays import Ints
from bayesbatch.core.experience import Columns, add_sums, empty_sums, sum_named
from bayesbatch.core.keys import KeyIndex
from bayesbatch.core.labels import Labels

_LEAST_BUFFERED = 1_000_000


def key_names(count: int) -> list[str]:
    """What the key columns are called among the labels of sums."""
    return [f"key {position}" for position in range(count)]


@dataclass(frozen=True)
class Sums:
    """Entries that each stand for one or more rows: their labels, and the sums that `Experience` describes."""

    by: Mapping[str, Labels]
    totals: Columns

    def __len__(self) -> int:
        return len(self.totals["rows"])

    def __getitem__(self, name: str) -> NDArray[Any]:
        return sum_named(self.totals, name)

    def take(self, entries: Ints) -> "Sums":
        by = {name: column.take(entries) for name, column in self.by.items()}
        return Sums(by, {name: column[entries] for name, column in self.totals.items()})

    def with_labels(self, by: Mapping[str, Labels]) -> "Sums":
        return Sums({**self.by, **by}, self.totals)


def merge(parts: Sequence[Sums], names: Iterable[str] | None = None) -> Sums:
    """Add up the entries that share the named labels, or all labels. An entry must stand for at least one row."""
    return _Slots(parts, names).sums()


class _Slots:
    """Totals with a slot for each group, some of which may be empty."""

    def __init__(self, parts: Sequence[Sums], names: Iterable[str] | None) -> None:
        self._names = list(parts[0].by if names is None else names)
        columns = (Labels.joined([part.by[name] for part in parts]) for name in self._names)
        self.groups = KeyIndex(columns, sum(map(len, parts)))
        self.totals = empty_sums(parts[0].totals, self.groups.size)
        owners = np.split(self.groups.ids, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
        self._queued = [(part.totals, owner) for part, owner in zip(parts, owners, strict=True)]
        self._add_queued()

    def take_in(self, part: Sums) -> bool:
        """Add a part in place if each of its entries already has a slot, and say whether that was so."""
        owner = self.groups.find([part.by[name] for name in self._names], len(part))
        if owner is None:
            return False
        self._queued.append((part.totals, owner))
        if sum(len(each) for _, each in self._queued) > _LEAST_BUFFERED:
            self._add_queued()
        return True

    def _add_queued(self) -> None:
        # One column at a time stays in the processor's cache, where all of them do not. Squares need their means.
        for totals in (
            [self.totals] if "squares" in self.totals else ({name: each} for name, each in self.totals.items())
        ):
            for part, owner in self._queued:
                add_sums(totals, part, owner)
        self._queued.clear()

    def sums(self) -> Sums:
        self._add_queued()
        present = np.flatnonzero(self.totals["rows"])
        totals = {
            name: column if len(present) == len(column) else column[present] for name, column in self.totals.items()
        }
        return Sums(dict(zip(self._names, self.groups.labels(present), strict=True)), totals)


class RunningSums:
    """Merges parts as they arrive, so that memory follows the number of distinct labels and not of rows."""

    def __init__(self) -> None:
        self._merged: _Slots | None = None
        self._waiting: list[Sums] = []
        self._waiting_entries = 0
        self._result: Sums | None = None

    def add(self, part: Sums) -> None:
        if not len(part) and (self._merged or self._waiting):
            return
        self._result = None
        if self._merged and not self._waiting and self._merged.take_in(part):
            return
        self._waiting.append(part)
        self._waiting_entries += len(part)
        if self._waiting_entries > max(_LEAST_BUFFERED, self._merged.groups.size if self._merged else 0):
            self._merge()

    def result(self) -> Sums:
        if self._result is None:
            self._result = (self._merged if self._merged and not self._waiting else self._merge()).sums()
        return self._result

    def _merge(self) -> _Slots:
        parts = [*([self._merged.sums()] if self._merged else []), *self._waiting]
        self._merged, self._waiting, self._waiting_entries = None, [], 0
        self._merged = _Slots(parts, None)
        return self._merged
