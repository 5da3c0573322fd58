"""Dictionary-encodes a column of keys, block after block, with the same codes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bayesbatch.core.arrays import Ints
from bayesbatch.core.labels import TEXT, Labels, raw_bytes
from bayesbatch.readers.cells import Cells, trimmed

_LEAST_HASHED, _MOST_WORDS = 30_000, 4
"""Arrow is quicker for fewer keys than this, and for longer ones."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


class Vocabulary:
    """Keeps a column's dictionary between blocks, while it is no longer than the longest block.

    A long shuffled file repeats its keys in every block. Its blocks then share one array of values, and whatever
    has been worked out for that array need not be worked out again.
    """

    def __init__(self) -> None:
        self._typed = pa.array([], TEXT)
        self._last = Labels.of(self._typed)
        self._table: _HashTable | None = None
        self._room = 0

    def labels(self, cells: Cells) -> Labels:
        if cells.text is None or cells.numbers is not None:
            return cells.labels()
        text = cells.text.fill_null("") if cells.text.null_count else cells.text
        self._room = max(self._room, len(text))
        if not 0 < len(self._typed) <= self._room:
            fresh = Labels.of(text)
            self._typed, self._last, self._table = fresh.values, Labels(fresh.codes, trimmed(fresh.values)), None
            return self._last
        codes = self._codes(text)
        if codes.min(initial=0) < 0:
            new = Labels.of(text.take(unknown := np.flatnonzero(codes < 0)))
            codes[unknown] = new.codes + len(self._typed)
            self._typed, self._table = pa.concat_arrays([self._typed, new.values]), None
            self._last = Labels(codes, pa.concat_arrays([self._last.values, trimmed(new.values)]))
        return self._last.with_codes(codes)

    def _codes(self, text: pa.Array) -> Ints:
        """Each cell's position in the dictionary, or -1."""
        if len(self._typed) < _LEAST_HASHED or pc.max(pc.binary_length(self._typed)).as_py() > 8 * _MOST_WORDS:
            return _positions(text, self._typed)
        self._table = self._table or _HashTable(self._typed)
        return self._table.positions(text)


class _HashTable:
    """Finds short keys as `pc.index_in` does, but is built once, whereas Arrow builds its table at every call.

    A key is a few 64-bit words. Each slot holds one key, and Arrow looks among the few that found theirs taken.
    """

    def __init__(self, keys: pa.Array) -> None:
        self._lengths = _offsets(keys)[1].astype(np.int8)
        self._words = _words(keys, -(-int(self._lengths.max()) // 8))
        bits, positions = (8 * len(keys)).bit_length(), np.arange(len(keys), dtype=np.int32)
        self._shift, self._slots = np.uint64(64 - bits), np.zeros(2**bits, np.int32)
        self._slots[slots := self._hashes(self._words)] = positions
        self._displaced = np.append(positions[self._slots[slots] != positions], np.int32(-1))
        self._displaced_keys = keys.take(self._displaced[:-1])

    def positions(self, text: pa.Array) -> Ints:
        words = _words(text, len(self._words))
        found = self._slots.take(self._hashes(words))
        differs = self._lengths.take(found) != _offsets(text)[1]
        for own, theirs in zip(self._words, words, strict=True):
            differs |= own.take(found) != theirs
        missed = np.flatnonzero(differs)
        found[missed] = self._displaced[_positions(text.take(missed), self._displaced_keys)]
        return found

    def _hashes(self, words: list[NDArray[np.uint64]]) -> Ints:
        mixed = np.zeros(len(words[0]), np.uint64)
        for word in words:
            mixed ^= word
            mixed *= _MIXER
            mixed ^= mixed >> np.uint64(32)
        mixed *= _MIXER
        mixed >>= self._shift
        return mixed.view(np.int64)


def _positions(text: pa.Array, keys: pa.Array) -> Ints:
    found = pc.index_in(text, keys)
    positions: Ints = found.fill_null(-1).to_numpy().copy() if found.null_count else found.to_numpy()
    return positions


def _offsets(text: pa.Array) -> tuple[Ints, Ints]:
    """Where each cell starts in `raw_bytes(text)`, and its length."""
    ends = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)
    return ends[:-1] - ends[0], np.diff(ends)


def _words(text: pa.Array, count: int) -> list[NDArray[np.uint64]]:
    """The first `count` words of eight bytes of each cell, with zeros past its end."""
    data, (starts, lengths) = raw_bytes(text) + bytes(8 * count), _offsets(text)
    from_each_byte = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    return [from_each_byte[starts + at] & _FIRST_BYTES.take(lengths - at, mode="clip") for at in range(0, 8 * count, 8)]
