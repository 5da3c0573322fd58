"""Finds a table's header and its lookups, and binds `where` and the formulas to their columns."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bayesbatch.api.sources import Sources
from bayesbatch.core.issues import Code, InputError, Issue, refusal
from bayesbatch.core.places import column_letters
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Roles
from bayesbatch.core.wording import canonical, listed, quoted
from bayesbatch.formulas.columns import ColumnFormula, parse_column_formula
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.preparation.evaluation import BoundFormula
from bayesbatch.pipeline.preparation.lookup import Lookup
from bayesbatch.pipeline.preparation.preparation import Preparation, Steps
from bayesbatch.readers.batches import read_batches
from bayesbatch.readers.grid import Grid, Wanted
from bayesbatch.readers.header import Header, Need, find_header
from bayesbatch.readers.roles import assign_roles, needs
from bayesbatch.readers.tables import Source, cell_issues, read_whole

_FORMULA_SETTINGS = ("value", "exposure", "base_rate", "standard_error")
_LIKE_A_FORMULA = re.compile(r"[\[=<>^]| [+/] |/\d")


@dataclass(frozen=True)
class _Join:
    """A lookup table's header, and the table's position for each key and each added column of the data."""

    header: Header
    keys: dict[int, int]
    columns: dict[int, int]


def plan_table(
    grids: Sequence[Grid], model: Model, source: Source, sources: Sources, issues: list[Issue]
) -> tuple[Header, Steps]:
    """The header of the table in some candidate grids, and the steps that prepare it for a model."""
    settings = model.settings
    where = None
    if canonical(settings.where) not in ("", "none"):
        where = parse_column_formula(settings.where, settings.origin("where"), condition=True)
    tables = [_lookup_grids(name, settings, source, sources) for name in settings.lookup]
    wanted = needs(settings, model.family)
    if extra := [Need([name]) for name in (*_named_columns(settings, where), *settings.lookup_by * bool(tables))]:
        wanted += extra
    if extra or tables:
        grids = [grid for grid in grids if grid.place not in [table[0].place for table in tables]] or grids
        own = find_header(grids, _met_together(grids, wanted) or wanted, settings.remedy("sheet"))
    else:
        own = find_header(grids, wanted, settings.remedy("sheet"))
    header, joins = own, []
    for table in tables:
        header, join = _with_lookup(header, table, wanted, settings)
        joins.append(join)
    matched_on = {at for join in joins for at in join.keys}
    if unused := [
        name for name in settings.lookup_by if joins and not matched_on & {*Need([name]).matches(header.names)}
    ]:
        raise settings.refusal("lookup_by", f"{listed(unused)} is not in both the data and a lookup.", Code.BAD_LOOKUP)
    header, formulas, by_letter = _with_formulas(header, settings)
    condition = _bound("where", where, header, settings) if where else None
    if missing := [need for need in needs(by_letter, model.family) if not need.matches(header.names)]:
        raise InputError(*map(header.lacks, missing))

    def with_lookups(steps: Steps) -> Steps:
        return replace(steps, lookups=[_read_lookup(join, steps, joins, settings, issues) for join in joins])

    def read_labels(columns: Set[int]) -> Iterator[Batch]:
        """Some columns of the rows that pass `where`, for choosing the period by its cells."""
        keys = tuple(header.require(Need([name])) for name in settings.segment)
        steps = Steps(header.place, Roles(keys, (), attributes=tuple(columns)), (), condition)
        preparation = Preparation(with_lookups(steps), settings)
        for batch in read_batches(own, Wanted(preparation.labels, preparation.numbers), settings):
            batch = preparation.prepared(batch)
            yield batch if batch.filtered is None else batch.take(np.flatnonzero(~batch.filtered))

    roles = assign_roles(header, by_letter, model.family, periods_matter=model.periods_matter, read=read_labels)
    return own, with_lookups(Steps(header.place, _for_totals(roles, formulas), (), condition, formulas))


def _named_columns(settings: Settings, where: ColumnFormula | None) -> list[str]:
    """The columns in `where`, and in the settings that read as formulas. Those may yet prove to be headers."""
    names = where.columns if where else []
    for name in _FORMULA_SETTINGS:
        if _LIKE_A_FORMULA.search(typed := getattr(settings, name)):
            names.append(typed)
            with suppress(InputError):
                names += parse_column_formula(typed, name).columns
    return names


def _met_together(grids: Sequence[Grid], wanted: Sequence[Need]) -> list[Need]:
    """The most needs that any one row meets. The rest may be met by another table, or by a formula."""
    lines = (line.cells for grid in grids for line in grid.head())
    return max(([need for need in wanted if need.matches(cells)] for cells in lines), key=len, default=[])


def _lookup_grids(name: str, settings: Settings, source: Source, sources: Sources) -> list[Grid]:
    """The candidate grids of a lookup. Each of several workbooks uses its own sheet of that name, if it has one."""
    tables = sources.side_tables(name, "Lookup", settings)
    holders = [file for file, book in sources.workbooks if book.find(name)]
    for holder, grids in zip(holders, tables, strict=False):
        if holder is source:
            return grids
    if len(tables) != 1:
        message = f"{len(tables)} of the inputs have a sheet {name}. Give each one its own, or name a file instead."
        raise settings.refusal("lookup", message, Code.NO_SUCH_SHEET)
    return tables[0]


def _with_lookup(
    data: Header, grids: Sequence[Grid], wanted: Sequence[Need], settings: Settings
) -> tuple[Header, _Join]:
    """The data's header with a lookup's columns added, and how the two tables join."""
    offered = [Need([name], "Keep only one") for name in settings.lookup_by or filter(None, data.names)]
    shared = [need for need in offered if need.matches(data.names)]
    found = _met_together(grids, [*shared, *(need for need in wanted if not need.matches(data.names))])
    if not (matching := [need for need in shared if need in found]):
        asked = listed([quoted(need.names[0]) for need in offered], "or", most=10)
        message = f"The lookup and the data share no column {asked}. Give the key the same header in both."
        raise refusal(Code.BAD_LOOKUP, str(grids[0].place), message)
    table = find_header(grids, found, "name its sheet Lookup")
    keys = {data.require(need): table.require(need) for need in matching}
    names, columns = list(data.names), {}
    taken = {*map(canonical, names)}
    for own, name in enumerate(table.names):
        if name and own not in keys.values():
            spellings = (name, f"lookup.{name}", *(f"lookup{each + 2}.{name}" for each in range(len(settings.lookup))))
            columns[len(names)] = own
            names.append(next(each for each in spellings if canonical(each) not in taken))
    return replace(data, added=[*data.added, *names[len(data.names) :]]), _Join(table, keys, columns)


def _with_formulas(header: Header, settings: Settings) -> tuple[Header, dict[int, BoundFormula], Settings]:
    """The header with a column for each formula; those formulas; and settings that name their columns by letter."""
    formulas, by_letter, columns = {}, settings, header
    for name in _FORMULA_SETTINGS:
        typed = getattr(settings, name)
        if not _LIKE_A_FORMULA.search(typed) or Need([typed]).matches(columns.names):
            continue
        try:
            formula = _bound(name, parse_column_formula(typed, settings.origin(name)), columns, settings)
        except InputError as error:
            as_header = (
                [] if typed.lstrip("(").startswith("[") else [columns.lacks(Need([typed], "Nor is it a formula"))]
            )
            raise InputError(
                *(as_header if error.problems[0].code == Code.BAD_FORMULA else []), *error.problems
            ) from None
        if formula.formula.is_one_column:
            (at,) = formula.numbers
        else:
            formulas[at := len(header.names)] = formula
            header = replace(header, added=[*header.added, typed])
        by_letter = replace(by_letter, **{name: f"column {column_letters(at)}"})  # type: ignore[arg-type]
    return header, formulas, by_letter


def _bound(setting: str, formula: ColumnFormula, header: Header, settings: Settings) -> BoundFormula:
    remedy = f"Correct {setting}"
    if any(re.search(r" [-+*/^] ", name) for name in formula.columns):
        remedy += ", and in arithmetic put each column in its own [square brackets]"
    wanted = {name: Need([name], remedy) for name in formula.columns}
    if missing := [header.lacks(need) for need in wanted.values() if not need.matches(header.names)]:
        raise InputError(*(replace(issue, where=settings.origin(setting)) for issue in missing))
    positions = {name: header.require(need) for name, need in wanted.items()}
    return BoundFormula(setting, formula, positions, settings.match_case)


def _for_totals(roles: Roles, formulas: Mapping[int, BoundFormula]) -> Roles:
    """Roles in which totals are sought by the table's own columns: hours add up where their squares do not."""
    totals_on = {
        at: min(formula.numbers)
        for at, formula in formulas.items()
        if formula.setting in ("value", "exposure") and len(formula.positions) == 1 and not formula.labels
    }
    figures = {at for formula in formulas.values() for at in formula.numbers}
    descriptions = tuple(at for at in roles.descriptions if at not in figures)
    return replace(roles, totals_on=totals_on, descriptions=descriptions)


def _read_lookup(join: _Join, steps: Steps, joins: Sequence[_Join], settings: Settings, issues: list[Issue]) -> Lookup:
    """A lookup table, of which only the keys and the columns in use are read."""
    as_text = steps.labels.union(*(each.keys for each in joins))
    labels = {*join.keys.values(), *(own for at, own in join.columns.items() if at in as_text)}
    numbers = {own for at, own in join.columns.items() if at in steps.numbers}
    standalone = set() if numbers or join.columns else labels
    table = read_whole(join.header, Wanted(labels, numbers, numbers, standalone, obeys_decimal=False), settings)
    issues += cell_issues(replace(table, numbers={}))
    return Lookup(table, join.keys, join.columns, settings)
