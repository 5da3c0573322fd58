"""The steps of one segment's conjugate update, as spreadsheet formulas over the columns of Results."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayesbatch.families import Family
from bayesbatch.numerics.special import floats
from bayesbatch.numerics.transforms import Exponentiated, Multiple, OddsAgainst, Reciprocal, Transform
from bayesbatch.pipeline.inference.posterior import Posterior
from bayesbatch.writers.workbook.cell_formulas import Formula, call

_Pair = tuple[Formula, Formula]
"""The two parameters of a conjugate distribution."""


@dataclass
class Working:
    """The figures that are `given` by one `row` of Results, and the `steps` that work out its other columns."""

    row: pd.Series
    given: dict[str, float] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)
    steps: dict[str, Formula] = field(default_factory=dict)

    def stored(self, name: str) -> float:
        """A figure in the row, or NaN if it has none."""
        return float(self.row.get(name, np.nan))

    def read(self, name: str) -> Formula:
        """A cell that looks a column's figure up."""
        return Formula(f"{{{name}}}", self.given.setdefault(name, self.stored(name)))

    def constant(self, name: str, value: float) -> Formula:
        """A cell that holds a constant of the model."""
        return Formula(f"{{{name}}}", self.constants.setdefault(name, value))

    def work(self, name: str, formula: Formula) -> Formula:
        """A cell that recomputes a column. It has no figure where the column has none."""
        exists = np.isfinite(self.stored(name)) and np.isfinite(formula.value)
        self.steps[name] = Formula(formula.text, formula.value if exists else np.nan)
        return Formula(f"{{{name}}}", self.steps[name].value)


def working(posterior: Posterior, row: pd.Series, level: float) -> Working:
    """The update, Z, estimate and interval of a row. There are no steps if the posterior has no closed form."""
    sheet, family, quantity = Working(row), posterior.family, posterior.quantity
    if not family.conjugate:
        if "posterior_eta" in row:
            _kernel_update(sheet)
        return sheet
    kind = family.conjugate.kind.name
    names = [f"{kind}_{name}" for name in family.conjugate.jeffreys.parameters]
    if f"posterior_{names[0]}" not in row:
        return sheet
    updated = _update(sheet, family, kind, names)
    parameters = sheet.work(f"posterior_{names[0]}", updated[0]), sheet.work(f"posterior_{names[1]}", updated[1])
    if np.isfinite(sheet.stored("credibility")) or (quantity == family.mean and not family.single_observation):
        # A Pareto index is observations per unit of the statistic, so there the statistic is the weight.
        own, prior = (
            ("sum_exposure", "prior_tau") if quantity == family.mean else ("sum_statistic", f"prior_{names[1]}")
        )
        sheet.work("credibility", sheet.read(own) / (sheet.read(own) + sheet.read(prior)))

    def reported(figure: Formula) -> Formula:
        """A probability becomes actual-to-expected when it is divided by the segment's expected probability."""
        is_ratio = posterior.base_probability is not None
        return figure / (sheet.read("expected") / sheet.read("exposure")) if is_ratio else figure

    estimate = sheet.work("estimate", reported(_mean(kind, parameters, quantity)))
    tail = (1 - sheet.constant("level", level)) / 2
    for name, bound, is_low in ("lower", "MIN", quantity.rising), ("upper", "MAX", not quantity.rising):
        chance = tail if is_low else 1 - tail
        end = plain = reported(_quantity(quantity, _quantile(kind, parameters, chance)))
        if f"interval_{names[0]}" in row:
            wide = sheet.read(f"interval_{names[0]}"), sheet.read(f"interval_{names[1]}")
            end = call(bound, reported(_quantity(quantity, _quantile(kind, wide, chance))), estimate)
            end = call("IFERROR", end, plain) if len(posterior.updates) > 1 else end
        sheet.work(name, end)
    return sheet


def _kernel_update(sheet: Working) -> _Pair:
    eta = sheet.work("posterior_eta", sheet.read("prior_eta") + sheet.read("sum_statistic"))
    return eta, sheet.work("posterior_tau", sheet.read("prior_tau") + sheet.read("sum_exposure"))


def _update(sheet: Working, family: Family, kind: str, names: list[str]) -> _Pair:
    """The posterior's parameters, from the prior's and the data's sums."""
    if kind == "normal":
        assert family.natural
        eta, tau = _kernel_update(sheet)
        variance = sheet.constant("variance", float(1 / family.natural.increments(floats(0), floats(1))[1]))
        return eta / tau, call("SQRT", variance / tau)
    parameters = [sheet.read(f"prior_{name}") for name in names]
    if not family.natural:
        return parameters[0] + sheet.read("sum_exposure"), call("MAX", parameters[1], sheet.read("largest_value"))
    # What data adds is linear in its sums, so three points give the coefficients.
    none, one, both = (np.array(family.natural.increments(floats(t), floats(w))) for t, w in ((0, 0), (0, 1), (1, 1)))
    for name, coefficients in ("sum_exposure", one - none), ("sum_statistic", both - one):
        for at in np.flatnonzero(coefficients):
            added = abs(float(coefficients[at])) * sheet.read(name)
            parameters[at] = parameters[at] + added if coefficients[at] > 0 else parameters[at] - added
    return parameters[0], parameters[1]


def _mean(kind: str, parameters: _Pair, quantity: Transform) -> Formula:
    first, second = parameters
    match quantity:
        case Reciprocal(factor) | OddsAgainst(factor):
            return factor * second / (first - 1)
        case Exponentiated(shift):
            return call("EXP", first + second**2 / 2 + shift)
    means = {
        "gamma": first / second,
        "beta": first / (first + second),
        "normal": first,
        "pareto": first * second / (first - 1),
    }
    return _quantity(quantity, means[kind])


def _quantile(kind: str, parameters: _Pair, chance: Formula) -> Formula:
    first, second = parameters
    if kind == "pareto":
        return second / (1 - chance) ** (1 / first)
    if kind == "gamma":
        return call("GAMMA.INV", chance, first, 1 / second)
    return call("BETA.INV" if kind == "beta" else "NORM.INV", chance, first, second)


def _quantity(quantity: Transform, parameter: Formula) -> Formula:
    match quantity:
        case Reciprocal(factor):
            return factor / parameter
        case OddsAgainst(factor):
            return factor * (1 / parameter - 1)
        case Exponentiated(shift):
            return call("EXP", parameter + shift)
    assert isinstance(quantity, Multiple)
    return quantity.factor * parameter
