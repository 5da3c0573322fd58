"""Chooses the digits shown for each column of numbers, in the workbook and the report."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats
from bayesbatch.core.columns import declared

_SAMPLE = 500
_SIGNIFICANT = 4
_MOST_DECIMALS = 8
_SHARES = ("coverage",)


@dataclass(frozen=True)
class NumberStyle:
    """Fixed decimals, or an exponent. In a fixed column, a positive figure below `tiny` takes an exponent too."""

    decimals: int
    exponent: bool = False
    percent: bool = False
    tiny: float = 0.0

    @property
    def code(self) -> str:
        """The spreadsheet number format."""
        digits = f"0.{'0' * self.decimals}".rstrip(".")
        if self.exponent or self.percent:
            return digits + ("%" if self.percent else "E+00")
        fixed = f"#,##{digits}"
        return f"[=0]{fixed};[<{self.tiny:.{self.decimals + 1}f}]0.00E+00;{fixed}" if self.tiny else fixed

    def text(self, number: float) -> str:
        """A figure as the number format shows it."""
        if math.isnan(number):
            return ""
        if self.exponent or self.percent:
            return f"{number:z.{self.decimals}{'%' if self.percent else 'e'}}"
        return f"{number:.2e}" if 0 < number < self.tiny else f"{number:z,.{self.decimals}f}"

    def showing(self, values: Floats) -> "NumberStyle":
        """This style, with an exponent for positive values that would round to zero, unless some are negative."""
        tiny = 10.0**-self.decimals
        needed = not (self.exponent or self.percent or (values < 0).any()) and ((values > 0) & (values < tiny)).any()
        return replace(self, tiny=tiny if needed else 0.0)


_EXPONENT = NumberStyle(_SIGNIFICANT - 1, exponent=True)


def floats(table: pd.DataFrame, name: str) -> Floats:
    """A column of numbers, all blank if the table lacks it."""
    if name not in table:
        return np.full(len(table), np.nan)
    return table[name].to_numpy(dtype=np.float64, na_value=np.nan)


def number_styles(table: pd.DataFrame, least_decimals: int = 0) -> dict[str, NumberStyle]:
    """A style for each column of numbers. Those in the estimate's units share their digits, so that they line up."""
    styles = {}
    quantity = _style_for(floats(table, "estimate"), floats(table, "sd")) if "estimate" in table else None
    for name in table.select_dtypes("number"):
        column, values = declared(str(name)), floats(table, str(name))
        scale = column.scale if column else "size"
        if scale == "share" or name in _SHARES:
            style = NumberStyle(1, percent=True)
        elif scale == "quantity" and quantity:
            style = quantity
        else:
            style = _style_for(values, least=least_decimals) or NumberStyle(0)
        styles[str(name)] = style.showing(values)
    return styles


def _sizes(values: Floats) -> Floats:
    """A sample of the magnitudes that are neither blank, zero nor infinite."""
    sizes: Floats = np.abs(values[np.isfinite(values) & (values != 0)])
    return sizes[:: len(sizes) // _SAMPLE + 1]


def _decimals(sizes: Floats, significant: int) -> int:
    return significant - 1 - math.floor(math.log10(np.sort(sizes)[(len(sizes) - 1) // 2]))


def _style_for(values: Floats, errors: Floats | None = None, least: int = 0) -> NumberStyle | None:
    """A style with four significant digits of the median value, and two of the median error. None if all are 0."""
    if not len(sizes := _sizes(values)):
        return None
    decimals = _decimals(sizes, _SIGNIFICANT)
    if decimals >= _MOST_DECIMALS or sizes.max() >= 1e15:
        return _EXPONENT
    if errors is None:
        if np.array_equal(values, values.round(), equal_nan=True):
            return NumberStyle(0)
        if decimals > 0 and sizes.max() * 10.0**decimals > 1e10:
            return _EXPONENT
    elif len(error_sizes := _sizes(errors)):
        decimals = max(decimals, _decimals(error_sizes, 2))
    return NumberStyle(min(max(decimals, least), _MOST_DECIMALS))
