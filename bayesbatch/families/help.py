"""What a family tells its users: words for help and templates, and an example."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesbatch.core.arrays import Floats
from bayesbatch.numerics.special import floats


@dataclass(frozen=True)
class Help:
    usage: str
    purpose: str
    likelihood: str
    row_meaning: str
    conjugate_prior: str
    propriety: str
    log_partition: str = ""
    """theta and A(theta), for an exponential family."""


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
