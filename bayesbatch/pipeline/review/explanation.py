"""One segment's update, worked by hand from its row of the results."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping

from bayesbatch.core.columns import Flag
from bayesbatch.core.settings import CONVENTIONS, Settings
from bayesbatch.core.wording import canonical, counted, listed
from bayesbatch.empirical_bayes import ESTIMATORS
from bayesbatch.families import Family
from bayesbatch.priors.prior import NAMED_FORMS

_WIDTH = 100
_VERDICTS = {"yes": "proper", "no": "not proper", "unknown": "not known to be proper"}
_SUPPORT_WORDS = {"at least": "support_lower", "at most": "support_upper"}


class _Row:
    """A row of results, in which a blank and a missing column are alike."""

    def __init__(self, cells: Mapping[str, object]) -> None:
        self.cells = {name: value for name, value in cells.items() if value is not None}
        self.flags = [flag for flag in Flag if flag.word in self.text("flags").split()]

    def has(self, *names: str) -> bool:
        return all(name in self.cells for name in names)

    def text(self, name: str) -> str:
        return str(self.cells.get(name, ""))

    def number(self, name: str) -> float:
        return float(self.text(name) or "nan")

    def __getitem__(self, name: str) -> str:
        """A figure, with no separators, so that it can be pasted into a calculator."""
        return _shown(self.number(name)) if self.has(name) else "none"

    def distribution(self, stage: str, suffix: str = "") -> str:
        """'gamma(shape=2, rate=20)', from the columns of a prior, a posterior or a component."""
        for name in (*NAMED_FORMS, "density"):
            prefix = f"{stage}_{name}_"
            columns = [each for each in self.cells if each.startswith(prefix) and each.endswith(suffix)]
            if columns and (suffix or not columns[0][-1].isdigit()):
                parts = [f"{each.removeprefix(prefix).removesuffix(suffix)}={self[each]}" for each in columns]
                return f"{name}({', '.join(parts)})"
        return ""


def _shown(number: float) -> str:
    return f"{number:.0f}" if 1e7 <= abs(number) < 1e15 else f"{number + 0.0:.7g}"


def _term(figure: str) -> str:
    return f"({figure})" if figure.startswith("-") else figure


def _page(settings: Settings, row: _Row, sections: Mapping[str, Iterable[str]]) -> str:
    keys = " / ".join(row.text(name) for name in settings.segment if row.has(name))
    blocks = [f"Segment {keys}" if keys else "The whole table, as one segment"]
    for heading, sentences in sections.items():
        lines = [textwrap.fill(each, _WIDTH, initial_indent="  ", subsequent_indent="    ") for each in sentences]
        blocks += ["\n".join([heading, *lines])] if lines else []
    return "\n\n".join(blocks)


def explain(family: Family, settings: Settings, row: Mapping[str, object]) -> str:
    """The likelihood, the sums, the update, propriety and the credibility blend, in one segment's own numbers."""
    found = _Row(row)
    sections = {
        "Likelihood": _likelihood(family, settings),
        "Data": _data(family, settings, found),
        "Prior": _prior(settings, found),
        "Update": _update(family, found),
        "Propriety": _propriety(family, found),
        "Estimate": (*_blend(family, settings, found), *_figures(settings, found)),
        "Flags": _flags(found),
    }
    return _page(settings, found, sections)


def _likelihood(family: Family, settings: Settings) -> Iterator[str]:
    yield f"{family.call}: {family.help.likelihood}."
    if family.natural:
        yield f"In theta, this is proportional to exp(theta × T − w × A(theta)), where {family.help.log_partition}."
        yield "T is the sum of the statistic, and w the sum of the exposure."
    if settings.standard_error:
        yield f"Each row's exposure is 1 / {settings.standard_error}², and the variance is 1."
    elif family.estimates_variance:
        yield "The variance was estimated within segments."


def _data(family: Family, settings: Settings, row: _Row) -> Iterator[str]:
    if not (rows := int(row.number("rows")) if row.has("rows") else 0):
        yield "The segment has no rows."
        return
    start = f", the first at row {row['first_row']}" if row.has("first_row") else ""
    yield f"{counted(rows, 'row')}{start}: exposure {row['exposure']}, and a total of {row['actual']}."
    if (convention := row.text("convention")) in CONVENTIONS and not family.single_observation:
        yield f"Convention {convention}: {CONVENTIONS[convention]}."
    if settings.base_rate or settings.standardise_by:
        base = settings.base_rate or f"the pooled rate by {listed(settings.standardise_by)}"
        yield f"Each exposure is multiplied by {base}, so the estimate is actual over expected."
    if settings.half_life:
        yield f"Each period is weighted by 0.5^(age / {_shown(settings.half_life)}), where the latest has age 0."
    if row.has("dispersion") and row.number("dispersion") != 1:
        yield f"Both sums are divided by the dispersion, {row['dispersion']}, to allow for the noise in the counts."
    if family.reducer == "sum":
        yield f"T = sum_statistic = {row['sum_statistic']}, and w = sum_exposure = {row['sum_exposure']}."
    elif family.reducer == "max":
        yield f"The largest of w = {row['sum_exposure']} observations is {row['largest_value']}."
    else:
        yield "No sum can stand for the observations, so the likelihood is the product of their densities."


def _method(row: _Row) -> str:
    """The estimator that gave this segment its prior, or nothing if it was typed."""
    source = canonical(row.text("prior_source"))
    fitted = row.has("sd_given_prior") or Flag.NO_SPREAD in row.flags
    return source if source in ESTIMATORS else "fit" * fitted


def _prior(settings: Settings, row: _Row) -> Iterator[str]:
    source, method = row.text("prior_source"), _method(row)
    if method:
        peers = f"the segments that share its {listed(settings.prior_by)}" if settings.prior_by else "the portfolio"
        origin = "the portfolio" if Flag.PORTFOLIO_PRIOR in row.flags else peers
        yield f"Estimated from {origin}, by {source if source == method else f'the method named at {source}'}."
    else:
        yield f"Typed: {settings.prior}." if source == "setting" else f"Typed at {source}."
    if method == "hierarchical":
        yield "Its mean is the estimate for the level above, which the Levels sheet shows."
    if shape := row.distribution("prior"):
        yield f"Its distribution is {shape}."
    if row.has("prior_eta", "prior_tau"):
        yield f"As the kernel exp(eta × theta − tau × A(theta)), eta = {row['prior_eta']} and tau = {row['prior_tau']}."
    if row.has("prior_estimate"):
        yield f"Its mean, prior_estimate, is {row['prior_estimate']}."


def _update(family: Family, row: _Row) -> Iterator[str]:
    if Flag.NO_SPREAD in row.flags and not row.has("slope"):
        yield "The prior has no spread, so no segment's data can move it."
    elif row.has("slope"):
        yield "The segment's own level and slope are each blended with the portfolio's, by their own credibility."
        yield f"The blended slope is {row['slope']} a period, and the estimate is the line's value at the next period."
    elif row.has("prior_weight_1"):
        yield from _mixture(row)
    elif row.has("prior_eta", "posterior_eta"):
        yield from _kernel_sums(row)
    elif row.has("posterior_pareto_shape"):
        yield f"shape: {row['prior_pareto_shape']} + {row['sum_exposure']} = {row['posterior_pareto_shape']}"
        larger = f"the larger of {row['prior_pareto_minimum']} and {row['largest_value']}"
        yield f"minimum: {larger} = {row['posterior_pareto_minimum']}"
    else:
        yield "There is no closed form: posterior = likelihood × prior / m(y), integrated numerically."
    if family.conjugate and (shape := row.distribution("posterior")):
        yield f"The posterior is {shape}, on {family.parameter}."
    if row.has("log_marginal"):
        yield f"The prior gave this data a log probability, or log density, of log m(y) = {row['log_marginal']}."
    limits = [f"{word} {row[name]}" for word, name in _SUPPORT_WORDS.items() if row.has(name)]
    if limits:
        yield f"The prior and the data leave possible only values of {listed(limits)}."


def _kernel_sums(row: _Row, suffix: str = "") -> Iterator[str]:
    for name, added in (("eta", "sum_statistic"), ("tau", "sum_exposure")):
        if row.has(f"prior_{name}{suffix}"):
            yield f"{name}: {row[f'prior_{name}{suffix}']} + {_term(row[added])} = {row[f'posterior_{name}{suffix}']}"


def _mixture(row: _Row) -> Iterator[str]:
    yield "Each component is updated alone. Its weight is multiplied by the m(y) that it gave, and all are rescaled."
    number = 1
    while row.has(f"prior_weight_{number}"):
        before, after = (row.distribution(stage, f"_{number}") for stage in ("prior", "posterior"))
        change = f"becomes {after}" if after else "is integrated numerically"
        weights = f"from {row[f'prior_weight_{number}']} to {row[f'posterior_weight_{number}']}"
        yield f"Component {number}{f', {before},' if before else ''} {change}. Its weight goes {weights}."
        yield from _kernel_sums(row, f"_{number}")
        number += 1


def _propriety(family: Family, row: _Row) -> Iterator[str]:
    if Flag.NO_SPREAD in row.flags:
        yield "Prior and posterior each put all their weight on one value, and so are proper."
        return
    if not family.quantities:
        yield "With no log_partition, A(theta) is not known, and so neither is whether the kernel is proper."
        return
    has_form = row.has("prior_eta") or (family.reducer == "max" and row.has("posterior_pareto_shape"))
    condition = family.help.propriety if has_form else "its integral is finite and above 0"
    yield f"A distribution is proper exactly when {condition}."
    for stage in ("prior", "posterior"):
        names = [name for name in ("eta", "tau", "pareto_shape", "pareto_minimum") if row.has(f"{stage}_{name}")]
        numbers = listed([f"{name.removeprefix('pareto_')} = {row[f'{stage}_{name}']}" for name in names])
        verdict = _VERDICTS.get(row.text(f"{stage}_proper"), _VERDICTS["unknown"])
        yield f"The {stage} has {numbers}, so it is {verdict}." if has_form else f"The {stage} is {verdict}."


def _blend(family: Family, settings: Settings, row: _Row) -> Iterator[str]:
    quantity = canonical(settings.quantity) or next(iter(family.quantities), "")
    if not row.has("estimate", "credibility"):
        if row.has("observed"):
            alike = family.observes(family.transform_to(quantity))
            yield f"The data alone gives {row['observed']}{'' if alike else f' per unit, which is not the {quantity}'}."
        found = f"The estimate of the {quantity} is its posterior mean, {row['estimate']}."
        yield found if row.has("estimate") else "There is no estimate."
        return
    weight = row.number("credibility")
    if math.isclose(weight * row.number("posterior_tau"), row.number("sum_exposure")):
        yield f"credibility: Z = w / posterior tau = {row['sum_exposure']} / {row['posterior_tau']} = {_shown(weight)}"
    else:
        yield f"credibility: Z = {_shown(weight)}"
    sides = ((weight, "observed"), (1 - weight, "prior_estimate"))
    blend = " + ".join(f"{_shown(share)} × {_term(row[name])}" for share, name in sides if share and row.has(name))
    yield f"The estimate of the {quantity} is its posterior mean, Z × observed + (1 − Z) × prior_estimate."
    yield f"estimate: {blend} = {row['estimate']}"


def _figures(settings: Settings, row: _Row) -> Iterator[str]:
    level = f"{_shown(100 * settings.level)}%"
    if row.has("sd"):
        yield f"sd = {row['sd']}"
    if row.has("lower", "upper"):
        yield f"The equal-tailed {level} interval runs from {row['lower']} to {row['upper']}."
    if row.has("sd_given_prior") and settings.prior_uncertainty:
        yield f"These allow for the error in the fitted prior. Were it known, the sd would be {row['sd_given_prior']}."
    if row.has("prob_above") and settings.threshold is not None:
        yield f"The chance of exceeding {_shown(settings.threshold)} is {row['prob_above']}."
    if row.has("next_exposure", "predicted"):
        ends = f", with a {level} interval of {row['predicted_lower']} to {row['predicted_upper']}"
        interval = ends if row.has("predicted_lower") else ""
        yield f"In a next exposure of {row['next_exposure']}, the expected total is {row['predicted']}{interval}."
    if row.has("classical_estimate"):
        yield f"Classical credibility would give Z = {row['classical_credibility']} and {row['classical_estimate']}."


def _flags(row: _Row) -> Iterator[str]:
    return (f"{flag.word}: {flag.value}" for flag in row.flags)


def explain_product(settings: Settings, row: Mapping[str, object], factors: Mapping[str, Mapping[str, object]]) -> str:
    """How a product's mean and sd follow from those of its two factors."""
    found, (first, second) = _Row(row), map(_Row, factors.values())
    parts = zip(factors, (first, second), strict=True)
    working = ["The two posteriors are taken to be independent, so their means multiply."]
    if found.has("estimate"):
        working.append(f"estimate: {first['estimate']} × {_term(second['estimate'])} = {found['estimate']}")
    if found.has("sd"):
        pairs = (("sd", "sd"), ("sd", "estimate"), ("estimate", "sd"))
        squares = " + ".join(f"({first[one]} × {_term(second[other])})²" for one, other in pairs)
        working.append(f"sd: √[{squares}] = {found['sd']}")
    sections: dict[str, Iterable[str]] = {
        "Factors": [f"{name}: estimate {each['estimate']}, sd {each['sd']}." for name, each in parts],
        "Product": working,
        "Estimate": _figures(settings, found),
        "Flags": _flags(found),
    }
    return _page(settings, found, sections)
