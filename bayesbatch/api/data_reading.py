"""Streams tables from the readers into the pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bayesbatch.api.sources import Sources
from bayesbatch.core.issues import Code, Issue, gathering, refusal
from bayesbatch.core.table import Roles
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable, Aggregator
from bayesbatch.pipeline.aggregation.convention import Rules
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.readers.batches import read_batches
from bayesbatch.readers.grid import Wanted
from bayesbatch.readers.header import Header, find_header
from bayesbatch.readers.roles import assign_roles, needs, next_exposure_table
from bayesbatch.readers.tables import Source, candidate_grids


@dataclass(frozen=True)
class _Use:
    """How one model uses a table."""

    model: Model
    header: Header
    roles: Roles


def read_data(
    models: Sequence[Model], sources: Sources, issues: list[Issue], progress: Callable[[float], None]
) -> dict[str, list[AggregatedTable]]:
    """Each analysis's table from each input. A table is read once, however many analyses use it."""
    taken: dict[str, list[AggregatedTable]] = {model.settings.analysis: [] for model in models}
    for order, source in enumerate(sources.inputs):
        for uses in _uses_by_table(models, source, sources, issues):
            header, settings = uses[0].header, uses[0].model.settings
            intakes = [Aggregator(header.place, use.roles, use.model.rules, order) for use in uses]
            with gathering(issues):
                for batch in read_batches(header, _wanted(uses, sources), settings):
                    for intake in intakes:
                        intake.add(batch)
                    progress((order + batch.progress) / len(sources.inputs))
                for use, intake in zip(uses, intakes, strict=True):
                    taken[use.model.settings.analysis].append(table := intake.finish())
                    issues += table.issues
    return taken


def read_next_exposure(name: str, model: Model, sources: Sources) -> AggregatedTable:
    settings = model.settings
    grids, *rivals = sources.side_tables(name, "Next exposure", settings)
    if rivals:
        raise settings.refusal("next_exposure", f"More than one input has a sheet {name}. Give a file instead.")
    header, roles = next_exposure_table(grids, settings, model.family)
    intake = Aggregator(header.place, roles, Rules(replace(settings, standard_error=""), None, "total"))
    for batch in read_batches(header, Wanted(roles.labels, roles.numbers, obeys_decimal=False), settings):
        intake.add(batch)
    return intake.finish()


def _uses_by_table(models: Sequence[Model], source: Source, sources: Sources, issues: list[Issue]) -> list[list[_Use]]:
    uses: dict[tuple[str, ...], list[_Use]] = {}
    for model in models:
        settings = model.settings
        with gathering(issues):
            grids = candidate_grids(source, settings, "Data", sheet=settings.sheet, name_file=sources.several)
            header = find_header(grids, needs(settings, model.family), settings.remedy("sheet"))
            roles = assign_roles(header, settings, model.family, periods_matter=model.periods_matter)
            if model.needs_order and not roles.dated:
                message = f"There is no period column, and this job needs one. To name it, {settings.remedy('period')}."
                raise refusal(Code.MISSING_COLUMN, header.where, message)
            uses.setdefault((header.where, settings.decimal, settings.encoding), []).append(_Use(model, header, roles))
    return list(uses.values())


def _wanted(uses: Sequence[_Use], sources: Sources) -> Wanted:
    labels = {index for use in uses for index in use.roles.labels}
    numbers = {index for use in uses for index in use.roles.numbers}
    counts = {measure.value for use in uses if use.model.family.counts for measure in use.roles.measures}
    only_column = numbers if sum(map(bool, uses[0].header.names)) == 1 else set()
    return Wanted(labels, numbers, counts, only_column, obeys_decimal=not sources.several)
