"""Chooses the digits shown for each column of numbers, in the workbook, the report and the terminal."""

import math
import re
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal, localcontext

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats
from bayesbatch.core.columns import declared

_SAMPLE = 500
_SIGNIFICANT = 4
_MOST_DECIMALS = 10
_SHARES = ("coverage", "actual_to_predicted")


@dataclass(frozen=True)
class NumberStyle:
    """Fixed decimals, a percentage, or an exponent. A positive figure below `tiny` always takes an exponent."""

    decimals: int
    exponent: bool = False
    percent: bool = False
    tiny: float = 0.0

    @property
    def code(self) -> str:
        """The spreadsheet number format."""
        digits = f"0.{'0' * self.decimals}".rstrip(".")
        if self.exponent:
            return f"{digits}E+00"
        fixed = f"#,##{digits}{'%' * self.percent}"
        return f"[=0]{fixed};[<{np.format_float_positional(self.tiny)}]0.00E+00;{fixed}" if self.tiny else fixed

    def text(self, number: float) -> str:
        """A figure as a spreadsheet shows it, which rounds its first 15 digits and takes halves away from zero."""
        if not math.isfinite(number):
            return "" if math.isnan(number) else str(number)
        if self.exponent or 0 < number < self.tiny:
            form = f".{self.decimals if self.exponent else 2}E"
        else:
            form = f"z,.{self.decimals}{'%' if self.percent else 'f'}"
        with localcontext(rounding=ROUND_HALF_UP):
            digits, _, power = format(Decimal(f"{number:.15g}"), form).partition("E")
        return f"{digits}E{int(power) if number else 0:+03}" if power else digits

    def showing(self, values: Floats) -> "NumberStyle":
        """This style, with an exponent for positive values that would round to zero, unless some are negative."""
        tiny = float(f"1e-{self.decimals + 2 * self.percent}")
        needed = not (self.exponent or (values < 0).any()) and ((values > 0) & (values < tiny)).any()
        return replace(self, tiny=tiny if needed else 0.0)


_EXPONENT = NumberStyle(_SIGNIFICANT - 1, exponent=True)


def floats(table: pd.DataFrame, name: str) -> Floats:
    """A column of numbers, all blank if the table lacks it."""
    if name not in table:
        return np.full(len(table), np.nan)
    return table[name].to_numpy(dtype=np.float64, na_value=np.nan)


def common_value(table: pd.DataFrame, name: str) -> float | None:
    """The figure that every row has in a column, to within rounding, or None if they differ or one is blank."""
    values = floats(table, name)
    return float(values[0]) if len(values) and np.allclose(values, values[0], rtol=1e-12, atol=0) else None


def in_words(number: float, *, percent: bool = False, digits: int = _SIGNIFICANT) -> str:
    """A figure for a sentence, rounded as tables round it, and with no trailing zeros."""
    size = abs(number) * (100 if percent else 1)
    decimals = _decimals(np.array([size]), digits - percent) if 0 < size < math.inf else 0
    if decimals > _MOST_DECIMALS + digits or size >= 1e15:
        return _EXPONENT.text(number)
    return re.sub(
        r"\.?0+(?=%?$)" if decimals > 0 else "$", "", NumberStyle(max(decimals, 0), percent=percent).text(number)
    )


def estimate_style(table: pd.DataFrame, *, percent: bool = False) -> NumberStyle | None:
    """The style of figures in the estimate's units, or None if no estimate is finite and other than 0.

    It shows four digits of the median estimate (three, as a percentage), two of the median sd, and three of the
    smallest estimate if that takes only a few more places.
    """
    unit = 100 if percent else 1
    if not len(sizes := _sizes(floats(table, "estimate") * unit)):
        return None
    decimals = _decimals(sizes, _SIGNIFICANT - percent)
    if decimals > _MOST_DECIMALS or sizes.max() >= 1e15:
        return _EXPONENT
    if not (floats(table, "estimate") < 0).any():
        decimals = min(max(decimals, _decimals(sizes.min(keepdims=True), 3)), decimals + 2)
    if len(errors := _sizes(floats(table, "sd") * unit)):
        decimals = max(decimals, _decimals(errors, 2))
    return NumberStyle(min(max(decimals, 0), _MOST_DECIMALS), percent=percent)


def number_styles(table: pd.DataFrame, quantity: NumberStyle | None = None, least: int = 0) -> dict[str, NumberStyle]:
    """A style for each column of numbers. Those in the estimate's units share `quantity`, so that they line up.

    Other columns with fractions show at least `least` decimals.
    """
    styles, quantity = {}, quantity or estimate_style(table)
    for name in map(str, table.select_dtypes("number")):
        column, values = declared(name), floats(table, name)
        scale = column.scale if column else "size"
        if scale == "share" or name in _SHARES:
            styles[name] = NumberStyle(1, percent=True)
        elif name == "relativity" and "estimate" in table:
            styles[name] = NumberStyle(2).showing(values)
        elif name.startswith("predicted"):
            # The lower end of a total is often next to nothing, which needs no exponent.
            styles[name] = _by_size(values, least)
        else:
            styles[name] = (quantity if scale == "quantity" and quantity else _by_size(values, least)).showing(values)
    return styles


def _sizes(values: Floats) -> Floats:
    """A sample of the magnitudes that are neither blank, zero nor infinite."""
    sizes: Floats = np.abs(values[np.isfinite(values) & (values != 0)])
    return sizes[:: len(sizes) // _SAMPLE + 1]


def _decimals(sizes: Floats, significant: int) -> int:
    """The decimal places that show so many significant digits of the median size."""
    return significant - 1 - math.floor(math.log10(np.sort(sizes)[(len(sizes) - 1) // 2]))


def _by_size(values: Floats, least: int) -> NumberStyle:
    """A style with four significant digits of the median value, or no decimals if every value is whole."""
    if not len(sizes := _sizes(values)):
        return NumberStyle(0)
    decimals = _decimals(sizes, _SIGNIFICANT)
    if decimals > _MOST_DECIMALS or sizes.max() >= 1e15:
        return _EXPONENT
    if np.array_equal(values, values.round(), equal_nan=True):
        return NumberStyle(0)
    if decimals > 0 and sizes.max() * 10.0**decimals > 1e12:
        return _EXPONENT
    return NumberStyle(max(decimals, least, 0))
