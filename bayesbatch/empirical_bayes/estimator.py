"""Runs an estimator over the peer groups. A group that cannot supply a prior takes the whole portfolio's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbatch.core.arrays import Bools, Ints
from bayesbatch.core.evidence import segment_names
from bayesbatch.core.issues import Code, InputError
from bayesbatch.core.settings import Settings
from bayesbatch.core.wording import counted
from bayesbatch.empirical_bayes.buhlmann_straub import buhlmann_straub
from bayesbatch.empirical_bayes.hachemeister import segments_with_lines, trend
from bayesbatch.empirical_bayes.hierarchical import hierarchical
from bayesbatch.empirical_bayes.marginal_likelihood import fit
from bayesbatch.empirical_bayes.portfolio import FEWEST_SEGMENTS, Fitted, Portfolio
from bayesbatch.empirical_bayes.uncertainty import Errors
from bayesbatch.numerics.distributions import Distribution
from bayesbatch.priors.methods import Method, peer_columns

WHOLE_PORTFOLIO = "all"
_Item = TypeVar("_Item", bound=np.generic)


@dataclass(frozen=True)
class Estimation:
    """The fitted prior of every segment, and which segments `borrowed` theirs from the whole portfolio.

    The table of `fitted` has a `group` column, and the whole portfolio's rows come last.
    """

    fitted: Fitted
    borrowed: Bools


def estimate_priors(method: Method, portfolio: Portfolio, settings: Settings) -> Estimation:
    """Fit each peer group apart, or stop and ask for a prior if even the whole portfolio cannot supply one."""
    borrowed = np.ones(len(portfolio.exposure), dtype=bool)
    pieces: list[tuple[Fitted, Ints | slice]] = []
    tables: list[Callable[[], pd.DataFrame]] = []
    if (columns := peer_columns(settings)) and (thick := ~_too_thin(portfolio)).any():
        peers, members = portfolio.only(thick)
        own = _run(method, peers)
        borrowed[members] = ~own.found[peers.groups.index]
        pieces.append((own, members))
        tables.append(lambda: _named(own, _group_names(peers, columns)))
    if borrowed.any():
        whole = portfolio.as_one()
        if _too_thin(whole)[0]:
            raise _ask_for_prior(settings, Code.TOO_THIN_TO_FIT, _why_thin(whole))
        if not (everything := _run(method, whole)).found[0]:
            raise _ask_for_prior(settings, Code.NOT_CONVERGED, f"{method.name} did not converge, as {_why_lost(whole)}")
        pieces.append((everything, slice(None)))
        tables.append(lambda: _named(everything, np.array([WHOLE_PORTFOLIO])))
    fitted = _joined(pieces, borrowed, lambda: pd.concat([table() for table in tables], ignore_index=True))
    return Estimation(fitted, borrowed & bool(columns))


def _run(method: Method, portfolio: Portfolio) -> Fitted:
    estimators: dict[str, Callable[[], Fitted]] = {
        "fit": lambda: fit(portfolio),
        "buhlmann_straub": lambda: buhlmann_straub(portfolio, method.estimator, method.complement),
        "hierarchical": lambda: hierarchical(portfolio, method.estimator),
        "trend": lambda: trend(portfolio),
    }
    return estimators[method.name]()


def _too_thin(portfolio: Portfolio) -> Bools:
    segments = segments_with_lines(portfolio) if portfolio.lines else portfolio.segments()
    return (segments < FEWEST_SEGMENTS) | portfolio.at_edge()


def _why_thin(whole: Portfolio) -> str:
    if (segments := int(whole.segments()[0])) < FEWEST_SEGMENTS:
        return f"it has {counted(segments, 'segment')} with exposure, and at least {FEWEST_SEGMENTS} are needed"
    if whole.lines:
        lines = counted(int(segments_with_lines(whole)[0]), "segment")
        return f"it has {lines} with periods enough for a line, and trend needs at least {FEWEST_SEGMENTS}"
    if whole.statistic.any():
        return "every trial is a success"
    return "it has no events at all" if whole.family.counts else "every value is the least that the family allows"


def _why_lost(whole: Portfolio) -> str:
    if not whole.family.counts and len(nil := np.flatnonzero((whole.statistic == 0) & (whole.exposure > 0))):
        names = segment_names(whole.keys, nil)
        return f"every value of {names} is the least that the family allows, which leaves the likelihood with no peak"
    return "its segments differ so much that the best prior is at the edge of what the family allows"


def _ask_for_prior(settings: Settings, code: Code, reason: str) -> InputError:
    given = "prior" in settings.origins or settings.prior_table
    opening = "The data cannot supply a prior" if given else "No prior is given, and the data cannot supply one"
    message = f"{opening}: {reason}. To give one, {settings.remedy('prior')}, as in conjugate(mean=..., weight=...)."
    return settings.refusal("prior", message, code)


def _group_names(peers: Portfolio, columns: list[str]) -> NDArray[np.str_]:
    keys = peers.keys[columns].take(peers.groups.first())
    names = keys[columns[0]]
    for column in columns[1:]:
        names = names + " / " + keys[column]
    return names.to_numpy()


def _named(fitted: Fitted, names: NDArray[np.str_]) -> pd.DataFrame:
    """The rows of the groups that were found, with `group` made of the group's name and the row's part."""
    table = fitted.table()
    table = table[fitted.found[table.index]]
    name, part = pd.Series(names[table.index], table.index, dtype="str"), table["part"]
    both = part.where(name == WHOLE_PORTFOLIO, name + ": " + part)
    return table.drop(columns="part").assign(group=name.where(part == "", both))


def _joined(pieces: list[tuple[Fitted, Ints | slice]], borrowed: Bools, table: Callable[[], pd.DataFrame]) -> Fitted:
    """One result from the peer groups' and the whole portfolio's, either of which may be missing."""
    (own, members), (whole, _) = pieces[0], pieces[-1]

    def merge(of_own: NDArray[_Item], of_whole: NDArray[_Item]) -> NDArray[_Item]:
        merged = of_whole.copy()
        merged[members] = of_own
        return np.where(borrowed, of_whole, merged)

    def merge_distributions(of_own: Distribution, of_whole: Distribution) -> Distribution:
        return type(of_own)(*map(merge, of_own.parameters.values(), of_whole.parameters.values()))

    if own is whole:
        return replace(own, table=table)
    return Fitted(
        merge_distributions(own.prior, whole.prior),
        merge(own.no_spread, whole.no_spread),
        lambda ahead: merge_distributions(own.posterior(ahead), whole.posterior(ahead)),
        lambda ahead: Errors(*map(merge, own.errors(ahead), whole.errors(ahead))),
        whole.found,
        table,
        None if own.slope is None or whole.slope is None else merge(own.slope, whole.slope),
    )
