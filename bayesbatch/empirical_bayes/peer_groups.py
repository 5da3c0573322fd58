"""Runs an estimator over the peer groups. A group that cannot supply a prior takes the whole portfolio's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbatch.core.arrays import Bools
from bayesbatch.core.experience import segment_names
from bayesbatch.core.issues import Code
from bayesbatch.empirical_bayes.estimator import WHOLE_PORTFOLIO, Estimator, Fit
from bayesbatch.empirical_bayes.portfolio import Portfolio
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.numerics.groups import Groups


class CannotFit(Exception):
    """Even the whole portfolio cannot supply a prior. `reason` completes a sentence that says so."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason = code, reason


def fit_by_peer_group(estimator: Estimator, whole: Portfolio, peers: pd.DataFrame) -> tuple[Fit, Bools]:
    """Every segment's prior, and which segments had to borrow the whole portfolio's.

    `peers` has the columns that mark out peer groups, if any. In the fit's table, the whole portfolio's rows come last.
    """
    borrowed, own = np.ones(len(whole.exposure), dtype=bool), None
    grouped = replace(whole, groups=Groups.by(peers))
    if len(peers.columns) and (thick := ~estimator.too_thin(grouped)).any():
        grouped = grouped.only(thick)
        first = peers.iloc[grouped.members].take(grouped.groups.first())
        own = _named(estimator.fit(grouped), [" / ".join(keys) for keys in first.itertuples(index=False)])
        borrowed[grouped.members] = ~own.found[grouped.groups.index]
        if not borrowed.any():
            return own, borrowed
    if estimator.too_thin(whole)[0]:
        raise CannotFit(Code.TOO_THIN_TO_FIT, estimator.why_thin(whole))
    if not (fit := _named(estimator.fit(whole), [WHOLE_PORTFOLIO])).found[0]:
        raise CannotFit(Code.NOT_CONVERGED, f"{estimator.name} did not converge, as {_why_lost(whole)}")
    if not own:
        return fit, borrowed & bool(len(peers.columns))

    def merged(of_own: Any, of_whole: Any) -> Any:
        if isinstance(of_own, Distribution):
            return type(of_own)(*map(merged, of_own.parameters.values(), of_whole.parameters.values()))
        if of_own is None:
            return None
        spread_out = of_whole.copy()
        spread_out[grouped.members] = of_own
        return np.where(borrowed, of_whole, spread_out)

    by_segment = {name: merged(getattr(own, name), getattr(fit, name)) for name in _BY_SEGMENT}
    tables = {name: pd.concat([own.tables.get(name), fit.tables.get(name)]) for name in {**own.tables, **fit.tables}}
    table, inexact = pd.concat([own.table, fit.table]), own.inexact or fit.inexact
    return replace(fit, **by_segment, table=table, tables=tables, inexact=inexact), borrowed


_BY_SEGMENT = ("prior", "posterior", "interval", "no_spread", "slope")


def _named(fit: Fit, names: Sequence[str]) -> Fit:
    """The fit with only the rows of the peer groups that were found, each under its group's name."""

    def named(table: pd.DataFrame, column: str) -> pd.DataFrame:
        table = table[fit.found[table.index]]
        name, part = pd.Series(np.array(names, object)[table.index], table.index, dtype="str"), table[column]
        both = part.where(name == WHOLE_PORTFOLIO, name + ": " + part)
        return table.assign(**{column: name.where(part == "", both)})

    tables = {name: named(table, "factor") if "factor" in table else table for name, table in fit.tables.items()}
    return replace(fit, table=named(fit.table, "group"), tables=tables)


def _why_lost(whole: Portfolio) -> str:
    if not whole.family.counts and len(nil := np.flatnonzero((whole.statistic == 0) & (whole.exposure > 0))):
        names = segment_names(whole.keys, nil)
        return f"every value of {names} is the least that the family allows, which leaves the likelihood with no peak"
    return "its segments differ so much that the best prior is at the edge of what the family allows"
