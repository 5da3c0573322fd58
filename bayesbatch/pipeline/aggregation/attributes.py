"""Columns that describe a segment without being its keys, such as a pump's name or its type."""

from collections.abc import Iterable, Sequence

import pandas as pd

from bayesbatch.core.experience import segment_name
from bayesbatch.core.issues import Code, refusal
from bayesbatch.core.keys import in_one_spelling, locate_rows
from bayesbatch.core.labels import Labels
from bayesbatch.core.settings import Settings
from bayesbatch.core.table import Batch
from bayesbatch.core.terms import columns_of, parse_terms
from bayesbatch.core.wording import canonical, quoted
from bayesbatch.pipeline.aggregation.aggregator import AggregatedTable


def attributes_of(
    keys: pd.DataFrame, tables: Sequence[AggregatedTable], earlier: pd.DataFrame | None, settings: Settings
) -> pd.DataFrame | None:
    """Each segment's last value that is not blank, in each column. `earlier` holds keys and attributes as stored.

    A column that chooses a prior must be constant within each segment, or this is refused.
    """
    first, width = tables[0], len(keys.columns)
    names = [first.attributes.place.headers[index] for index in first.roles.attributes]
    if not names:
        return None
    parts = [frame_of(each.attributes, [*each.roles.keys, *each.roles.attributes]) for each in tables]
    if earlier is not None:
        stored = {canonical(name): earlier[name] for name in earlier.columns}
        known = {at: stored.get(canonical(name)) for at, name in enumerate([*keys.columns, *names])}
        parts.insert(0, pd.DataFrame({at: each for at, each in known.items() if each is not None}))
    rows = pd.concat(parts, ignore_index=True)
    segment = locate_rows(rows[list(range(width))], keys, settings.match_case)
    columns, constant = {}, _constant_columns(settings, first.prior_columns)
    for at, name in enumerate(names, width):
        values = rows[at][rows[at].notna() & (segment >= 0)]
        if setting := constant.get(canonical(name)):
            spelled = in_one_spelling(Labels.of(values), settings.match_case)[0].series()
            values = spelled.set_axis(values.index)
            if (differs := values != (usual := values.groupby(segment[values.index]).transform("first"))).any():
                row = values.index[differs][0]
                found = f"{name} is {quoted(values[row])}, but {quoted(usual[row])} elsewhere in"
                found += f" {segment_name(keys, segment[row])}, and {setting} needs one value for each segment."
                remedy = "Correct it, or add the column to segment"
                if setting == "factors":
                    remedy += f". To allow for a mix within each segment, {settings.remedy('standardise_by', name)}"
                where = _cell(tables, row - len(rows), at - width)
                raise refusal(Code.CONFLICTING_SETTINGS, where, f"{found} {remedy}.")
        values = values[values != ""]
        columns[name] = values.groupby(segment[values.index]).last().reindex(keys.index, fill_value="")
    return pd.DataFrame(columns, keys.index)


def _constant_columns(settings: Settings, of_prior_table: Iterable[str]) -> dict[str, str]:
    """The canonical name of each column that chooses a prior, with the setting that makes it do so."""
    users = {
        "the table of priors": of_prior_table,
        "prior_by": settings.prior_by,
        "factors": [*settings.factors, *columns_of(parse_terms(settings.factors))],
    }
    return {canonical(name): setting for setting, names in users.items() for name in names}


def frame_of(rows: Batch, columns: Sequence[int]) -> pd.DataFrame:
    """Some label columns as text, numbered from 0."""
    return pd.DataFrame({at: rows.labels[index].series() for at, index in enumerate(columns)}, range(len(rows)))


def _cell(tables: Sequence[AggregatedTable], from_end: int, attribute: int) -> str:
    """The place of an attribute in a row that is counted back from the end of all the tables."""
    for table in reversed(tables):
        if (from_end := from_end + len(table.attributes)) >= 0:
            break
    rows = table.attributes
    return rows.place.cell(rows.rows[max(from_end, 0)], table.roles.attributes[attribute])
