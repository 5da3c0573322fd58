"""Typed formulas as trees: their values, their logarithms and their derivatives, over arrays.

Each part of a formula is known both as a value and as a sign and a logarithm. So the log of `exp(-theta^2)`
is right where the value underflows, and `log(1 + exp(theta))` is right where the exponential overflows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.points import LogitPoint, Point, as_point
from bayesbatch.numerics.special import floats, quietly

FUNCTIONS = ("exp", "log", "log1p", "sqrt", "abs", "lgamma", "cosh")
CONSTANTS = {"inf": np.inf, "pi": np.pi}

_ROUNDING = 4 * np.finfo(float).eps
_UFUNCS: dict[str, Callable[..., Floats]] = {
    "+": np.add,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negative": np.negative,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "lgamma": special.gammaln,
    "cosh": np.cosh,
    # These belong to formulas of columns. A condition is 1, 0, or NaN where it is unknown.
    "min": np.minimum,
    "max": np.maximum,
    "=": lambda x, y: np.where(np.isnan(x) | np.isnan(y), np.nan, x == y),
    "<": lambda x, y: np.where(np.isnan(x) | np.isnan(y), np.nan, x < y),
    "not": lambda x: 1 - x,
    "and": lambda x, y: np.where((x == 0) | (y == 0), 0.0, x * y),
    "or": lambda x, y: np.where((x == 1) | (y == 1), 1.0, x + y),
    # The rest cannot be typed: they arise in rewriting and in derivatives.
    "expm1": np.expm1,
    "sinh": np.sinh,
    "sign": np.sign,
    "digamma": special.digamma,
    "trigamma": lambda x: special.zeta(2, x),
}


@dataclass(frozen=True, eq=False)
class Expression:
    """A `number`, a variable (a name with no operands), or an operation on operands."""

    operation: str
    operands: tuple["Expression", ...] = ()
    number: float = 0.0

    def __add__(self, other: "Expression") -> "Expression":
        # exp(x) − 1 and 1 − exp(x) are common in log-partitions, and lose every digit as x nears 0.
        for first, second in ((self, other), (other, self)):
            negated = second.operands[0] if second.operation == "negative" else _ZERO
            if first.operation == "exp" and negated.number == 1:
                return first.operands[0].inside("expm1")
            if first.number == 1 and negated.operation == "exp":
                return -negated.operands[0].inside("expm1")
        return other if self is _ZERO else self if other is _ZERO else Expression("+", (self, other))

    def __neg__(self) -> "Expression":
        return self if self is _ZERO else self.inside("negative")

    def __mul__(self, other: "Expression") -> "Expression":
        return _ZERO if _ZERO in (self, other) else Expression("*", (self, other))

    def __truediv__(self, other: "Expression") -> "Expression":
        return self if self is _ZERO else Expression("/", (self, other))

    def inside(self, function: str) -> "Expression":
        """function(self)."""
        return Expression(function, (self,))

    def numbers(self) -> set[float]:
        """The numeric constants in the formula."""
        return {self.number} if self.operation == "number" else set().union(*(e.numbers() for e in self.operands))

    def variables(self) -> set[str]:
        if self.operands:
            return set().union(*(each.variables() for each in self.operands))
        return {self.operation} - {"number"}

    def at(self, **variables: Point | ArrayLike) -> Point:
        """The formula at these values of its variables, as a Point with `value`, `sign` and `log`."""
        return _Evaluation(variables, log_scale=True).of(self)

    def value(self, **variables: Point | ArrayLike) -> Floats:
        return self.at(**variables).value

    @quietly
    def plain_value(self, **variables: Point | ArrayLike) -> Floats:
        """The value in ordinary arithmetic, which is not finite once any part overflows."""
        return _Evaluation(variables, log_scale=False).of(self).value

    @quietly
    def log(self, **variables: Point | ArrayLike) -> Floats:
        """The logarithm of the value, and NaN where that is negative."""
        result = self.at(**variables)
        return np.where((result.sign >= 0) | (result.log == -np.inf), result.log, np.nan)

    def derivative(self, variable: str) -> "Expression":
        """The symbolic derivative with respect to a variable."""
        known: dict[Expression, Expression] = {}

        def differentiate(part: Expression) -> Expression:
            if part not in known:
                leaf = _ONE if part.operation == variable else _ZERO
                known[part] = (
                    _chain_rule(part, [differentiate(each) for each in part.operands]) if part.operands else leaf
                )
            return known[part]

        return differentiate(self)


def constant(number: float) -> Expression:
    return Expression("number", number=number)


_ZERO, _ONE = constant(0.0), constant(1.0)


def _chain_rule(part: Expression, derivatives: list[Expression]) -> Expression:
    x, y, dx, dy = part.operands[0], part.operands[-1], derivatives[0], derivatives[-1]
    rules: dict[str, Callable[[], Expression]] = {
        "+": lambda: dx + dy,
        "*": lambda: dx * y + x * dy,
        "/": lambda: (dx + -(part * dy)) / y,
        "^": lambda: y * Expression("^", (x, y + -_ONE)) * dx + part * x.inside("log") * dy,
        "negative": lambda: -dx,
        "exp": lambda: part * dx,
        "expm1": lambda: x.inside("exp") * dx,
        "log": lambda: dx / x,
        "log1p": lambda: dx / (_ONE + x),
        "sqrt": lambda: dx / (part + part),
        "abs": lambda: x.inside("sign") * dx,
        "lgamma": lambda: x.inside("digamma") * dx,
        "digamma": lambda: x.inside("trigamma") * dx,
        "cosh": lambda: x.inside("sinh") * dx,
        "sinh": lambda: x.inside("cosh") * dx,
        "sign": lambda: _ZERO,
    }
    return rules[part.operation]()


class _Evaluation:
    """Evaluates expressions at one set of values, caching the subexpressions that they share.

    With `log_scale`, a value that overflows or underflows is recovered from its logarithm.
    """

    def __init__(self, variables: Mapping[str, Point | ArrayLike], *, log_scale: bool) -> None:
        self._log_scale = log_scale
        self._variables = variables
        self._known: dict[Expression, Point] = {}

    def of(self, part: Expression) -> Point:
        if part not in self._known:
            self._known[part] = self._evaluate(part)
        return self._known[part]

    def _evaluate(self, part: Expression) -> Point:
        if not part.operands:
            return as_point(self._variables.get(part.operation, part.number))
        first, last = part.operands[0], part.operands[-1]
        is_complement = part.operation == "+" and first.number == 1 and last.operation == "negative"
        if is_complement and isinstance(share := self.of(last.operands[0]), LogitPoint):
            # 1 − theta keeps its digits however near to 1 theta is.
            return LogitPoint(-share.coordinate)
        return _Result(part.operation, [self.of(each) for each in part.operands], self._log_scale)


class _Result(Point):
    """An operation's result. Its value and its logarithm are each worked out only if they are needed."""

    def __init__(self, operation: str, operands: list[Point], log_scale: bool) -> None:
        self._operation, self._operands, self._log_scale = operation, operands, log_scale

    @cached_property
    def _plain(self) -> Floats:
        values = [each.value for each in self._operands]
        result = floats(_UFUNCS[self._operation](*values))
        if self._operation == "+":
            # What is left when two terms cancel is rounding, and would pass for a tail that never ends.
            return np.where(np.abs(result) < _ROUNDING * np.abs(values[0]), 0.0, result)
        return result

    @cached_property
    @quietly
    def value(self) -> Floats:
        plain, x = self._plain, self._operands[0]
        if not self._log_scale:
            return plain
        if self._operation in ("log", "log1p") and (extreme := np.abs(plain) > 700).any():
            return np.where(extreme & (x.sign > 0), x.log, plain)
        if (in_range := np.isfinite(plain) & (plain != 0)).all() or self._signed_log is None:
            return plain
        sign, log = self._signed_log
        return np.where(in_range | np.isnan(log), plain, sign * np.exp(log))

    @cached_property
    @quietly
    def sign(self) -> Floats:
        return floats(np.sign(self.value)) if self._signed_log is None else self._signed_log[0]

    @cached_property
    @quietly
    def log(self) -> Floats:
        return floats(np.log(np.abs(self.value))) if self._signed_log is None else self._signed_log[1]

    @cached_property
    @quietly
    def _signed_log(self) -> tuple[Floats, Floats] | None:
        """sign(result) and log |result| from those of the operands, or None if the operation has no such rule."""
        x, y, one = self._operands[0], self._operands[-1], floats(1.0)
        rules: dict[str, Callable[[], tuple[Floats, Floats]]] = {
            "+": self._signed_log_of_sum,
            "*": lambda: (x.sign * y.sign, x.log + y.log),
            "/": lambda: (x.sign * np.where(y.sign == 0, 1, y.sign), x.log - y.log),
            "^": lambda: (np.where(x.sign < 0, (-1.0) ** y.value, 1.0), _log_power(y.value, x.log)),
            "negative": lambda: (-x.sign, x.log),
            "exp": lambda: (one, x.value),
            "expm1": lambda: (x.sign, _log_expm1(x)),
            "sqrt": lambda: (np.sqrt(x.sign), np.where(x.sign < 0, np.nan, x.log / 2)),
            "abs": lambda: (one, x.log),
            "cosh": lambda: (one, np.logaddexp(x.value, -x.value) - np.log(2)),
            "sinh": lambda: (x.sign, np.abs(x.value) + np.log(-np.expm1(-2 * np.abs(x.value)) / 2)),
        }
        return rules[self._operation]() if self._operation in rules else None

    def _signed_log_of_sum(self) -> tuple[Floats, Floats]:
        x, y = self._operands
        sign, log = np.sign(self._plain), np.log(np.abs(self._plain))
        if (in_range := np.abs(log) < 700).all():
            return sign, log
        larger, gap = np.maximum(x.log, y.log), np.nan_to_num(np.abs(x.log - y.log), nan=np.inf, posinf=np.inf)
        gap = np.where(gap < _ROUNDING * np.maximum(np.abs(larger), 1), 0.0, gap)
        from_logs = larger + np.log1p(x.sign * y.sign * np.exp(-gap))
        return np.where(in_range, sign, np.where(x.log > y.log, x.sign, y.sign)), np.where(in_range, log, from_logs)


def _log_expm1(x: Point) -> Floats:
    """log |exp(x) − 1|."""
    return np.where(x.log < -700, x.log, np.maximum(x.value, 0) + np.log(-np.expm1(-np.abs(x.value))))


def _log_power(power: Floats, log: Floats) -> Floats:
    """The logarithm of a power, in which anything to the power 0 is 1."""
    return np.where(power == 0, 0.0, power * log)
