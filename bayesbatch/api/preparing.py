"""Plans how a table is read for a model: its header, its roles, and the columns of `where` and the formulas."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace

from bayesbatch.api.lookups import lookup_grids, met_together, read_lookups, with_lookups
from bayesbatch.api.sources import Sources
from bayesbatch.core.issues import InputError, Issue
from bayesbatch.core.places import column_letters
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch, Roles
from bayesbatch.core.wording import canonical
from bayesbatch.formulas.columns import ColumnFormula, parse_column_formula
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.pipeline.preparation.evaluation import BoundFormula
from bayesbatch.pipeline.preparation.preparation import Preparation, Steps
from bayesbatch.readers.batches import read_batches
from bayesbatch.readers.grid import Grid, Wanted
from bayesbatch.readers.header import Header, Need, find_header
from bayesbatch.readers.roles import assign_roles, needs
from bayesbatch.readers.tables import Source

_FORMULA_SETTINGS = ("value", "exposure", "base_rate", "standard_error")
_LIKE_A_FORMULA = re.compile(r"[\[=<>^]| [-+/] |/\d|\w ?\* ?\w")


def plan_table(
    grids: Sequence[Grid], model: Model, source: Source, sources: Sources, issues: list[Issue]
) -> tuple[Header, Steps]:
    """The header of the table in some candidate grids, and the steps that prepare it for a model."""
    settings = model.settings
    where = None
    if canonical(settings.where) not in ("", "none"):
        where = parse_column_formula(settings.where, settings.origin("where"), condition=True)
    tables = [lookup_grids(name, settings, source, sources) for name in settings.lookup]
    named = [*_named_columns(settings, where), *(settings.lookup_by if tables else ())]
    wanted = in_data = [*needs(settings, model.family), *(Need([name]) for name in named)]
    if named or tables:
        grids = [grid for grid in grids if grid.place not in [table[0].place for table in tables]] or grids
        in_data = met_together(grids, wanted) or wanted
    own = find_header(grids, in_data, settings.remedy("sheet"))
    header, joins = with_lookups(own, tables, wanted, settings)
    header, formulas, by_letter = _with_formulas(header, settings)
    condition = _bound("where", where, header, settings) if where else None
    if missing := [need for need in needs(by_letter, model.family) if not need.matches(header.names)]:
        raise InputError(*map(header.lacks, missing))

    def read_labels(columns: Set[int]) -> Iterator[Batch]:
        """Some columns of the rows that pass `where`, for choosing the period by its cells."""
        keys = tuple(header.require(Need([name])) for name in settings.segment)
        steps = Steps(header.place, Roles(keys, (), attributes=tuple(columns)), (), condition)
        preparation = Preparation(read_lookups(joins, steps, settings, issues), settings)
        for batch in read_batches(own, Wanted(preparation.labels, preparation.numbers), settings):
            batch = preparation.prepared(batch)
            yield batch if batch.filtered is None else batch.where(~batch.filtered)

    roles = assign_roles(header, by_letter, model.family, periods_matter=model.periods_matter, read=read_labels)
    value = roles.measures[0].value
    counts = formulas[value].numbers if value in formulas else {value}
    if not model.family.counts or (value in formulas and model.convention != "total"):
        counts = set()
    exposure = roles.measures[0].exposure
    inputs = formulas[exposure].numbers if exposure in formulas else {exposure}
    roles = replace(roles, exposure_looked_up=any(inputs and inputs <= join.columns.keys() for join in joins))
    steps = Steps(header.place, _for_totals(roles, formulas), (), condition, formulas, counts)
    return own, read_lookups(joins, steps, settings, issues)


def _named_columns(settings: Settings, where: ColumnFormula | None) -> list[str]:
    """The columns in `where`, and in the settings that read as formulas. Those may yet prove to be headers."""
    names = where.columns if where else []
    for name in _FORMULA_SETTINGS:
        if _LIKE_A_FORMULA.search(typed := getattr(settings, name)):
            names.append(typed)
            with suppress(InputError):
                names += parse_column_formula(typed, name).columns
    return names


def _with_formulas(header: Header, settings: Settings) -> tuple[Header, dict[int, BoundFormula], Settings]:
    """The header with a column for each formula; those formulas; and settings that name their columns by letter."""
    formulas, by_letter, columns = {}, settings, header
    for name in _FORMULA_SETTINGS:
        typed = getattr(settings, name)
        if not _LIKE_A_FORMULA.search(typed) or Need([typed]).matches(columns.names):
            continue
        try:
            parsed = parse_column_formula(typed, settings.origin(name))
        except InputError as error:
            if typed.lstrip("(").startswith("["):
                raise
            raise InputError(columns.lacks(Need([typed], "Nor is it a formula")), *error.problems) from None
        formula = _bound(name, parsed, columns, settings)
        if parsed.is_one_column:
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
    elif any("*" in name for name in formula.columns):
        remedy += ", which must name single columns"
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
