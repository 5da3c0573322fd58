"""A prior as it was given, for some segments. It becomes a distribution once it meets its family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.families import Family
from bayesbatch.families.conjugate import Conjugate
from bayesbatch.formulas.parser import Formula
from bayesbatch.numerics.distributions import Beta, Density, Gamma, Normal, Pareto
from bayesbatch.numerics.points import Point, pick
from bayesbatch.numerics.special import floats, quietly, together
from bayesbatch.priors import densities
from bayesbatch.priors.closed_form import BareKernel, ClosedForm
from bayesbatch.priors.distribution import ParameterDistribution
from bayesbatch.priors.mixture import Mixture
from bayesbatch.priors.numerical import Numerical

LIMITS = ("lower", "upper")
CONJUGATE_FORMS: tuple[tuple[str, ...], ...] = (("eta", "tau"), ("mean", "weight"), ("mean", "sd"))
NAMED_FORMS: dict[str, dict[tuple[str, ...], Callable[..., Density]]] = {
    "gamma": {("shape", "rate"): Gamma},
    "beta": {("alpha", "beta"): Beta},
    "normal": {("mean", "sd"): Normal},
    "pareto": {("shape", "minimum"): Pareto},
    "lognormal": {
        ("mu", "sigma"): densities.Lognormal,
        ("median", "error_factor"): lambda median, factor: densities.Lognormal(
            np.log(median), np.log(factor) / special.ndtri(0.95)
        ),
    },
    "logit_normal": {("mu", "sigma"): densities.LogitNormal},
    "student_t": {("df", "location", "scale"): densities.StudentT},
    "uniform": {LIMITS: lambda lower, upper: densities.Flat()},
}
"""Each named distribution, the sets of parameters by which it can be given, and what builds it from them."""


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

    def is_closed_form(self, family: Family) -> bool:
        if not family.conjugate:
            return not family.quantities
        plain = self.on in ("", family.parameter) and self.numbers.keys().isdisjoint(LIMITS)
        return self.name in ("conjugate", "jeffreys") or (self.name == family.conjugate.kind.name and plain)

    @quietly
    def distribution(self, family: Family) -> ParameterDistribution:
        if family.conjugate and self.is_closed_form(family):
            return self._closed_form(family, family.conjugate)
        if not family.quantities:
            return BareKernel(family, *self._kernel(family))
        on = family.transforms[self.on or family.parameter]
        shape = self.shape(family)
        ends = [on.inverse(Point(end)).value for end in self._limits(shape)]
        lower, upper = ends if on.rising else reversed(ends)
        lower, upper, *_ = together(
            np.maximum(lower, family.domain[0]), np.minimum(upper, family.domain[1]), [0], *self.numbers.values()
        )
        typed = {} if self.name == "conjugate" else {f"{self.name}_{key}": each for key, each in self.numbers.items()}
        return Numerical(family, shape, on, lower, upper, typed)

    def _closed_form(self, family: Family, conjugate: Conjugate) -> ClosedForm:
        if self.name == "jeffreys":
            return ClosedForm(family, conjugate.jeffreys)
        if self.name != "conjugate":
            return ClosedForm(family, conjugate.kind(**self.numbers))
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

    def shape(self, family: Family) -> Density:
        """The density of a numerical prior, in the quantity that it is on."""
        if self.formula:
            ends = np.clip(family.domain, -Point.reach, Point.reach)
            least, most = np.sort(family.transforms[self.on or family.parameter].forward(Point(ends)).value)
            lower, upper = self.numbers.get("lower", floats(-np.inf)), self.numbers.get("upper", floats(np.inf))
            return densities.TypedDensity(self.formula.expression, max(lower.min(), least), min(upper.max(), most))
        if self.name in NAMED_FORMS:
            form, build = next(each for each in NAMED_FORMS[self.name].items() if self.numbers.keys() >= set(each[0]))
            return build(*(self.numbers[name] for name in form))
        assert family.partition
        if self.name == "jeffreys":
            return densities.RootCurvature(family.partition)
        return densities.TypedKernel(family.partition, *self._kernel(family))

    def _limits(self, shape: Density) -> tuple[Floats, Floats]:
        lower, upper = shape.limits()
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

    def distribution(self, family: Family) -> ParameterDistribution:
        log_weights = np.log(self.weights).reshape(len(self.components), -1)
        return Mixture(family, log_weights, tuple(each.distribution(family) for each in self.components))

    def is_closed_form(self, family: Family) -> bool:
        return all(each.is_closed_form(family) for each in self.components)
