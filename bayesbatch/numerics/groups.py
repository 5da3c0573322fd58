"""Sums within groups of segments, so that every peer group is fitted in the same pass over the arrays."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbatch.core.arrays import Bools, Floats, Ints

_Item = TypeVar("_Item", bound=np.generic)


@dataclass(frozen=True)
class Groups:
    """Which of `count` groups each member belongs to."""

    index: Ints
    count: int

    @classmethod
    def whole(cls, members: int) -> "Groups":
        """One group that holds everything."""
        return cls(np.zeros(members, dtype=np.intp), 1)

    @classmethod
    def by(cls, keys: pd.DataFrame) -> "Groups":
        """A group for each distinct row of keys, in order of first appearance."""
        groups = cls.whole(len(keys))
        for _, labels in keys.items():
            groups = groups.split(labels)
        return groups

    def split(self, labels: "pd.Series[Any] | Floats") -> "Groups":
        """These groups, each divided by a label. The same label in two groups makes two new groups."""
        index, distinct = pd.factorize(labels)
        if self.count > 1:
            index, pairs = pd.factorize(self.index * len(distinct) + index)
            return Groups(index, len(pairs))
        return Groups(index, len(distinct))

    def only(self, kept: Bools) -> "tuple[Groups, Ints]":
        """Some of the groups, renumbered, and the members that are in them."""
        members = np.flatnonzero(kept[self.index])
        return Groups((np.cumsum(kept) - 1)[self.index[members]], int(kept.sum())), members

    def first(self) -> Ints:
        """Each group's first member."""
        first = np.zeros(self.count, dtype=np.intp)
        if self.count > 1:
            first[:] = len(self.index)
            np.minimum.at(first, self.index, np.arange(len(self.index)))
        return first

    def each(self, values: NDArray[_Item]) -> NDArray[_Item]:
        """Each member's entry of an array by group. A single entry stands for all, and is left to broadcast."""
        return values if len(values) == 1 else values[self.index]

    def total(self, values: Floats | Bools) -> Floats:
        """Each group's sum."""
        if self.count == 1:
            return np.array([values.sum()], dtype=np.float64)
        return np.bincount(self.index, values, self.count).astype(np.float64, copy=False)

    def mean(self, values: Floats, weights: Floats) -> Floats:
        """Each group's weighted mean, or 0 where it has no weight."""
        return quotient(self.total(weights * values), self.total(weights))

    def largest(self, values: Floats) -> Floats:
        """Each group's maximum."""
        if self.count == 1:
            return np.array([values.max()])
        largest = np.full(self.count, -np.inf)
        np.maximum.at(largest, self.index, values)
        return largest


def quotient(top: Floats | float, bottom: Floats, otherwise: float = 0.0) -> Floats:
    """top / bottom, with `otherwise` wherever the bottom is not positive."""
    if bottom.ndim and bottom.min(initial=1) > 0:
        return np.divide(top, bottom, dtype=np.float64)
    result = np.full(np.broadcast_shapes(np.shape(top), bottom.shape), otherwise, dtype=np.float64)
    return np.divide(top, bottom, out=result, where=bottom > 0)
