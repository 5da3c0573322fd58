"""Special functions in forms that keep their digits where SciPy's lose them."""

from types import EllipsisType

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesbatch.core.arrays import Bools, Floats, Ints

Rows = Ints | Bools | slice | EllipsisType
"""Some of the segments, in any form that indexes an array."""

quietly = np.errstate(all="ignore")
"""Decorates code in which NaN and infinity are answers, such as the mean of a distribution that has none."""

LOG_ROOT_TWO_PI = 0.9189385332046728
_STIRLING_FROM = 15.0
_HUGE_SHAPE = 2.0**100


def floats(values: ArrayLike) -> Floats:
    """Numbers as an array of doubles, with no copy where they already are one."""
    return np.asarray(values, dtype=np.float64)


def together(*values: ArrayLike) -> tuple[Floats, ...]:
    """Arrays of doubles, broadcast to one shape."""
    return tuple(np.broadcast_arrays(*map(floats, values)))


def finite_or_blank(values: ArrayLike) -> Floats:
    """NaN in place of infinity, which no cell can hold."""
    return np.where(np.isfinite(values), values, np.nan)


def _stirling_error(x: Floats) -> Floats:
    """lgamma(x + 1) less Stirling's formula, to full precision from x = 15."""
    r = 1 / (x * x)
    return (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x


@quietly
def log_peak_mass(count: ArrayLike) -> Floats:
    """x·log(x) − x − lgamma(x + 1): the log of the Poisson mass at its own mean.

    With `HalfDeviance` this is Loader's saddle-point form, from which every gamma and beta density here is built.
    """
    x = floats(count)
    result = floats(-LOG_ROOT_TWO_PI - 0.5 * np.log(x) - _stirling_error(x))
    few = x[small := x < _STIRLING_FROM]
    result[small] = special.xlogy(few, few) - few - special.gammaln(few + 1)
    return result


class HalfDeviance:
    """x·log(x/m) + m − x: how far the log Poisson mass of a count x falls when its mean moves from x to m.

    The mean is m = size × exp(log_rate). The counts are fixed, since an integral asks for many rates.
    """

    @quietly
    def __init__(self, count: ArrayLike, size: ArrayLike) -> None:
        self.count, size = together(count, size)
        self._anchor = np.where(self.count > 0, self.count, size)
        self._log_peak = np.where(self.count > 0, np.log(self.count / size), 0.0)

    @quietly
    def at(self, log_rate: Floats, rows: Rows = ...) -> Floats:
        count, anchor, peak = (each[rows] for each in (self.count, self._anchor, self._log_peak))
        distance = log_rate - peak
        result = floats(anchor * np.expm1(distance) - count * distance)
        if not count.all():
            np.copyto(result, np.where(anchor > 0, anchor * np.exp(log_rate), 0.0), where=count == 0)
        return result


@quietly
def log_gamma_difference(start: ArrayLike, step: ArrayLike) -> Floats:
    """lgamma(start + step) − lgamma(start), for step ≥ 0, however large `start` is."""
    a, n = together(start, step)
    result = floats((a - 0.5) * np.log1p(n / a) + n * (np.log(a + n) - 1) + _stirling_error(a + n) - _stirling_error(a))
    small = a < _STIRLING_FROM
    result[small] = special.gammaln(a[small] + n[small]) - special.gammaln(a[small])
    return result


def _digamma_series(x: Floats) -> Floats:
    """digamma(x) − log(x) + 1/(2x) + 1/(12x²), to full precision from x = 15."""
    r = 1 / (x * x)
    return r * r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132)))


def digamma_tail(x: Floats) -> Floats:
    """digamma(x) − log(x) + 1/(2x), which keeps its digits however large x is."""
    tail = _digamma_series(x) - 1 / (12 * x * x)
    few = x[small := x < _STIRLING_FROM]
    tail[small] = special.digamma(few) - np.log(few) + 0.5 / few
    return tail


@quietly
def digamma_difference(start: ArrayLike, step: ArrayLike) -> Floats:
    """digamma(start + step) − digamma(start), for step ≥ 0, however large `start` is."""
    a, n = together(start, step)
    leading = np.log1p(n / a) + n / a / (a + n) * (0.5 + (1 / a + 1 / (a + n)) / 12)
    result = floats(leading + _digamma_series(a + n) - _digamma_series(a))
    small = a < _STIRLING_FROM
    result[small] = special.digamma(a[small] + n[small]) - special.digamma(a[small])
    return result


def log_less_change(ratio: Floats, change: Floats) -> Floats:
    """log(ratio) − change, where change = ratio − 1 and both are known to full precision."""
    u = change
    series = u * u * (-1 / 2 + u * (1 / 3 + u * (-1 / 4 + u / 5)))
    return np.where(np.abs(u) < 1e-3, series, np.log(ratio) - u)


@quietly
def gamma_tail(shape: ArrayLike, x: ArrayLike, *, upper: bool = False) -> Floats:
    """P(X ≤ x), or P(X > x), for a gamma variable of rate 1."""
    a, at = together(shape, np.maximum(x, 0.0))
    result = floats(special.gammaincc(a, at) if upper else special.gammainc(a, at))
    # SciPy's lower tail is 4% off beyond 4.5 sd at large shapes. The beta's limit is not, and at shapes too
    # large for that, the cube root is normal.
    if (far := (a > 1e4) & (at < a - 4 * np.sqrt(a))).any():
        a, at = a[far], at[far]
        cube_root = special.ndtr(3 * np.sqrt(a) * (np.expm1(np.log1p((at - a) / a) / 3) + 1 / (9 * a)))
        lower = np.where(a < 1e13, special.betainc(a, _HUGE_SHAPE, at / _HUGE_SHAPE), cube_root)
        result[far] = 1 - lower if upper else lower
    return result


@quietly
def beta_tail(alpha: ArrayLike, beta: ArrayLike, x: ArrayLike, complement: ArrayLike) -> Floats:
    """P(X ≤ x) for a beta variable. `complement` is 1 − x, which holds the digits when x is near 1."""
    a, b, at, rest = together(alpha, beta, np.clip(x, 0, 1), np.clip(complement, 0, 1))
    result = floats(special.betainc(a, b, at))
    if (near_one := rest < 1e-5).any():
        result[near_one] = special.betaincc(b[near_one], a[near_one], rest[near_one])
    return result
