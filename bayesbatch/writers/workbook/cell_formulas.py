"""Spreadsheet formulas that know their own value, so that a workbook can store both."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbatch.numerics.special import quietly

_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_OPERATORS: dict[str, tuple[int, np.ufunc]] = {
    "+": (_SUM, np.add),
    "-": (_SUM, np.subtract),
    "*": (_PRODUCT, np.multiply),
    "/": (_PRODUCT, np.divide),
    "^": (_POWER, np.power),
}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "EXP": np.exp,
    "SQRT": np.sqrt,
    # A cell with no figure is ignored by MIN and MAX, but an error in their first argument is not.
    "MIN": lambda first, cell: cell if cell < first else first,
    "MAX": lambda first, cell: cell if cell > first else first,
    "IFERROR": lambda first, second: second if np.isnan(first) else first,
    "GAMMA.INV": lambda chance, shape, scale: special.gammaincinv(shape, chance) * scale,
    "BETA.INV": lambda chance, alpha, beta: special.betaincinv(alpha, beta, chance),
    "NORM.INV": lambda chance, mean, sd: mean + sd * special.ndtri(chance),
}


@dataclass(frozen=True)
class Formula:
    """Spreadsheet syntax in which `{name}` stands for a cell, and its value. NaN stands for an error or no figure."""

    text: str
    value: float
    binding: int = _ATOM
    """How tightly its last operator binds, which decides where it needs brackets."""

    def __add__(self, other: "Formula | float") -> "Formula":
        return self if other == 0 else _combined(self, "+", other)

    def __sub__(self, other: "Formula | float") -> "Formula":
        return _combined(self, "-", other)

    def __rsub__(self, other: float) -> "Formula":
        return _combined(other, "-", self)

    def __mul__(self, other: "Formula") -> "Formula":
        return _combined(self, "*", other)

    def __rmul__(self, other: float) -> "Formula":
        return self if other == 1 else _combined(other, "*", self)

    def __truediv__(self, other: "Formula | float") -> "Formula":
        return _combined(self, "/", other)

    def __rtruediv__(self, other: float) -> "Formula":
        return _combined(other, "/", self)

    def __pow__(self, other: "Formula | float") -> "Formula":
        return _combined(self, "^", other)


@quietly
def call(name: str, *arguments: Formula) -> Formula:
    """A spreadsheet function of other formulas."""
    value = _FUNCTIONS[name](*(np.float64(each.value) for each in arguments))
    return Formula(f"{name}({', '.join(each.text for each in arguments)})", float(value))


@quietly
def _combined(left: Formula | float, sign: str, right: Formula | float) -> Formula:
    binding, operation = _OPERATORS[sign]
    first, second = (each if isinstance(each, Formula) else Formula(f"{each:.15g}", each) for each in (left, right))
    before = first.text if first.binding >= binding else f"({first.text})"
    after = second.text if second.binding > binding else f"({second.text})"
    return Formula(f"{before} {sign} {after}", float(operation(first.value, second.value)), binding)
