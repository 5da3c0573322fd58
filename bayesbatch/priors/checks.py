"""What a typed prior must satisfy: first in its form, then in each row's numbers."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bayesbatch.core.arrays import Bools
from bayesbatch.core.wording import figure, listed, quoted, suggestion
from bayesbatch.empirical_bayes import ESTIMATORS
from bayesbatch.families import Family
from bayesbatch.formulas.parser import LARGEST_NUMBER, number_text
from bayesbatch.numerics.points import pick
from bayesbatch.numerics.propriety import YES
from bayesbatch.numerics.special import quietly
from bayesbatch.numerics.transforms import Reciprocal
from bayesbatch.priors.densities import TypedDensity
from bayesbatch.priors.forms import FORMS, LIMITS, PERCENTILES, Form, form_given, optional_arguments
from bayesbatch.priors.numerical import Numerical
from bayesbatch.priors.prior import MixturePrior, TypedPrior

_NEVER_NEGATIVE = ("shape", "rate", "alpha", "beta", "minimum", "weight")
_ABOVE = dict.fromkeys(("sd", "sigma", "median", "scale", "df"), 0) | {"error_factor": 1}
_ASCENDING = ("lower", *PERCENTILES, "upper")

_Rules = Iterator[tuple[Bools, str, str]]
"""For each rule: the rows that break it, the parameter to blame if there is one, and the message."""


class PriorFault(NamedTuple):
    """Rows that break a rule. The message is a template that may use the prior's numbers by name."""

    mask: Bools
    parameter: str
    message: str
    prior: TypedPrior

    def describe(self, row: int) -> str:
        numbers = {name: number_text(float(pick(each, np.array(row)))) for name, each in self.prior.numbers.items()}
        return self.message.format(**numbers)


def written(name: str, forms: Sequence[Form] = ()) -> str:
    """'gamma(shape=..., rate=...)', for each of some forms or for all the prior's, with 'or' between."""
    calls = [f"{name}({', '.join(f'{key}=...' for key in form)})" if form else name for form in forms or FORMS[name]]
    return listed(calls, "or")


def described_quantity(name: str, on: str, family: Family) -> str:
    """A prior's `on`. An inverse gamma needs none for a mean claim, of which it is the conjugate prior."""
    return on or ("mean" if name == "inverse_gamma" and isinstance(family.mean, Reciprocal) else "")


def lone_value_fault(number: str, family: Family) -> str:
    """The message for a prior that is one value and no more."""
    remedy = f"conjugate(mean={number}, weight=...), where weight is the exposure that this knowledge is worth"
    if _conjugate_fault(("mean", "weight"), family):
        remedy = f"a prior such as {family.example.prior}"
    return f"One value does not say how sure it is. Write {remedy}."


def form_fault(name: str, given: Sequence[str], on: str, family: Family) -> str:
    """What is wrong with a prior's name or with its choice of arguments. Nothing, if they suit the family."""
    if name in ESTIMATORS:
        return f"{name} takes the whole prior from the data, so it cannot be used here."
    if name not in FORMS:
        known = [*FORMS, *ESTIMATORS]
        return f"There is no prior {quoted(name)}.{suggestion(name, known)} The priors are {listed(known)}."
    accepted = {key for form in FORMS[name] for key in form}.union(optional_arguments(name))
    if unknown := [key for key in given if key not in accepted]:
        return f"{name} has no parameter {unknown[0]}.{suggestion(unknown[0], accepted)} Write {written(name)}."
    if form_given(name, given) is None:
        found = f"only {listed(given)}" if len(given) == 1 else listed(given) or "no parameters"
        return f"{name} is given {found}. Write {written(name)}."
    return _family_fault(name, given, on, family)


def _family_fault(name: str, given: Sequence[str], on: str, family: Family) -> str:
    choices = listed([f"on={each}" for each in family.transforms], "or")
    if on and on not in family.transforms:
        return f"{family.name} has no quantity {quoted(on)}.{suggestion(on, family.transforms)} Write {choices}."
    if not family.quantities and name != "conjugate":
        forms = written("conjugate", FORMS["conjugate"][:1])
        return f"kernel with no log_partition can only update {forms}. Use that, or give the family its log_partition."
    if name == "conjugate":
        return _conjugate_fault(given, family)
    if name == "jeffreys":
        known = family.conjugate or family.partition
        return "" if known else f"{family.name} has no known Fisher information. Type it as density(formula=...)."
    if family.estimates_variance and (on or family.parameter) != "mean":
        return (
            f"{family.name} measures its shape, so its {family.parameter} has no fixed meaning. If this {name} prior "
            f"describes the mean amount, write on=mean, or use {written('conjugate', FORMS['conjugate'][1:2])}. "
            f"If it describes the {family.parameter}, type the family's shape: {family.name}(shape=...)."
        )
    # Only the conjugate distribution in its own parameters is sure to be meant for the family's parameter.
    plainly_conjugate = family.conjugate and name == family.conjugate.kind.name and {*given} == {*FORMS[name][0]}
    if not (on or plainly_conjugate or family.parameter == family.quantities[0]):
        return (
            f"Say what this {name} prior describes: add {choices}. The {family.name} family reports its "
            f"{family.quantities[0]}, but its parameter is {family.parameter}, and the two are easily confused."
        )
    return ""


def _conjugate_fault(given: Sequence[str], family: Family) -> str:
    if family.has_kernel:
        forms = written("conjugate", FORMS["conjugate"][:2])
        return f"kernel cannot turn an sd into eta and tau. Write {forms}." if "sd" in given else ""
    if not family.conjugate:
        return f"{family.name} has no conjugate prior. Name a distribution, or type density(formula=...)."
    if family.natural and (family.mean or "eta" in given):
        return ""
    name = family.conjugate.kind.name
    return f"{family.name} cannot take conjugate({', '.join(given)}). Write {written(name)}."


@quietly
def number_faults(prior: TypedPrior | MixturePrior, family: Family) -> list[PriorFault]:
    """The rows whose numbers make no prior for this family."""
    family = family.with_variance(1.0) if family.estimates_variance else family
    faults, mixed = [], isinstance(prior, MixturePrior)
    for component in prior.components if isinstance(prior, MixturePrior) else [prior]:
        stages = _size_rules(component), _range_rules(component, family), _shape_rules(component, family, mixed=mixed)
        # Each stage relies on the one before, so only the first that finds a fault is run to its end.
        broken = ([PriorFault(*rule, component) for rule in stage if rule[0].any()] for stage in stages)
        faults += next(filter(None, broken), [])
    return faults


def _size_rules(prior: TypedPrior) -> _Rules:
    """The rules that hold under any family."""
    numbers = prior.numbers
    by_positive_mean = "mean" in numbers and prior.name in ("gamma", "lognormal")
    above = _ABOVE | ({"shape": 0, "mean": 0} if by_positive_mean else {})
    for key, values in numbers.items():
        found = f"{prior.name}'s {key} is {{{key}}}."
        if key not in LIMITS:
            message = f"{found} It must be a finite number, of a size up to {LARGEST_NUMBER}."
            yield ~(np.abs(values) <= LARGEST_NUMBER), key, message
        if key in above:
            yield values <= above[key], key, f"{found} It must be above {above[key]}."
            tiny = (values > 0) & (values < 1 / LARGEST_NUMBER)
            yield tiny, key, f"{found} It must be at least {1 / LARGEST_NUMBER}."
        elif key in _NEVER_NEGATIVE:
            yield values < 0, key, f"{found} It cannot be negative."
    for low, high in pairwise(key for key in _ASCENDING if key in numbers):
        message = f"{low} is {{{low}}} and {high} is {{{high}}}. {low} must be the smaller."
        yield numbers[low] >= numbers[high], low, message


def _range_rules(prior: TypedPrior, family: Family) -> _Rules:
    """A number that is itself a value of the quantity must be one that the family allows."""
    # A normal's mean may lie outside the range, since the normal is then cut to it.
    located = ("mean", "median", "value", *PERCENTILES) if prior.name != "normal" else PERCENTILES
    for key in (key for key in located if key in prior.numbers):
        least, most = family.mean_range if prior.name == "conjugate" else prior.quantity_range(family)
        values = prior.numbers[key]
        outside = ((values <= least) | (values >= most)) & (prior.numbers.get("weight", 1) != 0)
        words = "above", "below"
        if prior.name == "point" and family.counts:
            # A class may never claim, or always.
            outside, words = (values < least) | (values > most), ("at least", "at most")
        ends = zip(words, (round(least, 50), most), strict=True)
        allowed = listed([f"{word} {figure(end)}" for word, end in ends if abs(end) < LARGEST_NUMBER / 2])
        yield outside, key, f"{prior.name}'s {key} is {{{key}}}, but for {family.name} it must be {allowed}."


def _shape_rules(prior: TypedPrior, family: Family, *, mixed: bool) -> _Rules:
    """The numbers together must make a distribution."""
    if "p5" in prior.numbers:
        unsolved = ~np.isfinite(sum(each for key, each in prior.solved().numbers.items() if key not in LIMITS))
        yield unsolved, "p5", f"No {prior.name} can be found whose p5 is {{p5}} and whose p95 is {{p95}}. Check both."
        if unsolved.any():
            return
    distribution = prior.solved().distribution(family)
    if isinstance(distribution, Numerical):
        described = f"{family.name}'s {prior.on or family.parameter}"
        empty = ~(distribution.lower < distribution.upper)
        yield empty, "", f"This {prior.name} prior allows no value that {described} can take. Check its limits."
        if isinstance(distribution.shape, TypedDensity) and not empty.all() and (fault := distribution.shape.fault()):
            message = f"The density's formula {fault}. Correct it, or set its lower and upper."
            yield np.ones((), bool), "formula", message
            return
    elif prior.name == "conjugate" and "sd" in prior.numbers:
        message = "conjugate's sd is {sd}, which is more than a mean of {mean} allows. Lower it."
        yield distribution.propriety != YES, "sd", message
    if mixed:
        proper = distribution.converges() if isinstance(distribution, Numerical) else distribution.propriety == YES
        message = f"The mixture's {prior.name} component is improper, so its weight means nothing. Make it proper."
        yield ~proper, "", message
