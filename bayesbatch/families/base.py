"""What every family declares: its columns, its row rules, its likelihood and its quantities."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.core.experience import SufficientStatistics
from bayesbatch.core.issues import Code
from bayesbatch.core.table import RowFault
from bayesbatch.families.conjugate import Conjugate, NaturalConjugate
from bayesbatch.families.help import Example, Help
from bayesbatch.formulas.log_partition import LogPartition
from bayesbatch.formulas.parser import Call, number_text
from bayesbatch.numerics.distributions import Beta, Distribution, Gamma, Normal
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.special import Rows, finite_or_blank, floats, quietly
from bayesbatch.numerics.totals import Totals
from bayesbatch.numerics.transforms import IDENTITY, Transform

COUNT_NAMES = ("count", "claims", "events", "successes", "value", "statistic")
AMOUNT_NAMES = ("amount", "value", "statistic")
EXPOSURE_NAMES = ("exposure", "trials", "weight")
REPEAT_NAMES = ("observations", "exposure", "weight")
NOT_POSITIVE = "{value_name} is {value}, and this family needs a value above 0. Correct it, or remove the row."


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
    required: ClassVar[tuple[str, ...]] = ()
    """The positive numbers that its call must give. Each is kept as the attribute of that name."""
    optional: ClassVar[tuple[str, ...]] = ()
    """One that it may leave out, to have it measured."""
    help: ClassVar[Help]
    example: ClassVar[Example]

    value_names: ClassVar[tuple[str, ...]]
    exposure_names: ClassVar[tuple[str, ...]] = EXPOSURE_NAMES
    counts: ClassVar[bool] = False
    single_observation: ClassVar[bool] = False
    mean_follows_variance: ClassVar[bool] = False
    """Whether the expected value depends on the variance as well as on the parameter."""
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
    link: ClassVar[Literal["log", "logit", "identity", None]] = None
    """The scale on which effects add to the statistic's mean."""
    conjugate: Conjugate | None = None
    partition: LogPartition | None = None
    """A(theta), where the user typed it."""
    has_kernel: ClassVar[bool] = False
    """Whether eta and tau can be updated although no conjugate distribution is known."""

    @classmethod
    def from_call(cls, call: Call) -> Self:
        call.expect(cls.required, cls.optional)
        return cls(*(call.positive(name) for name in (*cls.required, *cls.optional) if name in call.arguments))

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
    def natural(self) -> NaturalConjugate | None:
        """The conjugate prior, if data updates it by adding to eta and tau."""
        return self.conjugate if isinstance(self.conjugate, NaturalConjugate) else None

    @property
    def takes_factors(self) -> bool:
        """Whether its conjugate prior makes a mixed model on its link, or as with lognormal on its logarithms."""
        kind = self.natural.kind if self.natural else None
        if self.single_observation:
            return kind is Normal
        return (kind, self.link) in ((Gamma, "log"), (Beta, "logit"), (Normal, "identity"))

    @property
    def takes_base_rate(self) -> bool:
        return self.takes_factors and not self.single_observation

    @property
    def estimates_variance(self) -> bool:
        """Whether `with_variance` must be called before the family can be used."""
        return False

    def with_variance(self, variance: float) -> "Family":
        """The family in which one unit of exposure with a mean of 1 has this variance, if it has such a parameter."""
        return self

    def rescaled(self, dispersion: float) -> "Family":
        """The family whose variance is so many times this one's, if it has such a parameter."""
        return self.with_variance(dispersion * float(self.variance(floats(1))))

    def statistic(self, value: Floats) -> Floats:
        """What one observation contributes, before its reducer."""
        return value

    def observation(self, statistic: Floats) -> Floats:
        """The inverse of `statistic`."""
        return statistic

    def relative_totals(self) -> Totals | None:
        """Sums of single observations, each divided by its mean, where that ratio does not depend on the parameter."""
        return None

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

    @property
    def variance_curvature(self) -> float:
        """The q in variance(m) = … + q·m², so that the mean of variance(m) is variance(mean of m) + q·var(m)."""
        at_zero, at_half, at_one = self.variance(floats([0, 0.5, 1]))
        return float(2 * ((at_zero - at_half) + (at_one - at_half)))

    @quietly
    def credibility(self, prior: Distribution, sums: SufficientStatistics, quantity: Transform) -> Floats:
        """Z under a conjugate prior. NaN unless the quantity's posterior mean is a straight blend with `observed`."""
        if not self.natural or quantity != self.mean:
            return floats(np.nan)
        return sums.exposure / (self.natural.to_kernel(prior)[1] + sums.exposure)

    @quietly
    def deviance(self, total: Floats, exposure: Floats, mean: Floats) -> Floats:
        """Twice the log-likelihood lost by predicting `mean` per unit. NaN for a family that has none."""
        if self.single_observation or not (self.natural and self.mean):
            return np.full(np.broadcast(total, exposure, mean).shape, np.nan)
        likelihood = self.log_likelihood(SufficientStatistics(floats(total), floats(exposure)))
        fall = likelihood.relative(self.mean.inverse(Point(mean)), ...)
        # A prediction at the very edge of the range has a logarithm of −∞, and 0 × ∞ would lose an exact fit.
        return np.where(total == exposure * mean, 0.0, np.where(np.isnan(fall) & ~np.isnan(mean), np.inf, -2 * fall))

    @abstractmethod
    def log_likelihood(self, sums: SufficientStatistics) -> Likelihood: ...

    @abstractmethod
    def landmarks(self, sums: SufficientStatistics) -> list[Landmark]:
        """Where each segment's likelihood may have its peaks."""

    @quietly
    def observed(self, sums: SufficientStatistics, quantity: Transform) -> Floats:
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
