"""Gives each segment its prior. In a table, a blank key matches all, and the row with most keys filled wins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.experience import segment_name, segment_names
from bayesbatch.core.issues import Code, Issue, stop_on_errors, warning
from bayesbatch.core.keys import blank_patterns, key_columns, shared_groups
from bayesbatch.core.labels import TEXT, Labels
from bayesbatch.core.prior_table import PriorTable
from bayesbatch.core.wording import canonical, counted, listed
from bayesbatch.empirical_bayes.estimator import Estimator
from bayesbatch.pipeline.inference.model import Model
from bayesbatch.priors.prior import Prior


@dataclass(frozen=True)
class _Matches:
    row: Ints
    """Each segment's best row, or -1."""
    rival: Ints
    """Another row that fits it as well, or -1."""
    used: Bools
    """The rows that fit any segment, even if another fits it better."""


def _match(table: PriorTable, keys: pd.DataFrame, match_case: bool) -> _Matches:
    own, given = (
        key_columns(keys.rename(columns=canonical)[[*map(canonical, table.keys.columns)]]),
        key_columns(table.keys),
    )
    pattern_of = blank_patterns(given, len(table.rows))
    row, rival, best = (np.full(len(keys), -1) for _ in range(3))
    used = np.zeros(len(table.rows), bool)
    for pattern in sorted(np.unique(pattern_of).tolist(), key=int.bit_count):
        rows = np.flatnonzero(pattern_of == pattern)
        filled = [at for at in range(len(given)) if pattern >> at & 1]
        sides = [own[at] for at in filled], [given[at].take(rows) for at in filled]
        sought, held, count = shared_groups(*sides, (len(keys), len(rows)), match_case)
        first, last = np.full(count, -1), np.full(count, -1)
        first[held[::-1]], last[held] = rows[::-1], rows
        used[rows] = np.isin(held, sought)
        found = first[sought] >= 0
        repeated = np.where(last != first, last, -1)[sought]
        rival[found] = np.where(best == pattern.bit_count(), row, repeated)[found]
        row[found], best[found] = first[sought][found], pattern.bit_count()
    return _Matches(row, rival, used)


def priors_without_data(model: Model, keys: pd.DataFrame, issues: list[Issue]) -> pd.DataFrame:
    """Warn of rows of the prior table that match no segment, and give the keys of those that name a whole one."""
    if not (table := model.table):
        return keys[:0]
    unused = np.flatnonzero(~_match(table, keys, model.settings.match_case).used)
    if not len(unused):
        return keys[:0]
    others = f" The same for {listed([table.place(at) for at in unused[1:5]], total=len(unused) - 1)}." * (
        len(unused) > 1
    )
    name = " / ".join(filter(None, table.keys.iloc[unused[0]]))
    message = f"The prior for {name} matches no data. Check its spelling.{others}"
    issues.append(warning(Code.UNUSED_PRIOR, table.place(unused[0]), message))
    named = table.keys.iloc[unused].reindex(columns=list(keys), fill_value="")
    own = list(model.settings.segment)
    return named[(named[own] != "").all(axis="columns")].drop_duplicates(own) if own else keys[:0]


def assign_priors(model: Model, keys: pd.DataFrame) -> tuple[list[tuple[Ints, Prior | Estimator]], Labels]:
    """Each kind of prior with the segments that have it, and where each segment's prior came from."""
    groups: list[tuple[Ints, Prior | Estimator]] = []
    if not (table := model.table):
        ((_, prior),) = model.priors
        source = Labels.of([prior.name if isinstance(prior, Estimator) else "setting"])
        groups.append((np.arange(len(keys)), prior))
        return groups, source.take(np.zeros(len(keys), int))
    matches = _match(table, keys, model.settings.match_case)
    stop_on_errors(_unassigned(table, keys, matches))
    for rows, prior in model.priors:
        assert rows is not None
        position = np.full(len(table.rows), -1)
        position[rows] = np.arange(len(rows))
        if len(segments := np.flatnonzero((at := position[matches.row]) >= 0)):
            groups.append((segments, prior if isinstance(prior, Estimator) else prior.take(at[segments])))
    places = pc.binary_join_element_wise(
        pa.scalar(table.prefix, TEXT), pa.array(table.rows).cast(TEXT), pa.scalar("", TEXT)
    )
    return groups, Labels(matches.row, places)


def _unassigned(table: PriorTable, keys: pd.DataFrame, matches: _Matches) -> list[Issue]:
    issues = []
    if len(missing := np.flatnonzero(matches.row < 0)):
        message = (
            f"No row gives a prior for {counted(len(missing), 'segment')}: {segment_names(keys, missing, 5)}. "
            "Add a row for each, or one with blank keys for all the rest."
        )
        issues.append(Issue(Code.NO_PRIOR, table.name, message))
    tied = np.flatnonzero(matches.rival >= 0)
    _, distinct = np.unique(matches.row[tied] * len(table.rows) + matches.rival[tied], return_index=True)
    for segment in tied[distinct[:10]]:
        first, second = sorted((matches.row[segment], matches.rival[segment]))
        message = (
            f"This row and {table.place(second)} fit {segment_name(keys, segment)} equally well. "
            "Delete one, or add a row with more keys filled."
        )
        issues.append(Issue(Code.AMBIGUOUS_PRIOR, table.place(first), message))
    return issues
