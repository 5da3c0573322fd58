"""Quantiles of the gamma and the beta, for many shapes at once, and right where SciPy's inverses are not."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev, polynomial
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.points import LogitPoint
from bayesbatch.numerics.search import first_reaching
from bayesbatch.numerics.special import beta_tail, floats, quietly, together

_LEAST_TABLED, _SERIES_FROM = 2.0**-4, 1e5
_PIECES_PER_OCTAVE = 4
_DEGREE = 7
_LEAST_FOR_HALLEY = 1.0
_HALLEY_STEPS = 3
_LAST_STEP = 1e-4
"""In standard deviations. Halley's method cubes its error, so a step this small leaves none that matters."""


def _once_each(function: Callable[..., Floats], *shapes: Floats) -> Floats:
    """A costly function of one or two shapes, worked out once for each distinct value. Counts have few."""
    import pandas as pd

    shapes = together(*shapes)
    keys = shapes[0] if len(shapes) == 1 else shapes[0] + 1j * shapes[1]
    codes, distinct = pd.factorize(np.ravel(keys), use_na_sentinel=False)
    return function(*(distinct.real, distinct.imag)[: len(shapes)])[codes].reshape(shapes[0].shape)


@quietly
def gamma_quantile(shape: Floats, probability: float) -> Floats:
    """The quantile of a gamma variable of rate 1, to about twelve digits."""
    place = _PIECES_PER_OCTAVE * np.log2(np.fmin(np.fmax(shape, _LEAST_TABLED), _SERIES_FROM) / _LEAST_TABLED)
    piece = place.astype(np.intp)
    across, log_ratio = place - piece - 0.5, floats(0.0)
    for coefficients in _gamma_table(probability)[::-1]:
        log_ratio = log_ratio * across + coefficients[piece]
    result = floats(shape * np.exp(log_ratio))
    if (large := shape >= _SERIES_FROM).any():
        # Here SciPy's inverse shares the fault of its lower tail, and this series is exact.
        z, root = special.ndtri(probability), np.sqrt(shape[large])
        terms = (z**3 - 7 * z) / 36 - (3 * z**4 + 7 * z**2 - 16) / (810 * root)
        result[large] = shape[large] + z * root + (z**2 - 1) / 3 + terms / root
    if (rest := (shape < _LEAST_TABLED) | (np.isnan(result) & (shape < _SERIES_FROM))).any():
        result[rest] = _once_each(lambda each: special.gammaincinv(each, probability), shape[rest])
    return result


@lru_cache(maxsize=64)
def _gamma_table(probability: float) -> Floats:
    """log(quantile / shape) as a polynomial in each piece of log(shape): a row for each power, a column a piece.

    SciPy's inverse iterates for every shape, and under a fitted prior no two segments have the same one.
    """
    pieces = np.arange(int(_PIECES_PER_OCTAVE * np.log2(_SERIES_FROM / _LEAST_TABLED)) + 1)
    across = chebyshev.chebpts1(_DEGREE + 1) / 2
    shape = _LEAST_TABLED * 2 ** ((pieces + 0.5 + across[:, None]) / _PIECES_PER_OCTAVE)
    log_ratio = np.log(special.gammaincinv(shape, probability) / shape)
    return floats(np.linalg.solve(polynomial.polyvander(across, _DEGREE), log_ratio))


@quietly
def beta_log_odds(alpha: Floats, beta: Floats, probability: float) -> Floats:
    """The log-odds of a beta variable's quantile, which keep its distance from either end."""
    if probability > 0.5:
        return -beta_log_odds(beta, alpha, 1 - probability)

    def of_distinct(alpha: Floats, beta: Floats) -> Floats:
        result = _by_halley(alpha, beta, probability)
        rest = np.isnan(result) & (alpha > 0) & (beta > 0)
        result[rest] = special.logit(_checked_inverse(alpha[rest], beta[rest], probability))
        near_one = rest & (result > 7)
        result[near_one] = -special.logit(_checked_inverse(beta[near_one], alpha[near_one], 1 - probability))
        return result

    return _once_each(of_distinct, alpha, beta)


def _by_halley(alpha: Floats, beta: Floats, probability: float) -> Floats:
    """Halley's method from the Cornish–Fisher expansion of the log-odds, and NaN where that does not soon settle."""
    result = np.full(len(alpha), np.nan)
    rows = np.flatnonzero(np.minimum(alpha, beta) >= _LEAST_FOR_HALLEY)
    a, b, z = alpha[rows], beta[rows], special.ndtri(probability)
    # The cumulants are polygammas of the two shapes, which are nearly powers of these.
    first, second = 1 / (a - 0.5), 1 / (b - 0.5)
    sd = np.sqrt(first + second)
    skew, kurtosis = (second - first) / sd, 2 * (first**2 - first * second + second**2) / sd**2
    score = z + skew * (z**2 - 1) / 6 + kurtosis * (z**3 - 3 * z) / 24 - skew**2 * (2 * z**3 - 5 * z) / 36
    odds, log_scale = special.digamma(a) - special.digamma(b) + sd * score, special.betaln(a, b)
    for _ in range(_HALLEY_STEPS):
        point = LogitPoint(odds)
        density = np.exp(a * point.log + b * point.log_complement - log_scale)
        step = (beta_tail(a, b, point.value, point.complement) - probability) / density
        odds = odds - step / (1 - step * (a * point.complement - b * point.value) / 2)
        settled = np.abs(step) < _LAST_STEP * sd
        result[rows[settled]] = odds[settled]
        rows, a, b, odds, sd, log_scale = (each[~settled] for each in (rows, a, b, odds, sd, log_scale))
    return result


def _checked_inverse(alpha: Floats, beta: Floats, probability: float) -> Floats:
    # SciPy's inverse is far off when a shape is exactly 1000, so each answer is checked.
    found = floats(special.betaincinv(alpha, beta, probability))
    miss = np.abs(special.betainc(alpha, beta, found) - probability)
    if (wrong := ~(miss <= 1e-9 * min(probability, 1 - probability))).any():
        a, b = alpha[wrong], beta[wrong]
        mean = a / (a + b)
        sd = np.sqrt(mean * (b / (a + b)) / (a + b + 1))
        found[wrong] = first_reaching(
            lambda x, rows: beta_tail(a[rows], b[rows], x, 1 - x), probability, mean, sd, least=0, most=1
        )
    return np.where(found < 1e-306, 0.0, found)
