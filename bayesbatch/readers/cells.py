"""A column of cells as a file holds them, before they are parsed as keys or numbers."""

import datetime
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.labels import TEXT, Labels, as_numpy

_SPACES = "\0 \t\r\n\x0b\x0c\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_EXACT_INTEGERS = 2**53


def trimmed(text: pa.Array) -> pa.Array:
    """Text without the spaces around it, visible or not."""
    return pc.utf8_trim(text, _SPACES)


def cell_text(value: object) -> str:
    """One cell as text: the number 7 is `7`, and a date is `2024-03-01`."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, str):
        return value.strip(_SPACES).encode(errors="replace").decode()
    if isinstance(value, float | np.floating):
        return str(int(value)) if value.is_integer() else "" if math.isnan(value) else f"{value:.15g}"
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(
            ".000000"
        )
    if isinstance(value, Decimal):
        return "" if value.is_nan() else re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", f"{value:f}")
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else value.hex()
    return str(value)


@dataclass(frozen=True)
class Cells:
    """A column as two arrays, one of its numbers and one of its text. Each is null elsewhere, or None if empty.

    Dates, truth values and errors are text.
    """

    length: int
    numbers: pa.Array | None = None
    text: pa.Array | None = None

    @classmethod
    def of_objects(cls, values: Sequence[object]) -> "Cells":
        # Arrow's own inference would read a 3 that follows a date as 4 January 1970.
        kinds = set(map(type, values)) - {type(None)}
        if kinds <= {float}:
            return cls(len(values), numbers=pa.array(values, pa.float64(), from_pandas=True) if kinds else None)
        if kinds == {str}:
            return cls(len(values), text=pa.array(values, TEXT))
        numbers = [value if type(value) is float else None for value in values]
        if kinds - {float, str}:
            numbers = [_as_number(value) for value in values]
            spelled = {value: cell_text(value) for value in values if type(value) is datetime.date}
            values = [
                None if number is not None else spelled[value] if type(value) is datetime.date else cell_text(value)
                for value, number in zip(values, numbers, strict=True)
            ]
        text = [value if type(value) is str else None for value in values]
        return cls(len(values), pa.array(numbers, pa.float64(), from_pandas=True), pa.array(text, TEXT))

    @classmethod
    def of_arrow(cls, column: pa.Array | pa.ChunkedArray) -> "Cells":
        array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if pa.types.is_dictionary(array.type):
            values = cls.of_arrow(array.dictionary)
            return cls(
                len(array),
                *(None if part is None else part.take(array.indices) for part in (values.numbers, values.text)),
            )
        if pa.types.is_decimal(array.type):
            narrow = array.type.bit_width < 128  # Arrow cannot yet group these.
            return cls(len(array), numbers=array.cast(pa.decimal128(38, array.type.scale)) if narrow else array)
        if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
            return cls(len(array), numbers=array)
        if array.type in (pa.string(), TEXT, pa.string_view()):
            return cls(len(array), text=array.cast(TEXT))
        if pa.types.is_temporal(array.type) or array.type in (pa.bool_(), pa.binary(), pa.large_binary()):
            encoded = array.dictionary_encode()
            try:
                spelled = pa.array(map(cell_text, encoded.dictionary.to_pylist()), TEXT)
            except (OverflowError, ValueError):  # Python has no date after 9999, which databases use for "never".
                spelled = pc.replace_substring_regex(encoded.dictionary.cast(TEXT), r" 00:00:00(\.0+)?Z?$", "")
            return cls(len(array), text=spelled.take(encoded.indices))
        return cls.of_objects(array.to_pylist())

    def labels(self) -> Labels:
        """The column as keys."""
        written = None if self.text is None else Labels.of(self.text.fill_null(""))
        if written is not None:
            written = Labels(written.codes, trimmed(written.values))
        if self.numbers is None:
            return written or Labels(np.zeros(self.length, np.int32), pa.array([""], TEXT))
        encoded = self.numbers.dictionary_encode(null_encoding="encode")
        codes, spelled = encoded.indices.to_numpy(), _spelled(encoded.dictionary)
        if written is None:
            return Labels(codes, spelled)
        codes = np.where(as_numpy(self.numbers.is_valid()), codes + len(written.values), written.codes)
        return Labels(codes, pa.concat_arrays([written.values, spelled]))

    def filled(self) -> Bools:
        """The cells that are not blank."""
        filled = np.zeros(self.length, bool)
        if self.numbers is not None:
            filled |= ~as_numpy(self.numbers.is_null(nan_is_null=True))
        if self.text is not None:
            filled |= as_numpy(pc.not_equal(trimmed(self.text), ""))
        return filled

    def take(self, rows: Ints) -> "Cells":
        return Cells(len(rows), *(None if part is None else part.take(rows) for part in (self.numbers, self.text)))


def _as_number(value: object) -> float | None:
    """A cell's number. One that is too long for a double stays text, so that it survives as a key."""
    if isinstance(value, bool):
        return None
    if isinstance(value, int | np.integer):
        return float(value) if abs(int(value)) <= _EXACT_INTEGERS else None
    if isinstance(value, Decimal):
        return float(value) if len(cell_text(value).strip("-0.").replace(".", "")) <= 15 and value.is_finite() else None
    return float(value) if isinstance(value, float | np.floating) else None


def _spelled(distinct: pa.Array) -> pa.Array:
    """`cell_text` of each number. Arrow spells the short ones alike, and far sooner."""
    if pa.types.is_integer(distinct.type):
        return distinct.cast(TEXT).fill_null("")
    text = (distinct if pa.types.is_decimal(distinct.type) else distinct.cast(pa.float64())).cast(TEXT).fill_null("")
    odd = pc.or_(pc.greater(pc.binary_length(text), 15), pc.match_substring_regex(text, r"[a-zE]|^-0$|0\.0000|\..*0$"))
    return pc.replace_with_mask(text, odd, pa.array(map(cell_text, distinct.filter(odd).to_pylist()), TEXT))
