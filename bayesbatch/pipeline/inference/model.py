"""One analysis's settings, understood. Every rule on which settings go together is here, and fires before any row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayesbatch.core.arrays import Ints
from bayesbatch.core.columns import declared
from bayesbatch.core.experience import Experience
from bayesbatch.core.issues import Code, Issue, gathering, refusal
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.core.settings import CONVENTIONS, Settings
from bayesbatch.core.wording import canonical, figure, listed, quoted, suggestion
from bayesbatch.empirical_bayes import ESTIMATORS, parse_estimator
from bayesbatch.empirical_bayes.estimator import Estimator
from bayesbatch.families import FAMILIES, Family, parse_family
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.convention import Rules
from bayesbatch.priors.parsing import Prior, parse_prior, priors_from_table

_PRODUCT = re.compile(r"product\s*(?:\((.*)\))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Model:
    """A family, a convention and priors that are known to go together, and with the other settings."""

    settings: Settings
    family: Family
    convention: str | None
    """None when it has not been chosen. The data is still read, so that the error can show both readings."""
    table: PriorTable | None
    priors: Sequence[tuple[Ints | None, Prior | Estimator]]
    """The one prior of every segment, or each kind of prior with the rows of the table that have it."""
    backtest: bool = False

    @property
    def quantity(self) -> str:
        """The name of what is estimated. It is empty for a family that gives no estimate."""
        return canonical(self.settings.quantity) or next(iter(self.family.quantities), "")

    @property
    def against_expected(self) -> bool:
        """Whether the estimate is actual-to-expected: a ratio, or on an identity link a difference."""
        return bool(self.settings.base_rate or self.settings.standardise_by)

    @property
    def estimators(self) -> list[Estimator]:
        return [prior for _, prior in self.priors if isinstance(prior, Estimator)]

    @property
    def has_typed_priors(self) -> bool:
        return len(self.estimators) < len(self.priors)

    @property
    def takes_period_levels(self) -> bool:
        return any(each.takes_period_levels for each in self.estimators)

    @property
    def takes_factors(self) -> bool:
        return any(each.takes_factors for each in self.estimators)

    @property
    def fits_lines(self) -> bool:
        """Whether each segment has a straight line through its periods."""
        return any(each.needs_order for each in self.estimators)

    def peer_columns(self, experience: Experience) -> list[str]:
        """The columns that `prior_by` names, spelled as in the experience's description."""
        spelled = {canonical(name): name for name in experience.description.columns}
        if unknown := [name for name in self.settings.prior_by if canonical(name) not in spelled]:
            raise self.settings.refusal("prior_by", f"prior_by must name {quoted(unknown[0])} by its header.")
        return [spelled[canonical(name)] for name in self.settings.prior_by]

    @property
    def rating_factors(self) -> tuple[str, ...]:
        """The terms of `factors`. By default they are the keys, if there are several and no peer groups."""
        settings = self.settings
        if settings.factors or "factors" in settings.origins:
            return settings.factors
        return (
            settings.segment
            if len(settings.segment) > 1 and self.family.takes_factors and not settings.prior_by
            else ()
        )

    @property
    def needs_order(self) -> bool:
        """Whether there must be periods, and in order."""
        by_settings = self.settings.half_life or self.settings.next_exposure == "last"
        return bool(self.backtest or by_settings or self.fits_lines)

    @property
    def periods_matter(self) -> bool:
        """Whether every row must have its period, if there are any."""
        return bool(self.needs_order or self.estimators or self.family.estimates_variance or self.settings.previous)

    @property
    def rules(self) -> Rules:
        matched_by = tuple(self.table.keys.columns) if self.table else ()
        return Rules(self.settings, self.family, self.convention, self.periods_matter, matched_by)


def factors(settings: Settings, analyses: Sequence[str]) -> list[str]:
    """The two analyses that a `product` multiplies. For any other family, none."""
    if not (call := _PRODUCT.fullmatch(settings.family)):
        return []
    others = {canonical(name): name for name in analyses if name != settings.analysis}
    named = [name.strip() for name in (call[1] or "").split(",")]
    if len({canonical(name) for name in named}) != 2 or len(named) != 2:
        message = "A product multiplies two of the job's analyses, as in product(frequency, severity)."
        raise settings.refusal("family", message, Code.BAD_SETTING)
    for name in named:
        if canonical(name) not in others:
            message = f"The job has no other analysis named {quoted(name)}.{suggestion(name, others.values())}"
            raise settings.refusal("family", message, Code.BAD_SETTING)
    return [others[canonical(name)] for name in named]


def family_of(settings: Settings) -> Family:
    if not settings.family:
        message = f"No family is chosen. To choose one, {settings.remedy('family')}: {listed(list(FAMILIES), 'or')}."
        raise settings.refusal("family", message, Code.MISSING_SETTING)
    return parse_family(settings.family, settings.origin("family"))


def build_model(settings: Settings, table: PriorTable | None, issues: list[Issue]) -> Model:
    """The model. A fault that need not stop the data from being checked is added to `issues`."""
    family = family_of(settings)
    conflicts = [
        (name, why) for name, why in refused_settings(family).items() if getattr(settings, name) not in (None, "", ())
    ]
    family = family.with_variance(1.0) if settings.standard_error and family.estimates_variance else family
    priors: list[tuple[Ints | None, Prior | Estimator]] = []
    with gathering(issues):
        if table:
            estimators: dict[Prior | Estimator, Ints] = {}
            for rows, prior in priors_from_table(table, family):
                if isinstance(prior, str):  # Rows that spell one estimator differently share its fit.
                    named = _prior(prior, family, settings, table.place(int(rows[0])))
                    estimators[named] = np.append(estimators.get(named, rows[:0]), rows)
                else:
                    priors.append((rows, prior))
            priors += [(rows, estimator) for estimator, rows in estimators.items()]
        elif settings.prior:
            priors.append((None, _prior(settings.prior, family, settings, settings.origin("prior"))))
    chosen = "per_unit" if family.single_observation or settings.standard_error else canonical(settings.convention)
    model = Model(settings, family, chosen if chosen in CONVENTIONS else None, table, priors)
    conflicts += (*_column_conflicts(settings), *_peer_conflicts(model), *_factor_conflicts(model))
    issues += [Issue(Code.CONFLICTING_SETTINGS, settings.origin(name), message) for name, message in conflicts]
    if settings.quantity and model.quantity not in family.quantities:
        can = f"It can report {listed(family.quantities, 'or')}." if family.quantities else "Give it a log_partition."
        hint = suggestion(model.quantity, family.quantities)
        message = f"{family.name} has no quantity {quoted(settings.quantity)}.{hint} {can}"
        issues.append(Issue(Code.BAD_SETTING, settings.origin("quantity"), message))
    return model


def _prior(text: str, family: Family, settings: Settings, where: str) -> Prior | Estimator:
    if not (estimator := parse_estimator(text, where)):
        return parse_prior(text, family, where)
    if estimator.supports(family):
        return estimator
    if suitable := [name for name, each in ESTIMATORS.items() if each.supports(family)]:
        message = (
            f"{estimator.name} {estimator.limitation}, and has no meaning for the family {family.name}. Use "
            f"{listed([*suitable, 'a typed prior'], 'or')}; or keep {estimator.name} and "
            f"{settings.remedy('family', 'normal')}."
        )
    else:
        found = "A prior" if "prior" in settings.origins or settings.prior_table else "No prior is given, and one"
        message = (
            f"{found} cannot be taken from the data for the family {family.name}. "
            f"Type one: {settings.remedy('prior')}, as in {family.example.prior}."
        )
    raise refusal(Code.CONFLICTING_SETTINGS, where, message)


_Conflicts = Iterator[tuple[str, str]]
"""Each setting that cannot be used as it stands, and why."""


def refused_settings(family: Family) -> dict[str, str]:
    """The settings that have no meaning for a family, each with the reason."""
    refused: dict[str, str] = {}
    if not family.takes_base_rate:
        reason = "{} gives actual-to-expected, which " + family.name + " cannot do."
        refused |= {name: reason.format(name) for name in ("base_rate", "standardise_by")}
    if not family.takes_factors:
        refused["factors"] = f"factors is for poisson, binomial, gamma, normal and their like, not {family.name}."
    if not family.quantities:
        reason = "{} needs an estimate, and " + family.name + " has none. Give it a log_partition."
        refused |= {name: reason.format(name) for name in ("threshold", "full_credibility", "benchmark")}
    if not (family.estimates_variance and family.link == "identity"):
        refused["standard_error"] = f"standard_error is for normal with no variance, not {family.call}."
    if not family.natural:
        refused["dispersion"] = f"dispersion scales a variance, and {family.name} has none that is known."
    if not family.counts:
        refused["suppressed"] = f"suppressed stands for a withheld count, and the family is {family.name}."
    if family.counts or family.single_observation or not family.natural:
        refused["cap"] = f"cap is for amounts that add up, as under gamma, and the family is {family.name}."
    if family.single_observation:
        refused |= {
            name: f"Under {family.name} each value is one observation, so leave {name} out."
            for name in ("per", "exposure_by")
        }
    elif family.mean_range[1] == 1:
        refused["per"] = f"per is for rates, and {family.name} gives a probability. Leave it out, or use poisson."
    return refused


def _column_conflicts(settings: Settings) -> _Conflicts:
    if settings.standard_error and settings.exposure:
        yield "exposure", "standard_error stands for the exposure. Leave one of them out."
    if settings.standard_error and canonical(settings.convention) == "total":
        yield "convention", "A value with a standard error is a mean, not a total. Leave convention out."
    for name in ("per", "cap", "exposure_by"):
        if settings.standard_error and getattr(settings, name):
            yield name, f"{name} needs an exposure, which a standard error does not give. Leave it out."
    for setting, kind in (("segment", "key"), ("keep", "kept")):
        for name in getattr(settings, setting):
            if declared(canonical(name)) or (settings.analysis and canonical(name) == "analysis"):
                yield setting, f"A {kind} column cannot be named {name}, as a column of the result is. Rename it."
    if settings.full_credibility and settings.standard_error:
        message = "full_credibility needs a number of events, which a standard error does not give. Leave it out."
        yield "full_credibility", message


def _factor_conflicts(model: Model) -> _Conflicts:
    settings, link = model.settings, model.family.link
    fitted, remedy = [each.takes_factors for each in model.estimators], settings.remedy("prior", "fit")
    if settings.factors and model.priors and not any(fitted):
        yield "factors", f"factors informs a prior that is fitted by fit. Leave it out, or {remedy}."
    if model.against_expected and link == "logit" and (model.has_typed_priors or not all(fitted)):
        message = "Against what is expected, each binomial segment needs a prior about its own case mix"
        yield "prior", f"{message}. Use poisson for rare outcomes, or {remedy}."
    if model.against_expected and link == "identity" and settings.cap:
        yield "cap", "cap loads amounts in proportion, and normal gives a difference from expected. Use gamma."


def _peer_conflicts(model: Model) -> _Conflicts:
    settings, keys = model.settings, set(map(canonical, model.settings.segment))
    if not settings.prior_by or not model.priors:
        return
    if not model.estimators:
        yield "prior_by", "prior_by is for a fitted prior, but the prior is typed. Leave one out."
    elif alone := next((each.name for each in model.estimators if not each.takes_peer_groups), None):
        remedy = f"Leave prior_by out, or {settings.remedy('prior', 'buhlmann_straub')}."
        yield "prior_by", f"{alone} already gives each segment its parent's estimate, so it takes no prior_by. {remedy}"
    elif keys <= set(map(canonical, settings.prior_by)):
        message = "prior_by names every segment column, so each peer group would be one segment. Leave out the finest."
        yield "prior_by", message


def unchosen_convention(settings: Settings, tables: Sequence[AggregatedTable]) -> Issue:
    """Ask for the convention, showing what the data comes to under each."""
    exposure, *totals = (
        sum(table.sums[name].sum() for table in tables) for name in ("exposure", "actual", "actual_per_unit")
    )
    overall = dict(zip(CONVENTIONS, totals, strict=True))
    readings = [
        f"With {name}, {meaning}" + (f": overall, {figure(overall[name] / exposure)} per unit." if exposure else ".")
        for name, meaning in CONVENTIONS.items()
    ]
    given = settings.convention
    found = "No convention is chosen" if not given else f"{quoted(given)} is not a convention"
    if canonical(given) in ("weighted", "unweighted"):
        found = f"{quoted(given)} is read both ways, so it is not accepted"
    message = f"{found}. {' '.join(readings)} To choose, {settings.remedy('convention', 'total')} (or per_unit)."
    return Issue(Code.BAD_SETTING if given else Code.MISSING_SETTING, settings.origin("convention"), message)
