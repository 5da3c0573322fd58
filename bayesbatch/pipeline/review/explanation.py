"""One segment's update, worked by hand. The Model gives the steps, and the segment's row of Results the figures."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np
import pandas as pd

from bayesbatch.core.columns import Flag
from bayesbatch.core.settings import CONVENTIONS, Settings
from bayesbatch.core.terms import parse_terms
from bayesbatch.core.wording import canonical, counted, listed
from bayesbatch.empirical_bayes.estimator import Estimator
from bayesbatch.pipeline.inference.assignment import assign_priors
from bayesbatch.pipeline.inference.description import Subject, quantity_label
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.review.page import Row, figures, page, shown, term
from bayesbatch.priors.prior import MixturePrior, Prior, TypedPrior

_VERDICTS = {"yes": "proper", "no": "not proper", "unknown": "not known to be proper"}
_SUPPORT_WORDS = {"at least": "support_lower", "at most": "support_upper"}


@dataclass(frozen=True)
class Explanation:
    """The working of one segment. `period_levels` says whether they were taken out of its sums."""

    model: Model
    subject: Subject
    row: Row
    period_levels: bool = False
    relativities: pd.DataFrame = field(default_factory=pd.DataFrame)

    def page(self) -> str:
        """The answer in plain words, then the likelihood, the sums, the update, propriety and the blend."""
        sections = {
            "Likelihood": self._likelihood(),
            "Data": self._data(),
            "Prior": self._prior(),
            "Update": self._update(),
            "Propriety": self._propriety(),
            "Estimate": (*self._blend(), *self._interval(), *figures(self.model.settings, self.row)),
        }
        label = quantity_label(self.model, self.subject) if self.model.quantity else ""
        return page(self.model.settings, self.row, label, sections)

    @cached_property
    def prior(self) -> Prior | Estimator:
        ((_, prior),), _ = assign_priors(self.model, pd.DataFrame([self.row.labels], dtype="str"))
        return prior

    def _conjugate(self, stage: str, suffix: str = "") -> str:
        """'gamma(shape=2, rate=20)' for the prior, the posterior or the interval, if it is of the conjugate kind."""
        if not (conjugate := self.model.family.conjugate):
            return ""
        columns = {each.name: f"{stage}_{conjugate.kind.name}_{each.name}{suffix}" for each in fields(conjugate.kind)}
        parts = ", ".join(f"{name}={self.row[column]}" for name, column in columns.items())
        return f"{conjugate.kind.name}({parts})" if self.row.has(*columns.values()) else ""

    def _likelihood(self) -> Iterator[str]:
        family, settings = self.model.family, self.model.settings
        yield f"{family.call}: {family.help.likelihood}."
        if family.natural:
            yield f"In theta, this is proportional to exp(theta × T − w × A(theta)), where {family.help.log_partition}."
            yield "T is the sum of the statistic, and w the sum of the exposure."
        if settings.standard_error:
            yield f"Each row's exposure is 1 / {settings.standard_error}², and the variance is 1."
        for name in (name for name in (*family.required, *family.optional) if self.row.has(f"measured_{name}")):
            instead = "" if family.estimates_variance else ", and is used in place of the one that was typed"
            yield f"The {name} was measured within segments as {self.row[f'measured_{name}']}{instead}."

    def _data(self) -> Iterator[str]:
        family, row = self.model.family, self.row
        if not row.number("rows") > 0:
            yield "The segment has no rows."
            return
        start = f", the first at row {row['first_row']}" if row.has("first_row") else ""
        rows = counted(int(row.number("rows")), "row")
        yield f"{rows}{start}: exposure {row['exposure']}, and a total of {row['actual']}."
        if self.model.convention and not family.single_observation:
            yield f"Convention {self.model.convention}: {CONVENTIONS[self.model.convention]}."
        yield from self._adjustments()
        if family.reducer == "sum":
            yield f"T = sum_statistic = {row['sum_statistic']}, and w = sum_exposure = {row['sum_exposure']}."
        elif family.reducer == "max":
            yield f"The largest of w = {row['sum_exposure']} observations is {row['largest_value']}."
        else:
            yield "No sum can stand for the observations, so the likelihood is the product of their densities."

    def _adjustments(self) -> Iterator[str]:
        """The steps from the exposure and the total to w and T, in the order in which they were taken."""
        settings, row = self.model.settings, self.row
        if settings.per:
            yield f"Exposure is counted in units of {shown(settings.per)}."
        if settings.cap:
            yield (
                f"Each row is capped at {shown(settings.cap)} per unit, which takes off an excess of {row['excess']}. "
                "What is left is multiplied by the portfolio's load, which spreads every excess back."
            )
        if self.model.against_expected:
            sources = filter(None, [settings.base_rate, settings.standardise_by and "its case mix"])
            expected = f", {row['expected']}" if row.has("expected") else ""
            yield f"The total is set against what {listed(list(map(str, sources)))} would lead one to expect{expected}."
            if self.model.family.link == "logit" and row.number("exposure") > 0:
                yield (
                    "The trials are restated as if all had their mean expected probability, "
                    f"{shown(row.number('expected') / row.number('exposure'))}. The distributions below are of a "
                    "probability, and observed, prior_estimate, the estimate and its interval are divided by that mean."
                )
        if self.period_levels and isinstance(self.prior, Estimator):
            yield "Each period is restated at the portfolio's average level, by its level on the Periods sheet."
        if settings.half_life:
            yield f"Each period is weighted by 0.5^(age / {shown(settings.half_life)}), where the latest has age 0."
        if row.has("dispersion") and row.number("dispersion") != 1:
            yield f"Both sums are divided by the dispersion, {row['dispersion']}, to allow for the extra noise."

    def _prior(self) -> Iterator[str]:
        settings, row = self.model.settings, self.row
        if isinstance(self.prior, Estimator):
            peers = f"the segments that share its {listed(self._peers)}" if self._peers else "the portfolio"
            yield f"Estimated from {peers}, by the method {self.prior.call}."
            if not self.prior.takes_peer_groups:
                yield "Its mean is the estimate for the level above, which the Levels sheet shows."
            yield from self._relativities()
        else:
            yield f"Typed at {row.text('prior_source')}." if self.model.table else f"Typed: {settings.prior}."
        if distribution := self._conjugate("prior"):
            yield f"Its distribution is {distribution}."
        elif self.model.table and isinstance(self.prior, TypedPrior):
            yield f"Its distribution is {_call(self.prior)}."
        if row.has("prior_eta", "prior_tau"):
            yield f"In exp(eta × theta − tau × A(theta)), eta = {row['prior_eta']} and tau = {row['prior_tau']}."
        if row.has("prior_estimate"):
            yield f"Its mean, prior_estimate, is {row['prior_estimate']}."

    def _relativities(self) -> Iterator[str]:
        """The prior mean as a base and the relativity of each of the segment's levels."""
        family, row = self.model.family, self.row
        labels, found, slopes = {canonical(name): text for name, text in row.labels.items()}, {}, []

        def level_of(columns: Iterable[str]) -> str:
            return " / ".join(labels.get(canonical(name), "") for name in columns)

        group = f"{level_of(self._peers)}: " if self._peers else ""
        for factor, level, relativity in self.relativities.itertuples(index=False):
            (each,) = parse_terms([factor.removeprefix(group)], labels)
            if factor.startswith(group) and each.function and each.name in self.model.settings.factors:
                slopes.append(each.name)
            elif factor.startswith(group) and level == level_of(each.columns):
                found[f"{each.name} {level}"] = relativity
        name, value = "mean", row.number("prior_estimate")
        if family.link == "logit":
            name, value = "odds", row.number("prior_beta_alpha") / row.number("prior_beta_beta")
        elif family.transform_to(self.model.quantity) != family.mean and not family.single_observation:
            return
        if not found or math.isnan(value):
            return
        adds = family.link == "identity" and not family.single_observation
        sign, base = ("+", value - sum(found.values())) if adds else ("×", value / math.prod(found.values()))
        within = f", which takes in its {listed(slopes)}," if slopes else ""
        yield f"It is a base{within} and the relativity of {listed(list(found))}, from the Relativities sheet."
        yield f"prior {name}: {f' {sign} '.join(term(shown(x)) for x in (base, *found.values()))} = {shown(value)}"

    @property
    def _peers(self) -> tuple[str, ...]:
        """The columns of the peer group that gave the segment its prior, if one did."""
        return () if Flag.PORTFOLIO_PRIOR in self.row.flags else self.model.settings.prior_by

    def _update(self) -> Iterator[str]:
        family, prior, row = self.model.family, self.prior, self.row
        if isinstance(prior, Estimator) and prior.needs_order:
            yield "The segment's own level and slope are each blended with the portfolio's, by their own credibility."
            yield f"The blended slope is {row['slope']} a period. The estimate is the line's value one period on."
        elif Flag.NO_SPREAD in row.flags:
            yield "The prior has no spread, so no segment's data can move it."
        elif isinstance(prior, MixturePrior):
            yield from self._mixture(prior)
        elif not (isinstance(prior, Estimator) or prior.is_closed_form(family)):
            yield from self._kernel_sums()
            yield "There is no closed form: posterior = likelihood × prior / m(y), integrated numerically."
        elif family.reducer == "max":
            yield f"shape: {row['prior_pareto_shape']} + {row['sum_exposure']} = {row['posterior_pareto_shape']}"
            larger = f"the larger of {row['prior_pareto_minimum']} and {row['largest_value']}"
            yield f"minimum: {larger} = {row['posterior_pareto_minimum']}"
        else:
            yield from self._kernel_sums()
        if distribution := self._conjugate("posterior"):
            yield f"The posterior is {distribution}, on {family.parameter}."
        if row.has("log_marginal"):
            yield f"The prior gave this data a log probability, or log density, of log m(y) = {row['log_marginal']}."
        if limits := [f"{word} {row[name]}" for word, name in _SUPPORT_WORDS.items() if row.has(name)]:
            yield f"The prior and the data leave possible only values of {listed(limits)}."

    def _kernel_sums(self, suffix: str = "") -> Iterator[str]:
        for name, added in (("eta", "sum_statistic"), ("tau", "sum_exposure")):
            before, after = f"prior_{name}{suffix}", f"posterior_{name}{suffix}"
            if self.row.has(before, after):
                yield f"{name}: {self.row[before]} + {term(self.row[added])} = {self.row[after]}"

    def _mixture(self, prior: MixturePrior) -> Iterator[str]:
        yield "Each component is updated alone. Its weight is multiplied by its m(y), and all are rescaled."
        for number, component in enumerate(prior.components, 1):
            after = self._conjugate("posterior", f"_{number}")
            other = "stays where it is" if component.name == "point" else "is integrated numerically"
            weights = f"from {self.row[f'prior_weight_{number}']} to {self.row[f'posterior_weight_{number}']}"
            change = f"becomes {after}" if after else other
            yield f"Component {number}, {_call(component)}, {change}. Its weight goes {weights}."
            yield from self._kernel_sums(f"_{number}")

    def _propriety(self) -> Iterator[str]:
        family, row = self.model.family, self.row
        if Flag.NO_SPREAD in row.flags:
            yield "Prior and posterior each put all their weight on one value, and so are proper."
            return
        if not family.quantities:
            yield "With no log_partition, A(theta) is not known, and so neither is whether the kernel is proper."
            return
        names = ("pareto_shape", "pareto_minimum") if family.reducer == "max" else ("eta", "tau")
        has_form = row.has(*(f"{stage}_{names[0]}" for stage in ("prior", "posterior")))
        condition = family.help.propriety if has_form else "its integral is finite and above 0"
        yield f"A distribution is proper exactly when {condition}."
        for stage in ("prior", "posterior"):
            numbers = listed([f"{name.removeprefix('pareto_')} = {row[f'{stage}_{name}']}" for name in names])
            verdict = _VERDICTS.get(row.text(f"{stage}_proper"), _VERDICTS["unknown"])
            yield f"The {stage} has {numbers}, so it is {verdict}." if has_form else f"The {stage} is {verdict}."

    def _blend(self) -> Iterator[str]:
        family, quantity, row = self.model.family, self.model.quantity, self.row
        if not row.has("estimate", "credibility"):
            if row.has("observed"):
                alike = family.observes(family.transform_to(quantity))
                unit = "" if alike else f" per unit, which is not the {quantity}"
                yield f"The data alone gives {row['observed']}{unit}."
            found = f"The estimate of the {quantity} is its posterior mean, {row['estimate']}."
            yield found if row.has("estimate") else "There is no estimate."
            return
        weight = row.number("credibility")
        is_ratio = math.isclose(weight * row.number("posterior_tau"), row.number("sum_exposure"))
        working = f"w / posterior tau = {row['sum_exposure']} / {row['posterior_tau']} = " * is_ratio
        yield f"credibility: Z = {working}{shown(weight)}"
        sides = ((weight, "observed"), (1 - weight, "prior_estimate"))
        blend = " + ".join(f"{shown(share)} × {term(row[name])}" for share, name in sides if share and row.has(name))
        yield "The estimate is the posterior mean, Z × observed + (1 − Z) × prior_estimate."
        yield f"estimate: {blend} = {row['estimate']}"

    def _interval(self) -> Iterator[str]:
        """Why the sd and the interval are not the plain posterior's, if they are not."""
        row = self.row
        if row.has("measured_dispersion"):
            widening = (
                "multiplies the variance by 1 + (dispersion − 1) × Z"
                if row.has("credibility") and self._conjugate("interval")
                else "widens the interval"
            )
            yield f"The data's dispersion is {row['measured_dispersion']}. That {widening}, but not the estimate."
        if isinstance(self.prior, Estimator) and self.model.settings.prior_uncertainty and row.has("sd_given_prior"):
            yield f"Were the fitted prior known, the sd would be {row['sd_given_prior']}. Its error is allowed for."
        if distribution := self._conjugate("interval"):
            yield f"The sd and the interval are those of {distribution}, on {self.model.family.parameter}."


def explain_product(settings: Settings, row: Row, factors: Mapping[str, tuple[Model, Row]]) -> str:
    """How a product's mean follows from those of its two factors."""
    means, described = [], []
    for name, (model, each) in factors.items():
        family, mean = model.family, each.number("estimate")
        if family.transform_to(model.quantity) != family.mean:
            described.append(f"{name} reports another quantity, and its posterior mean per unit is used instead.")
            mean = math.nan
        elif model.against_expected:
            mean *= each.number("expected") * (model.settings.per or 1) / (each.number("exposure") or math.nan)
            described.append(f"{name}: actual-to-expected {each['estimate']}, times expected per unit of exposure.")
        else:
            described.append(f"{name}: estimate {each['estimate']}, sd {each['sd']}.")
        means.append(mean)
    working = ["The two posteriors are taken to be independent, so their means multiply."]
    if row.has("estimate") and not np.isnan(means).any():
        working.append(f"estimate: {' × '.join(term(shown(mean)) for mean in means)} = {row['estimate']}")
    sections = {"Factors": described, "Product": working, "Estimate": figures(settings, row)}
    return page(settings, row, " × ".join(factors), sections)


def _call(prior: TypedPrior) -> str:
    """One segment's prior as it would be typed."""
    parts = [f"{name}={shown(float(np.ravel(values)[0]))}" for name, values in prior.numbers.items()]
    parts = [*([prior.formula.text] if prior.formula else []), *parts, *([f"on={prior.on}"] if prior.on else [])]
    return f"{prior.name}({', '.join(parts)})" if parts else prior.name
