"""Likelihoods, one to a file."""

from bayesbatch.core.wording import listed, quoted, suggestion
from bayesbatch.families.base import Family
from bayesbatch.families.binomial import Binomial
from bayesbatch.families.custom import Custom
from bayesbatch.families.exponential import Exponential
from bayesbatch.families.gamma import GammaAmounts
from bayesbatch.families.geometric import Geometric
from bayesbatch.families.kernel import Kernel
from bayesbatch.families.lognormal import Lognormal
from bayesbatch.families.negative_binomial import NegativeBinomial
from bayesbatch.families.normal import NormalValues
from bayesbatch.families.pareto import ParetoLosses
from bayesbatch.families.poisson import Poisson
from bayesbatch.families.uniform import Uniform
from bayesbatch.formulas.parser import parse_call

__all__ = ["FAMILIES", "Family", "parse_family"]

_REGISTERED: tuple[type[Family], ...] = (
    Poisson,
    Binomial,
    NegativeBinomial,
    Geometric,
    Exponential,
    GammaAmounts,
    NormalValues,
    Lognormal,
    ParetoLosses,
    Uniform,
    Kernel,
    Custom,
)
FAMILIES = {family.name: family for family in _REGISTERED}


def parse_family(text: str, where: str) -> Family:
    """The family that a setting names, such as `gamma(shape=2)`."""
    call = parse_call(text, where)
    if call.name not in FAMILIES:
        hint, choices = suggestion(call.name, FAMILIES), listed(list(FAMILIES))
        raise call.refusal(f"There is no family {quoted(call.name)}.{hint} The families are {choices}.")
    return FAMILIES[call.name].from_call(call)
