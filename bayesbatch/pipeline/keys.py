"""Grouping and matching rows by their keys, and deciding when two spellings are one key."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Ints
from bayesbatch.core.labels import Labels, composed, identity

_DENSE = 2**22
"""Up to this many combinations of keys, or a few for each row, a table of them all beats hashing."""


def group(columns: Sequence[Labels], length: int) -> tuple[Ints, Ints]:
    """Each row's group, and a row from each group. The values within a column must be distinct."""
    ids, size = np.zeros(length, np.intp), 1
    for column in columns:
        ids *= len(column.values)
        ids += column.codes
        size *= len(column.values)
        if size > min(64 * length, max(_DENSE, 3 * length)):
            ids, distinct = pd.factorize(ids)
            size = len(distinct)
    member = np.full(size, -1, np.int32)
    member[ids] = np.arange(length, dtype=np.int32)
    present = member >= 0
    if not present.all():
        ids = (np.cumsum(present) - 1)[ids]
    return ids, member[present]


def shared_groups(
    left: Sequence[Labels], right: Sequence[Labels], lengths: tuple[int, int], match_case: bool
) -> tuple[Ints, Ints, int]:
    """Number the keys of two tables alike. Also gives how many there are."""
    columns = [
        Labels.joined([Labels(side.codes, identity(side.values, match_case)) for side in pair])
        for pair in zip(left, right, strict=True)
    ]
    ids, members = group(columns, sum(lengths))
    return ids[: lengths[0]], ids[lengths[0] :], len(members)


def locate(left: Sequence[Labels], right: Sequence[Labels], lengths: tuple[int, int], match_case: bool) -> Ints:
    """For each row on the left, the row on the right that has the same keys, or -1."""
    sought, held, count = shared_groups(left, right, lengths, match_case)
    position = np.full(count, -1)
    position[held] = np.arange(len(held))
    return position[sought]


def key_columns(keys: pd.DataFrame) -> list[Labels]:
    """A frame of text keys, ready for grouping."""
    return [Labels.of(keys[name]) for name in keys]


def locate_rows(left: pd.DataFrame, right: pd.DataFrame, match_case: bool) -> Ints:
    """`locate`, for frames of text keys."""
    return locate(key_columns(left), key_columns(right), (len(left), len(right)), match_case)


def in_one_spelling(column: Labels, match_case: bool) -> tuple[Labels, list[tuple[str, str]]]:
    """A column with every key in its first spelling, and the pairs of spellings that differed in case."""
    written = composed(column.values)
    same = Labels.of(identity(written, match_case))
    if len(same.values) == len(written):
        return Labels(column.codes, written), []
    _, first = np.unique(same.codes, return_index=True)
    spelled = written.take(first)
    later = np.setdiff1d(np.arange(len(written)), first)
    pairs = zip(spelled.take(same.codes[later]).to_pylist(), written.take(later).to_pylist(), strict=True)
    return Labels(same.codes[column.codes], spelled), [pair for pair in pairs if pair[0] != pair[1]]
