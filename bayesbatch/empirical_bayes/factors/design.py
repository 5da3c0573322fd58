"""The design matrix Z, held as blocks of columns in which each row has one entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Block:
    """A factor, whose `codes` give each row's level. A block of size 1 is the intercept or, with `values`, a slope."""

    codes: Ints
    size: int
    values: Floats | None = None


def combinations(columns: Sequence[Ints], rows: int) -> tuple[Ints, Ints]:
    """Each row's number among the distinct combinations of some codes, in sorted order, and one row of each."""
    number, count = np.zeros(rows, dtype=np.intp), 1
    for codes in columns:
        size = int(codes.max()) + 1
        if count * size > 2**62:
            number, count = pd.factorize(number, sort=True)[0], rows
        number, count = number * size + codes, count * size
    _, example, number = np.unique(number, return_index=True, return_inverse=True)
    return number, example


def totals(index: Ints, values: Floats, size: int) -> Floats:
    """The sum of the values at each index from 0 to size − 1."""
    return np.bincount(index.ravel(), values.ravel(), size).astype(np.float64, copy=False)


class Part:
    """Some of Z's blocks. Rows that agree in all of them share a pattern, and work is done once for each pattern.

    `columns` and `values` have a row for each block and a column for each pattern.
    """

    def __init__(self, blocks: Sequence[Block], rows: int) -> None:
        codes = [block.codes if block.values is None else pd.factorize(block.values)[0] for block in blocks]
        self.pattern, example = combinations(codes, rows)
        *starts, self.size = accumulate((block.size for block in blocks), initial=0)
        self.slices = [slice(start, start + block.size) for start, block in zip(starts, blocks, strict=True)]
        self.columns = np.empty((len(blocks), len(example)), dtype=np.intp)
        self.values = np.ones(self.columns.shape)
        for number, block in enumerate(blocks):
            self.columns[number] = starts[number] + block.codes[example]
            if block.values is not None:
                self.values[number] = block.values[example]

    def by_pattern(self, by_row: Floats) -> Floats:
        return totals(self.pattern, by_row, self.columns.shape[1])

    def times(self, effects: Floats) -> Floats:
        by_pattern: Floats = (self.values * effects[self.columns]).sum(axis=0)
        return by_pattern[self.pattern]

    def transpose_times(self, by_row: Floats) -> Floats:
        return totals(self.columns, self.values * self.by_pattern(by_row), self.size)

    def gram(self, weight: Floats) -> Floats:
        """Z′WZ, as a dense matrix."""
        weighted, upper = self.values * self.by_pattern(weight), np.zeros((self.size, self.size))
        for number, block in enumerate(self.slices):
            index = (self.columns[number] - block.start) * self.size + self.columns[number:]
            strip = totals(index, weighted[number] * self.values[number:], upper[block].size)
            upper[block] = strip.reshape(-1, self.size)
        return upper + np.triu(upper, 1).T

    def quadratic(self, matrix: Floats) -> Floats:
        """Each row's z′Mz, for a symmetric M."""
        by_pattern = np.zeros(self.columns.shape[1])
        for number, (columns, values) in enumerate(zip(self.columns, self.values, strict=True)):
            entries = matrix.take(columns * self.size + self.columns[number:]) * self.values[number:]
            by_pattern += values * (2 * entries.sum(axis=0) - entries[0])
        return by_pattern[self.pattern]


class Design:
    """Z = [wide, narrow]. The `wide_count` blocks of most levels come first in a vector of effects.

    `slices` says where each block's effects are, in the order in which the blocks were given.
    """

    def __init__(self, blocks: Sequence[Block], wide_count: int) -> None:
        order = sorted(range(len(blocks)), key=lambda number: (-blocks[number].size, blocks[number].values is not None))
        ordered, rows = [blocks[number] for number in order], len(blocks[0].codes)
        self.wide, self.narrow = Part(ordered[:wide_count], rows), Part(ordered[wide_count:], rows)
        *starts, self.size = accumulate((block.size for block in ordered), initial=0)
        self.slices = [
            slice(start, start + blocks[number].size) for number, start in sorted(zip(order, starts, strict=True))
        ]
        # By wide block, narrow block and row: the row's place in that wide block's flattened rows of the corner.
        levels = np.array([block.codes for block in ordered[:wide_count]], dtype=np.intp)
        self._places = levels[:, None] * self.narrow.size + self.narrow.columns.take(self.narrow.pattern, axis=1)
        self._values = self.narrow.values.take(self.narrow.pattern, axis=1)

    def times(self, effects: Floats) -> Floats:
        """Z·effects: the linear predictor."""
        return self.wide.times(effects) + self.narrow.times(effects[self.wide.size :])

    def transpose_times(self, by_row: Floats) -> Floats:
        return np.concatenate([self.wide.transpose_times(by_row), self.narrow.transpose_times(by_row)])

    def cross(self, weight: Floats) -> Floats:
        """The corner of Z′WZ that has a row for each wide effect and a column for each narrow one."""
        weighted, shape = self._values * weight, (self.wide.size, self.narrow.size)
        corner = np.zeros(shape)
        for places, block in zip(self._places, self.wide.slices, strict=True):
            corner[block] = totals(places, weighted, corner[block].size).reshape(corner[block].shape)
        return corner

    def bilinear(self, matrix: Floats) -> Floats:
        """Each row's (wide entries)′·M·(narrow entries)."""
        by_row = np.zeros(len(self.wide.pattern))
        for places, block in zip(self._places, self.wide.slices, strict=True):
            by_row += np.einsum("nr,nr->r", matrix[block].take(places), self._values)
        return by_row
