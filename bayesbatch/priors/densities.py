"""Prior densities that are only ever integrated numerically."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.wording import figure
from bayesbatch.formulas.expression import Expression
from bayesbatch.formulas.log_partition import LogPartition
from bayesbatch.numerics.distributions import Density, Gamma, Parameterised
from bayesbatch.numerics.points import Landmark, LogitPoint, LogPoint, Point, pick, plainest, survey
from bayesbatch.numerics.special import Rows, floats, quietly

_MOST_PEAKS = 12


@dataclass(frozen=True, eq=False)
class Lognormal(Parameterised, Density):
    """The logarithm is normal."""

    mu: Floats
    sigma: Floats
    support = (0.0, np.inf)

    def log_kernel(self, point: Point) -> Floats:
        score = (point.log - self.mu) / self.sigma
        return -0.5 * score * score - point.log

    def landmarks(self) -> list[Landmark]:
        return [Landmark(LogPoint(self.mu), self.mu + np.log(self.sigma))]


@dataclass(frozen=True, eq=False)
class InverseGamma(Parameterised, Density):
    """The reciprocal is a gamma, whose rate is this `scale`."""

    shape: Floats
    scale: Floats
    support = (0.0, np.inf)

    def log_kernel(self, point: Point) -> Floats:
        return Gamma(self.shape, self.scale).log_kernel(LogPoint(-point.log)) - 2 * point.log

    def landmarks(self) -> list[Landmark]:
        ((point, log_width),) = Gamma(self.shape, self.scale).landmarks()
        return [Landmark(LogPoint(-point.log), log_width - 2 * point.log)]


@dataclass(frozen=True, eq=False)
class LogitNormal(Parameterised, Density):
    """The log-odds are normal."""

    mu: Floats
    sigma: Floats
    support = (0.0, 1.0)

    def log_kernel(self, point: Point) -> Floats:
        score = (point.log - point.log_complement - self.mu) / self.sigma
        return -0.5 * score * score - point.log - point.log_complement

    def landmarks(self) -> list[Landmark]:
        centre = LogitPoint(self.mu)
        return [Landmark(centre, centre.log_slope + np.log(self.sigma))]


@dataclass(frozen=True, eq=False)
class StudentT(Parameterised, Density):
    """Student's t, shifted and scaled."""

    df: Floats
    location: Floats
    scale: Floats

    @quietly
    def log_kernel(self, point: Point) -> Floats:
        spread = self.scale * np.sqrt(self.df)
        log = np.log1p(((point.value - self.location) / spread) ** 2)
        if np.isinf(log).any():
            log = np.where(np.isinf(log), 2 * (point.log - np.log(spread)), log)
        return -(self.df + 1) / 2 * log

    def landmarks(self) -> list[Landmark]:
        return [Landmark(Point(self.location), np.log(self.scale))]


@dataclass(frozen=True, eq=False)
class Flat(Parameterised, Density):
    """The same everywhere. Its limits are those of a truncation."""

    def log_kernel(self, point: Point) -> Floats:
        return floats(0.0)

    def landmarks(self) -> list[Landmark]:
        return []


@dataclass(frozen=True, eq=False)
class TypedDensity(Density):
    """A formula in theta, for use from `lower` to `upper`."""

    expression: Expression
    lower: float
    upper: float

    def take(self, rows: Rows) -> Self:
        return self

    def log_kernel(self, point: Point) -> Floats:
        return self.expression.log(theta=point)

    @cached_property
    def _surveyed(self) -> tuple[Floats, Floats]:
        # A narrow peak could fall between any grid's points, but its place is usually a number in the formula.
        written = np.outer([-1, 1], list(self.expression.numbers())).ravel()
        written = written[(written > self.lower) & (written < self.upper)] * (1 + 1e-13) + 1e-150
        theta = np.union1d(survey(self.lower, self.upper, nearest=1e-12, farthest=1e12), written)
        return theta, np.broadcast_to(self.log_kernel(Point(theta)), theta.shape)

    def fault(self) -> str:
        """What stops the formula from being a density, as the end of a sentence. Nothing, if it can be one."""
        theta, heights = self._surveyed
        if (undefined := ~(heights < np.inf)).any():
            return f"is negative or has no value at theta = {figure(plainest(theta[undefined]))}"
        return "is 0 everywhere" if len(theta) and (heights == -np.inf).all() else ""

    @quietly
    def landmarks(self) -> list[Landmark]:
        theta, heights = self._surveyed
        # Rounding lets a plateau's ripples pass as one level.
        padded = np.pad(np.round(heights, 9), 1, constant_values=-np.inf)
        peaks = np.flatnonzero((padded[1:-1] > padded[:-2]) & (padded[1:-1] >= padded[2:]))
        gaps = np.log(np.gradient(theta) / 4) if len(theta) > 1 else np.full(len(theta), np.nan)
        highest = peaks[np.argsort(-(heights + gaps)[peaks], kind="stable")[:_MOST_PEAKS]]
        return [Landmark(Point(theta[each]), gaps[each]) for each in highest]


@dataclass(frozen=True, eq=False)
class TypedKernel(Density):
    """exp(eta·theta − tau·A(theta)), for a typed A."""

    partition: LogPartition
    eta: Floats
    tau: Floats

    def take(self, rows: Rows) -> Self:
        return type(self)(self.partition, pick(self.eta, rows), pick(self.tau, rows))

    def log_kernel(self, point: Point) -> Floats:
        return self.partition.log_kernel(point, self.eta, self.tau)

    def landmarks(self) -> list[Landmark]:
        return self.partition.landmarks(self.eta, self.tau)


@dataclass(frozen=True, eq=False)
class RootCurvature(Density):
    """The square root of A″(theta), which is Jeffreys' prior for a typed A."""

    partition: LogPartition

    def take(self, rows: Rows) -> Self:
        return self

    def log_kernel(self, point: Point) -> Floats:
        return self.partition.log_slope(point) / 2

    def landmarks(self) -> list[Landmark]:
        return []
