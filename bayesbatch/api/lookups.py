"""Finds a job's lookup tables, settles how each joins the data, and reads the columns that are used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bayesbatch.api.sources import Sources
from bayesbatch.core.issues import Code, Issue, refusal
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import canonical, listed, quoted
from bayesbatch.pipeline.preparation.lookup import Lookup
from bayesbatch.pipeline.preparation.preparation import Steps
from bayesbatch.readers.grid import Grid, Wanted
from bayesbatch.readers.header import Header, Need, find_header
from bayesbatch.readers.tables import Source, cell_issues, read_whole


@dataclass(frozen=True)
class Join:
    """A lookup table's header, and the table's position for each key and each added column of the data."""

    header: Header
    keys: dict[int, int]
    columns: dict[int, int]


def lookup_grids(name: str, settings: Settings, source: Source, sources: Sources) -> list[Grid]:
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


def met_together(grids: Sequence[Grid], wanted: Sequence[Need]) -> list[Need]:
    """The most needs that any one row meets. The rest may be met by another table, or by a formula."""
    lines = [line.cells for grid in grids for line in grid.head()]
    every = [*{cell for cells in lines for cell in cells}, *max(lines, key=len, default=[])]
    wanted = [need for need in wanted if need.matches(every)]
    return max(([need for need in wanted if need.matches(cells)] for cells in lines), key=len, default=[])


def with_lookups(
    data: Header, tables: Sequence[Sequence[Grid]], wanted: Sequence[Need], settings: Settings
) -> tuple[Header, list[Join]]:
    """The data's header with each lookup's columns added, and the joins. One lookup may match on an earlier one."""
    joins = []
    for grids in tables:
        offered = [Need([name], "Keep only one") for name in settings.lookup_by or filter(None, data.names)]
        shared = [need for need in offered if need.matches(data.names)]
        found = met_together(grids, [*shared, *(need for need in wanted if not need.matches(data.names))])
        if not (matching := [need for need in shared if need in found]):
            asked = listed([quoted(need.names[0]) for need in offered], "or", most=10)
            message = f"The lookup and the data share no column {asked}. Give the key the same header in both."
            raise refusal(Code.BAD_LOOKUP, str(grids[0].place), message)
        table = find_header(grids, found, "name its sheet Lookup")
        keys = {data.require(need): table.require(need) for need in matching}
        others = [own for own, name in enumerate(table.names) if name and own not in keys.values()]
        joins.append(Join(table, keys, dict(enumerate(others, len(data.names)))))
        data = replace(data, added=[*data.added, *(_free_name(table.names[own], data.names) for own in others)])
    for name in settings.lookup_by if joins else ():
        if not any(join.keys.keys() & Need([name]).matches(data.names) for join in joins):
            raise settings.refusal("lookup_by", f"{name} is not in both the data and a lookup.", Code.BAD_LOOKUP)
    return data, joins


def read_lookups(joins: Sequence[Join], steps: Steps, settings: Settings, issues: list[Issue]) -> Steps:
    """The steps with their lookup tables, of which only the keys and the columns in use are read."""
    as_text, lookups = steps.labels.union(*(join.keys for join in joins)), []
    for join in joins:
        labels = {*join.keys.values(), *(own for at, own in join.columns.items() if at in as_text)}
        numbers = {own for at, own in join.columns.items() if at in steps.numbers}
        wanted = Wanted(labels, numbers, numbers, standalone=set() if join.columns else labels, obeys_decimal=False)
        table = read_whole(join.header, wanted, settings)
        # A bad number matters only if a row of the data looks it up.
        issues += cell_issues(replace(table, numbers={}))
        lookups.append(Lookup(table, join.keys, join.columns, settings))
    return replace(steps, lookups=lookups)


def _free_name(name: str, taken: Sequence[str]) -> str:
    """The first of `name`, `lookup.name`, `lookup2.name` and so on that is not taken."""
    spellings = (name, f"lookup.{name}", *(f"lookup{number + 2}.{name}" for number in range(len(taken))))
    return next(each for each in spellings if canonical(each) not in map(canonical, taken))
