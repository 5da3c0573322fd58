"""Reads each input table in batches, and aggregates it for every analysis that uses it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from bayesbatch.api.preparing import plan_table
from bayesbatch.api.sources import Sources
from bayesbatch.core.issues import Code, Issue, gathering, refusal
from bayesbatch.core.settings import Settings
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable, Aggregator
from bayesbatch.pipeline.aggregation.convention import Rules
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.preparation.account import preparation_issues, sentences
from bayesbatch.pipeline.preparation.preparation import Preparation, Steps
from bayesbatch.readers.batches import read_batches
from bayesbatch.readers.grid import Wanted
from bayesbatch.readers.header import Header
from bayesbatch.readers.roles import next_exposure_table
from bayesbatch.readers.tables import Source


@dataclass(frozen=True)
class _Reading:
    """One table on its way into one analysis."""

    model: Model
    header: Header
    preparation: Preparation
    aggregator: Aggregator


def read_data(
    models: Sequence[Model], sources: Sources, issues: list[Issue], progress: Callable[[float], None]
) -> dict[str, list[AggregatedTable]]:
    """For each analysis, its aggregated tables. A table is read once, however many analyses use it."""
    done: dict[str, list[tuple[Preparation, AggregatedTable]]] = {model.settings.analysis: [] for model in models}
    order = count()
    for number, source in enumerate(sources.inputs):
        for readings in _readings_by_table(models, source, sources, order, issues):
            header, settings = readings[0].header, readings[0].model.settings
            with gathering(issues):
                for batch in read_batches(header, _wanted(readings, sources), settings):
                    for each in readings:
                        each.aggregator.add(each.preparation.prepared(batch))
                    progress((number + batch.progress) / len(sources.inputs))
                for each in readings:
                    done[each.model.settings.analysis].append((each.preparation, each.aggregator.finish()))
    return {
        model.settings.analysis: _accounted_for(done[model.settings.analysis], model.settings, issues)
        for model in models
    }


def read_next_exposure(name: str, model: Model, sources: Sources) -> AggregatedTable:
    """The table that `next_exposure` names, summed by segment."""
    settings = model.settings
    grids, *rivals = sources.side_tables(name, "Next exposure", settings)
    if rivals:
        raise settings.refusal("next_exposure", f"More than one input has a sheet {name}. Give a file instead.")
    header, roles = next_exposure_table(grids, settings, model.family)
    aggregator = Aggregator(header.place, roles, Rules(replace(settings, standard_error=""), None, "total"))
    preparation = Preparation(Steps(header.place, roles), settings)
    for batch in read_batches(header, Wanted(roles.labels, roles.numbers, obeys_decimal=False), settings):
        aggregator.add(preparation.prepared(batch))
    return aggregator.finish()


def _readings_by_table(
    models: Sequence[Model], source: Source, sources: Sources, order: Iterator[int], issues: list[Issue]
) -> list[list[_Reading]]:
    """The models' readings of one input, grouped so that each group can share one pass over the rows."""
    readings: dict[tuple[str, ...], list[_Reading]] = {}
    for model in models:
        settings = model.settings
        with gathering(issues):
            for grids in sources.data_tables(source, settings):
                header, steps = plan_table(grids, model, source, sources, issues)
                if model.needs_order and not steps.roles.dated:
                    remedy = settings.remedy("period")
                    message = f"There is no period column, and this job needs one. To name it, {remedy}."
                    raise refusal(Code.MISSING_COLUMN, header.where, message)
                preparation = Preparation(steps, settings)
                aggregator = Aggregator(steps.place, steps.roles, model.rules, next(order), preparation.faults)
                shared = (header.where, *header.names, settings.decimal, settings.encoding)
                readings.setdefault(shared, []).append(_Reading(model, header, preparation, aggregator))
    return list(readings.values())


def _wanted(readings: Sequence[_Reading], sources: Sources) -> Wanted:
    """The columns that any of the readings needs."""
    labels = {at for each in readings for at in each.preparation.labels}
    numbers = {at for each in readings for at in each.preparation.numbers}
    logical: set[int] = set()
    standalone = labels | numbers if sum(map(bool, readings[0].header.line.cells)) == 1 else set()
    for each in readings:
        steps = each.preparation.steps
        logical |= steps.numbers - steps.roles.numbers
        logical |= {measure.value for measure in steps.roles.measures if each.model.family.counts}
        # Where a blank is an outcome, a row that has only its key is data, not a footnote.
        if any(formula.blank_columns for formula in steps.formulas.values()):
            standalone |= labels & set(steps.roles.keys)
    return Wanted(labels, numbers, logical, standalone, obeys_decimal=not sources.several)


def _accounted_for(
    done: Sequence[tuple[Preparation, AggregatedTable]], settings: Settings, issues: list[Issue]
) -> list[AggregatedTable]:
    """An analysis's tables, with notes on their preparation. Their issues are added to `issues`."""
    if not done:
        return []
    preparations, (first, *others) = [each for each, _ in done], [table for _, table in done]
    issues += preparation_issues(preparations, settings)
    for preparation, table in done:
        # `where` may empty one table of several.
        emptied = 0 < preparation.rows == preparation.filtered
        issues += [issue for issue in table.issues if not (emptied and issue.code == Code.NO_DATA)]
    return [replace(first, notes=(*sentences(preparations), *first.notes)), *others]
