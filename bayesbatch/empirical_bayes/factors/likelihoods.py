"""The log densities that add up to the model: one of the data given the linear predictor, and one for each block.

Each is a function of a vector x and of a log variance t, up to a constant that depends on neither.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.special import digamma_difference, log_gamma_difference, log_peak_mass

_TINY = np.finfo(float).tiny


class Expansion(NamedTuple):
    """A log density, and for each element of x its first derivative, minus its second, and minus its third."""

    value: float
    score: Floats
    weight: Floats
    weight_slope: Floats


class LogDensity(ABC):
    has_spread: ClassVar[bool] = True
    """Whether t matters, and so is estimated."""

    @abstractmethod
    def at(self, x: Floats, t: float) -> Expansion: ...

    def normaliser(self, t: float) -> float:
        """The part of the log density that `at` leaves out because it does not depend on x."""
        return 0.0

    def information(self, x: Floats, t: float, weight: Floats, score_change: Floats) -> float:
        """Twice the average information about t if x were known. `score_change` is the score's derivative in t."""
        return float(score_change @ (score_change / np.maximum(weight, self.usual_weight(x, t) + _TINY)))

    def usual_weight(self, x: Floats, t: float) -> Floats:
        """The quasi-likelihood's weight, where the observed one can be next to nothing, or negative."""
        return np.zeros(1)


@dataclass(frozen=True)
class KnownNormal(LogDensity):
    """x − mean ~ Normal(0, 1 / precision), which is flat at a precision of 0."""

    mean: Floats
    precision: Floats
    has_spread = False

    def at(self, x: Floats, t: float) -> Expansion:
        return _normal(x - self.mean, self.precision)


@dataclass(frozen=True)
class NormalEffects(LogDensity):
    """x ~ Normal(0, eᵗ), for `size` levels."""

    size: int

    def at(self, x: Floats, t: float) -> Expansion:
        return _normal(x, np.full(self.size, np.exp(-t)))

    def normaliser(self, t: float) -> float:
        return -self.size * t / 2


@dataclass(frozen=True)
class LogGammaEffects(LogDensity):
    """eˣ ~ Gamma(a, a) with a = e⁻ᵗ, for segments that have these Poisson counts.

    The normaliser includes the error of Stirling's formula, which makes Laplace's integral over each segment exact.
    """

    count: Floats

    def at(self, x: Floats, t: float) -> Expansion:
        shape, excess = np.exp(-t), np.expm1(x)
        return Expansion(shape * (x - excess).sum(), -shape * excess, shape * (1 + excess), shape * (1 + excess))

    def normaliser(self, t: float) -> float:
        shape = np.exp([-t])
        after = shape + self.count
        return float((log_peak_mass(shape) - t - log_peak_mass(after) - np.log(after) / 2).sum())

    def usual_weight(self, x: Floats, t: float) -> Floats:
        return np.exp([-t])


@dataclass(frozen=True)
class Poisson(LogDensity):
    """count ~ Poisson(exposure·eˣ)."""

    count: Floats
    exposure: Floats
    has_spread = False

    def at(self, x: Floats, t: float) -> Expansion:
        mean = self.exposure * np.exp(x)
        return Expansion(float(self.count @ x - mean.sum()), self.count - mean, mean, mean)


class NegativeBinomial(LogDensity):
    """count ~ Poisson(exposure·eˣ·u), with u ~ Gamma(a, a) integrated out, and a = e⁻ᵗ."""

    def __init__(self, count: Floats, exposure: Floats) -> None:
        self.count, self.exposure, self._some = count, exposure, np.flatnonzero(count)
        self._distinct, self._repeats = np.unique(count[self._some], return_counts=True)

    def at(self, x: Floats, t: float) -> Expansion:
        shape = np.exp(-t)
        odds = self.exposure * np.exp(x + t)
        shrinkage = 1 / (1 + odds)
        value = -shape * np.log1p(odds).sum() - self.count[self._some] @ np.log1p(1 / odds[self._some])
        weight = (shape + self.count) * odds * shrinkage**2
        return Expansion(value, (self.count - shape * odds) * shrinkage, weight, weight * (2 * shrinkage - 1))

    def normaliser(self, t: float) -> float:
        less, more = np.minimum(self._distinct, np.exp(-t)), np.maximum(self._distinct, np.exp(-t))
        return float(self._repeats @ (log_gamma_difference(more, less) - special.gammaln(less)))

    def usual_weight(self, x: Floats, t: float) -> Floats:
        mean = self.exposure * np.exp(x)
        return mean / (1 + mean * float(np.exp(t)))


@dataclass(frozen=True)
class Binomial(LogDensity):
    """Successes and failures whose log odds are x."""

    successes: Floats
    failures: Floats
    has_spread = False

    def at(self, x: Floats, t: float) -> Expansion:
        p, q = special.expit(x), special.expit(-x)
        weight = (self.successes + self.failures) * p * q
        value = float(self.successes @ np.log(p) + self.failures @ np.log(q))
        return Expansion(value, self.successes * q - self.failures * p, weight, weight * (q - p))


@dataclass(frozen=True)
class BetaBinomial(LogDensity):
    """The chance of success is Beta(a·p, a·(1 − p)) and is integrated out, with p = expit(x) and a = e⁻ᵗ / unit."""

    successes: Floats
    failures: Floats
    unit: Floats

    def at(self, x: Floats, t: float) -> Expansion:
        size, p, q = np.exp(-t) / self.unit, special.expit(x), special.expit(-x)
        wins, losses = _log_rising(size * p, self.successes), _log_rising(size * q, self.failures)
        first, second, third = wins[1] - losses[1], wins[2] + losses[2], wins[3] - losses[3]
        value = (wins[0] + losses[0] - log_gamma_difference(size, self.successes + self.failures)).sum()
        # The chain rule, from a·p to x.
        slope, skew = size * p * q, q - p
        weight_slope = -slope * (slope * (slope * third + 3 * skew * second) + (1 - 6 * p * q) * first)
        return Expansion(value, slope * first, -slope * (slope * second + skew * first), weight_slope)

    def usual_weight(self, x: Floats, t: float) -> Floats:
        size, trials = np.exp(-t) / self.unit, self.successes + self.failures
        usual: Floats = trials * special.expit(x) * special.expit(-x) * (size + 1) / (size + trials)
        return usual


@dataclass(frozen=True)
class NormalMeans(LogDensity):
    """mean ~ Normal(x, eᵗ + 1 / precision)."""

    mean: Floats
    precision: Floats

    def at(self, x: Floats, t: float) -> Expansion:
        return _normal(x - self.mean, self.precision / (1 + self.precision * np.exp(t)))

    def normaliser(self, t: float) -> float:
        return float(-np.log1p(self.precision * np.exp(t)).sum() / 2)


@dataclass(frozen=True)
class NormalRows(LogDensity):
    """mean ~ Normal(x, eᵗ / weight), for cells that hold `rows` rows in all, with `squares` about their own means."""

    mean: Floats
    weight: Floats
    rows: float
    squares: float

    def at(self, x: Floats, t: float) -> Expansion:
        return _normal(x - self.mean, self.weight * np.exp(-t))

    def normaliser(self, t: float) -> float:
        return float(-(self.rows * t + self.squares * np.exp(-t)) / 2)

    def information(self, x: Floats, t: float, weight: Floats, score_change: Floats) -> float:
        return super().information(x, t, weight, score_change) + float(self.squares * np.exp(-t))


def _normal(distance: Floats, precision: Floats) -> Expansion:
    score = -precision * distance
    return Expansion(float(score @ distance) / 2, score, precision, np.zeros(len(score)))


def _polygammas(x: Floats) -> tuple[Floats, Floats]:
    """Trigamma and tetragamma, by recurrence and the asymptotic series. SciPy's are many times slower."""
    trigamma, tetragamma = np.zeros_like(x), np.zeros_like(x)
    for shift in range(6):
        r = 1 / (x + shift)
        trigamma += r * r
        tetragamma -= 2 * r * r * r
    r = 1 / (x + 6)
    s = r * r
    trigamma += r + s / 2 + r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30)))
    tetragamma -= s + r * s + s * s * (1 / 2 - s * (1 / 6 - s * (1 / 6 - s * 3 / 10)))
    return trigamma, tetragamma


def _log_rising(start: Floats, steps: Floats) -> Floats:
    """lgamma(start + steps) − lgamma(start) and its first three derivatives in start, as four rows."""
    result, some = np.zeros((4, len(start))), np.flatnonzero(steps)
    start, steps = start[some], steps[some]
    result[:2, some] = log_gamma_difference(start, steps), digamma_difference(start, steps)
    result[2:, some] = np.subtract(_polygammas(start + steps), _polygammas(start))
    return result
