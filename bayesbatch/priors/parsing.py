"""Reads typed priors: a call or a mixture from a setting, and the rows of a prior table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Floats, Ints
from bayesbatch.core.issues import Code, InputError, Issue, refusal, stop_on_errors
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.core.wording import canonical, counted, figure, listed
from bayesbatch.empirical_bayes import ESTIMATORS
from bayesbatch.families import Family
from bayesbatch.formulas.parser import Call, parse_formula, parse_mixture
from bayesbatch.numerics.special import floats
from bayesbatch.numerics.transforms import IDENTITY
from bayesbatch.priors.checks import FORMS, form_fault, number_faults
from bayesbatch.priors.prior import CONJUGATE_FORMS, MixturePrior, Prior, TypedPrior

__all__ = ["PARAMETER_NAMES", "Prior", "parse_prior", "priors_from_table"]

_TEXT_COLUMNS = ("distribution", "on", "formula")
PARAMETER_NAMES = frozenset(_TEXT_COLUMNS).union(key for forms in FORMS.values() for form in forms for key in form)
"""Every column that a prior table may have, besides its keys."""

_Typed = TypedPrior | MixturePrior
_PLACES_NAMED = 4
_REPEATS_LISTED = 1000


def parse_prior(text: str, family: Family, where: str) -> Prior:
    """The prior that a setting gives to every segment."""
    prior = _from_terms(parse_mixture(text, where), family, where)
    stop_on_errors(Issue(Code.BAD_PRIOR, where, fault.describe(0)) for fault in number_faults(prior, family))
    return prior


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
    if fault := form_fault(call.name, list(call.arguments), call.word("on"), family):
        raise call.refusal(fault, Code.BAD_PRIOR)
    numbers = {name: floats(call.number(name)) for name in call.arguments if name not in _TEXT_COLUMNS}
    formula = call.formula("formula", ["theta"]) if "formula" in call.arguments else None
    return TypedPrior(call.name, numbers, call.word("on"), formula)


def priors_from_table(table: PriorTable, family: Family) -> list[tuple[Ints, Prior | str]]:
    """The table's rows by kind, each kind with one prior whose parameters run over its rows.

    Rows that ask for a fitted prior come with the estimator, as it was typed.
    """
    issues: list[Issue] = []
    found: list[tuple[Ints, Prior | str]] = []
    kinds: dict[object, list[tuple[Ints, _Typed]]] = defaultdict(list)
    for rows, words, numbers in _alike_rows(table):
        try:
            prior = _from_cells(words, numbers, family, table.place(rows[0]))
        except InputError as error:
            issues += _grouped(table, rows, error.problems[0].code, [error.problems[0].message] * _REPEATS_LISTED)
            continue
        if isinstance(prior, str):
            found.append((rows, prior))
        else:
            kinds[prior.kind].append((rows, prior))
    for parts in kinds.values():
        rows, sizes = np.concatenate([each for each, _ in parts]), [len(each) for each, _ in parts]
        joined = type(parts[0][1]).joined([prior for _, prior in parts], sizes)  # type: ignore[misc]
        for fault in number_faults(joined, family):
            bad = np.flatnonzero(np.broadcast_to(fault.mask, rows.shape))
            issues += _grouped(table, rows[bad], Code.BAD_PRIOR, list(map(fault.describe, bad[:_REPEATS_LISTED])))
        found.append((rows, joined))
    stop_on_errors(issues)
    return found


def _alike_rows(table: PriorTable) -> Iterator[tuple[Ints, dict[str, str], dict[str, Floats]]]:
    """Rows that have the same text and fill the same number columns, with that text and those numbers."""
    cells = table.parameters
    words = {name: cells[name] for name in cells.columns if name in _TEXT_COLUMNS}
    numbers = {name: cells[name].to_numpy(float) for name in cells.columns if name not in _TEXT_COLUMNS}
    pattern = np.zeros(len(cells), np.int64)
    for values in numbers.values():
        pattern = 2 * pattern + np.isnan(values)
    for column in words.values():
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        pattern = pd.factorize(pattern)[0] * len(distinct) + codes
    groups = pd.factorize(pattern)[0]
    for rows in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1]) if len(cells) else []:
        text = {name: typed for name, column in words.items() if (typed := str(column.iat[rows[0]]).strip())}
        yield rows, text, {name: values[rows] for name, values in numbers.items() if not np.isnan(values[rows[0]])}


def _from_cells(words: Mapping[str, str], numbers: Mapping[str, Floats], family: Family, where: str) -> _Typed | str:
    given = [*numbers, *(name for name in words if name != "distribution")]
    text = words.get("distribution") or _implied_distribution(given, family, where)
    terms = parse_mixture(text, where)
    name = terms[0][1].name
    if len(terms) > 1 or terms[0][0] != 1 or terms[0][1].arguments or name in ESTIMATORS:
        if given:
            message = f"The distribution cell gives the whole prior, but the row also fills {listed(given)}. Clear one."
            raise refusal(Code.BAD_PRIOR, where, message)
        if name in ESTIMATORS and len(terms) == 1:
            return text if terms[0][1].arguments else name
        return _from_terms(terms, family, where)
    on = canonical(words.get("on", ""))
    if fault := form_fault(name, given, on, family):
        raise refusal(Code.BAD_PRIOR, where, fault)
    formula = parse_formula(words["formula"], ["theta"], where) if "formula" in words else None
    return TypedPrior(name, numbers, on, formula)


def _implied_distribution(given: list[str], family: Family, where: str) -> str:
    """The form of the conjugate prior that a row's filled columns stand for."""
    forms = dict.fromkeys(CONJUGATE_FORMS, "conjugate")
    if family.conjugate:
        (familiar,) = FORMS[kind := family.conjugate.kind.name]
        if familiar in forms and set(familiar) <= set(given) and family.mean != IDENTITY:
            message = (
                f"mean and sd could describe the amounts or {family.parameter}. "
                f"In a distribution column, write conjugate for the first or {kind} for the second."
            )
            raise refusal(Code.BAD_PRIOR, where, message)
        forms[familiar] = kind
    for form, name in forms.items():
        if set(form) == set(given) - {"lower", "upper", "on"}:
            return name
    choices = "; ".join(listed(form) for form in forms)
    found = f"The row fills {listed(given)}, which is not one form of the prior" if given else "The row gives no prior"
    raise refusal(Code.BAD_PRIOR, where, f"{found}. Name a distribution, or fill just one of these pairs: {choices}.")


def _grouped(table: PriorTable, rows: Ints, code: Code, messages: list[str]) -> list[Issue]:
    """An issue that counts all the rows with one fault, and then its repeats."""
    places = [table.place(row) for row in rows[:_REPEATS_LISTED]]
    headline = messages[0]
    if others := len(rows) - 1:
        headline += (
            f" The same in {counted(others, 'more row')}: {listed(places[1:], most=_PLACES_NAMED, total=others)}."
        )
    repeats = zip(places[1:], messages[1:], strict=False)
    return [Issue(code, places[0], headline), *(Issue(code, *each, repeat=True) for each in repeats)]
