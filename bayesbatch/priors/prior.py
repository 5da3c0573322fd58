"""A prior as it was given, for some segments. It becomes a distribution once it meets its family."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.families import Family
from bayesbatch.families.conjugate import Conjugate
from bayesbatch.formulas.parser import Formula
from bayesbatch.numerics.distributions import Density, Distribution, Gamma, Parameterised
from bayesbatch.numerics.points import Point, pick
from bayesbatch.numerics.special import floats, quietly, together
from bayesbatch.numerics.transforms import Reciprocal, Transform
from bayesbatch.priors import densities
from bayesbatch.priors.closed_form import BareKernel, ClosedForm
from bayesbatch.priors.distribution import ParameterDistribution
from bayesbatch.priors.forms import LIMITS, NAMED_FORMS, form_given
from bayesbatch.priors.mixture import Mixture
from bayesbatch.priors.numerical import Numerical
from bayesbatch.priors.point import PointMass


class Prior(ABC):
    """Its parameters are arrays over segments, or single numbers that all of them share."""

    @property
    def describes_past(self) -> bool:
        """Whether it is the prior of the data in hand. A trend's is that of the next period."""
        return True

    @abstractmethod
    def take(self, indices: Ints) -> Self:
        """The prior of some segments, which may repeat. A prior that all share is returned as it is."""

    @abstractmethod
    def distribution(self, family: Family) -> ParameterDistribution: ...

    @abstractmethod
    def is_closed_form(self, family: Family) -> bool: ...


@dataclass(frozen=True, eq=False)
class TypedPrior(Prior):
    """One call, such as gamma(shape=2, rate=20), or rows of a table that fill the same columns."""

    name: str
    numbers: Mapping[str, Floats]
    on: str = ""
    formula: Formula | None = None

    @property
    def kind(self) -> tuple[object, ...]:
        """Priors of one kind differ only in their numbers."""
        return self.name, frozenset(self.numbers), self.on, self.formula and self.formula.text

    @classmethod
    def joined(cls, priors: Sequence[Self], sizes: Sequence[int]) -> Self:
        """Priors of one kind, each for so many rows, as one."""
        numbers = {
            name: np.concatenate([np.full(size, each.numbers[name]) for each, size in zip(priors, sizes, strict=True)])
            for name in priors[0].numbers
        }
        return replace(priors[0], numbers=numbers)

    def take(self, indices: Ints) -> Self:
        if not any(each.ndim for each in self.numbers.values()):
            return self
        return replace(self, numbers={name: pick(each, indices) for name, each in self.numbers.items()})

    @cached_property
    @quietly
    def density(self) -> Density:
        """A named distribution, from whichever form it was given in."""
        form = form_given(self.name, self.numbers)
        assert form
        return NAMED_FORMS[self.name][form](*(self.numbers[name] for name in form))

    def solved(self) -> Self:
        """The same prior with its own parameters in place of percentiles, so that they are searched for only once."""
        if "p5" not in self.numbers:
            return self
        assert isinstance(self.density, Parameterised)
        limits = {name: each for name, each in self.numbers.items() if name in LIMITS}
        return replace(self, numbers=self.density.parameters | limits)

    def is_closed_form(self, family: Family) -> bool:
        if not family.conjugate:
            return not family.quantities
        on_parameter = self.on in ("", family.parameter)
        on_reciprocal = not on_parameter and isinstance(family.transforms[self.on], Reciprocal)
        named = (
            self.name == family.conjugate.kind.name if on_parameter else self.name == "inverse_gamma" and on_reciprocal
        )
        return self.name in ("conjugate", "jeffreys", "point") or (named and self.numbers.keys().isdisjoint(LIMITS))

    @quietly
    def distribution(self, family: Family) -> ParameterDistribution:
        if not family.quantities:
            return BareKernel(family, *self._kernel(family))
        on = family.transforms[self.on or family.parameter]
        if self.name == "point":
            return PointMass(family, self.numbers["value"], on)
        if family.conjugate and self.is_closed_form(family):
            return self._closed_form(family, family.conjugate, on)
        shape = self._shape(family)
        ends = [on.inverse(Point(end)).value for end in self._limits(*shape.limits())]
        lower, upper = ends if on.rising else reversed(ends)
        lower, upper, *_ = together(
            np.maximum(lower, family.domain[0]), np.minimum(upper, family.domain[1]), [0], *self.numbers.values()
        )
        typed = {} if self.name == "conjugate" else {f"{self.name}_{key}": each for key, each in self.numbers.items()}
        return Numerical(family, shape, on, lower, upper, typed)

    def quantity_range(self, family: Family) -> tuple[float, float]:
        """The least and greatest values that the family allows of the quantity that this prior describes."""
        ends = np.clip(family.domain, -Point.reach, Point.reach)
        least, most = np.sort(family.transforms[self.on or family.parameter].forward(Point(ends)).value)
        return least, most

    def _closed_form(self, family: Family, conjugate: Conjugate, on: Transform) -> ClosedForm:
        if self.name == "jeffreys":
            return ClosedForm(family, conjugate.jeffreys)
        if isinstance(on, Reciprocal):
            # If factor / rate is an inverse gamma, the rate is a gamma.
            return ClosedForm(family, Gamma(self.numbers["shape"], self.numbers["scale"] / on.factor))
        if self.name != "conjugate":
            assert isinstance(self.density, Distribution)
            return ClosedForm(family, self.density)
        if "sd" in self.numbers:
            return ClosedForm(
                family, family.transform_to("").matching(conjugate.kind, self.numbers["mean"], self.numbers["sd"])
            )
        assert family.natural
        return ClosedForm(family, family.natural.from_kernel(*self._kernel(family)), self._kernel(family))

    def _kernel(self, family: Family) -> tuple[Floats, Floats]:
        if "eta" in self.numbers:
            return self.numbers["eta"], self.numbers["tau"]
        return family.kernel_for(self.numbers["mean"], self.numbers["weight"])

    def _shape(self, family: Family) -> Density:
        """The density of a numerical prior, in the quantity that it is on."""
        if self.formula:
            lower, upper = self._limits(*map(floats, self.quantity_range(family)))
            return densities.TypedDensity(self.formula.expression, lower.min(), upper.max())
        if self.name in NAMED_FORMS:
            return self.density
        assert family.partition
        if self.name == "jeffreys":
            return densities.RootCurvature(family.partition)
        return densities.TypedKernel(family.partition, *self._kernel(family))

    def _limits(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """A range, cut to the limits that were typed."""
        least, most = self.numbers.get("lower", -np.inf), self.numbers.get("upper", np.inf)
        return np.maximum(lower, least), np.minimum(upper, most)


@dataclass(frozen=True, eq=False)
class MixturePrior(Prior):
    """Weighted components. `weights` has a row for each, and a column for each segment unless they share them."""

    weights: Floats
    components: tuple[TypedPrior, ...]

    @property
    def kind(self) -> tuple[object, ...]:
        return tuple(each.kind for each in self.components)

    @classmethod
    def joined(cls, priors: Sequence[Self], sizes: Sequence[int]) -> Self:
        parts = zip(*(each.components for each in priors), strict=True)
        weights = np.repeat(np.array([each.weights for each in priors]).T, sizes, axis=1)
        return cls(weights, tuple(TypedPrior.joined(part, sizes) for part in parts))

    def take(self, indices: Ints) -> Self:
        if self.weights.ndim == 1:
            return self
        return type(self)(self.weights[:, indices], tuple(each.take(indices) for each in self.components))

    def solved(self) -> Self:
        return replace(self, components=tuple(each.solved() for each in self.components))

    def distribution(self, family: Family) -> ParameterDistribution:
        log_weights = np.log(self.weights).reshape(len(self.components), -1)
        return Mixture(family, log_weights, tuple(each.distribution(family) for each in self.components))

    def is_closed_form(self, family: Family) -> bool:
        return all(each.is_closed_form(family) for each in self.components)
