"""Reads all that a job needs, and reports every problem in it together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from bayesbatch.api.configuration import Plan, Strength, configure
from bayesbatch.api.request import Request
from bayesbatch.api.sources import Sources
from bayesbatch.core.issues import Code, Issue, gathering, refusal, stop_on_errors, warning
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.core.record import StoredAnalysis
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Roles
from bayesbatch.core.wording import canonical
from bayesbatch.pipeline.figures import Rules
from bayesbatch.pipeline.intake import Intake, Taken
from bayesbatch.pipeline.model import Model, build_model, factors, unchosen_convention
from bayesbatch.pipeline.rolling import require_new_data, require_same_model
from bayesbatch.readers.batches import read_batches
from bayesbatch.readers.grid import Grid, Wanted
from bayesbatch.readers.header import Header, find_header
from bayesbatch.readers.prior_table import read_prior_table
from bayesbatch.readers.roles import assign_roles, needs, next_exposure_table
from bayesbatch.readers.tables import Source, candidate_grids


@dataclass
class Study:
    """An analysis that has data of its own."""

    model: Model
    earlier: StoredAnalysis | None = None
    next_exposure: Taken | None = None
    tables: list[Taken] = field(default_factory=list)


@dataclass(frozen=True)
class Product:
    """An analysis that multiplies two studies."""

    settings: Settings
    factors: Sequence[str]


@dataclass(frozen=True)
class Loaded:
    sources: Sources
    analyses: dict[str, Study | Product]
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
                analysis = Product(plan.settings, parts) if parts else _study(plan, names, sources, issues)
                loaded.analyses[plan.settings.analysis] = analysis
    studies = list(loaded.studies.values())
    for order, source in enumerate(sources.inputs):

        def progress(share: float, order: int = order) -> None:
            request.progress("Reading", 0.6 * (order + share) / len(sources.inputs))

        with gathering(issues):
            _take_in(source, order, studies, loaded, progress, backtest=backtest)
    for study in studies:
        if study.model.convention is None:
            issues.append(unchosen_convention(study.model.settings, study.tables))
        elif study.earlier or sources.several:
            with gathering(issues):
                require_new_data(study.tables, study.earlier)
    stop_on_errors(issues)
    for each in loaded.analyses.values():
        if isinstance(each, Product):
            _require_matching_factors(each, loaded.studies)
    return loaded


def _study(plan: Plan, names: Sequence[str], sources: Sources, issues: list[Issue]) -> Study:
    settings, table = plan.settings, None
    unread = len(issues)
    with gathering(issues):
        table = _prior_table(plan, names, sources, issues)
    has_prior = not any(issue.severity == "error" for issue in issues[unread:])
    beaten = "prior" if table else "prior_table"
    origins = {name: where for name, where in settings.origins.items() if name != beaten}
    settings = replace(settings, origins=origins, prior="" if table or not has_prior else settings.prior)
    sheets = [name for _, book in sources.workbooks for name in book.names if canonical(name) == "prior"]
    if sheets and not table and "prior" not in origins:
        message = (
            f"Priors are read from a sheet named Priors, so this one was not. Rename it, or "
            f"{settings.remedy('prior_table')}."
        )
        issues.append(warning(Code.NO_SUCH_SHEET, sheets[0], message))
    study = Study(build_model(settings, table, issues))
    with gathering(issues):
        if settings.previous:
            stored = sources.stored(settings.previous)
            study.earlier = stored.analysis(stored.require(settings.analysis))
            require_same_model(study.model, study.earlier)
    with gathering(issues):
        if isinstance(settings.next_exposure, str) and settings.next_exposure not in ("", "last"):
            study.next_exposure = _next_exposure(settings.next_exposure, study.model, sources)
            issues += study.next_exposure.issues
    return study


def _next_exposure(name: str, model: Model, sources: Sources) -> Taken:
    settings = model.settings
    grids, *rivals = sources.side_tables(name, "Next exposure", settings)
    if rivals:
        raise settings.refusal("next_exposure", f"More than one input has a sheet {name}. Give a file instead.")
    header, roles = next_exposure_table(grids, settings, model.family)
    intake = Intake(header.place, roles, Rules(replace(settings, standard_error=""), None, "total"))
    for batch in read_batches(header, Wanted(roles.labels, roles.numbers, obeys_decimal=False), settings):
        intake.add(batch)
    return intake.finish()


def _prior_table(plan: Plan, names: Sequence[str], sources: Sources, issues: list[Issue]) -> PriorTable | None:
    """The strongest table that has rows for the analysis, unless `prior` is stronger still."""
    settings, prior_rank = plan.settings, plan.ranks.get("prior")
    for strength, specific, copies in _table_candidates(plan, sources):
        if prior_rank and prior_rank[0] > strength:
            break
        tables = []
        for grids in copies():
            table, warnings = read_prior_table(grids, settings, names)
            issues += warnings
            tables += [table] if table else []
        if not tables:
            continue
        first, *others = tables
        if other := next((each for each in others if not first.same_as(each)), None):
            message = f"These priors differ from those in {first.name}. Workbooks that are combined must agree."
            raise refusal(Code.CONFLICTING_SETTINGS, other.name, message)
        if prior_rank and prior_rank[0] == strength and specific in (None, prior_rank[1]):
            message = f"prior is set, and {first.name} has priors too. Clear the setting, or the table's rows."
            raise settings.refusal("prior", message)
        return None if prior_rank and prior_rank > (strength, bool(specific)) else first
    return None


def _table_candidates(
    plan: Plan, sources: Sources
) -> Iterator[tuple[Strength, bool | None, Callable[[], list[list[Grid]]]]]:
    settings = plan.settings
    rank = plan.ranks.get("prior_table")
    if rank and not settings.prior_table:
        return
    if rank:
        yield *rank, lambda: sources.side_tables(settings.prior_table, "Priors", settings)
    yield Strength.SHEET, None, lambda: sources.side_tables("Priors", "Priors", settings)
    if settings.previous and (grid := sources.stored(settings.previous).grid("Priors")):
        yield Strength.PREVIOUS, None, lambda: [[grid]]


def _take_in(
    source: Source,
    order: int,
    studies: Sequence[Study],
    loaded: Loaded,
    progress: Callable[[float], None],
    *,
    backtest: bool,
) -> None:
    """Read each table of one input once, for all the studies that use it."""
    readers: dict[object, list[tuple[Study, Header, Roles]]] = {}
    for study in studies:
        settings, family = study.model.settings, study.model.family
        with gathering(loaded.issues):
            grids = candidate_grids(source, settings, "Data", sheet=settings.sheet, name_file=loaded.sources.several)
            header = find_header(grids, needs(settings, family), settings.remedy("sheet"))
            roles = assign_roles(header, settings, family, periods_matter=backtest or study.model.periods_matter)
            if not roles.dated and (backtest or study.model.needs_order):
                message = f"There is no period column, and this job needs one. To name it, {settings.remedy('period')}."
                raise refusal(Code.MISSING_COLUMN, header.where, message)
            readers.setdefault((header.where, settings.decimal, settings.encoding), []).append((study, header, roles))
    for sharing in readers.values():
        intakes = [
            Intake(header.place, roles, study.model.rules(backtest=backtest), order) for study, header, roles in sharing
        ]
        labels = {index for _, _, roles in sharing for index in roles.labels}
        numbers = {index for _, _, roles in sharing for index in roles.numbers}
        counts = {each.value for study, _, roles in sharing if study.model.family.counts for each in roles.measures}
        first, header, _ = sharing[0]
        standalone = numbers if sum(map(bool, header.names)) == 1 else set()
        wanted = Wanted(labels, numbers, counts, standalone, obeys_decimal=not loaded.sources.several)
        for batch in read_batches(header, wanted, first.model.settings):
            for intake in intakes:
                intake.add(batch)
            progress(batch.progress)
        for (study, _, _), intake in zip(sharing, intakes, strict=True):
            study.tables.append(intake.finish())
            loaded.issues.extend(study.tables[-1].issues)


def _require_matching_factors(product: Product, studies: dict[str, Study]) -> None:
    if not set(product.factors) <= set(studies):
        raise product.settings.refusal("family", "A product cannot be a factor of another product.")
    first, second = ([canonical(name) for name in studies[name].model.settings.segment] for name in product.factors)
    if first != second:
        raise product.settings.refusal("family", "A product's two analyses must have the same key columns.")
    for model in (studies[name].model for name in product.factors):
        if canonical(model.settings.quantity) not in ("", *model.family.quantities[:1]):
            message = (
                f"A product multiplies expected values, so its factor {model.settings.analysis} cannot set quantity."
            )
            raise model.settings.refusal("quantity", message)
