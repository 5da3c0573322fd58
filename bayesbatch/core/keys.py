"""Grouping and matching rows by their keys, and deciding when two spellings are one key."""

from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesbatch.core.arrays import Ints
from bayesbatch.core.labels import Labels, composed, identity, raw_bytes

_DENSE = 2**20
"""Up to this many combinations of keys, or about one for each row, a table of them all beats hashing."""
_SLIPS = [
    (r"^0+(\d+)$", r"\1"),  # leading zeros
    (r"^(\d+)\.0+$", r"\1"),  # a code saved as a decimal
    (r"""[\x{300}-\x{36f}'’"]|^[\s.,;:]+|[\s.,;:*]+$""", ""),  # accents, quotes and outer punctuation
    (r"(\pL)[\s.,_–-]+([\pL\pN])", r"\1\2"),  # gaps after a word, but not the minus of AA-
]


class KeyIndex:
    """Numbers each row's combination of labels: `ids` are below `size`, and some numbers may be unused."""

    def __init__(self, columns: Iterable[Labels], length: int) -> None:
        """The values within a column must be distinct."""
        self.ids: Ints = np.zeros(length, np.intp)
        self.size = 1
        self._steps: list[tuple[pa.Array, Ints | None]] = []
        for column in columns:
            self.ids *= len(column.values)
            self.ids += column.codes
            self.size *= len(column.values)
            distinct = None
            if self.size > min(64 * length, max(_DENSE, 2 * length)):
                self.ids, distinct = pd.factorize(self.ids)
                self.size = len(distinct)
            self._steps.append((column.values, distinct))

    def find(self, columns: Sequence[Labels], length: int) -> Ints | None:
        """The group numbers of further rows, or None if they have a new label or regrouping would be quicker."""
        ids = np.zeros(length, np.intp)
        for column, (values, distinct) in zip(columns, self._steps, strict=True):
            if distinct is not None:
                return None
            codes = column.codes
            if not column.values.equals(values):
                if len(values) > length or (positions := pc.index_in(column.values, values)).null_count:
                    return None
                codes = positions.to_numpy().take(codes)
            ids *= len(values)
            ids += codes
        return ids

    def labels(self, groups: Ints) -> list[Labels]:
        """The labels that some group numbers stand for."""
        columns = []
        for values, distinct in reversed(self._steps):
            groups = groups if distinct is None else distinct[groups]
            groups, codes = np.divmod(groups, max(len(values), 1))
            columns.append(Labels(codes.astype(np.int32), values))
        return columns[::-1]


def shared_groups(
    left: Sequence[Labels], right: Sequence[Labels], lengths: tuple[int, int], match_case: bool
) -> tuple[Ints, Ints, int]:
    """Group numbers for the left rows and the right rows, equal where their keys are, and a bound on them."""
    columns = [
        Labels.joined([Labels(side.codes, identity(side.values, match_case)) for side in pair])
        for pair in zip(left, right, strict=True)
    ]
    groups = KeyIndex(columns, sum(lengths))
    return groups.ids[: lengths[0]], groups.ids[lengths[0] :], groups.size


def locate(left: Sequence[Labels], right: Sequence[Labels], lengths: tuple[int, int], match_case: bool) -> Ints:
    """For each row on the left, the row on the right that has the same keys, or -1."""
    sought, held, count = shared_groups(left, right, lengths, match_case)
    position = np.full(count, -1)
    position[held] = np.arange(len(held))
    return position[sought]


def blank_patterns(columns: Sequence[Labels], length: int) -> Ints:
    """For each row, a number whose bit `i` is set if column `i` is filled."""
    return sum((~column.blank() << at for at, column in enumerate(columns)), np.zeros(length, int))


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
    spelled, pairs = _later_spellings(written, same)
    return Labels(same.codes[column.codes], spelled), [
        (first, later) for first, later in pairs if normalize("NFKC", first) != normalize("NFKC", later)
    ]


def near_duplicates(keys: pa.Array) -> list[tuple[str, str]]:
    """Pairs of a column's distinct keys that differ only in punctuation, spacing, accents or leading zeros.

    Such keys stay apart, but are probably one: `North` and `North.`, or `02134` and `2134`.
    """
    if raw_bytes(keys).isalnum() and not pc.any(pc.starts_with(keys, "0")).as_py():
        return []
    plain = pc.utf8_normalize(keys, "NFKD")
    for pattern, replacement in _SLIPS:
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    return _later_spellings(keys, Labels.of(plain))[1]


def _later_spellings(spellings: pa.Array, same: Labels) -> tuple[pa.Array, list[tuple[str, str]]]:
    """The first spelling of each of `same`'s values, and each later spelling paired with that first one."""
    _, first = np.unique(same.codes, return_index=True)
    spelled, later = spellings.take(first), np.delete(np.arange(len(spellings)), first)
    pairs = zip(spelled.take(same.codes[later]).to_pylist(), spellings.take(later).to_pylist(), strict=True)
    return spelled, list(pairs)
