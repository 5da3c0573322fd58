"""What every family declares: its columns, its row rules, its likelihood and its quantities."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from bayesbatch.core.arrays import Bools, Floats
from bayesbatch.core.evidence import Observations
from bayesbatch.core.issues import Code
from bayesbatch.formulas.parser import Call, number_text
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.special import Rows, finite_or_blank, floats, quietly
from bayesbatch.numerics.transforms import IDENTITY, Transform

COUNT_NAMES = ("count", "claims", "events", "successes", "value", "statistic")
AMOUNT_NAMES = ("amount", "value", "statistic")
EXPOSURE_NAMES = ("exposure", "trials", "weight")
REPEAT_NAMES = ("observations", "exposure", "weight")
NOT_POSITIVE = "{value_name} is {value}, and this family needs a value above 0. Correct it, or remove the row."


class RowFault(NamedTuple):
    """Rows that the family cannot have produced.

    `message` is a `str.format` template, which may use {value_name}, {value}, {exposure_name} and {exposure}.
    """

    code: Code
    mask: Bools
    message: str


@dataclass(frozen=True)
class Example:
    """A realistic job for a family, for templates and tests. Its data is simulated.

    `family` and `prior` are settings as a user would type them, under the `total` convention.
    """

    family: str
    prior: str
    exposure: tuple[int, int]
    """The least and the greatest exposure of a typical row. Whole numbers between them suit every family."""
    parameters: Callable[[np.random.Generator, tuple[int, ...]], Floats]
    """Draws an array of that shape from `prior`."""
    values: Callable[[np.random.Generator, Floats, Floats], Floats]
    """Given parameters and exposures of one shape, draws each row's total, or its single observation."""

    def simulate(self, generator: np.random.Generator, exposure: Floats) -> Floats:
        """A value for each exposure. The first axis is the segment: entries along the others share its parameter."""
        truth = self.parameters(generator, exposure.shape[:1] + (1,) * (exposure.ndim - 1))
        return floats(self.values(generator, np.broadcast_to(truth, exposure.shape), exposure))


@dataclass(frozen=True)
class SegmentData:
    """Some segments' data, as a likelihood sees it. Any `observations` are in order of segment, then value."""

    statistic: Floats
    exposure: Floats
    observations: Observations | None = None


@dataclass(frozen=True)
class Likelihood:
    """Each segment's log-likelihood, as `constant + relative(parameter, rows)`, and the parameters that it allows.

    It is that of the total for counts, and of the mean statistic for amounts. `relative` is 0 near the peak, so
    that it keeps its digits when the data is plentiful. `constant` is NaN where there is no density to speak of.
    """

    constant: Floats
    relative: Callable[[Point, Rows], Floats]
    lower: Floats | float = -np.inf
    upper: Floats | float = np.inf


class Family(ABC):
    """A likelihood with one parameter. Two families are equal when their `call` is."""

    name: ClassVar[str]
    usage: ClassVar[str]
    required: ClassVar[tuple[str, ...]] = ()
    """The positive numbers that its call must give. Each is kept as the attribute of that name."""
    purpose: ClassVar[str]
    likelihood: ClassVar[str]
    row_meaning: ClassVar[str]
    conjugate_prior: ClassVar[str]
    propriety: ClassVar[str]
    example: ClassVar[Example]

    value_names: ClassVar[tuple[str, ...]]
    exposure_names: ClassVar[tuple[str, ...]] = EXPOSURE_NAMES
    counts: ClassVar[bool] = False
    single_observation: ClassVar[bool] = False
    takes_base_rate: ClassVar[bool] = False
    reducer: ClassVar[Literal["sum", "max", "keep"]] = "sum"

    parameter: ClassVar[str]
    """The name of the parameter, on which a named prior is placed unless it says otherwise."""
    labels: ClassVar[Mapping[str, str]]
    """Each quantity that can be reported, the default first, and a template for its description."""
    domain: tuple[float, float] = (-np.inf, np.inf)
    """The parameter's range."""
    mean_range: tuple[float, float] = (-np.inf, np.inf)
    """The range of the expected value of one unit of exposure."""
    mean: Transform | None = None
    """From the parameter to that expected value."""

    @classmethod
    def from_call(cls, call: Call) -> Self:
        call.expect(cls.required)
        return cls(*map(call.positive, cls.required))

    @property
    def arguments(self) -> Mapping[str, float | str]:
        return {name: getattr(self, name) for name in self.required}

    @property
    def call(self) -> str:
        """The family as a setting, in one standard spelling."""
        typed = [
            f"{key}={each if isinstance(each, str) else number_text(each)}" for key, each in self.arguments.items()
        ]
        return f"{self.name}({', '.join(typed)})" if typed else self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and self.call == other.call

    def __hash__(self) -> int:
        return hash(self.call)

    def __repr__(self) -> str:
        return self.call

    @property
    def estimates_variance(self) -> bool:
        """Whether `with_variance` must be called before the family can be used."""
        return False

    def with_variance(self, variance: float) -> "Family":
        return self

    def statistic(self, value: Floats) -> Floats:
        """What one observation contributes, before its reducer."""
        return value

    def row_faults(self, total: Floats, exposure: Floats) -> Iterator[RowFault]:
        """The family's rules for a row, given its total under the convention, or its single observation."""
        if self.mean_range[0] == 0:
            yield RowFault(Code.OUT_OF_RANGE, total < 0, "{value_name} is {value}, and cannot be negative. Correct it.")
        if not self.single_observation:
            message = "{value_name} is {value} but {exposure_name} is 0. Give the row its exposure."
            yield RowFault(Code.VALUE_WITHOUT_EXPOSURE, (exposure == 0) & (np.abs(total) > 0), message)

    @property
    def quantities(self) -> tuple[str, ...]:
        """What can be reported, the default first."""
        return tuple(self.labels)

    @property
    def transforms(self) -> Mapping[str, Transform]:
        """From the parameter to each quantity, and to itself."""
        return ({"mean": self.mean} if self.mean and "mean" in self.labels else {}) | {self.parameter: IDENTITY}

    def transform_to(self, quantity: str) -> Transform:
        """From the parameter to one of its `quantities`. An empty one is the default."""
        return self.transforms[quantity or self.quantities[0]] if self.quantities else IDENTITY

    def quantity_label(self, quantity: str, value_name: str, exposure_name: str) -> str:
        """A quantity in the user's own words. An empty one is the default."""
        template = self.labels.get(quantity) or next(iter(self.labels.values()))
        return template.format(value=value_name, exposure=exposure_name or "exposure")

    def kernel_for(self, mean: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """eta and tau for a prior that expects `mean` per unit, and is worth `weight` units of exposure."""
        return mean * weight, weight

    def variance(self, mean: Floats) -> Floats:
        """The variance of the statistic of one unit of exposure, given its mean. NaN where it is not known."""
        return np.full(np.shape(mean), np.nan)

    def deviance(self, total: Floats, exposure: Floats, mean: Floats) -> Floats:
        """Twice the log-likelihood lost by predicting `mean` per unit. NaN for a family that has none."""
        return np.full(np.broadcast(total, exposure, mean).shape, np.nan)

    @abstractmethod
    def log_likelihood(self, sums: SegmentData) -> Likelihood: ...

    @abstractmethod
    def landmarks(self, sums: SegmentData) -> list[Landmark]:
        """Where each segment's likelihood may have its peaks."""

    @quietly
    def observed(self, sums: SegmentData, quantity: Transform) -> Floats:
        """The statistic per unit of exposure. Single observations give the quantity's maximum-likelihood estimate."""
        return sums.statistic / np.where(sums.exposure > 0, sums.exposure, np.nan)

    def observes(self, quantity: Transform) -> bool:
        """Whether `observed` is on a quantity's scale, so that it can be set beside the estimate."""
        return self.single_observation or self.mean in (None, quantity)

    @quietly
    def own_estimate(self, observed: Floats, quantity: Transform) -> Floats:
        """`observed` on a quantity's scale: its maximum-likelihood estimate, where that is finite."""
        if self.observes(quantity):
            return observed
        assert self.mean
        return finite_or_blank(quantity.forward(self.mean.inverse(Point(observed))).value)
