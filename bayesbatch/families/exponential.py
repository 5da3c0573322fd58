"""Amounts or waiting times with no memory."""

from dataclasses import replace

import numpy as np

from bayesbatch.families.gamma import GammaAmounts
from bayesbatch.families.help import Example


class Exponential(GammaAmounts):
    """The gamma family of shape 1."""

    name = "exponential"
    optional = ()
    help = replace(
        GammaAmounts.help,
        usage="exponential",
        purpose="How large amounts are, when their sd equals their mean: claim severity, time to repair.",
        likelihood="each amount ~ Exponential(rate), with mean 1 / rate",
        conjugate_prior="gamma(shape, rate) on the rate, with shape = tau + 1 and rate = eta",
        propriety="eta > 0 and tau > −1",
        log_partition="theta = −rate and A(theta) = −log(−theta)",
    )
    example = Example(
        "exponential",
        "conjugate(mean=2500, weight=15)",
        (2, 60),
        lambda random, size: random.gamma(16, 1 / 37_500, size),
        lambda random, rate, claims: np.round(random.gamma(claims, 1 / rate), 2),
    )

    def __init__(self) -> None:
        super().__init__(1.0)
