"""Failures before the first success."""

from dataclasses import replace

from bayesbatch.families.help import Example
from bayesbatch.families.negative_binomial import NegativeBinomial
from bayesbatch.numerics.special import floats


class Geometric(NegativeBinomial):
    """The negative binomial of size 1."""

    name = "geometric"
    required = ()
    help = replace(
        NegativeBinomial.help,
        usage="geometric",
        purpose="How many tries fail before one succeeds: repeat visits, retests.",
        likelihood="each count ~ Geometric(probability), from 0, with mean (1 − p) / p",
        conjugate_prior="beta(alpha, beta) on the probability, with alpha = tau + 1 and beta = eta",
        propriety="eta > 0 and tau > −1",
        log_partition="theta = log(1 − p) and A(theta) = −log(1 − exp(theta))",
    )
    example = Example(
        "geometric",
        "beta(alpha=16, beta=12)",
        (5, 60),
        lambda random, size: random.beta(16, 12, size),
        lambda random, chance, exposure: floats(random.negative_binomial(exposure, chance)),
    )
