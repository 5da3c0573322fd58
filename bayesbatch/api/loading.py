"""Reads all that a job needs, and reports every problem in it together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bayesbatch.api.configuration import RankedSettings, configure
from bayesbatch.api.data_reading import read_data, read_next_exposure
from bayesbatch.api.prior_choice import chosen_prior_table
from bayesbatch.api.request import Request
from bayesbatch.api.sources import Sources
from bayesbatch.core.issues import Issue, gathering, stop_on_errors
from bayesbatch.core.record import StoredAnalysis
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import canonical
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable
from bayesbatch.pipeline.aggregation.roll_forward import require_new_data, require_same_model
from bayesbatch.pipeline.inference.model import Model, build_model, factors, unchosen_convention


@dataclass
class Study:
    """An analysis that has data of its own."""

    model: Model
    earlier: StoredAnalysis | None = None
    next_exposure: AggregatedTable | None = None
    tables: list[AggregatedTable] = field(default_factory=list)


@dataclass(frozen=True)
class ProductSettings:
    """An analysis that multiplies two studies."""

    settings: Settings
    factors: Sequence[str]


@dataclass(frozen=True)
class Loaded:
    sources: Sources
    analyses: dict[str, Study | ProductSettings]
    issues: list[Issue]

    @property
    def studies(self) -> dict[str, Study]:
        return {name: each for name, each in self.analyses.items() if isinstance(each, Study)}


def load(request: Request, sources: Sources, *, backtest: bool = False) -> Loaded:
    loaded = Loaded(sources, {}, [])
    issues = loaded.issues
    with gathering(issues):
        plans = configure(request, sources, issues)
        names = [plan.settings.analysis for plan in plans]
        for plan in plans:
            with gathering(issues):
                parts = factors(plan.settings, names)
                analysis = ProductSettings(plan.settings, parts) if parts else _study(plan, names, sources, issues)
                loaded.analyses[plan.settings.analysis] = analysis
    studies = loaded.studies
    models = [replace(study.model, backtest=backtest) for study in studies.values()]
    products = [each.factors for each in loaded.analyses.values() if isinstance(each, ProductSettings)]
    tables = read_data(models, sources, issues, lambda share: request.progress("Reading", 0.6 * share), products)
    for name, study in studies.items():
        study.tables = tables[name]
        if study.model.convention is None:
            issues.append(unchosen_convention(study.model.settings, study.tables))
        elif study.earlier or len(study.tables) > 1:
            with gathering(issues):
                require_new_data(study.tables, study.earlier)
    stop_on_errors(issues)
    for each in loaded.analyses.values():
        if isinstance(each, ProductSettings):
            _require_matching_factors(each, studies)
    return loaded


def _study(plan: RankedSettings, analyses: Sequence[str], sources: Sources, issues: list[Issue]) -> Study:
    # A table that cannot be read leaves no prior at all, so that the data is still checked.
    table, prior = None, ""
    with gathering(issues):
        table = chosen_prior_table(plan, analyses, sources, issues)
        prior = "" if table else plan.settings.prior
    beaten = "prior" if table else "prior_table"
    origins = {name: where for name, where in plan.settings.origins.items() if name != beaten}
    settings = replace(plan.settings, origins=origins, prior=prior)
    if table:
        known = set(map(canonical, (*settings.segment, *settings.keep)))
        settings = replace(
            settings, keep=(*settings.keep, *(k for k in table.keys.columns if canonical(k) not in known))
        )
    study = Study(build_model(settings, table, issues))
    with gathering(issues):
        if settings.previous:
            stored = sources.stored(settings.previous)
            study.earlier = stored.analysis(stored.require(settings.analysis))
            require_same_model(study.model, study.earlier)
    with gathering(issues):
        if isinstance(settings.next_exposure, str) and settings.next_exposure not in ("", "last"):
            study.next_exposure = read_next_exposure(settings.next_exposure, study.model, sources)
            issues += study.next_exposure.issues
    return study


def _require_matching_factors(product: ProductSettings, studies: dict[str, Study]) -> None:
    if not set(product.factors) <= set(studies):
        raise product.settings.refusal("family", "A product cannot be a factor of another product.")
    first, second = ([canonical(name) for name in studies[name].model.settings.segment] for name in product.factors)
    if first != second:
        raise product.settings.refusal("family", "A product's two analyses must have the same key columns.")
    for model in (studies[name].model for name in product.factors):
        name, family = model.settings.analysis, model.family
        if not family.mean:
            remedy = "Use gamma or lognormal for claim sizes." if family.quantities else "Give it a log_partition."
            message = f"A product multiplies means, and {name}, whose family is {family.name}, has no mean. {remedy}"
            raise model.settings.refusal("family", message)
        if model.against_expected and family.link == "identity":
            message = f"A product multiplies means, and {name} gives a difference from expected. Use gamma for a ratio."
            raise model.settings.refusal("family", message)
    _, severity = sorted((studies[name].model for name in product.factors), key=lambda model: not model.family.counts)
    if severity.settings.per:
        message = (
            f"A product is per unit of its frequency's exposure, so leave per out for {severity.settings.analysis}."
        )
        raise severity.settings.refusal("per", message)
