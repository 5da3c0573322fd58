"""Reads each input table in batches, and aggregates it for every analysis that uses it."""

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
class _Reading:
    """A model, the table that it reads, and the role of each column."""

    model: Model
    header: Header
    roles: Roles


def read_data(
    models: Sequence[Model], sources: Sources, issues: list[Issue], progress: Callable[[float], None]
) -> dict[str, list[AggregatedTable]]:
    """For each analysis, its aggregated table from each input. A table is read once, however many analyses use it."""
    tables: dict[str, list[AggregatedTable]] = {model.settings.analysis: [] for model in models}
    for order, source in enumerate(sources.inputs):
        for readings in _readings_by_table(models, source, sources, issues):
            header, settings = readings[0].header, readings[0].model.settings
            aggregators = [Aggregator(header.place, reading.roles, reading.model.rules, order) for reading in readings]
            with gathering(issues):
                for batch in read_batches(header, _wanted(readings, sources), settings):
                    for aggregator in aggregators:
                        aggregator.add(batch)
                    progress((order + batch.progress) / len(sources.inputs))
                for reading, aggregator in zip(readings, aggregators, strict=True):
                    tables[reading.model.settings.analysis].append(table := aggregator.finish())
                    issues += table.issues
    return tables


def read_next_exposure(name: str, model: Model, sources: Sources) -> AggregatedTable:
    """The table that `next_exposure` names, summed by segment."""
    settings = model.settings
    grids, *rivals = sources.side_tables(name, "Next exposure", settings)
    if rivals:
        raise settings.refusal("next_exposure", f"More than one input has a sheet {name}. Give a file instead.")
    header, roles = next_exposure_table(grids, settings, model.family)
    aggregator = Aggregator(header.place, roles, Rules(replace(settings, standard_error=""), None, "total"))
    for batch in read_batches(header, Wanted(roles.labels, roles.numbers, obeys_decimal=False), settings):
        aggregator.add(batch)
    return aggregator.finish()


def _readings_by_table(
    models: Sequence[Model], source: Source, sources: Sources, issues: list[Issue]
) -> list[list[_Reading]]:
    """The models' readings of one input, grouped so that each group can share one pass over the rows."""
    readings: dict[tuple[str, ...], list[_Reading]] = {}
    for model in models:
        settings = model.settings
        with gathering(issues):
            grids = candidate_grids(source, settings, "Data", sheet=settings.sheet, name_file=sources.several)
            header = find_header(grids, needs(settings, model.family), settings.remedy("sheet"))
            roles = assign_roles(header, settings, model.family, periods_matter=model.periods_matter)
            if model.needs_order and not roles.dated:
                message = f"There is no period column, and this job needs one. To name it, {settings.remedy('period')}."
                raise refusal(Code.MISSING_COLUMN, header.where, message)
            readings.setdefault((header.where, settings.decimal, settings.encoding), []).append(
                _Reading(model, header, roles)
            )
    return list(readings.values())


def _wanted(readings: Sequence[_Reading], sources: Sources) -> Wanted:
    """The columns that any of the readings needs."""
    labels = {index for reading in readings for index in reading.roles.labels}
    numbers = {index for reading in readings for index in reading.roles.numbers}
    counts = {
        measure.value for reading in readings if reading.model.family.counts for measure in reading.roles.measures
    }
    only_column = numbers if sum(map(bool, readings[0].header.names)) == 1 else set()
    return Wanted(labels, numbers, counts, only_column, obeys_decimal=not sources.several)
