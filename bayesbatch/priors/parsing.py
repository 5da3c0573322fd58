"""Reads typed priors: a call or a mixture from a setting, and the rows of a prior table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import repeat

import numpy as np

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.issues import Code, InputError, Issue, refusal, stop_on_errors
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.core.wording import canonical, figure, listed
from bayesbatch.empirical_bayes import ESTIMATORS
from bayesbatch.families import Family
from bayesbatch.formulas.parser import Call, parse_formula, parse_mixture
from bayesbatch.numerics.special import floats
from bayesbatch.priors.checks import PriorFault, described_quantity, form_fault, lone_value_fault, number_faults
from bayesbatch.priors.forms import FORMS, form_given
from bayesbatch.priors.prior import MixturePrior, Prior, TypedPrior

__all__ = ["PARAMETER_NAMES", "Prior", "parse_prior", "priors_from_table"]

_TEXT_COLUMNS = ("distribution", "on", "formula")
PARAMETER_NAMES = frozenset(_TEXT_COLUMNS).union(*(form for name in FORMS.keys() - {"point"} for form in FORMS[name]))
"""Every column that a prior table may have, besides its keys. A mixture is typed whole, so a point needs none."""

_Typed = TypedPrior | MixturePrior
_BARE_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,/]*(e[-+]?\d+)? ?%?", re.IGNORECASE)


def parse_prior(text: str, family: Family, where: str) -> Prior:
    """The prior that a setting gives to every segment."""
    prior = _from_terms(_terms(text, family, where), family, where)
    stop_on_errors(Issue(Code.BAD_PRIOR, where, fault.describe(0)) for fault in number_faults(prior, family))
    return prior.solved()


def _terms(text: str, family: Family, where: str) -> list[tuple[float, Call]]:
    """The weights and calls in a prior's text. One value alone is refused, since no data could move it."""
    if _BARE_NUMBER.fullmatch(number := text.strip()):
        raise refusal(Code.BAD_PRIOR, where, lone_value_fault("..." if "," in number else number, family))
    terms = parse_mixture(text, where)
    if len(terms) == 1 and (call := terms[0][1]).name == "point":
        number = call.formula("value").text if "value" in call.arguments else "..."
        raise refusal(Code.BAD_PRIOR, where, f"{lone_value_fault(number, family)} point is for use in a mixture.")
    return terms


def _from_terms(terms: list[tuple[float, Call]], family: Family, where: str) -> _Typed:
    components = tuple(_from_call(call, family) for _, call in terms)
    weights = floats([weight for weight, _ in terms])
    if not ((weights > 0).all() and (weights <= 1).all() and abs(weights.sum() - 1) < 1e-6):
        found = listed([figure(each, 7) for each in weights])
        message = f"The mixture's weights are {found}. Each must be above 0, and they must add up to 1."
        raise refusal(Code.BAD_PRIOR, where, message)
    if len(components) == 1:
        return components[0]
    if not family.quantities:
        raise refusal(Code.BAD_PRIOR, where, "A mixture's weights cannot be updated with no log_partition. Give one.")
    return MixturePrior(weights / weights.sum(), components)


def _from_call(call: Call, family: Family) -> TypedPrior:
    on = described_quantity(call.name, call.word("on"), family)
    if fault := form_fault(call.name, list(call.arguments), on, family):
        raise call.refusal(fault, Code.BAD_PRIOR)
    numbers = {name: floats(call.number(name)) for name in call.arguments if name not in _TEXT_COLUMNS}
    formula = call.formula("formula", ["theta"]) if "formula" in call.arguments else None
    return TypedPrior(call.name, numbers, on, formula)


def priors_from_table(table: PriorTable, family: Family) -> list[tuple[Ints, Prior | str]]:
    """The table's rows by kind, each kind with one prior whose parameters run over its rows.

    Rows that ask for a fitted prior come with the estimator, as it was typed.
    """
    issues: list[Issue] = []
    found: list[tuple[Ints, _Typed | str]] = []
    kinds: dict[object, list[tuple[Ints, _Typed]]] = defaultdict(list)
    for rows, words, numbers in _alike_rows(table):
        try:
            prior = _from_cells(words, numbers, family, table.place(rows[0]))
        except InputError as error:
            issues += table.issues(error.problems[0].code, rows, "", repeat(error.problems[0].message))
            continue
        if isinstance(prior, str):
            found.append((rows, prior))
        else:
            kinds[prior.kind].append((rows, prior))
    for parts in kinds.values():
        rows, sizes = np.concatenate([each for each, _ in parts]), [len(each) for each, _ in parts]
        joined = type(parts[0][1]).joined([prior for _, prior in parts], sizes)  # type: ignore[misc]
        issues += [issue for fault in number_faults(joined, family) for issue in _at_cells(table, rows, fault)]
        found.append((rows, joined))
    stop_on_errors(issues)
    return [(rows, prior if isinstance(prior, str) else prior.solved()) for rows, prior in found]


def _alike_rows(table: PriorTable) -> Iterator[tuple[Ints, dict[str, str], dict[str, Floats]]]:
    """Rows that have the same text and fill the same number columns, with that text and those numbers."""
    cells = table.parameters
    words = {name: cells[name].to_numpy(object) for name in cells.columns if name in _TEXT_COLUMNS}
    numbers = {name: cells[name].to_numpy(float) for name in cells.columns if name not in _TEXT_COLUMNS}
    pattern = cells.assign(**{name: np.isnan(values) for name, values in numbers.items()})
    for rows in map(np.asarray, pattern.groupby(list(cells.columns), sort=False).indices.values()):
        text = {name: typed for name, column in words.items() if (typed := column[rows[0]].strip())}
        yield rows, text, {name: values[rows] for name, values in numbers.items() if not np.isnan(values[rows[0]])}


def _from_cells(words: Mapping[str, str], numbers: Mapping[str, Floats], family: Family, where: str) -> _Typed | str:
    given = [*numbers, *(name for name in words if name != "distribution")]
    text = words.get("distribution") or _implied_distribution(given, family, where)
    terms = _terms(text, family, where)
    name = terms[0][1].name
    if len(terms) > 1 or terms[0][0] != 1 or terms[0][1].arguments or name in ESTIMATORS:
        if given:
            message = f"The distribution cell gives the whole prior, but the row also fills {listed(given)}. Clear one."
            raise refusal(Code.BAD_PRIOR, where, message)
        if name in ESTIMATORS and len(terms) == 1:
            return text if terms[0][1].arguments else name
        return _from_terms(terms, family, where)
    on = described_quantity(name, canonical(words.get("on", "")), family)
    if fault := form_fault(name, given, on, family):
        raise refusal(Code.BAD_PRIOR, where, fault)
    formula = parse_formula(words["formula"], ["theta"], where) if "formula" in words else None
    return TypedPrior(name, numbers, on, formula)


def _implied_distribution(given: list[str], family: Family, where: str) -> str:
    """The prior that a row's filled columns stand for: conjugate, or the family's conjugate distribution by name."""
    names = ["conjugate", *([family.conjugate.kind.name] if family.conjugate else [])]
    parameters = set(given) - {"lower", "upper", "on"}
    fitting = [name for name in names if form_given(name, parameters)]
    if not fitting:
        choices = "; ".join(dict.fromkeys(listed(form) for name in names for form in FORMS[name]))
        found = (
            f"The row fills {listed(given)}, which is not one form of the prior" if given else "The row gives no prior"
        )
        raise refusal(Code.BAD_PRIOR, where, f"{found}. Name a distribution, or fill one of these pairs: {choices}.")
    name, plain = fitting[-1], len(fitting) == 1 and parameters == {*FORMS[fitting[-1]][0]}
    if not (plain or name == "conjugate" or family.parameter == family.quantities[0]):
        choices = listed([each for each in FORMS if form_given(each, parameters)], "or")
        message = (
            f"{listed([key for key in given if key in parameters])} could describe the {family.quantities[0]} or "
            f"{family.parameter}. Name the prior in a distribution column ({choices}), and if need be add a column on."
        )
        raise refusal(Code.BAD_PRIOR, where, message)
    return name


def _at_cells(table: PriorTable, rows: Ints, fault: PriorFault) -> Iterator[Issue]:
    """The issues for a fault in some of these rows: at its parameter's cell, or the one that holds the whole prior."""
    has_cell = table.parameters.reindex(columns=[fault.parameter]).notna().to_numpy()[rows, 0]
    for mask, column in ((has_cell, fault.parameter), (~has_cell, fault.parameter and "distribution")):
        bad = np.flatnonzero(fault.mask & mask)
        yield from table.issues(Code.BAD_PRIOR, rows[bad], column, (fault.describe(int(at)) for at in bad))
