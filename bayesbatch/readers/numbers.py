"""Parses numbers stored as text, and tells which decimal mark they use."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.labels import Labels, as_numpy, raw_bytes
from bayesbatch.core.table import Numbers
from bayesbatch.readers.cells import Cells, trimmed

_OTHER_MARK = {".": ",", ",": "."}
_SAMPLE = 2_000


def _pattern(mark: str) -> str:
    other = _OTHER_MARK[mark]
    thousands = "|".join(rf"([{gap}]\d{{3}})+" for gap in (other, " ", "'’"))
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands})|[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}})"
    size = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+| ?%)?"
    return rf"^([+-]? ?{size}|\( ?{size} ?\)|[+-]?(?i:inf))$"


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER_MARK}


def _plain(text: pa.Array) -> pa.Array:
    """Text with its currency sign removed, and its spaces and minus sign made the keyboard's."""
    text = trimmed(text)
    data = raw_bytes(text)
    if data.isascii() and b"$" not in data:
        return text
    text = pc.replace_substring_regex(text, "[\xa0\u2009\u202f]", " ")
    text = pc.replace_substring(text, "\u2212", "-")
    return pc.replace_substring_regex(text, r"^([(+-]?) *\p{Sc} *| *\p{Sc}(\)?)$", r"\1\2")


def _fits(plain: pa.Array, mark: str) -> Bools:
    return as_numpy(pc.match_substring_regex(plain, _PATTERNS[mark]))


def has_marks(cells: Cells) -> bool:
    """Whether the decimal mark could matter to a column."""
    data = b"" if cells.text is None else raw_bytes(cells.text)
    return b"." in data or b"," in data


def evident_mark(columns: Iterable[Cells]) -> str | None:
    """The decimal mark that most of the unambiguous cells use, or None if there is no majority."""
    texts = [cells.text for cells in columns if cells.text is not None and has_marks(cells)]
    for rows in (_SAMPLE, None):
        lead = 0
        for text in texts:
            plain = _plain(text[:rows].unique())
            lead += int(_fits(plain, ".").sum()) - int(_fits(plain, ",").sum())
        if lead:
            return "." if lead > 0 else ","
    return None


def depends_on_mark(cells: Cells) -> Bools:
    """The cells that are numbers with a point or a comma in them."""
    if cells.text is None:
        return np.zeros(cells.length, bool)
    plain = _plain(cells.text)
    return as_numpy(pc.match_substring_regex(plain, "[.,]")) & (_fits(plain, ".") | _fits(plain, ","))


def parse_numbers(cells: Cells, mark: str, *, logical: bool = False) -> Numbers:
    """A column as numbers. With `logical`, TRUE is 1 and FALSE is 0."""
    stored = None if cells.numbers is None else _floats(cells.numbers)
    if cells.text is None:
        return Numbers(np.full(cells.length, np.nan) if stored is None else stored)
    values = _parse_bare(cells.text, mark)
    typed = cells.text
    if values is None:
        distinct = cells.labels() if stored is None else Cells(cells.length, text=cells.text).labels()
        values = _parse_formatted(distinct.values, mark, logical)[distinct.codes]
        typed = _without_blanks(distinct)
    if stored is not None:
        values = np.where(np.isnan(stored), values, stored)
    return Numbers(values, typed, mark)


def _floats(array: pa.Array) -> Floats:
    values: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def _without_blanks(distinct: Labels) -> pa.Array:
    return pc.if_else(pc.equal(distinct.values, ""), None, distinct.values).take(distinct.codes)


def _parse_bare(text: pa.Array, mark: str) -> Floats | None:
    """The fast path, for a column with nothing but digits, signs, exponents and the decimal mark."""
    if mark == ",":
        if b"." in raw_bytes(text):
            return None
        text = pc.replace_substring(text, ",", ".")
    with suppress(pa.ArrowInvalid):
        _floats(text[:_SAMPLE])  # A cast is slow to fail, as it words an error for every bad cell.
        return _floats(text)
    return None


def _parse_formatted(text: pa.Array, mark: str, logical: bool) -> Floats:
    """Numbers with thousands separators, currency signs, brackets or per cent. NaN for any other text."""
    plain = _plain(text)
    digits = pc.if_else(_fits(plain, mark), plain, None)
    digits = pc.replace_substring_regex(digits, f"[{_OTHER_MARK[mark]} '’)]", "")
    for old, new in ((",", "."), ("(", "-"), ("%", "e-2")):
        digits = pc.replace_substring(digits, old, new)
    values = _floats(digits)
    if logical:
        values = np.where(
            np.isnan(values), _floats(pc.index_in(pc.utf8_upper(plain), pa.array(["FALSE", "TRUE"]))), values
        )
    return values
