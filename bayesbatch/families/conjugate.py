"""A family's conjugate prior: its update, its predictive distribution and its marginal likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.groups import Groups
from bayesbatch.numerics.marginal import Marginal
from bayesbatch.numerics.points import Point
from bayesbatch.numerics.predictive import Predictive
from bayesbatch.numerics.special import floats


@dataclass(frozen=True)
class Conjugate(ABC):
    """Every method takes any distribution of the type `kind`, and broadcasts its parameters against the data."""

    kind: ClassVar[type[Distribution]]
    jeffreys: ClassVar[Distribution]
    statistic_rises: ClassVar[bool] = True
    """Whether a greater parameter makes for a greater statistic."""

    @abstractmethod
    def update(self, prior: Distribution, statistic: Floats, exposure: Floats) -> Distribution:
        """The posterior."""

    @abstractmethod
    def predictive(self, distribution: Distribution, exposure: Floats) -> Predictive:
        """The distribution of the statistic of some exposure, all of which shares one value of the parameter."""

    @abstractmethod
    def sampling_cdf(self, statistic: Floats, exposure: Floats, parameter: Point) -> Floats:
        """The chance that some exposure gives at most this statistic, when the parameter is known."""

    def greatest_statistic(self, exposure: Floats) -> Floats:
        return floats(np.inf)


class NaturalConjugate(Conjugate):
    """The prior exp(eta·theta − tau·A(theta)) of an exponential family. Data adds its sums to eta and tau."""

    likelihood_of_priors: ClassVar[type[Marginal]]

    @abstractmethod
    def from_kernel(self, eta: Floats, tau: Floats) -> Distribution:
        """The distribution in its familiar parameters."""

    @abstractmethod
    def to_kernel(self, distribution: Distribution) -> tuple[Floats, Floats]:
        """eta and tau."""

    @abstractmethod
    def increments(self, statistic: Floats, exposure: Floats) -> tuple[Floats, ...]:
        """What data adds to each of the familiar parameters."""

    def update(self, prior: Distribution, statistic: Floats, exposure: Floats) -> Distribution:
        # Adding in the familiar form keeps a small beta or shape that tau − eta would round away.
        pairs = zip(prior.parameters.values(), self.increments(statistic, exposure), strict=True)
        return self.kind(*(before + added for before, added in pairs))

    def marginal(self, groups: Groups, statistic: Floats, exposure: Floats) -> Marginal:
        """The marginal likelihood of segments' sums, as a function of each peer group's prior."""
        return self.likelihood_of_priors(groups, *self.increments(statistic, exposure))
