"""Columns of keys, held as a code for each row and the distinct values that the codes stand for."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Ints

TEXT = pa.large_string()
TOTAL_LABEL = r"(?i)(^|[^\pL\pN]+)((grand|sub)[ -]?)?totals?\s*:?\s*$"
"""How the label of a total row ends."""
TOTAL_WORD = b"total"


def as_numpy(array: pa.Array) -> Bools:
    """An Arrow condition as a mask, in which unknown is false."""
    mask: Bools = array.fill_null(False).to_numpy(zero_copy_only=False)
    return mask


def raw_bytes(text: pa.Array) -> bytes:
    """All of a column's text, end to end. Searching this is far quicker than searching each cell."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return b""
    ends = np.frombuffer(offsets, np.int64 if text.type == TEXT else np.int32, len(text) + 1 + text.offset)
    return bytes(memoryview(data)[ends[text.offset] : ends[-1]])


def mentions(data: bytes, word: bytes) -> bool:
    """Whether some text has a lower-case word in it, in any case."""
    lowered = np.frombuffer(data, np.uint8) | np.uint8(32)
    starts = np.flatnonzero(lowered[len(word) - 1 :] == word[-1])
    for at, letter in enumerate(word[:-1]):
        starts = starts[lowered[starts + at] == letter]
    return bool(len(starts))


@dataclass(frozen=True)
class Labels:
    """Row `i` holds `values[codes[i]]`. Blank text is empty. Values may repeat, or belong to no row."""

    codes: Ints
    values: pa.Array
    _answers: dict[str, Bools] = field(default_factory=dict, repr=False, compare=False)
    """Which of the values have met each test so far. Columns made by `with_codes` share this."""

    @classmethod
    def of(cls, column: pa.Array | pd.Series | Sequence[str]) -> "Labels":
        """Encode a column that has no nulls."""
        array = column if isinstance(column, pa.Array) else pa.array(column, TEXT)
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        encoded = array.dictionary_encode()
        return cls(encoded.indices.to_numpy(), encoded.dictionary)

    @classmethod
    def joined(cls, parts: Sequence["Labels"]) -> "Labels":
        """Columns end to end, with each value held once, in order of first appearance."""
        shared = {id(part.values): part.values for part in parts}  # Blocks of one file mostly share their values.
        every = cls.of(pa.concat_arrays(list(shared.values())))
        starts = dict(zip(shared, accumulate(map(len, shared.values()), initial=0), strict=False))
        codes = [every.codes[starts[id(part.values)] :].take(part.codes) for part in parts]
        return cls(codes[0] if len(codes) == 1 else np.concatenate(codes), every.values)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        return str(self.values[self.codes[row]].as_py())

    def take(self, rows: Ints | Bools) -> "Labels":
        return self.with_codes(self.codes[rows])

    def with_codes(self, codes: Ints) -> "Labels":
        """A column of other rows that shares these values, and the tests already made on them."""
        return Labels(codes, self.values, self._answers)

    def series(self) -> pd.Series:
        """The column as pandas text."""
        return pd.Series(pd.array(self.values.take(self.codes), dtype="str"), copy=False)

    def blank(self) -> Bools:
        return self._where("", lambda: as_numpy(pc.equal(pc.binary_length(self.values), 0)))

    def matching(self, pattern: str, word: bytes = b"") -> Bools:
        """The rows that match a pattern. Naming a word that it needs saves a search of text that lacks it."""

        def search() -> Bools:
            if word and not mentions(raw_bytes(self.values), word):
                return np.zeros(len(self.values), bool)
            return as_numpy(pc.match_substring_regex(self.values, pattern))

        return self._where(pattern, search)

    def labelled_total(self) -> Bools:
        """The rows that are, or end in, the label of a total row."""
        return self.matching(TOTAL_LABEL, TOTAL_WORD)

    def _where(self, name: str, test: Callable[[], Bools]) -> Bools:
        """The rows whose value meets a test on `values`."""
        if (meets := self._answers.get(name)) is None:
            meets = self._answers[name] = test()
        return meets[self.codes] if meets.any() else np.zeros(len(self), bool)


def composed(text: pa.Array, form: Literal["NFC", "NFKC"] = "NFC") -> pa.Array:
    """Text in one of Unicode's composed forms, with spaces that look ordinary made ordinary."""
    if raw_bytes(text).isascii():
        return text
    return pa.array([unicodedata.normalize(form, each).replace("\xa0", " ") for each in text.to_pylist()], TEXT)


def identity(text: pa.Array, match_case: bool) -> pa.Array:
    """Text in the form in which keys are compared: full-width letters are plain ones, and case is optional."""
    text = composed(text, "NFKC")
    return text if match_case else pc.utf8_lower(text)
