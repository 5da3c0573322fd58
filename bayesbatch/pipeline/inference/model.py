"""One analysis's settings, understood: its family, its priors and its convention, checked against each other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bayesbatch.core.arrays import Ints
from bayesbatch.core.columns import declared
from bayesbatch.core.issues import Code, Issue, gathering
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.core.settings import CONVENTIONS, Settings
from bayesbatch.core.wording import canonical, figure, listed, quoted, suggestion
from bayesbatch.families import FAMILIES, Family, parse_family
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.convention import Rules
from bayesbatch.priors.methods import Method, parse_method
from bayesbatch.priors.parsing import Prior, parse_prior, priors_from_table

_PRODUCT = re.compile(r"product\s*(?:\((.*)\))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Model:
    settings: Settings
    family: Family
    convention: str | None
    """None when it has not been chosen. The data is still read, so that the error can show both readings."""
    table: PriorTable | None
    priors: Sequence[tuple[Ints | None, Prior | Method]]
    """The one prior of every segment, or each kind of prior with the rows of the table that have it."""
    backtest: bool = False

    @property
    def methods(self) -> list[Method]:
        return [prior for _, prior in self.priors if isinstance(prior, Method)]

    @property
    def needs_order(self) -> bool:
        by_settings = self.settings.half_life or self.settings.next_exposure == "last"
        return bool(self.backtest or by_settings or any(each.needs_order for each in self.methods))

    @property
    def periods_matter(self) -> bool:
        return bool(self.needs_order or self.methods or self.family.estimates_variance or self.settings.previous)

    @property
    def rules(self) -> Rules:
        by_period = self.periods_matter or (self.family.counts and self.settings.dispersion is None)
        return Rules(self.settings, self.family, self.convention, by_period, self.periods_matter)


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
    family = parse_family(settings.family, settings.origin("family"))
    if settings.standard_error and not family.estimates_variance:
        raise settings.refusal("standard_error", f"standard_error is for normal with no variance, not {family.call}.")
    return family.with_variance(1.0) if settings.standard_error else family


def build_model(settings: Settings, table: PriorTable | None, issues: list[Issue]) -> Model:
    """The model. A fault that need not stop the data from being checked is added to `issues`."""
    family = family_of(settings)
    issues += [
        Issue(Code.CONFLICTING_SETTINGS, settings.origin(name), message)
        for name, message in _conflicts(settings, family)
    ]
    priors: list[tuple[Ints | None, Prior | Method]] = []

    def parse(text: str, where: str) -> Prior | Method:
        return parse_method(text, family, settings, where) or parse_prior(text, family, where)

    with gathering(issues):
        if table:
            for rows, prior in priors_from_table(table, family):
                priors.append((rows, parse(prior, table.place(int(rows[0]))) if isinstance(prior, str) else prior))
        elif settings.prior:
            priors.append((None, parse(settings.prior, settings.origin("prior"))))
        if settings.prior_by and priors and not any(isinstance(prior, Method) for _, prior in priors):
            raise settings.refusal("prior_by", "prior_by is for a fitted prior, but the prior is typed. Leave one out.")
    chosen = canonical(settings.convention)
    if family.single_observation or settings.standard_error:
        chosen = "per_unit"
    return Model(settings, family, chosen if chosen in CONVENTIONS else None, table, priors)


def _conflicts(settings: Settings, family: Family) -> list[tuple[str, str]]:
    found = [
        (name, f"{name} turns events into actual-to-expected, which {family.call} cannot do.")
        for name in ("base_rate", "standardise_by")
        if getattr(settings, name) and not family.takes_base_rate
    ]
    if settings.standard_error and settings.exposure:
        found.append(("exposure", "standard_error stands for the exposure. Leave one of them out."))
    if settings.standard_error and canonical(settings.convention) == "total":
        found.append(("convention", "A value with a standard error is a mean, not a total. Leave convention out."))
    found += [
        ("segment", f"A key column cannot be named {name}, as a column of the result is. Rename it.")
        for name in settings.segment
        if declared(canonical(name)) or (settings.analysis and canonical(name) == "analysis")
    ]
    return found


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
