"""Reads each input table in batches, and aggregates it for every analysis that uses it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bayesbatch.api.preparing import plan_table
from bayesbatch.api.sources import Sources
from bayesbatch.core.issues import Code, Issue, gathering, refusal
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable, Aggregator, add_together
from bayesbatch.pipeline.aggregation.convention import Rules
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.preparation.account import preparation_issues, sentences
from bayesbatch.pipeline.preparation.preparation import Preparation, Steps
from bayesbatch.readers.batches import read_batches
from bayesbatch.readers.grid import Wanted
from bayesbatch.readers.header import Header, Need
from bayesbatch.readers.roles import next_exposure_table
from bayesbatch.readers.tables import Source


@dataclass(frozen=True)
class _Reading:
    """One table on its way into one analysis. `order` is its position among that analysis's tables."""

    model: Model
    source: Source
    header: Header
    preparation: Preparation
    order: int


def read_data(
    models: Sequence[Model],
    sources: Sources,
    issues: list[Issue],
    progress: Callable[[float], None],
    products: Sequence[Sequence[str]] = (),
) -> dict[str, list[AggregatedTable]]:
    """For each analysis, its aggregated tables. A table is read once, however many analyses use it."""
    passes: dict[tuple[object, ...], list[_Reading]] = {}
    for each in (reading for model in models for reading in _readings(model, sources, issues)):
        settings = each.model.settings
        shared = (id(each.source), each.header.where, *each.header.names, settings.decimal, settings.encoding)
        passes.setdefault(shared, []).append(each)
    done: dict[str, dict[int, tuple[Preparation, AggregatedTable]]] = {model.settings.analysis: {} for model in models}
    for number, readings in enumerate(passes.values()):
        with gathering(issues):
            aggregators = list(map(_aggregator, readings))
            for batch in read_batches(readings[0].header, _wanted(readings, sources), readings[0].model.settings):
                add_together(aggregators, [each.preparation.prepared(batch) for each in readings], products)
                progress((number + batch.progress) / len(passes))
            for each, aggregator in zip(readings, aggregators, strict=True):
                done[each.model.settings.analysis][each.order] = each.preparation, aggregator.finish()
    return {name: _accounted_for([tables[at] for at in sorted(tables)], issues) for name, tables in done.items()}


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


def _readings(model: Model, sources: Sources, issues: list[Issue]) -> list[_Reading]:
    """How a model reads each of the job's tables."""
    settings, planned, readings = model.settings, [], []
    for source in sources.inputs:
        with gathering(issues):
            for grids in sources.data_tables(source, settings):
                planned.append((source, grids, *plan_table(grids, model, source, sources, issues)))
    # A table of a single year cannot show which column is its period, so it follows the others.
    periods = [steps.place.headers[steps.roles.period] for *_, steps in planned if steps.roles.period is not None]
    for order, (source, grids, header, steps) in enumerate(planned):
        with gathering(issues):
            if periods and not steps.roles.dated and Need(periods[:1]).matches(header.names):
                dated = replace(model, settings=replace(settings, period=periods[0]))
                header, steps = plan_table(grids, dated, source, sources, issues)
            if model.needs_order and not steps.roles.dated:
                message = f"There is no period column, and this job needs one. To name it, {settings.remedy('period')}."
                raise refusal(Code.MISSING_COLUMN, header.where, message)
            readings.append(_Reading(model, source, header, Preparation(steps, settings), order))
    return readings


def _aggregator(reading: _Reading) -> Aggregator:
    steps = reading.preparation.steps
    return Aggregator(steps.place, steps.roles, reading.model.rules, reading.order, reading.preparation.faults)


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
    describe = any(each.model.settings.totals != "none" or not each.model.settings.exposure_by for each in readings)
    return Wanted(labels, numbers, logical, standalone, obeys_decimal=not sources.several, describe=describe)


def _accounted_for(done: Sequence[tuple[Preparation, AggregatedTable]], issues: list[Issue]) -> list[AggregatedTable]:
    """An analysis's tables, with notes on their preparation. Their issues are added to `issues`."""
    if not done:
        return []
    preparations, (first, *others) = [each for each, _ in done], [table for _, table in done]
    issues += preparation_issues(preparations)
    for preparation, table in done:
        # `where` may empty one table of several.
        emptied = 0 < preparation.rows == preparation.filtered
        issues += [issue for issue in table.issues if not (emptied and issue.code == Code.NO_DATA)]
    return [replace(first, notes=(*sentences(preparations), *first.notes)), *others]
