"""Parses numbers stored as text, and tells which decimal mark they use."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.labels import Labels, as_numpy, raw_bytes
from bayesbatch.core.table import Numbers
from bayesbatch.readers.cells import Cells, trimmed

_OTHER_MARK = {".": ",", ",": "."}
SAMPLE_ROWS = 2_000
_SLIP, _MISTYPED_SHARE = r"^\D*[1-9]\d{0,2}[.,]\d+$", 0.01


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


@dataclass
class MarkVotes:
    """Counts of the cells that need a decimal point, that need a decimal comma, and that read two ways, as `1,250`."""

    point: int = 0
    comma: int = 0
    either: int = 0
    slips: int = 0
    """Those of the first two kinds that may be thousands with a digit lost or added, as `14,20` for `14,200`."""

    def add(self, columns: Iterable[Cells], rows: int | None = None) -> "MarkVotes":
        if texts := [cells.text for cells in columns if cells.text is not None and has_marks(cells)]:
            cells = pa.concat_arrays([text[: rows and rows // len(texts) + 1] for text in texts])
            distinct, counts = cells.value_counts().flatten()
            plain, counts = _plain(distinct), counts.to_numpy()
            point, comma = _fits(plain, "."), _fits(plain, ",")
            self.point += counts[point & ~comma].sum()
            self.comma += counts[comma & ~point].sum()
            self.either += counts[point & comma & as_numpy(pc.match_substring_regex(plain, "[.,]"))].sum()
            self.slips += counts[(point ^ comma) & as_numpy(pc.match_substring_regex(plain, _SLIP))].sum()
        return self

    def winner(self, usual: str | None, *, final: bool = False) -> str | None:
        """The decimal mark, or None if the cells that show it are so few that they may be slips.

        A few never overrule the format's `usual` mark. Without one, they count once all cells are in (`final`),
        if they do not look like slips or there is hardly anything for them to decide.
        """
        mark, lead = "." if self.point > self.comma else ",", abs(self.point - self.comma)
        enough = lead > 1 and lead >= _MISTYPED_SHARE * self.either
        alone = final and not usual and (lead > self.slips or self.either <= 1)
        return mark if lead and (mark == usual or enough or alone) else None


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
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # The direct cast does not always give the nearest double.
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
        if len(text) > SAMPLE_ROWS:
            _floats(text[:SAMPLE_ROWS])  # A cast is slow to fail, as it words an error for every bad cell.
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
