"""A likelihood that the user types."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Self

import numpy as np

from bayesbatch.core.arrays import Bools, Floats, Ints
from bayesbatch.core.experience import Observations, SufficientStatistics
from bayesbatch.core.issues import Code
from bayesbatch.core.table import RowFault
from bayesbatch.families.base import REPEAT_NAMES, Family, Likelihood
from bayesbatch.families.help import Example, Help
from bayesbatch.formulas.parser import Call, Formula
from bayesbatch.numerics.peaks import highest_point
from bayesbatch.numerics.points import Landmark, Point
from bayesbatch.numerics.special import Rows, floats, quietly
from bayesbatch.numerics.transforms import Transform

_PAIRS_AT_ONCE = 2048
_SPREAD_OF_STARTS = (0.0, 0.25, 0.5, 0.75, 1.0)


class Custom(Family):
    """The product over rows of a typed density. Each observation may also bound theta, and every one is kept."""

    name = "custom"
    help = Help(
        usage="custom(density=formula, lower=formula, upper=formula)",
        purpose="Any likelihood with one parameter, typed as a formula in y and theta.",
        likelihood="each value y has the typed density, for theta from lower to upper, which may depend on y",
        row_meaning="a single observation",
        conjugate_prior="none: any typed prior on theta is integrated numerically",
        propriety="the integral of likelihood × prior is above 0 and finite",
    )
    example = Example(
        "custom(density=2*theta*y*exp(-theta*y^2), lower=0)",
        "gamma(shape=6, rate=12)",
        (1, 1),
        lambda random, size: random.gamma(6, 1 / 12, size),
        lambda random, theta, _: np.ceil(np.sqrt(random.exponential(1 / theta)) * 1000) / 1000,
    )

    value_names = ("value", "amount", "statistic", "count", "claims", "events", "successes", "y")
    exposure_names = REPEAT_NAMES
    single_observation = True
    reducer = "keep"
    parameter = "theta"
    labels = MappingProxyType({"theta": "theta of {value}"})

    def __init__(self, density: Formula, limits: Mapping[str, Formula]) -> None:
        self.density, self.limits = density, limits
        fixed = {
            name: float(each.expression.value()) for name, each in limits.items() if not each.expression.variables()
        }
        self.domain = fixed.get("lower", -np.inf), fixed.get("upper", np.inf)

    @classmethod
    def from_call(cls, call: Call) -> Self:
        call.expect(["density"], ["lower", "upper"])
        limits = {name: call.formula(name, ["y"]) for name in ("lower", "upper") if name in call.arguments}
        family = cls(call.formula("density", ["y", "theta"]), limits)
        if not family.domain[0] < family.domain[1]:
            raise call.refusal("custom's lower must be below its upper.")
        return family

    @property
    def arguments(self) -> Mapping[str, str]:
        typed = {name: formula.text for name, formula in {"density": self.density, **self.limits}.items()}
        return {name: text for name, text in typed.items() if (name, text) not in (("lower", "-inf"), ("upper", "inf"))}

    def row_faults(self, total: Floats, exposure: Floats) -> Iterator[RowFault]:
        message = "{value_name} is {value}, where the family's density is negative or has no value. Correct it."
        yield RowFault(Code.OUT_OF_RANGE, self._undefined(total), message)

    @quietly
    def _undefined(self, total: Floats) -> Bools:
        lower, upper = self._bounds(total)
        # The density is tried across theta's range, since a value may be impossible for only some of it.
        low, high = np.where(np.isinf(lower), np.minimum(upper, 0) - 1e3, lower), upper
        high = np.where(np.isinf(high), np.maximum(low, 0) + 1e3, high)
        undefined = ~np.isnan(total) & ~(lower >= upper)
        for share in (0.5, 0.5005, 1e-3, 0.999, 1e-9):
            rows = np.flatnonzero(undefined)
            theta = (low + share * (high - low))[rows]
            undefined[rows] = np.isnan(self.density.expression.log(y=total[rows], theta=theta) + theta)
        return undefined

    def _bounds(self, values: Floats) -> tuple[Floats, Floats]:
        lower, upper = (
            np.broadcast_to(self.limits[name].expression.value(y=values) if name in self.limits else end, values.shape)
            for name, end in (("lower", -np.inf), ("upper", np.inf))
        )
        return lower, upper

    @quietly
    def log_likelihood(self, sums: SufficientStatistics) -> Likelihood:
        seen, first, count = _by_segment(sums)
        lower, upper = np.full(len(count), -np.inf), np.full(len(count), np.inf)
        lows, highs = self._bounds(seen.value)
        np.maximum.at(lower, seen.segment, lows)
        np.minimum.at(upper, seen.segment, highs)

        def relative(theta: Point, rows: Rows) -> Floats:
            # Each segment's thetas meet each of its values, a bounded number of pairs at a time.
            ends, result = np.cumsum(count[rows]), np.zeros(theta.coordinate.shape)
            shift, total = (first + count)[rows] - ends, ends.max(initial=0)
            for start in range(0, total, _PAIRS_AT_ONCE):
                pairs = np.arange(start, min(start + _PAIRS_AT_ONCE, total))
                column = np.searchsorted(ends, pairs, side="right")
                row, repeated = pairs + shift[column], type(theta)(theta.coordinate[..., column])
                terms = seen.weight[row] * self.density.expression.log(y=seen.value[row], theta=repeated)
                runs = np.flatnonzero(np.diff(column, prepend=-1))
                result[..., column[runs]] += np.add.reduceat(terms, runs, axis=-1)
            return result

        return Likelihood(floats(0.0), relative, lower, upper)

    def landmarks(self, sums: SufficientStatistics) -> list[Landmark]:
        """A spread of the values themselves, since theta is often a location, with a peak near each cluster."""
        seen, first, count = _by_segment(sums)
        values = np.append(seen.value, np.nan)
        places = [np.where(count > 0, first + np.round(share * (count - 1)), -1) for share in _SPREAD_OF_STARTS]
        return [Landmark(Point(values[place.astype(int)]), floats(np.nan)) for place in places]

    def observed(self, sums: SufficientStatistics, quantity: Transform) -> Floats:
        likelihood = self.log_likelihood(sums)
        lower, upper = np.maximum(likelihood.lower, self.domain[0]), np.minimum(likelihood.upper, self.domain[1])
        best = highest_point(likelihood.relative, lower, upper, self.landmarks(sums))
        return np.where(sums.exposure > 0, best, np.nan)


def _by_segment(sums: SufficientStatistics) -> tuple[Observations, Ints, Ints]:
    """The observations, where each segment's begin, and how many it has."""
    assert sums.observations
    count = np.bincount(sums.observations.segment, minlength=len(sums.exposure))
    return sums.observations, np.cumsum(count) - count, count
