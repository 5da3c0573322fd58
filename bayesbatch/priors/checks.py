"""What a typed prior must satisfy: first in its form, then in each row's numbers."""

from collections.abc import Iterator, Sequence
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
from bayesbatch.priors.densities import TypedDensity
from bayesbatch.priors.numerical import Numerical
from bayesbatch.priors.prior import CONJUGATE_FORMS, LIMITS, NAMED_FORMS, MixturePrior, TypedPrior

FORMS: dict[str, Sequence[tuple[str, ...]]] = {
    "conjugate": CONJUGATE_FORMS,
    **{name: tuple(forms) for name, forms in NAMED_FORMS.items()},
    "density": (("formula",),),
    "jeffreys": ((),),
}
"""Every prior that can be typed, and the sets of arguments by which it can be given."""

_AT_LEAST = dict.fromkeys(("shape", "rate", "alpha", "beta", "minimum", "weight"), 0)
_ABOVE = dict.fromkeys(("sd", "sigma", "median", "scale", "df"), 0) | {"error_factor": 1}


class PriorFault(NamedTuple):
    """Rows that break a rule. The message is a template that may use the prior's numbers by name."""

    mask: Bools
    message: str
    prior: TypedPrior

    def describe(self, row: int) -> str:
        numbers = {name: number_text(float(pick(each, np.array(row)))) for name, each in self.prior.numbers.items()}
        return self.message.format(**numbers)


def written(name: str, forms: Sequence[tuple[str, ...]]) -> str:
    """'gamma(shape=..., rate=...)', or several such with 'or' between."""
    return listed([f"{name}({', '.join(f'{key}=...' for key in form)})" if form else name for form in forms], "or")


def form_fault(name: str, given: Sequence[str], on: str, family: Family) -> str:
    """What is wrong with a prior's name or with its choice of arguments. Nothing, if they suit the family."""
    if name not in FORMS:
        known = [*FORMS, *ESTIMATORS]
        if name in ESTIMATORS:
            return f"{name} takes the whole prior from the data, so it cannot be used here."
        return f"There is no prior {quoted(name)}.{suggestion(name, known)} The priors are {listed(known)}."
    optional = () if name in ("conjugate", "jeffreys") else (*LIMITS, "on")
    accepted = {key for form in FORMS[name] for key in form}.union(optional)
    if unknown := [key for key in given if key not in accepted]:
        hint = suggestion(unknown[0], accepted)
        return f"{name} has no parameter {unknown[0]}.{hint} Write {written(name, FORMS[name])}."
    if not any(set(form) <= set(given) <= {*form, *optional} for form in FORMS[name]):
        found = f"only {listed(given)}" if len(given) == 1 else listed(given) or "no parameters"
        return f"{name} is given {found}. Write {written(name, FORMS[name])}."
    if on and on not in family.transforms:
        choices = listed([f"on={each}" for each in family.transforms], "or")
        return f"{family.name} has no quantity {quoted(on)}.{suggestion(on, family.transforms)} Write {choices}."
    return _family_fault(name, given, on, family)


def _family_fault(name: str, given: Sequence[str], on: str, family: Family) -> str:
    if not family.quantities and name != "conjugate":
        forms = written("conjugate", CONJUGATE_FORMS[:1])
        return f"kernel with no log_partition can only update {forms}. Use that, or give the family its log_partition."
    if name == "conjugate":
        return _conjugate_fault(given, family)
    if name == "jeffreys":
        known = family.conjugate or family.partition
        return "" if known else f"{family.name} has no known Fisher information. Type it as density(formula=...)."
    numerical = not TypedPrior(name, dict.fromkeys(given, np.zeros(())), on).is_closed_form(family)
    if numerical and not on and family.parameter != family.quantities[0]:
        choices = listed([f"on={each}" for each in family.transforms], "or")
        return (
            f"Say what this {name} prior describes: add {choices}. The {family.name} family reports its "
            f"{family.quantities[0]}, but its parameter is {family.parameter}, and the two are easily confused."
        )
    return ""


def _conjugate_fault(given: Sequence[str], family: Family) -> str:
    if family.has_kernel:
        forms = written("conjugate", CONJUGATE_FORMS[:2])
        return f"kernel cannot turn an sd into eta and tau. Write {forms}." if "sd" in given else ""
    if not family.conjugate:
        return f"{family.name} has no conjugate prior. Name a distribution, or type density(formula=...)."
    if family.natural and (family.mean or "eta" in given):
        return ""
    name = family.conjugate.kind.name
    return f"{family.name} cannot take conjugate({', '.join(given)}). Write {written(name, FORMS[name])}."


@quietly
def number_faults(prior: TypedPrior | MixturePrior, family: Family) -> list[PriorFault]:
    """The rows whose numbers make no prior for this family."""
    family = family.with_variance(1.0) if family.estimates_variance else family
    faults = []
    for component in prior.components if isinstance(prior, MixturePrior) else [prior]:
        found = [PriorFault(mask, text, component) for mask, text in _range_rules(component, family) if mask.any()]
        rules = _shape_rules(component, family, mixed=isinstance(prior, MixturePrior))
        faults += found or [PriorFault(mask, text, component) for mask, text in rules if mask.any()]
    return faults


def _range_rules(prior: TypedPrior, family: Family) -> Iterator[tuple[Bools, str]]:
    numbers = prior.numbers
    for key, values in numbers.items():
        found = f"{prior.name}'s {key} is {{{key}}}."
        if key not in LIMITS:
            yield (
                ~(np.abs(values) <= LARGEST_NUMBER),
                f"{found} It must be a finite number, of a size up to {LARGEST_NUMBER}.",
            )
        if key in _AT_LEAST:
            yield values < _AT_LEAST[key], f"{found} It cannot be negative."
        if key in _ABOVE:
            yield values <= _ABOVE[key], f"{found} It must be above {_ABOVE[key]}."
            yield (values > 0) & (values < 1 / LARGEST_NUMBER), f"{found} It must be at least {1 / LARGEST_NUMBER}."
    if numbers.keys() >= set(LIMITS):
        yield numbers["lower"] >= numbers["upper"], "lower is {lower} and upper is {upper}. lower must be the smaller."
    if prior.name == "conjugate" and "mean" in numbers:
        least, most = family.mean_range
        allowed = f"above {figure(least)}" + (f" and below {figure(most)}" if np.isfinite(most) else "")
        outside = ((numbers["mean"] <= least) | (numbers["mean"] >= most)) & (numbers.get("weight", 1) != 0)
        yield outside, f"conjugate's mean is {{mean}}, but for {family.name} it must be {allowed}."


def _shape_rules(prior: TypedPrior, family: Family, *, mixed: bool) -> Iterator[tuple[Bools, str]]:
    distribution = prior.distribution(family)
    if isinstance(distribution, Numerical):
        described = f"{family.name}'s {prior.on or family.parameter}"
        empty = ~(distribution.lower < distribution.upper)
        yield empty, f"This {prior.name} prior allows no value that {described} can take. Check its limits."
        if isinstance(distribution.shape, TypedDensity) and not empty.all() and (fault := distribution.shape.fault()):
            yield np.ones((), bool), f"The density's formula {fault}. Correct it, or set its lower and upper."
            return
    elif prior.name == "conjugate" and "sd" in prior.numbers:
        yield (
            distribution.propriety != YES,
            "conjugate's sd is {sd}, which is more than a mean of {mean} allows. Lower it.",
        )
    if mixed:
        proper = distribution.converges() if isinstance(distribution, Numerical) else distribution.propriety == YES
        yield ~proper, f"The mixture's {prior.name} component is improper, so its weight means nothing. Make it proper."
